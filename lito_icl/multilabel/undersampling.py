"""Samplers that remove rows whose labels are unlike their neighbours'."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from lito_icl.errors import warn
from lito_icl.multilabel.inputs import check_between, check_choice, check_count
from lito_icl.multilabel.measures import majority_labels, mean_ir, minority_labels, scumble
from lito_icl.multilabel.neighbours import nearest_neighbours
from lito_icl.multilabel.sampler import MultiLabelSampler, NewRows


class Undersampler(MultiLabelSampler):
    """Removes rows and adds none."""

    def _resample(self, X: Any, Y: np.ndarray) -> tuple[np.ndarray, NewRows]:
        removed = self._rows_to_remove(X, Y)
        name, vanished = type(self).__name__, _vanishing_labels(Y, removed)
        if not Y[~removed].any():
            raise ValueError(f"{name} would remove every labelled row. Raise its threshold.")
        if vanished.any():
            warn(
                f"{name} removed every row of label column(s) {np.flatnonzero(vanished).tolist()}."
            )
        if removed.mean() > 0.5:
            warn(f"{name} removed {removed.sum()} of {len(Y)} rows. A higher threshold keeps more.")
        none = np.empty(0, int)
        return np.flatnonzero(~removed), NewRows(none, none, none, X[:0], Y[:0])

    @abstractmethod
    def _rows_to_remove(self, X: Any, Y: np.ndarray) -> np.ndarray: ...


@dataclass(eq=False, repr=False, kw_only=True)
class MLeNN(Undersampler):
    """Edited nearest neighbours for label sets (Charte et al., 2014).

    Removes a row without a minority label when at least half its neighbours have unlike labels.
    A label that would lose all its rows keeps them all.

    Parameters
    ----------
    k_neighbors : int, default=3
    threshold : float, default=0.75
        Label sets A and B are unlike when |A xor B| / (|A| + |B|) is above this.
    """

    k_neighbors: int = 3
    threshold: float = 0.75

    def _check_settings(self) -> None:
        check_count("k_neighbors", self.k_neighbors)
        check_between("threshold", self.threshold, 0, 1)

    def _rows_to_remove(self, X: Any, Y: np.ndarray) -> np.ndarray:
        sizes = Y.sum(axis=1)
        unlike = [
            (Y ^ Y[rows]).sum(axis=1) / (sizes + sizes[rows]).clip(min=1) > self.threshold
            for rows in nearest_neighbours(X, self.k_neighbors).T
        ]
        return _sparing_rare_labels(Y, np.mean(unlike, axis=0) >= 0.5)


@dataclass(eq=False, repr=False, kw_only=True)
class MLTL(Undersampler):
    """Multi-label Tomek links (Pereira et al., 2020).

    Removes a row when its nearest neighbour has unlike labels.

    Parameters
    ----------
    mode : {"undersampling", "cleaning"}, default="undersampling"
        Consider the rows with a majority label, or all rows (meant to follow MLSMOTE).
    threshold : float or "auto", default="auto"
        Label sets A and B are unlike when |A xor B| / |A or B| is above this. "auto" takes 0.5,
        0.3 or 0.15, lower for a higher MeanIR, and always 0.5 when SCUMBLE is above 0.3.
    spare_minority : bool, default=True
        Keep the rows with a minority label, and all rows of a label that would lose them all.
        False is the published rule, which can make the imbalance worse.

    Attributes
    ----------
    threshold_ : float
        The threshold that was used.
    """

    mode: str = "undersampling"
    threshold: float | str = "auto"
    spare_minority: bool = True

    def _check_settings(self) -> None:
        check_choice("mode", self.mode, "undersampling", "cleaning")
        if self.threshold != "auto":
            check_between("threshold", self.threshold, 0, 1)

    def _rows_to_remove(self, X: Any, Y: np.ndarray) -> np.ndarray:
        self.threshold_ = _threshold_for(Y) if self.threshold == "auto" else float(self.threshold)
        nearest = Y[nearest_neighbours(X, 1)[:, 0]]
        distance = (Y ^ nearest).sum(axis=1) / (Y | nearest).sum(axis=1).clip(min=1)
        removed = distance > self.threshold_
        if self.mode == "undersampling":
            removed &= Y[:, majority_labels(Y)].any(axis=1)
        return _sparing_rare_labels(Y, removed) if self.spare_minority else removed


def _threshold_for(Y: np.ndarray) -> float:
    balance = mean_ir(Y) ** -0.5
    if balance > 0.5 or scumble(Y) > 0.3:
        return 0.5
    return 0.3 if balance > 0.3 else 0.15


def _sparing_rare_labels(Y: np.ndarray, removed: np.ndarray) -> np.ndarray:
    removed = removed & ~Y[:, minority_labels(Y)].any(axis=1)
    return removed & ~Y[:, _vanishing_labels(Y, removed)].any(axis=1)


def _vanishing_labels(Y: np.ndarray, removed: np.ndarray) -> np.ndarray:
    return Y.any(axis=0) & ~Y[~removed].any(axis=0)
