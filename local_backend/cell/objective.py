"""What the network is trained to do, and for how long."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lito_icl.backend import Job
from lito_icl.table import Table
from local_backend.cell.network import Network
from local_backend.cell.start import WIDTH
from local_backend.settings import LocalSettings
from local_backend.training import Plan, train

BATCH_SIZE = 64
LEARNING_RATE = 6e-3
FEWEST_STEPS, STEPS_PER_ROOT_ROW, MOST_STEPS = 160, 20, 1200
CELL_QUESTIONS, LABEL_QUESTIONS = 12, 4  # asked of each row in a step
LABEL_WEIGHT = 0.5


def plan_for(backend: LocalSettings, table: Table) -> Plan:
    minority_rows = table.class_counts.sum() - table.class_counts.max()  # limit what can be learnt
    steps = min(MOST_STEPS, FEWEST_STEPS + STEPS_PER_ROOT_ROW * math.sqrt(minority_rows))
    return Plan(backend.steps or round(steps), backend.batch_size or BATCH_SIZE)


def row_weights(backend: LocalSettings, table: Table) -> np.ndarray:
    """Each row's share of the training batches."""
    counts = table.class_counts
    return (plan_for(backend, table).class_prior(counts) / counts)[table.labels]


def fit_network(
    network: Network, tokens: Tensor, backend: LocalSettings, table: Table, job: Job, bfloat16: bool
) -> None:
    """Each step shuffles the columns, then asks for cells and labels from those before them."""
    plan, width, tensor = plan_for(backend, table), tokens.shape[1], network.tensor
    labels, scores = tensor(table.labels), network.scores_of(tokens)
    weights = torch.tensor(row_weights(backend, table), dtype=torch.float32)
    network.gaussian.fit(scores.cpu(), labels.cpu(), weights)
    log_prior = tensor(np.log(plan.class_prior(table.class_counts), dtype=np.float32))

    def loss(batch: np.ndarray, rng: np.random.Generator) -> Tensor:
        order, places = rng.permutation(width), rng.permutation(width)[:CELL_QUESTIONS]
        label_places = rng.integers(width // 2, width, LABEL_QUESTIONS) + 1
        ranks = order.argsort()
        visible = np.append(-1, ranks) < np.append(places, label_places)[:, None]
        questions = tensor(np.append(order[places], [width] * LABEL_QUESTIONS))
        rows, columns, asked = tensor(batch), questions[: len(places)], tensor(places)
        cells, classes = tokens[rows], labels[rows]

        context = network.read(cells, tensor(ranks)[None])
        attended = context.attend_within(network.questions[questions], tensor(visible))
        on_cells, on_label = attended.split([len(places), LABEL_QUESTIONS], dim=1)

        slopes, variances = network.gaussian.regressions(tensor(order)[None])
        means = network.gaussian.means[classes]
        guess = means[:, columns] + (scores[rows] - means) @ slopes[0, asked].T
        logits = network.cell_logits(on_cells, columns, classes, guess, variances[:, asked])
        cells_loss = F.cross_entropy(logits.flatten(0, 1), cells[:, columns].flatten())
        # With the prior added here, the head itself learns to classify as if classes were equal.
        label_logits = (network.label_logits(on_label) + log_prior).flatten(0, 1)
        label_loss = F.cross_entropy(label_logits, classes.repeat_interleave(LABEL_QUESTIONS))
        return cells_loss + LABEL_WEIGHT * label_loss

    rate = backend.learning_rate or LEARNING_RATE
    block_rate = rate * min(1, WIDTH / network.shape.width)
    groups = [
        {"params": list(network.parameters(recurse=False)), "lr": rate},
        {"params": list(network.blocks.parameters()), "lr": block_rate},
    ]
    train(network, groups, loss, table.labels, replace(plan, bfloat16=bfloat16), job)
