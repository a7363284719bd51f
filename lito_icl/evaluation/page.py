"""An evaluation as one HTML page."""

import base64
import io
import warnings
from typing import Any

import matplotlib
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure


def render(
    result: Any,
    title: str,
    setting: str,
    cells: pd.DataFrame,
    reviewed: pd.DataFrame,
    figures: dict[str, Figure],
) -> str:
    templates = Environment(
        loader=PackageLoader("lito_icl.evaluation", ""), autoescape=True, undefined=StrictUndefined
    )
    images = {name: _data_url(figure) for name, figure in figures.items()}
    return templates.get_template("report.html.jinja").render(
        result=result, title=title, setting=setting, cells=cells, reviewed=reviewed, images=images
    )


def _data_url(figure: Figure) -> str:
    """Text stays text, so the browser's fonts draw scripts that matplotlib's font lacks."""
    image = io.BytesIO()
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "lito"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
