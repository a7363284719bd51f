"""Drafts in which the user has fixed some cells."""

import numpy as np

from lito_icl.sampling.drafter import Drafter, Drafts
from lito_icl.sampling.strategies.base import Strategy
from lito_icl.table import Number


class Fixed(Strategy):
    """Give the label and the fixed cells, and have all others filled in."""

    def __init__(self, drafter: Drafter, cells: dict[int, float]) -> None:
        self.drafter, table = drafter, drafter.table
        at, values = list(cells), np.array(list(cells.values()))
        # No real row's cells, not even under the mask.
        self._row = np.array(
            [c.low if isinstance(c, Number) else 0.0 for c in table.schema.columns]
        )
        self._row[at] = values
        self._mask = ~np.isin(np.arange(len(self._row)), at)
        # Cells that are rare in the class would fail every draft, so the bar is what they imply.
        matches = np.isclose(table.cells.iloc[:, at], values, 1e-12, 0, equal_nan=True).all(axis=1)
        overall = (matches.sum() + 1) / len(matches)
        found = np.bincount(table.labels, matches, len(table.class_counts))
        shares = (found + 1) / (table.class_counts + 1 / overall)
        self._bar = shares[drafter.label] / shares.sum()

    def draft(self, n: int) -> Drafts:
        drafter = self.drafter
        drafter.report.drafted += n
        blank = drafter.table.schema.cells(np.tile(self._row, (n, 1)))
        rows = drafter.impute(blank, np.tile(self._mask, (n, 1)))
        cells, provenance = drafter.passing(rows, self._bar)
        return Drafts(cells, provenance.assign(cells_imputed=self._mask.sum()))
