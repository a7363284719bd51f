"""Making sense of what a server sends back. The SDK checks neither a success nor an error."""

import json
import re
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from lito_icl.incontext.messages import REASONING, Prompt, Reply

NO_MONEY = re.compile(r"insufficient_quota|credit_balance|(spend|usage)_limit_exceeded|billing_not")
TOO_LARGE = re.compile(
    r"context[ _](length|size|window)|request too large|the prompt has|(prompt|input) is too long"
    r"|tokens\W* is too large"
)
ADVICE = {
    401: "Check the key. With base_url, a key is sent only if api_key_env names its variable.",
    403: "Check that the key may use this model.",
    404: "Check the model's name, and that base_url ends where the API starts, often at /v1.",
}


class TransientError(Exception):
    """Worth another try, after `wait` seconds at least."""

    def __init__(self, message: str, wait: float = 0, rate_limited: bool = False) -> None:
        super().__init__(message)
        self.wait, self.rate_limited = wait, rate_limited


class ContextOverflowError(Exception):
    """The request is too large for the server, and waiting cannot help."""


class RefusedParameterError(Exception):
    """The server does not take the parameter that is this error's argument."""


class FatalError(Exception):
    """No other request would fare better."""


def diagnose(error: Any, optional: Iterable[str]) -> Exception | Reply:
    """What an `openai.APIStatusError` means. `optional` are the parameters that may be dropped."""
    status, headers = error.status_code, error.response.headers
    detail = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
    said, message = f"{error.type} {error.code} {detail}".lower(), f"HTTP {status}: {detail}"
    if status == 402 or NO_MONEY.search(said):
        return FatalError(f"The account has no credit or quota left. {message}")
    # Where no parameter is given, the one that the message names first is at fault.
    named = re.search(rf"\b({'|'.join(map(re.escape, optional))})\b", str(error.param or said))
    if status in ADVICE and not (status == 403 and named):
        return FatalError(f"{ADVICE[status]} {message}")
    if status == 413 or TOO_LARGE.search(said):
        return ContextOverflowError(message)
    if error.code == "content_filter":
        return Reply(refused=True)
    retry = headers.get("x-should-retry")
    if retry == "true" or (retry != "false" and (status in (408, 409, 429) or status >= 500)):
        return TransientError(message, _retry_after(headers), status == 429)
    return RefusedParameterError(named[1]) if named else FatalError(message)


def read_reply(body: str, prompt: Prompt, count: Callable[[str], int]) -> Reply:
    """The reply in a successful response. Usage that the server omits is counted here."""
    try:
        response = json.loads(body)
        choice, usage = response["choices"][0], response.get("usage") or {}
        message, finish = choice["message"], choice.get("finish_reason")
        text = message.get("content") or ""
        if isinstance(text, list):
            text = "".join(part.get("text", "") for part in text)
        # Local servers count no reasoning; they put it in a field of their own, or in the text.
        thoughts = message.get("reasoning_content") or message.get("reasoning") or ""
        if inline := REASONING.match(text):
            thoughts = inline[0]
        prompt_details = usage.get("prompt_tokens_details") or {}
        reply_details = usage.get("completion_tokens_details") or {}
        return Reply(
            text=text.encode(errors="replace").decode(),
            cut=finish in ("length", "content_filter"),
            refused=bool(message.get("refusal")) or finish == "content_filter",
            prompt_tokens=int(usage.get("prompt_tokens") or prompt.tokens),
            completion_tokens=int(usage.get("completion_tokens") or count(text)),
            cache_read_tokens=int(prompt_details.get("cached_tokens") or 0),
            cache_write_tokens=int(prompt_details.get("cache_write_tokens") or 0),
            reasoning_tokens=int(reply_details.get("reasoning_tokens") or count(str(thoughts))),
            logprobs=_logprobs(choice),
        )
    except (ValueError, LookupError, TypeError, AttributeError):
        raise TransientError(f"The response is not a chat completion: {body}") from None


def _logprobs(choice: dict[str, Any]) -> list[tuple[str, dict[str, float]]]:
    with suppress(ValueError, LookupError, TypeError):
        return [
            (t["token"], {a["token"]: float(a["logprob"]) for a in [*t["top_logprobs"], t]})
            for t in choice["logprobs"]["content"]
        ]
    return []


def _retry_after(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return 0
