"""The protocol between the strategies and a language model.

Rows travel as *cells*: a float64 frame with a column for each of `schema.columns`. A number or
date is its value, a category is the position of its level, NaN is a missing value and `INVALID`
is text that means nothing in its column. A label is a position in `schema.label.levels`.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pandas as pd

from lito_icl.backend.usage import Usage
from lito_icl.table import Table


@dataclass(frozen=True)
class Answer:
    """A model's results, indexed like the rows asked about; some may be absent or out of order.

    `lost` counts the absent rows by reason.
    """

    rows: pd.DataFrame
    lost: Counter[str] = field(default_factory=Counter)
    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True)
class Job:
    """What a model will be asked for, so that it can size itself or refuse in advance."""

    wanted: dict[int, int]  # new rows by label
    method: str = "conditional"
    step: int = 1  # borderline: columns blanked in a round
    rounds: int = 1  # borderline: most rounds for one row
    generates: bool = True
    authenticates: bool = True
    ranks: bool = False  # whether `importance` will be called
    seed: int = 0
    progress: bool = False


class Authenticator(Protocol):
    """The part of a model that authenticates."""

    def predict_proba(self, rows: pd.DataFrame, seed: int) -> Answer:
        """Each row's class probabilities, in columns 0, 1, ...; the largest is the verdict."""


class Model(Authenticator, Protocol):
    """A fitted backend. Equal arguments give equal answers; another seed is another draw.

    One that may see only some real rows lists their positions in an attribute `shareable`.
    """

    patience: int  # drafts worth trying for each accepted row before giving up

    def generate(self, label: int, n: int, seed: int) -> Answer:
        """About `n` new rows of a class, with distinct index values."""

    def impute(self, rows: pd.DataFrame, mask: np.ndarray, label: int, seed: int) -> Answer:
        """The rows with the cells under `mask` filled in anew to suit the class."""

    def importance(self, rows: pd.DataFrame, seed: int) -> Answer:
        """For each cell, how much it says about its row's class. Only the order matters."""


class Backend(Protocol):
    """Settings only, so that a sampler can be cloned and pickled.

    An attribute `best_method` says what `method="auto"` is when it authenticates its own drafts.
    """

    def fit(self, table: Table, job: Job) -> Model: ...
