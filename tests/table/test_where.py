"""`sample(label, n, where=...)`."""

import numpy as np
import pandas as pd
import pytest

from lito_icl import LITO, LocalBackend, ShortfallError
from tests.backends import QuickBackend


def subscribers(n=400):
    """Few leavers have long contracts."""
    rng = np.random.default_rng(0)
    left = np.arange(n) < n // 5
    long = rng.random(n) < np.where(left, 0.04, 0.6)
    units, price = rng.integers(1, 30, n), rng.uniform(2, 9, n).round(2)
    X = pd.DataFrame(
        {
            "contract": np.where(long, "two year", "monthly"),
            "calls": np.where(rng.random(n) < 0.1, np.nan, rng.normal(20 + 4 * left, 4).round(1)),
            "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, n), "D"),
            "fee": [f"${fee:,.2f}" for fee in rng.uniform(900, 1900, n)],
            "units": units,
            "price": price,
            "total": (units * price).round(2),
            "shop": "one",
        }
    )
    return X, pd.Series(np.where(left, "left", "stayed"))


@pytest.fixture(scope="module")
def sampler():
    return LITO(QuickBackend(), formulas={"total": "units * price"}).fit(*subscribers())


def test_every_backend_fills_in_a_rare_subgroup(backend):
    sampler = LITO(backend).fit(*subscribers())
    new = sampler.sample("left", 20, where={"contract": "two year", "units": 7})
    assert len(new.drop_duplicates()) == 20
    assert set(zip(new.contract, new.units, strict=True)) == {("two year", 7)}
    assert sampler.provenance_.source_row.isna().all()


def test_the_text_encoding_does_too():
    pytest.importorskip("transformers")
    X, y = subscribers(60)
    backend = LocalBackend(encoding="text", blocks=1, steps=1, batch_size=2)
    sampler = LITO(backend, authenticate=False).fit(X[["contract", "calls"]], y)
    assert set(sampler.sample("left", 3, where={"contract": "two year"}).contract) == {"two year"}


def test_fixed_cells_do_not_count_against_a_draft(sampler):
    new = sampler.sample("left", 200, where={"contract": "two year"})
    assert sampler.report_.drafted < 600
    assert sampler.report_.rejected["not authenticated"] > 0
    assert new.calls.mean() > 23


def test_values_may_be_typed_spelled_or_missing_and_formulas_still_hold(sampler):
    where = {"joined": "2024-02-01", "fee": "$1,000.50", "calls": None, "price": 3.1}
    new = sampler.sample("left", 5, where=where)
    assert set(new.joined) == {pd.Timestamp("2024-02-01")}
    assert set(new.fee) == {"$1,000.50"}
    assert new.calls.isna().all()
    np.testing.assert_allclose(new.total, 3.1 * new.units)


def test_values_that_never_go_together_are_not_blamed_on_the_model():
    X, y = subscribers()
    X["plan"] = np.where(X.contract == "monthly", "flex", np.where(X.index % 2, "gold", "silver"))
    with pytest.raises(ShortfallError, match="values in where may not go together"):
        LITO(QuickBackend()).fit(X, y).sample("left", 5, {"contract": "monthly", "plan": "gold"})


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"contrat": "monthly"}, "Did you mean 'contract'"),
        ({"contract": "weekly"}, r"cannot hold: 'weekly' \(monthly, two year\)"),
        ({"contract": None}, "cannot hold: None"),
        ({"contract": ["monthly", "two year"]}, "needs one value"),
        ({"units": 500}, r"cannot hold: 500 \(1 to 29"),
        ({"price": 3.14159}, "cannot hold"),
        ({"price": "cheap"}, "cannot hold"),
        ({"total": 20}, r"follows from \['price', 'units'\]"),
        ({"shop": "one"}, "of kind constant"),
        ("contract == 'monthly'", "must be a dict"),
    ],
)
def test_what_cannot_be_fixed_is_refused(sampler, where, message):
    with pytest.raises(ValueError, match=message):
        sampler.sample("left", 5, where=where)
