"""One sheet of an xlsx workbook: its values and each column's number format."""

import datetime
import io
import itertools
import math
import re
import tempfile
import warnings
import zlib
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree.ElementTree import ParseError
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import openpyxl
import pandas as pd
from openpyxl.cell import ReadOnlyCell, WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from lito_icl.files.table_file import (
    HEADER_WITHIN,
    Reading,
    TableFile,
    find_table,
    refuse_containers,
)
from lito_icl.table.schema import find_name
from lito_icl.table.spelling.texts import folded

MAX_ROWS, MAX_CELL_LENGTH, EXACT_UP_TO = 1_048_575, 32_767, 10**15  # Excel's own limits
TIMES = (datetime.date, datetime.time, datetime.timedelta)
# XML reads a bare carriage return as a line feed, and openpyxl does not escape it. This character,
# which XML forbids, holds its place until the escape can be put in.
RETURN = "\uffff"
FORBIDDEN = re.compile(f"{ILLEGAL_CHARACTERS_RE.pattern}|[\ufffe\uffff]")


@dataclass(frozen=True)
class Sheet:
    title: str = "Sheet1"
    number_formats: dict[int, str] = field(default_factory=dict)  # by column


def read(path: Path, reading: Reading) -> TableFile:
    try:
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.filterwarnings("ignore", module="openpyxl")  # about features besides values
            sheet = _choose(_sheets(file, formulas=False), reading)
            rows, formats, valueless = _scan(sheet)
            if valueless:
                _refuse_formulas(_sheets(file, formulas=True)[sheet.title], valueless)
    except (BadZipFile, KeyError, ParseError, zlib.error) as error:
        raise ValueError(f"It is not a whole xlsx workbook, or it is locked: {error}") from error
    width = max(map(len, rows), default=0)
    lines = ((n, row + [""] * (width - len(row))) for n, row in enumerate(rows, 1) if row)
    table = find_table(lines, reading.header_line, object)
    notes = [f"sheet {sheet.title!r}", *table.notes]
    days = table.rows.apply(_as_days)
    return replace(table, rows=days, style=Sheet(sheet.title, formats), notes=notes)


def check(source: TableFile, total: int) -> None:
    """Refuse what a sheet cannot hold."""
    if source.charset_error:
        raise ValueError(source.charset_error)
    refuse_containers(source)
    if total > MAX_ROWS:
        raise ValueError(f"A sheet holds {MAX_ROWS:,} rows, not {total:,}. Write CSV or Parquet.")
    for name, (_, values) in zip(source.header, source.rows.items(), strict=True):
        texts = [value for value in [name, *values.tolist()] if isinstance(value, str)]
        if max(map(len, texts)) > MAX_CELL_LENGTH or FORBIDDEN.search("".join(texts)):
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
    # openpyxl collects the rows in a temporary file, which a killed run must not leave elsewhere.
    usual, tempfile.tempdir = tempfile.tempdir, str(path.parent)
    try:
        sheet.append([_cell(sheet, name, None) for name in header])
    finally:
        tempfile.tempdir = usual
    # A float32 0.1 is 0.1, not the 0.10000000149 that widening makes of it.
    short = [i for i, dtype in rows.dtypes.items() if dtype in ("float16", "float32")]
    rows = rows.astype(dict.fromkeys(short, str)).astype(dict.fromkeys(short, float))
    for row in rows.astype(object).where(rows.notna(), "").itertuples(index=False):
        sheet.append([_cell(sheet, *pair) for pair in zip(row, formats, strict=True)])
    workbook.save(packed := io.BytesIO())
    with ZipFile(packed) as parts, ZipFile(path, "w", ZIP_DEFLATED) as final:
        for name in parts.namelist():
            final.writestr(name, parts.read(name).replace(RETURN.encode(), b"&#13;"))


def _sheets(file: BinaryIO, formulas: bool) -> dict[str, Any]:
    workbook = openpyxl.load_workbook(file, read_only=True, data_only=not formulas)
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some programs state a wrong size, which would cut the table
    return {sheet.title: sheet for sheet in workbook.worksheets}


def _choose(sheets: dict[str, Any], reading: Reading) -> Any:
    """The sheet that the user named, or the only one that names the target."""
    if reading.sheet is not None:
        return sheets[find_name(reading.sheet, sheets, "--sheet")]
    visible = [sheet for sheet in sheets.values() if sheet.sheet_state == "visible"]
    found = [sheet for sheet in visible if _names(sheet, reading.target)] or visible
    if len(found) != 1:
        raise ValueError(
            f"Not exactly one sheet has a column {reading.target!r}. Check its name, or choose "
            f"with --sheet: {', '.join(map(repr, sheets))}."
        )
    return found[0]


def _names(sheet: Any, column: str) -> bool:
    top = sheet.iter_rows(max_row=HEADER_WITHIN, values_only=True)
    return any(folded(str(value)) == folded(column) for row in top for value in row)


def _scan(sheet: Any) -> tuple[list[list[Any]], dict[int, str], set[str]]:
    """The rows as far as they have values, the number formats, and cells stored with no value."""
    rows, formats, valueless = [], {}, set()
    for row in sheet.iter_rows():
        values = {}
        for column, cell in enumerate(row):
            if cell.value is not None:
                values[column] = cell.value
                if cell.data_type in "nd" and cell.number_format != "General":
                    formats[column] = cell.number_format
            elif isinstance(cell, ReadOnlyCell) and cell.data_type == "n":
                valueless.add(cell.coordinate)
        rows.append([values.get(column, "") for column in range(max(values, default=-1) + 1)])
    return rows, formats, valueless


def _as_days(values: pd.Series) -> pd.Series:
    """A sheet stores a date as its midnight."""
    moments = {value for value in values if isinstance(value, datetime.datetime)}
    if not moments or any(moment.time() != datetime.time() for moment in moments):
        return values
    return values.map(lambda value: value.date() if value in moments else value)


def _refuse_formulas(sheet: Any, valueless: set[str]) -> None:
    for cell in itertools.chain.from_iterable(sheet.iter_rows()):
        if cell.data_type == "f" and cell.coordinate in valueless:
            raise ValueError(
                f"The formula in {cell.coordinate} was never calculated. Open the workbook in a "
                "spreadsheet program and save it again."
            )


def _cell(sheet: Any, value: Any, number_format: str | None) -> Any:
    if isinstance(value, str) and not value:
        return None
    if not _is_held_exactly(value):
        cell = WriteOnlyCell(sheet, str(value).replace("\r", RETURN))
        cell.data_type = "s"  # openpyxl would make a formula of text that starts with "="
        return cell
    if isinstance(value, float) and float(f"{value:.16g}") != value:
        cell = WriteOnlyCell(sheet, repr(float(value)))  # openpyxl would write 16 digits of 17
        cell.data_type = "n"
    elif number_format is None:
        return value
    else:
        cell = WriteOnlyCell(sheet, value)
    cell.number_format = number_format or "General"
    return cell


def _is_held_exactly(value: Any) -> bool:
    """Whether a sheet has a type other than text for the value."""
    if isinstance(value, TIMES):
        extras = ("nanosecond", "nanoseconds", "tzinfo")
        micro = getattr(value, "microsecond", 0) or getattr(value, "microseconds", 0)
        has_more = micro % 1000 or any(getattr(value, extra, None) for extra in extras)
        return not has_more and getattr(value, "year", 1900) >= 1900
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, Decimal) and Decimal(f"{value:.15g}") != value:
        return False
    return isinstance(value, int | Decimal) and -EXACT_UP_TO < value < EXACT_UP_TO
