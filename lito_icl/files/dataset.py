"""From a file to the X and y that a sampler takes, and new rows back to the file's spelling."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_string_dtype

from lito_icl.files.formats import format_of
from lito_icl.files.table_file import Reading, TableFile
from lito_icl.table.inputs import check_labels
from lito_icl.table.schema import find_name
from lito_icl.table.signature import MARKER
from lito_icl.table.spelling.texts import folded, is_blank, kinds_by_decimal_mark

SAVED_INDEX = re.compile(r"__index_level_[0-9]+__")  # how pandas names its index in Parquet
NUMBER = re.compile(r"[-+]?[0-9]+([.,][0-9]+)?")


@dataclass(frozen=True, eq=False)
class Contents:
    """A file's columns by name. Text is trimmed, and an empty cell is a missing value."""

    path: Path
    file: TableFile
    frame: pd.DataFrame  # all of the file's columns, numbered from zero

    @property
    def summary(self) -> str:
        rows, columns = self.frame.shape
        notes = f" ({', '.join(self.file.notes)})" if self.file.notes else ""
        return f"Read {rows:,} rows and {columns:,} columns from {self.path}{notes}."

    def as_typed(self, name: str, new: pd.Series) -> pd.Series:
        """New values with the padding that real ones have, so that both read alike."""
        typed, trimmed = self.file.rows[self.frame.columns.get_loc(name)], self.frame[name]
        if not is_string_dtype(typed.dtype) or infer_dtype(trimmed) != "string":
            return new
        pairs = pd.DataFrame({"trimmed": trimmed.fillna(""), "typed": typed.array})
        if (pairs["trimmed"] == pairs["typed"].fillna("")).all():
            return new
        commonest = dict(reversed(pairs.value_counts(dropna=False).index.tolist()))
        return new.map(lambda text: commonest.get("" if pd.isna(text) else text, text))


@dataclass(frozen=True, eq=False)
class Dataset(Contents):
    """A file's features and labels."""

    target: str

    @property
    def X(self) -> pd.DataFrame:
        return self.frame.drop(columns=[self.target, MARKER], errors="ignore")

    @property
    def y(self) -> pd.Series:
        return self.frame[self.target]

    @property
    def synthetic(self) -> np.ndarray | None:
        """Which rows an earlier run marked as new, or None if the file has no marker column."""
        if MARKER not in self.frame:
            return None
        marks = pd.to_numeric(self.frame[MARKER], errors="coerce")
        if not marks.isin([0, 1]).all():
            raise ValueError(f"{MARKER} must be 0 or 1 in every row of {self.path}.")
        return marks.to_numpy(dtype=bool)

    @property
    def kinds(self) -> dict[str, str]:
        """What the file itself says about its columns."""
        indexes = {name: "identifier" for name in self.frame if SAVED_INDEX.fullmatch(name)}
        return kinds_by_decimal_mark(self.X) | indexes

    def column(self, name: str, flag: str) -> str:
        """The feature that the user means by `name`."""
        return _find_column(name, [n for n in self.frame if n != self.target], flag)


def read_dataset(path: Path, reading: Reading) -> Dataset:
    """Raises a ValueError that names the cause rather than guess at a doubtful file."""
    with _naming(path):
        file, names = _read(path, reading)
        target = _find_target(reading.target, names, file)
        frame = _frame(file, names)
        _check_labels(frame[target])
    return Dataset(path, file, frame.reset_index(drop=True), target)


def read_contents(path: Path, reading: Reading) -> Contents:
    """A file that needs no labels. `reading.target` is any column that marks its sheet."""
    with _naming(path):
        file, names = _read(path, reading)
        return Contents(path, file, _frame(file, names).reset_index(drop=True))


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _read(path: Path, reading: Reading) -> tuple[TableFile, list[str]]:
    if not path.exists() or path.is_dir():
        raise FileNotFoundError(f"There is no file {path}.")
    reader = format_of(path)
    if path.is_file() and not path.stat().st_size:
        raise ValueError("It is empty.")
    file = reader.read(path, reading)
    return file, [_trim(name) or f"Unnamed: {i}" for i, name in enumerate(file.header)]


def _frame(file: TableFile, names: list[str]) -> pd.DataFrame:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"It has duplicate column names: {repeated}. Rename or drop them.")
    return pd.DataFrame({name: _trimmed(file.rows[i]) for i, name in enumerate(names)})


def _trim(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def _trimmed(values: pd.Series) -> pd.Series:
    if values.dtype == object:  # a sheet's column may mix text with other types
        trimmed = [(_trim(v) or None) if isinstance(v, str) else v for v in values]
        return pd.Series(trimmed, index=values.index, dtype=object)
    if not isinstance(values.dtype, pd.StringDtype):
        return values
    texts = values.str.strip()
    if texts.str.contains("[^ -~]").any():
        texts = texts.str.normalize("NFC")
    return texts.mask(texts == "")


def _find_column(wanted: str, names: list[str], flag: str) -> str:
    alike = [name for name in names if folded(name) == folded(wanted)]
    return alike[0] if len(alike) == 1 else find_name(wanted, names, flag)


def _find_target(wanted: str, names: list[str], file: TableFile) -> str:
    try:
        return _find_column(wanted, names, "--target")
    except ValueError as error:
        if len(names) == 1:
            raise ValueError(
                f"It has one column, {names[0][:60]!r}. Is --separator needed?"
            ) from error
        for number, row in file.rows.head(20).iterrows():
            if folded(wanted) in (folded(str(cell)) for cell in row):
                raise ValueError(
                    f"{error} If line {number} is the header, set --header-line {number}."
                ) from error
        raise


def _check_labels(labels: pd.Series) -> None:
    """Refuse labels that would make a class out of a gap, a measurement or a slip."""
    classes = labels.dropna().drop_duplicates()
    stated = classes[~is_blank(classes)].astype(str)
    numeric = len(stated) > 1 and all(map(NUMBER.fullmatch, stated))
    read = (lambda text: float(text.replace(",", "."))) if numeric else folded
    meanings = {c: read(str(c)) for c in (classes.loc[stated.index] if numeric else classes)}
    check_labels(labels.astype(object).map(meanings), repr(labels.name), "line")
    seen: dict[Any, Any] = {}
    for line, label in classes.items():
        if (first := seen.setdefault(meanings[label], label)) != label:
            raise ValueError(
                f"{labels.name!r} has both {first!r} and, on line {line}, {label!r}. "
                "Spell each class one way, and different classes differently."
            )
