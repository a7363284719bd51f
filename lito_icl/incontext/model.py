"""The backend protocol, answered by a chat model."""

import math
from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lito_icl.backend import Answer, Job
from lito_icl.errors import warn
from lito_icl.incontext.controls import choose_controls
from lito_icl.incontext.conversation import Conversation, Exchange
from lito_icl.incontext.messages import Prompt, Question, Reply
from lito_icl.incontext.parsing.effects import POINT, parse_effects
from lito_icl.incontext.parsing.predictions import parse_predictions
from lito_icl.incontext.parsing.rows import Parsed, parse_imputations, parse_new_rows, parse_ranking
from lito_icl.incontext.prompting.planner import Planner
from lito_icl.incontext.prompting.summary import common_values
from lito_icl.incontext.settings import Settings
from lito_icl.table import Table, Validator
from lito_icl.table.validation import COPIES_REAL, fingerprints


class ChatModel(Conversation):
    planner: Planner
    patience = 20

    def __init__(self, settings: Settings, table: Table, job: Job, connect: bool = False) -> None:
        super().__init__(settings, job, connect)
        self.table, self.columns = table, [*table.schema.names, table.schema.label.name]
        self.planner = Planner(self.settings, table, job, self.server, self.count)
        self.shareable = self.planner.examples.shareable
        self._ranking: np.ndarray | None = None
        self._written: list[np.ndarray] = []  # rows that the server wrote, of a private table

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
        if self.planner.notation.private:
            question = replace(question, rows=self._concealed(question.rows))
        return super().ask(question, seed)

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
