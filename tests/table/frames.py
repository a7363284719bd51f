"""Generated tables, and what must hold of every result."""

import numpy as np
import pandas as pd

from lito_icl import LITO
from tests.backends import QuickBackend

ROWS = 120


def labelled(columns, rows=None):
    """The columns beside one, `signal`, that gives away the class: every fourth row is a 1."""
    X = pd.DataFrame(columns, index=None if rows is None else range(rows))
    y = pd.Series((np.arange(len(X)) % 4 == 0).astype(int), name="y")
    X["signal"] = np.random.default_rng(99).normal(size=len(X)) + 4 * y
    return X, y


def schema_of(columns, **settings):
    return LITO(QuickBackend(), **settings).fit(*labelled(columns)).schema_


def kinds_of(columns, **settings):
    return schema_of(columns, **settings).describe().kind.drop("signal").to_dict()


def new_rows(sampler, X, y):
    """The new rows, once it is checked that the real ones and all dtypes came back identical."""
    before = X.copy()
    X_res, y_res = sampler.fit_resample(X, y)
    pd.testing.assert_frame_equal(X, before, check_exact=True)
    pd.testing.assert_frame_equal(X_res.head(len(X)), X.reset_index(drop=True), check_exact=True)
    pd.testing.assert_series_equal(y_res.head(len(y)), y.reset_index(drop=True), check_exact=True)
    assert len(X_res) == len(y_res) == len(X) + sum(sampler.sampling_strategy_.values()) > len(X)
    return X_res.iloc[len(X) :]


def assert_occurs(new, real):
    assert set(new.dropna()) <= set(real.dropna()), new.name
    assert real.hasnans or not new.hasnans, new.name


def assert_in_range(new, real):
    assert new.dropna().between(real.dropna().min(), real.dropna().max()).all(), new.name
    assert real.hasnans or not new.hasnans, new.name


AWKWARD = [
    "a, b", 'say "hi"', "it's", "two\nlines", "crème brûlée", "東京", "x is y", "?", "None", "NA",
    "", " padded ", "{{ x }}", "{% raw %}", "<|endoftext|>", "nan", "1", "back\\slash",
]  # fmt: skip
