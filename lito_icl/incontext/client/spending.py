"""The cap on a run's tokens."""

import threading

from lito_icl.errors import BackendError


class TokenCap:
    """A request reserves the most it can use before it is sent, so the cap holds in flight too."""

    def __init__(self, limit: int) -> None:
        self._limit, self._spent, self._reserved = limit, 0, 0
        self._settled = threading.Condition()

    def reserve(self, tokens: int) -> None:
        with self._settled:
            self._settled.wait_for(
                lambda: not self._reserved or self._spent + self._reserved + tokens <= self._limit
            )
            if self._spent + tokens > self._limit:
                raise BackendError(
                    f"Stopped at {self._spent:,} tokens: another request could pass "
                    f"max_total_tokens={self._limit:,}. Raise it and run again; cached replies "
                    "are not paid for twice."
                )
            self._reserved += tokens

    def settle(self, reserved: int, spent: int) -> None:
        with self._settled:
            self._reserved -= reserved
            self._spent += spent
            self._settled.notify_all()
