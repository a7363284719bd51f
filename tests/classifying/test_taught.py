"""With a teacher whose effects are scripted. That tests the mechanism only."""

import pickle

import numpy as np
import pytest
from imblearn.pipeline import Pipeline
from sklearn.metrics import average_precision_score

from lito_icl import LITO, BackendError, LITOClassifier, OpenAIBackend
from tests.chat_server import ChatServer
from tests.evaluation.cases import run
from tests.sampling.teaching.test_teacher import effects, table, taught, teaching


def with_site(common, rare, seed=0):
    """One row has a site of its own, so that the schema and the encoder number them unlike."""
    X, y = table(common, rare, seed)
    is_risky = np.random.default_rng(seed).random(len(y)) < np.where(y, 0.7, 0.2)
    X["site"] = ["alone", *np.where(is_risky, "risky", "safe")[1:]]
    return X, y


TRAINING, (X, y) = with_site(300, 15), with_site(3000, 150, seed=1)
RIGHT = effects(0.6) + "\nsite,alone,0\nsite,risky,1.1\nsite,safe,-1.1\nc0 - c1,0,0\nc0 - c1,9,0.1"


def fitted(reply):
    with teaching(reply) as server:
        return LITOClassifier("logistic", taught(server)).fit(*TRAINING)


def precision(model):
    return 100 * average_precision_score(y, model.predict_proba(X)[:, 1])


def test_trusted_effects_rank_better_than_their_rows_alone_and_are_saved(tmp_path):
    model = fitted(RIGHT)
    model.save(tmp_path / "model")
    loaded = LITOClassifier.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert b"alone" not in pickle.dumps(model)
    risky, safe = (
        model.effects_.log_odds(model.encoder_, X.assign(site=s)) for s in ("risky", "safe")
    )
    np.testing.assert_allclose((risky - safe)[:, 1], 2.2)
    loaded.effects_ = type(model.effects_)((), 2)
    assert precision(model) > precision(loaded) + 5


@pytest.mark.filterwarnings("ignore:.site. has values that differ")
def test_two_spellings_of_a_level_have_one_effect():
    cased = TRAINING[0].assign(site=np.resize(["True", "TRUE", "safe"], len(TRAINING[0])))
    with teaching(effects(0.6) + "\nsite,True,0.2\nsite,TRUE,0.2\nsite,safe,0") as server:
        model = LITOClassifier("logistic", taught(server)).fit(cased, TRAINING[1])
    one, other = (model.predict_proba(cased.assign(site=s)) for s in ("True", "TRUE"))
    np.testing.assert_array_equal(one, other)


def test_effects_that_are_not_borne_out_play_no_part():
    assert fitted(effects(-0.6)).effects_.effects == ()


def test_evaluate_scores_the_blend_with_its_effects():
    X, y = with_site(400, 40)
    tested = np.arange(len(y)) % 2 == 1
    with teaching(RIGHT) as server:
        result = run(X, y, taught(server), classifier="logistic", cv=[(~tested, tested)])
        model = LITOClassifier("logistic", taught(server)).fit(X[~tested], y[~tested])
    errors = model.predict_proba(X[tested])[:, 1] - y[tested]
    assert result.scores["Brier score"]["LITO, blended"] == pytest.approx(100 * (errors**2).mean())


def test_a_fit_keeps_to_one_cap_however_many_samplers_it_runs():
    with ChatServer() as server:
        backend = OpenAIBackend(base_url=server.url, context_tokens=100_000, cache=False)
        first, second = (LITO(backend, sampling_strategy={True: n}) for n in (35, 55))
        backend.set_params(max_total_tokens=int(1.5 * first.estimate(*TRAINING)[0].tokens))
        with pytest.raises(BackendError, match="max_total_tokens"):
            LITOClassifier("logistic", Pipeline([("a", first), ("b", second)])).fit(*TRAINING)
