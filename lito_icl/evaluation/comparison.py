"""Every method and classifier on one split."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.class_weight import compute_sample_weight

from lito_icl.classifying.effects import Effects
from lito_icl.classifying.training import Tested
from lito_icl.evaluation.classifiers import weight_parameter
from lito_icl.evaluation.fold import Fold, Resampled, Rows
from lito_icl.evaluation.measures import measure
from lito_icl.evaluation.quality import near_twins, removed_kinds, row_quality
from lito_icl.evaluation.suspicion import Suspicion
from lito_icl.evaluation.threshold import tune_weights
from lito_icl.sampling.report import Report
from lito_icl.table import Schema

NONE, WEIGHTS, THRESHOLD = "no resampling", "class weights", "tuned threshold"
REPEATED, SMOTE = "repeated rows", "SMOTE"
BASELINES = (NONE, WEIGHTS, THRESHOLD, REPEATED, SMOTE)
PICTURED = 1000  # rows of a class


def blended(method: str) -> str:
    return f"{method}, blended"


class Plain(NamedTuple):
    """A classifier of the real rows: its probabilities for them and for the test rows."""

    real: np.ndarray
    test: np.ndarray
    tested: Tested


@dataclass
class Example:
    """Rows of one split, kept for the pictures."""

    schema: Schema
    real: Rows
    new: dict[str, Rows] = field(default_factory=dict)
    lessons: dict[str, pd.DataFrame] = field(default_factory=dict)  # their effects
    removed: list[tuple[object, ...]] = field(default_factory=list)


@dataclass
class Findings:
    """Scores, curves and suspicions are by method and classifier; the rest is by method."""

    scores: dict[tuple[str, str], list[float]] = field(default_factory=dict)
    curves: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)
    suspicions: dict[tuple[str, str], Suspicion] = field(default_factory=dict)
    added: dict[str, np.ndarray] = field(default_factory=dict)  # by class, for each real row
    twins: dict[str, np.ndarray] = field(default_factory=dict)
    quality: dict[str, pd.Series] = field(default_factory=dict)
    reports: dict[str, Report] = field(default_factory=dict)
    example: Example | None = None
    classes_tested: int = 0


@dataclass
class Comparison:
    fold: Fold
    test: Rows
    classifiers: dict[str, Any]
    largest: int  # the class that average precision leaves out
    findings: Findings = field(default_factory=Findings)
    plain: dict[str, Plain] = field(default_factory=dict)  # by classifier

    def __post_init__(self) -> None:
        self.findings.classes_tested = len(np.unique(self.test.labels))

    def keep_example(self) -> None:
        self.findings.example = Example(self.fold.schema, _pictured(self.fold.real))

    def run_baselines(self, groups: np.ndarray | None) -> None:
        fold, real = self.fold, self.fold.real
        for name, classifier in self.classifiers.items():
            model = fold.fit(classifier, real)
            test = self._score(NONE, name, model)
            tested = fold.tested(classifier, groups)
            factors = tune_weights(np.bincount(real.labels), tested.labels, tested.probabilities[0])
            self._note(THRESHOLD, name, test, (test * factors).argmax(axis=1))
            self.plain[name] = Plain(fold.probabilities(model, real), test, tested)
        # Scores are averaged over classifiers, so a method needs all of them.
        parameters = {name: weight_parameter(c) for name, c in self.classifiers.items()}
        if all(parameters.values()):
            weights = compute_sample_weight("balanced", real.labels)
            for name, parameter in parameters.items():
                model = fold.fit(self.classifiers[name], real, **{str(parameter): weights})
                self._score(WEIGHTS, name, model)
        self._train(REPEATED, fold.repeated())
        self._train(SMOTE, fold.interpolated())

    def run_sampler(self, name: str, sampler: Any, amounts: dict[str, float]) -> None:
        """The sampler runs once; each of `amounts`, by method, is a share of its new rows."""
        kept, new = self.fold.resampled(sampler)
        effects = Effects.of(
            getattr(sampler, "lesson_", None), self.fold.encoder, self.fold.classes
        )
        stated = [effects.log_odds(self.fold.encoder, r.frame) for r in (self.fold.real, self.test)]
        for method, amount in amounts.items():
            for learner, model in self._train(method, Resampled(kept, _share(new, amount))).items():
                self._blend(method, learner, model, *stated)
        if isinstance(report := getattr(sampler, "report_", None), Report):
            self.findings.reports[name] = report
            if example := self.findings.example:
                kinds = removed_kinds(self.fold, new, self.fold.rows(*sampler.rejected_))
                example.removed += [(name, *kind) for kind in kinds]
                if lesson := getattr(sampler, "lesson_", None):
                    example.lessons[name] = lesson.effects

    def _train(self, method: str, resampled: Resampled) -> dict[str, Any]:
        (kept, new), real = resampled, self.fold.real
        rows = kept + new
        models = {name: self.fold.fit(c, rows) for name, c in self.classifiers.items()}
        for name, model in models.items():
            self._score(method, name, model)
        added = np.bincount(new.labels, minlength=len(self.fold.classes))
        self.findings.added[method] = added / len(real)
        if len(new):
            self.findings.quality[method] = row_quality(real, new, self.test)
            self.findings.twins[method] = near_twins(self.fold, new, self.test)
            if self.findings.example:
                self.findings.example.new[method] = _pictured(new)
        return models

    def _blend(
        self, method: str, name: str, twin: Any, stated: np.ndarray, stated_test: np.ndarray
    ) -> None:
        """As `LITOClassifier(classifier, sampler, costs="balanced")`, from the fits at hand."""
        plain = self.plain[name]
        real, test = (self.fold.probabilities(twin, rows) for rows in (self.fold.real, self.test))
        weights = plain.tested.weigh([plain.real, real], stated)
        probabilities = weights.mix([plain.test, test], stated_test)
        guesses = (probabilities / np.bincount(self.fold.real.labels)).argmax(axis=1)
        self._note(blended(method), name, probabilities, guesses)

    def _score(self, method: str, name: str, model: Any) -> np.ndarray:
        probabilities = self.fold.probabilities(model, self.test)
        guesses = self.fold.positions(model.predict(self.fold.input_for(model, self.test)))
        self._note(method, name, probabilities, guesses)
        return probabilities

    def _note(self, method: str, name: str, probabilities: np.ndarray, guesses: np.ndarray) -> None:
        truth, found, at = self.test.labels, self.findings, (method, name)
        found.scores[at], found.curves[at] = measure(truth, guesses, probabilities, self.largest)
        suspicion = np.delete(probabilities, self.largest, axis=1).sum(axis=1)
        found.suspicions[at] = Suspicion.of(truth != self.largest, suspicion)


def _share(rows: Rows, amount: float) -> Rows:
    if amount == 1:
        return rows
    return rows[_shuffled_ranks(rows) < amount * np.bincount(rows.labels)[rows.labels]]


def _pictured(rows: Rows) -> Rows:
    return rows[_shuffled_ranks(rows) < PICTURED]


def _shuffled_ranks(rows: Rows) -> np.ndarray:
    """0, 1, ... within each class, in a fixed random order."""
    draws = pd.Series(np.random.default_rng(0).random(len(rows)))
    return draws.groupby(rows.labels).rank(method="first").to_numpy() - 1
