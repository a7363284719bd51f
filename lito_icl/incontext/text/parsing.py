"""Finding texts and tags in a reply. They are matched by id, never by order."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from lito_icl.incontext.messages import Reply
from lito_icl.incontext.parsing.rows import CUT_SHORT, LEFT_BLANK, NO_SUCH_ROW, Line, Parsed
from lito_icl.incontext.prompting.notation import LIST_MARKER, Vocabulary, split_line

STRING = r'"(?:[^"\\]|\\.)*+"'
JSON_START = re.compile(r'^\s*\{\s*"r\d{3}"', re.MULTILINE)
JSON_ENTRY = re.compile(rf'"(r\d+)"\s*:\s*({STRING}|\[(?:{STRING}|[\s,])*+\])')
LINE = re.compile(r"[*`\"]*(r\d+)\b[*`\"]*\s*(?:[:,|=]|->|- )?\s*(.*)", re.IGNORECASE)
ECHOED_BRIEF = re.compile(r'\[[^\]]*\]\s*\d*[\s,:]*(?="|$)')
UNREADABLE = "unreadable tags"


def parse_texts(reply: Reply, ids: Sequence[str]) -> Parsed:
    parsed, answers = Parsed(), []
    for row, line, said in _answers(reply, ids, parsed):
        if text := _text(said[echo.end() :] if (echo := ECHOED_BRIEF.match(said)) else said):
            answers.append((row, Line(line, np.array([text], object))))
        else:
            parsed.rejected.append((line, LEFT_BLANK))
    parsed.keep_unanimous(answers)
    return parsed


def parse_tags(reply: Reply, ids: Sequence[str], names: list[str], exclusive: bool) -> Parsed:
    """A label that does not exist is passed over, unless it is the whole answer."""
    parsed, answers, vocabulary = Parsed(), [], Vocabulary(names)
    for row, line, said in _answers(reply, ids, parsed):
        if vocabulary.find(said) is None and said.startswith("[") and said.endswith("]"):
            said = said[1:-1]
        named = [text for text in split_line(said) if text]
        found = {vocabulary.find(text) for text in named} - {None}
        if (len(found) != 1) if exclusive else (named and not found):
            parsed.rejected.append((line, UNREADABLE))
        else:
            answers.append((row, Line(line, np.array([i in found for i in range(len(names))]))))
    parsed.keep_unanimous(answers)
    return parsed


def _answers(reply: Reply, ids: Sequence[str], parsed: Parsed) -> Iterator[tuple[int, str, str]]:
    """The row, the whole line and what it says. Lines that answer no row go into `parsed`."""
    rows = {row_id: i for i, row_id in enumerate(ids)}
    if JSON_START.search(reply.answer):  # an entry that was cut does not match
        matches = list(JSON_ENTRY.finditer(reply.answer))
    else:
        lines = [line.strip() for line in reply.answer.split("\n")]
        if reply.cut and (last := lines.pop()):
            parsed.rejected.append((last, CUT_SHORT))
        plain = (line[m.end() :] if (m := LIST_MARKER.match(line)) else line for line in lines)
        matches = [match for line in plain if (match := LINE.fullmatch(line))]
    for match in matches:
        if (row := rows.get(match[1].lower())) is None:
            parsed.rejected.append((match[0], NO_SUCH_ROW))
        else:
            yield row, match[0], match[2]


def _text(said: str) -> str:
    """A text that opens a quote and does not close it has lost its end."""
    if not said.startswith('"'):
        return said
    with suppress(ValueError):  # a lone surrogate could be neither tokenised nor saved
        return str(json.loads(said, strict=False)).encode(errors="ignore").decode().strip()
    if said.count('"') == 1:
        return ""
    return said[1:-1].strip() if said.endswith('"') else said
