"""Finding the rows in a reply, whatever surrounds them: prose, fences, tables, lists or JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lito_icl.incontext.messages import Reply
from lito_icl.incontext.prompting.notation import LIST_MARKER, Notation, fold, split_line

RULE = re.compile(r"```\w*|[-|: ]*")  # a fence, a blank line or the line under a table's header
FLAT_OBJECT = re.compile(r'(?:"(\w+)"\s*:\s*)?(\{(?:[^{}"\\]|"(?:[^"\\]|\\.)*+")*+\})')
LEADING_ID = re.compile(r"^[*`]*(\w+)[*`]*\s*(?::|->|=)\s*")


@dataclass(frozen=True)
class Record:
    """A line or JSON object of a reply."""

    text: str
    texts: list[str | None]
    header: list[int | None] | None = None  # the column that the reply says each text is in
    row: int | None = None  # the position of the row whose id it gives
    cut: bool = False

    def by_column(
        self, needed: Sequence[int], *layouts: Sequence[int]
    ) -> dict[int, str | None] | None:
        """The texts by the reply's header, or else by the first of `layouts` that is as wide."""
        header, texts = self.header or [], self.texts
        if self.row is not None and len(header) == len(texts) + 1 and header[0] is None:
            header = header[1:]
        named = [position for position in header if position is not None]
        if len(header) == len(texts):
            if set(needed) <= set(named):
                return {p: text for p, text in zip(header, texts, strict=True) if p is not None}
            # A misspelt name does no harm if the others are in their places.
            layouts = tuple(
                layout
                for layout in layouts
                if all(said in (None, p) for said, p in zip(header, layout, strict=False))
            )
        elif named != sorted(named):
            return None
        for layout in layouts:
            if len(texts) >= len(layout) and texts[len(layout) :] in ([], [None]):
                return dict(zip(layout, texts, strict=False))
        return None


def find_records(reply: Reply, notation: Notation, ids: Sequence[str]) -> list[Record]:
    rows = {row_id: i for i, row_id in enumerate(ids)}
    return list(_objects(reply.answer, notation, rows)) or list(_lines(reply, notation, rows))


def _objects(reply: str, notation: Notation, rows: dict[str, int]) -> Iterator[Record]:
    for match in FLAT_OBJECT.finditer(reply):
        try:
            fields = json.loads(match[2], parse_float=str, parse_int=str, parse_constant=str)
        except (ValueError, RecursionError):
            continue
        row = rows.get(fold(str(fields.pop(notation.id_name, match[1]))))
        header = [notation.names.find(name) for name in fields]
        if row is not None or any(position is not None for position in header):
            texts = [None if value is None else str(value) for value in fields.values()]
            if fields.keys() == {"class", "confidence"} and next(iter(fields)) != "class":
                texts, header = texts[::-1], header[::-1]
            yield Record(match[0], texts, header, row)


def _lines(reply: Reply, notation: Notation, rows: dict[str, int]) -> Iterator[Record]:
    lines, header = reply.answer.split("\n"), None
    for number, text in enumerate(map(str.strip, lines), 1):
        if RULE.fullmatch(text):
            continue
        line = LIST_MARKER.sub("", text)
        if (lead := LEADING_ID.match(line)) and fold(lead[1]) in rows:
            line = f"{lead[1]},{line[lead.end() :]}"
        texts = split_line(line)
        row = rows.get(fold(texts[0] or ""))
        if row is None and (names := _as_header(texts, notation)):
            header = names
        else:
            unfinished = reply.cut and number == len(lines)
            yield Record(text, texts if row is None else texts[1:], header, row, unfinished)


def _as_header(texts: list[str | None], notation: Notation) -> list[int | None] | None:
    positions = [notation.names.find(text) for text in texts]
    named = [position for position in positions if position is not None]
    # Names that are also values of the table could just as well be a row.
    telling = any(
        position is not None and fold(text or "") not in notation.values
        for position, text in zip(positions, texts, strict=True)
    )
    mostly_names = len(texts) > 1 and 2 * len(named) >= len(texts)
    return positions if telling and mostly_names and len(set(named)) == len(named) else None
