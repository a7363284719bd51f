"""A schema's values as JSON and arrays, and back. Only the types listed here can be built.

JSON's own scalars stand for themselves. Everything else is a list: a tag, then its parts.
"""

__lazy_modules__ = ["pyarrow"]

import dataclasses
import datetime as dt
import math
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa

from lito_icl.backend import Job, Usage
from lito_icl.backend.teaching import Effect, Teaching
from lito_icl.table import columns, forms, inputs, native, offsets, precision, schema, unmodelled
from lito_icl.table.logic import calendars, coordinates, date_parts, regions, relations
from lito_icl.table.spelling import dates, numbers


class UnsavableError(ValueError):
    """A value of a type that the format does not hold."""


def encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """`value` as JSON. Arrays of numbers are put into `arrays` and referred to by name."""
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float and math.isfinite(value):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        name = f"table.{len(arrays)}"
        arrays[name] = value
        return ["array", name]
    for tag, kind in _KINDS.items():
        if isinstance(value, kind.type):
            return [tag, *(encode(part, arrays) for part in kind.split(value))]
    raise UnsavableError(f"{repr(value)[:60]} is a {type(value).__name__}, which cannot be saved.")


def decode(data: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if not isinstance(data, list):
        return data
    tag, *parts = data
    if tag == "array":
        return arrays[parts[0]]
    return _KINDS[tag].build(*(decode(part, arrays) for part in parts))


class Kind(NamedTuple):
    type: Any
    split: Callable[[Any], Iterable[Any]]
    build: Callable[..., Any]


def _by_text(type_: Any) -> Kind:
    return Kind(type_, lambda value: [str(value)], type_)


def _by_attributes(type_: Any, names: str, build: Callable[..., Any] | None = None) -> Kind:
    return Kind(type_, lambda value: [getattr(value, n) for n in names.split()], build or type_)


def _by_fields(type_: Any, **renamed: str) -> Kind:
    """`renamed` has the stored name of each field that has since been given another."""
    stored = {renamed.get(f.name, f.name): f.name for f in dataclasses.fields(type_)}
    return Kind(
        type_,
        lambda value: [{key: getattr(value, name) for key, name in stored.items()}],
        lambda parts: type_(**{stored[key]: part for key, part in parts.items()}),
    )


def _timestamp(instant: np.datetime64, zone: Any) -> pd.Timestamp:
    return pd.Timestamp(instant).tz_localize("UTC").tz_convert(zone)


def _zone_name(zone: dt.tzinfo) -> list[Any]:
    """Any other library's zone, as pandas names it, or its fixed offset."""
    if (offset := zone.utcoffset(None)) is not None:
        return [dt.timezone(offset)]
    if name := getattr(zone, "zone", None):
        return [name]
    if name := repr(zone).partition("zoneinfo/")[2].removesuffix("')"):  # dateutil shows its file
        return [f"dateutil/{name}"]
    raise UnsavableError(f"The time zone {zone!r} has no name, so it cannot be saved.")


def _arrow_bytes(dtype: pd.ArrowDtype) -> list[bytes]:
    return [pa.schema([("", dtype.pyarrow_dtype)]).serialize().to_pybytes()]


def _arrow_dtype(serialized: bytes) -> pd.ArrowDtype:
    return pd.ArrowDtype(pa.ipc.read_schema(pa.py_buffer(serialized)).types[0])


def _index_parts(index: pd.Index) -> list[Any]:
    is_plain = isinstance(index.dtype, np.dtype)
    return [index.to_numpy() if is_plain else index.tolist(), index.dtype, index.name]


def _items(array: np.ndarray) -> list[Any]:
    return [array.dtype, *(array.astype(np.int64) if array.dtype.kind in "mM" else array).tolist()]


def _array(dtype: np.dtype, *items: Any) -> np.ndarray:
    return np.fromiter(items, dtype, len(items))


def _random_state(*state: Any) -> np.random.RandomState:
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator


_CLOCK = "hour minute second microsecond tzinfo fold"

# The tags, and the names of dataclass fields, are the format: they outlive any renaming.
# A subclass comes before its parent.
_KINDS = {
    "numpy scalar": Kind(np.generic, lambda v: _items(np.array([v])), lambda *p: _array(*p)[0]),
    "float": _by_text(float),
    "tuple": Kind(tuple, iter, lambda *items: items),
    "list": Kind(list, iter, lambda *items: list(items)),
    "dict": Kind(Mapping, lambda mapping: mapping.items(), lambda *pairs: dict(pairs)),
    "bytes": Kind(bytes, lambda value: [value.hex()], bytes.fromhex),
    "decimal": _by_text(Decimal),
    "uuid": _by_text(UUID),
    "path": _by_text(Path),
    "NA": _by_attributes(type(pd.NA), "", lambda: pd.NA),
    "NaT": _by_attributes(type(pd.NaT), "", lambda: pd.NaT),
    "timestamp": _by_attributes(pd.Timestamp, "asm8 tz", _timestamp),
    "duration": _by_attributes(pd.Timedelta, "asm8"),
    "period": _by_attributes(
        pd.Period, "ordinal freqstr", lambda n, f: pd.Period(ordinal=n, freq=f)
    ),
    "interval": _by_attributes(pd.Interval, "left right closed"),
    "datetime": _by_attributes(
        dt.datetime, f"year month day {_CLOCK}", lambda *p: dt.datetime(*p[:-1]).replace(fold=p[-1])
    ),
    "date": _by_attributes(dt.date, "year month day"),
    "time": _by_attributes(dt.time, _CLOCK, lambda *p: dt.time(*p[:-1]).replace(fold=p[-1])),
    "timedelta": _by_attributes(dt.timedelta, "days seconds microseconds"),
    "zone": _by_attributes(ZoneInfo, "key"),
    "offset": Kind(dt.timezone, lambda zone: [zone.utcoffset(None)], dt.timezone),
    "named zone": Kind(dt.tzinfo, _zone_name, lambda name: pd.DatetimeTZDtype(tz=name).tz),
    "numpy dtype": _by_attributes(np.dtype, "str"),
    "category dtype": _by_attributes(pd.CategoricalDtype, "categories ordered"),
    "zoned dtype": _by_attributes(pd.DatetimeTZDtype, "unit tz"),
    "string dtype": _by_attributes(pd.StringDtype, "storage na_value"),
    "sparse dtype": _by_attributes(pd.SparseDtype, "subtype fill_value"),
    "arrow dtype": Kind(pd.ArrowDtype, _arrow_bytes, _arrow_dtype),
    "pandas dtype": Kind(
        pd.api.extensions.ExtensionDtype, lambda dtype: [str(dtype)], pd.api.types.pandas_dtype
    ),
    "items": Kind(np.ndarray, _items, _array),
    "range": _by_attributes(
        pd.RangeIndex, "start stop step name", lambda *p: pd.RangeIndex(*p[:-1], name=p[-1])
    ),
    "index": Kind(
        pd.Index,
        _index_parts,
        lambda values, dtype, name: pd.Index(values, dtype, name=name, tupleize_cols=False),
    ),
    "cells": Kind(
        pd.DataFrame,
        lambda cells: [cells.to_numpy().T, cells.columns],
        lambda values, names: pd.DataFrame(values.T, columns=names, copy=False),
    ),
    "random state": Kind(np.random.RandomState, lambda rng: rng.get_state(), _random_state),
    "Job": Kind(  # the rest of it follows from the sampler's settings
        Job,
        lambda job: [{"wanted": job.wanted, "seed": job.seed}],
        lambda parts: Job(parts["wanted"], parts["seed"]),
    ),
    "Schema": _by_fields(schema.Schema, features="columns"),
    "Teaching": _by_fields(Teaching),
    "Effect": _by_fields(Effect),
    "Usage": Kind(Usage, lambda _: [], Usage),  # what was paid is not paid again
    "Table": _by_fields(schema.Table),
    "Containers": _by_fields(inputs.Containers),
    "Native": _by_fields(native.Native),
    "Category": _by_fields(columns.Category),
    "Number": _by_fields(columns.Number),
    "Precision": _by_fields(precision.Precision, unit="step"),
    "Numbers": _by_fields(forms.Numbers),
    "Dates": _by_fields(forms.Dates),
    "Durations": _by_fields(forms.Durations),
    "TextNumbers": _by_fields(numbers.TextNumbers),
    "TextDates": _by_fields(dates.TextDates),
    "Identifier": _by_fields(unmodelled.Identifier),
    "Borrowed": _by_fields(unmodelled.Borrowed),
    "Text": _by_fields(unmodelled.Text),
    "Copy": _by_fields(unmodelled.Copy),
    "Fixes": _by_fields(relations.Implies),
    "Determines": _by_fields(relations.Determines),
    "OneHot": _by_fields(relations.OneHot),
    "NeverBelow": _by_fields(relations.NeverBelow),
    "Regions": _by_fields(regions.Regions),
    "Calendar": _by_fields(calendars.Calendar),
    "DatePart": _by_fields(date_parts.DatePart),
    "Derived": _by_fields(coordinates.Derived),
    "Offsets": _by_fields(offsets.Offsets),
    "DigitDates": _by_fields(dates.DigitDates),
}
