"""Oversample a CSV file with another generative tool, in that tool's own environment.

    python benchmarks/peers.py argn train.csv new.csv --counts '{"1": 333}' --seed 10

The label is the last column. The new rows go to the second file, and the last line printed is
JSON: rows asked for and made, seconds to fit and to sample (imports excluded) and peak memory.
A tool may make fewer rows than asked; nothing fills the gap. The environment needs ctgan,
mostlyai-engine or be_great, and not lito-icl. Other benchmarks call `run_peer`.
"""

import argparse
import contextlib
import io
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

MOST_BATCHES = 50  # for tools that cannot be held to a label, and are filtered instead


class Ctgan:
    def __init__(self, options):
        from ctgan import CTGAN

        self.model = CTGAN()
        self.model.set_random_state(options.seed)

    def fit(self, table):
        self.label = table.columns[-1]
        self.model.fit(table, list(table.select_dtypes(exclude="number").columns))

    def sample(self, label, n):
        batches = []
        while sum(map(len, batches)) < n and len(batches) < MOST_BATCHES:
            batch = self.draft(label, max(n, 500))
            batches.append(batch[batch[self.label] == label])
        return pd.concat(batches).head(n)

    def draft(self, label, n):
        return self.model.sample(n, self.label, label)


class Tvae(Ctgan):
    def __init__(self, options):
        from ctgan import TVAE

        self.model = TVAE()
        self.model.set_random_state(options.seed)

    def draft(self, label, n):
        return self.model.sample(n)


class Argn:
    def __init__(self, options):
        from mostlyai.engine import TabularARGN

        # Value protection would replace the rare classes by a placeholder.
        self.model = TabularARGN(value_protection=False, random_state=options.seed)

    def fit(self, table):
        self.label = table.columns[-1]
        self.model.fit(table)

    def sample(self, label, n):
        return self.model.sample(seed_data=pd.DataFrame({self.label: [label] * n}))


class Great:
    """DistilGPT-2 for 200 epochs, as in the LITO paper, unless the steps are capped."""

    def __init__(self, options):
        from be_great import GReaT

        self.build = lambda: GReaT(
            "distilbert/distilgpt2",
            epochs=200,
            batch_size=32,
            max_steps=options.max_steps or -1,
            save_strategy="no",
            seed=options.seed,
        )

    def fit(self, table):
        self.label, self.model = table.columns[-1], self.build()
        self.model.fit(table)
        texts = table.head(500).astype(str).radd(table.columns + " is ").agg(", ".join, axis=1)
        # Its default of 100 tokens would cut wide rows short.
        self.length = 10 + max(map(len, self.model.tokenizer(list(texts)).input_ids))

    def sample(self, label, n):
        rows = self.model.sample(n, self.label, {label: 1.0}, k=min(n, 100), max_length=self.length)
        return rows.head(n).assign(**{self.label: label})


PEERS = {"ctgan": Ctgan, "tvae": Tvae, "argn": Argn, "great": Great}


def run_peer(python, peer, X, y, seed, counts=None, max_steps=None, timeout=None):
    """New rows, their labels and the run's figures. `counts` by default levels the classes."""
    if counts is None:
        counts = (y.value_counts().max() - y.value_counts()).to_dict()
    wanted = json.dumps({str(label): int(n) for label, n in counts.items() if n})
    with tempfile.TemporaryDirectory() as folder:
        train, new = Path(folder, "train.csv"), Path(folder, "new.csv")
        pd.concat([X, y], axis="columns").to_csv(train, index=False)
        command = [python, __file__, peer, train, new, "--counts", wanted, "--seed", str(seed)]
        command += ["--max-steps", str(max_steps)] if max_steps else []
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout)
        if done.returncode:
            raise RuntimeError(f"{peer} failed:\n{done.stderr[-2000:]}")
        rows = pd.read_csv(new)
    figures = json.loads(done.stdout.splitlines()[-1])
    return rows[X.columns], rows.iloc[:, -1].astype(y.dtype).rename(y.name), figures


def peak_memory_mb():
    """Linux only: the portable ru_maxrss would include the peak of the calling process."""
    if sys.platform != "linux":
        return None
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def timed(name, work):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return result, {f"{name}_seconds": wall, f"{name}_cpu_seconds": cpu}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("train", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--counts", type=json.loads, required=True, help="new rows by label")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--max-steps", type=int, help="great: the most training steps")
    options = parser.parse_args()
    table = pd.read_csv(options.train)
    table = table.astype({table.columns[-1]: str})
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(scratch),  # some tools write checkpoints into the working folder
        contextlib.redirect_stdout(io.StringIO()),
    ):
        peer = PEERS[options.peer](options)
        _, fitting = timed("fit", lambda: peer.fit(table))
        parts, sampling = timed("sample", lambda: [peer.sample(*c) for c in options.counts.items()])
    rows = pd.concat(parts).reindex(columns=table.columns)
    rows.to_csv(options.output, index=False)
    counts = {"asked": sum(options.counts.values()), "made": len(rows)}
    print(json.dumps(counts | fitting | sampling | {"peak_memory_mb": peak_memory_mb()}))


if __name__ == "__main__":
    main()
