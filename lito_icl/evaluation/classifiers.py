"""The classifiers that show whether new rows helped."""

from collections.abc import Mapping
from typing import Any

from sklearn.ensemble import (
    AdaBoostClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import has_fit_parameter

from lito_icl.classifying.learners import check_learner, usual_learners


def choose_classifiers(choice: Any, n_classes: int) -> dict[str, Any]:
    """Unfitted classifiers by name, from a set's name, a classifier or a dict of them."""
    if isinstance(choice, str):
        usual = usual_learners()
        sets = {name: {name: classifier} for name, classifier in usual.items()}
        sets |= {"paper": paper_classifiers(n_classes), "usual": usual}
        if choice not in sets:
            raise ValueError(
                f"classifier must be one of {[*sets]} or a classifier, not {choice!r}."
            )
        return sets[choice]
    chosen = dict(choice) if isinstance(choice, Mapping) else {type(choice).__name__: choice}
    if not chosen:
        raise ValueError("classifier is an empty dict.")
    for name, classifier in chosen.items():
        check_learner(classifier, name)
    return chosen


def paper_classifiers(n_classes: int) -> dict[str, Any]:
    """Appendix A.2 of the LITO paper, with scikit-learn's boosting in XGBoost's place."""
    classifiers = {
        "tree": DecisionTreeClassifier(max_depth=32),
        "logistic": LogisticRegression(max_iter=1000),
    }
    if n_classes == 2:
        classifiers["adaboost"] = AdaBoostClassifier(n_estimators=100)
        classifiers["mlp"] = MLPClassifier(hidden_layer_sizes=(100, 100), max_iter=200)
    else:
        classifiers["forest"] = RandomForestClassifier(n_estimators=100, max_depth=8)
        classifiers["boosted"] = HistGradientBoostingClassifier(
            max_depth=5, min_samples_leaf=5, l2_regularization=1.0, early_stopping=False
        )
    return classifiers


def weight_parameter(classifier: Any) -> str | None:
    """The argument of `fit` that weights rows, if there is one."""
    if isinstance(classifier, Pipeline):
        name, last = classifier.steps[-1]
        inner = weight_parameter(last)
        return inner and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(classifier, "sample_weight") else None
