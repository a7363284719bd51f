"""The in-context backend's settings."""

import re
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar

from sklearn.base import BaseEstimator, clone
from sklearn.utils._param_validation import Interval, StrOptions

from lito_icl.backend import Job
from lito_icl.errors import BackendError
from lito_icl.incontext.client.cache import ReplyCache
from lito_icl.incontext.client.endpoint import DEFAULT_MODEL
from lito_icl.incontext.estimate import Estimate, estimate_job
from lito_icl.incontext.model import ChatModel
from lito_icl.incontext.prompting.templates import Overrides
from lito_icl.table import Table

_COUNT = Interval(Integral, 1, None, closed="left")
# These would change which reply comes back, or how long it may be, behind the budget's back.
_RESERVED = {"model", "messages", "stream", "n", "max_tokens", "max_completion_tokens"}


class OpenAIBackend(BaseEstimator):
    """Prompt a chat model with real rows, over any OpenAI-compatible API.

    Real rows leave the machine. ``LITO.estimate`` says which, where to and at what cost.

    Parameters
    ----------
    model : str, default="gpt-6-luna"
        Any name that the server knows; on Azure, the deployment's.
    base_url : str, default=None
        Such as "http://localhost:11434/v1". None is ``OPENAI_BASE_URL``, or else OpenAI.
    api_key_env : str, default=None
        The name of the environment variable that holds the key. None is ``OPENAI_API_KEY``
        without `base_url`, and no key with it.
    client_factory : callable, default=None
        Returns your own ``openai.OpenAI`` or ``AzureOpenAI``, in place of the two above.
    context_tokens : int, default=None
        The window for a prompt and its reply. None is that of a known OpenAI model, 16,384 for
        another of OpenAI's and 4,096 on any other server.
    max_total_tokens : int, default=5_000_000
        The most that a fitted sampler may use. A job estimated above it is refused.
    max_real_rows : int, default=None
        The most distinct real rows that may be sent, as examples or to be converted.
    prices : (float, float), default=None
        US dollars for a million input and output tokens. None is known for a few models.
    examples_per_class : int, default=30
        The most real rows of a class in one prompt.
    rows_per_request : int, default=50
        The most rows to write, fill in or judge in one request.
    reply_format : {"csv", "json"}, default="csv"
        "json" sends a strict schema, which costs more tokens and keeps weak models in line.
    style : {"compact", "paper"}, default="compact"
        "paper" has the published request shapes, and ignores the two sizes above.
    persona, description : str, default=None
        Who the model is to be, and what the table is about.
    column_descriptions, class_descriptions : dict, default=None
        What columns and classes mean, by name.
    templates : str, Path or dict, default=None
        Your own Jinja templates: a folder, one file such as "generate.jinja", or a dict from
        a template's name to its source or file.
    temperature : float, default=1.0
        For drafting. Verdicts and rankings are asked for at 0.
    request_options : dict, default=None
        Further fields of every request, such as ``{"reasoning_effort": "low"}``. A value of
        None removes a field.
    concurrency : int, default=8
        The most requests in flight.
    timeout : float, default=120
        Seconds to wait for one reply before trying again.
    cache : bool, default=True
        Whether replies are kept on disk, so that a repeated or resumed run is free.
    cache_dir : str or Path, default=None
        None is the user's cache folder.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "model": [str],
        "base_url": [str, None],
        "api_key_env": [str, None],
        "client_factory": [callable, None],
        "context_tokens": [_COUNT, None],
        "max_total_tokens": [_COUNT],
        "max_real_rows": [_COUNT, None],
        "prices": [tuple, list, None],
        "examples_per_class": [Interval(Integral, 1, 1000, closed="both")],
        "rows_per_request": [Interval(Integral, 1, 500, closed="both")],
        "reply_format": [StrOptions({"csv", "json"})],
        "style": [StrOptions({"compact", "paper"})],
        "persona": [str, None],
        "description": [str, None],
        "column_descriptions": [Mapping, None],
        "class_descriptions": [Mapping, None],
        "templates": [str, Path, Mapping, None],
        "temperature": [Interval(Real, 0, 2, closed="both")],
        "request_options": [Mapping, None],
        "concurrency": [Interval(Integral, 1, 256, closed="both")],
        "timeout": [Interval(Real, 0, None, closed="neither")],
        "cache": ["boolean"],
        "cache_dir": [str, Path, None],
    }

    def __init__(
        self,
        model: str = DEFAULT_MODEL,
        *,
        base_url: str | None = None,
        api_key_env: str | None = None,
        client_factory: Callable[[], Any] | None = None,
        context_tokens: int | None = None,
        max_total_tokens: int = 5_000_000,
        max_real_rows: int | None = None,
        prices: Sequence[float] | None = None,
        examples_per_class: int = 30,
        rows_per_request: int = 50,
        reply_format: str = "csv",
        style: str = "compact",
        persona: str | None = None,
        description: str | None = None,
        column_descriptions: Mapping[Any, str] | None = None,
        class_descriptions: Mapping[Any, str] | None = None,
        templates: Overrides = None,
        temperature: float = 1.0,
        request_options: Mapping[str, Any] | None = None,
        concurrency: int = 8,
        timeout: float = 120,
        cache: bool = True,
        cache_dir: str | Path | None = None,
    ) -> None:
        self.model = model
        self.base_url = base_url
        self.api_key_env = api_key_env
        self.client_factory = client_factory
        self.context_tokens = context_tokens
        self.max_total_tokens = max_total_tokens
        self.max_real_rows = max_real_rows
        self.prices = prices
        self.examples_per_class = examples_per_class
        self.rows_per_request = rows_per_request
        self.reply_format = reply_format
        self.style = style
        self.persona = persona
        self.description = description
        self.column_descriptions = column_descriptions
        self.class_descriptions = class_descriptions
        self.templates = templates
        self.temperature = temperature
        self.request_options = request_options
        self.concurrency = concurrency
        self.timeout = timeout
        self.cache = cache
        self.cache_dir = cache_dir

    def fit(self, table: Table, job: Job) -> ChatModel:
        """Sends nothing. Refuses a job that has no key, cannot fit or would pass the cap."""
        model = self.prepare(table, job, connect=True)
        estimate = estimate_job(model)
        if estimate.tokens > self.max_total_tokens:
            raise BackendError(str(estimate))
        return model

    def estimate(self, table: Table, job: Job) -> Estimate:
        """What the job would send and cost. Needs no key and no network."""
        return estimate_job(self.prepare(table, job))

    def prepare(self, table: Table, job: Job, connect: bool = False) -> ChatModel:
        """A model with a checked copy of these settings, whatever the job's size."""
        self._validate_params()
        if job.method == "mixed":
            raise ValueError(
                "The mixed method has every real row judged, so it is not offered over an API. "
                "Use the conditional or the borderline method."
            )
        if self.client_factory and (self.base_url or self.api_key_env):
            raise ValueError("With client_factory, set the URL and the key on your own client.")
        if self.api_key_env and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.api_key_env):
            raise ValueError("api_key_env is the NAME of an environment variable, not the key.")
        prices = (0, 0) if self.prices is None else self.prices
        if len(prices) != 2 or not all(isinstance(p, Real) and p >= 0 for p in prices):
            raise ValueError(f"prices must be (input, output) in dollars, not {self.prices!r}.")
        if self.style == "paper" and self.reply_format == "json":
            raise ValueError("style='paper' has no JSON replies.")
        if reserved := _RESERVED.intersection(self.request_options or ()):
            raise ValueError(f"request_options cannot set {sorted(reserved)}.")
        return ChatModel(clone(self), table, job, connect)

    def clear_cache(self) -> int:
        """Delete every cached reply in `cache_dir`, and return how many there were."""
        return ReplyCache(self.cache_dir).clear()
