"""Guessing what follows from dates by the calendar: an age, a stay, the day of a timestamp."""

import itertools
from collections.abc import Iterator

import numpy as np

from lito_icl.table.columns import Number
from lito_icl.table.logic.formula import Term, names_in
from lito_icl.table.logic.search.rows import Rows

MOST_DATES = 8
GLANCE = 100  # rows
YEAR = 365.25  # days


def calendar_equations(rows: Rows, names: list[str]) -> Iterator[tuple[str, Term]]:
    """Each whole column with the term that matches it best, if any matches most rows."""
    dates = [name for name in names if rows.columns[name].kind == "date"][:MOST_DATES]
    wholes = [n for n in names if isinstance(c := rows.columns[n], Number) and c.is_whole]
    if not dates or not wholes:
        return
    shared = {term: rows.compute(term) for term in _terms(rows, dates)}
    for name in wholes:
        own, until = rows.values[name], (t for d in dates for t in _until_one_day(rows, d, name))
        results = shared | {term: rows.compute(term) for term in until}
        matches = {t: (r == own).sum() for t, r in results.items() if name not in names_in(t)}
        if any(matches.values()):
            yield name, max(matches, key=matches.__getitem__)


def _terms(rows: Rows, dates: list[str]) -> Iterator[Term]:
    has_time = {name: bool((rows.values[name] % 1 > 0).any()) for name in dates}
    for date in dates:
        yield from (("year", date), ("floor", date))
    for start, end in itertools.permutations(dates, 2):
        span = "-", end, start
        if not (rows.compute(span) > 0).sum() > (rows.compute(span) < 0).sum():
            continue
        yield from _ages(start, end)
        yield "-", ("year", end), ("year", start)
        if has_time[start] or has_time[end]:
            yield from (("floor", span), ("ceil", span), ("-", ("floor", end), ("floor", start)))


def _ages(start: Term, end: Term) -> Iterator[Term]:
    yield from (("years", start, end), ("months", start, end))
    yield from (("floor", ("/", ("-", end, start), days)) for days in (YEAR, 365.0, 30.0, 7.0))


def _until_one_day(rows: Rows, date: str, name: str) -> Iterator[Term]:
    """An age or a tenure on the day when the table was made, which no column holds."""
    for length in (1, YEAR / 12, YEAR):
        ends = (rows.values[date] + length * rows.values[name])[:GLANCE]
        ends = np.sort(ends[~np.isnan(ends)])
        first, last = ends[[len(ends) // 20, -1 - len(ends) // 20]] if len(ends) else (0, np.inf)
        if last - first > 1.5 * length or not 0 < abs(last) < 1e5:
            continue
        for day in np.ceil(last) + np.arange(-(length // 8), length // 5 + 1):
            end = "date", float(day)
            span = "-", end, date
            yield from (span, ("floor", span)) if length == 1 else _ages(date, end)
