"""Describing a column over some rows, so coarsely that no single row shows."""

import math

import numpy as np
from numpy.typing import ArrayLike

from lito_icl.incontext.prompting.notation import Notation
from lito_icl.table import Category, Column, Number
from lito_icl.table.precision import TIME_UNITS, round_to

FEWEST_ROWS = 20  # that anything is said about
FEWEST_SHARING = 5  # rows that must have a value before it is named
PERCENTILES = (5, 25, 50, 75, 95)
MOST_LEVELS, MOST_CHARACTERS = 10, 200


def summarise(notation: Notation, position: int, cells: np.ndarray) -> str:
    """Such as "p5=31 p25=44 p50=50 p75=56 p95=65; missing in 3%" or "a in 60%; b in 40%".

    `cells` are those of the one column. Too few of them give the empty text.
    """
    if len(cells) < FEWEST_ROWS:
        return ""
    column, known = notation.columns[position], cells[~np.isnan(cells)]
    if isinstance(column, Number) and not column.is_code:
        found = _percentiles(column, known) if len(known) >= FEWEST_ROWS else {}
        texts = column.spell(np.array([*found.values()]))
        parts = [" ".join(f"p{p}={text}" for p, text in zip(found, texts, strict=True))]
    else:
        parts = _shares(notation, position, cells)
    if len(known) < len(cells):
        parts.append(f"missing in {percent(1 - len(known) / len(cells))}")
    return "; ".join(filter(None, parts))


def coarsen(column: Number, known: np.ndarray, percents: ArrayLike) -> np.ndarray:
    """Percentiles that no extreme moves, rounded to about three digits of the spread."""
    ordered = np.sort(known)
    ordered = ordered.clip(ordered[1], ordered[-2])
    unit = _coarse_unit(column, float(np.ptp(np.percentile(ordered, [5, 95]))))
    return round_to(np.percentile(ordered, np.asarray(percents)), unit)


def common_values(cells: np.ndarray) -> np.ndarray:
    """The values that enough rows share for them to be named, the commonest first."""
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return values[order[counts[order] >= FEWEST_SHARING]]


def has_levels(column: Column) -> bool:
    return isinstance(column, Category) or column.is_code


def percent(share: float) -> str:
    return "under 1%" if share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def _percentiles(column: Number, known: np.ndarray) -> dict[int, float]:
    """Without those that would give away an extreme that few rows have."""
    secret = np.setdiff1d([known.min(), known.max()], common_values(known))
    values = coarsen(column, known, PERCENTILES)
    return {p: float(v) for p, v in zip(PERCENTILES, values, strict=True) if v not in secret}


def _shares(notation: Notation, position: int, cells: np.ndarray) -> list[str]:
    parts, left, room = [], int(np.count_nonzero(~np.isnan(cells))), MOST_CHARACTERS
    values = common_values(cells)[:MOST_LEVELS]
    for value, text in zip(values, notation.spell_column(position, values), strict=True):
        if len(text) <= room:
            count = int(np.count_nonzero(cells == value))
            parts.append(f"{text} in {percent(count / len(cells))}")
            left, room = left - count, room - len(text)
    return parts + [f"rarer values in {percent(left / len(cells))}"] * bool(left)


def _coarse_unit(column: Number, spread: float) -> float | None:
    """About a hundredth to a thousandth of the spread, and never finer than the column."""
    if not spread:
        return column.precision.unit
    if column.kind == "date":
        unit = next((unit for unit in TIME_UNITS if unit <= spread / 100), TIME_UNITS[-1])
    else:
        unit = float(f"1e{math.floor(math.log10(spread)) - 2}")
    return max(unit, column.precision.unit or 0)
