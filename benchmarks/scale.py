"""Time and peak memory of balancing generated tables with 500 minority rows, on the CPU.

    python -m benchmarks.scale [--method borderline] [--sizes 300000x30 30000x200]

Each size runs in a process of its own, on Linux. The time is the CPU time of `fit_resample`, with
loading the model but not importing torch. The memory is the whole process's, the table included.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

import numpy as np
import pandas as pd

from lito_icl import LITO, LocalBackend

MINORITY = 500
SIZES = ["30000x30", "300000x30", "30000x20", "30000x200"]


def generated(rows, width, minority=MINORITY):
    """Prices, counts, measurements with gaps and categories, a third of which follow the class."""
    rng = np.random.default_rng(0)
    y = pd.Series(rng.permutation(rows) < minority, name="rare")
    shared, columns = rng.normal(size=rows), {}
    for i in range(width):
        z = 0.5 * shared + rng.normal(size=rows) + (i % 3 == 0) * y.to_numpy()
        match i % 4:
            case 0:
                columns[f"price {i}"] = np.exp(3 + z / 2).round(2)
            case 1:
                columns[f"count {i}"] = rng.poisson(np.exp(2 + z / 3))
            case 2:
                columns[f"level {i}"] = np.where(rng.random(rows) < 0.1, np.nan, z)
            case _:
                columns[f"group {i}"] = np.array(list("abcdefgh"))[np.digitize(z, range(-3, 4))]
    return pd.DataFrame(columns), y


def measure(rows, width, method):
    import_module("local_backend.cell")
    X, y = generated(rows, width)
    sampler = LITO(LocalBackend(device="cpu"), method=method, progress=False)
    start = time.process_time()
    _, y_res = sampler.fit_resample(X, y)
    seconds = time.process_time() - start
    if (y_res.value_counts() != rows - MINORITY).any():
        raise RuntimeError("The classes are not level.")
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return f"| {rows:,} | {width} | {len(y_res) - rows:,} | {seconds:.1f} | {gigabytes:.2f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--method", default="auto")
    parser.add_argument("--sizes", nargs="+", default=SIZES, metavar="ROWSxCOLUMNS")
    options = parser.parse_args()
    print("| Rows | Columns | New rows | CPU seconds | Peak GB |\n" + "| ---: " * 5 + "|")
    for size in options.sizes:
        with ProcessPoolExecutor(1) as fresh:
            line = fresh.submit(measure, *map(int, size.split("x")), options.method).result()
        print(line, flush=True)


if __name__ == "__main__":
    main()
