import json
import os
import pickle
import subprocess
import sys
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import skops.io
from imblearn.over_sampling import SMOTE
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, brier_score_loss, recall_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from lito_icl import LITO, BackendError, LITOClassifier, LITOWarning, ShortfallError
from tests.backends import QuickBackend, QuickModel
from tests.evaluation.cases import Oracle, clouds, patients


def quick(estimator="logistic", **settings):
    return LITOClassifier(estimator, **{"sampler": LITO(QuickBackend())} | settings)


@pytest.fixture(scope="module")
def model():
    return quick(None).fit(*patients())


@parametrize_with_checks([quick()])
@pytest.mark.filterwarnings("ignore::lito_icl.LITOWarning")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_raw_table_gets_probabilities_at_its_true_shares(model):
    X, y = patients(3000, seed=1)
    ill = model.predict_proba(X)[:, list(model.classes_).index("ill")]
    assert ill.mean() == pytest.approx(1 / 6, abs=0.03)
    assert average_precision_score(y == "ill", ill) > 0.45
    assert model.report_.accepted == 200


def test_an_overconfident_estimator_is_calibrated():
    training, (X, y) = clouds(rare=60), clouds(rare=600, common=6000, seed=1)
    tree = DecisionTreeClassifier(random_state=0)
    alone, ours = (m.fit(*training).predict_proba(X)[:, 1] for m in (tree, quick(tree)))
    assert brier_score_loss(y, ours) < 0.75 * brier_score_loss(y, alone)


def test_rows_with_new_information_improve_the_ranking():
    shape = {"width": 30, "shift": 0.4}
    training, (X, y) = clouds(10, 300, **shape), clouds(200, 3000, seed=1, **shape)
    without, blended = (
        average_precision_score(y, quick(sampler=s).fit(*training).predict_proba(X)[:, 1])
        for s in ("passthrough", Oracle(0.4))
    )
    assert blended > without + 0.05


def test_costs_set_the_threshold_without_a_new_fit():
    X, y = patients()
    model = quick().fit(X, y)
    ill = model.predict_proba(X)[:, 0]
    for costs, threshold in [(None, 0.5), ({"ill": 9}, 0.1), ([[0, 3], [1, 0]], 0.25)]:
        assert ((model.set_params(costs=costs).predict(X) == "ill") == (ill > threshold)).all()
    assert recall_score(y, model.set_params(costs="balanced").predict(X), pos_label="ill") > 0.65


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"costs": {"il": 5}}, "Did you mean 'ill'"),
        ({"costs": {"ill": -1}}, "less than nothing"),
        ({"costs": [1, 2, 3]}, "a matrix with a row and a column"),
        ({"estimator": LinearSVC()}, "no predict_proba"),
        ({"kinds": {"wait": "ignore"}}, "kinds names 'wait'"),
    ],
)
def test_bad_settings_are_refused_before_any_row_is_made(settings, message, monkeypatch):
    monkeypatch.delattr(LITO, "_fit_resample")
    with pytest.raises((ValueError, TypeError), match=message):
        quick(**settings).fit(*patients())


@pytest.mark.parametrize("as_column", [False, True])
def test_rows_of_one_group_do_not_vouch_for_each_other(as_column):
    X, y = clouds(rare=20, common=60, width=4, shift=0)
    X, y, groups = pd.concat([X] * 5), pd.concat([y] * 5), np.tile(np.arange(80), 5)
    model = quick(KNeighborsClassifier(1), sampler="passthrough")
    assert model.fit(X, y).predict_proba(X)[:, 1].max() > 0.95
    if as_column:
        model.set_params(kinds={"person": "group"}).fit(X.assign(person=groups), y)
    else:
        model.fit(X, y, groups=groups)
    assert model.predict_proba(X)[:, 1].max() < 0.6


def test_rows_from_an_earlier_run_are_left_out():
    X, y = patients()
    expected = quick().fit(X, y).predict_proba(X)
    X_all, y_all = LITO(QuickBackend()).fit_resample(X, y)
    marked = X_all.assign(lito_synthetic=(X_all.index >= len(X)).astype(int))
    for table in (X_all, marked):
        with pytest.warns(LITOWarning, match="Left out 20. rows"):
            found = quick().fit(table, y_all).predict_proba(X)
        np.testing.assert_allclose(found, expected, atol=0.1)


def test_a_table_that_gives_too_few_new_rows_still_gives_a_model():
    X, y = patients()
    strict = LITO(QuickBackend(), rule=lambda rows: rows.age < 0)
    with pytest.warns(LITOWarning, match="Training with 0 new rows"):
        found = quick(sampler=strict).fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(found, quick(sampler="passthrough").fit(X, y).predict_proba(X))


def test_a_server_that_stops_the_sampler_is_an_error(monkeypatch):
    def refuse(*_):
        raise BackendError("The key was refused.")

    monkeypatch.setattr(QuickModel, "generate", refuse)
    with pytest.raises(ShortfallError, match="key was refused"):
        quick().fit(*patients())


def test_a_pipeline_sees_the_columns_and_smote_sees_numbers():
    X, y = patients()
    by_name = make_column_transformer((StandardScaler(), ["weight", "age"]))
    for model in (quick(make_pipeline(by_name, LogisticRegression())), quick(sampler=SMOTE())):
        assert average_precision_score(y == "ill", model.fit(X, y).predict_proba(X)[:, 0]) > 0.4


