"""Rows of a table with free text: the other cells first, then texts that fit them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lito_icl.backend import Job
from lito_icl.backend.writing import corpora, spelled
from lito_icl.errors import BackendError
from lito_icl.sampling.drafter import Drafts
from lito_icl.sampling.settings import Settings
from lito_icl.sampling.strategies import Strategy
from lito_icl.sampling.texts import Author, Commission
from lito_icl.table import Schema, Table
from lito_icl.table.validation import BREAKS_RULE, obeys

PATIENCE = 20
ACCEPTED = 0.6  # the share of drafts that an estimate assumes


class Scribe:
    """Holds an author for each text column. The last one authenticates the whole row."""

    def __init__(self, table: Table, settings: Settings) -> None:
        self._corpora, self.settings = corpora(table), settings
        self.authors: list[Author] = []
        self.kept: list[list[str]] = [[] for _ in self._corpora]  # which later texts must not copy

    def estimate(self, job: Job) -> list[Any]:
        return [estimate for own in self._commissions(job) for estimate in own.estimate()]

    def fit(self, job: Job) -> None:
        if not self.authors:
            pairs = zip(self._commissions(job), self.kept, strict=True)
            self.authors = [commission.author(kept) for commission, kept in pairs]

    def _commissions(self, job: Job) -> list[Commission]:
        drafts = {c: math.ceil((n + math.sqrt(n)) / ACCEPTED) for c, n in job.wanted.items()}
        backend: Any = self.settings.backend
        judge = self.settings.self_authenticates or self.settings.authenticate
        return [
            Commission(
                own, replace(job, wanted=drafts), backend, own is self._corpora[-1] and judge
            )
            for own in self._corpora
        ]


class Narrated(Strategy):
    """Adds texts to another strategy's rows. They travel in the provenance, as a tuple `texts`."""

    def __init__(self, strategy: Strategy, scribe: Scribe) -> None:
        self.drafter, self._strategy = strategy.drafter, strategy
        self._authors, self._rule = scribe.authors, scribe.settings.rule

    @staticmethod
    def needs(job: Job) -> Job:
        return job

    @property
    def patience(self) -> int:
        return PATIENCE

    def draft(self, n: int) -> Drafts:
        drafter, schema = self.drafter, self.drafter.table.schema
        if schema.columns:
            cells = self._strategy.draft(n).cells
        else:
            cells = schema.cells(np.empty((n, 0)))
            drafter.report.drafted += n
        rows = pd.Series(spelled(schema, cells), cells.index, object)
        for author in self._authors:
            rows = self._with_text(author, rows)
        texts = rows.map(lambda row: row[len(schema.features) :])
        if self._rule is not None and len(texts):
            candidates = with_texts(schema, schema.decode(cells.loc[texts.index]), texts)
            passed = obeys(self._rule, candidates)
            drafter.report.rejected.update([BREAKS_RULE] * int((~passed).sum()))
            texts = texts[passed]
        written = len(schema.columns) + len(schema.texts)
        provenance = pd.DataFrame({"texts": texts}).assign(
            source=-1, cells_imputed=written, rounds=1, confidence=np.nan
        )
        return Drafts(cells.loc[texts.index], provenance)

    def _with_text(self, author: Author, rows: pd.Series) -> pd.Series:
        """Those of the spelled rows that get a text, with it as one more cell."""
        drafter, corpus = self.drafter, author.corpus
        # A text is as often blank as in the class's real rows, unless it is all that a row has.
        words = corpus.words[corpus.labels[:, drafter.label]]
        words = words if drafter.table.schema.columns else words[words > 0]
        if not len(words):
            raise BackendError(f"Class {corpus.names[drafter.label]!r} has no text to go by.")
        briefs = pd.DataFrame({"cells": rows, "words": drafter.rng.choice(words, len(rows))})
        briefs = briefs.assign(label=drafter.label, labels=[(drafter.label,)] * len(rows))
        drafts = author.draft(briefs, drafter.rng, drafter.report).query("rejected == ''")
        pairs = zip(drafts["cells"], drafts["text"], strict=True)
        return pd.Series([(*cells, text) for cells, text in pairs], drafts.index, object)


def with_texts(schema: Schema, X: pd.DataFrame, texts: Any) -> pd.DataFrame:
    """Decoded rows, with each row's tuple of texts in place of the blanks."""
    positions = {str(label): i for i, label in enumerate(schema.header)}
    for i, column in enumerate(schema.texts):
        values = column.decode([row[i] for row in texts])
        grows = column.name in schema.growing
        X.isetitem(positions[column.name], values.astype("category") if grows else values)
    return X
