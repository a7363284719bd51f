"""Fitting several learners, and testing them on real rows."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import _safe_indexing

from lito_icl.classifying.folds import Split
from lito_icl.classifying.weights import Weights


class Tested(NamedTuple):
    """What models said of real rows that they had not seen."""

    rows: np.ndarray
    labels: np.ndarray
    probabilities: np.ndarray  # models by rows by classes

    @classmethod
    def of(cls, learners: list[Any], features: Any, labels: np.ndarray, folds: list[Split]) -> Self:
        rows, found = [labels[:0]], [np.empty((len(learners), 0, labels.max() + 1))]
        for train, test in folds:
            models = fitted(learners, _safe_indexing(features, train), labels[train])
            rows.append(test)
            found.append(predicted(models, _safe_indexing(features, test)))
        return cls(np.concatenate(rows), labels[np.concatenate(rows)], np.concatenate(found, 1))

    def weigh(self, real: Any, stated: np.ndarray) -> Weights:
        """From the real rows' probabilities by the models and any twins, and their stated odds."""
        weights = Weights.fit(self.probabilities, stated[self.rows], self.labels)
        return weights.with_twins(real, stated) if len(real) > len(weights.models) else weights


def fitted(learners: list[Any], features: Any, labels: np.ndarray) -> list[Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # calibration finds out a poor fit
        warnings.filterwarnings("ignore", "n_quantiles")
        return [clone(learner, safe=False).fit(features, labels) for learner in learners]


def predicted(models: list[Any], features: Any) -> np.ndarray:
    return np.array([model.predict_proba(features) for model in models])
