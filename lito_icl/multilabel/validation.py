"""Validation rows: how they are chosen, how they score a model and how they set thresholds."""

import numpy as np
from numpy.random import RandomState
from scipy.special import expit
from sklearn.metrics import average_precision_score

LOG_ODDS = np.linspace(-7, 7, 141)
# A unit of log odds must gain this over the root of the positives: about a standard error of F1.
CAUTION = 0.5


def validation_mask(
    Y: np.ndarray, groups: np.ndarray, fraction: float, rng: RandomState
) -> np.ndarray:
    """Hold out about `fraction` of each label, rarest first (iterative stratification).

    Rows with the same group number stay together, and every label keeps a training row.
    """
    carried = np.zeros((groups.max() + 1, Y.shape[1]), dtype=bool)
    rows, labels = np.nonzero(Y)
    carried[groups[rows], labels] = True
    held, placed = np.zeros((2, len(carried)), dtype=bool)
    for members in [*carried.T[np.argsort(carried.sum(axis=0), kind="stable")], ~carried.any(1)]:
        wanted = int(fraction * members.sum() + 0.5) - held[members].sum()
        free = rng.permutation(np.flatnonzero(members & ~placed))
        held[free[: max(wanted, 0)]] = True
        placed |= members
        if held[members].all():
            held[np.flatnonzero(members)[:1]] = False
    return held[groups]


def macro_average_precision(Y: np.ndarray, scores: np.ndarray) -> float:
    """Average precision, averaged over the labels that occur in `Y`."""
    present = np.flatnonzero(Y.any(axis=0))
    return float(np.mean([average_precision_score(Y[:, i], scores[:, i]) for i in present]))


def tune_thresholds(
    Y: np.ndarray, probabilities: np.ndarray, caution: float = CAUTION
) -> np.ndarray:
    """Per label, a cut for a high F1; 0.5 for a label that does not occur in `Y`.

    A label's best cut overfits its few rows. So one cut for all labels moves from 0.5, and each
    label's own from there, only as far as the gain in F1 outweighs the noise in that F1.
    """
    present = np.flatnonzero(Y.any(axis=0))
    thresholds = np.full(Y.shape[1], 0.5)
    Y, probabilities = Y[:, present], probabilities[:, present]
    counts = Y.sum(axis=0)
    flagged = (probabilities > cut for cut in expit(LOG_ODDS))
    f1 = np.column_stack([2 * (f & Y).sum(axis=0) / (f.sum(axis=0) + counts) for f in flagged])

    def best_move(start: float, scores: np.ndarray, n_positives: int) -> float:
        cost = caution * abs(LOG_ODDS - start) / np.sqrt(n_positives)
        return LOG_ODDS[np.argmax(scores - cost)]

    shared = best_move(0, f1.mean(axis=0), counts.sum())
    own = [best_move(shared, scores, count) for scores, count in zip(f1, counts, strict=True)]
    thresholds[present] = expit(own)
    return thresholds
