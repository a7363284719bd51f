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
from local_backend.cell.network import Network, Shape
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
TEMPERATURE = 1.0
DECAY = 0.01
CPU = torch.device("cpu")


class CellModel(LocalModel):
    batch_bytes = 2**24

    def __init__(
        self, schema: Schema, vocabulary: list[Tokens], network: Network, shape: Shape, device: str
    ) -> None:
        self.schema, self.vocabulary, self.shape = schema, vocabulary, shape
        self.device = pick_device(device)
        self.network = network.to(self.device).eval()
        self.bytes_per_row = 4 * shape.width * (8 + 4 * (shape.blocks - 1) * len(vocabulary)) + 32 * len(vocabulary)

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
        known = np.zeros(mask.shape, int) if mask.all() else self._encode(cells)
        noise = self._tensor(rng.random(mask.shape[::-1], np.float32))
        drawn = self.decode(known, mask, rng.permutation(mask.shape[1]), label, noise).cpu().numpy()
        cells = np.array(cells, order="F")
        for i, tokens in enumerate(self.vocabulary):
            cells[mask[:, i], i] = tokens.decode(drawn[mask[:, i], i], rng)
        return cells

    def decode(
        self, known: np.ndarray, mask: np.ndarray, order: np.ndarray, label: int, noise: Tensor
    ) -> Tensor:
        """Tokens [rows, columns], with those under the mask drawn column by column in `order`."""
        network, tokens, hidden = self.network, self._tensor(known), self._tensor(mask)
        context = network.read(tokens, hidden * len(order) + torch.arange(len(order), device=self.device))
        context.hide(F.pad(hidden, (1, 0)))
        means, labels = network.gaussian.means[label], tokens.new_full((1,), label)
        deviations = (network.scores_of(tokens) - means) * ~hidden
        # Rows with the same blanks share their regressions.
        shared = (mask == mask[0]).all()
        blanks = mask[: 1 if shared else None, order]
        first = np.argsort(~blanks, axis=1, kind="stable")[:, : blanks.sum(axis=1).max()]
        weights, variances = network.gaussian.regressions(self._tensor(order[first]))
        steps = self._tensor(blanks.cumsum(axis=1) - 1)
        for position, i in enumerate(order.tolist()):
            if not mask[:, i].any():
                continue
            rows, column = self._tensor(np.flatnonzero(mask[:, i])), tokens.new_full((1,), i)
            pattern = rows[:1] * 0 if shared else rows
            step = steps[pattern, position]
            some = slice(None) if shared else rows
            mean = means[i] + (deviations[some] * weights[pattern, step]).sum(1, keepdim=True)
            attended = context.attend(network.questions[column], some)
            logits = network.cell_logits(attended, column, labels, mean, variances[pattern, step, None])
            cumulative = (logits[:, 0, : len(self.vocabulary[i])].T / TEMPERATURE).softmax(0).cumsum(0)
            token = (cumulative[:-1] < noise[i, some]).sum(0)
            tokens[some, i], deviations[some, i] = token, network.scores[i, token] - means[i]
            context.add(rows, i + 1, token + network.offsets[i])
        return tokens

    def parts(self, cells: np.ndarray) -> tuple[Tensor, Tensor]:
        network, tokens = self.network, self._tensor(self._encode(cells))
        learned = network.label_logits(network.read(tokens).attend(network.questions[-1:]))[:, 0]
        linear = network.gaussian.class_logits(network.scores_of(tokens))
        return learned.log_softmax(1), linear.log_softmax(1)

    def classify(self, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        learned, linear = self.parts(cells)
        return torch.lerp(learned, linear, GAUSSIAN_SHARE).softmax(1).cpu().numpy()

    def attend(self, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        context = self.network.read(self._tensor(self._encode(cells)))
        return context.attention(self.network.questions[-1])[:, 1:].sum(2).cpu().numpy()

    def _train(self, backend: LocalBackend, table: Table, job: Job) -> None:
        network, plan = self.network, _plan(backend, table)
        tokens, labels = self._tensor(self._encode(table.cells.to_numpy())), self._tensor(table.labels)
        scores = network.scores_of(tokens)
        network.gaussian.fit(scores.cpu(), labels.cpu(), torch.tensor(_row_weights(table)).float())
        log_prior = self._tensor(np.log(plan.class_prior(table.class_counts), dtype=np.float32))
        width = tokens.shape[1]

        def loss(batch: np.ndarray, rng: np.random.Generator) -> Tensor:
            rows, order = self._tensor(batch), rng.permutation(width)
            ranks, asked = order.argsort(), rng.permutation(width)[:CELL_QUESTIONS]
            seen = rng.integers(int(FEWEST_SEEN * width), width, LABEL_QUESTIONS) + 1
            visible = np.append(-1, ranks) < np.append(asked, seen)[:, None]
            questions = self._tensor(np.append(order[asked], [width] * len(seen)))
            columns, asked = questions[: len(asked)], self._tensor(asked)
            context = network.read(tokens[rows], self._tensor(ranks)[None])
            attended = context.attend(network.questions[questions], visible=self._tensor(visible))
            on_cells, on_label = attended.split([len(asked), len(seen)], dim=1)
            weights, variances = network.gaussian.regressions(self._tensor(order)[None])
            classes = labels[rows]
            means = network.gaussian.means[classes]
            mean = means[:, columns] + (scores[rows] - means) @ weights[0, asked].T
            logits = network.cell_logits(on_cells, columns, classes, mean, variances[:, asked])
            verdicts = network.label_logits(on_label) + log_prior
            cells_loss = F.cross_entropy(logits.flatten(0, 1), tokens[rows][:, columns].flatten())
            label_loss = F.cross_entropy(verdicts.flatten(0, 1), classes.repeat_interleave(len(seen)))
            return cells_loss + LABEL_WEIGHT * label_loss

        rate = backend.learning_rate or LEARNING_RATE
        groups = [
            {"params": list(network.parameters(recurse=False)), "lr": rate, "weight_decay": DECAY},
            {"params": list(network.blocks.parameters()), "lr": BLOCK_RATE * rate * min(1, 64 / self.shape.width)},
        ]
        train(network, groups, loss, table.labels, plan, job)

    def _encode(self, cells: np.ndarray) -> np.ndarray:
        return np.column_stack([t.encode(c) for t, c in zip(self.vocabulary, cells.T, strict=True)])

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
