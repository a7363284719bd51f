"""LITO as an imbalanced-learn sampler."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from imblearn.utils.estimator_checks import parametrize_with_checks
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from lito_icl import LITO, LITOWarning, LocalBackend
from tests.backends import QuickBackend
from tests.tables import mixed_table

METHODS = pytest.mark.parametrize("method", ["mixed", "conditional", "borderline"])
BY_BILL = make_pipeline(make_column_transformer((StandardScaler(), ["bill"])), LogisticRegression())


def three_classes():
    X, _ = make_classification(170, 5, random_state=0)
    y = np.repeat([0, 1, 2], [100, 50, 20])
    return X + 2 * y[:, None], y


@pytest.mark.filterwarnings("ignore::lito_icl.LITOWarning")
@parametrize_with_checks([LITO(QuickBackend(), authenticate=False), LITO()])
def test_imbalanced_learns_checks(estimator, check, monkeypatch):
    # A language model reads the label's name, and two checks want the same rows without it.
    monkeypatch.setattr("lito_icl.table.schema._label_name", lambda *_: "label")
    if estimator.backend is None:
        pytest.importorskip("torch")
    check(estimator)


@METHODS
@pytest.mark.parametrize(
    ("strategy", "counts"),
    [
        ("auto", [100, 100, 100]),
        ("all", [100, 100, 100]),
        ("minority", [100, 50, 100]),
        ("not minority", [100, 100, 20]),
        ({2: 33}, [100, 50, 33]),
        ({0: 120, 1: 50}, [120, 50, 20]),
        (lambda y: {1: int((y == 1).sum()) * 2}, [100, 100, 20]),
    ],
)
def test_counts_are_exactly_those_asked_for(method, strategy, counts):
    sampler = LITO(QuickBackend(), method=method, sampling_strategy=strategy)
    assert np.bincount(sampler.fit_resample(*three_classes())[1]).tolist() == counts
    assert sampler.report_.asked == sampler.report_.accepted == sum(counts) - 170


def test_a_ratio_sets_the_minority_against_the_majority():
    _, y = LITO(QuickBackend(), sampling_strategy=0.5).fit_resample(*mixed_table())
    assert y.value_counts().to_dict() == {"stay": 200, "churn": 100}


@METHODS
def test_real_rows_come_first_and_new_rows_are_new(method):
    X, y = mixed_table()
    sampler = LITO(QuickBackend(), method=method)
    X_res, y_res = sampler.fit_resample(X, y)
    pd.testing.assert_frame_equal(X_res.head(len(X)), X)
    pd.testing.assert_series_equal(y_res.head(len(X)), y)
    assert not X_res.duplicated().any()
    assert sampler.provenance_.synthetic.tolist() == [False] * len(X) + [True] * 185
    assert (sampler.provenance_.confidence.iloc[len(X) :] > 0.5).all()


@METHODS
def test_the_seed_decides_the_rows(method):
    first, again, other = (
        LITO(QuickBackend(), method=method, random_state=seed).fit_resample(*mixed_table())[0]
        for seed in (1, 1, 2)
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_sample_gives_further_new_rows():
    sampler = LITO(QuickBackend())
    with pytest.raises(NotFittedError):
        sampler.sample("churn", 1)
    X_res, _ = sampler.fit_resample(*mixed_table())
    more = sampler.sample("churn", 40)
    assert len(more) == len(sampler.provenance_) == sampler.report_.accepted == 40
    assert not pd.concat([X_res, more, sampler.sample("churn", 40)]).duplicated().any()
    assert sampler.sample("stay", 0).dtypes.equals(X_res.dtypes)
    with pytest.raises(ValueError, match="Did you mean 'churn'"):
        sampler.sample("chrun", 1)


def test_a_pickled_pipeline_holds_no_real_row_and_predicts_without_torch(tmp_path):
    pytest.importorskip("torch")
    X, y = mixed_table(common=2000)
    X = X.assign(note="private text").set_axis([f"patient {i}" for i in range(len(X))])
    pipeline = make_pipeline(LITO(LocalBackend(steps=2)), *clone(BY_BILL).named_steps.values())
    pickled = pickle.dumps(pipeline.fit(X, y))
    assert len(pickled) < 5000
    assert not any(cell in pickled for cell in (b"private", b"patient", X.bill.iloc[0].tobytes()))
    program = """
