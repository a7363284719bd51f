"""The training loop of both encodings."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from lito_icl.backend import Job
from lito_icl.backend.devices import autocast, seeded
from lito_icl.progress import progress_bar

WARM_UP_STEPS = 15

Loss = Callable[[np.ndarray, np.random.Generator], torch.Tensor]


@dataclass(frozen=True)
class Plan:
    steps: int
    batch_size: int
    class_power: float = 0.5  # classes are drawn in proportion to this power of their size
    decays: bool = True  # warm up and then decay, or keep the learning rate constant
    bfloat16: bool = True  # where the hardware has it

    def class_prior(self, class_counts: np.ndarray) -> np.ndarray:
        weights = class_counts**self.class_power
        return weights / weights.sum()

    def rate_factor(self, step: int) -> float:
        return min((step + 1) / WARM_UP_STEPS, 1 - step / self.steps) if self.decays else 1.0


def train(
    network: torch.nn.Module,
    groups: list[dict[str, Any]],
    loss: Loss,
    labels: np.ndarray,
    plan: Plan,
    job: Job,
) -> None:
    """Minimise `loss(row positions, rng)` over the AdamW parameter `groups`.

    The bar shows the expected time from the first second on.
    """
    parameters = [parameter for group in groups for parameter in group["params"]]
    device, rng = parameters[0].device, np.random.default_rng(job.seed)
    optimiser = torch.optim.AdamW(groups, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, plan.rate_factor)
    network.train()
    with (
        seeded(job.seed, device),
        torch.enable_grad(),
        progress_bar("Training", plan.steps, "step", job.progress) as bar,
    ):
        for rows in _batches(labels, plan, rng):
            with autocast(device, plan.bfloat16):
                value = loss(rows, rng)
            value.backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
            bar.update()
    network.eval()
    if not all(parameter.isfinite().all() for parameter in parameters):
        raise ValueError("Training diverged. Lower the backend's learning_rate.")


def _batches(labels: np.ndarray, plan: Plan, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Row positions. Within a class, every row is used once before any is used again."""
    prior = plan.class_prior(np.bincount(labels))
    classes = rng.choice(len(prior), plan.steps * plan.batch_size, p=prior)
    rows = np.empty_like(classes)
    for label in range(len(prior)):
        members, slots = np.flatnonzero(labels == label), np.flatnonzero(classes == label)
        laps = np.tile(members, (len(slots) // len(members) + 1, 1))
        rows[slots] = rng.permuted(laps, axis=1).ravel()[: len(slots)]
    yield from rows.reshape(plan.steps, plan.batch_size)
