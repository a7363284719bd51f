"""How cells are written in a prompt and read from a reply.

A row is one line of CSV. Awkward text is quoted with JSON escapes, so that it stays on its line
and cannot pass for a blank, a list marker or a tokenizer's control token.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import count

import numpy as np

from lito_icl.table import INVALID, Category, Number, Table
from lito_icl.table.columns import FEW_VALUES

PLACEHOLDER_GAP = 0.2  # as a share of the range of the other values
UNFILLED = "\0?"  # a bare ? in a reply, as opposed to the text "?"
MISSING_WORDS = {"", "na", "n/a", "nan", "nat", "none", "null", "missing"}
LIST_MARKER = re.compile(r"\A(?:(?:row )?\d{1,4}[.):]|[-*•])\s+", re.IGNORECASE)
TAG_START = re.compile(r"<(?=[|\uff5c/A-Za-z])")
AWKWARD = re.compile(r'[,"|`*\\{}\x00-\x1f]|^\s|\s$|^\??$')
QUOTED = r'"(?:[^"\\]|\\.|"")*+"'
FIELD = {d: re.compile(rf"\s*+({QUOTED}(?=\s*(?:[{d}]|$))|[^{d}]*)\s*+[{d}]?") for d in ",|"}


def quote(text: str) -> str:
    if AWKWARD.search(text) or TAG_START.search(text) or LIST_MARKER.match(text):
        return f'"{escape(text)}"'
    return text


def escape(text: str) -> str:
    return TAG_START.sub(r"\\u003c", json.dumps(text, ensure_ascii=False)[1:-1])


def split_line(line: str) -> list[str | None]:
    """The texts in a line of CSV or of a Markdown table. An empty one is None."""
    delimiter = "|" if "|" in re.sub(f"{QUOTED}?", "", line) else ","  # closed or not
    if delimiter == "|":
        line = line.removeprefix("|").removesuffix("|")
    return [_unquote(text) for text in FIELD[delimiter].findall(line + delimiter)[:-1]]


def fold(text: str) -> str:
    return text.strip().casefold()


class Vocabulary:
    """Finds a text's position, forgiving case and padding where that is unambiguous."""

    def __init__(self, texts: Sequence[str]) -> None:
        folded = Counter(map(fold, texts))
        self._exact = {text: i for i, text in enumerate(texts)}
        self._loose = {fold(text): i for i, text in enumerate(texts) if folded[fold(text)] == 1}

    def find(self, text: str | None) -> int | None:
        return None if text is None else self._exact.get(text, self._loose.get(fold(text)))


class Notation:
    """One table's rows as text. The label is the column after the last feature.

    Of a `private` table, prompts may say only what many rows have in common.
    """

    def __init__(self, table: Table, private: bool = False) -> None:
        self.private = private
        self.schema = schema = table.schema
        self.spans = {
            i: _span(column, table.cells.iloc[:, i].to_numpy())
            for i, column in enumerate(schema.columns)
            if isinstance(column, Number)
        }
        self.columns = (*schema.columns, schema.label)
        self.width = len(schema.columns)
        categories = {i: c.texts for i, c in enumerate(self.columns) if isinstance(c, Category)}
        self._levels = {i: Vocabulary(texts) for i, texts in categories.items()}
        self.values = {fold(text) for texts in categories.values() for text in texts}
        self.names = Vocabulary([column.name for column in self.columns])
        self.classes = self._levels[self.width]
        self.header = [quote(column.name) for column in self.columns]
        self.missing = next((m for m in ("NA", "MISSING") if fold(m) not in self.values), "")
        self.id_name = next(n for i in count() if self.names.find(n := "id" + "_" * i) is None)
        stems = {value[:-3] for value in self.values if value[-3:].isdigit()}
        self._id_stem = next(stem for i in count(1) if (stem := "r" * i) not in stems)

    def row_ids(self, n: int, rng: np.random.Generator) -> list[str]:
        """Ids that no cell equals, in no order: answers that a model renumbers match no row."""
        return [f"{self._id_stem}{number}" for number in 100 + rng.permutation(900)[:n]]

    def spell(self, cells: np.ndarray) -> np.ndarray:
        """The text of each cell, for rows with or without their label."""
        texts = np.empty(cells.shape, object)
        for i in range(cells.shape[1]):
            texts[:, i] = self.spell_column(i, cells[:, i])
        return texts

    def spell_column(self, position: int, cells: np.ndarray) -> list[str]:
        spelled = self.columns[position].spell(cells)
        quoted = {text: self.missing if text is None else quote(text) for text in set(spelled)}
        return [quoted[text] for text in spelled]

    def read(self, rows: Sequence[dict[int, str | None]]) -> np.ndarray:
        """Cells, label included, from texts by column position. An absent text is missing."""
        cells = np.empty((len(rows), len(self.columns)))
        for i, column in enumerate(self.columns):
            cells[:, i] = column.read([self._standard(i, row.get(i)) for row in rows])
            if isinstance(column, Number):
                (low, high), read = self.spans[i], cells[:, i]
                below = (column.low < read) & (read < (column.low + low) / 2)
                above = ((column.high + high) / 2 < read) & (read < column.high)
                read[below | above] = INVALID
        return cells

    def as_shown(self, cells: np.ndarray) -> np.ndarray:
        """Features as a model sees them, which may be with fewer digits."""
        shown = [c.read(c.spell(cells[:, i])) for i, c in enumerate(self.schema.columns)]
        return np.column_stack(shown)

    def _standard(self, position: int, text: str | None) -> str | None:
        column = self.columns[position]
        if isinstance(column, Category):
            level = self._levels[position].find(text)
            if level is not None:
                return column.texts[level]
        return None if text is None or fold(text) in MISSING_WORDS else text


def _span(column: Number, cells: np.ndarray) -> tuple[float, float]:
    """The range without an extreme that is a placeholder, such as a body mass index of 0.

    A placeholder is repeated and lies far from the other values. A number near it means nothing.
    """
    values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
    if len(values) <= FEW_VALUES:
        return column.low, column.high
    far = PLACEHOLDER_GAP * (values[-2] - values[1])
    low = values[1] if counts[0] > 2 and values[1] - values[0] > far else column.low
    high = values[-2] if counts[-1] > 2 and values[-1] - values[-2] > far else column.high
    return low, high


def _unquote(text: str) -> str | None:
    if len(text) > 1 and text[0] == text[-1] == '"':
        with suppress(ValueError):
            return str(json.loads(text, strict=False))
        return text[1:-1].replace('""', '"')
    text = text.strip().strip("*`")
    return UNFILLED if text == "?" else text or None
