import json
import threading
import time
from email.utils import formatdate

import httpx2
import openai
import pytest

from lito_icl import LITO, BackendError, OpenAIBackend, ShortfallError
from tests.chat_server import ChatServer, completion, count_tokens, failure, prompt_of
from tests.incontext.cases import KEY, ONE_REQUEST, X, failing, sampler, y


@pytest.fixture
def sleeps(monkeypatch):
    waits = []
    monkeypatch.setattr(
        "lito_icl.incontext.client.transport.Transport._sleep", lambda _, s: waits.append(s)
    )
    return waits


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (failure(401, f"Incorrect API key: {KEY}"), "Check the key"),
        (failure(403, "No."), "may use this model"),
        (failure(404, "No such model."), "model's name"),
        (failure(429, "Pay up.", type="insufficient_quota"), "no credit"),
        (failure(429, "Pay up.", "project_spend_limit_exceeded"), "no credit"),
        (failure(429, "Wait.", headers={"retry-after": "86400"}), "pause of 86,400 s"),
        (failure(500, "Broken.", headers={"x-should-retry": "false"}), "Broken"),
        (failure(400, "Something odd."), "Something odd"),
    ],
)
def test_hopeless_errors_stop_at_once(response, message, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    with ChatServer(intercept=lambda request: response) as server:
        lito = sampler(server, api_key_env="MY_KEY", concurrency=2, rows_per_request=5)
        with pytest.raises(ShortfallError, match=message) as caught:
            lito.fit_resample(X, y)
    assert len(server.requests) <= (4 if response[0] == 400 else 2)  # without reasoning_effort
    assert KEY not in str(caught.value)


def test_retries_are_bounded_and_not_multiplied_by_the_sdk():
    with (
        ChatServer(intercept=lambda request: failure(503, "Down.")) as server,
        pytest.raises(ShortfallError, match=r"Gave up on 127\.0\.0\.1.*Down"),
    ):
        sampler(server, **ONE_REQUEST).fit_resample(X, y)
    assert len(server.requests) == 6


def test_retry_after_is_obeyed_in_each_form(sleeps):
    headers = [
        {"retry-after-ms": "1500", "retry-after": "2"},
        {"retry-after": "7"},
        {"retry-after": formatdate(time.time() + 200, usegmt=True)},
    ]
    with failing(*(failure(429, "Slow down.", headers=h) for h in headers)) as server:
        sampler(server, **ONE_REQUEST).fit_resample(X, y)
    assert sleeps == [1.5, 7, pytest.approx(170, abs=30)]


def test_concurrency_is_reached_and_not_passed():
    together = threading.Barrier(3, timeout=20)

    def gather(request):
        if len(server.requests) <= 3:
            together.wait()

    with ChatServer(intercept=gather) as server:
        sampler(server, concurrency=3, rows_per_request=5).fit_resample(X, y)
    assert server.most_in_flight == 3


def test_refused_parameters_are_dropped_and_remembered():
    refused = ["temperature", "logprobs", "reasoning_effort", "max_tokens"]
    with ChatServer(refuses=refused) as server:
        lito = sampler(server, concurrency=1)
        lito.fit_resample(X, y)
    assert len(server.requests) == lito.report_.usage.requests + len(refused)
    assert set(server.requests[-1]) == {
        "model",
        "messages",
        "seed",
        "store",
        "max_completion_tokens",
    }


@pytest.mark.parametrize("status", [403, 422])
def test_a_parameter_named_only_in_the_message_is_dropped(status):
    with failing(failure(status, 'Unknown name "store": no such field.')) as server:
        sampler(server, **ONE_REQUEST).fit_resample(X, y)
    assert ["store" in request for request in server.requests[:2]] == [True, False]


def test_request_options_add_and_remove_fields(server):
    sampler(server, request_options={"top_p": 0.9, "seed": None}).fit_resample(X, y)
    assert all(r["top_p"] == 0.9 and "seed" not in r for r in server.requests)


@pytest.mark.parametrize("method", ["conditional", "borderline"])
def test_context_overflow_shrinks_the_prompts(method):
    with ChatServer(context=1200) as server:
        lito = sampler(server, method, context_tokens=100_000)
        assert len(lito.fit_resample(X, y)[0]) == 200
    assert 0 < len(server.requests) - lito.report_.usage.requests < 25


@pytest.mark.parametrize(
    "response",
    [
        failure(400, "Too long.", type="exceed_context_size_error"),
        failure(400, "This model's maximum context length is 2048 tokens."),
        (400, {"detail": "The prompt has 9000 tokens."}, {}),
        failure(429, "Request too large for this model.", "rate_limit_exceeded"),
        failure(400, "max_tokens is too large: 9000.", param="max_tokens"),
    ],
)
def test_each_servers_overflow_is_recognised(response):
    with failing(response) as server:
        sampler(server, **ONE_REQUEST).fit_resample(X, y)
    assert len(server.prompts[1]) < len(server.prompts[0])


def test_a_server_too_small_for_any_prompt_ends_the_run():
    with ChatServer(context=100) as server, pytest.raises(ShortfallError, match="does not fit"):
        sampler(server, **ONE_REQUEST).fit_resample(X, y)


def test_a_wordier_tokenizer_is_learnt_from_usage():
    with ChatServer(count=lambda text: 2 * count_tokens(text)) as server:
        sampler(server, concurrency=1).fit_resample(X, y)
    checking = [request for request in server.requests if "Decide" in prompt_of(request)]
    assert max(server.count(prompt_of(r)) + r["max_tokens"] for r in checking) <= 4096


@pytest.mark.parametrize(
    "response",
    [
        completion(None, "length", usage={"completion_tokens_details": {"reasoning_tokens": 150}}),
        completion("<think>Let me see", "length"),
        (200, {"choices": [{"message": {"reasoning": "Hmm"}, "finish_reason": "length"}]}, {}),
    ],
)
def test_reasoning_that_uses_up_the_reply_gets_more_room(response):
    with failing(response) as server:
        lito = sampler(server, context_tokens=16_384, **ONE_REQUEST)
        lito.fit_resample(X, y)
    assert server.requests[1]["max_tokens"] > server.requests[0]["max_tokens"] + 4000
    assert "cut short" not in lito.report_.rejected


def test_the_openai_account_is_not_sent_to_a_base_url(server, monkeypatch):
    for variable in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"authorization: Bearer {KEY}\n X-Gateway : {KEY}")
    sampler(server, **ONE_REQUEST).fit_resample(X, y)
    assert KEY not in str(server.headers)
    sampler(server, api_key_env="OPENAI_API_KEY", cache=False, **ONE_REQUEST).fit_resample(X, y)
    assert server.headers[-1]["authorization"] == f"Bearer {KEY}"


