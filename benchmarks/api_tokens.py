"""Tokens for each authenticated row: the compact prompts against the paper's request shapes.

    python -m benchmarks.api_tokens DATA

DATA holds diabetes.csv and sick.csv. A stand-in server on loopback accepts the same share of rows
under either style, and counts prompts and replies with tiktoken's o200k_base.
"""

import argparse
import sys
import warnings

import pandas as pd

from benchmarks.protocol import make_split
from lito_icl import LITO, OpenAIBackend
from lito_icl.incontext.prompting.tokens import count_roughly, token_counter
from tests.chat_server import ChatServer, StandIn

ACCEPTANCE, CONTEXT = 0.7, 16_384


def measure(split, method, style, rows, count):
    majority, minority = split.classes
    verdicts = []

    class Coin(StandIn):
        def predict(self, cells):
            verdicts.append(self.rng.random() < ACCEPTANCE)
            return str(minority if verdicts[-1] else majority), 100

    with ChatServer(count=count, model=Coin, context=CONTEXT) as server:
        backend = OpenAIBackend(
            base_url=server.url,
            style=style,
            context_tokens=CONTEXT,
            max_total_tokens=10**8,
            cache=False,
        )
        wanted = {minority: (split.y == minority).sum() + rows}
        sampler = LITO(backend, method=method, sampling_strategy=wanted, progress=False)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The authenticator did no better")  # it is a coin
            sampler.fit_resample(split.X, split.y)
    examples = (len(rows) for p in server.prompts for rows in StandIn(p, None).classes.values())
    return {
        "requests": sampler.report_.usage.requests,
        "drafts": sampler.report_.drafted,
        "share of verdicts that accept": round(sum(verdicts) / len(verdicts), 2),
        "fewest examples of a class": min(examples) if style == "compact" else None,
        "tokens per row": round(sampler.report_.tokens / rows),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--rows", type=int, default=333, help="new rows; 333 balances Diabetes")
    options = parser.parse_args()
    if (count := token_counter(may_download=False)) is count_roughly:
        sys.exit("First fetch the vocabulary, with tiktoken.get_encoding('o200k_base').")
    for table, ratio in [("diabetes", 20), ("sick", 100)]:
        split = make_split(table, ratio, 0, options.data)
        for method in ("conditional", "borderline"):
            styles = ("paper", "compact")
            runs = pd.DataFrame({s: measure(split, method, s, options.rows, count) for s in styles})
            paper, compact = runs.loc["tokens per row"]
            print(f"\n{table}, {method}: {paper / compact:.1f} times fewer\n{runs}", flush=True)


if __name__ == "__main__":
    main()
