"""Timestamps with several UTC offsets. The offset is modelled beside them, as a category."""

import datetime
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lito_icl.table.columns import Column, Number
from lito_icl.table.forms import Dates
from lito_icl.table.spelling.dates import ZONE, TextDates


@dataclass(frozen=True, eq=False)
class Offsets:
    column: Number  # whose cells are all on one clock

    @property
    def name(self) -> str:
        return f"{self.column.name}, UTC offset"

    def read(self, values: pd.Series) -> pd.Series:
        """Each value's offset as it is written; for a blank, the one before."""
        if isinstance(self.column.form, TextDates):
            texts = values.astype(str).str.strip().str.extract(f"({ZONE})$")[0]
        else:
            texts = values.map(lambda v: v.strftime("%z") if getattr(v, "tzinfo", None) else None)
        return texts.astype(str).ffill().bfill()

    def shift(self, offset: str) -> float:
        """The seconds from the column's clock to that of `offset`."""
        zone = getattr(self.column.form, "zone", None)
        return _seconds_east(_zone(offset)) - _seconds_east(
            _zone(zone) if isinstance(zone, str) else zone
        )

    def decode(self, cells: np.ndarray, offsets: pd.Series) -> pd.Series:
        values, form = self.column.decode(cells), self.column.form
        for offset in offsets.unique():
            rows = np.flatnonzero((offsets == offset) & ~np.isnan(cells))
            if isinstance(form, TextDates):
                own = replace(form, zone=offset).from_floats(cells[rows] + self.shift(offset))
                values.iloc[rows] = own.tolist()
            else:
                values.iloc[rows] = [v.astimezone(_zone(offset)) for v in values.iloc[rows]]
        return values


def mixed_offsets(column: Column, values: pd.Series) -> Offsets | None:
    if not isinstance(column, Number) or isinstance(values.dtype, pd.CategoricalDtype):
        return None
    if isinstance(column.form, TextDates) and "%z" in column.form.layout:
        return Offsets(column) if Offsets(column).read(values).nunique() > 1 else None
    if isinstance(column.form, Dates) and column.form.zone and values.dtype == object:
        zones = {str(zone) for value in values if (zone := getattr(value, "tzinfo", None))}
        return Offsets(column) if len(zones) > 1 else None
    return None


def _zone(offset: str) -> datetime.tzinfo | None:
    return pd.Timestamp(f"2000-01-01T00:00{offset}").tzinfo


def _seconds_east(zone: datetime.tzinfo | None) -> float:
    return -pd.Timestamp(0, unit="s").tz_localize(zone).timestamp()
