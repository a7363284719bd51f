"""From a user's rows to a matrix. Unlike a schema, it keeps summaries and no row's cells."""

import difflib
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer

from lito_icl.errors import warn
from lito_icl.table.columns import INVALID, Category, Number
from lito_icl.table.features import MOST_LEVELS, matrix_encoder
from lito_icl.table.forms import Dates, Form, factorize, to_datetime64, typed_form
from lito_icl.table.inference import infer_column
from lito_icl.table.schema import find_name, with_text_names
from lito_icl.table.spelling.dates import DIGIT_LAYOUTS, DigitDates, TextDates
from lito_icl.table.spelling.numbers import PLAIN
from lito_icl.table.spelling.texts import is_blank
from lito_icl.table.unmodelled import Identifier

FARTHEST = 1e6  # standard deviations; trees work in float32


@dataclass(frozen=True, eq=False)
class Encoder:
    """Columns are found by name, and may be typed or text whichever they were in training."""

    forms: dict[str, Form]  # of the numbers, dates and durations
    ranges: dict[str, tuple[float, float]]  # which stand in for infinities
    levels: dict[str, list[str]]  # of the categories: the commonest, and none that one row has
    lenient: list[str]  # columns in which the user let other spellings count as missing
    groups: list[str]  # the columns that say which rows belong together
    matrix: ColumnTransformer

    @classmethod
    def fit(cls, X: pd.DataFrame, labels: np.ndarray, kinds: Mapping[Any, str] | None) -> Self:
        X = _named(X)
        given = {find_name(name, X.columns, "kinds"): k for name, k in (kinds or {}).items()}
        forms, ranges, levels, groups = {}, {}, {}, []
        for name, values in X.items():
            if given.get(name) == "ignore":
                continue
            if given.get(name) == "text":
                raise ValueError(
                    f"LITOClassifier does not read free text. Drop {name!r}, or classify it with "
                    "lito_icl.multilabel.MultiViewClassifier."
                )
            match column := infer_column(name, values, given.get(name), labels)[0]:
                case Number():
                    forms[name], ranges[name] = _centred(column), (column.low, column.high)
                case Category():
                    counts = Counter(filter(None, map(_level, values.dropna())))
                    levels[name] = sorted(c for c, n in counts.most_common(MOST_LEVELS) if n > 1)
                case Identifier(kind="group"):
                    groups.append(name)
        if not forms and not levels:
            raise ValueError("X has nothing to model: every column is constant, ignored or an id.")
        encoder = cls(forms, ranges, levels, [], groups, matrix_encoder([*forms], [*levels]))
        encoder.matrix.fit(cells := encoder.cells(X))
        lenient = [name for name in forms if len(_with_digits(_unread(X[name], cells[name])))]
        return replace(encoder, lenient=lenient)

    @property
    def names(self) -> list[str]:
        return [*self.forms, *self.levels]

    def transform(self, X: pd.DataFrame) -> np.ndarray:
        return self.matrix.transform(self.cells(X)).clip(-FARTHEST, FARTHEST)

    def cells(self, X: pd.DataFrame) -> pd.DataFrame:
        X = _named(X)
        return pd.DataFrame({name: self.read(name, X[name]) for name in self.names})

    def check(self, X: pd.DataFrame) -> None:
        """Refuse rows that lack a column, and warn of values that would quietly be lost."""
        X = _named(X)
        if missing := [name for name in self.names if name not in X]:
            spare = [name for name in X if name not in self.names]
            alike = {name: difflib.get_close_matches(name, spare, n=1) for name in missing}
            hints = [f" Is {near[0]!r} the {name!r}?" for name, near in alike.items() if near]
            raise ValueError(
                f"The table lacks columns that the model needs: {missing[:20]}. Add or rename "
                f"them.{''.join(hints[:3])}"
            )
        for name, cells in self.cells(X).items():
            unread = _unread(X[name], cells)
            if name in self.forms and len(unread):
                _report_unread(name, self.forms[name], unread, name in self.lenient)
            elif len(unread) == len(X) >= MOST_LEVELS > len(self.levels.get(name, ())) > 0:
                warn(
                    f"{name!r} has values such as {unread.iloc[0]!r}, and none that the model "
                    f"knows, such as {self.levels[name][0]!r}. Spell them as in training."
                )

    def read(self, name: str, values: pd.Series) -> np.ndarray:
        codes, distinct = factorize(values)
        if name in self.levels:
            known: dict[str, float] = {level: at for at, level in enumerate(self.levels[name])}
            if distinct.dtype.kind in "iuf":  # codes that were read as numbers lost their zeros
                known = {re.sub("^0+(?=.)", "", level): at for level, at in known.items()} | known
            known[""] = np.nan
            cells = np.array([known.get(_level(value), INVALID) for value in distinct])
        else:
            (low, high), floats = self.ranges[name], _floats(distinct, self.forms[name])
            cells = np.nan_to_num(floats, nan=np.nan, neginf=low, posinf=high)
        return np.append(cells, np.nan)[codes]


