"""What to do next: the advice, the review budget, calibration and near twins."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from lito_icl import LITO, LITOClassifier
from tests.backends import QuickBackend
from tests.evaluation.cases import Oracle, clouds, patients, run

NAMES = {c.__name__: c for c in (LITOClassifier, LITO, QuickBackend, Oracle, GaussianNB)}


class Forger(BaseEstimator):
    """Copies each rare row but for its first cell."""

    def fit_resample(self, X, y):
        new = X[y == 1].to_numpy() + np.eye(X.shape[1])[0]
        return np.vstack([X, new]), np.append(y, np.ones(len(new), int))


def test_the_advised_line_trains_the_model_that_was_scored():
    X, y = clouds(rare=40, common=120, width=6, shift=0.4)
    tested = np.arange(len(y)) % 2 == 0
    sampler = {"more": LITO(QuickBackend())}
    result = run(X, y, sampler, classifier=GaussianNB(), cv=[(~tested, tested)])
    advice = result.advice.loc["GaussianNB"]
    model = eval(advice.code, NAMES | {"X": X[~tested], "y": y[~tested]})
    errors = model.predict_proba(X[tested])[:, 1] - y[tested]
    assert 100 * (errors**2).mean() == pytest.approx(result.scores["Brier score"][advice.method])
    assert advice.code in str(result)


def test_rows_that_do_harm_are_advised_against_and_kinds_are_kept():
    X, y = clouds(rare=250, width=3)
    sampler = Oracle(-1)
    sampler.kinds = {2: "ignore"}
    advice = run(X, y, sampler, classifier="logistic", cv=4).advice.loc["logistic"]
    assert (advice.method, advice.more_rows) == ("no resampling", 0)
    assert advice.code == (
        "LITOClassifier('logistic', sampler='passthrough', kinds={2: 'ignore'}).fit(X, y)"
    )


def test_too_few_rows_get_a_likely_answer_for_each_learner_and_the_rows_that_would_settle_it():
    learners = {"linear": LogisticRegression(), "bayes": GaussianNB()}
    advice = run(*clouds(rare=8, common=80), classifier=learners).advice
    assert list(advice.index) == ["linear", "bayes"]
    assert (advice.more_rows >= 2).all()
    assert advice.sentence.str.match("probably .* more minority rows would settle it").all()


def test_an_interval_that_is_wide_for_want_of_splits_asks_for_splits():
    advice = run(*patients(), classifier="logistic", cv=2).advice.loc["logistic"]
    assert advice.sentence.endswith("More splits would settle it.")


def test_columns_may_have_names_of_two_levels():
    X, y = clouds(rare=30, common=90, shift=3)
    X["who"] = X.index // 2
    X.columns = pd.MultiIndex.from_product([["visit"], ["a", "b", "who"]])
    sampler = LITO(QuickBackend(), kinds={("visit", "who"): "group"})
    assert run(X, y, sampler, classifier="logistic").scores["average precision"].min() > 90
    assert LITOClassifier("logistic", sampler).fit(X, y).score(X, y) > 0.9


def test_a_review_budget_finds_what_the_ranking_puts_first():
    result = run(*clouds(rare=20, common=180, shift=9), Oracle(9), top=10)
    assert result.review().loc["no resampling"].tolist() == [100, 50]
    assert result.review(80).loc["no resampling"].tolist() == [25, 100]
    assert "precision in the top 10" in str(result)
    with pytest.raises(ValueError, match="from 1 to the table's 200 rows"):
        result.review(201)


def test_new_rows_inflate_probabilities_and_the_blend_does_not(result):
    bins = result.calibration.fillna(0)
    predicted = (bins.predicted * bins.rows / 100).groupby("method").sum()
    observed = 100 * (patients()[1] == "ill").mean()
    assert predicted["LITO"] > 1.5 * observed
    assert predicted["LITO, blended"] == pytest.approx(observed, abs=2)


def test_near_twins_are_counted_where_there_is_no_copy():
    result = run(*clouds(rare=30, common=90, width=6), {"forged": Forger(), "fresh": Oracle()})
    assert result.quality.copies["forged"] == 0
    assert result.twins.loc["forged", 1].tolist() == [100, 0]
    assert result.twins.loc["fresh", 1].max() < 10
