"""Requests to one host only, within a time limit, and with keys that go nowhere else."""

import copy
import os
import re
import time
import weakref
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urljoin
from urllib.request import getproxies

import httpx2
import openai

from lito_icl.errors import BackendError
from lito_icl.incontext.client.deadline import within
from lito_icl.incontext.client.endpoint import Endpoint
from lito_icl.incontext.client.responses import NotSentError, TooSlowError, TransientError
from lito_icl.incontext.settings import Settings

NO_KEY = "no-key"  # the SDK demands a key even where the server does not
CONNECT_SECONDS, REPLY_SECONDS, LOCAL_SECONDS = 10, 120, 1200
SHORTEST_KEY = 8  # anything shorter is a placeholder, and may well be a word of the table
SECRET_HEADER = re.compile(r"auth|key|token|secret", re.IGNORECASE)
# By name, since a user's own client may be built on httpx or on httpx2.
NOT_SENT = {"ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError"}


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: str


class Connection:
    """A client that neither retries nor follows redirects. Making one sends nothing."""

    def __init__(self, settings: Settings, endpoint: Endpoint) -> None:
        self._url = endpoint.url
        self._seconds = settings.timeout or (LOCAL_SECONDS if endpoint.is_local else REPLY_SECONDS)
        self._original = endpoint.own_client or _new_client(settings, endpoint)
        if not endpoint.own_client:
            weakref.finalize(self, self._original.close)
        # The SDK has no public way to change how a given client routes its requests.
        http: Any = copy.copy(self._original._client)
        http.follow_redirects, http.close = False, lambda: None  # the original owns the sockets
        if endpoint.is_local and http.trust_env and getproxies().keys() & {"http", "https", "all"}:
            http._mounts = {}
        timeout = openai.Timeout(self._seconds, connect=min(self._seconds, CONNECT_SECONDS))
        self._client = self._original.with_options(max_retries=0, timeout=timeout, http_client=http)
        self._keys = {str(self._client.api_key)}

    def complete(self, **request: Any) -> Response:
        """Raises a `TransientError` where no whole response arrives."""
        deadline = time.monotonic() + self._seconds

        def exchange() -> Response:
            with self._client.chat.completions.with_streaming_response.create(**request) as stream:
                chunks = []
                for chunk in stream.iter_text():
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    chunks.append(chunk)
                return self._response(stream.http_response, "".join(chunks))

        try:
            return within(self._seconds, exchange)
        except openai.APIStatusError as error:
            return self._response(error.response, error.response.text)
        except Exception as error:
            cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
            kinds = {kind.__name__ for kind in type(cause).__mro__}
            if kinds & {"TimeoutError", "ReadTimeout"}:
                raise TooSlowError(
                    f"No reply within timeout={self._seconds} s. For a slow server, "
                    "raise it, or lower concurrency or rows_per_request."
                ) from None
            if cause is error and "RequestError" not in kinds:
                raise
            if kinds & NOT_SENT:
                raise NotSentError(f"Cannot connect: {cause}") from None
            raise TransientError(f"The connection broke: {cause}") from None

    def ask(self, path: str, body: Any = None) -> Any:
        """The JSON that the server has about itself at `path`, or None."""
        url, client = urljoin(f"{self._url}/", path), self._client
        with suppress(Exception):  # most servers, and users' own transports, know no such path
            if body:
                return within(self._seconds, lambda: client.post(url, cast_to=object, body=body))
            seconds = min(self._seconds, CONNECT_SECONDS)
            return within(seconds, lambda: client.get(url, cast_to=object))
        return None

    def hide(self, text: str) -> str:
        """The text without any key, be it plain, JSON-escaped or percent-encoded."""
        for key in sorted(self._keys, key=len, reverse=True):
            if len(key) >= SHORTEST_KEY:
                forms = (rf"(?:\\?{re.escape(c)}|(?i:(?:\\u00|%){ord(c):02x}))" for c in key)
                text = re.sub("".join(forms), "[key]", text)
        return text

    def _response(self, response: Any, body: str) -> Response:
        sent = response.request.headers.items()
        self._keys |= {value.split(" ")[-1] for name, value in sent if SECRET_HEADER.search(name)}
        return Response(response.status_code, response.headers, self.hide(body))


def _new_client(settings: Settings, endpoint: Endpoint) -> openai.OpenAI:
    key, headers = _key(settings, endpoint), dict[str, Any]()
    if settings.base_url and not endpoint.takes_openai_key:
        headers = dict.fromkeys(_account_headers(), openai.omit)
        headers["Authorization"] = f"Bearer {key}"
    # Given a transport, httpx does not so much as parse the proxies of the environment.
    direct = httpx2.Client(transport=httpx2.HTTPTransport()) if endpoint.is_local else None
    try:
        return openai.OpenAI(
            api_key=key, base_url=endpoint.url, default_headers=headers, http_client=direct
        )
    except (ValueError, httpx2.InvalidURL):
        raise BackendError(
            "A proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used. It must be a URL "
            "that starts with http://, https://, socks5:// or socks5h://."
        ) from None


def _key(settings: Settings, endpoint: Endpoint) -> str:
    named = settings.api_key_env
    variable = named or (None if settings.base_url else "OPENAI_API_KEY")
    key = os.environ.get(variable, "").strip() if variable else ""
    if not key and (named or endpoint.takes_openai_key):
        raise BackendError(
            f"{endpoint.host} needs a key. "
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
