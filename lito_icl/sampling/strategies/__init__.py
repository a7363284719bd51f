"""The ways to draft authenticated rows, written once for all backends."""

from lito_icl.sampling.strategies.base import Strategy
from lito_icl.sampling.strategies.borderline import Borderline
from lito_icl.sampling.strategies.conditional import Conditional
from lito_icl.sampling.strategies.mixed import Mixed

STRATEGIES: dict[str, type[Strategy]] = {
    "mixed": Mixed,
    "conditional": Conditional,
    "borderline": Borderline,
}
