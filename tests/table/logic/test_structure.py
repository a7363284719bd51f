"""New rows keep the table's own structure, and only structure that is really there."""

import numpy as np
import pandas as pd
import pytest

from lito_icl.table import Validator, learn_table
from tests.table.frames import labelled, new_rows, schema_of

N = 240


def test_grids(lito, rng):
    def mostly(values, share, others):
        return np.where(rng.random(N) < share, values, others)

    years = rng.integers(18, 90, N).astype(float)
    columns = {
        "age": np.append([30.5, 45.5], years[2:]),
        "baby": np.append([0.42, 0.83], rng.permutation(years)[2:]),
        "limit": 1000 * rng.integers(1, 900, N),
        "loan": mostly(1000 * rng.integers(1, 900, N), 0.7, rng.integers(1000, 900_000, N)),
    }
    X, y = labelled(columns)
    new = new_rows(lito(), X, y)
    for name, grid in {"age": 1, "baby": 1, "limit": 1000, "loan": 1000}.items():
        real_share = (X[name] % grid == 0).mean()
        slack = (1 - real_share) / 2 + 0.06  # variants can repeat an odd real cell a few times
        assert (new[name] % grid == 0).mean() == pytest.approx(real_share, abs=slack)
    assert (new["limit"] % 1000 == 0).all()


def test_rhythms(quick_lito, rng):
    columns = {
        "week": pd.Timestamp("2020-01-06") + pd.to_timedelta(7 * rng.integers(0, 900, N), "D"),
        "month": rng.choice(pd.date_range("1980-01-31", periods=500, freq="ME"), N),
        "noon": pd.Timestamp("2020-01-01 12:00") + pd.to_timedelta(rng.integers(0, 900, N), "D"),
        "price": rng.integers(1, 900, N) + 0.99,
    }
    new = new_rows(quick_lito(), *labelled(columns))
    assert set(new["week"].dt.day_name()) == {"Monday"}
    assert new["month"].dt.is_month_end.all()
    assert set(new["noon"].dt.hour) == {12}
    assert np.allclose(new["price"] % 1, 0.99)


def test_one_column_fixes_another(lito, rng):
    phone, town = rng.random(N) < 0.7, rng.integers(0, 40, N)
    height, colour = rng.normal(170, 9, N), rng.choice(["red", "green", "blue", "grey"], N)
    age = rng.integers(20, 70, N)
    columns = {
        "phone": phone,
        "plan": np.where(phone, rng.choice(["none", "basic", "gold"], N), "none"),
        "country": [f"country {i % 6}" for i in town],
        "town": [f"town {i}" for i in town],
        "town number": 100 - town,
        "height": height,
        "height again": height,
        "age": age,
        "senior": age >= 50,
    }
    X, y = labelled(pd.DataFrame(columns).join(pd.get_dummies(colour)))
    sampler = lito()
    new = new_rows(sampler, X, y)
    assert set(new["plan"][~new["phone"]]) == {"none"}
    assert set(new["plan"][new["phone"]]) == {"none", "basic", "gold"}
    places = ["country", "town", "town number"]
    assert len(pd.concat([X, new])[places].drop_duplicates()) == X["town"].nunique()
    assert (new["height"] == new["height again"]).all()
    assert (new["senior"] == (new["age"] >= 50)).all()
    assert (new[["red", "green", "blue", "grey"]].sum(axis="columns") == 1).all()
    assert sampler.schema_.describe().loc["height again", "domain"] == "follows height"


def test_not_measured_means_missing(lito, rng):
    """As in thyroid screening data: a flag for each test, and one test that needs another."""
    measured = {test: rng.random(N) < 0.8 for test in ("TSH", "T3", "FTI")}
    measured["T4U"] = measured["FTI"] & (rng.random(N) < 0.95)
    columns = {"TBG_measured": "f", "TBG": np.nan}
    for test, done in measured.items():
        columns[f"{test}_measured"] = np.where(done, "t", "f")
        columns[test] = np.where(done, rng.lognormal(size=N).round(1 + (test == "TSH")), np.nan)
    new = new_rows(lito(), *labelled(columns))
    for test in ("TSH", "T3", "FTI", "T4U", "TBG"):
        assert (new[test].isna() == (new[f"{test}_measured"] == "f")).all()
    assert new["T4U"][new["FTI"].isna()].isna().all()
    assert 0.03 < new["TSH"].isna().mean() < 0.5


