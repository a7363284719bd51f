"""The paper's table 8, against your own key: both methods, with and without authentication.

    OPENAI_API_KEY=... python -m benchmarks.api_table8 DATA

DATA holds diabetes.csv, the Pima Indians Diabetes table with its label last. The script prints
what it would send and cost, and asks before it sends anything. Replies are cached, so a stopped
run resumes for free. All runs ask at once, so a slow server sees few rounds of requests; give it
a long --timeout and a large --rows-per-request and --context-tokens.
"""

import argparse
import itertools
import math
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
from sklearn.base import clone

from benchmarks import protocol
from lito_icl import LITO, OpenAIBackend, ShortfallError

RATIO = 20
QUOTED = {  # Yang et al. (ICLR 2024), table 8, with GPT-3.5-turbo-0613
    "none": (49.54, 54.29),
    "smote": (61.06, 61.28),
    "conditional, unauthenticated": (64.70, 65.42),
    "conditional": (67.37, 66.88),
    "borderline, unauthenticated": (58.32, 59.76),
    "borderline": (63.68, 64.01),
}
CONTEXT = {
    "persona": "You are a physician who specialises in diabetes.",
    "class_descriptions": {0: "no diabetes", 1: "diabetes"},
}


def samplers(backend, authenticator, seed):
    for method, authenticate in itertools.product(("conditional", "borderline"), (False, True)):
        name = method if authenticate else f"{method}, unauthenticated"
        options = {"authenticate": authenticate and authenticator, "progress": False}
        yield name, LITO(backend, method=method, random_state=seed, **options)


def resample(run):
    """The rows to train on. A run that falls short is scored with the rows that it made."""
    split, name, sampler = run
    try:
        rows, account = sampler.fit_resample(split.X, split.y), sampler.report_
    except ShortfallError as error:
        rows, account = protocol.with_real_rows(error.X, error.y, split), f"FELL SHORT: {error}"
    print(f"\n{name}, split {split.seed}\n{account}", flush=True)
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--model", default=OpenAIBackend().model)
    parser.add_argument("--base-url")
    parser.add_argument("--authenticator-url", help="another server, to authenticate the drafts")
    parser.add_argument("--api-key-env")
    parser.add_argument("--cache-dir")
    parser.add_argument("--rows-per-request", type=int, default=OpenAIBackend().rows_per_request)
    parser.add_argument("--timeout", type=float, default=OpenAIBackend().timeout)
    parser.add_argument("--context-tokens", type=int)
    parser.add_argument("--style", choices=["compact", "paper"], default="compact")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--yes", action="store_true", help="do not ask before sending")
    settings = vars(parser.parse_args())
    data, n_splits, agreed = (settings.pop(name) for name in ("data", "splits", "yes"))
    url, authenticator = settings.pop("authenticator_url"), True
    backend = OpenAIBackend(**settings, **CONTEXT)
    if url:
        # Only rows in an authenticator's pool of examples are converted, so it must hold all.
        # A prompt still shows as many of each class as the rare one has.
        authenticator = clone(backend).set_params(base_url=url, examples_per_class=100)
    splits = [protocol.make_split("diabetes", RATIO, seed, data) for seed in range(n_splits)]
    runs = [(s, *pair) for s in splits for pair in samplers(backend, authenticator, s.seed)]
    estimates = [e for split, _, sampler in runs for e in sampler.estimate(split.X, split.y)]
    cost = sum(estimate.cost for estimate in estimates)
    price = "at unknown prices" if math.isnan(cost) else f"${cost:.2f}"
    hosts = " and ".join(sorted({estimate.host for estimate in estimates}))
    print(
        f"{len(runs)} runs send Diabetes rows to {hosts}: about "
        f"{sum(e.tokens for e in estimates):,} tokens, {price}."
    )
    if not agreed and input("Go on? [y/N] ").strip().lower() != "y":
        sys.exit("Nothing was sent.")
    scores = [
        {"method": name, **protocol.score(*protocol.baseline(name, split), split).mean()}
        for split, name in itertools.product(splits, ("none", "smote"))
    ]
    with ThreadPoolExecutor(len(runs)) as pool:
        resampled = list(pool.map(resample, runs))
    for (split, name, _), rows in zip(runs, resampled, strict=True):
        scores.append({"method": name, **protocol.score(*rows, split).mean()})
    table = pd.DataFrame(scores).groupby("method", sort=False).mean()
    quoted = pd.DataFrame(QUOTED, index=["paper's f1", "paper's bacc"]).T
    print(f"\n{table.join(quoted).round(2).to_string()}")


if __name__ == "__main__":
    main()
