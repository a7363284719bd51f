"""How well the probability of any rare class serves a reviewer: its order, and its size."""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

EDGES = np.array([0, 1, 3, 10, 30, 60, 100])  # percent
BINS = [f"{low} to {high}" for low, high in itertools.pairwise(EDGES)]


@dataclass(frozen=True)
class Suspicion:
    """What is kept of one classifier's probabilities on one test fold."""

    rows: int
    ranks: np.ndarray  # of the rare rows, from 0 for the most suspect row
    bins: pd.DataFrame  # by probability: the rows, and the rare ones predicted and observed

    @classmethod
    def of(cls, is_rare: np.ndarray, probability: np.ndarray) -> Self:
        ties = np.random.default_rng(0).random(len(is_rare))  # files are often sorted by class
        ranks = np.flatnonzero(is_rare[np.lexsort([ties, -probability])])
        at = np.digitize(100 * probability, EDGES[1:-1])
        sums = {"rows": None, "predicted": probability, "observed": is_rare}
        bins = {name: np.bincount(at, weights, len(BINS)) for name, weights in sums.items()}
        return cls(len(is_rare), ranks, pd.DataFrame(bins, pd.Index(BINS, name="probability")))

    def review(self, share: float) -> dict[str, float]:
        """Reviewing a share of the rows, most suspect first. The last one counts in part."""
        found = (share * self.rows - self.ranks).clip(0, 1).sum()
        return {"reviewed": share * self.rows, "found": found, "rare": len(self.ranks)}
