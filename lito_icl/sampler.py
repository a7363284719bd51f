"""LITO, the imbalanced-learn sampler."""

# Only saving and loading need them.
__lazy_modules__ = ["lito_icl.incontext", "lito_icl.sampling.saving"]

import time
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from imblearn.over_sampling.base import BaseOverSampler
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from lito_icl.backend import Backend
from lito_icl.backend.teaching import Teacher
from lito_icl.errors import BackendError, ShortfallError
from lito_icl.incontext import OpenAIBackend
from lito_icl.sampling.imbalanced import refuse_later_weights, rows_to_add
from lito_icl.sampling.run import Outcome, Run
from lito_icl.sampling.saving import Saved, save_run
from lito_icl.sampling.settings import Settings
from lito_icl.sampling.strategies import STRATEGIES
from lito_icl.sampling.teaching.lesson import Lesson
from lito_icl.table import learn_table
from lito_icl.table.inputs import as_frames
from lito_icl.table.schema import find_name
from lito_icl.table.validation import Rule
from lito_icl.table.where import fixed_cells
from local_backend import LocalBackend

FITTED = ("sampling_strategy_", "n_features_in_", "feature_names_in_", "_containers", "_index")
HOLD_ROWS = ("_run", "_containers", "_index", "schema_", "provenance_", "rejected_")
NOT_FITTED = (
    "This %(name)s has no table to sample from: call fit first. A pickle leaves the table out; "
    "save and LITO.load keep it."
)


