"""Telling the identifier of a person with several rows from a category with many levels.

A store's or product's code will be seen again, and a classifier may learn from it. A person's will
not. Counts cannot tell them apart, so the name decides, or else a class that goes with the code.
"""

import re

import numpy as np
import pandas as pd

from lito_icl.table.columns import FEW_VALUES
from lito_icl.table.identifiers import EMAIL, ID_WORDS, NUMBERED, TIME_WORDS, is_binary, words_of

PEOPLE = {
    "account", "applicant", "borrower", "cardholder", "client", "cust", "customer", "donor",
    "driver", "emp", "employee", "family", "household", "individual", "member", "participant",
    "patient", "person", "player", "policyholder", "respondent", "student", "subject",
    "subscriber", "user", "visitor",
}  # fmt: skip
THINGS = TIME_WORDS | {
    "agency", "airline", "airport", "app", "area", "article", "branch", "brand", "campaign",
    "carrier", "cat", "category", "channel", "city", "class", "clinic", "color", "colour",
    "country", "county", "course", "currency", "dealer", "department", "dept", "diagnosis",
    "disposition", "district", "drug", "error", "facility", "genre", "hospital", "icd", "industry",
    "item", "job", "language", "location", "make", "manufacturer", "market", "merchant", "model",
    "municipality", "neighborhood", "neighbourhood", "occupation", "office", "outlet", "plan",
    "postal", "postcode", "procedure", "prod", "product", "promo", "promotion", "province",
    "reason", "region", "route", "school", "sector", "segment", "seller", "service", "shop", "site",
    "sku", "source", "state", "station", "status", "store", "subcategory", "supplier", "tariff",
    "territory", "town", "type", "vendor", "ward", "warehouse", "zip", "zipcode", "zone",
}  # fmt: skip
SUFFIXES = ID_WORDS | {"code", "hash", "key", "name", "nbr", "no", "nr", "num", "number", "ref"}
JOINED_ID = re.compile(f"({'|'.join(sorted(PEOPLE))})id$", re.IGNORECASE)  # as in "userid"
CODE = r"(?=.*\d)[A-Za-z][\w-]*|[0-9a-f-]{16,}"
UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
REPEATING = 0.01  # of the rows; fewer were entered twice by mistake
LARGEST_GROUPS = 50  # rows on average, unless the name is a person's
CLEAR = 30  # pairs of rows in one group that would differ in class by chance


def names_groups(name: str, distinct: pd.Series, codes: np.ndarray, labels: np.ndarray) -> bool:
    """`codes` and `labels` have each filled row's position in `distinct`, and its class."""
    words, n, rows = words_of(JOINED_ID.sub(r"\1_id", name)), len(distinct), len(codes)
    subject = _subject(words)
    if n < 3 or n > (1 - REPEATING) * rows or {subject, subject.removesuffix("s")} & THINGS:
        return False
    many = n > FEW_VALUES and rows <= n * min(n, LARGEST_GROUPS)
    if not many and subject not in PEOPLE:
        return False
    texts = distinct.astype(object).map(str).astype(str).str.strip()
    numbers = pd.to_numeric(texts, errors="coerce").astype(float)
    if is_numeric := numbers.notna().all():
        if (numbers % 1 != 0).any():
            return False
    elif distinct.dtype.kind != "O" and not pd.api.types.is_string_dtype(distinct):
        return False
    is_code = is_numeric or texts.str.fullmatch(CODE).all()
    is_named = words[-1] in SUFFIXES or words[0] in ID_WORDS
    if subject in PEOPLE:  # "member" alone may hold yes and no, and "household" a size
        is_about = len(words) > 1 and (is_numeric or not is_code)  # as in "age_of_driver"
        return is_named or (not is_about and (many or (is_code and n > FEW_VALUES / 2)))
    is_id = ID_WORDS & {words[0], words[-1]} or NUMBERED.search(" ".join(words))
    if is_id and not name[-1].isdigit():  # but "id_12" is one of many features
        return True
    if is_binary(distinct) or texts.str.fullmatch(f"{EMAIL}|{UUID}").all():
        return True
    if not is_code or (is_numeric and np.ptp(numbers) >= 2 * n):
        return False
    return _has_one_class_each((numbers if is_numeric else texts).rank().to_numpy()[codes], labels)


def _subject(words: list[str]) -> str:
    """What a name identifies: the last word before its suffixes. A product family is no family."""
    *_, before, last = ["", "", *(word for word in words if word not in SUFFIXES)]
    return before if last in ("family", "group") and before in THINGS else last


def _has_one_class_each(ranks: np.ndarray, labels: np.ndarray) -> bool:
    """Rows that share a value share a class, but not with the next value, as a score's would."""
    order = np.lexsort([np.random.default_rng(0).random(len(ranks)), ranks])
    together, differ = np.diff(ranks[order]) == 0, np.diff(labels[order]) != 0
    by_chance = 1 - np.square(np.bincount(labels) / len(labels)).sum()
    return bool(
        together.sum() * by_chance >= CLEAR
        and differ[together].mean() <= by_chance / 4
        and differ[~together].mean() >= by_chance / 2
    )
