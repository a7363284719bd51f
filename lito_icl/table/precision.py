"""The steps that a column's values lie on: cents, whole years, thousands, days."""

import math
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from scipy.special import rel_entr

TIME_STEPS = [86400, 3600, 900, 60, 1, 1e-3, 1e-6, 1e-9]
NOISE = 2**-51  # relative error of a float64 after a sum or two
SAMPLE = 1000
EVIDENCE = 10.0  # nats, for a grid
ENOUGH_FOR_ANY_STEP = 12  # fewer distinct values may all be even by chance


@dataclass(frozen=True)
class Precision:
    step: float | None  # every value is a multiple
    grid: float | None = None  # most values are multiples
    grid_share: float = 0.0


def round_to(values: np.ndarray, step: float | None) -> np.ndarray:
    if step is None:
        return values
    # Dividing by a whole number gives 0.3, not 0.30000000000000004.
    above, below = map(float, Decimal(str(step)).as_integer_ratio())
    return np.round(values * below / above) * above / below + 0.0  # and not -0.0


def nearest(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The position of each value's nearest in `known`, which is sorted. NaN finds the last."""
    above = np.searchsorted(known, values).clip(max=len(known) - 1)
    below = (above - 1).clip(min=0)
    # Not `<`: a number past the largest known one must not find the NaN after it.
    closer_below = ~(known[above] - values <= values - known[below]) & ~np.isnan(values)
    return np.where(closer_below, below, above)


def on_grid(values: np.ndarray, step: float | np.ndarray, noise: float = NOISE) -> np.ndarray:
    multiples = values / step
    return np.abs(multiples - np.round(multiples)) <= noise * np.abs(multiples)


def learn_precision(values: np.ndarray, counts: np.ndarray, is_time: bool, eps: float) -> Precision:
    """From a column's distinct finite values. `eps` is that of the dtype that they came in."""
    values, counts = values[values != 0], counts[values != 0]  # zero lies on every grid
    if not len(values):
        return Precision(TIME_STEPS[0] if is_time else 1)
    noise = eps / 2 + NOISE
    steps = _discernible_steps(np.abs(values), is_time, noise)
    stride = counts.sum() // SAMPLE + 1
    sample = np.repeat(values, counts)[::stride]
    shares = on_grid(sample, steps[:, None], noise).mean(axis=1)
    step = next((s for s in steps[shares == 1] if on_grid(values, s, noise).all()), None)
    if step is not None:
        step = _widened(values, float(step))
    elif (values == np.round(values)).all():
        step = 1.0
    # Half of all whole numbers are even, which does not make two a grid.
    chances = np.minimum(1, (step or steps.min(initial=1)) / steps)
    evidence = len(sample) * (rel_entr(shares, chances) + rel_entr(1 - shares, 1 - chances))
    grids = np.flatnonzero((shares > np.maximum(0.5, chances)) & (evidence >= EVIDENCE))
    for i in grids[np.argsort(-evidence[grids])]:
        if on_grid(values, steps[i], noise).sum() > 2:  # else it is one common value
            return Precision(step, float(steps[i]), float(shares[i]))
    return Precision(step)


def has_rhythm(values: np.ndarray, step: float | None, is_date: bool) -> bool:
    """Whether sorted values keep to a pattern that no step describes: Mondays, prices in .99."""
    if step is None or len(values) < ENOUGH_FOR_ANY_STEP:
        return False
    if is_date:  # the first or the last days of months
        for shift in (0, 86400):
            days = (values + shift).astype("M8[s]").astype("M8[D]")
            if (days == days.astype("M8[M]")).all():
                return True
    return np.abs(values).max() / step < 2**53 and _widened(np.diff(values), step) > step


def _discernible_steps(sizes: np.ndarray, is_time: bool, noise: float) -> np.ndarray:
    """From coarse to fine, as far as the dtype can tell a multiple from any other value."""
    top = min(math.floor(math.log10(sizes.max())), 290)
    powers = range(top, max(top - 20, -290), -1)
    steps = np.array(TIME_STEPS if is_time else [float(f"{m}e{p}") for p in powers for m in (5, 1)])
    return steps[steps >= max(10 * noise, 100 * NOISE) * np.median(sizes)]


def _widened(values: np.ndarray, step: float) -> float:
    """The step times the common factor of the multiples: quarters, dozens, five minutes."""
    multiples = np.round(values / step)
    if len(values) < ENOUGH_FOR_ANY_STEP or np.abs(multiples).max() >= 2**53:
        return step
    return float(Decimal(str(step)) * int(np.gcd.reduce(multiples.astype(np.int64))))
