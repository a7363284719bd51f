"""The units that a column's values lie on: cents, whole years, thousands, days."""

import math
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from scipy.special import rel_entr

TIME_UNITS = [86400, 3600, 900, 60, 1, 1e-3, 1e-6, 1e-9]
NOISE = 2**-51  # relative error of a float64 after a sum or two
SAMPLE = 1000
EVIDENCE = 10.0  # nats, for a grid
ENOUGH_FOR_ANY_UNIT = 12  # fewer distinct values may all be even by chance


@dataclass(frozen=True)
class Precision:
    unit: float | None  # every value is a multiple
    grid: float | None = None  # most values are multiples
    grid_share: float = 0.0

    @property
    def usual_unit(self) -> float | None:
        """The unit of all values but a few strays."""
        return self.grid if self.grid_share > 0.98 else self.unit


def round_to(values: np.ndarray, unit: float | None) -> np.ndarray:
    if unit is None:
        return values
    # Dividing by a whole number gives 0.3, not 0.30000000000000004.
    above, below = map(float, Decimal(str(unit)).as_integer_ratio())
    return np.round(values * below / above) * above / below + 0.0  # and not -0.0


def nearest(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The position of each value's nearest in `known`, which is sorted. NaN finds the last."""
    above = np.searchsorted(known, values).clip(max=len(known) - 1)
    below = (above - 1).clip(min=0)
    # Not `<`: a number past the largest known one must not find the NaN after it.
    closer_below = ~(known[above] - values <= values - known[below]) & ~np.isnan(values)
    return np.where(closer_below, below, above)


def on_grid(values: np.ndarray, unit: float | np.ndarray, noise: float = NOISE) -> np.ndarray:
    multiples = values / unit
    return np.abs(multiples - np.round(multiples)) <= noise * np.abs(multiples)


def learn_precision(values: np.ndarray, counts: np.ndarray, is_time: bool, eps: float) -> Precision:
    """From a column's distinct finite values. `eps` is that of the dtype that they came in."""
    values, counts = values[values != 0], counts[values != 0]  # zero lies on every grid
    if not len(values):
        return Precision(TIME_UNITS[0] if is_time else 1)
    noise = eps / 2 + NOISE
    units = _discernible_units(np.abs(values), is_time, noise)
    stride = counts.sum() // SAMPLE + 1
    sample = np.repeat(values, counts)[::stride]
    shares = on_grid(sample, units[:, None], noise).mean(axis=1)
    unit = next((s for s in units[shares == 1] if on_grid(values, s, noise).all()), None)
    if unit is not None:
        unit = _widened(values, float(unit))
    elif (values == np.round(values)).all():
        unit = 1.0
    # Half of all whole numbers are even, which does not make two a grid.
    expected = np.minimum(1, (unit or units.min(initial=1)) / units)
    evidence = len(sample) * (rel_entr(shares, expected) + rel_entr(1 - shares, 1 - expected))
    grids = np.flatnonzero((shares > np.maximum(0.5, expected)) & (evidence >= EVIDENCE))
    for i in grids[np.argsort(-evidence[grids])]:
        if on_grid(values, units[i], noise).sum() > 2:  # else it is one common value
            return Precision(unit, float(units[i]), float(shares[i]))
    return Precision(unit)


def has_rhythm(values: np.ndarray, unit: float | None, is_date: bool) -> bool:
    """Whether sorted values keep to a pattern that no unit describes: Mondays, prices in .99."""
    if unit is None or len(values) < ENOUGH_FOR_ANY_UNIT:
        return False
    if is_date:  # the first or the last days of months
        for shift in (0, 86400):
            days = (values + shift).astype("M8[s]").astype("M8[D]")
            if (days == days.astype("M8[M]")).all():
                return True
    return np.abs(values).max() / unit < 2**53 and _widened(np.diff(values), unit) > unit


def _discernible_units(sizes: np.ndarray, is_time: bool, noise: float) -> np.ndarray:
    """From coarse to fine, as far as the dtype can tell a multiple from any other value."""
    top = min(math.floor(math.log10(sizes.max())), 290)
    powers = range(top, max(top - 20, -290), -1)
    units = np.array(TIME_UNITS if is_time else [float(f"{m}e{p}") for p in powers for m in (5, 1)])
    return units[units >= max(10 * noise, 100 * NOISE) * np.median(sizes)]


def _widened(values: np.ndarray, unit: float) -> float:
    """The unit times the common factor of the multiples: quarters, dozens, five minutes."""
    multiples = np.round(values / unit)
    if len(values) < ENOUGH_FOR_ANY_UNIT or np.abs(multiples).max() >= 2**53:
        return unit
    return float(Decimal(str(unit)) * int(np.gcd.reduce(multiples.astype(np.int64))))
