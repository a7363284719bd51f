"""CSV and TSV, plain or gzipped. Every cell is read as text, so that it can be written back."""

import codecs
import csv
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from clevercsv import Detector

from lito_icl.files.charsets import guess_charset, is_western
from lito_icl.files.paths import ending
from lito_icl.files.table_file import Line, Reading, TableFile, find_table, refuse_containers

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
SAMPLE_LINES, SAMPLE_CHARACTERS = 60, 200_000
MAX_BYTES = 2**31
# What a spreadsheet would calculate: not "-", "-5 kg", "+49 30 12" or "@ann".
FORMULA = r"\s*(?:=.|[-+@].*(?:[A-Za-z]\(|[0-9][+*^][0-9]|\|.*!)|[-+]\$?[A-Z]{1,3}\$?[0-9]+$)"


@dataclass(frozen=True)
class Dialect:
    separator: str = ","
    charset: str = "utf-8"
    line_end: str = "\n"


def read(path: Path, reading: Reading) -> TableFile:
    content = _content(path)
    charset = reading.charset or guess_charset(content)
    try:
        sample = _open(content, charset).read(SAMPLE_CHARACTERS)
        if "\0" in sample:
            line = sample.count("\n", 0, sample.index("\0")) + 1
            raise ValueError(
                f"It is not plain text: line {line} has a NUL character. Remove it or, if the file "
                "is UTF-16, set --charset utf-16-le."
            )
        separator = reading.separator or _separator(sample)
        if len(separator) != 1:
            raise ValueError(f"--separator must be one character or 'tab', not {separator!r}.")
        table = find_table(_lines(_open(content, charset), separator), reading.header_line, str)
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"It cannot be read as {charset} ({error}). Set --charset.") from error
    line_end = re.search("\r\n|\n|\r", sample)
    dialect = Dialect(separator, codecs.lookup(charset).name, line_end[0] if line_end else "\n")
    notes = [SEPARATORS.get(separator, repr(separator)), dialect.charset, *table.notes]
    charset_error = ""
    guessed = content.decode(charset) if charset == "cp1252" and not reading.charset else ""
    if word := re.search(r"[^\0-\x7f]\w{0,9}", guessed):
        notes[1] += f": set --charset if {word[0]!r} looks wrong"
        if not is_western(guessed):
            charset_error = (
                f"The input does not say what its charset is. Set --charset cp1252 if {word[0]!r} "
                "is spelled right, or else another, such as cp1250 or cp1251."
            )
    return replace(table, style=dialect, notes=notes, charset_error=charset_error)


def check(source: TableFile, total: int) -> None:
    """Refuse text that was marked as text and would now be a formula."""
    if isinstance(source.style, Dialect):
        return
    refuse_containers(source)
    for name, (_, values) in zip(source.header, source.rows.items(), strict=True):
        for text in [name, *(values.unique() if values.dtype.kind == "O" else [])]:
            if isinstance(text, str) and re.match(FORMULA, text, re.DOTALL):
                raise ValueError(
                    f"{name!r} holds the text {text[:60]!r}, which a spreadsheet would run as a "
                    "formula from a text file. Write xlsx or Parquet."
                )


def write(path: Path, header: list[str], rows: pd.DataFrame, source: TableFile) -> None:
    dialect = source.style if isinstance(source.style, Dialect) else Dialect()
    separator = "\t" if ending(path).lower().startswith(".tsv") else dialect.separator
    # All at once, since pandas spells a column's times alike, and none if all are midnight.
    rows = rows.astype({i: str for i, dtype in rows.dtypes.items() if dtype.kind in "mM"})
    charset, end = dialect.charset, dialect.line_end
    rows.to_csv(
        path, sep=separator, header=header, index=False, encoding=charset, lineterminator=end
    )


def _content(path: Path) -> bytes:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    content = io.BytesIO()
    try:
        with opener(path, "rb") as file:
            while block := file.read(2**24):
                if content.tell() + len(block) > MAX_BYTES:
                    raise ValueError(f"It holds over {MAX_BYTES:,} bytes of text. Use Parquet.")
                content.write(block)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"It is not a whole gzip file: {error}") from error
    return content.getvalue()


def _open(content: bytes, charset: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), charset, newline="")


def _separator(sample: str) -> str:
    lines = "".join(itertools.islice(io.StringIO(sample, newline=None), SAMPLE_LINES))
    dialect = Detector().detect(lines, delimiters=SEPARATORS) if lines.strip() else None
    return (dialect and dialect.delimiter) or ","


def _lines(text: io.TextIOWrapper, separator: str) -> Iterator[Line]:
    reader, number = csv.reader(text, delimiter=separator, strict=True), 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"Line {number} has a stray or unclosed quote ({error}).") from error
