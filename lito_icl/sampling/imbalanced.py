"""Where LITO fits into imbalanced-learn more kindly than its base class would."""

import inspect
import traceback
from typing import Any

import numpy as np
from imblearn.pipeline import Pipeline
from imblearn.utils import check_sampling_strategy
from sklearn.utils.metadata_routing import get_routing_for_object


def rows_to_add(strategy: Any, y: np.ndarray) -> dict[Any, int]:
    """By class. A ratio that is already met adds nothing, since folds fall on both sides of it."""
    classes, counts = np.unique(y, return_counts=True)
    is_ratio = isinstance(strategy, float) and len(classes) == 2
    if is_ratio and strategy * counts.max() - counts.min() < 1:
        return {classes[counts.argmin()]: 0}
    return check_sampling_strategy(strategy, y, "over-sampling")


def refuse_later_weights(real_rows: int) -> None:
    """A pipeline hands its last step the weights of the real rows, which then fails.

    It tells a sampler nothing of them, so only the call itself can show them in time.
    """
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code.co_name != "fit" or not isinstance(frame.f_locals.get("self"), Pipeline):
            continue
        last, estimator = frame.f_locals["self"].steps[-1]
        for name, weights in frame.f_locals.get("params", {}).items():
            is_named = name.startswith(f"{last}__") and name.endswith("__sample_weight")
            is_routed = name == "sample_weight" and _asks_for_weights(estimator)
            if (is_named or is_routed) and np.shape(weights) == (real_rows,):
                raise ValueError(
                    f"{name} has no weights for new rows, and a pipeline cannot add them. Call "
                    "fit_resample yourself and extend the weights, or use class_weight."
                )
        return


def _asks_for_weights(estimator: Any) -> bool:
    return bool(get_routing_for_object(estimator).consumes("fit", ["sample_weight"]))
