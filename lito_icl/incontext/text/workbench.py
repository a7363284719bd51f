"""Looking at the prompts that write and tag texts, and trying them."""

import secrets
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from lito_icl.backend import Job
from lito_icl.backend.writing import Corpus
from lito_icl.incontext.backend import OpenAIBackend
from lito_icl.incontext.display import Rendered, Trial
from lito_icl.incontext.messages import TEXT_TASKS, Prompt
from lito_icl.incontext.settings import Overrides
from lito_icl.incontext.text.writer import ChatWriter, to_tag, to_write
from lito_icl.table.schema import find_name


class TextWorkbench:
    """`render` and `send` as in `Workbench`, for the tasks "write" and "tag"."""

    def __init__(self, corpus: Corpus, backend: OpenAIBackend, job: Job) -> None:
        self.corpus, self.backend, self._job = corpus, backend, job

    def render(
        self,
        task: str = "write",
        label: object = None,
        n: int | None = None,
        templates: Overrides = None,
    ) -> Rendered:
        writer, prompt = self._plan(task, label, n, templates)
        return Rendered.of(prompt, writer.planner.context)

    def send(
        self,
        task: str = "write",
        label: object = None,
        n: int | None = None,
        templates: Overrides = None,
        fresh: bool = False,
    ) -> Trial:
        """The rows are the new texts, or real texts with their labels and the tags they got."""
        writer, prompt = self._plan(task, label, n, templates)
        if fresh:
            prompt = replace(prompt, seed=secrets.randbits(31))
        exchanges = writer.converse([prompt], np.random.default_rng(self._job.seed))
        rows, names = writer.frame(prompt.question, exchanges), np.array(self.corpus.names)
        if task == "tag":
            truth = [names[self.corpus.labels[row]].tolist() for row in rows.index]
            tags = [names[row].tolist() for row in rows.to_numpy(bool)]
            rows = prompt.question.rows.loc[rows.index, ["text"]].assign(truth=truth, tags=tags)
        return Trial.of(exchanges, writer, rows)

    def _plan(
        self, task: str, label: object, n: int | None, templates: Overrides
    ) -> tuple[ChatWriter, Prompt]:
        task, corpus = find_name(task, TEXT_TASKS, "task"), self.corpus
        rng, counts = np.random.default_rng(self._job.seed), corpus.labels[corpus.words > 0].sum(0)
        position = int(np.where(counts, counts, np.inf).argmin())
        if label is not None:
            position = corpus.names.index(find_name(label, corpus.names, "label"))
        n = self.backend.rows_per_request if n is None else n
        if not isinstance(n, int | np.integer) or n < 1:
            raise ValueError(f"n must be a number of texts, not {n!r}.")
        backend = clone(self.backend)
        backend.templates = backend.templates if templates is None else templates
        job = replace(self._job, wanted=self._job.wanted | {position: n})
        writer = backend.prepare_writer(corpus, job)
        n = min(n, backend.rows_per_request)
        if task == "write":
            if backend.max_real_rows and corpus.columns:  # these briefs hold real rows' cells
                may_go = np.isin(np.arange(len(corpus.texts)), writer.shareable)
                corpus = replace(corpus, labels=corpus.labels & may_go[:, None])
            question = to_write(corpus.briefs({position: n}, rng))
        elif len(rows := rng.permutation(writer.planner.examples.not_shown_to_tag())[:n]):
            real = {"text": corpus.texts, "cells": corpus.cells}
            question = to_tag(pd.DataFrame(real).iloc[rows], self._job.seed)
        else:
            raise ValueError("No real text that may be sent is left to ask about.")
        return writer, next(writer.planner.plan(question, rng))
