"""Columns that a date's hour, weekday, day or month fixes, such as a day's name or a season.

They stay in the model, which cannot see in a timestamp that the rare class comes at night.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lito_icl.table.columns import Column, Number
from lito_icl.table.logic.evidence import threshold
from lito_icl.table.logic.formula import DAY, compute
from lito_icl.table.logic.relations import Repair

# The seconds from one to the next. In this order, a repair seldom undoes an earlier one.
STEPS = {"month": 30 * DAY, "day": DAY, "weekday": DAY, "hour": 3600}
VALUES = 32  # no part counts higher
MOST_DATES = 8
SAMPLE = 1000  # rows


@dataclass(frozen=True, eq=False)
class DatePart:
    """Where both have a value, a `part` of the date in `columns` fixes the other column."""

    columns: tuple[int, int]
    part: str
    values: np.ndarray  # by the part's number; NaN for one that never occurs

    def broken(self, cells: np.ndarray) -> np.ndarray:
        dates, own = cells[:, self.columns].T
        return np.asarray((self._required(dates) != own) & ~np.isnan(dates + own))

    def repair(self, rows: np.ndarray, repair: Repair) -> None:
        """The date moves to fit, since the other column is the one that suits the class."""
        date, other = self.columns
        if not repair.backwards:
            dates, own = repair.cells[rows[:, None], self.columns].T[:, :, None]
            steps = np.flatnonzero(~np.isnan(self.values)) - _numbers(self.part, dates)
            moved = dates + steps * STEPS[self.part]
            luck = (self._required(moved) == own) * repair.rng.uniform(1, 2, moved.shape)
            chosen = np.take_along_axis(moved, luck.argmax(axis=1, keepdims=True), axis=1)
            repair.put(rows, (date,), chosen)
        required = self._required(repair.cells[rows, date])
        repair.put(rows[~np.isnan(required)], (other,), required[~np.isnan(required), None])

    def _required(self, dates: np.ndarray) -> np.ndarray:
        return np.asarray(self.values[_numbers(self.part, dates)])


def learn_date_parts(columns: Sequence[Column], cells: np.ndarray) -> Iterator[DatePart]:
    dates = [i for i, c in enumerate(columns) if c.kind == "date" and not _has_few_values(c)]
    others = [i for i, column in enumerate(columns) if _has_few_values(column)]
    for date in dates[:MOST_DATES]:
        # Rows of one date may agree for other reasons, so each date counts once.
        distinct, rows = np.unique(cells[:, date], return_index=True)
        rows = np.random.default_rng(0).permutation(rows[~np.isnan(distinct)])[:SAMPLE]
        for part in STEPS:
            numbers = _numbers(part, cells[rows, date])
            for i in list(others):
                if _evidence(numbers, cells[rows, i]) < threshold(len(columns)):
                    continue
                known = cells[:, [date, i]][~np.isnan(cells[:, date] + cells[:, i])]
                found = DatePart((date, i), part, np.full(VALUES, np.nan))
                found.values[_numbers(part, known[:, 0])] = known[:, 1]
                if not found.broken(cells).any():
                    others.remove(i)
                    yield found


def _has_few_values(column: Column) -> bool:
    if not isinstance(column, Number):
        return len(column.levels) <= VALUES
    return column.is_code or (column.is_whole and column.high - column.low < VALUES)


def _numbers(part: str, dates: np.ndarray) -> np.ndarray:
    return np.nan_to_num(compute((part, "date"), {"date": dates / DAY})).astype(int)


def _evidence(numbers: np.ndarray, values: np.ndarray) -> float:
    """Against each row having, by chance, the value of the first row with its number."""
    numbers, values = numbers[~np.isnan(values)], values[~np.isnan(values)]
    _, first, groups = np.unique(numbers, return_index=True, return_inverse=True)
    if (values[first][groups] != values).any():
        return 0.0
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return float(-np.log(np.delete(counts[codes], first) / len(values)).sum())
