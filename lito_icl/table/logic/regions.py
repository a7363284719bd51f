"""Tight dependence: pairs of columns whose rows lie in a few boxes, with nothing between them.

A test has its own range of results, points lie around towns, and some teams lack some roles.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lito_icl.table.columns import Category, Column
from lito_icl.table.logic.evidence import EVIDENCE, threshold
from lito_icl.table.logic.relations import Repair

SAMPLE = 3000  # rows
MOST_LEVELS = 60
MOST_COLUMNS = 100  # of each kind
MOST_LUMPY = 12  # columns with gaps, which are tried in pairs
MOST_TOWNS = 200
FEW_ROWS = 5  # fewer show no range, and make no town
USUAL = 0.25  # a share of the rows
LONE = 0.1  # the share of rows with a pair of their own, at the most
TIGHT = 0.5  # of what one column could rule out about the other, at the least
EMPTY = 0.85  # the share of the map outside every town, at the least


@dataclass(frozen=True, eq=False)
class Regions:
    """Where both columns have a value, the row lies in one of the boxes."""

    columns: tuple[int, int]
    lows: np.ndarray  # [boxes, 2]
    highs: np.ndarray

    def broken(self, cells: np.ndarray) -> np.ndarray:
        return (self._box(cells[:, self.columns]) < 0) & ~np.isnan(cells[:, self.columns]).any(1)

    def repair(self, rows: np.ndarray, repair: Repair) -> None:
        """One cell picks the nearest box, and those outside it are borrowed from rows inside."""
        pool, starts, sizes = self._donors(repair)
        points, free = repair.cells[rows[:, None], self.columns], repair.free[rows][:, self.columns]
        leader = np.where(free[:, 0] == free[:, 1], repair.backwards, free[:, 0]).astype(int)
        lead = points[np.arange(len(rows)), leader][:, None]
        distance = np.maximum(self.lows.T[leader] - lead, lead - self.highs.T[leader]).clip(min=0)
        distance[:, sizes == 0] = np.inf
        nearest = distance == distance.min(axis=1, keepdims=True)
        shares = np.cumsum(nearest * self._shares(repair.real), axis=1)
        box = (shares < repair.rng.random((len(rows), 1)) * shares[:, -1:]).sum(axis=1)
        donors = starts[box, None] + repair.rng.integers(sizes[box, None], size=points.shape)
        inside = (self.lows[box] <= points) & (points <= self.highs[box])
        repair.put(rows, self.columns, np.where(inside, points, pool[donors, [0, 1]]))

    def fixes(self, column: int, value: float) -> bool:
        """Whether that value leaves the other column only one."""
        own = self.columns.index(column)
        boxes = (self.lows[:, own] <= value) & (value <= self.highs[:, own])
        return len({*self.lows[boxes, 1 - own], *self.highs[boxes, 1 - own]}) == 1

    def _donors(self, repair: Repair) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Points box by box. Other drafts suit the class, so they serve where there are enough."""
        drafts, real = repair.cells[:, self.columns], repair.real[:, self.columns]
        ours, theirs = self._box(drafts), self._box(real)
        enough = np.append(np.bincount(ours + 1, minlength=len(self.lows) + 1)[1:] >= 20, False)
        boxes = np.append(np.where(enough[ours], ours, -1), np.where(enough[theirs], -1, theirs))
        order = np.argsort(boxes, kind="stable")
        edges = np.searchsorted(boxes[order], np.arange(len(self.lows) + 1))
        return np.vstack([drafts, real])[order], edges[:-1], np.diff(edges)

    def _shares(self, real: np.ndarray) -> np.ndarray:
        boxes = self._box(real[:, self.columns])
        return np.bincount(boxes[boxes >= 0], minlength=len(self.lows)) + 0.1

    def _box(self, points: np.ndarray) -> np.ndarray:
        """-1 for a point in none."""
        boxes, (x, y) = np.full(len(points), -1), points.T
        for box, (low, high) in enumerate(zip(self.lows, self.highs, strict=True)):
            boxes[(low[0] <= x) & (x <= high[0]) & (low[1] <= y) & (y <= high[1])] = box
        return boxes


Box = tuple[float, float, float, float]  # two lows, then two highs


