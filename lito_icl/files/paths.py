"""Writing a file whole or not at all, and never over another by accident."""

import itertools
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lito_icl.storage.atomic import atomic


def check_writable(path: Path, force: bool, source: Path | None = None) -> None:
    """Refuse now what would fail, or do harm, after the work is done."""
    if path.exists():
        if not path.is_file():
            raise FileExistsError(f"{path} is not a plain file. Name a file to write.")
        if not force:
            problem = "is the input" if source and path.samefile(source) else "exists"
            raise FileExistsError(f"{path} {problem}. Choose another name, or add --force.")
        try:
            path.open("rb+").close()
        except PermissionError as error:
            raise PermissionError(
                f"Cannot write {path}: it is read-only, or open in another program."
            ) from error
    folder = path.resolve().parent
    if not folder.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {folder}.")
    if not os.access(folder, os.W_OK):
        raise PermissionError(f"Cannot write {path}: {folder} is read-only.")


@contextmanager
def writing(path: Path, force: bool, source: Path) -> Iterator[Path]:
    """A scratch file that becomes `path`, for nobody to read who cannot read `source`."""
    final, origin = path.resolve(), source.stat()
    try:
        with atomic(final, replace=force, spare=unused_path(path, "new")) as scratch:
            yield scratch.with_name(path.name)  # a link's ending gives the format, not its target's
            scratch.with_name(path.name).replace(scratch)
            made = scratch.stat()
            mode = (final.stat() if force and final.exists() else made).st_mode
            if not origin.st_mode & stat.S_IROTH:
                shared = origin.st_mode & stat.S_IRGRP and origin.st_gid == made.st_gid
                mode &= ~(stat.S_IRWXO if shared else stat.S_IRWXO | stat.S_IRWXG)
            if mode != made.st_mode:
                scratch.chmod(mode)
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
