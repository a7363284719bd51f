"""Numbers and dates that arrived as text: reading them, and writing new ones the same way."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from lito_icl.table.forms import Dates, Form

BLANKS = ["", "?", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none"]
SEPARATORS = [(".", ""), (".", ","), (",", ""), (",", ".")]  # decimal mark, thousands mark
AFFIXES = re.compile(r"[-+]?([$€£¥]\s?)?.*?(\s?[%$€£¥])?", re.DOTALL)


def is_blank(texts: pd.Series) -> pd.Series:
    """Where a column of numbers or dates says that it has no value."""
    return texts.isna() | texts.astype(str).str.strip().str.lower().isin(BLANKS)


@dataclass(frozen=True)
class TextNumbers:
    decimal: str = "."
    thousands: str = ""
    prefix: str = ""
    suffix: str = ""
    places: int | None = None  # where every value has the same number of decimals
    kind: str = "number"

    def to_floats(self, values: pd.Series) -> np.ndarray:
        texts = values.astype(str).str.strip()
        for mark in filter(None, (self.prefix, self.suffix, self.thousands)):
            texts = texts.str.replace(mark, "", regex=False)
        numbers = pd.to_numeric(texts.str.replace(self.decimal, ".", regex=False), errors="coerce")
        return numbers.to_numpy(dtype=float, na_value=np.nan, copy=True)

    def from_floats(self, floats: np.ndarray) -> pd.Series:
        marks = str.maketrans({".": self.decimal, ",": self.thousands})
        layout = ",.16g" if self.places is None else f",.{self.places}f"
        digits = [format(float(f"{abs(value):.15g}"), layout).translate(marks) for value in floats]
        signs = np.where(floats < 0, "-", "")
        texts = [f"{s}{self.prefix}{d}{self.suffix}" for s, d in zip(signs, digits, strict=True)]
        return pd.Series(texts, dtype=object)

    def pattern(self) -> str:
        whole = r"(?:0|[1-9][0-9]*)"
        if self.thousands:
            whole = rf"(?:{whole}|[1-9][0-9]{{0,2}}(?:{re.escape(self.thousands)}[0-9]{{3}})+)"
        point = re.escape(self.decimal)
        number = rf"(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"
        return rf"[-+]?(?:{re.escape(self.prefix)}{number}{re.escape(self.suffix)}|[iI]nf)"


@dataclass(frozen=True)
class TextDates:
    layout: str  # as for strftime
    kind: str = "date"

    def to_floats(self, values: pd.Series) -> np.ndarray:
        texts = values.astype(str).str.strip()
        stamps = pd.to_datetime(texts, format=self.layout, errors="coerce", utc=True)
        return Dates().to_floats(stamps)

    def from_floats(self, floats: np.ndarray) -> pd.Series:
        return Dates("UTC").from_floats(floats).dt.strftime(self.layout).astype(object)


def text_form(name: str, texts: pd.Series) -> Form | None:
    """The spelling that all of `texts` (distinct, stripped, none blank) share, if any."""
    return _number_form(texts) or _date_form(name, texts)


def _number_form(texts: pd.Series) -> TextNumbers | None:
    affixes = AFFIXES.fullmatch(texts.iloc[0])
    prefix, suffix = affixes.groups("") if affixes else ("", "")
    for decimal, thousands in SEPARATORS:
        pattern = TextNumbers(decimal, thousands, prefix, suffix).pattern()
        if re.fullmatch(pattern, texts.iloc[0]) and texts.str.fullmatch(pattern).all():
            fractions = texts.str.removesuffix(suffix).str.partition(decimal)[2]
            lengths = fractions.str.len().unique()
            fixed = len(lengths) == 1 and not texts.str.contains("[eE]").any()
            return TextNumbers(
                decimal, thousands, prefix, suffix, int(lengths[0]) if fixed else None
            )
    return None


def _date_form(name: str, texts: pd.Series) -> TextDates | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns when a date contradicts `dayfirst`
        guesses = [guess_datetime_format(texts.iloc[0], dayfirst=first) for first in (False, True)]
    layouts = [g for g in dict.fromkeys(guesses) if g and "%Y" in g and not re.match("%Y.?%d", g)]
    fitting = [f for f in map(TextDates, layouts) if not np.isnan(f.to_floats(texts)).any()]
    if len(fitting) > 1:
        raise ValueError(
            f"The dates in {name!r}, such as {texts.iloc[0]!r}, could have the day or the month "
            f"first. Say which by setting the column's kind to 'date:{fitting[0].layout}' or "
            f"'date:{fitting[1].layout}'."
        )
    return fitting[0] if fitting else None
