"""LITOClassifier, from a raw table to calibrated decisions."""

__lazy_modules__ = ["lito_icl.classifying.saving"]

from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from lito_icl.backend.budget import one_budget
from lito_icl.classifying.costs import cost_matrix
from lito_icl.classifying.effects import Effects
from lito_icl.classifying.encoder import Encoder
from lito_icl.classifying.folds import inner_folds, linked, per_row
from lito_icl.classifying.learners import check_learner, unlike_learners, usual_learners
from lito_icl.classifying.saving import read_classifier, write_classifier
from lito_icl.classifying.training import Tested, fitted, predicted
from lito_icl.errors import ShortfallError, warn
from lito_icl.sampler import LITO
from lito_icl.sampling.estimators import encodes, for_positions, needs_numbers, parts, seeded
from lito_icl.table.inputs import as_frame, as_frames
from lito_icl.table.native import to_pandas
from lito_icl.table.schema import with_text_names
from lito_icl.table.signature import MARKER, new_rows

SAVED = {
    "costs", "classes_", "class_shares_", "n_features_in_", "feature_names_in_", "encoder_",
    "models_", "effects_", "weights_", "_header", "_native", "_encodes",
}  # fmt: skip


class LITOClassifier(ClassifierMixin, BaseEstimator):
    """Blend models trained with and without new rows into calibrated probabilities.

    Parameters
    ----------
    estimator : classifier or {"boosted", "forest", "logistic"}, default=None
        None blends five unlike ones. A Pipeline sees the table's own columns, any other numbers.
    sampler : sampler or "passthrough", default=None
        None is ``LITO()``, so no row leaves the machine. "passthrough" adds no rows.
        If it has a teacher, the lesson's trusted effects join the blend.
    costs : dict, matrix or "balanced", default=None
        By class, what missing it costs, where other mistakes cost 1. A matrix has a row for each
        true class and a column for each decision. "balanced" weighs each class by its rarity.
        None names the likeliest class. Changing it needs no new fit.
    kinds : dict, default=None
        Overrides inferred kinds, as for `LITO`. It adds to those of the sampler.
    random_state : int, default=0
        Seeds the calibration's folds, and any sampler or estimator that has no seed.

    Attributes
    ----------
    classes_, class_shares_ : array
        The labels, and their shares of the real rows.
    report_ : Report
        The account of the new rows, if the sampler is a `LITO`.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "estimator": [HasMethods("fit"), StrOptions(set(usual_learners())), None],
        "sampler": [HasMethods("fit_resample"), StrOptions({"passthrough"}), None],
        "costs": [Mapping, "array-like", StrOptions({"balanced"}), None],
        "kinds": [Mapping, None],
        "random_state": [Interval(Integral, 0, None, closed="left")],
    }

    def __init__(
        self,
        estimator: Any = None,
        sampler: Any = None,
        costs: Any = None,
        *,
        kinds: Mapping[Any, str] | None = None,
        random_state: int = 0,
    ) -> None:
        self.estimator = estimator
        self.sampler = sampler
        self.costs = costs
        self.kinds = kinds
        self.random_state = random_state

    @one_budget()
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Rows of one of `groups`, by default the columns of that kind, calibrate together."""
        self._validate_params()
        self.__dict__.pop("report_", None)
        frame, y, groups = self._real_rows(X, y, groups)
        self.classes_, labels = np.unique(np.asarray(y), return_inverse=True)
        self.class_shares_ = np.bincount(labels) / len(labels)
        cost_matrix(self.costs, self.classes_, self.class_shares_)  # refused before the work
        learners, (sampler, kinds) = self._learners(), self._sampler()
        self.encoder_ = Encoder.fit(frame, labels, kinds)
        if groups is None and self.encoder_.groups:
            groups = linked(with_text_names(frame)[self.encoder_.groups])
        folds = inner_folds(labels, groups, self.random_state)
        self._encodes = encodes(self.estimator)
        features = self._features(frame)
        # The real rows first, so that an estimator that cannot run costs no request.
        tested = Tested.of(learners, features, labels, folds)
        models = fitted(learners, features, labels)
        if sampler is not None:
            models += self._twins(learners, sampler, frame, y, features)
        self.effects_ = Effects.of(getattr(sampler, "lesson_", None), self.encoder_, self.classes_)
        stated = self.effects_.log_odds(self.encoder_, frame)
        self.models_, self.weights_ = models, tested.weigh(predicted(models, features), stated)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """At the class shares of the real rows. A frame's columns are found by name."""
        check_is_fitted(self, "weights_")
        X = to_pandas(_checked(X))[0]
        frame = as_frame(X)[0]
        if not isinstance(X, pd.DataFrame) or self._header == [*range(self.n_features_in_)]:
            validate_data(self, frame.to_numpy(), reset=False, skip_check_array=True)
            frame.columns = self._header
        if not len(frame):
            return np.empty((0, len(self.classes_)))
        self.encoder_.check(frame)
        stated = self.effects_.log_odds(self.encoder_, frame)
        return self.weights_.mix(predicted(self.models_, self._features(frame)), stated)

    def predict(self, X: Any) -> np.ndarray:
        """The class whose expected cost is least."""
        return self.decide(self.predict_proba(X))

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """`predict`, for rows whose probabilities are at hand."""
        expected = probabilities @ cost_matrix(self.costs, self.classes_, self.class_shares_)
        return self.classes_[expected.argmin(axis=1)]

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write what prediction needs to one file, whose loading runs no code from it."""
        check_is_fitted(self, "weights_")
        write_classifier(path, {n: v for n, v in vars(self).items() if n in SAVED}, overwrite)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a saved classifier. Of its settings, only `costs` was kept."""
        model = cls()
        model.__dict__.update({n: v for n, v in read_classifier(path).items() if n in SAVED})
        return model

    def _real_rows(self, X: Any, y: Any, groups: Any) -> tuple[pd.DataFrame, pd.Series, Any]:
        """Checked input, whose form is noted, without the rows of an earlier run."""
        y = column_or_1d(y, warn=True) if isinstance(y, np.ndarray) else y
        frame, y, containers = as_frames(_checked(X), y)
        groups = None if groups is None else per_row(groups, len(frame), "groups").to_numpy()
        if not (real := ~new_rows(frame, y)).all():
            warn(f"Left out {(~real).sum():,} rows from an earlier run, to calibrate on real ones.")
            frame, y, _ = as_frames(frame[real], y[real])
            groups = None if groups is None else groups[real]
        frame = frame.drop(columns=MARKER, errors="ignore")
        self._header, self._native = list(frame.columns), containers.X_native
        is_named = all(isinstance(name, str) for name in self._header)
        validate_data(self, frame if is_named else frame.to_numpy(), skip_check_array=True)
        return frame, y, groups

    def _learners(self) -> list[Any]:
        if self.estimator is None:
            chosen = unlike_learners()
        elif isinstance(self.estimator, str):
            chosen = [usual_learners()[self.estimator]]
        else:
            check_learner(self.estimator, type(self.estimator).__name__)
            chosen = [self.estimator]
        return [for_positions(seeded(c, self.random_state), self.classes_) for c in chosen]

    def _sampler(self) -> tuple[Any, dict[Any, str]]:
        """A clone, since a fitted sampler holds the table, and the kinds of both."""
        kinds = dict(self.kinds or {})
        if isinstance(self.sampler, str):
            return None, kinds
        given = LITO(random_state=None) if self.sampler is None else self.sampler
        sampler = seeded(given, self.random_state)
        for part in parts(sampler, LITO):
            part.kinds = kinds = {**(part.kinds or {}), **kinds}
        return sampler, kinds

    def _twins(
        self, learners: list[Any], sampler: Any, X: pd.DataFrame, y: pd.Series, features: Any
    ) -> list[Any]:
        """The learners fitted to resampled rows; none, if the sampler changes nothing."""
        as_numbers = needs_numbers(sampler) and not self._encodes
        try:
            rows, classes = sampler.fit_resample(features if as_numbers else X, y)
        except ShortfallError as short:
            if short.__cause__ or not isinstance(sampler, LITO):  # a server or a cap stopped it
                raise
            warn(f"Training with {len(short.y):,} new rows, which is fewer than planned. {short}")
            rows, classes = sampler.schema_.append(X, short.X), pd.concat([y, short.y])
        if isinstance(sampler, LITO):
            self.report_ = sampler.report_
        if len(rows) == len(X):
            return []
        if not as_numbers:
            rows = self._features(pd.DataFrame(rows, columns=X.columns))
        return fitted(learners, rows, pd.Index(self.classes_).get_indexer(classes))

    def _features(self, frame: pd.DataFrame) -> Any:
        if not self._encodes:
            return self.encoder_.transform(frame)
        frame = frame.filter(self._header)
        return self._native.restore(frame) if self._native else frame

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _checked(X: Any) -> Any:
    """An array of the wrong shape or type is refused in scikit-learn's words."""
    return check_array(X, dtype=None, ensure_all_finite=False) if isinstance(X, np.ndarray) else X
