"""The search as a whole: the user's formulas, then exact ones, simplest first, then rough ones."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter

import numpy as np

from lito_icl.table.columns import Column, Number, fingerprints
from lito_icl.table.logic.coordinates import Derived
from lito_icl.table.logic.formula import Term, compute, names_in, spell
from lito_icl.table.logic.search import screens
from lito_icl.table.logic.search.constants import may_be_exact, right_sides, rough_sides
from lito_icl.table.logic.search.dates import calendar_equations
from lito_icl.table.logic.search.exact import Fit, directions, skipping_blanks
from lito_icl.table.logic.search.regression import of_many_columns, of_second_degree
from lito_icl.table.logic.search.rough import WORTH_A_COLUMN, Rough, within
from lito_icl.table.logic.search.rows import Rows
from lito_icl.table.logic.search.screens import Guess

SAMPLE = 1000  # rows to search; what is found is then held to all
GLANCE = 100
MOST_FITS = 300  # guesses of one kind, the straightest first
EXACT_MISFIT = 0.1
SLIPS = 0.01  # with more, a formula waits to see if a longer one does better
LOOSEST_GIVEN = 0.5  # of a formula that the user gives
MOST_DATES = 30


def learn_formulas(
    columns: Sequence[Column],
    cells: np.ndarray,
    labels: np.ndarray,
    given: Mapping[str, Term | None],
) -> tuple[Derived, ...]:
    """Each after those that it follows from. A column that is given None takes no part."""
    rows = Rows.of(columns, cells, labels)
    drawn = np.random.default_rng(0).permutation(len(cells))[: 5 * SAMPLE]
    distinct = np.sort(np.unique(fingerprints(cells[drawn]), return_index=True)[1])
    search = _Search(rows, rows.take(drawn[distinct[:SAMPLE]]), rows.take(drawn[distinct[:GLANCE]]))
    for name, formula in given.items():
        if formula is not None:
            search.take_given(name, formula)
    search.run([name for name in rows.columns if given.get(name, "") is not None])
    order = TopologicalSorter({n: names_in(d.formula) for n, d in search.found.items()})
    return tuple(search.found[name] for name in order.static_order() if name in search.found)


@dataclass
class _Search:
    rows: Rows
    sample: Rows
    glance: Rows
    found: dict[str, Derived] = field(default_factory=dict)
    doubtful: list[list[Fit]] = field(default_factory=list)
    traits: list[Fit] = field(default_factory=list)  # exact, except as the mark of a class

    def take_given(self, name: str, formula: Term) -> None:
        start, used = f"The formula {name} = {spell(formula)}", names_in(formula)
        usable = isinstance(self.rows.columns.get(name), Number)
        if wrong := [name][usable:] + [n for n in used if n not in self.rows.columns]:
            raise ValueError(f"{start} needs {wrong[0]!r} to be a number or date that varies.")
        if not used:
            raise ValueError(f"{start} uses no column.")
        if not self._is_open(name, used):
            raise ValueError(f"{start} makes {name!r} follow from itself.")
        fit = Fit(name, formula, self.rows)
        if fit.broken.sum() < fit.tested.sum() / 2:
            self.found[name] = fit.derived()
            return
        rough = Rough.tightest(name, formula, self.rows)
        if rough.looseness > LOOSEST_GIVEN:
            raise ValueError(
                f"{start} holds in only {(fit.tested & ~fit.broken).sum():,} of {len(self.rows):,} "
                "real rows, and not even roughly in the others."
            )
        self.found[name] = rough.derived()

    def run(self, names: list[str]) -> None:
        sample = self.sample
        for name, term in calendar_equations(sample, names):
            self._add([Fit(name, term, sample)])
        single = list(screens.of_one_column(sample, names))
        self._add_exact(single)
        # A multiple of a column would only repeat each of its formulas.
        names = [n for n in names if not self._is_multiple(n)]
        measures = [n for n in names if sample.is_measure(n)]
        guesses = [
            *screens.of_two_columns(sample, measures),
            *screens.of_three_columns(sample, measures),
            *of_many_columns(sample, names),
        ]
        self._add_exact(guesses)
        self._add_exact(
            list(of_second_degree(sample, [n for n in measures if n not in self.found]))
        )
        for fits in self.doubtful:
            self._add(fits)
        self._add_rough(names, [*single, *guesses])

    def _is_multiple(self, name: str) -> bool:
        if len(sources := self._sources(name)) != 1:
            return False
        ends = compute(self.found[name].formula, {sources[0]: np.array([1.0, 2.0, 3.0])})
        return bool(abs(np.diff(ends, 2)[0]) < 1e-9 * abs(ends[1] - ends[0]))

    def _sources(self, name: str) -> list[str]:
        return names_in(self.found[name].formula) if name in self.found else []

    def _is_open(self, name: str, used: Iterable[str]) -> bool:
        """Whether the column could follow from those, which rules out what is known already."""
        waiting, seen = list(used), set[str]()
        while waiting:
            if (source := waiting.pop()) not in seen:
                seen.add(source)
                waiting += self._sources(source)
        return name not in self.found and name not in seen

    def _add_exact(self, guesses: list[Guess]) -> None:
        close = sorted((g for g in guesses if g.misfit <= EXACT_MISFIT), key=lambda g: g.misfit)
        close = sorted(close[:MOST_FITS], key=lambda g: (len(g.names), len(g.terms)))
        for guess in close:
            if not (fits := self._directions(guess)):
                continue
            # Constants are roundest when they are fitted for the column that is to be computed.
            name = min(fits, key=lambda fit: fit.awkwardness).name
            twins = (g for g in close if g.left == name != guess.left and g.names == guess.names)
            fits = next(filter(None, map(self._directions, twins)), fits)
            # A total of many parts nearly equals that of its commoner parts, and with two
            # constants a line passes for a short piece of a curve.
            is_tuned = len(guess.names) > 2 and min(_constants(f.formula) for f in fits) > 1
            if _slips(fits) > SLIPS or is_tuned:
                self.doubtful.append(fits)
            else:
                self._add(fits)

    def _directions(self, guess: Guess) -> list[Fit]:
        """The ways in which a guess holds and would give a column that is still free."""
        free = [name for name in guess.targets if self._is_open(name, guess.names - {name})]
        best: list[Fit] = []
        if free and may_be_exact(guess, self.glance):
            for right in dict.fromkeys(right_sides(guess, self.sample)):
                fits = directions(guess.left, right, self.sample)
                fits = [fit for fit in fits if fit.name in free and fit.holds]
                if _slips(fits) < _slips(best) - SLIPS / 2:
                    best = fits
                if _slips(best) <= SLIPS:
                    break
        return [] if best and min(best, key=lambda fit: fit.awkwardness).is_entangled else best

    def _add(self, fits: list[Fit]) -> None:
        """The best of an equation's directions, if all real rows bear it out."""
        if fits := [f for f in fits if self._is_open(f.name, names_in(f.formula)) and f.holds]:
            fit = skipping_blanks(replace(min(fits, key=lambda f: f.awkwardness), rows=self.rows))
            if fit.marks_a_class:
                self.traits.append(fit)
            elif fit.holds:
                self.found[fit.name] = fit.derived()

    def _add_rough(self, names: list[str], guesses: list[Guess]) -> None:
        dates = [name for name in names if self.rows.columns[name].kind == "date"][:MOST_DATES]
        traits = [(fit.name, fit.formula) for fit in self.traits]
        options: list[tuple[str, Term]] = [*itertools.permutations(dates, 2), *traits]
        for guess in sorted(guesses, key=lambda g: g.misfit):
            if isinstance(guess.left, str):
                options += [(guess.left, formula) for formula in rough_sides(guess)]
        fits = [
            Rough.tightest(name, formula, self.sample)
            for name, formula in dict.fromkeys(options[: len(dates) ** 2 + MOST_FITS])
            if names_in(formula) and self._is_open(name, names_in(formula))
        ]
        shares = [fit for d in self.found.values() for fit in within(d.formula, self.sample)]
        shares = [fit for fit in shares if fit.looseness <= WORTH_A_COLUMN]
        fits = [f for f in fits if f.holds and not Fit(f.name, f.formula, f.rows).is_entangled]
        fits = [fit for fit in (replace(fit, rows=self.rows) for fit in fits) if fit.holds]
        fits.sort(key=lambda fit: fit.leftover.sum() * len(names_in(fit.formula)))
        # Every direction of an exact equation leaves nothing over, and a trait's is the right one.
        fits.sort(key=lambda fit: (fit.name, fit.formula) not in traits)
        for fit in fits + sorted(shares, key=lambda fit: fit.looseness):
            if self._is_open(fit.name, names_in(fit.formula)):
                self.found[fit.name] = replace(fit, rows=self.rows).derived()


def _constants(term: Term) -> int:
    """Besides powers."""
    if isinstance(term, tuple):
        return sum(map(_constants, term[1:2] if term[0] == "**" else term[1:]))
    return int(not isinstance(term, str))


def _slips(fits: list[Fit]) -> float:
    return min((fit.slips for fit in fits), default=1.0)
