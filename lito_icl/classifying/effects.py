"""A lesson's trusted effects, apart from the lesson, which holds the table."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from lito_icl.backend.teaching import Effect
from lito_icl.classifying.encoder import Encoder
from lito_icl.sampling.teaching.effects import contribution
from lito_icl.sampling.teaching.lesson import Lesson
from lito_icl.table import Category
from lito_icl.table.logic.formula import names_in


@dataclass(frozen=True, eq=False)
class Effects:
    """Over an encoder's cells. Each is zero for a usual row, and scaled by its trust."""

    effects: tuple[Effect, ...]
    classes: int

    @classmethod
    def of(cls, lesson: Lesson | None, encoder: Encoder, classes: np.ndarray) -> Self:
        if lesson is None:
            return cls((), len(classes))
        schema, kept = lesson.scorer.table.schema, []
        categories = {c.name: c for c in schema.features if isinstance(c, Category)}
        for effect, usual in zip(lesson.scorer.effects, lesson.scorer.usual, strict=True):
            trust, cells = lesson.effects_trust(effect.label), np.array(effect.values)
            if not trust or not set(names_in(effect.term)) <= set(encoder.names):
                continue
            if column := categories.get(str(effect.term)):
                levels = [cell if np.isnan(cell) else column.levels[int(cell)] for cell in cells]
                cells = encoder.read(column.name, pd.Series(levels, dtype=object))
            # The encoder keeps no rare level, and takes two spellings for one.
            known = ~np.isinf(cells) & ~pd.Index(cells).duplicated()
            log_odds = trust * (np.array(effect.log_odds) - usual)
            label = list(classes).index(schema.label.levels[effect.label])
            points = tuple(cells[known].tolist()), tuple(log_odds[known].tolist())
            kept.append(Effect(label, effect.term, *points))
        return cls(tuple(kept), len(classes))

    def log_odds(self, encoder: Encoder, X: pd.DataFrame) -> np.ndarray:
        """Rows by classes, each against the largest."""
        total = np.zeros((len(X), self.classes))
        if self.effects:
            cells = {name: values.to_numpy() for name, values in encoder.cells(X).items()}
            for effect in self.effects:
                total[:, effect.label] += np.nan_to_num(contribution(effect, encoder.forms, cells))
        return total