def test_columns_are_found_by_name_whether_typed_or_text(model):
    X, _ = patients(40, seed=1)
    as_text = X.astype(str).mask(X.isna()).iloc[:, ::-1].assign(spare=1)
    np.testing.assert_allclose(model.predict_proba(as_text), model.predict_proba(X))
    with pytest.raises(ValueError, match=r"lacks .*\['weight'\].* Is 'Weight' the 'weight'"):
        model.predict(X.rename(columns={"weight": "Weight"}))
    with pytest.raises(ValueError, match=r"'age' has values that cannot be read.*'41 y'"):
        model.predict(X.assign(age="41 y"))


@pytest.mark.parametrize("held_as", [int, str])
def test_dates_in_digits_are_read_as_numbers_and_as_text(held_as):
    days = pd.Series(pd.date_range("2024-01-01", periods=200))
    X, y = days.dt.strftime("%Y%m%d").to_frame("day"), days >= "2024-06-01"
    model = quick(sampler="passthrough").fit(X.astype(held_as), y)
    for rows in (X, X.astype(int), days.to_frame("day")):
        assert average_precision_score(y, model.predict_proba(rows)[:, 1]) == pytest.approx(1)


def test_a_category_is_known_however_a_file_pads_it():
    X, y = pd.DataFrame({"plan": ["1", "basic"] * 20}), [1, 0] * 20
    model = quick(sampler="passthrough").fit(X, y)
    padded = pd.DataFrame({"plan": ["1.0", " basic "]})
    np.testing.assert_array_equal(model.predict_proba(padded), model.predict_proba(X[:2]))


def test_a_two_digit_year_before_the_first_in_training_is_not_a_century_later():
    days = pd.Series(pd.date_range("2023-01-01", periods=200, freq="3D"))
    X, y = days.dt.strftime("%d %b %y").to_frame("day"), days >= "2024-03-01"
    model = quick(sampler="passthrough").fit(X, y)
    assert model.predict(pd.DataFrame({"day": ["15 Dec 22", "15 Dec 25"]})).tolist() == [0, 1]


HOURS = pd.Series(pd.to_timedelta(range(48), "h"))
ZONED = (HOURS + pd.Timestamp("2024-01-01")).dt.tz_localize("America/New_York")
SIGNS = pd.Series(["00501", "10001", "", "10001"] * 12)


@pytest.mark.parametrize(
    ("trained", "asked"),
    [
        (HOURS, HOURS.astype(str)),
        (ZONED, ZONED.astype(str)),
        (ZONED, ZONED.dt.tz_convert("UTC").astype(str)),
        (ZONED.astype(str), ZONED.dt.tz_convert("UTC")),
        (SIGNS, pd.to_numeric(SIGNS)),
        (SIGNS.mask(SIGNS == ""), SIGNS),
    ],
    ids=["durations", "offsets", "other offset", "other zone", "codes", "blanks"],
)
def test_values_mean_the_same_after_a_change_of_file_format(trained, asked):
    X, y = trained.to_frame("x"), (HOURS.index % 4 == 0) | (HOURS.index > 40)
    model = quick(sampler="passthrough").fit(X, y)
    np.testing.assert_allclose(model.predict_proba(asked.to_frame("x")), model.predict_proba(X))


def test_a_pickle_holds_no_row_and_neither_it_nor_a_file_needs_torch(model, tmp_path):
    X, _ = patients()
    pickled = pickle.dumps((model.set_params(sampler=LITO()), X.head(0)))
    summaries = 3  # the least, the median and the greatest
    assert sum(weight.tobytes() in pickled for weight in X.weight.to_numpy()) <= summaries
    code = (
        "import pickle, sys; model, X = pickle.load(sys.stdin.buffer); "
        "model.predict(X.reindex([0])); model.load(sys.argv[1]); sys.exit('torch' in sys.modules)"
    )
    model.save(file := tmp_path / "model")
    subprocess.run([sys.executable, "-c", code, file], input=pickled, check=True)


def test_a_saved_model_predicts_alike(model, tmp_path):
    X, _ = patients(50, seed=1)
    model.set_params(costs={"ill": 4}).save(tmp_path / "model")
    loaded = LITOClassifier.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(FileExistsError):
        model.save(tmp_path / "model")


def test_a_file_that_could_run_code_is_neither_written_nor_opened(tmp_path):
    X, y = clouds(rare=20, common=60)
    calling = make_pipeline(FunctionTransformer(pd.DataFrame.abs), LogisticRegression())
    with pytest.raises(ValueError, match="Pickle it instead"):
        quick(calling).fit(X, y).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
    skops.io.dump({"models": [FunctionTransformer(os.getcwd)]}, tmp_path / "model")
    with ZipFile(tmp_path / "model", "a") as file:
        file.writestr("lito.json", json.dumps({"format_version": 1}))
    with pytest.raises(ValueError, match="could run code"):
        LITOClassifier.load(tmp_path / "model")
    (tmp_path / "model").write_bytes(pickle.dumps(calling))
    with pytest.raises(ValueError, match="not a whole model"):
        LITOClassifier.load(tmp_path / "model")
