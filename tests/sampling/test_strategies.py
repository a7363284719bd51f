"""Algorithm 1 branch by branch on a scripted model, and both strategies on a lossy one."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator

from lito_icl import LITO, BackendError, ShortfallError
from lito_icl.backend import Answer, Usage
from lito_icl.table import INVALID
from tests.backends import QuickBackend, QuickModel
from tests.tables import mixed_table

FILLED = 500  # imputed cells lie above this; the common class lies below
IMPORTANCE = {"a": 1.0, "b": 4.0, "c": 2.0, "d": 3.0}


def scripted_table():
    rng = np.random.default_rng(0)
    cells = np.vstack([rng.uniform(0, 100, (30, 4)), rng.uniform(400, 1000, (5, 4))])
    return pd.DataFrame(cells, columns=list("abcd")), pd.Series([0] * 30 + [1] * 5)


class Scripted(BaseEstimator):
    """The rare class's chance for a row with i imputed cells is `probabilities[i]`."""

    patience = 3

    def __init__(self, probabilities):
        self.probabilities = probabilities

    def fit(self, table, job):
        self.masks = []
        return self

    def impute(self, rows, mask, label, seed):
        self.masks.append(mask)
        # Every cell is overwritten, as a careless server might.
        return Answer(rows * 0 + np.random.default_rng(seed).uniform(600, 700, rows.shape))

    def predict_proba(self, rows, seed):
        rare = np.array(self.probabilities)[(rows > FILLED).sum(axis=1)]
        return Answer(pd.DataFrame({0: 1 - rare, 1: rare}, index=rows.index))

    def importance(self, rows, seed):
        return Answer(pd.DataFrame(IMPORTANCE, index=rows.index))


def convert(probabilities, **settings):
    X, y = scripted_table()
    sampler = LITO(Scripted(probabilities), method="borderline", **{"step": 1} | settings)
    new = sampler.fit_resample(X, y)[0].iloc[len(X) :]
    provenance = sampler.provenance_.iloc[len(X) :]
    changed = new != X.loc[provenance.source_row].to_numpy()
    assert (y[provenance.source_row] == 0).all()
    return {"".join(X.columns[row]) for row in changed.to_numpy()}, provenance


@pytest.mark.parametrize(
    ("probabilities", "columns", "rounds"),
    [
        pytest.param([0.1, 0.9], "b", 1, id="authenticated at once"),
        pytest.param([0.1, 0.2, 0.3, 0.8], "bcd", 3, id="rising confidence goes on"),
        pytest.param([0.2, 0.2, 0.2, 0.2, 0.6], "abcd", 4, id="a tie goes on"),
        pytest.param([0.9, 0.6], "b", 1, id="authentication comes before the confidence check"),
        pytest.param([0.1, 0.5, 0.7], "bd", 2, id="even odds do not authenticate"),
    ],
)
def test_a_row_is_kept_in_the_round_that_authenticates_it(probabilities, columns, rounds):
    changed, provenance = convert(probabilities)
    assert changed == {columns}
    assert set(provenance.rounds) == set(provenance.cells_imputed) == {rounds}
    assert set(provenance.confidence) == {probabilities[-1]}


@pytest.mark.parametrize(
    ("probabilities", "settings", "reason"),
    [
        pytest.param([0.3, 0.2, 0.9], {}, "confidence fell", id="below the untouched row"),
        pytest.param([0.1, 0.4, 0.3, 0.9], {}, "confidence fell", id="below the last round"),
        pytest.param([0.1, 0.2, 0.3, 0.4, 0.45], {}, "not authenticated", id="no column left"),
        pytest.param([0.1, 0.2, 0.9], {"max_rounds": 1}, "not authenticated", id="single round"),
    ],
)
def test_a_row_is_given_up(probabilities, settings, reason):
    with pytest.raises(ShortfallError, match=reason) as caught:
        convert(probabilities, **settings)
    assert caught.value.report.rejected == {reason: caught.value.report.drafted}


def test_step_is_the_number_of_columns_added_in_a_round():
    assert convert([0.1, 0, 0.9], step=2)[0] == {"bd"}
    changed, provenance = convert([0.1, 0, 0, 0.2, 0.9], step=3)
    assert changed == {"abcd"}
    assert set(provenance.rounds) == {2}


def test_random_order_ignores_importance():
    assert convert([0.1, 0.9], order="random")[0] == set("abcd")


def test_without_authentication_the_first_round_is_kept():
    changed, provenance = convert([], authenticate=False)
    assert changed == {"b"}
    assert provenance.confidence.isna().all()


