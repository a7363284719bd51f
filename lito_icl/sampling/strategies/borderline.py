"""The borderline method."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lito_icl.backend import Answer
from lito_icl.sampling.strategies.base import (
    CONFIDENCE_FELL,
    NOT_AUTHENTICATED,
    Drafts,
    Strategy,
    answers_to,
    shareable_rows,
)


@dataclass
class Borderline(Strategy):
    """LITO-B, Algorithm 1: turn real rows of other classes into this one.

    Each round blanks the next `step` columns along with the earlier ones. Cells that were filled
    in to suit the rest of the old row would otherwise hold it in its old class.
    """

    def __post_init__(self) -> None:
        # What was learnt about a real row is kept, since it may be drawn many times.
        self._importance = np.full(self.table.cells.shape, np.nan, np.float32)
        self._untouched_confidence = np.full(len(self.table.cells), np.nan)
        self._queue = np.empty(0, int)
        shareable = shareable_rows(self.table, self.model, self.judge)
        self._others = shareable[self.table.labels[shareable] != self.label]
        if not len(self._others):
            raise ValueError("No real row of another class may be shared; allow more real rows.")

    def draft(self, n: int) -> list[Drafts]:
        self.report.drafted += n
        sources = self._next_sources(n)
        rows = self.table.cells.iloc[sources].reset_index(drop=True)
        blanked_in = self._column_ranks(sources) // self.job.step  # each cell's first round
        for i, low, high in self.validator.bounds:  # such a cell could never stay
            blanked_in[(rows.iloc[:, i] < low) | (rows.iloc[:, i] > high), i] = 0
        confidence = np.full(n, np.nan)
        drafts = []
        for round_ in range(self.job.rounds):
            masks = blanked_in <= round_
            rows = self._impute(rows, masks)
            verdicts = self._authenticate(rows)
            provenance = verdicts.loc[verdicts.passed, ["confidence"]]
            imputed = masks[provenance.index].sum(axis=1)
            provenance = provenance.assign(
                source=sources[provenance.index], cells_imputed=imputed, rounds=round_ + 1
            )
            drafts.append(Drafts(rows.loc[provenance.index], provenance))
            failed = verdicts.confidence[~verdicts.passed]
            if failed.empty or round_ + 1 == self.job.rounds:
                self._refuse(NOT_AUTHENTICATED, rows.loc[failed.index])
                break
            if round_ == 0:
                confidence[failed.index] = self._confidence_untouched(sources[failed.index])
            fell = failed.to_numpy() < confidence[failed.index]
            self._refuse(CONFIDENCE_FELL, rows.loc[failed.index[fell]])
            confidence[failed.index] = failed
            rows = rows.loc[failed.index[~fell]]
        return drafts

    def _next_sources(self, n: int) -> np.ndarray:
        """Every row of the other classes is used once before any is used again."""
        others = self._others
        laps = -((len(self._queue) - n) // len(others))
        queue = np.concatenate([self._queue, *(self.rng.permutation(others) for _ in range(laps))])
        self._queue = queue[n:]
        return queue[:n]

    def _column_ranks(self, sources: np.ndarray) -> np.ndarray:
        """0 for each row's most important column. Ties and unanswered rows rank at random."""
        if self.job.ranks:
            unknown = np.isnan(self._importance[sources, 0])
            answers = self._ask_about_real(self.model.importance, sources[unknown])
            self._importance[answers.index] = answers.reindex(columns=self.table.schema.names)
        importance = np.nan_to_num(self._importance[sources], nan=-np.inf)
        return np.lexsort((self.rng.random(importance.shape), -importance)).argsort(axis=1)

    def _confidence_untouched(self, sources: np.ndarray) -> np.ndarray:
        """NaN where unanswered, which lets the row go on."""
        if self.judge is not None:
            unknown = np.isnan(self._untouched_confidence[sources])
            answers = self._ask_about_real(self.judge.predict_proba, sources[unknown])
            self._untouched_confidence[answers.index] = answers.get(self.label, np.nan)
        return self._untouched_confidence[sources]

    def _ask_about_real(self, method: Callable[..., Answer], sources: np.ndarray) -> pd.DataFrame:
        rows = self.table.cells.iloc[np.unique(sources)]
        return answers_to(rows, self._ask(method, rows)) if len(rows) else rows

    def _impute(self, rows: pd.DataFrame, masks: np.ndarray) -> pd.DataFrame:
        """Valid rows in which only the cells under their masks have changed."""
        answers = self._ask_about(self.model.impute, rows, masks[rows.index], self.label)
        mask = masks[answers.index]
        filled = np.where(mask, answers.reindex(columns=rows.columns), rows.loc[answers.index])
        return self._validate(self.table.schema.cells(filled, answers.index), mask)
