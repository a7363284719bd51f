"""What `LITOClassifier` gains over plain learners on public tables, and what it takes.

    python benchmarks/classifier.py SUITE

SUITE is a folder with the scorer `suite.py` and its tables in `data/suite`.
"""

import argparse
import sys
import time
import warnings
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lito_icl import LITO, LITOClassifier

OURS, REAL_ONLY = "LITOClassifier()", "without new rows"


class Replay:
    """Hands out the rows of one run of `LITO()`, which each classifier would repeat."""

    def __init__(self, rows: tuple[pd.DataFrame, pd.Series]) -> None:
        self.rows = rows

    def fit_resample(self, X: pd.DataFrame, y: pd.Series) -> tuple[pd.DataFrame, pd.Series]:
        return self.rows


def timed(fit: Any, split: Any) -> tuple[Any, float]:
    start = time.process_time()
    return fit(split.X, split.y), time.process_time() - start


def measure(suite: Any, split: Any) -> pd.DataFrame:
    """By model: average precision, Brier score, and for ours the seconds and the sampler's."""
    rows, sampling = timed(LITO(progress=False).fit_resample, split)
    ours, training = timed(LITOClassifier(sampler=Replay(rows)).fit, split)
    models = {OURS: ours, REAL_ONLY: LITOClassifier(sampler="passthrough").fit(split.X, split.y)}
    for name, learner in suite.learners().items():
        models[f"given {name}"] = LITOClassifier(learner, Replay(rows)).fit(split.X, split.y)
    classes = split.y.value_counts().index
    found = suite.predictions(split.X, split.y, split) | {
        name: model.predict_proba(split.X_test)[:, pd.Index(model.classes_).get_indexer(classes)]
        for name, model in models.items()
    }
    truth = np.eye(len(classes))[classes.get_indexer(split.y_test)]
    brier = {name: 100 * ((p - truth) ** 2).sum(axis=1).mean() for name, p in found.items()}
    seconds = {"seconds": {OURS: sampling + training}, "sampling": {OURS: sampling}}
    return pd.DataFrame({"precision": suite.ranking(found, split), "Brier": brier} | seconds)


def summarise(results: pd.DataFrame, learners: list[str]) -> None:
    by_seed = results[["precision", "Brier"]].groupby(["regime", "model", "seed"]).mean()
    print(by_seed.groupby(["regime", "model"]).agg(["mean", "min", "max"]).round(2).to_string())
    precision, brier = results["precision"].unstack("model"), results["Brier"].unstack("model")
    for name in learners:
        for model in (OURS, f"given {name}"):
            change = precision[model] - precision[name]
            means = change.groupby("regime").mean().round(1).to_dict()
            print(f"{model} against {name}: {means}; it loses over 2 in {(change < -2).sum()} of")
            print(f"  {len(change)} cases, and {-change.min():.1f} at worst")
    print(f"Brier score above XGBoost's in {(brier[OURS] > brier['xgboost']).sum()} cases")
    times = results.xs(OURS, level="model")
    ratios = times["seconds"] / times["sampling"]
    print(times[["seconds", "sampling"]].mean().round(1).to_dict(), ratios.describe().round(1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    sys.path.insert(0, str(options.suite))
    suite = import_module("suite")
    warnings.simplefilter("ignore")
    files, results = sorted((options.suite / "data" / "suite").glob("*.csv")), {}
    warm_up = suite.split(pd.read_csv(files[0]), "scarce", 0)  # so that no import is timed
    LITO(progress=False).fit_resample(warm_up.X, warm_up.y)
    for seed, file, regime in product(options.seeds, files, suite.REGIMES):
        split = suite.split(pd.read_csv(file), regime, seed)
        results[seed, file.stem, regime] = measure(suite, split)
    names = ["seed", "table", "regime", "model"]
    summarise(pd.concat(results, names=names), list(suite.learners()))


if __name__ == "__main__":
    main()
