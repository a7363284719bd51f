"""Rows a second of the text encoding and of be_great: same model, table, batch size and threads.

    python benchmarks/text_speed.py DATA_FOLDER PEER_PYTHON [--device cuda --steps 200]

PEER_PYTHON has be_great installed. Each tool runs in a process of its own. The first training step
and model loading are left out. On the CPU each has one thread and the clock is CPU time.
be_great's attempts all count, valid or not; it samples once with its default limit of 100 tokens
a row and once with the fewest that hold the table's longest row.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import torch

MODEL, BATCH_SIZE, SAMPLED = "distilbert/distilgpt2", 32, 100


def now(device):
    if device == "cpu":
        return time.process_time()
    torch.accelerator.synchronize()
    return time.perf_counter()


def training_rate(fit, device):
    """The fitted model, and rows a second from the first step's backward pass to the last one's."""
    ends, backward = [], torch.Tensor.backward

    def timed(*arguments, **options):
        ends.append(now(device))
        return backward(*arguments, **options)

    with patch.object(torch.Tensor, "backward", timed):
        model = fit()
    return model, BATCH_SIZE * (len(ends) - 1) / (ends[-1] - ends[0])


def sampling_rate(sample, device):
    """`sample` returns how many rows it attempted."""
    start = now(device)
    return sample() / (now(device) - start)


def time_ours(table, options, recipe):
    from lito_icl import LocalBackend
    from lito_icl.backend import Job
    from lito_icl.table import learn_table

    device, learnt = options.device, learn_table(table.iloc[:, :-1], table.iloc[:, -1])
    backend = LocalBackend(MODEL, encoding="text", device=device, recipe=recipe)
    backend.set_params(steps=options.steps, batch_size=BATCH_SIZE)
    model, training = training_rate(lambda: backend.fit(learnt, Job({1: SAMPLED})), device)
    sampling = sampling_rate(lambda: len(model.generate(1, SAMPLED, seed=0).rows), device)
    return {"training": training, "sampling": sampling}


def time_be_great(table, options):
    from be_great import GReaT

    device, label = options.device, table.columns[-1]
    model = GReaT(
        MODEL,
        batch_size=BATCH_SIZE,
        max_steps=options.steps,
        save_strategy="no",
        use_cpu=device == "cpu",
        dataloader_drop_last=True,
    )
    _, training = training_rate(lambda: model.fit(table), device)
    generate = model.model.generate

    def one_batch(most_tokens):
        # Briefly trained, it parses few rows and would retry; its sampler ends at an exception.
        batches = []

        def generate_once(**arguments):
            if batches:
                raise StopIteration
            batches.append(generate(**arguments))
            return batches[0]

        model.model.generate = generate_once
        model.sample(SAMPLED, label, {1: 1.0}, k=SAMPLED, max_length=most_tokens, device=device)
        return len(batches[0])

    texts = table.astype(str).radd(table.columns + " is ").agg(", ".join, axis=1)
    longest = max(map(len, model.tokenizer(list(texts)).input_ids))
    return {
        "training": training,
        "sampling": sampling_rate(lambda: one_batch(100), device),
        "sampling, fewest tokens": sampling_rate(lambda: one_batch(longest), device),
    }


def compare(table, peer_python, device, steps):
    """Rows a second, a row for each tool. The label is the last column and has a class 1."""
    rates = {}
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "table.csv"), index=False)
        for tool in ("be_great", "default", "paper"):
            python = peer_python if tool == "be_great" else sys.executable
            command = [python, __file__, folder, python, "--tool", tool]
            command += ["--device", device, "--steps", str(steps)]
            output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
            rates[tool] = json.loads(output.splitlines()[-1])
    return pd.DataFrame(rates).T


def time_one_tool(options):
    if options.device == "cpu":
        torch.set_num_threads(1)
    with contextlib.chdir(options.folder):  # be_great writes into the working folder
        table = pd.read_csv("table.csv")
        if options.tool == "be_great":
            return time_be_great(table, options)
        return time_ours(table, options, options.tool)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="holds diabetes.csv")
    parser.add_argument("peer_python")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--tool", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.tool:
        print("\n" + json.dumps(time_one_tool(options)))
        return
    import protocol

    split = protocol.make_split("diabetes", 20, 10, options.folder)
    table = pd.concat([split.X, split.y], axis="columns")
    rates = compare(table, options.peer_python, options.device, options.steps)
    print(f"Rows a second\n{rates.round(2)}")
    ours = rates.drop("be_great").ffill(axis="columns")
    print(f"\nTimes as fast as be_great\n{(ours / rates.loc['be_great']).round(2)}")


if __name__ == "__main__":
    main()
