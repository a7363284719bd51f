"""`lito train`: a table file in, a saved classifier out."""

__lazy_modules__ = ["lito_icl", "lito_icl.files"]

from pathlib import Path
from typing import Annotated, Literal

import typer

from lito_icl import LITOClassifier
from lito_icl.cli.command import tell
from lito_icl.cli.options import Force, Settings, Source, numbers_by_name
from lito_icl.files import check_writable, writing


def train(
    source: Source,
    settings: Settings,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The file to write.")
    ],
    cost: Annotated[
        list[str] | None,
        typer.Option(
            help="What missing a class costs, where other mistakes cost 1. Repeatable.",
            metavar="CLASS=N",
        ),
    ] = None,
    classifier: Annotated[
        Literal["boosted", "forest", "logistic"] | None,
        typer.Option(help="One learner, in place of a blend of five."),
    ] = None,
    new_rows: Annotated[
        bool, typer.Option(help="Blend in models that learn from new rows.")
    ] = True,
    force: Force = False,
) -> None:
    """Train a classifier with calibrated probabilities, for lito predict to use.

    Example: lito train orders.csv --target status --cost fraud=20 -o orders.model
    """
    if settings.teacher and not new_rows:
        raise ValueError("Give --teacher or --no-new-rows, not both.")
    costs = numbers_by_name("--cost", cost) or None
    if output.exists() and output.samefile(source.file):
        raise FileExistsError(f"{output} is the input. Choose another name for the model.")
    check_writable(output, force, source.file)
    data = source.read()
    sampler = settings.sampler(data)
    model = LITOClassifier(
        classifier, sampler if new_rows else "passthrough", costs, kinds=sampler.kinds,
        random_state=settings.seed,
    ).fit(data.frame.drop(columns=data.target), data.y)  # fmt: skip
    with writing(output, force, source.file) as scratch:
        model.save(scratch)
    if new_rows and model.report_.asked:
        tell(str(model.report_))
    shares = zip(model.classes_, model.class_shares_, strict=True)
    classes = ", ".join(f"{label} ({share:.1%})" for label, share in shares)
    typer.echo(f"Trained on the classes {classes}. Wrote {output}.")
    if costs is None:
        typer.echo("It names the likeliest class. To catch more of a rare one, add --cost CLASS=N.")
