"""Which module reads and writes a file, by the end of its name."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from lito_icl.extras import require
from lito_icl.files.paths import ending

FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz"], "delimited"),
    ".parquet": "parquet",
    ".xlsx": "workbook",
}
LIBRARIES = {"parquet": "pyarrow", "workbook": "openpyxl"}


def format_of(path: Path) -> ModuleType:
    """A module with `read`, `write` and `check`, which refuses what `write` would change."""
    name = FORMATS.get(ending(path).lower())
    if name is None:
        raise ValueError(f"The name {path} must end in one of {', '.join(FORMATS)}.")
    if name in LIBRARIES:
        require("files", LIBRARIES[name])
    return import_module(f"lito_icl.files.{name}")
