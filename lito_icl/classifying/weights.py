"""Several models' log odds, and those that a teacher stated, as one calibrated probability.

New rows derive from all real rows, so no real row can test a model that learnt from them. Only
the models of real rows are tested, and each one's twin with new rows takes a share of its weight.

Probabilities are arrays of models by rows by classes. Stated log odds are rows by classes.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

FLOOR = 1e-3  # added to probabilities, since a forest's zero is no certainty
NEW_SHARE = 0.5
LEAST_WEIGHT = 0.02  # so that a few unlucky rows cannot erase or reverse the ranking
USUAL_LESSON = 0.5
# How firmly the models' weights are held to each other, their sum to one, the lesson's weight to
# the usual one, and intercepts to zero.
ALIKE, SHARP, AS_USUAL, UNSHIFTED = 10, 2, 10, 0.05
LEVELLING_ROUNDS = 30


@dataclass(frozen=True, eq=False)
class Weights:
    models: np.ndarray
    lesson: float
    intercepts: np.ndarray

    @classmethod
    def fit(cls, unseen: Any, stated: np.ndarray, labels: np.ndarray) -> Self:
        """Those that best predict rows which the models have not seen."""
        odds, models = np.concatenate([_log_odds(unseen), [stated]]), len(unseen)
        truth = np.eye(classes := stated.shape[1])[labels]
        usual = np.concatenate([np.full(models, 1 / models), [USUAL_LESSON], np.zeros(classes)])
        firmness = np.diag([ALIKE] * models + [AS_USUAL] + [UNSHIFTED] * classes)
        firmness[:models, :models] += SHARP - ALIKE / models

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            weights, intercepts = np.split(parameters, [models + 1])
            logs = log_softmax(np.tensordot(weights, odds, 1) + intercepts, axis=1)
            errors, pull = np.exp(logs) - truth, firmness @ (parameters - usual)
            slopes = np.append(np.tensordot(odds, errors, 2), errors.sum(axis=0))
            return (parameters - usual) @ pull / 2 - (logs * truth).sum(), slopes + pull

        bounds = [(LEAST_WEIGHT, None)] * models + [(0, None)] + [(None, None)] * classes
        best = minimize(loss, usual, jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(best[:models], float(best[models]), best[models + 1 :])

    def with_twins(self, real: Any, stated: np.ndarray) -> Self:
        """For the models followed by their twins, from what all say of the real rows.

        New rows inflate the rare classes, so the blend is shifted until it expects as many of each
        as before. No label plays a part.
        """
        expected = self.mix(real[: len(self.models)], stated).sum(axis=0)
        shared = np.append((1 - NEW_SHARE) * self.models, NEW_SHARE * self.models)
        logits, shift = type(self)(shared, self.lesson, self.intercepts).logits(real, stated), 0
        for _ in range(LEVELLING_ROUNDS):
            shift += np.log(expected / softmax(logits + shift, axis=1).sum(axis=0))
        return type(self)(shared, self.lesson, self.intercepts + shift)

    def mix(self, probabilities: Any, stated: np.ndarray) -> np.ndarray:
        return softmax(self.logits(probabilities, stated), axis=1)

    def logits(self, probabilities: Any, stated: np.ndarray) -> np.ndarray:
        learnt = np.tensordot(self.models, _log_odds(probabilities), 1)
        return learnt + self.lesson * stated + self.intercepts


def _log_odds(probabilities: Any) -> np.ndarray:
    return np.log(np.asarray(probabilities, dtype=float) + FLOOR)
