"""From whatever the caller passed to a frame and a series, and back to the same form."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils.multiclass import type_of_target


@dataclass(frozen=True)
class Containers:
    """What X and y came in: "frame", "series", "array" or "list"."""

    X: str
    y: str
    X_dtype: Any = None  # of an array
    y_names: tuple[Any, ...] = (None,)  # of a series, or of a frame's columns
    one_hot_dtype: Any = None  # where y had a column for each class

    def restore_X(self, X: pd.DataFrame) -> Any:
        if self.X == "frame":
            return X
        if self.X == "list":
            return X.astype(object).to_numpy().tolist()
        # A text dtype has a width, which new values may outgrow.
        return X.to_numpy(dtype=str if self.X_dtype.kind == "U" else self.X_dtype)

    def restore_y(self, y: pd.Series) -> Any:
        values: Any = y.rename(self.y_names[0])
        if self.one_hot_dtype is not None:
            values = pd.DataFrame(np.eye(len(self.y_names), dtype=int)[y]).astype(
                self.one_hot_dtype
            )
        if self.y == "frame":
            return pd.DataFrame(values).set_axis(list(self.y_names), axis="columns")
        if self.y == "series":
            return values
        return values.to_numpy().tolist() if self.y == "list" else values.to_numpy()


def as_frames(X: Any, y: Any) -> tuple[pd.DataFrame, pd.Series, Containers]:
    """Checked input. Rows pair by position, and X keeps its index."""
    if issparse(X):
        raise TypeError("Sparse X is not supported. Pass a DataFrame or a dense array.")
    if y is None:
        raise ValueError("LITO requires y to be passed, but the target y is None.")
    frame, X_dtype = _features(X)
    labels, y_names, one_hot_dtype = _labels(y)
    if len(frame) != len(labels):
        raise ValueError(f"X has {len(frame):,} rows but y has {len(labels):,}.")
    if frame.empty:
        raise ValueError(f"X has no {'columns' if len(frame) else 'rows'}.")
    if missing := int(labels.isna().sum()):
        raise ValueError(f"y is missing in {missing:,} rows. Drop or label them.")
    classes = labels.drop_duplicates().tolist()
    if len({isinstance(value, str) for value in classes}) > 1:
        raise ValueError(f"y mixes text and other labels, such as {classes[:5]}. Use one type.")
    if type_of_target(np.repeat(classes, 3)) == "continuous":
        raise ValueError("Unknown label type: y is continuous, and oversampling needs classes.")
    if len(classes) < 2:
        raise ValueError(f"y needs to have more than 1 class; it has only {classes[0]!r}.")
    return frame, labels, Containers(_container(X), _container(y), X_dtype, y_names, one_hot_dtype)


def _container(values: Any) -> str:
    for name, kind in (("frame", pd.DataFrame), ("series", pd.Series), ("list", list)):
        if isinstance(values, kind):
            return name
    return "array"


def _features(X: Any) -> tuple[pd.DataFrame, Any]:
    if isinstance(X, pd.DataFrame):
        return pd.DataFrame(X), None
    array = np.array(X, dtype=object) if isinstance(X, list) else np.asarray(X)
    if array.ndim != 2 and array.size:
        raise ValueError(f"X must have rows and columns, but its shape is {array.shape}.")
    return pd.DataFrame(array, dtype=object if array.dtype.kind in "OU" else None), array.dtype


def _labels(y: Any) -> tuple[pd.Series, tuple[Any, ...], Any]:
    if not isinstance(y, pd.DataFrame | pd.Series | pd.Categorical | list):
        y = np.asarray(y)
    frame = pd.DataFrame(y).reset_index(drop=True)
    names = tuple(frame.columns) if isinstance(y, pd.DataFrame) or frame.shape[1] > 1 else None
    names = names or (getattr(y, "name", None),)
    if frame.shape[1] <= 1:
        labels = frame.iloc[:, 0] if frame.shape[1] else pd.Series([], dtype=object)
        return labels.rename(names[0]), names, None
    if not frame.isin([0, 1]).all(axis=None) or (frame.sum(axis="columns") != 1).any():
        raise ValueError(
            "Multilabel and multioutput targets are not supported: each row needs one class. "
            "For several labels a row, see lito_icl.multilabel."
        )
    return pd.Series(frame.to_numpy(dtype=int).argmax(axis=1)), names, frame.dtypes.iloc[0]
