"""Testing what a teacher says on real rows, against what those rows could say by themselves."""

import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from lito_icl.table import Table
from lito_icl.table.features import feature_encoder

FOLDS = 5
FARTHEST = 4  # standard deviations, so that no outlier decides a linear model
NO_TRUST, FULL_TRUST = 0.5, 1.5  # evidence, in standard errors


class Baseline:
    """A forest and a linear model of the real rows. `held_out` scores each row without itself."""

    def __init__(self, table: Table) -> None:
        labels, counts = table.labels, table.class_counts
        self._encoder, self._floor = feature_encoder(table.schema), counts / counts.sum() / 2
        self._encoder.fit(table.cells)
        matrix, linear = self.matrix(table.cells), np.zeros((len(labels), len(counts)))
        folds = pd.Series(labels).groupby(labels).cumcount().to_numpy() % FOLDS
        self._forest = ExtraTreesClassifier(
            min_samples_leaf=3, max_features=0.3, bootstrap=True, oob_score=True, random_state=0
        )
        self._linear = LogisticRegression(C=0.1)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # a rough fit will do
            for fold in np.unique(folds):
                train = (folds != fold) | (counts[labels] == 1)
                self._linear.fit(matrix[train], labels[train])
                linear[folds == fold] = self._linear.predict_log_proba(matrix[folds == fold])
            self._linear.fit(matrix, labels)
            self._forest.fit(matrix, labels)
        self.held_out = self._mean(self._forest.oob_decision_function_, linear)

    def matrix(self, cells: pd.DataFrame) -> np.ndarray:
        return self._encoder.transform(cells).clip(-FARTHEST, FARTHEST)

    def logits(self, cells: pd.DataFrame) -> np.ndarray:
        matrix = self.matrix(cells)
        return self._mean(
            self._forest.predict_proba(matrix), self._linear.predict_log_proba(matrix)
        )

    def _mean(self, forest: np.ndarray, linear: np.ndarray) -> np.ndarray:
        return (np.log(forest + self._floor) + linear.clip(min=-50)) / 2


def evidence(score: np.ndarray, baseline: np.ndarray, is_rare: np.ndarray) -> float:
    """How surely `score` adds to `baseline`, in standard errors; negative if it is backwards."""
    if len(set(is_rare)) < 2 or not np.ptp(score):
        return 0.0
    both, losses = np.column_stack([baseline, score / score.std()]), []
    for inputs in (both[:, :1], both):
        model = LogisticRegression(C=10, solver="newton-cholesky").fit(inputs, is_rare)
        losses.append(log_loss(is_rare, model.predict_proba(inputs), normalize=False))
    return float(np.sign(model.coef_[0, 1]) * np.sqrt(2 * max(0, losses[0] - losses[1])))


def trust(evidence: float) -> float:
    return float(np.interp(evidence, [NO_TRUST, FULL_TRUST], [0, 1]))
