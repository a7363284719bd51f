"""The picture of a lesson's effects."""

__lazy_modules__ = ["matplotlib.figure"]

import base64
import io
from importlib.util import find_spec

import pandas as pd
from matplotlib.figure import Figure

SHOWN, LONGEST_NAME = 20, 50


def draw_lesson(effects: pd.DataFrame) -> Figure:
    """`effects` is `Lesson.effects`."""
    shown = effects.nlargest(SHOWN, "expected")[::-1]
    names = shown["column"].str[:LONGEST_NAME]
    if effects["class"].nunique() > 1:
        names = shown["class"].astype(str).str[:LONGEST_NAME] + ": " + names
    figure = Figure((8, 1.4 + 0.28 * len(shown)), layout="constrained")
    axes, places = figure.subplots(), range(len(shown))
    axes.barh(places, shown["expected"], color="#9ecae1", label="if the teacher is right")
    axes.errorbar(
        shown["observed"], places, xerr=2 * shown["error"].fillna(0), fmt="o", color="#333333",
        markersize=4, label="in the real rows, ± 2 standard errors",
    )  # fmt: skip
    axes.axvline(0, color="#999999", linewidth=1)
    axes.set_yticks(places, names, parse_math=False)
    axes.set_xlabel("Stated effect on the log odds: the class's mean less the largest class's")
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def as_html(effects: pd.DataFrame) -> str:
    """Nothing without the plots extra, so that a notebook still shows the table."""
    if find_spec("matplotlib") is None:
        return ""
    draw_lesson(effects).savefig(png := io.BytesIO(), format="png")
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return f'<img alt="Each effect, as expected and as observed" src="{source}">'
