"""The cell encoding's authenticator: trees, a linear model and the network vote on a row's class.

Each errs in its own way on a handful of rare rows, so together they rank better than any one.
"""

import warnings

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from lito_icl.table import Table
from local_backend.cell.features import Encoder, Features
from local_backend.cell.network import Network
from local_backend.cell.vocabulary import Tokens

VOTES = {"trees": 6, "linear": 2, "network": 1}
TREES = {"n_estimators": 50, "min_samples_leaf": 2, "max_features": 0.5, "criterion": "entropy"}
LOOSE = 30  # C of the linear model that guides the trees; the one that votes keeps the usual 1
MOST_ROWS = 6000  # that the trees and linear models learn from
MOST_TREES_BY_CLASSES = 4000  # each node holds a number for each class


class Authenticator:
    """Takes each row twice: as cells, and as the network's tokens."""

    def __init__(self, network: Network, vocabulary: list[Tokens], table: Table, tokens: Tensor):
        rows = table.even_sample(MOST_ROWS, np.random.default_rng(0))
        cells, labels = table.cells.to_numpy()[rows], table.labels[rows]
        tokens = tokens[network.tensor(rows)]
        self.network, self.counts = network, np.bincount(labels)
        self.encode = Encoder(table.schema, vocabulary, cells)
        features = self.encode(cells, tokens.cpu().numpy())
        self.linear = _Linear(features.with_levels(features.ranks), labels, 1)
        self.guide = _Linear(features.with_levels(features.values), labels, LOOSE)
        forest = ExtraTreesClassifier(**TREES, random_state=0)
        forest.n_estimators = min(forest.n_estimators, MOST_TREES_BY_CLASSES // len(self.counts))
        self.trees = forest.fit(self._for_trees(features, tokens), labels).estimators_

    def logits(self, cells: np.ndarray, tokens: Tensor) -> np.ndarray:
        """[rows, classes], as if all classes were equally common."""
        network, features = self.network, self.encode(cells, tokens.cpu().numpy())
        attended = network.read(tokens).attend(network.questions[-1:])
        matrix = self._for_trees(features, tokens)
        # Asking through the forest takes several times as long on a small batch.
        odds = sum(tree.tree_.predict(matrix) for tree in self.trees) / self.counts
        undecided = 1 / len(self.trees) / len(self.counts)  # one more tree, so they have no veto
        logits = {
            "trees": np.log(odds / odds.sum(1, keepdims=True) + undecided),
            "linear": self.linear.logits(features.with_levels(features.ranks)),
            "network": network.label_logits(attended)[:, 0].cpu().numpy(),
        }
        return sum(VOTES[voter] * logits[voter] for voter in VOTES) / np.sum([*VOTES.values()])

    def _for_trees(self, features: Features, tokens: Tensor) -> np.ndarray:
        """Two linear models' verdicts let a tree cut across several columns at once."""
        network = self.network
        gaussian = network.gaussian.class_logits(network.scores_of(tokens)).cpu().numpy()
        verdicts = gaussian, self.guide.logits(features.with_levels(features.values))
        skipped = int(len(self.counts) == 2)  # the first of two classes mirrors the second
        centred = (v[:, skipped:] - v.mean(1, keepdims=True) for v in verdicts)
        return np.hstack([features.values + features.ranks, features.codes, *centred], dtype="f4")


class _Linear:
    """A logistic regression that weighs classes by the root of their size, as the network does."""

    def __init__(self, matrix: np.ndarray, labels: np.ndarray, looseness: float) -> None:
        counts = np.bincount(labels)
        weights = np.sqrt(np.sort(counts)[-2] / counts)
        # A rough fit will do, so its warnings of convergence and of tiny classes are no news.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            model = LogisticRegression(C=looseness, tol=1e-3).fit(matrix, labels, weights[labels])
        first = (len(counts) - len(model.coef_), 0)  # of two classes, one has no row
        self.slopes = np.pad(model.coef_, (first, (0, 0))).T
        self.intercepts = np.pad(model.intercept_, first) - np.log(weights * counts)

    def logits(self, matrix: np.ndarray) -> np.ndarray:
        return matrix @ self.slopes + self.intercepts
