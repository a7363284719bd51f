"""Packing briefs, or drafts to tag, into as few prompts as the context window allows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lito_icl.backend import Job
from lito_icl.backend.writing import Cells, Corpus
from lito_icl.incontext.client.servers import Server
from lito_icl.incontext.messages import Prompt, Question
from lito_icl.incontext.prompting.guide import strict_object
from lito_icl.incontext.prompting.notation import escape, quote
from lito_icl.incontext.prompting.summary import percent
from lito_icl.incontext.prompting.templates import Renderer, by_name
from lito_icl.incontext.prompting.window import Window
from lito_icl.incontext.settings import Settings
from lito_icl.incontext.text.examples import TextExamples

EXAMPLE_CHARACTERS = 3000
LINE_TOKENS = 6  # a reply's id, quotes and line break
SPARE = 0.5  # of the expected reply, since a model keeps to a length only roughly
SAMPLED_TEXTS = 200  # that tell the tokens in a word


class TextPlanner(Window):
    def __init__(
        self,
        settings: Settings,
        corpus: Corpus,
        job: Job,
        server: Server,
        count: Callable[[str], int],
    ) -> None:
        super().__init__(settings, server, count)
        self._settings, self._corpus, self._renderer = settings, corpus, Renderer(settings)
        self.examples = TextExamples(
            corpus, list(job.wanted), settings.examples_per_class, settings.max_real_rows, job.seed
        )
        self._names = [quote(name) for name in corpus.names]
        self._variables = _variables(settings, corpus)
        some = np.flatnonzero(corpus.words)
        some = some[:: math.ceil(len(some) / SAMPLED_TEXTS)]
        written = sum(count(escape(corpus.texts[row])) for row in some)
        self._word_tokens = written / corpus.words[some].sum()
        name_tokens = np.array([count(f",{name}") for name in self._names])
        self._tag_tokens = float((corpus.labels @ name_tokens).mean() + name_tokens.mean())

    def plan(self, question: Question, rng: np.random.Generator) -> Iterator[Prompt]:
        """Each label is written in requests of its own."""
        batches = [question]
        if question.task == "write":
            by_label = question.rows.groupby("label", sort=False).indices.items()
            batches = [
                Question("write", question.rows.iloc[rows], question.mask[rows], label)
                for label, rows in by_label
            ]
        turn, most = int(rng.integers(2**16)), self._settings.rows_per_request
        for batch in batches:
            start = 0
            while left := len(batch) - start:
                part = batch.part(start, start + math.ceil(left / math.ceil(left / most)))
                ids = [f"r{number}" for number in 100 + rng.permutation(900)[: len(part)]]
                sized = partial(self._prompt, part, ids, turn)
                prompt = self._fullest(sized, self._settings.examples_per_class, len(part))
                yield replace(prompt, seed=int(rng.integers(2**31)))
                start, turn = start + len(prompt.question), turn + 1

    def _prompt(self, whole: Question, ids: list[str], turn: int, shown: int, n: int) -> Prompt:
        question, ids = whole.part(0, n), ids[:n]
        asked = zip(ids, question.rows.to_dict("records"), strict=True)
        variables = self._variables | {"rows": [{"id": i} | self._spell(**r) for i, r in asked]}
        answer: dict[str, Any] = {"type": "string"}
        if question.label is None:
            examples, expected = self.examples.to_tag(shown), n * self._tag_tokens
            answer["enum"] = self._corpus.names
            answer = answer if self._corpus.exclusive else {"type": "array", "items": answer}
        else:
            examples = self.examples.to_write(question.label, shown, turn)
            expected = question.rows["words"].sum() * self._word_tokens
            variables["target"] = self._names[question.label]
        variables |= {kind: list(map(self._example, rows)) for kind, rows in examples.items()}
        parts = self._renderer.render(question.task, variables | {"n": n})
        schema = None
        if self._settings.reply_format == "json":
            schema = strict_object({i: {"$ref": "#/$defs/v"} for i in ids})
            schema |= {"$defs": {"v": answer}}
        count, expected = sum(map(len, examples.values())), expected + n * LINE_TOKENS
        return self._sized(question, ids, parts, schema, count, expected, SPARE * expected)

    def _example(self, row: int) -> dict[str, Any]:
        corpus, text = self._corpus, self._corpus.texts[row]
        text = text[:EXAMPLE_CHARACTERS] + "…" * (len(text) > EXAMPLE_CHARACTERS)
        return self._spell(corpus.cells[row], text, np.flatnonzero(corpus.labels[row]))

    def _spell(
        self, cells: Cells, text: str = "", labels: Any = (), words: int = 0, label: int = 0
    ) -> dict[str, Any]:
        return {
            "cells": [quote(cell[:EXAMPLE_CHARACTERS]) if cell else "" for cell in cells],
            "text": f'"{escape(text)}"',
            "labels": [self._names[position] for position in labels],
            "words": words,
        }

    def _explain(self, least: Prompt) -> str:
        return (
            f"These texts do not fit a context of {self.context:,} tokens. The smallest "
            f"{least.question.task} request, with {least.examples} of them as examples, needs "
            f"{least.size:,}. Raise context_tokens if the model has more, or shorten the texts."
        )


def _variables(settings: Settings, corpus: Corpus) -> dict[str, Any]:
    known = [*corpus.header, corpus.name, corpus.label_name]
    notes = by_name(settings.column_descriptions, known, "column_descriptions")
    meanings = by_name(settings.class_descriptions, corpus.names, "class_descriptions")
    shares = zip(corpus.names, corpus.labels.mean(axis=0), strict=True)
    return {
        "classes": [
            {"name": quote(name), "description": meanings.get(name), "share": percent(share)}
            for name, share in shares
        ],
        "columns": [{"name": quote(c), "description": notes.get(c)} for c in corpus.columns],
        "name": quote(corpus.name),
        "text_description": notes.get(corpus.name),
        "label": quote(corpus.label_name),
        "label_description": notes.get(corpus.label_name),
        "exclusive": corpus.exclusive,
    }
