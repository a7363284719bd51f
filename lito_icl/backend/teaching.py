"""The protocol between a run and its teacher.

A teacher gets the table's own columns as cells, the derived ones too, since it knows them by name.
"""

from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd

from lito_icl.backend.protocol import Job
from lito_icl.backend.usage import Usage
from lito_icl.table import Schema, Table
from lito_icl.table.logic.formula import Term, spell


@dataclass(frozen=True, eq=False)
class Effect:
    """How a column, or a formula of two, moves the log odds of a class against the largest.

    A number's effect is straight between the points and flat beyond them.
    """

    label: int
    term: Term
    values: tuple[float, ...]  # sorted cells, with NaN last if a missing value has an effect
    log_odds: tuple[float, ...]

    def describe(self, schema: Schema) -> tuple[str, str]:
        """The term and its points, for people."""
        column = next((c for c in schema.features if c.name == self.term), None)
        texts = column.spell(np.array(self.values)) if column else [f"{v:g}" for v in self.values]
        pairs = zip(texts, self.log_odds, strict=True)
        points = ", ".join(f"{text or 'missing'}: {log_odds:+g}" for text, log_odds in pairs)
        return column.name if column else spell(self.term), points


@dataclass(frozen=True, eq=False)
class Teaching:
    """What a teacher said, unchecked."""

    effects: tuple[Effect, ...]
    rows: pd.DataFrame
    labels: np.ndarray  # of the rows
    seen: np.ndarray  # positions of the real rows that it was shown to write them; none for effects
    usage: Usage = field(default_factory=Usage)


@runtime_checkable
class Teacher(Protocol):
    def teach(self, table: Table, job: Job) -> Teaching:
        """Effects and rows for each class in `job.wanted`, or else a `BackendError`."""
