"""Writing a file whole or not at all, and never over another by accident."""

import itertools
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def check_writable(path: Path, force: bool, source: Path | None = None) -> None:
    """Refuse now what would fail, or do harm, after the work is done."""
    if path.exists():
        if not path.is_file():
            raise FileExistsError(f"{path} is not a plain file. Name a file to write.")
        if not force:
            problem = "is the input" if source and path.samefile(source) else "exists"
            raise FileExistsError(f"{path} {problem}. Choose another name, or add --force.")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {folder}.")
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"Cannot write {path}: {folder} is read-only.")


@contextmanager
def atomic(path: Path, force: bool) -> Iterator[Path]:
    """A scratch file to write, which takes the place of `path` if the block succeeds."""
    final = path.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=final.parent, prefix=".lito-") as folder:
            scratch = Path(folder, path.name)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            if final.exists():
                check_writable(path, force)
                scratch.chmod(final.stat().st_mode)
            scratch.replace(final)
    except OSError as error:
        raise OSError(f"Could not write {path}: {error.strerror or error}") from error


def ending(path: Path) -> str:
    """The end of a name that gives the format, such as ".csv.gz"."""
    return "".join(path.suffixes[-2:]) if path.suffix.lower() == ".gz" else path.suffix


def unused_path(path: Path, tag: str) -> Path:
    """For out.csv, the first of out.tag.csv, out.tag2.csv, ... that does not exist."""
    stem, end = path.name.removesuffix(ending(path)), ending(path)
    paths = (path.with_name(f"{stem}.{tag}{n if n > 1 else ''}{end}") for n in itertools.count(1))
    return next(candidate for candidate in paths if not candidate.exists())
