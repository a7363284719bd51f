"""SMOTE and its relatives on tables with categories and missing values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC, RandomOverSampler

from lito_icl.table.features import MOST_LEVELS, matrix_encoder

NEIGHBOURS = 5


class Reversible:
    """Rows as the usual matrix, and the way back from points that lie between them."""

    def __init__(self, rows: pd.DataFrame, categories: Sequence[Any]) -> None:
        self.columns, self.numbers = rows.columns, rows.columns.drop(categories)
        self.levels, cells = {}, rows[self.numbers].astype(float)
        for name in categories:
            values = _pooled(rows[name])
            cells[name], self.levels[name] = pd.factorize(values, sort=True, use_na_sentinel=False)
        self.encoder = matrix_encoder([*map(str, self.numbers)], [*map(str, categories)])
        self.matrix = self.encoder.fit_transform(cells.rename(columns=str))

    def coded(self, matrix: np.ndarray) -> np.ndarray:
        """The numbers, then a code for each gap, and for each category's heaviest level."""
        sizes = [len(levels) for levels in self.levels.values()]
        gaps = matrix.shape[1] - len(self.numbers) - sum(sizes)
        numbers, gaps, *blocks, _ = np.hsplit(matrix, np.cumsum([len(self.numbers), gaps, *sizes]))
        return np.column_stack([numbers, gaps > 0.5, *(block.argmax(axis=1) for block in blocks)])

    def rows(self, coded: np.ndarray) -> pd.DataFrame:
        numbers, gaps, codes = np.hsplit(
            coded, [len(self.numbers), coded.shape[1] - len(self.levels)]
        )
        if numbers.size:
            numbers = self.encoder["numbers"][-1].inverse_transform(numbers)
            at = self.encoder["gaps"].features_
            numbers[:, at] = np.where(gaps, np.nan, numbers[:, at])
        parts = dict(zip(self.numbers, numbers.T, strict=True))
        for (name, levels), column in zip(self.levels.items(), codes.T, strict=True):
            parts[name] = levels.take(column.astype(int))
        return pd.DataFrame(parts)[self.columns]


def smote(
    rows: pd.DataFrame, labels: np.ndarray, categories: Sequence[Any], seed: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """The new rows and labels that level the classes, by SMOTE, SMOTE-NC or SMOTE-N."""
    space = Reversible(rows, categories)
    matrix, counts = space.coded(space.matrix), pd.Series(labels).value_counts()
    new_rows, new_labels = [matrix[:0]], [labels[:0]]
    for label, count in counts[counts < counts.max()].items():
        sampler = _interpolator(len(space.numbers), matrix.shape[1], count)
        sampler.set_params(sampling_strategy={label: counts.max()}, random_state=seed)
        all_rows, all_labels = sampler.fit_resample(matrix, labels)
        new_rows.append(all_rows[len(rows) :].astype(float))
        new_labels.append(all_labels[len(rows) :])
    return space.rows(np.concatenate(new_rows)), np.concatenate(new_labels)


def _interpolator(numbers: int, width: int, class_size: int) -> Any:
    k = min(NEIGHBOURS, class_size - 1)
    if k == 0:
        return RandomOverSampler()
    if numbers == width:
        return SMOTE(k_neighbors=k)
    if numbers == 0:
        return SMOTEN(k_neighbors=k)
    return SMOTENC(list(range(numbers, width)), k_neighbors=k)


def _pooled(values: pd.Series) -> pd.Series:
    """Few enough levels that each has a column of its own."""
    rare = values.value_counts(dropna=False).index[MOST_LEVELS - 2 :]
    return values.mask(values.isin(rare), rare[0]) if len(rare) else values
