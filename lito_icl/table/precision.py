"""The steps that a column's values lie on: cents, whole years, thousands, days."""

import math
from dataclasses import dataclass

import numpy as np

TIME_STEPS = [86400, 3600, 900, 60, 1, 1e-3]
SAMPLE = 2000


@dataclass(frozen=True)
class Precision:
    step: float | None  # every value is a multiple
    grid: float | None = None  # most values are multiples
    grid_share: float = 0.0


def round_to(values: np.ndarray, step: float | None) -> np.ndarray:
    if step is None:
        return values
    if step >= 1:
        return np.round(values / step) * step
    inverse = float(f"{1 / step:.12g}")  # dividing by a whole number gives 0.3, not 0.30000000004
    return np.round(values * inverse) / inverse


def on_grid(values: np.ndarray, step: float, epsilon: float = 2**-52) -> np.ndarray:
    multiples = values / step
    return np.abs(multiples - np.round(multiples)) <= 2 * epsilon * np.abs(multiples)


def learn_precision(values: np.ndarray, is_time: bool, epsilon: float) -> Precision:
    """`values` are finite; `epsilon` is the rounding error of the dtype that they came in."""
    values = values[values != 0]  # zero lies on every grid
    if not len(values):
        return Precision(1)
    largest = np.abs(values).max()
    top = math.floor(math.log10(largest))
    powers = range(top, max(top - 16, -290), -1)
    steps = TIME_STEPS if is_time else [float(f"{m}e{p}") for p in powers for m in (5, 1)]
    sample = values[:: len(values) // SAMPLE + 1]
    grid, grid_share = None, 0.0
    for step in steps:
        if largest / step * epsilon > 0.01:  # finer than the dtype can tell
            break
        hits = on_grid(sample, step, epsilon)
        if hits.all() and on_grid(values, step, epsilon).all():
            # Half of all values are multiples of two steps by chance; few are of five.
            return (
                Precision(step, grid, grid_share) if grid and grid > 2 * step else Precision(step)
            )
        if grid is None and hits.mean() > 0.6 and len(np.unique(sample[hits])) > 2:
            grid, grid_share = step, float(hits.mean())
    return Precision(1 if (values == np.round(values)).all() else None, grid, grid_share)
