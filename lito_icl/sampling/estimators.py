"""Looking into and seeding a user's scikit-learn estimator."""

from collections.abc import Iterable
from typing import Any

from imblearn.base import BaseSampler
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags


def seeded(estimator: Any, seed: int) -> Any:
    """A clone in which every random state left open is `seed`."""
    estimator = clone(estimator, safe=False)
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    unset = [name for name in settings if name.endswith("random_state") and settings[name] is None]
    return estimator.set_params(**dict.fromkeys(unset, seed)) if unset else estimator


def for_positions(classifier: Any, classes: Iterable[Any]) -> Any:
    """Changes class weights by label, in place, to suit labels that are positions in `classes`."""
    positions = {label: i for i, label in enumerate(classes)}
    for name, weights in classifier.get_params().items():
        if name.endswith("class_weight") and isinstance(weights, dict):
            by_position = {positions.get(label, label): w for label, w in weights.items()}
            classifier.set_params(**{name: by_position})
    return classifier


def parts(estimator: Any, kind: type) -> list[Any]:
    """The estimator itself and all that it wraps, as far as they are of `kind`."""
    wrapped = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    return [part for part in (estimator, *wrapped) if isinstance(part, kind)]


def encodes(classifier: Any) -> bool:
    """A Pipeline, wrapped or not, is shown the table's own columns. Any other is shown numbers."""
    return bool(parts(classifier, Pipeline))


def needs_numbers(sampler: Any) -> bool:
    """Whether it is one of imbalanced-learn's samplers that take no text."""
    return isinstance(sampler, BaseSampler) and not get_tags(sampler).input_tags.string
