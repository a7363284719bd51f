"""The code in the manual and the notebooks runs, with a stand-in for the API."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pandas as pd
import pytest
from typer.testing import CliRunner

import dev
from lito_icl.cli import app
from tests.chat_server import ChatServer

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("examples/*.ipynb"))
CODE = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name(path):
    return path.name


@pytest.fixture
def reader(monkeypatch, tmp_path):
    """An empty folder, and a key for a server on loopback."""
    with ChatServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
        monkeypatch.chdir(tmp_path)
        yield


@pytest.mark.parametrize("page", [p for p in PAGES if CODE.search(p.read_text("utf-8"))], ids=name)
def test_the_code_of_a_page_runs_from_top_to_bottom(page, reader):
    namespace = {"__name__": "__main__"}
    for number, code in enumerate(CODE.findall(page.read_text("utf-8")), 1):
        exec(compile(code, f"{page.name}, block {number}", "exec"), namespace)


def test_the_first_steps_lead_from_a_file_to_a_scored_file(reader):
    text = (ROOT / "docs/index.md").read_text("utf-8")
    exec(CODE.findall(text)[0], {})
    for command in re.findall(r"(?m)^lito (.*)", text):
        quick = ["--folds=2", "--classifier=logistic"] * command.startswith("evaluate")
        command = command.replace(" -o report.html", "")  # its map is slow to start
        assert CliRunner().invoke(app, shlex.split(command) + quick).exit_code == 0, command
    assert (pd.read_csv("scored.csv").prediction == "malignant").mean() > 0.7


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_site_builds_with_its_generated_references(tmp_path):
    for part in ("docs", "lito_icl", "local_backend"):
        shutil.copytree(ROOT / part, tmp_path / part)
    shutil.copy(ROOT / "zensical.toml", tmp_path)
    (tmp_path / "build").mkdir()
    for step in dev.DOCS:
        subprocess.run([sys.executable, *step.split()], cwd=tmp_path, check=True)
    assert "--teacher" in (tmp_path / "build/site/commands.html").read_text("utf-8")
    assert "max_real_rows" in (tmp_path / "build/site/reference.html").read_text("utf-8")


@pytest.mark.parametrize("path", NOTEBOOKS, ids=name)
def test_a_notebook_runs(path, reader):
    nbclient.NotebookClient(nbformat.read(path, as_version=4), timeout=300).execute()


def test_the_demo_prints_scores_before_and_after(capsys):
    runpy.run_path(str(ROOT / "examples/quickstart.py"))
    before, after = re.search(r"balanced_accuracy +(\S+) +(\S+)", capsys.readouterr().out).groups()
    assert float(after) > float(before)
