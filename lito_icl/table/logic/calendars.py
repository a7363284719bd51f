"""The days of the week and the times of day that a date never falls on."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lito_icl.table.columns import Column, Number
from lito_icl.table.logic.evidence import EVIDENCE
from lito_icl.table.logic.formula import DAY
from lito_icl.table.logic.relations import Repair

SLOT = 900  # seconds
MONDAY = 4 * DAY  # the first one after the epoch
FEWEST_WEEKS = 3
EXPECTED = 3  # dates that chance would put on a day of the week, for their absence to count


@dataclass(frozen=True, eq=False)
class Calendar:
    column: int
    open: np.ndarray  # [days from Monday, equal parts of a day]
    offset: int | None = None  # the column of each row's UTC offset, where they differ
    shifts: tuple[float, ...] = ()  # for each such offset, the seconds to its own clock

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    def broken(self, cells: np.ndarray) -> np.ndarray:
        local = self.local(cells)
        return ~self.open.ravel()[_slots(np.nan_to_num(local), self.open.size)] & ~np.isnan(local)

    def repair(self, rows: np.ndarray, repair: Repair) -> None:
        """To any open time of the same day, or else of the same week."""
        width = self.open.shape[1]
        slots = _slots(self.local(repair.cells[rows]), self.open.size)
        days, choices = slots // width, np.flatnonzero(self.open)
        first, last = (np.searchsorted(choices, (days + later) * width) for later in (0, 1))
        is_open = first < last
        chosen = choices[
            repair.rng.integers(first * is_open, np.where(is_open, last, len(choices)))
        ]
        moved = repair.cells[rows, self.column] + (chosen - slots) * (DAY // width)
        repair.put(rows, self.columns, moved[:, None])

    def local(self, cells: np.ndarray) -> np.ndarray:
        if self.offset is None:
            return cells[:, self.column]
        levels = np.nan_to_num(cells[:, self.offset]).astype(int)
        return cells[:, self.column] + np.array(self.shifts)[levels]


def learn_calendars(
    columns: Sequence[Column],
    cells: np.ndarray,
    clocks: dict[int, tuple[int, tuple[float, ...]]],
) -> Iterator[Calendar]:
    """`clocks` has `offset` and `shifts` for the columns that need them."""
    for i, column in enumerate(columns):
        if not isinstance(column, Number) or column.kind != "date" or column.values:
            continue
        unit = column.precision.unit or 1
        slot = int(min(max(unit, SLOT), DAY))
        slot = slot if DAY % slot == 0 and (slot / unit) % 1 < 1e-6 else DAY
        calendar = Calendar(i, np.ones((7, DAY // slot), bool), *clocks.get(i, (None, ())))
        times = calendar.local(cells)
        _close(calendar.open, np.unique(times[~np.isnan(times)]))
        if not calendar.open.all():
            yield calendar


def _slots(times: np.ndarray, in_a_week: int) -> np.ndarray:
    return ((times - MONDAY) // (7 * DAY // in_a_week) % in_a_week).astype(int)


def _close(is_open: np.ndarray, times: np.ndarray) -> None:
    """Whole days, then times of every day, then times of single days."""
    counts = np.bincount(_slots(times, is_open.size), minlength=is_open.size).reshape(is_open.shape)
    days, used = len(np.unique(times // DAY)), counts.any(axis=1)
    has_weeks = len(np.unique((times - MONDAY) // (7 * DAY))) >= FEWEST_WEEKS
    weekly = days >= 7 * EXPECTED and -days * math.log(used.mean()) >= EVIDENCE if len(times) else 0
    if has_weeks and weekly:
        is_open[~used] = False
    for run in _empty_runs(counts.sum(axis=0), np.ones(is_open.shape[1], bool)):
        is_open[:, run] = False
    if has_weeks and is_open.shape[1] > 1:
        for run in _empty_runs(counts.ravel(), is_open.ravel(), EVIDENCE):
            is_open.flat[run] = False


def _empty_runs(counts: np.ndarray, is_open: np.ndarray, extra: float = 0) -> Iterator[np.ndarray]:
    """Runs of open slots around a circle that are too long to be empty by chance."""
    slots = np.flatnonzero(is_open)
    taken, left = np.flatnonzero(counts[slots]), len(slots)
    lengths = np.diff(taken, append=taken[:1] + len(slots)) - 1
    for i in np.argsort(-lengths):
        if -counts.sum() * math.log1p(-lengths[i] / left) < EVIDENCE + extra + math.log(len(taken)):
            return
        left -= lengths[i]
        yield slots[(taken[i] + 1 + np.arange(lengths[i])) % len(slots)]
