"""Rebalance imbalanced tables with language models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lito_icl.errors import BackendError, LITOWarning, ShortfallError
    from lito_icl.evaluation import evaluate
    from lito_icl.incontext import OpenAIBackend, Workbench
    from lito_icl.sampler import LITO
    from local_backend import LocalBackend

__all__ = [
    "LITO",
    "BackendError",
    "LITOWarning",
    "LocalBackend",
    "OpenAIBackend",
    "ShortfallError",
    "Workbench",
    "evaluate",
]

# Each name is imported on first use, so that `lito --help` does not wait for scikit-learn.
_HOMES = {
    "LITO": "lito_icl.sampler",
    "BackendError": "lito_icl.errors",
    "LITOWarning": "lito_icl.errors",
    "LocalBackend": "local_backend",
    "OpenAIBackend": "lito_icl.incontext",
    "ShortfallError": "lito_icl.errors",
    "Workbench": "lito_icl.incontext",
    "evaluate": "lito_icl.evaluation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lito_icl' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
