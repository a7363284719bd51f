"""From any format to any other, a real cell keeps its value, or the run names what stops it."""

import datetime as dt
import itertools
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.files.tables import as_csv, cells, customers, oversample, refusal
from tests.files.test_typed_files import save

pytestmark = pytest.mark.usefixtures("quick")

TYPED = [".xlsx", ".parquet"]


def column(path, name):
    """As the format's own library reads it."""
    if path.suffix == ".parquet":
        return pq.read_table(path)[name].to_pylist()
    header, *rows = (
        cells(path) if path.suffix == ".csv" else openpyxl.load_workbook(path).active.values
    )
    return [row[header.index(name)] for row in rows]


def converted(tmp_path, values, source, output, *options):
    table = customers()[["income", "churn"]].assign(x=values)
    oversample(save(table, tmp_path / f"in{source}"), tmp_path / f"out{output}", *options)
    return column(tmp_path / f"out{output}", "x")[:40]


@pytest.mark.parametrize("output", TYPED)
@pytest.mark.parametrize(
    "spell",
    [
        lambda n: f"{13 + n % 15}.8.{10 + n}",
        lambda n: f"26464899220814{n + 10}.32",
        lambda n: f"{n + 23}.{n * 7 % 100 + 800}",
        lambda n: f"{n}.{n * 7 % 10}50" if n else "0",
        lambda n: f"2024-03-05 10:{n + 10}:00.123456789",
        lambda n: f"2024-03-{n % 20 + 10} 10:30 UTC",
        lambda n: f"2024-03-{n % 20 + 10}" + " 10:30" * (n % 2 == 0),
        lambda n: [" a", "b ", "e\u0301"][n % 3],
    ],
    ids=["century", "cents", "thousands", "zero", "nanoseconds", "UTC", "some times", "padding"],
)
def test_text_that_a_type_could_change_stays_text(tmp_path, output, spell):
    texts = [spell(n) for n in range(40)]
    assert converted(tmp_path, texts, ".csv", output, "--ratio=0.4") == texts


def test_a_named_decimal_mark_settles_the_conversion(tmp_path):
    texts = [f"{n + 23}.873" for n in range(40)]
    found = converted(tmp_path, texts, ".csv", ".parquet", "--kind=x=number:,")
    assert found == [(n + 23) * 1000 + 873 for n in range(40)]


@pytest.mark.parametrize(("output", "spell"), [(".csv", str), (".parquet", lambda day: day)])
def test_a_sheets_dates_gain_no_time(tmp_path, output, spell):
    days = customers()["joined"].dt.date
    assert converted(tmp_path, days, ".xlsx", output) == [spell(day) for day in days]


@pytest.mark.parametrize(
    ("value", "spell"),
    [
        (lambda n: 0.1 + 0.2 * n, float),
        (lambda n: np.float32(n / 10), lambda value: float(str(value))),
        (lambda n: Decimal(f"{n}.0123456789012345678"), str),
        (lambda n: pd.Timestamp(2024, 3, 5, 1, n, 0, 123456), str),
    ],
    ids=["double", "single", "decimal", "microseconds"],
)
def test_a_sheet_gets_every_digit(tmp_path, value, spell):
    values = [value(n) for n in range(40)]
    assert converted(tmp_path, np.array(values), ".parquet", ".xlsx") == [*map(spell, values)]


@pytest.mark.parametrize("output", TYPED)
def test_a_guessed_code_page_is_not_converted(tmp_path, output):
    table = customers().replace({"Zürich": "Томск", "São Paulo": "Уфа"})
    source, output = tmp_path / "in.csv", tmp_path / f"out{output}"
    source.write_bytes(as_csv(table).encode("cp1251"))
    assert "--charset" in refusal(source, "-o", output)
    oversample(source, output, "--charset=cp1251")
    assert column(output, "city")[:40] == table["city"].tolist()


