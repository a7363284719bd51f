"""Finding the numbers and dates that are never below others."""

from collections.abc import Iterator, Sequence

import numpy as np

from lito_icl.table.columns import Column, Number
from lito_icl.table.logic.evidence import MIN_SUPPORT, marks_a_class, threshold, unusual
from lito_icl.table.logic.relations import NeverBelow

MOST_LOWER = 32  # columns tried as lower bounds of one column, the nearest first
SLIPS = 0.005  # the share of rows that may break an order
SLIP_COST = 20  # evidence


def learn_orders(
    columns: Sequence[Column], cells: np.ndarray, labels: np.ndarray, numbers: list[int]
) -> Iterator[NeverBelow]:
    """Among the columns `numbers`, from the lowest up, so that a chain is repaired in one pass."""
    numbers = sorted(numbers, key=lambda i: np.nanmean(cells[:, i]))
    needed = threshold(len(columns))
    kinds = np.array([columns[i].kind for i in numbers])
    highs = np.array([np.nanmax(cells[:, i]) for i in numbers])
    glance = cells[:: len(cells) // 100 + 1][:, numbers].T.copy()
    below = np.eye(len(numbers), dtype=bool)  # what a column's order passes on to those above it
    for position, upper in enumerate(numbers):
        values = cells[:, upper]
        untried = (kinds == kinds[position]) & (highs > np.nanmin(values)) & ~below[position]
        untried[position:] = False
        untried[untried] = (glance[untried] > glance[position]).sum(axis=1) <= 2
        lower, implied = dict[float, list[int]](), below[position].copy()
        for _ in range(MOST_LOWER):
            if not len(candidates := np.flatnonzero(untried & ~implied)):
                break
            untried[nearest := candidates[-1]] = False
            other = cells[:, numbers[nearest]]
            margin = _margin(columns[upper], columns[numbers[nearest]], other, values)
            if _evidence(other + margin, values, labels) >= needed:
                lower.setdefault(margin, []).append(numbers[nearest])
                implied |= below[nearest]
        if not np.isnan(values).any():
            below[position] = implied
        for margin, group in lower.items():
            gaps = values - np.fmax.reduce(cells[:, group], axis=1)
            typical = np.quantile(gaps[gaps >= margin], np.linspace(0, 0.5, 32), method="lower")
            yield NeverBelow(upper, tuple(group), tuple(typical.tolist()), margin)


def _margin(ours: Column, theirs: Column, lower: np.ndarray, upper: np.ndarray) -> float:
    """The least difference, if rows pile up against it, as years worked do against age - 18."""
    if not all(isinstance(column, Number) and column.is_whole for column in (ours, theirs)):
        return 0.0
    differences = (upper - lower)[unusual(lower) & unusual(upper)]
    gaps, counts = np.unique_counts(differences)
    if len(gaps) < 2 or counts[gaps.argmin()] < max(MIN_SUPPORT, counts.max() / 3):
        return 0.0
    return max(0.0, float(np.nanmin(upper - lower)))


def _evidence(lower: np.ndarray, upper: np.ndarray, labels: np.ndarray) -> float:
    """Against a random pairing keeping the order, as each lower value in turn takes a partner."""
    slips, both = upper < lower, ~np.isnan(upper - lower)
    if slips.any() and (slips.sum() > SLIPS * both.sum() or marks_a_class(slips, labels)):
        return 0.0
    both = unusual(np.where(both, upper, np.nan)) & ~slips
    left = np.arange(1, both.sum() + 1)
    too_small = np.searchsorted(np.sort(upper[both]), np.sort(lower[both]))
    return float(-np.log1p(-too_small / left).sum() - SLIP_COST * slips.sum())
