"""The settings that the encodings read; `LocalBackend` describes them."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import Interval, StrOptions

_COUNT = [Interval(Integral, 1, None, closed="left"), None]


@dataclass(eq=False, repr=False)
class LocalSettings(BaseEstimator):
    model: str | Path = "distilbert/distilgpt2"
    _: KW_ONLY
    encoding: str = "cell"
    device: str = "auto"
    blocks: int | None = None
    width: int | None = None
    steps: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    recipe: str = "default"

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "model": [str, Path],
        "encoding": [StrOptions({"cell", "text"})],
        "device": [str],
        "blocks": _COUNT,
        "width": _COUNT,
        "steps": _COUNT,
        "batch_size": _COUNT,
        "learning_rate": [Interval(Real, 0, None, closed="neither"), None],
        "recipe": [StrOptions({"default", "paper"})],
    }
