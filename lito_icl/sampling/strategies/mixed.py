"""The mixed method: variants of real rows, beside borderline and conditional drafts."""

import math
from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np

from lito_icl.backend import Authenticator, Model
from lito_icl.sampling.report import Report
from lito_icl.sampling.strategies.base import Drafts, Strategy, answers_to, shareable_rows
from lito_icl.sampling.strategies.borderline import Borderline
from lito_icl.sampling.strategies.conditional import Conditional
from lito_icl.sampling.strategies.pupil import Pupil
from lito_icl.table import Table

REDRAWN, FEWEST_REDRAWN = 0.2, 2  # of a variant's cells
HALF_VARIANTS_AT = 200  # real rows that pass as the class
MOST_VARIANTS = 0.9  # the other drafts go on where a table has few variants to give
HALF_BORDERLINE_AT = 10  # real rows of the class
MOST_ODDS = 100
TRIES_FOR_PUPIL = 2.5  # drafts for each that it keeps
JUDGED_AT_ONCE = 20_000


class Verdicts(NamedTuple):
    """For each real row, the class that the judge names (-1 if none) and its probability."""

    labels: np.ndarray
    confidence: np.ndarray

    @classmethod
    def of(
        cls, table: Table, model: Model, judge: Authenticator, seed: int, report: Report
    ) -> Self:
        n, shareable = len(table.cells), shareable_rows(table, model, judge)
        verdicts = cls(np.full(n, -1), np.zeros(n))
        for start in range(0, len(shareable), JUDGED_AT_ONCE):
            rows = table.cells.iloc[shareable[start : start + JUDGED_AT_ONCE]]
            answer = judge.predict_proba(rows, seed)
            report.usage += answer.usage
            probabilities = answers_to(rows, answer).dropna()
            verdicts.labels[probabilities.index] = probabilities.idxmax(axis="columns")
            verdicts.confidence[probabilities.index] = probabilities.max(axis="columns")
        return verdicts


@dataclass(kw_only=True)
class Variants(Borderline):
    """Redraws a few random cells of real rows that pass as the class, whatever their label.

    Where classes overlap, a flexible classifier tells generated rows from real ones by their small
    faults, and learns that in place of the class. A variant has hardly any.
    """

    sources: np.ndarray
    odds: np.ndarray

    def __post_init__(self) -> None:
        super().__post_init__()
        step = max(FEWEST_REDRAWN, math.ceil(REDRAWN * len(self.table.schema.columns)))
        self.job = replace(self.job, step=step, rounds=1, ranks=False)

    def _next_sources(self, n: int) -> np.ndarray:
        return self.rng.choice(self.sources, n, p=self.odds / self.odds.sum())


@dataclass(kw_only=True)
class Mixed(Strategy):
    """The more real rows pass as the class, the more of its drafts are variants of them.

    The rest are conditional, or borderline as far as the class has too few rows to show its range.
    A pupil chooses, from a surplus of them, those with more to teach.
    """

    verdicts: Verdicts
    pupil: Pupil | None

    def __post_init__(self) -> None:
        shared = {field.name: getattr(self, field.name) for field in fields(Strategy)}
        passing = np.flatnonzero(self.verdicts.labels == self.label)
        sources = self._allowed(passing)
        confidence = self.verdicts.confidence[sources]
        odds = confidence / (1 - confidence).clip(min=1 / MOST_ODDS)
        self._parts = [
            Variants(**shared, sources=sources, odds=odds),
            Borderline(**shared),
            Conditional(**shared),
        ]
        variants = min(MOST_VARIANTS, len(sources) / (len(sources) + HALF_VARIANTS_AT))
        # A strict rule rejects most other drafts, and a few sources would then fill the class.
        variants *= len(sources) / max(1, len(passing))
        borderline = HALF_BORDERLINE_AT / (HALF_BORDERLINE_AT + self.table.class_counts[self.label])
        self._shares = [variants, (1 - variants) * borderline, (1 - variants) * (1 - borderline)]

    def draft(self, n: int) -> list[Drafts]:
        tries = math.ceil(TRIES_FOR_PUPIL * n) if self.pupil else n
        counts = zip(self._parts, self.rng.multinomial(tries, self._shares).tolist(), strict=True)
        drafts = Drafts.joined([d for part, k in counts if k for d in part.draft(k)])
        if self.pupil:
            drafts = self.pupil.choose(n, drafts, self.label, self.rng)
        turns = self.rng.permutation(len(drafts.cells))  # so that a cut favours no part
        return [Drafts(drafts.cells.set_axis(turns), drafts.provenance.set_axis(turns))]

    def _allowed(self, rows: np.ndarray) -> np.ndarray:
        """Those of the real rows that keep the user's bounds and rule."""
        if not self.validator.bounds and self.validator.rule is None:
            return rows
        cells = self.table.cells.iloc[rows]
        valid = self.validator.check(cells, self.rng, free=np.zeros(cells.shape, bool)).rows
        return valid.index.to_numpy()
