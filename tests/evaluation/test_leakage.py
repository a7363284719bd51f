"""Test rows stay unseen, and chance is not called a gain."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from lito_icl import LITO, LITOWarning
from tests.backends import QuickBackend, QuickModel
from tests.evaluation.cases import Spy, clouds, patients, run


class Witness(ClassifierMixin, BaseEstimator):
    """Notes, at each prediction, the weights it was trained on and those it is asked about."""

    calls = None

    def fit(self, X, y):
        self.classes_, self.trained_ = np.unique(y), set(X["weight"])
        return self

    def predict_proba(self, X):
        self.calls.append((self.trained_, set(X["weight"])))
        return np.full((len(X), 2), 0.5)

    def predict(self, X):
        return np.repeat(self.classes_[0], len(X))


@pytest.fixture
def calls(monkeypatch):
    monkeypatch.setattr(Witness, "calls", [])
    return Witness.calls


def test_no_test_row_reaches_a_sampler_or_a_fit(shown, calls):
    X, y = patients()
    splits = list(KFold(3, shuffle=True, random_state=0).split(X))
    run(X, y, [Spy(), LITO(QuickBackend())], cv=splits, classifier=make_pipeline(Witness()))
    assert shown == [set(X.weight[train]) for train, _ in splits]
    tests = [set(X.weight[test]) for _, test in splits]
    scored = [(trained, asked) for trained, asked in calls if asked in tests]
    assert len(scored) == 3 * 7
    assert not any(trained & asked for trained, asked in scored)


def test_the_default_splits_keep_test_rows_from_the_language_model(monkeypatch, calls):
    learnt = []

    def fit(_, table, job):
        learnt.append(set(table.cells["weight"]))
        return QuickModel(table)

    monkeypatch.setattr(QuickBackend, "fit", fit)
    X, y = patients(120)
    run(X, y, cv=None, classifier=make_pipeline(Witness()))
    tests = [asked for _, asked in calls[:: len(calls) // 10]]
    assert len(learnt) == len(tests) == 10
    assert learnt == [set(X.weight) - test for test in tests]


def test_test_rows_change_nothing_about_the_new_rows():
    X, y = patients()
    split = [(np.arange(200), np.arange(200, 300))]
    altered = X.assign(weight=X.weight.mask(X.index >= 200, X.weight * 10))
    first, second = (
        run(table, y, cv=split).quality.drop(columns="detection") for table in (X, altered)
    )
    pd.testing.assert_frame_equal(first, second)


def test_groups_stay_whole(shown):
    X, y = patients()
    groups = pd.Series(np.arange(len(X)) // 5).astype(str)
    run(X, y, Spy(), cv=3, groups=groups)
    assert len(shown) == 3
    for weights in shown:
        assert set(X.weight.isin(weights).groupby(groups).mean()) == {0, 1}


def test_inferred_groups_stay_whole_where_they_overlap_too(shown):
    X, y = patients()
    member = pd.Series(np.arange(len(X)) // 6)
    X = X.assign(member_id=member.mask(member < 2), household_id=(member // 2).mask(member > 9))
    with pytest.warns(LITOWarning, match="member_id"):
        run(X, y, Spy(), cv=3)
    for weights in shown:
        for name in ("member_id", "household_id"):
            assert set(X.weight.isin(weights).groupby(X[name]).mean()) == {0, 1}
    with pytest.raises(ValueError, match=r"one group on both sides.*'member_id'"):
        run(X, y, Spy(), cv=KFold(3, shuffle=True, random_state=0))


def test_a_splitter_that_ignores_the_groups_is_refused():
    X, y = patients()
    with pytest.raises(ValueError, match="one group on both sides"):
        run(X, y, cv=list(KFold(3).split(X)), groups=np.arange(len(X)) % 30)


def test_few_groups_do_not_count_the_same_split_twice():
    X, y = patients()
    result = run(X, y, cv=None, groups=np.arange(len(X)) % 3)
    assert len(result.folds.loc["LITO"]) == 3


@pytest.mark.parametrize("cv", [2, KFold(2, shuffle=True, random_state=0)])
@pytest.mark.parametrize("as_column", [False, True])
def test_synthetic_rows_are_neither_scored_nor_learnt_from(calls, cv, as_column):
    real, y = patients()
    sampler = LITO(QuickBackend())
    X, y = sampler.fit_resample(real, y)
    marks = sampler.provenance_.synthetic
    settings = {} if as_column else {"synthetic": marks}
    table = X.assign(lito_synthetic=marks.astype(int)) if as_column else X
    result = run(table, y, cv=cv, classifier=make_pipeline(Witness()), **settings)
    assert set().union(*(asked for _, asked in calls)) == set(real.weight)
    assert calls[0][0] < set(real.weight)
    assert "200 synthetic ones left out" in str(result)


@pytest.mark.parametrize("seed", range(2))
def test_shuffled_labels_show_no_gain(seed):
    X, y = clouds(rare=60, common=340, width=4)
    result = run(X, np.random.default_rng(seed).permutation(y), cv=5)
    assert result.outcome in ("no gain", "too few")
    assert "no clear gain" in result.verdict


def test_a_split_that_tests_its_training_rows_is_refused():
    with pytest.raises(ValueError, match="also training rows"):
        run(*patients(), cv=[(np.arange(200), np.arange(150, 300))])


def test_splits_that_lack_a_class_are_left_out_with_a_warning(shown):
    X, y = patients()
    y[:75] = "well"
    with pytest.warns(LITOWarning, match="Left out 1 of 3 splits"):
        run(X, y, Spy(), cv=TimeSeriesSplit(3))
    assert shown == [set(X.weight[:150]), set(X.weight[:225])]


def test_smote_borrows_ignored_values_from_the_same_class():
    X, y = patients()
    words = make_column_transformer((OneHotEncoder(), ["note"]))
    sampler = LITO(QuickBackend(), kinds={"note": "ignore"})
    result = run(
        X.assign(note=y), y, sampler, classifier=make_pipeline(words, DecisionTreeClassifier())
    )
    assert (result.scores["Brier score"] < 0.01).all()
