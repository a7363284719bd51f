"""`lito prompts`: the prompts that the OpenAI backend would send for a table."""

__lazy_modules__ = ["lito_icl"]

from dataclasses import replace
from typing import Annotated, Literal

import typer

from lito_icl import Workbench
from lito_icl.cli.command import tell
from lito_icl.cli.options import Settings, Source

Task = Literal[
    "generate", "impute", "authenticate", "importance", "effects", "lesson", "write", "tag"
]


def prompts(
    source: Source,
    settings: Settings,
    task: Annotated[
        Task | None,
        typer.Option(help="Show this prompt only, not all that the method uses."),
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class to draft, if not the smallest.")
    ] = None,
    rows: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The most rows in a prompt.")
    ] = None,
) -> None:
    """Print prompts exactly as they would be sent, with their token counts. Sends nothing.

    Examples:

    lito prompts patients.csv --target diagnosis

    lito prompts patients.csv -t diagnosis --task impute --templates my_prompts > prompt.txt
    """
    if settings.backend == "local" and not settings.teacher:
        raise ValueError("Only --backend openai and --teacher openai use prompts.")
    if settings.method == "mixed" and not settings.teacher:
        raise ValueError("The mixed method is not offered over an API, so it has no prompts.")
    data = source.read()
    sampler = (settings if settings.teacher else replace(settings, backend="openai")).sampler(data)
    backend = sampler.get_params()["teacher" if settings.teacher else "backend"]
    bench = Workbench(
        data.X,
        data.y,
        backend,
        kinds=sampler.kinds,
        formulas=sampler.formulas,
        step=settings.step,
        random_state=settings.seed,
    )
    converts = settings.method == "borderline"
    used = {
        "importance": converts and settings.order == "importance",
        "impute" if converts else "generate": True,
        "authenticate": settings.authenticate,
    }
    if settings.teacher:
        used = {"effects": True, "lesson": True}
    if (schema := bench.table.schema).texts:
        used = {"generate": bool(schema.columns), "write": True, "tag": settings.authenticate}
    for name in [task] if task else filter(used.get, used):
        prompt = bench.render(name, label, rows)
        tell(f"\n--- {prompt.summary} ---")
        typer.echo(prompt.text)
