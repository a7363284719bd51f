"""What is added to the authenticator's class logits, which decides who gets the unclear rows.

It is set from probe drafts, whose logits are [classes, drafts of that class, classes].
"""

import numpy as np

HALF_DOUBT_AT = 8  # real rows outside the largest class
PROBE_DRAFTS = 200  # of each class
LEAST_PASSING = 0.1
ROUNDS = 30


def class_bias(probes: np.ndarray, class_counts: np.ndarray) -> np.ndarray:
    """The fewer the rare rows, the more of a doubt goes to the largest class, up to its lead.

    New rows in the wrong place would blur a classifier's ranking.
    """
    largest, rest = class_counts.max(), class_counts.sum() - class_counts.max()
    head_start = np.log(max(1, largest / rest)) * HALF_DOUBT_AT / (HALF_DOUBT_AT + rest)
    prior = (head_start * (class_counts == largest)).astype(probes.dtype)
    return prior + _least_raise(probes + prior)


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
