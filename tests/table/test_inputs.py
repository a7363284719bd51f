"""Containers, labels, class sizes and input that must be refused."""

import datetime
import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier

from lito_icl import LITO, LITOWarning, ShortfallError
from tests.table.frames import ROWS, labelled, new_rows


class NeverFitted(BaseEstimator):
    def fit(self, table, job):
        raise AssertionError("The model was not needed.")


@pytest.fixture
def table(rng):
    return labelled({"count": rng.integers(0, 50, ROWS), "colour": rng.choice(["a", "b"], ROWS)})


@pytest.mark.parametrize(
    "header",
    [
        [2, 0, 1],
        pd.MultiIndex.from_product([["a"], [1, 2, 3]], names=["p", "q"]),
    ],
    ids=["integers", "two levels"],
)
def test_column_labels(quick_lito, table, header):
    X, y = table
    new_rows(quick_lito(), X.set_axis(header, axis="columns"), y)


def test_a_feature_named_like_the_label(lito, table):
    X, y = table
    assert new_rows(lito(), X.set_axis([0, "y_class", "y"], axis="columns"), y)["y"].mean() > 2


@pytest.mark.parametrize("dtype", ["float32", "int16", object, str])
def test_arrays_come_back_as_arrays(quick_lito, table, dtype):
    X, y = table
    X = X.drop(columns=[] if dtype in (object, str) else "colour").round(2).to_numpy(dtype)
    y = np.array(["no", "yes"])[y]
    X_res, y_res = quick_lito().fit_resample(X, y)
    assert (X_res.dtype, X_res.shape, y_res.dtype) == (X.dtype, (180, X.shape[1]), y.dtype)
    assert (X_res[:ROWS] == X).all() and (y_res[:ROWS] == y).all()


def test_lists_come_back_as_lists(lito, table):
    X, y = table[0].to_numpy().tolist(), table[1].tolist()
    X_res, y_res = lito().fit_resample(X, y)
    assert X_res[:ROWS] == X and y_res == y + [1] * 60
    assert {tuple(map(type, row)) for row in X_res} == {(int, str, float)}


def test_other_forms_of_y(quick_lito, table):
    X, y = table
    for given in (y.to_frame(), pd.get_dummies(y.map({0: "no", 1: "yes"}))):
        expected = pd.concat([given, given.iloc[[0] * 60]], ignore_index=True)
        pd.testing.assert_frame_equal(quick_lito().fit_resample(X, given)[1], expected)
    categorical = pd.Categorical(y, [1, 0, 2])
    assert quick_lito().fit_resample(X, categorical)[1].dtype == categorical.dtype


