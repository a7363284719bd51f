"""Whether real rows keep an equation up to rounding, and which column it should give."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lito_icl.table.columns import Number
from lito_icl.table.logic.coordinates import Derived
from lito_icl.table.logic.evidence import MIN_SUPPORT, marks_a_class, threshold, unusual
from lito_icl.table.logic.formula import Term, compute, names_in, products_in, solve
from lito_icl.table.logic.search.rows import Rows

FEW = 0.05  # the share of rows that may break a formula
FEW_UNUSUAL = 0.1  # and of those that lack the column's commonest value
BLUR = 0.02  # the share of a column's values that the rounding of its sources may run together
ENTANGLED = 0.4  # dependence
STRAY_BLANKS = 0.01  # the share of rows whose blanks may go unexplained


@dataclass(frozen=True)
class Fit:
    """How well the column `name` equals `formula`."""

    name: str
    formula: Term
    rows: Rows

    @cached_property
    def result(self) -> np.ndarray:
        return self.rows.compute(self.formula)

    @cached_property
    def tested(self) -> np.ndarray:
        return ~np.isnan(self._off)

    @cached_property
    def broken(self) -> np.ndarray:
        return self._off > self._tolerance

    @cached_property
    def slips(self) -> float:
        """The share of rows that break it, where no common value has more than a small say."""
        own = self.rows.values[self.name]
        _, values, counts = np.unique(own[self._telling], return_inverse=True, return_counts=True)
        say = (np.minimum(counts, MIN_SUPPORT) / counts)[values]
        return float(np.average(self.broken[self._telling], weights=say)) if len(say) else 1.0

    @cached_property
    def holds(self) -> bool:
        """In all rows but a few, closely, and not by chance."""
        own, telling = self.rows.values[self.name], self._telling
        if self.broken.sum() > FEW * self.tested.sum() or self.slips > FEW_UNUSUAL:
            return False
        held = own[telling & ~self.broken]
        if unusual(held).sum() < MIN_SUPPORT / 2:
            return False
        ordered, result = np.sort(own[self.tested]), self.result[telling]

        def chances(reach: np.ndarray) -> np.ndarray:
            first = np.searchsorted(ordered, result - reach[telling])
            last = np.searchsorted(ordered, result + reach[telling], "right")
            return (last - first) / len(ordered)

        near, own_only = chances(self._tolerance), chances(self._own_error)
        if np.mean((self._off > self._own_error)[telling]) <= FEW:  # the sources were not rounded
            near = own_only
        if (near - own_only).mean() > BLUR or self._is_a_band:
            return False
        evidence = -np.log(near.clip(min=1 / len(ordered)))[~self.broken[telling]]
        # Each constant can be chosen to suit one row.
        columns = 1 + len(names_in(self.formula))
        needed = threshold(len(self.rows.columns), columns) + 2 * columns * evidence.mean()
        return bool(evidence.mean() > math.log(2) and evidence.sum() > needed)

    @property
    def marks_a_class(self) -> bool:
        return marks_a_class(self.broken, self.rows.labels)

    @cached_property
    def awkwardness(self) -> tuple[bool, bool, bool, float, int]:
        """Least for the column that was computed in the first place.

        `price = revenue / units` may fit too, but new revenues would then be cents off.
        """
        fine, is_count = self.tested & ~self.broken, self.rows.is_exact(self.name)
        own, off = self._own_error[fine], self._off[fine]
        blurred = bool(np.mean(off > own) > 0.03)
        theirs = (1.01 if is_count else 2.01) * self.rows.error(self.formula, is_count)[fine]
        is_coarse = not blurred and bool(np.mean(own > theirs) > 0.5)
        position = list(self.rows.columns).index(self.name)
        return self._rounds_a_count, blurred, is_coarse, self.dependence, -position

    @property
    def is_entangled(self) -> bool:
        """In a long product of columns that go together, a model's small errors would multiply."""
        return products_in(self.formula) > 1 and self.dependence > ENTANGLED

    def derived(self) -> Derived:
        column, own = self.rows.columns[self.name], self.rows.values[self.name]
        assert isinstance(column, Number)
        stray = np.isnan(own) != np.isnan(self.result)
        return Derived(column, self.formula, kept=bool(stray.mean() > STRAY_BLANKS))

    @cached_property
    def dependence(self) -> float:
        """How far the results stray from the real ones if the sources are paired at random."""
        rng = np.random.default_rng(0)
        apart = {name: rng.permutation(self.rows.values[name]) for name in names_in(self.formula)}
        results = compute(self.formula, apart), self.result
        marks = np.nanquantile(self.result, [0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1])
        paired, real = ((r[~np.isnan(r), None] <= marks).mean(axis=0) for r in results)
        return float(np.abs(paired - real).sum())

    @property
    def _rounds_a_count(self) -> bool:
        inexact = (self._off > self._own_error / 1000)[self.tested & ~self.broken]
        return self.rows.is_exact(self.name) and bool(inexact.mean() > 0.1)

    @property
    def _is_a_band(self) -> bool:
        """A few codes that each cover a stretch of one column are better kept as regions."""
        if not getattr(self.rows.columns[self.name], "is_code", False) or not self._rounds_a_count:
            return False
        without = (replace(self, rows=self.rows.flat(name)) for name in names_in(self.formula))
        return sum(fit.slips > FEW_UNUSUAL for fit in without) < 2

    @cached_property
    def _own_error(self) -> np.ndarray:
        """A decimal may also have been cut off, or rounded twice."""
        return self.rows.rounding(self.name) * (1.001 if self.rows.is_exact(self.name) else 2.001)

    @cached_property
    def _telling(self) -> np.ndarray:
        return unusual(np.where(self.tested, self.rows.values[self.name], np.nan))

    @cached_property
    def _off(self) -> np.ndarray:
        return np.abs(self.rows.values[self.name] - self.result)

    @cached_property
    def _tolerance(self) -> np.ndarray:
        return self._own_error + 1.001 * self.rows.error(self.formula)


def directions(left: Term, right: Term, rows: Rows) -> list[Fit]:
    """The equation solved for each column that it could give."""
    fits = []
    for name in dict.fromkeys(names_in(left) + names_in(right)):
        column = rows.columns[name]
        if isinstance(column, Number) and len(column.values or "any") > 2:
            formula = solve(left, right, name)
            if formula is not None and names_in(formula):
                fits.append(Fit(name, formula, rows))
    return fits


def skipping_blanks(fit: Fit) -> Fit:
    """A total may count its blank parts as zero."""
    parts, rest = list[Term](), fit.formula
    while isinstance(rest, tuple) and rest[0] == "+":
        rest, parts = rest[1], [rest[2], *parts]
    other = Fit(fit.name, ("sum", rest, *parts), fit.rows)
    gained = other.tested & ~fit.tested
    return other if parts and gained.any() and other.broken[gained].mean() <= FEW_UNUSUAL else fit
