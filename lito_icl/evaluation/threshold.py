"""The baseline that adds no rows and moves the decision threshold instead."""

import numpy as np

from lito_icl.evaluation.measures import decision_scores

POWERS = np.linspace(0, 3, 61)


def tune_weights(counts: np.ndarray, truth: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """Factors for the class probabilities that maximise F1 plus balanced accuracy out of fold.

    They are a power of each class's rarity: one number to tune, however many classes there are.
    With two classes it is a threshold.
    """
    rarity = counts.sum() / counts
    if not len(truth):
        return rarity
    scores = np.array(
        [sum(decision_scores(truth, (held_out * rarity**power).argmax(axis=1))) for power in POWERS]
    )
    best = POWERS[scores == scores.max()]
    return rarity ** best[len(best) // 2]
