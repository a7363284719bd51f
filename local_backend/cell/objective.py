"""What the network is trained to do, and for how long."""

from dataclasses import replace

import numpy as np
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
STEPS = 50  # times the fourth root of the rows outside the largest class
QUESTIONS = 12  # cells asked of each row in a step, beside its label


def plan_for(backend: LocalSettings, table: Table) -> Plan:
    minority_rows = table.class_counts.sum() - table.class_counts.max()  # limit what can be learnt
    steps = backend.steps or round(STEPS * minority_rows**0.25)
    return Plan(steps, backend.batch_size or BATCH_SIZE)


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
    network.gaussian.fit(scores.cpu(), labels.cpu())
    log_prior = tensor(np.log(plan.class_prior(table.class_counts), dtype=np.float32))

    def loss(batch: np.ndarray, rng: np.random.Generator) -> Tensor:
        order, places = rng.permutation(width), rng.permutation(width)[:QUESTIONS]
        label_place = rng.integers(width // 2, width) + 1
        ranks = order.argsort()
        visible = np.append(-1, ranks) < np.append(places, label_place)[:, None]
        questions = tensor(np.append(order[places], width))
        rows, columns, asked = tensor(batch), questions[: len(places)], tensor(places)
        cells, classes = tokens[rows], labels[rows]

        context = network.read(cells, tensor(ranks)[None])
        attended = context.attend_within(network.questions[questions], tensor(visible))
        on_cells, on_label = attended.split([len(places), 1], dim=1)

        slopes, variances = network.gaussian.regressions(tensor(order)[None])
        means = network.gaussian.means[classes]
        guess = means[:, columns] + (scores[rows] - means) @ slopes[0, asked].T
        logits = network.cell_logits(on_cells, columns, classes, guess, variances[:, asked])
        cells_loss = F.cross_entropy(logits.flatten(0, 1), cells[:, columns].flatten())
        # With the prior added here, the head itself learns to classify as if classes were equal.
        label_logits = network.label_logits(on_label)[:, 0] + log_prior
        return cells_loss + F.cross_entropy(label_logits, classes) / 2

    rate = backend.learning_rate or LEARNING_RATE
    block_rate = rate * min(1, WIDTH / network.shape.width)
    groups = [
        {"params": list(network.parameters(recurse=False)), "lr": rate},
        {"params": list(network.blocks.parameters()), "lr": block_rate},
    ]
    train(network, groups, loss, table.labels, replace(plan, bfloat16=bfloat16), job)
