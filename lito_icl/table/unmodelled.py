"""Columns that no model sees, and how new rows are given values for them."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

FRESH_PREFIX = "synthetic-"


@dataclass(frozen=True, eq=False)
class Identifier:
    """New rows are numbered on from the real ones, in ranges that no real row uses."""

    name: str
    dtype: Any
    free: tuple[tuple[int, int], ...]  # start and stop
    template: str | None = None  # spells the number, where the column is text

    def fill(self, n: int, issued: int) -> pd.Series:
        numbers = list(itertools.islice(self._numbers(issued), n))
        if len(numbers) < n:
            raise ValueError(
                f"The identifier {self.name!r} has too few unused values left in {self.dtype} "
                f"for {issued + n} new rows. Drop the column or give it a wider dtype."
            )
        values = numbers if self.template is None else [self.template.format(i) for i in numbers]
        return pd.Series(values, dtype=self.dtype)

    def _numbers(self, skipped: int) -> Iterator[int]:
        for start, stop in self.free:
            yield from range(start + skipped, stop)
            skipped = max(0, skipped - (stop - start))


@dataclass(frozen=True, eq=False)
class Borrowed:
    """A constant or ignored column. New rows borrow real values, whatever their class."""

    name: str
    dtype: Any
    values: tuple[Any, ...]

    def fill(self, n: int, issued: int) -> pd.Series:
        positions = np.random.default_rng(issued).integers(len(self.values), size=n)
        return pd.Series(self.values, dtype=self.dtype).take(positions).reset_index(drop=True)


def identifier(name: str, values: pd.Series) -> Identifier:
    present = values.dropna()
    if isinstance(values.dtype, pd.CategoricalDtype):
        raise ValueError(
            f"{name!r} is an identifier held as a category, so it cannot take fresh values. "
            "Drop the column, convert it to text, or set its kind to 'category'."
        )
    if pd.api.types.infer_dtype(present) in ("integer", "floating"):
        return Identifier(name, values.dtype, _unused_numbers(present))
    texts = present.astype(str).str.strip()
    texts = texts[texts != ""]
    if len(texts) and texts.str.fullmatch("[0-9]{1,30}").all():
        start, template = max(map(int, texts)) + 1, f"{{:0{texts.str.len().min()}d}}"
    else:  # the table may be the output of an earlier run
        earlier = texts[texts.str.fullmatch(re.escape(FRESH_PREFIX) + "[0-9]{1,30}")]
        start = max(map(int, earlier.str.removeprefix(FRESH_PREFIX)), default=0) + 1
        template = FRESH_PREFIX + "{}"
    return Identifier(name, values.dtype, ((start, start + 2**62),), template)


def _unused_numbers(present: pd.Series) -> tuple[tuple[int, int], ...]:
    dtype = np.dtype(getattr(present.dtype, "numpy_dtype", present.dtype))
    used = sorted(map(int, present[np.isfinite(present.astype(float))].tolist()))
    if dtype.kind == "f":
        highest = 2 ** (np.finfo(dtype).nmant + 1)
        lowest = -highest
    else:
        limits = np.iinfo(dtype if dtype.kind in "iu" else np.int64)
        lowest, highest = int(limits.min), int(limits.max)
    above = (used[-1] + 1, highest + 1)
    if highest - used[-1] > 10**8:
        return (above,)
    edges = [lowest - 1, *used]
    gaps = [(a + 1, min(b, highest + 1)) for a, b in itertools.pairwise(edges)]
    return tuple((start, stop) for start, stop in [above, *reversed(gaps)] if stop > start)
