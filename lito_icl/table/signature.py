"""Telling new rows from real ones by their order, which any file or frame keeps.

Each row has a fixed pseudo-random key, by its distance from the end of the table. Within a class,
new rows are placed so that one column rises with that key. They look shuffled, and rows that were
put in any other order almost never fit.
"""

import bisect
import math

import numpy as np
import pandas as pd
from scipy.special import gammaln

from lito_icl.table.columns import FEW_VALUES
from lito_icl.table.spelling.texts import is_blank

MARKER = "lito_synthetic"  # the column that says it outright
FALSE_ALARM = 1e-9  # at most, for a table
OVERREACH = 4  # a row or two before a run's own may fit its keys by chance
SEED = 0x6C69746F  # users' files depend on it


def signed_order(rows: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
    """The order in which to hand out new rows, which come in one block for each class."""
    order = np.arange(len(rows))
    if not len(rows):
        return order
    suitability = {name: _suitability(values) for name, values in rows.head(1000).items()}
    ranks = _ranks(rows[max(suitability, key=suitability.__getitem__)])
    keys = _keys(len(rows))[::-1]
    for label in np.unique(labels):
        block = np.flatnonzero(labels == label)
        order[block[keys[block].argsort()]] = block[ranks[block].argsort(kind="stable")]
    return order


def new_rows(X: pd.DataFrame, y: pd.Series) -> np.ndarray:
    """A mask of the rows that an earlier run made, by the marker or else by their order."""
    return read_marks(X[MARKER], MARKER) if MARKER in X else signed_rows(X, y)


def signed_texts(X: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
    """As `signed_rows`, with a label matrix. `TextSampler` signs all its texts as one class."""
    classes = pd.Series(labels.argmax(axis=1))
    return signed_rows(X, 0 * classes) | signed_rows(X, classes)


def read_marks(marks: pd.Series, name: str) -> np.ndarray:
    numbers = pd.to_numeric(marks, errors="coerce").astype(float)
    if not numbers.isin([0, 1]).all():
        raise ValueError(f"{name} must be True or 1 for new rows, and False or 0 for real ones.")
    return numbers.to_numpy(dtype=bool)


def signed_rows(X: pd.DataFrame, y: pd.Series) -> np.ndarray:
    """A mask of the rows that one run or more appended to the table."""
    labels, backwards = pd.factorize(y)[0][::-1], X.iloc[::-1]
    new, skipped = 0, [0]
    for skip in skipped:
        found = skip < len(y) and _signed_tail(backwards.iloc[skip:], labels[skip:])
        if found and skip + found > new:
            new = skip + found
            skipped += range(new, new - OVERREACH, -1)  # where an earlier run's rows may end
    return np.arange(len(y)) >= len(y) - new


def _signed_tail(X: pd.DataFrame, labels: np.ndarray) -> int:
    """How many rows are signed at the start of a table that is given last row first."""
    ends = [*(np.flatnonzero(np.diff(labels)) + 1).tolist(), len(labels)]
    seen = pd.Series(labels[np.subtract(ends, 1)]).duplicated().cummax()
    ends = ends[: (~seen).sum()]  # a class has one block
    needed = math.log(X.shape[1] / FALSE_ALARM)
    if gammaln(ends[-1] + 1) < needed:
        return 0
    found = (_fitting(_ranks(v), labels, ends, needed) for _, v in X.head(ends[-1]).items())
    evidence, length = max(found)
    return length if evidence >= needed else 0


def _fitting(
    ranks: np.ndarray, labels: np.ndarray, ends: list[int], needed: float
) -> tuple[float, int]:
    """The evidence, in nats, of the rows that fit the keys in one column, and their number."""
    keys, total, start = _keys(len(ranks)), 0.0, 0
    for end in ends:
        stop = start + _rising(ranks[start:end], keys[start:end])
        evidence = _surprise(ranks[start:stop])
        # A few real rows fit by chance, and they are mostly of the largest class.
        if evidence < needed and labels[start] == np.bincount(labels[stop:], minlength=1).argmax():
            break
        total, start = total + evidence, stop
        if stop < end:
            break
    return total, start


def _rising(ranks: np.ndarray, keys: np.ndarray) -> int:
    """How many of the first ranks rise with their keys."""

    def falls(n: int) -> bool:
        return bool((np.diff(ranks[keys[:n].argsort()]) < 0).any())

    return bisect.bisect(range(1, len(ranks) + 1), False, key=falls)


def _surprise(ranks: np.ndarray) -> float:
    """The logarithm of the number of ways to order them."""
    return gammaln(len(ranks) + 1) - gammaln(np.unique_counts(ranks).counts + 1).sum()


def _keys(n: int) -> np.ndarray:
    return np.random.RandomState(SEED).random_sample(n)  # a stream that NumPy never changes


def _suitability(values: pd.Series) -> tuple[bool, float]:
    """Varied plain numbers are best: text may become a date or a number in another format."""
    return _numbers(values).nunique() > FEW_VALUES, _surprise(_ranks(values))


def _ranks(values: pd.Series) -> np.ndarray:
    """Numbers, then texts, then blanks, whether a column is read as typed or as text."""
    numbers = _numbers(values)
    others = values[numbers.isna().to_numpy()].astype(object).map(str).astype(str)
    ranks = numbers.rank(method="dense").to_numpy(copy=True)
    texts = others.mask(is_blank(others)).str.strip().rank(method="dense", na_option="bottom")
    ranks[np.isnan(ranks)] = len(values) + texts.to_numpy(float)
    return ranks


def _numbers(values: pd.Series) -> pd.Series:
    if values.dtype.kind not in "iuf":
        values = pd.to_numeric(values.astype(object).map(str), errors="coerce")
    return pd.Series(values.to_numpy(float, na_value=np.nan))
