"""From whatever the caller passed to a frame and a series, and back to the same form."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
from scipy.sparse import issparse

from lito_icl.table.inference import check_text
from lito_icl.table.native import Native, to_pandas

MAX_CLASSES = 500
FEW_CLASSES = 20  # beyond this, most classes must have more than one row


@dataclass(frozen=True)
class Containers:
    """What X and y came in: "frame", "series", "list", "array" or "pandas array"."""

    X: str
    y: str
    X_dtype: Any = None  # of an array
    y_names: tuple[Any, ...] = (None,)  # of a series, or of a frame's columns
    one_hot_dtype: Any = None  # where y had a column for each class
    y_dtype: Any = None  # of an array
    X_native: Native | None = None
    y_native: Native | None = None

    def restore_X(self, X: pd.DataFrame, given: Any = None) -> Any:
        """`given` is the caller's X, if these rows start with its own."""
        if self.X_native:
            return self.X_native.restore(X, given)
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
        if self.y_native:
            return self.y_native.restore(values)
        if self.y == "frame":
            return pd.DataFrame(values).set_axis(list(self.y_names), axis="columns")
        if self.y == "series":
            return values
        if self.y == "list":
            return values.astype(object).to_numpy().tolist()
        return values.array if self.y == "pandas array" else values.to_numpy(dtype=self.y_dtype)


def as_frames(X: Any, y: Any) -> tuple[pd.DataFrame, pd.Series, Containers]:
    """Checked input. Rows pair by position, and X keeps its index."""
    if issparse(X):
        raise TypeError("Sparse X is not supported. Pass a DataFrame or a dense array.")
    if y is None:
        raise ValueError("LITO requires y to be passed, but the target y is None.")
    (X, X_native), (y, y_native) = to_pandas(X), to_pandas(y)
    check_text("The name of y", [getattr(y, "name", None)])
    frame, X_dtype = _features(X)
    labels, y_names, one_hot_dtype = _labels(y)
    if len(frame) != len(labels):
        raise ValueError(f"X has {len(frame):,} rows but y has {len(labels):,}.")
    if frame.empty:
        raise ValueError(f"X has no {'columns' if len(frame) else 'rows'}.")
    _check_classes(labels)
    y_dtype = y.dtype if isinstance(y, np.ndarray) else None
    containers = Containers(
        _container(X), _container(y), X_dtype, y_names, one_hot_dtype, y_dtype, X_native, y_native
    )
    return frame, labels, containers


def check_labels(labels: pd.Series, name: str = "y", place: str = "row") -> None:
    """Refuse gaps and measurements. The index counts in `place`."""
    classes = labels.dropna().drop_duplicates()
    blanks = [value for value in classes if isinstance(value, str) and not value.strip()]
    if (missing := labels.isna() | (labels.isin(blanks) if blanks else False)).any():
        where = f"{place} {missing.idxmax()} ({missing.sum():,} in all)"
        raise ValueError(f"{name} is missing in {where}. Drop or label them.")
    fractions = any(isinstance(value, float) and not value.is_integer() for value in classes)
    if fractions and not isinstance(labels.dtype, pd.CategoricalDtype):
        raise ValueError(f"Unknown label type: {name} is continuous; oversampling needs classes.")


def _check_classes(labels: pd.Series) -> None:
    check_labels(labels)
    classes = labels.drop_duplicates().tolist()
    if len({isinstance(value, str) for value in classes}) > 1:
        raise ValueError(f"y mixes text and other labels, such as {classes[:5]}. Use one type.")
    if len(classes) > (limit := min(MAX_CLASSES, max(FEW_CLASSES, len(labels) // 2))):
        raise ValueError(
            f"y has {len(classes):,} classes in {len(labels):,} rows; the limit is {limit}. "
            "Is it a continuous target or an identifier?"
        )
    if len(classes) < 2:
        raise ValueError(f"y needs to have more than 1 class; it has only {classes[0]!r}.")


def _container(values: Any) -> str:
    kinds = {
        "frame": pd.DataFrame,
        "series": pd.Series,
        "list": list,
        "pandas array": ExtensionArray,
    }
    return next((name for name, kind in kinds.items() if isinstance(values, kind)), "array")


def _features(X: Any) -> tuple[pd.DataFrame, Any]:
    if isinstance(X, pd.DataFrame):
        return pd.DataFrame(X), None
    if isinstance(X, pd.Series):
        raise ValueError("X is a single column. Pass it as a DataFrame: X.to_frame().")
    array = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
    if array.ndim != 2 and array.size:
        raise ValueError(f"X must have rows and columns, but its shape is {array.shape}.")
    return pd.DataFrame(array, dtype=object if array.dtype.kind in "OU" else None), array.dtype


def _labels(y: Any) -> tuple[pd.Series, tuple[Any, ...], Any]:
    if not isinstance(y, pd.DataFrame | pd.Series | ExtensionArray | list):
        y = np.asarray(y)
        if y.ndim not in (1, 2):
            raise ValueError(f"y must hold a label for each row, but its shape is {y.shape}.")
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
