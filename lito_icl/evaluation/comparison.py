"""Every method and classifier on one split."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.class_weight import compute_sample_weight

from lito_icl.evaluation.classifiers import weight_parameter
from lito_icl.evaluation.fold import Fold, Resampled, Rows
from lito_icl.evaluation.measures import measure
from lito_icl.evaluation.quality import removed_kinds, row_quality
from lito_icl.evaluation.threshold import tune_weights
from lito_icl.sampling.report import Report
from lito_icl.table import Schema

NONE, WEIGHTS, THRESHOLD = "no resampling", "class weights", "tuned threshold"
REPEATED, SMOTE = "repeated rows", "SMOTE"
BASELINES = (NONE, WEIGHTS, THRESHOLD, REPEATED, SMOTE)
PICTURED = 1000  # rows of a class


@dataclass
class Example:
    """Rows of one split, kept for the pictures."""

    schema: Schema
    real: Rows
    new: dict[str, Rows] = field(default_factory=dict)
    removed: list[tuple[object, ...]] = field(default_factory=list)


@dataclass
class Findings:
    """Scores and curves are by method and classifier; the rest is by method."""

    scores: dict[tuple[str, str], list[float]] = field(default_factory=dict)
    curves: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)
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

    def __post_init__(self) -> None:
        self.findings.classes_tested = len(np.unique(self.test.labels))

    def keep_example(self) -> None:
        self.findings.example = Example(self.fold.schema, _pictured(self.fold.real))

    def run_baselines(self, groups: np.ndarray | None) -> None:
        fold, real = self.fold, self.fold.real
        for name, classifier in self.classifiers.items():
            model = fold.fit(classifier, real)
            self._score(NONE, name, model)
            self._score(THRESHOLD, name, model, tune_weights(fold, classifier, groups))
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
        for method, amount in amounts.items():
            self._train(method, Resampled(kept, _share(new, amount)))
        if isinstance(report := getattr(sampler, "report_", None), Report):
            self.findings.reports[name] = report
            if example := self.findings.example:
                kinds = removed_kinds(self.fold, new, self.fold.rows(*sampler.rejected_))
                example.removed += [(name, *kind) for kind in kinds]

    def _train(self, method: str, resampled: Resampled) -> None:
        kept, new = resampled
        rows = kept + new
        for name, classifier in self.classifiers.items():
            self._score(method, name, self.fold.fit(classifier, rows))
        if len(new):
            self.findings.quality[method] = row_quality(self.fold.real, new, self.test)
            if self.findings.example:
                self.findings.example.new[method] = _pictured(new)

    def _score(self, method: str, name: str, model: Any, weights: np.ndarray | None = None) -> None:
        probabilities = self.fold.probabilities(model, self.test)
        if weights is None:
            guesses = self.fold.positions(model.predict(self.fold.input_for(model, self.test)))
        else:
            guesses = (probabilities * weights).argmax(axis=1)
        scores, curve = measure(self.test.labels, guesses, probabilities, self.largest)
        self.findings.scores[method, name], self.findings.curves[method, name] = scores, curve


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
