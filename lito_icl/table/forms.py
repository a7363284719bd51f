"""How a column holds its ordered values: the way to float64 and back to its own dtype.

Dates are seconds since 1970 on the wall clock and durations are seconds.
"""

import datetime
import sys
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Protocol

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

EPOCH, SECOND = pd.Timestamp(0, unit="s"), pd.Timedelta(1, "s").as_unit("s")


class Form(Protocol):
    @property
    def kind(self) -> str:
        """One of "number", "date" and "duration"."""

    def to_floats(self, values: pd.Series) -> np.ndarray:
        """NaN where a value is missing."""

    def from_floats(self, floats: np.ndarray) -> pd.Series:
        """Values ready for `astype(dtype)`. No float is NaN."""


@dataclass(frozen=True)
class Numbers:
    """Integers, floats or Decimals."""

    holds: str  # "integer", "floating" or "decimal"
    kind: str = "number"

    def to_floats(self, values: pd.Series) -> np.ndarray:
        values = _without_texts(values)
        if values.dtype == object:
            values = pd.Series([_within_floats(value) for value in values], dtype=object)
        return values.to_numpy(dtype=float, na_value=np.nan, copy=True)

    def from_floats(self, floats: np.ndarray) -> pd.Series:
        if self.holds == "decimal":
            return pd.Series([Decimal(f"{value:.15g}") for value in floats], dtype=object)
        if self.holds == "floating":
            return pd.Series(floats)
        if np.abs(floats).max(initial=0) < 2**63:
            return pd.Series(floats.astype(np.int64))
        return pd.Series([int(value) for value in floats], dtype=object)


@dataclass(frozen=True)
class Dates:
    """Timestamps or calendar dates. Wall-clock time keeps midnight at midnight in summer."""

    zone: Any = None
    calendar: bool = False  # datetime.date objects
    kind: str = "date"

    def to_floats(self, values: pd.Series) -> np.ndarray:
        values = _without_texts(values)
        if values.dtype == object and self.zone is None:  # 9999-12-31 can be too late for pandas
            moments = values.to_numpy(na_value=None).astype("M8[us]")
            return (moments - np.datetime64(0, "us")) / np.timedelta64(1, "s")
        stamps = pd.to_datetime(values, utc=True)
        return _seconds(stamps.dt.tz_convert(self.zone).dt.tz_localize(None) - EPOCH)

    def from_floats(self, floats: np.ndarray) -> pd.Series:
        stamps = pd.Series(to_datetime64(floats))
        if self.calendar:
            return stamps.dt.date
        summer = np.ones(len(stamps), bool)
        return stamps.dt.tz_localize(self.zone, ambiguous=summer, nonexistent="shift_forward")


@dataclass(frozen=True)
class Durations:
    kind: str = "duration"

    def to_floats(self, values: pd.Series) -> np.ndarray:
        return _seconds(pd.to_timedelta(_without_texts(values)))

    def from_floats(self, floats: np.ndarray) -> pd.Series:
        if np.abs(floats).max(initial=0) < 1e6:  # short enough for a float to hold nanoseconds
            return pd.Series(np.round(floats * 1e9).astype("m8[ns]"))
        return pd.Series(to_datetime64(floats) - np.datetime64(0, "us"))


def typed_form(present: pd.Series) -> Form | None:
    """The form of values that are numbers, dates or durations by their type."""
    holds = infer_dtype(present.head(2).astype(object) if _is_arrow(present) else present)
    if holds in ("integer", "floating", "decimal"):
        return Numbers(holds)
    if holds == "mixed-integer-float":
        return Numbers("floating")
    if holds in ("datetime64", "datetime", "date"):
        calendar = all(type(value) is datetime.date for value in present)
        return Dates(getattr(present.iloc[0], "tzinfo", None), calendar)
    return Durations() if holds in ("timedelta64", "timedelta") else None


def factorize(values: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Each value's position among the distinct ones, or -1 if it is missing, and those."""
    if isinstance(values.dtype, pd.SparseDtype):
        values = values.sparse.to_dense()
    array = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    codes, distinct = pd.factorize(array)
    return codes, pd.Series(distinct, dtype=values.dtype, copy=False)


def to_datetime64(seconds: np.ndarray) -> np.ndarray:
    whole = np.floor(seconds)  # apart from the fraction, so that far dates stay exact
    fraction = np.round((seconds - whole) * 1e6).astype(np.int64)
    return (whole.astype(np.int64) * 10**6 + fraction).astype("M8[us]")


def _is_arrow(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.ArrowDtype)


def _within_floats(value: Any) -> Any:
    """An integer beyond every float counts as infinite."""
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        return np.inf if value > 0 else -np.inf
    return value


def _without_texts(values: pd.Series) -> pd.Series:
    """A spreadsheet gives its numbers and dates as such, and its blanks as text."""
    if values.dtype == object:
        return values.mask([isinstance(value, str) for value in values], None)
    return values.astype(object) if _is_arrow(values) and values.dtype.kind not in "iuf" else values


def _seconds(durations: pd.Series) -> np.ndarray:
    return (durations / SECOND).to_numpy(dtype=float, na_value=np.nan, copy=True)
