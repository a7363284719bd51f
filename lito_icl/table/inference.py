"""Deciding what kind of column a series is. The work is done on its distinct values."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from lito_icl.errors import KindError, warn
from lito_icl.table.columns import FEW_VALUES, LARGEST_EXACT, Category, Column, Number
from lito_icl.table.forms import Form, Numbers, factorize, typed_form
from lito_icl.table.groups import names_groups
from lito_icl.table.identifiers import NEARLY_ALL, counts_rows, identifier, names_codes, names_rows
from lito_icl.table.precision import Precision, has_rhythm, learn_precision, round_to
from lito_icl.table.spelling.dates import digit_dates
from lito_icl.table.spelling.texts import MOSTLY, folded, is_blank, text_form
from lito_icl.table.unmodelled import Borrowed, Identifier

KINDS = ("number", "date", "category", "text", "identifier", "group", "ignore")
MAX_CELL_LENGTH = 10_000
SURROGATE = re.compile("[\ud800-\udfff]")

# A modelled column comes with its cells.
Inferred = tuple[Column, np.ndarray] | tuple[Identifier | Borrowed, None]


@dataclass(frozen=True)
class _Tally:
    name: str
    values: pd.Series
    codes: np.ndarray  # for each value its position in `distinct`, or -1 if it is missing
    distinct: pd.Series
    counts: np.ndarray

    @classmethod
    def of(cls, name: str, values: pd.Series) -> "_Tally":
        try:
            codes, distinct = factorize(values)
        except (TypeError, NotImplementedError):
            raise KindError(
                f"{name!r} holds lists or other containers. Expand it into plain columns, drop "
                "it, or set its kind to 'ignore'."
            ) from None
        if getattr(values.dtype, "storage", None) != "pyarrow" and values.dtype.kind == "O":
            check_text(repr(name), distinct.tolist())
        return cls(name, values, codes, distinct, np.bincount(codes + 1)[1:])

    def blank(self, blanks: np.ndarray) -> tuple[bool, Any]:
        """Whether values are missing or among the distinct `blanks`, and the commonest way."""
        missing, written = np.flatnonzero(self.codes < 0), self.counts * blanks
        if written.max() > len(missing):
            return True, self.distinct.iloc[written.argmax()]
        return (True, self.values.iloc[missing[0]]) if len(missing) else (False, None)


def infer_column(
    name: str, values: pd.Series, kind: str | None, labels: np.ndarray | None = None
) -> Inferred:
    """`kind` is one of `KINDS` but "text" and "ignore", one with a spelling, or None."""
    if kind is not None and kind not in KINDS and not str(kind).startswith(("date:", "number:")):
        raise ValueError(f"The kind of {name!r} must be one of {KINDS}, not {kind!r}.")
    tally = _Tally.of(name, values)
    if len(tally.distinct) + (tally.codes < 0).any() == 1:
        return Borrowed(name, values.dtype, tuple(values.head(1))), None
    blanks = _blanks(name, tally.distinct)
    written = tally.distinct[~blanks] if blanks.any() else tally.distinct
    if kind is None and labels is not None:
        filled = ~np.append(blanks, True)[tally.codes]
        codes = (np.cumsum(~blanks) - 1)[tally.codes[filled]]
        kind = "group" if names_groups(name, written, codes, labels[filled]) else None
    if kind == "category":
        return _category(tally)
    if isinstance(values.dtype, pd.CategoricalDtype):
        return _from_levels(tally, kind)
    if kind in ("identifier", "group"):
        return replace(identifier(name, values.dtype, written), kind=kind), None
    form = _form(name, written, kind) if len(written) else None
    as_asked = form and not (kind and kind.startswith("date") != (form.kind == "date"))
    if form and as_asked and (found := _number(tally, form, blanks, kind)):
        return found
    if kind is not None:
        raise ValueError(
            f"{name!r} cannot be of kind {kind!r}: its values, such as "
            f"{tally.distinct.head(3).tolist()}, do not all read as one."
        )
    if names_rows(name, written, tally.counts[~blanks].sum()):
        return identifier(name, values.dtype, written), None
    _warn_of_lookalikes(name, written)
    return _category(tally)


def category(name: str, values: pd.Series) -> tuple[Category, np.ndarray]:
    return _category(_Tally.of(name, values))


def check_text(owner: str, values: Iterable[Any]) -> None:
    """Half a surrogate pair can be neither tokenised, sent nor written."""
    for value in values:
        if isinstance(value, str) and not value.isascii() and SURROGATE.search(value):
            raise ValueError(
                f"{owner} has broken text (a lone surrogate): {value[:60]!r}. Read the table "
                "again in its right encoding, or repair the text."
            )


def _warn_of_lookalikes(name: str, levels: pd.Series) -> None:
    """They stay apart, since "mm" and "Mm" may well differ."""
    plain = pd.Index([folded(str(level)) for level in levels])
    if (alike := plain.duplicated(keep=False)).any():
        warn(
            f"{name!r} has values that differ only in letter case, spaces or typography, such as "
            f"{levels[plain == plain[alike][0]].tolist()}, and each is a category of its own. "
            "Spell them alike, or set the column's kind to 'category'.",
            setting="kinds",
        )


def _from_levels(tally: _Tally, kind: str | None) -> Inferred:
    """The `category` dtype is taken at its word, unless nearly every row has its own level."""
    if kind is None and len(tally.distinct) < NEARLY_ALL * tally.counts.sum():
        return _category(tally)
    levels = tally.values.cat.categories
    cannot_hold_gaps = tally.values.hasnans and levels.dtype.kind in "biu"
    plain = tally.values.astype(object).astype(object if cannot_hold_gaps else levels.dtype)
    found = infer_column(tally.name, plain, kind)
    return found if kind or isinstance(found[0], Identifier) else _category(tally)


def _category(tally: _Tally) -> tuple[Category, np.ndarray]:
    distinct, dtype = tally.distinct, tally.values.dtype
    ordered, levels = bool(getattr(dtype, "ordered", False)), distinct.tolist()
    if ordered or distinct.dtype.kind in "biuf":
        order = distinct.argsort().to_numpy(dtype=int)
    else:
        order = np.argsort(np.array([str(level) for level in levels], dtype=object), kind="stable")
    blank = tally.blank(np.zeros(len(levels), bool))
    column = Category(tally.name, dtype, tuple(levels[i] for i in order), ordered, *blank)
    return column, np.append(np.argsort(order), np.nan)[tally.codes]


def _blanks(name: str, distinct: pd.Series) -> np.ndarray:
    """Which values would stand for a missing one, were the others numbers or dates."""
    if isinstance(distinct.dtype, pd.CategoricalDtype):
        distinct = distinct.astype(object)
    holds = infer_dtype(distinct)
    if holds == "string" and distinct.str.len().max() > MAX_CELL_LENGTH:
        raise KindError(
            f"{name!r} has a cell of over {MAX_CELL_LENGTH:,} characters. Drop the column or "
            "set its kind to 'ignore'."
        )
    if holds in ("string", "mixed", "mixed-integer"):
        return is_blank(distinct).to_numpy(dtype=bool)
    return np.zeros(len(distinct), bool)


def _form(name: str, written: pd.Series, kind: str | None) -> Form | None:
    holds = infer_dtype(written)
    if holds in ("mixed", "mixed-integer"):  # as spreadsheets give them
        is_text = np.array([isinstance(value, str) for value in written])
        typed, has_digits = written[~is_text], any(re.search(r"\d", t) for t in written[is_text])
        if len(written) > FEW_VALUES and len(typed) >= MOSTLY * len(written) and not has_digits:
            return typed_form(typed)
    elif holds != "string":
        form = typed_form(written)
        may_be_dates = isinstance(form, Numbers) and not (kind or "").startswith("number")
        return (digit_dates(written) if may_be_dates else None) or form
    elif not re.search(r"\d", "".join(written.head(100).tolist())):
        return None  # plain words need no parsing
    return text_form(name, written.astype(str).str.strip(), kind)


def _number(tally: _Tally, form: Form, blanks: np.ndarray, kind: str | None) -> Inferred | None:
    """None where the values are better off as a category or as text."""
    floats = form.to_floats(tally.distinct)
    unread = np.isnan(floats)
    if not np.isfinite(floats).any():
        return None
    column = _domain(tally, form, floats, may_close=not (kind or "").startswith("number"))
    cells = column.to_cells(floats)
    is_text = infer_dtype(tally.distinct) == "string"
    inexact = max(-column.low, column.high) >= LARGEST_EXACT - 1
    if kind is None and column.kind == "number" and column.is_whole:
        written = tally.distinct[~unread]
        if inexact and is_text and written.str.strip().str.isdigit().all():
            return None  # account numbers and the like
        span = column.high - column.low
        if _is_exact(form) and not np.isinf(floats).any():
            span = int(written.max()) - int(written.min())
        if counts_rows(tally.name, len(written), span, tally.counts[~unread].sum()):
            return identifier(tally.name, column.dtype, written), None
    if inexact and _is_exact(form) and (column.values or column.low >= column.high):
        return _category(tally)  # floats cannot tell such integers apart
    if kind is None and is_text and column.is_code and not _restores(column, cells, tally.distinct):
        return None  # versions 1.1 and 1.10; "None" beside "NA"
    if strays := [value for value in tally.distinct[unread & ~blanks] if isinstance(value, str)]:
        warn(
            f"{tally.name!r} holds {form.kind}s, so its other values, such as "
            f"{strays[:3]}, count as missing. Real rows keep them."
        )
    return column, np.append(cells, np.nan)[tally.codes]


def _domain(tally: _Tally, form: Form, floats: np.ndarray, may_close: bool) -> Number:
    """`floats` are the distinct values. A closed column allows no others."""
    finite = np.isfinite(floats)
    held = getattr(tally.distinct.dtype, "numpy_dtype", tally.distinct.dtype)
    eps = float(np.finfo(held if held.kind == "f" else float).eps)
    precision = learn_precision(floats[finite], tally.counts[finite], form.kind != "number", eps)
    values, merged = np.unique(round_to(floats[finite], precision.unit), return_inverse=True)
    counts = np.bincount(merged, tally.counts[finite])
    few = len(values) <= min(FEW_VALUES, counts.sum() / 2)
    # Where nearly every value has been seen twice, the next one would be a known one too.
    saturated = len(values) <= 1000 and (counts == 1).sum() <= counts.sum() / 200
    codes = (values % 1 == 0).all() and (
        names_codes(tally.name) or (form.kind == "number" and _recur(values, counts, precision))
    )
    closed = few or saturated or codes or has_rhythm(values, precision.unit, form.kind == "date")
    allowed = tuple(values.tolist()) if may_close and closed else None
    low, high = float(values[0]), float(values[-1])
    if may_close and not closed and form.kind == "number" and _are_clock_times(values):
        allowed = tuple(
            t for t in np.arange(low, high + 1, precision.unit).tolist() if t % 100 < 60
        )
    if _is_exact(form):
        low, high = _inwards(low, high), _inwards(high, low)
    blank = tally.blank(np.isnan(floats))
    return Number(tally.name, tally.values.dtype, form, low, high, precision, allowed, *blank)


def _recur(values: np.ndarray, counts: np.ndarray, precision: Precision) -> bool:
    """Codes recur. A measurement would hit the next number as often as its own."""
    if values[0] < 100:
        return False
    recurring, adjacent = (counts > 1).sum(), (np.diff(values) == precision.unit).sum()
    if len(f"{values[0]:.0f}") == len(f"{values[-1]:.0f}"):
        return bool(recurring >= max(10, len(values) / 10, 2.5 * adjacent))
    return not precision.grid and bool(recurring >= max(10, len(values) / 2, 10 * adjacent))


def _are_clock_times(values: np.ndarray) -> bool:
    """Such as 1745. Two in five other numbers would end in 60 to 99."""
    hours, minutes = np.divmod(values, 100)
    fit = (values >= 0) & (values <= 2400) & (minutes < 60) & (minutes % 1 == 0)
    return bool(fit.all()) and (hours > hours[0]).sum() >= 40


def _is_exact(form: Form) -> bool:
    return form == Numbers("integer")


def _inwards(end: float, other_end: float) -> float:
    """A float may overshoot the integer that it stands for, and with it the dtype."""
    return float(np.nextafter(end, other_end)) if abs(end) >= LARGEST_EXACT else end


def _restores(column: Number, cells: np.ndarray, texts: pd.Series) -> bool:
    """Whether each text comes back as it was written."""
    pairs = zip(texts, column.decode(cells), strict=True)
    return all(not isinstance(new, str) or old.strip() == new.strip() for old, new in pairs)
