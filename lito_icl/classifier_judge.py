"""A scikit-learn classifier as the authenticator."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from lito_icl.backend import Answer
from lito_icl.table import Table
from lito_icl.table.features import feature_encoder


class ClassifierJudge:
    """Fits a clone on the real rows. A Pipeline sees the user's columns, others see numbers."""

    def __init__(self, classifier: Any, table: Table, seed: int) -> None:
        if not hasattr(classifier, "predict_proba"):
            raise ValueError("A classifier passed as authenticate needs predict_proba.")
        self.schema = table.schema
        self.encoder = None
        if not isinstance(classifier, Pipeline):
            self.encoder = feature_encoder(table.schema).fit(table.cells)
        self.classifier = clone(classifier)
        settings = self.classifier.get_params()
        unseeded = [k for k, v in settings.items() if k.endswith("random_state") and v is None]
        self.classifier.set_params(**dict.fromkeys(unseeded, seed))
        features = self._features(table.cells)
        self.classifier.fit(features, table.labels)
        # A classifier that learnt how rare a class is would accept almost nothing.
        self.prior = self.classifier.predict_proba(features).mean(axis=0).clip(1e-9)

    def predict_proba(self, rows: pd.DataFrame, seed: int) -> Answer:
        odds = self.classifier.predict_proba(self._features(rows)) / self.prior
        return Answer(pd.DataFrame(odds / odds.sum(axis=1, keepdims=True), index=rows.index))

    def _features(self, cells: pd.DataFrame) -> pd.DataFrame | np.ndarray:
        return self.schema.decode(cells) if self.encoder is None else self.encoder.transform(cells)
