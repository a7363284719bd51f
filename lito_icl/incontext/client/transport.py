"""Sending prompts: several at once, with retries, through the cache and under the token cap."""

import hashlib
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import tenacity

from lito_icl.backend import Usage
from lito_icl.backend.budget import Budget
from lito_icl.errors import BackendError
from lito_icl.incontext.client.cache import ReplyCache
from lito_icl.incontext.client.connection import Connection
from lito_icl.incontext.client.endpoint import Endpoint
from lito_icl.incontext.client.responses import (
    ContextOverflowError,
    FatalError,
    NotSentError,
    RefusedParameterError,
    TooSlowError,
    TransientError,
    diagnose,
    read_reply,
)
from lito_icl.incontext.client.servers import Server, as_told, was_cut
from lito_icl.incontext.messages import Prompt, Reply
from lito_icl.incontext.settings import Settings
from lito_icl.progress import progress_bar

ATTEMPTS, RATE_LIMITED_ATTEMPTS = 6, 12
LONGEST_WAIT = 300  # seconds
BACKOFF = tenacity.wait_random_exponential(multiplier=0.25, max=30)
CACHEABLE_PREFIX = 1024  # tokens
LIMIT_NAMES = ("max_tokens", "max_completion_tokens")
PROMPT_CACHE = ("prompt_cache_options", "prompt_cache_key", "prompt_cache_breakpoint")
DROPPED_TOGETHER = (PROMPT_CACHE, ("logprobs", "top_logprobs"))


