"""All that is learnt about how a table's columns go together."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lito_icl.table.columns import Category, Column
from lito_icl.table.logic.calendars import learn_calendars
from lito_icl.table.logic.coordinates import Coordinates
from lito_icl.table.logic.formula import Term, names_in
from lito_icl.table.logic.regions import Regions
from lito_icl.table.logic.relations import OneHot
from lito_icl.table.logic.repair import Relation, repair_drafts
from lito_icl.table.logic.search.formulas import learn_formulas
from lito_icl.table.logic.structure import learn_structure
from lito_icl.table.offsets import Offsets
from lito_icl.table.unmodelled import Copy

SAMPLE, TRIAL = 5000, 200  # rows
MOST_LOST = 0.4  # the share of such drafts that may be rejected


class Logic(NamedTuple):
    coordinates: Coordinates
    relations: tuple[Relation, ...]
    copies: tuple[Copy, ...]
    features: np.ndarray  # the real rows


def learn_logic(
    columns: Sequence[Column],
    cells: np.ndarray,
    labels: np.ndarray,
    formulas: Mapping[str, Term | None] | None,
    offsets: Sequence[Offsets],
) -> Logic:
    """`formulas` are the user's, with None to leave a column alone. Without it none is sought."""
    if not columns:  # the table has only free text
        return Logic(Coordinates((), ()), (), (), cells)
    given = formulas or {}
    named = {*given, *(n for term in given.values() for n in names_in(term or 0.0))}
    named |= {name for own in offsets for name in (own.name, own.column.name)}
    alone = [given.get(column.name, "") is None for column in columns]
    seen = np.where(alone, -1.0, cells) if any(alone) else cells  # a constant shows nothing
    kept, copies, relations = learn_structure(columns, seen, labels, named)
    features = tuple(columns[i] for i in kept)
    if copies:
        cells, seen = cells[:, kept], seen[:, kept]
    derived = () if formulas is None else learn_formulas(features, cells, labels, given)
    one_hots = [{features[i].name for i in r.columns} for r in relations if isinstance(r, OneHot)]
    derived = tuple(
        d for d in derived if not any({d.name, *names_in(d.formula)} <= group for group in one_hots)
    )
    coordinates = Coordinates(features, derived)
    # Where a formula gives a column, its sources decide what region it lies in.
    free = set(coordinates.owners)
    found: list[Relation] = [*learn_calendars(features, seen, _clocks(coordinates, offsets))]
    found += [r for r in relations if not isinstance(r, Regions) or free.issuperset(r.columns)]
    return Logic(coordinates, _beside_formulas(found, coordinates, cells), copies, cells)


def _clocks(
    coordinates: Coordinates, offsets: Sequence[Offsets]
) -> dict[int, tuple[int, tuple[float, ...]]]:
    clocks, positions = {}, coordinates.positions
    for own in offsets:
        category = coordinates.features[positions[own.name]]
        assert isinstance(category, Category)
        shifts = tuple(map(own.shift, category.levels))
        clocks[positions[own.column.name]] = positions[own.name], shifts
    return clocks


def _beside_formulas(
    relations: list[Relation], coordinates: Coordinates, features: np.ndarray
) -> tuple[Relation, ...]:
    """Without those that the formulas keep anyway, or that they put beyond repair.

    Both show in real rows whose coordinates are paired at random, as by a very poor model.
    """
    if not coordinates.derived:
        return tuple(relations)
    rng = np.random.default_rng(0)
    real = features[rng.integers(len(features), size=SAMPLE)]
    drafts = rng.permuted(coordinates.contract(real), axis=0)
    derived = {coordinates.positions[d.name] for d in coordinates.derived}
    drafted = coordinates.expand(drafts)
    kept = [r for r in relations if derived.isdisjoint(r.columns) or r.broken(drafted).any()]
    free = np.ones(drafts[:TRIAL].shape, bool)
    repaired = repair_drafts(coordinates, kept, drafts[:TRIAL], free, real, rng).features
    broken = {r: r.broken(repaired) for r in kept if not derived.isdisjoint(r.columns)}
    while np.any([*broken.values()], axis=0).mean() > MOST_LOST:
        worst = max(broken, key=lambda relation: broken[relation].sum())
        kept.remove(worst)
        del broken[worst]
    return tuple(kept)
