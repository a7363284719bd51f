"""What users of imbalanced-learn's samplers expect."""

import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from imblearn.pipeline import make_pipeline
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from lito_icl import LITO, LITOWarning
from tests.backends import QuickBackend
from tests.tables import mixed_table


class NeverFitted(QuickBackend):
    def fit(self, table, job):
        raise AssertionError("a model was trained")


@pytest.fixture
def table():
    X, y = mixed_table()
    return X[["age", "bill"]], y


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_a_sparse_matrix_comes_back_sparse(kind):
    X, y = mixed_table()
    dense = pd.get_dummies(X.drop(columns="rating")).to_numpy("float32")
    sampler = LITO(QuickBackend())
    found, _ = sampler.fit_resample(kind(dense), y)
    assert type(found) is type(sampler.sample("churn", 2)) is kind
    assert found.dtype == "float32"
    np.testing.assert_array_equal(found.toarray(), sampler.fit_resample(dense, y)[0])


@pytest.mark.parametrize("ratio", [0.01, 15 / 200, 15.9 / 200])
def test_a_ratio_that_is_met_changes_nothing(table, ratio):
    X, y = LITO(NeverFitted(), sampling_strategy=ratio).fit_resample(*table)
    pd.testing.assert_frame_equal(X, table[0])
    pd.testing.assert_series_equal(y, table[1])


def test_weights_for_the_last_step_are_refused_before_any_training(table):
    weights = np.ones(len(table[1]))
    pipeline = make_pipeline(LITO(NeverFitted()), LogisticRegression())
    with pytest.raises(ValueError, match="logisticregression__sample_weight has no weights"):
        pipeline.fit(*table, logisticregression__sample_weight=weights)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline[-1].set_fit_request(sample_weight=True)
        with pytest.raises(ValueError, match="sample_weight has no weights"):
            pipeline.fit(*table, sample_weight=weights)


def test_weights_that_fit_are_let_through(table):
    pipeline = make_pipeline(StandardScaler(), LITO(QuickBackend()), LogisticRegression())
    pipeline.fit(
        *table,
        standardscaler__sample_weight=np.ones(215),
        logisticregression__sample_weight=np.ones(400),
    )
    assert pipeline.score(*table) > 0.8


@pytest.mark.parametrize(
    ("label", "is_named"),
    [("active.", True), ("Active ", True), ("actvie", True), ("inactive", False), ("lost", False)],
)
def test_a_label_that_looks_like_a_typo_is_named(table, label, is_named):
    X, y = table
    y = y.replace("stay", "active").mask(y.index == 0, label)
    with warnings.catch_warnings(record=True, action="always", category=LITOWarning) as caught:
        LITO(NeverFitted()).fit(X, y)
    expected = f"{label!r}, in 1 row(s), looks like a typo of 'active'"
    assert [expected in str(warning.message) for warning in caught] == [True] * is_named
