"""The one neighbour search that all samplers share."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_distances_chunked
from sklearn.neighbors import NearestNeighbors

MEGABYTES_OF_DISTANCES = 32
# scikit-learn picks freely among tied rows. Asking for a few more settles most ties in one search.
SPARE_NEIGHBOURS = 4


def nearest_neighbours(X: Any, k: int) -> np.ndarray:
    """Each row's `k` nearest other rows, or all others if there are fewer; nearest first.

    Distances are Euclidean, and ties go to the lower index.
    """
    n_others = X.shape[0] - 1
    k = min(k, n_others)
    X = X.astype(np.float64)
    if not sparse.issparse(X):
        # Distances come from dot products, which a large offset such as a timestamp would swamp.
        X -= X[0].copy()
    n_found = min(k + SPARE_NEIGHBOURS, n_others)
    distances, indices = NearestNeighbors(n_neighbors=n_found).fit(X).kneighbors()
    nearest = np.take_along_axis(indices, np.lexsort((indices, distances)), axis=1)[:, :k]
    # A tie that runs past the spare neighbours may hide a lower index.
    if n_found < n_others and len(tied := np.flatnonzero(distances[:, k - 1] == distances[:, -1])):
        nearest[tied] = _lowest_index_first(X, tied, k)
    return nearest


def _lowest_index_first(X: Any, rows: np.ndarray, k: int) -> np.ndarray:
    def take_nearest(distances: np.ndarray, start: int) -> np.ndarray:
        chunk = np.arange(len(distances))
        distances[chunk, rows[start + chunk]] = np.inf
        nearest = np.empty((len(chunk), k), dtype=np.intp)
        for rank in range(k):
            nearest[:, rank] = distances.argmin(axis=1)
            distances[chunk, nearest[:, rank]] = np.inf
        return nearest

    chunks = pairwise_distances_chunked(
        X[rows], X, reduce_func=take_nearest, working_memory=MEGABYTES_OF_DISTANCES, squared=True
    )
    return np.vstack(list(chunks))
