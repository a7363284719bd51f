"""Guessing what follows from dates by the calendar: an age, a stay, the day of a timestamp."""

import itertools
from collections.abc import Iterator

import numpy as np

from lito_icl.table.columns import Number
from lito_icl.table.logic.formula import Term, names_in
from lito_icl.table.logic.search.rows import Rows

MOST_DATES = 8
GLANCE = 100  # rows


def calendar_equations(rows: Rows, names: list[str]) -> Iterator[tuple[str, Term]]:
    """Each whole column with the term that matches it best, if any matches most rows."""
    dates = [name for name in names if rows.columns[name].kind == "date"][:MOST_DATES]
    wholes = [n for n in names if isinstance(c := rows.columns[n], Number) and c.is_whole]
    if not dates or not wholes:
        return
    terms = list(_terms(rows, dates))
    results = np.array([rows.compute(term) for term in terms])
    for name in wholes:
        matches = results == rows.values[name]
        if matches[:, :GLANCE].any() and name not in names_in(
            terms[best := matches.sum(1).argmax()]
        ):
            yield name, terms[best]


def _terms(rows: Rows, dates: list[str]) -> Iterator[Term]:
    has_time = {name: bool((rows.values[name] % 1 > 0).any()) for name in dates}
    for date in dates:
        yield from ((field, date) for field in ("year", "quarter", "month", "day", "weekday"))
        yield "+", ("weekday", date), 1.0
        if has_time[date]:
            yield from (("floor", date), ("hour", date))
    for start, end in itertools.permutations(dates, 2):
        span = "-", end, start
        if not (rows.compute(span) > 0).sum() > (rows.compute(span) < 0).sum():
            continue
        yield from (("years", start, end), ("months", start, end))
        yield "-", ("year", end), ("year", start)
        yield from (("floor", ("/", span, days)) for days in (365.25, 365.0, 30.0, 7.0))
        if has_time[start] or has_time[end]:
            yield from (("floor", span), ("ceil", span), ("-", ("floor", end), ("floor", start)))
