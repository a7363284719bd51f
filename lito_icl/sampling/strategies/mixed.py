"""The mixed method: variants of real rows, beside borderline and conditional drafts."""

import math
from dataclasses import replace

import numpy as np

from lito_icl.sampling.drafter import SCORES, Drafter, Drafts
from lito_icl.sampling.strategies.base import Strategy
from lito_icl.sampling.strategies.borderline import Borderline
from lito_icl.sampling.strategies.conditional import Conditional

REDRAWN = 0.2  # of a variant's cells
HALF_VARIANTS_AT = 150  # real rows that are of the class or pass as it
HANDFUL = 30  # real rows of a class
SURPLUS = 3  # drafts for each that is selected
FEWEST_REDRAWN = 2
MOST_ODDS = 100  # a classifier may claim more, but a few drafts would then always win
MOST_VARIANTS = 0.9  # the other drafts go on where a table has few variants to give


class Variants(Borderline):
    """Redraws a few random cells of real rows that pass as the class, whatever their label.

    Where classes overlap, a flexible classifier tells generated rows from real ones by their small
    faults, and learns that in place of the class. A variant has hardly any.
    """

    def __init__(
        self, drafter: Drafter, sources: np.ndarray, odds: np.ndarray, share: float = REDRAWN
    ) -> None:
        super().__init__(drafter)
        step = max(FEWEST_REDRAWN, math.ceil(share * len(drafter.table.schema.columns)))
        self.job = replace(self.job, step=step, rounds=1, ranks=False)
        self._sources, self._odds = sources, odds

    def _next_sources(self, n: int) -> np.ndarray:
        return self.drafter.rng.choice(self._sources, n, p=self._odds / self._odds.sum())


class Mixed(Strategy):
    """Variants of the class's rows and of those that pass as it, and conditional drafts.

    A classifier learns where new rows are denser than real ones, so selecting drafts by their
    odds hands the authenticator's ranking on to it. The odds are against the largest class, which
    supplies most false alarms. Variants of the class's own rows are not selected, or its less
    typical kinds would vanish.

    A handful of rows beside larger rare classes would be crowded out. Such a class borrows its
    range from the others: its drafts are borderline, not conditional.
    """

    def __init__(self, drafter: Drafter) -> None:
        assert drafter.screening is not None
        self.drafter, table, label = drafter, drafter.table, drafter.label
        shareable, counts = drafter.shareable(), table.class_counts
        is_own = table.labels[shareable] == label
        passes = drafter.screening.labels[shareable] == label
        groups = shareable[is_own], shareable[passes & ~is_own]
        own, alike = map(self._allowed, groups)
        is_crowded = counts[label] < min(HANDFUL, np.sort(counts)[-2] / 2)
        self._parts = [
            *(Variants(drafter, sources, np.ones(len(sources))) for sources in (own, alike)),
            Borderline(drafter) if is_crowded else Conditional(drafter),
        ]
        sizes = np.array([len(own), len(alike)])
        variants = sizes / max(sizes.sum() + HALF_VARIANTS_AT, sizes.sum() / MOST_VARIANTS)
        # A strict rule rejects most other drafts, and a few sources would then fill the class.
        variants *= sizes.sum() / max(1, sum(map(len, groups)))
        self._shares = [*variants, 1 - variants.sum()]

    def draft(self, n: int) -> Drafts:
        rng, own = self.drafter.rng, self._parts[0]
        counts = zip(self._parts, rng.multinomial(n, self._shares).tolist(), strict=True)
        parts = [p.draft(k) if p is own else self._selected(p, k) for p, k in counts if k]
        return Drafts.joined(parts).shuffled(rng)

    def _selected(self, part: Strategy, n: int) -> Drafts:
        drafts = part.draft(SURPLUS * n)
        own, baseline = drafts.provenance[SCORES].to_numpy(float).T
        odds = own / np.maximum(baseline, own / MOST_ODDS)
        return drafts.by_lot(n, np.log(odds), self.drafter.rng)

    def _allowed(self, rows: np.ndarray) -> np.ndarray:
        """Those of the real rows that keep the user's bounds and rule."""
        validator, cells = self.drafter.validator, self.drafter.table.cells.iloc[rows]
        if not validator.bounds and validator.rule is None:
            return rows
        fixed = np.zeros(cells.shape, bool)
        return validator.check(cells, self.drafter.rng, free=fixed).rows.index.to_numpy()
