"""Checks that turn a user's features, labels and texts into plain arrays."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from lito_icl.table.native import to_pandas


def check_labels(Y: Any, n_rows: int | None = None) -> np.ndarray:
    """Y as a dense boolean matrix with at least one label set."""
    Y = to_pandas(Y)[0]
    layout = (
        "Y must have one row per sample and one column of 0 and 1 per label "
        "(Series.str.get_dummies makes that from tags like 'a,b', MultiLabelBinarizer from lists)"
    )
    try:
        values = Y.toarray() if sparse.issparse(Y) else np.asarray(Y)
    except ValueError as error:
        raise ValueError(f"{layout}, but its rows differ in length.") from error
    if values.ndim != 2 or not values.size:
        raise ValueError(f"{layout}, but its shape is {values.shape}.")
    if n_rows is not None and len(values) != n_rows:
        raise ValueError(f"X has {n_rows} rows but Y has {len(values)}.")
    known = np.where(pd.isna(values), -1, values) if values.dtype == object else values
    labels = known == 1
    if (wrong := ~labels & (known != 0)).any():
        row, column = np.argwhere(wrong)[0]
        raise ValueError(
            f"{layout}, but label {column_names(Y)[column]!r} holds "
            f"{values.item(row, column)!r} in row {row}."
        )
    if (alike := column_names(Y).astype(str).str.strip().duplicated(keep=False)).any():
        raise ValueError(
            f"Y has a label twice: {column_names(Y)[alike].tolist()}. If a space follows the "
            "comma between tags, use get_dummies(', ')."
        )
    if not labels.any():
        raise ValueError("Y is all zeros: no row carries a label.")
    return labels


def check_targets(Y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray, bool]:
    """A label matrix or one label for each row, as a matrix, its names and whether it was one."""
    column = to_pandas(Y)[0]
    if isinstance(column, list | tuple) and all(np.ndim(label) == 0 for label in column):
        column = pd.Series(column)
    if getattr(column, "ndim", 2) != 1:
        return check_labels(Y, n_rows), column_names(Y).to_numpy(), False
    if len(column) != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {len(column)}.")
    values = np.asarray(column)
    if (missing := pd.isna(values)).any():
        raise ValueError(f"Row {missing.argmax()} of y has no label. Drop such rows.")
    if any(isinstance(label, list | tuple | set | np.ndarray) for label in values):
        raise ValueError("y holds lists of labels. MultiLabelBinarizer makes a matrix of them.")
    check_classification_targets(values)
    classes, positions = np.unique(values, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y needs at least two classes, but has only {classes.tolist()}.")
    return positions[:, None] == np.arange(len(classes)), classes, True


def check_same_labels(Y: Any, expected: list[Any], name: str) -> None:
    """Labels pair by position, so where both sides have names, those must agree."""
    found = column_names(Y).tolist()
    if len(found) != len(expected):
        problem = f"{len(found)} labels instead of {len(expected)}"
    elif found != expected and list(range(len(found))) not in (found, expected):
        problem = f"the labels {found} instead of {expected}"
    else:
        return
    raise ValueError(
        f"{name} has {problem}. A frame can be aligned with reindex(columns=..., fill_value=0)."
    )


def check_features(X: Any) -> Any:
    """X as a finite numeric array or CSR matrix."""
    X = to_pandas(X)[0]
    if isinstance(X, pd.DataFrame) and (
        other := [name for name, dtype in X.dtypes.items() if not is_numeric_dtype(dtype)]
    ):
        raise ValueError(f"Neighbours need numeric features. Encode or drop the columns {other}.")
    if isinstance(X, list | tuple | pd.Series | np.ndarray) and isinstance(next(iter(X), 0), str):
        raise ValueError(
            "Neighbours need numeric features, but X holds texts. Pass the sampler to "
            "MultiViewClassifier(sampler=...), or resample MultiViewClassifier().embed(X)."
        )
    X = np.asarray(X) if isinstance(X, list | tuple) else X
    features = check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")
    if sparse.issparse(features):
        broken = np.unique(features.indices[~np.isfinite(features.data)])
    else:
        broken = np.flatnonzero(~np.isfinite(features).all(axis=0))
    if len(broken):
        raise ValueError(
            f"X has missing or infinite values in {len(broken)} column(s), first of all "
            f"{column_names(X)[broken[:10]].tolist()}. Impute them before resampling."
        )
    return features


def check_texts(X: Any) -> list[str]:
    """X as a list of strings. A table of one column counts as that column."""
    values = np.asarray(X, dtype=object)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1 or not len(values):
        raise ValueError(
            "X must be a list or one column of texts, with at least one text, "
            f"but it is a {type(X).__name__} of shape {values.shape}."
        )
    for row, text in enumerate(values):
        if not isinstance(text, str):
            raise ValueError(
                f"Row {row} of X holds {text!r} instead of a text. "
                "Drop missing texts or replace them with ''."
            )
    # Half an emoji, as JSON exports leave when they shorten a text, would stop the tokeniser.
    return [text.encode(errors="ignore").decode() for text in values]


def check_count(name: str, value: Any) -> None:
    if not isinstance(value, Integral) or value < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")


def check_between(name: str, value: Any, low: float, high: float) -> None:
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise ValueError(f"{name} must be a number from {low} to {high}, not {value!r}.")


def check_choice(name: str, value: Any, *choices: str) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}, not {value!r}.")


def column_names(table: Any) -> pd.Index:
    """A frame's column names, or the column numbers of anything else."""
    table = to_pandas(table)[0]
    if isinstance(table, pd.DataFrame):
        return pd.Index(table.columns.tolist(), dtype=object, tupleize_cols=False)
    return pd.RangeIndex(np.shape(table)[1])
