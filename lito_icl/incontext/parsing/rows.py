"""Turning replies into cells. Whether the cells are possible is for the validator to say."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from lito_icl.incontext.messages import Question, Reply
from lito_icl.incontext.parsing.records import Record, find_records
from lito_icl.incontext.prompting.notation import LIST_MARKER, UNFILLED, Notation, split_line

CUT_SHORT, WRONG_WIDTH, WRONG_CLASS = "cut short", "wrong width", "wrong class"
NO_SUCH_ROW, LEFT_BLANK = "matches no row", "left blank"
CHANGED_CELL, ANSWERED_TWICE = "changes a given cell", "answered twice"


class Line(NamedTuple):
    text: str
    values: np.ndarray


@dataclass
class Parsed:
    """What a reply gave, by the position of the row in its question, and what was rejected."""

    lines: dict[int, Line] = field(default_factory=dict)
    rejected: list[tuple[str, str]] = field(default_factory=list)  # text and reason

    def keep_unanimous(self, answers: list[tuple[int, Line]]) -> None:
        """Keep each row's answer, unless the reply also gave it another."""
        disputed = set()
        for row, line in answers:
            first = self.lines.setdefault(row, line)
            if first is not line and not pd.Index(first.values).equals(pd.Index(line.values)):
                disputed.add(row)
        self.rejected += [(self.lines.pop(row).text, ANSWERED_TWICE) for row in sorted(disputed)]

    def frame(self, question: Question, columns: Sequence[object]) -> pd.DataFrame:
        values = np.reshape([line.values for line in self.lines.values()], (-1, len(columns)))
        index = None if question.is_open else question.rows.index[list(self.lines)]
        return pd.DataFrame(values, index=index, columns=columns, dtype=float)

    def lost(self, asked: int, reply: Reply) -> Counter[str]:
        reasons = Counter(reason for _, reason in self.rejected)
        silence = "unanswered" if reply.text.strip() else "empty reply"
        reason = "refused" if reply.refused else CUT_SHORT if reply.cut else silence
        return reasons + Counter({reason: asked - len(self.lines) - reasons.total()})


def parse_new_rows(reply: Reply, label: int | None, notation: Notation) -> Parsed:
    parsed, width, found = Parsed(), notation.width, []
    records = _without_counter(find_records(reply, notation, []), label, notation)
    # A reply's rows have the label or lack it together, or a short row could pass for a whole one.
    widths = Counter(len(r.texts) - (r.texts[width:] == [None]) for r in records if not r.cut)
    layout = range(width + (widths[width + 1] >= widths[width]))
    for record in records:
        texts = record.by_column(range(width), layout)
        if record.cut:
            parsed.rejected.append((record.text, CUT_SHORT))
        elif texts is not None:
            found.append((record, texts))
        elif _resembles_row(record, width):
            parsed.rejected.append((record.text, WRONG_WIDTH))
    for (record, texts), cells in zip(found, notation.read([t for _, t in found]), strict=True):
        if width in texts and cells[width] != label:
            parsed.rejected.append((record.text, WRONG_CLASS))
        else:
            parsed.lines[len(parsed.lines)] = Line(record.text, cells[:width])
    return parsed


def parse_imputations(
    reply: Reply, question: Question, ids: Sequence[str], notation: Notation
) -> Parsed:
    """Rows are matched by id or, if written out whole, by their given cells; never by order."""
    parsed, width, found = Parsed(), notation.width, []
    whole = range(width + 1), range(width)
    for record in find_records(reply, notation, ids):
        if record.row is None:
            needed = np.flatnonzero(question.mask[0]).tolist() if len(question) == 1 else whole[1]
            texts = record.by_column(needed, *whole)
        else:
            blanks = np.flatnonzero(question.mask[record.row]).tolist()
            texts = record.by_column(blanks, *whole, blanks)
        if record.cut:
            parsed.rejected.append((record.text, CUT_SHORT))
        elif texts is not None:
            found.append((record, texts))
        elif record.row is not None:
            parsed.rejected.append((record.text, WRONG_WIDTH))
        elif _resembles_row(record, int(question.mask[0].sum())):
            parsed.rejected.append((record.text, NO_SUCH_ROW))
    given, answers = question.rows.to_numpy(), []
    shown = notation.as_shown(given)
    for (record, texts), cells in zip(found, notation.read([t for _, t in found]), strict=True):
        stated = [position for position in texts if position < width]
        same = (shown == cells[:width]) | (np.isnan(shown) & np.isnan(cells[:width]))
        agreeing = np.flatnonzero((same | question.mask)[:, stated].all(axis=1)).tolist()
        rows = agreeing if record.row is None else [row for row in agreeing if row == record.row]
        if UNFILLED in texts.values():
            parsed.rejected.append((record.text, LEFT_BLANK))
        elif len(rows) != 1:
            anonymous = record.row is None and len(question) > 1
            parsed.rejected.append((record.text, NO_SUCH_ROW if anonymous else CHANGED_CELL))
        elif width in texts and cells[width] != question.label:
            parsed.rejected.append((record.text, WRONG_CLASS))
        else:
            filled = np.where(question.mask[rows[0]], cells[:width], given[rows[0]])
            answers.append((rows[0], Line(record.text, filled)))
    parsed.keep_unanimous(answers)
    return parsed


def parse_ranking(reply: Reply, notation: Notation) -> Parsed:
    """One row of scores, highest for the column named first and zero for those not named."""
    scores = np.zeros(notation.width + 1)
    for line in reply.answer.split("\n")[: -1 if reply.cut else None]:
        for text in split_line(LIST_MARKER.sub("", line).strip()):
            unexplained = re.split(r":| - | \(", text or "")[0].strip("*`")
            position = notation.names.find(text)
            position = notation.names.find(unexplained) if position is None else position
            if position is not None and not scores[position]:
                scores[position] = 1 / (1 + np.count_nonzero(scores))
    if not scores[:-1].any():
        return Parsed(rejected=[(reply.text, "names no column")])
    return Parsed({0: Line(reply.text, scores[:-1])})


def _resembles_row(record: Record, width: int) -> bool:
    """Prose has few commas and many words."""
    return len(record.texts) > max(1, width / 2) and record.text.count(" ") <= 3 * len(record.texts)


def _without_counter(records: list[Record], label: int | None, notation: Notation) -> list[Record]:
    """Drop a first cell that numbers the rows 1, 2, 3 and so makes them one too wide."""
    for width in (notation.width + 2, notation.width + 1):
        wide = [r for r in records if len(r.texts) == width != len(r.header or [])]
        counted = len(wide) > 1 and all(r.texts[0] == str(i) for i, r in enumerate(wide, 1))
        labelled = all(notation.classes.find(r.texts[-1]) == label for r in wide)
        if counted and (width == notation.width + 2 or not labelled):
            return [replace(r, texts=r.texts[1:]) if r in wide else r for r in records]
    return records
