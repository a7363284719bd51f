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
from lito_icl.classifying.blend import Blend
from lito_icl.classifying.costs import cost_matrix
from lito_icl.classifying.encoder import Encoder
from lito_icl.classifying.folds import inner_folds, linked, per_row
from lito_icl.classifying.learners import check_learner, usual_learners
from lito_icl.classifying.saving import read_classifier, write_classifier
from lito_icl.errors import warn
from lito_icl.sampler import LITO
from lito_icl.sampling.estimators import encodes, for_positions, needs_numbers, parts, seeded
from lito_icl.table.inputs import as_frame, as_frames
from lito_icl.table.native import to_pandas
from lito_icl.table.signature import MARKER, new_rows

SAVED = ("classes_", "class_shares_", "n_features_in_", "feature_names_in_", "_header", "_native")


class LITOClassifier(ClassifierMixin, BaseEstimator):
    """Blend models trained with and without new rows into calibrated probabilities.

    Parameters
    ----------
    estimator : classifier or {"boosted", "forest", "logistic"}, default=None
        None blends all three. A Pipeline sees the table's own columns; any other sees numbers.
    sampler : sampler or "passthrough", default=None
        None is ``LITO()``, so no row leaves the machine. "passthrough" adds no rows.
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
        self.classes_, labels = np.unique(np.asarray(y), return_inverse=True)
        self.class_shares_ = np.bincount(labels) / len(labels)
        cost_matrix(self.costs, self.classes_, self.class_shares_)  # refused before the work
        learners, (sampler, kinds) = self._learners(), self._sampler()
        self.encoder_ = Encoder.fit(frame, labels, kinds)
        if groups is None and self.encoder_.groups:
            groups = linked(frame.rename(columns=str)[self.encoder_.groups])
        folds = inner_folds(labels, groups, self.random_state)
        features = self._features(frame, learners[0])
        # The real rows first, so that an estimator that cannot run costs no request.
        blend = Blend.fit(learners, features, labels, folds)
        if sampler is not None:
            as_numbers = needs_numbers(sampler) and not encodes(learners[0])
            rows, classes = sampler.fit_resample(features if as_numbers else frame, y)
            if isinstance(sampler, LITO):
                self.report_ = sampler.report_
            if len(rows) != len(frame):
                if not as_numbers:
                    rows = self._features(pd.DataFrame(rows, columns=frame.columns), learners[0])
                positions = pd.Index(self.classes_).get_indexer(classes)
                blend = blend.with_twins(rows, positions, features)
        self.blend_ = blend
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """At the class shares of the real rows. A frame's columns are found by name."""
        check_is_fitted(self, "blend_")
        X = to_pandas(_checked(X))[0]
        frame = as_frame(X)[0]
        if not isinstance(X, pd.DataFrame):
            validate_data(self, frame.to_numpy(), reset=False, skip_check_array=True)
            frame.columns = self._header
        if not len(frame):
            return np.empty((0, len(self.classes_)))
        self.encoder_.check(frame)
        return self.blend_.predict_proba(self._features(frame, self.blend_.models[0]))

    def predict(self, X: Any) -> np.ndarray:
        """The class whose expected cost is least."""
        return self.decide(self.predict_proba(X))

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """`predict`, for rows whose probabilities are at hand."""
        expected = probabilities @ cost_matrix(self.costs, self.classes_, self.class_shares_)
        return self.classes_[expected.argmin(axis=1)]

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write what prediction needs to one file, whose loading runs no code from it."""
        check_is_fitted(self, "blend_")
        fitted = {name: getattr(self, name) for name in SAVED if hasattr(self, name)}
        write_classifier(
            path, self.encoder_, self.blend_, fitted | {"costs": self.costs}, overwrite
        )

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a saved classifier. Of its settings, only `costs` was kept."""
        model = cls()
        model.encoder_, model.blend_, fitted = read_classifier(path)
        model.__dict__.update({name: fitted[name] for name in (*SAVED, "costs") if name in fitted})
        return model

    def _learners(self) -> list[Any]:
        chosen = usual_learners()
        if isinstance(self.estimator, str):
            chosen = {self.estimator: chosen[self.estimator]}
        elif self.estimator is not None:
            check_learner(self.estimator, type(self.estimator).__name__)
            chosen = {"own": self.estimator}
        return [for_positions(seeded(c, self.random_state), self.classes_) for c in chosen.values()]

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

    def _features(self, frame: pd.DataFrame, learner: Any) -> Any:
        if not encodes(learner):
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
