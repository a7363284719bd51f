"""How much it takes to believe a relation.

Evidence is in nats: minus the log of the chance that unrelated columns would show the same.
It must bear on all that a relation claims. Two columns that are zero together in most rows have
ample evidence for that, and none about their other values.
"""

import math
from typing import Any

import numpy as np
from scipy.special import bdtrc, gammaln

EVIDENCE = 10.0  # beyond the log of the number of relations tried
MIN_SUPPORT = 10  # rows
SUSPECT = 0.001  # the chance below which a class has more than its share of exceptions


def threshold(width: int, columns: int = 2) -> float:
    """For a relation among so many of a table's columns."""
    return EVIDENCE + columns * math.log(width)


def all_within(chosen: Any, some: Any, n: int) -> Any:
    """The evidence in `chosen` of `n` rows all lying among a given `some`."""
    return gammaln(n + 1) - gammaln(n - chosen + 1) - gammaln(some + 1) + gammaln(some - chosen + 1)


def marks_a_class(exceptions: np.ndarray, labels: np.ndarray) -> bool:
    """Whether breaking a relation is a trait of some class, as a wrong total may be of fraud."""
    sizes = np.bincount(labels)
    counts = np.bincount(labels[exceptions], minlength=len(sizes))
    chances = bdtrc(counts - 1, counts.sum(), sizes / len(labels))
    return bool((chances < SUSPECT).any())


def unusual(values: np.ndarray) -> np.ndarray:
    """The rows with a value other than the commonest."""
    present = ~np.isnan(values)
    distinct, counts = np.unique(values[present], return_counts=True)
    return present & (values != distinct[counts.argmax()]) if len(distinct) else present
