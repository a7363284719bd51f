"""Relations between columns that hold in every real row, and so must hold in new ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lito_icl.table.columns import Column, Number

SCREEN_ROWS = 1000  # pairs are screened on a sample, then confirmed on all rows
EVIDENCE = 14.0  # nats: a relation this strong arises by chance about once in a million
MIN_SUPPORT = 10


@dataclass(frozen=True, eq=False)
class Fixes:
    """Certain values of column `given` fix column `then`. NaN counts as a value."""

    given: int
    then: int
    keys: tuple[float, ...]
    values: tuple[float, ...]

    @property
    def columns(self) -> tuple[int, ...]:
        """Those that mending can leave off their precision."""
        return ()

    def broken(self, cells: np.ndarray) -> np.ndarray:
        return ~_same(cells[:, self.then], self._required(cells))

    def mend(self, cells: np.ndarray, free: np.ndarray, rng: np.random.Generator) -> None:
        np.copyto(cells[:, self.then], self._required(cells), where=free[:, self.then])

    def _required(self, cells: np.ndarray) -> np.ndarray:
        found = pd.Index(self.keys).get_indexer(cells[:, self.given])
        return np.where(found < 0, cells[:, self.then], np.array(self.values)[found])


@dataclass(frozen=True, eq=False)
class NeverBelow:
    """Column `upper` is at least column `lower`. A copied column has only gaps of zero."""

    lower: int
    upper: int
    gaps: tuple[float, ...]  # real differences, from the smallest to the median

    @property
    def columns(self) -> tuple[int, ...]:
        return self.lower, self.upper

    def broken(self, cells: np.ndarray) -> np.ndarray:
        return cells[:, self.upper] < cells[:, self.lower]

    def mend(self, cells: np.ndarray, free: np.ndarray, rng: np.random.Generator) -> None:
        rows = np.flatnonzero(self.broken(cells))
        gaps, lift = rng.choice(self.gaps, len(rows)), free[rows, self.upper]
        drop = ~lift & free[rows, self.lower]
        cells[rows[lift], self.upper] = cells[rows[lift], self.lower] + gaps[lift]
        cells[rows[drop], self.lower] = cells[rows[drop], self.upper] - gaps[drop]


Relation = Fixes | NeverBelow


def learn_relations(columns: Sequence[Column], cells: np.ndarray) -> tuple[Relation, ...]:
    cells = np.asfortranarray(cells)
    sample = cells[np.random.default_rng(0).permutation(len(cells))[:SCREEN_ROWS]]
    return (*_fixed_pairs(cells, sample), *_ordered_pairs(columns, cells, sample))


def _fixed_pairs(cells: np.ndarray, sample: np.ndarray) -> Iterator[Fixes]:
    codes = np.column_stack([_codes(column) for column in sample.T])
    surprise = np.column_stack([_surprise(column) for column in codes.T])
    for given in range(cells.shape[1]):
        counts = np.bincount(codes[:, given])
        if counts.max() < 3:
            continue
        order, starts = np.argsort(codes[:, given], kind="stable"), np.cumsum(counts) - counts
        grouped = codes[order]
        constant = np.minimum.reduceat(grouped, starts) == np.maximum.reduceat(grouped, starts)
        evidence = constant * (counts[:, None] - 1) * surprise[order[starts]]
        strongest = np.where(constant.all(axis=0), evidence.sum(axis=0), evidence.max(axis=0))
        # A relation can be weak in the sample and ample in the whole table.
        for then in np.flatnonzero(strongest >= max(5, EVIDENCE * len(sample) / len(cells))):
            if then != given and (relation := _confirm_fixes(cells, given, int(then))):
                yield relation


def _confirm_fixes(cells: np.ndarray, given: int, then: int) -> Fixes | None:
    keys, values = _codes(cells[:, given]), _codes(cells[:, then])
    counts = np.bincount(keys)
    first = np.empty(len(counts), int)
    first[keys] = np.arange(len(keys))
    constant = np.bincount(keys, values != values[first][keys]) == 0
    evidence = constant * (counts - 1) * _surprise(values)[first]
    is_function = constant.all() and evidence.sum() >= EVIDENCE and counts.mean() >= 2
    rows = first[is_function | ((evidence >= EVIDENCE) & (counts >= MIN_SUPPORT))]
    if not len(rows):
        return None
    return Fixes(given, then, tuple(cells[rows, given].tolist()), tuple(cells[rows, then].tolist()))


def _ordered_pairs(
    columns: Sequence[Column], cells: np.ndarray, sample: np.ndarray
) -> Iterator[NeverBelow]:
    numbers = [i for i, column in enumerate(columns) if isinstance(column, Number)]
    numbers.sort(key=lambda i: np.nanmean(cells[:, i]))  # so that a chain is mended from below
    glance = sample[:64]
    for lower in numbers:
        ordered = ~(glance < glance[:, [lower]]).any(axis=0)
        for upper in numbers:
            if ordered[upper] and upper != lower and columns[upper].kind == columns[lower].kind:
                yield from _confirm_order(cells, lower, upper)


def _confirm_order(cells: np.ndarray, lower: int, upper: int) -> Iterator[NeverBelow]:
    gaps = cells[:, upper] - cells[:, lower]
    both = ~np.isnan(gaps)
    if both.sum() < MIN_SUPPORT or (gaps < 0).any():
        return
    # How many rows would break the order if the two columns had nothing to do with each other.
    by_chance = np.searchsorted(np.sort(cells[both, upper]), cells[both, lower]).mean()
    if by_chance >= EVIDENCE / 2:
        typical = np.quantile(gaps[both], np.linspace(0, 0.5, 32), method="lower")
        yield NeverBelow(lower, upper, tuple(typical.tolist()))


def _codes(values: np.ndarray) -> np.ndarray:
    return pd.factorize(values, use_na_sentinel=False)[0].astype(np.int32)


def _surprise(codes: np.ndarray) -> np.ndarray:
    return -np.log(np.bincount(codes) / len(codes))[codes]


def _same(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a == b) | (np.isnan(a) & np.isnan(b))
