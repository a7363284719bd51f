import warnings
from collections import Counter

import pytest

from lito_icl import LITOWarning
from tests.chat_server import ChatServer, StandIn
from tests.incontext.cases import examples_in, sampler
from tests.tables import mixed_table

X, y = mixed_table(common=200, rare=30)
CLASS_OF_BILL = dict(zip(X.bill, y, strict=True))
REAL = {(str(age), f"{bill:g}") for age, bill in zip(X.age, X.bill, strict=True)}


def test_the_report_counts_the_hidden_real_rows_that_were_named_rightly(server):
    lito = sampler(server, max_real_rows=40, context_tokens=16_384)
    with warnings.catch_warnings(action="error", category=LITOWarning):
        lito.fit_resample(X, y)
    hidden, right, sent = Counter(), Counter(), set()
    for prompt in server.prompts:
        model = StandIn(prompt, None)
        shown = {tuple(row.split(",")[:2]) for rows in examples_in(prompt).values() for row in rows}
        controls = [row for row in model.asked.values() if tuple(row[:2]) in REAL]
        sent |= shown | {tuple(row[:2]) for row in controls}
        for row in controls:
            assert tuple(row[:2]) not in shown
            hidden[label := CLASS_OF_BILL[float(row[1])]] += 1
            right[label] += model.predict(row)[0] == label
    assert (lito.report_.controls, lito.report_.controls_right) == (hidden, right)
    assert min(hidden["churn"], hidden["stay"]) >= 10
    assert f"{right['stay']} of {hidden['stay']} (class stay)" in str(lito.report_)
    assert len(sent) <= lito.estimate(X, y)[0].real_rows == 40


def test_an_authenticator_that_passes_everything_is_warned_of():
    class Agreeable(StandIn):
        def predict(self, cells):
            return "churn", 99

    with ChatServer(model=Agreeable) as server, pytest.warns(LITOWarning, match="than chance"):
        sampler(server).fit_resample(X, y)
