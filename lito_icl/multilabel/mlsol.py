"""MLSOL: oversampling where labels are locally hard to learn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import RandomState
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from sklearn.utils.extmath import row_norms

from lito_icl.multilabel.inputs import check_between
from lito_icl.multilabel.neighbours import nearest_neighbours
from lito_icl.multilabel.oversampling import Oversampler, pick_one_per_row
from lito_icl.multilabel.sampler import NewRows

MAX_RATIO = 100
# How far towards the other parent each kind of cell passes on its minority value.
SAFE, BORDERLINE, RARE, OUTLIER = 0.5, 0.75, np.inf, -np.inf


@dataclass(eq=False, repr=False, kw_only=True)
class MLSOL(Oversampler):
    """New rows near those whose neighbours disagree with them (Liu and Tsoumakas, 2019).

    Parameters
    ----------
    k_neighbors : int, default=5
        How many nearest rows measure the disagreement and may be an anchor's partner.
    ratio : float, default=0.3
        New rows per input row, at most 100.
    step : {"feature", "row"}, default="feature"
        Draw the step towards the partner per feature, or once per row (best for embeddings).
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    weights_ : ndarray
        Per input row, its weight in the draw of anchors.
    """

    ratio: float = 0.3

    def _check_settings(self) -> None:
        super()._check_settings()
        check_between("ratio", self.ratio, 0, MAX_RATIO)

    def _new_rows(self, X: Any, Y: np.ndarray, rng: RandomState) -> NewRows:
        neighbours = nearest_neighbours(X, self.k_neighbors)
        minority_value = Y.mean(axis=0) <= 0.5
        is_minority = minority_value == Y
        disagreement = sum(Y[column] != Y for column in neighbours.T) / neighbours.shape[1]
        self.weights_ = _weights(disagreement, is_minority)

        anchors = np.empty(0, int)
        if total := self.weights_.sum():
            # Rounded first, as 0.29 * 100 is just under 29 in floating point.
            n_new = int(round(self.ratio * len(Y), 6))
            anchors = rng.choice(len(Y), size=n_new, p=self.weights_ / total)
        partners = pick_one_per_row(neighbours[anchors], rng)
        steps, features = self._interpolate(X, anchors, partners, rng)

        reach = _reach(disagreement, is_minority, neighbours)
        from_anchor = _relative_distance(features, X[anchors], X[partners])[:, None]
        takes_minority = (
            (is_minority[anchors] & is_minority[partners])
            | (from_anchor <= reach[anchors])
            | (1 - from_anchor <= reach[partners])
        )
        return NewRows(anchors, partners, steps, features, takes_minority == minority_value)


def _weights(disagreement: np.ndarray, is_minority: np.ndarray) -> np.ndarray:
    informative = disagreement * (is_minority & (disagreement < 1))
    totals = informative.sum(axis=0)
    return (informative / np.where(totals > 0, totals, 1)).sum(axis=1)


def _reach(disagreement: np.ndarray, is_minority: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Each cell's kind. A cell with the majority value passes nothing on, like an outlier."""
    reach = np.select(
        [~is_minority, disagreement < 0.3, disagreement < 0.7, disagreement < 1],
        [OUTLIER, SAFE, BORDERLINE, RARE],
        OUTLIER,
    )
    for cells in reach.T:
        cells[_promoted(cells, neighbours)] = BORDERLINE
    return reach


def _promoted(cells: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """A label's rare cells from which a chain of rare neighbours leads to a firmer cell."""
    rare, firm = np.flatnonzero(cells == RARE), np.flatnonzero(np.isfinite(cells))
    if not len(rare) or not len(firm):
        return rare[:0]
    edges = neighbours[rare].ravel(), rare.repeat(neighbours.shape[1])
    graph = sparse.csr_matrix((np.ones(len(edges[0])), edges), shape=(len(cells), len(cells)))
    return rare[np.isfinite(dijkstra(graph, indices=firm, min_only=True)[rare])]


def _relative_distance(new: Any, anchors: Any, partners: Any) -> np.ndarray:
    """0 for a row at its anchor, 1 at its partner, and 0.5 if the two coincide."""
    near, far = row_norms(new - anchors), row_norms(new - partners)
    return np.divide(near, near + far, out=np.full(len(near), 0.5), where=near + far > 0)
