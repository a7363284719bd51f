"""The in-context backend, as users see it."""

import re
from dataclasses import replace
from numbers import Real

from sklearn.base import BaseEstimator, clone

from lito_icl.backend import Job
from lito_icl.backend.teaching import Teaching
from lito_icl.backend.writing import Corpus
from lito_icl.errors import BackendError
from lito_icl.incontext.client.cache import ReplyCache
from lito_icl.incontext.client.endpoint import Endpoint
from lito_icl.incontext.client.servers import HOSTED
from lito_icl.incontext.conversation import Conversation
from lito_icl.incontext.estimate import Estimate, estimate_job
from lito_icl.incontext.model import ChatModel
from lito_icl.incontext.prompting.window import TooLargeError
from lito_icl.incontext.settings import Settings
from lito_icl.incontext.teacher import ChatTeacher
from lito_icl.incontext.text.writer import ChatWriter
from lito_icl.table import Table

# These would change which reply comes back, or how long it may be, behind the budget's back.
_RESERVED = {"model", "messages", "stream", "n", "max_tokens", "max_completion_tokens"}


class OpenAIBackend(Settings, BaseEstimator):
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
        The window for a prompt and its reply. None is what genai-prices lists or the server
        states; failing both, 128,000 at the large vendors and 4,096 elsewhere.
    max_total_tokens : int, default=5_000_000
        The most that a fitted sampler, an evaluation or a comparison may use in all. A job
        estimated above it is refused.
    max_real_rows : int, default=None
        The most distinct real rows that may be sent, as examples, controls or to be converted.
        With 0, only names, descriptions and coarse summaries are sent.
    prices : (float, float), default=None
        US dollars for a million input and output tokens. None takes them from genai-prices.
    examples_per_class : int, default=30
        The most real rows of a class in one prompt.
    rows_per_request : int, default=50
        The most rows to write, fill in or authenticate in one request. A model may judge many
        rows less well than one; `Workbench.compare` can tell.
    reply_format : {"auto", "csv", "json"}, default="auto"
        "json" sends a strict schema, which costs more tokens and keeps weak models in line.
        "auto" is that on llama.cpp and Ollama, and CSV elsewhere.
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
        For drafting. Predictions and rankings are asked for at 0.
    request_options : dict, default=None
        Further fields of every request, such as ``{"reasoning_effort": "low"}``. A value of
        None removes a field.
    concurrency : int, default=8
        The most requests in flight.
    timeout : float, default=None
        Seconds to wait for the whole of one reply before trying again. None is 120, or 1,200
        for a server on this machine, which may have only a CPU.
    cache : bool, default=True
        Whether replies are kept on disk, so that a repeated or resumed run is free.
    cache_dir : str or Path, default=None
        None is the user's cache folder.
    """

    def fit(self, table: Table, job: Job) -> ChatModel:
        """Sends no data. Refuses a job that has no key, cannot fit or would pass the cap."""
        model = self.prepare(table, job, connect=True)
        self._expect(estimate_job(model), model)
        return model

    def teach(self, table: Table, job: Job) -> Teaching:
        """Ask for a lesson, unless it would pass the cap."""
        teacher = self.teacher(table, job, connect=True)
        self._expect(teacher.estimate(), teacher.models["effects"])
        return teacher.teach()

    def writer(self, corpus: Corpus, job: Job) -> ChatWriter:
        """As `fit`, for free text."""
        writer = self.prepare_writer(corpus, job, connect=True)
        self._expect(writer.estimate(), writer)
        return writer

    def estimate(self, table: Table | Corpus, job: Job) -> Estimate:
        """What the job would send and cost. Needs no key and no network."""
        try:
            if isinstance(table, Corpus):
                return self.prepare_writer(table, job).estimate()
            if job.teaches:
                return self.teacher(table, job).estimate()
            return estimate_job(self.prepare(table, job))
        except TooLargeError:
            if self.context_tokens or not Endpoint(self).server.asked:
                raise
        # Only the run can ask for the real window.
        return replace(self, context_tokens=HOSTED.context_tokens).estimate(table, job)

    def teacher(self, table: Table, job: Job, connect: bool = False) -> ChatTeacher:
        self._check(job)
        if self.style == "paper":
            raise ValueError("The paper has no teacher, so style='paper' has no prompts for one.")
        return ChatTeacher(clone(self), table, job, connect)

    def prepare(self, table: Table, job: Job, connect: bool = False) -> ChatModel:
        """A model with a checked copy of these settings, whatever the job's size."""
        self._check(job)
        return ChatModel(self._share(job), table, job, connect)

    def prepare_writer(self, corpus: Corpus, job: Job, connect: bool = False) -> ChatWriter:
        self._check(job)
        settings = self._share(job)
        if settings.max_real_rows == 0 and corpus.columns:
            raise ValueError(
                f"{corpus.name!r} is written to fit its row, whose cells can be a real row's. "
                f"max_real_rows={self.max_real_rows} does not allow for that."
            )
        return ChatWriter(settings, corpus, job, connect)

    def _share(self, job: Job) -> Settings:
        cap = self.max_real_rows and self.max_real_rows // job.sharers
        return clone(self).set_params(max_real_rows=cap)

    def _expect(self, estimate: Estimate, model: Conversation) -> None:
        if estimate.tokens > self.max_total_tokens:
            raise BackendError(str(estimate))
        model.budget.expect(estimate)

    def _check(self, job: Job) -> None:
        self._validate_params()
        if job.screens:
            raise ValueError(
                "The mixed method authenticates every real row, so it is not offered over an API. "
                "Use the conditional or the borderline method."
            )
        if self.max_real_rows == 0:
            self._check_private(job)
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

    def _check_private(self, job: Job) -> None:
        if job.imputes:
            raise ValueError(
                "The borderline method sends real rows to be converted, which max_real_rows=0 "
                "forbids. Use the conditional method."
            )
        if job.authenticates and not job.generates:
            raise ValueError(
                "Another backend's drafts can hold real cells, so with max_real_rows=0 they "
                "cannot be sent to be authenticated. Use another authenticator."
            )
        if self.style == "paper":
            raise ValueError("style='paper' shows real rows, which max_real_rows=0 forbids.")

    def clear_cache(self) -> int:
        """Delete every cached reply in `cache_dir`, and return how many there were."""
        return ReplyCache(self.cache_dir).clear()
