"""The context window: how much fits in a request, and what replies teach about that."""

import json
import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from lito_icl.incontext.client.servers import Server
from lito_icl.incontext.messages import Prompt, Question, Reply
from lito_icl.incontext.settings import Settings

MESSAGE_TOKENS = 8  # what a chat format wraps around one message
REPLY_SLACK, PREAMBLE_TOKENS = 1.25, 48
MOST_REPLY_TOKENS = 16_000
SHRINK = 0.75


class TooLargeError(ValueError):
    """Even the smallest prompt exceeds the context window."""


class Window(ABC):
    """Prompts depend only on the question, the seed and what `learn` was told before."""

    def __init__(self, settings: Settings, server: Server, count: Callable[[str], int]) -> None:
        self.count, self._count_prefix = count, lru_cache(maxsize=256)(count)
        self.context = settings.context_tokens or server.context_tokens
        self.margin = server.margin  # the server's tokens for each that is counted here
        self.reasoning_tokens = 0

    @abstractmethod
    def plan(self, question: Question, rng: np.random.Generator) -> Iterator[Prompt]: ...

    @abstractmethod
    def _explain(self, least: Prompt) -> str:
        """What to do about a smallest prompt that does not fit."""

    def learn(self, exchanges: list[tuple[Prompt, Reply | None]]) -> list[Prompt]:
        """Adapt to a whole round of replies, in any order. Returns the prompts to ask anew.

        None stands for a prompt that the server found too large.
        """
        again = [prompt for prompt, reply in exchanges if reply is None]
        answered = [(prompt, reply) for prompt, reply in exchanges if reply is not None]
        if again:
            self.context = int(SHRINK * min(prompt.size for prompt in again))
        for prompt, reply in answered:
            self.margin = max(self.margin, math.ceil(10 * reply.prompt_tokens / prompt.tokens) / 10)
        if not self.reasoning_tokens and any(reply.reasoning_tokens for _, reply in answered):
            self.reasoning_tokens = min(self.context // 4, MOST_REPLY_TOKENS)
            again += [p for p, r in answered if r.needs_room(p)]
        return again

    def _fullest(self, prompt: Callable[[int, int], Prompt], per_class: int, rows: int) -> Prompt:
        """The largest `prompt(per_class, rows)` that fits."""

        def fits(candidate: Prompt) -> bool:
            brief = candidate.max_reply_tokens - self.reasoning_tokens <= MOST_REPLY_TOKENS
            return candidate.size <= self.context and (brief or len(candidate.question) == 1)

        if fits(full := prompt(per_class, rows)):
            return full
        if not fits(least := prompt(1, 1)):
            raise TooLargeError(self._explain(least))
        # Further examples get half of the room that is left, and further rows the rest.
        halfway = (least.size + self.context) / 2
        examples = _largest(per_class, lambda k: prompt(k, 1).size <= halfway)
        return prompt(examples, _largest(rows, lambda n: fits(prompt(examples, n))))

    def _sized(
        self,
        question: Question,
        ids: list[str],
        parts: tuple[str, str],
        schema: dict[str, Any] | None,
        examples: int,
        expected: float,
        spare: float = 0,
    ) -> Prompt:
        """A prompt of a prefix and a tail, whose reply takes `expected` tokens or `spare` more."""
        prefix, tail = parts
        prefix_tokens = self._count_prefix(prefix)
        text_tokens = prefix_tokens + self.count(tail) + MESSAGE_TOKENS
        tokens = text_tokens + (self.count(json.dumps(schema)) if schema else 0)
        longest = REPLY_SLACK * expected + PREAMBLE_TOKENS + spare
        max_reply = math.ceil(self.margin * longest) + self.reasoning_tokens
        size = math.ceil(self.margin * tokens) + max_reply
        return Prompt(
            question, ids, prefix, tail, schema, examples, prefix_tokens, text_tokens, tokens,
            math.ceil(expected), max_reply, size, self.reasoning_tokens,
        )  # fmt: skip


def _largest(most: int, holds: Callable[[int], bool]) -> int:
    """The largest number up to `most` for which `holds`, which is true of 1."""
    return 1 + bisect_left(range(2, most + 1), True, key=lambda n: not holds(n))
