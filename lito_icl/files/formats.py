"""Which module reads and writes a file, by the end of its name."""

__lazy_modules__ = ["lito_icl.files.parquet", "lito_icl.files.workbook"]  # they need the extra

from pathlib import Path
from types import ModuleType

import lito_icl.files.delimited as delimited
import lito_icl.files.parquet as parquet
import lito_icl.files.workbook as workbook
from lito_icl.extras import require
from lito_icl.files.paths import ending

TEXT = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz")


def format_of(path: Path) -> ModuleType:
    """A module with `read`, `write` and `check`, which refuses what `write` would change."""
    if (end := ending(path).lower()) in TEXT:
        return delimited
    if end not in (".parquet", ".xlsx"):
        raise ValueError(f"The name {path} must end in one of {', '.join(TEXT)}, .parquet, .xlsx.")
    require("files", "pyarrow" if end == ".parquet" else "openpyxl")
    return parquet if end == ".parquet" else workbook
