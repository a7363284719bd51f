"""Every kind of column comes back in its own dtype, with values that it could hold."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from lito_icl import LITOWarning
from tests.table.frames import (
    AWKWARD,
    ROWS,
    assert_in_range,
    assert_occurs,
    labelled,
    new_rows,
)


def with_gaps(values, rng, blank=None, dtype=None):
    values = pd.Series(values, dtype=dtype)
    gaps = rng.random(len(values)) < 0.3
    return values.mask(gaps) if blank is None else values.mask(gaps, blank)


def test_number_dtypes(lito, rng):
    plain = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    columns = {dtype: pd.Series(rng.integers(0, 100, ROWS), dtype=dtype) for dtype in plain}
    for dtype in ("Int64", "UInt8", "int32[pyarrow]", object):
        columns[str(dtype)] = with_gaps(rng.integers(0, 100, ROWS), rng, dtype=dtype)
    for dtype in ("float16", "float32", "Float64", "double[pyarrow]"):
        columns[dtype] = with_gaps(rng.normal(size=ROWS), rng, dtype=dtype)
    columns["arrow NaN"] = pd.arrays.ArrowExtensionArray(pa.array([np.nan, *rng.random(ROWS - 1)]))
    columns["past floats"] = np.append(2**53 + 1, rng.integers(0, 100, ROWS - 1))
    columns["full int64"] = np.append(
        [-(2**63), 2**63 - 1], rng.integers(-(2**62), 2**62, ROWS - 2)
    )
    columns["full uint64"] = np.uint64(2**64 - 1) - rng.integers(0, 2**40, ROWS).astype("uint64")
    columns["close giants"] = 2**60 + rng.integers(0, 30, ROWS)
    columns["decimal"] = [Decimal(int(cents)) / 100 for cents in rng.integers(0, 9999, ROWS)]
    X, y = labelled(columns)
    new = new_rows(lito(), X, y)
    assert not new["arrow NaN"].dropna().isin(X["arrow NaN"]).all()
    for name in columns.keys() - {"arrow NaN"}:
        assert_in_range(new[name], X[name])
    assert {type(value) for value in new["decimal"]} == {Decimal}
    assert {type(value) for value in new[str(object)].dropna()} == {int}


def test_category_dtypes(lito, rng):
    def words():
        return rng.choice(["low", "mid", "high"], ROWS)

    columns = {
        "bool": rng.random(ROWS) < 0.5,
        "boolean": with_gaps(rng.random(ROWS) < 0.5, rng, dtype="boolean"),
        "arrow bool": with_gaps(rng.random(ROWS) < 0.5, rng, dtype="bool[pyarrow]"),
        "str": words(),
        "string": with_gaps(words(), rng, dtype="string"),
        "arrow": with_gaps(words(), rng, dtype=pd.ArrowDtype(pa.string())),
        "object": with_gaps(words(), rng, dtype=object),
        "mixed": pd.Series([[1, "1", 2.5, (1, 2)][i] for i in rng.integers(0, 4, ROWS)]),
        "ordered": pd.Categorical(words(), ["low", "mid", "high"], ordered=True),
        "unused": with_gaps(pd.Categorical(words(), ["never", "low", "mid", "high"]), rng),
        "bands": pd.cut(rng.random(ROWS), 4),
        "periods": pd.period_range("2020-01", periods=5, freq="M")[rng.integers(0, 5, ROWS)],
    }
    X, y = labelled(columns)
    new = new_rows(lito(), X, y)
    for name in columns:
        assert_occurs(new[name], X[name])


def test_dates_and_durations(lito, rng):
    def days():
        return pd.Series(
            pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, ROWS), "D")
        )

    def seconds():
        return pd.Series(pd.to_timedelta(rng.integers(0, 86400, ROWS), "s"))

    columns = {
        "day": with_gaps(days(), rng),
        "zoned day": days().dt.tz_localize("Europe/Berlin"),
        "zoned time": (days() + seconds()).dt.tz_localize("UTC").dt.tz_convert("America/New_York"),
        "coarse": days().astype("M8[s]"),
        "calendar": with_gaps(days().dt.date, rng),
        "open end": [datetime.date.max, *days().dt.date[1:]],
        "far time": pd.Series([datetime.datetime(9999, 12, 31), *days()[1:]], dtype=object),
        "arrow day": days().dt.date.astype("date32[pyarrow]"),
        "arrow time": with_gaps((days() + seconds()).astype("timestamp[us][pyarrow]"), rng),
        "instant": days() + pd.to_timedelta(rng.integers(0, 10**9, ROWS), "us"),
        "wait": with_gaps(seconds(), rng),
        "latency": pd.to_timedelta(rng.integers(1, 900, ROWS), "ns"),
    }
    X, y = labelled(columns)
    sampler = lito()
    new = new_rows(sampler, X, y)
    assert set(sampler.schema_.describe().kind) == {"date", "duration", "number"}
    for name in columns:
        assert_in_range(new[name], X[name])
    for name in ("day", "zoned day", "coarse"):
        assert (new[name].dropna() == new[name].dropna().dt.normalize()).all()
    assert {type(value) for value in new["calendar"].dropna()} == {datetime.date}


def test_missing_constant_and_infinite(lito, rng):
    columns = {
        "gaps": with_gaps(rng.normal(size=ROWS), rng),
        "word gaps": with_gaps(rng.choice(["a", "b"], ROWS), rng),
        "one or nothing": with_gaps(np.full(ROWS, 7.5), rng),
        "full": rng.normal(size=ROWS),
        "nothing": np.nan,
        "no word": pd.Series([None] * ROWS, dtype=object),
        "no date": pd.Series([pd.NaT] * ROWS, dtype="M8[ns]"),
        "seven": 7,
        "same": "same",
        "infinite": np.append([np.inf, -np.inf], rng.normal(size=ROWS - 2)),
        "past every float": pd.Series(
            [10**400, -(10**400), *rng.integers(0, 999, ROWS - 2).tolist()], dtype=object
        ),
        "only infinite": rng.choice([np.inf, -np.inf], ROWS),
    }
    X, y = labelled(columns)
    new = new_rows(lito(), X, y)
    for name in ("gaps", "word gaps", "one or nothing"):
        assert 0 < new[name].isna().mean() < 1
    for name in ("one or nothing", "nothing", "no word", "no date", "seven", "same"):
        assert_occurs(new[name], X[name])
    assert new["full"].notna().all()
    assert_in_range(new["infinite"], X["infinite"][2:])
    assert_in_range(new["past every float"], X["past every float"][2:])


def test_precision_spread_and_range(lito, rng):
    columns = {
        "price": rng.uniform(1, 500, ROWS).round(2),
        "narrow price": rng.uniform(1, 20_000, ROWS).round(2).astype("float32"),
        "tiny": rng.uniform(1e-9, 2e-9, ROWS),
        "huge": rng.uniform(1e15, 2e15, ROWS),
        "offset": 1e9 + rng.random(ROWS),
        "whole": rng.integers(0, 5000, ROWS).astype(float),
        "quarters": rng.integers(0, 400, ROWS) / 4,
    }
    X, y = labelled(columns)
    new = new_rows(lito(), X, y)
    for name in columns:
        assert_in_range(new[name], X[name])
        assert 0.5 < new[name].std() / X[name].std() < 1.5, name
    assert (new["price"] == new["price"].round(2)).all()
    assert (new["narrow price"] == new["narrow price"].astype(float).round(2).astype("f4")).all()
    assert (new["whole"] % 1 == 0).all()
    assert (new["quarters"] % 0.25 == 0).all()


def test_codes_take_only_values_that_occur(lito, rng):
    columns = {
        "digits": rng.choice(["00501", "02134", "10001", "90210"], ROWS),
        "status": rng.choice([200, 301, 404, 500], ROWS),
        "version": rng.choice(["1.1", "1.10", "1.2", "2"], ROWS),
        "children": rng.choice(["0", "1", "2", "3+"], ROWS),
        "zip": rng.choice(rng.integers(10_000, 99_999, 80), ROWS),
    }
    X, y = labelled(columns)
    new = new_rows(lito(), X, y)
    for name in columns:
        assert_occurs(new[name], X[name])


def test_numbers_and_dates_held_as_text(lito, rng):
    days = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.permutation(900)[:ROWS], "D"))
    prices = pd.Series(rng.uniform(1, 500, ROWS))
    columns = {
        "charge": with_gaps(prices.map("{:.2f}".format), rng, " ", object),
        "no blank": pd.Series(rng.uniform(1, 500, ROWS)).map("{:.3f}".format),
        "day": with_gaps(days.dt.strftime("%d/%m/%Y"), rng, "?"),
        "from a sheet": with_gaps(rng.uniform(1, 9, ROWS), rng, "n/a", object),
    }
    X, y = labelled(columns)
    sampler = lito()
    new = new_rows(sampler, X, y)
    assert sampler.schema_.describe().kind.tolist()[:4] == ["number", "number", "date", "number"]
    assert new["charge"].str.fullmatch(r"\d+\.\d\d| ").all()
    assert new["no blank"].str.fullmatch(r"\d+\.\d\d\d").all()
    assert new["day"].str.fullmatch(r"\d\d/\d\d/202\d|\?").all()
    assert {value for value in new["from a sheet"] if not isinstance(value, float)} == {"n/a"}


@pytest.mark.parametrize("as_text", [True, False])
def test_a_stray_word_among_numbers_counts_as_missing(quick_lito, rng, as_text):
    levels = pd.Series(rng.uniform(1, 9, ROWS).round(3), dtype=object)
    levels = levels.astype(str) if as_text else levels
    levels[:12] = "refused"
    X, y = labelled({"level": levels})
    with pytest.warns(LITOWarning, match="'level' holds numbers.*refused"):
        new = new_rows(quick_lito(), X, y)
    assert 0 < (new["level"] == "refused").mean() < 0.5
    assert new["level"][new["level"] != "refused"].astype(float).between(1, 9).all()


def test_awkward_values_and_names(lito, rng):
    columns = {name: rng.choice(AWKWARD[i::6], ROWS) for i, name in enumerate(AWKWARD[:6])}
    columns |= {name: rng.normal(size=ROWS) for name in AWKWARD[6:]}
    X, y = labelled(columns)
    new = new_rows(lito(), X, y.rename("{{ y }} is, ?"))
    assert set(new[AWKWARD[:6]].to_numpy().ravel()) == set(AWKWARD)


def test_thousands_of_levels(lito, rng):
    X, y = labelled({"product": [f"item {i}" for i in rng.integers(0, 3000, 9000)]})
    new = new_rows(lito(sampling_strategy={1: 2350}), X, y)
    assert_occurs(new["product"], X["product"])
    assert new["product"].nunique() > 20


def test_three_hundred_columns(lito, rng):
    X, y = labelled(rng.normal(size=(16, 299)).round(2))
    X += 3 * y.to_numpy()[:, None]
    assert new_rows(lito(sampling_strategy={1: 7}), X, y).shape == (3, 300)


def test_sparse_columns(quick_lito, rng):
    counts = rng.integers(0, 50, ROWS) * (rng.random(ROWS) < 0.4)
    X, y = labelled(
        {
            "counts": pd.arrays.SparseArray(counts),
            "gaps": pd.arrays.SparseArray(with_gaps(rng.normal(size=ROWS), rng)),
            "flag": pd.arrays.SparseArray(rng.random(ROWS) < 0.3),
        }
    )
    new = new_rows(quick_lito(), X, y)
    for name in ("counts", "gaps"):
        assert_in_range(new[name].sparse.to_dense(), X[name].sparse.to_dense())
