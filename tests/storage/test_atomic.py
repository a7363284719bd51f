"""What a killed run leaves behind is cleared by the next, and nothing else is."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from lito_icl.incontext.client.cache import ReplyCache
from lito_icl.incontext.messages import Reply
from lito_icl.storage.atomic import atomic
from lito_icl.storage.folder import read_folder, write_folder


def killed(script, path):
    """Runs a script that dies where it calls `die`, with no chance to tidy up."""
    start = "import os, sys, pathlib; path = pathlib.Path(sys.argv[1]); die = lambda: os._exit(9)\n"
    assert subprocess.run([sys.executable, "-c", start + script, path], check=False).returncode == 9


def names(folder):
    return sorted(path.name for path in folder.iterdir())


WRITE = """
from lito_icl.storage.atomic import atomic
with atomic(path) as scratch:
    scratch.write_text("real rows")
    die()
"""


@pytest.mark.parametrize("following", ["save", "reply", "clear"])
def test_the_next_write_clears_what_a_killed_run_left(tmp_path, following):
    cache = ReplyCache(tmp_path)
    cache.folder.mkdir()
    killed(WRITE, cache.folder / "out.csv")
    left = list(cache.folder.iterdir())
    assert left and not any(path.name.startswith(".") for path in left)
    if following == "save":
        write_folder(cache.folder / "saved", "thing", {}, {})
    elif following == "reply":
        cache.fetch("question", lambda: Reply("answer"), keep=lambda reply: True)
    else:
        cache.clear()
    assert not any(path.exists() for path in left)


def test_a_write_in_progress_is_left_alone(tmp_path):
    with atomic(tmp_path / "a") as first:
        first.write_text("a")
        with atomic(tmp_path / "b") as second:
            second.write_text("b")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "a", "b": "b"}


def test_a_save_that_was_being_replaced_at_the_kill_comes_back(tmp_path):
    write_folder(tmp_path / "saved", "thing", {"version": 1}, {})
    script = """
from lito_icl.storage.atomic import atomic
with atomic(path) as scratch:
    scratch.mkdir()
    pathlib.Path.replace = lambda *_: die()
"""
    killed(script, tmp_path / "saved")
    write_folder(tmp_path / "other", "thing", {}, {})
    assert names(tmp_path) == ["other", "saved"]
    assert read_folder(tmp_path / "saved", "thing")[0] == {"version": 1}


def test_unfinished_rows_are_private_without_the_mode_that_windows_makes_an_acl_of(
    tmp_path, monkeypatch
):
    modes, mkdir = {}, os.mkdir

    def record(path, mode=0o777):
        modes[Path(path)] = mode
        mkdir(path, mode)

    monkeypatch.setattr(os, "mkdir", record)
    with atomic(tmp_path / "out.csv") as scratch:
        scratch.touch()
    assert modes[scratch.parent] != 0o700 and not modes[scratch.parent] & 0o011
