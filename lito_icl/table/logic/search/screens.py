"""Guessing formulas of two to four columns: terms that rise and fall together, in a line."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lito_icl.table.logic.formula import OPERATIONS, Term, names_in
from lito_icl.table.logic.search.rows import Rows, windows

GROUPS, GROUP = 3, 48  # rows. A row that breaks a formula spoils only its own group
LOOSEST = 0.3  # misfit
BASES = {"log": np.e, "log2": 2, "log10": 10}
MOST_GUESSES = 3  # for one term on the left


class Guess(NamedTuple):
    """`left` may be a weighted sum of `terms` or, if `is_product`, a product of their powers."""

    left: Term
    terms: tuple[Term, ...]
    slopes: tuple[float, ...]  # rough weights or powers
    misfit: float  # how far rows lie from that, as a share of the spread of `left`
    is_product: bool = False

    @property
    def names(self) -> frozenset[str]:
        return frozenset(names_in(("", self.left, *self.terms)))

    @property
    def targets(self) -> frozenset[str]:
        """The columns that it could give. A logarithm of two columns is what was computed."""
        is_logarithm = isinstance(term := self.terms[0], tuple) and term[0].startswith("log")
        return (
            frozenset(names_in(self.left)) if is_logarithm and len(self.names) > 2 else self.names
        )

    @property
    def sides(self) -> list[Term]:
        """`left` and `terms`, as they would lie in a line."""
        return [("log", t) if self.is_product else t for t in (self.left, *self.terms)]


class _Terms(NamedTuple):
    terms: Sequence[Term]
    values: np.ndarray  # [terms, rows]
    ranks: list[np.ndarray]  # for each group of rows; a dot product of two is a correlation


def of_one_column(rows: Rows, names: list[str]) -> Iterator[Guess]:
    """Multiples, powers and logarithms."""
    plain = _columns(rows, names)
    partners = _partners(plain, plain, 4, np.eye(len(names), dtype=bool))
    yield from _straightest(plain, plain, *partners)
    yield from _logarithms(plain, plain, partners)
    counts = plain._replace(terms=[("+", name, 1.0) for name in names], values=plain.values + 1)
    yield from _logarithms(plain, counts, partners)
    for guess in _straightest(_logs(plain), _logs(plain), *partners):
        yield guess._replace(is_product=True)


def of_two_columns(rows: Rows, names: list[str]) -> Iterator[Guess]:
    """A column as the sum, difference, product or ratio of two others, or as its logarithm."""
    for window in windows(names, 3):
        plain, (pairs, uses) = _columns(rows, window), _pairs(rows, window, "+-*/")
        partners = _partners(plain, pairs, 8, uses.T > 0)
        yield from _straightest(plain, pairs, *partners)
        yield from _logarithms(plain, pairs, partners)


def of_three_columns(rows: Rows, names: list[str]) -> Iterator[Guess]:
    """A sum or difference that equals a product or ratio, as in `total - fee = price * units`."""
    for window in windows(names, 4):
        (sums, ours), (products, theirs) = (_pairs(rows, window, s) for s in ("+-", "*/"))
        partners = _partners(sums, products, 2, ours @ theirs.T == 2)
        yield from _straightest(sums, products, *partners)


def _logs(terms: _Terms) -> _Terms:
    with np.errstate(all="ignore"):
        return terms._replace(values=np.log(terms.values))


def _logarithms(left: _Terms, right: _Terms, partners: np.ndarray) -> Iterator[Guess]:
    """In the base that needs no factor, if there is one."""
    for guess in _straightest(left, _logs(right), *partners):
        slopes = {function: guess.slopes[0] * np.log(base) for function, base in BASES.items()}
        function = next((f for f, slope in slopes.items() if 0.9 < abs(slope) < 1.1), "log10")
        yield guess._replace(terms=((function, *guess.terms),), slopes=(slopes[function],))


def _columns(rows: Rows, names: list[str]) -> _Terms:
    return _ranked(names, _glance(rows, names))


def _glance(rows: Rows, names: list[str]) -> np.ndarray:
    """The rows with the fewest blanks, as [columns, rows]."""
    values = np.reshape([rows.values[name] for name in names], (len(names), len(rows)))
    return values[:, np.argsort(np.isnan(values).sum(axis=0), kind="stable")[: GROUPS * GROUP]]


def _pairs(rows: Rows, names: list[str], signs: str) -> tuple[_Terms, np.ndarray]:
    """Each pair of columns under each sign, and which columns each uses."""
    values, terms, parts, uses = _glance(rows, names), [], [], []
    sizes = [np.nanmean(rows.values[name]) for name in names]
    is_date = [rows.columns[name].kind == "date" for name in names]
    for sign in signs:
        order = itertools.permutations if sign == "/" else itertools.combinations
        pairs = order(range(len(names)), 2)
        kept = [(a, b) for a, b in pairs if sign in "+-" or not (is_date[a] or is_date[b])]
        if sign == "-":  # the larger column first, so that a logarithm can be taken
            kept = [(a, b) if sizes[a] >= sizes[b] else (b, a) for a, b in kept]
        first, second = np.array(kept, int).reshape(-1, 2).T
        terms += [(sign, names[a], names[b]) for a, b in kept]
        with np.errstate(all="ignore"):
            parts.append(OPERATIONS[sign][0](values[first], values[second]))
        one_hot = np.eye(len(names), dtype=np.float32)
        uses.append(one_hot[first] + one_hot[second])
    return _ranked(terms, np.vstack(parts)), np.vstack(uses)


def _ranked(terms: Sequence[Term], values: np.ndarray) -> _Terms:
    ranks = []
    for start in range(0, values.shape[1], GROUP):
        group = values[:, start : start + GROUP]
        known = np.isfinite(group)
        middle = (known.sum(axis=1, keepdims=True) + 1) / 2
        centred = np.empty(group.shape, np.float32)
        order = np.argsort(np.where(known, group, np.inf), axis=1, kind="stable")
        np.put_along_axis(centred, order, np.arange(1, group.shape[1] + 1), axis=1)
        centred = (centred - middle) * known
        length = np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1)
        ranks.append((centred / length).astype(np.float32))
    return _Terms(terms, values, ranks)


def _partners(left: _Terms, right: _Terms, most: int, barred: np.ndarray) -> np.ndarray:
    """The positions of each left term and of the right ones that correlate most with it."""
    found, each = [np.empty((2, 0), int)], np.arange(len(left.terms))
    for ours, theirs in zip(left.ranks, right.ranks, strict=True):
        likeness = np.abs(ours @ theirs.T)
        likeness[barred] = 0
        for _ in range(min(most, len(right.terms))):
            best = likeness.argmax(axis=1)
            found.append(np.array([each, best])[:, likeness[each, best] > 0.6])
            likeness[each, best] = 0
    return np.unique(np.hstack(found), axis=1)


def _straightest(
    left: _Terms, right: _Terms, ours: np.ndarray, theirs: np.ndarray
) -> Iterator[Guess]:
    """Of the given pairs of terms, those that lie nearest to a straight line."""
    with np.errstate(all="ignore"):
        x, y = right.values[theirs], left.values[ours]
        y = np.where(np.isfinite(x), y, np.nan)
        slope = _quantile((y - np.roll(y, 1, axis=1)) / (x - np.roll(x, 1, axis=1)), 0.5)
        off, spread = (np.abs(v - _quantile(v, 0.5)) for v in (y - slope * x, y))
        off[spread == 0] = spread[spread == 0] = np.nan  # shared zeros are no evidence
        misfits = (_quantile(off, 0.8) / _quantile(spread, 0.8))[:, 0]
    taken = np.zeros(len(left.terms), int)
    for i in np.argsort(misfits, kind="stable")[: np.count_nonzero(misfits <= LOOSEST)]:
        taken[ours[i]] += 1
        if taken[ours[i]] <= MOST_GUESSES:
            yield Guess(left.terms[ours[i]], (right.terms[theirs[i]],), tuple(slope[i]), misfits[i])


def _quantile(values: np.ndarray, share: float) -> np.ndarray:
    """Of the finite values in each row. NumPy's `nanquantile` would loop over the rows."""
    finite = np.isfinite(values)
    at = (share * (finite.sum(axis=1, keepdims=True) - 1)).astype(int)
    return np.take_along_axis(np.sort(np.where(finite, values, np.nan), axis=1), at, axis=1)
