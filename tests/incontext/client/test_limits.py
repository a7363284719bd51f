"""The token cap and the time limit hold, whatever fails and however many models a call fits."""

import itertools
import json
import threading
import time

import pytest
from joblib import parallel_config
from sklearn.dummy import DummyClassifier

from lito_icl import BackendError, OpenAIBackend, ShortfallError, Workbench, evaluate
from tests.chat_server import ChatServer, completion, count_tokens, failure, prompt_of
from tests.incontext.cases import ONE_REQUEST, X, failing, sampler, y


def billed(server):
    """By a server that writes to the limit each time."""
    return sum(count_tokens(prompt_of(r)) + r["max_tokens"] for r in server.requests)


def wordy(server):
    """Make every reply use its whole limit, which the estimate does not expect."""

    def answer(request):
        status, body, _ = ChatServer().respond(request, {})
        usage = {"prompt_tokens": count_tokens(prompt_of(request))}
        return status, body | {"usage": usage | {"completion_tokens": request["max_tokens"]}}, {}

    server.intercept = answer
    return server


@pytest.mark.parametrize(
    "response",
    [
        failure(504, "The gateway gave up."),
        (200, "<html>", {}),
        (200, '{"choices": [', {"Content-Length": "999"}),
        failure(400, "Filtered.", "content_filter"),
    ],
    ids=["gateway", "no completion", "broken off", "filtered"],
)
def test_attempts_that_fail_after_the_work_count(response):
    with ChatServer(intercept=lambda _: response) as server:
        lito = sampler(server, max_total_tokens=6000, prices=(1, 1), **ONE_REQUEST)
        with pytest.raises(ShortfallError, match=r"(?s)max_total_tokens=6,000.*that failed"):
            lito.fit_resample(X, y)
    usage = lito.report_.usage
    assert billed(server) <= usage.unconfirmed_tokens == usage.tokens <= 6000
    assert (usage.requests, usage.cost) == (len(server.requests), pytest.approx(usage.tokens / 1e6))


def test_attempts_that_are_turned_away_are_free():
    with failing(failure(429, "Slow down."), failure(400, "No.", param="seed")) as server:
        lito = sampler(server, **ONE_REQUEST)
        lito.fit_resample(X, y)
    assert lito.report_.usage.unconfirmed_tokens == 0
    with pytest.raises(ShortfallError, match="Cannot connect"):  # the server is closed now
        lito.set_params(backend__cache=False).fit_resample(X, y)
    assert lito.report_.tokens == 0


def test_a_backend_in_both_roles_has_one_cap(server):
    lito = sampler(wordy(server), cache=False)
    lito.set_params(authenticate=lito.backend)
    lito.backend.max_total_tokens = sum(estimate.tokens for estimate in lito.estimate(X, y)) - 1
    with pytest.raises(BackendError, match="tokens in all"):
        lito.fit_resample(X, y)
    assert not server.requests
    # Drafts of the wrong class keep both roles busy until the cap is reached.
    server.intercept = lambda request, answer=server.intercept: reject_all(answer(request))
    cap = lito.backend.max_total_tokens = lito.backend.max_total_tokens + 1
    with pytest.raises(ShortfallError, match="Stopped at"):
        lito.fit_resample(X, y)
    assert cap / 2 < billed(server) == lito.report_.tokens <= cap


def reject_all(response):
    status, body, headers = response
    return status, json.loads(json.dumps(body).replace(",churn,", ",stay,")), headers


def test_a_comparison_has_one_cap(server):
    backend = OpenAIBackend(base_url=wordy(server).url, cache=False, max_total_tokens=12_000)
    bench = Workbench(X, y, backend)
    bench.compare({"alone": None}, n=5)
    server.requests.clear()
    with pytest.raises(BackendError, match="max_total_tokens=12,000"):
        bench.compare(dict.fromkeys("abcdefgh"), n=5)
    assert 6000 < billed(server) <= 12_000


def evaluation(server, cap, **settings):
    lito = sampler(server, authenticate=False, cache=False, max_total_tokens=cap)
    return evaluate(X, y, lito, classifier=DummyClassifier(), cv=4, progress=False, **settings)


def test_an_evaluation_estimated_above_the_cap_sends_nothing(server):
    with pytest.raises(BackendError, match=r"tokens in all.*max_total_tokens=8,000"):
        evaluation(server, 8000)
    assert not server.requests


@pytest.mark.parametrize(("backend", "n_jobs"), [("threading", 4), ("loky", 2)])
def test_an_evaluation_has_one_cap(server, backend, n_jobs):
    costs = []
    with pytest.raises(ZeroDivisionError):
        evaluation(server, 10**6, on_cost=lambda cost: costs.append(cost.tokens) or 1 / 0)
    with parallel_config(backend), pytest.raises(ShortfallError, match="Stopped at"):
        evaluation(wordy(server), costs[0], n_jobs=n_jobs)
    assert costs[0] / 2 < billed(server) <= costs[0]


@pytest.mark.parametrize("response", [None, failure(500, "Broken. " * 20)], ids=["reply", "error"])
def test_the_timeout_ends_a_response_that_drips(response, monkeypatch):
    monkeypatch.setattr("lito_icl.incontext.client.transport.ATTEMPTS", 1)
    with ChatServer(intercept=lambda _: response, drip=0.01) as server:
        lito = sampler(server, timeout=0.3, **ONE_REQUEST)
        with pytest.raises(ShortfallError, match=r"No reply within timeout=0\.3 s"):
            lito.fit_resample(X, y)
    assert lito.report_.usage.unconfirmed_tokens >= billed(server) > 0


@pytest.mark.parametrize("text", [None, " \n", "<think>Hmm.</think>"])
def test_a_repaired_server_is_asked_again(text, tmp_path):
    with failing(completion(text)) as server:
        bench = Workbench(X, y, OpenAIBackend(base_url=server.url, cache_dir=tmp_path))
        assert bench.send().rows.empty
        assert len(bench.send().rows) > 0
        assert bench.send().cached
        [stored] = tmp_path.rglob("*.reply")
        stored.write_text(json.dumps({"text": text or ""}))  # as earlier versions stored it
        assert len(bench.send().rows) > 0
    assert len(server.requests) == 3


def test_a_server_that_queues_requests_gets_fewer_at_once():
    numbers, slot, overlaps = itertools.count(), threading.Lock(), []

    def queue(request):
        if next(numbers) < 3:
            time.sleep(2)
        else:
            overlaps.append(slot.locked())
            with slot:
                time.sleep(0.02)

    with ChatServer(intercept=queue) as server:
        settings = {"concurrency": 3, "timeout": 1, "rows_per_request": 2, "wanted": {"churn": 25}}
        sampler(server, authenticate=False, **settings).fit_resample(X, y)
    assert set(overlaps) == {False}
