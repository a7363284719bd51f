"""Effects as models write them, read through the workbench."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lito_icl import OpenAIBackend, Workbench
from lito_icl.incontext.messages import Reply
from lito_icl.incontext.parsing.effects import parse_effects
from lito_icl.incontext.prompting.notation import Notation
from lito_icl.table import learn_table
from tests.chat_server import ChatServer, completion

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "a - b": rng.normal(size=90).round(2),
        "rate, net": np.where(rng.random(90) < 0.2, np.nan, rng.normal(size=90).round(2)),
        "plan": rng.choice(["x, y", "z"], 90),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(900, size=90), "D"),
    }
)
y = pd.Series(np.arange(90) < 20, name="rare")
NOTATION = Notation(learn_table(X, y))


def said(reply, finish="stop"):
    with ChatServer(intercept=lambda _: completion(reply, finish)) as server:
        trial = Workbench(X, y, OpenAIBackend(base_url=server.url)).send("effects")
    return dict(trial.rows.to_numpy()), trial.rejected.reason.tolist()


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("a - b, 2, 1\nA - B, -1, -0.5", {"a - b": "-1: -0.5, 2: +1"}),
        ('"rate, net",NA,1\nrate, net,0,+2', {"rate, net": "0: +2, missing: +1"}),
        ('```csv\n1. plan,"x, y",0.3\n2. plan,Z,\u22121\n```', {"plan": "x, y: +0.3, z: -1"}),
        ("| day | 2025-01-01 | 1 |", {"day": "2025-01-01: +1"}),
        ('a - b / "rate, net",3,1', {"`a - b` / `rate, net`": "3: +1"}),
        ('{"effects": [{"column": "plan", "value": "z", "effect": 2}]}', {"plan": "z: +2"}),
        ("plan,z,1\nplan,z,2", {"plan": "z: +1.5"}),
    ],
)
def test_points_are_read_however_they_are_written(reply, expected):
    assert said(reply) == (expected, [])


def test_each_bad_line_is_named():
    reply = "rare,1,1\nplan * day,1,1\nplan,w,1\nday,soon,1\nplan,z,nan\nplan,z,1e9\nplan,z,1"
    reasons = ["names no column"] * 2 + ["unknown value"] * 2 + ["unreadable effect"] * 2
    assert said(reply, "length") == ({}, [*reasons, "cut short"])


PIECES = [*X, "z", ",", ",", "\n", "*", "1", "-2.5", "inf", "NA", '"', "{", "}", ":", "|", "1e999"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_any_reply_gives_finite_effects_or_none(pieces):
    for line in parse_effects(Reply("".join(pieces)), NOTATION).lines.values():
        assert np.isfinite(line.values[-1]) and not np.isinf(line.values).any()
