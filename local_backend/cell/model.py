"""The fitted cell encoding: cells in, tokens through the network, cells out."""

from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from scipy.special import softmax

from lito_icl.backend import Arrays, Job
from lito_icl.backend.devices import one_thread, pick_device, seeded
from lito_icl.table import Table
from local_backend.cell.anchors import anchor_weights
from local_backend.cell.authenticator import Authenticator
from local_backend.cell.bias import PROBE_DRAFTS, class_bias
from local_backend.cell.decoding import decode
from local_backend.cell.network import Network, Shape
from local_backend.cell.objective import fit_network, row_weights
from local_backend.cell.start import inherit
from local_backend.cell.vocabulary import Tokens, learn_tokens
from local_backend.model import LocalModel
from local_backend.settings import LocalSettings

CPU = torch.device("cpu")
NARROW = 128  # the widest network that counts as tiny


class CellModel(LocalModel):
    batch_bytes = 2**24  # larger batches fall out of the processor's cache

    def __init__(self, table: Table, vocabulary: list[Tokens], network: Network, device: str):
        self.table, self.schema, self.vocabulary = table, table.schema, vocabulary
        self.device, narrow = pick_device(device), network.shape.width <= NARROW
        if narrow and device == "auto" and self.device.type == "mps":
            self.device = CPU  # too little work in each operation to be worth sending there
        self.is_tiny = narrow and self.device == CPU
        self.network = network.to(self.device, torch.float32).eval()
        tokens = self._encode(table.cells.to_numpy())
        self.tokens = network.tensor(tokens)
        self.anchor_weights = network.tensor(anchor_weights(vocabulary, tokens, table.labels))
        width, cached = network.shape.width, (network.shape.blocks - 1) * len(vocabulary)
        self.bytes_per_row = 4 * width * (8 + 4 * cached) + 32 * len(vocabulary)

    @classmethod
    def fit(cls, backend: LocalSettings, table: Table, job: Job) -> Self:
        vocabulary = _vocabulary(backend, table)
        with seeded(job.seed, CPU):
            network = inherit(backend, vocabulary, table.schema.label, job.progress)
        model = cls(table, vocabulary, network, backend.device)
        with one_thread(model.is_tiny):
            fit_network(network, model.tokens, backend, table, job, bfloat16=not model.is_tiny)
        return model

    @classmethod
    def restore(
        cls, backend: LocalSettings, table: Table, settings: dict[str, Any], arrays: Arrays
    ) -> Self:
        vocabulary = _vocabulary(backend, table)
        with seeded(0, CPU):
            network = Network(vocabulary, Shape(**settings))
        network.load_state_dict({name: torch.tensor(arrays[name]) for name in network.state_dict()})
        return cls(table, vocabulary, network, backend.device)

    def state(self) -> tuple[dict[str, Any], Arrays]:
        weights = self.network.state_dict()
        return asdict(self.network.shape), {name: w.cpu().numpy() for name, w in weights.items()}

    def fill(
        self, cells: np.ndarray, mask: np.ndarray, label: int, rng: np.random.Generator
    ) -> np.ndarray:
        known = np.zeros(mask.shape, int) if mask.all() else self._encode(cells)
        real = rng.choice(np.flatnonzero(self.table.labels == label), len(mask))
        anchors = self.network.scores_of(self.tokens[self.network.tensor(real)])
        centres = self.network.gaussian.means[label].lerp(anchors, self.anchor_weights[label])
        drawn = decode(self.network, known, mask, label, centres, rng).cpu().numpy()
        cells = np.array(cells, order="F")
        for i, tokens in enumerate(self.vocabulary):
            cells[mask[:, i], i] = tokens.decode(drawn[mask[:, i], i], rng)
        return cells

    def bytes_for(self, mask: np.ndarray) -> int:
        """Rows with blanks of their own need regressions of their own."""
        return 0 if (mask == mask[0]).all() else 16 * mask.shape[1] * int(mask.sum(axis=1).max())

    def classify(self, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return softmax(self._logits(cells) + self._bias, axis=1)

    def attend(self, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The paper's equation 5: attention from the label's question, summed over heads."""
        context = self.network.read(self.network.tensor(self._encode(cells)))
        return context.attention(self.network.questions[-1])[:, 1:].sum(2).cpu().numpy()

    # These two follow from the network and the table alone, so they need not be saved.
    @cached_property
    def _authenticator(self) -> Authenticator:
        return Authenticator(self.network, self.vocabulary, self.table, self.tokens)

    @cached_property
    def _bias(self) -> np.ndarray:
        rng, counts = np.random.default_rng(0), self.table.class_counts
        blank = np.full((PROBE_DRAFTS, len(self.vocabulary)), np.nan)
        drafts = (self.fill(blank, np.isnan(blank), label, rng) for label in range(len(counts)))
        return class_bias(np.stack([self._logits(d).astype(np.float32) for d in drafts]), counts)

    def _logits(self, cells: np.ndarray) -> np.ndarray:
        return self._authenticator.logits(cells, self.network.tensor(self._encode(cells)))

    def _encode(self, cells: np.ndarray) -> np.ndarray:
        return np.column_stack([t.encode(c) for t, c in zip(self.vocabulary, cells.T, strict=True)])


def _vocabulary(backend: LocalSettings, table: Table) -> list[Tokens]:
    weights = row_weights(backend, table)
    return [learn_tokens(c, table.cells[c.name].to_numpy(), weights) for c in table.schema.columns]
