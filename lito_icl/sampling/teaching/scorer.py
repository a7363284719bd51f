"""Class odds from a teacher's effects and the real rows together."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax
from sklearn.linear_model import LogisticRegression

from lito_icl.backend import Answer
from lito_icl.backend.teaching import Effect
from lito_icl.sampling.teaching.effects import contributions
from lito_icl.sampling.teaching.trust import Baseline
from lito_icl.table import Table

# How far the real rows may move each weight: that of the effects' sum freely, the others little.
SUM_SCALE, EFFECT_SCALE, BASELINE_SCALE = 3, 0.3, 0.5


class Scorer:
    """For each taught class against the largest, a logistic model over effects and baseline."""

    def __init__(self, table: Table, effects: tuple[Effect, ...], largest: int) -> None:
        """`table` may be a sample, in which the `largest` class is no larger than others."""
        self.table, self.effects, self.baseline = table, effects, Baseline(table)
        self.largest = largest
        self.labels = np.array([effect.label for effect in effects])
        stated = pd.DataFrame(contributions(effects, table.schema, table.cells))
        means = stated[table.labels == self.largest].mean().fillna(0)
        # A lone point, such as one level of a category, is stated against all other values.
        self.usual = np.where([len(effect.values) > 1 for effect in effects], means, 0)
        self.stated = self._centred(stated.to_numpy())  # [real rows, effects]
        self._models = {}
        for label in np.unique(self.labels).tolist():
            rows = np.isin(table.labels, [label, self.largest])
            inputs = self._inputs(self.stated, self.baseline.held_out, label)[rows]
            model = LogisticRegression(solver="newton-cholesky")
            self._models[label] = model.fit(inputs, table.labels[rows] == label)

    def log_odds(self, cells: pd.DataFrame, label: int) -> np.ndarray:
        """Of the class against all others."""
        return against_others(self.logits(cells), label)

    def predict_proba(self, rows: pd.DataFrame, seed: int) -> Answer:
        even = self.logits(rows) - np.log(self.table.class_counts)
        return Answer(pd.DataFrame(softmax(even, axis=1), index=rows.index))

    def logits(self, cells: pd.DataFrame) -> np.ndarray:
        stated = self._centred(contributions(self.effects, self.table.schema, cells))
        baseline = self.baseline.logits(cells)
        logits = baseline - baseline[:, [self.largest]]
        for label, model in self._models.items():
            logits[:, label] = model.decision_function(self._inputs(stated, baseline, label))
        return logits

    def _centred(self, stated: np.ndarray) -> np.ndarray:
        """A value that has no stated effect counts as a usual one."""
        return np.nan_to_num(stated - self.usual)

    def _inputs(self, stated: np.ndarray, baseline: np.ndarray, label: int) -> np.ndarray:
        own, learnt = (
            stated[:, self.labels == label],
            baseline[:, label] - baseline[:, self.largest],
        )
        return np.column_stack(
            [SUM_SCALE * own.sum(1), EFFECT_SCALE * own, BASELINE_SCALE * learnt]
        )


def against_others(logits: np.ndarray, label: int) -> np.ndarray:
    return logits[:, label] - logsumexp(np.delete(logits, label, axis=1), axis=1)
