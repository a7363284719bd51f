"""How far a draft leans from its class's mean towards its anchor, one real row of the class.

Leaning gives a class any shape, and lets drafts range beyond its few real rows. In a column that
says nothing of the class, it would only fatten the tails.
"""

import numpy as np

from local_backend.cell.vocabulary import Tokens

HALF_WEIGHT_AT = 4  # chi-square with two degrees of freedom, which chance exceeds one time in seven


def anchor_weights(vocabulary: list[Tokens], tokens: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """[classes, columns], from 0 to 1: how surely the class differs there, in centre or spread."""
    counts = np.bincount(labels)
    evidence = np.zeros((len(counts), len(vocabulary)), np.float32)
    for i, column in enumerate(vocabulary):
        scores = column.scores[tokens[:, i]]
        for values in scores, np.abs(scores - scores.mean()):
            excess = np.bincount(labels, values - values.mean())
            evidence[:, i] += excess**2 / (
                counts * (1 - counts / len(labels)) * values.var() + 1e-9
            )
    return evidence / (evidence + HALF_WEIGHT_AT)
