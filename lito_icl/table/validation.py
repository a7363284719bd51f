"""The one place where drafted rows are checked and copies are told from new rows."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from lito_icl.table.columns import Category, Column, Number
from lito_icl.table.precision import on_grid, round_to
from lito_icl.table.schema import Table, find_name

Rule = Callable[[pd.DataFrame], Any]
COPIES_REAL, COPIES_NEW = "copies a real row", "copies a new row"


class Validator:
    """Holds drafts to the columns' domains, the table's relations and the user's own rules."""

    def __init__(
        self, table: Table, bounds: Mapping[Any, Any] | None = None, rule: Rule | None = None
    ) -> None:
        self.schema, self.rule = table.schema, rule
        self.bounds = [self._bound(name, limits) for name, limits in (bounds or {}).items()]
        self.real = set(fingerprints(table.cells).tolist())
        self.admitted: set[int] = set()
        self._real_repeats = 1 - len(self.real) / len(table.cells)

    def check(
        self, drafts: pd.DataFrame, rng: np.random.Generator, free: np.ndarray | None = None
    ) -> tuple[pd.DataFrame, Counter[str]]:
        """The valid drafts, tidied to the table's precision and relations, and the rejections.

        Only the cells under the mask `free` may change; by default all may.
        """
        cells = np.array(drafts[self.schema.names], dtype=float, order="F")
        free = np.ones(cells.shape, bool, order="F") if free is None else free
        valid, rejected = np.ones(len(cells), bool), Counter[str]()
        for reason, faulty in self._faults(cells, free, valid, rng):
            rejected[reason] += int((valid & faulty).sum())
            valid &= ~faulty
        return self.schema.cells(cells[valid], drafts.index[valid]), +rejected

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

    def is_cramped(self, wanted: int) -> bool:
        """Whether the table may simply have too few distinct rows for `wanted` more."""
        room = sum(math.log(_choices(column)) for column in self.schema.columns)
        taken = len(self.real) + len(self.admitted) + wanted
        return self._real_repeats > 0.1 or room < math.log(100 * taken)

    def _faults(
        self, cells: np.ndarray, free: np.ndarray, valid: np.ndarray, rng: np.random.Generator
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Each check in turn. `cells` is tidied on the way; the caller keeps `valid` current."""
        for i, column in enumerate(self.schema.columns):
            yield "missing value", np.isnan(cells[:, i]) & (not column.has_missing)
            reason = "unknown category" if isinstance(column, Category) else "impossible number"
            with np.errstate(invalid="ignore", over="ignore"):
                yield reason, ~column.contains(cells[:, i])
        cells[~valid] = np.nan
        for i, column in enumerate(self.schema.columns):
            if isinstance(column, Number):
                np.copyto(cells[:, i], _tidy(column, cells[:, i], rng), where=free[:, i])
        for _ in range(2):  # mending one relation can disturb another
            for relation in self.schema.relations:
                relation.mend(cells, free, rng)
                for i in relation.columns:
                    np.copyto(
                        cells[:, i], self.schema.columns[i].snap(cells[:, i]), where=free[:, i]
                    )
        for relation in self.schema.relations:
            yield "breaks the table's structure", relation.broken(cells)
        for i, low, high in self.bounds:
            yield (
                f"outside the bounds of {self.schema.names[i]}",
                (cells[:, i] < low) | (cells[:, i] > high),
            )
        if self.rule is not None and valid.any():
            broken = np.zeros(len(cells), bool)
            broken[valid] = ~_obeys(self.rule, self.schema.decode(self.schema.cells(cells[valid])))
            yield "breaks the rule", broken

    def _bound(self, name: Any, limits: Any) -> tuple[int, float, float]:
        i = self.schema.names.index(find_name(name, self.schema.names, "bounds"))
        column = self.schema.columns[i]
        if not isinstance(column, Number):
            raise ValueError(f"bounds apply to numbers and dates, but {name!r} is a category.")
        if not isinstance(limits, tuple | list) or len(limits) != 2:
            raise ValueError(f"The bounds of {name!r} must be (low, high), not {limits!r}.")
        texts = [None if limit is None else _limit_text(limit) for limit in limits]
        low, high = cells = column.read(texts)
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


def fingerprints(rows: pd.DataFrame) -> np.ndarray:
    """A 64-bit hash of each row of cells."""
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.to_numpy().T:
        # Adding zero makes -0.0 plain 0.0; NaN has many bit patterns.
        bits = np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)
        hashes = pd.util.hash_array(hashes ^ bits) + np.uint64(1)
    return hashes


def _tidy(column: Number, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Round to the column's step, and to its grid until as many lie on it as in real rows."""
    cells, grid, share = column.snap(cells), column.precision.grid, column.precision.grid_share
    if grid is None or column.values is not None:
        return cells
    counted = np.abs(cells) > 0
    off = np.flatnonzero(counted & ~on_grid(cells, grid))
    surplus = len(off) - (1 - share) * counted.sum()
    moved = off[rng.random(len(off)) * len(off) < surplus]
    cells[moved] = column.snap(round_to(cells[moved], grid))
    return cells


def _obeys(rule: Rule, candidates: pd.DataFrame) -> np.ndarray:
    verdicts = rule(candidates)
    if np.shape(verdicts) != (len(candidates),):
        raise ValueError("rule must return True or False for each row of the frame it is given.")
    return pd.array(verdicts, dtype="boolean").to_numpy(dtype=bool, na_value=False)


def _limit_text(limit: Any) -> str | None:
    if hasattr(limit, "total_seconds"):
        return str(limit.total_seconds())
    if getattr(limit, "tzinfo", None):
        return str(limit.replace(tzinfo=None))
    return None if limit in (-np.inf, np.inf) else str(limit)


def _choices(column: Column) -> float:
    if isinstance(column, Category):
        return len(column.levels) + column.has_missing
    if column.values is not None:
        return len(column.values) + column.has_missing
    return (
        (column.high - column.low) / column.precision.step + 2
        if column.precision.step
        else math.inf
    )
