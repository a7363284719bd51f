"""The mixed method, and which method "auto" stands for."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from lito_icl import LITO, LocalBackend, OpenAIBackend
from tests.backends import QuickBackend, QuickModel
from tests.chat_server import ChatServer
from tests.tables import mixed_table


def overlapping(common, rare, seed=0):
    """Only `a` says anything about the class; the others follow from it and from each other."""
    rng = np.random.default_rng(seed)
    y = pd.Series(np.arange(common + rare) >= common)
    a, b, c, d = rng.normal(size=(4, len(y)))
    a += 1.5 * y.to_numpy()
    ties = {"e": np.sin(3 * a), "f": a * b, "g": b * c, "h": np.abs(c - d), "i": a * d, "j": c * d}
    loose = {name: tie + rng.normal(0, 0.2, len(y)) for name, tie in ties.items()}  # no formulas
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d} | loose), y


def new_provenance(sampler):
    return sampler.provenance_[sampler.provenance_.synthetic]


def variants_of(sampler):
    """With ten columns a variant has two new cells, and a borderline row three or more."""
    return new_provenance(sampler).query("cells_imputed == 2")


def test_a_variant_is_a_row_of_the_class_or_one_that_passes_as_it_with_a_fifth_redrawn():
    X, y = overlapping(1500, 40)
    sampler = LITO(QuickBackend(), method="mixed")
    X_res, _ = sampler.fit_resample(X, y)
    variants = variants_of(sampler)
    sources = variants.source_row.astype(int)
    changed = X_res.loc[variants.index].to_numpy() != X.loc[sources].to_numpy()
    assert set(changed.sum(axis=1)) <= {1, 2} and changed.any(axis=0).all()
    run = sampler._run
    passes = run.models["model"].predict_proba(run.table.cells, 0).rows[1] > 0.5
    assert (passes | y)[sources].all()
    assert set(y[sources]) == {False, True}


def test_the_more_real_rows_there_are_to_go_on_the_more_drafts_are_variants():
    def variants(common, rare):
        sampler = LITO(QuickBackend(), method="mixed").fit(*overlapping(common, rare))
        sampler.sample(True, 1000)
        assert new_provenance(sampler).source_row.notna().sum() == len(variants_of(sampler))
        return len(variants_of(sampler))

    assert variants(6000, 300) > 800 and variants(100, 4) < 200


def test_a_handful_of_rows_beside_a_larger_rare_class_borrows_its_range():
    X, _ = overlapping(500, 0)
    y = np.digitize(X.a.rank(), [400.5, 494.5])
    sampler = LITO(QuickBackend(), method="mixed").fit(X, y)
    for label, borrows in (1, False), (2, True):
        sampler.sample(label, 200)
        assert new_provenance(sampler).source_row.notna().all() == borrows


def test_real_rows_are_screened_once_for_all_classes_and_calls(monkeypatch):
    sizes, authenticator = [], QuickModel.predict_proba
    monkeypatch.setattr(
        QuickModel, "predict_proba", lambda *a: sizes.append(len(a[1])) or authenticator(*a)
    )
    X, _ = overlapping(1000, 1)
    sampler = LITO(QuickBackend(), method="mixed").fit(X, np.digitize(X.a, [1, 1.5]))
    for label in (1, 2, 1):
        sampler.sample(label, 20)
    assert sizes.count(len(X)) == 1


def test_a_table_with_few_variants_to_give_is_still_filled_with_new_rows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(list("pqrs"), (3000, 10))).add_prefix("c")
    sampler = LITO(QuickBackend(), method="mixed").fit(X, (X.c0 == "p") & (X.c1 == "q"))
    new = sampler.sample(True, 20_000)
    assert not pd.concat([X.drop_duplicates(), new]).duplicated().any()


def test_a_strict_rule_does_not_leave_the_class_to_a_few_real_rows():
    X, y = overlapping(3000, 200)
    sampler = LITO(QuickBackend(), method="mixed", rule=lambda d: (d.b > 1.3) & (d.c > 1.3))
    assert len(sampler.fit(X, y).sample(True, 500)) == 500
    assert len(variants_of(sampler)) < 50


def test_only_rows_that_may_be_shared_reach_the_model(monkeypatch):
    X, y = overlapping(400, 40)
    monkeypatch.setattr(QuickModel, "shareable", np.arange(0, len(X), 2), raising=False)
    sampler = LITO(QuickBackend(), method="mixed")
    sampler.fit_resample(X, y)
    assert len(variants_of(sampler))
    assert set(new_provenance(sampler).source_row.dropna() % 2) == {0}


def test_auto_follows_the_backend_that_a_saved_sampler_is_loaded_with(tmp_path):
    LITO().fit(*mixed_table()).save(tmp_path / "saved")
    with ChatServer() as server:
        loaded = LITO.load(tmp_path / "saved", backend=OpenAIBackend(base_url=server.url))
        assert len(loaded.sample("churn", 5)) == 5
    assert loaded.provenance_.source_row.isna().all()


def test_it_needs_an_authenticator():
    with pytest.raises(ValueError, match="authenticate cannot be False"):
        LITO(QuickBackend(), method="mixed", authenticate=False).fit(*mixed_table())


@pytest.mark.parametrize("role", ["backend", "authenticate"])
def test_it_is_refused_over_an_api_before_anything_is_sent(role):
    with ChatServer() as server:
        settings = {"backend": QuickBackend(), role: OpenAIBackend(base_url=server.url)}
        sampler = LITO(method="mixed", **settings)
        for call in (sampler.estimate, sampler.fit_resample):
            with pytest.raises(ValueError, match="not offered over an API"):
                call(*mixed_table())
        assert not server.requests


@pytest.mark.parametrize(
    ("authenticate", "is_mixed"), [(True, True), (False, False), (LogisticRegression(), False)]
)
def test_auto_is_mixed_where_the_cell_encoding_authenticates_its_own_drafts(authenticate, is_mixed):
    pytest.importorskip("torch")
    sampler = LITO(LocalBackend(steps=10), authenticate=authenticate)
    sampler.fit_resample(*mixed_table())
    assert new_provenance(sampler).source_row.notna().any() == is_mixed


def test_with_few_rare_rows_boosting_ranks_better_than_without_new_ones():
    pytest.importorskip("torch")
    X_test, y_test = overlapping(3000, 300, seed=1)

    def precision(X, y):
        boosted = HistGradientBoostingClassifier(max_iter=30, max_depth=4).fit(X, y)
        return average_precision_score(y_test, boosted.predict_proba(X_test)[:, 1])

    real = overlapping(1000, 15)
    assert precision(*LITO().fit_resample(*real)) > precision(*real) + 0.03


def test_the_surest_drafts_are_selected_but_not_among_variants_of_the_classs_own_rows(monkeypatch):
    X, y = overlapping(1000, 200)
    sampler = LITO(QuickBackend(), method="mixed").fit(X, y)

    def confidence():
        sampler.sample(True, 2000)
        rows = sampler.provenance_
        return rows.confidence.groupby(rows.source_row.isin(y.index[y])).mean()

    selected = confidence()
    monkeypatch.setattr("lito_icl.sampling.strategies.mixed.SURPLUS", 1)
    others, own = selected - confidence()
    assert others > 0.04 and abs(own) < 0.02


def test_selection_moves_a_middle_class_away_from_the_largest_one(monkeypatch):
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [1000, 60, 60])
    X = pd.DataFrame(rng.normal(size=(len(y), 4)), columns=list("abcd"))
    X["a"] += np.array([0, 2, 3.5])[y]
    sampler = LITO(QuickBackend(), method="mixed").fit(X, y)
    selected = sampler.sample(1, 2000).a.mean()
    monkeypatch.setattr("lito_icl.sampling.strategies.mixed.SURPLUS", 1)
    assert selected > sampler.sample(1, 2000).a.mean() + 0.12


@pytest.mark.parametrize("numbers", [0, 1, 30])
@pytest.mark.parametrize("categories", [0, 6])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_several_classes_are_filled_whatever_the_columns(numbers, categories, gaps):
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [300, 60, 30])
    columns = {f"n{i}": rng.normal(2 * y) for i in range(numbers)}
    columns |= {f"c{i}": rng.integers(9, size=len(y)).astype(str) for i in range(categories)}
    X = pd.DataFrame(columns or {"only": rng.normal(3 * y)})
    X = X.mask(rng.random(X.shape) < gaps)
    _, y_res = LITO(QuickBackend(), method="mixed").fit_resample(X, y)
    assert np.bincount(y_res).tolist() == [300] * 3


@pytest.mark.parametrize("authenticate", [True, LogisticRegression()])
def test_scikit_learns_pandas_output_changes_nothing(authenticate):
    X, _ = mixed_table()
    y = np.digitize(X["age"].rank(pct=True), [0.7, 0.9])
    sampler = LITO(QuickBackend(), method="mixed", authenticate=authenticate)
    plain, _ = sampler.fit_resample(X, y)
    with config_context(transform_output="pandas"):
        assert sampler.fit_resample(X, y)[0].equals(plain)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("most_rows", [6000, 9])
def test_a_huge_stand_in_for_no_data_does_not_stop_several_classes(monkeypatch, most_rows):
    pytest.importorskip("torch")
    monkeypatch.setattr("local_backend.cell.authenticator.MOST_ROWS", most_rows)
    X, _ = overlapping(300, 0)
    y = np.digitize(X.a, [0.5, 1.2])
    X.loc[3, "b"] = np.finfo(float).max
    _, y_res = LITO(LocalBackend(steps=10)).fit_resample(X, y)
    assert len(set(np.bincount(y_res))) == 1
