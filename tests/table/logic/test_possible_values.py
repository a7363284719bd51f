"""New rows avoid the times, codes and combinations that real rows never have."""

import numpy as np
import pandas as pd
import pytest

from lito_icl import LITO
from tests.backends import QuickBackend
from tests.table.frames import kinds_of, labelled, new_rows, schema_of

N = 300


def test_tight_dependence(lito, rng):
    usual = pd.Series({"sodium": 140, "chloride": 110, "potassium": 4.2, "platelets": 900})
    test, team = rng.choice(usual.index, N), rng.integers(0, 5, N)
    centres = rng.uniform([50, -5], [58, 2], (5, 2))
    points = (centres[rng.integers(0, 5, N)] + rng.normal(0, 0.05, (N, 2))).round(4)
    columns = {
        "test": test,
        "result": (usual[test].to_numpy() * rng.uniform(0.8, 1.2, N)).round(2),
        "lat": points[:, 0],
        "lon": points[:, 1],
        "team": [f"team {i}" for i in team],
        "role": [f"role {i}" for i in (team + rng.integers(0, 3, N)) % 5],
    }
    X, y = labelled(columns)
    sampler = lito()
    new = new_rows(sampler, X, y)
    assert (new["result"] / new["test"].map(usual)).between(0.79, 1.21).all()
    distances = np.linalg.norm(new[["lat", "lon"]].to_numpy()[:, None] - centres, axis=2)
    assert distances.min(axis=1).max() < 0.4
    assert set(new["team"] + new["role"]) == set(X["team"] + X["role"])
    assert sampler.schema_.describe_relations()[-3:] == [
        "some pairs of team and role never occur",
        "test fixes the range of result",
        "lat and lon lie in 5 clusters",
    ]


def test_mere_correlation_is_left_to_the_model(rng):
    size = rng.normal(size=2000)
    noisy = size[:, None] + rng.normal(0, 0.5, (2000, 4))
    columns = {"a": noisy[:, 0], "b": noisy[:, 1], "tall": noisy[:, 2] > 0}
    assert (
        schema_of(columns | {"grade": noisy[:, 3].round().clip(-1, 1)}).describe_relations() == []
    )


def test_opening_hours(quick_lito, rng):
    times = pd.Series(pd.date_range("2022-01-03", periods=40_000, freq="7min"))

    def is_open(t):
        closes = np.where(t.dt.day_of_week == 5, 12, 18)
        return (t.dt.day_of_week < 6) & (t.dt.hour >= 9) & (t.dt.hour < closes)

    called = rng.choice(times[is_open(times)], 3 * N)
    days = pd.bdate_range("2022-01-03", periods=400)
    ordered = rng.integers(0, 390, 3 * N)
    columns = {
        "called": called,
        "ordered": days[ordered],
        "sent": days[ordered + rng.integers(1, 6, 3 * N)],
    }
    sampler = quick_lito()
    new = new_rows(sampler, *labelled(columns))
    assert is_open(new["called"]).all()
    assert (new["sent"].dt.day_of_week < 5).all() and (new["ordered"].dt.day_of_week < 5).all()
    assert (new["sent"] - new["ordered"]).dt.days.between(1, 7).all()
    assert "ordered falls on Mon, Tue, Wed, Thu, Fri" in sampler.schema_.describe_relations()


@pytest.mark.parametrize(
    ("layout", "dtype"), [("%Y%m%d", int), ("%Y%m%d", float), ("%Y%m", "Int64"), ("%d%m%Y", int)]
)
def test_integers_that_are_dates(quick_lito, rng, layout, dtype):
    days = pd.Timestamp("2002-01-03") + pd.to_timedelta(rng.integers(0, 7000, N), "D")
    booked = pd.Series(days.strftime(layout).astype(int)).astype(dtype)
    X, y = labelled({"booked": booked if dtype is int else booked.mask(rng.random(N) < 0.1)})
    new = new_rows(quick_lito(), X, y)["booked"].dropna().astype(int)
    assert (
        pd.to_datetime(new.map(str).str.zfill(len(layout) + 2), format=layout)
        .between(days.min().replace(day=1), days.max())
        .all()
    )


def test_integers_that_are_times_of_day(quick_lito, rng):
    X, y = labelled({"leaves": 100 * rng.integers(5, 23, N) + rng.integers(0, 60, N)})
    assert (new_rows(quick_lito(), X, y)["leaves"] % 100 < 60).all()


