"""Telling which drafts have something to teach."""

import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression

from lito_icl.sampling.strategies.base import Drafts
from lito_icl.table import Table
from lito_icl.table.features import feature_encoder

MOST_ROWS = 6000  # that it learns from
LEAST_LESSON = 0.1  # so that the typical rows of a class are still drawn


class Pupil:
    """A linear model of the real rows, which stands for the classifier that will be trained."""

    def __init__(self, table: Table) -> None:
        rows = table.even_sample(MOST_ROWS, np.random.default_rng(0))
        self.encoder = feature_encoder(table.schema, sparse=True)
        features = self.encoder.fit_transform(table.cells.iloc[rows])
        self.model = LogisticRegression(class_weight="balanced", tol=1e-3)
        # A rough fit will do, so its warnings of convergence and of tiny classes are no news.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            self.model.fit(features, table.labels[rows])

    def choose(self, n: int, drafts: Drafts, label: int, rng: np.random.Generator) -> Drafts:
        """At most `n` at random, favouring those that the judge is surer of than the pupil."""
        if len(drafts.cells) <= n:
            return drafts
        known = self.model.predict_proba(self.encoder.transform(drafts.cells))[:, label]
        lesson = (drafts.provenance.confidence.to_numpy() - known).clip(min=0) + LEAST_LESSON
        odds = lesson**2
        kept = rng.choice(len(odds), n, replace=False, p=odds / odds.sum())
        return Drafts(drafts.cells.iloc[kept], drafts.provenance.iloc[kept])
