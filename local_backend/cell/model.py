"""Training, decoding and classifying with one token for each cell."""

from dataclasses import asdict
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lito_icl.backend import Job
from lito_icl.devices import pick_device, seeded
from lito_icl.table import Schema, Table
from local_backend.backend import LocalBackend
from local_backend.cell.network import Network, Shape, Tables
from local_backend.cell.start import inherit
from local_backend.cell.vocabulary import Tokens, learn_tokens
from local_backend.model import LocalModel
from local_backend.training import Plan, train

BATCH_SIZE = 64
STEPS = 200
CLASS_POWER = 0.5
LEARNING_RATE = 5e-3
BLOCK_RATE = 1.0
CELL_QUESTIONS, LABEL_QUESTIONS = 12, 4  # asked of each row in a training step
LABEL_WEIGHT = 0.5
FEWEST_SEEN = 0.5
GAUSSIAN_SHARE = 0.5
STRICTNESS = 0.0
CPU = torch.device("cpu")


class CellModel(LocalModel):
    batch_bytes = 2**24

    def __init__(
        self, schema: Schema, vocabulary: list[Tokens], network: Network, shape: Shape, device: str
    ) -> None:
        self.schema, self.vocabulary, self.shape = schema, vocabulary, shape
        self.device = pick_device(device)
        self.network = network.to(self.device).eval()
        self.bytes_per_row = 8 * shape.blocks * shape.width * (len(vocabulary) + 8)

    @classmethod
    def fit(cls, backend: LocalBackend, table: Table, job: Job) -> Self:
        vocabulary = _vocabulary(table)
        with seeded(job.seed, CPU):
            network, shape = inherit(backend, vocabulary, table.schema.label)
        model = cls(table.schema, vocabulary, network, shape, backend.device)
        model._train(backend, table, job)
        return model

    @classmethod
    def restore(
        cls,
        backend: LocalBackend,
        table: Table,
        settings: dict[str, Any],
        arrays: dict[str, np.ndarray],
    ) -> Self:
        vocabulary, shape = _vocabulary(table), Shape(**settings)
        with seeded(0, CPU):
            network = Network(vocabulary, shape)
        network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return cls(table.schema, vocabulary, network, shape, backend.device)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        weights = self.network.state_dict()
        return asdict(self.shape), {name: w.cpu().numpy() for name, w in weights.items()}

    def fill(
        self, cells: np.ndarray, mask: np.ndarray, label: int, rng: np.random.Generator
    ) -> np.ndarray:
        cells, blanks = cells.copy(), mask.sum(axis=1)
        for count in np.unique(blanks[blanks > 0]):
            rows = np.flatnonzero(blanks == count)
            hidden = mask[rows]
            # Known cells first, then the blanked ones in a random order.
            keys = rng.random(cells.shape[1]) + (hidden[:1] if (hidden == hidden[0]).all() else hidden)
            order = self._tensor(keys.argsort(axis=1))
            known = self._tokens(cells[rows]) if count < cells.shape[1] else None
            noise = self._tensor(rng.random((count, len(rows)), np.float32))
            drawn = self.decode(known, order, label, noise).cpu().numpy()
            for i, tokens in enumerate(self.vocabulary):
                cells[rows[hidden[:, i]], i] = tokens.decode(drawn[hidden[:, i], i], rng)
        return cells

    def decode(self, known: Tensor | None, order: Tensor, label: int, noise: Tensor) -> Tensor:
        """Tokens [rows, columns] with the last columns of `order` drawn, one for each `noise` row."""
        network, tables = self.network, self.network.tables()
        (count, rows), width = noise.shape, order.shape[1]
        order_of_rows, given = order.expand(rows, -1), width - count
        tokens = order.new_zeros(rows, width) if known is None else known
        in_order = tokens.gather(1, order_of_rows)
        cache = [F.pad(read, (0, 0, 0, count)) for read in network.read(tables, order[:, :given], in_order[:, :given])]
        means = network.gaussian.means[label]
        weights, variances = network.gaussian.regressions(order[:, given:])
        deviations = network.scores_of(self._columns, tokens) - means
        deviations.scatter_(1, order_of_rows[:, given:], 0)
        labels = order.new_full((1,), label)
        for step, position in enumerate(range(given, width)):
            column, column_of_rows = order[:, position, None], order_of_rows[:, position, None]
            mean = means[column] + (deviations * weights[:, step]).sum(1, keepdim=True)
            context = cache[-1][:, :, :, : position + 1]
            logits = network.cell_logits(tables, context, column, labels, (mean, variances[:, step, None]))
            cumulative = logits[:, 0].float().softmax(1).cumsum(1)
            token = torch.searchsorted(cumulative, noise[step, :, None] * cumulative[:, -1:])
            tokens.scatter_(1, column_of_rows, token)
            deviations.scatter_(1, column_of_rows, network.scores_of(column, token) - means[column])
            if position + 1 < width:
                network.read_next(network.embed(tables, column, token), cache, position + 1)
        return tokens

    def parts(self, cells: np.ndarray) -> tuple[Tensor, Tensor]:
        tokens = self._tokens(cells)
        learned = self.network.label_logits(self._context(tokens))[:, 0]
        linear = self.network.gaussian.class_logits(self.network.scores_of(self._columns, tokens))
        return learned.log_softmax(1), linear.log_softmax(1)

    def classify(self, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        learned, linear = self.parts(cells)
        return torch.lerp(learned, linear, GAUSSIAN_SHARE).softmax(1).cpu().numpy()

    def attend(self, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.network.label_attention(self._context(self._tokens(cells))).float().cpu().numpy()

    def _train(self, backend: LocalBackend, table: Table, job: Job) -> None:
        network, plan = self.network, _plan(backend, table)
        tokens, labels = self._tokens(table.cells.to_numpy()), self._tensor(table.labels)
        scores = network.scores_of(self._columns, tokens)
        network.gaussian.fit(scores.cpu(), labels.cpu(), torch.tensor(_row_weights(table)).float())
        log_prior = self._tensor(np.log(plan.class_prior(table.class_counts), dtype=np.float32))
        width = tokens.shape[1]

        def loss(batch: np.ndarray, rng: np.random.Generator) -> Tensor:
            rows, order = self._tensor(batch), self._tensor(rng.permutation(width))[None]
            asked = self._tensor(rng.permutation(width)[:CELL_QUESTIONS])
            seen = self._tensor(rng.integers(int(FEWEST_SEEN * width), width, LABEL_QUESTIONS) + 1)
            tables, classes, in_order = network.tables(), labels[rows], tokens[rows][:, order[0]]
            context = network.read(tables, order, in_order)[-1]
            weights, variances = network.gaussian.regressions(order)
            means = network.gaussian.means[classes]
            mean = means[:, order[0, asked]] + (scores[rows] - means) @ weights[0, asked].T
            logits = network.cell_logits(
                tables, context, order[:, asked], classes, (mean, variances[:, asked]), network.visible(asked, width + 1)
            )
            verdicts = network.label_logits(context, network.visible(seen, width + 1)) + log_prior
            cells_loss = F.cross_entropy(logits.flatten(0, 1), in_order[:, asked].flatten())
            label_loss = F.cross_entropy(verdicts.flatten(0, 1), classes.repeat_interleave(len(seen)))
            return cells_loss + LABEL_WEIGHT * label_loss

        rate = backend.learning_rate or LEARNING_RATE
        groups = [
            {"params": list(network.parameters(recurse=False)), "lr": rate},
            {"params": list(network.blocks.parameters()), "lr": BLOCK_RATE * rate * min(1, 64 / self.shape.width)},
        ]
        train(network, groups, loss, table.labels, plan, job)

    @property
    def _columns(self) -> Tensor:
        return torch.arange(len(self.vocabulary), device=self.device)[None]

    def _context(self, tokens: Tensor) -> Tensor:
        return self.network.read(self.network.tables(), self._columns, tokens)[-1]

    def _tokens(self, cells: np.ndarray) -> Tensor:
        encoded = [t.encode(column) for t, column in zip(self.vocabulary, cells.T, strict=True)]
        return self._tensor(np.column_stack(encoded))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)


def _plan(backend: LocalBackend, table: Table) -> Plan:
    return Plan(backend.steps or STEPS, backend.batch_size or BATCH_SIZE, CLASS_POWER)


def _row_weights(table: Table) -> np.ndarray:
    counts = table.class_counts
    return (Plan(1, 1, CLASS_POWER).class_prior(counts) / counts)[table.labels]


def _vocabulary(table: Table) -> list[Tokens]:
    weights = _row_weights(table)
    return [learn_tokens(c, table.cells[c.name].to_numpy(), weights) for c in table.schema.columns]
