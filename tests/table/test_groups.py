"""An identifier that repeats names a person or case, not a category."""

import uuid

import numpy as np
import pandas as pd
import pytest

from lito_icl import LITO, LITOWarning
from tests.backends import QuickBackend
from tests.table.frames import new_rows

pytestmark = pytest.mark.filterwarnings("ignore:.*identify rows")
PEOPLE = 100
PERSON = np.repeat(np.arange(PEOPLE), 6)
CODES = np.array([f"K-{i:04d}" for i in range(PEOPLE)])
ANY_CLASS = np.random.default_rng(0).random(len(PERSON)) < 0.25
ONE_CLASS_EACH = PERSON % 4 == 0


def kind_of(name, values, y, **settings):
    X = pd.DataFrame({name: values, "size": np.random.default_rng(1).normal(size=len(y))})
    return LITO(QuickBackend(), **settings).fit(X, y).schema_.describe().kind[name]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("member_id", 7 * PERSON + 1000),
        ("member_id", pd.Series(PERSON).mask(PERSON == 3)),
        ("member_id", PERSON.astype(str)),
        ("PatientNo", PERSON // 10),
        ("customer", CODES[PERSON]),
        ("user_code", pd.Categorical(CODES[PERSON])),
        ("main_customer", CODES[PERSON]),
        ("customerid", PERSON),
        ("patient_nbr", 997 * PERSON),
        ("user_hash", CODES[PERSON]),
        ("store_customer_id", PERSON),
        ("family_id", PERSON),
        ("loan_id", PERSON),
        ("id", CODES[PERSON]),
        ("c1", [f"p{i}@example.com" for i in PERSON]),
        ("c1", [uuid.UUID(int=int(i)) for i in PERSON]),
    ],
)
def test_a_name_or_spelling_tells_a_group(name, values):
    assert kind_of(name, values, ANY_CLASS) == "group"


@pytest.mark.parametrize("values", [CODES[PERSON], PERSON + 1])
def test_without_a_name_the_classes_must_tell(values):
    assert kind_of("c1", values, ONE_CLASS_EACH) == "group"
    assert kind_of("c1", values, ANY_CLASS) != "group"
    assert kind_of("c1", values, ANY_CLASS, kinds={"c1": "group"}) == "group"


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("region", CODES[PERSON], "category"),
        ("product_code", CODES[PERSON], "category"),
        ("StoreID", CODES[PERSON], "category"),
        ("products_id", CODES[PERSON], "category"),
        ("product_family_id", CODES[PERSON], "category"),
        ("store_group_id", CODES[PERSON], "category"),
        ("hospital_id", CODES[PERSON], "category"),
        ("zip", [f"{i:05d}" for i in PERSON], "category"),
        ("customer_type_id", CODES[PERSON], "category"),
        ("member", np.array(["no", "yes", "former"])[PERSON % 3], "category"),
        ("c1", CODES[PERSON % 8], "category"),
        ("customer_age", PERSON, "number"),
        ("income", 137 * PERSON + PERSON**2, "number"),
        ("patients", PERSON**2, "number"),
    ],
)
def test_codes_of_things_and_measurements_are_no_groups(name, values, kind):
    assert kind_of(name, values, ONE_CLASS_EACH) == kind


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("months_as_customer", 3 * PERSON, "number"),
        ("age_of_driver", 18 + PERSON % 60, "number"),
        ("IncomePerPerson", 100 * PERSON, "number"),
        ("people_in_household", 1 + PERSON % 12, "number"),
        ("num_visitor", PERSON, "number"),
        ("occupation_applicant", [f"trade {i % 40}" for i in PERSON], "category"),
    ],
)
def test_what_is_said_about_a_person_is_no_group(name, values, kind):
    assert kind_of(name, values, ANY_CLASS) == kind


def test_a_group_is_not_modelled_and_fresh_in_new_rows(quick_lito, rng):
    X = pd.DataFrame({"member_id": PERSON, "size": rng.normal(3 * ONE_CLASS_EACH)})
    sampler = quick_lito()
    with pytest.warns(LITOWarning, match="member_id"):
        new = new_rows(sampler, X, pd.Series(ONE_CLASS_EACH))
    assert sampler.schema_.names == ["size"]
    assert new["member_id"].tolist() == list(range(PEOPLE, PEOPLE + 300))
