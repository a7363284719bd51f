"""What a strategy can do with the models. Every request and every loss is counted here."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from lito_icl.backend import Answer, Authenticator, Job, Model, shareable_rows
from lito_icl.sampling.report import Report
from lito_icl.sampling.screening import Screening
from lito_icl.table import Table, Validator
from lito_icl.table.validation import CONTRADICTS

NOT_AUTHENTICATED, CONFIDENCE_FELL = "not authenticated", "confidence fell"
REJECTED_KEPT = 1000
SCORES = ["confidence", "baseline"]


class Drafts(NamedTuple):
    """Rows, and under the same index their source, cells_imputed, rounds and `SCORES`."""

    cells: pd.DataFrame
    provenance: pd.DataFrame

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(pd.concat([p.cells for p in parts]), pd.concat([p.provenance for p in parts]))

    def take(self, positions: Any) -> Self:
        return type(self)(self.cells.iloc[positions], self.provenance.iloc[positions])

    def by_lot(self, n: int, log_weights: np.ndarray, rng: np.random.Generator) -> Self:
        """At most `n` of the drafts, each drawn in proportion to its weight."""
        return self.take(np.argsort(-log_weights - rng.gumbel(size=len(log_weights)))[:n])

    def shuffled(self, rng: np.random.Generator) -> Self:
        """Numbered at random, so that cutting a surplus favours no part."""
        turns = rng.permutation(len(self.cells))
        return type(self)(self.cells.set_axis(turns), self.provenance.set_axis(turns))


@dataclass
class Drafter:
    """Works on one class, during one call."""

    table: Table
    job: Job
    model: Model
    authenticator: Authenticator | None
    screening: Screening | None
    validator: Validator
    label: int
    rng: np.random.Generator
    report: Report
    rejected: list[pd.DataFrame] = field(default_factory=list)  # some that failed authentication

    def shareable(self) -> np.ndarray:
        return shareable_rows(self.table, self.model, self.authenticator)

    def generate(self, n: int) -> pd.DataFrame:
        """The valid ones of about `n` new drafts."""
        answer = self._ask(self.model.generate, self.label, n)
        drafted = max(n, len(answer.rows) + answer.lost.total())
        self.report.drafted += drafted
        self.report.count_lost(answer.lost, drafted - len(answer.rows))
        return self._validate(answer.rows.reindex(columns=self.table.schema.names))

    def adopt(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The valid ones of finished rows, unchanged, so that none is handed out twice."""
        self.report.drafted += len(rows)
        return self._validate(rows, free=np.zeros(rows.shape, bool))

    def copy(self, sources: np.ndarray) -> pd.DataFrame:
        """Real rows as the start of new drafts."""
        self.report.drafted += len(sources)
        return self.table.cells.iloc[sources].reset_index(drop=True)

    def impute(self, rows: pd.DataFrame, masks: np.ndarray) -> pd.DataFrame:
        """Valid rows in which only the cells under their masks have changed."""
        answers = self._ask_about(self.model.impute, rows, masks[rows.index], self.label)
        mask = masks[answers.index]
        filled = np.where(mask, answers.reindex(columns=rows.columns), rows.loc[answers.index])
        return self._validate(self.table.schema.cells(filled, answers.index), mask)

    def authenticate(self, rows: pd.DataFrame) -> pd.DataFrame:
        """For each row answered, whether it `passed`, and its `confidence` in the class.

        `baseline` is its confidence in the largest other class.
        """
        if self.authenticator is None or rows.empty:
            return pd.DataFrame(dict.fromkeys(SCORES, np.nan) | {"passed": True}, index=rows.index)
        answers = self._ask_about(self.authenticator.predict_proba, rows)
        by_class = answers.reindex(columns=range(len(self.table.class_counts))).to_numpy(float)
        confidence, rivals = by_class[:, self.label], np.delete(by_class, self.label, axis=1)
        baseline = rivals[:, np.delete(self.table.class_counts, self.label).argmax()]
        scores = pd.DataFrame({"confidence": confidence, "baseline": baseline}, answers.index)
        return scores.assign(passed=confidence > rivals.max(axis=1))

    def passing(self, rows: pd.DataFrame, bar: float = np.inf) -> Drafts:
        """Those of some wholly new rows that are authenticated, or more likely than `bar`."""
        results = self.authenticate(rows)
        passed = results.passed | (results.confidence > bar)
        self.reject(NOT_AUTHENTICATED, rows.loc[results.index[~passed]])
        provenance = results.loc[passed, SCORES]
        provenance = provenance.assign(source=-1, cells_imputed=rows.shape[1], rounds=1)
        return Drafts(rows.loc[provenance.index], provenance)

    def ask_about_real(self, method: Callable[..., Answer], sources: np.ndarray) -> pd.DataFrame:
        """An unanswered real row is no lost draft."""
        rows = self.table.cells.iloc[np.unique(sources)]
        return self._ask(method, rows).to(rows) if len(rows) else rows

    def reject(self, reason: str, rows: pd.DataFrame) -> None:
        self.report.rejected += Counter({reason: len(rows)})
        if (room := REJECTED_KEPT - sum(map(len, self.rejected))) > 0:
            self.rejected.append(rows.head(room))

    def admit(self, drafts: Drafts, most: int, repeats: bool) -> tuple[Drafts, int]:
        """Up to `most` drafts, copies among them only if `repeats`, and the copies met."""
        # In the order drafted, so that cutting the surplus does not favour early rounds.
        drafts = Drafts(drafts.cells.sort_index(), drafts.provenance.sort_index())
        if repeats and not self.table.schema.texts:
            wrong = self.validator.contradicts(drafts.cells, self.label)
            self.report.rejected += Counter({CONTRADICTS: int(wrong.sum())})
            drafts = drafts.take(~wrong)
        kept, copies = self.validator.admit(drafts.cells, most, repeats)
        if repeats:
            self.report.repeats += 0 if self.table.schema.texts else copies.total()
        else:
            self.report.rejected += copies
        self.report.accepted += len(kept)
        return drafts.take(kept), copies.total()

    def _ask(self, method: Callable[..., Answer], *arguments: Any) -> Answer:
        start = time.perf_counter()
        answer = method(*arguments, int(self.rng.integers(2**31)))
        self.report.model_seconds += time.perf_counter() - start
        self.report.usage += answer.usage
        for (label, right), count in sorted(answer.controls.items()):
            level = self.table.schema.label.levels[label]
            self.report.controls[level] += count
            self.report.controls_right[level] += count * right
        return answer

    def _ask_about(
        self, method: Callable[..., Answer], rows: pd.DataFrame, *arguments: Any
    ) -> pd.DataFrame:
        if rows.empty:
            return rows
        answer = self._ask(method, rows, *arguments)
        answers = answer.to(rows)
        self.report.count_lost(answer.lost, len(rows) - len(answers))
        return answers

    def _validate(self, rows: pd.DataFrame, free: np.ndarray | None = None) -> pd.DataFrame:
        valid, rejected, repaired = self.validator.check(rows, self.rng, free)
        self.report.repaired += repaired
        self.report.rejected += rejected
        return valid
