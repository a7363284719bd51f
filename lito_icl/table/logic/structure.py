"""Finding the copies, and the values that fix others in every real row, and not by chance."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import gammaln

from lito_icl.table.columns import Category, Column, Number, fingerprints
from lito_icl.table.logic.date_parts import learn_date_parts
from lito_icl.table.logic.evidence import EVIDENCE, MIN_SUPPORT, all_within, threshold
from lito_icl.table.logic.one_hots import learn_one_hots
from lito_icl.table.logic.orders import learn_orders
from lito_icl.table.logic.regions import Regions, learn_regions
from lito_icl.table.logic.relations import Determines, Implies, same
from lito_icl.table.logic.repair import Relation
from lito_icl.table.unmodelled import Copy

ONE_KEY = 2.0  # the most evidence that one value gives about the other values of its column
MOST_KEYS = 32  # of a column's values, only the commonest are tried singly
POINT_MASS = 0.02  # the share of rows from which one value of a measurement means something
GLANCE = 24  # rows


@dataclass(frozen=True)
class _Rows:
    """Real rows, with each column's values numbered in the order in which they first occur."""

    columns: Sequence[Column]
    cells: np.ndarray
    labels: np.ndarray
    codes: np.ndarray
    counts: list[np.ndarray]  # by column and code
    threshold: float

    def first_rows(self, column: int) -> np.ndarray:
        """By code, where the value first occurs."""
        highest = np.maximum.accumulate(self.codes[:, column])
        return np.searchsorted(highest, np.arange(len(self.counts[column])))

    def glance(self, rows: np.ndarray, twins: np.ndarray) -> np.ndarray:
        """The columns in which the first few rows equal their twins. Most fail here."""
        ours, theirs = self._by_row[rows[:GLANCE]], self._by_row[twins[:GLANCE]]
        return np.flatnonzero((ours == theirs).all(axis=0))

    def agreeing(self, rows: np.ndarray, twins: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Those `among` the columns in which each row equals its twin."""
        start = 0
        while len(among) and start < len(rows):
            part = slice(start, 4 * max(start, GLANCE))
            ours, theirs = (self._by_row[some[part, None], among] for some in (rows, twins))
            among, start = among[(ours == theirs).all(axis=0)], part.stop
        return among

    @cached_property
    def _by_row(self) -> np.ndarray:
        return np.ascontiguousarray(self.codes)


def learn_structure(
    columns: Sequence[Column], cells: np.ndarray, labels: np.ndarray, no_copies: Collection[str]
) -> tuple[list[int], tuple[Copy, ...], tuple[Relation, ...]]:
    """The columns that are no copy, the copies, and the relations among the former."""
    real = _coded(columns, cells, labels)
    copies = {i: copy for i, copy in _copies(real) if copy.name not in no_copies}
    kept = [i for i in range(len(columns)) if i not in copies]
    if copies:
        real = _coded([columns[i] for i in kept], cells[:, kept], labels)
    one_hots, functions = list(learn_one_hots(real.cells)), list(_functions(real))
    settled: dict[int, list[int]] = defaultdict(list)  # pairs that need no relation by value
    for one_hot in one_hots:
        settled.update({i: list(one_hot.columns) for i in one_hot.columns})
    for function in functions:
        settled[function.given] += function.then
    relations: list[Relation] = [*one_hots, *functions, *_fixed_values(real, settled)]
    numbers = [
        i for i, c in enumerate(real.columns) if isinstance(c, Number) and len(real.counts[i]) > 2
    ]
    relations += learn_date_parts(real.columns, real.cells)
    # Of a column with two values, "no phone means no calls" has said all that a region would.
    ties = [
        set(r.columns)
        for r in relations
        if not isinstance(r, Implies) or min(len(real.counts[i]) for i in r.columns) <= 2
    ]
    relations += learn_orders(real.columns, real.cells, real.labels, numbers)
    regions = list(learn_regions(real.columns, real.cells, ties))
    relations = [r for r in relations if not _within_a_region(r, regions)]
    return kept, tuple(copies.values()), (*relations, *regions)


def _within_a_region(relation: Relation, regions: list[Regions]) -> bool:
    """Whether it only repeats that a value occurs with just one of another column."""
    if not isinstance(relation, Implies) or np.isnan(relation.keys + relation.values).any():
        return False
    return (
        any(
            {*relation.columns} == {*region.columns}
            and region.fixes(relation.given[0], relation.keys[0])
            for region in regions
        )
        and len(relation.given) == 1
    )


def _coded(columns: Sequence[Column], cells: np.ndarray, labels: np.ndarray) -> _Rows:
    """Without the rows that were entered twice, which would make every column fix every other."""
    n, width = cells.shape
    codes = np.empty(cells.shape, np.min_scalar_type(n), order="F")
    expected = np.full(n, math.log(n))  # log of how often chance would give each row
    for i in range(width):
        codes[:, i] = column = pd.factorize(cells[:, i], use_na_sentinel=False)[0]
        expected += np.log(np.bincount(column) / n)[column]
    repeated = pd.Series(fingerprints(cells)).duplicated().to_numpy() & (expected < math.log(0.1))
    if repeated.any():
        cells, codes = (np.asfortranarray(array[~repeated]) for array in (cells, codes))
    counts = [np.bincount(column) for column in codes.T]
    return _Rows(columns, cells, labels[~repeated], codes, counts, threshold(width))


def _copies(real: _Rows) -> Iterator[tuple[int, Copy]]:
    """Columns that equal an earlier one, or are a one-to-one recoding of it."""
    originals: dict[tuple[bool, bytes], int] = {}
    for i, (column, counts) in enumerate(zip(real.columns, real.counts, strict=True)):
        recodable = isinstance(column, Category) or column.values is not None
        pattern = (real.codes if recodable else real.cells)[:, i].tobytes()
        if (source := originals.setdefault((recodable, pattern), i)) == i:
            continue
        evidence = gammaln(len(real.cells) + 1) - gammaln(counts + 1).sum()
        if evidence - recodable * gammaln(len(counts) + 1) < real.threshold:
            continue
        if not _equal(real, source, i) and not _holds_for_all_keys(real, source, i):
            continue
        rows = _by_value(real, source) if recodable else np.empty(0, int)
        keys, values = (tuple(real.cells[rows, j].tolist()) for j in (source, i))
        yield i, Copy(column, real.columns[source].name, keys, values)


def _equal(real: _Rows, i: int, j: int) -> bool:
    ours, theirs = real.columns[i], real.columns[j]
    same_levels = getattr(ours, "levels", None) == getattr(theirs, "levels", None)
    return same_levels and bool(same(real.cells[:, i], real.cells[:, j]).all())


def _holds_for_all_keys(real: _Rows, given: int, then: int) -> bool:
    """Each value of `given` has enough rows of its own, or many values each fix `then`."""
    counts = real.counts[given]
    if len(counts) <= 2 or counts.min() >= MIN_SUPPORT:
        return True
    values = real.codes[real.first_rows(given), then]
    weights = np.minimum(counts, MIN_SUPPORT)
    shares = np.bincount(values, weights)[values] / weights.sum()
    return bool(np.minimum((1 - counts) * np.log(shares), ONE_KEY).sum() >= EVIDENCE)


def _functions(real: _Rows) -> Iterator[Determines]:
    """If a town fixes its region and its country, the region need not fix the country too."""
    n, sizes = len(real.cells), np.array([len(counts) for counts in real.counts])
    implied: dict[int, set[int]] = defaultdict(set)
    for given in np.argsort(-sizes, kind="stable").tolist():
        if not 2 < sizes[given] <= n / 2:
            continue
        twins = real.first_rows(given)[real.codes[:, given]]
        repeated, missing = twins != np.arange(n), np.isnan(real.cells[:, given])
        rows, gaps = np.flatnonzero(repeated & ~missing), np.flatnonzero(repeated & missing)
        among = real.glance(rows, twins[rows])
        fixed = [
            i
            for i in real.agreeing(rows, twins[rows], among[sizes[among] <= sizes[given]]).tolist()
            if i != given
            and i not in implied[given]
            and -np.log(real.counts[i][real.codes[rows, i]] / n).sum() >= real.threshold
            and _holds_for_all_keys(real, given, i)
        ]
        # An age fixes its age group even if some ages are missing, which then fix nothing.
        always = real.agreeing(gaps, twins[gaps], np.array(fixed, int)).tolist()
        if always:
            for i in always:
                implied[i].update([given, *always])
            yield _function(real, given, always, _by_value(real, given))
        if where_known := [i for i in fixed if i not in always]:
            yield _function(real, given, where_known, _by_value(real, given)[:-1])


def _function(real: _Rows, given: int, then: list[int], rows: np.ndarray) -> Determines:
    keys, *values = real.cells[rows[:, None], [given, *then]].T.tolist()
    return Determines(given, tuple(keys), tuple(then), tuple(map(tuple, values)))


def _fixed_values(real: _Rows, settled: dict[int, list[int]]) -> Iterator[Implies]:
    n = len(real.cells)
    all_counts = np.concatenate(real.counts)
    offsets = np.cumsum([0, *map(len, real.counts[:-1])])
    seen: set[tuple[int, int]] = set()
    for given in range(len(real.columns)):
        keys = _keys(real, given)
        for code, row in keys:
            if (given, row) in seen:
                continue
            rows = np.flatnonzero(real.codes[:, given] == code)
            support, twins = len(rows), np.full(len(rows), row)
            among = real.glance(rows, twins)
            if len(among) == 1:
                continue
            rivals = all_counts[offsets + real.codes[row]]  # how often each value of the row occurs
            rivals[[given, *settled[given]]] = 0
            among = among[rivals[among] >= support]
            ample = all_within(support, rivals[among], n) >= real.threshold + math.log(len(keys))
            fixed = real.agreeing(rows, twins, among[ample])
            fixed = fixed[[_singles_out(real, i, real.codes[row, i], support) for i in fixed]]
            if not len(fixed):
                continue
            together = [given, *fixed[rivals[fixed] == support].tolist()]
            then = fixed[rivals[fixed] > support].tolist()
            seen.update((i, row) for i in together)
            ours, theirs = (tuple(real.cells[row, part].tolist()) for part in (together, then))
            yield Implies(tuple(together), ours, tuple(then), theirs)


def _singles_out(real: _Rows, column: int, code: int, support: int) -> bool:
    """Whether so many rows with one value say more than that they lack the commonest."""
    counts = real.counts[column]
    if len(counts) == 2 or counts[code] == counts.max():
        return True
    return bool(all_within(support, counts[code], counts.sum() - counts.max()) >= EVIDENCE)


def _keys(real: _Rows, given: int) -> list[tuple[int, int]]:
    """The code and first row of each value with ample support."""
    counts, column = real.counts[given], real.columns[given]
    codes = np.flatnonzero(counts >= MIN_SUPPORT)
    rows = real.first_rows(given)[codes]
    if isinstance(column, Number) and not column.is_code:
        values = np.nan_to_num(real.cells[rows, given])  # zero and missing always mean something
        meaningful = (values == 0) | (counts[codes] >= POINT_MASS * len(real.cells))
        codes, rows = codes[meaningful], rows[meaningful]
    commonest = np.argsort(-counts[codes], kind="stable")[:MOST_KEYS]
    return list(zip(codes[commonest].tolist(), rows[commonest].tolist(), strict=True))


def _by_value(real: _Rows, column: int) -> np.ndarray:
    """A row for each of a column's values, in their order with NaN last."""
    rows = real.first_rows(column)
    return rows[np.argsort(real.cells[rows, column])]
