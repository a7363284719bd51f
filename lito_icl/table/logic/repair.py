"""Making drafts keep a table's relations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lito_icl.table.columns import Column, Number
from lito_icl.table.logic.calendars import Calendar
from lito_icl.table.logic.coordinates import Coordinates
from lito_icl.table.logic.date_parts import DatePart
from lito_icl.table.logic.regions import Regions
from lito_icl.table.logic.relations import Determines, Implies, NeverBelow, OneHot, Repair, same
from lito_icl.table.precision import round_to

Relation = Implies | Determines | OneHot | NeverBelow | Regions | Calendar | DatePart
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
                if isinstance(relation, NeverBelow | Calendar | DatePart):  # these shift numbers
                    _snap(coordinates.features, relation.columns, rows, repair)
        if intact:
            break
        cells = coordinates.follow(cells, before, features)
        features = coordinates.expand(cells)
    else:
        broken = np.any([relation.broken(features) for relation in relations], axis=0)
    changed = movable & ~same(drafted, features)
    return Repaired(coordinates.settle(cells, features), features, changed, broken)


def _snap(
    columns: Sequence[Column], positions: Sequence[int], rows: np.ndarray, repair: Repair
) -> None:
    for i in positions:
        if isinstance(column := columns[i], Number):
            cells = round_to(repair.cells[rows, i], column.precision.usual_unit)
            repair.put(rows, (i,), column.snap(cells)[:, None])
