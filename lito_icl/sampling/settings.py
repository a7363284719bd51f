"""What the user chose, and the job that it makes for the backends."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from lito_icl.backend import Backend, Job, Paid, Recommending
from lito_icl.backend.teaching import Teacher
from lito_icl.backend.writing import Writing
from lito_icl.sampling.strategies import STRATEGIES, Strategy
from lito_icl.table import Table
from lito_icl.table.validation import Rule

DEFAULT_ROUNDS = 4  # the default step blanks every column within this many rounds


@dataclass(frozen=True)
class Settings:
    """The parameters of `LITO` that a run goes by."""

    backend: Backend
    teacher: Teacher | None
    method: str
    authenticate: Any
    step: int | None
    max_rounds: int | None
    order: str
    bounds: Mapping[Any, Any] | None
    rule: Rule | None
    progress: bool

    @property
    def self_authenticates(self) -> bool:
        return not hasattr(self.authenticate, "fit") and bool(self.authenticate)

    @property
    def strategy(self) -> type[Strategy]:
        if self.method != "auto":
            return STRATEGIES[self.method]
        if self.self_authenticates and isinstance(self.backend, Recommending):
            return STRATEGIES[self.backend.best_method]
        return STRATEGIES["conditional"]

    def job(self, table: Table, wanted: dict[int, int], seed: int) -> Job:
        width = max(1, len(table.schema.columns))
        step = int(min(width, self.step or math.ceil(width / DEFAULT_ROUNDS)))
        rounds = int(min(math.ceil(width / step), self.max_rounds or width))
        everything = Job(
            wanted, seed, imputes=True, screens=True, ranks=self.order == "importance",
            authenticates=self.self_authenticates, step=step, rounds=rounds,
            progress=bool(self.progress), generates=bool(table.schema.columns),
            sharers=bool(table.schema.columns) + len(table.schema.texts),
        )  # fmt: skip
        job = self.strategy.needs(everything)
        if job.screens and not (job.authenticates or hasattr(self.authenticate, "fit")):
            raise ValueError(f"With method={self.method!r}, authenticate cannot be False.")
        is_paid = isinstance(self.backend, Paid) or isinstance(self.authenticate, Paid)
        if self.teacher is not None and is_paid:
            raise ValueError(
                "A teacher needs a local backend and authenticator, which can try many rows for "
                "nothing. Give the API as the teacher alone."
            )
        return job

    def for_cells(self) -> Self:
        """Beside free text, cells are only drafted. Their row is judged once it is whole."""
        if self.method not in ("auto", "conditional") or self.teacher is not None:
            raise ValueError("A table with free text takes the conditional method and no teacher.")
        judge = [self.authenticate] if hasattr(self.authenticate, "fit") else []
        if unable := [b for b in [self.backend, *judge] if not isinstance(b, Writing)]:
            raise ValueError(
                f"{unable[0]!r} can neither write nor authenticate free text. OpenAIBackend() "
                "and LocalBackend(MODEL, encoding='text') can."
            )
        return replace(self, method="conditional", authenticate=False, rule=None)

    def backends(self, job: Job) -> dict[str, tuple[Backend, Job]]:
        """Each part of a run that a backend fits, in the order of fitting, with its job."""
        backends = {"model": (self.backend, job)} if job.generates or job.imputes else {}
        if isinstance(self.authenticate, Backend) and not hasattr(self.authenticate, "predict"):
            only = replace(job, generates=False, imputes=False, ranks=False, authenticates=True)
            return {"authenticator": (self.authenticate, only)} | backends
        return backends
