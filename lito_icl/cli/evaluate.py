"""`lito evaluate`: whether oversampling helps on a table file."""

__lazy_modules__ = [
    "lito_icl.evaluation.study",
    "lito_icl.files",
    "lito_icl.table",
    "lito_icl.table.inference",
    "lito_icl.table.unmodelled",
    "numpy",
    "pandas",
]

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
import typer

import lito_icl.evaluation.study as study
from lito_icl.cli.command import tell
from lito_icl.cli.options import Force, Settings, Source, option
from lito_icl.extras import require
from lito_icl.files import check_writable, writing
from lito_icl.table import Number
from lito_icl.table.inference import infer_column
from lito_icl.table.unmodelled import Identifier

PANEL = "Evaluation"
FOLDS_IN_TIME = 5


def evaluate(
    source: Source,
    settings: Settings,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="REPORT", help="An .html report.")
    ] = None,
    force: Force = False,
    classifier: Annotated[
        Literal["usual", "boosted", "forest", "logistic", "paper"],
        option(
            PANEL,
            "usual is boosted, forest and logistic; paper is the paper's four.",
            metavar="NAME",
        ),
    ] = "usual",
    folds: Annotated[
        int | None, option(PANEL, "By default 5, twice over for small tables.", metavar="N", min=2)
    ] = None,
    groups: Annotated[
        str | None, option(PANEL, "Never split rows that share this value.", metavar="COLUMN")
    ] = None,
    time: Annotated[
        str | None, option(PANEL, "Train on earlier rows, test on later ones.", metavar="COLUMN")
    ] = None,
    amount: Annotated[
        list[float] | None,
        option(PANEL, "A share of the new rows to try, such as 0.25. Repeatable.", metavar="SHARE"),
    ] = None,
    top: Annotated[
        int | None, option(PANEL, "How many of the rows you could review.", metavar="K", min=1)
    ] = None,
    projection: Annotated[
        Literal["umap", "pca"], option(PANEL, "The report's map; pca is quicker.", "--map")
    ] = "umap",
    jobs: Annotated[int, option(PANEL, "Splits to run at once.", metavar="N", min=1)] = 1,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what an API backend would cost; send nothing.")
    ] = False,
) -> None:
    """Compare new rows with class weights, a tuned threshold, repeated rows and SMOTE.

    Examples:

    lito evaluate patients.csv --target diagnosis -o report.html

    lito evaluate visits.csv -t readmitted --groups patient --amount 0.25 --amount 1
    """
    if groups and time:
        raise ValueError("Give --groups or --time, not both.")
    if dry_run and "openai" not in (settings.backend, settings.teacher):
        raise ValueError(
            "--dry-run shows the cost of --backend openai or of a teacher. This has none."
        )
    if output:
        _check_report(output, force, source.file, projection)
    data = source.read()
    X, sampler = data.X, settings.sampler(data)
    has_text = "text" in (sampler.kinds or {}).values()
    if has_text and output:
        raise ValueError("A table with free text gets scores and a verdict, but no report page.")
    # Before a column is dropped, since any one may be the one that tells.
    synthetic = study.unmarked_new_rows(X, data.y) if data.synthetic is None else data.synthetic
    splitting: dict[str, Any] = {"cv": folds}
    if groups or time:
        name = data.column(groups or time or "", "--groups" if groups else "--time")
        values, kind = data.frame[name], (sampler.kinds or {}).get(name)
        if groups:
            splitting["groups"] = values
        else:
            splitting["cv"] = _forward_splits(values, kind, folds or FOLDS_IN_TIME, synthetic)
        X = X.drop(columns=name)
        sampler.kinds = {key: value for key, value in (sampler.kinds or {}).items() if key != name}

    def state(cost: Any) -> None:
        (typer.echo if dry_run else tell)(str(cost))
        if dry_run:
            raise typer.Exit

    result = study.evaluate(
        X, data.y, sampler, classifier=classifier, amounts=amount or (1.0,), top=top,
        synthetic=synthetic, on_cost=state, n_jobs=jobs, random_state=settings.seed,
        progress=settings.progress, **splitting,
    )  # fmt: skip
    typer.echo(str(result))
    if has_text:
        return
    tell("Without Python: lito train, whose --classifier and --no-new-rows make these choices.")
    if output:
        page = result.to_html(
            f"Did oversampling help? {data.target} in {source.file.name}", projection
        )
        with writing(output, force, source.file) as temporary:
            temporary.write_text(page, encoding="utf-8")
        tell(f"Wrote {output}.")


def _check_report(output: Path, force: bool, source: Path, projection: str) -> None:
    if output.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The report is a web page, so its name must end in .html: {output}.")
    check_writable(output, force, source)
    require("plots", "matplotlib", *(["umap"] if projection == "umap" else []))


def _forward_splits(
    values: pd.Series, kind: str | None, folds: int, synthetic: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each period tests what all earlier ones trained. Rows of one moment stay together."""
    name = str(values.name)
    column, moments = infer_column(name, values, kind)
    if isinstance(column, Identifier):  # a running number tells the time as well as a date
        column, moments = infer_column(name, values, "number")
    if moments is None or not isinstance(column, Number) or column.has_missing:
        raise ValueError(f"--time needs a date or a number in every row of {name!r}.")
    real = moments[~synthetic]
    ends = np.unique(np.quantile(real, np.linspace(0, 1, folds + 2)[1:], method="lower"))
    period = np.searchsorted(ends, moments)
    return [(np.flatnonzero(period < p), np.flatnonzero(period == p)) for p in range(1, len(ends))]
