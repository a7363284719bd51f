"""The protocol between the strategies and a language model.

Rows travel as *cells*: a float64 frame with a column for each of `schema.columns`. A number or
date is its value, a category is the position of its level, NaN is a missing value and `INVALID`
is text that means nothing in its column. A label is a position in `schema.label.levels`.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from lito_icl.backend.usage import Usage
from lito_icl.table import Table

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Answer:
    """A model's results, indexed like the rows asked about; some may be absent or out of order.

    `lost` counts the absent rows by reason. `controls` counts real rows that an authenticator
    was tested on meanwhile, by their label and whether it was right.
    """

    rows: pd.DataFrame
    lost: Counter[str] = field(default_factory=Counter)
    usage: Usage = field(default_factory=Usage)
    controls: Counter[tuple[int, bool]] = field(default_factory=Counter)

    def to(self, asked: pd.DataFrame) -> pd.DataFrame:
        """The answers in the order of `asked`. A row answered twice counts as unanswered."""
        once = self.rows[~self.rows.index.duplicated(keep=False)]
        return once.loc[asked.index[asked.index.isin(once.index)]]


@dataclass(frozen=True)
class Job:
    """What a model will be asked for, so that it can size itself or refuse in advance."""

    wanted: dict[int, int]  # new rows by label
    seed: int = 0
    generates: bool = True
    imputes: bool = False  # in real rows, `step` more columns in each of up to `rounds`
    authenticates: bool = True
    ranks: bool = False  # whether `importance` will be called
    screens: bool = False  # whether every real row will be authenticated
    teaches: bool = False  # a lesson is wanted, and nothing else
    sharers: int = 1  # the cells and each text column, which divide a cap on real rows
    step: int = 1
    rounds: int = 1
    progress: bool = False
    bounds: tuple[tuple[int, float, float], ...] = ()  # feature, low and high cell; NaN is open


class Authenticator(Protocol):
    """The part of a model that authenticates."""

    def predict_proba(self, rows: pd.DataFrame, seed: int) -> Answer:
        """Each row's class probabilities, in columns 0, 1, ...; the largest names it."""


class Model(Authenticator, Protocol):
    """A fitted backend. Equal arguments give equal answers; another seed is another draw."""

    patience: int  # drafts worth trying for each accepted row before giving up

    def generate(self, label: int, n: int, seed: int) -> Answer:
        """About `n` new rows of a class, with distinct index values."""

    def impute(self, rows: pd.DataFrame, mask: np.ndarray, label: int, seed: int) -> Answer:
        """The rows with the cells under `mask` filled in anew to suit the class."""

    def importance(self, rows: pd.DataFrame, seed: int) -> Answer:
        """For each cell, how much it says about its row's class. Only the order matters."""


@runtime_checkable
class Backend(Protocol):
    """Settings only, so that a sampler can be cloned and pickled."""

    def fit(self, table: Table, job: Job) -> Model: ...


# The optional parts, first of a backend and then of a model.


@runtime_checkable
class Recommending(Protocol):
    @property
    def best_method(self) -> str:
        """What `method="auto"` is when the backend authenticates its own drafts."""


@runtime_checkable
class Checking(Protocol):
    def check(self) -> None:
        """Raise if `fit` would fail on any table, as for a wrong setting or a missing library."""


@runtime_checkable
class Paid(Protocol):
    def estimate(self, table: Any, job: Job) -> Any:
        """What a job on a table or corpus would take, as `requests`, `tokens` and `cost`."""


@runtime_checkable
class Restoring(Protocol):
    def restore(self, table: Table, settings: dict[str, Any], arrays: Arrays) -> Model:
        """The model whose `state()` gave `settings` and `arrays`."""


@runtime_checkable
class Stateful(Protocol):
    def state(self) -> tuple[dict[str, Any], Arrays]:
        """JSON and arrays from which, with the table, the backend can restore the model."""


@runtime_checkable
class Restricted(Protocol):
    shareable: np.ndarray  # the positions of the only real rows that the model may see


def shareable_rows(table: Table, *models: object) -> np.ndarray:
    """The positions of the real rows that all of the models may see."""
    limits = (model.shareable for model in models if isinstance(model, Restricted))
    return reduce(np.intersect1d, limits, np.arange(len(table.cells)))
