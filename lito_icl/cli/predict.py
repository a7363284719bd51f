"""`lito predict`: a saved classifier and a table file in, the scored table out."""

__lazy_modules__ = ["lito_icl", "lito_icl.files", "pandas"]

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from lito_icl import LITOClassifier
from lito_icl.cli.command import tell
from lito_icl.cli.options import File, Force
from lito_icl.files import Output, read_contents

DECIMALS = 8


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from lito train.")],
    source: File,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="Its ending chooses the format.")
    ],
    force: Force = False,
) -> None:
    """Add each row's predicted class, and the probability of each class.

    Example: lito predict orders.model today.csv -o scored.csv
    """
    classifier = LITOClassifier.load(model)
    data = read_contents(source.file, source.reading(classifier.encoder_.names[0]))
    tell(data.summary)
    destination = Output(output, data, force)
    destination.check(0)
    probabilities = classifier.predict_proba(data.frame)
    names = [f"probability_{label}" for label in classifier.classes_]
    scores = pd.DataFrame(probabilities.round(DECIMALS), columns=names)
    scores.insert(0, "prediction", classifier.decide(probabilities))
    destination.write_scores(scores, classifier.encoder_.forms)
    counts = ", ".join(f"{label} {n:,}" for label, n in scores.prediction.value_counts().items())
    typer.echo(f"Predicted {counts}. Wrote {len(scores):,} rows to {output}.")
