"""CPU seconds of each public call and command, on a small and a large generated input.

    OMP_NUM_THREADS=1 python -m benchmarks.interfaces [--sizes small] [--only evaluate --profile]

Calls leave imports out, and commands include them. An API is the tests' stand-in on loopback,
whose own time counts too.
"""

import argparse
import cProfile
import os
import pstats
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import chdir
from functools import cache, partial

import pandas as pd
from sklearn.datasets import make_multilabel_classification

from benchmarks.scale import generated
from lito_icl import LITO, LITOClassifier, OpenAIBackend, Workbench, evaluate
from lito_icl.multilabel import MLSMOTE, MultiViewClassifier, TextSampler
from tests.chat_server import ChatServer
from tests.tables import tickets

SIZES = {"small": (300, 10, 15), "large": (20_000, 20, 200)}  # rows, columns and rare rows
COMMANDS = [
    "--help",
    "oversample in.csv -t rare --dry-run",
    "oversample in.csv -t rare -o out.csv --force",
    "prompts in.csv -t rare",
    "train in.csv -t rare -o model --force",
    "predict model in.csv -o scored.csv --force",
]


def calls(size, url):
    """By name, a function that prepares the call and returns it."""
    X, y = generated(*SIZES[size])
    X.assign(rare=y).to_csv("in.csv", index=False)
    api = OpenAIBackend(base_url=url, context_tokens=16_000, cache=False)
    texts, topics = tickets((len(X) // 20, len(X) // 20, 8))
    sampler, classifier = LITO(progress=False), LITOClassifier(sampler=LITO(progress=False))
    resampled = cache(lambda: sampler.fit_resample(X, y))
    trained = cache(lambda: classifier.fit(X, y))
    some = {True: int(y.sum()) + min(1000, len(X))}
    tagged = make_multilabel_classification(len(X), n_classes=8, random_state=0)

    def after(before, *call):
        return lambda: (before(), partial(*call))[1]

    ready = partial(after, list)
    return {
        "LITO.fit": ready(LITO().fit, X, y),
        "fit_resample": ready(resampled),
        "sample, 1,000 rows": after(resampled, sampler.sample, True, 1000),
        "save and load": after(resampled, lambda: (sampler.save("s", True), LITO.load("s"))),
        "with a teacher": ready(LITO(teacher=api, progress=False).fit_resample, X, y),
        "over an API": ready(LITO(api, sampling_strategy=some, progress=False).fit_resample, X, y),
        "estimate": ready(LITO(api).estimate, X, y),
        "Workbench.render": ready(lambda: Workbench(X, y, api).render()),
        "LITOClassifier.fit": ready(trained),
        "predict_proba": after(trained, classifier.predict_proba, X),
        "evaluate, 2 folds": ready(partial(evaluate, cv=2, progress=False), X, y),
        "MLSMOTE": ready(MLSMOTE().fit_resample, *tagged),
        "TextSampler": ready(TextSampler(api, progress=False).fit_resample, texts.note, topics),
        "MultiViewClassifier.fit": ready(
            MultiViewClassifier(progress=False).fit, texts.note, topics
        ),
    } | {f"lito {line}": ready(command, line) for line in COMMANDS}


def command(line):
    program = [sys.executable, "-c", "from lito_icl.cli import main; main()"]
    subprocess.run([*program, *line.split()], check=True, capture_output=True)


def seconds():
    spent = os.times()
    return time.process_time() + spent.children_user + spent.children_system


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--only", nargs="+", default=[""], help="the starts of names")
    parser.add_argument("--profile", action="store_true")
    options, times, profile = parser.parse_args(), {}, cProfile.Profile()
    warnings.simplefilter("ignore")
    with ChatServer() as server, tempfile.TemporaryDirectory() as folder, chdir(folder):
        # The first round pays for imports, and is overwritten or dropped.
        for turn, size in enumerate(["small", *options.sizes]):
            for name, prepare in calls(size, server.url).items():
                if name.startswith(tuple(options.only)) and (turn or not name.startswith("lito ")):
                    call, start = prepare(), seconds()
                    profile.runcall(call) if options.profile and turn else call()
                    times[name, size] = seconds() - start
                    print(f"{size} {name}: {times[name, size]:.2f}", file=sys.stderr)
    print(pd.Series(times).unstack(sort=False)[list(options.sizes)].round(1).to_string())
    if options.profile:
        pstats.Stats(profile).sort_stats("cumulative").print_stats("lito_icl|local_backend", 40)


if __name__ == "__main__":
    main()