def test_never_below(lito, rng):
    monthly = rng.uniform(20, 120, N).round(2)
    start = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, N), "D"))
    end = start + pd.to_timedelta(rng.integers(0, 30, N), "D")
    low, middle, high = np.sort(rng.integers(0, 300, (3, N)), axis=0)
    columns = {
        "total": (monthly * rng.integers(1, 4, N)).round(2),
        "monthly": monthly,
        "end": end.mask(rng.random(N) < 0.2),
        "start": start.dt.strftime("%Y-%m-%d"),
        "high": high,
        "middle": np.where(rng.random(N) < 0.3, np.nan, middle),
        "low": low,
    }
    new = new_rows(lito(), *labelled(columns))
    assert (new["total"] >= new["monthly"]).all()
    assert not (new["end"] < pd.to_datetime(new["start"])).any()
    assert not ((new["middle"] < new["low"]) | (new["high"] < new["middle"])).any()
    assert (new["high"] >= new["low"]).all()


def test_a_copy_does_not_hold_back_its_original(quick_lito):
    X, y = labelled({}, rows=N)
    assert new_rows(quick_lito(step=1), X.assign(again=X["signal"]), y)["again"].mean() > 2


def test_a_block_of_answers_is_skipped_about_as_often_as_in_real_rows(quick_lito, rng):
    answers = rng.integers(1, 6, (N, 40)).astype(float)
    answers[rng.random(N) < 0.3] = np.nan
    skipped = new_rows(quick_lito(), *labelled(answers)).drop(columns="signal").isna().mean(axis=1)
    assert set(skipped) == {0, 1}
    assert 0.1 < skipped.mean() < 0.6


def unrelated(rng, rows, width):
    makers = [
        lambda: rng.random(rows) < rng.uniform(0.02, 0.5),
        lambda: rng.poisson(rng.uniform(0.1, 9), rows),
        lambda: rng.choice(list("abcdefgh"), rows, p=rng.dirichlet(np.ones(8))),
        lambda: rng.normal(rng.uniform(0, 9), 1, rows).round(1),
        lambda: np.where(rng.random(rows) < 0.7, np.nan, rng.normal(size=rows)),
    ]
    return pd.DataFrame({i: makers[i % 5]() for i in range(width)})


@pytest.mark.parametrize(("rows", "width"), [(12, 200), (60, 150), (500, 150), (5000, 30)])
def test_chance_relations_are_not_learnt(rng, rows, width):
    schema = schema_of(unrelated(rng, rows, width))
    assert schema.relations == schema.copies == schema.derived == ()


def test_rows_entered_twice_are_no_evidence(rng):
    X, y = labelled(unrelated(rng, 100, 20))
    schema = learn_table(pd.concat([X] * 3), pd.concat([y] * 3)).schema
    assert schema.relations == schema.copies == ()


def tangled(rng, rows, width):
    """Blocks of `width` columns in which every pair is related."""
    skipped = np.where(rng.random((rows, 1)) < 0.3, np.nan, rng.normal(size=(rows, width)))
    running = rng.exponential(size=(rows, width)).cumsum(axis=1)
    one_hot = np.eye(width)[rng.integers(0, width, rows)]
    by_group = rng.integers(0, 8, (30, width))[rng.integers(0, 30, rows)]
    copies = np.repeat(rng.normal(size=(rows, 1)), width, axis=1)
    group = pd.DataFrame(by_group).groupby(list(range(width))).ngroup()
    return pd.DataFrame(np.column_stack([skipped, running, one_hot, by_group, group, copies]))


def test_relations_grow_with_the_columns_not_with_their_pairs(rng):
    assert len(schema_of(tangled(rng, 400, 15)).relations) < 2 * 75


