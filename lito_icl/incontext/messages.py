"""What passes between the parts: a question, the prompt that asks it, and the server's reply."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

TASKS = ("generate", "impute", "authenticate", "importance", "effects")
TEXT_TASKS = ("write", "tag")
REASONING = re.compile(r"\A\s*<think>(?!,).*?(?:</think>|\Z)", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Question:
    """A task for some rows. `mask` marks the cells that the model is to write."""

    task: str
    rows: pd.DataFrame
    mask: np.ndarray
    label: int | None = None
    focus: str | None = None  # the part of the class that new rows are to come from

    @classmethod
    def about(cls, task: str, rows: pd.DataFrame) -> "Question":
        return cls(task, rows, np.zeros(rows.shape, bool))

    @classmethod
    def for_new_rows(cls, n: int, names: list[str], label: int) -> "Question":
        rows = pd.DataFrame(np.nan, index=range(n), columns=names)
        return cls("generate", rows, np.ones(rows.shape, bool), label)

    @property
    def is_open(self) -> bool:
        """Whether the answers are a list of their own, and not one for each row."""
        return self.task in ("generate", "effects")

    def __len__(self) -> int:
        return len(self.rows)

    def part(self, start: int, stop: int) -> "Question":
        return replace(self, rows=self.rows.iloc[start:stop], mask=self.mask[start:stop])


@dataclass(frozen=True, eq=False)
class Prompt:
    """One request: a single user message, whose `prefix` other requests share."""

    question: Question
    ids: list[str]
    prefix: str
    tail: str
    reply_schema: dict[str, Any] | None
    examples: int
    prefix_tokens: int
    text_tokens: int
    tokens: int  # of the text and the schema
    expected_reply_tokens: int
    max_reply_tokens: int
    size: int  # of the prompt and the longest reply, with a margin for the server's tokenizer
    reasoning_room: int = 0  # of `max_reply_tokens`
    seed: int = 0  # tells two draws of one text apart

    @property
    def text(self) -> str:
        return self.prefix + self.tail


@dataclass(frozen=True)
class Reply:
    text: str = ""
    cut: bool = False
    refused: bool = False
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    # For each token of `text`: itself, and the log probabilities of the likeliest in its place.
    logprobs: list[tuple[str, dict[str, float]]] = field(default_factory=list)
    service_tier: str | None = None
    cost: float | None = None  # as the server states it
    cached: bool = False

    @property
    def answer(self) -> str:
        return REASONING.sub("", self.text)

    def needs_room(self, prompt: Prompt) -> bool:
        """Whether reasoning, which the prompt left no room for, used up the reply."""
        spent = self.cut and self.reasoning_tokens > 0 and not self.answer.strip()
        return spent and not prompt.reasoning_room
