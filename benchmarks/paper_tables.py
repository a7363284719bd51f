"""Reproduce tables 1, 2, 3, 6 and 7 of the LITO paper, and run tables that it does not have.

    python benchmarks/paper_tables.py DATA --results results.jsonl
    python benchmarks/paper_tables.py DATA --tables diabetes sick --ratios extreme --seeds 5
    python benchmarks/paper_tables.py DATA --ablation
    python benchmarks/paper_tables.py --tables digits wine ordered
    python benchmarks/paper_tables.py --summary

DATA holds default.csv, shoppers.csv, sick.csv, diabetes.csv, obesity.csv and satimage.csv, with
the label last. Each result is appended to the results file as it comes, and a second run skips
what is there. At the end, all of the file is summarised in Markdown on standard output.
"""

import argparse
import itertools
import json
import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import protocol
from paper_summary import summarise
from peers import PEERS, run_peer

from lito_icl import LITO, LITOWarning, LocalBackend, ShortfallError
from lito_icl.evaluation.quality import coverage

FIRST_SEED = 10
ONE_ROUND = {"method": "borderline", "max_rounds": 1}
VARIANTS = {
    "lito": {},
    "lito-c": {"method": "conditional"},
    "lito-b": {"method": "borderline"},
    "lito-c-unauthenticated": {"method": "conditional", "authenticate": False},
    "single-random-unauthenticated": ONE_ROUND | {"order": "random", "authenticate": False},
    "single-importance-unauthenticated": ONE_ROUND | {"authenticate": False},
    "single-importance": ONE_ROUND,
    "progressive-random": {"method": "borderline", "order": "random"},
}
ABLATION = [name for name in VARIANTS if name.startswith(("single", "progressive", "lito-b"))]
KEY = ("table", "ratio", "seed", "method")


def oversample(method, split, options):
    """The training rows with the new ones after them, and the seconds that took."""
    if method in PEERS:
        X, y, figures = run_peer(
            options.peers_python, method, split.X, split.y, split.seed, None, options.great_steps
        )
        seconds = figures["fit_seconds"] + figures["sample_seconds"]
        return *protocol.with_real_rows(X, y, split), seconds
    start = time.perf_counter()
    if method in protocol.BASELINES:
        X, y = protocol.baseline(method, split)
    else:
        sampler = LITO(LocalBackend(), random_state=split.seed, progress=False, **VARIANTS[method])
        try:
            X, y = sampler.fit_resample(split.X, split.y)
        except ShortfallError as error:  # scored as it is; the summary says how short it fell
            X, y = protocol.with_real_rows(error.X, error.y, split)
    return X, y, time.perf_counter() - start


def closeness(X_new, y_new, split):
    """Coverage and spillage against the training rows before the cut, as a mean over classes."""
    real, new = split.features(split.X_uncut), split.features(X_new)
    largest = real[split.y_uncut == split.classes[0]]
    pairs = [
        [coverage(rows, new[y_new == label]) for rows in (real[split.y_uncut == label], largest)]
        for label in y_new.unique()
    ]
    return dict(zip(("coverage", "spillage"), np.mean(pairs, axis=0).tolist(), strict=True))


def copies(X_new, split):
    """The percentage of new rows that equal a real training row."""
    real = {row.tobytes() for row in split.features(split.X)}
    return 100 * float(np.mean([row.tobytes() in real for row in split.features(X_new)]))


def run(method, split, options):
    if method == "real":  # the row "Real" of tables 6 and 7
        minority = split.y_uncut != split.classes[0]
        return closeness(split.X_uncut[minority], split.y_uncut[minority], split)
    X, y, seconds = oversample(method, split, options)
    result = protocol.score(X, y, split).mean().to_dict()
    result |= {"ap": protocol.average_precision(X, y, split), "seconds": seconds}
    X_new, y_new = X.iloc[len(split.X) :], y.iloc[len(split.X) :]
    if method != "none":
        counts = split.y.value_counts()
        result["filled"] = 100 * len(y_new) / int((counts.max() - counts).sum())
    if len(y_new):
        result |= closeness(X_new, y_new, split) | {"copies": copies(X_new, split)}
    return result


def settings(options):
    """Seed by seed, so that an interrupted run has something for every table."""
    seeds = range(FIRST_SEED, FIRST_SEED + options.seeds)
    for seed, ratio, table in itertools.product(seeds, options.ratios, options.tables):
        named = {"extreme": protocol.extreme_ratio(table), "mild": protocol.MILD_RATIO}
        yield table, named.get(ratio) or int(ratio), seed


def read_results(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def run_missing(options):
    done = {tuple(result[name] for name in KEY) for result in read_results(options.results)}
    for setting in settings(options):
        split = protocol.make_split(*setting, options.data)
        for method in options.methods:
            if (key := (*setting, method)) in done:
                continue
            result = dict(zip(KEY, key, strict=True)) | run(method, split, options)
            with options.results.open("a") as file:
                file.write(json.dumps(result) + "\n")
            done.add(key)
            print(*key, file=sys.stderr)


def parse(arguments):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("data", type=Path, nargs="?", help="the folder of the paper's tables")
    add("--results", type=Path, default=Path("paper_tables.jsonl"))
    add("--tables", nargs="+", choices=protocol.PAPER_TABLES + protocol.OTHER_TABLES)
    add("--ratios", nargs="+", help="extreme, mild or whole numbers (default: the first two)")
    add("--seeds", type=int, default=3, help=f"how many, from {FIRST_SEED} on")
    add("--methods", nargs="+", choices=["real", *protocol.BASELINES, *VARIANTS, *PEERS])
    add("--ablation", action="store_true", help="choose the tables and methods of table 3")
    add("--peers-python", type=os.path.abspath, help="a Python that has the peers; adds their rows")
    add("--great-steps", type=int, help="cap be_great's training, which takes hours on a CPU")
    add("--summary", action="store_true", help="run nothing")
    options = parser.parse_args(arguments)
    usual = ["real", "none", "smote", "borderline-smote", "lito", "lito-c", "lito-b"]
    usual += ["ctgan", "tvae", "argn"] if options.peers_python else []
    options.methods = options.methods or (ABLATION if options.ablation else usual)
    options.tables = options.tables or (
        ["shoppers", "sick"] if options.ablation else protocol.PAPER_TABLES
    )
    options.ratios = options.ratios or (["extreme"] if options.ablation else ["extreme", "mild"])
    if options.summary:
        return options
    for table in set(options.tables) & set(protocol.PAPER_TABLES):
        if options.data is None or not (options.data / f"{table}.csv").exists():
            parser.error(f"give a data folder that holds {table}.csv")
    if set(options.methods) & set(PEERS) and not options.peers_python:
        parser.error("the peers need --peers-python")
    return options


def main(arguments=None):
    options = parse(arguments)
    if not options.summary:
        with warnings.catch_warnings(action="ignore", category=LITOWarning):
            run_missing(options)
    if not (results := read_results(options.results)):
        sys.exit(f"{options.results} holds no results.")
    print(summarise(pd.DataFrame(results), ABLATION))


if __name__ == "__main__":
    main()
