import json
import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lito_icl.incontext.messages import Question, Reply
from lito_icl.incontext.parsing.predictions import parse_predictions
from lito_icl.incontext.parsing.rows import parse_imputations, parse_new_rows, parse_ranking
from lito_icl.incontext.prompting.notation import Notation, quote, split_line
from lito_icl.table import Validator, learn_table
from tests.incontext.cases import AWKWARD, X, assert_valid, awkward_table, y

TABLE = learn_table(X, y)
NOTATION, CHURN = Notation(TABLE), 0
A, B = "40,190.5,flex,True,3,churn", "33,201.25,a,False,NA,churn"
CELLS = [[40, 190.5, 2, 1, 3], [33, 201.25, 0, 0, np.nan]]
HEADER = "age,bill,plan,paperless,rating,outcome"
IDS = ["r417", "r203"]
ROWS = TABLE.schema.cells(np.array(CELLS), index=[7, 9])
BLANKED = Question("impute", ROWS, np.array([[1, 0, 1, 0, 0], [0, 1, 0, 0, 1]], bool), CHURN)
ASKED = Question.about("authenticate", ROWS)
PROPERTY = settings(max_examples=120, derandomize=True, deadline=None, database=None)


def new_rows(text, cut=False):
    parsed = parse_new_rows(Reply(text, cut), CHURN, NOTATION)
    drafts = parsed.frame(Question.for_new_rows(2, TABLE.schema.names, CHURN), TABLE.schema.names)
    valid, rejected, _ = Validator(TABLE).check(drafts, np.random.default_rng(0))
    return valid, rejected + Counter(reason for _, reason in parsed.rejected)


def as_json(line):
    return json.dumps(dict(zip(HEADER.split(","), line.split(","), strict=True)))


def values(parsed):
    return {row: line.values.tolist() for row, line in parsed.lines.items()}


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{B}",
        f"{A}\r\n{B}\r\n",
        f"Sure! Here are two rows, as you asked:\n\n{A}\n{B}\n\nTell me if you would like more.",
        f"```csv\n{HEADER}\n{A}\n{B}\n```",
        f"```\n{A}\n{B}",
        f"{HEADER}\n{A}\n\n{HEADER}\n{B}",
        f"1. {A}\n2) {B}",
        f"- `{A}`\nRow 2: {B}",
        f"1,{A}\n2,{B}",
        f"#,{HEADER}\n7,{A}\n8,{B}",
        f"{A},\n{B},",
        f"{A}\n{B}".replace(",", ", ").replace("flex", '"FLEX"').replace("NA", ""),
        "bill,Outcome,AGE,plan,rating,paperless\n190.5,churn,40,flex,3,True\n"
        "201.25,churn,33,a,null,False",
        "age,bill,plan,paperless,rating\n40,190.5,flex,True,3\n33,201.25,a,False,NA",
        f"{HEADER.replace('bill', 'bil')}\n{A}\n{B}",
        f"|{HEADER}|\n|---|:-:|\n|{A}|\n|{B}|".replace(",", " | "),
        f"<think>maybe\n41,190.5,flex,True,3,churn\n</think>\n{A}\n{B}",
        f'```json\n{{"rows": [{as_json(A)}, {as_json(B)}, {{"age": 4',
    ],
)
def test_good_rows_are_recovered(text):
    rows, rejected = new_rows(text)
    np.testing.assert_array_equal(rows, CELLS)
    assert not rejected


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("40,190.5,flex,True,churn", "wrong width"),
        ("1,40,190.5,flex,True,3,churn", "wrong width"),
        ("40,190.5,gold,True,3,churn", "unknown category"),
        ("40,190.5,?,True,3,churn", "unknown category"),
        ("40.14,190.5,flex,True,3,churn", "impossible number"),
        ("400,190.5,flex,True,3,churn", "impossible number"),
        ("40,inf,flex,True,3,churn", "impossible number"),
        ("NA,190.5,flex,True,3,churn", "missing value"),
        ("40,190.5,flex,True,3,stay", "wrong class"),
        ("age,bill,plan,outcome\n40,190.5,flex,churn", "wrong width"),
    ],
)
def test_bad_rows_are_rejected_with_a_reason(line, reason):
    rows, rejected = new_rows(f"{A}\n{line}")
    np.testing.assert_array_equal(rows, CELLS[:1])
    assert rejected == {reason: 1}


