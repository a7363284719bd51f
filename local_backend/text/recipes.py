"""How the text encoding is trained: our defaults, and the paper's."""

import math
from dataclasses import dataclass

from local_backend.backend import LocalBackend
from local_backend.training import Plan

PAPER_EPOCHS = 200
MOST_STEPS = 2000


@dataclass(frozen=True)
class Recipe:
    learning_rate: float
    batch_size: int
    class_power: float
    token_rate: float  # the embeddings' learning rate, as a multiple
    label_weight: float
    jitter: float
    published: bool


RECIPES = {
    "default": Recipe(2e-4, 16, 0.25, 5, 4, 1.0, False),
    "paper": Recipe(5e-5, 32, 1, 1, 1, 0, True),
}


def plan_training(backend: LocalBackend, rows: int, rows_that_fit: int) -> Plan:
    recipe = RECIPES[backend.recipe]
    batch_size = backend.batch_size or max(1, min(recipe.batch_size, rows_that_fit))
    if recipe.published:
        steps = math.ceil(PAPER_EPOCHS * rows / batch_size)
    else:
        steps = min(MOST_STEPS, round(7 * math.sqrt(rows)))
    return Plan(backend.steps or steps, batch_size, recipe.class_power, not recipe.published)
