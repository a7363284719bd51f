"""Tables and samplers that the tests of the in-context backend share."""

import numpy as np
import pandas as pd

from lito_icl import LITO, OpenAIBackend
from tests.chat_server import ChatServer, StandIn
from tests.tables import mixed_table

X, y = mixed_table(common=100, rare=15)
KEY = "sk-not/a+real-key"
ONE_REQUEST = {"authenticate": False, "wanted": {"churn": 18}}
AWKWARD = [
    "a, b", 'say "hi"', "two\nlines", "café", "漢字", "this is that", "?", "None", "NA", "{{ x }}",
    "<|endoftext|>", "", " padded ", "a|b", "1. first", "back\\slash", "```", "r123", "<think>",
    '{"plan": 1}',
]  # fmt: skip


def sampler(server, method="conditional", authenticate=True, wanted="auto", seed=0, **settings):
    backend = OpenAIBackend(**{"base_url": server.url} | settings)
    return LITO(
        backend,
        method=method,
        authenticate=authenticate,
        sampling_strategy=wanted,
        random_state=seed,
        progress=False,
    )


def failing(*responses):
    """A server that sends these responses first."""
    queue = list(responses)
    return ChatServer(intercept=lambda request: queue.pop(0) if queue else None)


def examples_in(prompt):
    """The lines of each class's examples."""
    classes = StandIn(prompt, None).classes
    return {label: [",".join(row[:-1]) for row in rows] for label, rows in classes.items()}


def awkward_table():
    rng = np.random.default_rng(0)
    n = 240
    rare = np.arange(n) % 4 == 0
    table = pd.DataFrame(
        {
            'a, "b"\n{{ c }}': pd.Series(rng.choice([*AWKWARD, None], n), dtype=object),
            "?": rng.normal(5 * rare, 1).round(2),
            "<|endoftext|> is": rng.integers(0, 500, n),
            "id": rng.choice(["00501", "00502", "10501"], n),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
        }
    )
    return table, pd.Series(np.where(rare, "yes", "yes, later"), name="id")


def assert_valid(new, real):
    """Checked without the library's own validator."""
    assert (new.dtypes == real.dtypes).all()
    for name, values in new.items():
        assert real[name].hasnans or not values.hasnans
        if values.dtype.kind in "ifM":
            assert values.dropna().between(real[name].min(), real[name].max()).all()
        else:
            assert set(values.dropna()) <= set(real[name].dropna())
    assert not pd.concat([real.drop_duplicates(), new]).duplicated().any()
