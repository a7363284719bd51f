"""What each mistake costs, and so which class to name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lito_icl.table.schema import find_name


def cost_matrix(costs: Any, classes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """A row for each true class, and a column for each decision."""
    mistakes = 1 - np.eye(len(classes))
    if costs is None:
        return mistakes
    if isinstance(costs, str):
        return mistakes / shares[:, None]
    if isinstance(costs, Mapping):
        missing, labels, names = [1] * len(classes), classes.tolist(), [*map(str, classes)]
        for label, cost in costs.items():
            known = label in labels
            at = labels.index(label) if known else names.index(find_name(label, names, "costs"))
            missing[at] = cost
        matrix = mistakes * _numbers(missing, (len(classes),))[:, None]
        if (matrix >= 0).all():
            return matrix
        raise ValueError(f"Missing a class cannot cost less than nothing: {dict(costs)}.")
    return _numbers(costs, mistakes.shape)


def _numbers(costs: Any, shape: tuple[int, ...]) -> np.ndarray:
    values = np.asarray(costs)
    if values.dtype.kind not in "iuf" or values.shape != shape or not np.isfinite(values).all():
        raise ValueError(
            "costs must be finite numbers: by class, what missing it costs, or a matrix with a "
            f"row and a column for each of the {shape[0]} classes. It holds {values.tolist()}."
        )
    return values.astype(float)
