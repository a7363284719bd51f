"""Turning a guess into equations, with the roundest constants that the rows allow."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from lito_icl.table.logic.evidence import MIN_SUPPORT
from lito_icl.table.logic.formula import Term
from lito_icl.table.logic.search.regression import standardised, trimmed
from lito_icl.table.logic.search.rows import Rows
from lito_icl.table.logic.search.screens import Guess

ROUNDS = 6
SLACKS = (100, 10, 3, 0.3)  # standard errors by which a constant may move to be rounder


def may_be_exact(guess: Guess, rows: Rows) -> bool:
    """A quick first look: whether rounding could explain what the rough slopes leave over."""
    weights = np.array([-1, *guess.slopes])
    with np.errstate(all="ignore"):
        rest = weights @ [rows.compute(term) for term in guess.sides]
        errors = np.abs(weights) @ [rows.error(term, counts_too=True) for term in guess.sides]
        known = np.isfinite(rest)
        off = np.abs(rest[known] - np.sort(rest[known])[known.sum() // 2 :][:1])
    return bool(np.count_nonzero(off <= 1.5 * errors[known]) >= known.sum() / 2)


def right_sides(guess: Guess, rows: Rows) -> Iterator[Term]:
    """What `guess.left` may equal, the roundest first. Nothing, unless it fits up to rounding."""
    terms = guess.sides
    values = np.column_stack([rows.compute(term) for term in terms])
    complete = ~np.isnan(values).any(axis=1)
    if complete.sum() < MIN_SUPPORT + len(terms):
        return
    scaled, centres, scales = standardised(values[complete])
    errors = np.column_stack([rows.error(t, counts_too=True)[complete] for t in terms]) / scales
    y, design = scaled[:, 0], np.column_stack([scaled[:, 1:], np.ones(len(scaled))])
    weights = 1 / np.abs(scaled).max(axis=1).clip(min=1) ** 2
    calm = weights  # at first no huge row decides alone; in the end the most precise rows do
    for turn in range(ROUNDS):
        inverse = np.linalg.pinv((design.T * weights) @ design, hermitian=True)
        slopes = inverse @ (design.T @ (weights * y))
        residuals = y - design @ slopes
        error = (errors[:, 0] + errors[:, 1:] @ np.abs(slopes[:-1])).clip(1e-13, 1e50)
        variance = weights @ residuals**2 / len(y)
        share = calm if turn < ROUNDS - 3 else 1 / error**2
        weights = share * trimmed(residuals * np.sqrt(share))
    if np.median(np.abs(residuals) / error) > 1 or np.abs(slopes[:-1]).min() < 1e-8:
        return
    slopes = slopes[:-1] * scales[0] / scales[1:]
    doubts = np.sqrt(variance * inverse.diagonal()[:-1].clip(min=0)) * scales[0] / scales[1:]
    for slack in SLACKS:
        # A slope may become rounder, but not vanish for want of precision.
        rounded = [
            roundest(slope, min(slack * doubt, abs(slope) / 5))
            for slope, doubt in zip(slopes, doubts, strict=True)
        ]
        rest = values[complete] @ [1, *np.negative(rounded)]
        level = np.median(rest)
        level += np.average(rest - level, weights=weights * trimmed((rest - level) / error))
        doubt = slack * scales[0] * math.sqrt(variance / weights.sum()) + 1e-11 * abs(centres[0])
        if not np.isfinite([*rounded, level, doubt]).all():
            return
        if not guess.is_product:
            constant = roundest(level, doubt, inverse=False)
            if not constant or slack < SLACKS[0]:  # so far a constant may move only to vanish
                yield weighted_sum(guess.terms, rounded, constant)
        elif abs(level) < 600 and (len(rounded) == 1 or all(map(_is_round, rounded))):
            factor = roundest(math.exp(level), math.exp(level) * min(doubt, 0.2))
            yield power_product(guess.terms, rounded, factor)


def rough_sides(guess: Guess) -> Iterator[Term]:
    """What `guess.left` may be near. A constant factor or term is left to the residual."""
    build = power_product if guess.is_product else weighted_sum
    signs = np.sign(guess.slopes).tolist()
    is_plain = np.allclose(guess.slopes, signs, atol=0.3)
    if is_plain or len(signs) == 1:
        yield build(guess.terms, signs)
    if not is_plain and len(signs) == 1 and isinstance(guess.terms[0], str):
        slope = guess.slopes[0]
        yield build(guess.terms, [round(2 * slope) / 2 if guess.is_product else _rounded(slope, 2)])


def roundest(value: float, slack: float, inverse: bool = True) -> float:
    """The number within `slack` that has the fewest digits, or whose reciprocal has."""
    if abs(value) <= slack:
        return 0.0
    for digits in range(1, 12):
        options = [_rounded(value, digits), 1 / _rounded(1 / value, digits)][: 1 + inverse]
        best = min(options, key=lambda option: abs(option - value))
        if abs(best - value) <= slack + 1e-10 * abs(value):
            return best
    return float(value)


def weighted_sum(terms: Sequence[Term], weights: Sequence[float], constant: float = 0) -> Term:
    parts = [
        part
        for term, weight in zip(terms, weights, strict=True)
        if weight
        for part in _signed(_times(term, abs(weight)), weight > 0)
    ]
    parts += [(constant > 0, abs(constant))] if constant else []
    parts.sort(key=lambda part: not part[0])
    total: Term = parts.pop(0)[1] if parts and parts[0][0] else 0.0
    for is_added, part in parts:
        total = "+" if is_added else "-", total, part
    return total


def power_product(terms: Sequence[Term], powers: Sequence[float], factor: float = 1.0) -> Term:
    above, below = list[Term](), list[Term]()
    for term, power in zip(terms, powers, strict=True):
        if power:
            side = above if power > 0 else below
            side.append(term if abs(power) == 1 else ("**", term, float(abs(power))))
    product = _times(reduce(lambda a, b: ("*", a, b), above), factor) if above else factor
    return reduce(lambda a, b: ("/", a, b), below, product)


def _signed(term: Term, is_added: bool) -> list[tuple[bool, Term]]:
    """The parts of a sum, without brackets."""
    match term:
        case ("+" | "-" as sign, a, b):
            return _signed(a, is_added) + _signed(b, is_added == (sign == "+"))
    return [(is_added, term)] if term != 0 else []


def _times(term: Term, factor: float) -> Term:
    if factor == 1:
        return term
    if _digits(1 / factor) < _digits(factor):
        return "/", term, _rounded(1 / factor, 12)
    return "*", float(factor), term


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _is_round(power: float) -> bool:
    """Several powers that are not round fit almost anything."""
    return abs(power) >= 0.1 and (round(power, 3) == power or (3 * power) % 1 == 0)


def _digits(value: float) -> int:
    return len(f"{value:.11e}".partition("e")[0].strip("-0").replace(".", ""))
