"""Cells as the numbers that the authenticator's trees and linear models take."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from lito_icl.table import Number, Schema
from lito_icl.table.features import HUGE
from local_backend.cell.vocabulary import Tokens


class Features(NamedTuple):
    """[rows, features]. A missing number is 0, and has a flag among the `levels`."""

    values: np.ndarray  # standardised, with the tails drawn in
    ranks: np.ndarray  # as standard normal values
    codes: np.ndarray  # a category's token, or whether a number is missing
    levels: sparse.csr_array  # the codes, one-hot

    def with_levels(self, numbers: np.ndarray) -> sparse.csr_array | np.ndarray:
        if self.levels.shape[1] <= numbers.shape[1]:
            return np.hstack([numbers, self.levels.toarray()])
        return sparse.hstack([sparse.csr_array(numbers), self.levels], "csr")


class Encoder:
    def __init__(self, schema: Schema, vocabulary: list[Tokens], cells: np.ndarray) -> None:
        self.schema = schema
        self.is_number = np.array([isinstance(tokens.column, Number) for tokens in vocabulary])
        self.is_coded = ~self.is_number | [tokens.column.has_missing for tokens in vocabulary]
        sizes = np.where(self.is_number, 2, [len(tokens) for tokens in vocabulary])
        self.offsets = np.append(0, sizes[self.is_coded].cumsum())
        numbers = np.ma.masked_invalid(self._numbers(cells))
        self.sorted = [np.sort(column.compressed()) for column in numbers.T]
        self.means, spreads = numbers.mean(0).filled(0), numbers.std(0).filled(0)
        self.spreads = np.where(spreads > 0, spreads, 1)

    def __call__(self, cells: np.ndarray, tokens: np.ndarray) -> Features:
        numbers = self._numbers(cells)
        ranks = np.empty_like(numbers)
        for i, real in enumerate(self.sorted):
            places = real.searchsorted(numbers[:, i]) + real.searchsorted(numbers[:, i], "right")
            ranks[:, i] = ndtri((places + 1) / (2 * len(real) + 2))
        values = 2 * np.arcsinh((numbers - self.means) / self.spreads / 2)
        values[np.isnan(numbers)] = ranks[np.isnan(numbers)] = 0
        codes = np.where(self.is_number, np.isnan(cells), tokens)[:, self.is_coded]
        hot, starts = (
            (codes + self.offsets[:-1]).ravel(),
            codes.shape[1] * np.arange(len(codes) + 1),
        )
        levels = sparse.csr_array((np.ones(len(hot)), hot, starts), (len(codes), self.offsets[-1]))
        return Features(values, ranks, codes, levels)

    def _numbers(self, cells: np.ndarray) -> np.ndarray:
        """With those that formulas give, since the user's classifier will see them too."""
        derived = self.schema.with_derived(self.schema.cells(cells)).to_numpy()[:, cells.shape[1] :]
        return np.hstack([cells[:, self.is_number], derived]).clip(-HUGE, HUGE)
