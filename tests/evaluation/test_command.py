import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

from lito_icl import LocalBackend
from lito_icl.cli import app
from tests.backends import QuickModel
from tests.chat_server import ChatServer
from tests.evaluation.cases import patients, run


@pytest.fixture(autouse=True)
def tables(monkeypatch, tmp_path):
    """The tables that the model was fitted on. Quick stand-ins replace it and the learners."""
    seen = []
    monkeypatch.setattr(LocalBackend, "fit", lambda _, t, job: seen.append(t) or QuickModel(t))
    quick = {"logistic": LogisticRegression()}
    monkeypatch.setattr("lito_icl.evaluation.classifiers.usual_learners", lambda: quick)
    monkeypatch.chdir(tmp_path)
    X, y = patients()
    X.assign(state=y, visit=np.arange(len(X)), home=np.arange(len(X)) // 5).to_csv(
        "all.csv", index=False
    )
    X.assign(state=y).to_csv("in.csv", index=False)
    return seen


def lito(line):
    return CliRunner().invoke(app, line.split())


def test_a_file_gives_the_frames_scores_and_a_report(tmp_path):
    done = lito("evaluate in.csv -t state --folds 2 -o report.html --map pca")
    assert done.exit_code == 0, done.output
    expected = run(*patients())
    ours, theirs = (" ".join(t.splitlines()[3:9]).split() for t in (str(expected), done.stdout))
    assert ours == theirs
    verdict = done.stdout.split("\n\nWhat to do")[0].splitlines()[-1]
    assert verdict in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_marked_rows_are_left_out():
    lito("oversample in.csv -t state -o out.csv --mark")
    done = lito("evaluate out.csv -t state --folds 2 --amount 0.5")
    assert "300 real rows (200 synthetic ones left out)" in done.stdout
    assert "LITO at 50%" in done.stdout


@pytest.mark.parametrize(
    ("name", "read"),
    [("out.csv", pd.read_csv), ("out.parquet", pd.read_parquet), ("out.xlsx", pd.read_excel)],
)
def test_unmarked_rows_are_left_out(name, read):
    lito(f"oversample in.csv -t state -o {name} --ratio 0.5")
    expected = "300 real rows (75 synthetic ones left out)"
    assert expected in lito(f"evaluate {name} -t state --folds 2 --time weight").stdout
    X = read(name)
    assert expected in str(run(X, X.pop("state")))


def test_groups_stay_whole_and_are_no_feature(tables):
    lito("evaluate all.csv -t state --folds 2 --groups home --kind visit=number")
    assert len(tables) == 2
    for table in tables:
        assert "home" not in table.schema.header
        assert set((table.cells["visit"] // 5).value_counts()) == {5}


def test_a_column_of_kind_group_stays_whole(tables):
    lito("evaluate all.csv -t state --folds 2 --kind home=group --kind visit=number")
    assert len(tables) == 2
    for table in tables:
        assert "home" not in table.schema.names
        assert set((table.cells["visit"] // 5).value_counts()) == {5}


@pytest.mark.parametrize("column", ["visit", "seen"])
def test_time_trains_on_earlier_rows(tables, column):
    done = lito(f"evaluate all.csv -t state --folds 2 --time {column}")
    assert len(tables) == 2, done.output
    X = patients()[0].assign(visit=range(300))
    for table in tables:
        trained = X.weight.round(6).isin(table.cells["weight"].round(6))
        assert X[column][trained].max() < X[column][~trained].min()


def test_a_dry_run_states_the_cost_and_sends_nothing():
    with ChatServer() as server:
        done = lito(f"evaluate in.csv -t state --backend openai --base-url {server.url} --dry-run")
    assert done.exit_code == 0
    assert done.stdout.startswith("Sampling in 10 training folds will take about")
    assert not server.requests


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o old.html", "--force"),
        ("-o report.csv", "must end in .html"),
        ("--time ward", "needs a date or a number"),
        ("--groups wart", "Did you mean 'ward'"),
        ("--groups ward --time seen", "not both"),
        ("--dry-run", "--backend openai"),
    ],
)
def test_mistakes_are_refused_before_any_training(tables, tmp_path, options, message):
    (tmp_path / "old.html").write_text("kept")
    done = lito(f"evaluate in.csv -t state {options}")
    assert done.exit_code == 1
    assert message in done.stderr
    assert not tables
