"""The borderline method."""

from dataclasses import replace

import numpy as np

from lito_icl.backend import Job
from lito_icl.sampling.drafter import CONFIDENCE_FELL, NOT_AUTHENTICATED, SCORES, Drafter, Drafts
from lito_icl.sampling.strategies.base import Strategy


class Borderline(Strategy):
    """LITO-B, Algorithm 1: turn real rows of other classes into this one.

    Each round blanks the next `step` columns along with the earlier ones. Cells that were filled
    in to suit the rest of the old row would otherwise hold it in its old class.
    """

    def __init__(self, drafter: Drafter) -> None:
        self.drafter, self.job, table = drafter, drafter.job, drafter.table
        # What was learnt about a real row is kept, since it may be drawn many times.
        self._importance = np.full(table.cells.shape, np.nan, np.float32)
        self._untouched_confidence = np.full(len(table.cells), np.nan)
        self._queue, shareable = np.empty(0, int), drafter.shareable()
        self._others = shareable[table.labels[shareable] != drafter.label]
        if not len(self._others):
            raise ValueError("No real row of another class may be shared; allow more real rows.")

    @staticmethod
    def needs(job: Job) -> Job:
        return replace(job, generates=False, screens=False)

    def draft(self, n: int) -> Drafts:
        drafter, sources = self.drafter, self._next_sources(n)
        rows = drafter.copy(sources)
        blanked_in = self._column_ranks(sources) // self.job.step  # each cell's first round
        blanked_in[drafter.validator.out_of_bounds(rows)] = 0  # such a cell could never stay
        confidence = np.full(n, np.nan)
        drafts = []
        for round_ in range(self.job.rounds):
            masks = blanked_in <= round_
            rows = drafter.impute(rows, masks)
            results = drafter.authenticate(rows)
            provenance = results.loc[results.passed, SCORES]
            imputed = masks[provenance.index].sum(axis=1)
            provenance = provenance.assign(
                source=sources[provenance.index], cells_imputed=imputed, rounds=round_ + 1
            )
            drafts.append(Drafts(rows.loc[provenance.index], provenance))
            failed = results.confidence[~results.passed]
            if failed.empty or round_ + 1 == self.job.rounds:
                drafter.reject(NOT_AUTHENTICATED, rows.loc[failed.index])
                break
            if round_ == 0:
                confidence[failed.index] = self._confidence_untouched(sources[failed.index])
            fell = failed.to_numpy() < confidence[failed.index]
            drafter.reject(CONFIDENCE_FELL, rows.loc[failed.index[fell]])
            confidence[failed.index] = failed
            rows = rows.loc[failed.index[~fell]]
        return Drafts.joined(drafts)

    def _next_sources(self, n: int) -> np.ndarray:
        """Every row of the other classes is used once before any is used again."""
        others, rng = self._others, self.drafter.rng
        laps = -((len(self._queue) - n) // len(others))
        queue = np.concatenate([self._queue, *(rng.permutation(others) for _ in range(laps))])
        self._queue = queue[n:]
        return queue[:n]

    def _column_ranks(self, sources: np.ndarray) -> np.ndarray:
        """0 for each row's most important column. Ties and unanswered rows rank at random."""
        drafter = self.drafter
        if self.job.ranks:
            unknown = np.isnan(self._importance[sources, 0])
            answers = drafter.ask_about_real(drafter.model.importance, sources[unknown])
            self._importance[answers.index] = answers.reindex(columns=drafter.table.schema.names)
        importance = np.nan_to_num(self._importance[sources], nan=-np.inf)
        return np.lexsort((drafter.rng.random(importance.shape), -importance)).argsort(axis=1)

    def _confidence_untouched(self, sources: np.ndarray) -> np.ndarray:
        """NaN where unanswered, which lets the row go on."""
        drafter = self.drafter
        if drafter.authenticator is not None:
            unknown = np.isnan(self._untouched_confidence[sources])
            answers = drafter.ask_about_real(drafter.authenticator.predict_proba, sources[unknown])
            self._untouched_confidence[answers.index] = answers.get(drafter.label, np.nan)
        return self._untouched_confidence[sources]
