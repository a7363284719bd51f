"""The paper's table 8, against your own key: both methods, with and without authentication.

    OPENAI_API_KEY=... python -m benchmarks.api_table8 DATA

DATA holds diabetes.csv, the Pima Indians Diabetes table with its label last. The script prints
what it would send and cost, and asks before it sends anything. Replies are cached, so a stopped
run resumes for free.
"""

import argparse
import itertools
import math
import sys

import pandas as pd

from benchmarks import protocol
from lito_icl import LITO, OpenAIBackend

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


def samplers(backend, seed):
    for method, authenticate in itertools.product(("conditional", "borderline"), (False, True)):
        name = method if authenticate else f"{method}, unauthenticated"
        yield name, LITO(backend, method=method, authenticate=authenticate, random_state=seed)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--model", default=OpenAIBackend().model)
    parser.add_argument("--base-url")
    parser.add_argument("--api-key-env")
    parser.add_argument("--context-tokens", type=int)
    parser.add_argument("--style", choices=["compact", "paper"], default="compact")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--yes", action="store_true", help="do not ask before sending")
    settings = vars(parser.parse_args())
    data, n_splits, agreed = (settings.pop(name) for name in ("data", "splits", "yes"))
    backend = OpenAIBackend(**settings, **CONTEXT)
    splits = [protocol.make_split("diabetes", RATIO, seed, data) for seed in range(n_splits)]
    runs = [(split, *pair) for split in splits for pair in samplers(backend, split.seed)]
    estimates = [sampler.estimate(split.X, split.y)[0] for split, _, sampler in runs]
    cost = sum(estimate.cost for estimate in estimates)
    price = "at unknown prices" if math.isnan(cost) else f"${cost:.2f}"
    print(
        f"{len(runs)} runs send Diabetes rows to {estimates[0].host}: about "
        f"{sum(e.tokens for e in estimates):,} tokens, {price}."
    )
    if not agreed and input("Go on? [y/N] ").strip().lower() != "y":
        sys.exit("Nothing was sent.")
    scores = [
        {"method": name, **protocol.score(*protocol.baseline(name, split), split).mean()}
        for split, name in itertools.product(splits, ("none", "smote"))
    ]
    for split, name, sampler in runs:
        rows = sampler.fit_resample(split.X, split.y)
        print(f"\n{name}, split {split.seed}\n{sampler.report_}", flush=True)
        scores.append({"method": name, **protocol.score(*rows, split).mean()})
    table = pd.DataFrame(scores).groupby("method", sort=False).mean()
    quoted = pd.DataFrame(QUOTED, index=["paper's f1", "paper's bacc"]).T
    print(f"\n{table.join(quoted).round(2).to_string()}")


if __name__ == "__main__":
    main()
