"""What all multi-label samplers share: checks on the way in, containers and provenance out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_object_dtype
from scipy import sparse
from sklearn.base import BaseEstimator

from lito_icl.errors import warn
from lito_icl.multilabel.inputs import check_features, check_labels
from lito_icl.multilabel.measures import imbalance_summary
from lito_icl.table.native import to_pandas


@dataclass
class NewRows:
    """Synthetic rows: features = anchor + steps * (partner - anchor)."""

    anchors: np.ndarray
    partners: np.ndarray
    steps: Any
    features: Any
    labels: np.ndarray


class MultiLabelSampler(BaseEstimator, ABC):
    """Base of the multi-label samplers. imbalanced-learn's own base refuses multi-label targets.

    Attributes
    ----------
    provenance_ : DataFrame
        Per output row: `synthetic`; `source`, the position in the input of the row itself or of
        its anchor; and `partner`, the position of its other parent (-1 for a real row).
    steps_ : array or sparse matrix
        Oversamplers only. Per synthetic row, how far it lies from its anchor towards its partner:
        one column, or one per feature. A pickle leaves it out, since for sparse input it shows
        which features real rows have.
    summary_ : DataFrame
        The imbalance measures before and after.
    """

    def fit_resample(self, X: Any, Y: Any) -> tuple[Any, Any]:
        """Resample numeric features `X` and their 0/1 label columns `Y`.

        Both come back in the container and dtypes they came in, with the real rows first,
        unchanged and in order. Frames get a fresh index.
        """
        self._check_settings()
        features = check_features(X)
        labels = check_labels(Y, features.shape[0])
        if len(labels) < 2:
            raise ValueError("Resampling needs at least 2 rows, but X has 1 sample.")
        kept, new = self._resample(features, labels)
        if len(kept) == len(labels) and not len(new.anchors):
            warn(f"{type(self).__name__} found no row to add or remove, so the data is unchanged.")
        partners = np.concatenate([np.full(len(kept), -1), new.partners])
        self.provenance_ = pd.DataFrame(
            {
                "synthetic": partners >= 0,
                "source": np.concatenate([kept, new.anchors]),
                "partner": partners,
            }
        )
        self.summary_ = imbalance_summary(labels, np.vstack([labels[kept], new.labels]))
        return stack(X, kept, new.features), stack(Y, kept, new.labels)

    def fit(self, X: Any, Y: Any) -> Self:
        """Set the attributes as `fit_resample` does, without returning the rows."""
        self.fit_resample(X, Y)
        return self

    @abstractmethod
    def _check_settings(self) -> None: ...

    @abstractmethod
    def _resample(self, X: Any, Y: np.ndarray) -> tuple[np.ndarray, NewRows]:
        """The positions of the rows to keep, and the rows to add."""


def stack(original: Any, kept: np.ndarray, new: Any) -> Any:
    """The kept rows of `original` above the `new` ones, in its container and dtypes."""
    original, native = to_pandas(original)
    if native:
        return native.restore(stack(original, kept, new))
    if isinstance(original, pd.DataFrame):
        new = new.toarray() if sparse.issparse(new) else new
        columns = {
            position: pd.Series(_rounded_for(dtype, new[:, position])).astype(dtype)
            for position, dtype in enumerate(original.dtypes)
        }
        added = pd.DataFrame(columns).set_axis(original.columns, axis=1)
        return pd.concat([original.iloc[kept], added], ignore_index=True)
    if sparse.issparse(original):
        rows = original.tocsr()[kept]
        added = type(rows)(_rounded_for(rows.dtype, new).astype(rows.dtype))
        return sparse.vstack([rows, added], format=original.format)
    rows = np.asarray(original)[kept]
    return np.concatenate([rows, _rounded_for(rows.dtype, new).astype(rows.dtype)])


def _rounded_for(dtype: Any, values: Any) -> Any:
    """Values ready to be cast: a cast alone would cut 2.9 to 2 and raise 0.1 to True."""
    if values.dtype == bool:
        return values.astype(np.int8)
    return values if is_float_dtype(dtype) or is_object_dtype(dtype) else np.rint(values)
