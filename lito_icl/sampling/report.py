"""The account of one run."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from lito_icl.backend import Usage

FEWEST_CONTROLS = 20  # that say anything about an authenticator


@dataclass
class Report:
    """What was asked for, drafted, rejected and accepted, and what it took.

    Every draft ends up accepted, rejected for a reason, or spare: good, but no longer needed.

    Attributes
    ----------
    asked, drafted, accepted, spare : int
        Numbers of rows.
    rejected : Counter
        Drafts, by reason.
    repaired : Counter
        Drafted cells that a relation changed, by column.
    repeats : int
        Accepted rows that copy another, because the table left no choice.
    controls, controls_right : Counter
        Real rows hidden among an API's drafts, by class, and those that it got right.
    seconds, model_seconds : float
        In all, and in the backend, training included.
    tokens, cost : int, float
        What may have been billed; the cost is in US dollars. `usage` has the details.
    """

    asked: int = 0
    drafted: int = 0
    accepted: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    repaired: Counter[str] = field(default_factory=Counter)
    repeats: int = 0
    seconds: float = 0.0
    model_seconds: float = 0.0
    usage: Usage = field(default_factory=Usage)
    lesson: list[str] = field(default_factory=list)  # how far a teacher was trusted, by class
    controls: Counter[Any] = field(default_factory=Counter)
    controls_right: Counter[Any] = field(default_factory=Counter)

    @property
    def spare(self) -> int:
        return self.drafted - self.accepted - self.rejected.total()

    @property
    def tokens(self) -> int:
        return self.usage.tokens

    @property
    def cost(self) -> float:
        return self.usage.cost

    def count_lost(self, reasons: Counter[str], absent: int) -> None:
        """Reject the drafts that an answer lacks, for the model's reasons as far as they go."""
        for reason, count in [*reasons.items(), ("unanswered", absent)]:
            self.rejected += Counter({reason: int(min(count, absent))})
            absent -= min(count, absent)

    def authenticator_guesses(self, classes: int) -> bool:
        """Whether its mean accuracy by class is within a standard error of chance, or below."""
        if self.controls.total() < FEWEST_CONTROLS or len(self.controls) < 2:
            return False
        chance, tested = 1 / classes, len(self.controls)
        accuracy = sum(self.controls_right[c] / n for c, n in self.controls.items()) / tested
        variance = sum(chance * (1 - chance) / n for n in self.controls.values()) / tested**2
        return accuracy <= chance + math.sqrt(variance)

    def describe_controls(self) -> str:
        counts = (
            f"{self.controls_right[c]:,} of {n:,} (class {c})" for c, n in self.controls.items()
        )
        return f"Hidden real rows that the authenticator got right: {', '.join(counts)}."

    def __str__(self) -> str:
        lines = [
            f"Accepted {self.accepted:,} of the {self.asked:,} rows asked for, "
            f"from {self.drafted:,} drafts, in {self.seconds:.1f} s."
        ]
        if self.rejected:
            reasons = [f"{reason} ({count:,})" for reason, count in self.rejected.most_common()]
            lines.append(f"Rejected: {', '.join(reasons)}.")
        if self.repaired:
            columns = [f"{name} ({count:,})" for name, count in self.repaired.most_common(5)]
            more = f" and {len(self.repaired) - 5:,} more" if len(self.repaired) > 5 else ""
            lines.append(f"Drafted cells changed to keep relations: {', '.join(columns)}{more}.")
        lines += self.lesson
        if self.controls:
            lines.append(self.describe_controls())
        if self.spare > 0:
            lines.append(f"Good, but no longer needed: {self.spare:,}.")
        if self.repeats:
            lines.append(f"{self.repeats:,} new rows repeat others: the table leaves no choice.")
        if self.usage.requests or self.usage.cached_replies:
            lines.append(str(self.usage))
        return "\n".join(lines)
