"""What a backend has spent."""

from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Usage:
    """What was sent to a server. Replies from the cache count as `cached_replies` only."""

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_replies: int = 0
    cost: float = 0.0  # US dollars; NaN where the model's prices are unknown

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))
