"""What is added to the authenticator's class logits, which decides who gets the unclear rows.

It is set from probe drafts, whose logits are [classes, drafts of that class, classes].
"""

import numpy as np

PROBE_DRAFTS = 200  # of each class
# The share of the log class sizes that counts: with two classes, and by confusion with more.
KEPT_OF_TWO, KEPT_OF_MORE = 0.15, {0.2: 0.0, 0.45: 1.0}
LEAST_PASSING = 0.1
ROUNDS = 30


def class_bias(probes: np.ndarray, class_counts: np.ndarray) -> np.ndarray:
    """Of two classes, the larger gets a toss-up. Among more, size counts where rare ones overlap.

    Filling one of those would blur the others, and cost a classifier its ranking of them.
    """
    kept = KEPT_OF_TWO
    if len(probes) > 2:
        confusion = _confusion(probes, class_counts)
        kept = float(np.interp(confusion, list(KEPT_OF_MORE), list(KEPT_OF_MORE.values())))
    prior = (kept * np.log(class_counts)).astype(probes.dtype)
    return prior + _least_raise(probes + prior)


def _confusion(probes: np.ndarray, class_counts: np.ndarray) -> float:
    """How often a rare class's draft is taken for another rare class."""
    named, classes, largest = probes.argmax(2), np.arange(len(probes)), class_counts.argmax()
    confused = ((named != classes[:, None]) & (named != largest)).mean(1)
    return float(np.average(confused, weights=class_counts * (classes != largest)))


def _least_raise(probes: np.ndarray) -> np.ndarray:
    """What lets some drafts pass of a class that is the likeliest nowhere; mostly zeros."""
    classes = len(probes)
    passing = min(LEAST_PASSING, 0.5 / classes)  # identical classes could all reach 1 / classes
    is_own = np.eye(classes, dtype=bool)[:, None]
    own, rivals = probes.diagonal(axis1=0, axis2=2).T, np.where(is_own, -np.inf, probes)
    raised = np.zeros(classes, probes.dtype)
    for _ in range(ROUNDS):  # raising one class takes drafts from another
        deficits = (rivals + raised).max(2) - own
        raised = np.maximum(raised, np.quantile(deficits, passing, axis=1) + 0.01)  # ties fail
    return raised
