"""Several models' log odds as one calibrated probability.

New rows derive from all real rows, so no real row can test a model that learnt from them. Only
the models of real rows are tested, and each one's twin with new rows takes a share of its weight.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from lito_icl.classifying.folds import Split

FLOOR = 1e-3  # added to probabilities, since a forest's zero is no certainty
NEW_SHARE = 0.4
LEAST_WEIGHT = 0.02  # so that a few unlucky rows cannot erase or reverse the ranking
# How firmly weights are held to each other, their sum to one, and intercepts to zero.
ALIKE, SHARP, UNSHIFTED = 10, 2, 0.05
LEVELLING_ROUNDS = 30


@dataclass(frozen=True, eq=False)
class Blend:
    models: list[Any]
    weights: np.ndarray
    intercepts: np.ndarray

    @classmethod
    def fit(
        cls, learners: list[Any], features: Any, labels: np.ndarray, folds: list[Split]
    ) -> Self:
        """Models of all real rows, weighed by how their like did in `folds`."""
        truth = np.concatenate([labels[:0], *(labels[test] for _, test in folds)])
        found = [held_out(learner, features, labels, folds) for learner in learners]
        return cls([_fitted(m, features, labels) for m in learners], *calibrate(found, truth))

    def with_twins(self, features: Any, labels: np.ndarray, real: Any) -> Self:
        """With each model trained once more, on resampled rows. `real` is the real rows'."""
        models = [*self.models, *(_fitted(model, features, labels) for model in self.models)]
        found = [model.predict_proba(real) for model in models]
        return type(self)(models, *twinned(found, self.weights, self.intercepts))

    def predict_proba(self, features: Any) -> np.ndarray:
        return mix([m.predict_proba(features) for m in self.models], self.weights, self.intercepts)


def held_out(learner: Any, features: Any, labels: np.ndarray, folds: list[Split]) -> np.ndarray:
    """Probabilities for each fold's test rows in turn."""
    found = [np.empty((0, labels.max() + 1))]
    for train, test in folds:
        model = _fitted(learner, _safe_indexing(features, train), labels[train])
        found.append(model.predict_proba(_safe_indexing(features, test)))
    return np.concatenate(found)


def mix(
    probabilities: Sequence[np.ndarray], weights: np.ndarray, intercepts: np.ndarray
) -> np.ndarray:
    """`probabilities` has a matrix of rows by classes for each model."""
    return softmax(np.tensordot(weights, _log_odds(probabilities), 1) + intercepts, axis=1)


def calibrate(unseen: Sequence[np.ndarray], labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights and intercepts that best predict rows which the models have not seen."""
    odds = _log_odds(unseen)
    models, _, classes = odds.shape
    truth = np.eye(classes)[labels]

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, intercepts = np.split(parameters, [models])
        logs = log_softmax(np.tensordot(weights, odds, 1) + intercepts, axis=1)
        errors, apart, excess = np.exp(logs) - truth, weights - weights.mean(), weights.sum() - 1
        prior = ALIKE * apart @ apart + SHARP * excess**2 + UNSHIFTED * intercepts @ intercepts
        slopes = np.tensordot(odds, errors, 2) + ALIKE * apart + SHARP * excess
        gradient = np.append(slopes, errors.sum(axis=0) + UNSHIFTED * intercepts)
        return prior / 2 - (logs * truth).sum(), gradient

    start = np.append(np.full(models, 1 / models), np.zeros(classes))
    bounds = [(LEAST_WEIGHT, None)] * models + [(None, None)] * classes
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return best[:models], best[models:]


def twinned(
    probabilities: Sequence[np.ndarray], weights: np.ndarray, intercepts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Weights and intercepts for the calibrated models followed by their twins.

    `probabilities` are those of both for the real rows, whose labels play no part here. New rows
    inflate the rare classes, so the blend is shifted until it expects as many of each as before.
    """
    expected = mix(probabilities[: len(weights)], weights, intercepts).sum(axis=0)
    weights = np.append((1 - NEW_SHARE) * weights, NEW_SHARE * weights)
    for _ in range(LEVELLING_ROUNDS):
        intercepts = intercepts + np.log(expected / mix(probabilities, weights, intercepts).sum(0))
    return weights, intercepts


def _fitted(learner: Any, features: Any, labels: np.ndarray) -> Any:
    return clone(learner, safe=False).fit(features, labels)


def _log_odds(probabilities: Sequence[np.ndarray]) -> np.ndarray:
    return np.log(np.asarray(probabilities, dtype=float) + FLOOR)
