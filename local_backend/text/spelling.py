"""Tokenising, once, every phrase "column is value," that a row can hold."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lito_icl.table import Category, Number


class Phrases(NamedTuple):
    """Each column's phrases in turn, then the one that starts a row.

    A phrase closes with an end token, which the model predicts but never reads.
    """

    tokens: np.ndarray  # of all phrases, joined
    lengths: np.ndarray
    columns: np.ndarray
    gauges: np.ndarray  # (columns, 4): two tokens that carry magnitudes in, and two out


class Speller:
    """Numbers the tokens that occur, and adds some that no text of the user's can be taken for.

    With `short_names`, all that stands between two values (", column is") is one added token.
    """

    def __init__(self, tokenizer: Any, short_names: bool) -> None:
        self._tokenizer, self._short_names = tokenizer, short_names
        self._numbers: dict[Hashable, int] = {}
        self.sources: list[list[int]] = []  # for each token, the pretrained ones it starts from

    def spell(self, columns: Sequence[Category | Number], cells: Sequence[np.ndarray]) -> Phrases:
        """The phrases for the given cells of each column."""
        by_column = [self._phrases(*pair) for pair in zip(columns, cells, strict=True)]
        by_column.append([[self._start()]])
        end = self._added("end", ",")
        phrases = [[*phrase, end] for column in by_column for phrase in column]
        return Phrases(
            np.array([token for phrase in phrases for token in phrase]),
            np.array([len(phrase) for phrase in phrases]),
            np.repeat(np.arange(len(by_column)), [len(column) for column in by_column]),
            np.array([self._gauges(column) for column in columns] + [[end] * 4]),
        )

    def _phrases(self, column: Category | Number, cells: np.ndarray) -> list[list[int]]:
        if self._short_names:
            name, comma = [self._added(("name", column.name), f" {column.name} is")], []
        else:
            name, comma = self._own([f" {column.name} is"])[0], [self._added("comma", ",")]
        texts = column.spell(cells)
        phrases, seen = [], Counter[tuple[int, ...]]()
        for text, value in zip(texts, self._own([f" {text}" for text in texts]), strict=True):
            if text is None:
                value = [self._added("missing", " missing")]
            twins = seen[tuple(value)]  # a tokenizer may fold case or accents
            seen[tuple(value)] += 1
            mark = [self._added(("twin", twins), f" {twins}")] if twins else []
            phrases.append(name + value + mark + comma)
        return phrases

    def _gauges(self, column: Category | Number) -> list[int]:
        high = self._added(("high", column.name), f" {column.name}")
        extreme = self._added(("extreme", column.name), " extreme")
        return [high, extreme, *(self._number((slope, column.name), []) for slope in (0, 1))]

    def _start(self) -> int:
        first = self._tokenizer.bos_token_id
        return self._added("start", "\n") if first is None else self._number("start", [first])

    def _own(self, texts: list[str]) -> list[list[int]]:
        return [[self._number(id_, [id_]) for id_ in ids] for ids in self._tokenise(texts)]

    def _added(self, key: Hashable, text: str) -> int:
        return self._number(key, self._tokenise([text])[0] or [0])  # some drop white space

    def _number(self, key: Hashable, source: list[int]) -> int:
        if key not in self._numbers:
            self._numbers[key] = len(self.sources)
            self.sources.append(source)
        return self._numbers[key]

    def _tokenise(self, texts: list[str]) -> list[list[int]]:
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        return self._tokenizer(texts, return_attention_mask=False, **options)["input_ids"]


def longest(phrases: Phrases) -> np.ndarray:
    """The most tokens that the model reads for each column."""
    most = np.zeros(phrases.columns[-1] + 1, int)
    np.maximum.at(most, phrases.columns, phrases.lengths - 1)
    return most


def check_context(phrases: Phrases, names: Sequence[str], context: int | None) -> None:
    """Refuse a table whose rows, real or new, can be too long. `names` are the features'."""
    most = longest(phrases)
    if context is None or (excess := most.sum() - context) <= 0:
        return
    worst = np.argsort(-most[: len(names)], kind="stable")
    worst = worst[: np.searchsorted(most[worst].cumsum(), excess) + 1]
    listed = ", ".join(f"{names[i]!r} ({most[i]:,} tokens)" for i in worst[:5])
    more = f" and {len(worst) - 5:,} more columns" if len(worst) > 5 else ""
    raise ValueError(
        f"A row can take {most.sum():,} tokens or more as text, but the model's context holds "
        f"{context:,}. Leave out at least {listed}{more}, name a model with a longer context, "
        "or use encoding='cell'."
    )
