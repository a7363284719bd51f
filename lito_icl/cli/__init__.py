"""The `lito` command. Modules here import pandas and the like lazily, for quick help."""

import atexit
import gc
import os
import sys

import typer

from lito_icl.cli.cache import clear_cache
from lito_icl.cli.command import command, tell
from lito_icl.cli.evaluate import evaluate
from lito_icl.cli.oversample import oversample
from lito_icl.cli.predict import predict
from lito_icl.cli.prompts import prompts
from lito_icl.cli.train import train

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # rich tracebacks can print variables, and so rows or keys
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def lito() -> None:
    """Rebalance imbalanced tables with language models.

    Example: lito oversample patients.csv --target diagnosis -o balanced.csv
    """


for function in (oversample, evaluate, train, predict, prompts, clear_cache):
    app.command()(command(function))


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # it would list its uncollected objects on standard error
        gc.freeze()


def main() -> None:
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # it asks every download for a token
    # Imports make a million lasting objects. Searching them for garbage would take a second.
    gc.set_threshold(200_000)
    atexit.register(_skip_last_collection)
    try:
        sys.exit(app(prog_name="lito", standalone_mode=False))
    except typer.TyperException as error:  # typer would draw a usage text and a box around it
        if message := error.format_message():
            tell(f"Error: {message}")
        sys.exit(error.exit_code)
