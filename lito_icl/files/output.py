"""The output file: the input's real rows as typed, then the new ones."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lito_icl.errors import warn
from lito_icl.files import delimited
from lito_icl.files.dataset import MARKER, Dataset
from lito_icl.files.formats import format_of
from lito_icl.files.paths import check_writable, writing
from lito_icl.table import Schema
from lito_icl.table.forms import Dates
from lito_icl.table.spelling.dates import TextDates
from lito_icl.table.spelling.numbers import TextNumbers
from lito_icl.table.spelling.texts import is_blank

EXACT_DIGITS = 15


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
        has_more = source.suffix.lower() == ".xlsx" or self.data.file.rows.index[0] > 2
        if has_more and self.path.exists() and self.path.samefile(source):
            raise FileExistsError(
                f"{self.path} is the input, and only its table's values would be kept: no other "
                "sheet, formula or title. Choose another name."
            )
        check_writable(self.path, self.force, source)

    def check(self, new_rows: int) -> None:
        """Refuse a table that the format cannot hold."""
        writer, file = format_of(self.path), self.data.file
        if hasattr(writer, "check"):
            writer.check(file.header, file.rows, len(file.rows) + new_rows)

    def write(self, X: pd.DataFrame, y: pd.Series, schema: Schema) -> None:
        """`X` and `y` are the new rows alone."""
        data, writer, reader = self.data, format_of(self.path), format_of(self.data.path)
        known = [*schema.columns, *(copy.column for copy in schema.copies)]
        forms = {column.name: getattr(column, "form", None) for column in known}
        columns = []
        for position, name in enumerate(data.cells):
            new = y if name == data.target else X[name]
            if writer is reader or writer is delimited:
                values = _stack(data.file.rows[position], data.as_typed(name, new))
            else:
                values = _stack(data.cells[name], new)
                if reader is delimited:
                    values = self._typed(name, values, forms.get(name))
            columns.append(values)
        header = data.file.header
        if self.mark:
            header = [*header, MARKER]
            columns.append(pd.Series(np.repeat([0, 1], [len(data.cells), len(y)]), dtype="int8"))
        rows = pd.DataFrame(dict(enumerate(columns)), copy=False)
        with writing(self.path, self.force, data.path) as scratch:
            writer.write(scratch, header, rows, data.file)

    def _typed(self, name: str, texts: pd.Series, form: Any) -> pd.Series:
        """Text as numbers or dates, for a format that has them, wherever nothing is lost."""
        present = texts.dropna()
        if present.str.fullmatch(f"0|-?[1-9][0-9]{{0,{EXACT_DIGITS + 2}}}").all():
            return texts.astype("string").astype("Int64")
        is_date = isinstance(form, TextDates) and "%d" in form.layout and not form.zone
        if not is_date and not (isinstance(form, TextNumbers) and not form.prefix + form.suffix):
            return texts
        numbers = pd.Series(form.to_floats(texts))
        if not is_blank(texts[numbers.isna()]).all():
            return texts
        if is_date:
            stamps = Dates(calendar="%M" not in form.layout).from_floats(np.nan_to_num(numbers))
            return stamps.mask(numbers.isna())
        if form.guessed and self.data.file.style.separator == ";":
            warn(
                f"{name!r} stays text: {present.iloc[0]!r} could be a fraction or thousands. Set "
                "its kind to 'number:.' or 'number:,', whichever is the decimal mark."
            )
            return texts
        if form.places or (numbers.dropna() % 1 != 0).any():
            return numbers
        return numbers.astype("Int64") if numbers.abs().max() < 10**EXACT_DIGITS else texts


def _stack(real: pd.Series, new: pd.Series) -> pd.Series:
    return pd.concat([real, new] if len(new) else [real], ignore_index=True)
