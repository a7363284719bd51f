"""One time limit for a whole exchange."""

import threading
from collections.abc import Callable
from concurrent.futures import Future


def within[T](seconds: float, task: Callable[[], T]) -> T:
    """A socket's timeout is for each read, so it never ends a response that drips."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(task())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future.result(seconds)