def test_a_number_next_to_a_placeholder_is_impossible():
    table = learn_table(X.assign(bill=X.bill.mask(X.index < 5, 0)), y)
    text = "\n".join(A.replace("190.5", bill) for bill in ("0", "0.23", "190.5"))
    lines = parse_new_rows(Reply(text), CHURN, Notation(table)).lines.values()
    drafts = table.schema.cells(np.array([line.values for line in lines]))
    rows, rejected, _ = Validator(table).check(drafts, np.random.default_rng(0))
    assert rows.bill.tolist() == [0, 190.5]
    assert rejected == {"impossible number": 1}


def test_a_last_row_cut_in_a_number_is_dropped():
    text = "plan,paperless,rating,age,bill\nflex,True,3,40,190.5\na,False,NA,33,201.2"
    assert len(new_rows(text)[0]) == 2
    rows, rejected = new_rows(text, cut=True)
    assert len(rows) == 1
    assert rejected == {"cut short": 1}


@pytest.mark.parametrize(
    "text",
    [
        "r417,44,b\nr203,180,2",
        "r203,180,2\nr417,44,b\nr417,44,b",
        "1. **R417**: 44, b\n2. r203: 180, 2",
        f"id,{HEADER}\nr417,44,190.5,b,True,3,churn\nr203,180,2",
        "33,180,a,False,2,churn\n44,190.5,b,True,3,churn",
        "id,plan,age\nr417,b,44\nid,rating,bill\nr203,2,180",
        "r417,?,190.5,?,True,3,churn\nr417,44,b\nr203,180,2",
        '{"r203": {"rating": 2, "bill": 180}, "r417": {"age": 44, "plan": "b"}}',
    ],
)
def test_imputations_find_their_rows(text):
    parsed = parse_imputations(Reply(text), BLANKED, IDS, NOTATION)
    assert values(parsed) == {0: [44, 190.5, 1, 1, 3], 1: [33, 180, 0, 0, 2]}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("1,44,b", "matches no row"),
        ("44,b", "matches no row"),
        ("50,150,b,True,1,churn", "matches no row"),
        ("r417,44", "wrong width"),
        ("r417,44,?", "left blank"),
        ("r417,44,b\nr417,45,b", "answered twice"),
        ("r417,44,150,b,True,3,churn", "changes a given cell"),
        ("r417,33,180,a,False,2,churn", "changes a given cell"),
        ("r417,44,190.5,b,True,3,stay", "wrong class"),
        ("id,bill,rating\nr417,180,2", "wrong width"),
    ],
)
def test_doubtful_imputations_are_rejected(text, reason):
    parsed = parse_imputations(Reply(text), BLANKED, IDS, NOTATION)
    assert not parsed.lines
    assert [why for _, why in parsed.rejected] == [reason]


@pytest.mark.parametrize(
    "text",
    [
        "r203,stay,70\nr417,churn,90",
        "id,outcome,confidence\nr417: Churn, 90%\nr203: stay, 0.7",
        "| r417 | churn | 90 |\n| r203 | stay | 70 |",
        "r417,40,190.5,flex,True,3,churn,90\nr203,stay,70",
        '{"r417": {"class": "churn", "confidence": 90}, "r203": {"confidence":70,"class":"stay"}}',
    ],
)
def test_predictions_become_probabilities(text):
    parsed = parse_predictions(Reply(text), ASKED, IDS, NOTATION)
    np.testing.assert_allclose(parsed.frame(ASKED, [0, 1]).loc[[7, 9]], [[0.9, 0.1], [0.3, 0.7]])


