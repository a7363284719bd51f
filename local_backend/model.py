"""What the encodings share once trained: the backend protocol, in batches of bounded memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from lito_icl.backend import Answer, Arrays, Job
from lito_icl.backend.devices import autocast, one_thread
from lito_icl.table import Schema, Table
from local_backend.settings import LocalSettings

SHARE_OF_FREE_MEMORY = 0.25
MOST_EXTRA_BYTES = 2**28


class LocalModel(ABC):
    """An encoding supplies `fill`, `classify` and `attend`, each over one batch of cells."""

    patience = 200
    is_tiny = False  # on a CPU, and too small to gain from threads or bfloat16
    schema: Schema
    device: torch.device
    bytes_per_row: int  # what a row takes while it is decoded
    batch_bytes: int  # the size of a batch where free memory is not known

    @classmethod
    @abstractmethod
    def fit(cls, backend: LocalSettings, table: Table, job: Job) -> Self: ...

    @classmethod
    @abstractmethod
    def restore(
        cls, backend: LocalSettings, table: Table, settings: dict[str, Any], arrays: Arrays
    ) -> Self: ...

    @abstractmethod
    def state(self) -> tuple[dict[str, Any], Arrays]:
        """JSON and arrays from which, with the table, `restore` rebuilds the model."""

    @abstractmethod
    def fill(
        self, cells: np.ndarray, mask: np.ndarray, label: int, rng: np.random.Generator
    ) -> np.ndarray:
        """The cells, with valid ones of the class drawn under the mask."""

    @abstractmethod
    def classify(self, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Class probabilities, with the training prior divided out."""

    @abstractmethod
    def attend(self, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each cell's importance to its row's label."""

    def bytes_for(self, mask: np.ndarray) -> int:
        """What a row takes beyond `bytes_per_row` while these blanks are filled."""
        return 0

    def generate(self, label: int, n: int, seed: int) -> Answer:
        blank = self.schema.cells(np.full((n, len(self.schema.columns)), np.nan))
        return self.impute(blank, np.ones(blank.shape, bool), label, seed)

    def impute(self, rows: pd.DataFrame, mask: np.ndarray, label: int, seed: int) -> Answer:
        def fill(cells: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            return self.fill(cells, mask, label, rng)

        filled = self._in_batches(fill, seed, rows.to_numpy(), mask, extra=self.bytes_for(mask))
        return Answer(self.schema.cells(filled, rows.index))

    def predict_proba(self, rows: pd.DataFrame, seed: int) -> Answer:
        probabilities = self._in_batches(self.classify, seed, rows.to_numpy())
        return Answer(pd.DataFrame(probabilities, index=rows.index))

    def importance(self, rows: pd.DataFrame, seed: int) -> Answer:
        scores = self._in_batches(self.attend, seed, rows.to_numpy())
        return Answer(self.schema.cells(scores, rows.index))

    def _in_batches(
        self, work: Callable[..., np.ndarray], seed: int, *arrays: np.ndarray, extra: int = 0
    ) -> np.ndarray:
        size = max(1, min(self._memory() // self.bytes_per_row, MOST_EXTRA_BYTES // max(extra, 1)))
        rng = np.random.default_rng(seed)
        starts = range(0, len(arrays[0]), size)
        tiny = self.is_tiny
        with torch.inference_mode(), one_thread(tiny), autocast(self.device, not tiny):
            return np.concatenate([work(*(a[i : i + size] for a in arrays), rng) for i in starts])

    def _memory(self) -> int:
        if self.device.type != "cuda":
            return self.batch_bytes
        free, _ = torch.cuda.mem_get_info(self.device)
        free += torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device)
        # The batch size shapes the random draws, so it moves in coarse steps only.
        return 1 << (int(free * SHARE_OF_FREE_MEMORY).bit_length() - 1)
