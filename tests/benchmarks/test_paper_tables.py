import importlib
import json
from pathlib import Path

import pytest

from tests.backends import QuickBackend
from tests.evaluation.cases import clouds


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    module = importlib.import_module("paper_tables")
    monkeypatch.setattr(module, "LocalBackend", QuickBackend)
    return module


def test_the_training_rows_are_cut_to_a_long_tail(benchmark_module):
    split = benchmark_module.protocol.make_split("ordered", 64, seed=10)
    assert split.y.value_counts().tolist() == pytest.approx(
        [1600, 800, 400, 200, 100, 50, 25], abs=1
    )
    assert len(split.X_test) == 1000
    assert split.X.merge(split.X_test).empty


def test_a_second_run_adds_only_what_is_missing(benchmark_module, tmp_path, capsys):
    X, y = clouds(rare=30, common=60)
    X.assign(label=y).to_csv(tmp_path / "diabetes.csv", index=False)
    results = tmp_path / "results.jsonl"
    command = [str(tmp_path), "--results", str(results), "--tables", "diabetes"]
    command += ["--ratios", "extreme", "--seeds", "1", "--methods", "real", "random"]
    benchmark_module.main(command)
    first = results.read_text()
    benchmark_module.main([*command, "lito-c", "single-importance"])
    assert results.read_text().startswith(first)
    real, repeated, lito, _ = map(json.loads, results.read_text().splitlines())
    assert (real["coverage"], repeated["copies"], lito["copies"]) == (1, 100, 0)
    summary = capsys.readouterr().out
    assert f"| {lito['f1']:.1f} / {lito['bacc']:.1f} | 49.8 / 54.4 |" in summary
    assert "SOS (quoted)" in summary and "table 3" in summary
