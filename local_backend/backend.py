"""The offline backend: it picks the encoding, and loads torch on first use."""

__lazy_modules__ = ["local_backend.cell", "local_backend.model", "local_backend.text"]

import threading
from typing import Any

from lito_icl.backend import Arrays, Job
from lito_icl.backend.writing import Corpus
from lito_icl.extras import require
from lito_icl.table import Table
from local_backend.cell import CellModel
from local_backend.model import LocalModel
from local_backend.settings import LocalSettings
from local_backend.text import LocalWriter, TextModel

# Loading patches transformers' classes and training seeds torch, both for the whole process.
_BUILDING = threading.Lock()


class LocalBackend(LocalSettings):
    """Fine-tune a small language model on the table, on this machine.

    Parameters
    ----------
    model : str or Path, default="distilbert/distilgpt2"
        A Hugging Face name or a folder. The cell encoding needs the GPT-2 architecture; the
        text encoding takes any causal language model.
    encoding : {"cell", "text"}, default="cell"
        One token for each cell, which is quick, or rows spelled as text, as in the paper.
        Only the latter can write free text.
    device : str, default="auto"
        "auto" is CUDA, then Apple's MPS, then the CPU. The narrow default model skips MPS.
    blocks : int, default=None
        How many of the model's transformer blocks to keep. None is one for the cell encoding
        and all for the text encoding.
    width : int, default=None
        Cell encoding: the hidden size that the blocks are cut down to, 768 at most for
        DistilGPT-2. None is 64.
    steps, batch_size, learning_rate : default=None
        Of training. None is, for the cell encoding, 50 times the fourth root of the rare rows,
        64 and 0.006; for the text encoding, 7 times the square root of all rows (2,000 at most),
        16 and 2e-4.
    recipe : {"default", "paper"}, default="default"
        "paper" is the text encoding's published training: 200 epochs at a constant 5e-5, with
        classes at their natural frequencies.
    """

    @property
    def best_method(self) -> str:
        """The text encoding is too slow to authenticate every real row."""
        return "mixed" if self.encoding == "cell" else "conditional"

    def fit(self, table: Table, job: Job) -> "LocalModel":
        with _BUILDING:
            return self._model_class().fit(self, table, job)

    def writer(self, corpus: Corpus, job: Job) -> "LocalWriter":
        """Free text comes from the whole pretrained model, as it is."""
        if self.encoding == "cell":
            raise ValueError(
                f"The cell encoding cannot write the free text in {corpus.name!r}. Use "
                "OpenAIBackend() (--backend openai), or stay offline with LocalBackend(MODEL, "
                "encoding='text') (--encoding text --model MODEL)."
            )
        self.check()
        with _BUILDING:
            return LocalWriter(self, corpus, job)

    def restore(self, table: Table, settings: dict[str, Any], arrays: Arrays) -> "LocalModel":
        """The model whose `state()` gave `settings` and `arrays`. Needs no network."""
        with _BUILDING:
            return self._model_class().restore(self, table, settings, arrays)

    def check(self) -> None:
        """Refuse wrong settings and missing libraries, without loading a model."""
        self._validate_params()
        if self.encoding == "cell" and self.recipe == "paper":
            raise ValueError("recipe='paper' needs encoding='text'.")
        if self.encoding == "text" and self.width is not None:
            raise ValueError("width applies to encoding='cell' only.")
        require("local", "torch", "transformers")

    def _model_class(self) -> "type[LocalModel]":
        self.check()
        return TextModel if self.encoding == "text" else CellModel
