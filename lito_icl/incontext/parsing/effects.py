"""Turning a reply about effects into points: a column or two, a value, and its log odds."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from lito_icl.incontext.messages import Reply
from lito_icl.incontext.parsing.records import FLAT_OBJECT, RULE
from lito_icl.incontext.parsing.rows import CUT_SHORT, Line, Parsed
from lito_icl.incontext.prompting.notation import (
    LIST_MARKER,
    MISSING_WORDS,
    Notation,
    fold,
    split_line,
)
from lito_icl.table import Category, Number

POINT = ("column", "sign", "other", "value", "effect")  # a lone column has -1 as sign and other
SIGNS = "*/-"
SIGN = re.compile(r"\s*([*/-])\s*")
LARGEST_EFFECT = 20  # beyond which log odds are certainty


def parse_effects(reply: Reply, notation: Notation) -> Parsed:
    parsed = Parsed()
    for text, fields in _records(reply):
        if reply.cut and reply.answer.endswith(text):
            parsed.rejected.append((text, CUT_SHORT))
        elif (term := _term(", ".join(fields[:-2]), notation)) is None:
            parsed.rejected.append((text, "names no column"))
        elif not abs(effect := _number(fields[-1])) <= LARGEST_EFFECT:
            parsed.rejected.append((text, "unreadable effect"))
        elif np.isinf(value := _value(fields[-2], term, notation)):
            parsed.rejected.append((text, "unknown value"))
        else:
            parsed.lines[len(parsed.lines)] = Line(text, np.array([*term, value, effect]))
    return parsed


def _records(reply: Reply) -> Iterator[tuple[str, list[str]]]:
    objects = [match[2] for match in FLAT_OBJECT.finditer(reply.answer)]
    for text in objects:
        with suppress(ValueError, KeyError):
            fields = json.loads(text)
            yield text, [str(fields[name]) for name in ("column", "value", "effect")]
    for text in [] if objects else map(str.strip, reply.answer.split("\n")):
        if not RULE.fullmatch(text) and len(fields := split_line(LIST_MARKER.sub("", text))) >= 3:
            yield text, [field or "" for field in fields]


def _term(text: str, notation: Notation) -> tuple[int, int, int] | None:
    """Names may hold signs too, so each sign is tried as the one between two names."""

    def position(name: str) -> int | None:
        found = notation.names.find(name)
        found = notation.names.find(name.strip('"`')) if found is None else found
        return None if found == notation.width else found

    if (alone := position(text)) is not None:
        return alone, -1, -1
    for sign in SIGN.finditer(text):
        a, b = position(text[: sign.start()]), position(text[sign.end() :])
        if a is not None and b is not None:
            numbers = all(isinstance(notation.columns[i], Number) for i in (a, b))
            return (a, SIGNS.index(sign[1]), b) if numbers else None
    return None


def _value(text: str, term: tuple[int, int, int], notation: Notation) -> float:
    """As a cell: NaN is a missing value, and infinity one that means nothing."""
    column = notation.columns[term[0]]
    if isinstance(column, Category):
        return float(notation.read([{term[0]: text or None}])[0, term[0]])
    if fold(text) in MISSING_WORDS:
        return np.nan
    return float(column.read([text])[0]) if term[1] < 0 else _number(text)


def _number(text: str) -> float:
    with suppress(ValueError):
        if np.isfinite(number := float(text.replace("\u2212", "-"))):
            return number
    return np.inf
