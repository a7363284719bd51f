"""Formulas that hold only roughly. The column gives way to its ratio or difference."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lito_icl.table.columns import FEW_VALUES, Column, Number
from lito_icl.table.forms import Numbers
from lito_icl.table.logic.coordinates import TIME_SCALES, Derived, formula_unit
from lito_icl.table.logic.evidence import marks_a_class, unusual
from lito_icl.table.logic.formula import DAY, Term, names_in, products_in, spell
from lito_icl.table.logic.search.constants import weighted_sum
from lito_icl.table.logic.search.exact import STRAY_BLANKS
from lito_icl.table.logic.search.rows import Rows
from lito_icl.table.precision import Precision, round_to

FEWEST_ROWS, FEWEST_VALUES = 20, 10
TIGHT, LOOSE = 0.13, 0.7  # looseness. The latter will do between dates
WIDEST_RATIO = 0.7  # in logarithms: the highest ratios are twice the lowest
WILD = 10  # the highest ratio of all over the lowest
WORTH_A_COLUMN = 0.7  # of the looseness without it
FAR = 2  # times the width of most residuals, beyond which a row is a mistake


@dataclass(frozen=True)
class Rough:
    """How near the column `name` stays to `formula`, by their ratio or else their difference."""

    name: str
    formula: Term
    is_ratio: bool
    rows: Rows

    @classmethod
    def tightest(cls, name: str, formula: Term, rows: Rows) -> Self:
        difference, ratio = (cls(name, formula, is_ratio, rows) for is_ratio in (False, True))
        if ratio.looseness == np.inf:
            return difference
        own = rows.values[name]
        usual = np.exp(np.log(own[own > 0]).mean())  # turns a ratio's spread into the column's unit
        return ratio if usual * ratio._spreads[0][0] < difference._spreads[0][0] else difference

    @cached_property
    def _spreads(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the residuals and of the column; in logarithms for a ratio."""
        own, result = self.rows.values[self.name], self.rows.compute(self.formula)
        telling = unusual(np.where(np.isnan(result), np.nan, own))
        own, result = own[telling], result[telling]
        if len(own) < FEWEST_ROWS or len(np.unique(own)) < FEWEST_VALUES:
            return np.zeros(2), np.zeros(2)
        if self.is_ratio:
            positive = (own > 0) & (result > 0)
            if self._column.kind != "number" or positive.mean() < 0.95:
                return np.zeros(2), np.zeros(2)
            own, result = np.log(own[positive]), np.log(result[positive])
        left, whole = (_widths(values) for values in (own - result, own))
        return left, whole

    @property
    def leftover(self) -> np.ndarray:
        """The spreads that the formula leaves, as shares of the column's own."""
        left, whole = self._spreads
        return left / whole if whole.all() else np.full(2, np.inf)

    @property
    def looseness(self) -> float:
        return float(self.leftover.max())

    @property
    def holds(self) -> bool:
        """Tightly, and thanks to each of its columns. A span runs from the lower one."""
        limit = TIGHT
        if products_in(self.formula) > 2:
            return False
        if isinstance(self.formula, str) and not self.is_ratio and self.looseness <= LOOSE:
            spans = self.rows.compute(("-", self.name, self.formula))
            if (spans < 0).sum() > (spans > 0).sum():
                return False
            if self._column.kind == "date":
                limit = LOOSE
            elif (spans < 0).mean() < 0.01:
                limit = 2 * TIGHT
        elif products_in(self.formula):
            # What a product leaves over grows with it, unless it is nearly exact.
            limit = 1.5 * TIGHT if self.is_ratio else TIGHT / 10
        if self.looseness > limit or (self.is_ratio and not self._ratios_are_close):
            return False
        without = (replace(self, rows=self.rows.flat(name)) for name in names_in(self.formula))
        return all(self.looseness < WORTH_A_COLUMN * fit.looseness for fit in without)

    def derived(self) -> Derived:
        column, result = self._column, self.rows.compute(self.formula)
        assert isinstance(column, Number)
        cells = self.rows.values[self.name] * formula_unit(column)
        derived = Derived(column, self.formula, is_ratio=self.is_ratio)
        difference = weighted_sum([self.name, self.formula], [1, -1])
        title = spell(("/", self.name, self.formula) if self.is_ratio else difference)
        if column.kind != "number":
            word = _time_scale(derived.residuals(result, cells), column)
            derived, title = replace(derived, scale=TIME_SCALES[word]), f"{title}, {word}"
        values = derived.residuals(result, cells)
        unit = None if self.is_ratio else _unit(self.rows, derived, values)
        unexplained = np.isnan(values) & ~np.isnan(cells) & ~((result == 0) & (cells == 0))
        kept = bool(unexplained.mean() > STRAY_BLANKS)
        values = round_to(values, unit)
        low, high = _range(values, self.rows.labels)
        distinct = np.unique(values[(low <= values) & (values <= high)])
        is_closed = unit and 1 < len(distinct) <= min(FEW_VALUES, len(values) / 10)
        residual = Number(
            title.replace("`", ""),
            np.dtype(float),
            Numbers("floating"),
            low,
            high,
            Precision(unit),
            tuple(distinct.tolist()) if is_closed else None,
            has_missing=column.has_missing and not kept,
        )
        return replace(derived, residual=residual, kept=kept)

    @property
    def _ratios_are_close(self) -> bool:
        """New rows may take any ratio in the range, so a wild one would give wild values."""
        ratios = self.rows.compute(("/", self.name, self.formula))
        low, high = _range(ratios, self.rows.labels)
        return bool(self._spreads[0][0] <= WIDEST_RATIO and high <= WILD * low)

    @property
    def _column(self) -> Column:
        return self.rows.columns[self.name]


