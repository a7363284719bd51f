"""Columns that no model sees, and how new rows are given values for them."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from lito_icl.table.columns import Column
from lito_icl.table.precision import nearest

BORROWED_VALUES = 1000  # of each class


@dataclass(frozen=True, eq=False)
class Identifier:
    """New rows are numbered on from the real ones, in ranges that no real row uses."""

    name: str
    dtype: Any
    free: tuple[tuple[int, int], ...]  # start and stop
    holds: str = "number"  # or "text", "bytes", "uuid"
    prefix: str = ""
    width: int = 0  # in digits or bytes, filled up with leading zeros
    kind: str = "identifier"  # or "group", whose rows belong together

    def check_room(self, n: int) -> None:
        if n > sum(stop - start for start, stop in self.free):
            raise ValueError(
                f"The identifier {self.name!r} has too few unused values left in {self.dtype} "
                f"for {n:,} new rows. Drop the column or give it a wider dtype."
            )

    def fill(self, n: int, issued: int, labels: np.ndarray | None) -> pd.Series:
        """Past the room that there is, values recur: enough for drafts that are only looked at."""
        endless = itertools.chain(self._numbers(issued), itertools.cycle(self._numbers(0)))
        return pd.Series(list(map(self._value, itertools.islice(endless, n))), dtype=self.dtype)

    def _value(self, number: int) -> Any:
        match self.holds:
            case "text":
                return self.prefix + str(number).zfill(self.width)
            case "bytes":
                return number.to_bytes(self.width)
            case "uuid":
                return UUID(int=number)
        return number

    def _numbers(self, skipped: int) -> Iterator[int]:
        for start, stop in self.free:
            yield from range(start + skipped, stop)
            skipped = max(0, skipped - (stop - start))


@dataclass(frozen=True, eq=False)
class Borrowed:
    """A constant or ignored column. New rows borrow the values of real rows of their class."""

    name: str
    dtype: Any
    values: tuple[Any, ...]
    labels: tuple[int, ...] = ()  # of the rows that gave the values, where that matters

    def fill(self, n: int, issued: int, labels: np.ndarray | None) -> pd.Series:
        """Without `labels`, as for a row to authenticate, the values say nothing of the class."""
        rng = np.random.default_rng(issued)
        positions = rng.integers(len(self.values), size=n)
        for label in np.unique(labels) if labels is not None and self.labels else ():
            rows = np.flatnonzero(labels == label)
            positions[rows] = rng.choice(np.flatnonzero(np.equal(self.labels, label)), len(rows))
        return pd.Series(self.values, dtype=self.dtype).take(positions).reset_index(drop=True)


def ignored(name: str, values: pd.Series, labels: np.ndarray) -> Borrowed:
    shuffled = pd.Series(labels).sample(frac=1, random_state=0)
    some = shuffled.groupby(shuffled).head(BORROWED_VALUES)
    return Borrowed(name, values.dtype, tuple(values.iloc[some.index]), tuple(some))


@dataclass(frozen=True, eq=False)
class Text:
    """Free text. It is no cell: a writer fits it to a row once the row's cells are drawn."""

    name: str
    dtype: Any
    texts: tuple[str, ...]  # of the real rows; a missing one is empty
    blank: Any = ""
    kind = "text"

    def decode(self, texts: Sequence[str]) -> pd.Series:
        return pd.Series([text or self.blank for text in texts], dtype=self.dtype)

    def fill(self, n: int, issued: int, labels: np.ndarray | None) -> pd.Series:
        return self.decode([""] * n)


def free_text(name: str, values: pd.Series) -> Text:
    dtype = values.dtype
    dtype = dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype
    values = values.astype(object)
    texts = tuple(values.where(values.notna(), ""))
    if others := [text for text in texts if not isinstance(text, str)]:
        raise ValueError(f"{name!r} cannot be of kind 'text': it holds {others[:3]}.")
    if not any(map(str.strip, texts)):
        raise ValueError(f"{name!r} cannot be of kind 'text': it is blank in every row.")
    return Text(name, dtype, texts, next(iter(values[values.isna()]), ""))


@dataclass(frozen=True, eq=False)
class Copy:
    """A column that repeats `source`, as it is or with its `keys` recoded as `values`."""

    column: Column
    source: str
    keys: tuple[float, ...]  # sorted, NaN last
    values: tuple[float, ...]

    @property
    def name(self) -> str:
        return self.column.name

    def decode(self, source_cells: np.ndarray) -> pd.Series:
        if not self.keys:
            return self.column.decode(source_cells)
        return self.column.decode(np.array(self.values)[nearest(np.array(self.keys), source_cells)])
