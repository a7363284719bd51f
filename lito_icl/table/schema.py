"""A whole table: its columns, its label and its real rows as cells."""

import difflib
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lito_icl.errors import warn
from lito_icl.table.columns import Category, Column, Number
from lito_icl.table.inference import category, check_text, infer_column
from lito_icl.table.logic.relations import Determines, Implies, NeverBelow, OneHot, Relation
from lito_icl.table.logic.structure import learn_structure
from lito_icl.table.unmodelled import Borrowed, Copy, Identifier, ignored

MAX_COLUMNS = 2000


@dataclass(frozen=True, eq=False)
class Schema:
    """Columns are named by `str` of their labels; `header` has the labels themselves."""

    header: tuple[Hashable, ...]
    columns: tuple[Column, ...]  # those that a model sees
    unmodelled: tuple[Identifier | Borrowed, ...]
    label: Category  # named unlike any column
    relations: tuple[Relation, ...] = ()
    copies: tuple[Copy, ...] = ()
    growing: tuple[str, ...] = ()  # columns of dtype `category` to which new rows add levels

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def groups(self) -> list[str]:
        """The columns that say which rows belong together."""
        return [c.name for c in self.unmodelled if isinstance(c, Identifier) and c.kind == "group"]

    def cells(self, values: np.ndarray, index: Any = None) -> pd.DataFrame:
        """An array of cells as a frame."""
        return pd.DataFrame(
            values, index=index, columns=self._index.copy(), dtype=float, copy=False
        )

    def encode(self, X: pd.DataFrame) -> pd.DataFrame:
        """The user's rows as cells, numbered from zero."""
        by_name = X.set_axis([str(label) for label in X.columns], axis="columns")
        return self.cells(np.array([c.encode(by_name[c.name]) for c in self.columns]).T)

    def decode(
        self, cells: pd.DataFrame, issued: int = 0, labels: np.ndarray | None = None
    ) -> pd.DataFrame:
        """Valid cells as rows in the user's dtypes, after `issued` new rows were handed out."""
        by_name = dict(zip(cells.columns, cells.to_numpy(dtype=float).T, strict=True))
        parts = {c.name: c.decode(by_name[c.name]) for c in self.columns}
        parts |= {c.name: c.decode(by_name[c.source]) for c in self.copies}
        parts |= {c.name: c.fill(len(cells), issued, labels) for c in self.unmodelled}
        parts |= {name: parts[name].astype("category") for name in self.growing}
        return pd.DataFrame({label: parts[str(label)] for label in self.header}, copy=False)

    def append(self, real: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
        """The user's rows and then decoded ones, in the user's dtypes."""
        real, new = real.copy(deep=False), new.set_axis(real.columns, axis="columns")
        for i, label in enumerate(self.header):
            if str(label) in self.growing:
                ours, theirs = real.iloc[:, i].cat, new.iloc[:, i].cat
                grown = ours.add_categories(theirs.categories.difference(ours.categories))
                real.isetitem(i, grown)
                new.isetitem(i, theirs.set_categories(grown.cat.categories, ours.ordered))
        return pd.concat([real, new], ignore_index=True)

    def check_room(self, n: int) -> None:
        """Refuse `n` new rows in all if an identifier's dtype cannot tell that many apart."""
        for column in self.unmodelled:
            if isinstance(column, Identifier):
                column.check_room(n)

    def describe(self) -> pd.DataFrame:
        """Each column's kind and domain, for people."""
        found = {c.name: _describe(c) for c in self.columns + self.unmodelled + self.copies}
        rows = [found[str(label)] for label in self.header]
        return pd.DataFrame(rows, index=list(self.header), columns=["kind", "domain", "missing"])

    def describe_relations(self) -> list[str]:
        """What new rows are made to keep, for people."""
        return [_describe_relation(relation, self.columns) for relation in self.relations]

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.names)


