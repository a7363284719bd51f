"""`evaluate`: check the input, state the cost, run every split."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from lito_icl.classifying.folds import Split, linked, per_row
from lito_icl.errors import KindError, ShortfallError
from lito_icl.evaluation.advice import Adviser, for_whole_table
from lito_icl.evaluation.classifiers import choose_classifiers
from lito_icl.evaluation.comparison import Comparison, Findings
from lito_icl.evaluation.fold import Fold
from lito_icl.evaluation.result import Evaluation
from lito_icl.evaluation.running import Cost, Runner, named_samplers
from lito_icl.evaluation.splits import make_splits
from lito_icl.evaluation.texts import evaluate_texts, is_for_texts
from lito_icl.sampler import LITO
from lito_icl.sampling.estimators import parts, seeded
from lito_icl.table import learn_table
from lito_icl.table.inputs import as_frames
from lito_icl.table.native import Native
from lito_icl.table.schema import with_text_names
from lito_icl.table.signature import MARKER, read_marks, signed_rows


def _state(cost: Cost) -> None:
    print(cost, file=sys.stderr, flush=True)


def evaluate(
    X: Any,
    y: Any,
    samplers: Any = None,
    *,
    classifier: Any = "usual",
    cv: Any = None,
    groups: Any = None,
    amounts: Sequence[float] = (1.0,),
    top: int | None = None,
    synthetic: Any = None,
    on_cost: Callable[[Cost], object] = _state,
    n_jobs: int | None = None,
    random_state: int = 0,
    progress: bool = True,
) -> Evaluation | Any:
    """Cross-validate samplers against the simple remedies for imbalance.

    The remedies are no resampling, class weights, a tuned threshold, repeated rows and SMOTE.
    Everything is fitted, and every row is made, inside the training fold.

    Parameters
    ----------
    X, y
        The table and its classes, in any form that `LITO` takes. X may also be a list of texts,
        and y a matrix of 0 and 1 with any number of labels in a row.
    samplers : sampler, list or dict, default=None
        Anything with ``fit_resample``; a dict gives them names. None is ``LITO()``.
    classifier : {"usual", "boosted", "forest", "logistic", "paper"}, classifier or dict
        "usual" is the next three, and "paper" the paper's four. Scores are averaged over several.
        A Pipeline, wrapped or not, sees the table's own columns; any other sees numbers.
    cv : int, splitter or iterable of splits, default=None
        None is five stratified folds, drawn twice for up to 10,000 rows.
    groups : array, default=None
        Rows of one group, such as a patient, stay on one side of each split. None goes by the
        columns of kind "group".
    amounts : sequence of float, default=(1.0,)
        Shares of each sampler's new rows to compare. The sampler runs once for all of them.
    top : int, default=None
        How many of the table's rows could be reviewed. None is twice its minority rows.
    synthetic : array of bool, default=None
        Rows that an earlier run made. They are left out, since they derive from rows that will
        be tested. None takes the column "lito_synthetic" if X has one, and otherwise recognises
        LITO's rows by their order.
    on_cost : callable
        Gets the `Cost` before any request, if a sampler uses an API; it may raise to stop the
        run. The default prints it on standard error.
    n_jobs : int, default=None
        How many splits joblib runs at once.
    random_state : int, default=0
        Seeds the splits, and any sampler or classifier that has no seed.
    progress : bool, default=True
        Whether to show a bar.

    Returns
    -------
    Evaluation
        With texts or a label matrix, only its `Scores`: the verdict, the scores and their
        intervals, by default for a logistic regression on TF-IDF.
    """
    if not isinstance(random_state, Integral) or random_state < 0:
        raise ValueError(f"random_state must be a whole number from 0, not {random_state!r}.")
    if top is not None and (not isinstance(top, Integral) or top < 1):
        raise ValueError(f"top must be a whole number of rows from 1, not {top!r}.")
    runner = Runner(on_cost, n_jobs, progress)
    if is_for_texts(X, y, samplers):
        if top is not None or np.ravel(amounts).tolist() != [1]:
            raise ValueError("top and amounts do not apply to texts or label matrices.")
        settings = classifier, cv, groups, synthetic, random_state
        return evaluate_texts(X, y, samplers, runner, *settings)
    frame, labels, containers = as_frames(X, y)
    if MARKER in frame.columns:
        synthetic = frame[MARKER] if synthetic is None else synthetic
        frame = frame.drop(columns=MARKER)
    if synthetic is None:
        real = ~unmarked_new_rows(frame, labels)
    else:
        real = ~read_marks(per_row(synthetic, len(frame), "synthetic"), "synthetic")
    groups = None if groups is None else pd.factorize(per_row(groups, len(frame), "groups"))[0]
    X_real, y_real, _ = as_frames(frame[real], labels[real])
    samplers = named_samplers(LITO() if samplers is None else samplers)
    methods = {name: _amounts(name, amounts) for name in samplers}
    kinds = next((s.kinds for s in samplers.values() if getattr(s, "kinds", None)), None)
    # Only to refuse or warn once, before the work: each fold learns its own schema.
    table = learn_table(X_real, y_real, kinds, derive=False)
    classifiers = choose_classifiers(classifier, len(table.class_counts))
    grouped = groups is not None
    grouping = table.schema.groups if groups is None else []
    if grouping:
        groups = linked(with_text_names(frame)[grouping])
    try:
        splits = make_splits(frame, labels, cv, groups, real, random_state)
    except ValueError as error:
        if not grouping:
            raise
        raise KindError(
            f"{error} The groups are those of {grouping}. To let a column's rows be parted, set "
            "its kind to 'identifier'."
        ) from error
    study = _Study(
        X_real.reset_index(drop=True), y_real, None if groups is None else groups[real], kinds,
        samplers, methods, classifiers, int(table.class_counts.argmax()), random_state,
        dict.fromkeys(table.schema.groups, "group"), containers.X_native,
    )  # fmt: skip
    findings, overlap = runner.run(study, splits)
    counts = pd.Series(table.class_counts, index=table.schema.label.levels)
    added = {m: np.mean([f.added[m] for f in findings], axis=0) for m in findings[0].added}
    candidates = {
        method: for_whole_table(samplers[name], counts, added[method] * counts.sum(), amount)
        for name, named in methods.items()
        for method, amount in named.items()
    }
    adviser = Adviser(candidates, overlap, int(counts.sum() - counts.max()), grouped, kinds)
    return Evaluation(findings, classifiers, adviser, counts, top, left_out=int((~real).sum()))


def unmarked_new_rows(X: pd.DataFrame, y: pd.Series) -> np.ndarray:
    """A mask of the rows that an earlier run made, where nothing marks them."""
    new = signed_rows(X, y)
    counts = np.bincount(pd.factorize(y[~new])[0])
    if len(counts) > 1 and len(set(counts)) == 1:
        raise ValueError(
            f"Every class has {counts[0]:,} rows, so there is nothing to oversample. If the table "
            "was oversampled already, evaluate it as it was before, or add a column "
            f"{MARKER} with 1 in new rows and 0 in real ones."
        )
    return new


@dataclass(frozen=True)
class _Study:
    X: pd.DataFrame
    y: pd.Series
    groups: np.ndarray | None
    kinds: Mapping[Any, str] | None
    samplers: dict[str, Any]
    methods: dict[str, dict[str, float]]  # by sampler, the amount that each name stands for
    classifiers: dict[str, Any]
    largest: int
    seed: int
    group_kinds: dict[str, str]  # a training fold alone may hold too little evidence for them
    native: Native | None

    def run(self, number: int, split: Split) -> Findings:
        train, test = split
        fold = Fold(*self.rows(train), self._kinds(self.kinds), self.seed + number, self.native)
        comparison = Comparison(fold, fold.rows(*self.rows(test)), self.classifiers, self.largest)
        if number == 0:
            comparison.keep_example()
        # The baselines first, so that a classifier that cannot run costs no request.
        comparison.run_baselines(None if self.groups is None else self.groups[train])
        for name, template in self.samplers.items():
            sampler = seeded(template, fold.seed)
            for part in parts(sampler, LITO):
                part.set_params(progress=False, kinds=self._kinds(part.kinds))
            try:
                comparison.run_sampler(name, sampler, self.methods[name])
            except ShortfallError as error:
                error.args = (f"{name} fell short in split {number + 1}. {error}",)
                raise
        return comparison.findings

    def _kinds(self, given: Mapping[Any, str] | None) -> dict[Any, str]:
        return {**self.group_kinds, **(given or {})}

    def rows(self, at: np.ndarray) -> tuple[pd.DataFrame, pd.Series]:
        return self.X.iloc[at].reset_index(drop=True), self.y.iloc[at].reset_index(drop=True)


def _amounts(name: str, amounts: Sequence[float]) -> dict[str, float]:
    shares = sorted(set(np.ravel(amounts).tolist()))
    if not shares or not all(0 < share <= 1 for share in shares):
        raise ValueError(f"amounts must be shares above 0 and up to 1, not {amounts!r}.")
    return {name if shares == [1] else f"{name} at {100 * share:g}%": share for share in shares}
