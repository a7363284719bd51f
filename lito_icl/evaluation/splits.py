"""Which rows train and which test."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv

from lito_icl.classifying.folds import Split, stratified
from lito_icl.errors import warn

FOLDS = 5
REPEATED_UP_TO = 10_000  # rows; beyond, one round of folds is precise enough


def make_splits(
    X: pd.DataFrame, y: pd.Series, cv: Any, groups: np.ndarray | None, real: np.ndarray, seed: int
) -> list[Split]:
    """Splits of the rows under the mask `real`, as positions among those rows."""
    labels, n_classes = pd.factorize(y[real])[0], y[real].nunique()
    if cv is None or isinstance(cv, Integral):
        if cv is not None and cv < 2:
            raise ValueError(f"cv must be at least 2 folds, not {cv}.")
        real_groups = None if groups is None else groups[real]
        repeats = 2 if cv is None and len(labels) <= REPEATED_UP_TO else 1
        splits = [
            split
            for repeat in range(repeats)
            for split in stratified(labels, real_groups, int(cv or FOLDS), seed + repeat)
        ]
    else:
        splits = list(_among(real, groups, check_cv(cv).split(X, y, groups)))
    # Few groups give the same folds in every round, and a split scored twice is no more evidence.
    distinct = {(train.tobytes(), test.tobytes()): (train, test) for train, test in splits}
    usable = [
        (train, test)
        for train, test in distinct.values()
        if len(set(labels[train])) == n_classes and len(set(labels[test])) > 1
    ]
    need = "Training rows need every class, and test rows at least two."
    if not usable:
        counts = y[real].astype(object).value_counts()
        raise ValueError(
            f"No split can be scored. {need} The smallest class, {counts.index.tolist()[-1]!r}, "
            f"has {counts.iloc[-1]} row(s); where there are groups, it must occur in two of them."
        )
    if skipped := len(distinct) - len(usable):
        warn(f"Left out {skipped} of {len(distinct)} splits. {need}")
    return usable


def _among(real: np.ndarray, groups: np.ndarray | None, splits: Iterable[Any]) -> Iterator[Split]:
    rows, renumbered = np.arange(len(real)), np.cumsum(real) - 1
    for train, test in splits:
        train, test = rows[train], rows[test]
        if np.isin(test, train).any():
            raise ValueError("cv gives a split whose test rows are also training rows.")
        train, test = train[real[train]], test[real[test]]
        if groups is not None and np.isin(groups[test], groups[train]).any():
            raise ValueError(
                "cv gives a split with one group on both sides. Give cv as a number, or use a "
                "splitter for groups, such as StratifiedGroupKFold."
            )
        yield renumbered[train], renumbered[test]
