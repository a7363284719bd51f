"""The account of one run."""

from collections import Counter
from dataclasses import dataclass, field

from lito_icl.backend import Usage


@dataclass
class Report:
    """What was asked for, drafted, rejected and accepted, and what it took.

    Every draft ends up accepted, rejected for a reason, or spare: good, but no longer needed.
    """

    asked: int = 0
    drafted: int = 0
    accepted: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    repaired: Counter[str] = field(default_factory=Counter)  # drafted cells, by column
    repeats: int = 0  # accepted rows that copy another, because the table left no choice
    seconds: float = 0.0
    model_seconds: float = 0.0  # the part spent in the backend, training included
    usage: Usage = field(default_factory=Usage)

    @property
    def spare(self) -> int:
        return self.drafted - self.accepted - self.rejected.total()

    @property
    def tokens(self) -> int:
        return self.usage.tokens

    @property
    def cost(self) -> float:
        return self.usage.cost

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
        if self.spare > 0:
            lines.append(f"Good, but no longer needed: {self.spare:,}.")
        if self.repeats:
            lines.append(f"{self.repeats:,} new rows repeat others: the table leaves no choice.")
        if self.usage.requests or self.usage.cached_replies:
            lines.append(str(self.usage))
        return "\n".join(lines)
