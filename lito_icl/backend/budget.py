"""The count of tokens that the caps hold: one for a whole call, however many models it fits."""

import json
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from filelock import FileLock

from lito_icl.errors import BackendError

POLL_SECONDS = 0.02
_current: ContextVar["Budget | None"] = ContextVar("budget", default=None)


class Budget:
    """Backends that state the same cap share it.

    A request reserves the most it can use before it is sent, so a cap holds in flight too.
    """

    def __init__(self, file: Path | None = None) -> None:
        self._file, self._lock = file, threading.Lock()
        self._counts, self._expected = Counter[str](), Counter[int]()

    def expect(self, *estimates: Any) -> None:
        """Refuse jobs that together are estimated above their cap."""
        for estimate in estimates:
            self._expected[estimate.max_total_tokens] += estimate.tokens
        for cap, tokens in self._expected.items():
            if tokens > cap:
                raise BackendError(
                    f"This would take about {tokens:,} tokens in all. That is over "
                    f"max_total_tokens={cap:,}, so nothing is sent. Raise the cap or ask for less."
                )

    def reserve(self, cap: int, tokens: int) -> None:
        while True:
            with self._tally() as counts:
                spent, reserved = counts[f"spent {cap}"], counts[f"reserved {cap}"]
                if spent + reserved + tokens <= cap:
                    counts[f"reserved {cap}"] += tokens
                    return
            if spent + tokens > cap:
                raise BackendError(
                    f"Stopped at {spent:,} tokens: another request could pass "
                    f"max_total_tokens={cap:,}. Raise it and run again; cached replies "
                    "are not paid for twice."
                )
            time.sleep(POLL_SECONDS)

    def settle(self, cap: int, reserved: int, spent: int) -> None:
        with self._tally() as counts:
            counts.update({f"reserved {cap}": -reserved, f"spent {cap}": spent})

    @contextmanager
    def _tally(self) -> Iterator[Counter[str]]:
        with self._lock:
            if self._file is None:
                yield self._counts
            elif not self._file.parent.exists():
                raise BackendError("max_total_tokens cannot hold across machines. Use only one.")
            else:
                with FileLock(self._file.with_suffix(".lock")):
                    counts = Counter(json.loads(self._file.read_bytes()))
                    yield counts
                    self._file.write_text(json.dumps(counts))


def current_budget() -> Budget:
    return _current.get() or Budget()


@contextmanager
def one_budget(budget: Budget | None = None) -> Iterator[None]:
    """The models that are fitted inside draw on one budget for good. The outermost one counts."""
    token = _current.set(budget or current_budget())
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def budget_file() -> Iterator[Path]:
    """A budget that tasks in other processes can draw on, through `run_on_budget`."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        file = Path(folder, "tokens.json")
        file.write_text("{}")
        yield file


def run_on_budget[T](file: Path, task: Callable[..., T], *arguments: Any) -> T:
    with one_budget(Budget(file)):
        return task(*arguments)
