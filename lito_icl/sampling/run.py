"""A fitted sampler's working state: the table, its models and what has been handed out."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lito_icl.backend import Authenticator, Job, Model, Usage
from lito_icl.errors import BackendError
from lito_icl.progress import progress_bar
from lito_icl.sampling.quota import fill_quota
from lito_icl.sampling.report import Report
from lito_icl.sampling.strategies import (
    CONFIDENCE_FELL,
    NOT_AUTHENTICATED,
    STRATEGIES,
    Drafts,
    Pupil,
    Strategy,
    Verdicts,
)
from lito_icl.table import Table, Validator
from lito_icl.table.validation import COPIES_NEW, COPIES_REAL

PROVENANCE = {"source": int, "cells_imputed": int, "rounds": int, "confidence": float}
AUTHENTICATION_REMEDY = (
    "The features may say little about this class. Try another method, another "
    "authenticator, or authenticate=False."
)
COPY_REMEDY = "The model keeps repeating itself. Ask for fewer rows or try another model."
REMEDIES = {
    NOT_AUTHENTICATED: AUTHENTICATION_REMEDY,
    CONFIDENCE_FELL: AUTHENTICATION_REMEDY,
    COPIES_REAL: COPY_REMEDY,
    COPIES_NEW: COPY_REMEDY,
}


class Outcome(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    provenance: pd.DataFrame
    refused: tuple[pd.DataFrame, pd.Series]
    failure: str | None  # why there are fewer rows than wanted


@dataclass
class Run:
    table: Table
    job: Job
    validator: Validator
    model: Model | None = None
    judge: Authenticator | None = None
    verdicts: Verdicts | None = None  # on the real rows, for the mixed method
    draws: int = 0  # calls so far, so that each has its own random stream
    issued: int = 0  # new rows so far, so that identifiers stay distinct
    report: Report = field(default_factory=Report)

    def draw(self, wanted: dict[int, int], progress: bool) -> Outcome:
        """New rows by label, accounted for in `report`."""
        accepted: list[Drafts] = []
        refused: list[pd.DataFrame] = []
        self.draws += 1
        failure = None
        with progress_bar("Sampling", sum(wanted.values()), "row", progress) as bar:
            for label, count in wanted.items():
                strategy = self._strategy(label)
                goal = self.report.accepted + count
                try:
                    for cells, provenance in fill_quota(strategy, count):
                        accepted.append(Drafts(_labelled(cells, label), provenance))
                        bar.update(len(cells))
                except BackendError as error:
                    self.report.usage += error.usage or Usage()
                    failure = str(error)
                    break
                refused += [_labelled(cells, label) for cells in strategy.refused]
                if self.report.accepted < goal:
                    failure = self._explain(label)
                    break
        X, y = self._decode([drafts.cells for drafts in accepted])
        rejected = self._decode(refused)
        self.issued += len(X)
        provenance = _stack([drafts.provenance for drafts in accepted], list(PROVENANCE)).astype(
            PROVENANCE
        )
        return Outcome(X, y, provenance.reset_index(drop=True), rejected, failure)

    def _strategy(self, label: int) -> Strategy:
        assert self.model is not None
        rng = np.random.default_rng([self.job.seed, self.draws, label])
        own: dict[str, Any] = {}
        if self.job.method == "mixed":
            own = {"verdicts": self.verdicts, "pupil": self._pupil}
        return STRATEGIES[self.job.method](
            self.table, self.model, self.judge, self.validator, self.job, label, rng, self.report,
            **own,
        )  # fmt: skip

    @cached_property
    def _pupil(self) -> Pupil | None:
        """With two classes, a pupil's choice of rows makes classifiers rank them worse."""
        return Pupil(self.table) if len(self.table.class_counts) > 2 else None

    def _decode(self, parts: list[pd.DataFrame]) -> tuple[pd.DataFrame, pd.Series]:
        schema = self.table.schema
        cells = _stack(parts, schema.names)
        return schema.decode(cells, self.issued), schema.label.decode(cells.index.to_numpy(float))

    def _explain(self, label: int) -> str:
        commonest = self.report.rejected.most_common(1)[0][0]
        limited = self.validator.bounds or self.validator.rule
        remedy = "Loosen the bounds or the rule." if limited else "Try a stronger model."
        return (
            f"Gave up on class {self.table.schema.label.levels[label]!r}: almost no draft is "
            f"accepted. {REMEDIES.get(commonest, remedy)}"
        )


def _labelled(cells: pd.DataFrame, label: int) -> pd.DataFrame:
    return cells.set_axis(np.full(len(cells), label))


def _stack(parts: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    return pd.concat(parts)[columns] if parts else pd.DataFrame(columns=columns, dtype=float)
