"""The protocol between a run and a model that writes free text.

Texts travel in frames. A *brief* says what to write: the `label` that the text is for, all the
`labels` that it should carry, its length in `words` and the other `cells` of its row, spelled.
A *draft* is a brief with its `text`. A label is a position in `corpus.names`.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd

from lito_icl.backend.protocol import Answer, Job
from lito_icl.table import Schema, Table

# Chinese and Japanese put no spaces between words of about two characters.
WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]+")
MOST_WORDS = 500
Cells = tuple[str | None, ...]


@dataclass(frozen=True, eq=False)
class Corpus:
    """Real texts and their labels, as a boolean matrix. In a table, each has its row's cells."""

    texts: list[str]
    labels: np.ndarray
    names: list[str]
    exclusive: bool  # whether every text has exactly one label
    cells: list[Cells]
    columns: tuple[str, ...] = ()  # of the cells
    name: str = "text"
    label_name: str = "labels"
    header: tuple[str, ...] = ()  # all of the user's columns, which descriptions may name

    @cached_property
    def words(self) -> np.ndarray:
        return np.array([len(WORD.findall(text)) for text in self.texts], int)

    def members(self, label: int) -> np.ndarray:
        """The positions of the texts that have the label, without the blank ones."""
        return np.flatnonzero(self.labels[:, label] & (self.words > 0))

    def briefs(self, wanted: dict[int, int], rng: np.random.Generator) -> pd.DataFrame:
        """By label, so many briefs with the label sets and lengths of its real texts."""
        rows = []
        for label, n in wanted.items():
            if not len(members := self.members(label)):
                raise ValueError(f"The label {self.names[label]!r} has no {self.name} to go by.")
            sources = np.resize(rng.permutation(members), n)
            for source, words in zip(sources, rng.permutation(self.words[sources]), strict=True):
                labels = tuple(np.flatnonzero(self.labels[source]).tolist())
                rows.append((label, labels, min(int(words), MOST_WORDS), self.cells[source]))
        return pd.DataFrame(rows, columns=["label", "labels", "words", "cells"])


def corpora(table: Table) -> list[Corpus]:
    """One for each text column. The texts of earlier columns count among its cells."""
    schema, found = table.schema, list[Corpus]()
    if not schema.texts:
        return found
    cells, columns = spelled(schema, table.cells), tuple(c.name for c in schema.features)
    labels = table.labels[:, None] == np.arange(len(schema.label.levels))
    for column in schema.texts:
        about = columns, column.name, schema.label.name, tuple(map(str, schema.header))
        found.append(Corpus(list(column.texts), labels, schema.label.texts, True, cells, *about))
        cells = [(*row, text) for row, text in zip(cells, column.texts, strict=True)]
        columns = (*columns, column.name)
    return found


def spelled(schema: Schema, cells: pd.DataFrame) -> list[Cells]:
    features = zip(schema.features, schema.coordinates.expand(cells.to_numpy()).T, strict=True)
    by_column = [column.spell(values) for column, values in features]
    return [tuple(column[row] for column in by_column) for row in range(len(cells))]


class Writer(Protocol):
    """Equal arguments give equal answers; another seed is another draw."""

    def write(self, briefs: pd.DataFrame, seed: int) -> Answer:
        """The `text` for each brief."""

    def tag(self, drafts: pd.DataFrame, seed: int) -> Answer:
        """Whether each `text`, with its `cells`, has each label, in columns 0, 1, ..."""


@runtime_checkable
class Writing(Protocol):
    """The optional part of a backend that can write."""

    def writer(self, corpus: Corpus, job: Job) -> Writer:
        """`job.wanted` counts drafts by label."""
