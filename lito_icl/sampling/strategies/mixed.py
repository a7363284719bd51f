"""The mixed method: variants of real rows, beside borderline and conditional drafts."""

import math
from dataclasses import replace

import numpy as np

from lito_icl.backend import Job
from lito_icl.sampling.drafter import Drafter, Drafts
from lito_icl.sampling.strategies.base import Strategy
from lito_icl.sampling.strategies.borderline import Borderline
from lito_icl.sampling.strategies.conditional import Conditional

REDRAWN, FEWEST_REDRAWN = 0.2, 2  # of a variant's cells
HALF_VARIANTS_AT = 200  # real rows that pass as the class
MOST_VARIANTS = 0.9  # the other drafts go on where a table has few variants to give
HALF_BORDERLINE_AT = 10  # real rows of the class
MOST_ODDS = 100
SURPLUS = 2.5  # drafts for each that is selected
LEAST_GAIN = 0.1  # so that the typical rows of a class are still selected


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

    The rest are conditional, or borderline as far as the class has too few rows to show its range.
    """

    def __init__(self, drafter: Drafter) -> None:
        assert drafter.screening is not None
        self.drafter, self._screening = drafter, drafter.screening
        counts = drafter.table.class_counts
        self._selects = len(counts) > 2  # with two classes it makes classifiers rank worse
        passing = np.flatnonzero(self._screening.labels == drafter.label)
        sources = self._allowed(passing)
        confidence = self._screening.confidence[sources]
        odds = confidence / (1 - confidence).clip(min=1 / MOST_ODDS)
        self._parts = [Variants(drafter, sources, odds), Borderline(drafter), Conditional(drafter)]
        variants = min(MOST_VARIANTS, len(sources) / (len(sources) + HALF_VARIANTS_AT))
        # A strict rule rejects most other drafts, and a few sources would then fill the class.
        variants *= len(sources) / max(1, len(passing))
        borderline = HALF_BORDERLINE_AT / (HALF_BORDERLINE_AT + counts[drafter.label])
        self._shares = [variants, (1 - variants) * borderline, (1 - variants) * (1 - borderline)]

    @staticmethod
    def needs(job: Job) -> Job:
        return job

    def draft(self, n: int) -> Drafts:
        rng, tries = self.drafter.rng, math.ceil(SURPLUS * n) if self._selects else n
        counts = zip(self._parts, rng.multinomial(tries, self._shares).tolist(), strict=True)
        drafts = Drafts.joined([part.draft(k) for part, k in counts if k])
        if len(drafts.cells) > n:
            drafts = self._select(n, drafts)
        return drafts.shuffled(rng)

    def _select(self, n: int, drafts: Drafts) -> Drafts:
        """Favour the drafts that the authenticator is surer of than a linear model is."""
        known = self._screening.baseline_confidence(drafts.cells, self.drafter.label)
        odds = ((drafts.provenance.confidence.to_numpy() - known).clip(min=0) + LEAST_GAIN) ** 2
        return drafts.take(self.drafter.rng.choice(len(odds), n, False, odds / odds.sum()))

    def _allowed(self, rows: np.ndarray) -> np.ndarray:
        """Those of the real rows that keep the user's bounds and rule."""
        validator, cells = self.drafter.validator, self.drafter.table.cells.iloc[rows]
        if not validator.bounds and validator.rule is None:
            return rows
        fixed = np.zeros(cells.shape, bool)
        return validator.check(cells, self.drafter.rng, free=fixed).rows.index.to_numpy()
