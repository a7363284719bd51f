"""Giving each batch of new rows its own part of the class, so that batches differ.

Two or three equal batches divide one column between them into equally common parts. Together
they are still a fair sample of the class.
"""

from itertools import pairwise

import numpy as np

from lito_icl.backend import Job
from lito_icl.incontext.prompting.notation import Notation
from lito_icl.incontext.prompting.summary import FEWEST_ROWS, coarsen, common_values, has_levels
from lito_icl.table import Number, Table

TOLERANCE = 0.06  # between a part's share of the real rows and its share of the new ones
FEWEST_TO_CUT = 6  # real rows
MOST_LEVELS, MOST_CHARACTERS = 5, 100
RANKS = {2: ("lower half", "upper half"), 3: ("lowest third", "middle third", "highest third")}


class Focuses:
    def __init__(self, table: Table, job: Job, notation: Notation) -> None:
        self._table, self._bounds, self._notation = table, job.bounds, notation
        self._divisions: dict[tuple[int, int], list[list[str]]] = {}

    def for_batches(self, label: int, batches: int, turn: int) -> list[str | None]:
        """None for a batch that has to stand for the whole class."""
        focuses: list[str | None] = []
        while (left := batches - len(focuses)) > 1:
            divisions = (left == 3 and self._of_class(label, 3)) or self._of_class(label, 2)
            if not divisions:
                break
            focuses += divisions[(turn + len(focuses) // 2) % len(divisions)]
        return focuses + [None] * (batches - len(focuses))

    def _of_class(self, label: int, parts: int) -> list[list[str]]:
        if (label, parts) not in self._divisions:
            cells = self._table.cells.to_numpy()[self._table.labels == label]
            for i, low, high in self._bounds:
                values = self._table.schema.coordinates.expand(cells)[:, i]
                cells = cells[~((values < low) | (values > high))]
            found = (self._divide(i, column, parts) for i, column in enumerate(cells.T))
            self._divisions[label, parts] = [division for division in found if division]
        return self._divisions[label, parts]

    def _divide(self, position: int, cells: np.ndarray, parts: int) -> list[str]:
        notation = self._notation
        column, known = notation.columns[position], cells[~np.isnan(cells)]
        enough = len(known) >= (FEWEST_ROWS if notation.private else FEWEST_TO_CUT)
        if has_levels(column):
            texts = self._by_levels(position, cells) if enough and parts == 2 else []
        elif enough and isinstance(column, Number):
            texts = _by_size(column, cells, known, parts)
        else:
            texts = [
                f"in the {rank} of such rows" for rank in RANKS[parts] if not column.has_missing
            ]
        return [f"{notation.header[position]} is {text}" for text in texts]

    def _by_levels(self, position: int, cells: np.ndarray) -> list[str]:
        chosen: list[float] = []
        for value in common_values(cells)[:MOST_LEVELS]:
            if np.isin(cells, [*chosen, value]).mean() <= 0.5 + TOLERANCE:
                chosen.append(value)
        listed = " or ".join(self._notation.spell_column(position, np.array(chosen)))
        if np.isin(cells, chosen).mean() < 0.5 - TOLERANCE or len(listed) > MOST_CHARACTERS:
            return []
        return [listed, f"anything but {listed}"]


def _by_size(column: Number, cells: np.ndarray, known: np.ndarray, parts: int) -> list[str]:
    cuts = coarsen(column, known, 100 * np.arange(1, parts) / parts)
    shares = np.bincount(np.searchsorted(cuts, cells), minlength=parts) / len(cells)
    if np.abs(shares - 1 / parts).max() > TOLERANCE or cuts[-1] >= known.max():
        return []
    texts = column.spell(cuts)
    between = [f"above {low} and at most {high}" for low, high in pairwise(texts)]
    last = f"above {texts[-1]}" + " or missing" * column.has_missing
    return [f"at most {texts[0]}", *between, last]
