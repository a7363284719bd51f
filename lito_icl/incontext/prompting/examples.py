"""Which real rows may leave the machine, and which of them each prompt shows."""

import math

import numpy as np
import pandas as pd

from lito_icl.backend import Job
from lito_icl.incontext.messages import Question
from lito_icl.incontext.prompting.notation import Notation
from lito_icl.table import Table
from lito_icl.table.columns import fingerprints
from lito_icl.table.logic.relations import same

FEWEST_SETS, MOST_SETS = 4, 32  # of examples, which requests take in turn
FEWEST_EXAMPLES = 5  # of a large class, however small the others are
KEPT = 0.25  # of a pool, as examples, however many of its rows a request could ask about
GOLDEN = (math.sqrt(5) - 1) / 2


class Examples:
    """A fixed pool of each class's distinct rows, ordered so that every stretch of it is varied."""

    def __init__(
        self, table: Table, job: Job, notation: Notation, per_class: int, cap: int | None
    ) -> None:
        counts, rng = table.class_counts, np.random.default_rng(job.seed)
        if cap and cap < len(counts):
            raise ValueError(f"max_real_rows={cap} is less than one for each of the classes.")
        order = rng.permutation(len(table.labels))
        # Enough sets for the model to see all rows of every class but the largest.
        sets = np.clip(math.ceil(np.sort(counts)[-2] / per_class), FEWEST_SETS, MOST_SETS)
        cells = np.column_stack([table.cells.to_numpy(), table.labels])
        distinct = order[~pd.Index(fingerprints(cells)[order]).duplicated()]
        sizes = np.bincount(table.labels[distinct], minlength=len(counts)).clip(
            max=sets * per_class
        )
        if job.teaches:  # the rows that it has not seen decide how far it is trusted
            sizes = np.minimum(sizes, counts // 3).clip(max=per_class)
        if cap is not None:
            sizes = _share(sizes, max(len(counts), cap // 2) if job.imputes and cap else cap)
        chosen = [distinct[table.labels[distinct] == c][:size] for c, size in enumerate(sizes)]
        self.pools = [rows[_varied_order(cells[rows])] if len(rows) else rows for rows in chosen]
        self.texts = [notation.spell(cells[pool]).tolist() for pool in self.pools]
        self._cells = [cells[pool, :-1] for pool in self.pools]
        self.positions = np.concatenate(self.pools)
        self.balanced_count = max(FEWEST_EXAMPLES, int(np.quantile(sizes, 0.5, method="lower")))
        self.shareable = self.positions
        if job.imputes:  # the rows that are converted are real too
            rest = order[~np.isin(order, self.positions)]
            if len(job.wanted) == 1 and cap is not None:
                rest = rest[table.labels[rest] != next(iter(job.wanted))]
            self.shareable = np.concatenate([self.positions, rest])[:cap]

    def first_asked(self, question: Question) -> list[np.ndarray]:
        """For each row of each pool, the first row of the question that is that row, if any."""
        firsts = [np.full(len(pool), np.inf) for pool in self.pools]
        if question.task not in ("impute", "authenticate"):
            return firsts
        for i, (row, mask) in enumerate(zip(question.rows.to_numpy(), question.mask, strict=True)):
            for label, (cells, first) in enumerate(zip(self._cells, firsts, strict=True)):
                equal = same(cells, row)
                found = equal.all(axis=1)
                # After a round of filling in, only the given cells still tell where it came from.
                if mask.any() and not mask.all() and label != question.label:
                    agreeing = equal[:, ~mask].all(axis=1)
                    found |= agreeing & (agreeing.sum() == 1)
                first[found] = np.minimum(first[found], i)
        return firsts

    @staticmethod
    def most_asked(firsts: list[np.ndarray], counts: list[int]) -> float:
        """The most rows that a request can ask about and still have examples of every class."""
        kept = (
            min(n, math.ceil(KEPT * len(first))) for first, n in zip(firsts, counts, strict=True)
        )
        limits = (np.sort(first)[-n] for first, n in zip(firsts, kept, strict=True) if n)
        return max(1, min(limits, default=np.inf))

    def pick(
        self, counts: list[int], turn: int | None, hidden: list[np.ndarray] | None = None
    ) -> list[list[list[str]]]:
        """The texts of `counts` rows of each class: the set whose turn it is, or the longest.

        Rows under the masks `hidden` are passed over.
        """
        if turn is None:
            longest = (sorted(rows, key=lambda row: -len("".join(row))) for rows in self.texts)
            return [rows[:n] for rows, n in zip(longest, counts, strict=True)]
        turn %= math.ceil(max(map(len, self.texts)) / max(counts)) or 1
        picked = []
        for label, (rows, n) in enumerate(zip(self.texts, counts, strict=True)):
            order = np.roll(np.arange(len(rows)), -turn * n)
            order = order[~hidden[label][order]] if hidden else order
            picked.append([rows[i] for i in order[:n]])
        return picked


def _share(sizes: np.ndarray, total: int) -> np.ndarray:
    """Cut the largest of `sizes` until they sum to `total` at most."""
    level = max(n for n in range(sizes.max() + 1) if np.minimum(sizes, n).sum() <= total)
    return np.minimum(sizes, level)


def _varied_order(cells: np.ndarray) -> np.ndarray:
    """Sort along the direction in which the rows differ most, then hop by the golden ratio."""
    ranks = np.column_stack([np.searchsorted(np.sort(column), column) for column in cells.T])
    centred = ranks - ranks.mean(axis=0)
    along = centred[:, np.argmax(centred.std(axis=0))]
    for _ in range(5):  # power iteration
        along = centred @ (centred.T @ along)
        along /= np.abs(along).max() or 1
    hops = (np.arange(len(cells)) * GOLDEN % 1).argsort().argsort()
    return np.argsort(along.round(9), kind="stable")[hops]