@pytest.mark.parametrize(
    "words", [("Köln", "Straße 1 °C"), ("£5", "Café €"), ("Coruña", "León"), ("Isère", "Nîmes")]
)
def test_text_that_can_only_be_western_needs_no_charset(tmp_path, words):
    table = customers().assign(city=np.resize(words, 40))
    source, output = tmp_path / "in.csv", tmp_path / "out.parquet"
    source.write_bytes(as_csv(table).encode("cp1252"))
    oversample(source, output)
    assert column(output, "city")[:40] == table["city"].tolist()


@pytest.mark.parametrize(
    ("word", "charset"),
    [
        ("Łukow", "cp1250"),
        ("Toruń", "cp1250"),
        ("Kočevje", "cp1250"),
        ("Aydın", "cp1254"),  # noqa: RUF001
        ("Šibenik", "iso8859-2"),
        ("Rīga", "cp1257"),
        ("д", "cp1251"),
        ("Köln", "cp850"),
        ("Café", "mac-roman"),
        ("男", "shift-jis"),
    ],
)
def test_one_word_of_another_code_page_is_not_taken_for_western(tmp_path, word, charset):
    source = tmp_path / "in.csv"
    source.write_bytes(as_csv(customers().assign(city=word)).encode(charset))
    assert "--charset" in refusal(source, "-o", tmp_path / "out.parquet")


@pytest.mark.parametrize("source", TYPED)
@pytest.mark.parametrize("text", ["=1+1", "+1+1", "-A1", "@SUM(A1)"])
def test_text_that_would_be_a_formula_in_a_csv_is_named(tmp_path, source, text):
    source, table = tmp_path / f"in{source}", customers()
    table.loc[0, "city"] = text
    oversample(save(table, tmp_path / "first.csv"), source, "--ratio=0")
    assert f"'city' holds the text {text!r}" in refusal(source, "-o", tmp_path / "out.csv")


@pytest.mark.parametrize("output", [".csv", ".xlsx"])
def test_lists_are_not_turned_into_their_abridged_print(tmp_path, output):
    source = tmp_path / "in.parquet"
    pq.write_table(pa.table({"tags": [[1], [2], [3]], "churn": [0, 0, 1]}), source)
    line = refusal(source, "-o", tmp_path / f"out{output}", "--kind=tags=ignore")
    assert "'tags' holds lists or bytes" in line


@pytest.mark.parametrize(("seed", "route"), [(0, TYPED), (1, TYPED[::-1])])
def test_a_round_trip_through_every_format_gives_the_same_text(tmp_path, seed, route):
    rng, n = np.random.default_rng(seed), 40
    start = dt.datetime(1890, 1, 1)
    words = [" a", "NA", 'b "c"', "d\ne", "f\r\ng", "東京", "-", "+49 30 12", "@ann", "_x0041_"]
    table = pd.DataFrame(
        {
            "double": [*map(repr, (rng.normal(size=n) * 10.0 ** rng.integers(-8, 9, n)).tolist())],
            "whole": rng.integers(-(10**17), 10**17, n) // 10 ** rng.integers(17, size=n),
            "cents": [f"{whole}.32" for whole in rng.integers(10**17, size=n)],
            "code": [f"{code:05}" for code in rng.integers(5, size=n)],
            "day": [f"{start + dt.timedelta(int(d)):%F}" for d in rng.integers(4e3, 9e4, n)],
            "old": [f"{start + dt.timedelta(int(d)):%F}" for d in rng.integers(8e3, size=n)],
            "short": [
                f"{start + dt.timedelta(int(d)):%d.%m.%y}" for d in rng.integers(9e3, size=n)
            ],
            "moment": [str(start + dt.timedelta(0, int(s))) for s in rng.integers(4e8, 6e9, n)],
            "word": rng.permutation(np.resize(words, n)),
            "churn": customers()["churn"],
        }
    )
    table = table.astype(str).mask((rng.random(table.shape) < 0.1) & (table.columns != "churn"))
    paths = [tmp_path / f"{i}{end}" for i, end in enumerate([".csv", *route, ".csv"])]
    table.to_csv(paths[0], index=False)
    for source, output in itertools.pairwise(paths):
        oversample(source, output, "--no-authenticate")
    assert cells(paths[-1])[: n + 1] == cells(paths[0])
