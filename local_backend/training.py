"""The training loop of both encodings."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.optim.adamw import adamw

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
    optimisers = [_AdamW(**group) for group in groups]
    network.train()
    with (
        seeded(job.seed, device),
        torch.enable_grad(),
        progress_bar("Training", plan.steps, "step", job.progress) as bar,
    ):
        for step, rows in enumerate(_batches(labels, plan, rng)):
            with autocast(device, plan.bfloat16):
                value = loss(rows, rng)
            value.backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            for optimiser in optimisers:
                optimiser.step(plan.rate_factor(step))
            bar.update()
    network.eval()
    if not all(parameter.isfinite().all() for parameter in parameters):
        raise ValueError("Training diverged. Lower the backend's learning_rate.")


class _AdamW:
    """Over torch's function, since its class imports the compiler, which takes seconds."""

    def __init__(self, params: list[torch.Tensor], lr: float, weight_decay: float = 0.01) -> None:
        self.rate, self.weight_decay = lr, weight_decay
        self.states = {
            p: (torch.zeros_like(p), torch.zeros_like(p), p.new_zeros((), dtype=torch.float32))
            for p in params
        }

    @torch.no_grad()
    def step(self, rate_factor: float) -> None:
        """Use the gradients, and clear them."""
        used = [(p, p.grad, *state) for p, state in self.states.items() if p.grad is not None]
        weights, gradients, means, squares, steps = map(list, zip(*used, strict=True))
        adamw(
            weights, gradients, means, squares, [], steps, fused=True,
            lr=self.rate * rate_factor, weight_decay=self.weight_decay,
            beta1=0.9, beta2=0.999, eps=1e-8, amsgrad=False, maximize=False,
        )  # fmt: skip
        for weight in weights:
            weight.grad = None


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