def test_every_source_row_is_used_before_any_is_used_twice():
    assert convert([0.1, 0.9])[1].source_row.is_unique


class Lossy(BaseEstimator):
    """Drops, damages, repeats and shuffles answers, and breaks down after `lasts` calls."""

    patience = 20

    def __init__(self, lasts=None):
        self.lasts = lasts

    def fit(self, table, job):
        self.model, self.calls = QuickModel(table), 0
        return self

    def spoil(self, answer, seed, damage):
        self.calls += 1
        if self.lasts and self.calls > self.lasts:
            raise BackendError("The quota is spent.")
        rng, rows = np.random.default_rng(seed), answer.rows.copy()
        if damage:
            for wrong in (INVALID, -1e9, 1e9):
                rows = rows.mask(rng.random(rows.shape) < 0.01, wrong)
        kept = rows.sample(frac=0.8, random_state=seed)
        lost = Counter({"cut short": (len(rows) - len(kept)) // 2})
        return Answer(kept.iloc[:, ::-1], lost, Usage(requests=1, prompt_tokens=7))

    def generate(self, label, n, seed):
        return self.spoil(self.model.generate(label, n, seed), seed, damage=True)

    def impute(self, rows, mask, label, seed):
        return self.spoil(self.model.impute(rows, mask, label, seed), seed, damage=True)

    def predict_proba(self, rows, seed):
        answer = self.spoil(self.model.predict_proba(rows, seed), seed, damage=False)
        strays = answer.rows.head(2).set_axis([10**6] * len(answer.rows.head(2)))
        rows = pd.concat([answer.rows, answer.rows.head(1), strays])
        return Answer(rows, answer.lost, answer.usage)

    def importance(self, rows, seed):
        return self.spoil(self.model.importance(rows, seed), seed, damage=False)


@pytest.mark.parametrize("method", ["mixed", "conditional", "borderline"])
def test_a_lossy_backend_still_gives_full_counts_of_valid_authenticated_rows(method):
    X, y = mixed_table()
    backend = Lossy()
    sampler = LITO(backend, method=method)
    X_res, y_res = sampler.fit_resample(X, y)
    new, report = X_res.iloc[len(X) :], sampler.report_

    assert y_res.value_counts().nunique() == 1
    assert set(new.plan) <= set(X.plan)
    assert new.age.between(X.age.min(), X.age.max()).all()
    assert {"cut short", "unanswered", "impossible number"} <= set(report.rejected)
    assert 0 <= report.spare < report.accepted
    assert (report.usage.requests, report.tokens) == (backend.calls, 7 * backend.calls)
    # Each verdict belongs to its own row, however the answers were shuffled.
    probabilities = backend.model.predict_proba(sampler.schema_.encode(new), 0).rows
    rare = sampler.schema_.label.levels.index("churn")
    assert np.allclose(probabilities[rare], sampler.provenance_.confidence.iloc[len(X) :])


def test_a_backend_that_breaks_down_leaves_the_rows_accepted_so_far():
    X, y = mixed_table()
    with pytest.raises(ShortfallError, match="quota is spent") as caught:
        LITO(Lossy(lasts=2)).fit_resample(X, y)
    assert len(caught.value.X) == len(caught.value.y) == caught.value.report.accepted > 0
    assert caught.value.X.dtypes.equals(X.dtypes)


def test_another_backend_can_authenticate():
    X, y = scripted_table()
    sampler = LITO(QuickBackend(), authenticate=Scripted([0, 0, 0, 0, 0.75]))
    new = sampler.fit_resample(X, y)[0].iloc[len(X) :]
    assert (new > FILLED).all(axis=None)
    assert not (sampler.rejected_[0] > FILLED).all(axis=1).any()
    assert len(sampler.rejected_[0]) == sampler.report_.rejected["not authenticated"] > 0


def test_of_a_model_that_writes_too_much_only_the_drafts_needed_are_authenticated(monkeypatch):
    asked, shown = [], []
    generate, predict = QuickModel.generate, QuickModel.predict_proba
    monkeypatch.setattr(
        QuickModel, "generate", lambda m, c, n, seed: asked.append(n) or generate(m, c, 2000, seed)
    )
    monkeypatch.setattr(
        QuickModel, "predict_proba", lambda *a: shown.append(len(a[1])) or predict(*a)
    )
    sampler = LITO(QuickBackend()).fit(*mixed_table())
    assert len(sampler.sample("churn", 40)) == 40
    assert len(asked) == 1 and sum(shown) < 80
    assert sampler.report_.drafted == 2000
