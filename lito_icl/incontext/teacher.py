"""Asking a chat model for a lesson: two questions a class, whatever the table's length."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lito_icl.backend import Job, Usage
from lito_icl.backend.teaching import Effect, Teaching
from lito_icl.errors import BackendError
from lito_icl.incontext.estimate import Estimate, estimate_prompts, sample_question
from lito_icl.incontext.messages import Prompt, Question
from lito_icl.incontext.model import ChatModel
from lito_icl.incontext.parsing.effects import SIGNS
from lito_icl.incontext.settings import Settings
from lito_icl.table import Table

FEWEST_ROWS, MOST_ROWS, ROWS_TOKENS = 8, 40, 4500  # of a class; wide tables get fewer rows
ROWS_PER_EXAMPLE = 4


class ChatTeacher:
    """Effects are asked for without a real row, and rows with a few."""

    def __init__(self, settings: Settings, table: Table, job: Job, connect: bool = False) -> None:
        self.table, self.job = table, job
        blind = ChatModel(replace(settings, max_real_rows=0), table, job, connect)
        self.n = int(np.clip(ROWS_TOKENS // blind.planner.row_tokens, FEWEST_ROWS, MOST_ROWS))
        few = min(settings.examples_per_class, self.n // ROWS_PER_EXAMPLE)
        writer = ChatModel(replace(settings, examples_per_class=few), table, job, connect)
        self.models = {"effects": blind, "generate": writer}

    def question(self, task: str, label: int) -> Question:
        return sample_question(self.models[task], task, label, self.n, self.job.seed)

    def prompts(self, task: str) -> list[Prompt]:
        planner, seed = self.models[task].planner, self.job.seed
        questions = (self.question(task, label) for label in self.job.wanted)
        return [p for q in questions for p in planner.plan(q, np.random.default_rng(seed))]

    def estimate(self) -> Estimate:
        prompts = [prompt for task in self.models for prompt in self.prompts(task)]
        sent = sum(prompt.tokens for prompt in prompts)
        written = sum(prompt.expected_reply_tokens for prompt in prompts)
        return estimate_prompts(self.models["generate"], len(prompts), sent, written)

    def teach(self) -> Teaching:
        try:
            points, rows = self._ask("effects"), self._ask("generate")
        except BackendError as error:
            error.usage = self._usage()
            raise
        names, rows = self.table.schema.names, {c: own.head(self.n) for c, own in rows.items()}
        return Teaching(
            tuple(e for label, own in points.items() for e in as_effects(own, names, label)),
            pd.concat(rows.values(), ignore_index=True),
            np.repeat(list(rows), [len(own) for own in rows.values()]),
            self.models["generate"].shareable,
            self._usage(),
        )

    def _ask(self, task: str) -> dict[int, pd.DataFrame]:
        model, answers = self.models[task], {}
        exchanges = model.converse(self.prompts(task), np.random.default_rng(self.job.seed))
        for label in self.job.wanted:
            own = [exchange for exchange in exchanges if exchange.prompt.question.label == label]
            answers[label] = model.frame(self.question(task, label), own)
            if answers[label].empty:
                reasons = {reason for _, reply, parsed in own for reason in parsed.lost(1, reply)}
                raise BackendError(
                    f"The teacher gave no usable {'rows' if task == 'generate' else task} for "
                    f"class {self.table.schema.label.levels[label]!r} "
                    f"({', '.join(sorted(reasons))}). Try reply_format='json' or a stronger "
                    "model. Another random_state asks anew, and not from the cache."
                )
        return answers

    def _usage(self) -> Usage:
        return sum((model.transport.take_usage() for model in self.models.values()), Usage())


def as_effects(points: pd.DataFrame, names: list[str], label: int) -> list[Effect]:
    """`points` as the parser gives them. A value that is given twice gets its mean."""
    effects = []
    for key, own in points.groupby(["column", "sign", "other"], sort=False):
        a, sign, b = map(int, key)
        curve = own.groupby("value", dropna=False)["effect"].mean()
        term = names[a] if sign < 0 else (SIGNS[sign], names[a], names[b])
        effects.append(Effect(label, term, tuple(curve.index.tolist()), tuple(curve.tolist())))
    return effects
