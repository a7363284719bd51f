"""What a model is told about the columns: in words, and as a JSON schema for its reply."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lito_icl.backend import Job
from lito_icl.incontext.messages import Question
from lito_icl.incontext.prompting.notation import Notation, escape, quote
from lito_icl.incontext.prompting.summary import FEWEST_ROWS, common_values, has_levels
from lito_icl.table import Category, Column, Number, Table
from lito_icl.table.logic.sentences import describe_relation

LISTED_LEVELS, LISTED_CHARACTERS = 30, 400
RELATION_CHARACTERS = 1500
ENUM_VALUES, ENUM_CHARACTERS = 1000, 15_000  # OpenAI's limits for strict schemas
SCHEMA_EFFECTS = 300  # columns that a schema for effects can name, within those limits
# A list, since llama.cpp holds no decimal number to a range.
LOG_ODDS = {"type": "number", "enum": [-4, -3, -2, -1, -0.5, -0.2, 0, 0.2, 0.5, 1, 2, 3, 4]}


def describe_domain(notation: Notation, position: int, cells: np.ndarray) -> str:
    """The values that a column takes, in a bounded number of words."""
    column, missing = notation.columns[position], notation.missing
    if has_levels(column):
        domain = _list_levels(notation, position, cells)
    elif isinstance(column, Number):
        noun = column.kind if column.kind in ("number", "date") else "number of seconds"
        domain = "whole " * (column.is_whole and column.kind != "date") + noun
        if not notation.private:
            span = notation.spans[position]
            placeholders = sorted({column.low, column.high} - set(span))
            low, high, *others = column.spell(np.array([*span, *placeholders]))
            domain += f" from {low} to {high}" + "".join(f", or {text}" for text in others)
    return f"{domain}, or {missing or 'empty'}" if column.has_missing else domain


def describe_precision(column: Column) -> str | None:
    """How finely a column is measured, where its domain does not say."""
    if not isinstance(column, Number) or column.is_code:
        return None
    unit, grid = column.precision.unit, column.precision.grid
    if column.kind == "date":
        digits = len(column.spell(np.array([column.low]))[0] or "")
        return f"written {'YYYY-MM-DDThh:mm:ss.ssssss'[:digits]}"
    usual = [f"mostly multiples of {_plain(grid)}"] if grid else []
    # Five digits of the range are plenty, however many a stray value has.
    finest = float(f"1e{math.floor(math.log10(column.high - column.low or 1)) - 4}")
    if unit == 1 or (grid and (unit or 0) < finest):
        return ", ".join(usual) or None
    return ", ".join([f"in steps of {_plain(unit or finest)}", *usual])


def describe_bounds(notation: Notation, job: Job) -> list[str]:
    """The user's own limits on new rows."""
    described = []
    for position, *limits in job.bounds:
        column = notation.schema.features[position]
        texts = zip(("least", "most"), column.spell(np.array(limits)), strict=True)
        if said := " and ".join(f"at {side} {text}" for side, text in texts if text):
            described.append(f"{quote(column.name)} is {said}")
    return described


def describe_relations(notation: Notation) -> list[str]:
    """As many of the table's relations as a short passage holds."""
    schema, described, room = notation.schema, [], RELATION_CHARACTERS
    sentences = (describe_relation(r, schema.features, notation.private) for r in schema.relations)
    for text in map(escape, filter(None, sentences)):
        if len(text) <= room:
            described.append(text)
            room -= len(text)
    return described


def nameable_levels(notation: Notation, position: int, cells: np.ndarray) -> np.ndarray:
    """The cells of those levels or codes of a column that a prompt may name, in their order."""
    if notation.private:
        return np.sort(common_values(cells)) if len(cells) >= FEWEST_ROWS else np.empty(0)
    return _levels(notation.columns[position])


def _levels(column: Column) -> np.ndarray:
    every = range(len(column.levels)) if isinstance(column, Category) else column.values
    return np.array(every, float)


def _list_levels(notation: Notation, position: int, cells: np.ndarray) -> str:
    column, levels = notation.columns[position], nameable_levels(notation, position, cells)
    ordered = np.sort(cells)
    counts = np.searchsorted(ordered, levels, "right") - np.searchsorted(ordered, levels)
    commonest = levels[np.argsort(-counts, kind="stable")[:LISTED_LEVELS]]
    lengths = np.cumsum([len(text or "") for text in column.spell(commonest)])
    texts = notation.spell_column(position, np.sort(commonest[lengths <= LISTED_CHARACTERS]))
    if notation.private and not texts:
        return "a value that is not disclosed"
    if notation.private or len(texts) == len(levels):
        in_order = isinstance(column, Category) and column.ordered
        return "one of " + ", ".join(texts) + " (in this order)" * in_order
    return f"one of {len(levels)} values; use " + ", ".join([*texts, "those in the real rows"])


