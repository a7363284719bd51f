"""The options that commands share. Heavy libraries load only once a command runs."""

__lazy_modules__ = ["lito_icl", "lito_icl.files", "lito_icl.table.schema"]

import functools
import json
from collections import Counter
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import typer

import lito_icl
from lito_icl import LITO
from lito_icl.cli.command import tell
from lito_icl.files import Dataset, Reading, read_dataset
from lito_icl.table.schema import find_name

INPUT, METHOD, MODEL, LOCAL, API = "Input", "Method", "Model", "Local backend", "OpenAI backend"
BACKEND_OF_PANEL = {LOCAL: "local", API: "openai"}  # an option there sets that backend's setting


def option(panel: str, help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, **settings)


Force = Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")]
CacheDir = Annotated[Path | None, option(API, "Where replies are kept.", metavar="DIR")]


@dataclass(frozen=True, kw_only=True)
class File:
    """The table to read."""

    file: Annotated[
        Path, typer.Argument(metavar="IN", help="A .csv, .tsv (also .gz), .parquet or .xlsx file.")
    ]
    separator: Annotated[
        str | None, option(INPUT, "Between cells: one character, or 'tab'.", metavar="CHAR")
    ] = None
    charset: Annotated[
        str | None, option(INPUT, "If not Unicode or Windows-1252: cp1251, say.", metavar="NAME")
    ] = None
    sheet: Annotated[str | None, option(INPUT, "The workbook's sheet.", metavar="NAME")] = None
    header_line: Annotated[
        int | None, option(INPUT, "The line that names the columns.", metavar="N", min=1)
    ] = None

    def reading(self, target: str) -> Reading:
        separator = "\t" if self.separator in ("tab", r"\t") else self.separator
        return Reading(target, separator, self.charset, self.sheet, self.header_line)


@dataclass(frozen=True, kw_only=True)
class Source(File):
    """The table to learn from."""

    target: Annotated[
        str, option(INPUT, "The column that holds the classes.", "--target", "-t", metavar="COLUMN")
    ]

    def read(self) -> Dataset:
        data = read_dataset(self.file, self.reading(self.target))
        tell(data.summary)
        return data


