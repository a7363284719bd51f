"""The finite list of values that the text can name in each column."""

import numpy as np
from scipy.special import ndtri

from lito_icl.table import Category, Number

MOST_EXACT = 2500  # a number with more possible values than this is written rounded
ROUNDED = 1000


class Values:
    """Value `i` is the cell `named[i]`; a missing value, if the column has any, comes last."""

    def __init__(self, column: Category | Number, real: np.ndarray) -> None:
        self.column = column
        self._sorted = np.sort(real[~np.isnan(real)])
        self._missing = len(real) - len(self._sorted)
        self._ranks = np.arange(len(self._sorted)) + 0.5
        if isinstance(column, Category):
            named = np.arange(len(column.levels), dtype=float)
        else:
            named = _numbers(column, self._sorted)
        self._borders = named[:-1] + np.diff(named) / 2
        self._border_ranks = np.r_[
            0, np.interp(self._borders, self._sorted, self._ranks), len(self._sorted)
        ]
        self.named = np.append(named, [np.nan] * column.has_missing)

    def frequencies(self) -> np.ndarray:
        """Real rows for each value. Numbers between two real ones share a row."""
        missing = [self._missing] * self.column.has_missing
        return np.append(np.diff(self._border_ranks), missing)

    def magnitudes(self) -> np.ndarray:
        """For each value, how high and how extreme a number it is: (values, 2)."""
        magnitudes = np.zeros((len(self.named), 2))
        if isinstance(self.column, Number):
            middles = (self._border_ranks[1:] + self._border_ranks[:-1]) / 2
            z = ndtri(middles / len(self._sorted))
            magnitudes[: len(z)] = np.c_[z, (z**2 - 1) / 4]
        return magnitudes

    def encode(self, cells: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(cells), len(self.named) - 1, np.searchsorted(self._borders, cells))

    def decode(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A rounded number gets its lost digits from the real numbers that round to it."""
        cells = self.named[values]
        known = ~np.isnan(cells)
        ranks = rng.uniform(*self._border_ranks[[values[known], values[known] + 1]])
        if isinstance(self.column, Number):
            cells[known] = self.column.snap(np.interp(ranks, self._ranks, self._sorted))
        return cells

    def jitter(self, cells: np.ndarray, spread: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Numbers moved at random along the real ones; `spread` is a share of them all."""
        if isinstance(self.column, Category) or self.column.is_code:
            return cells
        n = len(self._sorted)
        low, high = (np.searchsorted(self._sorted, cells, side) for side in ("left", "right"))
        ranks = rng.normal(rng.uniform(low, high), spread * n)
        reflected = n - np.abs(n - np.abs(ranks))
        return np.where(np.isnan(cells), np.nan, np.interp(reflected, self._ranks, self._sorted))


def _numbers(column: Number, real: np.ndarray) -> np.ndarray:
    if column.values is not None:
        return np.array(column.values)
    unit = column.precision.unit
    if unit and (count := round((column.high - column.low) / unit) + 1) <= MOST_EXACT:
        return np.unique(column.snap(np.linspace(column.low, column.high, count)))
    # Quantiles, each with only the digits that tell it from its neighbours.
    points = np.unique(np.quantile(real, np.linspace(0, 1, ROUNDED)))
    if len(points) > 1:
        gaps = np.diff(points)
        units = 10 ** np.floor(np.log10(np.minimum(np.r_[gaps[0], gaps], np.r_[gaps, gaps[-1]])))
        points = np.round(points / units) * units
    return np.unique(column.snap(points))
