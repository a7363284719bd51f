"""What the one validation step lets through: domains, bounds and the user's rule."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from lito_icl import ShortfallError
from lito_icl.table import INVALID, Validator, learn_table
from lito_icl.table.features import feature_encoder
from tests.table.frames import ROWS, labelled, new_rows


@pytest.fixture
def stays(rng):
    def days():
        return pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 365, ROWS), "D")

    return labelled(
        {
            "age": rng.integers(0, 100, ROWS),
            "admitted": days(),
            "discharged": days(),
            "seen": days().tz_localize("Asia/Tokyo"),
            "wait": pd.to_timedelta(rng.integers(0, 600, ROWS), "min"),
            "ward": rng.choice(["a", "b"], ROWS),
            "beds": rng.choice([1, 2, 4], ROWS),
            "site": 1,
        }
    )


def test_bounds_and_rule(lito, stays):
    def rule(rows):
        return rows["discharged"] >= rows["admitted"] - pd.Timedelta(days=120)

    sampler = lito(bounds={"age": (18, 90)}, rule=rule)
    new = new_rows(sampler, *stays)
    assert new["age"].between(18, 90).all()
    assert rule(new).all()
    assert {"outside the bounds of age", "breaks the rule"} <= set(sampler.report_.rejected)


def test_bounds_on_dates_and_durations(quick_lito, stays):
    latest, longest = pd.Timestamp("2020-09-01 15:00", tz="UTC"), np.timedelta64(8, "h")
    bounds = {"admitted": ("2020-03-01", None), "seen": (None, latest), "wait": [-np.inf, longest]}
    new = new_rows(quick_lito(bounds=bounds), *stays)
    assert (new["admitted"] >= "2020-03-01").all()
    assert (new["seen"] <= latest).all()
    assert (new["wait"] <= longest).all()


def test_a_rule_may_reorder_its_rows(quick_lito, stays):
    sampler = quick_lito(rule=lambda rows: rows.sort_values("wait")["age"] > 30)
    assert (new_rows(sampler, *stays)["age"] > 30).all()


def test_a_rule_that_nothing_obeys(quick_lito, stays):
    with pytest.raises(ShortfallError, match=r"(?s)Loosen.*breaks the rule"):
        quick_lito(rule=lambda rows: rows["age"] < 0).fit_resample(*stays)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bounds": {"agee": (0, 1)}}, "Did you mean 'age'"),
        ({"bounds": {"ward": (0, 1)}}, "'ward' is of kind category"),
        ({"bounds": {"site": (0, 1)}}, "'site' is of kind constant"),
        ({"bounds": {"age": 18}}, "must be .low, high."),
        ({"bounds": {"age": ("young", None)}}, "must each be a number"),
        ({"bounds": {"admitted": ("soon", None)}}, "must each be a date"),
        ({"bounds": {"age": (65, 18)}}, "leave 'age' no value"),
        ({"bounds": {"age": (200, None)}}, "leave 'age' no value: it runs from 0 to 99"),
        ({"rule": lambda rows: True}, "True or False for each row"),
        ({"rule": lambda rows: rows["age"]}, "True or False for each row"),
    ],
)
def test_mistaken_bounds_and_rules(quick_lito, stays, settings, message):
    with pytest.raises(ValueError, match=message):
        quick_lito(**settings).fit_resample(*stays)


@pytest.mark.parametrize(
    ("column", "cell", "reason"),
    [
        ("age", np.nan, "missing value"),
        ("age", 3.14, "impossible number"),
        ("age", 400, "impossible number"),
        ("age", INVALID, "impossible number"),
        ("beds", 3, "impossible number"),
        ("ward", 2, "unknown category"),
        ("ward", INVALID, "unknown category"),
    ],
)
def test_a_bad_cell_costs_its_row_only(stays, rng, column, cell, reason):
    table = learn_table(*stays)
    drafts = table.cells.head(3).copy()
    drafts.loc[1, column] = cell
    valid, rejected, _ = Validator(table).check(drafts, rng)
    pd.testing.assert_frame_equal(valid, drafts.loc[[0, 2]])
    assert rejected == {reason: 1}


def test_unseen_rows_can_be_encoded_for_a_classifier(stays):
    table = learn_table(*stays)
    model = make_pipeline(feature_encoder(table.schema), LogisticRegression())
    model.fit(table.cells, table.labels)
    unseen = table.schema.encode(stays[0].head(2).assign(ward=["new", None], age=[150, np.nan]))
    assert unseen["age"][0] == 150
    assert model.predict(unseen).tolist() == [1, 0]