@dataclass(frozen=True)
class Settings:
    """The sampler and its backend. An option left out keeps the library's default."""

    method: Annotated[
        Literal["auto", "mixed", "conditional", "borderline"],
        option(
            METHOD,
            "conditional generates whole rows; borderline converts real rows of other classes; "
            "mixed does both and varies real rows too. auto is mixed with the default model, "
            "and otherwise conditional.",
            metavar="NAME",
        ),
    ] = "auto"
    authenticate: Annotated[
        bool, option(METHOD, "Keep only drafts that the model assigns to their class.")
    ] = True
    ratio: Annotated[
        float | None,
        option(METHOD, "Fill classes to this share of the largest.", metavar="R", min=0, max=1),
    ] = None
    count: Annotated[
        list[str] | None, option(METHOD, "A class's final size. Repeatable.", metavar="CLASS=N")
    ] = None
    seed: Annotated[
        int, option(METHOD, "The same seed gives the same rows.", metavar="N", min=0)
    ] = 0
    step: Annotated[
        int | None, option(METHOD, "Borderline: columns blanked in a round.", metavar="K", min=1)
    ] = None
    max_rounds: Annotated[
        int | None, option(METHOD, "Borderline: most rounds for one row.", metavar="N", min=1)
    ] = None
    order: Annotated[
        Literal["importance", "random"],
        option(METHOD, "Borderline: blank columns by importance, or at random.", metavar="NAME"),
    ] = "importance"
    kind: Annotated[
        list[str] | None,
        option(
            INPUT,
            "number, date, date:%d/%m/%Y, category, text, identifier, group or ignore. Repeatable.",
            metavar="COLUMN=KIND",
        ),
    ] = None
    formula: Annotated[
        list[str] | None,
        option(
            INPUT,
            "One that was not found: 'total=price*units'. total=none strikes out what was found "
            "about a column. Repeatable.",
            metavar="COLUMN=TEXT",
        ),
    ] = None
    bound: Annotated[
        list[str] | None,
        option(
            METHOD,
            "Limits for new values: age=18..65 or age=18.. Repeatable.",
            metavar="COLUMN=A..B",
        ),
    ] = None
    backend: Annotated[
        Literal["local", "openai"] | None,
        option(
            MODEL, "local (the default) keeps all rows here; openai sends examples to a server."
        ),
    ] = None
    teacher: Annotated[
        Literal["openai"] | None,
        option(MODEL, "A chat model that teaches the local one, in two requests a class."),
    ] = None
    model: Annotated[
        str | None, option(MODEL, "The model's name, or for local a folder.", metavar="NAME")
    ] = None
    setting: Annotated[
        list[str] | None,
        option(
            MODEL, "Any other setting of the backend. Repeatable.", "--set", metavar="NAME=JSON"
        ),
    ] = None
    encoding: Annotated[
        Literal["cell", "text"] | None, option(LOCAL, "A token for each cell, or rows as text.")
    ] = None
    device: Annotated[str | None, option(LOCAL, "auto, cpu, cuda or mps.", metavar="NAME")] = None
    steps: Annotated[int | None, option(LOCAL, "Training steps.", metavar="N", min=1)] = None
    base_url: Annotated[str | None, option(API, "Any compatible server.", metavar="URL")] = None
    context_tokens: Annotated[
        int | None, option(API, "The model's context window.", metavar="N", min=1)
    ] = None
    max_total_tokens: Annotated[
        int | None, option(API, "The run's budget.", metavar="N", min=1)
    ] = None
    cache_dir: CacheDir = None
    description: Annotated[
        str | None, option(API, "What the table is about, for the model.", metavar="TEXT")
    ] = None
    max_real_rows: Annotated[
        int | None, option(API, "The most real rows that may be sent.", metavar="N", min=0)
    ] = None
    templates: Annotated[
        Path | None, option(API, "A folder of your own prompt templates.", metavar="DIR")
    ] = None
    progress: Annotated[bool, typer.Option(help="Show progress bars.")] = True

    def sampler(self, data: Dataset) -> LITO:
        kinds = {data.column(name, "--kind"): kind for name, kind in _pairs("--kind", self.kind)}
        bounds = {data.column(n, "--bound"): _limits(v) for n, v in _pairs("--bound", self.bound)}
        formulas = {
            data.column(name.strip(), "--formula"): None if text.strip() == "none" else text
            for name, text in _pairs("--formula", self.formula)
        }
        backends = self._backends()
        return LITO(
            backends[self.backend or "local"],
            teacher=backends[self.teacher] if self.teacher else None,
            method=self.method,
            authenticate=self.authenticate,
            sampling_strategy=self._sampling_strategy(),
            random_state=self.seed,
            step=self.step,
            max_rounds=self.max_rounds,
            order=self.order,
            kinds=data.kinds | kinds or None,
            formulas=formulas or None,
            bounds=bounds or None,
            progress=self.progress,
        )

    def _backends(self) -> dict[str, Any]:
        """By kind. With a teacher, --model is the teacher's, and so is what --set can give it."""
        names = {"local": "LocalBackend", "openai": "OpenAIBackend"}  # imported only if used
        kinds = filter(None, (self.teacher, self.backend or "local"))
        backends: dict[str, Any] = {kind: getattr(lito_icl, names[kind])() for kind in kinds}
        for field in fields(self):
            owner = BACKEND_OF_PANEL.get(get_args(field.type)[1].rich_help_panel)
            if owner and (value := getattr(self, field.name)) is not None:
                if owner not in backends:
                    flag, other = field.name.replace("_", "-"), " or --teacher openai"
                    raise ValueError(
                        f"--{flag} needs --backend {owner}{other * (owner != 'local')}."
                    )
                backends[owner].set_params(**{field.name: value})
        settings = {} if self.model is None else {"model": self.model}
        settings |= {n.replace("-", "_"): _json(text) for n, text in _pairs("--set", self.setting)}
        first, *_ = backends.values()
        for name, value in settings.items():
            backend = next((b for b in backends.values() if name in b.get_params()), first)
            backend.set_params(**{name: value})
        return backends

    def _sampling_strategy(self) -> Any:
        if self.ratio is not None and self.count:
            raise ValueError("Give --ratio or --count, not both.")
        if self.count:
            return functools.partial(_final_counts, _pairs("--count", self.count))
        return functools.partial(_share_of_largest, 1 if self.ratio is None else self.ratio)


# Strategies are functions of y, so that they also suit the folds of an evaluation.
def _share_of_largest(ratio: float, y: Any) -> dict[Any, int]:
    counts = Counter(y.tolist())
    return {label: max(n, round(ratio * max(counts.values()))) for label, n in counts.items()}


def _final_counts(wanted: list[tuple[str, str]], y: Any) -> dict[Any, int]:
    counts = Counter(y.tolist())
    labels = {str(label): label for label in counts}
    final = dict(counts)
    for name, count in wanted:
        label = labels[find_name(name, labels, "--count")]
        if not count.isdecimal():
            raise ValueError(f"--count needs a whole number of rows, not {count!r}.")
        if int(count) < counts[label]:
            raise ValueError(
                f"--count is a final size, and {name!r} already has {counts[label]:,} rows."
            )
        final[label] = int(count)
    return final


def _pairs(flag: str, texts: list[str] | None) -> list[tuple[str, str]]:
    # Column names and classes may hold "=", as in ">=50K"; of the values, only JSON may.
    split = str.partition if flag == "--set" else str.rpartition
    pairs = [split(text, "=")[::2] for text in texts or ()]
    for text, (name, value) in zip(texts or (), pairs, strict=True):
        if not name or not value:
            raise ValueError(f"{flag} needs the form NAME=VALUE, not {text!r}.")
    return pairs


def numbers_by_name(flag: str, texts: list[str] | None) -> dict[str, float]:
    try:
        return {name: float(text) for name, text in _pairs(flag, texts)}
    except ValueError:
        raise ValueError(f"{flag} needs the form NAME=NUMBER, not {texts}.") from None


def _limits(text: str) -> tuple[str | None, str | None]:
    low, dots, high = text.partition("..")
    if not dots:
        raise ValueError(f"--bound needs limits such as 18..65, 18.. or ..65, not {text!r}.")
    return low or None, high or None


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return {"True": True, "False": False, "None": None}.get(text, text)
