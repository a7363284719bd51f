"""Where requests go, with which key, and what is known about the model there."""

__lazy_modules__ = ["openai"]

import math
import os
import re
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

import openai

from lito_icl.errors import BackendError
from lito_icl.incontext.messages import Reply
from lito_icl.incontext.settings import Settings

OPENAI_URL = "https://api.openai.com/v1"
NO_KEY = "no-key"  # the SDK demands a key even where the server does not
CONNECT_SECONDS = 10


@dataclass(frozen=True)
class ModelFacts:
    """Prices are US dollars for a million tokens. The defaults suit an unknown local model."""

    input_price: float = math.nan
    cached_price: float = math.nan
    output_price: float = math.nan
    context_tokens: int = 4096
    margin: float = 1.4  # other tokenizers take more tokens for a table than OpenAI's
    explicit_cache: bool = False  # caches a prefix where told to, at 1.25 times the input price

    def cost(self, reply: Reply) -> float:
        surcharge = 0.25 * reply.cache_write_tokens if self.explicit_cache else 0
        fresh = reply.prompt_tokens - reply.cache_read_tokens + surcharge
        return (
            fresh * self.input_price
            + reply.cache_read_tokens * self.cached_price
            + reply.completion_tokens * self.output_price
        ) / 1e6


# As of January 2027. The Lunas' windows are larger, but may cost more beyond 272,000 tokens.
OPENAI_MODELS = {
    "gpt-6-luna": ModelFacts(0.10, 0.01, 0.50, 272_000, 1.1, explicit_cache=True),
    "gpt-5.6-luna": ModelFacts(0.20, 0.02, 1.20, 272_000, 1.1, explicit_cache=True),
    "gpt-5.4-mini": ModelFacts(0.75, 0.075, 4.50, 272_000, 1.1),
    "gpt-5.4-nano": ModelFacts(0.20, 0.02, 1.25, 272_000, 1.1),
}
OTHER_OPENAI_MODEL = ModelFacts(context_tokens=16_384, margin=1.1)


class Endpoint:
    """Making one sends nothing and needs no key."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._own_client = settings.client_factory() if settings.client_factory else None
        url = self._own_client.base_url if self._own_client else settings.base_url
        self.url = str(url or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL).rstrip("/")
        parts = urlsplit(self.url)
        self.host = parts.netloc.rpartition("@")[2]
        if parts.scheme not in ("http", "https") or not self.host:
            raise ValueError("base_url must be a URL such as 'http://localhost:11434/v1'.")
        if settings.base_url and (parts.username or parts.password or parts.query):
            raise ValueError("base_url must hold no credentials or query. Use api_key_env.")
        self.is_openai_itself = parts.hostname == urlsplit(OPENAI_URL).hostname
        undated = re.sub(r"-\d{4}-\d\d-\d\d$", "", settings.model)
        # On another server a model's name proves nothing, but OPENAI_BASE_URL may be a proxy.
        self.serves_openai = self.is_openai_itself or (url is None and undated in OPENAI_MODELS)
        self.facts = ModelFacts()
        if self.serves_openai:
            self.facts = OPENAI_MODELS.get(undated, OTHER_OPENAI_MODEL)
        if settings.prices is not None:
            prompt, reply = settings.prices
            self.facts = replace(
                self.facts, input_price=prompt, cached_price=prompt, output_price=reply
            )

    def connect(self) -> Any:
        """A client that does not retry by itself."""
        seconds = self._settings.timeout
        timeout = openai.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))
        if self._own_client:
            return self._own_client.with_options(max_retries=0, timeout=timeout)
        key = self._key()
        headers: dict[str, Any] = {}
        if self._settings.base_url and not self.is_openai_itself:
            headers = dict.fromkeys(_account_headers(), openai.omit)
            headers["Authorization"] = f"Bearer {key}"
        return openai.OpenAI(
            api_key=key, base_url=self.url, max_retries=0, timeout=timeout, default_headers=headers
        )

    def _key(self) -> str:
        named = self._settings.api_key_env
        variable = named or (None if self._settings.base_url else "OPENAI_API_KEY")
        key = os.environ.get(variable, "").strip() if variable else ""
        if not key and (named or self.is_openai_itself):
            raise BackendError(
                f"{self.host} needs a key. "
                + (f"Set the environment variable {variable}." if variable else "Set api_key_env.")
            )
        if not (key.isascii() and key.isprintable()):
            raise BackendError(f"{variable} holds characters that no key has.")
        return key or NO_KEY


def _account_headers() -> list[str]:
    """The headers that the SDK fills from the environment, whichever server it talks to."""
    custom = re.findall(r"(?m)^\s*(\S+?)\s*:", os.environ.get("OPENAI_CUSTOM_HEADERS", ""))
    names = ["OpenAI-Organization", "OpenAI-Project", *custom]
    return [name for name in names if name.lower() != "authorization"]
