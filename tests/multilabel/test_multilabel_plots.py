import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from lito_icl.multilabel import MLSMOTE, MLeNN, plot_label_counts, plot_tsne


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    plt.switch_backend("agg")
    carried = rng.random((60, 3)) < [0.6, 0.4, 0.15]
    yield rng.normal(size=(60, 55)), pd.DataFrame(carried, columns=["a", "b", "$x^$"])
    plt.close("all")


def points_per_kind(axes):
    return [len(kind.get_offsets()) for kind in axes.collections]


def test_bars_show_the_counts(data):
    X, Y = data
    after = MLSMOTE().fit_resample(X, Y)[1]
    figure = plot_label_counts(Y, after)
    figure.canvas.draw()
    names = [tick.get_text() for tick in figure.axes[0].get_yticklabels()]
    drawn = [bars.datavalues.tolist() for bars in figure.axes[0].containers]
    assert drawn == [Y[names].sum().tolist(), after[names].sum().tolist()]


@pytest.mark.parametrize("sampler", [MLSMOTE(), MLeNN()])
def test_maps_show_each_row_before_and_after(data, sampler):
    X, Y = data
    figure = plot_tsne(X, Y, sampler)
    figure.canvas.draw()
    after = sampler.fit_resample(X, Y)[1]
    new = sampler.provenance_.synthetic
    for name, left, right in zip(Y.columns[::-1], figure.axes[::2], figure.axes[1::2], strict=True):
        has = after[name]
        assert points_per_kind(left) == [(~Y[name]).sum(), Y[name].sum(), 0]
        assert points_per_kind(right) == [(~has).sum(), (has & ~new).sum(), (has & new).sum()]


def test_thinning_favours_the_labels_shown(data):
    X, Y = data
    figure = plot_tsne(X, Y, MLeNN(), labels=["$x^$"], max_points=30)
    count = Y["$x^$"].sum()
    assert points_per_kind(figure.axes[0]) == [30 - count, count, 0]


def test_an_unknown_label_is_refused(data):
    with pytest.raises(ValueError, match="labels must be among"):
        plot_tsne(*data, MLSMOTE(), labels=["c"])