class Transport:
    """A blocking client in threads, which works inside a running event loop too."""

    def __init__(self, settings: Settings, endpoint: Endpoint, budget: Budget) -> None:
        self._settings, self._endpoint, self._budget = settings, endpoint, budget
        self._connection = Connection(settings, endpoint)
        self._options = dict(settings.request_options or {})
        self._cache = ReplyCache(settings.cache_dir) if settings.cache else None
        self._refused: set[str] = set()
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self._slots = threading.Semaphore(settings.concurrency)
        self._timeouts = itertools.count(1)
        self._usage = Usage()

    def take_usage(self) -> Usage:
        """What was used since the last call."""
        usage, self._usage = self._usage, Usage()
        return usage

    def server(self) -> Server:
        """What is known of the server once it has been asked for its window."""
        endpoint = self._endpoint
        with self._lock:
            if endpoint.server.asked:
                model, ask = self._settings.model, self._connection.ask
                endpoint.server = as_told(endpoint.server, model, ask)
        return endpoint.server

    def send(
        self,
        prompts: Iterable[Prompt],
        count: Callable[[str], int],
        on_reply: Callable[[Prompt, Reply], None],
        progress: bool,
    ) -> list[tuple[Prompt, Reply | None]]:
        """Each prompt, in order, with its reply, or None if the server found it too large.

        `on_reply` runs in this thread as replies arrive, so that its work overlaps the waiting.
        """
        self._stopped.clear()
        futures = {}
        with ThreadPoolExecutor(self._settings.concurrency) as pool:
            try:
                for prompt in prompts:
                    futures[pool.submit(self._fetch, prompt, count)] = prompt
                    if self._stopped.is_set():
                        break
                with progress_bar("Asking", len(futures), "request", progress) as bar:
                    for future in as_completed(futures):
                        skipped = isinstance(future.exception(), CancelledError)
                        if not skipped and (reply := future.result()):
                            on_reply(futures[future], reply)
                        bar.update()
            finally:
                # After an error or Ctrl-C nothing new is sent, and replies under way are kept.
                self._stopped.set()
        return [(prompt, future.result()) for future, prompt in futures.items()]

    def _fetch(self, prompt: Prompt, count: Callable[[str], int]) -> Reply | None:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            stop=_is_hopeless,
            wait=lambda state: max(_error(state).wait, BACKOFF(state)),
            sleep=self._sleep,
            reraise=True,
        )
        try:
            if self._cache is None:
                return retrying(self._attempt, prompt, count)
            # Keyed by what is wanted, since what a server refuses is learnt in no fixed order.
            request = [self._endpoint.url, self._settings.model, prompt.text, self._wanted(prompt)]
            reply = self._cache.fetch(
                request,
                lambda: retrying(self._attempt, prompt, count),
                lambda reply: self._is_worth_keeping(prompt, reply),
            )
            self._record(Usage(cached_replies=int(reply.cached)))
            return self._without_keys(reply)
        except ContextOverflowError:
            return None
        except (TransientError, FatalError, OSError) as error:
            self._stopped.set()
            raise BackendError(self._explain(error)) from None
        except Exception:
            self._stopped.set()
            raise

    def _attempt(self, prompt: Prompt, count: Callable[[str], int]) -> Reply:
        while True:  # each refusal removes a parameter
            try:
                with self._slot():
                    return self._post(prompt, count)
            except RefusedParameterError as refusal:
                name = refusal.args[0]
                self._refused.update(next((g for g in DROPPED_TOGETHER if name in g), [name]))

    @contextmanager
    def _slot(self) -> Iterator[None]:
        """Waiting in a server's queue uses up the timeout, so each timeout closes a slot."""
        self._slots.acquire()
        closed = False
        try:
            yield
        except TooSlowError:
            closed = next(self._timeouts) < self._settings.concurrency
            raise
        finally:
            if not closed:
                self._slots.release()

    def _post(self, prompt: Prompt, count: Callable[[str], int]) -> Reply:
        server, parameters = self.server(), self._accepted(prompt)
        self._budget.reserve(self._settings.max_total_tokens, prompt.size)
        usage = Usage()
        try:
            if self._stopped.is_set():
                raise CancelledError
            usage = self._most_usage(prompt)  # until the server says otherwise
            status, headers, body = self._connection.complete(
                model=self._settings.model,
                messages=[{"role": "user", "content": _content(prompt, parameters)}],
                extra_body=parameters,
            )
            if status < 300:
                reply = self._without_keys(read_reply(body, prompt, count))
                usage = self._usage_of(reply)
                if was_cut(server, prompt, reply):
                    raise ContextOverflowError
                return reply
            ours = parameters.keys() - self._options.keys()
            ours |= {PROMPT_CACHE[-1]} if PROMPT_CACHE[0] in ours else set()
            outcome = diagnose(status, headers, body, ours, parameters.keys() - ours)
            if isinstance(outcome, Reply):
                return outcome
            if status < 500 and status != 408:  # turned away before any work
                usage = Usage()
            raise outcome
        except NotSentError:
            usage = Usage()
            raise
        finally:
            self._record(usage)
            self._budget.settle(self._settings.max_total_tokens, prompt.size, usage.tokens)

    def _usage_of(self, reply: Reply) -> Usage:
        cost = self._endpoint.cost(reply)
        return Usage(1, reply.prompt_tokens, reply.completion_tokens, cost=cost)

    def _most_usage(self, prompt: Prompt) -> Usage:
        longest = prompt.max_reply_tokens
        most = Reply(prompt_tokens=prompt.size - longest, completion_tokens=longest)
        return replace(self._usage_of(most), unconfirmed_tokens=prompt.size)

    def _is_worth_keeping(self, prompt: Prompt, reply: Reply) -> bool:
        """A repaired server must be asked again. Want of room leads to another request anyway."""
        answers = bool(reply.answer.strip()) or reply.needs_room(prompt)
        return answers and not was_cut(self._endpoint.server, prompt, reply)

    def _without_keys(self, reply: Reply) -> Reply:
        """Log probabilities spell a key out in pieces, and earlier versions cached keys whole."""
        hide, spelt = self._connection.hide, "".join(token for token, _ in reply.logprobs)
        logprobs = reply.logprobs if hide(spelt) == spelt else []
        return replace(reply, text=hide(reply.text), logprobs=logprobs)

    def _wanted(self, prompt: Prompt) -> dict[str, Any]:
        drafts = prompt.question.mask.any()
        parameters: dict[str, Any] = {
            "temperature": self._settings.temperature if drafts else 0,
            "seed": prompt.seed,
            "reasoning_effort": "none",
            "store": False,
        }
        if prompt.reply_schema:
            strict = {"name": prompt.question.task, "strict": True, "schema": prompt.reply_schema}
            parameters["response_format"] = {"type": "json_schema", "json_schema": strict}
        elif prompt.question.task == "authenticate":
            parameters |= {"logprobs": True, "top_logprobs": 5}
        if self._endpoint.explicit_cache:
            key = hashlib.sha256(prompt.prefix.encode()).hexdigest()[:32]
            parameters |= {"prompt_cache_options": {"mode": "explicit"}, "prompt_cache_key": key}
        parameters[self._endpoint.server.limit_name] = prompt.max_reply_tokens
        return parameters | self._options

    def _accepted(self, prompt: Prompt) -> dict[str, Any]:
        wanted, refused = self._wanted(prompt), self._refused - self._options.keys()
        if refused.issuperset(LIMIT_NAMES):
            raise FatalError(f"It takes neither {' nor '.join(LIMIT_NAMES)}.")
        for name, other in (LIMIT_NAMES, LIMIT_NAMES[::-1]):
            if name in refused and name in wanted:
                wanted[other] = wanted[name]
        return {k: value for k, value in wanted.items() if k not in refused and value is not None}

    def _sleep(self, seconds: float) -> None:
        self._stopped.wait(seconds)

    def _record(self, usage: Usage) -> None:
        with self._lock:
            self._usage += usage

    def _explain(self, error: Exception) -> str:
        if isinstance(error, OSError):
            return f"Cannot use the reply cache: {error}. Set cache_dir, or cache=False."
        said = self._connection.hide(str(error))
        if isinstance(error, FatalError):
            return f"{self._endpoint.host} refused the request. {said[:500]}"
        wait = getattr(error, "wait", 0)
        pause = f" It asks for a pause of {wait:,.0f} s." if wait > LONGEST_WAIT else ""
        return f"Gave up on {self._endpoint.host}.{pause} {said[:500]}"


def _content(prompt: Prompt, parameters: dict[str, Any]) -> Any:
    if "prompt_cache_options" not in parameters or prompt.prefix_tokens < CACHEABLE_PREFIX:
        return prompt.text
    return [
        {"type": "text", "text": prompt.prefix, "prompt_cache_breakpoint": {"mode": "explicit"}},
        {"type": "text", "text": prompt.tail},
    ]


def _error(state: Any) -> TransientError:
    return state.outcome.exception()


def _is_hopeless(state: tenacity.RetryCallState) -> bool:
    error = _error(state)
    attempts = RATE_LIMITED_ATTEMPTS if error.rate_limited else ATTEMPTS
    return state.attempt_number >= attempts or error.wait > LONGEST_WAIT
