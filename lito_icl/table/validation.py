"""The one place where drafted rows are checked and copies are told from new rows."""

import datetime
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from lito_icl.table.columns import Category, Column, Number, fingerprints
from lito_icl.table.logic.relations import Determines
from lito_icl.table.logic.repair import repair_drafts
from lito_icl.table.precision import on_grid, round_to
from lito_icl.table.schema import Table, find_name

Rule = Callable[[pd.DataFrame], Any]
BREAKS_RULE, BREAKS_STRUCTURE = "breaks the rule", "breaks the table's structure"
BREAKS_FORMULA = "a formula gives an impossible number"
COPIES_REAL, COPIES_NEW = "copies a real row", "copies a new row"
CONTRADICTS = "copies a real row of another class"


class Checked(NamedTuple):
    rows: pd.DataFrame  # the valid drafts, tidied to the table's precision and relations
    rejected: Counter[str]  # drafts by reason
    repaired: Counter[str]  # cells of the valid drafts that a relation changed, by column


class Validator:
    """Holds drafts to the columns' domains, the table's relations and the user's own rules."""

    def __init__(
        self, table: Table, bounds: Mapping[Any, Any] | None = None, rule: Rule | None = None
    ) -> None:
        self.schema, self.rule = table.schema, rule
        self.bounds = [self._bound(name, limits) for name, limits in (bounds or {}).items()]
        self._real_features = self.schema.coordinates.expand(table.cells.to_numpy())
        self._fingerprints, self._labels = fingerprints(table.cells), table.labels
        self.real = set(self._fingerprints.tolist())
        self.admitted: set[int] = set()
        self._real_repeats = 1 - len(self.real) / len(table.cells)

    def check(
        self, drafts: pd.DataFrame, rng: np.random.Generator, free: np.ndarray | None = None
    ) -> Checked:
        """Only the cells under the mask `free` may change; by default all may."""
        if drafts.columns.tolist() != self.schema.names:
            drafts = drafts[self.schema.names]
        cells = np.array(drafts.to_numpy(dtype=float), order="F")
        free = np.ones(cells.shape, bool, order="F") if free is None else free
        valid, rejected = np.ones(len(cells), bool), Counter[str]()
        names = list(self.schema.coordinates.positions)
        changed = np.zeros((len(cells), len(names)), bool)
        for reason, faulty in self._faults(cells, free, valid, changed, rng):
            if count := np.count_nonzero(valid & faulty):
                rejected[reason] += int(count)
                valid &= ~faulty
        repaired = Counter(dict(zip(names, changed[valid].sum(0).tolist(), strict=True)))
        return Checked(self.schema.cells(cells[valid], drafts.index[valid]), rejected, +repaired)

    def admit(
        self, rows: pd.DataFrame, most: int, repeats: bool = False
    ) -> tuple[list[int], Counter[str]]:
        """The positions of up to `most` rows to keep, and the copies met on the way.

        Copies are kept too if `repeats`. Kept rows are remembered.
        """
        kept: list[int] = []
        copies = Counter[str]()
        for position, fingerprint in enumerate(fingerprints(rows).tolist()):
            if len(kept) == most:
                break
            if fingerprint in self.real or fingerprint in self.admitted:
                copies[COPIES_REAL if fingerprint in self.real else COPIES_NEW] += 1
                if not repeats:
                    continue
            self.admitted.add(fingerprint)
            kept.append(position)
        return kept, copies

    def contradicts(self, rows: pd.DataFrame, label: int) -> np.ndarray:
        """A mask of the rows that are known to have another class.

        That is known only in a table whose equal rows all agree on whether they are of this one.
        """
        own = self._labels == label
        others = self._fingerprints[~own]
        is_decided = not np.isin(self._fingerprints[own], others).any()
        return np.isin(fingerprints(rows), others) & is_decided

    def out_of_bounds(self, rows: pd.DataFrame) -> np.ndarray:
        """A mask of the cells that put a row outside the user's bounds."""
        coordinates, mask = self.schema.coordinates, np.zeros(rows.shape, bool)
        for i, low, high in self.bounds:
            values = coordinates.expand(rows.to_numpy())[:, i]
            mask[np.ix_((values < low) | (values > high), coordinates.sources(i))] = True
        return mask

    def has_few_distinct_rows(self, wanted: int) -> bool:
        """Whether the table may simply have too few distinct rows for `wanted` more."""
        fixed = {i for r in self.schema.relations if isinstance(r, Determines) for i in r.then}
        owned = zip(self.schema.coordinates.owners, self.schema.columns, strict=True)
        room = sum(math.log(_choices(column)) for i, column in owned if i not in fixed)
        taken = len(self.real) + len(self.admitted) + wanted
        return self._real_repeats > 0.1 or room < math.log(100 * taken)

    def _faults(
        self,
        cells: np.ndarray,
        free: np.ndarray,
        valid: np.ndarray,
        changed: np.ndarray,
        rng: np.random.Generator,
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Each check in turn. `cells` is tidied on the way; the caller keeps `valid` current."""
        columns = self.schema.columns
        complete = [not column.has_missing for column in columns]
        yield "missing value", (np.isnan(cells) & complete).any(axis=1)
        with np.errstate(invalid="ignore", over="ignore"):
            known = [column.contains(cells[:, i]) for i, column in enumerate(columns)]
        for column, possible in zip(columns, known, strict=True):
            yield (
                "unknown category" if isinstance(column, Category) else "impossible number",
                ~possible,
            )
        cells[~valid] = np.nan
        for i, column in enumerate(columns):
            if isinstance(column, Number):
                _tidy(column, cells[:, i], free[:, i], rng)
        coordinates, broken = self.schema.coordinates, np.zeros(len(cells), bool)
        features = np.full(changed.shape, np.nan, order="F")
        cells[valid], features[valid], changed[valid], broken[valid] = repair_drafts(
            coordinates, self.schema.relations, cells[valid], free[valid], self._real_features, rng
        )
        yield BREAKS_STRUCTURE, broken
        for derived in self.schema.derived:
            own = features[:, coordinates.positions[derived.name]]
            yield BREAKS_FORMULA, ~derived.column.contains(own)
        for i, low, high in self.bounds:
            outside = (features[:, i] < low) | (features[:, i] > high)
            yield f"outside the bounds of {self.schema.features[i].name}", outside
        if self.rule is not None and valid.any():
            broken = np.zeros(len(cells), bool)
            broken[valid] = ~obeys(self.rule, self.schema.decode(self.schema.cells(cells[valid])))
            yield BREAKS_RULE, broken

    def _bound(self, name: Any, limits: Any) -> tuple[int, float, float]:
        found = find_name(name, map(str, self.schema.header), "bounds")
        i = self.schema.coordinates.positions.get(found)
        if i is None or not isinstance(column := self.schema.features[i], Number):
            kind, domain, _ = self.schema.describe().rename(index=str).loc[found]
            raise ValueError(
                f"bounds apply to numbers and dates, but {name!r} is of kind {kind} ({domain})."
            )
        if not isinstance(limits, tuple | list) or len(limits) != 2:
            raise ValueError(f"The bounds of {name!r} must be (low, high), not {limits!r}.")
        low, high = cells = column.read([as_text(column, limit) for limit in limits])
        if np.isinf(cells).any():
            raise ValueError(
                f"The bounds of {name!r} must each be a {column.kind} or None: {limits!r}."
            )
        if low > high or low > column.high or high < column.low:
            least, most = column.spell(np.array([column.low, column.high]))
            raise ValueError(
                f"The bounds {limits!r} leave {name!r} no value: it runs from {least} to {most}."
            )
        return i, low, high


def _tidy(column: Number, cells: np.ndarray, free: np.ndarray, rng: np.random.Generator) -> None:
    """Round to the column's unit, and to its grid until as many lie on it as in real rows."""
    np.copyto(cells, column.snap(cells), where=free)
    grid, share = column.precision.grid, column.precision.grid_share
    if grid is None:
        return
    counted = free & (np.abs(cells) > 0)
    off = np.flatnonzero(counted & ~on_grid(cells, grid))
    surplus = int(len(off) - (1 - share) * np.count_nonzero(counted) + rng.random())
    if surplus > 0:
        rounded = column.snap(round_to(cells[off], grid))
        # 41.27 can become 41.3, but 0.03 should not become 0.
        least_changed = np.argsort(np.abs(rounded / cells[off] - 1))[:surplus]
        cells[off[least_changed]] = rounded[least_changed]


def obeys(rule: Rule, candidates: pd.DataFrame) -> np.ndarray:
    rows, verdicts = len(candidates), rule(candidates)
    if isinstance(verdicts, pd.Series):
        verdicts = verdicts.sort_index()  # the rule may have sorted or grouped the rows
    if np.shape(verdicts) != (rows,) or infer_dtype(verdicts) not in ("boolean", "empty"):
        raise ValueError("rule must return True or False for each row of the frame it is given.")
    return pd.array(verdicts, dtype="boolean").to_numpy(dtype=bool, na_value=False)


def as_text(column: Number, limit: Any) -> str | None:
    """A value that a user gave, as `Number.read` takes it."""
    if limit is None or (isinstance(limit, float) and math.isinf(limit)):
        return None
    if isinstance(limit, datetime.timedelta | np.timedelta64):
        return str(pd.Timedelta(limit).total_seconds())
    if getattr(limit, "tzinfo", None):
        zone = getattr(column.form, "zone", None) or datetime.UTC
        return str(limit.astimezone(zone).replace(tzinfo=None))
    return str(limit)


def _choices(column: Column) -> float:
    if isinstance(column, Category):
        return len(column.levels) + column.has_missing
    if column.values is not None:
        return len(column.values) + column.has_missing
    unit = column.precision.unit
    return (column.high - column.low) / unit + 2 if unit else math.inf
