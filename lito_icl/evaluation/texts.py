"""`evaluate` on texts and on label matrices, which have no cells to interpolate or to draw."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from lito_icl.classifying.folds import linked, per_row
from lito_icl.evaluation.running import Runner, named_samplers
from lito_icl.evaluation.scores import Scores
from lito_icl.evaluation.splits import make_splits
from lito_icl.evaluation.text_study import TextStudy, strata, text_classifiers
from lito_icl.multilabel import MLSMOTE, TextSampler
from lito_icl.multilabel.inputs import check_targets, check_texts
from lito_icl.sampling.estimators import parts
from lito_icl.table import learn_table
from lito_icl.table.inputs import as_frame
from lito_icl.table.native import to_pandas
from lito_icl.table.schema import with_text_names
from lito_icl.table.signature import MARKER, read_marks, signed_texts


def is_for_texts(X: Any, y: Any, samplers: Any) -> bool:
    given = named_samplers(samplers).values() if samplers is not None else ()
    if any(isinstance(s, TextSampler) or "text" in _kinds(s).values() for s in given):
        return True
    labels = to_pandas(y)[0]
    labels = labels.toarray() if issparse(labels) else np.asarray(labels, object)
    is_matrix = labels.ndim == 2 and labels.shape[1] > 1
    return _is_bare(X) or (is_matrix and not ((labels == 1).sum(axis=1) == 1).all())


def evaluate_texts(
    X: Any,
    y: Any,
    samplers: Any,
    runner: Runner,
    classifier: Any,
    cv: Any,
    groups: Any,
    synthetic: Any,
    seed: int,
) -> Scores:
    bare = _is_bare(X)
    if bare and samplers is None:
        raise ValueError("For texts, give a sampler, such as TextSampler(OpenAIBackend()).")
    samplers = named_samplers(MLSMOTE() if samplers is None else samplers)
    classifiers = text_classifiers(classifier)
    if any(parts(own, TextSampler) for own in classifiers.values()):
        raise ValueError("Give the TextSampler as a sampler, and not inside the classifier.")
    frame = pd.DataFrame({"text": check_texts(X)}) if bare else as_frame(to_pandas(X)[0])[0]
    labels, names, exclusive = check_targets(y, len(frame))
    if MARKER in frame.columns:
        synthetic = frame[MARKER] if synthetic is None else synthetic
        frame = frame.drop(columns=MARKER)
    if synthetic is None:
        real = ~signed_texts(frame, labels)
    else:
        real = ~read_marks(per_row(synthetic, len(frame), "synthetic"), "synthetic")
    kinds = next(filter(None, map(_kinds, samplers.values())), {})
    if bare or any(isinstance(sampler, TextSampler) for sampler in samplers.values()):
        frame = pd.DataFrame({frame.columns[0]: check_texts(frame)})
        kinds = {frame.columns[0]: "text"}
    classes = pd.Series(names[labels.argmax(axis=1)] if exclusive else strata(labels))
    schema = learn_table(frame[real], classes[real], kinds, derive=False).schema
    if not schema.columns:  # beside the texts there is nothing to encode, or only an id
        kinds = dict.fromkeys(frame.columns, "ignore") | {c.name: "text" for c in schema.texts}
    if groups is not None:
        groups = pd.factorize(per_row(groups, len(frame), "groups"))[0]
    elif schema.groups:
        groups = linked(with_text_names(frame)[schema.groups])
    elif frame.shape[1] == 1 and schema.texts and isinstance(cv, Integral | None):
        groups = linked(frame)  # a text that occurs twice must not be tested on itself
    splits = make_splits(frame, classes, cv, groups, real, seed)
    study = TextStudy(
        frame[real], labels[real], names, exclusive, None if groups is None else groups[real],
        kinds, bare, samplers, classifiers, seed,
    )  # fmt: skip
    findings, overlap = runner.run(study, splits)
    counts = pd.Series(study.labels.sum(axis=0), names)
    sizes = pd.Series([real.sum(), study.labels[:, study.rare].any(axis=1).sum()])
    left_out = int((~real).sum())
    return Scores(findings, [*samplers], overlap, counts, left_out, None if exclusive else sizes)


def _is_bare(X: Any) -> bool:
    """Whether X is a list of texts, and no table."""
    X = to_pandas(X)[0]
    is_flat = isinstance(X, list | tuple) or getattr(X, "ndim", 2) == 1
    return is_flat and any(isinstance(value, str) for value in X)


def _kinds(sampler: Any) -> dict[Any, str]:
    return dict(getattr(sampler, "kinds", None) or {})
