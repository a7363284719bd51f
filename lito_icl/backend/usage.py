"""What a backend has spent."""

import math
from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Usage:
    """What a server may have billed. Replies from the cache count as `cached_replies` only."""

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_replies: int = 0
    cost: float = 0.0  # US dollars; NaN where the model's prices are unknown
    unconfirmed_tokens: int = 0  # of `tokens`: the most that failed requests can have used

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __str__(self) -> str:
        cost = "at unknown prices" if math.isnan(self.cost) else f"${self.cost:.4f}"
        failed = f" (up to {self.unconfirmed_tokens:,} of them for requests that failed)"
        return (
            f"{self.requests:,} requests, {self.tokens:,} tokens"
            f"{failed * bool(self.unconfirmed_tokens)}, {cost}; "
            f"{self.cached_replies:,} replies came from the cache."
        )
