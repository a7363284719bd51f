"""A scikit-learn classifier as the authenticator."""

from typing import Any

import numpy as np
import pandas as pd

from lito_icl.backend import Answer
from lito_icl.sampling.estimators import encodes, for_positions, seeded
from lito_icl.table import Table
from lito_icl.table.features import feature_encoder

PRIOR_ROUNDS = 30


class ClassifierAuthenticator:
    """Fits a clone on the real rows. A Pipeline sees the user's columns, others see numbers."""

    def __init__(self, classifier: Any, table: Table, seed: int) -> None:
        if not hasattr(classifier, "predict_proba"):
            raise ValueError("A classifier passed as authenticate needs predict_proba.")
        self.schema = table.schema
        self.encoder = None
        if not encodes(classifier):
            self.encoder = feature_encoder(table.schema).fit(table.cells)
        self.classifier = for_positions(seeded(classifier, seed), table.schema.label.levels)
        features = self._features(table.cells)
        self.classifier.fit(features, table.labels)
        self.prior = _learnt_prior(self.classifier.predict_proba(features), table)

    def predict_proba(self, rows: pd.DataFrame, seed: int) -> Answer:
        probabilities = _without(self.prior, self.classifier.predict_proba(self._features(rows)))
        # Rounding error must not decide for a classifier that cannot tell the classes apart.
        return Answer(pd.DataFrame(probabilities.round(9), index=rows.index))

    def _features(self, cells: pd.DataFrame) -> pd.DataFrame | np.ndarray:
        return self.schema.decode(cells) if self.encoder is None else self.encoder.transform(cells)


def _learnt_prior(probabilities: np.ndarray, table: Table) -> np.ndarray:
    """What to divide by for equally large classes to be equally likely.

    A classifier that learnt how rare a class is would accept almost nothing; one with class
    weights has learnt less of it.
    """
    prior, weights = np.ones(probabilities.shape[1]), 1 / table.class_counts[table.labels]
    for _ in range(PRIOR_ROUNDS):
        prior *= (weights @ _without(prior, probabilities)).clip(1e-3)
    return prior


def _without(prior: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    odds = probabilities / prior
    return odds / odds.sum(axis=1, keepdims=True)
