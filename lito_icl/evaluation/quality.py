"""What new rows are like beside real ones (appendix B of the LITO paper, and more)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

from lito_icl.evaluation.fold import Fold, Rows
from lito_icl.table import Category, Column
from lito_icl.table.validation import fingerprints

QUALITIES = ["coverage", "spillage", "copies", "distance", "detection"]
NEIGHBOURS = 5
MOST_ROWS = 2000  # of a kind, in a search for neighbours or a forest
TWINS_SOUGHT = 100  # rows of a class in a split, each of which is compared with all new rows
SAME, TWIN = 0.05, 1 / 3  # standard deviations within which cells agree; the share that need not
MOST_COMPARED = 20_000_000  # cells, so that large tables try fewer rows
TRAITS_SHOWN = 3
HARD = "nearest real row is of another class"


def coverage(real: np.ndarray, new: np.ndarray) -> float:
    """The share of real rows with a new row no farther than their fifth real neighbour.

    From Naeem et al. (2020). Where the real rows are of another class, it is the spillage.
    """
    if len(real) < 2 or not len(new):
        return np.nan
    search = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(real) - 1)).fit(real)
    radii = search.kneighbors()[0][:, -1]
    return float(np.mean(_distances(real, new) <= radii + 1e-6))


def row_quality(real: Rows, new: Rows, held_out: Rows) -> pd.Series:
    """`QUALITIES`, each the mean over the classes that have new rows."""
    largest = real.of(int(np.bincount(real.labels).argmax())).some(MOST_ROWS)
    known, by_class = fingerprints(real.cells), []
    for label in np.unique(new.labels):
        own, all_made = real.of(label), new.of(label)
        some, made = own.some(MOST_ROWS).matrix, all_made.some(MOST_ROWS).matrix
        by_class.append(
            [
                100 * coverage(some, made),
                100 * coverage(largest.matrix, made),
                100 * np.isin(fingerprints(all_made.cells), known).mean(),
                _relative_distance(own, made),
                100 * _detection(some, made, held_out.of(label).some(MOST_ROWS).matrix),
            ]
        )
    return pd.DataFrame(by_class, columns=QUALITIES, dtype=float).mean()


def near_twins(fold: Fold, new: Rows, held_out: Rows) -> np.ndarray:
    """By class, for training rows and for held-out ones: those with a near twin, and those tried.

    A twin is a new row of any class that agrees in most columns, and in more than any other
    training row does.
    """
    real, made, unseen = (fold.encoder.cells(rows.frame) for rows in (fold.real, new, held_out))
    spread = real[list(fold.encoder.forms)].std()
    slack = SAME * spread.reindex(real.columns).fillna(0).to_numpy()
    real, made, unseen = real.to_numpy(), made.to_numpy(), unseen.to_numpy()

    def differing(row: np.ndarray, others: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):  # levels that the encoder lacks are infinite
            agree = (np.abs(others - row) <= slack) | (others == row)
        return (~(agree | (np.isnan(others) & np.isnan(row)))).sum(axis=1)

    def has_twin(row: np.ndarray, itself: bool) -> bool:
        fewest = differing(row, made).min()
        return fewest <= TWIN * len(row) and (differing(row, real) <= fewest).sum() <= itself

    found = np.zeros((len(fold.classes), 2, 2))
    most = max(1, min(TWINS_SOUGHT, MOST_COMPARED // (made.size + real.size)))
    for side, (cells, labels) in enumerate([(real, fold.real.labels), (unseen, held_out.labels)]):
        for label in np.unique(labels):
            some = np.random.default_rng(0).permutation(cells[labels == label])[:most]
            found[label, side] = sum(has_twin(row, itself=side == 0) for row in some), len(some)
    return found


def removed_kinds(fold: Fold, accepted: Rows, rejected: Rows) -> Iterator[tuple[object, ...]]:
    """Class, trait, and its percentage among accepted and among rejected drafts.

    For each class: the hard cases, then the columns in which the two differ most.
    """
    search = NearestNeighbors(n_neighbors=1).fit(fold.real.matrix)
    for label in np.intersect1d(accepted.labels, rejected.labels):
        name = fold.schema.label.levels[label]
        sides = [rows.of(label).some(MOST_ROWS) for rows in (accepted, rejected)]
        nearest = [search.kneighbors(side.matrix, return_distance=False) for side in sides]
        yield name, HARD, *(100 * np.mean(fold.real.labels[at] != label) for at in nearest)
        traits = [
            max(_traits(column, *(s.cells[column.name].to_numpy() for s in sides)), key=_excess)
            for column in fold.schema.columns
        ]
        for trait in sorted(traits, key=_excess, reverse=True)[:TRAITS_SHOWN]:
            yield name, *trait


def _traits(
    column: Column, accepted: np.ndarray, rejected: np.ndarray
) -> Iterator[tuple[str, float, float]]:
    cells = np.concatenate([accepted, rejected])
    masks = {"is missing": np.isnan(cells)}
    if isinstance(column, Category):
        common = pd.Series(rejected).value_counts().index[:20].to_numpy()
        masks |= {f"is {t}": cells == c for t, c in zip(column.spell(common), common, strict=True)}
    elif not np.isnan(cells).all():
        middle = np.nanquantile(cells, [0.5], method="lower")
        text = column.spell(middle)[0]
        masks |= {f"is at most {text}": cells <= middle, f"is above {text}": cells > middle}
    for words, mask in masks.items():
        kept, removed = np.split(mask, [len(accepted)])
        yield f"{column.name} {words}", 100 * kept.mean(), 100 * removed.mean()


def _excess(trait: tuple[str, float, float]) -> float:
    return trait[2] - trait[1]


def _distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return NearestNeighbors(n_neighbors=1).fit(others).kneighbors(rows)[0][:, 0]


def _relative_distance(real: Rows, new: np.ndarray) -> float:
    """How far new rows lie from the nearest real one, where real ones lie 1 from each other."""
    if len(real) < 2:
        return np.nan
    search = NearestNeighbors(n_neighbors=2).fit(real.matrix)
    usual = search.kneighbors(real.some(MOST_ROWS).matrix)[0][:, 1].mean()
    return search.kneighbors(new)[0][:, 0].mean() / usual if usual > 1e-6 else np.nan


def _detection(real: np.ndarray, new: np.ndarray, held_out: np.ndarray) -> float:
    """A forest's ROC AUC at telling new rows from real ones.

    It is scored on held-out real rows, since new rows may be near copies of the training rows.
    """
    if len(new) < 2 or not len(held_out):
        return np.nan
    seen, unseen = np.array_split(new, 2)
    forest = RandomForestClassifier(15, min_samples_leaf=3, class_weight="balanced", random_state=0)
    forest.fit(np.concatenate([real, seen]), np.repeat([0, 1], [len(real), len(seen)]))
    probabilities = forest.predict_proba(np.concatenate([held_out, unseen]))[:, 1]
    return roc_auc_score(np.repeat([0, 1], [len(held_out), len(unseen)]), probabilities)
