"""What makes a function a `lito` command: shared groups of options, and errors in one line."""

import dataclasses
import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any

import typer

from lito_icl.errors import BackendError, ShortfallError

USER_ERRORS = (ValueError, OSError, ImportError, BackendError, ShortfallError)
FLAGS = {"kinds": " (--kind COLUMN=KIND)"}  # by the setting that an error or warning carries


def command(function: Callable[..., None]) -> Callable[..., None]:
    """A parameter annotated with a dataclass becomes one option for each of its fields."""
    parameters = inspect.signature(function).parameters
    groups: dict[str, Any] = {
        name: parameter.annotation
        for name, parameter in parameters.items()
        if dataclasses.is_dataclass(parameter.annotation)
    }

    @functools.wraps(function)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{f.name: values.pop(f.name) for f in dataclasses.fields(group)})
        with warnings.catch_warnings():
            once = functools.cache(tell)  # a command may learn the same schema several times
            warnings.showwarning = lambda text, *_, **__: once(f"Warning: {_for_a_shell(text)}")
            try:
                function(**values)
            except USER_ERRORS as error:
                tell(f"Error: {_for_a_shell(error)}")
                raise typer.Exit(1) from error

    options = [parameter for name, parameter in parameters.items() if name not in groups]
    for group in groups.values():
        options += inspect.signature(group).parameters.values()
    keywords = [option.replace(kind=inspect.Parameter.KEYWORD_ONLY) for option in options]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {option.name: option.annotation for option in options}
    return run


def tell(message: str) -> None:
    """Say something that is not a result, on standard error."""
    typer.echo(message, err=True)


def _for_a_shell(problem: object) -> str:
    """The library's message in one line, with flags for the settings that it names."""
    return " ".join(str(problem).splitlines()) + FLAGS.get(getattr(problem, "setting", ""), "")
