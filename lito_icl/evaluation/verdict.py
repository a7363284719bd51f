"""From the scores of all splits to one sentence."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from lito_icl.evaluation.measures import BALANCED, F1, PRECISION, Interval, interval
from lito_icl.evaluation.trial import NONE, REPEATED, SMOTE, THRESHOLD, WEIGHTS

OUTCOMES = ("helped", "threshold", "too few", "no gain", "harmed")  # from best to worst
FEWEST_ROWS = 10  # outside the largest class
WIDE = 10  # points between the ends of an interval that says little
LEVEL = 1  # points within which two methods do as well as each other
DECISIONS = "the mean of F1 and balanced accuracy"


class Verdict(NamedTuple):
    outcome: str
    sentence: str
    method: str


@dataclass(frozen=True)
class Evidence:
    """`scores` has the measures, by method and split; `counts` has the rows by class."""

    scores: pd.DataFrame
    overlap: float
    counts: pd.Series
    candidates: list[str]

    def verdict(self) -> Verdict:
        """About the candidate that comes out best."""
        precision = self.scores[PRECISION].groupby("method").mean()
        ranked = sorted(self.candidates, key=lambda method: -precision[method])
        verdicts = [Verdict(*self._judge(method), method) for method in ranked]
        return min(verdicts, key=lambda verdict: OUTCOMES.index(verdict.outcome))

    def _judge(self, method: str) -> tuple[str, str]:
        rare = self.counts.sum() - self.counts.max()
        if rare < FEWEST_ROWS:
            return "too few", f"With {rare} minority rows there are too few to tell."
        if (splits := len(self.scores.loc[method])) < 2:
            return "too few", "One split is too few to tell a gain from chance."
        ranking = self._lead(method, NONE, PRECISION)
        change = f"average precision changed by {ranking}"
        if ranking.low > 0:
            rival = self._rival(method, PRECISION)
            return "helped", f"{method} helped: {change}, which no threshold can do{rival}."
        if ranking.high < 0:
            return "harmed", f"{method} did harm: {change}, so train on the real rows alone."
        gain, lead = (self._lead(method, rival, F1, BALANCED) for rival in (NONE, THRESHOLD))
        # Macro F1 rises even when a classifier that knows nothing guesses rare classes more often.
        skill = self._interval(self.scores.loc[method, BALANCED] - 100 / len(self.counts))
        if gain.low > 0 and skill.low > 0:
            if lead.low > 0:
                rival = self._rival(method, F1, BALANCED)
                return "helped", (
                    f"{method} helped: it beat a tuned threshold in {DECISIONS} by {lead}{rival}."
                )
            but = f"its lead over a tuned threshold, {lead}, may be chance"
            if lead.mean < LEVEL:
                but = "a tuned threshold does as well without new rows"
            return "threshold", f"{method} raised {DECISIONS} by {gain}, but {but}."
        if ranking.high - ranking.low > WIDE:
            return "too few", (
                f"{method} showed no clear gain, but {rare:,} minority rows in {splits} splits "
                f"are too few to tell: {change}."
            )
        return "no gain", f"{method} showed no clear gain: {change}."

    def _rival(self, method: str, *measures: str) -> str:
        """A clause about the best simple remedy, unless the method is clearly ahead of it."""
        means = self.scores[list(measures)].mean(axis="columns").groupby("method").mean()
        best = means.filter([WEIGHTS, REPEATED, SMOTE]).idxmax()
        if self._lead(method, best, *measures).low > 0:
            return ""
        return f", though it is not clearly ahead of {best}"

    def _lead(self, method: str, rival: str, *measures: str) -> Interval:
        differences = self.scores.loc[method] - self.scores.loc[rival]
        return self._interval(differences[list(measures)].mean(axis="columns"))

    def _interval(self, values: Any) -> Interval:
        # The best of several candidates gets several chances to be lucky.
        return interval(values, self.overlap, 1 - 0.05 / len(self.candidates))
