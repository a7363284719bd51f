"""The learners that are blended and compared by default."""

from typing import Any

from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression


def usual_learners() -> dict[str, Any]:
    # Leaves must fit a rare class, and early stopping would validate on synthetic rows.
    boosted = HistGradientBoostingClassifier(
        max_iter=150, max_depth=4, min_samples_leaf=5, l2_regularization=1.0, early_stopping=False
    )
    return {
        "boosted": boosted,
        "forest": RandomForestClassifier(min_samples_leaf=2),
        "logistic": LogisticRegression(max_iter=1000),
    }


def check_learner(learner: Any, name: str) -> None:
    if not hasattr(learner, "predict_proba"):
        raise ValueError(
            f"The classifier {name!r} has no predict_proba. CalibratedClassifierCV adds one."
        )
