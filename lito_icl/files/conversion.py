"""A text file's column as numbers or dates, for a format that has them, where that is certain."""

from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from lito_icl.errors import warn
from lito_icl.table.forms import Dates
from lito_icl.table.spelling.dates import TextDates
from lito_icl.table.spelling.numbers import TextNumbers
from lito_icl.table.spelling.texts import is_blank

EXACT_DIGITS = 15
INT64 = "0|-?[1-9][0-9]{0,17}"


def typed(name: str, texts: pd.Series, form: Any) -> pd.Series | None:
    """None where a type could change a value. `form` is the column's spelling, if it has one."""
    if texts.dropna().str.fullmatch(INT64).all():
        return texts.astype("string").astype("Int64")
    if not isinstance(form, TextDates | TextNumbers):
        return None
    floats = pd.Series(form.to_floats(texts))
    if not is_blank(texts[floats.isna()]).all():
        return None
    texts = texts[floats.notna()]
    if isinstance(form, TextDates):
        return _dates(texts, floats, form)
    return _numbers(name, texts, floats, form)


def _dates(texts: pd.Series, seconds: pd.Series, form: TextDates) -> pd.Series | None:
    is_whole = "%d" in form.layout and "%Y" in form.layout  # %y does not say which century
    is_zoned = form.zone or form.layout.endswith(("UTC", "GMT"))
    if not is_whole or is_zoned or texts.str.contains(":").nunique() > 1:
        return None
    has_time = any(directive in form.layout for directive in ("%H", "%I"))
    stamps = Dates(calendar=not has_time).from_floats(np.nan_to_num(seconds))
    if has_time:
        fractions = texts.str.extract(":[0-9]{2}[.,]([0-9]+)", expand=False).dropna()
        held = stamps.dt.microsecond[fractions.index] / 1e6
        if (("." + fractions).astype(float) != held).any():
            return None
    return stamps.mask(seconds.isna())


def _numbers(name: str, texts: pd.Series, floats: pd.Series, form: TextNumbers) -> pd.Series | None:
    if form.prefix or form.suffix:
        return None
    if form.guessed:
        warn(
            f"{name!r} stays text: {max(texts, key=len)!r} could be a fraction or thousands. Set "
            "its kind to 'number:.' or 'number:,', whichever is the decimal mark.",
            setting="kinds",
        )
        return None
    risky = texts[(texts.str.len() > EXACT_DIGITS) | texts.str.contains("[eE]")]
    if not all(map(_fits_a_float, form.plain(risky))):
        return None
    if form.places or form.exponent or (floats.dropna() % 1 != 0).any():
        return floats
    return floats.astype("Int64") if floats.abs().max() < 10**EXACT_DIGITS else None


def _fits_a_float(text: str) -> bool:
    """Whether the nearest float, printed briefly or to as many digits, is the same number."""
    exact, nearest = Decimal(text), float(text)
    digits = len(exact.as_tuple().digits)
    return exact in (Decimal(repr(nearest)), Decimal(f"{nearest:.{digits}g}"))
