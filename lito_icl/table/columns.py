"""The columns that a model sees: categories and numbers (dates and durations among them).

A column turns the user's values into cells (`encode`) and back (`decode`), and cells into text
for a language model (`spell`) and back (`read`). None stands for a missing value in text.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lito_icl.table.forms import Dates, Form
from lito_icl.table.precision import Precision, round_to

INVALID = np.inf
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
        levels = pd.Index(self.levels, dtype=object, tupleize_cols=False)
        codes, distinct = pd.factorize(values)
        positions = levels.get_indexer(distinct.astype(object))
        return np.append(np.where(positions < 0, INVALID, positions), np.nan)[codes]

    def decode(self, cells: np.ndarray) -> pd.Series:
        choices = [*self.levels, self.blank] if self.has_missing else list(self.levels)
        positions = np.nan_to_num(cells, nan=len(self.levels)).astype(int)
        return pd.Series(choices, dtype=self.dtype).take(positions).reset_index(drop=True)

    def spell(self, cells: np.ndarray) -> list[str | None]:
        return [None if np.isnan(cell) else self.texts[int(cell)] for cell in cells]

    def read(self, texts: Sequence[str | None]) -> np.ndarray:
        cells = {None: np.nan} | {text: float(i) for i, text in enumerate(self.texts)}
        return np.array([cells.get(text, INVALID) for text in texts], dtype=float)

    def contains(self, cells: np.ndarray) -> np.ndarray:
        known = (cells >= 0) & (cells < len(self.levels)) & (cells == np.round(cells))
        return known | (np.isnan(cells) & self.has_missing)

    def snap(self, cells: np.ndarray) -> np.ndarray:
        return cells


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
        return self.precision.step is not None and self.precision.step >= 1

    def encode(self, values: pd.Series) -> np.ndarray:
        """Infinities become the column's extremes."""
        return round_to(self.form.to_floats(values), self.precision.step).clip(self.low, self.high)

    def decode(self, cells: np.ndarray) -> pd.Series:
        missing = np.isnan(cells)
        values = self.form.from_floats(np.where(missing, self.low, cells)).astype(self.dtype)
        if missing.any():
            values[missing] = self.blank
        return values

    def spell(self, cells: np.ndarray) -> list[str | None]:
        """Plain decimals, or ISO 8601 for dates."""
        missing = np.isnan(cells)
        filled = np.where(missing, self.low, cells)
        if self.kind == "date":
            unit: Any = {86400: "D", 3600: "m", 900: "m", 60: "m"}.get(self.precision.step, "s")  # type: ignore[arg-type]
            texts = np.datetime_as_string(
                np.round(filled).astype(int).astype("M8[s]"), unit
            ).tolist()
        else:
            texts = [f"{Decimal(f'{value + 0.0:.{self._digits}g}'):f}" for value in filled]
        return [None if gap else text for gap, text in zip(missing, texts, strict=True)]

    def read(self, texts: Sequence[str | None]) -> np.ndarray:
        series = pd.Series(list(texts), dtype=object)
        if self.kind == "date":
            stamps = pd.to_datetime(series, format="ISO8601", errors="coerce", utc=True)
            cells = Dates().to_floats(stamps)
        else:
            cells = pd.to_numeric(series, errors="coerce").to_numpy(dtype=float)
        return np.where(np.isfinite(cells) | series.isna().to_numpy(), cells, INVALID)

    def contains(self, cells: np.ndarray) -> np.ndarray:
        """Surplus decimals can be rounded off, but 3.14 children or an unknown code is wrong."""
        slack = 0 if self.precision.step else 10.0 ** (1 - self._digits)  # lost in spelling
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
            return round_to(cells, self.precision.step).clip(self.low, self.high)
        values = np.array(self.values)
        nearest = values[np.searchsorted((values[1:] + values[:-1]) / 2, cells)]
        return np.where(np.isnan(cells), np.nan, nearest)

    @cached_property
    def _digits(self) -> int:
        """Significant digits in text: all for a column with a step, else five of its spread."""
        if self.precision.step or self.low == self.high:
            return 15
        size = max(abs(self.low), abs(self.high))
        return min(15, 5 + int(np.log10(max(1, size / (self.high - self.low)))))


Column = Category | Number
