"""Quick, deterministic backends that stand in for a language model."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from lito_icl.backend import Answer
from lito_icl.table import Number


class QuickBackend(BaseEstimator):
    """Draws each cell from the class's real values, and judges by naive Bayes over bins."""

    def fit(self, table, job):
        return QuickModel(table)


class QuickModel:
    patience = 200

    def __init__(self, table):
        self.table, self.schema = table, table.schema
        self.cells = table.cells.to_numpy()
        self.edges = [np.nanquantile(column, np.linspace(0, 1, 7)[:-1]) for column in self.cells.T]
        counts = np.full((len(table.class_counts), len(self.edges), 8), 0.5)
        np.add.at(counts, (table.labels[:, None], range(len(self.edges)), self.bins(self.cells)), 1)
        self.scores = np.log(counts / counts.sum(axis=2, keepdims=True))

    def bins(self, cells):
        bins = [np.searchsorted(e, c, "right") for e, c in zip(self.edges, cells.T, strict=True)]
        return np.where(np.isnan(cells), 7, np.column_stack(bins))

    def generate(self, label, n, seed):
        rng, real = np.random.default_rng(seed), self.cells[self.table.labels == label]
        cells = np.empty((n, real.shape[1]))
        for i, column in enumerate(self.schema.columns):
            cells[:, i] = rng.choice(real[:, i], n)
            if isinstance(column, Number):
                noise = rng.normal(0, (column.high - column.low) / 30, n)
                cells[:, i] = column.snap(cells[:, i] + noise)
        return Answer(self.schema.cells(cells))

    def impute(self, rows, mask, label, seed):
        drawn = self.generate(label, len(rows), seed).rows
        return Answer(self.schema.cells(np.where(mask, drawn, rows), rows.index))

    def cell_scores(self, rows):
        return self.scores[:, range(rows.shape[1]), self.bins(rows.to_numpy())]

    def predict_proba(self, rows, seed):
        scores = self.cell_scores(rows).sum(axis=2).T
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return Answer(pd.DataFrame(odds / odds.sum(axis=1, keepdims=True), index=rows.index))

    def importance(self, rows, seed):
        return Answer(self.schema.cells(self.cell_scores(rows).std(axis=0), rows.index))
