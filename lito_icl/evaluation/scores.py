"""What every evaluation has: scores by split, their intervals and a verdict."""

from typing import Any

import numpy as np
import pandas as pd

from lito_icl.evaluation.comparison import BASELINES, NONE, Findings
from lito_icl.evaluation.measures import BRIER, MEASURES, Interval, interval
from lito_icl.evaluation.verdict import Evidence
from lito_icl.sampling.report import Report
from lito_icl.table.schema import find_name


class Scores:
    """The part of an `Evaluation` that texts and label matrices get too."""

    def __init__(
        self,
        findings: list[Findings],
        candidates: list[str],
        overlap: float,
        counts: pd.Series,
        left_out: int,
        sizes: pd.Series | None = None,
    ) -> None:
        """With a label matrix, `sizes` has all rows, and then those with a minority label."""
        first = findings[0]
        self.counts, self._overlap, self._left_out = counts, overlap, left_out
        self._rows = counts.sum() if sizes is None else sizes.max()
        tried = dict.fromkeys(method for method, _ in first.scores)
        others = [method for method in tried if method not in (*BASELINES, *candidates)]
        methods = [method for method in (*BASELINES, *candidates, *others) if method in tried]
        self.folds = stack([f.scores for f in findings], MEASURES).loc[methods]
        self._by_split = self.folds.groupby(["method", "split"]).mean()
        self.scores = means(self.folds)
        self.reports = {name: _total([f.reports[name] for f in findings]) for name in first.reports}
        guessing = [100 / found.classes_tested for found in findings]
        sizes = counts if sizes is None else sizes
        evidence = Evidence(self._by_split, guessing, overlap, sizes, candidates)
        self.outcome, self.verdict, self.best = evidence.verdict()

    def intervals(self) -> pd.DataFrame:
        """Each score's mean with its 95% interval (`low`, `high`), by method and measure."""
        intervals = self._intervals(self._by_split)
        is_brier = intervals.index.get_level_values("measure") == BRIER
        most = np.where(is_brier & (len(self.counts) > 2), 200, 100)
        return intervals.assign(low=intervals.low.clip(0), high=intervals.high.clip(upper=most))

    def differences(self, reference: str = NONE) -> pd.DataFrame:
        """Like `intervals`, for each method's score less that of `reference` on the same split."""
        reference = find_name(reference, self.scores.index, "reference")
        paired = self._by_split.sub(self._by_split.loc[reference], level="split")
        return self._intervals(paired).drop(index=reference, level="method")

    def __repr__(self) -> str:
        table = self._cells().rename_axis(None).to_string()
        return "\n\n".join([self._setting(), table, self.verdict])

    def _setting(self) -> str:
        classifiers, splits = (self.folds.index.unique(n) for n in ("classifier", "split"))
        left_out = f" ({self._left_out:,} synthetic ones left out)" if self._left_out else ""
        return (
            f"{self._rows:,} real rows{left_out}, {self.counts.min():,} in the smallest "
            f"class. Splits: {len(splits)}. Classifiers: {', '.join(map(str, classifiers))}.\n"
            "Scores in percent; in brackets, the change from no resampling ± its 95% interval."
        )

    def _cells(self) -> pd.DataFrame:
        cells = self.scores.map("{:.1f}".format)
        for at, change in self.differences().iterrows():
            reach = "" if np.isnan(change["low"]) else f" ±{change['high'] - change['mean']:.1f}"
            cells.loc[at] += f" ({change['mean']:+z.1f}{reach})"
        return cells

    def _intervals(self, by_split: pd.DataFrame) -> pd.DataFrame:
        index = pd.MultiIndex.from_product(
            [self.scores.index, MEASURES], names=["method", "measure"]
        )
        rows = [interval(by_split.loc[method, measure], self._overlap) for method, measure in index]
        return pd.DataFrame(rows, index=index, columns=Interval._fields)


def stack(by_split: list[dict[tuple[str, str], Any]], columns: Any) -> pd.DataFrame:
    rows = {(*key, split): row for split, part in enumerate(by_split) for key, row in part.items()}
    index = pd.MultiIndex.from_tuples(rows, names=["method", "classifier", "split"])
    return pd.DataFrame(list(rows.values()), index=index, columns=columns)


def means(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.groupby("method", sort=False).mean()


def _total(reports: list[Report]) -> Report:
    total = Report()
    for report in reports:
        for name, value in vars(report).items():
            setattr(total, name, getattr(total, name) + value)
    return total
