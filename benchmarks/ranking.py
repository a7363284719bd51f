"""Does `LITO()` make classifiers rank better than no resampling, and which of its parts matter?

    python benchmarks/ranking.py SUITE
    python benchmarks/ranking.py SUITE --ablation --regimes scarce --seeds 0

SUITE is a folder with the scorer `suite.py` and its tables in `data/suite`.
"""

import argparse
import sys
import warnings
from contextlib import nullcontext
from importlib import import_module
from itertools import product
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import torch

from lito_icl import LITO, LocalBackend
from local_backend.cell import authenticator, objective, start

MIXED = "lito_icl.sampling.strategies.mixed"
read_checkpoint = start.read_checkpoint


def shuffled_checkpoint(*arguments):
    """Weights of the same sizes, with all that they had learnt destroyed."""
    source = read_checkpoint(*arguments)
    weights = {f"h.0.{name}": weight for name, weight in source.part("h.0.").items()}
    weights["wte.weight"] = source.part("wte.")["weight"][:, : start.WIDTH]
    shuffled = {n: w.flatten()[torch.randperm(w.numel())].view(w.shape) for n, w in weights.items()}
    return source._replace(weights=shuffled)


# Those that change the network come first; the rest share one.
RETRAINED = {
    "no training": patch.object(objective, "train"),
    "no pretrained start": patch.object(start, "read_checkpoint", shuffled_checkpoint),
    "no Gaussian": patch("local_backend.cell.gaussian.Gaussian.fit"),
}
ABLATIONS = RETRAINED | {
    **{f"no {v} vote": patch.dict(authenticator.VOTES, {v: 0}) for v in authenticator.VOTES},
    "no anchors": patch("local_backend.cell.anchors.HALF_WEIGHT_AT", 1e12),
    "no selection": patch(f"{MIXED}.SURPLUS", 1),
    "no variants": patch(f"{MIXED}.HALF_VARIANTS_AT", 1e12),
    "variants alone": patch.multiple(MIXED, HALF_VARIANTS_AT=0, MOST_VARIANTS=0.99),
}


class Once(LocalBackend):
    """Trains for the first sampler that uses it, and restores that network for the others."""

    def fit(self, table, job):
        if not hasattr(self, "state"):
            self.state = super().fit(table, job).state()
        return self.restore(table, *self.state)


def gains(suite, split, variants):
    """Each learner's average precision with new rows, less that without."""

    def precision(X, y):
        return suite.ranking(suite.predictions(X, y, split), split)

    shared, found = Once(), {}
    for name, change in variants.items():
        with change:
            sampler = LITO(None if name in RETRAINED else shared, progress=False)
            found[name] = precision(*sampler.fit_resample(split.X, split.y))
    return pd.DataFrame(found).T - precision(split.X, split.y)


def summarise(results):
    by_table = results.groupby(["regime", "variant", "table"], sort=False).mean()
    cases = by_table.stack().groupby(["regime", "variant"], sort=False)
    by_seed = results.mean(axis="columns").groupby(["regime", "variant", "seed"]).mean()
    summary = by_table.groupby(["regime", "variant"], sort=False).mean()
    summary = summary.join(by_seed.groupby(["regime", "variant"]).agg(["mean", "min", "max"]))
    summary["lose over 2"], summary["worst"] = cases.agg(lambda g: (g < -2).sum()), cases.min()
    print(by_table.xs("LITO()", level="variant").round(1).to_string())
    print(summary.round(1).to_string())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--regimes", nargs="+", default=["scarce", "natural"])
    parser.add_argument("--ablation", action="store_true")
    options = parser.parse_args()
    sys.path.insert(0, str(options.suite))
    suite = import_module("suite")
    warnings.simplefilter("ignore")
    variants = {"LITO()": nullcontext()} | (ABLATIONS if options.ablation else {})
    files, results = sorted((options.suite / "data" / "suite").glob("*.csv")), {}
    for regime, seed, file in product(options.regimes, options.seeds, files):
        split = suite.split(pd.read_csv(file), regime, seed)
        results[regime, seed, file.stem] = found = gains(suite, split, variants)
        print(regime, seed, file.stem, found.round(2).to_json(), file=sys.stderr)
    summarise(pd.concat(results, names=["regime", "seed", "table", "variant"]))


if __name__ == "__main__":
    main()
