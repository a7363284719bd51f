"""What a job would send and cost, worked out without sending anything."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lito_icl.incontext.conversation import Conversation
from lito_icl.incontext.messages import Prompt, Question, Reply
from lito_icl.incontext.model import ChatModel
from lito_icl.incontext.prompting.guide import nameable_levels
from lito_icl.incontext.prompting.summary import FEWEST_ROWS, FEWEST_SHARING, has_levels
from lito_icl.table import Category

VALID, AUTHENTICATED = 0.9, 0.6  # assumed shares of drafts
ROUNDS = 2  # assumed for a borderline draft


@dataclass(frozen=True)
class Estimate:
    """A job's size before it runs, without the savings of any cache.

    Attributes
    ----------
    host, model : str
        Where the requests would go.
    requests, prompt_tokens, completion_tokens, tokens : int
        Expected totals.
    cost : float
        In US dollars; NaN where the model's prices are unknown.
    columns : list of str
        The columns that would be sent, the label last.
    real_rows : int
        The most real rows that can be sent, whole or in part.
    acceptance : float
        The share of drafts assumed to be accepted. Half that share would double the totals.
    max_total_tokens : int
        The cap, above which the job is refused.
    text : str or None
        The column of free text that would be sent, if this is a job of writing texts.
    """

    host: str
    model: str
    requests: int
    prompt_tokens: int
    completion_tokens: int
    cost: float
    columns: list[str]
    real_rows: int
    acceptance: float
    max_total_tokens: int
    text: str | None = None

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __str__(self) -> str:
        if not self.requests:
            return f"No rows are needed, so nothing would be sent to {self.host}."
        cost = "at unknown prices (set prices)" if math.isnan(self.cost) else f"${self.cost:,.3f}"
        sent = f"up to {self.real_rows:,} real rows, and the names, ranges and summaries"
        if self.text:
            sent = f"up to {self.real_rows:,} real rows, and the names and lengths"
        if not self.real_rows:
            sent = "no real row, extreme or rare value, only the names and coarse summaries"
        assumed = f", if {self.acceptance:.0%} of drafts are accepted" * (self.acceptance < 1)
        lines = [
            f"About {self.requests:,} requests to {self.model} and {self.tokens:,} tokens "
            f"({self.prompt_tokens:,} in, {self.completion_tokens:,} out), {cost}{assumed}.",
            f"{self.host} would get {sent} of these columns: {', '.join(self.columns)}.",
        ]
        if self.text and self.real_rows:
            lines.append(
                f"That includes the free text in {self.text!r}, word for word. Free text often "
                "holds names and other personal details."
            )
        if self.tokens > self.max_total_tokens:
            lines.append(
                f"That is over max_total_tokens={self.max_total_tokens:,}, so the job is refused. "
                "Raise the cap or ask for fewer rows."
            )
        return "\n".join(lines)


def estimate_job(model: ChatModel) -> Estimate:
    """Raises a ValueError if a prompt cannot be rendered or cannot fit."""
    job = model.job
    acceptance = VALID * (AUTHENTICATED if job.authenticates or model.table.schema.texts else 1)
    drafts = math.ceil(sum(n + math.sqrt(n) for n in job.wanted.values()) / acceptance)
    attempts = drafts * (min(job.rounds, ROUNDS) if job.imputes and job.authenticates else 1)
    # Borderline also asks about the untouched source of each row that fails at first.
    untouched = min(drafts, len(model.shareable)) * job.imputes * (job.rounds > 1)
    checked = math.ceil((attempts * VALID + untouched) * job.authenticates)
    if drafts and job.generates:
        _check_levels(model)
    least = [model.planner.worthwhile(label, 1) for label in job.wanted if job.generates]
    rows_by_task = {
        "generate": max(attempts, sum(least)) * job.generates,
        "impute": attempts * job.imputes,
        "authenticate": checked + len(model.controls(checked, seed=0)[0]),
        "importance": bool(drafts) * job.ranks,
    }
    requests = prompt_tokens = completion_tokens = 0
    for task, rows in rows_by_task.items():
        if rows:
            prompt = _typical_prompt(model, task, math.ceil(rows))
            share = rows / len(prompt.question)
            # A last request that is not full still carries the whole preamble.
            spare = (math.ceil(share) - share) * _preamble_tokens(model, prompt)
            requests += math.ceil(share)
            prompt_tokens += math.ceil(share * prompt.tokens + spare)
            completion_tokens += math.ceil(share * prompt.expected_reply_tokens)
    return estimate_prompts(model, requests, prompt_tokens, completion_tokens, acceptance)


def estimate_prompts(
    model: Conversation,
    requests: int,
    prompt_tokens: int,
    completion_tokens: int,
    acceptance: float = 1,
) -> Estimate:
    total = Reply(prompt_tokens=prompt_tokens, completion_tokens=completion_tokens)
    return Estimate(
        host=model.endpoint.host,
        model=model.settings.model,
        requests=requests,
        prompt_tokens=prompt_tokens,
        completion_tokens=completion_tokens,
        cost=model.endpoint.cost(total, requests) if requests else 0.0,
        columns=model.columns if requests else [],
        real_rows=len(model.shareable) if requests else 0,
        acceptance=acceptance,
        max_total_tokens=model.settings.max_total_tokens,
    )


def sample_question(model: ChatModel, task: str, label: int, n: int, seed: int) -> Question:
    """A question as a run would ask it, about up to `n` of the real rows that may be sent."""
    table, rng = model.table, np.random.default_rng(seed)
    if task == "generate":
        return Question.for_new_rows(n, table.schema.names, label)
    if task == "effects":
        return replace(Question.about(task, table.cells.head(1) * np.nan), label=label)
    if not len(model.shareable):
        return Question.about(task, table.cells.head(1 if task == "importance" else n) * np.nan)
    positions = rng.permutation(model.shareable)
    if task == "impute":
        rows = table.cells.iloc[positions[table.labels[positions] != label][:n]]
        mask = rng.random(rows.shape).argsort(axis=1) < model.job.step
        return Question(task, rows, mask, label)
    return Question.about(task, table.cells.iloc[positions[: 1 if task == "importance" else n]])


def _check_levels(model: ChatModel) -> None:
    notation, cells = model.planner.notation, model.table.cells.to_numpy()
    if unknown := [
        column.name
        for i, column in enumerate(model.table.schema.columns)
        if has_levels(column) and not len(nameable_levels(notation, i, cells[:, i]))
    ]:
        raise ValueError(
            f"With max_real_rows=0 a value is named only if {FEWEST_SHARING} rows share it, in a "
            f"table of {FEWEST_ROWS} or more. That leaves none for {unknown}. "
            "Set their kind to 'ignore'."
        )


def _preamble_tokens(model: ChatModel, prompt: Prompt) -> int:
    return model.planner.fit(prompt.question.part(0, 1), prompt.ids[:1], turn=0).tokens


def _typical_prompt(model: ChatModel, task: str, rows: int) -> Prompt:
    planner, rng = model.planner, np.random.default_rng(0)
    n = min(rows, planner.rows_per_request(task))
    some = sample_question(model, task, next(iter(model.job.wanted)), n, seed=0)
    if task == "authenticate" and not len(model.shareable):  # they are only counted
        some = Question.about(task, model.table.cells.head(n))
    repeated = np.arange(n) % len(some)
    question = Question(task, some.rows.iloc[repeated], some.mask[repeated], some.label)
    longest = question.rows.head(1).copy()
    for i, column in enumerate(model.table.schema.columns):
        if isinstance(column, Category):
            longest.iloc[0, i] = np.argmax([len(text) for text in column.texts])
    ids = planner.notation.row_ids(n, rng)
    # The worst case must fit as well, or the run would fail after it has begun to pay.
    planner.fit(Question(task, longest, question.mask[:1], question.label), ids[:1], turn=None)
    return planner.fit(question, ids, turn=0)
