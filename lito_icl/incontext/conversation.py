"""Asking a chat model until every prompt has fitted, whatever the prompts are about."""

__lazy_modules__ = ["lito_icl.incontext.client.transport"]  # openai is slow to import

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from lito_icl.backend import Answer, Job
from lito_icl.backend.budget import current_budget
from lito_icl.errors import BackendError
from lito_icl.incontext.client.endpoint import Endpoint
from lito_icl.incontext.client.transport import Transport
from lito_icl.incontext.messages import Prompt, Question, Reply
from lito_icl.incontext.parsing.rows import Parsed
from lito_icl.incontext.prompting.tokens import token_counter
from lito_icl.incontext.prompting.window import TooLargeError, Window
from lito_icl.incontext.settings import Settings


class Exchange(NamedTuple):
    prompt: Prompt
    reply: Reply
    parsed: Parsed


class Conversation(ABC):
    """Unless told to `connect`, it needs no key and no network until the first question."""

    planner: Window
    shareable: np.ndarray  # the real rows that may be sent
    columns: list[str]  # those that are sent, the label last

    def __init__(self, settings: Settings, job: Job, connect: bool) -> None:
        self.settings, self.job = settings, job
        self.endpoint = Endpoint(settings)
        self.budget = current_budget()
        self.server = self.transport.server() if connect else self.endpoint.server  # checks the key
        if settings.reply_format == "auto" and settings.style != "paper":
            self.settings = replace(settings, reply_format=self.server.reply_format)
        self.count = token_counter(may_download=connect and self.endpoint.is_openai_itself)

    @cached_property
    def transport(self) -> Transport:
        return Transport(self.settings, self.endpoint, self.budget)

    @abstractmethod
    def frame(self, question: Question, exchanges: list[Exchange]) -> pd.DataFrame:
        """What the replies gave."""

    @abstractmethod
    def _parse(self, prompt: Prompt, reply: Reply) -> Parsed: ...

    def ask(self, question: Question, seed: int) -> list[Exchange]:
        rng = np.random.default_rng(seed)
        return self.converse(self.planner.plan(question, rng), rng)

    def converse(self, prompts: Iterable[Prompt], rng: np.random.Generator) -> list[Exchange]:
        """Send prompts, and then smaller ones for those that the server finds too large."""
        parsed: dict[Prompt, Parsed] = {}

        def parse(prompt: Prompt, reply: Reply) -> None:
            parsed[prompt] = self._parse(prompt, reply)

        try:
            replies = self.transport.send(prompts, self.count, parse, self.job.progress)
        except TooLargeError as error:
            raise BackendError(f"{self.endpoint.host} takes less than assumed. {error}") from None
        again = self.planner.learn(replies)
        exchanges = [
            Exchange(prompt, reply, parsed[prompt])
            for prompt, reply in replies
            if reply is not None and prompt not in again
        ]
        if again:  # ends, since the context shrinks each time, or once leaves room for reasoning
            parts = (self.planner.plan(prompt.question, rng) for prompt in again)
            exchanges += self.converse(chain.from_iterable(parts), rng)
        return exchanges

    def _answer(self, question: Question, seed: int) -> Answer:
        try:
            exchanges = self.ask(question, seed)
        except BackendError as error:
            error.usage = self.transport.take_usage()
            raise
        lost = Counter[str]()
        for prompt, reply, parsed in exchanges:
            lost += parsed.lost(len(prompt.question), reply)
        rows = self.frame(question, exchanges)
        if any(exchange.prompt.question.focus for exchange in exchanges):
            # The last rows may go unused, and must not all be of one part of the class.
            rows = rows.sample(frac=1, random_state=seed, ignore_index=True)
        return Answer(rows, lost, self.transport.take_usage())
