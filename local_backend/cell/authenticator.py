"""The cell encoding's authenticator: the network and a forest vote on each row's class.

Alone, the network is sure of far more than a handful of rare rows can show.
"""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.preprocessing import MinMaxScaler
from torch import Tensor

from lito_icl.table import Table
from local_backend.cell.network import Network

FOREST_SHARE = 0.8  # of the vote
SMOOTHING = 0.04  # spread over the classes' probabilities, so that neither voter has a veto
MOST_TREES = 80
TREES_BY_CLASSES = 4000  # each node holds a number for each class, so many classes get fewer trees
FOREST_ROWS = 6000  # the most that it learns from


class Authenticator:
    """Takes each row twice: as cells, and as the network's tokens."""

    def __init__(self, network: Network, table: Table, tokens: Tensor, rng: np.random.Generator):
        classes, rows = len(table.class_counts), table.even_sample(FOREST_ROWS, rng)
        self.network, self.counts = network, np.bincount(table.labels[rows])
        self.schema = table.schema
        features = self._features(table.cells.to_numpy()[rows], tokens[network.tensor(rows)])
        # Trees work in float32, which is too coarse for timestamps until they are scaled.
        self.scaler = MinMaxScaler(clip=True).fit(features)
        forest = ExtraTreesClassifier(
            min(MOST_TREES, TREES_BY_CLASSES // classes),
            min_samples_leaf=2,
            max_features=0.6,
            random_state=int(rng.integers(2**31)),
        )
        self.trees = forest.fit(self.scaler.transform(features), table.labels[rows]).estimators_

    def logits(self, cells: np.ndarray, tokens: Tensor) -> np.ndarray:
        """[rows, classes], as if all classes were equally common."""
        network, floor = self.network, SMOOTHING / len(self.counts)
        attended = network.read(tokens).attend(network.questions[-1:])
        learned = network.label_logits(attended)[:, 0].softmax(1).cpu().numpy()
        scaled = np.ascontiguousarray(self.scaler.transform(self._features(cells, tokens)), "f4")
        # Asking through the forest takes several times as long on a small batch.
        odds = sum(t.predict_proba(scaled, check_input=False) for t in self.trees) / self.counts
        voted = odds / odds.sum(axis=1, keepdims=True)
        return FOREST_SHARE * np.log(voted + floor) + (1 - FOREST_SHARE) * np.log(learned + floor)

    def _features(self, cells: np.ndarray, tokens: Tensor) -> np.ndarray:
        """The Gaussian's class logits let a tree cut across several columns at once."""
        linear = self.network.gaussian.class_logits(self.network.scores_of(tokens))
        whole = self.schema.with_derived(self.schema.cells(cells))
        return np.hstack([whole, (linear - linear.mean(1, keepdim=True)).cpu().numpy()])