@pytest.mark.parametrize("index", ["shuffled", "text", "duplicated", "two levels"])
def test_rows_pair_by_position(quick_lito, table, rng, index):
    X, y = table
    X.index = {
        "shuffled": rng.permutation(ROWS),
        "text": [f"row {i}" for i in range(ROWS)],
        "duplicated": np.arange(ROWS) // 4,
        "two levels": pd.MultiIndex.from_product([["a", "b"], range(ROWS // 2)]),
    }[index]
    sampler = quick_lito()
    new = new_rows(sampler, X, y.set_axis(rng.permutation(ROWS)))
    assert new["signal"].mean() > 2
    sources = sampler.provenance_["source_row"].tolist()
    assert sources[:ROWS] == X.index.tolist()
    possible = {"conditional": [None], "borderline": X.index[y == 0], "mixed": [None, *X.index]}
    assert set(sources[ROWS:]) <= set(possible[sampler.method])


def check_labels(sampler, X, y, classes, dtype):
    labels = pd.Series(classes, dtype=dtype, name="y").take(y).reset_index(drop=True)
    X_res, y_res = sampler.fit_resample(X, labels)
    pd.testing.assert_series_equal(
        y_res, labels.take([*range(ROWS), *[0] * 60]).reset_index(drop=True)
    )
    assert X_res["signal"][ROWS:].mean() > 2


@pytest.mark.parametrize("classes", [[10, 1], ["yes, later", "yes"]], ids=str)
def test_labels_are_not_confused(lito, table, classes):
    check_labels(lito(), *table, classes, None)


@pytest.mark.parametrize(
    ("classes", "dtype"),
    [
        ([False, True], bool),
        ([True, False], "boolean"),
        ([False, True], object),
        ([-1, 1], "int8"),
        ([0, 1], "Int64"),
        ([0, 1], "int64[pyarrow]"),
        ([2**63 + 1, 2**63 + 2], "uint64"),
        ([0, 1], "float32"),
        ([0, 1], object),
        (["no", "yes"], object),
        (["no", "yes"], "string"),
        (["0", "1"], None),
        ([b"no", b"yes"], object),
        (["no", "yes"], pd.CategoricalDtype(["yes", "maybe", "no"], ordered=True)),
        ([0.5, 1.5], "category"),
        (pd.interval_range(0, 2), "category"),
        (pd.date_range("2020-01-01", periods=2, tz="UTC"), None),
        ([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)], object),
    ],
    ids=lambda value: str(value)[:20],
)
def test_label_dtypes(quick_lito, table, classes, dtype):
    check_labels(quick_lito(), *table, classes, dtype)


BROKEN = pd.Series(["caf\udce9", "tea"] * 60, dtype=object)
REFUSED = {
    "'drink' has broken text.*caf": lambda X, y: (X.assign(drink=BROKEN), y),
    "'label' has broken text": lambda X, y: (X, BROKEN),
    "name has broken text": lambda X, y: (X[["count"]].set_axis(BROKEN[:1], axis="columns"), y),
    "name of y has broken text": lambda X, y: (X, y.rename(BROKEN[0])),
    "duplicate column names: .'count'.": lambda X, y: (X[["count", "count", "signal"]], y),
    "y is missing in row 0 .30 in all": lambda X, y: (X, y.mask(y == 1)),
    "y is missing in row 1 .90 in all": lambda X, y: (X, y.map({0: " ", 1: "yes"})),
    "more than 1 class": lambda X, y: (X, y * 0),
    "y is continuous": lambda X, y: (X, X["signal"]),
    "120 classes in 120 rows.*continuous": lambda X, y: (X, X["signal"].astype(str)),
    "y mixes text and other labels": lambda X, y: (X, y.map({0: 0, 1: "one"})),
    "X has 120 rows but y has 119": lambda X, y: (X, y[1:]),
    "X has no rows": lambda X, y: (X[:0], y[:0]),
    "X has no columns": lambda X, y: (X[[]], y),
    "y must hold a label for each row": lambda X, y: (X, "colour"),
    "y is None": lambda X, y: (X, None),
    "Multilabel": lambda X, y: (X, np.ones((ROWS, 2))),
    "X is a single column": lambda X, y: (X["signal"], y),
    "X must have rows and columns": lambda X, y: ([[1, 2], [3]], [0, 1]),
    "sparse X may have 2,000 columns": lambda X, y: (scipy.sparse.eye(ROWS, 10**9), y),
    "nothing to model": lambda X, y: (X[["count"]] * 0, y),
    "'tags' holds lists": lambda X, y: (X.assign(tags=[["a"]] * ROWS), y),
    "2,001 columns; the limit is 2,000": lambda X, y: (np.zeros((ROWS, 2001)), y),
    "501 classes.*the limit is 500": lambda X, y: (np.zeros((5010, 1)), np.arange(5010) % 501),
    "'long' has a cell of over 10,000": lambda X, y: (X.assign(long=["a", "b" * 10_001] * 60), y),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refused_before_any_model_is_fitted(table, message):
    with pytest.raises(ValueError, match=message):
        LITO(NeverFitted()).fit_resample(*REFUSED[message](*table))


def test_balanced_classes_need_no_model(table, method):
    X, y = table[0], pd.Series([0, 1] * (ROWS // 2))
    X_res, y_res = LITO(NeverFitted(), method=method).fit_resample(X, y)
    pd.testing.assert_frame_equal(X_res, X)
    pd.testing.assert_series_equal(y_res, y)


@pytest.mark.parametrize("rows", [1, 2])
def test_a_class_of_one_or_two_rows(lito, table, rows):
    X, y = table
    kept = (y == 0) | (y.cumsum() <= rows)
    with pytest.warns(LITOWarning, match="little to learn from"):
        assert len(new_rows(lito(), X[kept], y[kept])) == 90 - rows


def test_a_class_multiplied_a_thousandfold(quick_lito, table):
    X, y = table
    kept = (y == 0) | (y.cumsum() <= 3)
    with pytest.warns(LITOWarning, match="little to learn from"):
        new = new_rows(quick_lito(sampling_strategy={1: 3000}), X[kept], y[kept])
    assert not new.duplicated().any()


def test_rows_repeat_where_the_table_leaves_no_choice(lito, rng):
    y = pd.Series([0, 0, 0, 1] * 30)
    X = pd.DataFrame(
        np.where(rng.random((ROWS, 3)) < 0.2 + 0.6 * y.to_numpy()[:, None], "yes", "no")
    )
    sampler = lito()
    new = new_rows(sampler, X, y)
    assert sampler.report_.repeats == pd.concat([X, new]).duplicated()[ROWS:].sum() > 50
    assert f"{sampler.report_.repeats} new rows repeat" in str(sampler.report_)


def test_a_repeated_row_keeps_its_class_where_the_cells_decide_it(lito):
    X = pd.DataFrame(itertools.product("abc", repeat=4), columns=list("pqrs"))
    y = (X == "a").sum(axis=1) >= 3
    sampler = lito(sampling_strategy={True: 200})
    new = new_rows(sampler, X, y)
    assert sampler.report_.repeats == len(new) and ((new == "a").sum(axis=1) >= 3).all()


def test_features_that_say_nothing(lito, rng):
    X, y = pd.DataFrame(rng.normal(size=(ROWS, 3))), pd.Series([0, 0, 0, 1] * 30)
    sampler = lito()
    try:
        assert len(new_rows(sampler, X, y)) == 60
    except ShortfallError as error:
        assert "say little about this class" in str(error)
    assert sampler.report_.drafted < 20_000


def test_a_judge_that_accepts_nothing(lito, table):
    with pytest.raises(
        ShortfallError, match=r"(?s)authenticate=False.*not authenticated .[0-9]"
    ) as caught:
        lito(authenticate=DummyClassifier()).fit_resample(*table)
    assert caught.value.X.dtypes.equals(table[0].dtypes)
    assert len(caught.value.X) == len(caught.value.y) == caught.value.report.accepted == 0
    assert caught.value.report.drafted < 20_000
