"""Tables and samplers whose right verdict is known."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression

from lito_icl import LITO, evaluate
from tests.backends import QuickBackend


def run(X, y, samplers=None, **settings):
    quick = {"classifier": LogisticRegression(), "cv": 2, "progress": False}
    return evaluate(X, y, samplers or LITO(QuickBackend()), **quick | settings)


def patients(n=300, seed=0):
    """Numbers, a category and a date, with gaps. Every weight is different."""
    rng = np.random.default_rng(seed)
    ill = rng.permutation(n) < n // 6
    X = pd.DataFrame(
        {
            "weight": rng.normal(70 + 8 * ill, 8),
            "age": rng.integers(20, 70, n) + 10 * ill,
            "marker": np.where(rng.random(n) < 0.2, np.nan, rng.gamma(2 + ill).round(2)),
            "ward": rng.choice(np.array(["north", "south", "east", None]), n),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, n), "D"),
        }
    )
    return X, pd.Series(np.where(ill, "ill", "well"), name="state")


def clouds(rare, common=600, width=2, shift=1.0, seed=0):
    """Two normal classes; class 1 is `shift` further along every column."""
    y = np.repeat([0, 1], [common, rare])
    X = np.random.default_rng(seed).normal(size=(len(y), width)) + shift * y[:, None]
    return pd.DataFrame(X), pd.Series(y)


class Oracle(BaseEstimator):
    """Levels the classes of `clouds` with fresh rows around `shift`, true or not."""

    def __init__(self, shift=1.0):
        self.shift = shift

    def fit_resample(self, X, y):
        n = len(y) - 2 * y.sum()
        new = np.random.default_rng(len(y)).normal(self.shift, size=(n, X.shape[1]))
        return np.vstack([X, new]), np.append(y, np.ones(n, int))


class Spy(BaseEstimator):
    """Adds nothing, and notes the weights that it was shown."""

    shown = None

    def fit_resample(self, X, y):
        self.shown.append(set(X["weight"]))
        return X, y
