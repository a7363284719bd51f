import asyncio
import pickle

import numpy as np
import pandas as pd
import pytest

from lito_icl import LITO, LITOWarning, OpenAIBackend, ShortfallError
from tests.backends import QuickBackend
from tests.chat_server import HTTP_FAULTS, REPLY_FAULTS, ChatServer, completion, prompt_of
from tests.incontext.cases import AWKWARD, X, assert_valid, awkward_table, examples_in, sampler, y
from tests.tables import mixed_table

METHODS = ["conditional", "borderline"]
both_methods = pytest.mark.parametrize("method", METHODS)
both_formats = pytest.mark.parametrize("reply_format", ["csv", "json"])


@both_methods
@both_formats
def test_full_counts_of_valid_rows_despite_every_fault(method, reply_format):
    faults = [*HTTP_FAULTS, *REPLY_FAULTS, None]
    with ChatServer(faults=faults) as server:
        lito = sampler(server, method, reply_format=reply_format, rows_per_request=10, timeout=1.5)
        X_all, y_all = lito.fit_resample(X, y)
    assert set(server.injected) == set(faults)
    assert y_all.value_counts().tolist() == [100, 100]
    assert_valid(X_all[len(X) :], X)
    assert {"refused", "empty reply", "cut short"} <= set(lito.report_.rejected)


def test_borderline_changes_only_the_cells_that_it_blanks():
    with ChatServer(faults=["shuffle", "skip", "garble", None]) as server:
        lito = sampler(server, "borderline", authenticate=False).set_params(step=1)
        new = lito.fit_resample(X, y)[0][len(X) :].reset_index(drop=True)
    sources = X.loc[lito.provenance_.source_row[len(X) :]].reset_index(drop=True)
    changed = (new != sources) & ~(new.isna() & sources.isna())
    assert (changed.sum(axis="columns") == 1).all()


@both_methods
def test_the_papers_request_shapes(server, method):
    X_large, y_large = mixed_table(common=200, rare=30)
    lito = sampler(server, method, wanted={"churn": 33}, style="paper", context_tokens=16_384)
    assert len(lito.fit_resample(X_large, y_large)[0]) == len(X_large) + 3
    drafting = next(p for p in server.prompts if "Write" in p or "Fill in" in p)
    assert drafting.count(",stay\n") == 100
    assert drafting.count(",churn\n") == 17 + (method == "borderline")
    assert server.prompts[-1].count("Question:") == 17 + 1


@both_methods
@both_formats
def test_awkward_text_survives(server, method, reply_format):
    X, y = awkward_table()
    roomy = {"context_tokens": 16_384, "examples_per_class": 60}
    lito = sampler(server, method, reply_format=reply_format, **roomy)
    X_all, y_all = lito.fit_resample(X, y)
    assert y_all.value_counts().tolist() == [180, 180]
    assert_valid(X_all[len(X) :], X)
    assert len(set(X_all.iloc[len(X) :, 0]) & set(AWKWARD)) > len(AWKWARD) / 2
    assert not {"wrong width", "unknown category", "unanswered"} & set(lito.report_.rejected)
    assert not any("<|endoftext|>" in prompt for prompt in server.prompts)


@both_methods
def test_identifiers_and_ignored_columns_are_never_sent(server, method):
    private = X.assign(
        email=[f"person{i}@example.org" for i in range(len(X))], note=["secret", "hush"] * 57 + [""]
    )
    lito = sampler(server, method).set_params(kinds={"note": "ignore"})
    with pytest.warns(LITOWarning, match="email"):
        assert lito.fit_resample(private, y)[0].email.is_unique
    sent = str(server.requests)
    assert not any(word in sent for word in ("email", "example.org", "secret", "note"))


@both_formats
def test_thousands_of_levels_keep_prompts_small(server, reply_format):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": [f"shop {i % 3000}" for i in range(9000)], "x": rng.random(9000)})
    y = np.arange(9000) % 100 == 0
    lito = sampler(server, authenticate=False, wanted={True: 120}, reply_format=reply_format)
    assert_valid(lito.fit_resample(X, y)[0][9000:], X)
    assert max(len(str(request)) for request in server.requests) < 8000


def test_300_columns_work_where_they_fit_and_are_refused_where_not(server):
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 100, (60, 300))).add_prefix("c")
    y = np.arange(60) < 20
    with pytest.raises(ValueError, match=r"context of 4,096 .* needs [\d,]+.* leave out .* 300"):
        sampler(server).fit_resample(X, y)
    assert not server.requests
    lito = sampler(server, authenticate=False, wanted={True: 24}, context_tokens=32_000)
    assert_valid(lito.fit_resample(X, y)[0][60:], X)


