import random
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from lito_icl import LITO, BackendError, OpenAIBackend, ShortfallError
from tests.chat_server import ChatServer, completion, prompt_of, split
from tests.incontext.cases import X, sampler, y

both_methods = pytest.mark.parametrize("method", ["conditional", "borderline"])


def identities(requests):
    return [(request["seed"], prompt_of(request)) for request in requests]


@both_methods
def test_the_estimate_sends_nothing_and_is_about_right(server, method):
    # Without authentication nearly every draft is accepted, as the estimate assumes.
    lito = sampler(server, method, authenticate=False, wanted={"churn": 300}, prices=(1, 2))
    lito.set_params(step=4)  # so that a number is among the blanks, or most drafts would be copies
    [estimate] = lito.estimate(X, y)
    assert not server.requests
    assert estimate.cost == pytest.approx((estimate.tokens + estimate.completion_tokens) / 1e6)
    assert estimate.columns == [*X.columns, "outcome"]
    assert f"{server.url[7:-3]} would get up to 115 real rows" in str(estimate)
    lito.fit_resample(X, y)
    assert lito.report_.tokens == pytest.approx(estimate.tokens, rel=0.3)
    assert lito.report_.usage.requests == pytest.approx(estimate.requests, rel=0.3)
    assert lito.set_params(authenticate=True).estimate(X, y)[0].tokens > 2 * estimate.tokens


def test_an_estimate_for_openai_needs_no_key_and_an_unknown_model_no_price():
    [known] = LITO(OpenAIBackend()).estimate(X, y)
    [unknown] = LITO(OpenAIBackend("next-years-model")).estimate(X, y)
    assert known.host == "api.openai.com"
    assert known.cost > 0
    assert "unknown prices" in str(unknown)


@both_methods
def test_real_rows_can_be_capped(server, method):
    # A row can be told by either column, and only one is blanked.
    lito = sampler(server, method, authenticate=False, max_real_rows=40, wanted={"churn": 60})
    tagged = X.assign(bill=X.bill + X.index / 1e5, code=X.index * 7.001).round(5)
    lito.set_params(step=1, order="random").fit_resample(tagged, y)
    rows = [split(line) for prompt in server.prompts for line in prompt.split("\n")]
    cells = pd.to_numeric(pd.Series([cell for row in rows for cell in row]), errors="coerce")
    sent = (tagged.bill.isin(cells) | tagged.code[1:].isin(cells)).sum()
    assert 20 <= sent <= lito.estimate(tagged, y)[0].real_rows <= 40


def test_a_job_estimated_above_the_cap_is_refused(server):
    with pytest.raises(BackendError, match="over max_total_tokens=5,000"):
        sampler(server, max_total_tokens=5000).fit_resample(X, y)
    assert not server.requests


def test_the_cap_stops_a_runaway_with_requests_in_flight():
    def useless(request):
        usage = {"prompt_tokens": 600, "completion_tokens": request["max_tokens"]}
        return completion("Hmm.", usage=usage)

    with ChatServer(intercept=useless, latency=0.05) as server:
        lito = sampler(server, rows_per_request=5, concurrency=16, max_total_tokens=24_000)
        with pytest.raises(ShortfallError, match="max_total_tokens=24,000"):
            lito.set_params(authenticate=False).fit_resample(X, y)
    spent = sum(600 + request["max_tokens"] for request in server.requests)
    assert 21_000 < spent == lito.report_.tokens <= 24_000


def test_a_repeated_run_is_free_and_draws_stay_distinct(server):
    settings = {"authenticate": False, "rows_per_request": 5}
    first, _ = sampler(server, **settings).fit_resample(X, y)
    sent = len(server.requests)
    assert len(set(identities(server.requests))) == sent
    again = sampler(server, **settings)
    pd.testing.assert_frame_equal(again.fit_resample(X, y)[0], first)
    assert (again.report_.tokens, again.report_.usage.cached_replies) == (0, sent)
    assert len(server.requests) == sent
    assert not sampler(server, seed=1, **settings).fit_resample(X, y)[0].equals(first)


@both_methods
def test_requests_do_not_depend_on_the_order_of_replies(method):
    runs = []
    for concurrency in (1, 8):
        with ChatServer(
            intercept=lambda _: time.sleep(random.random() / 100), context=900
        ) as server:
            lito = sampler(server, method, concurrency=concurrency, rows_per_request=20)
            runs.append((lito.fit_resample(X, y)[0], sorted(identities(server.requests))))
    pd.testing.assert_frame_equal(runs[0][0], runs[1][0])
    assert runs[0][1] == runs[1][1]


def test_a_killed_run_repeats_no_finished_request(tmp_path):
    settings = {"concurrency": 2, "rows_per_request": 10, "cache_dir": str(tmp_path)}
    finished, held, killed = [], threading.Semaphore(0), threading.Event()

    def stall_half_way(request):
        if len(finished) < 14 or killed.is_set():
            finished.append(request)
        else:
            held.release()
            killed.wait(120)

    with ChatServer(intercept=stall_half_way) as server:
        script = (
            "from types import SimpleNamespace as S; from tests.incontext.cases import *; "
            f"sampler(S(url={server.url!r}), 'borderline', **{settings}).fit_resample(X, y)"
        )
        with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[2]) as run:
            stalled = held.acquire(timeout=120) and held.acquire(timeout=120)
            run.kill()
        paid = len(finished)
        killed.set()
        lito = sampler(server, "borderline", **settings)
        assert stalled
        assert len(lito.fit_resample(X, y)[0]) == 200
    assert lito.report_.usage.cached_replies == paid < len(finished)
    assert len(set(identities(finished))) == len(finished)


def test_the_cache_is_private_repairs_itself_and_can_be_cleared_or_off(server, tmp_path):
    sampler(server, cache=False, cache_dir=tmp_path).fit_resample(X, y)
    assert not list(tmp_path.iterdir())
    lito = sampler(server, cache_dir=tmp_path)
    lito.fit_resample(X, y)
    paid = lito.report_.usage.requests
    if sys.platform != "win32":
        assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in tmp_path.rglob("*"))
    next(tmp_path.rglob("*.reply")).write_text('{"text": "cut of')
    lito.fit_resample(X, y)
    assert lito.report_.usage.requests == 1
    (tmp_path / "replies/mine.txt").write_text("keep")
    assert lito.backend.clear_cache() == paid
    assert [path.name for path in (tmp_path / "replies").iterdir()] == ["mine.txt"]


def test_a_grid_search_pays_once_per_fold(server):
    numbers, paid = X[["age", "bill"]], []
    for depths in ([1], [1, 2, 3]):
        pipeline = make_pipeline(sampler(server), DecisionTreeClassifier())
        pipeline[0].backend.clear_cache()
        server.requests.clear()
        grid = {"decisiontreeclassifier__max_depth": depths}
        GridSearchCV(pipeline, grid, cv=2, refit=False, error_score="raise").fit(numbers, y)
        paid.append(len(server.requests))
    assert paid[0] == paid[1] > 0


def test_simultaneous_runs_pay_once():
    with ChatServer(latency=0.1) as server, ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: sampler(server).fit_resample(X, y), range(3)))
    assert len(set(identities(server.requests))) == len(server.requests)