def learn_regions(
    columns: Sequence[Column], cells: np.ndarray, ties: list[set[int]]
) -> Iterator[Regions]:
    """`ties` has the columns of each relation that is known already."""
    needed = threshold(len(columns))
    levels = dict(enumerate(map(_levels, columns)))
    keys = [i for i, count in levels.items() if 0 < count <= MOST_LEVELS][:MOST_COLUMNS]
    numbers = [i for i, count in levels.items() if not count][:MOST_COLUMNS]
    full, cells = cells, cells[:: len(cells) // SAMPLE + 1]  # enough for a first look
    lumpy = [i for i in numbers if len(_gaps(cells[:, i]))][:MOST_LUMPY]
    searches = [
        (_pairs, _with_absent_pairs(keys, cells, needed)),
        (_ranges, _with_own_ranges(keys, numbers, cells)),
        (_towns, itertools.combinations(lumpy, 2)),
    ]
    placed: dict[int, set[int]] = {i: set() for i in levels}  # the keys that fix a number's range
    for search, pairs in searches:
        for a, b in pairs:
            if placed[a] & placed[b] or any(a in tie and b in tie for tie in ties):
                continue
            points = full[:, [a, b]]
            points = points[~np.isnan(points).any(axis=1)]
            if len(points) <= needed or not (boxes := search(points, needed)):
                continue
            rest = _without_the_usual(points)
            if len(rest) == len(points) or (len(rest) > needed and search(rest, needed)):
                placed[b] |= {a} if search is _ranges else set()
                yield Regions((a, b), np.array(boxes)[:, :2], np.array(boxes)[:, 2:])


def _without_the_usual(points: np.ndarray) -> np.ndarray:
    """Many rows with one pair of values, such as two zeros, say nothing about the other values."""
    _, pairs, counts = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    return points[pairs != counts.argmax()] if counts.max() > USUAL * len(points) else points


def _levels(column: Column) -> int:
    """Zero for a measurement."""
    if isinstance(column, Category):
        return len(column.levels)
    return len(column.values or ()) if column.is_code else 0


def _indicators(keys: list[int], cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[levels, rows] for all of the keys, and where each key's levels start."""
    blocks = [np.unique(cells[~np.isnan(cells[:, i]), i])[:, None] == cells[:, i] for i in keys]
    return np.vstack(blocks, dtype=np.float32), np.cumsum([0, *map(len, blocks[:-1])])


def _with_absent_pairs(keys: list[int], cells: np.ndarray, needed: float) -> list[tuple[int, int]]:
    """A quick first look at all pairs of keys."""
    if len(keys) < 2:
        return []
    ones, starts = _indicators(keys, cells)
    expected = np.outer(ones.sum(axis=1), ones.mean(axis=1))
    absent = expected * (ones @ ones.T == 0)
    evidence = np.add.reduceat(np.add.reduceat(absent, starts), starts, axis=1)
    return [(keys[a], keys[b]) for a, b in np.argwhere(np.triu(evidence, 1) >= needed)]


def _pairs(points: np.ndarray, needed: float) -> list[Box]:
    """The pairs that occur, if the others are absent by rule: else many would be merely rare."""
    (ours, a), (theirs, b) = (np.unique(column, return_inverse=True) for column in points.T)
    counts = np.zeros((len(ours), len(theirs)), int)
    np.add.at(counts, (a, b), 1)
    n, seen = len(points), counts > 0
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / n
    # Rows with a pair of their own tell how many would have a pair that is still to be seen.
    lone, rare = (counts == 1).sum(), (seen & (counts <= expected / 4)).sum()
    if lone > min(LONE * n, expected[~seen].sum() / 5) or rare > (expected[~seen] > 1).sum() / 10:
        return []
    choices = math.log(math.comb(seen.size, int(seen.sum())))
    if -n * math.log(expected[seen].sum() / n) - choices < needed:
        return []
    runs = np.argwhere(np.diff(seen, prepend=False, append=False)).reshape(-1, 4)
    return [(ours[k], theirs[start], ours[k], theirs[stop - 1]) for k, start, _, stop in runs]


def _with_own_ranges(
    keys: list[int], numbers: list[int], cells: np.ndarray
) -> Iterator[tuple[int, int]]:
    """A quick first look: in a number's order, neighbours share a key far more than by chance."""
    codes = cells[:, keys]
    chance = np.array([(np.unique_counts(c).counts ** 2).sum() / len(c) ** 2 for c in codes.T])
    for i in numbers:
        ordered = codes[np.argsort(cells[:, i])[: np.count_nonzero(~np.isnan(cells[:, i]))]]
        if len(ordered) > 1:
            lift = (ordered[1:] == ordered[:-1]).mean(axis=0) / chance
            likely = lift > np.minimum(1.8, (1 + 1 / chance) / 2)
            yield from ((keys[k], i) for k in np.flatnonzero(likely))


def _ranges(points: np.ndarray, needed: float) -> list[Box]:
    """For each key the stretches that its values lie in, if they rule out much."""
    n, everything = len(points), np.sort(points[:, 1])
    boxes, evidence, ruled_out, possible = list[Box](), 0.0, 0.0, 0.0
    for key in np.unique(points[:, 0]):
        values = np.sort(points[points[:, 0] == key, 1])
        share = len(values) / n
        if len(values) < FEW_ROWS or share == 1:
            boxes.append((key, values[0], key, values[-1]))
            continue
        first, last = (np.searchsorted(everything, values, side) for side in ("left", "right"))
        cuts = np.flatnonzero((first[1:] - last[:-1]) * share > EVIDENCE + math.log(len(values)))
        starts, ends = np.append(0, cuts + 1), np.append(cuts, len(values) - 1)
        boxes += [
            (key, low, key, high) for low, high in zip(values[starts], values[ends], strict=True)
        ]
        within = (last[ends] - first[starts]).sum() / n
        evidence -= (len(values) - 2 * len(starts)) * math.log(within)
        ruled_out, possible = ruled_out + share * (1 - within), possible + share * (1 - share)
    return boxes if evidence >= needed and ruled_out >= TIGHT * possible else []


def _towns(points: np.ndarray, needed: float) -> list[Box]:
    towns = _cut(points, lambda part, axis: _gaps(part[:, axis]))
    if len(towns) == 1 or _covered(towns, points) > 1 - EMPTY / 2:
        return []
    usual = np.median([np.ptp(town, axis=0) for town in towns], axis=0)

    def wide_gaps(part: np.ndarray, axis: int) -> np.ndarray:
        """These set apart the villages, whose few rows show no spread of their own."""
        values = np.unique(part[:, axis])
        return values[:-1][np.diff(values) > usual[axis]]

    towns = [place for town in towns for place in _cut(town, wide_gaps)]
    if len(towns) > MOST_TOWNS:
        return []
    lows, highs = (np.array([end(town, axis=0) for town in towns]) for end in (np.min, np.max))
    inside = (lows[:, None] <= points) & (points <= highs[:, None])
    within = inside.mean(axis=1).prod(axis=1).sum()
    evidence = -(len(points) - 4 * len(towns)) * math.log(within)
    if _covered(towns, points) > 1 - EMPTY or within > 0.8 or evidence < needed:
        return []
    return [(*low, *high) for low, high in zip(lows, highs, strict=True)]


def _covered(towns: list[np.ndarray], points: np.ndarray) -> float:
    """The share of the map."""
    return float(sum(np.ptp(t, axis=0).prod() for t in towns) / np.ptp(points, axis=0).prod())


def _cut(points: np.ndarray, gaps: Callable[[np.ndarray, int], np.ndarray]) -> list[np.ndarray]:
    """At the gaps in either column, until none is left."""
    parts, waiting = [], [points]
    while waiting:
        part = waiting.pop()
        for axis in (0, 1):
            if len(cuts := gaps(part, axis)):
                sides = np.searchsorted(cuts, part[:, axis])
                waiting += [part[sides == side] for side in range(len(cuts) + 1)]
                break
        else:
            parts.append(part)
    return parts


def _gaps(values: np.ndarray) -> np.ndarray:
    """The middles of gaps that are wide beside the spread of the nearest values on both sides."""
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) < 2 * FEW_ROWS:
        return distinct[:0]
    near = sliding_window_view(distinct, 2 * FEW_ROWS)
    below, above = near[:, FEW_ROWS - 1], near[:, FEW_ROWS]
    spread = np.maximum(below - near[:, 0], near[:, -1] - above).clip(min=np.ptp(distinct) / 200)
    return ((below + above) / 2)[(above - below) / 1.5 > spread]
