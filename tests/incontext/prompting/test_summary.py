import numpy as np
import pandas as pd
import pytest

from lito_icl.incontext.prompting.notation import Notation
from lito_icl.incontext.prompting.summary import summarise
from lito_icl.table import learn_table


def summary(values, kind):
    X = pd.DataFrame({"x": values})
    table = learn_table(X, pd.Series(np.arange(len(X)) % 2), kind and {"x": kind})
    return summarise(Notation(table), 0, table.cells.x.to_numpy())


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.arange(101) + 1000.0123, "p5=1005 p25=1025 p50=1050 p75=1075 p95=1095"),
        ([*range(41), *[np.nan] * 9], "p5=2 p25=10 p50=20 p75=30 p95=38; missing in 18%"),
        (["a, b"] * 30 + ["c"] * 16 + ["rare"] * 4, '"a, b" in 60%; c in 32%; rarer values in 8%'),
        ([1] * 30 + [2] * 19 + [7], "1 in 60%; 2 in 38%; rarer values in 2%"),
        (["a", "b"] * 9, ""),
    ],
)
def test_numbers_give_rounded_percentiles_and_levels_their_shares(values, expected):
    assert summary(values, "number" if len(set(values)) > 20 else None) == expected


def test_dates_are_rounded_to_their_spread():
    stamps = pd.Timestamp("2020-01-01 00:07:13") + pd.to_timedelta(np.arange(201) * 86401, "s")
    assert summary(stamps, "date").startswith("p5=2020-01-11T00:00:00 p25=2020-02-20T00:00:00")


def test_an_extreme_neither_shows_nor_moves_a_percentile():
    assert summary([*range(100, 123), 10**6], "number") == summary(
        [*range(100, 123), 130], "number"
    )
    assert summary([3, 3, 3, *range(10, 32)], "number").startswith("p25=")


def test_many_long_levels_give_a_short_text():
    assert len(summary([f"{'long ' * 9}{i % 500}" for i in range(5000)], "category")) < 350