def within(formula: Term, rows: Rows) -> Iterator[Rough]:
    """The ratios that a formula takes of a column.

    Where a table works out `black / area`, the share is freer of the area than the count is.
    """
    match formula:
        case ("/", a, b) if names_in(a) and names_in(b):
            pairs = ((a, b), (b, a))
            yield from (
                Rough(own, other, True, rows) for own, other in pairs if isinstance(own, str)
            )
        case (_, *parts):
            for part in parts:
                yield from within(part, rows)


def _widths(values: np.ndarray) -> np.ndarray:
    """Of nearly all values and of the middle ones, since either alone can mislead."""
    ordered, outer = np.sort(values), (np.array([0.03, 0.25]) * len(values)).astype(int)
    return np.asarray(ordered[-1 - outer] - ordered[outer])


def _time_scale(days: np.ndarray, column: Number) -> str:
    usual = max(np.nanquantile(np.abs(days), 0.9) / 2, (column.precision.unit or 0) / DAY)
    return next((word for word, scale in TIME_SCALES.items() if usual * scale >= 1), "seconds")


def _unit(rows: Rows, derived: Derived, values: np.ndarray) -> float | None:
    """The finest unit of the columns, if the differences lie on it."""
    columns = [rows.columns[name] for name in (derived.name, *names_in(derived.formula))]
    finest = min(
        (c.precision.unit or 0) / formula_unit(c) for c in columns if isinstance(c, Number)
    )
    unit = float(f"{finest * derived.scale:.3g}")
    if not unit:
        return None
    return unit if np.nanmax(np.abs(round_to(values, unit) - values)) < 1e-4 * unit else None


def _range(values: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Without a few far rows, unless they are what marks a class."""
    low, high = np.nanquantile(values, [0.03, 0.97])
    far = (values < low - FAR * (high - low)) | (values > high + FAR * (high - low))
    if low < high and not marks_a_class(far, labels):
        values = values[~far]
    return float(np.nanmin(values)), float(np.nanmax(values))