def _named(X: pd.DataFrame) -> pd.DataFrame:
    X = with_text_names(X)
    if X.columns.has_duplicates:
        repeated = X.columns[X.columns.duplicated()].unique().tolist()
        raise ValueError(f"X has duplicate column names: {repeated}. Rename or drop them.")
    return X


def _level(value: Any) -> str:
    """One spelling, so that 1, 1.0, "1.0" and " 1" match, and True matches a file's "TRUE"."""
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    text = re.sub(r"^(-?[0-9]+)\.0$", r"\1", text)
    return text.lower() if text in ("True", "TRUE", "False", "FALSE") else text


def _centred(column: Number) -> Form:
    """The column's form. Two-digit years may come from before its first as from after its last."""
    form = column.form
    if not isinstance(form, TextDates) or "%y" not in form.layout:
        return form
    first, last = pd.DatetimeIndex(to_datetime64(np.array([column.low, column.high]))).year
    return replace(form, first_year=int(first + last + 1) // 2 - 50)


def _floats(distinct: pd.Series, form: Form) -> np.ndarray:
    """Typed values go by their type, and texts by the spelling of the training rows."""
    if isinstance(distinct.dtype, pd.CategoricalDtype):
        distinct = distinct.astype(object)
    floats = np.full(len(distinct), np.nan)
    is_text = np.zeros(len(distinct), bool)
    if distinct.dtype.kind in "OU":
        is_text[:] = [isinstance(value, str) for value in distinct]
    if is_text.any():
        floats[is_text] = _from_texts(distinct[is_text], form)
    if len(typed := distinct[~is_text]) and (own := typed_form(typed)):
        if own.kind == "number" and (layout := getattr(form, "layout", "")) in DIGIT_LAYOUTS:
            own = DigitDates(layout)
        elif isinstance(form, TextDates) and form.zone and getattr(own, "zone", None):
            own = form.clock
        if own.kind == form.kind:
            floats[~is_text] = (form if type(form) is type(own) else own).to_floats(typed)
    return floats


def _from_texts(texts: pd.Series, form: Form) -> np.ndarray:
    """A form of typed values has no spelling, so its texts are read as pandas writes them."""
    if hasattr(form, "fits"):
        return form.to_floats(texts)
    layout = getattr(form, "layout", "%Y-%m-%d %H:%M:%S")
    plain = (TextDates(layout) if form.kind == "date" else PLAIN).to_floats(texts)
    timed = texts.astype(str).where(texts.astype(str).str.contains(":"))
    if form.kind == "duration":
        typed = pd.to_timedelta(timed, errors="coerce")
    elif isinstance(form, Dates) and form.zone:
        typed = pd.to_datetime(timed, format="ISO8601", errors="coerce", utc=True)
    else:
        return plain
    return np.where(np.isnan(plain), form.to_floats(typed), plain)


def _unread(values: pd.Series, cells: pd.Series) -> pd.Series:
    unread = values[~np.isfinite(cells.to_numpy()) & values.notna().to_numpy()]
    return unread[~is_blank(unread).to_numpy(bool)] if len(unread) else unread


def _with_digits(values: pd.Series) -> list[Any]:
    return [value for value in values if re.match(r"(?!#).*\d", str(value))]  # but #DIV/0!


def _report_unread(name: str, form: Form, unread: pd.Series, lenient: bool) -> None:
    """A word is a missing value, as in training. Digits are a value that would be lost."""
    if not lenient and (lost := _with_digits(unread)):
        example = form.from_floats(np.array([1234.0 if form.kind == "number" else 1.7e9]))[0]
        raise ValueError(
            f"{name!r} has values that cannot be read as {form.kind}s, such as "
            f"{lost[0]!r}. Write them as in training, like {example}, or leave them empty."
        )
    warn(f"{name!r} holds {form.kind}s, so values such as {unread.iloc[0]!r} count as missing.")
