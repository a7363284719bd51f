"""The owner of a fitted sampler's state: the table, its models and what has been handed out."""

import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lito_icl.backend import Checking, Job, Paid, Usage, shareable_rows
from lito_icl.backend.budget import one_budget
from lito_icl.errors import BackendError, warn
from lito_icl.progress import progress_bar
from lito_icl.sampling.classifier_authenticator import ClassifierAuthenticator
from lito_icl.sampling.drafter import CONFIDENCE_FELL, NOT_AUTHENTICATED, Drafter, Drafts
from lito_icl.sampling.narration import Narrated, Scribe, with_texts
from lito_icl.sampling.quota import fill_quota
from lito_icl.sampling.report import Report
from lito_icl.sampling.screening import Screening
from lito_icl.sampling.settings import Settings
from lito_icl.sampling.strategies import Strategy
from lito_icl.sampling.strategies.fixed import Fixed
from lito_icl.sampling.strategies.taught import Taught
from lito_icl.sampling.teaching.lesson import Lesson
from lito_icl.sampling.texts import NEAR_NEW, NEAR_REAL
from lito_icl.table import Table, Validator
from lito_icl.table.schema import with_text_names
from lito_icl.table.signature import signed_order
from lito_icl.table.validation import (
    BREAKS_FORMULA,
    BREAKS_RULE,
    BREAKS_STRUCTURE,
    CONTRADICTS,
    COPIES_NEW,
    COPIES_REAL,
)

MOST_ROWS, MOST_CELLS = 20_000_000, 500_000_000  # new ones in a call; a cell takes 8 bytes or more
PROVENANCE = {
    "source": int,
    "cells_imputed": int,
    "rounds": int,
    "confidence": float,
    "teacher": bool,
}
AUTHENTICATION_REMEDY = (
    "The features may say little about this class. Try another method, another "
    "authenticator, or none (authenticate=False, --no-authenticate)."
)
COPY_REMEDY = "The model keeps repeating itself. Ask for fewer rows or try another model."
REMEDIES = {
    NOT_AUTHENTICATED: AUTHENTICATION_REMEDY,
    CONFIDENCE_FELL: AUTHENTICATION_REMEDY,
    COPIES_REAL: COPY_REMEDY,
    COPIES_NEW: COPY_REMEDY,
    CONTRADICTS: COPY_REMEDY,
    NEAR_REAL: COPY_REMEDY,
    NEAR_NEW: COPY_REMEDY,
}


