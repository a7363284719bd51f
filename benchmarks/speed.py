"""Time LITO beside its peers: fit, sample, the whole call and peak memory, each in a fresh process.

    python benchmarks/speed.py DATA --peers-python peers/bin/python
    python benchmarks/speed.py --tables small wide long --tools mixed command

The paper's six tables are cut to their extreme ratios; small, wide and long are generated. Times
are CPU seconds, so set OMP_NUM_THREADS=1. They leave imports out, except that `command` is all of
`lito oversample`, to be set against `imports` of torch, pandas and scikit-learn. Results are
appended to a file, and a second run skips what is there.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import protocol
from paper_tables import FIRST_SEED, read_results
from peers import peak_memory_mb, run_peer
from scale import generated

from lito_icl import LITO, LocalBackend

METHODS, PEERS = ("mixed", "conditional", "borderline"), ("argn", "ctgan", "great")
GENERATED = {"small": (200, 8, 15), "wide": (3000, 200, 100), "long": (100_000, 12, 500)}


class TimedBackend(LocalBackend):
    def fit(self, table, job):
        start = time.process_time()
        model = super().fit(table, job)
        self.seconds = time.process_time() - start
        return model


def load(name, folder):
    if name in GENERATED:
        return generated(*GENERATED[name])
    split = protocol.make_split(name, protocol.extreme_ratio(name), FIRST_SEED, folder)
    return split.X, split.y


def in_python(X, y, method):
    import_module("local_backend.cell")
    sampler = LITO(TimedBackend(device="cpu"), method=method, progress=False)
    start = time.process_time()
    sampler.fit_resample(X, y)
    whole = time.process_time() - start
    return {
        "fit": sampler.backend.seconds,
        "sample": whole - sampler.backend.seconds,
        "whole": whole,
        "memory": peak_memory_mb(),
    }


def as_command(X, y):
    with tempfile.TemporaryDirectory() as folder:
        pd.concat([X, y], axis="columns").to_csv(Path(folder, "in.csv"), index=False)
        command = [Path(sys.executable).with_name("lito"), "oversample", "in.csv", "-o", "out.csv"]
        command += ["--target", y.name, "--device", "cpu"]
        return timed_process(command, folder)


def timed_process(command, folder=None):
    before = os.times()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    spent = np.subtract(os.times(), before)
    return {"whole": spent[2] + spent[3]}  # the children's user and system time


def measure(tool, X, y, options):
    if tool in METHODS:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            return fresh.submit(in_python, X, y, tool).result()
    if tool == "command":
        return as_command(X, y)
    if tool == "imports":
        return timed_process([sys.executable, "-c", "import torch, pandas, sklearn"])
    try:
        *_, figures = run_peer(options.peers_python, tool, X, y, FIRST_SEED, timeout=options.limit)
    except subprocess.TimeoutExpired:
        return {"stopped": options.limit}
    except RuntimeError as error:  # CTGAN refuses missing numbers, for one
        return {"failed": str(error).strip().splitlines()[-1][:80]}
    fit, sample = figures["fit_cpu_seconds"], figures["sample_cpu_seconds"]
    memory = figures["peak_memory_mb"]
    return {"fit": fit, "sample": sample, "whole": fit + sample, "memory": memory}


def summarise(results):
    results = pd.DataFrame(results).set_index(["table", "tool"])
    print(results.round(1).to_string(na_rep=""))
    whole = results["whole"].unstack().reindex(protocol.PAPER_TABLES).dropna(axis="columns")
    if "mixed" in whole:
        ratios = np.exp(np.log(whole.div(whole["mixed"], axis="index")).mean())
        print("\nTime over the default's, as a geometric mean of the paper's tables:")
        print(ratios.round(2).to_string())


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add, tables = parser.add_argument, [*protocol.PAPER_TABLES, *GENERATED]
    add("data", type=Path, nargs="?", help="the folder of the paper's tables")
    add("--tables", nargs="+", choices=tables, default=tables)
    add("--tools", nargs="+", choices=[*METHODS, "command", "imports", *PEERS])
    add("--peers-python", type=os.path.abspath, help="a Python that has the peers")
    add("--limit", type=float, default=400, help="seconds after which a peer's process is stopped")
    add("--results", type=Path, default=Path("speed.jsonl"))
    options = parser.parse_args()
    tools = options.tools or [
        *METHODS,
        "command",
        "imports",
        *(PEERS if options.peers_python else ()),
    ]
    if options.data is None and set(options.tables) - set(GENERATED):
        parser.error("the paper's tables need a data folder")
    if set(tools) & set(PEERS) and not options.peers_python:
        parser.error("the peers need --peers-python")
    done = {(result["table"], result["tool"]) for result in read_results(options.results)}
    for table in options.tables:
        X, y = load(table, options.data)
        for tool in (tool for tool in tools if (table, tool) not in done):
            result = {"table": table, "tool": tool} | measure(tool, X, y, options)
            with options.results.open("a") as file:
                print(json.dumps(result), file=file)
    summarise(read_results(options.results))


if __name__ == "__main__":
    main()
