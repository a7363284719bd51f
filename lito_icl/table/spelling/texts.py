"""Numbers and dates that arrived as text: reading them, and writing new ones the same way."""

import unicodedata
from collections.abc import Callable

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from lito_icl.errors import KindError
from lito_icl.table.spelling.dates import LIKE_A_DATE, TextDates, date_candidates, date_form
from lito_icl.table.spelling.numbers import (
    TextNumbers,
    decimal_marks,
    is_ambiguous,
    number_candidates,
    number_form,
)

BLANKS = ["", "?", "-", "--", ".", "\u2013", "\u2014", "\\n", "<na>"]
BLANKS += ["na", "n/a", "#n/a", "n.a.", "nan", "nat", "null", "none"]
MOSTLY = 0.8  # the share of distinct values from which the others are taken for slips
ENOUGH_VALUES = 8  # fewer do no harm as a category
LIKE_A_SCALE = "[^0-9]*(?:1?[0-9]|20)[^0-9]*"  # as in 1, 2, ..., 10, "more"
SAMPLE = 2000

TextForm = TextNumbers | TextDates


def is_blank(texts: pd.Series) -> pd.Series:
    """Where a column of numbers or dates says that it has no value."""
    return texts.isna() | texts.astype(str).str.strip().str.lower().isin(BLANKS)


def text_form(name: str, texts: pd.Series, kind: str | None = None) -> TextForm | None:
    """The spelling that all of `texts` (distinct, stripped, none blank) share, if any.

    `kind` is "number", "number:" and the decimal mark, "date", or "date:" and a strftime layout.
    A few words among numbers or dates do not count. Raises a ValueError where the texts can be
    read in two ways, or are spelled in two.
    """
    kind, _, detail = (kind or "").partition(":")
    if kind == "number" and detail not in ("", ".", ","):
        raise ValueError(f"The kind of {name!r} can be 'number:.' or 'number:,', not {detail!r}.")
    # Dates first, since 20240305 is a number too.
    form: TextForm | None = None
    if kind != "number":
        form = date_form(name, texts, detail)
    if form is None and kind != "date":
        form = number_form(name, texts, detail)
    return form or _form_of_most(name, texts, kind, detail)


def kinds_by_decimal_mark(X: pd.DataFrame) -> dict[str, str]:
    """Kinds that read columns of values like 1.234 with the decimal mark of the other columns."""
    columns = {name: X[name].dropna() for name in X if infer_dtype(X[name]) == "string"}
    samples = {name: _written(texts.head(200)) for name, texts in columns.items()}
    likely = (name for name in columns if is_ambiguous(samples[name]))
    ambiguous = [name for name in likely if is_ambiguous(_written(columns[name]))]
    if not ambiguous:
        return {}
    certain = {marks.pop() for marks in map(decimal_marks, samples.values()) if len(marks) == 1}
    return dict.fromkeys(ambiguous, f"number:{certain.pop()}") if len(certain) == 1 else {}


def _written(texts: pd.Series) -> pd.Series:
    return texts[~is_blank(texts)]


def _form_of_most(name: str, texts: pd.Series, kind: str, detail: str) -> TextForm | None:
    """One "unknown" or slip of the finger must not turn measurements into identifiers."""
    sample = texts.iloc[:: len(texts) // SAMPLE + 1]
    whole_form: Callable[[str, pd.Series, str], TextForm | None]
    if kind != "date" and (forms := _number_forms_of_most(sample, detail)):
        what, whole_form = "numbers", number_form
    elif kind != "number" and (forms := _date_forms_of_most(sample, detail)) is not None:
        what, whole_form = "dates", date_form
    else:
        return None
    best = max(forms, key=lambda form: form.fits(sample).sum(), default=None)
    fits = best.fits(texts) if best else np.zeros(len(texts), bool)
    # A word or #DIV/0! is missing, but digits in another spelling are a value that would be lost.
    others = texts[~fits & texts.str.contains(r"\d") & ~texts.str.startswith("#")]
    if fits.any() and (kind or others.empty):
        return whole_form(name, texts[fits], detail)
    odd = (others if len(others) else texts).iloc[0][:60]
    if not fits.any():
        raise KindError(
            f"{name!r} holds {what} in a spelling that cannot be read, such as {odd!r}. Write them "
            "plainly (1234.5, 2024-03-05), or set the column's kind to 'category' or 'ignore'."
        )
    raise KindError(
        f"{name!r} holds {what} such as {texts[fits].iloc[0]!r}, but also {odd!r}. Spell them all "
        f"one way, or set the column's kind to '{what[:-1]}' (the others count as missing) or "
        "'category'."
    )


def _number_forms_of_most(sample: pd.Series, decimal: str) -> list[TextForm] | None:
    """The candidates, if most texts are numbers in one spelling or another."""
    forms = number_candidates(sample, decimal)
    if not forms or sample.str.fullmatch("0[0-9]+|[+][0-9]{7,}").any():  # codes
        return None
    bare = sample.str.replace("[$€£¥%]", "", regex=True).str.strip()
    usual = [TextNumbers(".", ",").fits(bare), TextNumbers(",", ".").fits(bare)]
    alike = np.any([*usual, *(form.fits(sample) for form in forms)], axis=0)
    is_scale = sample[alike].str.fullmatch(LIKE_A_SCALE).all()
    return [*forms] if _is_mostly(alike) and not is_scale else None


def _date_forms_of_most(sample: pd.Series, layout: str) -> list[TextForm] | None:
    """The candidates, perhaps none, if most texts are dates in one spelling or another."""
    forms = [form for form in date_candidates(sample, layout) if "%d" in form.layout]
    usual = sample.str.fullmatch(LIKE_A_DATE).to_numpy(bool)
    alike = np.any([usual, *(form.fits(sample) for form in forms)], axis=0)
    return [*forms] if _is_mostly(alike) else None


def _is_mostly(alike: np.ndarray) -> bool:
    return bool(alike.sum() >= ENOUGH_VALUES and alike.mean() >= MOSTLY)


def folded(text: str) -> str:
    """What is left of a name without its letter case, spacing and typography."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'").split())
