"""The cell encoding's authenticator: the network, the Gaussian and a forest vote on the class.

Alone, the network is sure of far more than a handful of rare rows can show.
"""

import numpy as np
import torch
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from torch import Tensor

from lito_icl.table import Table
from local_backend.cell.network import Network

VOTES = {"network": 1 / 6, "gaussian": 1 / 6, "forest": 2 / 3}
DOUBT = 0.04  # shared among the classes' probabilities, so that no voter has a veto
PRIOR_KEPT = 0.15  # of the log class sizes: a toss-up goes to the larger class
TREES = 40
FOREST_ROWS = 6000  # the most that it learns from, with an equal allowance for each class

TRIAL_DRAFTS = 200  # of each class
LEAST_PASSING = 0.1
BIAS_ROUNDS = 30


class Judge:
    def __init__(self, network: Network, table: Table, rng: np.random.Generator) -> None:
        self.network, self.forest = network, Forest(table, rng)
        self.bias = network.tensor(PRIOR_KEPT * np.log(table.class_counts, dtype=np.float32))

    def logits(self, cells: np.ndarray, tokens: Tensor) -> Tensor:
        """[rows, classes], for rows given both as cells and as tokens."""
        network = self.network
        attended = network.read(tokens).attend(network.questions[-1:])
        chances = {
            "network": network.label_logits(attended)[:, 0].softmax(1),
            "gaussian": network.gaussian.class_logits(network.scores_of(tokens)).softmax(1),
            "forest": network.tensor(self.forest.chances(cells)),
        }
        doubt = DOUBT / len(self.bias)
        return sum((VOTES[name] * (chances[name] + doubt).log() for name in VOTES), self.bias)

    def give_every_class_a_chance(self, trials: Tensor) -> None:
        """Where classes overlap heavily, one may be the likeliest nowhere: raise it.

        `trials` holds logits: [classes, drafts of that class, classes].
        """
        classes = len(trials)
        passing = min(LEAST_PASSING, 0.5 / classes)  # identical classes could all reach 1 / classes
        is_own = torch.eye(classes, dtype=torch.bool, device=trials.device)[:, None]
        own, rivals = trials.diagonal(dim1=0, dim2=2).T, trials.masked_fill(is_own, -torch.inf)
        raised = trials.new_zeros(classes)
        for _ in range(BIAS_ROUNDS):  # raising one class takes drafts from another
            deficits = (rivals + raised).amax(2) - own
            raised = raised.maximum(deficits.quantile(passing, dim=1) + 0.01)  # a tie does not pass
        self.bias = self.bias + raised


class Forest:
    """Extremely randomised trees, which find the sharp edges that the other two blur."""

    def __init__(self, table: Table, rng: np.random.Generator) -> None:
        self.counts = table.class_counts.clip(max=FOREST_ROWS // len(table.class_counts))
        rows = np.concatenate(
            [
                rng.choice(np.flatnonzero(table.labels == label), count, replace=False)
                for label, count in enumerate(self.counts)
            ]
        )
        trees = ExtraTreesClassifier(
            TREES,
            min_samples_leaf=2,
            max_features=0.6,
            random_state=int(rng.integers(2**31)),
            n_jobs=1,  # votes summed in another order would round differently
        )
        # Trees work in float32, which is too coarse for timestamps until they are scaled.
        self.model = make_pipeline(MinMaxScaler(clip=True), trees)
        self.model.fit(table.cells.to_numpy()[rows], table.labels[rows])

    def chances(self, cells: np.ndarray) -> np.ndarray:
        """Class probabilities, as if all classes were equally common."""
        odds = self.model.predict_proba(cells) / self.counts + 1e-3 / self.counts.sum()
        return (odds / odds.sum(axis=1, keepdims=True)).astype(np.float32)
