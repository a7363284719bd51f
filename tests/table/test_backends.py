"""What depends on how a backend spells a table: the text encoding and the prompts."""

import numpy as np
import pandas as pd
import pytest

from lito_icl import LITO, LITOWarning, LocalBackend, OpenAIBackend
from tests.chat_server import ChatServer
from tests.table.frames import AWKWARD, assert_in_range, assert_occurs, labelled, new_rows


@pytest.fixture
def text_backend():
    pytest.importorskip("transformers")
    return LocalBackend(encoding="text", blocks=1, steps=1, batch_size=2)


@pytest.mark.parametrize("method", ["conditional", "borderline"])
def test_awkward_cells_survive_the_text_encoding(text_backend, method, rng):
    n = 60
    words = {"a, b is\n{{ c }}": rng.choice(AWKWARD, n), "zip": rng.choice(["00501", "10", "1"], n)}
    numbers = {
        "<|endoftext|>": rng.uniform(-2e-9, 2e-9, n),
        "huge": rng.uniform(1e15, 2e15, n),
        "gaps": np.where(rng.random(n) < 0.3, np.nan, rng.uniform(1, 99, n).round(2)),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
    }
    X, y = labelled(words | numbers)
    sampler = LITO(text_backend, method=method, authenticate=False, sampling_strategy={"yes": 21})
    new = new_rows(sampler, X, y.map({0: "yes, later", 1: "yes"}))
    for name in words:
        assert_occurs(new[name], X[name])
    for name in numbers:
        assert_in_range(new[name], X[name])


def test_rows_too_long_for_the_text_encoding(text_backend, rng):
    with pytest.raises(ValueError, match=r"(?i)leave out|drop"):
        LITO(text_backend).fit_resample(*labelled(rng.normal(size=(12, 300))))


def test_rows_too_long_for_an_api_model(rng):
    with ChatServer() as server, pytest.raises(ValueError, match=r"(?i)leave out|drop"):
        backend = OpenAIBackend(base_url=server.url, context_tokens=2048)
        LITO(backend).fit_resample(*labelled(rng.normal(size=(12, 300))))
    assert not server.requests


@pytest.mark.parametrize("method", ["conditional", "borderline"])
def test_prompts_hold_no_identifier_and_few_of_many_levels(method, rng):
    n = 9000
    X, y = labelled(
        {
            "contact": [f"user{i}@example.com" for i in range(n)],
            "badge": pd.Categorical([f"badge-{i}" for i in range(n)]),
            "note": "confidential " + pd.Series(rng.integers(0, 9, n)).astype(str),
            "product": [f"item {i}" for i in rng.integers(0, 3000, n)],
        }
    )
    settings = {"method": method, "kinds": {"note": "ignore"}, "sampling_strategy": {1: 2260}}
    with ChatServer() as server, pytest.warns(LITOWarning, match="contact"):
        backend = OpenAIBackend(base_url=server.url, context_tokens=100_000)
        LITO(backend, **settings).fit_resample(X, y)
    assert server.prompts
    for prompt in server.prompts:
        assert not any(secret in prompt for secret in ("example.com", "badge", "confidential"))
        assert 0 < prompt.count("item ") < 300
