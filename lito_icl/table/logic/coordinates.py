"""The change of coordinates: a model writes the free columns, and formulas give the rest.

*Features* are the table's own columns. A model sees *coordinates*: the features that no formula
gives, and for a formula that holds only roughly, how far each row lies from it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lito_icl.table.columns import Column, Number
from lito_icl.table.forms import Form
from lito_icl.table.logic.formula import DAY, Term, compute, names_in
from lito_icl.table.logic.relations import same
from lito_icl.table.precision import round_to

TIME_SCALES = {"days": 1, "hours": 24, "minutes": 1440, "seconds": DAY}


@dataclass(frozen=True, eq=False)
class Derived:
    """A feature that equals `formula`, or else that times or plus the coordinate `residual`."""

    column: Number
    formula: Term
    residual: Number | None = None
    is_ratio: bool = False
    scale: float = 1.0  # of a difference: 24 if it counts in hours
    # Blanks that the formula does not explain need the column itself as a coordinate too.
    # It says where the column is blank, and gives the value where the formula has none.
    kept: bool = False

    @property
    def name(self) -> str:
        return self.column.name

    def cells(self, result: np.ndarray, coordinates: dict[str, np.ndarray]) -> np.ndarray:
        """The feature, from the formula's result."""
        values = result
        if self.residual is not None:
            residual = coordinates[self.residual.name]
            values = result * residual if self.is_ratio else result + residual / self.scale
        cells = round_to(values * formula_unit(self.column), self.column.precision.usual_unit)
        if self.residual is not None:  # where there is room, take a value that the column holds
            nearest = self.column.snap(cells)
            needed = self.residuals(result, nearest)
            fits = (self.residual.low <= needed) & (needed <= self.residual.high)
            cells = np.where(fits & (self.residual.values is None), nearest, cells)
        if not self.kept:
            return cells
        own = coordinates[self.name]
        return np.where(np.isnan(own) | np.isnan(cells), own, cells)

    def residuals(self, result: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """The inverse of `cells`. NaN where any residual would do."""
        values = {"own": cells / formula_unit(self.column), "result": result}
        if self.is_ratio:
            return compute(("/", "own", "result"), values)
        return compute(("*", ("-", "own", "result"), self.scale), values)


@dataclass(frozen=True, eq=False)
class Coordinates:
    features: tuple[Column, ...]
    derived: tuple[Derived, ...]  # each after those that it follows from

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(column for _, column in self._layout)

    @cached_property
    def owners(self) -> list[int]:
        """For each coordinate, the position of the feature that it stands for."""
        return [i for i, _ in self._layout]

    @cached_property
    def positions(self) -> dict[str, int]:
        return {column.name: i for i, column in enumerate(self.features)}

    def expand(self, cells: np.ndarray) -> np.ndarray:
        """Coordinates as features. A derived one may lie outside its column's range."""
        if not self.derived:
            return cells
        features = np.empty((len(cells), len(self.features)), order="F")
        features[:, self.owners] = cells
        by_name = dict(zip((column.name for column in self.columns), cells.T, strict=True))
        for derived in self.derived:
            with np.errstate(over="ignore", invalid="ignore"):
                own = derived.cells(self._result(derived, features), by_name)
            features[:, self.positions[derived.name]] = np.where(np.isinf(own), np.nan, own)
        return features

    def contract(self, features: np.ndarray, clip: bool = True) -> np.ndarray:
        """Features as coordinates. Unless `clip`, a residual may lie outside its range."""
        if not self.derived:
            return features
        cells = np.asfortranarray(features[:, self.owners])
        for derived in self.derived:
            if (residual := derived.residual) is None:
                continue
            own = features[:, self.positions[derived.name]]
            values = derived.residuals(self._result(derived, features), own)
            values = round_to(values, residual.precision.unit)
            is_open = np.isnan(values) & ~(np.isnan(own) & residual.has_missing)
            values[is_open] = residual.snap(np.array(float(derived.is_ratio)))
            cells[:, self.columns.index(residual)] = residual.snap(values) if clip else values
        return cells

    def follow(self, cells: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The coordinates once their features went from `before` to `after`.

        A residual stays unless its own feature has moved, and to a value within its range.
        """
        if not self.derived:
            return after
        wanted, moved = self.contract(after, clip=False), ~same(before, after)[:, self.owners]
        for j in self._residuals:
            moved[:, j] &= self.columns[j].contains(wanted[:, j])
        return np.where(moved, wanted, cells)

    def settle(self, cells: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Many residuals round to one feature. Only one of them lets a copy be recognised."""
        if not self.derived:
            return cells
        settled = self.contract(features)
        return np.where(np.isclose(settled, cells, rtol=1e-14, atol=0), cells, settled)

    def sources(self, position: int) -> list[int]:
        """The coordinates that a feature follows from."""
        needed = {self.features[position].name}
        for derived in reversed(self.derived):
            if derived.name in needed:
                needed.update(names_in(derived.formula))
        return [j for j, i in enumerate(self.owners) if self.features[i].name in needed]

    def _result(self, derived: Derived, features: np.ndarray) -> np.ndarray:
        used = (self.positions[name] for name in names_in(derived.formula))
        values = {
            self.features[i].name: features[:, i] / formula_unit(self.features[i]) for i in used
        }
        return compute(derived.formula, values)

    @cached_property
    def _residuals(self) -> list[int]:
        return [j for j, (i, column) in enumerate(self._layout) if column is not self.features[i]]

    @cached_property
    def _layout(self) -> list[tuple[int, Column]]:
        by_name = {derived.name: derived for derived in self.derived}
        layout: list[tuple[int, Column]] = []
        for i, column in enumerate(self.features):
            derived = by_name.get(column.name)
            if derived is None or derived.kept:
                layout.append((i, column))
            if derived and derived.residual:
                layout.append((i, derived.residual))
        return layout


def formula_unit(column: Column | Form) -> int:
    return DAY if column.kind in ("date", "duration") else 1
