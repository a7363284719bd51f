"""How servers differ: by host, in the words of their errors and in how they state a window."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from lito_icl.incontext.messages import Prompt, Reply

OPENAI_URL = "https://api.openai.com/v1"
MOST_CONTEXT = 272_000  # OpenAI's larger windows cost double beyond this, or are for output only
SMALLEST_CUT = 256  # no window leaves fewer tokens, so a smaller count is merely wrong


@dataclass(frozen=True)
class Server:
    """The defaults suit a server of which nothing is known."""

    context_tokens: int = 4096
    margin: float = 1.4  # other tokenizers take more tokens for a table than OpenAI's
    limit_name: str = "max_tokens"  # the only name that Ollama reads
    priced_as: str | None = None  # the URL under which genai-prices lists it, if not its own
    surcharge: float = 1.0
    reports_cost: bool = False
    asked: bool = True  # whether to ask it for its window
    cuts_prompts: bool | None = None  # silently, to fit its window; None is "it might"
    reply_format: str = "csv"


HOSTED = Server(context_tokens=128_000, asked=False, cuts_prompts=False)
OPENAI = replace(HOSTED, margin=1.1, limit_name="max_completion_tokens", priced_as=OPENAI_URL)
BY_HOST = {
    r"api\.openai\.com": OPENAI,
    r"\w+\.api\.openai\.com": replace(HOSTED, priced_as=OPENAI_URL, surcharge=1.1),
    r".+\.(openai|cognitiveservices|services\.ai)\.azure\.com": HOSTED,
    r"generativelanguage\.googleapis\.com": HOSTED,
    r"(\w+\.)?openrouter\.ai": replace(HOSTED, reports_cost=True, asked=True),
}
# These two decide what requests look like, so a name that joins them loses its cached replies.
PROXIED_MODELS = re.compile(r"gpt-((6|5\.6)-luna|5\.4-(mini|nano))(-\d{4}-\d\d-\d\d)?")
EXPLICIT_CACHE_MODELS = re.compile(r"gpt-(6|5\.6)-luna(-\d{4}-\d\d-\d\d)?")

NO_MONEY = re.compile(r"insufficient_quota|credit_balance|(spend|usage)_limit_exceeded|billing_not")
OUT_OF_ROOM = re.compile(r"could not finish the message")  # OpenAI and Azure, after reasoning
TOO_LARGE = re.compile(
    r"context[ _](length|size|window)|request too large|tokens\W* is too large"  # OpenAI, llama.cpp
    r"|(prompt|input) is too long"  # gateways
    r"|the prompt has"  # transformers
    r"|maximum model length|greater than max_model_len"  # vLLM
    r"|input token count.* exceeds"  # Gemini
)

Ask = Callable[..., Any]  # takes a path and perhaps a body; gives the JSON answer, or None


def by_host(host: str) -> Server:
    return next((s for pattern, s in BY_HOST.items() if re.fullmatch(pattern, host)), Server())


def as_told(server: Server, model: str, ask: Ask) -> Server:
    """The server with the window that it states, if it does. How it states it shows its kind."""
    server, listing = replace(server, asked=False), ask("models")

    def entry() -> Any:
        listed = listing["data"]  # llama.cpp answers to any name
        return listed[0] if len(listed) == 1 else {own["id"]: own for own in listed}[model]

    # The last two mostly serve models that are too small for CSV, and they enforce a schema.
    kinds: list[tuple[Callable[[], Any], bool, str]] = [
        (lambda: entry()["max_model_len"], False, "csv"),  # vLLM
        (lambda: entry()["top_provider"]["context_length"], False, "csv"),  # OpenRouter
        (lambda: entry()["context_length"], False, "csv"),
        (lambda: entry()["meta"]["n_ctx"], False, "json"),  # llama.cpp
        (lambda: _ollama_window(model, ask), True, "json"),
    ]
    for find_window, cuts, form in kinds:
        with suppress(LookupError, TypeError, AttributeError, ValueError):
            if (window := min(int(find_window()), MOST_CONTEXT)) > 0:
                return replace(server, context_tokens=window, cuts_prompts=cuts, reply_format=form)
    return server


def _ollama_window(model: str, ask: Ask) -> Any:
    def windows() -> dict[str, Any]:
        loaded = ask("../api/ps")["models"]
        return {m["name"].lower().removesuffix(":latest"): m["context_length"] for m in loaded}

    # The window is chosen when the model is loaded, which a request with no prompt does.
    if (name := model.lower().removesuffix(":latest")) not in windows():
        ask("../api/generate", {"model": model})
    return windows()[name]


def was_cut(server: Server, prompt: Prompt, reply: Reply) -> bool:
    """Whether the server's counts show that its model saw only a part of the prompt."""
    seen, window = reply.prompt_tokens, server.context_tokens
    if server.cuts_prompts:  # to its window, or to half of it and the few tokens that it keeps
        return seen + reply.completion_tokens > window or 0 <= seen - window // 2 <= 16
    if server.cuts_prompts is False or seen < SMALLEST_CUT:
        return False
    # The window is unknown, but likely a power of two, and any word or number takes a token.
    at_a_limit = any(-1 <= seen - 2**power <= 2 for power in range(11, 18))
    words = len(re.findall(r"\d{1,3}|[^\W\d]+", prompt.text))
    return (at_a_limit and seen < prompt.text_tokens) or seen + reply.cache_read_tokens < words
