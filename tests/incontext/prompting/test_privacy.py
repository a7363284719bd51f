"""With max_real_rows=0 nothing that one real row holds reaches a server."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from lito_icl import LITO, OpenAIBackend, Workbench
from lito_icl.backend import Job
from lito_icl.cli import app
from lito_icl.table import learn_table
from tests.backends import QuickBackend
from tests.incontext.cases import assert_valid, sampler
from tests.tables import mixed_table

X, y = mixed_table(common=150, rare=30)
rng = np.random.default_rng(0)
X = X.assign(
    bill=X.bill + rng.integers(1, 10, 180) / 1000,  # no summary has a third decimal
    code=rng.choice([11, 22, 33], 180),
    day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 180), "D"),
)
X.loc[:3, "plan"], X.loc[4:7, "code"] = "platinum", 987_654
X.loc[8:9, "age"], X.loc[10, "day"] = [-76_543, 87_651], pd.Timestamp("1931-05-06")
PLANTED = ["platinum", "987654", "76543", "87651", "1931", *(f"{bill:.3f}" for bill in X.bill)]


def found(sent):
    return [value for value in PLANTED if value in sent]


def bodies(server):
    return json.dumps([request | {"seed": None} for request in server.requests])


@pytest.mark.parametrize("reply_format", ["csv", "json"])
def test_a_whole_run_sends_no_planted_value(server, reply_format):
    settings = {"reply_format": reply_format, "context_tokens": 16_384, "wanted": {"churn": 90}}
    lito = sampler(server, max_real_rows=0, **settings)
    [estimate] = lito.estimate(X, y)
    assert estimate.real_rows == 0
    assert "no real row" in str(estimate)
    assert_valid(lito.fit_resample(X, y)[0][len(X) :], X)
    assert any("Decide" in prompt for prompt in server.prompts)
    assert not lito.report_.controls
    assert found(bodies(server)) == []
    sampler(server, **settings).fit_resample(X, y)
    assert set(PLANTED[:5]) < set(found(bodies(server)))


def test_own_templates_and_the_workbench_are_told_no_more(server):
    everything = "{{ columns }} {{ classes }} {{ shots }} {{ rows }} {{ relations }}"
    backend = OpenAIBackend(base_url=server.url, max_real_rows=0)
    bench = Workbench(X, y, backend)
    for task in ("generate", "authenticate", "importance"):
        assert found(bench.render(task, templates={task: everything}).text) == []
    assert bench.compare({"packaged": None}, n=10).valid.item() > 0
    assert found(bodies(server)) == []


def test_a_relation_neither_quotes_a_cell_nor_puts_one_into_a_draft(server):
    shop = np.repeat([0, 1, 2, 3], [60, 60, 57, 3])
    table = X[["bill"]].assign(
        shop=np.array(["north", "south", "east", "tiny"])[shop],
        region=np.array(["a", "a", "b", "secret"])[shop],
        fee=np.where(np.arange(180) % 3, rng.integers(0, 4, 180), 4321),
        member=np.arange(180) % 3 == 0,
    )
    table = pd.concat([table, table.head(177).assign(shop="west", region="b", bill=X.bill + 1)])
    labels = pd.concat([y, y.head(177)])

    assert "= 4321" in Workbench(table, labels).render().text
    learnt = learn_table(table, labels)
    model = OpenAIBackend(base_url=server.url, max_real_rows=0).fit(learnt, Job({0: 9}))
    model.predict_proba(learnt.cells.iloc[[179]], seed=0)  # the worst that a repair could make
    assert not any(text in bodies(server) for text in ("= 4321", "tiny", "secret"))
    assert found(bodies(server)) == []


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda private: LITO(private, method="borderline"), "borderline method sends real rows"),
        (lambda private: LITO(QuickBackend(), authenticate=private), "Another backend's drafts"),
        (lambda private: LITO(private.set_params(style="paper")), "shows real rows"),
        (lambda private: LITO(private, kinds={"bill": "category"}), r"none for \['bill'\]"),
    ],
)
def test_what_needs_real_rows_is_refused(server, make, message):
    with pytest.raises(ValueError, match=message):
        make(OpenAIBackend(base_url=server.url, max_real_rows=0)).fit_resample(X, y)
    assert not server.requests


def test_the_command_takes_zero(tmp_path):
    X.assign(outcome=y).to_csv(file := tmp_path / "table.csv", index=False)
    result = CliRunner().invoke(
        app, ["prompts", str(file), "-t", "outcome", "--max-real-rows", "0"]
    )
    assert result.exit_code == 0, result.output
    assert result.stdout.count("No real row can be shown") == 2
    assert found(result.stdout) == []
