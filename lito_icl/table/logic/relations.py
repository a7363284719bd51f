"""Relations between columns that hold in every real row, and how a draft is made to keep them.

Columns are given by position. Each relation says which rows are `broken` and can `repair` them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lito_icl.table.precision import nearest


@dataclass(frozen=True)
class Repair:
    """One pass over some drafts. Only `cells` under the mask `free` may change."""

    cells: np.ndarray
    free: np.ndarray
    real: np.ndarray
    rng: np.random.Generator
    attempt: int

    @property
    def backwards(self) -> bool:
        """Every other pass changes causes, not effects, which settles rival relations."""
        return self.attempt % 2 == 1

    def put(self, rows: np.ndarray, columns: tuple[int, ...], values: np.ndarray) -> None:
        block = rows[:, None], columns
        self.cells[block] = np.where(self.free[block], values, self.cells[block])

    def other_than(self, value: float, column: int, n: int) -> np.ndarray:
        """`n` values for a column, from the drafts if they have any: those suit the class."""
        pool = self.cells[:, column]
        if same(pool, value).all():
            pool = self.real[:, column]
        return self.rng.choice(pool[~same(pool, value)], n)


@dataclass(frozen=True, eq=False)
class Implies:
    """The `keys` of the columns `given` occur only together, and fix the `values` of `then`.

    NaN counts as a value: "not measured" and a missing measurement are two keys.
    """

    given: tuple[int, ...]
    keys: tuple[float, ...]
    then: tuple[int, ...]
    values: tuple[float, ...]

    @property
    def columns(self) -> tuple[int, ...]:
        return self.given + self.then

    def broken(self, cells: np.ndarray) -> np.ndarray:
        hits = same(cells[:, self.columns], self.keys + self.values)
        return np.asarray(hits[:, : len(self.given)].any(axis=1) & ~hits.all(axis=1))

    def repair(self, rows: np.ndarray, repair: Repair) -> None:
        block, fixed = (rows[:, None], self.columns), np.array(self.keys + self.values)
        hits, free = same(repair.cells[block], fixed), repair.free[block]
        # One key decides, a kept one if possible. If any could, wide blocks would always be on.
        luck = repair.rng.random((len(rows), len(self.given))) + ~free[:, : len(self.given)]
        each, leader = np.arange(len(rows)), luck.argmax(axis=1)
        on = hits[each, leader] & (hits | free).all(axis=1)
        if repair.backwards:
            on &= ~free[each, leader]
        repair.put(rows[on], self.columns, fixed)
        for i, (column, key) in enumerate(zip(self.given, self.keys, strict=True)):
            if len(off := rows[~on & hits[:, i] & free[:, i]]):
                repair.cells[off, column] = repair.other_than(key, column, len(off))


@dataclass(frozen=True, eq=False)
class Determines:
    """Every value of column `given` fixes the columns `then`, as a town fixes its country."""

    given: int
    keys: tuple[float, ...]  # sorted, with NaN last if a missing value fixes them too
    then: tuple[int, ...]
    values: tuple[tuple[float, ...], ...]  # for each of `then`, one value a key

    @property
    def columns(self) -> tuple[int, ...]:
        return self.given, *self.then

    def broken(self, cells: np.ndarray) -> np.ndarray:
        given = cells[:, self.given]
        differs = np.any(~same(cells[:, self.then], self._required(given)), axis=1)
        return differs if np.isnan(self.keys[-1]) else differs & ~np.isnan(given)

    def repair(self, rows: np.ndarray, repair: Repair) -> None:
        cells, free = repair.cells, repair.free
        for column, values in zip(self.then, self._values.T, strict=True):
            wrong = ~same(cells[rows, column], values[nearest(self._keys, cells[rows, self.given])])
            rekeyed = rows[
                wrong & free[rows, self.given] & (repair.backwards | ~free[rows, column])
            ]
            order = np.argsort(values)
            first, last = (
                np.searchsorted(values[order], cells[rekeyed, column], side)
                for side in ("left", "right")
            )
            possible = first < last
            chosen = order[repair.rng.integers(first[possible], last[possible])]
            cells[rekeyed[possible], self.given] = self._keys[chosen]
        repair.put(rows, self.then, self._required(cells[rows, self.given]))

    def _required(self, given: np.ndarray) -> np.ndarray:
        return self._values[nearest(self._keys, given)]

    @cached_property
    def _keys(self) -> np.ndarray:
        return np.array(self.keys)

    @cached_property
    def _values(self) -> np.ndarray:
        return np.array(self.values).T


@dataclass(frozen=True, eq=False)
class OneHot:
    """Columns of zeros and ones with at most one 1 in a row; exactly one if `complete`."""

    columns: tuple[int, ...]
    shares: tuple[float, ...]
    complete: bool

    def broken(self, cells: np.ndarray) -> np.ndarray:
        ones = cells[:, self.columns].sum(axis=1)
        return ones != 1 if self.complete else ones > 1

    def repair(self, rows: np.ndarray, repair: Repair) -> None:
        block = rows[:, None], self.columns
        ones, free = repair.cells[block] == 1, repair.free[block]
        # A kept 1 wins, then a drafted one, then a free column by its real share.
        weights = np.where(ones, 1, self.shares)
        luck = repair.rng.random(ones.shape) ** (1 / weights)
        winner = (luck + np.where(free, 1 + ones, 3 * ones)).argmax(axis=1)
        repair.put(rows, self.columns, winner[:, None] == np.arange(len(self.columns)))


@dataclass(frozen=True, eq=False)
class NeverBelow:
    """Column `upper` is at least each of `lower` plus `margin`, where both have a value."""

    upper: int
    lower: tuple[int, ...]
    gaps: tuple[float, ...]  # real differences, from the smallest to the median
    margin: float = 0.0

    @property
    def columns(self) -> tuple[int, ...]:
        return self.upper, *self.lower

    def broken(self, cells: np.ndarray) -> np.ndarray:
        return cells[:, self.upper] < np.fmax.reduce(cells[:, self.lower], axis=1) + self.margin

    def repair(self, rows: np.ndarray, repair: Repair) -> None:
        upper, lower = repair.cells[rows, self.upper], repair.cells[rows[:, None], self.lower]
        # Between kept cells there may be no room for a gap, so later passes leave none.
        gaps = np.maximum(
            repair.rng.choice(self.gaps, len(rows)) * (repair.attempt < 2), self.margin
        )
        lift = repair.free[rows, self.upper] & (not repair.backwards)
        repair.cells[rows[lift], self.upper] = (np.fmax.reduce(lower, axis=1) + gaps)[lift]
        dropped = np.where(lower + self.margin > upper[:, None], (upper - gaps)[:, None], lower)
        repair.put(rows[~lift], self.lower, dropped[~lift])


def same(a: np.ndarray, b: np.ndarray | tuple[float, ...] | float) -> np.ndarray:
    return (a == b) | (np.isnan(a) & np.isnan(b))
