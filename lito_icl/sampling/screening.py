"""What the authenticator, and a simple classifier, make of the real rows."""

import warnings
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline

from lito_icl.backend import Authenticator, Usage
from lito_icl.table import Table
from lito_icl.table.features import feature_encoder

BATCH_ROWS = 20_000
BASELINE_ROWS = 6000  # the most that it learns from


class Screening:
    """For each real row, the class that the authenticator names (or -1) and its confidence."""

    def __init__(self, table: Table, rows: np.ndarray, authenticator: Authenticator, seed: int):
        self.table, self.usage = table, Usage()
        self.labels, self.confidence = np.full(len(table.cells), -1), np.zeros(len(table.cells))
        for start in range(0, len(rows), BATCH_ROWS):
            batch = table.cells.iloc[rows[start : start + BATCH_ROWS]]
            answer = authenticator.predict_proba(batch, seed)
            self.usage += answer.usage
            probabilities = answer.to(batch).dropna()
            self.labels[probabilities.index] = probabilities.idxmax(axis="columns")
            self.confidence[probabilities.index] = probabilities.max(axis="columns")

    def baseline_confidence(self, cells: pd.DataFrame, label: int) -> np.ndarray:
        """That of a linear model, which stands for the classifier that will be trained."""
        return self._baseline.predict_proba(cells)[:, label]

    @cached_property
    def _baseline(self) -> Pipeline:
        table, linear = self.table, LogisticRegression(class_weight="balanced", tol=1e-3)
        rows = table.even_sample(BASELINE_ROWS, np.random.default_rng(0))
        model = make_pipeline(feature_encoder(table.schema, sparse=True), linear)
        # A rough fit will do, so its warnings of convergence and of tiny classes are no news.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return model.fit(table.cells.iloc[rows], table.labels[rows])
