"""How the workbench's results look in a terminal and in a notebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, Self

import pandas as pd

from lito_icl.backend import Usage
from lito_icl.incontext.conversation import Conversation, Exchange
from lito_icl.incontext.messages import Prompt
from lito_icl.table.native import to_pandas

BOX = "white-space:pre-wrap;max-height:24em;overflow:auto;padding:.5em;border:1px solid #8886"


@dataclass(frozen=True, repr=False)
class Rendered:
    """A prompt exactly as it would be sent, and its sizes in tokens.

    Attributes
    ----------
    task, text : str
    rows, examples : int
        The rows asked for or about, and the real rows shown.
    tokens, prefix_tokens : int
        Of the whole prompt, and of the start that it shares with others.
    max_reply_tokens, context_tokens : int
    reply_schema : dict or None
        The JSON schema that goes with it.
    """

    task: str
    text: str
    rows: int
    examples: int
    tokens: int
    prefix_tokens: int
    max_reply_tokens: int
    context_tokens: int
    reply_schema: dict | None

    @classmethod
    def of(cls, prompt: Prompt, context_tokens: int) -> Self:
        return cls(
            prompt.question.task, prompt.text, len(prompt.question), prompt.examples, prompt.tokens,
            prompt.prefix_tokens, prompt.max_reply_tokens, context_tokens, prompt.reply_schema,
        )  # fmt: skip

    @property
    def summary(self) -> str:
        return (
            f"{self.task}: {self.rows} rows, {self.examples} examples; {self.tokens:,} tokens "
            f"({self.prefix_tokens:,} in the shared prefix) and up to {self.max_reply_tokens:,} "
            f"for the reply, in a context of {self.context_tokens:,}"
        )

    def __repr__(self) -> str:
        return f"{self.text}\n\n[{self.summary}]"

    def _repr_html_(self) -> str:
        return _section(self.summary, _verbatim(self.text))


@dataclass(frozen=True, repr=False)
class Trial:
    """One request and what came of it.

    Attributes
    ----------
    prompt : Rendered
    reply : str
        As the model wrote it.
    cached : bool
        Whether the reply came from the cache, at no cost.
    rows : DataFrame
        The valid rows, the predictions beside the true classes, or the ranking of the columns.
    rejected : DataFrame
        Each rejected line and the reason.
    usage : Usage
    """

    prompt: Rendered
    reply: str
    cached: bool
    rows: pd.DataFrame
    rejected: pd.DataFrame
    usage: Usage

    @classmethod
    def of(
        cls,
        exchanges: list[Exchange],
        model: Conversation,
        rows: Any,
        invalid: Sequence[tuple[str, str]] = (),
    ) -> Self:
        rejected = [pair for exchange in exchanges for pair in exchange.parsed.rejected]
        for _, reply, parsed in exchanges:
            if not parsed.lines and not parsed.rejected:
                rejected += [(reply.text, reason) for reason in parsed.lost(1, reply)]
        return cls(
            Rendered.of(exchanges[0].prompt, model.planner.context),
            "\n".join(exchange.reply.text for exchange in exchanges),
            all(exchange.reply.cached for exchange in exchanges),
            rows,
            pd.DataFrame([*rejected, *invalid], columns=["text", "reason"]),
            model.transport.take_usage(),
        )

    @property
    def _origin(self) -> str:
        if self.cached:
            return "Reply (from the cache; fresh=True draws another)"
        return f"Reply (fresh, {self.usage.tokens:,} tokens)"

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {
            f"{len(self.rows)} good": to_pandas(self.rows)[0],
            f"{len(self.rejected)} rejected": self.rejected,
        }

    def __repr__(self) -> str:
        tables = [
            f"{title}:\n{table.to_string()}" if len(table) else title
            for title, table in self._tables().items()
        ]
        return "\n\n".join([self.prompt.summary, f"{self._origin}:\n{self.reply}", *tables])

    def _repr_html_(self) -> str:
        tables = [
            _section(title, table.to_html(max_rows=60) if len(table) else "")
            for title, table in self._tables().items()
        ]
        prompt = _section(self.prompt.summary, _verbatim(self.prompt.text), unfolded=False)
        return "".join([prompt, _section(self._origin, _verbatim(self.reply)), *tables])


def _verbatim(text: str) -> str:
    return f'<pre style="{BOX}">{escape(text)}</pre>'


def _section(title: str, body: str, unfolded: bool = True) -> str:
    # The classes keep a notebook from typesetting text between dollar signs.
    return (
        f'<details class="tex2jax_ignore mathjax_ignore"{" open" * unfolded}>'
        f"<summary><b>{escape(title)}</b></summary>{body}</details>"
    )
