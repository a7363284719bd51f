"""The code in the manual and the notebooks runs, with a stand-in for the API."""

import re
import runpy
from pathlib import Path

import nbclient
import nbformat
import pytest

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


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=name)
def test_a_notebook_runs(path, reader):
    nbclient.NotebookClient(nbformat.read(path, as_version=4), timeout=300).execute()


def test_the_demo_prints_scores_before_and_after(capsys):
    runpy.run_path(str(ROOT / "examples/quickstart.py"))
    before, after = re.search(r"balanced_accuracy +(\S+) +(\S+)", capsys.readouterr().out).groups()
    assert float(after) > float(before)
