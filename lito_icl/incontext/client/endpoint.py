"""Where requests go, and what is known about the model there: its window and its prices."""

__lazy_modules__ = ["genai_prices"]

import ipaddress
import math
import os
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import genai_prices

from lito_icl.incontext.client import servers
from lito_icl.incontext.messages import Reply
from lito_icl.incontext.settings import Settings


class Endpoint:
    """Making one sends nothing and needs no key."""

    def __init__(self, settings: Settings) -> None:
        self._settings, model = settings, settings.model
        self.own_client = settings.client_factory() if settings.client_factory else None
        url = self.own_client.base_url if self.own_client else settings.base_url
        # Whoever passes an empty base_url meant some server, and it was not OpenAI's.
        default = os.environ.get("OPENAI_BASE_URL") or servers.OPENAI_URL
        self.url = str(default if url is None else url).rstrip("/")
        parts = urlsplit(self.url)
        self.host = parts.netloc.rpartition("@")[2]
        if (
            parts.scheme not in ("http", "https")
            or not parts.hostname
            or not self.url.isprintable()
        ):
            raise ValueError("base_url must be a URL such as 'http://localhost:11434/v1'.")
        if settings.base_url and ("@" in self.url or parts.query):
            raise ValueError("base_url must hold no credentials or query. Use api_key_env.")
        self.is_local, self.server = _is_local(parts.hostname), servers.by_host(parts.hostname)
        self.is_openai_itself = self.server is servers.OPENAI
        self.takes_openai_key = self.server.priced_as == servers.OPENAI_URL
        # On another server a model's name proves nothing, but OPENAI_BASE_URL may be a proxy.
        if url is None and servers.PROXIED_MODELS.fullmatch(model):
            self.server = replace(servers.OPENAI, surcharge=self.server.surcharge)
        if not self.url.endswith("/v1"):  # as it does on every server that states its window
            self.server = replace(self.server, asked=False)
        native = self.server.limit_name == servers.OPENAI.limit_name
        self.explicit_cache = native and bool(servers.EXPLICIT_CACHE_MODELS.fullmatch(model))
        with suppress(LookupError):
            if window := self._listing(Reply()).model.context_window:
                window = min(window, servers.MOST_CONTEXT)
                self.server = replace(self.server, context_tokens=window, asked=False)

    def cost(self, reply: Reply, requests: int = 1) -> float:
        """In US dollars, or NaN. `reply` has the counts of so many `requests` together."""
        if prices := self._settings.prices:
            return (reply.prompt_tokens * prices[0] + reply.completion_tokens * prices[1]) / 1e6
        if self.server.reports_cost and reply.cost is not None:
            return reply.cost
        with suppress(LookupError, ValueError):
            return (
                requests * float(self._listing(reply, requests).total_price) * self.server.surcharge
            )
        return math.nan

    def _listing(self, reply: Reply, requests: int = 1) -> Any:
        """From the prices that ship with the package, which rise with a request's length."""
        tier = reply.service_tier or (self._settings.request_options or {}).get("service_tier")
        usage = genai_prices.Usage(
            input_tokens=reply.prompt_tokens / requests,
            cache_read_tokens=reply.cache_read_tokens,
            cache_write_tokens=reply.cache_write_tokens,
            output_tokens=reply.completion_tokens / requests,
        )
        return genai_prices.calc_price(
            usage,
            self._settings.model,
            provider_api_url=self.server.priced_as or self.url,
            price_context={"service_tier": tier} if tier else None,
        )


def _is_local(host: str) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_loopback or address.is_unspecified
    return host.removesuffix(".").rpartition(".")[2] == "localhost"
