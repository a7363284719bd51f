"""Writing a file or a folder whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

# Not hidden, since it holds real rows. Its lock tells a running write from a killed one.
PREFIX = "lito-unfinished-"
# Nobody else can enter. With exactly 0o700, Windows would give what is made inside an
# owner-only ACL, and that would go with it to its destination.
SCRATCH_MODE = 0o740


@contextmanager
def atomic(path: Path, replace: bool = True, spare: Path | None = None) -> Iterator[Path]:
    """Where to make a file or folder that takes the place of `path` if the block succeeds.

    If it cannot take that place it goes to `spare`, and the error says so.
    """
    clear_unfinished(path.parent)
    scratch = path.with_name(PREFIX + secrets.token_hex(8))
    with _owning(scratch):
        scratch.mkdir(SCRATCH_MODE)
        new = scratch / path.name
        yield new
        for file in filter(Path.is_file, scratch.rglob("*")):
            with file.open("rb+") as written:  # or a crash could leave it empty
                os.fsync(written.fileno())
        try:
            if path.exists() and not replace:
                raise FileExistsError("It exists")
            if new.is_dir() and path.exists():  # no system renames onto a full folder
                path.rename(f"{scratch}-{path.name}")
            new.replace(path)
        except OSError as error:
            if spare is None:
                raise
            new.rename(spare)
            raise OSError(f"{error.strerror or error}. The result is in {spare}.") from error


def clear_unfinished(folder: Path) -> None:
    """Delete what killed writes have left in `folder`."""
    for lock in folder.glob(f"{PREFIX}{'[0-9a-f]' * 16}.lock"):
        with suppress(OSError), _owning(lock.with_suffix(""), timeout=0):  # else it is in use
            pass


@contextmanager
def _owning(scratch: Path, timeout: float = -1) -> Iterator[None]:
    """Hold the lock of a scratch folder, then leave no trace of either."""
    lock = scratch.with_suffix(".lock")
    held = FileLock(lock, mode=0o600).acquire(timeout)
    try:
        yield
    finally:
        with held:
            for old in scratch.parent.glob(f"{scratch.name}-*"):
                place = old.with_name(old.name.removeprefix(f"{scratch.name}-"))
                if not place.exists():  # it was set aside for a folder that never came
                    old.rename(place)
                shutil.rmtree(old, ignore_errors=True)
            shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):
            lock.unlink()
