"""Rebalance imbalanced tables with language models."""

# So that `lito --help` does not wait for scikit-learn.
__lazy_modules__ = [
    "lito_icl.classifier",
    "lito_icl.evaluation",
    "lito_icl.incontext",
    "lito_icl.sampler",
    "local_backend",
]

from lito_icl.classifier import LITOClassifier
from lito_icl.errors import BackendError, LITOWarning, ShortfallError
from lito_icl.evaluation import evaluate
from lito_icl.incontext import OpenAIBackend, Workbench
from lito_icl.sampler import LITO
from local_backend import LocalBackend

__all__ = [
    "LITO",
    "BackendError",
    "LITOClassifier",
    "LITOWarning",
    "LocalBackend",
    "OpenAIBackend",
    "ShortfallError",
    "Workbench",
    "evaluate",
]
