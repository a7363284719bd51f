"""Guessing sums and products of any number of columns, by least squares on most of the rows."""

import itertools
from collections.abc import Iterator

import numpy as np

from lito_icl.table.columns import Number
from lito_icl.table.logic.formula import Term, names_in
from lito_icl.table.logic.search.rows import Rows, windows
from lito_icl.table.logic.search.screens import Guess

ROUNDS = 5
LOOSEST = 0.1  # misfit
RIDGE = 1e-11
ROWS_PER_TERM = 1.5
MOST_QUADRATIC = 12  # columns


def of_many_columns(rows: Rows, names: list[str]) -> Iterator[Guess]:
    for window in windows(names, 4):
        yield from _guesses(rows, list(window), False)
        factors = [factor for name in window for factor in _factors(rows, name)]
        yield from _guesses(rows, factors, True)


def of_second_degree(rows: Rows, names: list[str]) -> Iterator[Guess]:
    """Sums of products and squares, such as a bill of two items or a distance."""
    numbers = [name for name in names if rows.columns[name].kind == "number"]
    if len(numbers) <= MOST_QUADRATIC:
        squares = [("**", name, 2.0) for name in numbers]
        products = [("*", a, b) for a, b in itertools.combinations(numbers, 2)]
        for guess in _guesses(rows, [*numbers, *squares, *products], False):
            used = names_in(("", guess.left, *guess.terms))
            if len(used) == len(guess.names) > 2:  # a polynomial can pass for any smooth curve
                yield guess


def trimmed(residuals: np.ndarray) -> np.ndarray:
    """Weights that all but drop the rows far from a fit."""
    sizes = np.abs(residuals)
    at = int(0.8 * len(sizes))
    usual = np.partition(sizes, at)[at] + 1e-6
    return np.asarray(1 / (1 + (sizes / (2 * usual)).clip(max=1e50) ** 2) ** 2)


def standardised(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Values [rows, terms] near -1 to 1 whatever their outliers, their centres and scales."""
    centres = np.median(values, axis=0)
    sizes = np.sort(np.abs(values - centres), axis=0)
    middle = (len(values) + (sizes == 0).sum(axis=0)) // 2
    scales = sizes[middle.clip(max=len(values) - 1), np.arange(values.shape[1])]
    scales[scales == 0] = 1
    with np.errstate(over="ignore"):
        return ((values - centres) / scales).clip(-1e50, 1e50), centres, scales


def _factors(rows: Rows, name: str) -> list[Term]:
    """A share may also act as a discount or a surcharge."""
    column = rows.columns[name]
    if not isinstance(column, Number) or column.kind == "date":
        return []
    whole = 1.0 if column.high < 1 else 100.0
    is_rate = column.low >= 0 and column.high < (100 if column.is_code else 1)
    return [name, ("-", whole, name), ("+", whole, name)] if is_rate else [name]


def _guesses(rows: Rows, terms: list[Term], is_product: bool) -> Iterator[Guess]:
    values = np.reshape(
        [rows.compute(("log", t) if is_product else t) for t in terms], (len(terms), len(rows))
    ).T
    kept, complete = _complete(np.isnan(values))
    if len(kept) < 3:
        return
    terms, (scaled, _, scales) = [terms[i] for i in kept], standardised(values[complete][:, kept])
    design = np.column_stack([scaled, np.ones(len(scaled))])
    design /= np.abs(design).max(axis=1, keepdims=True)  # no huge row decides alone
    for target, term in enumerate(terms):
        if (isinstance(term, tuple) and term[0] != "**") or np.ptp(scaled[:, target]) == 0:
            continue
        others = [i for i, other in enumerate(terms) if names_in(term)[0] not in names_in(other)]
        if found := _explain(design[:, target], design[:, [*others, -1]]):
            needed = np.take(others, found[0])
            slopes = tuple(found[1] * scales[target] / scales[needed])
            yield Guess(term, tuple(terms[i] for i in needed), slopes, found[2], is_product)


def _complete(missing: np.ndarray) -> tuple[list[int], np.ndarray]:
    """As many terms as leave enough rows without a blank, and those rows."""
    kept, complete = list[int](), np.ones(len(missing), bool)
    for i in np.argsort(missing.sum(axis=0), kind="stable").tolist():
        left = complete & ~missing[:, i]
        if left.sum() >= max(ROWS_PER_TERM * len(kept) + 10, len(missing) / 5):
            kept, complete = [*kept, i], left
    return sorted(kept), complete


def _explain(y: np.ndarray, design: np.ndarray) -> tuple[list[int], np.ndarray, float] | None:
    """The few columns that `y` needs besides the constant last one, their slopes, the misfit."""
    weights, varied = np.ones(len(y)), y != 0
    for turn in range(ROUNDS):
        gram = (design.T * weights) @ design
        inverse = np.linalg.inv(gram + RIDGE * len(y) * np.eye(len(gram)))
        slopes = inverse @ (design.T @ (weights * y))
        residuals = y - design @ slopes
        misfit = np.abs(residuals[varied]).mean() / np.abs(y[varied]).mean()
        misfit = min(misfit, np.median(np.abs(residuals[varied])) / np.median(np.abs(y[varied])))
        if misfit > LOOSEST * (ROUNDS - turn):
            return None
        weights = trimmed(residuals)
    left, needed = weights @ residuals**2 + 1e-9 * len(y), list(range(len(gram) - 1))
    while needed:  # drop the column that is missed least, until each one is
        harm = slopes[needed] ** 2 / inverse.diagonal()[needed]
        if harm.min() > left / 2:
            return needed, slopes[needed], float(misfit)
        left += harm.min()
        i = needed.pop(harm.argmin())
        slopes = slopes - inverse[i] * slopes[i] / inverse[i, i]
        inverse = inverse - np.outer(inverse[i], inverse[i]) / inverse[i, i]
    return None
