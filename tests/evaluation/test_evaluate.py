import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE, BorderlineSMOTE
from imblearn.pipeline import Pipeline
from imblearn.under_sampling import NearMiss, RandomUnderSampler
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC

from lito_icl import LITO, LITOWarning, OpenAIBackend, ShortfallError
from tests.backends import QuickBackend
from tests.chat_server import ChatServer
from tests.evaluation.cases import Oracle, clouds, patients, run

BASELINES = ["no resampling", "class weights", "tuned threshold", "repeated rows", "SMOTE"]


def test_a_mixed_table_with_gaps_is_scored_for_every_method(result):
    assert list(result.scores.index) == [*BASELINES, "LITO", "LITO, blended"]
    assert result.scores.notna().all(axis=None)
    assert result.scores["average precision"].min() > 30  # chance is 17
    assert result.verdict in str(result)


def test_scores_equal_scikit_learns():
    X, y = clouds(rare=60)
    cv, model = StratifiedKFold(3), make_pipeline(LogisticRegression())
    scorers = ["f1_macro", "balanced_accuracy", "average_precision", "neg_brier_score"]
    expected = cross_validate(model, X, y, cv=cv, scoring=scorers)
    found = run(X, y, Oracle(), cv=cv, classifier=model).folds.loc["no resampling"]
    np.testing.assert_allclose(found.T, [100 * abs(expected[f"test_{s}"]) for s in scorers])


def test_differences_are_paired_and_allow_for_overlap(result):
    scores = result.folds["macro F1"]
    paired = scores["LITO"].to_numpy() - scores["SMOTE"].to_numpy()
    reach = stats.t.ppf(0.975, 2) * paired.std(ddof=1) * np.sqrt(1 / 3 + 1 / 2)
    found = result.differences("SMOTE").loc["LITO", "macro F1"]
    np.testing.assert_allclose(found, paired.mean() + np.array([0, -reach, reach]))


def test_a_scores_interval_stays_on_its_scale():
    intervals = run(*clouds(rare=12, common=60), Oracle()).intervals()
    assert (intervals.low.min(), intervals.high.max()) == (0, 100)


def test_a_tuned_threshold_changes_decisions_but_not_the_ranking(result):
    change = result.differences().loc["tuned threshold", "mean"]
    assert change["balanced accuracy"] > 0
    assert change["average precision"] == change["Brier score"] == 0


def test_rows_with_new_information_help():
    X, y = clouds(rare=60, common=300, width=80, shift=0.25)
    result = run(X, y, Oracle(0.25), cv=5, classifier=GaussianNB())
    assert (result.outcome, result.best) == ("helped", "Oracle")


def test_class_weights_are_left_out_for_a_classifier_that_takes_none():
    result = run(*clouds(rare=30, common=90), Oracle(), classifier=KNeighborsClassifier())
    assert "class weights" not in result.scores.index


def test_a_wrapped_pipeline_sees_the_tables_own_columns():
    by_name = make_column_transformer((StandardScaler(), ["weight", "age"]))
    wrapped = GridSearchCV(make_pipeline(by_name, GaussianNB()), {}, cv=2)
    assert run(*patients(), classifier=wrapped).scores["average precision"].min() > 30


def test_wrong_rows_do_harm():
    assert run(*clouds(rare=100), Oracle(-1), cv=5).verdict.startswith("Oracle did harm")


def test_a_gain_that_a_threshold_also_gives_is_called_that():
    result = run(*clouds(rare=300, common=3000, shift=0.6), Oracle(0.6), cv=5)
    assert result.outcome == "threshold"
    assert "a tuned threshold does as well" in result.verdict


@pytest.mark.parametrize("rare", [2, 9])
def test_a_handful_of_positives_is_too_few_to_tell(rare):
    assert run(*clouds(rare, common=80), Oracle(), cv=5).outcome == "too few"


def test_one_tiny_class_does_not_cost_the_others_their_folds():
    X, y = clouds(rare=30, common=90)
    y[:2] = 2
    result = run(X, y, cv=4)
    assert len(result.folds.loc["LITO"]) == 4
    assert result.folds.notna().all(axis=None)


def test_amounts_share_one_run_of_the_sampler():
    X, y = patients()
    result = run(X, y, amounts=[1, 0.1])
    assert list(result.scores.index[5:7]) == ["LITO at 10%", "LITO at 100%"]
    assert result.reports["LITO"].accepted == 200
    brier = result.scores["Brier score"]
    assert brier["LITO at 10%"] < brier["LITO at 100%"]
    legend = result.plot_columns("LITO at 10%").legends[0]
    assert legend.get_texts()[1].get_text().startswith("10 new rows")


def test_other_samplers_work_on_mixed_tables():
    result = run(*patients(), [SMOTE(), BorderlineSMOTE(), RandomUnderSampler(), NearMiss()])
    assert list(result.scores.index[5:9]) == [
        "SMOTE 2", "BorderlineSMOTE", "RandomUnderSampler", "NearMiss"
    ]  # fmt: skip
    assert list(result.quality.index[2:]) == ["SMOTE 2", "BorderlineSMOTE"]
    assert (result.scores["Brier score"].iloc[5:9] > result.scores["Brier score"].iloc[0]).all()


