"""The writing protocol, answered by a chat model."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lito_icl.backend import Answer, Job
from lito_icl.backend.writing import Corpus
from lito_icl.incontext.conversation import Conversation, Exchange
from lito_icl.incontext.estimate import Estimate, estimate_prompts
from lito_icl.incontext.messages import Prompt, Question, Reply
from lito_icl.incontext.parsing.rows import Parsed
from lito_icl.incontext.settings import Settings
from lito_icl.incontext.text.parsing import parse_tags, parse_texts
from lito_icl.incontext.text.planner import TextPlanner

ESTIMATED_REQUESTS = 20  # of each label; a larger job is scaled up from these


class ChatWriter(Conversation):
    planner: TextPlanner

    def __init__(self, settings: Settings, corpus: Corpus, job: Job, connect: bool = False) -> None:
        super().__init__(settings, job, connect)
        self.corpus, self.columns = corpus, [*corpus.columns, corpus.name, corpus.label_name]
        self.planner = TextPlanner(self.settings, corpus, job, self.server, self.count)
        self.shareable = self.planner.examples.shareable

    def write(self, briefs: pd.DataFrame, seed: int) -> Answer:
        return self._answer(to_write(briefs), seed)

    def tag(self, drafts: pd.DataFrame, seed: int) -> Answer:
        return self._answer(to_tag(drafts, seed), seed)

    def frame(self, question: Question, exchanges: list[Exchange]) -> pd.DataFrame:
        columns: Any = ["text"] if question.task == "write" else range(len(self.corpus.names))
        found = {
            prompt.question.rows.index[row]: line.values
            for prompt, _, parsed in exchanges
            for row, line in parsed.lines.items()
        }
        return pd.DataFrame(list(found.values()), index=list(found), columns=columns)

    def estimate(self) -> Estimate:
        """Real texts stand in for the drafts to be tagged. They are only counted."""
        corpus, job, rng = self.corpus, self.job, np.random.default_rng(0)
        most = ESTIMATED_REQUESTS * self.settings.rows_per_request
        wanted = {label: min(n, most) for label, n in job.wanted.items()}
        wanted = {label: n for label, n in wanted.items() if len(corpus.members(label))}
        briefs = corpus.briefs(wanted, rng)
        rows = [row for label, n in wanted.items() for row in np.resize(corpus.members(label), n)]
        drafts = briefs.assign(text=[corpus.texts[row] for row in rows])
        questions = [to_write(briefs)] * job.generates + [to_tag(drafts, 0)] * job.authenticates
        prompts = [prompt for q in questions for prompt in self.planner.plan(q, rng)]
        sizes = [(1, prompt.tokens, prompt.expected_reply_tokens) for prompt in prompts]
        scale = sum(job.wanted.values()) / max(1, len(briefs))
        totals = np.ceil(scale * np.reshape(sizes, (-1, 3)).sum(axis=0)).astype(int).tolist()
        return replace(estimate_prompts(self, *totals), text=corpus.name)

    def _parse(self, prompt: Prompt, reply: Reply) -> Parsed:
        if prompt.question.task == "write":
            return parse_texts(reply, prompt.ids)
        return parse_tags(reply, prompt.ids, self.corpus.names, self.corpus.exclusive)


def to_write(briefs: pd.DataFrame) -> Question:
    return Question("write", briefs, np.ones((len(briefs), 1), bool))


def to_tag(drafts: pd.DataFrame, seed: int) -> Question:
    """Shuffled and without their briefs, so that nothing tells what a text was written for."""
    return Question.about("tag", drafts[["text", "cells"]].sample(frac=1, random_state=seed))
