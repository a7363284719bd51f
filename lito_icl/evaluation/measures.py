"""Scores of one classifier on one test fold, and intervals for their means over folds."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from sklearn.metrics import precision_recall_curve

F1, BALANCED, PRECISION, BRIER = "macro F1", "balanced accuracy", "average precision", "Brier score"
MEASURES = [F1, BALANCED, PRECISION, BRIER]
RECALLS = np.linspace(0.01, 1, 100)


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def decision_scores(truth: np.ndarray, guesses: np.ndarray) -> tuple[float, float]:
    """Macro F1 and balanced accuracy in percent, over the classes that occur in `truth`."""
    sizes = np.bincount(truth)
    hits, claims = (
        np.bincount(g, minlength=len(sizes)) for g in (truth[truth == guesses], guesses)
    )
    present = np.flatnonzero(sizes)
    hits, claims, sizes = hits[present], claims[present], sizes[present]
    return 100 * np.mean(2 * hits / (sizes + claims)), 100 * np.mean(hits / sizes)


def measure(
    truth: np.ndarray, guesses: np.ndarray, probabilities: np.ndarray, largest: int
) -> tuple[list[float], np.ndarray]:
    """`MEASURES` in percent, and the precision at `RECALLS`.

    Precision is averaged over all classes but the `largest`.
    """
    averages, curves = [], []
    for label in np.setdiff1d(truth, largest):
        precision, recall, _ = precision_recall_curve(truth == label, probabilities[:, label])
        averages.append(-np.diff(recall) @ precision[:-1])
        curves.append(precision[::-1][np.searchsorted(recall[::-1], RECALLS)])
    n_classes = probabilities.shape[1]
    errors = ((probabilities - np.eye(n_classes)[truth]) ** 2).sum(axis=1)
    brier = errors.mean() / (2 if n_classes == 2 else 1)  # scikit-learn's convention
    scores = [*decision_scores(truth, guesses), 100 * np.mean(averages), 100 * brier]
    return scores, 100 * np.mean(curves, axis=0)


def interval(values: np.ndarray, overlap: float, level: float = 0.95) -> Interval:
    """Nadeau and Bengio's corrected t interval; `overlap` is test rows over training rows.

    Folds share training rows, so more of them cannot shrink the variance below that share.
    """
    mean = float(np.mean(values))
    if len(values) < 2:
        return Interval(mean, np.nan, np.nan)
    error = np.sqrt((1 / len(values) + overlap) * np.var(values, ddof=1))
    reach = float(stats.t.ppf((1 + level) / 2, len(values) - 1) * error)
    return Interval(mean, mean - reach, mean + reach)