def test_a_local_model_behind_openai_base_url_gets_local_limits(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.context = 4096
    lito = sampler(server, base_url=None, model="llama3", description="Customers. " * 500)
    lito.fit_resample(X, y)
    assert len(server.requests) == lito.report_.usage.requests
    assert all("max_tokens" in request for request in server.requests)


def test_a_slow_server_is_given_up_on_with_advice():
    with ChatServer(latency=5) as server, pytest.raises(ShortfallError, match="lower concurrency"):
        sampler(server, timeout=0.2, **ONE_REQUEST).fit_resample(X, y)


def test_a_missing_key_names_its_variable(server):
    with pytest.raises(BackendError, match="MY_KEY"):
        sampler(server, api_key_env="MY_KEY").fit_resample(X, y)


@pytest.mark.parametrize(
    "settings", [{"api_key_env": KEY}, {"base_url": f"http://me:{KEY}@127.0.0.1:9/v1"}]
)
def test_a_key_in_a_setting_is_refused_and_not_repeated(settings):
    with pytest.raises(ValueError, match="api_key_env") as caught:
        LITO(OpenAIBackend(**settings)).estimate(X, y)
    assert KEY not in str(caught.value)


def test_openai_gets_a_cache_breakpoint_and_a_price(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    lito = sampler(server, base_url=None, description="Customers of a phone company. " * 100)
    lito.fit_resample(X, y)
    request, usage = server.requests[0], lito.report_.usage
    prefix, tail = request["messages"][0]["content"]
    assert prefix["prompt_cache_breakpoint"] == request["prompt_cache_options"]
    assert tail["text"].startswith("Some real rows")
    assert request["store"] is False
    assert "max_completion_tokens" in request
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"
    expected = (0.1 * usage.prompt_tokens + 0.5 * usage.completion_tokens) / 1e6
    assert usage.cost == pytest.approx(expected)


def test_a_users_own_azure_client_with_a_content_filter():
    paths, chat = [], ChatServer()

    def handle(request):
        paths.append(request.url.path)
        filtered = failure(400, "Filtered.", "content_filter") if len(paths) == 1 else None
        status, body, _ = filtered or chat.respond(json.loads(request.content), {})
        return httpx2.Response(status, json=body)

    def client():
        return openai.AzureOpenAI(
            azure_endpoint="http://127.0.0.1:9",
            api_key=KEY,
            api_version="2026-01-01",
            http_client=httpx2.Client(transport=httpx2.MockTransport(handle)),
        )

    lito = LITO(OpenAIBackend("mine", client_factory=client), progress=False)
    assert len(lito.fit_resample(X, y)[0]) == 200
    assert set(paths) == {"/openai/deployments/mine/chat/completions"}
    assert lito.report_.rejected["refused"] > 0