def test_categories_alone_and_levels_seen_only_in_test_rows():
    X, y = patients()
    X = X[["ward"]].assign(old=X.age > 50, rare=["odd"] + ["a", "b", "c"] * 99 + ["a"] * 2)
    assert run(X, y).scores.notna().all(axis=None)


@pytest.mark.parametrize(
    ("n_classes", "names"),
    [(2, ["tree", "logistic", "adaboost", "mlp"]), (3, ["tree", "logistic", "forest", "boosted"])],
)
def test_the_papers_classifiers(n_classes, names):
    X, y = load_wine(return_X_y=True)
    X, y = X[:, [0, 6, 9]], y.clip(max=n_classes - 1)
    tested = np.arange(len(y)) % 3 > 0
    result = run(X, y, classifier="paper", cv=[(~tested, tested)])
    assert list(result.folds.index.unique("classifier")) == names
    assert result.scores["balanced accuracy"].min() > 80
    assert result.verdict.startswith("One split is too few")


def test_parallel_runs_give_the_same_scores():
    X, y = patients()
    forest = RandomForestClassifier(5)
    serial, parallel = (run(X, y, SMOTE(), classifier=forest, n_jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(serial.folds, parallel.folds)


def test_an_identifier_is_named_once_and_not_learnt_from(result):
    X, y = patients()
    telling = y.argsort(kind="stable").argsort()
    with pytest.warns(LITOWarning, match="patient_id") as caught:
        found = run(X.assign(patient_id=telling), y, cv=3)
    assert len(caught) == 1
    pd.testing.assert_frame_equal(found.scores[:5], result.scores[:5])


def test_balanced_classes_leave_nothing_to_add():
    result = run(*clouds(rare=60, common=60), synthetic=np.zeros(120, bool))
    assert result.outcome == "no gain"
    assert result.quality.empty
    assert "The new rows" not in result.to_html()


def test_the_total_cost_is_stated_before_any_request(capsys):
    X, y = patients(90)
    splits = list(StratifiedKFold(2).split(X, y))
    stated = []
    with ChatServer() as server:
        sampler = LITO(OpenAIBackend(base_url=server.url, cache=False, prices=(1, 2)))
        estimates = [sampler.estimate(X.iloc[train], y.iloc[train])[0] for train, _ in splits]
        run(X, y, sampler, cv=splits, on_cost=lambda c: stated.append((c, len(server.requests))))
        assert server.requests
        run(X, y, sampler, cv=splits)
    [(cost, sent_before)] = stated
    assert sent_before == 0
    assert cost.tokens == sum(estimate.tokens for estimate in estimates)
    assert cost.dollars == pytest.approx(sum(estimate.cost for estimate in estimates))
    assert capsys.readouterr().err == f"{cost}\n"


def test_the_cost_of_a_sampler_inside_a_pipeline_is_stated_too():
    def refuse(cost):
        raise PermissionError(cost)

    with ChatServer() as server, pytest.raises(PermissionError, match="in 2 training folds"):
        paid = LITO(OpenAIBackend(base_url=server.url, cache=False))
        run(
            *patients(90),
            Pipeline([("new", paid), ("fewer", RandomUnderSampler())]),
            on_cost=refuse,
        )
    assert not server.requests


def test_a_shortfall_names_the_sampler_and_the_split():
    sampler = LITO(QuickBackend(), rule=lambda rows: rows["age"] < 0)
    with pytest.raises(ShortfallError, match="strict fell short in split 1"):
        run(*patients(), {"strict": sampler})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"classifier": "xgboost"}, "'logistic', 'paper'"),
        ({"classifier": LinearSVC()}, "no predict_proba"),
        ({"samplers": GaussianNB()}, "no fit_resample"),
        ({"top": 0}, "top must be a whole number"),
        ({"cv": 1}, "at least 2"),
        ({"random_state": None}, "whole number"),
        ({"amounts": [0.5, 2]}, "shares above 0 and up to 1"),
        ({"groups": [1, 2]}, "one value for each of the 300 rows"),
        ({"groups": [None] * 300}, "groups is missing in 300 rows"),
        ({"groups": patients()[1]}, "No split can be scored"),
        ({"synthetic": ["no"] * 300}, "True or 1"),
    ],
)
def test_bad_settings_name_the_cause(settings, message):
    with pytest.raises(ValueError, match=message):
        run(*patients(), **settings)


def test_a_pipeline_gets_the_polars_frame_that_it_was_written_for():
    pl = pytest.importorskip("polars")
    X, y = patients()

    def scores(X, y, choose):
        pipeline = make_pipeline(FunctionTransformer(choose), LogisticRegression())
        return run(X, y, classifier=pipeline).scores

    found = scores(pl.from_pandas(X), pl.from_pandas(y), lambda X: X.select("weight", "age"))
    pd.testing.assert_frame_equal(found, scores(X, y, lambda X: X[["weight", "age"]]))
