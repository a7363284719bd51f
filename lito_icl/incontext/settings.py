"""The settings that `OpenAIBackend` hands down to its parts. Its docstring explains them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar

from sklearn.utils._param_validation import Interval, StrOptions

Overrides = str | Path | Mapping[str, str | Path] | None
_COUNT = Interval(Integral, 1, None, closed="left")


@dataclass(eq=False, repr=False)
class Settings:
    model: str = "gpt-6-luna"
    _: KW_ONLY
    base_url: str | None = None
    api_key_env: str | None = None
    client_factory: Callable[[], Any] | None = None
    context_tokens: int | None = None
    max_total_tokens: int = 5_000_000
    max_real_rows: int | None = None
    prices: Sequence[float] | None = None
    examples_per_class: int = 30
    rows_per_request: int = 50
    reply_format: str = "auto"
    style: str = "compact"
    persona: str | None = None
    description: str | None = None
    column_descriptions: Mapping[Any, str] | None = None
    class_descriptions: Mapping[Any, str] | None = None
    templates: Overrides = None
    temperature: float = 1.0
    request_options: Mapping[str, Any] | None = None
    concurrency: int = 8
    timeout: float | None = None
    cache: bool = True
    cache_dir: str | Path | None = None

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "model": [str],
        "base_url": [str, None],
        "api_key_env": [str, None],
        "client_factory": [callable, None],
        "context_tokens": [_COUNT, None],
        "max_total_tokens": [_COUNT],
        "max_real_rows": [Interval(Integral, 0, None, closed="left"), None],
        "prices": [tuple, list, None],
        "examples_per_class": [Interval(Integral, 1, 1000, closed="both")],
        "rows_per_request": [Interval(Integral, 1, 500, closed="both")],
        "reply_format": [StrOptions({"auto", "csv", "json"})],
        "style": [StrOptions({"compact", "paper"})],
        "persona": [str, None],
        "description": [str, None],
        "column_descriptions": [Mapping, None],
        "class_descriptions": [Mapping, None],
        "templates": [str, Path, Mapping, None],
        "temperature": [Interval(Real, 0, 2, closed="both")],
        "request_options": [Mapping, None],
        "concurrency": [Interval(Integral, 1, 256, closed="both")],
        "timeout": [Interval(Real, 0, None, closed="neither"), None],
        "cache": ["boolean"],
        "cache_dir": [str, Path, None],
    }
