"""Making drafts keep a table's relations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lito_icl.table.columns import Column, Number
from lito_icl.table.logic.calendars import Calendar
from lito_icl.table.logic.coordinates import Coordinates
from lito_icl.table.logic.regions import Regions
from lito_icl.table.logic.relations import Determines, Implies, NeverBelow, OneHot, Repair, same
from lito_icl.table.precision import round_to

Relation = Implies | Determines | OneHot | NeverBelow | Regions | Calendar
PASSES = 6  # repairing one relation can disturb another


class Repaired(NamedTuple):
    cells: np.ndarray  # coordinates
    features: np.ndarray
    changed: np.ndarray  # a mask over the features
    broken: np.ndarray  # the rows that still break a relation


def repair_drafts(
    coordinates: Coordinates,
    relations: Sequence[Relation],
    cells: np.ndarray,
    free: np.ndarray,
    real: np.ndarray,
    rng: np.random.Generator,
) -> Repaired:
    """`cells` and the mask `free` are over coordinates; `real` has the real rows' features."""
    drafted = coordinates.expand(cells)
    features, movable = drafted.copy(order="F"), np.zeros(drafted.shape, bool, order="F")
    movable[:, coordinates.owners] = free
    broken = np.zeros(len(cells), bool)
    for attempt in range(PASSES):
        repair, intact = Repair(features, movable, real, rng, attempt), True
        before = features.copy(order="F") if coordinates.derived else features
        for relation in reversed(relations) if repair.backwards else relations:
            if len(rows := np.flatnonzero(relation.broken(features))):
                intact = False
                relation.repair(rows, repair)
                for i in relation.columns if isinstance(relation, NeverBelow | Calendar) else ():
                    repair.put(rows, (i,), _snapped(coordinates.features[i], features[rows, i]))
        if intact:
            break
        cells = coordinates.follow(cells, before, features)
        features = coordinates.expand(cells)
    else:
        broken = np.any([relation.broken(features) for relation in relations], axis=0)
    changed = movable & ~same(drafted, features)
    return Repaired(coordinates.settle(cells, features), features, changed, broken)


def _snapped(column: Column, cells: np.ndarray) -> np.ndarray:
    assert isinstance(column, Number)
    return column.snap(round_to(cells, column.precision.usual_unit))[:, None]
