"""Deciding what kind of column a series is."""

import re
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from lito_icl.table.columns import FEW_VALUES, Category, Column, Number
from lito_icl.table.forms import Form, typed_form
from lito_icl.table.precision import learn_precision, round_to
from lito_icl.table.spelling import TextDates, is_blank, text_form
from lito_icl.table.unmodelled import Borrowed, Identifier, identifier

KINDS = ("number", "date", "category", "identifier", "ignore")
MAX_CELL_LENGTH = 10_000
ENOUGH_TO_BE_DISTINCT = 20  # fewer values may all differ by chance
BORROWED_VALUES = 1000
ID_NAME = re.compile(r"(^|[^a-zA-Z])(?i:id|uuid|guid|key|index)$|[a-z](Id|ID)$|^(?i:id_|unnamed: )")


def infer_column(name: str, values: pd.Series, kind: str | None) -> Column | Identifier | Borrowed:
    """`kind` is one of `KINDS`, "date:" and a strftime layout, or None to go by the values."""
    if kind is not None and str(kind).partition(":")[0] not in KINDS:
        raise ValueError(f"The kind of {name!r} must be one of {KINDS}, not {kind!r}.")
    if kind == "ignore":
        some = values.sample(min(len(values), BORROWED_VALUES), random_state=0)
        return Borrowed(name, values.dtype, tuple(some))
    distinct = _distinct(name, values)
    if len(distinct) == 0 or (len(distinct) == 1 and not values.hasnans):
        return Borrowed(name, values.dtype, tuple(values.head(1)))
    if kind == "identifier":
        return identifier(name, values)
    if kind == "category" or (kind is None and isinstance(values.dtype, pd.CategoricalDtype)):
        return category(name, values)
    form = _form(name, distinct, kind)
    column = _number(name, values, form, kind) if form else None
    if column is not None:
        return column
    if kind is not None:
        raise ValueError(f"{name!r} cannot be of kind {kind!r}: not all its values read as one.")
    if infer_dtype(distinct) == "string" and _is_identifier_text(name, values):
        return identifier(name, values)
    return category(name, values)


def category(name: str, values: pd.Series) -> Category:
    ordered = bool(getattr(values.dtype, "ordered", False))
    distinct = values.dropna().drop_duplicates()
    if ordered or pd.api.types.is_numeric_dtype(distinct):
        levels = distinct.sort_values().tolist()
    else:
        levels = sorted(distinct.tolist(), key=str)
    return Category(name, values.dtype, tuple(levels), ordered, *_blank(values, values.isna()))


def _distinct(name: str, values: pd.Series) -> pd.Series:
    try:
        distinct = pd.Series(values.dropna().unique(), dtype=values.dtype)
    except (TypeError, NotImplementedError):
        raise ValueError(
            f"{name!r} holds lists or other containers. Expand it into plain columns, drop it, "
            "or set its kind to 'ignore'."
        ) from None
    if infer_dtype(distinct) == "string" and distinct.str.len().max() > MAX_CELL_LENGTH:
        raise ValueError(
            f"{name!r} has a cell of over {MAX_CELL_LENGTH:,} characters. Drop the column or "
            "set its kind to 'ignore'."
        )
    return distinct


def _form(name: str, distinct: pd.Series, kind: str | None) -> Form | None:
    if form := typed_form(distinct):
        return form
    texts = distinct[~is_blank(distinct)]
    if infer_dtype(texts) != "string" or not len(texts):
        # A spreadsheet gives numbers among a few blanks that are text.
        return typed_form(texts) if len(texts) else None
    texts = texts.astype(str).str.strip()
    if kind and (layout := kind.partition(":")[2]):
        given = TextDates(layout)
        return None if np.isnan(given.to_floats(texts)).any() else given
    return text_form(name, texts)


def _number(
    name: str, values: pd.Series, form: Form, kind: str | None
) -> Column | Identifier | None:
    floats = form.to_floats(values.mask(is_blank(values)) if values.dtype == object else values)
    finite = floats[np.isfinite(floats)]
    if not len(finite):
        return None
    dtype = getattr(values.dtype, "numpy_dtype", values.dtype)
    epsilon = float(np.finfo(dtype if dtype.kind == "f" else float).eps)
    precision = learn_precision(finite, form.kind != "number", epsilon)
    distinct, counts = np.unique(round_to(finite, precision.step), return_counts=True)
    low, high = float(distinct[0]), float(distinct[-1])
    whole = form.kind == "number" and (precision.step or 0) >= 1
    if whole and kind is None and _counts_rows(name, values, distinct, precision.step or 1):
        return identifier(name, values)
    few = len(distinct) <= FEW_VALUES and len(finite) >= 2 * len(distinct)
    # Where nearly every value has been seen twice, the next one would be a known one too.
    saturated = len(distinct) <= 1000 and (counts == 1).sum() <= len(finite) / 200
    if whole and max(-low, high) >= 2**53 and dtype.kind != "f":
        if few or saturated or len(distinct) < 3:  # floats cannot tell such integers apart
            return category(name, values)
        low, high = float(np.nextafter(low, high)), float(np.nextafter(high, low))
    allowed = tuple(distinct.tolist()) if kind != "number" and (few or saturated) else None
    has_missing, blank = _blank(values, np.isnan(floats))
    return Number(name, values.dtype, form, low, high, precision, allowed, has_missing, blank)


def _counts_rows(name: str, values: pd.Series, distinct: np.ndarray, step: float) -> bool:
    """Whole numbers that never repeat, where measurements in the same range surely would."""
    n = len(values)
    named = bool(ID_NAME.search(name))
    if (len(distinct) < n and distinct[-1] < 2**53) or not (named or step == 1):
        return False
    expected_repeats = n * n / 2 / ((distinct[-1] - distinct[0]) / step + 1)
    return bool(named or expected_repeats >= ENOUGH_TO_BE_DISTINCT / 2) and values.is_unique


def _is_identifier_text(name: str, values: pd.Series) -> bool:
    texts = values[~is_blank(values)]
    enough = (
        2
        if ID_NAME.search(name) or texts.head(1).str.contains("@").all()
        else ENOUGH_TO_BE_DISTINCT
    )
    if len(texts) < enough or texts.nunique() < 0.9 * len(texts):
        return False
    sample = texts.head(1000).astype(object)
    # Chinese and Japanese put no spaces between words of about two characters.
    words = sample.str.count(r"\S+") + sample.str.count("[\u3040-\u9fff]") / 2
    if words.median() >= 4:
        raise ValueError(
            f"{name!r} is free text: nearly every row has its own. Drop the column, turn it into "
            "features, or set its kind to 'ignore' (new rows borrow real texts), 'identifier' "
            "or 'category'."
        )
    return True


def _blank(values: pd.Series, missing: Any) -> tuple[bool, Any]:
    """Whether the column has missing values, and its commonest way to write one."""
    blanks = values[missing]
    if not len(blanks):
        return False, None
    return True, blanks.iloc[0] if blanks.hasnans else blanks.mode().iloc[0]
