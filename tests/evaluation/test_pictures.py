import base64
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tests.evaluation.cases import Oracle, clouds, patients, run


def test_scores_are_drawn_where_they_lie(result):
    dots = [line for line in result.plot_scores().axes[2].lines if line.get_marker() == "o"]
    drawn = [dot.get_xdata()[0] for dot in dots]
    np.testing.assert_allclose(drawn, result.scores["average precision"])


def test_the_area_under_a_curve_is_its_average_precision(result):
    areas = {
        line.get_label(): line.get_ydata().mean() for line in result.plot_curves().axes[0].lines
    }
    assert len(areas) == 6
    for method, area in areas.items():
        assert area == pytest.approx(result.scores.loc[method, "average precision"], abs=1.5)


def test_histograms_hold_every_row_of_the_chosen_columns(result):
    figure = result.plot_columns("SMOTE", "ill", ["age", "ward"])
    age, ward = figure.axes
    assert (age.get_title(), ward.get_title()) == ("age", "ward")
    assert [steps.get_data().values.sum() for steps in age.patches[:2]] == pytest.approx([100, 100])
    assert [t.get_text() for t in ward.get_xticklabels()] == ["east", "north", "south", "missing"]
    assert figure._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(ValueError, match="Did you mean 'age'"):
        result.plot_columns(columns=["aeg"])


def test_the_funnel_adds_up(result):
    drafted, *lost, accepted = (bar.get_width() for bar in result.plot_funnel().axes[0].patches)
    assert accepted == 400 == drafted - sum(lost)


@pytest.mark.parametrize("projection", ["pca", "umap"])
def test_the_map_keeps_distant_classes_apart(monkeypatch, projection):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # for 20 rows, compiling UMAP takes far longer
    result = run(*clouds(rare=16, common=20, width=3, shift=20), Oracle(20))
    real_panel, new_panel = result.plot_map(None, projection).axes
    common, rare = (dots.get_offsets() for dots in real_panel.collections)
    new = new_panel.collections[-1].get_offsets()
    assert (len(common), len(rare), len(new)) == (10, 8, 2)
    assert (cdist(new, rare).mean(axis=1) < cdist(new, common).mean(axis=1)).all()


@pytest.mark.filterwarnings("error")
def test_the_page_is_self_contained_and_keeps_names_as_text():
    X, y = patients()
    name = "<script>$a_$ 体重\x07"
    result = run(X.rename(columns={"weight": name}), y.replace("ill", "<b>{{ ill }}"))
    page = result.to_html("<i>title", projection="pca")
    assert not re.search("<script|<b>|<i>|href=|https?:", page)
    assert "&lt;b&gt;{{ ill }}" in page
    sources = re.findall('src="([^"]*)"', page)
    assert len(sources) == 6
    images = [base64.b64decode(s.removeprefix("data:image/svg+xml;base64,")) for s in sources]
    assert "<script>$a_$ 体重" in "".join(ElementTree.fromstring(images[3]).itertext())
