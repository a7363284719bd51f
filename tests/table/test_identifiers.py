"""Identifiers, free text and the user's own word on a column's kind."""

import uuid

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

from lito_icl import LITOWarning
from tests.table.frames import ROWS, assert_occurs, kinds_of, labelled, new_rows, schema_of

pytestmark = pytest.mark.filterwarnings("ignore:.*(identify rows|count as missing)")


def identifiers(rng, n):
    return {
        "row": np.arange(n),
        "serial": 5000.0 + rng.permutation(n),
        "row as text": rng.permutation(n).astype(str),
        "CustomerID": rng.choice(10**8, n, replace=False),
        "MRN": rng.choice(10**8, n, replace=False),
        "Account No.": rng.choice(10**8, n, replace=False),
        "ticket": [f"T-{i:x}" for i in rng.choice(10**8, n, replace=False)],
        "padded": [f"{i:07d}" for i in rng.choice(10**6, n, replace=False)],
        "account": [str(10**19 + int(i)) for i in rng.choice(10**8, n, replace=False)],
        "contact": [None, *(f"user{i}@example.com" for i in range(n - 1))],
        "token": [uuid.UUID(bytes=rng.bytes(16)) for _ in range(n)],
        "digest": [rng.bytes(20) for _ in range(n)],
        "address": [f"10.0.{i // 20}.{i % 20}" for i in range(n)],
        "giant": 2**60 + np.arange(n),
        "entered twice": np.append(np.arange(n - 1), 7),
    }


def measurements(rng, n):
    """All or nearly all distinct, as identifiers are."""
    floats = pd.Series(rng.uniform(1, 900, n))
    return {
        "income": rng.choice(10**6, n, replace=False),
        "price_index": rng.choice(10**4, n, replace=False),
        "platelet_number": rng.choice(10**6, n, replace=False),
        "lipid": rng.choice(10**4, n, replace=False),
        "PAID": rng.choice(10**4, n, replace=False),
        "odometer": rng.integers(1, 40, n).cumsum(),
        "epoch": 1_700_000_000 + rng.integers(1, 60, n).cumsum(),
        "year": 1800 + np.arange(n),
        "dose": np.linspace(0, 1, n),
        "salary": 1000 * rng.permutation(n),
        "as text": floats.map("{:.3f}".format),
        "one blank": ["", *map(str, floats[1:] * 2)],
        "one error": ["#DIV/0!", *map(str, floats[1:] * 3)],
        "one word": ["unknown", *pd.date_range("2001-01-01", periods=n - 1).strftime("%Y-%m-%d")],
        "day": pd.date_range("2020-01-01", periods=n),
        "weight": floats.map("{:.2f} kg".format),
        "pressure": [f"{a}/{b}" for a, b in rng.integers(60, 200, (n, 2))],
        "place": [f"{a:.4f}, {b:.4f}" for a, b in rng.uniform(-80, 80, (n, 2))],
        "trip": [f"{a}h {b}m" for a, b in rng.integers(0, 60, (n, 2))],
        "clock": [f"{a:02d}:{b:02d}:{c:02d}" for a, b, c in rng.integers(0, 24, (n, 3))],
    }


def test_identifiers_get_fresh_values_and_one_warning(lito, rng):
    X, y = labelled(identifiers(rng, ROWS) | {"size": rng.normal(size=ROWS)})
    sampler = lito()
    with pytest.warns(LITOWarning, match="Drop them before training") as caught:
        new = new_rows(sampler, X, y)
    [warning] = [str(w.message) for w in caught if w.category is LITOWarning]
    assert sampler.schema_.names == ["size", "signal"]
    new = pd.concat([new, sampler.sample(1, 10)])
    for name in X.columns.drop(["size", "signal"]):
        assert repr(name) in warning
        assert new[name].is_unique and new[name].notna().all()
        assert not set(new[name]) & set(X[name])
    assert {type(value) for value in new["token"]} == {uuid.UUID}
    assert {len(value) for value in new["digest"]} == {20}


def test_the_category_dtype_hides_no_identifier(rng):
    ids, measured = identifiers(rng, ROWS), measurements(rng, ROWS)
    kinds = kinds_of(pd.DataFrame(ids | measured).astype("category"))
    assert {name for name, kind in kinds.items() if kind == "identifier"} == set(ids)
    assert {kinds[name] for name in measured} <= {"category", "copy"}


def test_a_category_dtype_gains_the_levels_that_new_rows_need(quick_lito, rng):
    X, y = labelled(
        {
            "code": pd.Categorical([None, *(f"c{i}" for i in range(1, ROWS))]),
            "row": pd.Categorical([None, *range(1, ROWS)], ordered=True),
            "dose": pd.Categorical(rng.integers(0, 5000, ROWS)),
        }
    )
    sampler = quick_lito(kinds={"dose": "number"}, step=2)
    X_res, _ = sampler.fit_resample(X, y)
    assert sampler.schema_.names == ["dose", "signal"]
    for name in ("code", "row", "dose"):
        real, both = X[name].cat, X_res[name].cat
        assert both.ordered == real.ordered and both.codes[:ROWS].tolist() == real.codes.tolist()
        assert both.categories[: len(real.categories)].equals(real.categories)
        assert X_res[name][ROWS:].notna().all() and len(both.categories) > len(real.categories)
    assert X_res["code"].is_unique and X_res["row"].is_unique
    assert sampler.sample(1, 3)["code"].dtype == "category"


