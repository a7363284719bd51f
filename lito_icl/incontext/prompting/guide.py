"""What a model is told about the columns: in words, and as a JSON schema for its reply."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lito_icl.incontext.messages import Question
from lito_icl.incontext.prompting.notation import Notation, quote
from lito_icl.table import Category, Column

LISTED_LEVELS, LISTED_CHARACTERS = 30, 400
ENUM_VALUES, ENUM_CHARACTERS = 1000, 15_000  # OpenAI's limits for strict schemas


def describe_domain(notation: Notation, position: int, cells: np.ndarray) -> str:
    """The values that a column takes, in a bounded number of words."""
    column, missing = notation.columns[position], notation.missing
    if isinstance(column, Category):
        domain = _list_levels(column, cells)
    elif column.is_code:
        domain = "one of " + ", ".join(map(str, column.spell(np.array(column.values))))
    else:
        noun = column.kind if column.kind in ("number", "date") else "number of seconds"
        span = notation.spans[position]
        placeholders = sorted({column.low, column.high} - set(span))
        low, high, *others = column.spell(np.array([*span, *placeholders]))
        whole = "whole " if column.is_whole and column.kind != "date" else ""
        domain = f"{whole}{noun} from {low} to {high}" + "".join(f", or {text}" for text in others)
    return f"{domain}, or {missing or 'empty'}" if column.has_missing else domain


def _list_levels(column: Category, cells: np.ndarray) -> str:
    counts = np.bincount(cells[~np.isnan(cells)].astype(int), minlength=len(column.levels))
    commonest = np.argsort(-counts, kind="stable")[:LISTED_LEVELS]
    lengths = np.cumsum([len(column.texts[level]) for level in commonest])
    listed = np.sort(commonest[lengths <= LISTED_CHARACTERS])
    texts = [quote(column.texts[level]) for level in listed]
    if len(listed) == len(counts):
        return "one of " + ", ".join(texts) + (" (in this order)" if column.ordered else "")
    return f"one of {len(counts)} values; use " + ", ".join([*texts, "those in the real rows"])


class ReplySchemas:
    """Strict JSON schemas. Each column is defined once, however many rows refer to it."""

    def __init__(self, notation: Notation) -> None:
        self._names = notation.schema.names
        self._classes = notation.schema.label.texts
        self._columns = list(_column_schemas(notation.schema.columns))

    def for_question(self, question: Question, ids: list[str]) -> dict[str, Any] | None:
        if question.task == "generate":
            row = _object(dict(zip(self._names, self._columns, strict=True)))
            n = len(question)
            return _object({"rows": {"type": "array", "items": row, "minItems": n, "maxItems": n}})
        if question.task == "impute":
            rows = {
                row_id: _object({self._names[i]: _reference(f"c{i}") for i in np.flatnonzero(mask)})
                for row_id, mask in zip(ids, question.mask, strict=True)
            }
            used = np.flatnonzero(question.mask.any(axis=0))
            return _object(rows) | {"$defs": {f"c{i}": self._columns[i] for i in used}}
        if question.task == "authenticate":
            percent = {"type": "integer", "minimum": 0, "maximum": 100}
            label = {"type": "string", "enum": self._classes}
            prediction = _object({"class": label, "confidence": percent})
            return _object(dict.fromkeys(ids, _reference("v"))) | {"$defs": {"v": prediction}}
        return None


def _column_schemas(columns: tuple[Column, ...]) -> Iterator[dict[str, Any]]:
    values_left, characters_left = ENUM_VALUES, ENUM_CHARACTERS
    for column in columns:
        schema: dict[str, Any] = {"type": "string"}
        choices: list[Any] = []
        if isinstance(column, Category):
            choices = column.texts
        elif column.kind != "date":
            kind, number = ("integer", int) if column.is_whole else ("number", float)
            schema = {"type": kind, "minimum": number(column.low), "maximum": number(column.high)}
            choices = [number(value) for value in column.values or ()] if column.is_code else []
        characters = sum(len(str(choice)) for choice in choices)
        if 0 < len(choices) <= min(values_left, 250) and characters <= characters_left:
            schema = {"type": schema["type"], "enum": choices}
            values_left, characters_left = values_left - len(choices), characters_left - characters
        yield {"anyOf": [schema, {"type": "null"}]} if column.has_missing else schema


def _object(properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _reference(name: str) -> dict[str, str]:
    return {"$ref": f"#/$defs/{name}"}
