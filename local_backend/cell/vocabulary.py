"""A column's tokens: one for each category or bin of numbers, and one for a missing value."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from lito_icl.table import Category, Column, Number

BINS = 24
TAILS = [0.004, 0.015, 0.985, 0.996]
MAX_LEVELS = 40  # rarer levels share a token
POINT_MASS = 0.03  # a number this common has a token to itself
BUMPS = np.linspace(-2.1, 2.1, 7)
ONE_HOT = {"bin": 0.09, "point": 0.7, "level": 1.0}
RAW_SHARE = 0.6  # of a score that is the standardised value; the rest is its rank


@dataclass(frozen=True)
class Tokens:
    """Token `t` stands for the real values `pool[starts[t]:starts[t + 1]]`; missing comes last."""

    column: Column
    pool: np.ndarray  # the column's real cells, token by token
    starts: np.ndarray
    shares: np.ndarray  # of the training rows, for each token
    scores: np.ndarray  # each token's place on a standard scale; zero without an order
    one_hot: np.ndarray  # how far each token may stand apart from its neighbours
    of_level: np.ndarray | None  # categories: each level's token

    def __len__(self) -> int:
        return len(self.shares)

    def encode(self, cells: np.ndarray) -> np.ndarray:
        missing = np.isnan(cells)
        if self.of_level is not None:
            tokens = self.of_level[np.where(missing, 0, cells).astype(int)]
        else:
            lowest = self.pool[self.starts[1 : len(self) - self.column.has_missing]]
            tokens = np.searchsorted(lowest, cells, side="right")
        return np.where(missing, len(self) - 1, tokens)

    def decode(self, tokens: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A real level of the token, or a number between two neighbouring real ones."""
        first, last = self.starts[tokens], self.starts[tokens + 1] - 1
        if isinstance(self.column, Category) or self.column.values is not None:
            return self.pool[rng.integers(first, last + 1)]
        # A token of one row reaches halfway to its neighbours, or it could only copy that row.
        reach, largest = (first == last) / 2, self.starts[len(self) - self.column.has_missing] - 1
        position = rng.uniform(first - reach * (first > 0), last + reach * (last < largest))
        below = position.astype(int)
        low, high = self.pool[below], self.pool[np.ceil(position).astype(int)]
        return self.column.snap(low + (position - below) * (high - low))

    def basis(self) -> np.ndarray:
        """Features through which tokens are embedded and predicted: [tokens, features].

        Smooth features of the score let a few rows teach "higher", not just their own values.
        """
        z = self.scores[:, None]
        smooth = np.hstack([z, 0.25 * (z**2 - 1), 0.5 * np.exp(-((z - BUMPS) ** 2))])
        return np.hstack([smooth * (self.one_hot < 1)[:, None], np.diag(self.one_hot)])

    def texts(self) -> list[str]:
        middles = self.pool[(self.starts[:-1] + self.starts[1:]) // 2]
        return [text or "missing" for text in self.column.spell(middles)]


def learn_tokens(column: Column, cells: np.ndarray, weights: np.ndarray) -> Tokens:
    """`weights` are the rows' shares in training, so that bins are fine where rare classes are."""
    values, inverse, counts = np.unique(cells, return_inverse=True, return_counts=True)
    mass = np.bincount(inverse, weights)
    present = len(values) - column.has_missing
    ordered = isinstance(column, Number) or column.ordered or present == 2
    of_value = _bins(mass[:present]) if ordered else _levels(mass[:present])
    of_value = np.append(of_value, [of_value.max() + 1] * column.has_missing).astype(int)
    shares = np.bincount(of_value, mass)
    scores, one_hot = np.zeros(len(shares)), np.full(len(shares), ONE_HOT["level"])
    if ordered:
        n = len(shares) - column.has_missing
        means = np.bincount(of_value[:present], mass[:present] * values[:present]) / shares[:n]
        scores[:n] = _scores(means, shares[:n] / shares[:n].sum())
        is_point = (np.bincount(of_value)[:n] == 1) & ((shares[:n] >= 2 / BINS) | (n < BINS / 2))
        one_hot[:n] = np.where(is_point, ONE_HOT["point"], ONE_HOT["bin"]) if n > 2 else 1
    by_token = np.argsort(of_value, kind="stable")
    return Tokens(
        column,
        pool=np.repeat(values[by_token], counts[by_token]),
        starts=np.append(0, np.cumsum(np.bincount(of_value, counts))).astype(int),
        shares=shares,
        scores=scores,
        one_hot=one_hot,
        of_level=of_value if isinstance(column, Category) else None,
    )


def _bins(mass: np.ndarray) -> np.ndarray:
    """The bin of each sorted value."""
    if len(mass) <= BINS:
        return np.arange(len(mass))
    mass = mass / mass.sum()
    edges = np.sort([*np.linspace(0, 1, BINS + 1)[1:-1], *TAILS])
    begins = np.diff(np.searchsorted(edges, np.cumsum(mass) - mass / 2)) > 0
    is_point = mass >= POINT_MASS
    return np.append(0, np.cumsum(begins | is_point[1:] | is_point[:-1]))


def _levels(mass: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(-mass, kind="stable")).clip(max=MAX_LEVELS - 1)


def _scores(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Where ordered tokens lie, about as standard normal values do.

    Ranks alone would bend linear relations, and values alone would squash a skewed column.
    """
    density = np.exp(-(ndtri(np.cumsum(shares)[:-1].clip(0, 1)) ** 2) / 2) / np.sqrt(2 * np.pi)
    by_rank = -np.diff([0, *density, 0]) / shares
    centred = values - values @ shares
    centred /= np.abs(centred).max() or 1  # squares of huge values would overflow
    by_value = centred / (np.sqrt(centred**2 @ shares) or 1)
    return RAW_SHARE * by_value.clip(-3, 3) + (1 - RAW_SHARE) * by_rank.clip(-3, 3)