import pickle, sys
pipeline, X = pickle.load(sys.stdin.buffer), pickle.load(sys.stdin.buffer)
print(*pipeline.predict(X), "torch" in sys.modules)
"""
    given = pickled + pickle.dumps(X)
    said = subprocess.check_output([sys.executable, "-c", program], input=given).decode()
    assert said.split() == [*pipeline.predict(X), "False"]
    with pytest.raises(NotFittedError, match=r"LITO\.load"):
        pickle.loads(pickled)[0].sample("churn", 1)
    assert len(pipeline[0].sample("churn", 1)) == 1


@pytest.mark.parametrize(("rows", "columns"), [(10**9, 1), (10**6, 600)])
def test_a_request_past_the_limit_is_refused_before_any_model_is_fitted(monkeypatch, rows, columns):
    monkeypatch.setattr(QuickBackend, "fit", lambda *_: pytest.fail("fitted"))
    X, y = np.random.default_rng(0).normal(size=(30, columns)), np.arange(30) // 20
    sampler = LITO(QuickBackend(), sampling_strategy={1: rows + 10})
    for call in (lambda: sampler.fit_resample(X, y), lambda: sampler.sample(1, rows)):
        with pytest.raises(ValueError, match=f"{rows:,} new rows.*limit"):
            call()


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(LITO(QuickBackend()), LogisticRegression())
    grid = {"lito__method": ["conditional", "borderline"], "lito__authenticate": [True, False]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(*three_classes())
    assert search.best_score_ > 0.8
    assert not hasattr(clone(search.best_estimator_)[0], "report_")


@pytest.mark.parametrize(
    "authenticator",
    [
        LogisticRegression(),
        LogisticRegression(class_weight={"churn": 3, "stay": 1}),
        BY_BILL,
        GridSearchCV(BY_BILL, {"logisticregression__C": [1]}, cv=2),
    ],
)
def test_a_classifier_can_authenticate(authenticator):
    X, y = mixed_table()
    X["bill"] += np.random.default_rng(0).normal(0, 30, len(X))  # so that the classes overlap
    sampler = LITO(QuickBackend(), authenticate=authenticator)
    X_res, _ = sampler.fit_resample(X, y)
    assert X_res.bill[sampler.provenance_.synthetic].mean() > sampler.rejected_[0].bill.mean()
    assert not hasattr(authenticator, "classes_")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"method": "smote"}, "method"),
        ({"step": 0}, "step"),
        ({"authenticate": LinearSVC()}, "predict_proba"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        LITO(QuickBackend(), **settings).fit_resample(*mixed_table())


def test_importing_loads_no_heavy_library_and_a_missing_extra_says_how_to_install_it():
    program = """
import sys
from lito_icl import *
assert not {"torch", "openai", "matplotlib"} & set(sys.modules)
import importlib.util, lito_icl.extras
lito_icl.extras.find_spec = lambda name: None
LITO().fit_resample([[1.5], [2.5], [3.5], [4.5], [5.5], [6.5], [7.5]], [0, 0, 0, 0, 1, 1, 1])
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert 'pip install ".[local]"' in result.stderr


def test_borderline_blanks_a_cell_that_is_out_of_bounds_at_once():
    X, y = mixed_table()
    settings = {"method": "borderline", "order": "random", "authenticate": False}
    sampler = LITO(QuickBackend(), step=1, bounds={"age": (None, 45)}, **settings)
    sampler.fit_resample(X, y)
    new = sampler.provenance_.query("synthetic")
    too_old = X.age[new.source_row].to_numpy() > 45
    assert too_old.mean() > 0.5
    assert set(new.cells_imputed[too_old]) == {1, 2}
    assert set(new.cells_imputed[~too_old]) == {1}


def test_an_authenticator_with_class_weights_is_no_more_lenient():
    X, y = mixed_table(common=600, rare=30)
    X = X[["bill"]] + np.random.default_rng(0).normal(0, 40, (len(X), 1))

    def lowest_bill(class_weight):
        sampler = LITO(QuickBackend(), authenticate=LogisticRegression(class_weight=class_weight))
        return sampler.fit_resample(X, y)[0].bill[len(X) :].min()

    assert lowest_bill("balanced") == pytest.approx(lowest_bill(None), abs=3)


@pytest.mark.parametrize("backend", [LogisticRegression(), QuickBackend])
def test_what_is_no_backend_is_named(backend):
    with pytest.raises(ValueError, match="backend must be"):
        LITO(backend).fit_resample(*mixed_table())


def test_results_keep_the_inputs_form_and_do_not_outlive_their_table():
    X, y = three_classes()
    sampler = LITO(QuickBackend())
    sampler.fit_resample(X, y)
    assert all(isinstance(part, np.ndarray) for part in sampler.rejected_)
    sampler.fit(X[50:], y[50:])
    assert not {"report_", "provenance_", "rejected_"} & set(vars(sampler))


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(LITOWarning, match="little to learn from") as caught:
        LITO(QuickBackend()).fit_resample(*mixed_table(common=40, rare=2))
    assert {warning.filename for warning in caught} == {__file__}
