"""polars and pyarrow tables as pandas, and back."""

__lazy_modules__ = ["pyarrow"]

from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from narwhals import dependencies

from lito_icl.extras import require


@dataclass(frozen=True)
class Native:
    """What a table or column of another library was, without its rows."""

    library: str
    form: str  # "frame", "series" or, in pyarrow, "array"
    schema: bytes  # Arrow's

    def restore(self, rows: pd.DataFrame | pd.Series, real: Any = None) -> Any:
        """`rows` in the given form. They start with those of `real`, which are taken from there.

        pandas cannot hold all that Arrow can, such as NaN beside null.
        """
        fields, arrays, enums = [], [], {}
        schema = pa.ipc.read_schema(pa.py_buffer(self.schema))
        for i, (name, values) in enumerate(pd.DataFrame(rows).items()):
            field = schema.field(name if isinstance(name, str) else i)
            if pa.types.is_dictionary(kind := field.type):  # an identifier's has gained levels
                levels = values.astype("category").cat.categories
                values = values.astype(pd.CategoricalDtype(levels, kind.ordered))
                if len(levels) > np.iinfo(kind.index_type.to_pandas_dtype()).max + 1:
                    field = field.with_type(
                        pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
                    )
                if kind.ordered and self.library == "polars":
                    field, enums[field.name] = field.remove_metadata(), nw.Enum(levels)
            fields.append(field)
            arrays.append(pa.array(values.iloc[0 if real is None else len(real) :], field.type))
        table = pa.Table.from_arrays(arrays, schema=pa.schema(fields, schema.metadata))
        if real is not None:
            table = pa.concat_tables([_arrow(real).cast(table.schema), table])
        if self.form == "array":
            return table[0].combine_chunks()
        frame = nw.from_arrow(table, backend=nw.Implementation(self.library))  # type: ignore[arg-type]
        frame = frame.with_columns(frame[name].cast(enum) for name, enum in enums.items())
        return (frame if self.form == "frame" else frame[:, 0].alias(schema.names[0])).to_native()


def to_pandas(values: Any) -> tuple[Any, Native | None]:
    """A polars or pyarrow table or column as pandas, and the way back. The rest stays as it is."""
    library = type(values).__module__.partition(".")[0]
    if library not in ("polars", "pyarrow"):
        return values, None
    if dependencies.is_polars_lazyframe(values):
        raise TypeError("A lazy frame has no rows yet. Call its collect() first.")
    require("files", "pyarrow")
    table = _arrow(values)
    columns = {  # as floats, large integers beside a null would lose their last digits
        i: column.to_pandas(types_mapper=_exact_integers if column.null_count else None)
        for i, column in enumerate(table.columns)
    }
    frame = pd.DataFrame(columns).set_axis(table.column_names, axis="columns")
    schema = table.schema.serialize().to_pybytes()
    if hasattr(values, "columns"):
        return frame, Native(library, "frame", schema)
    form = "array" if isinstance(values, pa.Array) else "series"
    return frame.iloc[:, 0].rename(table.column_names[0] or None), Native(library, form, schema)


def _arrow(values: Any) -> "pa.Table":
    if isinstance(values, pa.Array):
        return pa.table({"": values})
    if isinstance(values, pa.RecordBatch):
        return pa.table(values)
    found = nw.from_native(values, eager_only=True, allow_series=True)
    return (found.to_frame() if isinstance(found, nw.Series) else found).to_arrow()


def _exact_integers(kind: "pa.DataType") -> pd.ArrowDtype | None:
    return pd.ArrowDtype(kind) if pa.types.is_integer(kind) else None
