"""Telling identifiers from measurements, and finding values that no real row has."""

import itertools
import math
import re
import uuid

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from lito_icl.errors import KindError
from lito_icl.table.unmodelled import Identifier

FRESH_PREFIX = "synthetic-"
NEARLY_ALL = 0.9
ENOUGH_TO_BE_DISTINCT = 20  # fewer values may all differ by chance
EVIDENCE = 12.0  # nats against whole numbers being distinct by chance
DENSE = 0.2  # of its range that a row count still fills after rows were filtered or split off
PROSE_WORDS = 4
ROOM = 2**62  # for fresh values, where the dtype sets no end

ID_WORDS = {"id", "uuid", "guid", "mrn", "ssn"}
ID_NAMES = re.compile(r"index|key|unnamed: \d+", re.IGNORECASE)  # but not "heat index"
NUMBERED = re.compile(  # but not "platelet number"
    r"\b(account|card|case|claim|customer|employee|invoice|member|order|patient|phone|policy"
    r"|record|serial) (number|num|no|nr)$"
)
CODE_WORDS = ID_WORDS | {"code", "zip", "zipcode", "postcode"}
TIME_WORDS = {"age", "year", "month", "week", "day", "date", "hour", "time", "timestamp"}
EMAIL = r"\S+@\S+\.\S+"
SHORT_NUMBER = r"-?[0-9]{1,3}(?:\.[0-9]+)?"
# 09:35, 120/80, 5kg; then pairs such as 2h 30m and (48.85, 2.35)
MEASUREMENT = (
    r"[<>~]?[-+]?(?:[0-9]+(?:[.,:/][0-9]+){1,2} ?[^0-9@]{0,12}|[0-9]+ ?[a-z%°µ/²]{1,8})"
    rf"|\(?{SHORT_NUMBER}[^0-9.]{{1,6}}{SHORT_NUMBER}[^0-9]{{0,6}}"
)


def names_codes(name: str) -> bool:
    return words_of(name)[-1] in CODE_WORDS or _names_identifier(name)


def counts_rows(name: str, n: int, span: float, rows: int) -> bool:
    """Whether the `n` distinct whole numbers of `rows` rows number or name them."""
    if _names_identifier(name):
        return n >= max(2, NEARLY_ALL * rows)
    room = max(n, span + 1)
    if n < DENSE * room or TIME_WORDS.intersection(words_of(name)):
        return False
    # Measurements this close together would repeat, the more so the less evenly they are spread.
    evidence = n * math.log(room) - math.lgamma(room + 1) + math.lgamma(room - n + 1)
    return evidence - (rows - n) * math.log(rows) >= EVIDENCE


def names_rows(name: str, distinct: pd.Series, rows: int) -> bool:
    """Whether the `distinct` values of `rows` rows are codes, names or addresses, one for each."""
    if len(distinct) < max(2, NEARLY_ALL * rows):
        return False
    if infer_dtype(distinct) != "string":
        return is_binary(distinct) and (
            rows >= ENOUGH_TO_BE_DISTINCT or not isinstance(distinct.iloc[0], bytes)
        )
    sample = distinct.head(1000).astype(object)
    announced = _names_identifier(name) or sample.str.fullmatch(EMAIL).all()
    if announced:
        return True
    if rows < ENOUGH_TO_BE_DISTINCT or sample.str.strip().str.fullmatch(MEASUREMENT).mean() > 0.8:
        return False
    # Chinese and Japanese put no spaces between words of about two characters.
    words = sample.str.count(r"\S*[^\W\d]\S*") + sample.str.count("[\u3040-\u9fff]") / 2
    if words.median() >= PROSE_WORDS:
        raise KindError(
            f"{name!r} is free text: nearly every row has its own. Set its kind to 'text' to have "
            "it written, by the API backend or by the local backend's text encoding. Otherwise "
            "drop it, or set its kind to 'ignore' (new rows borrow real texts) or 'identifier'."
        )
    return True


def identifier(name: str, dtype: object, distinct: pd.Series) -> Identifier:
    """`distinct` has no blanks."""
    if pd.api.types.is_string_dtype(dtype) or isinstance(dtype, pd.SparseDtype):
        distinct = distinct.infer_objects()
    if is_binary(distinct):
        return _binary_identifier(name, dtype, distinct)
    if not (distinct.dtype.kind in "iuf" or pd.api.types.is_string_dtype(dtype)):
        raise ValueError(
            f"{name!r} cannot take fresh values as an identifier while its dtype is {dtype}. "
            "Drop the column or convert it to text."
        )
    if distinct.dtype.kind in "iuf":
        found = Identifier(name, dtype, _unused_numbers(distinct))
        found.check_room(1)
        return found
    texts = distinct.astype(str).str.strip()
    if len(texts) and texts.str.fullmatch("[0-9]{1,30}").all():
        prefix, digits, numbers = "", int(texts.str.len().min()), texts
    else:  # the table may be the output of an earlier run
        earlier = texts[texts.str.fullmatch(FRESH_PREFIX + "[0-9]{1,30}")]
        prefix, digits, numbers = FRESH_PREFIX, 0, earlier.str.removeprefix(FRESH_PREFIX)
    start = max(map(int, numbers.tolist()), default=0) + 1
    return Identifier(name, dtype, ((start, start + ROOM),), "text", prefix, digits)


def is_binary(distinct: pd.Series) -> bool:
    return len(distinct) > 0 and all(isinstance(value, uuid.UUID | bytes) for value in distinct)


def _binary_identifier(name: str, dtype: object, distinct: pd.Series) -> Identifier:
    raw = [getattr(value, "bytes", value) for value in distinct]
    start = max((n for n in map(int.from_bytes, raw) if n < 2**63), default=0) + 1
    holds = "uuid" if isinstance(distinct.iloc[0], uuid.UUID) else "bytes"
    return Identifier(name, dtype, ((start, start + ROOM),), holds, width=max(8, *map(len, raw)))


def _names_identifier(name: str) -> bool:
    words = words_of(name)
    has_word = {words[0], words[-1]} & ID_WORDS
    return bool(has_word or ID_NAMES.fullmatch(name) or NUMBERED.search(" ".join(words)))


def words_of(name: str) -> list[str]:
    """Of snake_case, camelCase and plain names alike."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)] or [""]


def _unused_numbers(distinct: pd.Series) -> tuple[tuple[int, int], ...]:
    """Above the real ones, and where the dtype ends too soon also between and below them."""
    dtype = np.dtype(getattr(distinct.dtype, "numpy_dtype", distinct.dtype))
    if dtype.kind == "f":
        highest = 2 ** (np.finfo(dtype).nmant + 1)
        lowest = -highest
    else:
        lowest, highest = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    values = np.sort(distinct.to_numpy(dtype))
    used = values[(values >= lowest) & (values <= highest)]
    above = int(used[-1]) + 1 if len(used) else 1
    if highest - above > 10**8:
        return ((above, highest + 1),)
    edges = [lowest - 1, *map(int, used), highest + 1]
    gaps = [(a + 1, b) for a, b in itertools.pairwise(edges) if b > a + 1]
    return tuple(reversed(gaps))[:10_000]
