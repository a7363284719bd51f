"""polars and pyarrow tables come back as they came."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pytest

from lito_icl import LITO, ShortfallError
from tests.backends import QuickBackend

pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")
pytestmark = pytest.mark.filterwarnings("ignore:.*identify rows")
N = 200


@pytest.fixture(params=["polars", "pyarrow"])
def table(request, rng):
    y = pl.Series("state", np.where(np.arange(N) % 4, "well", "ill"), pl.Enum(["well", "ill"]))
    days = rng.integers(0, 300, N).tolist()
    X = pl.DataFrame(
        {
            "id": [None, *(2**60 + i for i in range(1, N))],
            "badge": pl.Series(names := [f"b{i}" for i in range(N)], dtype=pl.Enum(names)),
            "count": pl.Series([None, *rng.integers(0, 90, N - 1).tolist()], dtype=pl.UInt8),
            "size": pl.Series(rng.choice(["S", "L"], N), dtype=pl.Enum(["S", "M", "L"])),
            "town": pl.Series(rng.choice(["Ulm", "Gap"], N), dtype=pl.Categorical),
            "note": rng.choice(np.array(["a", "b", None]), N).tolist(),
            "paid": rng.choice(np.array([True, False, None]), N).tolist(),
            "day": [dt.date(2024, 1, 1) + dt.timedelta(day) for day in days],
            "seen": pl.Series(17 * 10**17 + rng.integers(0, 10**16, N)).cast(
                pl.Datetime("ns", "UTC")
            ),
            "price": [Decimal(int(cents)).scaleb(-2) for cents in rng.integers(1, 10**5, N)],
            "gaps": pl.Series([None, np.nan, *rng.normal(size=N - 2)], dtype=pl.Float32),
            "signal": rng.normal(size=N) + 4 * (y == "ill").to_numpy(),
        }
    )
    return (X, y) if request.param == "polars" else (X.to_arrow(), pa.chunked_array([y.to_arrow()]))


def assert_like(new, given, n):
    """The enum of identifiers has to gain levels; every other dtype stays."""
    assert type(new) is type(given) and len(new) == n
    if hasattr(given, "schema"):
        assert new.drop(["badge"]).schema == given.drop(["badge"]).schema
    else:
        assert pl.Series(new).dtype == pl.Series(given).dtype


def as_written(X):
    return repr(pl.DataFrame(X).with_columns(pl.col("seen").cast(pl.Int64)).to_dicts())


def test_real_rows_and_dtypes_come_back(table):
    X, y = table
    sampler = LITO(QuickBackend())
    X_res, y_res = sampler.fit_resample(X, y)
    assert_like(X_res, X, 300)
    assert_like(y_res, y, 300)
    assert as_written(X_res[:N]) == as_written(X)
    assert pl.Series(y_res).to_list() == pl.Series(y).to_list() + ["ill"] * 100
    assert pl.Series(X_res["id"]).n_unique() == pl.Series(X_res["badge"]).n_unique() == 300
    kinds = sampler.schema_.describe()["kind"]
    assert kinds[["count", "day", "price"]].tolist() == ["number", "date", "number"]
    for rows, given in zip(sampler.rejected_, table, strict=True):
        assert_like(rows, given, len(sampler.rejected_[1]))


def test_a_saved_sampler_and_a_shortfall_give_the_same_container(table, tmp_path):
    X, y = table
    LITO(QuickBackend()).fit(X, y).save(tmp_path / "saved")
    loaded = LITO.load(tmp_path / "saved", backend=QuickBackend())
    assert_like(loaded.sample("ill", 5), X, 5)
    with pytest.raises(ShortfallError) as caught:
        LITO(QuickBackend(), rule=lambda rows: rows["signal"] > 99).fit_resample(X, y)
    assert_like(caught.value.X, X, 0)
    assert_like(caught.value.y, y, 0)


@pytest.mark.parametrize(
    "form", [pa.array, lambda y: pl.DataFrame({"y": y}), lambda y: pl.Series("y", y).to_dummies()]
)
def test_labels_come_back_in_their_form(rng, form):
    y = (np.arange(40) % 4 == 0).astype("int8")
    _, y_res = LITO(QuickBackend()).fit_resample(rng.normal(size=(40, 2)) + y[:, None], form(y))
    assert y_res.equals(form(np.append(y, np.ones(20, "int8"))))


def test_a_lazy_frame_is_refused():
    with pytest.raises(TypeError, match=r"collect\(\)"):
        LITO(QuickBackend()).fit(pl.LazyFrame({"a": [1, 2]}), [0, 1])


def test_a_series_without_a_name_gains_none(rng):
    y = pl.Series(np.arange(N) % 4 == 0)
    X = pl.DataFrame({"signal": rng.normal(4 * y.to_numpy())})
    assert LITO(QuickBackend()).fit_resample(X, y)[1].name == ""
