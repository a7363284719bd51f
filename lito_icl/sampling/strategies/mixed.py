"""The mixed method: variants of real rows, beside borderline and conditional drafts."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import logit

from lito_icl.sampling.drafter import Drafter, Drafts
from lito_icl.sampling.strategies.base import Strategy
from lito_icl.sampling.strategies.borderline import Borderline
from lito_icl.sampling.strategies.conditional import Conditional

REDRAWN = 0.2  # of a variant's cells
HALF_VARIANTS_AT = 150  # real rows that pass as the class
HANDFUL = 10  # real rows, too few to show a class's range
SURPLUS = 3  # drafts for each that is selected
FEWEST_REDRAWN = 2
CERTAIN = 0.99  # a classifier may claim more, but its odds must stay finite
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
    """The more real rows pass as the class, the more of its drafts are variants of them.

    The rest are conditional. A classifier learns where new rows are denser than real ones, so
    drafts are selected by their odds, which hands the authenticator's ranking on to it.

    A class of less than a handful borrows its range from the others: borderline drafts replace
    the conditional ones, and the least sure are selected, as the surest repeat its few rows.
    """

    def __init__(self, drafter: Drafter) -> None:
        assert drafter.screening is not None
        self.drafter = drafter
        passing = np.flatnonzero(drafter.screening.labels == drafter.label)
        sources = self._allowed(passing)
        self._variants = Variants(drafter, sources, np.ones(len(sources)))
        self._share = min(MOST_VARIANTS, len(sources) / (len(sources) + HALF_VARIANTS_AT))
        # A strict rule rejects most other drafts, and a few sources would then fill the class.
        self._share *= len(sources) / max(1, len(passing))
        is_tiny = drafter.table.class_counts[drafter.label] < HANDFUL
        self._others = Borderline(drafter) if is_tiny else Conditional(drafter)
        self._power = -1 if is_tiny else 1

    def draft(self, n: int) -> Drafts:
        variants = int(self.drafter.rng.binomial(n, self._share))
        parts = (self._variants, variants), (self._others, n - variants)
        drafts = Drafts.joined([self._selected(part, k) for part, k in parts if k])
        return drafts.shuffled(self.drafter.rng)

    def _selected(self, part: Strategy, n: int) -> Drafts:
        drafts = part.draft(SURPLUS * n)
        log_odds = logit(drafts.provenance.confidence.to_numpy().clip(max=CERTAIN))
        return drafts.by_lot(n, self._power * log_odds, self.drafter.rng)

    def _allowed(self, rows: np.ndarray) -> np.ndarray:
        """Those of the real rows that keep the user's bounds and rule."""
        validator, cells = self.drafter.validator, self.drafter.table.cells.iloc[rows]
        if not validator.bounds and validator.rule is None:
            return rows
        fixed = np.zeros(cells.shape, bool)
        return validator.check(cells, self.drafter.rng, free=fixed).rows.index.to_numpy()
