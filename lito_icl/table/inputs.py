"""From whatever the caller passed to a frame and a series, and back to the same form."""

import difflib
import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
from scipy.sparse import csr_array, csr_matrix, issparse, sparray, spmatrix

from lito_icl.errors import warn
from lito_icl.table.inference import check_text
from lito_icl.table.native import Native, to_pandas
from lito_icl.table.schema import MAX_COLUMNS
from lito_icl.table.spelling.texts import folded

MAX_CLASSES = 500
FEW_CLASSES = 20  # beyond this, most classes must have more than one row
MAX_SPARSE_CELLS = 100_000_000  # a sparse matrix is modelled as a dense one
MOST_SLIPS = 5  # rows; a label that more of them have was meant
SPARSE = {"sparse array": csr_array, "sparse matrix": csr_matrix}


@dataclass(frozen=True)
class Containers:
    """What X and y came in: "frame", "series", "list", "array", "pandas array" or sparse."""

    X: str
    y: str
    X_dtype: Any = None  # of an array
    y_names: tuple[Any, ...] = (None,)  # of a series, or of a frame's columns
    one_hot_dtype: Any = None  # where y had a column for each class
    y_dtype: Any = None  # of an array
    X_native: Native | None = None
    y_native: Native | None = None
    X_format: str = ""  # where X is sparse

    def restore_X(self, X: pd.DataFrame, given: Any = None) -> Any:
        """`given` is the caller's X, if these rows start with its own."""
        if self.X_native:
            return self.X_native.restore(X, given)
        if self.X == "frame":
            return X
        if self.X == "list":
            return X.astype(object).to_numpy().tolist()
        if self.X in SPARSE:
            return SPARSE[self.X](X.to_numpy(dtype=self.X_dtype)).asformat(self.X_format)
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
    if y is None:
        raise ValueError("LITO requires y to be passed, but the target y is None.")
    (X, X_native), (y, y_native) = to_pandas(X), to_pandas(y)
    check_text("The name of y", [getattr(y, "name", None)])
    frame, X_dtype = as_frame(X)
    labels, y_names, one_hot_dtype = _labels(y)
    if len(frame) != len(labels):
        raise ValueError(f"X has {len(frame):,} rows but y has {len(labels):,}.")
    if frame.empty:
        raise ValueError(f"X has no {'columns' if len(frame) else 'rows'}.")
    _check_classes(labels)
    y_dtype = y.dtype if isinstance(y, np.ndarray) else None
    containers = Containers(
        _container(X), _container(y), X_dtype, y_names, one_hot_dtype, y_dtype, X_native, y_native,
        X.format if issparse(X) else "",
    )  # fmt: skip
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
    if isinstance(classes[0], str):
        _warn_of_slips(Counter(labels.tolist()))


def _warn_of_slips(counts: Counter[str]) -> None:
    """They stay classes, since "A" and "A." may well differ."""
    for label, count in counts.items():
        larger = [other for other in counts if counts[other] >= 5 * count and count <= MOST_SLIPS]
        if meant := [other for other in larger if _is_slip(label, other)]:
            warn(
                f"The label {label!r}, in {count} row(s), looks like a typo of {meant[0]!r}, but "
                "counts as a class of its own. Correct it unless it is one."
            )


def _is_slip(label: str, meant: str) -> bool:
    label, meant = (folded(text).strip(" .,;:!?'\"") for text in (label, meant))
    if abs(len(label) - len(meant)) > 1 or re.findall(r"\d", label) != re.findall(r"\d", meant):
        return False
    return difflib.SequenceMatcher(None, label, meant).ratio() >= 0.8


def _container(values: Any) -> str:
    kinds = {
        "frame": pd.DataFrame,
        "series": pd.Series,
        "list": list,
        "pandas array": ExtensionArray,
        "sparse array": sparray,
        "sparse matrix": spmatrix,
    }
    return next((name for name, kind in kinds.items() if isinstance(values, kind)), "array")


def as_frame(X: Any) -> tuple[pd.DataFrame, Any]:
    """X as a frame, and its dtype if it was an array."""
    if issparse(X):
        if X.shape[-1] > MAX_COLUMNS or math.prod(X.shape) > MAX_SPARSE_CELLS:
            raise ValueError(
                f"A sparse X may have {MAX_COLUMNS:,} columns and {MAX_SPARSE_CELLS:,} cells, but "
                f"its shape is {X.shape}. Pass the columns that it was encoded from, or fewer."
            )
        X = X.toarray()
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
