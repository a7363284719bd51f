"""Formulas are found unasked, and new rows keep them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from lito_icl import LITO
from lito_icl.table import Validator, learn_table
from lito_icl.table.logic.formula import compute, parse, spell
from tests.backends import QuickBackend
from tests.table.frames import labelled, new_rows, schema_of

N = 240


def orders(rng):
    columns = {"units": rng.integers(1, 60, N), "price": rng.uniform(2, 90, N).round(2)}
    return pd.DataFrame(columns).assign(total=lambda t: (t.units * t.price).round(2))


def ingredients(rng):
    X = pd.DataFrame(
        {
            "units": rng.integers(1, 40, N),
            "price": rng.lognormal(3, 0.6, N).round(2),
            "fee": rng.uniform(0, 30, N).round(2),
            "cost": rng.uniform(-20, 90, N).round(2),
            "discount": rng.choice([0, 0.05, 0.1, 0.25], N),
            "kg": rng.normal(75, 12, N).round(1),
            "cm": rng.normal(172, 9, N).round().astype(int),
        }
    )
    return X.assign(
        **{flag: rng.random(N) < p for flag, p in zip("pqrs", [0.5, 0.3, 0.1, 0.02], strict=True)}
    )


@pytest.mark.parametrize(
    ("formula", "decimals"),
    [
        ("price + fee", 2),
        ("price + fee - cost", 2),
        ("100 - price - fee - cost", 2),
        ("units * price", 2),
        ("1.19 * units * price", 2),
        ("price / units", 3),
        ("1.8 * kg + 32", 1),
        ("log(price)", 3),
        ("log10(units + fee)", 4),
        ("sqrt(price)", 2),
        ("3.14159265 * kg ** 2", 1),
        ("kg / (cm / 100) ** 2", 1),
        ("units * price + fee", 2),
        ("units * price * (1 - discount)", 2),
        ("100 * (price - cost) / price", 1),
        ("price / (price + fee)", 3),
        ("(price - cost) * units", 2),
        ("4 * fee + 9 * price + 2 * kg", 0),
        ("p + q + r + s", 0),
        ("log(fee + 1)", 3),
        ("units * price + kg * fee", 2),
        ("sqrt(fee ** 2 + cost ** 2)", 2),
    ],
)
@pytest.mark.parametrize("flaw", ["none", "slips", "blanks"])
def test_formulas_are_found_and_kept(rng, formula, decimals, flaw):
    def true(rows):
        return compute(parse(formula), {n: v.to_numpy(float) for n, v in rows.items()})

    X = ingredients(rng)
    X.insert(2, "result", true(X).round(decimals))
    if flaw == "slips":
        X.loc[[5, 50, 100, 150], "result"] += X["result"].std().round()
    if flaw == "blanks":
        X = X.assign(**{n: X[n].mask(rng.random(N) < 0.1) for n in ("result", "price", "kg")})
    sampler = LITO(QuickBackend(), method="conditional", progress=False)
    new = new_rows(sampler, *labelled(X))
    assert len(sampler.schema_.derived) == 1
    off = np.abs(new["result"] - true(new)).dropna()
    assert len(off) > len(new) / 2
    assert off.max() <= 10.0**-decimals, sampler.schema_.describe_relations()
    assert new["result"].hasnans == (flaw == "blanks")


def test_every_backend_and_method_keeps_a_chain_of_formulas(lito, rng):
    X = orders(rng).assign(fee=rng.uniform(1, 400, N).round(2))
    X["due"] = (X["total"] + X["fee"]).round(2)
    X["ordered"] = pd.Timestamp("2022-01-03") + pd.to_timedelta(rng.integers(0, 700, N), "D")
    X["sent"] = X["ordered"] + pd.to_timedelta(rng.integers(1, 12, N), "D")
    sampler = lito()
    new = new_rows(sampler, *labelled(X))
    assert np.allclose(new["total"], new["units"] * new["price"])
    assert np.allclose(new["due"], new["total"] + new["fee"])
    assert (new["sent"] - new["ordered"]).dt.days.between(1, 11).all()
    assert new["total"].between(X["total"].min(), X["total"].max()).all()
    names = ["units", "price", "fee", "ordered", "sent - ordered, days", "signal"]
    assert sampler.schema_.names == names
    assert set(sampler.schema_.describe_relations()) == {
        "total = units * price",
        "due = total + fee",
        "sent is ordered plus 1 to 11 days",
    }


def test_what_follows_from_dates(quick_lito, rng):
    def derive(t):
        late = t.seen.dt.strftime("%m%d") < t.born.dt.strftime("%m%d")
        return t.assign(
            age=t.seen.dt.year - t.born.dt.year - late,
            day=t.seen.dt.normalize(),
            hour=t.seen.dt.hour,
            minutes=((t.left - t.seen).dt.total_seconds() // 60).astype(int),
        )

    seen = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 10**6, N), "min")
    born = pd.Timestamp("1930") + pd.to_timedelta(rng.integers(0, 20_000, N), "D")
    left = seen + pd.to_timedelta(rng.integers(5, 300, N), "min")
    new = new_rows(
        quick_lito(), *labelled(derive(pd.DataFrame({"born": born, "seen": seen, "left": left})))
    )
    pd.testing.assert_frame_equal(new, derive(new))


def test_an_age_on_the_day_that_the_table_was_made(rng):
    born = pd.Timestamp("1940") + pd.to_timedelta(rng.integers(0, 20_000, N), "D")
    joined = pd.Timestamp("2015") + pd.to_timedelta(rng.integers(0, 3000, N), "D")
    age, days = 2024 - born.year - (born.month > 6), (pd.Timestamp("2024-06-30") - joined).days
    schema = schema_of({"born": born, "age": age, "joined": joined, "days": days})
    ages, tenures = schema.describe_relations()
    assert ages.startswith("age = years(born, date('2024-0")
    assert tenures == "days = date('2024-06-30') - joined"


def test_a_span_of_few_lengths_gets_no_others(quick_lito, rng):
    sent = pd.Timestamp("2022") + pd.to_timedelta(rng.integers(0, 700, N), "D")
    due = sent + pd.to_timedelta(rng.choice([14, 30, 60], N), "D")
    new = new_rows(quick_lito(), *labelled({"sent": sent, "due": due}))
    assert set((new["due"] - new["sent"]).dt.days) == {14, 30, 60}


def test_a_total_may_skip_blank_parts(quick_lito, rng):
    parts = pd.DataFrame(rng.integers(1, 99, (N, 3)), columns=list("abc"))
    parts = parts.mask(rng.random((N, 3)) < 0.15)
    new = new_rows(quick_lito(), *labelled(parts.assign(total=parts.sum(axis="columns"))))
    assert (new["total"] == new[list("abc")].sum(axis="columns")).all()


def test_a_sum_skips_a_blank_but_not_a_division_by_zero():
    values = {"a": np.ones(3), "b": np.array([2, np.nan, 0])}
    np.testing.assert_equal(compute(parse("sum(a, a / b)"), values), [1.5, 1, np.nan])


@pytest.mark.parametrize("blank", [None, "total", "price"])
def test_a_rough_formula_keeps_each_class_s_own_ratio(rng, blank):
    X, y = labelled(orders(rng))
    X["total"] = (X["total"] * (rng.uniform(0.95, 1.02, N) + 0.05 * y)).round(2)
    if blank:
        X[blank] = X[blank].mask(rng.random(N) < 0.1)
    sampler = LITO(QuickBackend(), method="conditional", progress=False)
    new = new_rows(sampler, X, y)
    ratios = (new["total"] / (new["units"] * new["price"])).dropna()
    assert ratios.between(0.94, 1.08).all()
    assert ratios.median() > 1.01
    assert "total / (units * price)" in sampler.schema_.names
    assert new.isna().any().to_dict() == X.isna().any().to_dict()


def test_breaking_a_formula_may_be_what_marks_a_class(rng):
    X = orders(rng)
    fraud = pd.Series(np.arange(N) < 10, name="fraud")
    X["total"] = (X["total"] * np.where(fraud, rng.uniform(1.2, 2, N), 1)).round(2)
    new = new_rows(LITO(QuickBackend(), method="conditional", progress=False), X, fraud)
    assert (new["total"] / (new["units"] * new["price"])).median() > 1.2


@pytest.mark.parametrize("seed", range(4))
def test_a_formula_that_a_class_breaks_still_gives_the_computed_column(seed):
    X = orders(np.random.default_rng(seed))
    X.loc[:7, "total"] += 50
    schema = LITO().fit(X, np.arange(N) < 30).schema_
    assert schema.describe_relations()[0].startswith("total is ")


@pytest.mark.parametrize("rows", [30, 100, N])
def test_no_formula_is_found_among_shuffled_columns(rng, rows):
    X = ingredients(rng).assign(total=lambda t: t.units * t.price, due=lambda t: t.total + t.fee)
    shuffled = X.head(rows).apply(lambda column: rng.permutation(column))
    assert schema_of(shuffled).describe_relations() == []


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_copy_of_a_real_row_is_still_caught(rng, noise):
    X, y = labelled(orders(rng))
    X["total"] = (X["total"] * rng.uniform(1 - noise, 1 + noise, N)).round(2)
    table = learn_table(X, y)
    drafts, validator = table.cells.copy(), Validator(table)
    if noise:  # too little to change a cent
        drafts["total / (units * price)"] += 1e-9
    rows = validator.check(drafts, rng).rows
    pd.testing.assert_frame_equal(table.schema.decode(rows), X)
    assert validator.admit(rows, N) == ([], {"copies a real row": N})


def test_bounds_and_rules_see_derived_columns(quick_lito, rng):
    sampler = quick_lito(bounds={"total": (500, None)}, rule=lambda rows: rows["total"] < 2000)
    assert new_rows(sampler, *labelled(orders(rng)))["total"].between(500, 2000).all()


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_an_authenticator_sees_derived_columns(rng, in_pipeline):
    """No line through the units and prices cuts off the large totals."""
    X = pd.DataFrame(rng.uniform(-9, 9, (N, 2)).round(1), columns=["units", "price"])
    X["total"] = (X["units"] * X["price"]).round(2)
    classifier = LogisticRegression(C=100)
    classifier = make_pipeline(FunctionTransformer(), classifier) if in_pipeline else classifier
    sampler = LITO(QuickBackend(), authenticate=classifier, progress=False)
    assert new_rows(sampler, X, X["total"] > 20)["total"].min() > 10


def test_a_user_can_add_a_formula_and_strike_one_out(quick_lito, rng):
    X = orders(rng)
    X["per box"] = (X["price"] * np.ceil(X["units"] / 12)).round(2)
    X["tip"] = (X["per box"].clip(upper=90) * rng.uniform(0.1, 0.12, N)).round(2)
    formulas = {"per box": "price * ceil(units / 12)", "tip": "min(`per box`, 90)", "total": None}
    sampler = quick_lito(formulas=formulas)
    new = new_rows(sampler, *labelled(X))
    assert np.allclose(new["per box"], new["price"] * np.ceil(new["units"] / 12))
    assert (new["tip"] / new["per box"].clip(upper=90)).between(0.09, 0.13).all()
    assert "total" in sampler.schema_.names
    assert "total" not in " ".join(sampler.schema_.describe_relations())


@pytest.mark.parametrize(
    ("formulas", "message"),
    [
        ({"totl": "units"}, "Did you mean 'total'"),
        ({"total": "unit * price"}, "Did you mean 'units'"),
        ({"total": "units *"}, "not arithmetic"),
        ({"total": "open('file').read()"}, "not allowed"),
        ({"total": "price.real"}, "not allowed"),
        ({"total": "log(units, 2)"}, "log takes 1"),
        ({"total": "9 ** 9 ** 9"}, "uses no column"),
        ({"total": "-" * 1500 + "units"}, "total"),
        ({"total": "date('soon') - units"}, "cannot be read"),
        ({"total": len}, "text or None"),
        ({"total": "units + signal"}, "holds in only"),
        ({"total": "units * colour"}, "'colour' to be a number"),
        ({"total": "units * price", "price": "total / units"}, "follow from itself"),
    ],
)
def test_a_wrong_formula_is_refused(rng, formulas, message):
    X = orders(rng).assign(colour=rng.choice(list("rgb"), N))
    with pytest.raises(ValueError, match=message):
        schema_of(X, formulas=formulas)


@pytest.mark.parametrize(
    "text",
    [
        "a - (b - c)",
        "a / (b * c)",
        "(a ** b) ** c",
        "(-2) ** `in` + `x [K]`",
        "max(a, 1)",
        "date('2024-06-30') - a",
    ],
)
def test_a_formula_is_spelled_as_it_is_read(text):
    assert spell(parse(text)) == text


def test_private_sentences_show_no_real_cell(rng):
    X = orders(rng).assign(phone=rng.choice(["yes", "no"], N))
    X["plan"] = np.where(X["phone"] == "no", "none", rng.choice(["none", "gold", "plus"], N))
    X["total"] = (X["total"] * rng.uniform(0.95, 1.05, N)).round(2)
    schema = schema_of(X)
    assert "phone = no means plan = none" in schema.describe_relations()
    private = schema.describe_relations(private=True)
    assert private[0] == "total is near units * price"
    assert not any(word in " ".join(private) for word in ("none", "gold", *"0123456789"))
