"""The output file: the input's real rows as typed, with new rows below or scores beside them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import lito_icl.files.delimited as delimited
from lito_icl.files.conversion import typed
from lito_icl.files.dataset import MARKER, Contents
from lito_icl.files.formats import format_of
from lito_icl.files.paths import check_writable, writing
from lito_icl.table import Schema
from lito_icl.table.spelling.numbers import TextNumbers


@dataclass(frozen=True)
class Output:
    """Made before the work starts, so that a path that will not do is refused at once."""

    path: Path
    data: Contents
    force: bool
    mark: bool = False

    def __post_init__(self) -> None:
        format_of(self.path)
        source = self.data.path
        has_more = source.suffix.lower() == ".xlsx" or self.data.file.header_line > 1
        if has_more and self.path.exists() and self.path.samefile(source):
            raise FileExistsError(
                f"{self.path} is the input, and only its table's values would be kept: no other "
                "sheet, formula or title. Choose another name."
            )
        check_writable(self.path, self.force, source)

    def check(self, new_rows: int) -> None:
        """Refuse a table that the format cannot hold."""
        format_of(self.path).check(self.data.file, len(self.data.frame) + new_rows)

    def write(self, X: pd.DataFrame, y: pd.Series, schema: Schema) -> None:
        """`X` and `y` are the new rows alone."""
        known = [*schema.features, *(copy.column for copy in schema.copies)]
        forms = {column.name: getattr(column, "form", None) for column in known}
        marks = np.repeat(np.array([0, 1], "int8"), [len(self.data.frame), len(y)])
        added = {MARKER: pd.Series(marks)} if self.mark else {}
        self._write(dict(X.items()) | {y.name: y}, added, forms)

    def write_scores(self, scores: pd.DataFrame, forms: Mapping[str, Any]) -> None:
        """`forms` are the spellings of the input's numbers and dates, as far as they are known."""
        if taken := [name for name in scores if name in self.data.frame]:
            raise ValueError(f"{self.data.path} already has the columns {taken}. Rename them.")
        added = dict(scores.items())
        has_commas = any(getattr(form, "decimal", "") == "," for form in forms.values())
        if format_of(self.path) is delimited:
            spelling = TextNumbers("," if has_commas else ".", places=1)
            for name, values in scores.select_dtypes(float).items():
                added[name] = spelling.from_floats(values.to_numpy())
        self._write(dict(self.data.frame.iloc[:0].items()), added, forms)

    def _write(
        self, below: dict[Any, pd.Series], beside: dict[Any, pd.Series], forms: Mapping[str, Any]
    ) -> None:
        data, writer, reader = self.data, format_of(self.path), format_of(self.data.path)
        columns = []
        for position, name in enumerate(data.frame):
            new = below[name]
            values = _stack(data.file.rows[position], data.as_typed(name, new))
            if writer not in (reader, delimited):
                values = values.mask(_stack(data.frame[name], new).isna())
                if reader is delimited:
                    converted = typed(name, _stack(data.frame[name], new), forms.get(name))
                    values = values if converted is None else converted
            columns.append(values)
        header = [*data.file.header, *beside]
        rows = pd.DataFrame(dict(enumerate([*columns, *beside.values()])), copy=False)
        with writing(self.path, self.force, data.path) as scratch:
            writer.write(scratch, header, rows, data.file)


def _stack(real: pd.Series, new: pd.Series) -> pd.Series:
    return pd.concat([real, new] if len(new) else [real], ignore_index=True)
