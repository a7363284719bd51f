"""Check both encodings on a GPU against the CPU's results, and time them.

    python benchmarks/gpu_check.py DATA_FOLDER [--peer-python PYTHON_WITH_BE_GREAT]

The folder holds diabetes.csv and default.csv. Each line gives a figure, its limit and a verdict;
the exit status is 1 if any is missed. The speed limits are meant for an H100-class GPU.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.stats import ks_2samp
from sklearn.base import clone

from lito_icl import LITO, LocalBackend
from lito_icl.backend import Job
from lito_icl.backend.devices import has_bfloat16, pick_device
from lito_icl.table import learn_table

DRAWN, SAMPLED = 500, 500_000


class Check(NamedTuple):
    name: str
    value: float
    limit: float
    is_floor: bool = False

    @property
    def holds(self):
        return self.value >= self.limit if self.is_floor else self.value <= self.limit

    def __str__(self):
        limit = f"{'at least' if self.is_floor else 'at most'} {self.limit:,g}"
        return f"{self.name:58}{self.value:12,.3f}  {limit:18}{'ok' if self.holds else 'MISSED'}"


def agreement(backend, table):
    """A backend on its device against the same weights, and the same training, on the CPU."""
    job, rows = Job({1: DRAWN}), table.cells.head(200)
    on_cpu = clone(backend).set_params(device="cpu")
    model = backend.fit(table, job)
    copied, trained = on_cpu.restore(table, *model.state()), on_cpu.fit(table, job)

    def gap(other, method):
        here, there = (getattr(m, method)(rows, seed=0).rows.to_numpy() for m in (model, other))
        return np.abs(here - there).mean() / np.abs(there).mean()

    yield Check("probabilities, same weights: relative gap", gap(copied, "predict_proba"), 0.05)
    yield Check("importance, same weights: relative gap", gap(copied, "importance"), 0.1)
    yield Check("probabilities, same training: relative gap", gap(trained, "predict_proba"), 0.2)

    new, again, expected = (m.generate(1, DRAWN, seed=0).rows for m in (model, model, copied))
    distance = max(ks_2samp(new[c], expected[c], nan_policy="omit").statistic for c in new)
    yield Check("new rows: largest Kolmogorov-Smirnov distance", distance, 0.15)
    yield Check("new rows: same seed, other rows", float(not new.equals(again)), 0)
    mask = np.random.default_rng(0).random(rows.shape) < 0.5
    filled = model.impute(rows, mask, 1, seed=0).rows
    changed = not filled.mask(mask).equals(rows.mask(mask))
    yield Check("imputed rows: a kept cell changed", float(changed), 0)
    drafts = pd.concat([new, filled])
    invalid = sum((~c.contains(drafts[c.name].to_numpy())).sum() for c in table.schema.columns)
    yield Check("invalid cells", invalid, 0)
    if model.device.type == "cuda":
        waits = count_waits(lambda: model.generate(1, 50, seed=0))
        yield Check("waits for the GPU in a batch, per column", waits / rows.shape[1], 0.9)


def count_waits(work):
    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            work()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    return sum("called a synchronizing" in str(warning.message) for warning in caught)


def seconds(work):
    """Rows come back as frames, so the device has finished when `work` has."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cell_speed(split, device):
    sampler = LITO(LocalBackend(device=device), progress=False)
    sampler.fit_resample(split.X, split.y)  # loads the libraries, the model and the kernels
    whole = seconds(lambda: sampler.fit_resample(split.X, split.y))
    yield Check("seconds to balance Default at ratio 100", whole, 3)
    rate = SAMPLED / seconds(lambda: sampler.sample(split.classes[-1], SAMPLED))
    yield Check("accepted rows a second on Default", rate, 100_000, is_floor=True)


def text_speed(split, device, peer_python):
    from text_speed import compare

    sampler = LITO(LocalBackend(encoding="text", device=device), progress=False)
    whole = seconds(lambda: sampler.fit_resample(split.X, split.y))
    yield Check("seconds to balance Diabetes at ratio 20", whole, 900)
    if peer_python is None:
        print("Not compared with be_great: there is no --peer-python.")
        return
    rates = compare(pd.concat([split.X, split.y], axis="columns"), peer_python, device, steps=200)
    ratio = rates.training["default"] / rates.training["be_great"]
    yield Check("training, times as fast as be_great", ratio, 3, is_floor=True)


def main():
    from protocol import make_split

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--peer-python")
    options = parser.parse_args()
    try:
        device = pick_device(options.device)
    except ValueError as error:
        parser.error(str(error))
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device
    print(f"{name}, torch {torch.__version__}, bfloat16: {has_bfloat16(device)}")
    diabetes = make_split("diabetes", 20, 10, options.folder)
    table, brief = learn_table(diabetes.X, diabetes.y), {"device": options.device, "steps": 30}
    sections = {
        "Cell encoding against the CPU": agreement(LocalBackend(**brief), table),
        "Text encoding against the CPU": agreement(LocalBackend(encoding="text", **brief), table),
        "Cell encoding, speed": cell_speed(
            make_split("default", 100, 10, options.folder), options.device
        ),
        "Text encoding, speed": text_speed(diabetes, options.device, options.peer_python),
    }
    missed = False
    for title, checks in sections.items():
        print(f"\n{title}")
        for check in checks:
            print(check, flush=True)
            missed |= not check.holds
    sys.exit(missed)


if __name__ == "__main__":
    main()
