"""Stated effects as numbers for each row."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from lito_icl.backend.teaching import Effect
from lito_icl.table import Number, Schema
from lito_icl.table.forms import Form
from lito_icl.table.logic.formula import DAY, compute, names_in


def contributions(effects: Sequence[Effect], schema: Schema, cells: pd.DataFrame) -> np.ndarray:
    """[rows, effects], with NaN where the teacher said nothing of a row's value."""
    numbers = {c.name: c for c in schema.features if isinstance(c, Number)}
    names = schema.coordinates.positions
    features = dict(zip(names, schema.coordinates.expand(cells.to_numpy()).T, strict=True))
    return np.column_stack([contribution(effect, numbers, features) for effect in effects])


def contribution(
    effect: Effect, numbers: Mapping[str, Number | Form], features: dict[str, np.ndarray]
) -> np.ndarray:
    if isinstance(term := effect.term, str):
        values, is_curve = features[term], term in numbers
    else:
        # As the teacher is told: dates count in days, and durations in seconds.
        units = {name: DAY if numbers[name].kind == "date" else 1 for name in names_in(term)}
        values, is_curve = compute(term, {n: features[n] / unit for n, unit in units.items()}), True
    points = pd.Series(effect.log_odds, pd.Index(effect.values, float))
    stated, known = points.reindex(values).to_numpy(), points[points.index.notna()]
    if not is_curve or known.empty:
        return stated
    return np.where(np.isnan(values), stated, np.interp(values, known.index, known))
