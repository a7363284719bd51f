"""A table's formulas and relations in its own words."""

import calendar

import numpy as np

from lito_icl.table.columns import Category, Column, Number
from lito_icl.table.logic.calendars import Calendar
from lito_icl.table.logic.coordinates import TIME_SCALES, Derived
from lito_icl.table.logic.date_parts import DatePart
from lito_icl.table.logic.formula import DAY, spell
from lito_icl.table.logic.regions import Regions
from lito_icl.table.logic.relations import Determines, Implies, NeverBelow, OneHot
from lito_icl.table.logic.repair import Relation


def describe_derived(derived: Derived, private: bool) -> str:
    """A `private` sentence holds nothing that a single real row decides."""
    name, formula, residual = spell(derived.name), spell(derived.formula), derived.residual
    if residual is None:
        return f"{name} = {formula}"
    if private:
        return f"{name} is near {formula}"
    span = f"{residual.low:.4g} to {residual.high:.4g}"
    if derived.is_ratio:
        return f"{name} is {span} times {spell(derived.formula, 2)}"
    words = [word for word, scale in TIME_SCALES.items() if scale == derived.scale]
    return f"{name} is {formula} plus {span} {words[0] * (derived.column.kind != 'number')}".strip()


def describe_relation(relation: Relation, columns: tuple[Column, ...], private: bool) -> str | None:
    """None if it cannot be said without a real cell, and must be."""

    def names(positions: tuple[int, ...]) -> str:
        return ", ".join(columns[i].name for i in positions)

    def cells(positions: tuple[int, ...], values: tuple[float, ...]) -> list[str]:
        pairs = zip((columns[i] for i in positions), values, strict=True)
        return [f"{c.name} = {c.spell(np.array([v]))[0] or 'missing'}" for c, v in pairs]

    match relation:
        case Implies():
            keys = " exactly when ".join(cells(relation.given, relation.keys))
            then = ", ".join(cells(relation.then, relation.values))
            return None if private else f"{keys} means {then}" if then else keys
        case Determines():
            return f"{names((relation.given,))} fixes {names(relation.then)}"
        case OneHot():
            return f"{names(relation.columns)} are one-hot"
        case NeverBelow():
            is_time = columns[relation.upper].kind != "number"
            margin = f"{relation.margin / DAY:g} days" if is_time else f"{relation.margin:g}"
            more = f" plus {margin}" if relation.margin else ""
            return f"{names((relation.upper,))} is never below {names(relation.lower)}{more}"
        case Regions():
            first, second = relation.columns
            return _regions(columns[first], columns[second], len(relation.lows))
        case DatePart():
            date, other = (columns[i].name for i in relation.columns)
            return f"the {relation.part} of {date} fixes {other}"
        case Calendar():
            times = _open_times(relation.open)
            return None if private else f"{names(relation.columns)} falls on {times}"


def _regions(first: Column, second: Column, boxes: int) -> str:
    if isinstance(first, Number) and not first.is_code:
        return f"{first.name} and {second.name} lie in {boxes} clusters"
    if isinstance(second, Category) or second.is_code:
        return f"some pairs of {first.name} and {second.name} never occur"
    return f"{first.name} fixes the range of {second.name}"


def _open_times(is_open: np.ndarray) -> str:
    """As on a shop's door."""
    days: dict[str, list[str]] = {}
    for day, slots in zip(calendar.day_abbr, is_open, strict=True):
        edges = np.flatnonzero(np.diff(slots, prepend=False, append=False)) * 1440 // len(slots)
        clock = [f"{minute // 60:02}:{minute % 60:02}" for minute in edges]
        hours = " and ".join(f"{a} to {b}" for a, b in zip(clock[::2], clock[1::2], strict=True))
        if slots.any():
            days.setdefault("" if slots.all() else f" from {hours}", []).append(day)
    return "; ".join(
        ("any day" if len(names) == 7 else ", ".join(names)) + hours
        for hours, names in days.items()
    )
