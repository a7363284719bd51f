"""A whole table: its columns, its label and its real rows as cells."""

import difflib
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lito_icl.errors import warn
from lito_icl.table.columns import Category, Column, Number
from lito_icl.table.inference import category, check_text, infer_column
from lito_icl.table.logic.coordinates import Coordinates, Derived
from lito_icl.table.logic.formula import Term, names_in, parse
from lito_icl.table.logic.learning import learn_logic
from lito_icl.table.logic.repair import Relation
from lito_icl.table.logic.sentences import describe_derived, describe_relation
from lito_icl.table.offsets import Offsets, mixed_offsets
from lito_icl.table.unmodelled import Borrowed, Copy, Identifier, Text, free_text, ignored

MAX_COLUMNS = 2000


@dataclass(frozen=True, eq=False)
class Schema:
    """Columns are named by `str` of their labels; `header` has the labels themselves."""

    header: tuple[Hashable, ...]
    features: tuple[Column, ...]  # the table's own columns that a model writes or a formula gives
    unmodelled: tuple[Identifier | Borrowed | Text, ...]
    label: Category  # named unlike any column
    relations: tuple[Relation, ...] = ()  # among the features
    copies: tuple[Copy, ...] = ()
    growing: tuple[str, ...] = ()  # columns of dtype `category` to which new rows add levels
    derived: tuple[Derived, ...] = ()
    offsets: tuple[Offsets, ...] = ()

    @cached_property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.features, self.derived)

    @property
    def columns(self) -> tuple[Column, ...]:
        """What a model sees, and so what cells are made of."""
        return self.coordinates.columns

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def groups(self) -> list[str]:
        """The columns that say which rows belong together."""
        return [c.name for c in self.unmodelled if isinstance(c, Identifier) and c.kind == "group"]

    @property
    def texts(self) -> list[Text]:
        return [column for column in self.unmodelled if isinstance(column, Text)]

    def cells(self, values: np.ndarray, index: Any = None) -> pd.DataFrame:
        """An array of cells as a frame."""
        return pd.DataFrame(
            values, index=index, columns=self._index.copy(), dtype=float, copy=False
        )

    def encode(self, X: pd.DataFrame) -> pd.DataFrame:
        """The user's rows as cells, numbered from zero."""
        by_name = with_text_names(X)
        by_name = by_name.assign(**{o.name: o.read(by_name[o.column.name]) for o in self.offsets})
        features = np.array([c.encode(by_name[c.name]) for c in self.features]).T
        features = features.reshape(len(X), len(self.features))
        return self.cells(self.coordinates.contract(features))

    def with_derived(self, cells: pd.DataFrame) -> pd.DataFrame:
        """Cells, and beside them the features that formulas give, for whatever judges rows."""
        if not self.derived:
            return cells
        features = self._features(cells)
        own = {d.name: features[d.name] for d in self.derived if not d.kept}
        return pd.concat([cells, pd.DataFrame(own, cells.index)], axis="columns")

    def decode(
        self, cells: pd.DataFrame, issued: int = 0, labels: np.ndarray | None = None
    ) -> pd.DataFrame:
        """Valid cells as rows in the user's dtypes, after `issued` new rows were handed out."""
        by_name = self._features(cells)
        parts = {c.name: c.decode(by_name[c.name]) for c in self.features}
        for own in self.offsets:
            parts[own.column.name] = own.decode(by_name[own.column.name], parts[own.name])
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
        found = {c.name: _describe(c) for c in self.features + self.unmodelled + self.copies}
        rows = [found[str(label)] for label in self.header]
        return pd.DataFrame(rows, index=list(self.header), columns=["kind", "domain", "missing"])

    def describe_relations(self, private: bool = False) -> list[str]:
        """What new rows are made to keep, for people and prompts. `private` shows no real cell."""
        sentences = (describe_relation(r, self.features, private) for r in self.relations)
        return [*(describe_derived(d, private) for d in self.derived), *filter(None, sentences)]

    def _features(self, cells: pd.DataFrame) -> dict[str, np.ndarray]:
        """By name. A real row that breaks a formula still gets a value that its column can hold."""
        ordered = cells if cells.columns.equals(self._index) else cells[self.names]
        features = self.coordinates.expand(ordered.to_numpy(dtype=float))
        by_name = dict(zip(self.coordinates.positions, features.T, strict=True))
        for column in (derived.column for derived in self.derived):
            own = by_name[column.name].clip(column.low, column.high)
            by_name[column.name] = own if column.has_missing else np.nan_to_num(own, nan=column.low)
        return by_name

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

    def in_features(self) -> "Table":
        """The same rows with every feature as a column of cells, the derived ones too."""
        schema = replace(self.schema, derived=())
        features = self.schema.coordinates.expand(self.cells.to_numpy())
        return Table(schema, schema.cells(features), self.labels)

    def even_sample(self, most: int, rng: np.random.Generator) -> np.ndarray:
        """The positions of at most so many rows, with an equal allowance for each class."""
        classes = len(self.schema.label.levels)
        members = (np.flatnonzero(self.labels == label) for label in range(classes))
        return np.concatenate([rng.permutation(rows)[: most // classes] for rows in members])


def learn_table(
    X: pd.DataFrame,
    y: pd.Series,
    kinds: Mapping[Any, str] | None = None,
    formulas: Mapping[Any, str | None] | None = None,
    derive: bool = True,
) -> Table:
    """Infer the schema of checked input (see `inputs.as_frames`) and encode its rows.

    Unless `derive`, no formula is used, and cells have every feature as it is.
    """
    names = [str(label) for label in X.columns]
    if len(names) > MAX_COLUMNS:
        raise ValueError(f"X has {len(names):,} columns; the limit is {MAX_COLUMNS:,}.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"X has duplicate column names: {repeated}. Rename or drop them.")
    check_text("A column's name", names)
    given = {find_name(name, names, "kinds"): kind for name, kind in (kinds or {}).items()}
    terms = {
        find_name(n, names, "formulas"): _term(n, f, names) for n, f in (formulas or {}).items()
    }
    label, label_cells = category(_label_name(y, names), y)
    labels = label_cells.astype(int)
    columns: list[Column] = []
    unmodelled: list[Identifier | Borrowed | Text] = []
    growing: list[str] = []
    cells = np.empty(X.shape, order="F")
    for name, (_, values) in zip(names, X.items(), strict=True):
        kind = given.get(name)
        if kind == "ignore":
            unmodelled.append(ignored(name, values, labels))
            continue
        if kind == "text":
            unmodelled.append(text := free_text(name, values))
            check_text(repr(name), text.texts)
            growing += [name] * (text.dtype != values.dtype)
            continue
        column, column_cells = infer_column(name, values, kind, labels)
        if isinstance(values.dtype, pd.CategoricalDtype) and values.dtype != column.dtype:
            growing.append(name)
        if isinstance(column, Category | Number):
            cells[:, len(columns)] = column_cells
            columns.append(column)
        else:
            unmodelled.append(column)
    if not columns and "text" not in given.values():
        raise ValueError("X has nothing to model: every column is constant, ignored or an id.")
    if ids := {
        c.name: c.kind for c in unmodelled if isinstance(c, Identifier) and c.name not in given
    }:
        warn(
            "Columns that identify rows, or groups of them, are not modelled, and new rows get "
            f"fresh values: {ids}. Drop them before training a classifier of your own. Set these "
            "kinds to confirm this, or others if they are real features.",
            setting="kinds",
        )
    cells, positions = cells[:, : len(columns)], {name: i for i, name in enumerate(names)}
    offsets = [o for c in columns if (o := mixed_offsets(c, X.iloc[:, positions[c.name]]))]
    for own in offsets:
        column, column_cells = category(own.name, own.read(X.iloc[:, positions[own.column.name]]))
        columns, cells = [*columns, column], np.column_stack([cells, column_cells])
    coordinates, relations, copies, features = learn_logic(
        columns, cells, labels, terms if derive else None, offsets
    )
    schema = Schema(
        tuple(X.columns),
        coordinates.features,
        tuple(unmodelled),
        label,
        relations,
        copies,
        tuple(growing),
        coordinates.derived,
        tuple(offsets),
    )
    return Table(schema, schema.cells(coordinates.contract(features)), labels)


def with_text_names(X: pd.DataFrame) -> pd.DataFrame:
    """With each column's label as text, even one of several levels."""
    return X.set_axis([str(label) for label in X.columns], axis="columns")


def find_name(wanted: Any, names: Iterable[str], setting: str) -> str:
    """`wanted` as one of `names`, or an error that suggests the nearest."""
    names = list(names)
    if str(wanted) in names:
        return str(wanted)
    nearest = difflib.get_close_matches(str(wanted), names, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {names[:20]}."
    raise ValueError(f"{setting} names {wanted!r}, which is not there. {hint}")


def _term(name: Any, formula: str | None, names: list[str]) -> Term | None:
    if formula is None:
        return None
    if not isinstance(formula, str):
        raise ValueError(f"The formula for {name!r} must be text or None, not {formula!r}.")
    try:
        term = parse(formula)
    except ValueError as error:
        raise ValueError(f"The formula for {name!r} cannot be read: {error}.") from None
    for used in names_in(term):
        find_name(used, names, f"The formula for {name!r}")
    return term


def _label_name(y: pd.Series, taken: list[str]) -> str:
    name = "label" if y.name is None else str(y.name)
    while name in taken:
        name += "_class"
    return name


def _describe(column: Column | Identifier | Borrowed | Text | Copy) -> tuple[str, str, bool | None]:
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
        case Text():
            return column.kind, "written to fit the row", not all(column.texts)
        case _:
            return "constant" if len(column.values) == 1 else "ignore", "real values", None
