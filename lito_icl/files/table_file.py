"""What every format reads a file into, and how the table is found in a grid of cells."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median_high
from typing import Any

import numpy as np
import pandas as pd

from lito_icl.table.schema import MAX_COLUMNS

HEADER_WITHIN = 100  # rows that are not empty
CHUNK_ROWS = 20_000
CONTAINERS = (bytes, dict, list, np.ndarray)
TOTAL = re.compile(r"\s*((grand |sub)?totals?|sum|summe|gesamt|totale|合计|合計):?\s*", re.I)

Line = tuple[int, Sequence[Any]]  # its number and its cells, "" where empty


@dataclass(frozen=True)
class Reading:
    """What the user says about a file. None is to go by the file."""

    target: str
    separator: str | None = None
    charset: str | None = None
    sheet: str | None = None
    header_line: int | None = None


@dataclass(frozen=True, eq=False)
class TableFile:
    """A table as typed. `rows` has the file's line numbers as index and positions as columns."""

    header: list[str]
    rows: pd.DataFrame
    style: Any  # what its format needs to write a file like it
    notes: list[str]  # how it was read, for the user
    header_line: int = 1
    charset_error: str = ""  # for other formats, which would not keep the bytes of misread text


def refuse_containers(file: TableFile) -> None:
    """For the formats that hold one plain value in a cell."""
    for name, (_, values) in zip(file.header, file.rows.items(), strict=True):
        if any(isinstance(value, CONTAINERS) for value in values.dropna().head(1)):
            raise ValueError(f"{name!r} holds lists or bytes, which only Parquet can keep.")


def find_table(lines: Iterable[Line], header_line: int | None, dtype: Any) -> TableFile:
    """The header and the rows under it, without titles above and empty rows between."""
    filled = (line for line in lines if any(map(_is_filled, line[1])))
    if header_line is not None:
        filled = (line for line in filled if line[0] >= header_line)
    top = list(itertools.islice(filled, HEADER_WITHIN))
    if len(top) < 2:
        raise ValueError("It has no rows under its header." if top else "It is empty.")
    position = 0 if header_line else _header_position([cells for _, cells in top])
    number, header = top[position]
    if len(header) > MAX_COLUMNS + 2:  # the target and the marker are not features
        raise ValueError(f"It has {len(header):,} columns; the limit is {MAX_COLUMNS:,}.")
    body = (_fitted(line, header) for line in itertools.chain(top[position + 1 :], filled))
    chunks = []
    while chunk := dict(itertools.islice(body, CHUNK_ROWS)):  # text is far smaller in a frame
        chunks.append(pd.DataFrame(list(chunk.values()), index=list(chunk), dtype=dtype))
    if not chunks:
        raise ValueError("It has no rows under its header.")
    rows = pd.concat(chunks)
    _refuse_total(rows)
    notes = [f"header on line {number}"] if position else []
    return TableFile([str(name) for name in header], rows, None, notes, number)


def _is_filled(cell: Any) -> bool:
    return bool(str(cell).strip())


def _header_position(rows: list[Sequence[Any]]) -> int:
    """The first row that is as long as the rest and mostly filled, which titles are not."""
    extents = [_extent(row) for row in rows]
    usual_extent = median_high(extents)
    usual_filled = median_high(sum(map(_is_filled, row)) for row in rows)
    for position, row in enumerate(rows):
        filled = sum(map(_is_filled, row))
        if extents[position] >= usual_extent and filled > usual_filled / 2:
            return position
        if filled > 2 and filled > usual_filled * 0.75:  # a header that lacks a name
            return position
    return 0


def _extent(cells: Sequence[Any]) -> int:
    return next((n for n in range(len(cells), 0, -1) if _is_filled(cells[n - 1])), 0)


def _fitted(line: Line, header: Sequence[Any]) -> Line:
    """The line with as many cells as the header; only unnamed, empty ones may differ."""
    number, cells = line
    if cells == header:
        raise ValueError(f"Line {number} repeats the header. Remove it.")
    if len(cells) == len(header):
        return line
    if _extent(cells) > len(header) or len(cells) < _extent(header):
        raise ValueError(
            f"Line {number}, which starts with {str(cells[0])[:40]!r}, has {len(cells)} cells but "
            f"the header has {len(header)}. Fix or remove it, or set --separator or --header-line."
        )
    return number, [*cells, *[""] * (len(header) - len(cells))][: len(header)]


def _refuse_total(rows: pd.DataFrame) -> None:
    column, cell = next(item for item in rows.iloc[-1].items() if _is_filled(item[1]))
    if TOTAL.fullmatch(str(cell)) and (rows[column] == cell).sum() == 1:
        raise ValueError(f"Line {rows.index[-1]} ({cell!r}) sums up the others. Remove it.")
