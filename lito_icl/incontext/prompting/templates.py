"""Rendering a prompt from the packaged Jinja templates or the user's own."""

import re
from collections.abc import Mapping
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from lito_icl.backend import Job
from lito_icl.incontext.messages import TASKS, TEXT_TASKS, Question
from lito_icl.incontext.prompting.guide import (
    describe_bounds,
    describe_domain,
    describe_precision,
    describe_relations,
)
from lito_icl.incontext.prompting.notation import Notation, escape, quote
from lito_icl.incontext.prompting.summary import percent, summarise
from lito_icl.incontext.settings import Overrides, Settings
from lito_icl.table import Table
from lito_icl.table.logic.sentences import describe_derived
from lito_icl.table.schema import find_name

NAMES = (*TASKS, *TEXT_TASKS, "table", "texts")
END_OF_PREFIX = "\0end of prefix\0"
FILE_NAME = re.compile(r".*\.jinja|[^\s{]+\.\w+")


class Renderer:
    """The templates, with the settings that all of them are told."""

    def __init__(self, settings: Settings) -> None:
        packaged: jinja2.BaseLoader = jinja2.PackageLoader("lito_icl_prompts", "")
        if settings.style == "paper":
            paper = jinja2.PackageLoader("lito_icl_prompts", "paper")
            packaged = jinja2.ChoiceLoader([paper, packaged])
        own = jinja2.DictLoader(_read_overrides(settings.templates))
        # Sandboxed, since templates can arrive in a saved sampler.
        self._environment = ImmutableSandboxedEnvironment(
            loader=jinja2.ChoiceLoader([own, jinja2.PrefixLoader({"default": packaged}), packaged]),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            auto_reload=False,
        )
        self._variables = {
            "persona": settings.persona,
            "description": settings.description,
            "json": settings.reply_format == "json",
            "end_of_prefix": END_OF_PREFIX,
        }

    def render(self, task: str, variables: dict[str, Any]) -> tuple[str, str]:
        """The prompt, split where the part that requests share ends."""
        variables = self._variables | variables
        try:
            text = self._environment.get_template(f"{task}.jinja").render(variables)
        except Exception as error:  # an expression in a template can raise anything
            line = f" (line {error.lineno})" if hasattr(error, "lineno") else ""
            raise ValueError(
                f"The {task} template failed{line}: {error}. "
                f"Its variables are {', '.join(sorted(variables))}."
            ) from error
        prefix, _, tail = text.strip().rpartition(END_OF_PREFIX)
        return prefix.replace(END_OF_PREFIX, ""), tail


class Templates:
    """All that the templates are told about one table."""

    def __init__(self, settings: Settings, table: Table, job: Job, notation: Notation) -> None:
        self._renderer, schema = Renderer(settings), table.schema
        # Columns that are never sent may be described too.
        known = [*map(str, schema.header), schema.label.name]
        notes = by_name(settings.column_descriptions, known, "column_descriptions")
        meanings = by_name(settings.class_descriptions, schema.label.texts, "class_descriptions")
        self._classes = [
            {"name": quote(text), "description": meanings.get(text), "share": percent(share)}
            for text, share in zip(
                schema.label.texts, table.class_counts / len(table.labels), strict=True
            )
        ]
        largest = int(table.class_counts.argmax())
        self._summaries = [  # a teacher is tested on the other classes
            [] if job.teaches and label != largest else _summaries(table, notation, label)
            for label in range(len(self._classes))
        ]
        self._relations = describe_relations(notation)
        # What a small context can do without.
        self.details = "\n".join(chain(self._relations, *self._summaries))
        self._variables = {
            "columns": [
                {
                    "name": quote(column.name),
                    "domain": describe_domain(notation, i, table.cells.iloc[:, i].to_numpy()),
                    "precision": describe_precision(column),
                    "description": notes.get(column.name),
                }
                for i, column in enumerate(schema.columns)
            ],
            "derived": [
                {
                    "formula": escape(describe_derived(d, private=True)),
                    "description": notes.get(d.name),
                }
                for d in schema.derived
            ],
            "label": notation.header[-1],
            "largest": self._classes[largest]["name"],
            "label_description": notes.get(schema.label.name),
            "header": ",".join(notation.header),
            "features": ",".join(notation.header[:-1]),
            "bounds": describe_bounds(notation, job),
            "id_name": notation.id_name,
            "missing": notation.missing,
        }

    def render(
        self,
        question: Question,
        examples: list[list[list[str]]],
        rows: list[dict[str, Any]],
        detailed: bool,
    ) -> tuple[str, str]:
        task, label = question.task, question.label
        variables = self._variables | {
            "classes": [
                about
                | {
                    "examples": [",".join(texts) for texts in shown],
                    "rows": [",".join(texts[:-1]) for texts in shown],
                    "summaries": summaries if detailed else [],
                }
                for about, shown, summaries in zip(
                    self._classes, examples, self._summaries, strict=True
                )
            ],
            "relations": self._relations if detailed else [],
            "focus": question.focus,
            "shots": [texts for group in zip_longest(*examples) for texts in group if texts],
            "rows": rows,
            "n": len(rows),
        }
        if label is not None:
            variables["target"] = self._classes[label]["name"]
        return self._renderer.render(task, variables)


def _summaries(table: Table, notation: Notation, label: int) -> list[str]:
    cells = table.cells.to_numpy()[table.labels == label]
    texts = (summarise(notation, i, column) for i, column in enumerate(cells.T))
    return [f"{notation.header[i]}: {text}" for i, text in enumerate(texts) if text]


def _read_overrides(overrides: Overrides) -> dict[str, str]:
    """The source of each of the user's templates, by file name."""
    if overrides is None:
        return {}
    if isinstance(overrides, Mapping):
        return {
            f"{find_name(str(name).removesuffix('.jinja'), NAMES, 'templates')}.jinja": _source(own)
            for name, own in overrides.items()
        }
    path = Path(overrides).expanduser()
    files = sorted(path.glob("*.jinja")) if path.is_dir() else [path]
    if not path.exists() or not any(file.stem in NAMES for file in files):
        raise ValueError(
            f"There is no template at {path}. Give a file named, or a folder that holds, one of "
            f"{', '.join(f'{name}.jinja' for name in NAMES)}."
        )
    return {f"{file.stem}.jinja": _source(file) for file in files}


def _source(template: str | Path) -> str:
    if isinstance(template, Path) or FILE_NAME.fullmatch(template):
        return Path(template).expanduser().read_text(encoding="utf-8-sig")
    return template


def by_name(given: Mapping[Any, str] | None, names: list[str], setting: str) -> dict[str, str]:
    return {find_name(name, names, setting): text for name, text in (given or {}).items()}
