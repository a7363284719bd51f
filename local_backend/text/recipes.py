"""How the text encoding is trained: our defaults, and the paper's."""

import math
from dataclasses import dataclass, replace

from local_backend.settings import LocalSettings
from local_backend.training import Plan

PAPER_EPOCHS = 200
STEPS_PER_ROOT_ROW, MOST_STEPS = 7, 2000


@dataclass(frozen=True)
class Recipe:
    """`plain` is the model as published: its own tokens for names, its dropout, and no hints."""

    plain: bool
    plan: Plan  # but for the steps, which follow the table
    learning_rate: float
    token_rate: float = 1  # the embeddings' learning rate, as a multiple
    label_first: float | None = None  # share of rows; in the rest it is last. None is anywhere
    label_weight: float = 1
    jitter: float = 0  # how far numbers move in training, in gaps between those of their class

    def plan_for(self, backend: LocalSettings, rows: int, rows_that_fit: int) -> Plan:
        batch_size = backend.batch_size or max(1, min(self.plan.batch_size, rows_that_fit))
        if self.plain:
            steps = math.ceil(PAPER_EPOCHS * rows / batch_size)
        else:
            steps = min(MOST_STEPS, round(STEPS_PER_ROOT_ROW * math.sqrt(rows)))
        return replace(self.plan, steps=backend.steps or steps, batch_size=batch_size)


RECIPES = {
    "default": Recipe(
        plain=False,
        plan=Plan(steps=0, batch_size=16, class_power=0),
        learning_rate=2e-4,
        token_rate=5,
        label_first=0.7,
        label_weight=4,
        jitter=1,
    ),
    "paper": Recipe(
        plain=True,
        plan=Plan(steps=0, batch_size=32, class_power=1, decays=False),
        learning_rate=5e-5,
    ),
}
