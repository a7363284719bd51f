"""A lesson: what the teacher said, checked against the real rows."""

__lazy_modules__ = ["lito_icl.sampling.teaching.picture"]

from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from lito_icl.backend.teaching import Teaching
from lito_icl.extras import require
from lito_icl.sampling.screening import BATCH_ROWS
from lito_icl.sampling.teaching.picture import as_html, draw_lesson
from lito_icl.sampling.teaching.scorer import Scorer, against_others
from lito_icl.sampling.teaching.trust import evidence, trust
from lito_icl.table import Table, Validator

MOST_ROWS = 6000  # real ones that a lesson is checked against


class Lesson:
    """What the teacher said, and how far the real rows bore it out.

    Attributes
    ----------
    trust : DataFrame
        For each class, the trust in its `effects` and in its `rows`, from 0 to 1, the evidence
        for each in standard errors, and how many rows were written, valid and used.
    effects : DataFrame
        For each class and column, what was `said`. `expected` is how much higher that effect
        would be in the class than in the largest one if the teacher were right; `observed` is how
        much higher it is in the real rows, with its standard `error`.
    """

    def __init__(self, table: Table, teaching: Teaching) -> None:
        self.teaching, self._table, self._schema = teaching, table, table.schema
        rng = np.random.default_rng(0)
        real = table.even_sample(MOST_ROWS, rng)
        self._unseen = ~np.isin(real, teaching.seen)
        sample = Table(table.schema, table.cells.iloc[real], table.labels[real])
        self.scorer = Scorer(sample, teaching.effects, int(table.class_counts.argmax()))
        written = self._valid_rows(rng)
        self._checks = {
            label: self._check(label, written[written.index == label])
            for label in np.unique(self.scorer.labels).tolist()
        }
        used = (written[written.index == c].head(k["rows_used"]) for c, k in self._checks.items())
        self.cells = pd.concat(used)  # the teacher's rows that are trusted, indexed by label

    def effects_trust(self, label: int) -> float:
        return self._checks[label]["effects"] if label in self._checks else 0.0

    def real_log_odds(self, label: int) -> np.ndarray:
        """For each real row, of the class against all others."""
        return against_others(self._real_logits, label)

    def with_real_rows(self) -> Table:
        """What the local model learns from."""
        cells = pd.concat([self._table.cells, self.cells], ignore_index=True)
        return Table(self._schema, cells, np.append(self._table.labels, self.cells.index))

    @property
    def trust(self) -> pd.DataFrame:
        classes = [self._schema.label.levels[label] for label in self._checks]
        return pd.DataFrame(list(self._checks.values()), pd.Index(classes, name="class"))

    @property
    def effects(self) -> pd.DataFrame:
        scorer, labels, rows = self.scorer, self.scorer.table.labels, []
        for effect, stated in zip(scorer.effects, scorer.stated.T, strict=True):
            common = labels == scorer.largest
            total = scorer.stated[common][:, scorer.labels == effect.label].sum(axis=1)
            own = pd.Series(stated[labels == effect.label])
            about = self._schema.label.levels[effect.label], *effect.describe(self._schema)
            rows.append((*about, softmax(total) @ stated[common], own.mean(), own.sem()))
        columns = ["class", "column", "said", "expected", "observed", "error"]
        return pd.DataFrame(rows, columns=columns)

    def plot(self) -> Any:
        """A matplotlib figure of the strongest effects, as expected and as observed."""
        require("plots", "matplotlib")
        return draw_lesson(self.effects)

    def __repr__(self) -> str:
        return "\n".join(
            f"Lesson on class {label!r}: effects trusted {check.effects:.0%} (evidence "
            f"{check.effects_evidence:+.1f}), {check.rows_used:.0f} of {check.rows_written:.0f} "
            f"rows used ({check.rows_valid:.0f} valid, evidence {check.rows_evidence:+.1f})."
            for label, check in self.trust.iterrows()
        )

    def _repr_html_(self) -> str:
        table = self.effects.to_html(index=False, float_format="{:.2f}".format)
        body = f"<pre>{escape(repr(self))}</pre>{as_html(self.effects)}{table}"
        # The classes keep a notebook from typesetting text between dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

    @cached_property
    def _real_logits(self) -> np.ndarray:
        """In batches, since a long table's one-hot matrix may not fit in memory."""
        cells = self._table.cells
        starts = range(0, len(cells), BATCH_ROWS)
        return np.vstack([self.scorer.logits(cells.iloc[i : i + BATCH_ROWS]) for i in starts])

    def _valid_rows(self, rng: np.random.Generator) -> pd.DataFrame:
        """A teacher may not have been told the ranges, so numbers are brought into them."""
        schema, features = self._schema, self.teaching.rows.to_numpy(copy=True)
        for column, cells in zip(schema.features, features.T, strict=True):
            finite = np.isfinite(cells)
            cells[finite] = column.snap(cells[finite])
        readable = ~np.isinf(features).any(axis=1)
        cells = schema.coordinates.contract(features[readable])
        drafts = schema.cells(cells, self.teaching.labels[readable])
        return Validator(self._table).check(drafts, rng).rows

    def _check(self, label: int, written: pd.DataFrame) -> dict[str, Any]:
        scorer, labels = self.scorer, self.scorer.table.labels
        is_rare, is_common = labels == label, labels == scorer.largest
        baseline = scorer.baseline.held_out[:, label] - scorer.baseline.held_out[:, scorer.largest]

        def tested(score: np.ndarray, rows: np.ndarray) -> float:
            return evidence(score[rows], baseline[rows], is_rare[rows])

        of_effects = tested(scorer.stated[:, scorer.labels == label].sum(1), is_rare | is_common)
        of_rows = 0.0
        if len(written):  # do real members lie the way that the teacher's rows do?
            matrix = scorer.baseline.matrix(scorer.table.cells)
            direction = scorer.baseline.matrix(written).mean(0) - matrix[is_common].mean(0)
            of_rows = tested(matrix @ direction, (is_rare | is_common) & self._unseen)
        return {
            "effects": trust(of_effects),
            "effects_evidence": of_effects,
            "rows": trust(of_rows),
            "rows_evidence": of_rows,
            "rows_written": int((self.teaching.labels == label).sum()),
            "rows_valid": len(written),
            "rows_used": round(trust(of_rows) * len(written)),
        }
