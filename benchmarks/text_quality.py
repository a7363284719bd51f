"""Score the text encoding beside SMOTE and the cell encoding, under the paper's protocol.

    python benchmarks/text_quality.py DATA_FOLDER [--table sick] [--recipe paper] [--seeds 10 11]

Every run prints a line of JSON as it ends. Seconds are CPU time, or wall time on a GPU.
"""

import argparse
import json
import time
from pathlib import Path

import pandas as pd
import protocol

from lito_icl import LITO, LocalBackend
from lito_icl.backend.devices import pick_device

clock = time.process_time if pick_device("auto").type == "cpu" else time.perf_counter


class TrainedOnce:
    """Training does not depend on the method, so both share it, and both are charged for it."""

    def __init__(self, backend):
        self.backend, self.model, self.seconds = backend, None, 0.0

    def fit(self, table, job):
        if self.model is None:
            start = clock()
            self.model = self.backend.fit(table, job)
            self.seconds = clock() - start
        return self.model


def runs(split, recipe):
    """Each way to balance the split: its name, rows, labels and seconds."""
    for name in ("none", "smote"):
        start = clock()
        yield name, *protocol.baseline(name, split), clock() - start
    for backend in (LocalBackend(encoding="text", recipe=recipe), LocalBackend()):
        shared = TrainedOnce(backend)
        for method in ("conditional", "borderline"):
            start = clock() - shared.seconds
            sampler = LITO(shared, method=method, random_state=split.seed)
            X, y = sampler.fit_resample(split.X, split.y)
            yield f"{backend.encoding} {method}", X, y, clock() - start


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--table", default="diabetes", choices=protocol.PAPER_TABLES)
    parser.add_argument("--recipe", default="default", choices=["default", "paper"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[10, 11, 12])
    options = parser.parse_args()
    results, ratio = [], protocol.extreme_ratio(options.table)
    for seed in options.seeds:
        split = protocol.make_split(options.table, ratio, seed, options.folder)
        for name, X, y, seconds in runs(split, options.recipe):
            scores = protocol.score(X, y, split).mean()
            result = {"method": name, "seed": seed, **scores, "score": scores.mean()}
            results.append(result | {"ap": protocol.average_precision(X, y, split), "s": seconds})
            print(json.dumps(results[-1]), flush=True)
    print(pd.DataFrame(results).drop(columns="seed").groupby("method", sort=False).mean().round(1))


if __name__ == "__main__":
    main()
