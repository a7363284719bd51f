"""What the methods share: asking a model, validating, authenticating and keeping the account."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from lito_icl.backend import Answer, Authenticator, Job, Model
from lito_icl.sampling.report import Report
from lito_icl.table import Table, Validator

NOT_AUTHENTICATED, CONFIDENCE_FELL = "not authenticated", "confidence fell"
REFUSED_KEPT = 1000


class Drafts(NamedTuple):
    """Rows, and under the same index their source, cells_imputed, rounds and confidence."""

    cells: pd.DataFrame
    provenance: pd.DataFrame

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(pd.concat([p.cells for p in parts]), pd.concat([p.provenance for p in parts]))


def shareable_rows(table: Table, *models: Authenticator | None) -> np.ndarray:
    """The positions of the real rows that all of the models may see."""
    rows = np.arange(len(table.cells))
    for model in models:
        if (shareable := getattr(model, "shareable", None)) is not None:
            rows = np.intersect1d(rows, shareable)
    return rows


def answers_to(rows: pd.DataFrame, answer: Answer) -> pd.DataFrame:
    """The answers in the order of `rows`. A row answered twice counts as unanswered."""
    once = answer.rows[~answer.rows.index.duplicated(keep=False)]
    return once.loc[rows.index[rows.index.isin(once.index)]]


@dataclass
class Strategy:
    """Drafts rows of one class, entering every loss in the report."""

    table: Table
    model: Model
    judge: Authenticator | None
    validator: Validator
    job: Job
    label: int
    rng: np.random.Generator
    report: Report
    refused: list[pd.DataFrame] = field(default_factory=list)  # some that failed authentication

    def draft(self, n: int) -> list[Drafts]:
        """Try `n` rows and return those that are valid and authenticated."""
        raise NotImplementedError

    def _ask(self, method: Callable[..., Answer], *arguments: Any) -> Answer:
        start = time.perf_counter()
        answer = method(*arguments, int(self.rng.integers(2**31)))
        self.report.model_seconds += time.perf_counter() - start
        self.report.usage += answer.usage
        return answer

    def _ask_about(
        self, method: Callable[..., Answer], rows: pd.DataFrame, *arguments: Any
    ) -> pd.DataFrame:
        if rows.empty:
            return rows
        answer = self._ask(method, rows, *arguments)
        answers = answers_to(rows, answer)
        self._count_lost(answer.lost, len(rows) - len(answers))
        return answers

    def _count_lost(self, reasons: Counter[str], absent: int) -> None:
        for reason, count in [*reasons.items(), ("unanswered", absent)]:
            self._reject(reason, min(count, absent))
            absent -= min(count, absent)

    def _reject(self, reason: str, count: int) -> None:
        self.report.rejected += Counter({reason: int(count)})

    def _validate(self, rows: pd.DataFrame, free: np.ndarray | None = None) -> pd.DataFrame:
        valid, rejected, repaired = self.validator.check(rows, self.rng, free)
        self.report.repaired += repaired
        self.report.rejected += rejected
        return valid

    def _authenticate(self, rows: pd.DataFrame) -> pd.DataFrame:
        """For each row answered, its `confidence` in the class and whether it `passed`."""
        if self.judge is None or rows.empty:
            return pd.DataFrame({"confidence": np.nan, "passed": True}, index=rows.index)
        answers = self._ask_about(self.judge.predict_proba, rows)
        probabilities = answers.reindex(columns=range(len(self.table.class_counts))).to_numpy(float)
        confidence, rivals = (
            probabilities[:, self.label],
            np.delete(probabilities, self.label, axis=1),
        )
        passed = confidence > rivals.max(axis=1)
        return pd.DataFrame({"confidence": confidence, "passed": passed}, index=answers.index)

    def _refuse(self, reason: str, rows: pd.DataFrame) -> None:
        self._reject(reason, len(rows))
        if (room := REFUSED_KEPT - sum(map(len, self.refused))) > 0:
            self.refused.append(rows.head(room))
