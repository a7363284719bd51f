"""Table files: read as they were typed, written whole or not at all."""

from lito_icl.files.dataset import MARKER, Contents, Dataset, read_contents, read_dataset
from lito_icl.files.output import Output
from lito_icl.files.paths import check_writable, unused_path, writing
from lito_icl.files.table_file import Reading

__all__ = [
    "MARKER",
    "Contents",
    "Dataset",
    "Output",
    "Reading",
    "check_writable",
    "read_contents",
    "read_dataset",
    "unused_path",
    "writing",
]
