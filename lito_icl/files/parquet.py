"""Parquet. From Parquet to Parquet the real rows and the column types pass through untouched."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pandas.api.types import infer_dtype

from lito_icl.files.table_file import Reading, TableFile


def read(path: Path, reading: Reading) -> TableFile:
    try:
        table = pq.ParquetFile(path).read()
    except pa.ArrowException as error:
        raise ValueError(f"It is not a whole Parquet file: {error}") from error
    rows = table.to_pandas(ignore_metadata=True, types_mapper=_nullable)
    rows = rows.set_axis(range(table.num_columns), axis="columns").set_axis(rows.index + 1)
    return TableFile(table.column_names, rows, table, [])


def check(source: TableFile, total: int) -> None:
    if source.charset_error:
        raise ValueError(source.charset_error)


def write(path: Path, header: list[str], rows: pd.DataFrame, source: TableFile) -> None:
    real = source.style if isinstance(source.style, pa.Table) else pa.table({})
    columns = [
        _appended(real.column(i), values) if i < real.num_columns else _array(values)
        for i, (_, values) in enumerate(rows.items())
    ]
    names = [name or f"Unnamed: {i}" for i, name in enumerate(header)]
    pq.write_table(pa.Table.from_arrays(columns, names, metadata=real.schema.metadata), path)


def _nullable(arrow_type: Any) -> Any:
    """One null would otherwise turn integers into floats, and round the large ones."""
    if pa.types.is_integer(arrow_type):
        return pd.api.types.pandas_dtype(str(arrow_type).capitalize().replace("Ui", "UI"))
    return pd.BooleanDtype() if pa.types.is_boolean(arrow_type) else None


def _appended(real: Any, values: pd.Series) -> Any:
    if pa.types.is_dictionary(real.type) and not isinstance(values.dtype, pd.CategoricalDtype):
        # New levels, such as fresh identifiers, may outgrow the indices.
        real = real.cast(pa.dictionary(pa.int32(), real.type.value_type, real.type.ordered))
    new = pa.chunked_array([pa.array(values.iloc[len(real) :], real.type, from_pandas=True)])
    return pa.chunked_array([*real.chunks, *new.chunks], real.type)


def _array(values: pd.Series) -> Any:
    if infer_dtype(values) in ("mixed", "mixed-integer"):  # a sheet's column can hold anything
        values = values.astype(str).mask(values.isna())
    return pa.array(values, from_pandas=True)
