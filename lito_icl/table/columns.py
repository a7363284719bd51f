"""The columns that a model sees: categories and numbers (dates and durations among them).

A column turns the user's values into cells (`encode`) and back (`decode`), and cells into text
for a language model (`spell`) and back (`read`). None stands for a missing value in text.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lito_icl.table.forms import Dates, Form, factorize, to_datetime64
from lito_icl.table.precision import Precision, nearest, round_to

INVALID = np.inf
LARGEST_EXACT = 2**53  # from here on floats skip whole numbers
FEW_VALUES = 20  # up to here a column of numbers is a set of codes


@dataclass(frozen=True, eq=False)
class Category:
    """A column whose cells are positions in `levels`, the values that occur."""

    name: str
    dtype: Any
    levels: tuple[Any, ...]
    ordered: bool = False
    has_missing: bool = False
    blank: Any = None  # how the column writes a missing value
    kind = "category"

    @cached_property
    def texts(self) -> list[str]:
        """A distinct spelling for each level."""
        texts = [str(level) for level in self.levels]
        return texts if len(set(texts)) == len(texts) else [repr(level) for level in self.levels]

    def encode(self, values: pd.Series) -> np.ndarray:
        codes, distinct = factorize(values)
        levels = {level: position for position, level in enumerate(self.levels)}
        return np.array([*(levels.get(value, INVALID) for value in distinct), np.nan])[codes]

    def decode(self, cells: np.ndarray) -> pd.Series:
        positions = np.nan_to_num(cells, nan=len(self.levels)).astype(int)
        return self._choices.take(positions).reset_index(drop=True)

    def spell(self, cells: np.ndarray) -> list[str | None]:
        return [None if np.isnan(cell) else self.texts[int(cell)] for cell in cells]

    def read(self, texts: Sequence[str | None]) -> np.ndarray:
        return np.array([self._cells.get(text, INVALID) for text in texts], dtype=float)

    def contains(self, cells: np.ndarray) -> np.ndarray:
        known = (cells >= 0) & (cells < len(self.levels)) & (cells == np.round(cells))
        return known | (np.isnan(cells) & self.has_missing)

    def snap(self, cells: np.ndarray) -> np.ndarray:
        return cells

    @cached_property
    def _cells(self) -> dict[str | None, float]:
        return {None: np.nan} | {text: float(i) for i, text in enumerate(self.texts)}

    @cached_property
    def _choices(self) -> pd.Series:
        return pd.Series([*self.levels, *[self.blank] * self.has_missing], dtype=self.dtype)


@dataclass(frozen=True, eq=False)
class Number:
    """A column of ordered values from `low` to `high`."""

    name: str
    dtype: Any
    form: Form
    low: float
    high: float
    precision: Precision
    values: tuple[float, ...] | None = None  # sorted, where no others may occur
    has_missing: bool = False
    blank: Any = None

    @property
    def kind(self) -> str:
        return self.form.kind

    @property
    def is_code(self) -> bool:
        return self.values is not None and len(self.values) <= FEW_VALUES

    @property
    def is_whole(self) -> bool:
        return self.precision.unit is not None and self.precision.unit % 1 == 0

    def encode(self, values: pd.Series) -> np.ndarray:
        codes, distinct = factorize(values)
        return self.to_cells(np.append(self.form.to_floats(distinct), np.nan))[codes]

    def to_cells(self, floats: np.ndarray) -> np.ndarray:
        """Infinities become the column's extremes, as do integers too large for a float."""
        extreme = np.abs(floats) >= LARGEST_EXACT
        cells = round_to(floats, self.precision.unit)
        return np.where(extreme, cells.clip(self.low, self.high), cells)

    def decode(self, cells: np.ndarray) -> pd.Series:
        if isinstance(self.dtype, np.dtype) and self.dtype.kind in "iuf" and self.kind == "number":
            return pd.Series(cells.astype(self.dtype), copy=False)
        positions, distinct = pd.factorize(cells)  # NaN is -1, which takes the blank
        values = self.form.from_floats(np.append(distinct, self.low)).astype(self.dtype)
        if (positions < 0).any():
            values = pd.concat([values, pd.Series([self.blank], dtype=self.dtype)])
        return values.take(positions).reset_index(drop=True)

    def spell(self, cells: np.ndarray) -> list[str | None]:
        """Plain decimals, or ISO 8601 for dates."""
        positions, distinct = pd.factorize(np.asarray(cells, dtype=float) + 0.0)
        if self.kind == "date":
            texts = np.datetime_as_string(to_datetime64(distinct), self._date_unit).tolist()
        else:
            texts = [
                np.format_float_positional(value, self._digits, fractional=False, trim="-")
                for value in distinct
            ]
        return [None if position < 0 else texts[position] for position in positions.tolist()]

    def read(self, texts: Sequence[str | None]) -> np.ndarray:
        if self.kind == "date":
            series = pd.Series(list(texts), dtype=object)
            stamps = pd.to_datetime(series, format="ISO8601", errors="coerce", utc=True)
            cells = Dates().to_floats(stamps)
        else:
            cells = np.array([_number(text) for text in texts], dtype=float)
        missing = np.array([text is None for text in texts], dtype=bool)
        return np.where(np.isfinite(cells) | missing, cells, INVALID)

    def contains(self, cells: np.ndarray) -> np.ndarray:
        """Surplus decimals can be rounded off, but 3.14 children or an unknown code is wrong."""
        slack = 0 if self.precision.unit else 10.0 ** (1 - self._digits)  # lost in spelling
        low, high = self.low - slack * abs(self.low), self.high + slack * abs(self.high)
        possible = (cells >= low) & (cells <= high)
        if self.is_code:
            possible &= np.abs(self.snap(cells) - cells) <= (slack + 1e-14) * np.abs(cells)
        elif self.is_whole:
            possible &= cells == np.round(cells)
        return possible | (np.isnan(cells) & self.has_missing)

    def snap(self, cells: np.ndarray) -> np.ndarray:
        """The nearest values that the column can hold."""
        if self.values is None:
            return round_to(cells, self.precision.unit).clip(self.low, self.high)
        return np.where(np.isnan(cells), np.nan, self._values[nearest(self._values, cells)])

    @cached_property
    def _values(self) -> np.ndarray:
        return np.array(self.values)

    @cached_property
    def _digits(self) -> int:
        """Significant digits in text: all for a column with a unit, else five of its spread."""
        if self.precision.unit or self.low == self.high:
            return 17
        size = max(abs(self.low), abs(self.high))
        return min(17, 5 + int(math.log10(max(1, size / (self.high - self.low)))))

    @property
    def _date_unit(self) -> Any:
        unit = self.precision.unit or 1e-6
        units = {"D": 86400, "m": 60, "s": 1}
        return next((name for name, seconds in units.items() if unit % seconds == 0), "us")


Column = Category | Number


def fingerprints(cells: pd.DataFrame | np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row of cells."""
    hashes = np.zeros(len(cells), np.uint64)
    for column in np.asarray(cells, dtype=float).T:
        # Adding zero makes -0.0 plain 0.0; NaN has many bit patterns.
        bits = np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)
        hashes = pd.util.hash_array(hashes ^ bits) + np.uint64(1)
    return hashes


def _number(text: str | None) -> float:
    try:
        return float(text or "")
    except ValueError:
        return np.nan
