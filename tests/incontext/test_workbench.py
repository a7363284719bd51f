import pandas as pd
import pytest
from typer.testing import CliRunner

from lito_icl import OpenAIBackend, Workbench
from lito_icl.cli import app
from lito_icl.incontext.messages import TASKS
from tests.chat_server import ChatServer, completion, split
from tests.incontext.cases import X, assert_valid, y


def bench(server, X=X, **settings):
    return Workbench(X, y, OpenAIBackend(base_url=server.url, **settings))


@pytest.mark.parametrize("task", TASKS)
def test_what_is_rendered_is_what_is_sent(server, task):
    prompt = bench(server).render(task, n=8)
    assert not server.requests
    trial = bench(server).send(task, n=8)
    assert server.prompts == [prompt.text]
    assert server.requests[0]["max_tokens"] == prompt.max_reply_tokens
    assert len(trial.rows) + len(trial.rejected) == {"importance": 5, "effects": 1}.get(task, 8)
    assert trial.reply in repr(trial)


def test_each_rejection_has_its_line_and_reason():
    good = "40,190.5,flex,True,3,churn"
    lines = {"40,190.5,gold,True,3,churn": "unknown category", "1,2,3,4": "wrong width"}
    reply = completion("\n".join([good, *lines, good]))
    with ChatServer(intercept=lambda request: reply) as server:
        trial = bench(server).send()
    assert_valid(trial.rows, X)
    assert trial.rows.bill.tolist() == [190.5]
    assert dict(trial.rejected.to_numpy()) == lines | {good: "copies a new row"}


def test_cached_replies_are_marked_and_fresh_ones_drawn(server):
    first, again, fresh = (bench(server).send(fresh=fresh) for fresh in (False, False, True))
    assert [first.cached, again.cached, fresh.cached] == [False, True, False]
    assert first.reply == again.reply != fresh.reply
    assert "from the cache" in again._repr_html_()
    assert server.prompts[0] == server.prompts[1]


def test_an_edited_template_needs_no_restart(server, tmp_path):
    template = tmp_path / "generate.jinja"
    template.write_text("One {{ target }}")
    workbench = bench(server, templates=tmp_path)
    assert workbench.render().text == "One churn"
    template.write_text("Two {{ target }}")
    assert workbench.render(label="stay").text == "Two stay"
    assert workbench.send().rejected.reason.tolist() == ["unanswered"]


@pytest.mark.parametrize("task", ["generate", "impute"])
def test_variants_are_compared(server, task):
    workbench = bench(server)
    variants = {"default": None, "no examples": {"table": "A table.\n"}}
    scores = workbench.compare(variants, task, n=30)
    good, bad = scores.loc["default"], scores.loc["no examples"]
    assert good.valid > 0.7 > bad.valid == 0
    assert good.accuracy > 0.7 > bad.accuracy == 0
    assert 0.5 < good.variety < 2
    assert good.tokens_per_accepted == pytest.approx(
        good.tokens / (30 * good.valid * good.accepted)
    )
    assert not scores.cached.any()
    pd.testing.assert_frame_equal(
        workbench.compare(variants, task, n=30), scores.assign(cached=True)
    )


def test_accuracy_is_measured_on_rows_outside_the_prompt(server):
    bench(server).compare({"default": None})
    rows = [split(line) for line in server.prompts[-1].split("\n")]
    tested = {tuple(row[1:]) for row in rows if row and row[0].startswith("r")}
    shown = {tuple(split(line)[:-1]) for prompt in server.prompts for line in prompt.split("\n")}
    assert len(tested) == 25 + 5
    assert not tested & shown


def test_markup_in_a_table_stays_text(server):
    trial = bench(server, X.rename(columns={"age": "<script>"}).replace("flex", "<img>")).send()
    html = trial._repr_html_() + trial.prompt._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script>" not in html
    assert "<img>" not in html


@pytest.fixture
def table_file(tmp_path):
    X.assign(outcome=y).to_csv(tmp_path / "table.csv", index=False)
    return [str(tmp_path / "table.csv"), "--target", "outcome"]


def test_the_prompts_command_prints_and_sends_nothing(server, table_file):
    options = [
        "--base-url",
        server.url,
        "--method",
        "borderline",
        "--set",
        "persona=Be an actuary.",
    ]
    result = CliRunner().invoke(app, ["prompts", *table_file, *options])
    assert result.exit_code == 0, result.output
    assert result.stdout.count("Be an actuary.") == result.stderr.count("for the reply") == 3
    assert all(words in result.stdout for words in ("Rank the", "Fill in", "Decide the"))
    assert not server.requests


@pytest.mark.parametrize("method", ["conditional", "borderline"])
def test_the_oversample_command_previews_and_runs(server, table_file, tmp_path, method):
    command = ["oversample", *table_file, "--backend", "openai", "--base-url", server.url]
    command += ["--method", method, "-o", str(tmp_path / "out.csv")]
    assert "real rows" in CliRunner().invoke(app, [*command, "--dry-run"]).stdout
    assert not server.requests
    result = CliRunner().invoke(app, command)
    assert result.exit_code == 0, result.output
    assert pd.read_csv(tmp_path / "out.csv").outcome.value_counts().tolist() == [100, 100]


def test_rows_come_in_the_given_library_with_their_own_class_texts(server):
    pl = pytest.importorskip("polars")
    table = pl.from_pandas(X.assign(note=y))
    backend = OpenAIBackend(base_url=server.url)
    trial = Workbench(table, y, backend, kinds={"note": "ignore"}).send(label="churn", n=8)
    assert trial.rows.schema == table.schema
    assert set(trial.rows["note"]) == {"churn"}
    assert "good" in repr(trial) and "<table" in trial._repr_html_()
