"""Seeded properties of random mixed frames."""

import numpy as np
import pandas as pd
import pytest

from lito_icl.table import Validator, learn_table
from tests.table.frames import AWKWARD, assert_in_range, assert_occurs, labelled, new_rows

pytestmark = pytest.mark.filterwarnings("ignore::lito_icl.LITOWarning")


def pick(rng, *options):
    return options[rng.integers(len(options))]


def integers(rng, n):
    dtype = pick(rng, "int8", "uint16", "int32", "int64", "uint64")
    limits = np.iinfo(dtype)
    high = min(limits.max, 10 ** int(rng.integers(1, 20)))
    values = pd.Series(rng.integers(max(limits.min, -high), high, n, dtype=dtype))
    return values.astype(
        pick(rng, dtype, f"{dtype}[pyarrow]", "O", dtype.title().replace("Ui", "UI"))
    )


def floats(rng, n):
    values = rng.normal(rng.choice([0, 5, 1e4]), 1, n) * 10.0 ** rng.integers(-12, 17)
    if rng.random() < 0.5:
        values = rng.lognormal(rng.uniform(0, 8), 1, n).round(rng.integers(-1, 5))
    return pd.Series(values).astype(pick(rng, "f8", "f4", "Float64", "double[pyarrow]", "O"))


def durations(rng, n):
    return pd.Series(pd.to_timedelta(rng.integers(0, 9000, n), pick(rng, "D", "h", "s", "ms")))


def dates(rng, n):
    stamps = (pd.Timestamp("1965-01-01") + durations(rng, n)).dt.as_unit(pick(rng, "ms", "ns"))
    return stamps.dt.tz_localize("UTC").dt.tz_convert(pick(rng, None, "UTC", "Europe/London"))


def words(rng, n):
    values = rng.choice(rng.choice(AWKWARD, rng.integers(1, 7)), n).tolist()
    return pd.Series(values, dtype=pick(rng, None, "O", "string", "category"))


def flags(rng, n):
    return pd.Series(rng.random(n) < rng.random(), dtype=pick(rng, "bool", "boolean", "O"))


def random_frame(seed):
    rng = np.random.default_rng(seed)
    n, columns = rng.choice([12, 40, 100]), {}
    for i in range(rng.integers(3, 12)):
        make = pick(rng, integers, floats, durations, dates, words, flags)
        values = make(rng, n)
        if rng.random() < 0.2:
            values = values.take(rng.integers(0, rng.integers(1, 5), n)).reset_index(drop=True)
        if not (isinstance(values.dtype, np.dtype) and values.dtype.kind in "biu"):
            values = values.mask(rng.random(n) < rng.choice([0, 0, 0.1, 0.9, 1]))
        columns[f"{make.__name__} {i}"] = values
    return labelled(columns)


def check_frame(sampler, seed):
    X, y = random_frame(seed)
    new = new_rows(sampler, X, y)
    for name in X:
        ordered = not name.startswith(("words", "flags")) and X[name].notna().any()
        (assert_in_range if ordered else assert_occurs)(new[name], X[name])


@pytest.mark.parametrize("seed", range(2))
def test_every_backend_keeps_dtypes_real_rows_and_domains(lito, seed):
    check_frame(lito(), seed)


@pytest.mark.parametrize("seed", range(2, 16))
def test_dtypes_real_rows_and_domains(quick_lito, seed):
    check_frame(quick_lito(), seed)


@pytest.mark.parametrize("seed", range(30))
def test_real_rows_stay_valid_through_text(seed, rng):
    X, y = random_frame(seed)
    table = learn_table(X, y)
    schema = table.schema
    pd.testing.assert_frame_equal(schema.encode(X), table.cells, check_exact=True)
    read = [c.read(c.spell(table.cells[c.name].to_numpy())) for c in schema.columns]
    valid, rejected, _ = Validator(table).check(schema.cells(np.column_stack(read)), rng)
    assert not rejected
    assert valid.isna().equals(table.cells.isna())
    assert not ((valid - table.cells).abs() > 1e-3 * (table.cells.max() - table.cells.min())).any(
        axis=None
    )