def test_a_few_yes_no_columns_reach_the_full_count(server):
    X = pd.DataFrame(np.random.default_rng(0).random((80, 3)) < 0.5)
    lito = sampler(server, authenticate=False)
    assert len(lito.fit_resample(X, np.arange(80) < 20)[0]) == 120
    assert lito.report_.repeats == 40


def test_several_classes_and_a_class_of_one_row(server):
    labels = np.where(y == "stay", 1, 10)
    labels[np.flatnonzero(y == "churn")[0]] = 100
    with pytest.warns(LITOWarning, match="little to learn"):
        _, y_all = sampler(server, wanted={10: 30, 100: 5}).fit_resample(X, labels)
    assert np.unique(y_all, return_counts=True)[1].tolist() == [100, 30, 5]


def test_echoed_examples_and_duplicates_are_not_new_rows():
    def echo(request):
        examples = examples_in(prompt_of(request))["churn"]
        return completion("\n".join([*examples, *["40,190.5,flex,True,3"] * 2]))

    # Examples are shown with fewer digits than these bills have.
    long = X.assign(bill=X.bill + np.random.default_rng(0).random(len(X)) / 1000)
    with ChatServer(intercept=echo) as server, pytest.raises(ShortfallError) as caught:
        sampler(server, authenticate=False).fit_resample(long, y)
    assert len(caught.value.X) == 1
    assert {"copies a real row", "copies a new row"} <= set(caught.value.report.rejected)


def test_an_example_echoed_as_an_imputation_is_not_a_new_row():
    def echo(request):
        lines = prompt_of(request).split("\n")
        example = examples_in(prompt_of(request))["churn"][0]
        return completion("\n".join(f"{line[:4]},{example}" for line in lines if ",?" in line))

    long = X.assign(bill=X.bill + np.random.default_rng(0).random(len(X)) / 1000)
    with ChatServer(intercept=echo) as server, pytest.raises(ShortfallError) as caught:
        lito = sampler(server, "borderline", authenticate=False)
        lito.set_params(step=5, order="random").fit_resample(long, y)
    assert caught.value.report.accepted == 0
    assert set(caught.value.report.rejected) == {"copies a real row"}


def test_a_model_that_keeps_failing_is_given_up_on_early():
    with ChatServer(intercept=lambda request: completion("I would rather not.")) as server:
        lito = sampler(server, wanted={"churn": 10_000}, context_tokens=16_384)
        with pytest.raises(ShortfallError, match="unanswered"):
            lito.fit_resample(X, y)
    assert len(server.requests) <= 4


def test_unreadable_predictions_accept_nothing():
    def mumble(request):
        return completion("They all look like churn.") if "Decide" in prompt_of(request) else None

    with ChatServer(intercept=mumble) as server, pytest.raises(ShortfallError) as caught:
        sampler(server).fit_resample(X, y)
    assert caught.value.report.accepted == 0


def test_balanced_classes_send_nothing(server):
    lito, balanced = sampler(server), np.arange(100) % 2
    assert len(lito.fit_resample(X[:100], balanced)[0]) == 100
    assert lito.estimate(X[:100], balanced)[0].requests == 0
    assert not server.requests


def test_it_can_authenticate_for_another_backend(server):
    lito = LITO(QuickBackend(), authenticate=OpenAIBackend(base_url=server.url), progress=False)
    assert len(lito.fit_resample(X, y)[0]) == 200
    assert server.prompts
    assert all("Decide" in prompt for prompt in server.prompts)


def test_it_works_inside_a_running_event_loop(server):
    async def cell():
        return sampler(server).fit_resample(X, y)

    assert len(asyncio.run(cell())[0]) == 200


def test_a_fitted_sampler_pickles_and_saves_without_its_key(server, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-real-key")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    lito = sampler(server, base_url=None)
    lito.fit_resample(X, y)
    lito.save(tmp_path / "saved")
    pickled = pickle.dumps(lito)
    assert b"sk-not" not in pickled + (tmp_path / "saved/lito.json").read_bytes()
    expected = lito.sample("churn", 5)
    pd.testing.assert_frame_equal(LITO.load(tmp_path / "saved").sample("churn", 5), expected)
