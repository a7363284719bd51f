"""Real rows as formulas see them, and how far rounding can have moved each value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lito_icl.table.columns import Column, Number
from lito_icl.table.logic.coordinates import formula_unit
from lito_icl.table.logic.evidence import unusual
from lito_icl.table.logic.formula import Term, compute, names_in

MOST_DIGITS = 12  # beyond which the order of operations shows
NOISE = 1e-14
BUDGET = 2_500_000  # combinations of columns that one search tries, about


@dataclass(frozen=True)
class Rows:
    columns: dict[str, Column]
    values: dict[str, np.ndarray]
    labels: np.ndarray

    @classmethod
    def of(cls, columns: Sequence[Column], cells: np.ndarray, labels: np.ndarray) -> Self:
        """Numbers and dates, and categories of two values, which count as 0 and 1."""
        usable = {
            i: c for i, c in enumerate(columns) if isinstance(c, Number) or len(c.levels) == 2
        }
        values = {
            c.name: cells[:, i] if formula_unit(c) == 1 else cells[:, i] / formula_unit(c)
            for i, c in usable.items()
        }
        return cls({c.name: c for c in usable.values()}, values, labels)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> Self:
        values = {name: column[rows] for name, column in self.values.items()}
        return type(self)(self.columns, values, self.labels[rows])

    def flat(self, name: str) -> Self:
        """With one column held at its median, to see what a formula owes to it."""
        values = self.values | {name: np.full(len(self), np.nanmedian(self.values[name]))}
        return type(self)(self.columns, values, self.labels)

    def compute(self, term: Term) -> np.ndarray:
        return compute(term, self.values)

    def rounding(self, name: str) -> np.ndarray:
        """Half a unit of each value's last digit."""
        if name not in self._roundings:
            self._roundings[name] = _rounding(self.columns[name], self.values[name])
        return self._roundings[name]

    def is_measure(self, name: str) -> bool:
        """Unlike a flag, or a code that is nearly always the same, it tells rows apart."""
        column = self.columns[name]
        if not isinstance(column, Number) or not column.is_code:
            return isinstance(column, Number)
        return len(column.values or ()) > 2 and unusual(self.values[name]).mean() > 0.2

    def is_exact(self, name: str) -> bool:
        """Counts, codes and dates are taken not to have been rounded."""
        column = self.columns[name]
        if not isinstance(column, Number) or column.is_code or column.kind != "number":
            return True
        return (column.precision.usual_unit or 0.5) % 1 == 0

    def error(self, term: Term, counts_too: bool = False) -> np.ndarray:
        """How far rounded columns can move a term."""
        if isinstance(term, str):  # the commonest case, and a quick one
            rounded = counts_too or not self.is_exact(term)
            return self.rounding(term) if rounded else NOISE * np.abs(self.values[term])
        result, moves = self.compute(term), []
        for name in set(names_in(term)):
            values = self.values[name]
            rounded = counts_too or not self.is_exact(name)
            step = self.rounding(name) if rounded else NOISE * np.abs(values)
            own = {other: self.values[other] for other in names_in(term)} | {name: values + step}
            moves.append(np.fmax(np.abs(compute(term, own) - result), 0))
        # Many errors are never all at their largest together.
        return np.asarray(np.minimum(np.sum(moves, axis=0), 2 * np.hypot.reduce(moves, axis=0)))

    @cached_property
    def _roundings(self) -> dict[str, np.ndarray]:
        return {}


def windows(names: list[str], columns: int) -> Iterator[list[str]]:
    """Runs of neighbours, as long as the budget allows for formulas of so many `columns`."""
    size = int((BUDGET / max(1, len(names))) ** (1 / (columns - 1)))
    stride = size // 2
    for start in range(0, max(1, len(names) - size + stride), stride):
        yield names[start : start + size]


def _rounding(column: Column, values: np.ndarray) -> np.ndarray:
    if not isinstance(column, Number):
        return np.zeros(len(values))
    sizes, half = (
        np.abs(np.nan_to_num(values)),
        (column.precision.usual_unit or 0) / formula_unit(column) / 2,
    )
    if column.kind != "number":
        return half + NOISE * sizes
    # Some tables keep so many significant digits, not so many decimals.
    powers = 10 ** np.floor(np.log10(sizes.clip(min=1e-290)))
    leading = (sizes / powers)[sizes > 0][:200, None] * 10.0 ** np.arange(MOST_DIGITS)
    enough = (np.abs(leading - np.round(leading)) < NOISE * leading).sum(0) >= 0.98 * len(leading)
    digits = max(4, int(np.append(enough[:-1], True).argmax()) + 1)
    if str(column.dtype).lower().startswith("float32"):
        digits = min(digits, 6)
    return np.maximum(half, powers * 10.0 ** (1 - digits) / 2) + NOISE * sizes
