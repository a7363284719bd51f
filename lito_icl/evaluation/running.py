"""What studies share: naming the samplers, stating their cost, and running every split."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.parallel import Parallel, delayed

from lito_icl.backend import Paid
from lito_icl.backend.budget import Budget, budget_file, run_on_budget
from lito_icl.classifying.folds import Split
from lito_icl.errors import LITOWarning
from lito_icl.evaluation.comparison import BASELINES, Findings
from lito_icl.multilabel import TextSampler
from lito_icl.progress import progress_bar
from lito_icl.sampler import LITO
from lito_icl.sampling.estimators import parts


@dataclass(frozen=True)
class Cost:
    """What an evaluation is expected to send to API backends, over all its splits."""

    splits: int
    requests: int
    tokens: int
    dollars: float  # NaN where a model's prices are unknown

    def __str__(self) -> str:
        price = "at unknown prices" if math.isnan(self.dollars) else f"${self.dollars:,.2f}"
        return (
            f"Sampling in {self.splits} training folds will take about {self.requests:,} requests "
            f"and {self.tokens:,} tokens in all, {price}."
        )


class Study(Protocol):
    @property
    def samplers(self) -> dict[str, Any]: ...

    def rows(self, at: np.ndarray) -> tuple[pd.DataFrame, Any]:
        """As a sampler takes them."""

    def run(self, number: int, split: Split) -> Findings: ...


@dataclass(frozen=True)
class Runner:
    on_cost: Callable[[Cost], object]
    n_jobs: int | None
    progress: bool

    def run(self, study: Study, splits: list[Split]) -> tuple[list[Findings], float]:
        """Each split's findings, and test rows over training rows."""
        if cost := _cost(study, splits):
            self.on_cost(cost)
        findings = []
        bar = progress_bar("Evaluating", len(splits), "split", self.progress)
        with bar, budget_file() as file:
            tasks = (delayed(run_on_budget)(file, _quietly, study, *t) for t in enumerate(splits))
            for found in Parallel(self.n_jobs, return_as="generator")(tasks):
                findings.append(found)
                bar.update()
        return findings, float(np.mean([len(test) / len(train) for train, test in splits]))


def named_samplers(samplers: Any) -> dict[str, Any]:
    if isinstance(samplers, Mapping):
        given = [(str(name), sampler) for name, sampler in samplers.items()]
    else:
        listed = samplers if isinstance(samplers, list | tuple) else [samplers]
        given = [(type(sampler).__name__, sampler) for sampler in listed]
    if not given:
        raise ValueError("samplers is empty. Leave it out to evaluate LITO().")
    named: dict[str, Any] = {}
    for name, sampler in given:
        if not hasattr(sampler, "fit_resample"):
            raise ValueError(f"{sampler!r} is not a sampler: it has no fit_resample.")
        choices = [name, *(f"{name} {i}" for i in range(2, len(given) + 3))]
        named[next(c for c in choices if c not in named and c not in BASELINES)] = sampler
    return named


def _quietly(study: Study, number: int, split: Split) -> Findings:
    with warnings.catch_warnings():
        for repetitive in (LITOWarning, ConvergenceWarning):
            warnings.simplefilter("ignore", repetitive)
        return study.run(number, split)


def _cost(study: Study, splits: list[Split]) -> Cost | None:
    own = (
        s for given in study.samplers.values() for k in (LITO, TextSampler) for s in parts(given, k)
    )
    paid = [s for s in own if any(isinstance(p, Paid) for p in s.get_params(deep=False).values())]
    with warnings.catch_warnings(action="ignore", category=LITOWarning):
        estimates = [
            estimate
            for sampler in paid
            for train, _ in splits
            for estimate in sampler.estimate(*study.rows(train))
        ]
    if not estimates:
        return None
    Budget().expect(*estimates)
    requests, tokens, dollars = np.sum([(e.requests, e.tokens, e.cost) for e in estimates], 0)
    return Cost(len(splits), int(requests), int(tokens), float(dollars))
