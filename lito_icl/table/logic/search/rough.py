"""Formulas that hold only roughly. The column gives way to its ratio or difference."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lito_icl.table.columns import Column, Number
from lito_icl.table.forms import Numbers
from lito_icl.table.logic.coordinates import TIME_SCALES, Derived, formula_unit
from lito_icl.table.logic.evidence import marks_a_class, unusual
from lito_icl.table.logic.formula import DAY, Term, names_in, spell
from lito_icl.table.logic.search.constants import weighted_sum
from lito_icl.table.logic.search.exact import STRAY_BLANKS
from lito_icl.table.logic.search.rows import Rows
from lito_icl.table.precision import Precision, round_to

FEWEST_ROWS, FEWEST_VALUES = 20, 10
TIGHT, LOOSE = 0.13, 0.5  # looseness. The latter will do between dates, or if the user says so
WIDEST_RATIO = 0.7  # in logarithms: the highest ratios are twice the lowest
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
        return min((cls(name, formula, r, rows) for r in (False, True)), key=lambda f: f.looseness)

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
    def looseness(self) -> float:
        """The spread that the formula leaves, as a share of the column's own."""
        left, whole = self._spreads
        return float((left / whole).max()) if whole.all() else np.inf

    @property
    def holds(self) -> bool:
        """Tightly, and thanks to each of its columns. A span runs from the lower one."""
        limit = TIGHT
        if isinstance(self.formula, str) and not self.is_ratio and self.looseness <= LOOSE:
            spans = self.rows.compute(("-", self.name, self.formula))
            if (spans < 0).sum() > (spans > 0).sum():
                return False
            if self._column.kind == "date":
                limit = LOOSE
            elif (spans < 0).mean() < 0.01:
                limit = 2 * TIGHT
        elif not self.is_ratio and _has_product(self.formula):
            limit = (
                TIGHT / 10
            )  # what a product leaves over grows with it, unless it is nearly exact
        if self.looseness > limit or (self.is_ratio and self._spreads[0][0] > WIDEST_RATIO):
            return False
        for name in names_in(self.formula):
            flat = np.full(len(self.rows), np.nanmedian(self.rows.values[name]))
            without = replace(self, rows=replace(self.rows, values=self.rows.values | {name: flat}))
            if self.looseness >= WORTH_A_COLUMN * without.looseness:
                return False
        return True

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
        residual = Number(
            title.replace("`", ""),
            np.dtype(float),
            Numbers("floating"),
            *_range(round_to(values, unit), self.rows.labels),
            Precision(unit),
            has_missing=column.has_missing and not kept,
        )
        return replace(derived, residual=residual, kept=kept)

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


def _has_product(term: Term) -> bool:
    return isinstance(term, tuple) and (term[0] in ("*", "/") or any(map(_has_product, term[1:])))


def _widths(values: np.ndarray) -> np.ndarray:
    """Of nearly all values and of the middle ones, since either alone can mislead."""
    return np.asarray(np.diff(np.quantile(values, [[0.03, 0.97], [0.25, 0.75]]))[:, 0])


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
