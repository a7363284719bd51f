"""The values that a user wants in every new row, as cells."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lito_icl.table.columns import Category, Column
from lito_icl.table.logic.formula import names_in
from lito_icl.table.schema import Schema, find_name
from lito_icl.table.validation import as_text


def fixed_cells(schema: Schema, where: Mapping[Any, Any]) -> dict[int, float]:
    """By position among the columns that a model sees."""
    if not isinstance(where, Mapping):
        raise ValueError(f"where must be a dict of a value for each column, not {where!r}.")
    sources = {derived.name: sorted(set(names_in(derived.formula))) for derived in schema.derived}
    sources |= {copy.name: [copy.source] for copy in schema.copies}
    fixed = {}
    for given, value in where.items():
        name = find_name(given, map(str, schema.header), "where")
        if name in sources:
            raise ValueError(
                f"where cannot fix {name!r}, which follows from {sources[name]}. Fix those instead."
            )
        kind, domain, _ = schema.describe().rename(index=str).loc[name]
        if name not in schema.names:
            raise ValueError(f"where cannot fix {name!r}: it is of kind {kind}, so not modelled.")
        position = schema.names.index(name)
        column = schema.columns[position]
        with np.errstate(invalid="ignore"):
            cell = _cell(column, value)
            is_held = np.isclose(column.snap(cell), cell, rtol=1e-12, atol=0, equal_nan=True)
            if not (column.contains(cell) & is_held).all():
                raise ValueError(
                    f"where gives {name!r} a value it cannot hold: {value!r} ({domain})."
                )
        fixed[position] = float(column.snap(cell)[0])
    if len(fixed) == len(schema.columns):
        raise ValueError("where fixes every column, which leaves nothing to sample.")
    return fixed


def _cell(column: Column, value: Any) -> np.ndarray:
    """The value as the table writes it, or else as plain text."""
    if not pd.api.types.is_scalar(value):
        raise ValueError(f"where needs one value for {column.name!r}, not {value!r}.")
    if pd.isna(value):
        return np.array([np.nan])
    if isinstance(column, Category):
        return (
            column.encode(pd.Series([value]))
            if value in column.levels
            else column.read([str(value)])
        )
    if isinstance(value, str) and hasattr(column.form, "fits"):
        spelled = column.form.to_floats(pd.Series([value]))
        if np.isfinite(spelled).all():
            return spelled
    return column.read([as_text(column, value) or "inf"])