@dataclass(eq=False, repr=False)
class LITO(BaseOverSampler):
    """Oversample with a language model that drafts rows and then authenticates them.

    Parameters
    ----------
    backend : LocalBackend or OpenAIBackend, default=None
        The language model. None is ``LocalBackend()``, so no row leaves the machine.
    teacher : OpenAIBackend, default=None
        A chat model that is asked once per fit for a few dozen rows of each rare class, and for
        each column's effect on the odds. Real rows decide how far it is trusted.
    method : {"auto", "mixed", "conditional", "borderline"}, default="auto"
        "conditional" generates whole rows (LITO-C) and "borderline" converts real rows of other
        classes (LITO-B). "mixed" does both, and also redraws a few cells of real rows that pass
        as the class. "auto" is "mixed" where the cell encoding authenticates its own drafts, as
        by default, and otherwise "conditional". Only conditional rows keep no real row's cells.
    authenticate : bool, backend or classifier, default=True
        Who must name a draft's class for it to be kept. True is the backend itself. False keeps
        every valid draft, which the mixed method does not allow.
    sampling_strategy : str, float, dict or callable, default="auto"
        As in imbalanced-learn: a name, a ratio to the largest class, a dict of final counts or a
        function. A ratio that is already met adds nothing.
    random_state : int, RandomState or None, default=0
        Fixed by default, so that an interrupted paid run resumes from its cache.
    step : int, default=None
        Borderline drafts: further columns blanked in each round, the paper's k.
        None is a quarter.
    max_rounds : int, default=None
        Borderline drafts: the most rounds for one row. None goes on until all was blanked.
    order : {"importance", "random"}, default="importance"
        Borderline drafts: which columns are blanked first.
    kinds : dict, default=None
        Overrides inferred kinds, by column: "number", "date", "category", "identifier", "group",
        "ignore" or "text", which has the backend write free text to fit the row. For values held
        as text, "number:," gives the decimal mark and "date:%d/%m/%Y" the layout.
    formulas : dict, default=None
        Formulas that were not found, by column: ``{"total": "price * units"}``. None in place of
        one keeps the column out of every formula and relation.
    bounds : dict, default=None
        ``(low, high)`` for new values, by column. Either may be None.
    rule : callable, default=None
        Takes a frame of candidate rows and returns True for each that may stay.
    progress : bool, default=True
        Whether work that takes over a second shows a bar.

    Attributes
    ----------
    sampling_strategy_ : dict
        The rows to add to each class.
    schema_ : Schema
        What was inferred about the columns; see ``schema_.describe()``.
    provenance_ : DataFrame
        For each row last returned: synthetic, source_row (an index label of X), cells_imputed,
        rounds, confidence; and with a teacher, whether it wrote the row.
    report_ : Report
        The last call's rows asked for, accepted and rejected by reason, time, tokens and cost.
    lesson_ : Lesson
        With a teacher: what it said, and how far the real rows bore it out.
    rejected_ : tuple
        ``(X, y)`` of up to 1,000 drafts per class that failed authentication.

    References
    ----------
    Yang et al., "Language-Interfaced Tabular Oversampling via Progressive Imputation and
    Self-Authentication", ICLR 2024.
    """

    backend: Backend | None = None
    _: KW_ONLY
    teacher: Teacher | None = None
    method: str = "auto"
    authenticate: Any = True
    sampling_strategy: Any = "auto"
    random_state: Any = 0
    step: int | None = None
    max_rounds: int | None = None
    order: str = "importance"
    kinds: Mapping[Any, str] | None = None
    formulas: Mapping[Any, str | None] | None = None
    bounds: Mapping[Any, tuple[Any, Any]] | None = None
    rule: Rule | None = None
    progress: bool = True

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseOverSampler._parameter_constraints,
        "backend": [HasMethods("fit"), None],
        "teacher": [HasMethods("teach"), None],
        "method": [StrOptions({"auto", *STRATEGIES})],
        "authenticate": ["boolean", HasMethods("fit")],
        "step": [Interval(Integral, 1, None, closed="left"), None],
        "max_rounds": [Interval(Integral, 1, None, closed="left"), None],
        "order": [StrOptions({"importance", "random"})],
        "kinds": [Mapping, None],
        "formulas": [Mapping, None],
        "bounds": [Mapping, None],
        "rule": [callable, None],
        "progress": ["boolean"],
    }

    def fit(self, X: Any, y: Any) -> Self:
        """Check the input and learn its schema. The model is fitted when rows are first needed."""
        self._prepare(X, y)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """The real rows, untouched and in order, followed by the new ones.

        Raises `ShortfallError`, which carries the rows accepted so far, if too few are accepted.
        """
        return self._fit_resample(X, y)

    def sample(self, label: Any, n: int, where: Mapping[Any, Any] | None = None) -> Any:
        """`n` more rows of a class, without fitting again. `where` fixes values, by column.

        None is a missing value there. The model fills in the other cells, whatever the `method`.
        """
        check_is_fitted(self, "schema_", msg=NOT_FITTED)
        start, classes = time.perf_counter(), self.schema_.label
        if not isinstance(n, Integral) or n < 0:
            raise ValueError(f"n must be a whole number of rows, not {n!r}.")
        if label in classes.levels:
            position = classes.levels.index(label)
        else:
            position = classes.texts.index(find_name(label, classes.texts, "label"))
        fixed = {} if where is None else fixed_cells(self.schema_, where)
        new = self._draw({position: int(n)} if n else {}, fixed, start)
        self.provenance_: pd.DataFrame = self._provenance(new.provenance.reset_index(drop=True))
        return self._containers.restore_X(new.X)

    @property
    def lesson_(self) -> Lesson:
        if (lesson := getattr(vars(self).get("_run"), "lesson", None)) is None:
            raise AttributeError("There is no lesson_ until a sampler with a teacher makes rows.")
        return lesson

    def estimate(self, X: Any, y: Any) -> list[Any]:
        """What `fit_resample` would send and cost: an `Estimate` for each API backend in use."""
        return type(self)(**self.get_params(deep=False)).fit(X, y)._run.estimate()

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write the fitted sampler as JSON and safetensors. The folder reveals the real rows."""
        check_is_fitted(self, "schema_", msg=NOT_FITTED)
        fitted = {name: getattr(self, name) for name in FITTED if hasattr(self, name)}
        backends = LocalBackend, OpenAIBackend
        save_run(folder, self._run, self.get_params(deep=False), fitted, backends, overwrite)

    @classmethod
    def load(cls, folder: str | Path, **settings: Any) -> Self:
        """Read a saved sampler. `settings` gives again what cannot be saved, such as `rule`."""
        saved = Saved(folder, (LocalBackend, OpenAIBackend))
        sampler = cls().set_params(**saved.params(settings))
        sampler._run = saved.run(sampler._settings())
        sampler.schema_ = sampler._run.table.schema
        vars(sampler).update({name: saved.fitted[name] for name in FITTED if name in saved.fitted})
        return sampler

    def _fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        start = time.perf_counter()
        frame, labels = self._prepare(X, y)
        if self._run.job.wanted:
            refuse_later_weights(len(frame))
        new = self._draw(self._run.job.wanted, {}, start)
        real = pd.DataFrame({"source": np.arange(len(frame)), "cells_imputed": 0, "rounds": 0})
        self.provenance_ = self._provenance(pd.concat([real, new.provenance], ignore_index=True))
        X_all = self.schema_.append(frame, new.X)
        y_all = pd.concat([labels, new.y], ignore_index=True)
        return self._containers.restore_X(X_all, X), self._containers.restore_y(y_all)

    def _prepare(self, X: Any, y: Any) -> tuple[pd.DataFrame, pd.Series]:
        settings = self._settings()
        for stale in ("report_", "provenance_", "rejected_"):
            self.__dict__.pop(stale, None)
        frame, labels, self._containers = as_frames(X, y)
        table = learn_table(frame, labels, self.kinds, self.formulas)
        named = all(isinstance(name, str) for name in frame.columns)
        validate_data(
            self, frame if named else np.empty((0, frame.shape[1])), skip_check_array=True
        )
        classes = np.array(table.schema.label.levels)
        self.sampling_strategy_ = rows_to_add(self.sampling_strategy, classes[table.labels])
        to_add = [int(self.sampling_strategy_.get(value, 0)) for value in classes]
        wanted = {label: n for label, n in enumerate(to_add) if n}
        self._run = Run(table, settings, wanted, self._seed())
        self._index = frame.index
        self.schema_ = table.schema
        return frame, labels

    def _settings(self) -> Settings:
        self._validate_params()
        if isinstance(self.backend, type) or hasattr(self.backend, "predict"):
            raise ValueError(
                f"backend must be an object such as LocalBackend(), not {self.backend!r}. A "
                "classifier can be passed as authenticate."
            )
        chosen = {field.name: getattr(self, field.name) for field in fields(Settings)}
        chosen["backend"] = LocalBackend() if self.backend is None else self.backend
        return Settings(**chosen)

    def _seed(self) -> int:
        seed = self.random_state
        if not isinstance(seed, Integral):  # None must not draw from NumPy's global state
            source = np.random.RandomState() if seed is None else check_random_state(seed)
            seed = source.randint(2**31)
        return int(seed)

    def _draw(self, wanted: dict[int, int], fixed: dict[int, float], start: float) -> Outcome:
        new = self._run.draw(wanted, fixed, start)
        restore_X, restore_y = self._containers.restore_X, self._containers.restore_y
        self.report_ = new.report
        self.rejected_ = restore_X(new.rejected[0]), restore_y(new.rejected[1])
        if new.failure:
            message = f"{new.failure}\n{new.report}"
            cause = new.failure if isinstance(new.failure, BackendError) else None
            raise ShortfallError(message, restore_X(new.X), restore_y(new.y), new.report) from cause
        return new

    def _provenance(self, provenance: pd.DataFrame) -> pd.DataFrame:
        names = np.append(self._index.to_numpy(dtype=object), np.array([None]))  # -1 is no source
        source_rows = names[provenance.pop("source")]
        provenance.insert(0, "source_row", pd.Series(source_rows, dtype=object))
        provenance.insert(0, "synthetic", provenance.rounds > 0)
        taught = provenance.pop("teacher").eq(True)
        return provenance if self.teacher is None else provenance.assign(teacher=taught)

    def __getstate__(self) -> dict[str, Any]:
        """A pickled pipeline gets shipped, and predicts without the table or the model."""
        return {name: v for name, v in super().__getstate__().items() if name not in HOLD_ROWS}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = True
        return tags