def test_a_second_run_does_not_reuse_identifiers(quick_lito, rng):
    X, y = quick_lito().fit_resample(*labelled({"id": [f"c{i}" for i in range(ROWS)]}))
    X, _ = quick_lito(sampling_strategy={1: 150}).fit_resample(X, y)
    assert X["id"].is_unique


def test_a_narrow_identifier_uses_its_gaps_or_is_refused(quick_lito):
    X, y = labelled({"id": np.arange(100, 100 + ROWS, dtype="uint8")})
    assert quick_lito().fit_resample(X, y)[0]["id"].is_unique
    with pytest.raises(ValueError, match="'id' has too few unused values left in uint8"):
        quick_lito(sampling_strategy={1: 200}).fit_resample(X, y)


@pytest.mark.parametrize("n", [50, 400])
def test_kinds_are_the_same_in_every_fold(rng, n):
    ids, measured = identifiers(rng, n), measurements(rng, n)
    X = pd.DataFrame(ids | measured)
    whole = kinds_of(X)
    assert {name for name, kind in whole.items() if kind == "identifier"} == set(ids)
    for train, _ in KFold(5, shuffle=True, random_state=0).split(X):
        assert kinds_of(X.iloc[train].reset_index(drop=True)) == whole


@pytest.mark.parametrize("n", [8, 15, 30, 60])
def test_whole_numbers_that_differ_by_chance_are_measurements(rng, n):
    X = pd.DataFrame(rng.integers(0, 2 * n, (n, 300)))
    assert set(kinds_of(X).values()) == {"number"}


@pytest.mark.parametrize(
    "text", ["the parcel {} came two days late", "包裹{}晚到了两天而且盒子坏了"]
)
def test_free_text_is_refused_with_ways_out(quick_lito, text):
    X, y = labelled({"review": [text.format(i) for i in range(ROWS)]})
    with pytest.raises(ValueError, match=r"'review' is free text.*'text'.*drop.*'ignore'"):
        quick_lito().fit_resample(X, y)
    for kind in ("ignore", "category"):
        assert_occurs(new_rows(quick_lito(kinds={"review": kind}), X, y)["review"], X["review"])
    assert new_rows(quick_lito(kinds={"review": "identifier"}), X, y)["review"].is_unique


def test_any_kind_can_be_set(rng):
    columns = {
        "id": np.arange(ROWS),
        "district": rng.integers(0, 60, ROWS),
        7: rng.integers(0, 10**6, ROWS),
        "day": [f"{d:02d}/{m:02d}/2020" for d, m in rng.integers(1, 13, (ROWS, 2))],
        "lists": [[i] for i in range(ROWS)],
    }
    kinds = dict(
        zip(columns, ["number", "category", "identifier", "date:%d/%m/%Y", "ignore"], strict=True)
    )
    assert kinds_of(columns, kinds=kinds) == kinds | {"day": "date"}


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({"colur": "category"}, "Did you mean 'colour'"),
        ({"colour": "prose"}, "kind of 'colour' must be one of"),
        ({"colour": "number"}, "'colour' cannot be of kind 'number'.*'red'"),
        ({"colour": "date:%Y"}, "'colour' cannot be of kind"),
        ({"size": "date"}, "'size' cannot be of kind 'date'"),
        ({"day": "identifier"}, "'day' cannot take fresh values"),
    ],
)
def test_a_kind_that_cannot_be_is_refused(rng, kinds, message):
    columns = {
        "colour": ["red", "blue"] * 10,
        "size": rng.normal(size=20),
        "day": pd.date_range("2020-01-01", periods=20),
    }
    with pytest.raises(ValueError, match=message):
        schema_of(columns, kinds=kinds)


@pytest.mark.parametrize("twin", ["fiber Optic", "Fiber\u00a0optic", "\ufb01ber optic"])
def test_categories_that_look_alike_are_pointed_out(rng, twin):
    with pytest.warns(LITOWarning, match="'line' has values that differ only"):
        schema_of({"line": rng.choice(["DSL", "Fiber optic", twin], ROWS)})


def test_an_ignored_column_borrows_from_the_rows_own_class(quick_lito):
    X, y = labelled({}, rows=2000)
    y[y.index[y == 1][20:]] = 0
    X["note"] = [f"class {label}, case {i}" for i, label in enumerate(y)]
    sampler = quick_lito(kinds={"note": "ignore"}, sampling_strategy={1: 220})
    assert set(new_rows(sampler, X, y)["note"]) == set(X["note"][y == 1])
    assert sampler.sample(0, 20)["note"].str.startswith("class 0").all()
