"""The offline backend's settings."""

import threading
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import Interval, StrOptions

from lito_icl.backend import Job
from lito_icl.extras import require
from lito_icl.table import Table

if TYPE_CHECKING:
    from local_backend.model import LocalModel

_COUNT = [Interval(Integral, 1, None, closed="left"), None]
# Loading patches transformers' classes and training seeds torch, both for the whole process.
_BUILDING = threading.Lock()


class LocalBackend(BaseEstimator):
    """Fine-tune a small language model on the table, on this machine.

    Parameters
    ----------
    model : str or Path, default="distilbert/distilgpt2"
        A Hugging Face name or a folder. The cell encoding needs the GPT-2 architecture; the
        text encoding takes any causal language model.
    encoding : {"cell", "text"}, default="cell"
        One token for each cell, which is quick, or rows spelled as text, as in the paper.
    device : str, default="auto"
        "auto" is CUDA, then Apple's MPS, then the CPU. The narrow default model skips MPS.
    blocks : int, default=None
        How many of the model's transformer blocks to keep. None is one for the cell encoding
        and all for the text encoding.
    width : int, default=None
        Cell encoding: the hidden size that the blocks are cut down to, 768 at most for
        DistilGPT-2. None is 64.
    steps, batch_size, learning_rate : default=None
        Of training. None follows the data and the encoding.
    recipe : {"default", "paper"}, default="default"
        "paper" is the text encoding's published training: 200 epochs at a constant 5e-5, with
        classes at their natural frequencies.
    """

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

    def __init__(
        self,
        model: str | Path = "distilbert/distilgpt2",
        *,
        encoding: str = "cell",
        device: str = "auto",
        blocks: int | None = None,
        width: int | None = None,
        steps: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        recipe: str = "default",
    ) -> None:
        self.model = model
        self.encoding = encoding
        self.device = device
        self.blocks = blocks
        self.width = width
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.recipe = recipe

    @property
    def best_method(self) -> str:
        """The text encoding is too slow to judge every real row, as the mixed method does."""
        return "mixed" if self.encoding == "cell" else "conditional"

    def fit(self, table: Table, job: Job) -> "LocalModel":
        with _BUILDING:
            return self._model_class().fit(self, table, job)

    def restore(
        self, table: Table, settings: dict[str, Any], arrays: dict[str, np.ndarray]
    ) -> "LocalModel":
        """The model whose `state()` gave `settings` and `arrays`. Needs no network."""
        with _BUILDING:
            return self._model_class().restore(self, table, settings, arrays)

    def _model_class(self) -> "type[LocalModel]":
        self._validate_params()
        if self.encoding == "cell" and self.recipe == "paper":
            raise ValueError("recipe='paper' needs encoding='text'.")
        if self.encoding == "text" and self.width is not None:
            raise ValueError("width applies to encoding='cell' only.")
        require("local", "torch", "transformers")
        if self.encoding == "text":
            from local_backend.text import TextModel

            return TextModel
        from local_backend.cell import CellModel

        return CellModel