@pytest.mark.parametrize(
    "text",
    [
        "churn\nchurn",
        "1,churn,90\n2,churn,90",
        "r417,not churn,90",
        "r417,churn or stay",
        "r417,churn,maybe",
        "r417,churn,5",
        "r417,churn,90\nr417,stay,90",
        "r417,40,190.5,flex,True,3",
    ],
)
def test_an_unreadable_prediction_is_no_prediction(text):
    assert not parse_predictions(Reply(text), ASKED, IDS, NOTATION).lines


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("churn", {0: [1, 0]}),
        ("The outcome of this row is stay.", {0: [0, 1]}),
        ("Answer: **churn**", {0: [1, 0]}),
        ("The outcome is not churn.", {}),
        ("I doubt that it is churn.", {}),
    ],
)
def test_a_single_prediction_needs_no_id(text, expected):
    assert values(parse_predictions(Reply(text), ASKED.part(0, 1), IDS[:1], NOTATION)) == expected


def prediction_with_logprobs(classes, tokens, alternatives):
    notation = Notation(learn_table(X, y.map({"churn": classes[0], "stay": classes[1]})))
    logprobs = [(token, {token: 0.0}) for token in tokens]
    logprobs[-2] = (tokens[-2], {text: math.log(p) for text, p in alternatives.items()})
    reply = Reply("".join(tokens), logprobs=logprobs)
    return parse_predictions(reply, ASKED, IDS, notation).lines[0].values[0]


def test_logprobs_are_used_where_they_tell_the_classes_apart():
    close = pytest.approx
    assert prediction_with_logprobs(
        ["no", "yes"], ["r417", ",no", ",90"], {",no": 0.6, ",y": 0.2}
    ) == (close(0.75))
    assert prediction_with_logprobs([0, 1], ["r417,", "0", ",90"], {"0": 0.8}) == close(0.8)
    assert prediction_with_logprobs([1, 10], ["r417,", "1", ",90"], {"1": 0.6, "10": 0.4}) == close(
        0.9
    )


def test_a_ranking_is_read_from_a_list_with_comments():
    text = "My ranking:\n1. **bill** - high bills\n2. Plan: flexible\n3. outcome\n4. age, bill"
    scores = parse_ranking(Reply(text), NOTATION).lines[0].values
    assert scores[1] > scores[2] > scores[0] > scores[3] == scores[4]


@PROPERTY
@given(st.lists(st.sampled_from(AWKWARD) | st.text(max_size=12), min_size=1, max_size=5))
def test_any_text_survives_a_line(texts):
    line = ",".join(map(quote, texts))
    assert "\n" not in line
    assert "<|" not in line
    assert split_line(line) == texts


def test_awkward_rows_are_read_back_exactly():
    table = learn_table(*awkward_table())
    notation, cells = Notation(table), table.cells.to_numpy()
    lines = [",".join(row) for row in notation.spell(np.column_stack([cells, 0 * table.labels]))]
    parsed = parse_new_rows(Reply("\n".join([",".join(notation.header), *lines])), 0, notation)
    np.testing.assert_array_equal([line.values for line in parsed.lines.values()], cells)


PIECES = [
    A,
    B,
    HEADER,
    as_json(A),
    "r417,44,b",
    "r203,stay,70",
    *IDS,
    *'\n\n\n,,|"{}?:\\\0-',
    "1e999",
]
DAMAGE = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14)


@PROPERTY
@given(DAMAGE, st.sampled_from(["", "\n", ","]), st.booleans())
def test_no_reply_crashes_a_parser_or_gives_an_invalid_row(pieces, glue, cut):
    reply = Reply(glue.join(pieces), cut)
    rows = TABLE.schema.decode(new_rows(reply.text, cut)[0])
    assert_valid(pd.DataFrame(rows).drop_duplicates(), X)
    for row, line in parse_imputations(reply, BLANKED, IDS, NOTATION).lines.items():
        kept = ~BLANKED.mask[row]
        np.testing.assert_array_equal(line.values[kept], ROWS.to_numpy()[row, kept])
    for line in parse_predictions(reply, ASKED, IDS, NOTATION).lines.values():
        assert line.values.sum() == pytest.approx(1)
    assert len(parse_ranking(reply, NOTATION).lines) <= 1
