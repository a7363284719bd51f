"""Set up a virtual environment in .venv, then run the demo or the tests, or build the manual.

python3 dev.py demo
python3 dev.py test [PYTEST OPTIONS]
python3 dev.py docs
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PYTHON = HOME / ("Scripts" if os.name == "nt" else "bin") / "python"
DOCS = [
    "-m typer lito_icl.cli utils docs --name lito --output build/commands.md",
    "-m zensical build --strict",
]
TASKS = {  # the extra that it needs, and Python's arguments for each step
    "demo": ("local", ["examples/quickstart.py"]),
    "test": ("dev", ["-m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile"]),
    "docs": ("docs", DOCS),
}


def python(*arguments: str) -> None:
    if status := subprocess.run([PYTHON, *arguments], cwd=ROOT).returncode:
        sys.exit(status)


def install(extra: str) -> None:
    stamp, wanted = HOME / f"installed-{extra}", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {HOME}; this takes a few minutes, once.", flush=True)
    venv.create(HOME, with_pip=True, symlinks=os.name != "nt")
    python("-m", "pip", "install", "--quiet", "--editable", f".[{extra}]")
    stamp.write_bytes(wanted)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    extra, steps = TASKS[sys.argv[1]]
    install(extra)
    (ROOT / "build").mkdir(exist_ok=True)
    for step in steps:
        python(*step.split(), *sys.argv[2:])