def test_parts_of_a_date_agree_with_it_and_keep_their_link_to_the_class(rng):
    at = pd.Timestamp("2022") + pd.to_timedelta(rng.integers(0, 10**6, N), "min")
    X = pd.DataFrame({"at": at, "day": at.day_name(), "hour": at.hour, "quarter": at.quarter})
    sampler = LITO(QuickBackend(), method="conditional", authenticate=False, progress=False)
    new = new_rows(sampler, X, X["hour"] < 4)
    assert (new["day"] == new["at"].dt.day_name()).all()
    assert (new["hour"] == new["at"].dt.hour).all()
    assert (new["quarter"] == new["at"].dt.quarter).all()
    assert (new["hour"] < 6).mean() > 0.9
    assert "the weekday of at fixes day" in sampler.schema_.describe_relations()


def test_few_of_many_possible_pairs(quick_lito, rng):
    shop = rng.integers(0, 15, N)
    item = (shop + rng.choice([0, 4, 9], N)) % 15
    X, y = labelled({"shop": [f"s{i}" for i in shop], "item": [f"i{i}" for i in item]})
    new = new_rows(quick_lito(), X, y)
    assert set(new["shop"] + new["item"]) <= set(X["shop"] + X["item"])


def test_a_code_may_fix_the_scale_of_a_result(quick_lito, rng):
    usual, test = np.array([3, 20, 150, 900]), rng.integers(0, 4, N)
    result = (usual[test] * rng.uniform(0.8, 1.2, N)).round(2)
    new = new_rows(quick_lito(), *labelled({"test": test + 1, "result": result}))
    assert (new["result"] / usual[new["test"] - 1]).between(0.79, 1.21).all()


def test_other_integers_stay_numbers(rng):
    columns = {"income": rng.integers(190_000, 210_000, N), "size": rng.integers(19e6, 21e6, N)}
    assert kinds_of(columns) == {"income": "number", "size": "number"}
    assert all(column.values is None for column in schema_of(columns).columns)


@pytest.mark.parametrize("dtype", [str, int])
def test_digit_codes_that_do_not_exist(quick_lito, rng, dtype):
    X, y = labelled({"item": rng.choice(rng.integers(10_000, 99_999, 150), N).astype(dtype)})
    assert new_rows(quick_lito(), X, y)["item"].isin(X["item"]).all()


@pytest.mark.parametrize("as_text", [True, False])
def test_each_site_keeps_its_utc_offset_and_hours(quick_lito, rng, as_text):
    offsets = pd.Series({"Oslo": "+01:00", "Lima": "-05:00", "Pune": "+05:30"})
    site = rng.choice(offsets.index, N)
    clock = pd.Timestamp("2023-01-01 09:00") + pd.to_timedelta(rng.integers(0, 300, N), "D")
    clock += pd.to_timedelta(rng.integers(0, 480, N), "min")
    texts = pd.Series(clock.strftime("%Y-%m-%dT%H:%M:%S") + offsets[site].to_numpy())
    at = texts if as_text else texts.map(pd.Timestamp).astype(object)
    new = new_rows(quick_lito(), *labelled({"site": site, "at": at}))
    written = new["at"].map(lambda value: pd.Timestamp(value).isoformat())
    assert (written.str[-6:] == new["site"].map(offsets)).all()
    assert set(new["site"]) == set(offsets.index)
    assert written.str[11:13].astype(int).between(9, 16).all()


def test_summer_time_stays_in_summer(quick_lito, rng):
    stamps = pd.Timestamp("2022", tz="UTC") + pd.to_timedelta(rng.integers(0, 10**6, N), "min")
    X, y = labelled({"at": stamps.tz_convert("Europe/Oslo").map(pd.Timestamp.isoformat)})
    new = new_rows(quick_lito(), X, y)["at"]
    local = pd.to_datetime(new, utc=True).dt.tz_convert("Europe/Oslo")
    assert new.tolist() == local.map(pd.Timestamp.isoformat).tolist()


def test_an_order_with_a_margin_or_a_slip(quick_lito, rng):
    age, low = rng.integers(18, 60, N), rng.uniform(0, 50, N).round(1)
    worked = (age - 18 - rng.geometric(0.1, N) + 1).clip(min=0)
    high = (low + rng.uniform(0, 40, N)).round(1)
    high[low.argmax()] = 1
    new = new_rows(
        quick_lito(), *labelled({"age": age, "worked": worked, "low": low, "high": high})
    )
    assert (new["worked"] <= new["age"] - 18).all()
    assert (new["low"] <= new["high"]).all()
