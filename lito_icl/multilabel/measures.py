"""How imbalanced a multi-label data set is (Charte et al., 2015).

Every function takes `Y`, a dense or sparse matrix or a frame with one column of 0 and 1 per label.
"""

from typing import Any

import numpy as np
import pandas as pd

from lito_icl.multilabel.inputs import check_labels, check_same_labels, column_names

# IRLbl values this close to MeanIR equal it, up to rounding.
TOLERANCE = 1e-12


def irlbl(Y: Any) -> np.ndarray:
    """Per label, the commonest label's count over its own; NaN for a label without rows."""
    counts = check_labels(Y).sum(axis=0)
    return counts.max() / np.where(counts > 0, counts, np.nan)


def mean_ir(Y: Any) -> float:
    """The mean IRLbl of the labels that occur."""
    return float(np.nanmean(irlbl(Y)))


def cvir(Y: Any) -> float:
    """The coefficient of variation of IRLbl; 0 when only one label occurs."""
    ratios = irlbl(Y)
    ratios = ratios[~np.isnan(ratios)]
    return float(ratios.std(ddof=1) / ratios.mean()) if len(ratios) > 1 else 0.0


def scumble(Y: Any) -> float:
    """How much rare and common labels share rows, from 0 (never) towards 1."""
    labels = check_labels(Y)
    ratios = np.nan_to_num(irlbl(labels), nan=1)
    mixed = labels[labels.sum(axis=1) > 1]
    sizes = mixed.sum(axis=1)
    geometric, arithmetic = np.exp(mixed @ np.log(ratios) / sizes), mixed @ ratios / sizes
    return float((1 - geometric / arithmetic).clip(min=0).sum() / len(labels))


def cardinality(Y: Any) -> float:
    """The mean number of labels per row."""
    return float(check_labels(Y).sum(axis=1).mean())


def minority_labels(Y: Any) -> np.ndarray:
    """A mask of the labels whose IRLbl is above MeanIR."""
    return irlbl(Y) > mean_ir(Y) * (1 + TOLERANCE)


def majority_labels(Y: Any) -> np.ndarray:
    """A mask of the labels whose IRLbl is below MeanIR."""
    return irlbl(Y) < mean_ir(Y) * (1 - TOLERANCE)


def imbalance_summary(Y: Any, Y_resampled: Any = None) -> pd.DataFrame:
    """Rows, cardinality, MeanIR, CVIR and SCUMBLE, in a row "before" and a row "after"."""
    rows = {
        stage: (len(labels), cardinality(labels), mean_ir(labels), cvir(labels), scumble(labels))
        for stage, labels in _stages(Y, Y_resampled).items()
    }
    columns = ["rows", "cardinality", "MeanIR", "CVIR", "SCUMBLE"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def label_counts(Y: Any, Y_resampled: Any = None) -> pd.DataFrame:
    """The rows that carry each label, in a column "before" and a column "after"."""
    counts = {stage: labels.sum(axis=0) for stage, labels in _stages(Y, Y_resampled).items()}
    return pd.DataFrame(counts, index=column_names(Y))


def _stages(Y: Any, Y_resampled: Any) -> dict[str, np.ndarray]:
    before = check_labels(Y)
    if Y_resampled is None:
        return {"before": before}
    after = check_labels(Y_resampled)
    check_same_labels(Y_resampled, column_names(Y).tolist(), "Y_resampled")
    return {"before": before, "after": after}
