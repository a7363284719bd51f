"""`lito oversample`: a table file in, the same table with balanced classes out."""

__lazy_modules__ = ["lito_icl", "lito_icl.files"]

from pathlib import Path
from typing import Annotated

import typer

from lito_icl import LITO
from lito_icl.cli.options import Force, Settings, Source
from lito_icl.errors import ShortfallError
from lito_icl.files import MARKER, Dataset, Output, unused_path


def oversample(
    source: Source,
    settings: Settings,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT", help="Its ending chooses the format."),
    ] = None,
    force: Force = False,
    mark: Annotated[
        bool, typer.Option("--mark", help="Add a column lito_synthetic: 1 in new rows, else 0.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show columns, counts and any cost; run no model.")
    ] = False,
) -> None:
    """Add new rows to the smaller classes. The real rows come first, unchanged.

    Examples:

    lito oversample patients.csv --target diagnosis -o balanced.csv

    lito oversample orders.xlsx -t fraud -o balanced.xlsx --method borderline --ratio 0.5 --mark

    lito oversample patients.csv -t diagnosis --backend openai --dry-run
    """
    if output is None and not dry_run:
        raise ValueError("Say where to write with -o, or look first with --dry-run.")
    data = source.read()
    if data.synthetic is not None:
        raise ValueError(
            f"{source.file} has a {MARKER} column, so it is the output of an earlier run. "
            "Oversample the original table."
        )
    if output is None or dry_run:
        _preview(settings.sampler(data), data)
        return
    destination = Output(output, data, force, mark)
    sampler = settings.sampler(data)
    destination.check(_rows_to_add(sampler, data))
    try:
        X, y = sampler.fit_resample(data.X, data.y)
    except ShortfallError as error:
        if not len(error.X):
            raise
        partial = Output(unused_path(output, "partial"), data, False, mark)
        partial.write(error.X, error.y, sampler.schema_)
        raise ShortfallError(
            f"{error} The real rows and those accepted so far are in {partial.path}."
        ) from error
    real = len(data.X)
    destination.write(X.iloc[real:], y.iloc[real:], sampler.schema_)
    typer.echo(f"{_counts(sampler, data)}\n\n{sampler.report_}\nWrote {len(X):,} rows to {output}.")


def _preview(sampler: LITO, data: Dataset) -> None:
    columns = sampler.fit(data.X, data.y).schema_.describe()
    columns["missing"] = columns["missing"].map({True: "yes", False: "no", None: ""})
    typer.echo(f"{columns.to_string()}\n")
    if relations := sampler.schema_.describe_relations():
        typer.echo("\n  ".join(["In new rows, as in real ones:", *relations]) + "\n")
    typer.echo(_counts(sampler, data))
    for estimate in sampler.estimate(data.X, data.y):
        typer.echo(f"\n{estimate}")


def _rows_to_add(sampler: LITO, data: Dataset) -> int:
    return int(sum(sampler.sampling_strategy(data.y).values()) - len(data.y))


def _counts(sampler: LITO, data: Dataset) -> str:
    counts = data.y.astype(object).value_counts().to_frame("real")
    counts["new"] = [sampler.sampling_strategy_.get(label, 0) for label in counts.index]
    counts["total"] = counts["real"] + counts["new"]
    return counts.rename_axis(index=None, columns=data.y.name).to_string()
