"""Turning an authentication reply into class probabilities."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lito_icl.incontext.messages import Question, Reply
from lito_icl.incontext.parsing.records import Record, find_records
from lito_icl.incontext.parsing.rows import CUT_SHORT, NO_SUCH_ROW, Line, Parsed
from lito_icl.incontext.prompting.notation import Notation, quote, split_line

UNREADABLE = "unreadable verdict"
CONFIDENCE = re.compile(r"([0-9]{1,3}(?:\.[0-9]+)?) ?(%?)")


def parse_predictions(
    reply: Reply, question: Question, ids: Sequence[str], notation: Notation
) -> Parsed:
    """A prediction needs its row's id, unless only one row was asked about."""
    parsed, answers = Parsed(), []
    classes = [quote(text) for text in notation.schema.label.texts]
    asked = [split_line(",".join(row)) for row in notation.spell(question.rows.to_numpy())]
    tokens = _Tokens(reply)
    for record in find_records(reply, notation, ids):
        start = reply.text.find(record.text)
        if record.row is not None:
            start += len(ids[record.row]) + 1
        elif len(question) == 1:
            record = _sole_prediction(record, notation)
        if record.row is None:
            if len(record.texts) > 1:
                parsed.rejected.append((record.text, NO_SUCH_ROW))
            continue
        prediction = _stated(record.texts, asked[record.row], notation)
        if record.cut or prediction is None:
            parsed.rejected.append((record.text, CUT_SHORT if record.cut else UNREADABLE))
            continue
        label, confidence = prediction
        probabilities = tokens.probabilities(start, label, classes)
        if probabilities is None:
            probabilities = np.full(len(classes), (1 - confidence) / (len(classes) - 1))
            probabilities[label] = confidence
        answers.append((record.row, Line(record.text, probabilities)))
    parsed.keep_unanimous(answers)
    return parsed


def _sole_prediction(record: Record, notation: Notation) -> Record:
    """The prediction in a bare "1" or in "The Outcome of this row is 1."."""
    subject = f"answer|class|label|{re.escape(notation.schema.label.name)}"
    lead_in = rf"(?:the )?(?:{subject})(?: (?:of|for) th\w+ \w+)?(?: is:? |: ?)"
    texts = record.texts
    if texts and notation.classes.find(texts[0]) is None and not record.header:
        texts = split_line(re.sub(f"(?i)^{lead_in}", "", record.text).removesuffix("."))
    return replace(record, texts=texts, row=0)


def _stated(
    texts: list[str | None], asked: list[str | None], notation: Notation
) -> tuple[int, float] | None:
    """The class and the confidence in it. A row that is merely echoed states neither."""
    if texts == asked:
        return None
    if len(texts) > 2 and texts[: len(asked)] == asked:
        texts = texts[len(asked) :]
    label = notation.classes.find(texts[0]) if 1 <= len(texts) <= 2 else None
    if label is None:
        return None
    if texts[1:] in ([], [None]):
        return label, 1.0
    if not (match := CONFIDENCE.fullmatch(texts[1] or "")):
        return None
    confidence = float(match[1]) / (100 if match[2] or float(match[1]) > 1 else 1)
    # Below chance, the confidence contradicts the class.
    return (label, confidence) if 1 / len(notation.schema.label.levels) <= confidence <= 1 else None


class _Tokens:
    """A reply's log probabilities, by position in its text."""

    def __init__(self, reply: Reply) -> None:
        aligned = "".join(token for token, _ in reply.logprobs) == reply.text
        self.text, self.logprobs = reply.text, reply.logprobs if aligned else []
        self.ends = np.cumsum([len(token) for token, _ in self.logprobs])

    def probabilities(self, start: int, label: int, classes: list[str]) -> np.ndarray | None:
        """Probabilities from the token that begins the class, if it tells the classes apart."""
        start += self.text.startswith(" ", start)
        if not self.logprobs or not self.text.startswith(classes[label], start):
            return None
        i = int(np.searchsorted(self.ends, start, side="right"))
        token, alternatives = self.logprobs[i]
        lead = self.text[self.ends[i] - len(token) : start].strip()  # such as the comma in ",yes"
        probabilities, listed = np.zeros(len(classes)), []
        for alternative, logprob in alternatives.items():
            listed.append(math.exp(min(0, logprob)))
            begun = alternative.removeprefix(lead).strip() if alternative.startswith(lead) else ""
            matches = [c for c, text in enumerate(classes) if begun and text.startswith(begun)]
            if len(matches) > 1:
                return None
            probabilities[matches] += listed[-1]
        if not probabilities[label]:
            return None
        if unlisted := int((probabilities == 0).sum()):
            probabilities[probabilities == 0] = min(max(0, 1 - sum(listed)) / unlisted, *listed)
        return probabilities / probabilities.sum()
