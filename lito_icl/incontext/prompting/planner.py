"""Packing a question into as few prompts as the context window allows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from lito_icl.backend import Job
from lito_icl.incontext.client.servers import Server
from lito_icl.incontext.messages import Prompt, Question
from lito_icl.incontext.prompting.examples import Examples
from lito_icl.incontext.prompting.focus import Focuses
from lito_icl.incontext.prompting.guide import ReplySchemas, expected_points
from lito_icl.incontext.prompting.notation import Notation
from lito_icl.incontext.prompting.templates import Templates
from lito_icl.incontext.prompting.window import Window
from lito_icl.incontext.settings import Settings
from lito_icl.table import Table

DETAILS = 0.25  # the most of the context that summaries and relations may take
WORTHWHILE = 1 / 3  # the least reply that is worth its prompt, as a share of it
FOCUS = "x " * 40  # stands for any focus, when batches are sized
PAPER_MAJORITY, PAPER_MINORITY, PAPER_SHOTS, PAPER_NEW_ROWS = 100, 17, 17, 40


class Planner(Window):
    def __init__(
        self,
        settings: Settings,
        table: Table,
        job: Job,
        server: Server,
        count: Callable[[str], int],
    ) -> None:
        super().__init__(settings, server, count)
        self.table = table
        self.notation = notation = Notation(table, private=settings.max_real_rows == 0)
        self._paper, self._most_rows = settings.style == "paper", settings.rows_per_request
        per_class = PAPER_MAJORITY if self._paper else settings.examples_per_class
        self.examples = Examples(table, job, notation, per_class, settings.max_real_rows)
        self._per_class = per_class if self._paper else min(per_class, self.examples.balanced_count)
        self._templates = Templates(settings, table, job, notation)
        self._detail_tokens = count(self._templates.details)
        self._focuses = None if job.teaches else Focuses(table, job, notation)
        as_json, weak = settings.reply_format == "json", server.reply_format == "json"
        self._schemas = ReplySchemas(table, job, notation, weak) if as_json else None
        self._name_tokens = np.array([count(f",{name}") for name in notation.header])
        sample = np.array([row for rows in self.examples.texts for row in rows[:20]], object)
        if notation.private:  # they are only counted
            sample = notation.spell(np.column_stack([table.cells[:40], table.labels[:40]]))
        self._value_tokens = np.array([count("," + ",".join(c)) / len(c) for c in sample.T])

    @property
    def row_tokens(self) -> float:
        return float(self._value_tokens.sum())

    def plan(self, question: Question, rng: np.random.Generator) -> Iterator[Prompt]:
        turn = int(rng.integers(2**16))
        for batch in self._batches(question, turn):
            start = 0
            while start < len(batch):
                part = batch.part(start, start + self.rows_per_request(batch.task))
                ids, firsts = self.notation.row_ids(len(part), rng), self.examples.first_asked(part)
                prompt = self.fit(part, ids, turn, firsts)
                yield replace(prompt, seed=int(rng.integers(2**31)))
                start, turn = start + len(prompt.question), turn + 1

    def worthwhile(self, label: int, n: int) -> int:
        """The new rows to ask for when `n` are needed, so that top-ups are few."""
        if self._paper:
            return n
        prompt = self._full_batch(label)
        share = min(1, WORTHWHILE * prompt.tokens / prompt.expected_reply_tokens)
        return max(n, math.ceil(share * len(prompt.question)))

    def rows_per_request(self, task: str) -> int:
        if self._paper:
            return PAPER_NEW_ROWS if task == "generate" else 1
        return self._most_rows

    def fit(
        self,
        question: Question,
        ids: list[str],
        turn: int | None,
        firsts: list[np.ndarray] | None = None,
    ) -> Prompt:
        """The prompt for as many of the question's first rows as fit.

        `firsts`, from `Examples.first_asked`, keeps the rows asked about out of the examples.
        """
        if firsts:
            most = self.examples.most_asked(firsts, self._example_counts(question, self._per_class))
            question = question.part(0, int(min(most, len(question))))
        texts = np.where(question.mask, "?", self.notation.spell(question.rows.to_numpy())).tolist()

        def prompt(per_class: int, n: int) -> Prompt:
            counts, hidden = (
                self._example_counts(question, per_class),
                [f < n for f in firsts or ()],
            )
            examples = self.examples.pick(counts, turn, hidden)
            return self._prompt(question.part(0, n), ids[:n], texts[:n], examples)

        return self._fullest(prompt, self._per_class, len(question))

    def _batches(self, question: Question, turn: int) -> list[Question]:
        """New rows are asked for in equal batches, each with its focus."""
        plain = question.task != "generate" or question.focus or self._paper
        if plain or question.label is None or self._focuses is None:
            return [question]
        count = math.ceil(len(question) / len(self._full_batch(question.label).question))
        edges = pairwise(len(question) * i // max(1, count) for i in range(count + 1))
        focuses = self._focuses.for_batches(question.label, count, turn)
        return [
            replace(question.part(*edge), focus=focus)
            for edge, focus in zip(edges, focuses, strict=True)
        ]

    def _full_batch(self, label: int) -> Prompt:
        question = Question.for_new_rows(self._most_rows, self.table.schema.names, label)
        return self.fit(replace(question, focus=FOCUS), [""] * len(question), turn=0)

    def _prompt(
        self,
        question: Question,
        ids: list[str],
        texts: list[list[str]],
        examples: list[list[list[str]]],
    ) -> Prompt:
        rows = [{"id": row_id, "cells": row} for row_id, row in zip(ids, texts, strict=True)]
        roomy = self.margin * self._detail_tokens <= DETAILS * self.context
        parts = self._templates.render(question, examples, rows, roomy or self.notation.private)
        schema = self._schemas.for_question(question, ids) if self._schemas else None
        # A reply may repeat the header.
        header = self._name_tokens.sum() if question.mask.any() and not schema else 0
        shown, expected = sum(map(len, examples)), self._expected_reply(question)
        return self._sized(question, ids, parts, schema, shown, expected, header)

    def _example_counts(self, question: Question, per_class: int) -> list[int]:
        classes = len(self.examples.pools)
        if not self._paper:
            return [per_class] * classes
        if question.label is None:
            return [min(per_class, math.ceil(PAPER_SHOTS / classes))] * classes
        counts = [math.ceil(per_class / (classes - 1))] * classes
        counts[question.label] = min(per_class, PAPER_MINORITY)
        return counts

    def _expected_reply(self, question: Question) -> float:
        names, values, n = self._name_tokens, self._value_tokens, len(question)
        if question.task == "importance":
            return float((names[:-1] + 3).sum())
        if question.task == "effects":
            point = names[:-1].mean() + (20 if self._schemas else 8)
            return float(expected_points(len(names) - 1) * point)
        if self._paper and question.task == "impute":
            return float(names.sum() + values.sum())
        if self._schemas:
            values = values + names + 4
        written = float((question.mask @ values[:-1]).sum())
        if question.task == "generate":
            return written + n * values[-1]
        row_id = 8 if self._schemas else 3
        if question.task == "impute":
            return written + n * row_id
        return n * (row_id + values[-1] + (8 if self._schemas else 2))

    def _explain(self, least: Prompt) -> str:
        costs = self._value_tokens[:-1] + self._name_tokens[:-1]
        costliest = [self.table.schema.names[i] for i in np.argsort(-costs, kind="stable")[:5]]
        shown = (
            f"one example of each of {least.examples} classes" if least.examples else "summaries"
        )
        return (
            f"This table does not fit a context of {self.context:,} tokens. The smallest "
            f"{least.question.task} request, with {shown}, "
            f"needs {least.size:,}: {least.size - least.max_reply_tokens:,} for the prompt and "
            f"{least.max_reply_tokens:,} for the reply. Raise context_tokens if the model has "
            f"more, or leave out some of the {len(costs):,} columns; the longest are {costliest}."
        )
