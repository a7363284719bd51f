"""From the scores of all splits to one sentence."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from lito_icl.evaluation.comparison import NONE, REPEATED, SMOTE, THRESHOLD, WEIGHTS
from lito_icl.evaluation.measures import BALANCED, F1, PRECISION, Interval, interval

OUTCOMES = ("helped", "threshold", "too few", "no gain", "harmed")  # from best to worst
FEWEST_ROWS = 10  # outside the largest class
FEWEST_SPLITS = 5  # with fewer, an interval is wide however many rows there are
SMALL = 2  # points: a lead that is surely under this is no reason to add rows
LARGE = 5  # points: while a gain of this size is possible, nothing is settled
DECISIONS = "the mean of F1 and balanced accuracy"


class Verdict(NamedTuple):
    outcome: str
    sentence: str
    method: str


@dataclass(frozen=True)
class Evidence:
    """What the verdict rests on."""

    scores: pd.DataFrame  # the measures, by method and split
    guessing: list[float]  # by split, the most balanced accuracy that guessing gives
    overlap: float  # test rows over training rows
    counts: pd.Series  # rows by class
    candidates: list[str]

    def verdict(self) -> Verdict:
        """About the candidate that comes out best."""
        precision = self.scores[PRECISION].groupby("method").mean()
        ranked = sorted(self.candidates, key=lambda method: -precision[method])
        verdicts = [Verdict(*self._outcome(method), method) for method in ranked]
        return min(verdicts, key=lambda verdict: OUTCOMES.index(verdict.outcome))

    def _outcome(self, method: str) -> tuple[str, str]:
        rare = self.counts.sum() - self.counts.max()
        if rare < FEWEST_ROWS:
            return "too few", f"With {rare} minority rows there are too few to tell."
        if (splits := len(self.scores.loc[method])) < 2:
            return "too few", "One split is too few to tell a gain from chance."
        ranking = self._lead(method, NONE, PRECISION)
        change = f"average precision changed by {self._points(ranking)}"
        if ranking.low > 0:
            rival = self._rival(method, PRECISION)
            return "helped", f"{method} helped: {change}, which no threshold can do{rival}."
        if ranking.high < 0:
            return "harmed", f"{method} did harm: {change}, so train on the real rows alone."
        gain, lead = (self._lead(method, rival, F1, BALANCED) for rival in (NONE, THRESHOLD))
        # Macro F1 rises even when a classifier that knows nothing guesses rare classes more often.
        skill = self._interval(self.scores.loc[method, BALANCED] - self.guessing)
        if gain.low > 0 and skill.low > 0:
            if lead.low > 0:
                return "helped", (
                    f"{method} helped: it beat a tuned threshold in {DECISIONS} by "
                    f"{self._points(lead)}{self._rival(method, F1, BALANCED)}."
                )
            but = "it is not clearly ahead of a tuned threshold, which needs no new rows"
            if lead.high < SMALL:
                but = "a tuned threshold does as well without new rows"
            return "threshold", f"{method} raised {DECISIONS} by {self._points(gain)}, but {but}."
        if ranking.high >= LARGE:
            remedy = "; try more splits" if splits < FEWEST_SPLITS else ""
            return "too few", (
                f"{method} showed no clear gain, but {rare:,} minority rows in {splits} splits "
                f"are too few to tell: {change}{remedy}."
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
        return interval(values, self.overlap, self._level)

    def _points(self, change: Interval) -> str:
        return (
            f"{change.mean:+z.1f} points ({100 * self._level:.3g}% interval "
            f"{change.low:+.1f} to {change.high:+.1f})"
        )

    @property
    def _level(self) -> float:
        """The best of several candidates gets several chances to be lucky (Bonferroni)."""
        return 1 - 0.05 / len(self.candidates)
