"""From one classifier's scores to what to do, and the line of code that does it."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from lito_icl.classifying.learners import usual_learners
from lito_icl.evaluation.comparison import NONE, REPEATED, SMOTE, WEIGHTS, blended
from lito_icl.evaluation.measures import Interval, interval
from lito_icl.evaluation.verdict import FEWEST_ROWS, FEWEST_SPLITS, SMALL
from lito_icl.sampler import LITO

# Points that a blend with LITO's rows gains on other tables, and their spread (docs/results.md).
USUAL_GAIN, USUAL_SPREAD = 1.5, 3


class Advice(NamedTuple):
    method: str
    more_rows: float  # minority rows that would settle it: 0 if it is settled, NaN if unknown
    sentence: str
    code: str


@dataclass(frozen=True)
class Adviser:
    """Chooses between the real rows alone and a blend, which loses less than new rows alone."""

    samplers: dict[str, Any]  # by method, one that makes its rows from the whole table
    overlap: float
    rare: int  # minority rows
    grouped: bool
    kinds: Mapping[Any, str] | None

    def advise(self, classifier: Any, precision: pd.Series) -> Advice:
        """`precision` is the classifier's average precision, by method and split."""
        best = max(self.samplers, key=lambda method: precision[blended(method)].mean())
        gain = self._lead(precision, blended(best), NONE)
        reach, change = gain.high - gain.mean, f"{gain.mean:+z.1f}"
        change += "" if math.isnan(reach) else f" ±{reach:.1f}"
        is_settled = self.rare >= FEWEST_ROWS and (gain.low > 0 or gain.high < SMALL)
        blends = gain.low > 0 if is_settled else self._is_likely(best, gain)
        method = blended(best) if blends else NONE
        action = f"blend in the rows of {best}" if blends else "train on the real rows alone"
        action += ", going by other tables" * (blends and gain.mean <= 0)
        sentence = f"{'' if is_settled else 'probably '}{action}. "
        sentence += f"Here a blend changed average precision by {change}."
        more = 0 if is_settled else self._more_rows(gain, len(precision[NONE]))
        if not is_settled:
            lacking = "More splits" if math.isnan(more) else f"About {more:,.0f} more minority rows"
            sentence += f" {lacking} would settle it."
        remedies = precision.index.unique("method").intersection([WEIGHTS, REPEATED, SMOTE])
        if ahead := [rival for rival in remedies if self._lead(precision, rival, method).low > 0]:
            sentence += f" Clearly better still: {', '.join(ahead)}."
        code = self._code(classifier, self.samplers[best] if blends else "passthrough")
        return Advice(method, more, sentence, code)

    def _lead(self, precision: pd.Series, method: str, rival: str) -> Interval:
        level = 1 - 0.05 / len(self.samplers)
        return interval(precision[method] - precision[rival], self.overlap, level)

    def _is_likely(self, method: str, gain: Interval) -> bool:
        """The wider the interval, the more it goes by other tables."""
        usual = USUAL_GAIN if isinstance(self.samplers[method], LITO) else 0
        error = (gain.high - gain.mean) / 2 if gain.high > gain.mean else USUAL_SPREAD
        return gain.mean / error**2 + usual / USUAL_SPREAD**2 > 0

    def _more_rows(self, gain: Interval, splits: int) -> float:
        """An interval shrinks with the root of the rows, until it excludes zero or `SMALL`."""
        if math.isnan(gain.high) or (splits < FEWEST_SPLITS and self.rare >= FEWEST_ROWS):
            return math.nan
        margin = max(gain.mean, SMALL - gain.mean)
        needed = max(FEWEST_ROWS, self.rare * ((gain.high - gain.mean) / margin) ** 2)
        return float(f"{max(1, math.ceil(needed - self.rare)):.2g}")

    def _code(self, classifier: Any, sampler: Any) -> str:
        named = {repr(learner): name for name, learner in usual_learners().items()}
        arguments = [_spelled(named.get(repr(classifier), classifier), "classifier")]
        if (made := _spelled(sampler, "sampler")) != "LITO()":
            arguments.append(f"sampler={made}")
        if self.kinds and getattr(sampler, "kinds", None) != self.kinds:
            arguments.append(f"kinds={dict(self.kinds)}")
        return f"LITOClassifier({', '.join(arguments)}).fit(X, y{', groups=groups' * self.grouped})"


def for_whole_table(sampler: Any, counts: pd.Series, added: np.ndarray, amount: float) -> Any:
    """A sampler that adds as large a share of rows to each class as was tried."""
    settings = sampler.get_params(deep=False) if hasattr(sampler, "get_params") else {}
    if "sampling_strategy" not in settings:
        return sampler
    sampler = clone(sampler)
    if amount < 1 or callable(settings["sampling_strategy"]):
        final = (counts + added).round().astype(int).to_dict()
        is_level = min(final.values()) >= counts.max() - 1
        sampler.set_params(sampling_strategy="auto" if is_level else final)
    return sampler


def _spelled(estimator: Any, name: str) -> str:
    """Its repr in one line if that is code, and otherwise a name for the user's own object."""
    text = re.sub(r"\n\s*", " ", repr(estimator))
    return name if "..." in text or "<" in text else text
