"""The pictures, as matplotlib figures that leave pyplot's global state alone."""

__lazy_modules__ = ["umap"]

import io
import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from sklearn.decomposition import PCA
from umap import UMAP

from lito_icl.evaluation.comparison import NONE, REPEATED, SMOTE, THRESHOLD, WEIGHTS
from lito_icl.evaluation.fold import Rows
from lito_icl.evaluation.measures import BRIER, MEASURES
from lito_icl.extras import require
from lito_icl.sampling.report import Report
from lito_icl.table import Category, Column

REAL, FAINT, NEW, LOST = "#8b929c", "#d9dce0", "#0b62c4", "#d1603d"
BASELINE_LINES = {NONE: "-", WEIGHTS: "--", REPEATED: ":", SMOTE: "-."}
SAMPLER_COLOURS = [NEW, "#d95f02", "#1b9e77", "#9a3fb5", "#c2185b", "#8a6d00"]
MOST_BARS, BINS, MAPPED_ROWS = 10, 16, 1500


class Picture(Figure):
    """A figure that a notebook shows without pyplot."""

    def __init__(self, width: float, height: float) -> None:
        layout = ConstrainedLayoutEngine(h_pad=0.08, w_pad=0.08)
        super().__init__(figsize=(width, height), layout=layout)

    def panels(self, rows: int, columns: int, **sharing: Any) -> np.ndarray:
        panels = self.subplots(rows, columns, squeeze=False, **sharing)
        for axes in panels.flat:
            axes.spines[["top", "right"]].set_visible(False)
        return panels

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def scores(levels: pd.DataFrame, changes: pd.DataFrame, candidates: list[str]) -> Figure:
    methods = list(levels.index.unique("method"))
    figure = Picture(10, 1.6 + 0.56 * len(methods))
    top, bottom = figure.panels(2, len(MEASURES), sharey=True)
    for table, panels in ((levels, top), (changes, bottom)):
        for (method, measure), (mean, low, high) in table.iterrows():
            axes, height = panels[MEASURES.index(measure)], methods.index(method)
            colour = _colour(method, candidates)
            axes.plot([low, high], [height, height], color=colour, linewidth=2)
            axes.plot(mean, height, "o", color=colour)
    for measure, above, below in zip(MEASURES, top, bottom, strict=True):
        above.set_title(measure + (" (lower is better)" if measure == BRIER else ""), size=10)
        below.axvline(0, color="black", linewidth=0.8)
        below.set_xlabel("change from no resampling")
        below.plot(0, methods.index(NONE), "o", color=REAL)
    top[0].set_yticks(range(len(methods)), map(_plain, methods))
    top[0].set_ylim(len(methods) - 0.5, -0.5)
    return figure


def curves(precision: pd.DataFrame, candidates: list[str]) -> Figure:
    figure = Picture(10, 4)
    axes = figure.panels(1, 1)[0, 0]
    for method in precision.columns.drop(THRESHOLD):  # it moves along the first curve
        axes.plot(precision[method], **_line(method, candidates))
    axes.set(xlabel="recall (%)", ylabel="precision (%)", xlim=(0, 100), ylim=(0, 102))
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def calibration(bins: pd.DataFrame, candidates: list[str]) -> Figure:
    figure = Picture(10, 4)
    axes = figure.panels(1, 1)[0, 0]
    axes.plot([0, 100], [0, 100], color=FAINT)
    for method in bins.index.unique("method").drop(THRESHOLD):
        points = bins.loc[method].dropna()
        axes.plot(points["predicted"], points["observed"], marker=".", **_line(method, candidates))
    axes.set(xlabel="predicted (%)", ylabel="observed (%)", xlim=(0, 100), ylim=(0, 102))
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def histograms(columns: Sequence[Column], real: Rows, new: Rows, title: str, method: str) -> Figure:
    across = min(4, len(columns))
    down = math.ceil(len(columns) / across)
    figure = Picture(10, 0.5 + 2.1 * down)
    panels = figure.panels(down, across).ravel()
    for axes, column in zip(panels, columns, strict=False):
        sides = [rows.cells[column.name].to_numpy() for rows in (real, new)]
        is_constant = pd.Series(np.hstack(sides)).nunique() < 2
        is_bars = isinstance(column, Category) or column.is_code or is_constant
        (_bars if is_bars else _histogram)(axes, column, *sides)
        axes.set_title(_plain(column.name), size=10)
        axes.tick_params(labelsize=8)
    for axes in panels[len(columns) :]:
        axes.remove()
    names = [f"{len(real):,} real rows", f"{len(new):,} new rows from {_plain(method)}"]
    swatches = [panels[0].fill([], [], colour)[0] for colour in (REAL, NEW)]
    heading = f"{_plain(title)}, percent of rows"
    figure.legend(
        swatches, names, title=heading, loc="outside upper center", ncols=2, frameon=False
    )
    return figure


