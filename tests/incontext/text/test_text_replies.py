"""Reading texts and tags out of replies."""

import json

import numpy as np
import pytest

from lito_icl.incontext.messages import Reply
from lito_icl.incontext.prompting.notation import escape
from lito_icl.incontext.text.parsing import parse_tags, parse_texts

IDS = ["r512", "r128"]
NAMES = ["late", "fire, smoke", "[other]"]


def texts(reply, cut=False):
    parsed = parse_texts(Reply(reply, cut=cut), IDS)
    return {IDS[row]: line.values[0] for row, line in parsed.lines.items()}


def tags(reply, exclusive=False):
    parsed = parse_tags(Reply(reply), IDS, NAMES, exclusive)
    return {IDS[row]: np.flatnonzero(line.values).tolist() for row, line in parsed.lines.items()}


def test_any_text_comes_back_as_it_was_written():
    rng = np.random.default_rng(0)
    pieces = [*'a",\\\n{}[]|:*`é😀 ', "r128 ", "<|endoftext|>", '"r128": "x"', "1. "]
    for _ in range(300):
        text = "".join(rng.choice(pieces, rng.integers(1, 12))).strip() or "a"
        assert texts(f'r512 "{escape(text)}"') == {"r512": text}
        assert texts(json.dumps({"r512": text}, indent=1)) == {"r512": text}


@pytest.mark.parametrize(
    "line",
    [
        "r512: Still no lamp",
        '1. **r512** "Still no lamp"',
        'r512,"Still no lamp"',
        'r512 [late] 3 "Still no lamp"',
        'Sure!\n```\nR512 - "Still no lamp"\n```',
    ],
)
def test_loose_lines_are_read(line):
    assert texts(line) == {"r512": "Still no lamp"}


def test_cut_unknown_echoed_and_disputed_texts_are_dropped():
    assert texts('r128 "Whole"\nr512 Half of', cut=True) == {"r128": "Whole"}
    assert texts('{"r128": "Whole", "r512": "Half', cut=True) == {"r128": "Whole"}
    assert texts('r512 "Runs over\ntwo lines"\nr1 "Renumbered"\nr128 [late] 3') == {}
    assert texts('r512 "One"\nr512 "Another"') == {}


def test_tags_are_known_labels_and_may_be_none():
    assert tags('r512 Late, "fire, smoke", made up\nr128') == {"r512": [0, 1], "r128": []}
    assert tags('{"r512": ["late", "[other]"], "r128": []}') == {"r512": [0, 2], "r128": []}
    assert tags("r512 [other]\nr128 [late]") == {"r512": [2], "r128": [0]}
    assert tags("r512 made up") == {}
    assert tags("r512 late, [other]\nr128 late", exclusive=True) == {"r128": [0]}
