"""The ways to draft authenticated rows, written once for all backends."""

from lito_icl.sampling.strategies.base import CONFIDENCE_FELL, NOT_AUTHENTICATED, Drafts, Strategy
from lito_icl.sampling.strategies.borderline import Borderline
from lito_icl.sampling.strategies.conditional import Conditional
from lito_icl.sampling.strategies.mixed import Mixed, Verdicts
from lito_icl.sampling.strategies.pupil import Pupil

STRATEGIES: dict[str, type[Strategy]] = {
    "mixed": Mixed,
    "conditional": Conditional,
    "borderline": Borderline,
}

__all__ = [
    "CONFIDENCE_FELL",
    "NOT_AUTHENTICATED",
    "STRATEGIES",
    "Drafts",
    "Pupil",
    "Strategy",
    "Verdicts",
]
