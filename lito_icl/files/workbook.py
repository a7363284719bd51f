"""One sheet of an xlsx workbook: its values and each column's number format."""

import datetime
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from lito_icl.files.table_file import Line, Reading, TableFile, find_table

MAX_ROWS, MAX_CELL_LENGTH, EXACT_UP_TO = 1_048_575, 32_767, 10**15  # Excel's own limits
TIMES = (datetime.date, datetime.time, datetime.timedelta)


@dataclass(frozen=True)
class Sheet:
    title: str = "Sheet1"
    number_formats: dict[int, str] = field(default_factory=dict)  # by column


def read(path: Path, reading: Reading) -> TableFile:
    try:
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.filterwarnings("ignore", module="openpyxl")  # about features besides values
            sheet = _choose(openpyxl.load_workbook(file, read_only=True, data_only=True), reading)
            style = Sheet(sheet.title)
            table = find_table(_lines(sheet, style), reading.header_line, object)
    except (BadZipFile, KeyError, ParseError) as error:
        raise ValueError(f"It is not a whole xlsx workbook, or it is locked: {error}") from error
    return replace(table, style=style, notes=[f"sheet {style.title!r}", *table.notes])


def check(header: list[str], rows: pd.DataFrame, total: int) -> None:
    """Refuse what a sheet cannot hold."""
    if total > MAX_ROWS:
        raise ValueError(f"A sheet holds {MAX_ROWS:,} rows, not {total:,}. Write CSV or Parquet.")
    for name, (_, values) in zip(header, rows.items(), strict=True):
        texts = [value for value in [name, *values.tolist()] if isinstance(value, str)]
        if max(map(len, texts)) > MAX_CELL_LENGTH or ILLEGAL_CHARACTERS_RE.search("".join(texts)):
            raise ValueError(
                f"{name!r} has control characters or over {MAX_CELL_LENGTH:,} characters in a "
                "cell, which a sheet cannot hold. Write CSV or Parquet."
            )


def write(path: Path, header: list[str], rows: pd.DataFrame, source: TableFile) -> None:
    style = source.style if isinstance(source.style, Sheet) else Sheet()
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet(style.title)
    sheet.freeze_panes = "A2"
    formats = [style.number_formats.get(column) for column in range(len(header))]
    sheet.append([_cell(sheet, name, None) for name in header])
    for row in rows.astype(object).where(rows.notna(), "").itertuples(index=False):
        sheet.append([_cell(sheet, *pair) for pair in zip(row, formats, strict=True)])
    workbook.save(path)


def _choose(workbook: Any, reading: Reading) -> Any:
    sheets = {sheet.title: sheet for sheet in workbook.worksheets}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # some programs state a wrong size, which would cut the table
    if reading.sheet in sheets:
        return sheets[reading.sheet]
    used = [
        title
        for title, sheet in sheets.items()
        if sheet.sheet_state == "visible"
        and any(value is not None for row in sheet.values for value in row)
    ]
    if reading.sheet is not None or len(used) > 1:
        raise ValueError(f"Choose one of its sheets with --sheet: {', '.join(map(repr, used))}.")
    return sheets[used[0]] if used else workbook.worksheets[0]


def _lines(sheet: Any, style: Sheet) -> Iterator[Line]:
    """Rows of equal width, as far as the values reach. Number formats are noted on the way."""
    rows = []
    for row in sheet.iter_rows():
        values = {i: cell.value for i, cell in enumerate(row) if cell.value is not None}
        for i, value in values.items():
            if not isinstance(value, str) and row[i].number_format != "General":
                style.number_formats[i] = row[i].number_format
        rows.append([values.get(i, "") for i in range(max(values, default=-1) + 1)])
    width = max(map(len, rows), default=0)
    for number, cells in enumerate(rows, 1):
        yield number, cells + [""] * (width - len(cells)) if cells else cells


def _cell(sheet: Any, value: Any, number_format: str | None) -> Any:
    if isinstance(value, str) and not value:
        return None
    if not _is_held_exactly(value):
        cell = WriteOnlyCell(sheet, str(value))
        cell.data_type = "s"  # openpyxl would make a formula of text that starts with "="
        return cell
    if number_format is None:
        return value
    cell = WriteOnlyCell(sheet, value)
    cell.number_format = number_format
    return cell


def _is_held_exactly(value: Any) -> bool:
    """Whether a sheet has a type other than text for the value."""
    if isinstance(value, TIMES):
        return getattr(value, "tzinfo", None) is None and getattr(value, "year", 1900) >= 1900
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int | Decimal) and abs(value) < EXACT_UP_TO