def row_map(real: Rows, new: Rows, classes: list[str], method: str, projection: str) -> Figure:
    real, new = real.some(MAPPED_ROWS), new.some(MAPPED_ROWS)
    # The largest class is drawn first, so that it hides no other.
    order = np.argsort(-np.bincount(real.labels, minlength=len(classes)), kind="stable")
    places = np.split(_project(np.concatenate([real.matrix, new.matrix]), projection), [len(real)])
    palette = [REAL, *SAMPLER_COLOURS, *colormaps["Set2"](range(7))]
    figure = Picture(10, 4.4)
    left, right = figure.panels(1, 2, sharex=True, sharey=True)[0]
    dots = []
    for rank, label in enumerate(order):
        style = {"color": palette[rank % len(palette)], "linewidths": 0, "rasterized": True}
        real_places, new_places = places[0][real.labels == label], places[1][new.labels == label]
        dots.append(left.scatter(*real_places.T, s=16 if rank else 9, **style))
        right.scatter(*real_places.T, s=9, zorder=0, **style | {"color": FAINT})
        right.scatter(*new_places.T, s=9, alpha=0.8, **style)
    left.set(title="Real rows", xticks=[], yticks=[], xlabel=projection.upper())
    right.set(title=f"New rows from {_plain(method)}", xlabel=projection.upper())
    names = [_plain(classes[label]) for label in order[: len(palette)]]
    figure.legend(
        dots[: len(names)], names, title="class", loc="outside right upper", frameon=False,
        markerscale=2,
    )  # fmt: skip
    return figure


def funnel(reports: dict[str, Report]) -> Figure:
    reports = {name: report for name, report in reports.items() if report.drafted}
    heights = [len(report.rejected) + 4 for report in reports.values()]
    figure = Picture(10, 0.3 + 0.36 * sum(heights))
    panels = figure.panels(len(reports), 1, height_ratios=heights).ravel()
    for axes, (name, report) in zip(panels, reports.items(), strict=True):
        steps, remaining = [("drafted", 0, report.drafted, REAL)], report.drafted
        for reason, count in [*report.rejected.most_common(), ("spare", report.spare)]:
            remaining -= count
            steps.append((reason, remaining, count, REAL if reason == "spare" else LOST))
        reasons, starts, counts, colours = zip(*steps, ("accepted", 0, remaining, NEW), strict=True)
        bars = axes.barh(range(len(counts)), counts, left=starts, color=colours)
        axes.bar_label(bars, [f"{n:,} ({n / report.drafted:.0%})" for n in counts], padding=4)
        axes.set_yticks(range(len(counts)), [_plain(reason, 40) for reason in reasons])
        axes.set(title=_plain(name), xlim=(0, 1.18 * report.drafted), xticks=[])
        axes.spines["bottom"].set_visible(False)
        axes.invert_yaxis()
    return figure


def _bars(axes: Any, column: Column, real: np.ndarray, new: np.ndarray) -> None:
    shares = [pd.Series(cells).value_counts(normalize=True, dropna=False) for cells in (real, new)]
    table = 100 * pd.concat(shares, axis="columns", keys=["real", "new"]).fillna(0)
    table = table.loc[table.sum(axis="columns").nlargest(MOST_BARS).index].sort_index()
    at = np.arange(len(table))
    axes.bar(at - 0.2, table["real"], 0.4, color=REAL)
    axes.bar(at + 0.2, table["new"], 0.4, color=NEW)
    texts = [
        _plain("missing" if t is None else t, 12) for t in column.spell(table.index.to_numpy())
    ]
    slant = {"rotation": 40, "ha": "right"} if len(texts) * max(map(len, texts)) > 24 else {}
    axes.set_xticks(at, texts, **slant)


def _histogram(axes: Any, column: Any, real: np.ndarray, new: np.ndarray) -> None:
    low, high = np.nanmin(np.hstack([real, new])), np.nanmax(np.hstack([real, new]))
    edges = np.histogram_bin_edges([low, high], BINS)
    if unit := column.precision.unit:  # else some bins would hold more possible values than others
        width = unit * math.ceil((high - low + unit) / unit / BINS)
        edges = low - unit / 2 + width * np.arange((high - low + unit / 2) // width + 2)
    for cells, style in ((real, {"color": REAL, "fill": True}), (new, {"color": NEW, "lw": 1.8})):
        axes.stairs(100 * np.histogram(cells, edges)[0] / len(cells), edges, **style)
    if column.kind == "date":
        axes.set_xticks([low, high], [text[:10] for text in column.spell(np.array([low, high]))])
    if np.isnan(real).any() or np.isnan(new).any():
        gaps = f"missing: {np.isnan(real).mean():.0%} real, {np.isnan(new).mean():.0%} new"
        axes.set_xlabel(gaps, size=8)


def _project(matrix: np.ndarray, projection: str) -> np.ndarray:
    if projection not in ("umap", "pca"):
        raise ValueError(f"projection must be 'umap' or 'pca', not {projection!r}.")
    if projection == "pca":  # the column of zeros gives a table of one column its second axis
        return PCA(2, random_state=0).fit_transform(np.pad(matrix, ((0, 0), (0, 1))))
    require("plots", "umap")
    with warnings.catch_warnings(action="ignore"):  # about TensorFlow, threads and small tables
        return UMAP(init="random", random_state=0).fit_transform(matrix)


def _line(method: str, candidates: list[str]) -> dict[str, Any]:
    return {
        "linestyle": BASELINE_LINES.get(method, "-"),
        "color": "black" if method == NONE else _colour(method, candidates),
        "linewidth": 2 if method in candidates else 1.2,
        "label": _plain(method),
    }


def _colour(method: str, candidates: list[str]) -> str:
    if method not in candidates:
        return REAL
    return SAMPLER_COLOURS[candidates.index(method) % len(SAMPLER_COLOURS)]


def _plain(text: str, most: int = 28) -> str:
    """The user's text, short enough to fit and not taken for mathematics."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return (text if len(text) <= most else text[: most - 1] + "…").replace("$", r"\$")
