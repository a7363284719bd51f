"""What `evaluate` returns."""

__lazy_modules__ = [
    "lito_icl.sampling.teaching.picture",
    "lito_icl.evaluation.page",
    "lito_icl.evaluation.plots",
    "matplotlib.figure",
]

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import mutual_info_score

import lito_icl.evaluation.plots as plots
from lito_icl.evaluation.advice import Advice, Adviser
from lito_icl.evaluation.comparison import THRESHOLD, Findings, blended
from lito_icl.evaluation.measures import PRECISION, RECALLS
from lito_icl.evaluation.page import render
from lito_icl.evaluation.quality import QUALITIES
from lito_icl.evaluation.scores import Scores, means, stack
from lito_icl.evaluation.suspicion import Suspicion
from lito_icl.extras import require
from lito_icl.sampling.teaching.picture import draw_lesson
from lito_icl.table.schema import find_name


class Evaluation(Scores):
    """Scores, row quality, a verdict and advice. Scores are in percent; only Brier's is better low.

    Attributes
    ----------
    verdict : str
        One sentence on the sampler that came out best.
    outcome : {"helped", "threshold", "too few", "no gain", "harmed"}
        The same, for programs.
    best : str
        That sampler's name.
    advice : DataFrame
        By classifier: the `method` to use, the `more_rows` that would settle it, and the same as
        a `sentence` and as `code`.
    scores : DataFrame
        Each method's mean macro F1, balanced accuracy, average precision and Brier score.
    folds : DataFrame
        The same by method, classifier and split.
    curves : DataFrame
        Each method's mean precision, by recall.
    calibration : DataFrame
        By method and probability of a minority class: the percent of `rows` that get it, and
        the percent of those that were `predicted` and `observed` to be of one.
    twins : DataFrame
        By method and class: the percent of training and of held-out rows with a near twin.
    quality : DataFrame
        Coverage, spillage, copies, distance and detection of each method's new rows.
    removed : DataFrame
        Traits that mark the drafts which authentication turned down in the first split.
    lessons : dict
        For each sampler with a teacher, `lesson_.effects` in the first split.
    reports : dict
        For each LITO sampler, its `Report` summed over the splits.
    counts : Series
        The real rows of each class.
    """

    def __init__(
        self,
        findings: list[Findings],
        classifiers: dict[str, Any],
        adviser: Adviser,
        counts: pd.Series,
        top: int | None,
        left_out: int,
    ) -> None:
        first, candidates, overlap = findings[0], list(adviser.samplers), adviser.overlap
        assert first.example is not None
        super().__init__(findings, candidates, overlap, counts, left_out)
        self._example, methods = first.example, self.scores.index.tolist()
        self._candidates = [*candidates, *map(blended, candidates)]
        self._top = min(counts.sum(), top or min(2 * adviser.rare, counts.sum() // 2))
        self.curves = means(stack([f.curves for f in findings], 100 * RECALLS)).loc[methods].T
        qualities = [(method, *q) for f in findings for method, q in f.quality.items()]
        self.quality = means(pd.DataFrame(qualities, columns=["method", *QUALITIES]))
        self.removed = pd.DataFrame(
            first.example.removed, columns=["method", "class", "trait", "accepted", "rejected"]
        )
        self.lessons = first.example.lessons
        self.lessons = first.example.lessons
        precision = self.folds[PRECISION]
        advice = [
            adviser.advise(c, precision.xs(n, level="classifier")) for n, c in classifiers.items()
        ]
        self.advice = pd.DataFrame(
            advice, pd.Index([*classifiers], name="classifier"), Advice._fields
        )
        self._suspicions = [(at[0], s) for found in findings for at, s in found.suspicions.items()]
        self.calibration = _calibration(self._suspicions, methods)
        self.twins = _twins(findings, counts.index)

    def review(self, top: int | None = None) -> pd.DataFrame:
        """Precision and recall if so many of the table's rows are reviewed, most suspect first.

        Any class but the largest counts as a find.
        """
        top, rows = self._top if top is None else top, self.counts.sum()
        if not 1 <= top <= rows:
            raise ValueError(f"top must be from 1 to the table's {rows:,} rows, not {top!r}.")
        each = [{"method": method} | s.review(top / rows) for method, s in self._suspicions]
        total = pd.DataFrame(each).groupby("method").sum().loc[self.scores.index]
        found = 100 * total["found"]
        return pd.DataFrame(
            {"precision": found / total["reviewed"], "recall": found / total["rare"]}
        )

    def plot_scores(self) -> Figure:
        """Each measure's mean and interval, and below it the change from no resampling."""
        return _plots().scores(self.intervals(), self.differences(), self._candidates)

    def plot_curves(self) -> Figure:
        """Precision against recall, averaged over splits, classifiers and minority classes."""
        return _plots().curves(self.curves, self._candidates)

    def plot_calibration(self) -> Figure:
        """The share of minority rows that was observed, against the share that was predicted."""
        return _plots().calibration(self.calibration, self._candidates)

    def plot_columns(
        self, method: str | None = None, label: Any = None, columns: Sequence[Any] | None = None
    ) -> Figure:
        """Histograms of a class's real and new rows in the first split.

        By default: the best sampler, the smallest class it added to, and the 12 columns that say
        most about that class.
        """
        method, schema = self._with_rows(method), self._example.schema
        new = self._example.new[method]
        added_to = self.counts.iloc[np.unique(new.labels)]
        label = added_to.idxmin() if label is None else label
        position = schema.label.texts.index(find_name(label, map(str, added_to.index), "label"))
        real = self._example.real
        names = _most_telling(real.cells, real.labels == position) if columns is None else columns
        real, new = real.of(position), new.of(position)
        found = [
            schema.columns[schema.names.index(find_name(n, schema.names, "columns"))] for n in names
        ]
        return _plots().histograms(found, real, new, f"Class {label}", method)

    def plot_map(self, method: str | None = None, projection: str = "umap") -> Figure:
        """The first split's real and new rows in two dimensions, by "umap" or the quicker "pca"."""
        method, example = self._with_rows(method), self._example
        classes = example.schema.label.texts
        return _plots().row_map(example.real, example.new[method], classes, method, projection)

    def plot_funnel(self) -> Figure:
        """What became of each LITO sampler's drafts, over all splits."""
        if not any(report.drafted for report in self.reports.values()):
            raise ValueError("There is no funnel: no LITO sampler drafted a row.")
        return _plots().funnel(self.reports)

    def to_html(self, title: str = "Did oversampling help?", projection: str = "umap") -> str:
        """A page with every table and picture, which loads nothing else."""
        figures = {"scores": self.plot_scores(), "curves": self.plot_curves()}
        figures["calibration"] = self.plot_calibration()
        if self.best in self._example.new:
            figures |= {"columns": self.plot_columns(), "map": self.plot_map(None, projection)}
        if any(report.drafted for report in self.reports.values()):
            figures["funnel"] = self.plot_funnel()
        figures |= {f"lesson {name}": draw_lesson(found) for name, found in self.lessons.items()}
        return render(self, title, self._setting(), self._cells(), self._reviewed(), figures)

    def __repr__(self) -> str:
        parts = [
            self._setting(),
            self._cells().rename_axis(None).to_string(),
            self._reviewed().rename_axis(None).to_string(),
        ]
        if len(self.quality):
            quality = self.quality.rename_axis(index=None, columns="New rows")
            parts.append(quality.to_string(float_format="{:.1f}".format, na_rep="-"))
        if len(twins := self.twins[self.twins.index.isin(self._candidates, "method")]):
            shown = twins.rename_axis(index=[None, None], columns="Percent with a near twin")
            parts.append(shown.to_string(float_format="{:.0f}".format, na_rep="-"))
        advice = [f"{name}: {a.sentence}\n    {a.code}" for name, a in self.advice.iterrows()]
        return "\n\n".join([*parts, self.verdict, "\n".join(["What to do", *advice])])

    def _reviewed(self) -> pd.DataFrame:
        bins = self.calibration.fillna(0)
        totals = (
            bins[["predicted", "observed"]].mul(bins["rows"], axis="index").groupby("method").sum()
        )
        table = self.review().add_suffix(f" in the top {self._top:,}")
        table["minority rows predicted / observed"] = totals["predicted"] / totals["observed"]
        return table.drop(index=THRESHOLD).map("{:.1f}".format)

    def _with_rows(self, method: str | None) -> str:
        method = find_name(method or self.best, self.scores.index, "method")
        if method not in self._example.new:
            raise ValueError(f"{method!r} added no rows to draw.")
        return method


def _plots() -> ModuleType:
    require("plots", "matplotlib")
    return plots


def _most_telling(cells: pd.DataFrame, in_class: np.ndarray, most: int = 12) -> list[str]:
    """In the table's order."""
    bins = (8 * cells.rank(pct=True)).round().fillna(-1).astype(int)
    information = bins.apply(lambda column: mutual_info_score(in_class, column))
    return list(cells.columns.intersection(information.nlargest(most).index, sort=False))


def _calibration(suspicions: list[tuple[str, Suspicion]], methods: list[str]) -> pd.DataFrame:
    sums = {m: sum(s.bins for method, s in suspicions if method == m) for m in methods}
    bins = pd.concat(sums, names=["method"])
    table = 100 * bins.div(bins["rows"], axis="index")
    return table.assign(rows=100 * bins["rows"] / bins["rows"].groupby("method").transform("sum"))


def _twins(findings: list[Findings], classes: pd.Index) -> pd.DataFrame:
    methods = list(dict.fromkeys(method for found in findings for method in found.twins))
    sums = [sum(found.twins.get(method, 0) for found in findings) for method in methods]
    having, tried = np.array(sums).reshape(-1, 2, 2).T
    index = pd.MultiIndex.from_product([methods, classes], names=["method", "class"])
    shares = 100 * having / np.where(tried, tried, np.nan)
    return pd.DataFrame(shares.T, index, ["training rows", "held-out rows"])
