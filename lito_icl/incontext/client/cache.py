"""Replies on disk, one private file each, so that nothing is paid for twice."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from lito_icl.incontext.messages import Reply
from lito_icl.storage.atomic import atomic, clear_unfinished


class ReplyCache:
    """Files are named by a hash of the request. Prompts are not stored."""

    def __init__(self, folder: str | Path | None) -> None:
        self.folder = Path(folder or user_cache_path("lito-icl")).expanduser() / "replies"

    def fetch(
        self, request: Any, send: Callable[[], Reply], keep: Callable[[Reply], bool]
    ) -> Reply:
        """The stored reply to `request`, or else the one from `send`, which is then stored.

        A reply that fails `keep` is neither stored nor read back.
        """
        key = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
        path = self.folder / f"{key}.reply"
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The processes of a parallel search ask the same questions at the same time.
        with FileLock(path.with_suffix(".reply-lock"), mode=0o600):
            with suppress(FileNotFoundError, ValueError, TypeError):
                if keep(reply := Reply(**json.loads(path.read_bytes()))):
                    return replace(reply, cached=True)
            if keep(reply := send()):
                with atomic(path) as scratch:
                    scratch.touch(0o600)
                    scratch.write_text(json.dumps(vars(reply)))
            return reply

    def clear(self) -> int:
        """Delete every reply, and nothing else. Returns how many there were."""
        clear_unfinished(self.folder)
        files = list(self.folder.glob("*.reply*"))
        for file in files:
            file.unlink(missing_ok=True)
        return sum(file.suffix == ".reply" for file in files)
