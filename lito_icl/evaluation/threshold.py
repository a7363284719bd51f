"""The baseline that adds no rows and moves the decision threshold instead."""

from typing import Any

import numpy as np

from lito_icl.evaluation.fold import Fold
from lito_icl.evaluation.measures import decision_scores
from lito_icl.evaluation.splits import stratified

INNER_FOLDS = 3
POWERS = np.linspace(0, 3, 61)


def tune_weights(fold: Fold, classifier: Any, groups: np.ndarray | None) -> np.ndarray:
    """Factors for the class probabilities that maximise F1 plus balanced accuracy out of fold.

    They are a power of each class's rarity: one number to tune, however many classes there are.
    With two classes it is a threshold.
    """
    real = fold.real
    rarity = len(real) / np.bincount(real.labels)
    truths, probabilities = [], []
    for train, test in stratified(real.labels, groups, INNER_FOLDS, fold.seed):
        if len(test) and len(set(real.labels[train])) == len(rarity):
            truths.append(real.labels[test])
            probabilities.append(fold.probabilities(fold.fit(classifier, real[train]), real[test]))
    if not truths:
        return rarity
    truth, predicted = np.concatenate(truths), np.concatenate(probabilities)
    scores = np.array(
        [
            sum(decision_scores(truth, (predicted * rarity**power).argmax(axis=1)))
            for power in POWERS
        ]
    )
    best = POWERS[scores == scores.max()]
    return rarity ** best[len(best) // 2]
