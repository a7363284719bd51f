"""The output file: the input's real rows as typed, then the new ones."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import lito_icl.files.delimited as delimited
from lito_icl.files.conversion import typed
from lito_icl.files.dataset import MARKER, Dataset
from lito_icl.files.formats import format_of
from lito_icl.files.paths import check_writable, writing
from lito_icl.table import Schema


@dataclass(frozen=True)
class Output:
    """Made before the work starts, so that a path that will not do is refused at once."""

    path: Path
    data: Dataset
    force: bool
    mark: bool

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
        format_of(self.path).check(self.data.file, len(self.data.y) + new_rows)

    def write(self, X: pd.DataFrame, y: pd.Series, schema: Schema) -> None:
        """`X` and `y` are the new rows alone."""
        data, writer, reader = self.data, format_of(self.path), format_of(self.data.path)
        known = [*schema.features, *(copy.column for copy in schema.copies)]
        forms = {column.name: getattr(column, "form", None) for column in known}
        columns = []
        for position, name in enumerate(data.frame):
            new = y if name == data.target else X[name]
            values = _stack(data.file.rows[position], data.as_typed(name, new))
            if writer not in (reader, delimited):
                values = values.mask(_stack(data.frame[name], new).isna())
                if reader is delimited:
                    converted = typed(name, _stack(data.frame[name], new), forms.get(name))
                    values = values if converted is None else converted
            columns.append(values)
        header = data.file.header
        if self.mark:
            header = [*header, MARKER]
            columns.append(pd.Series(np.repeat([0, 1], [len(data.frame), len(y)]), dtype="int8"))
        rows = pd.DataFrame(dict(enumerate(columns)), copy=False)
        with writing(self.path, self.force, data.path) as scratch:
            writer.write(scratch, header, rows, data.file)


def _stack(real: pd.Series, new: pd.Series) -> pd.Series:
    return pd.concat([real, new] if len(new) else [real], ignore_index=True)