def _plain(number: float) -> str:
    return np.format_float_positional(number, trim="-")


def expected_points(columns: int) -> int:
    """In a reply about effects: four for each column and for four pairs, of 30 at most."""
    return 4 * min(30, columns + 4)


class ReplySchemas:
    """Strict JSON schemas. Each column is defined once, however many rows refer to it."""

    def __init__(self, table: Table, job: Job, notation: Notation, weak: bool) -> None:
        self._names = notation.schema.names
        self._classes = notation.schema.label.texts
        # A weak model states confidences below chance, which contradict its class. 1 reads as 100%.
        self._least_confidence = max(2, math.ceil(100 / len(self._classes))) if weak else 0
        self._columns = list(_column_schemas(table, job, notation))

    def for_question(self, question: Question, ids: list[str]) -> dict[str, Any] | None:
        if question.task == "generate":
            row = strict_object(dict(zip(self._names, self._columns, strict=True)))
            n = len(question)
            return strict_object(
                {"rows": {"type": "array", "items": row, "minItems": n, "maxItems": n}}
            )
        if question.task == "impute":
            rows = {
                row_id: strict_object(
                    {self._names[i]: _reference(f"c{i}") for i in np.flatnonzero(mask)}
                )
                for row_id, mask in zip(ids, question.mask, strict=True)
            }
            used = np.flatnonzero(question.mask.any(axis=0))
            return strict_object(rows) | {"$defs": {f"c{i}": self._columns[i] for i in used}}
        if question.task == "effects":
            points = [
                strict_object(
                    {"column": _choice([name]), "value": value, "effect": _reference("e")}
                )
                for name, value in zip(self._names[:SCHEMA_EFFECTS], self._columns, strict=False)
            ]
            effects = {"type": "array", "items": {"anyOf": points}, "minItems": 1}
            effects["maxItems"] = expected_points(len(self._names))
            return strict_object({"effects": effects}) | {"$defs": {"e": LOG_ODDS}}
        if question.task == "authenticate":
            percent = {"type": "integer", "minimum": self._least_confidence, "maximum": 100}
            prediction = strict_object({"class": _choice(self._classes), "confidence": percent})
            return strict_object(dict.fromkeys(ids, _reference("v"))) | {"$defs": {"v": prediction}}
        return None


def _column_schemas(table: Table, job: Job, notation: Notation) -> Iterator[dict[str, Any]]:
    values_left, characters_left = ENUM_VALUES, ENUM_CHARACTERS
    bounds = {table.schema.features[i].name: limits for i, *limits in job.bounds}
    for i, column in enumerate(table.schema.columns):
        schema: dict[str, Any] = {"type": "string"}
        choices: list[Any] = []
        cells = table.cells.iloc[:, i].to_numpy()
        levels = nameable_levels(notation, i, cells) if has_levels(column) else np.empty(0)
        if isinstance(column, Category):
            choices = column.spell(levels)
        elif column.kind != "date":
            kind, number = ("integer", int) if column.is_whole else ("number", float)
            low, high = bounds.get(column.name, (np.nan, np.nan))
            if not notation.private:
                low, high = np.fmax(low, column.low), np.fmin(high, column.high)
            limits = {"minimum": low, "maximum": high}
            schema = {"type": kind} | {k: number(v) for k, v in limits.items() if not np.isnan(v)}
            choices = [number(value) for value in levels if not (value < low or value > high)]
        characters = sum(len(str(choice)) for choice in choices)
        if 0 < len(choices) <= min(values_left, 250) and characters <= characters_left:
            schema = {"type": schema["type"], "enum": choices}
            values_left, characters_left = values_left - len(choices), characters_left - characters
        yield {"anyOf": [schema, {"type": "null"}]} if column.has_missing else schema


def strict_object(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _choice(texts: Sequence[str]) -> dict[str, Any]:
    return {"type": "string", "enum": list(texts)}


def _reference(name: str) -> dict[str, str]:
    return {"$ref": f"#/$defs/{name}"}
