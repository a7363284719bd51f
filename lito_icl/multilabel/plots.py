"""Pictures of a multi-label data set before and after resampling."""

__lazy_modules__ = ["matplotlib", "matplotlib.figure"]

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE
from sklearn.utils import check_random_state

from lito_icl.extras import require
from lito_icl.multilabel.inputs import check_count, check_features, check_labels
from lito_icl.multilabel.measures import label_counts

GREY, BLUE, ORANGE = "#c8c8c8", "#0072b2", "#d55e00"
DEFAULT_LABELS = 6
PCA_WIDTH = 50


def plot_label_counts(Y: Any, Y_resampled: Any) -> Figure:
    """Bars of the rows per label before and after resampling, commonest label first."""
    counts = label_counts(Y, Y_resampled).sort_values("before", kind="stable")
    figure = _new_figure(7, 1 + 0.35 * len(counts))
    axes, rows = figure.subplots(), np.arange(len(counts))
    for stage, offset, colour in (("before", 0.2, GREY), ("after", -0.2, BLUE)):
        bars = axes.barh(rows + offset, counts[stage], 0.4, color=colour, label=stage)
        axes.bar_label(bars, fmt="%d", padding=2, fontsize="x-small")
    axes.set_yticks(rows, counts.index.map(str), parse_math=False)
    axes.set_xlabel("rows")
    axes.margins(x=0.08, y=0.01)
    axes.legend(loc="lower right")
    return figure


def plot_tsne(
    X: Any,
    Y: Any,
    sampler: Any,
    *,
    labels: Sequence[Any] | None = None,
    max_points: int = 2000,
    random_state: Any = 0,
) -> Figure:
    """Resample, and show each label before and after on one shared t-SNE map.

    Parameters
    ----------
    X, Y : numeric features and their 0/1 label columns
    sampler : a multi-label sampler, of which a copy is run
    labels : names or column numbers, default=the six rarest
    max_points : int, default=2000
        The most points drawn. Beyond it, up to half go to rows with the labels shown.
    random_state : int, RandomState or None, default=0
    """
    check_count("max_points", max_points)
    features, before = check_features(X), check_labels(Y)
    counts = label_counts(Y)["before"]
    names = list(counts[counts > 0].nsmallest(DEFAULT_LABELS).index if labels is None else labels)
    columns = counts.index.get_indexer(names)
    if not names or (columns < 0).any():
        raise ValueError(f"labels must be among {counts.index.tolist()}, not {labels!r}.")

    sampler = clone(sampler)
    resampled, after = sampler.fit_resample(features, before)
    new = sampler.provenance_["synthetic"].to_numpy()
    stack: Any = sparse.vstack if sparse.issparse(features) else np.vstack
    points, carried = stack([features, resampled[new]]), np.vstack([before, after[new]])[:, columns]
    real = np.arange(len(carried)) < len(before)
    remains = ~real
    remains[sampler.provenance_["source"][~new]] = True

    drawn = _thinned(carried.sum(axis=1) > 0, max_points, check_random_state(random_state))
    positions = _tsne(points[drawn], random_state)
    figure = _new_figure(7, 0.4 + 2.8 * len(names))
    grid = figure.subplots(len(names), 2, sharex=True, sharey=True, squeeze=False)
    for row, name, has_label in zip(grid, names, carried.T, strict=True):
        for axes, stage, present in zip(row, ("before", "after"), (real, remains), strict=True):
            for kind, members, colour, size in (
                ("without the label", ~has_label, GREY, 4),
                ("real", has_label & real, BLUE, 12),
                ("synthetic", has_label & ~real, ORANGE, 6),
            ):
                shown = positions[(present & members)[drawn]]
                axes.scatter(*shown.T, s=size, color=colour, linewidths=0, label=kind)
            total = (present & has_label).sum()
            axes.set_title(f"{name}, {stage}: {total} rows", parse_math=False, fontsize="medium")
            axes.set(xticks=[], yticks=[])
    figure.legend(
        handles=grid[0, 1].collections, loc="outside upper center", ncols=3, markerscale=2
    )
    return figure


def _thinned(of_interest: np.ndarray, limit: int, rng: np.random.RandomState) -> np.ndarray:
    order = rng.permutation(len(of_interest))
    wanted, others = order[of_interest[order]], order[~of_interest[order]]
    wanted = wanted[: max(limit // 2, limit - len(others))]
    return np.concatenate([wanted, others[: limit - len(wanted)]])


def _tsne(points: Any, random_state: Any) -> np.ndarray:
    if min(points.shape) > PCA_WIDTH:
        points = PCA(PCA_WIDTH, random_state=random_state).fit_transform(points)
    points = points.toarray() if sparse.issparse(points) else points
    perplexity = min(30, len(points) / 4)
    tsne = TSNE(perplexity=perplexity, max_iter=500, init="random", random_state=random_state)
    return tsne.fit_transform(points)


def _new_figure(width: float, height: float) -> Figure:
    require("plots", "matplotlib")
    return pyplot.figure(figsize=(width, height), layout="constrained")
