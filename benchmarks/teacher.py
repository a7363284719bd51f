"""What a teacher adds to a classifier's ranking, on eight public tables with 15 rare rows.

    python benchmarks/teacher.py SUITE --url URL --cache-dir DIR

SUITE is a folder with the scorer `suite.py` and its tables in `data/suite`.
"""

import argparse
import sys
import warnings
from dataclasses import replace
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lito_icl import LITO, OpenAIBackend
from lito_icl.backend import Job
from lito_icl.backend.teaching import Teaching
from lito_icl.table import Table

SUBJECTS = {
    "ai4i_maintenance": "Readings of a milling machine; the rare class is a machine failure.",
    "attrition": "Employees of a company; the rare class left it.",
    "cervical_cancer": "Patients of a clinic; the rare class had a biopsy show cervical cancer.",
    "crash_deaths": "Front-seat occupants in US car crashes; the rare class died.",
    "hepatitis_c": "Blood tests of donors and of hepatitis C patients at three stages.",
    "hmda_mortgage": "Mortgage applications in Boston; the rare class was denied.",
    "lending_club": "Personal loans; the rare class went bad.",
    "thoracic_surgery": "Lung cancer patients before surgery; the rare class died within a year.",
}
TAUGHT = ("teacher", "no real row", "meaningless", "reversed", "random")
VARIANTS = ("none", "LITO()", *TAUGHT)


class Reversed(OpenAIBackend):
    def teach(self, table: Table, job: Job) -> Teaching:
        said = super().teach(table, job)
        wrong = (replace(e, log_odds=tuple(-x for x in e.log_odds)) for e in said.effects)
        return replace(said, effects=tuple(wrong))


class Random(OpenAIBackend):
    """Confident and ignorant: each effect has a random sign, and rows are the largest class's."""

    def teach(self, table: Table, job: Job) -> Teaching:
        said, rng = super().teach(table, job), np.random.default_rng(job.seed)
        signs = zip(said.effects, rng.choice([-1, 1], len(said.effects)), strict=True)
        effects = (replace(e, log_odds=tuple(sign * x for x in e.log_odds)) for e, sign in signs)
        common = table.cells[table.labels == table.class_counts.argmax()].to_numpy()
        rows = table.schema.cells(rng.permuted(common, axis=0)[: len(said.rows)])
        return replace(said, effects=tuple(effects), rows=rows)


def meaningless(table: pd.DataFrame) -> pd.DataFrame:
    """Names and levels become codes. Numbers stay."""
    texts = table.select_dtypes(exclude="number")
    codes = {
        name: "v" + own.rank(method="dense").astype(str).str[:-2] for name, own in texts.items()
    }
    return table.assign(**codes).set_axis([f"x{i}" for i in range(table.shape[1])], axis=1)


def make_split(suite: Any, folder: Path, name: str, seed: int, variant: str) -> Any:
    split = suite.split(pd.read_csv(folder / "data" / "suite" / f"{name}.csv"), "scarce", seed)
    if variant != "meaningless":
        return split
    parts = [split.X.assign(_=split.y), split.X_test.assign(_=split.y_test)]
    coded = meaningless(pd.concat(parts, ignore_index=True))  # after the split, so it is the same
    halves = coded[: len(split.X)], coded[len(split.X) :]
    return type(split)(*(part for t in halves for part in (t.iloc[:, :-1], t.iloc[:, -1])))


def make_teacher(name: str, variant: str, url: str, cache_dir: str | None) -> OpenAIBackend | None:
    if variant not in TAUGHT:
        return None
    return {"reversed": Reversed, "random": Random}.get(variant, OpenAIBackend)(
        base_url=url,
        cache_dir=cache_dir,
        description=None if variant == "meaningless" else SUBJECTS[name],
        max_real_rows=0 if variant == "no real row" else None,
        context_tokens=100_000,
        timeout=3600,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--url", required=True)
    parser.add_argument("--cache-dir")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS)
    options = parser.parse_args()
    sys.path.insert(0, str(options.suite))
    suite = import_module("suite")
    warnings.simplefilter("ignore")
    scores = {}
    for seed, name, variant in product(options.seeds, SUBJECTS, options.variants):
        split = make_split(suite, options.suite, name, seed, variant)
        teacher = make_teacher(name, variant, options.url, options.cache_dir)
        sampler = LITO(teacher=teacher, random_state=seed, progress=False)
        rows = (split.X, split.y) if variant == "none" else sampler.fit_resample(split.X, split.y)
        scores[name, seed, variant] = suite.ranking(suite.predictions(*rows, split), split).mean()
        trust = sampler.lesson_.trust[["effects", "rows"]].round(1).values if teacher else ""
        print(name, seed, variant, f"{scores[name, seed, variant]:.1f}", *trust, flush=True)
    table = pd.Series(scores).groupby(level=[0, 2]).mean().unstack()[list(options.variants)]
    table.loc["mean"] = table.mean()
    print(table.round(1).to_string())


if __name__ == "__main__":
    main()
