"""One training fold: all that is learnt from it, and the ways to resample it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from imblearn.over_sampling import RandomOverSampler

from lito_icl.classifying.encoder import Encoder
from lito_icl.classifying.folds import inner_folds
from lito_icl.classifying.training import Tested
from lito_icl.evaluation.interpolation import Reversible, smote
from lito_icl.sampling.estimators import encodes, for_positions, needs_numbers, seeded
from lito_icl.table import Category, learn_table
from lito_icl.table.native import Native
from lito_icl.table.validation import fingerprints


@dataclass(frozen=True)
class Rows:
    """The same rows as the user's columns, as cells and as numbers, with their class positions."""

    frame: pd.DataFrame
    cells: pd.DataFrame
    matrix: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, at: Any) -> "Rows":
        return Rows(self.frame.iloc[at], self.cells.iloc[at], self.matrix[at], self.labels[at])

    def __add__(self, other: "Rows") -> "Rows":
        if not len(other):
            return self
        return Rows(
            pd.concat([self.frame, other.frame], ignore_index=True),
            pd.concat([self.cells, other.cells], ignore_index=True),
            np.concatenate([self.matrix, other.matrix]),
            np.concatenate([self.labels, other.labels]),
        )

    def of(self, label: int) -> "Rows":
        return self[self.labels == label]

    def some(self, most: int) -> "Rows":
        """A fixed random choice of up to `most` rows."""
        return self[np.random.default_rng(0).permutation(len(self))[:most]]


class Resampled(NamedTuple):
    kept: Rows  # the real rows that stay: all of them, unless the sampler also removes some
    new: Rows


class Fold:
    """It is given training rows only, so nothing it fits or calls can see a test row."""

    def __init__(
        self,
        X: pd.DataFrame,
        y: pd.Series,
        kinds: Mapping[Any, str] | None,
        seed: int,
        native: Native | None = None,
    ) -> None:
        self.y, self.seed, self.native = y, seed, native
        table = learn_table(X, y, kinds, derive=False)
        self.schema, self.classes = table.schema, np.array(table.schema.label.levels)
        self.categories = [c.name for c in self.schema.columns if isinstance(c, Category)]
        self.encoder = Encoder.fit(X, table.labels, kinds)
        self.real = Rows(X, table.cells, self.encoder.transform(X), table.labels)

    def rows(self, X: pd.DataFrame, y: Any) -> Rows:
        if not len(X):
            return self.real[:0]
        return Rows(X, self.schema.encode(X), self.encoder.transform(X), self.positions(y))

    def positions(self, y: Any) -> np.ndarray:
        return self.schema.label.encode(pd.Series(y)).astype(int)

    def input_for(self, classifier: Any, rows: Rows) -> Any:
        if not encodes(classifier):
            return rows.matrix
        return self.native.restore(rows.frame) if self.native else rows.frame

    def fit(self, classifier: Any, rows: Rows, **arguments: Any) -> Any:
        model = seeded(classifier, self.seed)
        return model.fit(self.input_for(model, rows), self.classes[rows.labels], **arguments)

    def probabilities(self, model: Any, rows: Rows) -> np.ndarray:
        """Predicted probabilities, a column for each class position."""
        probabilities = np.zeros((len(rows), len(self.classes)))
        probabilities[:, self.positions(model.classes_)] = model.predict_proba(
            self.input_for(model, rows)
        )
        return probabilities

    def tested(self, classifier: Any, groups: np.ndarray | None) -> Tested:
        """On the real rows, by inner folds."""
        learner, labels = (
            for_positions(seeded(classifier, self.seed), self.classes),
            self.real.labels,
        )
        folds = inner_folds(labels, groups, self.seed)
        return Tested.of([learner], self.input_for(learner, self.real), labels, folds)

    def repeated(self) -> Resampled:
        numbered = np.arange(len(self.real))[:, None]
        drawn, _ = RandomOverSampler(random_state=self.seed).fit_resample(
            numbered, self.real.labels
        )
        return Resampled(self.real, self.real[drawn[len(self.real) :, 0]])

    def interpolated(self) -> Resampled:
        cells, labels = smote(self.real.cells, self.real.labels, self.categories, self.seed)
        return Resampled(self.real, self._decoded(cells, self.classes[labels]))

    def resampled(self, sampler: Any) -> Resampled:
        if needs_numbers(sampler):
            return self._resampled_as_numbers(sampler)
        X, y = sampler.fit_resample(self.real.frame.copy(), self.y.copy())
        rows = self.rows(pd.DataFrame(X, columns=self.real.frame.columns), y)
        is_new = _sources(self.real.cells, rows.cells) < 0
        return Resampled(rows[~is_new], rows[is_new])

    def _resampled_as_numbers(self, sampler: Any) -> Resampled:
        space = Reversible(self.real.cells, self.categories)
        before = space.matrix
        after, y = sampler.fit_resample(before, self.classes[self.real.labels])
        sources = _sources(pd.DataFrame(before), pd.DataFrame(after))
        is_new = sources < 0
        kept = replace(self.real[sources[~is_new]], labels=self.positions(y[~is_new]))
        return Resampled(kept, self._decoded(space.rows(space.coded(after[is_new])), y[is_new]))

    def _decoded(self, cells: pd.DataFrame, y: np.ndarray) -> Rows:
        snapped = {c.name: c.snap(cells[c.name].to_numpy()) for c in self.schema.columns}
        return self.rows(self.schema.decode(pd.DataFrame(snapped), labels=self.positions(y)), y)


def _sources(before: pd.DataFrame, after: pd.DataFrame) -> np.ndarray:
    """For each row that a sampler returned, the position of the real row it is, or -1."""
    real, returned = fingerprints(before), fingerprints(after)
    if np.array_equal(returned[: len(real)], real):  # what follows is new, even if it is a copy
        return np.append(np.arange(len(real)), np.full(len(returned) - len(real), -1))
    distinct, first = np.unique(real, return_index=True)
    return np.append(first, -1)[pd.Index(distinct).get_indexer(returned)]
