"""Looking into and seeding a user's scikit-learn estimator."""

from typing import Any

from sklearn.base import clone


def seeded(estimator: Any, seed: int) -> Any:
    """A clone in which every random state left open is `seed`."""
    estimator = clone(estimator, safe=False)
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    unset = [name for name in settings if name.endswith("random_state") and settings[name] is None]
    return estimator.set_params(**dict.fromkeys(unset, seed)) if unset else estimator


def parts(estimator: Any, kind: type) -> list[Any]:
    """The estimator itself and all that it wraps, as far as they are of `kind`."""
    wrapped = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    return [part for part in (estimator, *wrapped) if isinstance(part, kind)]
