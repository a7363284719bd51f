"""What a prompt tells the model, and how the batches of a run differ."""

import re

import numpy as np
import pandas as pd
import pytest

from lito_icl import OpenAIBackend, Workbench
from tests.chat_server import ChatServer, StandIn, completion
from tests.incontext.cases import X, examples_in, sampler, y
from tests.tables import mixed_table


def test_shares_summaries_precision_and_relations_are_told():
    paid = X.assign(
        paid=(X.bill * np.linspace(0.3, 1, len(X))).round(2), fee=(X.age * X.bill).round(2)
    )
    text = Workbench(paid, y).render().text
    assert "outcome is churn: 13% of all rows\noutcome is stay: 87% of all rows\n- age: p5=" in text
    assert f"p50={X.age[y == 'stay'].median():.0f} " in text
    assert f"{X.bill.max()}; in steps of 0.01\n" in text
    assert "- bill is never below paid\n" in text
    assert "computed from the columns above:\n- fee = age * bill\n" in text


def test_summaries_give_way_in_a_small_context():
    wide = pd.DataFrame(np.random.default_rng(0).integers(0, 99, (len(y), 40))).add_prefix("c")
    small, large = (Workbench(wide, y, OpenAIBackend(context_tokens=n)) for n in (4096, 16_384))
    assert "p50=" not in small.render().text
    assert large.render().text.count("p50=") == 40


@pytest.mark.parametrize("method", ["conditional", "borderline"])
def test_a_bounded_job_stays_near_its_estimate(method):
    class Obedient(StandIn):
        def draw(self, i, examples):
            if i == 0 and "age is at least 60 and at most 66." in self.prompt:
                return str(self.rng.randint(60, 66))
            return super().draw(i, examples)

    with ChatServer(model=Obedient) as server:
        lito = sampler(server, method, authenticate=False).set_params(bounds={"age": (60, 66)})
        assert lito.fit_resample(X, y)[0].age[len(X) :].between(60, 66).all()
    assert lito.report_.tokens < 1.3 * lito.estimate(X, y)[0].tokens


def test_each_batch_has_a_focus_and_together_they_follow_the_class(server):
    X, y = mixed_table(common=400, rare=100)
    X, settings = (
        X[["age", "bill"]],
        {"context_tokens": 16_384, "concurrency": 1, "rows_per_request": 30},
    )
    sampler(server, authenticate=False, wanted={"churn": 230}, **settings).fit_resample(X, y)
    pattern = r"Write (\d+) new.*members whose (\w+) is (?:above (\S+)|).*?(?:most (\S+)|)\.\nReply"
    batches = [re.search(pattern, prompt, re.DOTALL).groups() for prompt in server.prompts[:5]]
    assert len({batch[1:] for batch in batches}) == 5
    weights = sum(
        int(n) * inside / inside.mean()
        for n, name, low, high in batches
        for inside in [X[name][y == "churn"].between(float(low or 0), float(high or 1e9), "right")]
    )
    assert weights.max() / weights.min() < 1.25


def test_a_row_asked_about_is_no_example_and_no_row_repeats_the_label(server):
    sampler(server, "borderline").set_params(step=1, order="random").fit_resample(X, y)
    for prompt in server.prompts:
        examples = examples_in(prompt)
        shown = [row.split(",") for rows in examples.values() for row in rows]
        assert min(map(len, examples.values())) >= 4
        assert not re.search(r",(churn|stay)$", prompt, re.MULTILINE)
        for row in StandIn(prompt, None).asked.values():
            given = [i for i, cell in enumerate(row[:5]) if cell != "?"]
            if 1 in given:  # a bill tells the row
                assert not any(all(row[i] == other[i] for i in given) for other in shown)


def test_a_top_up_is_worth_its_preamble():
    class Careless(StandIn):
        def reply(self, as_json):
            return super().reply(as_json)[::2]

    with ChatServer(model=Careless) as server:
        sampler(server, authenticate=False, wanted={"churn": 17}).fit_resample(X, y)
    [prompt] = server.prompts
    assert int(re.search(r"Write (\d+)", prompt)[1]) > 20


@pytest.mark.parametrize("label", ["", ",1"])
@pytest.mark.parametrize("numbered", [False, True])
def test_rows_are_read_with_or_without_their_label(label, numbered):
    table = X[["bill", "age"]].assign(flag=np.arange(len(X)) % 2)
    lines = [f"{i}," * numbered + f"190.0{i},40,0{label}" for i in (1, 2, 3)]
    reply = completion("\n".join([*lines, f"190.04,40{label}"]))  # the last is a cell short
    with ChatServer(intercept=lambda _: reply) as server:
        trial = Workbench(table, (y == "churn") * 1, OpenAIBackend(base_url=server.url)).send()
    assert trial.rows.to_numpy().tolist() == [[190.01, 40, 0], [190.02, 40, 0], [190.03, 40, 0]]
