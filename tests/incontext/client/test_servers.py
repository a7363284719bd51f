"""Real servers' own shapes. Each comment names where the shape was read."""

import json
import math

import httpx2
import openai
import pytest

from lito_icl import LITO, OpenAIBackend
from lito_icl.incontext.prompting import tokens
from tests.chat_server import ChatServer, completion, count_tokens, failure, prompt_of
from tests.incontext.cases import KEY, ONE_REQUEST, X, failing, sampler, y
from tests.tables import mixed_table

OPENAI, OPENROUTER = "https://api.openai.com/v1", "https://openrouter.ai/api/v1"
GEMINI = "https://generativelanguage.googleapis.com/v1beta/openai"
LONG = {"description": "Customers of a phone company. " * 600}  # too much for 4,096 tokens


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    monkeypatch.setattr(tokens, "_load_vocabulary", lambda: tokens.count_roughly)


def hosted(url, model, fields=None, usage=None, models=None, **settings):
    """A sampler for a vendor's URL, whose mock transport opens no connection."""

    def handle(request):
        if request.method == "GET":
            return httpx2.Response(200 if models else 404, json=models)
        status, body, _ = ChatServer().respond(json.loads(request.content), {})
        body["usage"] |= usage or {}
        return httpx2.Response(status, json=body | (fields or {}))

    def client():
        http = httpx2.Client(transport=httpx2.MockTransport(handle))
        return openai.OpenAI(api_key=KEY, base_url=url, http_client=http)

    backend = OpenAIBackend(model, client_factory=client, cache=False, **settings)
    return LITO(backend, authenticate=False, sampling_strategy={"churn": 18}, progress=False)


def google_error(message):
    return 400, [{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}], {}


@pytest.mark.parametrize(
    "response",
    [
        # OpenRouter: github.com/UKGovernmentBEIS/inspect_ai/pull/2824
        failure(
            400,
            "Reasoning is mandatory for this endpoint and cannot be disabled.",
            400,
            metadata={"provider_name": None},
        ),
        # Gemini: github.com/docker/docker-agent/issues/2051
        google_error("Budget 0 is invalid. This model only works in thinking mode."),
    ],
)
def test_a_model_that_must_reason_is_let_to(response):
    with ChatServer(intercept=lambda r: response if "reasoning_effort" in r else None) as server:
        sampler(server, **ONE_REQUEST).fit_resample(X, y)
    assert ["reasoning_effort" in request for request in server.requests[:2]] == [True, False]


def test_a_400_for_want_of_room_gets_more_room_and_is_counted():
    # Azure: github.com/decolua/9router/issues/972
    response = failure(
        400,
        "Could not finish the message because max_tokens or model output limit was reached. "
        "Please try again with higher max_tokens.",
        type="invalid_request_error",
        param=None,
    )
    with ChatServer(intercept=lambda r: response if r.get("max_tokens", 0) < 1000 else None) as s:
        lito = sampler(s, **ONE_REQUEST)
        lito.fit_resample(X, y)
        assert s.requests[1]["max_tokens"] > s.requests[0]["max_tokens"] + 1000
        assert lito.report_.usage.unconfirmed_tokens > s.requests[0]["max_tokens"]
        lito.fit_resample(X, y)
    assert lito.report_.tokens == 0


def test_thinking_that_only_the_total_shows_is_counted():
    # Gemini: github.com/Clarifai/clarifai-python/pull/978
    usage = {"prompt_tokens": 20, "completion_tokens": 424, "total_tokens": 1016}
    lito = hosted(GEMINI, "gemini-2.5-pro", usage=usage)
    lito.fit_resample(X, y)
    assert lito.report_.tokens == 1016 * lito.report_.usage.requests


@pytest.mark.parametrize(
    "response",
    [
        # vLLM, as quoted in github.com/unslothai/unsloth/issues/2666
        failure(
            400, "The decoder prompt (length 322) is longer than the maximum model length of 256."
        ),
        # vLLM, as a digest of github.com/Hmbown/CodeWhale/issues/5516 quotes it
        failure(
            400, "max_tokens=384000 cannot be greater than max_model_len=max_total_tokens=262144"
        ),
        # Gemini: github.com/google-gemini/gemini-cli/issues/6678
        google_error(
            "The input token count (1200293) exceeds the maximum number of tokens "
            "allowed (1048576)."
        ),
    ],
)
def test_overflow_is_recognised(response):
    with failing(response) as server:
        sampler(server, **ONE_REQUEST).fit_resample(X, y)
    assert len(server.prompts[1]) < len(server.prompts[0])


def ollama(server, window):
    """As Ollama 0.24.0 answered on loopback: it tells the window of a loaded model only."""
    model = {"name": "smollm2:latest", "model": "smollm2:latest", "context_length": window}
    return {
        "/v1/models": {"data": [{"id": "smollm2:latest", "owned_by": "library"}]},
        "/api/generate": {"model": "smollm2", "done": True, "done_reason": "load"},
        "/api/ps": lambda: {"models": [model] * ("/api/generate" in server.visited)},
    }


def vllm(server, window):
    """As in github.com/modal-labs/modal-examples/issues/843, with a second model."""
    entries = [("other", 512), ("smollm2", window)]
    data = [{"id": name, "owned_by": "vllm", "max_model_len": n} for name, n in entries]
    return {"/v1/models": {"object": "list", "data": data}}