@dataclass(frozen=True, eq=False)
class Table:
    """What a backend learns from. `cells` is numbered from zero; `labels` holds class positions."""

    schema: Schema
    cells: pd.DataFrame
    labels: np.ndarray

    @property
    def class_counts(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=len(self.schema.label.levels))

    def even_sample(self, most: int, rng: np.random.Generator) -> np.ndarray:
        """The positions of at most so many rows, with an equal allowance for each class."""
        classes = len(self.schema.label.levels)
        members = (np.flatnonzero(self.labels == label) for label in range(classes))
        return np.concatenate([rng.permutation(rows)[: most // classes] for rows in members])


def learn_table(X: pd.DataFrame, y: pd.Series, kinds: Mapping[Any, str] | None = None) -> Table:
    """Infer the schema of checked input (see `inputs.as_frames`) and encode its rows."""
    names = [str(label) for label in X.columns]
    if len(names) > MAX_COLUMNS:
        raise ValueError(f"X has {len(names):,} columns; the limit is {MAX_COLUMNS:,}.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"X has duplicate column names: {repeated}. Rename or drop them.")
    check_text("A column's name", names)
    given = {find_name(name, names, "kinds"): kind for name, kind in (kinds or {}).items()}
    label, label_cells = category(_label_name(y, names), y)
    labels = label_cells.astype(int)
    columns: list[Column] = []
    unmodelled: list[Identifier | Borrowed] = []
    growing: list[str] = []
    cells = np.empty(X.shape, order="F")
    for name, (_, values) in zip(names, X.items(), strict=True):
        kind = given.get(name)
        if kind == "ignore":
            unmodelled.append(ignored(name, values, labels))
            continue
        column, column_cells = infer_column(name, values, kind, labels)
        if isinstance(values.dtype, pd.CategoricalDtype) and values.dtype != column.dtype:
            growing.append(name)
        if isinstance(column, Category | Number):
            cells[:, len(columns)] = column_cells
            columns.append(column)
        else:
            unmodelled.append(column)
    if not columns:
        raise ValueError("X has nothing to model: every column is constant, ignored or an id.")
    if ids := {
        c.name: c.kind for c in unmodelled if isinstance(c, Identifier) and c.name not in given
    }:
        warn(
            "Columns that identify rows, or groups of them, are not modelled, and new rows get "
            f"fresh values: {ids}. Drop them before training a classifier. Set these kinds to "
            "confirm this, or others if they are real features.",
            setting="kinds",
        )
    kept, copies, relations = learn_structure(columns, cells[:, : len(columns)])
    modelled = tuple(columns[i] for i in kept)
    schema = Schema(
        tuple(X.columns), modelled, tuple(unmodelled), label, relations, copies, tuple(growing)
    )
    cells = cells[:, kept] if len(kept) < len(names) else cells
    return Table(schema, schema.cells(cells), labels)


def find_name(wanted: Any, names: Iterable[str], setting: str) -> str:
    """`wanted` as one of `names`, or an error that suggests the nearest."""
    names = list(names)
    if str(wanted) in names:
        return str(wanted)
    nearest = difflib.get_close_matches(str(wanted), names, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {names[:20]}."
    raise ValueError(f"{setting} names {wanted!r}, which is not there. {hint}")


def _label_name(y: pd.Series, taken: list[str]) -> str:
    name = "label" if y.name is None else str(y.name)
    while name in taken:
        name += "_class"
    return name


def _describe(column: Column | Identifier | Borrowed | Copy) -> tuple[str, str, bool | None]:
    match column:
        case Category():
            more = ", ..." if len(column.texts) > 5 else ""
            return column.kind, ", ".join(column.texts[:5]) + more, column.has_missing
        case Number():
            low, high = column.spell(np.array([column.low, column.high]))
            only = f", {len(column.values)} values" if column.values else ""
            return column.kind, f"{low} to {high}{only}", column.has_missing
        case Copy():
            return "copy", f"follows {column.source}", column.column.has_missing
        case Identifier():
            return column.kind, "fresh values", None
        case _:
            return "constant" if len(column.values) == 1 else "ignore", "real values", None


def _describe_relation(relation: Relation, columns: tuple[Column, ...]) -> str:
    def names(positions: tuple[int, ...]) -> str:
        return ", ".join(columns[i].name for i in positions)

    def cells(positions: tuple[int, ...], values: tuple[float, ...]) -> list[str]:
        pairs = zip((columns[i] for i in positions), values, strict=True)
        return [f"{c.name} = {c.spell(np.array([v]))[0] or 'missing'}" for c, v in pairs]

    match relation:
        case Implies():
            keys = " exactly when ".join(cells(relation.given, relation.keys))
            then = ", ".join(cells(relation.then, relation.values))
            return f"{keys} means {then}" if then else keys
        case Determines():
            return f"{names((relation.given,))} fixes {names(relation.then)}"
        case OneHot():
            return f"{names(relation.columns)} are one-hot"
        case NeverBelow():
            return f"{names((relation.upper,))} is never below {names(relation.lower)}"