class Outcome(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    provenance: pd.DataFrame
    rejected: tuple[pd.DataFrame, pd.Series]
    report: Report
    failure: BackendError | str | None  # why there are fewer rows than wanted


class Run:
    """Its models are fitted when rows are first needed."""

    def __init__(self, table: Table, settings: Settings, wanted: dict[int, int], seed: int) -> None:
        self.scribe = Scribe(table, settings) if table.schema.texts else None
        settings = settings.for_cells() if self.scribe else settings
        self.table, self.settings = table, settings
        self.validator = Validator(table, settings.bounds, settings.rule)
        self.job = replace(settings.job(table, wanted, seed), bounds=tuple(self.validator.bounds))
        self.models: dict[str, Any] = {}  # by the names in `Settings.backends`
        self.draws = 0  # calls so far, so that each has its own random stream
        self.issued = 0  # new rows so far, so that identifiers stay distinct
        self.lesson: Lesson | None = None
        self._screening: Screening | None = None

    def estimate(self) -> list[Any]:
        backends = reversed(self.settings.backends(self.job).values())
        estimates = [b.estimate(self.table, job) for b, job in backends if isinstance(b, Paid)]
        if isinstance(teacher := self.settings.teacher, Paid):
            estimates.insert(0, teacher.estimate(self.table.in_features(), self._teaching_job({})))
        return estimates + (self.scribe.estimate(self.job) if self.scribe else [])

    def table_for(self, part: str) -> Table:
        """What a part's backend learns from."""
        return self.lesson.with_real_rows() if self.lesson and part == "model" else self.table

    def draw(self, wanted: dict[int, int], fixed: dict[int, float], start: float) -> Outcome:
        """New rows by label, with the `fixed` cells. The report counts the time since `start`."""
        report = Report(asked=sum(wanted.values()))
        if wanted:
            self._check(wanted)
            self._fit(wanted, report)
        accepted: list[Drafts] = []
        rejected: list[pd.DataFrame] = []
        self.draws += 1
        failure: BackendError | str | None = None
        with progress_bar("Sampling", report.asked, "row", self.job.progress) as bar:
            for label, count in wanted.items():
                drafter, goal = self._drafter(label, report), report.accepted + count
                try:
                    for cells, provenance in fill_quota(self._strategy(drafter, fixed), count):
                        accepted.append(Drafts(_labelled(cells, label), provenance))
                        bar.update(len(cells))
                except BackendError as error:
                    report.usage += error.usage or Usage()
                    failure = error
                    break
                rejected += [_labelled(cells, label) for cells in drafter.rejected]
                if report.accepted < goal:
                    failure = self._explain(label, report, bool(fixed))
                    break
        cells = _stack([drafts.cells for drafts in accepted], self.table.schema.names)
        texts = _stack([drafts.provenance for drafts in accepted], ["texts"])["texts"]
        order = self._signed_order(cells, texts)
        if report.authenticator_guesses(len(self.table.class_counts)):
            warn(
                "The authenticator did no better than chance, so passing it may say little about "
                f"a draft. {report.describe_controls()} Describe the table, or try another model."
            )
        (X, y), shown = self._decode([cells.iloc[order]]), self._decode(rejected)
        X = with_texts(self.table.schema, X, texts.iloc[order])
        self.issued += len(X)
        provenance = _stack([drafts.provenance for drafts in accepted], list(PROVENANCE))
        provenance["teacher"] = provenance["teacher"].notna()
        report.seconds = time.perf_counter() - start
        return Outcome(X, y, provenance.iloc[order].astype(PROVENANCE), shown, report, failure)

    def _check(self, wanted: dict[int, int]) -> None:
        total, width = sum(wanted.values()), len(self.table.schema.header)
        if total > (limit := min(MOST_ROWS, MOST_CELLS // width)):
            raise ValueError(
                f"{total:,} new rows were asked for; with {width:,} columns the limit is "
                f"{limit:,} in one call. Ask for fewer."
            )
        for label, n in wanted.items():
            if (real := self.table.class_counts[label]) <= 2 or n + real >= 1000 * real:
                warn(
                    f"Class {self.table.schema.label.levels[label]!r} has little to learn from: "
                    f"{n:,} new rows will rest on {real:,} real ones."
                )
        self.table.schema.check_room(self.issued + total)

    @one_budget()
    def _fit(self, wanted: dict[int, int], report: Report) -> None:
        """Fit what is not fitted yet; the authenticator first, since it may refuse the job."""
        table, models, start = self.table, self.models, time.perf_counter()
        job, classifier = replace(self.job, wanted=wanted), self.settings.authenticate
        if self.scribe:
            self.scribe.fit(replace(job, wanted=dict.fromkeys(self.job.wanted, 0) | wanted))
        if hasattr(classifier, "predict") and "authenticator" not in models:
            models["authenticator"] = ClassifierAuthenticator(classifier, table, job.seed)
        for part, (backend, its_job) in self.settings.backends(job).items():
            if part == "model" and self.lesson is None:
                report.usage += self._learn(wanted)
            if part not in models:
                models[part] = backend.fit(self.table_for(part), its_job)
        report.lesson = repr(self.lesson).splitlines() if self.lesson else []
        if job.screens and self._screening is None:
            rows = shareable_rows(table, *models.values())
            self._screening = Screening(table, rows, self._authenticator, job.seed)
            report.usage += self._screening.usage
        report.model_seconds = time.perf_counter() - start

    def _learn(self, wanted: dict[int, int]) -> Usage:
        teacher, job = self.settings.teacher, self._teaching_job(wanted)
        if teacher is None or not job.wanted:
            return Usage()
        if isinstance(backend := self.settings.backend, Checking):
            backend.check()  # before anything is sent or paid for
        self.lesson = Lesson(self.table, teacher.teach(self.table.in_features(), job))
        self.models.pop("model", None)  # one that served the largest class has not seen the lesson
        self._screening = None
        return self.lesson.teaching.usage

    def _teaching_job(self, wanted: dict[int, int]) -> Job:
        """Effects are stated against the largest class, so it has none."""
        largest, wanted = self.table.class_counts.argmax(), self.job.wanted | wanted
        rare = {label: n for label, n in wanted.items() if label != largest}
        return Job(
            rare, self.job.seed, authenticates=False, teaches=True, progress=self.job.progress
        )

    def _strategy(self, drafter: Drafter, fixed: dict[int, float]) -> Strategy:
        kind = self.settings.strategy
        if self.lesson and not fixed:
            return Taught(drafter, kind, self.lesson)
        strategy = Fixed(drafter, fixed) if fixed else kind(drafter)
        return Narrated(strategy, self.scribe) if self.scribe else strategy

    @property
    def _authenticator(self) -> Any:
        return self.models.get("model" if self.job.authenticates else "authenticator")

    def _drafter(self, label: int, report: Report) -> Drafter:
        rng = np.random.default_rng([self.job.seed, self.draws, label])
        model: Any = self.models.get("model")  # a table that has only text needs none
        models = model, self._authenticator, self._screening
        return Drafter(self.table, self.job, *models, self.validator, label, rng, report)

    def _signed_order(self, cells: pd.DataFrame, texts: pd.Series) -> np.ndarray:
        schema = self.table.schema
        dropped = {c.name for c in schema.unmodelled if c not in schema.texts}  # as users do
        rows = with_text_names(with_texts(schema, schema.decode(cells), texts))
        return signed_order(rows.drop(columns=dropped), cells.index.to_numpy(int))

    def _decode(self, parts: list[pd.DataFrame]) -> tuple[pd.DataFrame, pd.Series]:
        schema = self.table.schema
        cells = _stack(parts, schema.names)
        labels = cells.index.to_numpy(int)
        return schema.decode(cells, self.issued, labels), schema.label.decode(labels)

    def _explain(self, label: int, report: Report, is_fixed: bool) -> str:
        commonest = report.rejected.most_common(1)[0][0]
        limited = self.validator.bounds or commonest == BREAKS_RULE or self.validator.rule
        remedy = "Loosen the bounds or the rule." if limited else "Try a stronger model."
        if is_fixed and commonest in (BREAKS_STRUCTURE, BREAKS_FORMULA):
            remedy = "The values in where may not go together: see schema_.describe_relations()."
        return (
            f"Gave up on class {self.table.schema.label.levels[label]!r}: almost no draft is "
            f"accepted. {REMEDIES.get(commonest, remedy)}"
        )


def _labelled(cells: pd.DataFrame, label: int) -> pd.DataFrame:
    return cells.set_axis(np.full(len(cells), label))


def _stack(parts: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    return (
        pd.concat(parts).reindex(columns=columns)
        if parts
        else pd.DataFrame(columns=columns, dtype=float)
    )
