"""The learners that are compared, and those that are blended, by default."""

from typing import Any

from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler


def usual_learners() -> dict[str, Any]:
    # Leaves must fit a rare class, and early stopping would validate on synthetic rows.
    boosted = HistGradientBoostingClassifier(
        max_depth=4, min_samples_leaf=5, l2_regularization=1.0, max_features=0.3, max_bins=63,
        early_stopping=False,
    )  # fmt: skip
    return {
        "boosted": boosted,
        "forest": RandomForestClassifier(min_samples_leaf=2, criterion="entropy"),
        "logistic": LogisticRegression(max_iter=1000),
    }


def unlike_learners() -> list[Any]:
    """Five that err in different places. Ranks suit a linear model where columns are skewed."""
    ranks = QuantileTransformer(n_quantiles=50)
    linear = make_pipeline(ranks, StandardScaler(), LogisticRegression(C=0.1, max_iter=300))
    network = MLPClassifier((32,), alpha=1.0, solver="lbfgs", max_iter=60)
    return [*usual_learners().values(), linear, network]


def check_learner(learner: Any, name: str) -> None:
    if not hasattr(learner, "predict_proba"):
        raise ValueError(
            f"The classifier {name!r} has no predict_proba. CalibratedClassifierCV adds one."
        )