@pytest.mark.parametrize("share_free", [1, 0.25])
def test_drafts_are_mended_in_their_free_cells_only(rng, share_free):
    table = learn_table(*labelled(tangled(rng, 600, 8)))
    real = table.cells.to_numpy()
    free = rng.random(real.shape) < share_free
    drafts = table.schema.cells(np.where(free, rng.permuted(real, axis=0), real))
    valid, rejected, _ = Validator(table).check(drafts, rng, free)
    assert rejected.total() < 0.1 * len(drafts)
    kept = ~free[valid.index]
    np.testing.assert_array_equal(valid.to_numpy()[kept], real[valid.index][kept])
    rows = table.schema.decode(valid).to_numpy()
    assert set(np.isnan(rows[:, :8]).sum(axis=1)) == {0, 8}
    assert (np.diff(rows[:, 8:16]) >= 0).all()
    assert (rows[:, 16:24].sum(axis=1) == 1).all()
    assert len(np.unique(rows[:, 24:33], axis=0)) <= 30
    assert (np.ptp(rows[:, 33:41], axis=1) == 0).all()


def test_a_column_with_gaps_still_fixes_another(lito, rng):
    age = rng.integers(20, 70, N).astype(float)
    X, y = labelled({"age": np.where(rng.random(N) < 0.15, np.nan, age), "senior": age >= 50})
    sampler = lito()
    new = new_rows(sampler, X, y)
    known = new.dropna(subset="age")
    assert (known["senior"] == (known["age"] >= 50)).all()
    assert set(new["senior"][new["age"].isna()]) == {True, False}
    assert sampler.schema_.describe_relations() == ["age fixes senior"]


def campaign():
    """As in a bank's marketing table: only 30 of 180 clients were ever contacted before."""
    days, outcome = 50 + 7 * np.arange(30), np.repeat(["failure", "success", "other"], [22, 5, 3])
    days[[1, 3]] = days[[0, 2]]
    calls = np.append(np.ones(12, int), np.resize([2, 3, 4], 18))
    columns = {
        "pdays": np.append(days, np.full(150, -1)),
        "previous": np.append(calls, np.zeros(150, int)),
        "poutcome": np.append(outcome, np.full(150, "unknown")),
    }
    return learn_table(*labelled(columns))


def test_the_commonest_value_is_no_evidence_about_the_others(rng):
    table = campaign()
    drafts = table.cells.head(30).assign(
        poutcome=table.schema.columns[table.schema.names.index("poutcome")].read(["success"])[0]
    )
    valid = Validator(table).check(drafts, rng).rows
    assert table.schema.decode(valid)["poutcome"].tolist() == ["success"] * 30


def test_shared_zeros_make_neither_a_copy_nor_an_order():
    columns = {
        "claims": np.append([3, 5, 6, 9, 14, 20, 21, 33], np.zeros(172, int)),
        "days": np.append([19, 7, 40, 12, 25, 31, 60, 35], np.zeros(172, int)),
    }
    schema = learn_table(*labelled(columns)).schema
    assert schema.copies == ()
    assert not any("below" in sentence for sentence in schema.describe_relations())


def test_a_rare_flag_does_not_join_its_one_hot_neighbours():
    level = np.resize([0, 1, 2, 2], 180)
    columns = {"red": level == 0, "green": level == 1, "recalled": np.isin(range(180), [2, 7])}
    assert schema_of(pd.DataFrame(columns)).describe_relations()[0] == "red, green are one-hot"


def test_repairs_are_counted_by_column(quick_lito, rng):
    table = campaign()
    drafts = table.cells.tail(7).assign(previous=[2, 2, 2, 0, 0, 0, 0])
    free = np.tile(drafts.columns == "previous", (7, 1))
    assert Validator(table).check(drafts, rng, free).repaired == {"previous": 3}
    age = rng.integers(20, 70, N)
    sampler = quick_lito(method="conditional")
    sampler.fit_resample(*labelled({"age": age, "senior": age >= 50}))
    assert sampler.report_.repaired["senior"] > 50
    assert f"senior ({sampler.report_.repaired['senior']})" in str(sampler.report_)
