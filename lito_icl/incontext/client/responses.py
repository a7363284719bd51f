"""Making sense of what a server sends back. The SDK checks neither a success nor an error."""

import json
import re
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from lito_icl.incontext.client.servers import NO_MONEY, OUT_OF_ROOM, TOO_LARGE
from lito_icl.incontext.messages import REASONING, Prompt, Reply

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


class NotSentError(TransientError):
    """The request never reached the server, so it cost nothing."""


class TooSlowError(TransientError):
    """The whole reply did not arrive in time."""


class ContextOverflowError(Exception):
    """The request is too large for the server, and waiting cannot help."""


class RefusedParameterError(Exception):
    """The server does not take the parameter that is this error's argument."""


class FatalError(Exception):
    """No other request would fare better."""


def diagnose(
    status: int,
    headers: Mapping[str, str],
    body: str,
    ours: Collection[str],
    users: Collection[str],
) -> Exception | Reply:
    """What a failure means. Of the parameters sent, `ours` may be dropped and the `users` not."""
    error = _error_fields(body)
    detail = f"{error.get('message', body)} {error.get('metadata') or ''}".strip()
    said = f"{error.get('type')} {error.get('code')} {detail}".lower()
    message = f"HTTP {status}: {detail}"
    if status < 400:
        target = headers.get("location", "").partition("?")[0]
        return FatalError(f"It redirects to {target}. If rows may go there, change base_url.")
    if status == 402 or NO_MONEY.search(said):
        return FatalError(f"The account has no credit or quota left. {message}")
    # Where no parameter is given, the first of ours that the message names is tried.
    words = re.findall(r"\w+", str(error.get("param") or said))
    named = next((word for names in (ours, users) for word in words if word in names), None)
    if status in ADVICE and not (status == 403 and named in ours):
        return FatalError(f"{ADVICE[status]} {message}")
    if OUT_OF_ROOM.search(said):
        return Reply(cut=True, reasoning_tokens=1)
    if status == 413 or TOO_LARGE.search(said):
        return ContextOverflowError(message)
    if error.get("code") == "content_filter":
        return Reply(refused=True)
    retry = headers.get("x-should-retry")
    if retry == "true" or (retry != "false" and (status in (408, 409, 429) or status >= 500)):
        return TransientError(message, _retry_after(headers), status == 429)
    if named in users:
        return FatalError(f"It does not take {named!r} as given in request_options. {message}")
    # Models that must reason say so in words of their own, or not at all.
    if named or (status in (400, 422) and "reasoning_effort" in ours):
        return RefusedParameterError(named or "reasoning_effort")
    return FatalError(message)


def _error_fields(body: str) -> dict[str, Any]:
    with suppress(ValueError, LookupError, AttributeError):
        parsed = json.loads(body)
        parsed = parsed[0] if isinstance(parsed, list) else parsed
        return parsed["error"] if isinstance(parsed.get("error"), dict) else parsed
    return {}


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
        text = text.encode(errors="replace").decode()
        prompt_tokens = _count(usage, "prompt_tokens") or prompt.tokens
        # Some servers count reasoning in the total only.
        written, total = _count(usage, "completion_tokens"), _count(usage, "total_tokens")
        unseen = max(0, total - prompt_tokens - written) if usage.get("prompt_tokens") else 0
        reasoning = _count(reply_details, "reasoning_tokens") or unseen or count(str(thoughts))
        cost = usage.get("cost")
        return Reply(
            text=text,
            cut=finish in ("length", "content_filter"),
            refused=bool(message.get("refusal")) or finish == "content_filter",
            prompt_tokens=prompt_tokens,
            completion_tokens=written + unseen or count(text) + (0 if inline else reasoning),
            cache_read_tokens=_count(prompt_details, "cached_tokens"),
            cache_write_tokens=_count(prompt_details, "cache_write_tokens"),
            reasoning_tokens=reasoning,
            service_tier=str(response.get("service_tier") or "") or None,
            cost=cost if isinstance(cost, int | float) else None,
            logprobs=_logprobs(choice),
        )
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        raise TransientError(f"The response is not a chat completion: {body}") from None


def _count(usage: dict[str, Any], name: str) -> int:
    return max(0, int(usage.get(name) or 0))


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
