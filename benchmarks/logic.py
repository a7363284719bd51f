"""What the search for formulas finds in real tables and in shuffled ones, and how long it takes.

    python -m benchmarks.logic [FOLDER]

The folder holds CSV files with the label last. Shuffling each column apart leaves no formula, so
whatever is found then is false. Generated tables of 30 and 2,000 columns show the time.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.scale import generated
from lito_icl.table import learn_table

ROWS = 2000


def search(X, y):
    """The formulas, and the CPU seconds of learning the table with them and without."""
    marks = [time.process_time()]
    derived = learn_table(X, y).schema.derived
    marks.append(time.process_time())
    learn_table(X, y, derive=False)
    return len(derived), *np.diff([*marks, time.process_time()])


def false_finds(table, rows, rng):
    shuffled = table.apply(lambda column: rng.permutation(column)).head(rows)
    labels = pd.Series(np.arange(len(shuffled)) % 10 == 0)
    return len(learn_table(shuffled, labels).schema.derived)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    folder, rng, results = parser.parse_args().folder, np.random.default_rng(0), {}
    for file in sorted(folder.glob("*.csv")) if folder else []:
        table = pd.read_csv(file).sample(frac=1, random_state=0).head(ROWS)
        X, y = table.iloc[:, :-1], table.iloc[:, -1]
        false = [false_finds(X, rows, rng) for rows in (100, ROWS)]
        results[file.stem] = [X.shape[1], *search(X, y), *false]
    for width in (30, 2000):
        results[f"generated {width}"] = [width, *search(*generated(ROWS, width)), None, None]
    columns = ["columns", "formulas", "seconds", "without", "false at 100", f"false at {ROWS}"]
    print(pd.DataFrame.from_dict(results, "index", columns=columns).round(2).to_string())


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main()
