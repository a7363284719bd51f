"""Formulas as trees: reading, computing, writing and solving them. None is ever run as code.

A term is a column's name, a number, or a tuple of an operation and its arguments.
"""

import ast
import keyword
import re
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from lito_icl.table.forms import to_datetime64

Term = str | float | tuple[Any, ...]

DAY = 86400  # seconds. In a formula, dates and durations count in days
LONGEST = 2000  # characters
NUDGE = 1e-10  # so that 2.9999999999999996 counts as 3
SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "**": 3}


def _calendar(field: str) -> Callable[[np.ndarray], np.ndarray]:
    def read(days: np.ndarray) -> np.ndarray:
        known = np.abs(days) < 1e7
        stamps = pd.DatetimeIndex(to_datetime64(np.where(known, days + NUDGE, 0).ravel() * DAY))
        return np.where(known, getattr(stamps, field).to_numpy().reshape(np.shape(days)), np.nan)

    return read


def _months(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Whole calendar months."""
    year, month, day = (_calendar(f)(end) - _calendar(f)(start) for f in ("year", "month", "day"))
    return np.asarray(12 * year + month - (day < 0))


# By name: the function, and how many arguments it takes (None for any number).
OPERATIONS: dict[str, tuple[Callable[..., Any], int | None]] = {
    "+": (np.add, 2),
    "-": (np.subtract, 2),
    "*": (np.multiply, 2),
    "/": (np.divide, 2),
    "**": (np.power, 2),
    **{name: (getattr(np, name), 1) for name in ("abs", "sqrt", "exp", "log", "log2", "log10")},
    "round": (np.round, 1),
    "floor": (lambda x: np.floor(x + NUDGE), 1),
    "ceil": (lambda x: np.ceil(x - NUDGE), 1),
    "min": (lambda *parts: reduce(np.minimum, parts), None),
    "max": (lambda *parts: reduce(np.maximum, parts), None),
    "sum": (lambda *parts: sum(np.where(np.isnan(part), 0, part) for part in parts), None),
    **{name: (_calendar(name), 1) for name in ("year", "quarter", "month", "day", "hour")},
    "weekday": (_calendar("day_of_week"), 1),
    "date": (np.positive, 1),  # marks a number of days that is written as a date
    "months": (_months, 2),
    "years": (lambda start, end: _months(start, end) // 12, 2),
}


def parse(text: str) -> Term:
    """Arithmetic as in Python, with `backticks` around a name that is not a plain word."""
    if len(text) > LONGEST:
        raise ValueError(f"it is longer than {LONGEST:,} characters")
    source = re.sub("`([^`]*)`", lambda name: f"column({name[1]!r})", text.strip())
    try:
        return _term(ast.parse(source, mode="eval").body)
    except (SyntaxError, RecursionError, OverflowError) as error:
        raise ValueError(
            "it is not arithmetic. Put `backticks` around a name that is not a plain word"
        ) from error


def _term(node: ast.expr) -> Term:
    match node:
        case ast.Name(name) | ast.Call(ast.Name("column"), [ast.Constant(str(name))], []):
            return name
        case ast.Constant(int(number) | float(number)):
            return float(number)
        case ast.Call(ast.Name("date"), [ast.Constant(str(text))], []):
            return "date", float(np.datetime64(text, "D").astype(int))
        case ast.UnaryOp(ast.USub(), operand):
            term = _term(operand)
            return -term if isinstance(term, float) else ("*", -1.0, term)
        case ast.BinOp(left, sign, right) if type(sign) in SIGNS:
            return SIGNS[type(sign)], _term(left), _term(right)
        case ast.Call(ast.Name(name), [_, *_] as arguments, []) if name in OPERATIONS:
            if (count := OPERATIONS[name][1]) not in (None, len(arguments)):
                raise ValueError(f"{name} takes {count} argument(s), not {len(arguments)}")
            return name, *map(_term, arguments)
    functions = ", ".join(name for name in OPERATIONS if name not in BINDING)
    raise ValueError(
        f"{ast.unparse(node)} is not allowed. Use columns, numbers, + - * / ** and {functions}"
    )


def compute(term: Term, values: Mapping[str, np.ndarray]) -> np.ndarray:
    """NaN where a value is missing or the result is undefined."""

    def value(term: Term) -> Any:
        if isinstance(term, tuple):
            return OPERATIONS[term[0]][0](*map(value, term[1:]))
        return values[term] if isinstance(term, str) else term

    with np.errstate(all="ignore"):
        result = value(term)
    return np.where(np.isfinite(result), result, np.nan)


def spell(term: Term, binding: float = 0) -> str:
    """In brackets if the term binds less than `binding`."""
    if isinstance(term, str):
        is_word = term.isascii() and term.isidentifier() and not keyword.iskeyword(term)
        return term if is_word else f"`{term}`"
    if not isinstance(term, tuple):
        return f"({term:.12g})" if term < 0 and binding > BINDING["**"] else f"{term:.12g}"
    name, *arguments = term
    if name == "date" and isinstance(days := arguments[0], float) and abs(days) < 1e6:
        return f"date('{np.datetime64(int(days), 'D')}')"
    if name not in BINDING:
        return f"{name}({', '.join(map(spell, arguments))})"
    own = BINDING[name]
    left = spell(arguments[0], own + (name == "**"))
    text = f"{left} {name} {spell(arguments[1], own + (name in '-/'))}"
    return f"({text})" if own < binding else text


def names_in(term: Term) -> list[str]:
    """The columns, as often as they occur."""
    if isinstance(term, tuple):
        return [name for part in term[1:] for name in names_in(part)]
    return [term] if isinstance(term, str) else []


def products_in(term: Term) -> int:
    """How often columns are multiplied or divided by each other."""
    if not isinstance(term, tuple):
        return 0
    sign, *parts = term
    return (sign in ("*", "/") and all(map(names_in, parts))) + sum(map(products_in, parts))


def solve(left: Term, right: Term, name: str) -> Term | None:
    """What the column `name` equals if `left` equals `right`, where that can be said."""
    if (names_in(left) + names_in(right)).count(name) != 1:
        return None
    if name in names_in(right):
        left, right = right, left
    while left != name:
        match left:
            case ("+" | "*" as sign, a, b):
                left, other = (a, b) if name in names_in(a) else (b, a)
                right = "-" if sign == "+" else "/", right, other
            case ("-" | "/" as sign, a, b) if name in names_in(a):
                left, right = a, ("+" if sign == "-" else "*", right, b)
            case ("-" | "/" as sign, a, b):
                left, right = b, (sign, a, right)
            case ("**", a, float(power)):
                left, right = a, ("**", right, 1 / power)
            case ("log", a):
                left, right = a, ("exp", right)
            case ("log2" | "log10" as function, a):
                left, right = a, ("**", float(function[3:]), right)
            case _:
                return None
    return right
