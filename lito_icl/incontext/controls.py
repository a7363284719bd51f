"""Real rows hidden among the drafts, which show whether the authenticator is any good."""

import math
from collections.abc import Sequence

import numpy as np

DRAFTS_FOR_EACH = 8
MOST_OF_A_CLASS = 20  # in one call
SPARED = 5  # a request gives up one in so many of a class's examples, at most


def choose_controls(
    pools: Sequence[np.ndarray], drafts: int, requests: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of some real rows of each pool, and an order for the drafts and then those."""
    wanted = min(math.ceil(drafts / DRAFTS_FOR_EACH / len(pools)), MOST_OF_A_CLASS)
    chosen = [rng.permutation(p)[: min(wanted, requests * (len(p) // SPARED))] for p in pools]
    # Each class's controls are spread evenly, so that no request holds most of them.
    places = [drafts * (np.arange(len(c)) + rng.random(len(c))) / max(1, len(c)) for c in chosen]
    return np.concatenate(chosen), np.argsort(np.concatenate([np.arange(drafts) + 0.5, *places]))
