"""A small table of mixed kinds, and ways to run the command line on it."""

import csv
import io

import numpy as np
import pandas as pd
from typer.testing import CliRunner

from lito_icl.cli import app


def customers():
    rng, n = np.random.default_rng(1), 40
    return pd.DataFrame(
        {
            "city": rng.choice(["Zürich", "São Paulo", "Paris, TX", "None"], n),
            "zip": rng.choice(["00501", "10001"], n),
            "joined": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(600, size=n), "D"),
            "income": rng.integers(1000, 90000, n),
            "balance": np.where(np.arange(n) % 9 == 1, np.nan, rng.normal(500, 2000, n).round(2)),
            "churn": np.where(np.arange(n) % 4 == 1, "yes", "no"),
        }
    )


def as_csv(frame, **options):
    return frame.to_csv(
        **{"index": False, "float_format": "%.2f", "lineterminator": "\n"} | options
    )


def cells(path, charset="utf-8", separator=","):
    text = io.StringIO(path.read_bytes().decode(charset), newline="")
    return list(csv.reader(text, delimiter=separator))


def lito(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


def oversample(source, output, *options, target="churn"):
    result = lito("oversample", source, "--target", target, "-o", output, *options)
    assert result.exit_code == 0, result.stderr
    return result


def refusal(source, *options, target="churn"):
    """The one line that the command answers a mistake with."""
    result = lito("oversample", source, "--target", target, *(options or ["--dry-run"]))
    (line,) = [line for line in result.stderr.splitlines() if not line.startswith("Read ")]
    assert (result.exit_code, result.stdout, line[:7]) == (1, "", "Error: ")
    return line
