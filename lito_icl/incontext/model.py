"""The backend protocol, answered by a chat model."""

__lazy_modules__ = ["lito_icl.incontext.client.transport"]  # openai is slow to import

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lito_icl.backend import Answer, Job
from lito_icl.backend.budget import current_budget
from lito_icl.errors import BackendError, warn
from lito_icl.incontext.client.endpoint import Endpoint
from lito_icl.incontext.client.transport import Transport
from lito_icl.incontext.controls import choose_controls
from lito_icl.incontext.messages import Prompt, Question, Reply
from lito_icl.incontext.parsing.effects import POINT, parse_effects
from lito_icl.incontext.parsing.predictions import parse_predictions
from lito_icl.incontext.parsing.rows import Parsed, parse_imputations, parse_new_rows, parse_ranking
from lito_icl.incontext.prompting.planner import Planner, TooLargeError
from lito_icl.incontext.prompting.summary import common_values
from lito_icl.incontext.prompting.tokens import token_counter
from lito_icl.incontext.settings import Settings
from lito_icl.table import Table, Validator
from lito_icl.table.validation import COPIES_REAL, fingerprints


class Exchange(NamedTuple):
    prompt: Prompt
    reply: Reply
    parsed: Parsed


class ChatModel:
    """Unless told to `connect`, it needs no key and no network until the first question."""

    patience = 20

    def __init__(self, settings: Settings, table: Table, job: Job, connect: bool = False) -> None:
        self.settings, self.table, self.job = settings, table, job
        self.endpoint = Endpoint(settings)
        self.budget = current_budget()
        server = self.transport.server() if connect else self.endpoint.server  # checks the key
        if settings.reply_format == "auto" and settings.style != "paper":
            settings = replace(settings, reply_format=server.reply_format)
        count = token_counter(may_download=connect and self.endpoint.is_openai_itself)
        self.planner = Planner(settings, table, job, server, count)
        self.shareable = self.planner.examples.shareable  # the real rows that may be sent
        self._ranking: np.ndarray | None = None
        self._written: list[np.ndarray] = []  # rows that the server wrote, of a private table

    @cached_property
    def transport(self) -> Transport:
        return Transport(self.settings, self.endpoint, self.budget)

    def generate(self, label: int, n: int, seed: int) -> Answer:
        n = self.planner.worthwhile(label, n)
        return self._answer(Question.for_new_rows(n, self.table.schema.names, label), seed)

    def impute(self, rows: pd.DataFrame, mask: np.ndarray, label: int, seed: int) -> Answer:
        return self._answer(Question("impute", rows, mask, label), seed)

    def predict_proba(self, rows: pd.DataFrame, seed: int) -> Answer:
        """A few real rows go along as controls."""
        controls, order = self.controls(len(rows), seed)
        together = pd.concat([rows, self.table.cells.iloc[controls]], ignore_index=True)
        answer = self._answer(Question.about("authenticate", together.iloc[order]), seed)
        is_draft = answer.rows.index < len(rows)
        drafts, tested = answer.rows[is_draft], answer.rows[~is_draft]
        labels = self.table.labels[controls[tested.index.to_numpy(int) - len(rows)]]
        own = tested.to_numpy()[np.arange(len(labels)), labels]
        right = (tested.to_numpy() >= own[:, None]).sum(axis=1) == 1
        results = Counter(zip(labels.tolist(), right.tolist(), strict=True))
        return replace(answer, rows=drafts.set_axis(rows.index[drafts.index]), controls=results)

    def controls(self, drafts: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """As `choose_controls`. A request about a single row has nowhere to hide one."""
        size = self.planner.rows_per_request("authenticate")
        requests = math.ceil(drafts / size) if size > 1 else 0
        rng = np.random.default_rng([seed, drafts])
        return choose_controls(self.planner.examples.pools, drafts, requests, rng)

    def importance(self, rows: pd.DataFrame, seed: int) -> Answer:
        """One ranking of the columns serves every row."""
        if self._ranking is None:
            answer = self._answer(Question.about("importance", rows.head(1) * np.nan), seed)
            if answer.rows.empty:
                warn("The model did not rank the columns, so they are blanked in random order.")
            self._ranking, usage = answer.rows.sum().to_numpy(), answer.usage
        else:
            usage = self.transport.take_usage()
        scores = np.tile(self._ranking, (len(rows), 1))
        return Answer(self.table.schema.cells(scores, rows.index), usage=usage)

    def ask(self, question: Question, seed: int) -> list[Exchange]:
        rng = np.random.default_rng(seed)
        if self.planner.notation.private:
            question = replace(question, rows=self._concealed(question.rows))
        return self.converse(self.planner.plan(question, rng), rng)

    def converse(self, prompts: Iterable[Prompt], rng: np.random.Generator) -> list[Exchange]:
        """Send prompts, and then smaller ones for those that the server finds too large."""
        parsed: dict[Prompt, Parsed] = {}

        def parse(prompt: Prompt, reply: Reply) -> None:
            parsed[prompt] = self._parse(prompt, reply)

        try:
            replies = self.transport.send(prompts, self.planner.count, parse, self.job.progress)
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

    def frame(self, question: Question, exchanges: list[Exchange]) -> pd.DataFrame:
        """The cells, class probabilities, column scores or points that the replies gave."""
        columns: Any = self.table.schema.names
        if question.task == "authenticate":
            columns = range(len(self.table.schema.label.levels))
        elif question.task == "effects":
            columns = POINT
        parts = [parsed.frame(prompt.question, columns) for prompt, _, parsed in exchanges]
        empty = Parsed().frame(question, columns)
        return pd.concat(parts or [empty], ignore_index=question.is_open)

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

    def _parse(self, prompt: Prompt, reply: Reply) -> Parsed:
        question, notation = prompt.question, self.planner.notation
        match question.task:
            case "generate":
                parsed = parse_new_rows(reply, question.label, notation)
                if notation.private:
                    self._written += [line.values for line in parsed.lines.values()]
                return self._without_echoes(parsed)
            case "impute":
                parsed = parse_imputations(reply, question, prompt.ids, notation)
                return self._without_echoes(parsed)
            case "authenticate":
                return parse_predictions(reply, question, prompt.ids, notation)
            case "effects":
                return parse_effects(reply, notation)
        return parse_ranking(reply, notation)

    def _concealed(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A repair can put a real row's rare value into a draft. It is sent as missing."""
        cells = rows.to_numpy(copy=True)
        written = np.reshape(self._written, (-1, cells.shape[1]))
        for column, own, rare in zip(cells.T, written.T, self._rare_values, strict=True):
            column[np.isin(column, rare) & ~np.isin(column, own)] = np.nan
        return self.table.schema.cells(cells, rows.index)

    @cached_property
    def _rare_values(self) -> list[np.ndarray]:
        return [
            np.setdiff1d(cells, common_values(cells)) for cells in self.table.cells.to_numpy().T
        ]

    def _without_echoes(self, parsed: Parsed) -> Parsed:
        """The validator would miss an example that was shown, and echoed, with fewer digits."""
        if parsed.lines:
            cells = pd.DataFrame(np.array([line.values for line in parsed.lines.values()]))
            for row, mark in zip(list(parsed.lines), fingerprints(cells).tolist(), strict=True):
                if mark in self._echoes:
                    parsed.rejected.append((parsed.lines.pop(row).text, COPIES_REAL))
        return parsed

    @cached_property
    def _echoes(self) -> set[int]:
        if Validator(self.table).has_few_distinct_rows(sum(self.job.wanted.values())):
            return set()  # new rows may have to repeat real ones
        examples = self.table.cells.to_numpy()[self.planner.examples.positions]
        return set(fingerprints(pd.DataFrame(self.planner.notation.as_shown(examples))).tolist())
