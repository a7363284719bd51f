"""Folds that keep classes in proportion and groups whole."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from lito_icl.table.native import to_pandas
from lito_icl.table.spelling.texts import is_blank

Split = tuple[np.ndarray, np.ndarray]  # positions of training rows and of test rows
INNER_FOLDS = 3


def linked(columns: pd.DataFrame) -> np.ndarray:
    """A number for each row, shared by rows that have a value in common, directly or not."""
    rows, links = np.arange(len(columns)), []
    for _, values in columns.items():
        filled = rows[~is_blank(values).to_numpy(bool)]
        first = pd.Series(filled).groupby(pd.factorize(values.iloc[filled])[0]).transform("first")
        links.append([filled, first])
    pairs = np.hstack(links)
    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(len(rows), len(rows)))
    return connected_components(graph, directed=False)[1]


def stratified(labels: np.ndarray, groups: np.ndarray | None, folds: int, seed: int) -> list[Split]:
    """Shuffled folds that keep groups whole; fewer, if no two classes could reach them all."""
    units = pd.Series(np.arange(len(labels)) if groups is None else groups)
    sizes = sorted(units.groupby(labels).nunique())
    if sizes[0] < 2:
        return []
    kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    splitter = kind(min(folds, sizes[-2]), shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # some folds do without it
        return list(splitter.split(labels, labels, groups))


def inner_folds(labels: np.ndarray, groups: np.ndarray | None, seed: int) -> list[Split]:
    """For calibration: those whose training rows have every class. There may be none."""
    splits, classes = stratified(labels, groups, INNER_FOLDS, seed), len(set(labels))
    return [(a, b) for a, b in splits if len(b) and len(set(labels[a])) == classes]


def per_row(values: Any, n: int, name: str) -> pd.Series:
    values = to_pandas(values)[0]
    if np.shape(values) != (n,):
        raise ValueError(f"{name} needs one value for each of the {n:,} rows of X.")
    series = pd.Series(values)
    if missing := int(series.isna().sum()):
        raise ValueError(f"{name} is missing in {missing:,} rows. Drop or fill them.")
    return series