def llama_cpp(server, window):
    """As llama.cpp answered on loopback."""
    meta = {"n_ctx": window, "n_ctx_train": 8192}
    return {"/v1/models": {"data": [{"id": "a.gguf", "owned_by": "llamacpp", "meta": meta}]}}


@pytest.mark.parametrize("pages", [ollama, vllm, llama_cpp])
def test_a_local_server_is_asked_for_its_window(server, pages):
    server.pages = pages(server, 32_768)
    lito = sampler(server, model="smollm2", **LONG, **ONE_REQUEST)
    assert lito.estimate(X, y)[0].requests == 1
    assert not server.visited
    assert len(lito.fit_resample(X, y)[0]) == 118
    assert ("response_format" in server.requests[0]) == (pages is not vllm)
    server.pages, server.requests = pages(server, 1200), []
    sampler(server, model="smollm2", reply_format="csv", **ONE_REQUEST).fit_resample(X, y)
    assert max(count_tokens(prompt_of(r)) + r["max_tokens"] for r in server.requests) <= 1200


def test_openrouter_is_asked_about_a_model_that_is_not_listed():
    # The field is that of openrouter.ai/docs/client-sdks/typescript/models/topproviderinfo.md
    entry = {"id": "new/model", "top_provider": {"context_length": 2000, "is_moderated": False}}
    lito = hosted(OPENROUTER, "new/model", models={"data": [{"id": "x"}, entry]}, **LONG)
    with pytest.raises(ValueError, match="context of 2,000"):
        lito.fit_resample(X, y)


@pytest.mark.parametrize(
    ("url", "model", "window"),
    [
        (OPENAI, "gpt-4o-mini", "128,000"),
        (OPENAI, "gpt-6-sol", "272,000"),
        (OPENAI, "next-years-model", "128,000"),
        ("https://name.openai.azure.com/openai/v1", "my-deployment", "128,000"),
        (GEMINI, "gemini-3.5-flash", "272,000"),
    ],
)
def test_a_vendors_window_is_known_offline(url, model, window):
    # From genai-prices 0.4.2, up to the length at which prices double.
    with pytest.raises(ValueError, match=f"context of {window}"):
        hosted(url, model, description="1," * 140_000).estimate(X, y)


@pytest.mark.parametrize(
    ("window", "seen", "told"),
    [
        (3000, 3000, True),
        (3000, 1502, True),
        (4096, 4096, False),
        (4096, 2050, False),
        (3000, 700, False),
    ],
)
def test_no_answer_to_a_cut_prompt_is_used(window, seen, told, tmp_path):
    # Ollama 0.24.0 cut to its window on loopback. Later versions cut to half of it:
    # contextShiftPromptLimit in github.com/ollama/ollama, llm/llama_server.go
    def cut(request):
        if count_tokens(prompt_of(request)) >= window:
            return completion("From half a prompt.", usage={"prompt_tokens": seen})

    with ChatServer(intercept=cut) as server:
        server.pages = ollama(server, window) if told else {}  # a gateway tells nothing
        settings = {"context_tokens": 32_768, "examples_per_class": 150, "cache_dir": tmp_path}
        lito = sampler(
            server, authenticate=False, wanted={"churn": 153}, model="smollm2", **settings
        )
        lito.fit_resample(*mixed_table(common=200, rare=150))
    assert cut(server.requests[0])
    assert not cut(server.requests[-1])
    assert "unanswered" not in lito.report_.rejected
    assert not any("half" in file.read_text() for file in tmp_path.rglob("*.reply"))


@pytest.mark.parametrize(
    ("url", "asked", "served", "factor"),
    [
        (OPENAI, None, "default", 1),
        (OPENAI, "flex", "flex", 0.5),  # the tiers' prices are those of genai-prices 0.4.2
        (OPENAI, "priority", "priority", 2),
        (OPENAI, None, "priority", 2),  # by the project's settings
        ("https://eu.api.openai.com/v1", None, None, 1.1),  # github.com/BerriAI/litellm/pull/28622
    ],
)
def test_prices_follow_the_tier_and_the_region(url, asked, served, factor):
    options = {"service_tier": asked}
    lito = hosted(url, "gpt-5.4-mini", {"service_tier": served}, request_options=options)
    lito.fit_resample(X, y)
    priced = [lito.report_.usage]
    if asked == served:
        priced += lito.estimate(X, y)
    for it in priced:
        dollars = (0.75 * it.prompt_tokens + 4.5 * it.completion_tokens) / 1e6
        assert it.cost == pytest.approx(factor * dollars)


def test_a_large_job_is_not_priced_as_one_long_request():
    lito = hosted(OPENAI, "gpt-6-luna").set_params(sampling_strategy={"churn": 20_000})
    [it] = lito.estimate(X, y)
    assert it.prompt_tokens > 272_000
    assert it.cost == pytest.approx((0.1 * it.prompt_tokens + 0.5 * it.completion_tokens) / 1e6)


def test_openrouter_states_the_cost_and_others_are_not_believed():
    # openrouter.ai/docs/use-cases/usage-accounting
    usage = {"cost": 0.95, "cost_details": {"upstream_inference_cost": 19}}
    lito = hosted(OPENROUTER, "new/model", usage=usage)
    lito.fit_resample(X, y)
    assert lito.report_.cost == pytest.approx(0.95 * lito.report_.usage.requests)
    lito = hosted("http://127.0.0.1:9/v1", "new/model", usage=usage)
    lito.fit_resample(X, y)
    assert math.isnan(lito.report_.cost)
