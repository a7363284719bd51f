"""What lito-icl raises and warns with, beyond ValueError for bad input."""

import inspect
import traceback
import warnings
from itertools import takewhile
from typing import Any


class LITOWarning(UserWarning):
    """Something about the table or the run that deserves a look."""

    setting = ""  # the parameter that would settle it, which a front end can name its own way


def warn(message: str, setting: str = "") -> None:
    """A `LITOWarning` that points at the caller's line, however deep in the package it arose."""
    stack = traceback.walk_stack(inspect.currentframe())
    modules = (frame.f_globals.get("__name__", "") for frame, _ in stack)
    ours = takewhile(lambda name: name.partition(".")[0] in ("lito_icl", "contextlib"), modules)
    warning = LITOWarning(message)
    warning.setting = setting
    warnings.warn(warning, stacklevel=len(list(ours)) + 1)


class KindError(ValueError):
    """A column that cannot be used until it is changed or its kind is given."""

    setting = "kinds"


class BackendError(RuntimeError):
    """A backend cannot go on: a refused key, a spent budget, a server that stays down.

    `usage` is what the failed call had already paid for.
    """

    usage: Any = None


class ShortfallError(RuntimeError):
    """Fewer rows were accepted than asked for.

    Attributes
    ----------
    X, y
        The new rows accepted so far and their labels, in the form of the input.
    report : Report
        What was drafted, and what was rejected for which reason.
    """

    def __init__(self, message: str, X: Any = None, y: Any = None, report: Any = None) -> None:
        super().__init__(message)
        self.X, self.y, self.report = X, y, report
