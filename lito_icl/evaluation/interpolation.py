"""SMOTE and its relatives on tables with categories and missing values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC, RandomOverSampler

MOST_LEVELS = 50  # rarer levels are pooled, since these samplers hold a dense column for each
NEIGHBOURS = 5


class Coordinates:
    """A table as standardised numbers and category codes, and the way back.

    Whether a number is missing counts as one more category, so new rows have gaps too.
    """

    def __init__(self, rows: pd.DataFrame, categories: Sequence[Any]) -> None:
        self.columns, self.categories = rows.columns, list(categories)
        numbers = rows.drop(columns=self.categories).astype(float)
        self.centre, self.spread = numbers.mean(), numbers.std().replace(0, 1).fillna(1)
        self.numbers = ((numbers.fillna(numbers.median()) - self.centre) / self.spread).to_numpy()
        self.with_gaps = list(numbers.columns[numbers.isna().any()])
        nominal = [_pooled(rows[name]) for name in self.categories]
        nominal += [numbers[name].isna() for name in self.with_gaps]
        factors = [pd.factorize(values, sort=True, use_na_sentinel=False) for values in nominal]
        self.codes, self.levels = [f[0] for f in factors], [f[1] for f in factors]

    def coded(self) -> np.ndarray:
        return np.column_stack([self.numbers, *self.codes])

    def one_hot(self) -> np.ndarray:
        return np.column_stack([self.numbers, *(np.eye(c.max() + 1)[c] for c in self.codes)])

    def from_coded(self, matrix: np.ndarray) -> pd.DataFrame:
        numbers, codes = np.hsplit(matrix, [len(self.centre)])
        rows = pd.DataFrame(numbers, columns=self.centre.index) * self.spread + self.centre
        nominal = [v.take(c) for v, c in zip(self.levels, codes.T.astype(int), strict=True)]
        parts = dict(rows.items()) | dict(zip(self.categories, nominal, strict=False))
        for name, missing in zip(self.with_gaps, nominal[len(self.categories) :], strict=True):
            parts[name] = rows[name].mask(np.asarray(missing))
        return pd.DataFrame(parts)[self.columns]

    def from_one_hot(self, matrix: np.ndarray) -> pd.DataFrame:
        """Each category takes its level of greatest weight."""
        edges = np.cumsum([len(self.centre), *map(len, self.levels)])
        numbers, *blocks = np.hsplit(matrix, edges[:-1])
        return self.from_coded(np.column_stack([numbers, *(b.argmax(axis=1) for b in blocks)]))


def smote(
    rows: pd.DataFrame, labels: np.ndarray, categories: Sequence[Any], seed: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """The new rows and labels that level the classes, by SMOTE, SMOTE-NC or SMOTE-N."""
    space = Coordinates(rows, categories)
    matrix, counts = space.coded(), pd.Series(labels).value_counts()
    new_rows, new_labels = [matrix[:0]], [labels[:0]]
    for label, count in counts[counts < counts.max()].items():
        sampler = _interpolator(space, count)
        sampler.set_params(sampling_strategy={label: counts.max()}, random_state=seed)
        all_rows, all_labels = sampler.fit_resample(matrix, labels)
        new_rows.append(all_rows[len(rows) :].astype(float))
        new_labels.append(all_labels[len(rows) :])
    return space.from_coded(np.concatenate(new_rows)), np.concatenate(new_labels)


def _interpolator(space: Coordinates, class_size: int) -> Any:
    k, first_code = min(NEIGHBOURS, class_size - 1), len(space.centre)
    if k == 0:
        return RandomOverSampler()
    if not space.codes:
        return SMOTE(k_neighbors=k)
    if first_code == 0:
        return SMOTEN(k_neighbors=k)
    return SMOTENC(list(range(first_code, first_code + len(space.codes))), k_neighbors=k)


def _pooled(values: pd.Series) -> pd.Series:
    rare = values.value_counts().index[MOST_LEVELS:]
    return values.mask(values.isin(rare), rare[0]) if len(rare) else values
