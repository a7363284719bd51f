"""Numbers as people type them: 1,234.50 and 1 234,5, -$3 and (3), 12% and 70 kg."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np
import pandas as pd

from lito_icl.errors import KindError

SPACES = " \u00a0\u202f"
GROUPING = SPACES + "'\u2019"
MARKS = [(".", ""), (".", ","), (",", ""), (",", ".")]  # the decimal mark and the thousands mark
MARKS += [(decimal, thousands) for thousands in GROUPING for decimal in ".,"]
MINUS = "-\u2212\u2013"
CURRENCY = "(?:[A-Z]{0,2}[$€£¥₹₩₽]|USD|EUR|GBP|CHF)"
UNIT = f"(?:[%‰]|{CURRENCY}|[A-Za-zµ°][A-Za-z/²³]{{0,7}})"
PARTS = re.compile(
    rf"[{MINUS}(+]?(?P<prefix>{CURRENCY}[{SPACES}]?)?[{MINUS}(]?"
    rf"[0-9.,][0-9.,{GROUPING}]*?(?:[eE][-+]?[0-9]+)?\)?(?P<suffix>[{SPACES}]?{UNIT})?[-)]?"
)
INFINITY = "[-+]?(?:inf|Inf|INF|infinity|Infinity)"
THREE_DIGITS_AFTER = "[^0-9]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9]*"  # a fraction, or thousands?
BELOW_A_THOUSAND = "[^0-9]*[0-9]{1,3}[^0-9.,]*"
POSITIVE = "{prefix}{digits}{suffix}"
NEGATIVES = [
    *(minus + POSITIVE for minus in MINUS),
    *("{prefix}" + minus + "{digits}{suffix}" for minus in MINUS),
    "({prefix}{digits}{suffix})",
    "{prefix}({digits}){suffix}",
    "{prefix}{digits}{suffix}-",
]
SAMPLE = 200


@dataclass(frozen=True)
class TextNumbers:
    decimal: str = "."
    thousands: str = ""
    prefix: str = ""
    suffix: str = ""
    negative: str = NEGATIVES[0]
    places: int = 0  # the fewest decimals that a value has
    exponent: str = ""  # "e" or "E" where every value has one
    guessed: bool = False  # nothing proves whether 1.234 is a fraction or thousands
    kind: str = "number"

    def to_floats(self, values: pd.Series) -> np.ndarray:
        return self.plain(values).to_numpy(dtype=object).astype(float)

    def plain(self, values: pd.Series) -> pd.Series:
        """The same digits as Python spells them, or "nan"."""
        texts = values.astype(str).str.strip()
        texts = texts.where(self.fits(texts), "nan")
        if self.suffix:  # at the end only: a unit's letter may also be in "nan" or "1e3"
            texts = texts.str.replace(
                f"([0-9.,)]){_escape(self.suffix)}([-)]?)$", r"\1\2", regex=True
            )
        for mark in filter(None, (self.prefix, self.thousands)):
            texts = texts.str.replace(mark, "", regex=False)
        if not self.negative.startswith("-"):
            texts = texts.str.replace(f"^[({MINUS[1:]}]([^)]*)\\)?$", r"-\1", regex=True)
            texts = texts.str.replace("^(.*)-$", r"-\1", regex=True)
        if self.decimal != ".":
            texts = texts.str.replace(self.decimal, ".", regex=False)
        return texts

    def from_floats(self, floats: np.ndarray) -> pd.Series:
        if self == PLAIN and (floats % 1 == 0).all() and (np.abs(floats) < 1e15).all():
            return pd.Series(list(map(str, floats.astype(np.int64).tolist())), dtype=object)
        marks = str.maketrans({".": self.decimal, ",": self.thousands})
        plus, minus = self._around(POSITIVE), self._around(self.negative)
        texts = [
            self._digits(abs(value)).translate(marks).join(minus if value < 0 else plus)
            for value in floats.tolist()
        ]
        return pd.Series(texts, dtype=object)

    def fits(self, texts: pd.Series) -> np.ndarray:
        layouts = dict.fromkeys([POSITIVE, NEGATIVES[0], self.negative])
        return _matches(texts, "|".join([r"\+?" + "|".join(map(self.pattern, layouts)), INFINITY]))

    def pattern(self, layout: str) -> str:
        """A regular expression for numbers with their sign and affixes laid out so."""
        whole = "(?:0|[1-9][0-9]*)"  # a leading zero makes a code
        if mark := _escape(self.thousands):
            lakhs = "(?:,[0-9]{2})*" if mark == "," else ""
            whole = f"(?:{whole}|[1-9][0-9]{{0,2}}{lakhs}(?:{mark}[0-9]{{3}})+)"
        point = f"[{self.decimal}]"
        digits = f"(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]{{1,3}})?"
        return digits.join(map(_escape, self._around(layout)))

    def _around(self, layout: str) -> list[str]:
        """What stands before the digits and after them."""
        return layout.format(prefix=self.prefix, digits="#", suffix=self.suffix).split("#")

    def _digits(self, value: float) -> str:
        if self.exponent:
            return np.format_float_scientific(
                value, min_digits=self.places, trim="k" if self.places else "-"
            ).replace("e", self.exponent)
        text = f"{value:,}"
        whole, _, fraction = (f"{Decimal(repr(value)):,f}" if "e" in text else text).partition(".")
        fraction = fraction.rstrip("0").ljust(self.places, "0")
        return f"{whole}.{fraction}" if fraction else whole


PLAIN = TextNumbers()


def number_form(name: str, texts: pd.Series, decimal: str = "") -> TextNumbers | None:
    """The spelling that all of `texts` share. `decimal` is the decimal mark, if it is known."""
    if decimal != "," and _all_match(texts, "0|-?[1-9][0-9]*"):  # the commonest case, quickly
        return PLAIN
    if _all_match(texts, r"\+[0-9]{7,}"):  # telephone numbers
        return None
    forms = number_candidates(texts, decimal)
    form = next(
        (f for f in forms if f.fits(texts.head(SAMPLE)).all() and f.fits(texts).all()), None
    )
    if form is None:
        return None
    return _with_places(form if decimal else _disambiguated(name, texts, form), texts)


def number_candidates(texts: pd.Series, decimal: str) -> list[TextNumbers]:
    """Spellings to try, the plainest first, with the commonest affixes."""
    found = [match for match in map(PARTS.fullmatch, texts.head(SAMPLE)) if match]
    if not found:
        return []
    affixes = [match.groups("") for match in found]
    prefix, suffix = max(dict.fromkeys(affixes), key=affixes.count)
    signed = texts[_matches(texts, f"[^0-9]*[{MINUS}(].*|.*-")].head(SAMPLE)
    forms = []
    for marks in (marks for marks in MARKS if decimal in ("", marks[0])):
        form = TextNumbers(*marks, prefix, suffix)
        used = (n for n in NEGATIVES if any(map(re.compile(form.pattern(n)).fullmatch, signed)))
        forms.append(replace(form, negative=next(used, form.negative)) if len(signed) else form)
    return forms


def is_ambiguous(texts: pd.Series) -> bool:
    """Whether the numbers have a mark that could be the decimal or the thousands mark."""
    short = _all_match(texts, f"{THREE_DIGITS_AFTER}|{BELOW_A_THOUSAND}")
    return bool(
        short and _matches(texts, THREE_DIGITS_AFTER).any() and len(decimal_marks(texts)) > 1
    )


def decimal_marks(texts: pd.Series) -> set[str]:
    """Those that all of the texts can be read with."""
    return {form.decimal for form in number_candidates(texts, "") if form.fits(texts).all()}


def _disambiguated(name: str, texts: pd.Series, form: TextNumbers) -> TextNumbers:
    """`form`, or its rival, where every mark is followed by three digits as in 1.234."""
    if not is_ambiguous(texts):
        return form
    ambiguous = _matches(texts, THREE_DIGITS_AFTER)
    if ambiguous.all():
        return replace(form, guessed=True)
    mark, other = ",." if form.thousands else ".,"
    # Whoever writes 7 for 7.000 would not write 1.250 for 1.25.
    if _matches(texts[ambiguous], ".*0[^0-9]*").any():
        return replace(form, decimal=other, thousands=mark, guessed=True)
    raise KindError(
        f"In {name!r}, {texts[ambiguous].iloc[0]!r} could be a fraction or thousands. Set the "
        f"column's kind to 'number:{mark}' for a fraction or 'number:{other}' for thousands."
    )


def _with_places(form: TextNumbers, texts: pd.Series) -> TextNumbers:
    sample = texts.iloc[:: len(texts) // (10 * SAMPLE) + 1]
    numbers = sample[~_matches(sample, INFINITY)]
    if numbers.empty:
        return form
    positional = numbers[~_matches(numbers, ".*[eE][-+]?[0-9].*")]
    if positional.empty:
        form, positional = replace(form, exponent="E" if "E" in numbers.iloc[0] else "e"), numbers
    fraction = f"^[^{form.decimal}]*[{form.decimal}]?([0-9]*).*$"
    places = positional.str.replace(fraction, r"\1", regex=True).str.len().min()
    return replace(form, places=int(places))


def _all_match(texts: pd.Series, pattern: str) -> bool:
    """Most columns fail at their first value, which spares a pass over the rest."""
    return all(re.fullmatch(pattern, t) for t in texts.head(1)) and bool(
        _matches(texts, pattern).all()
    )


def _matches(texts: pd.Series, pattern: str) -> np.ndarray:
    return texts.str.fullmatch(f"(?:{pattern})").to_numpy(dtype=bool, na_value=False)


def _escape(text: str) -> str:
    """Unlike `re.escape`, fit for Arrow's regular expressions too."""
    return re.sub(r"[$().]", r"[\g<0>]", text)
