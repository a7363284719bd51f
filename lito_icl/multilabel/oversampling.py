"""Samplers that add rows between a row and one of its neighbours."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import RandomState
from scipy import sparse
from sklearn.utils import check_random_state

from lito_icl.multilabel.inputs import check_choice, check_count
from lito_icl.multilabel.measures import minority_labels
from lito_icl.multilabel.neighbours import nearest_neighbours
from lito_icl.multilabel.sampler import MultiLabelSampler, NewRows
from lito_icl.table.logic.one_hots import learn_one_hots


@dataclass(eq=False, repr=False, kw_only=True)
class Oversampler(MultiLabelSampler):
    """Keeps every row and interpolates new ones."""

    k_neighbors: int = 5
    step: str = "feature"
    random_state: Any = 0

    def _check_settings(self) -> None:
        check_count("k_neighbors", self.k_neighbors)
        check_choice("step", self.step, "feature", "row")

    def _resample(self, X: Any, Y: np.ndarray) -> tuple[np.ndarray, NewRows]:
        new = self._new_rows(X, Y, check_random_state(self.random_state))
        self.steps_ = new.steps
        return np.arange(len(Y)), new

    def __getstate__(self) -> dict[str, Any]:
        """A pickle gets shipped, and sparse steps show which words or items real rows have."""
        return {name: v for name, v in super().__getstate__().items() if name != "steps_"}

    @abstractmethod
    def _new_rows(self, X: Any, Y: np.ndarray, rng: RandomState) -> NewRows: ...

    def _interpolate(
        self, X: Any, anchors: np.ndarray, partners: np.ndarray, rng: RandomState
    ) -> tuple[Any, Any]:
        """Random steps from the anchors towards their partners, and the points they reach."""
        start = X[anchors].astype(np.float64)
        gap = X[partners] - start
        if self.step == "row":
            steps = rng.random_sample((len(anchors), 1))
        elif sparse.issparse(X):
            steps = gap.copy()
            steps.data = rng.random_sample(gap.nnz)
        else:
            steps = rng.random_sample(gap.shape)
        taken = _whole_groups(X, gap, steps, rng)
        reached = start + (gap.multiply(taken) if sparse.issparse(X) else gap * taken)
        return steps if self.step == "row" else taken, reached


class BagOversampler(Oversampler):
    """Interpolates within each minority label's bag: the rows that carry it."""

    def _new_rows(self, X: Any, Y: np.ndarray, rng: RandomState) -> NewRows:
        anchors, partners, labels = [np.empty(0, int)], [np.empty(0, int)], [Y[:0]]
        for bag in minority_bags(Y):
            members = self._anchors_in_bag(len(bag), Y, rng)
            neighbours = bag[nearest_neighbours(X[bag], self.k_neighbors)[members]]
            anchors.append(bag[members])
            partners.append(pick_one_per_row(neighbours, rng))
            labels.append(self._new_labels(Y[bag[members]], Y[neighbours]))
        parents = np.concatenate(anchors), np.concatenate(partners)
        steps, features = self._interpolate(X, *parents, rng)
        return NewRows(*parents, steps, features, np.vstack(labels))

    @abstractmethod
    def _anchors_in_bag(self, size: int, Y: np.ndarray, rng: RandomState) -> np.ndarray: ...

    @abstractmethod
    def _new_labels(self, of_anchors: np.ndarray, of_neighbours: np.ndarray) -> np.ndarray: ...


class PerLabelSMOTE(BagOversampler):
    """SMOTE within each minority label, until it has as many rows as the average label.

    A new row copies its anchor's labels. A label with one row has no partner and is skipped.

    Parameters
    ----------
    k_neighbors : int, default=5
        How many of the anchor's nearest rows with the same label may be its partner.
    step : {"feature", "row"}, default="feature"
        Draw the step towards the partner per feature, or once per row (best for embeddings).
    random_state : int, RandomState or None, default=0
    """

    def _anchors_in_bag(self, size: int, Y: np.ndarray, rng: RandomState) -> np.ndarray:
        average = -(-Y.sum() // Y.any(axis=0).sum())
        return np.resize(rng.permutation(size), average - size)

    def _new_labels(self, of_anchors: np.ndarray, of_neighbours: np.ndarray) -> np.ndarray:
        return of_anchors


@dataclass(eq=False, repr=False, kw_only=True)
class MLSMOTE(BagOversampler):
    """One new row for each row of each minority label, labelled by a vote (Charte et al., 2015).

    A label with one row has no partner and is skipped.

    Parameters
    ----------
    k_neighbors : int, default=5
        How many of the anchor's nearest rows with the same label vote and may be its partner.
    labels : {"ranking", "union", "intersection"}, default="ranking"
        Keep the labels of more than half, of any, or of all of the anchor and its neighbours.
    step : {"feature", "row"}, default="feature"
        Draw the step towards the partner per feature, or once per row (best for embeddings).
    random_state : int, RandomState or None, default=0
    """

    labels: str = "ranking"

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice("labels", self.labels, "ranking", "union", "intersection")

    def _anchors_in_bag(self, size: int, Y: np.ndarray, rng: RandomState) -> np.ndarray:
        return np.arange(size)

    def _new_labels(self, of_anchors: np.ndarray, of_neighbours: np.ndarray) -> np.ndarray:
        voters = 1 + of_neighbours.shape[1]
        needed = {"ranking": voters // 2 + 1, "union": 1, "intersection": voters}[self.labels]
        return of_anchors + of_neighbours.sum(axis=1) >= needed


def _whole_groups(X: Any, gap: Any, steps: Any, rng: RandomState) -> Any:
    """The steps, with each one-hot group taken whole from one parent."""
    groups = np.full(X.shape[1], -1)
    for i, one_hot in enumerate(learn_one_hots(X.tocsc() if sparse.issparse(X) else X)):
        groups[list(one_hot.columns)] = i
    if groups.max() < 0:
        return steps
    shape = gap.shape[0], groups.max() + 1
    is_per_row = steps.shape != gap.shape
    from_partner = np.broadcast_to(steps if is_per_row else rng.random_sample(shape), shape) > 0.5
    if not sparse.issparse(X):
        return np.where(groups < 0, steps, from_partner[:, groups])
    taken, cells = gap.copy(), gap.tocoo()
    own = steps[cells.row, 0] if is_per_row else steps.data
    taken.data = np.where(groups[cells.col] < 0, own, from_partner[cells.row, groups[cells.col]])
    return taken


def pick_one_per_row(options: np.ndarray, rng: RandomState) -> np.ndarray:
    return options[np.arange(len(options)), rng.randint(options.shape[1], size=len(options))]


def minority_bags(Y: np.ndarray) -> list[np.ndarray]:
    """The rows of each minority label that has at least two."""
    return [np.flatnonzero(column) for column in Y.T[minority_labels(Y)] if column.sum() > 1]
