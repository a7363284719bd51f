"""Drafting by a lesson, around any other strategy."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from lito_icl.sampling.drafter import Drafter, Drafts
from lito_icl.sampling.strategies.base import Strategy
from lito_icl.sampling.strategies.mixed import Variants
from lito_icl.sampling.teaching.lesson import Lesson
from lito_icl.table.columns import fingerprints

SURPLUS = 4  # drafts for each that is selected
# Powers of the odds. Sources are drawn broadly, so that new rows vary, and selected sharply.
SOURCE_POWER, SELECTION_POWER = 0.5, 2
TOP = 0.98  # sources above this quantile count alike, or a few would supply every draft
REDRAWN = 0.3


class Taught(Strategy):
    """The teacher's own rows first. Of the rest, the trusted share is selected by the lesson.

    A classifier learns the ratio of the new rows' density to the real rows'. So drafts that
    start from real rows of every class, and stay by their odds, hand the lesson's ranking on.
    """

    def __init__(self, drafter: Drafter, untaught: type[Strategy], lesson: Lesson) -> None:
        self.drafter, self._untaught, self._scorer = drafter, untaught(drafter), lesson.scorer
        self._trust = lesson.effects_trust(drafter.label)
        written = lesson.cells[lesson.cells.index == drafter.label].reset_index(drop=True)
        self._written = written[~np.isin(fingerprints(written), list(drafter.validator.admitted))]
        # The model's own authenticator knows a few rows only, and would undo the lesson.
        own = drafter.job.authenticates
        guided = replace(drafter, authenticator=self._scorer) if own else drafter
        self._taught = self._variants(guided, lesson) if drafter.job.screens else untaught(guided)

    def draft(self, n: int) -> Drafts:
        rng, parts = self.drafter.rng, []
        if k := int(rng.binomial(n, self._trust)) if self._trust else 0:
            parts.append(self._select(k, self._taught.draft(SURPLUS * k)))
        if n > k:
            parts.append(self._untaught.draft(n - k))
        drafts = parts[0] if not k else Drafts.joined(parts).shuffled(rng)
        return Drafts.joined([self._teachers_rows(), drafts]) if len(self._written) else drafts

    @staticmethod
    def _variants(drafter: Drafter, lesson: Lesson) -> Strategy:
        sources = drafter.shareable()
        log_odds = lesson.real_log_odds(drafter.label)[sources]
        odds = softmax(SOURCE_POWER * log_odds.clip(max=np.quantile(log_odds, TOP)))
        return Variants(drafter, sources, odds, REDRAWN)

    def _select(self, n: int, drafts: Drafts) -> Drafts:
        if len(drafts.cells) <= n:
            return drafts
        log_odds = self._scorer.log_odds(drafts.cells, self.drafter.label)
        return drafts.by_lot(n, SELECTION_POWER * log_odds, self.drafter.rng)

    def _teachers_rows(self) -> Drafts:
        """Numbered below zero, so that a cut takes them last."""
        written, self._written = self._written, self._written.head(0)
        drafter = self._taught.drafter
        cells, provenance = drafter.passing(drafter.adopt(written.set_axis(-1 - written.index)))
        return Drafts(cells, provenance.assign(teacher=True))
