"""Does resampling help the multi-view classifier on GoEmotions?

python benchmarks/multilabel_goemotions.py DATA RESULTS [SEED ...]

DATA holds goemotions_train.csv.gz and goemotions_test.csv.gz, with a column "text" and label
columns. Each run is kept in RESULTS, so the benchmark resumes where it stopped.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, recall_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler

from lito_icl.multilabel import (
    MLSMOTE,
    MLSOL,
    MLTL,
    MLeNN,
    MultiViewClassifier,
    PerLabelSMOTE,
    minority_labels,
)
from lito_icl.multilabel.validation import macro_average_precision, tune_thresholds

TRAINING_TEXTS = 7000
PLAIN, LOGISTIC = "No resampling", "Logistic regression"
PENALTIES = (0.001, 0.003, 0.01)
Split = tuple[np.ndarray, np.ndarray]


def methods(seed: int) -> dict[str, dict]:
    return {
        PLAIN: {},
        "PerLabelSMOTE": {"sampler": PerLabelSMOTE(random_state=seed)},
        "MLSMOTE": {"sampler": MLSMOTE(random_state=seed)},
        "MLSOL": {"sampler": MLSOL(random_state=seed)},
        "MLeNN": {"sampler": MLeNN()},
        "MLTL": {"sampler": MLTL()},
        "Weighted loss": {"weighted_loss": True},
        "MLSMOTE and weighted loss": {"sampler": MLSMOTE(random_state=seed), "weighted_loss": True},
        LOGISTIC: {},
    }


def read(path: Path, rows: int | None = None) -> Split:
    table = pd.read_csv(path, keep_default_na=False)
    table = table.sample(rows, random_state=0) if rows else table
    return table.pop("text").to_numpy(), table.to_numpy(bool)


def run_network(model: MultiViewClassifier, train: Split, test: Split) -> dict:
    model.fit(*train)
    held = model.validation_rows_
    return {
        "held": held,
        "rows": len(model.sampler_.provenance_) if model.sampler_ else len(train[0]) - len(held),
        "validation": model.predict_proba(train[0][held]),
        "test": model.predict_proba(test[0]),
    }


def run_logistic(model: MultiViewClassifier, train: Split, test: Split, held: np.ndarray) -> dict:
    """The same split, with the penalty chosen on its validation rows."""
    X, Y = model.embed(train[0]), train[1]
    rest = np.setdiff1d(np.arange(len(Y)), held)
    scaler = StandardScaler().fit(X[rest])
    X = scaler.transform(X)
    fits = [OneVsRestClassifier(LogisticRegression(C=C)).fit(X[rest], Y[rest]) for C in PENALTIES]
    best = max(fits, key=lambda fit: macro_average_precision(Y[held], fit.predict_proba(X[held])))
    return {
        "held": held,
        "rows": len(rest),
        "validation": best.predict_proba(X[held]),
        "test": best.predict_proba(scaler.transform(model.embed(test[0]))),
    }


def score(run: dict, train: Split, test: Split) -> dict[str, float]:
    held_labels, truth, rare = train[1][run["held"]], test[1], minority_labels(train[1])
    scores = {
        "validation AP": macro_average_precision(held_labels, run["validation"]),
        "test AP": macro_average_precision(truth, run["test"]),
    }
    for name, cuts in {
        "0.5": 0.5,
        "tuned": tune_thresholds(held_labels, run["validation"]),
    }.items():
        found = run["test"] > cuts
        scores[f"macro F1 {name}"] = f1_score(truth, found, average="macro")
        scores[f"micro F1 {name}"] = f1_score(truth, found, average="micro")
        scores[f"rare recall {name}"] = recall_score(
            truth[:, rare], found[:, rare], average="macro"
        )
    # Each label's best cut on the validation rows, as most threshold tuning does.
    found = run["test"] > tune_thresholds(held_labels, run["validation"], caution=1e-9)
    scores["macro F1 own cuts"] = f1_score(truth, found, average="macro")
    return {"rows": int(run["rows"])} | {name: 100 * value for name, value in scores.items()}


def main(data: Path, results: Path, seeds: list[int]) -> None:
    train = read(data / "goemotions_train.csv.gz", TRAINING_TEXTS)
    test = read(data / "goemotions_test.csv.gz")
    results.mkdir(parents=True, exist_ok=True)
    scores = {}
    for seed in seeds:
        for name, settings in methods(seed).items():
            path = results / f"{name} {seed}.npz"
            if not path.exists():
                model = MultiViewClassifier(cache_dir=results / "cache", random_state=seed)
                model.set_params(**{"sampler": None, "weighted_loss": False} | settings)
                if name == LOGISTIC:
                    held = np.load(results / f"{PLAIN} {seed}.npz")["held"]
                    np.savez(path, **run_logistic(model, train, test, held))
                else:
                    np.savez(path, **run_network(model, train, test))
            scores[name, seed] = score(dict(np.load(path)), train, test)
    table = pd.DataFrame(scores).T
    for gain in ("validation AP", "macro F1 tuned"):
        table[f"gain in {gain}"] = table[gain].sub(table.loc[PLAIN, gain], level=1)
    by_method = table.groupby(level=0, sort=False)
    mean, spread = (part.map("{:.1f}".format) for part in (by_method.mean(), by_method.std()))
    print(f"Mean ± standard deviation over seeds {seeds}, in points")
    print((mean + " ± " + spread).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("seeds", type=int, nargs="*", default=[0, 1, 2])
    main(**vars(parser.parse_args()))
