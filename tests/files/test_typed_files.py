"""Parquet and xlsx, and the ways from each format to the others."""

import datetime as dt
import tempfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lito_icl.files import workbook
from tests.files.tables import as_csv, cells, customers, oversample, refusal

pytestmark = pytest.mark.usefixtures("quick")


def save(table, path):
    match path.suffix:
        case ".csv":
            path.write_bytes(as_csv(table).encode())
        case ".xlsx":
            table.to_excel(path, index=False)
        case _:
            table.to_parquet(path)
    return path


def load(path):
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    read = pd.read_csv if path.suffix == ".csv" else pd.read_excel
    return read(path, dtype={"zip": str}, keep_default_na=False, na_values=[""])


@pytest.mark.parametrize("source", [".csv", ".xlsx", ".parquet"])
@pytest.mark.parametrize("output", [".csv", ".xlsx", ".parquet"])
def test_every_format_gives_the_same_rows(tmp_path, clean, source, output):
    oversample(clean, tmp_path / "expected.csv", "--mark")
    oversample(save(customers(), tmp_path / f"in{source}"), tmp_path / f"out{output}", "--mark")
    found, expected = load(tmp_path / f"out{output}"), load(tmp_path / "expected.csv")
    if output != ".csv":
        assert isinstance(found["joined"][0], dt.date)
    for table in (found, expected):
        table["joined"] = pd.to_datetime(table["joined"]).dt.as_unit("s")
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    assert found["lito_synthetic"].tolist() == [0] * 40 + [1] * 20


def test_parquet_keeps_its_types_and_real_rows(tmp_path):
    table, rng = customers(), np.random.default_rng(0)
    real = pa.table(
        {
            "large": pa.array([None, *rng.choice([2**53 + 1, 2**53 + 3], 39).tolist()], pa.int64()),
            "small": pa.array(rng.integers(9, size=40), pa.uint8()),
            "single": pa.array([np.nan, None, *rng.random(38)], pa.float32()),
            "flag": pa.array([None, *(rng.random(39) < 0.5).tolist()]),
            "price": pa.array(
                [Decimal(int(n)) / 100 for n in table["income"]], pa.decimal128(9, 2)
            ),
            "day": pa.array(table["joined"].dt.date),
            "at": pa.array(table["joined"].dt.tz_localize("Europe/Paris")),
            "city": pa.array(table["city"].tolist()).dictionary_encode(),
            "tags": pa.array([[n, 1] for n in range(40)]),
            "churn": pa.array(table["churn"] == "yes"),
        }
    )
    pq.write_table(real, tmp_path / "in.parquet")
    real = pq.read_table(tmp_path / "in.parquet")
    oversample(tmp_path / "in.parquet", tmp_path / "out.parquet", "--kind", "tags=ignore")
    found = pq.read_table(tmp_path / "out.parquet")
    assert (found.schema, len(found)) == (real.schema, 60)
    assert repr(found[:40].to_pylist()) == repr(real.to_pylist())
    assert set(found["large"].to_pylist()) == {None, 2**53 + 1, 2**53 + 3}


def test_a_dictionary_of_identifiers_makes_room_for_fresh_ones(tmp_path):
    table = customers().assign(member=pd.Categorical([f"m{n}" for n in range(40)]))
    oversample(save(table, tmp_path / "in.parquet"), tmp_path / "out.parquet", "--count=yes=200")
    members = load(tmp_path / "out.parquet")["member"]
    assert members.dtype == "category" and members.nunique() == len(members) == 230
    assert members[:40].tolist() == table["member"].tolist()


def test_a_copied_column_gets_the_type_of_its_original(tmp_path):
    table = customers()
    oversample(
        save(table.assign(owed=table["balance"]), tmp_path / "in.csv"), tmp_path / "o.parquet"
    )
    found = load(tmp_path / "o.parquet")
    assert found["owed"].equals(found["balance"])


def test_an_index_saved_by_pandas_is_an_identifier(tmp_path):
    table = customers().set_axis(np.arange(40) ** 3)
    oversample(save(table, tmp_path / "in.parquet"), tmp_path / "out.parquet")
    found = load(tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(found[:40], table)
    assert found.index.is_unique


@pytest.mark.parametrize("source", [".csv", ".parquet"])
def test_text_never_becomes_a_formula(tmp_path, source):
    table = customers().replace({"None": "=1+1", "Zürich": "#N/A"}).rename(columns={"zip": "=A1"})
    oversample(save(table, tmp_path / f"in{source}"), tmp_path / "out.xlsx")
    oversample(tmp_path / "out.xlsx", tmp_path / "again.xlsx", "--count", "yes=35")
    for name in ("out.xlsx", "again.xlsx"):
        sheet = openpyxl.load_workbook(tmp_path / name).active
        assert {cell.data_type for cell in (*sheet["A"], *sheet["B"])} == {"s"}
        assert sheet["B1"].value == "=A1"
        assert "=1+1" in [cell.value for cell in sheet["A"]]


def test_what_a_sheet_would_alter_is_written_as_text(tmp_path):
    table = customers().assign(income=2**60 + 1)
    table["joined"] = table["joined"].dt.tz_localize("UTC")
    oversample(save(table, tmp_path / "in.parquet"), tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert (sheet["C2"].value, sheet["D2"].value) == (str(table["joined"][0]), str(2**60 + 1))


def test_a_column_that_a_type_would_lose_something_of_stays_text(tmp_path):
    table = customers().astype({"balance": object})
    table["income"] = [f"{income} kg" for income in table["income"]]
    table.loc[0, "balance"] = "unknown"
    oversample(save(table, tmp_path / "in.csv"), tmp_path / "out.parquet")
    first = load(tmp_path / "out.parquet").iloc[0]
    assert (first["income"], first["balance"]) == (table["income"][0], "unknown")


def test_a_number_that_could_be_thousands_is_not_converted_by_a_guess(tmp_path):
    rows = [f"{n}.{n + 100};{'ab'[n % 4 == 0]}\n" for n in range(1, 41)]
    (tmp_path / "in.csv").write_text("x;churn\n" + "".join(rows))
    result = oversample(tmp_path / "in.csv", tmp_path / "out.parquet", "--no-authenticate")
    assert "'x' stays text" in result.stderr
    assert load(tmp_path / "out.parquet")["x"][0] == "1.101"


@pytest.fixture
def report(tmp_path):
    """A workbook as people keep them: notes first, then a titled and formatted table."""
    with pd.ExcelWriter(tmp_path / "report.xlsx") as writer:
        pd.DataFrame({"Notes": ["From the shop"]}).to_excel(writer, sheet_name="Read me")
        customers().to_excel(writer, sheet_name="Data", startrow=2, index=False)
        writer.sheets["Data"]["A1"] = "Customers"
        for cell in writer.sheets["Data"]["E"]:
            cell.number_format = "#,##0.00"
    return tmp_path / "report.xlsx"


def test_the_sheet_that_names_the_target_is_read_and_its_formats_kept(tmp_path, report):
    assert "sheet 'Data', header on line 3" in oversample(report, tmp_path / "out.xlsx").stderr
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx")["Data"]
    assert sheet.max_row == 61
    assert {cell.number_format for cell in sheet["E"][1:] if cell.value} == {"#,##0.00"}


def test_two_sheets_with_the_target_need_a_choice(tmp_path, report):
    book = openpyxl.load_workbook(report)
    book.copy_worksheet(book["Data"]).delete_rows(4, 4)
    book.save(report)
    assert "--sheet: 'Read me', 'Data', 'Data Copy'" in refusal(report)
    oversample(report, tmp_path / "out.csv", "--sheet", "Data Copy")
    assert len(cells(tmp_path / "out.csv")) == 1 + 2 * 27


def test_a_formula_without_a_result_is_not_read_as_missing(report):
    book = openpyxl.load_workbook(report)
    book["Data"]["E9"] = "=D9/2"
    book.save(report)
    assert "formula in E9 was never calculated" in refusal(report)


def test_no_row_passes_through_the_temporary_folder(tmp_path, clean, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    oversample(clean, tmp_path / "out.xlsx")
    assert len(load(tmp_path / "out.xlsx")) == 60


def test_what_a_sheet_cannot_hold_is_refused_before_the_work(tmp_path, clean, monkeypatch):
    source = save(customers().replace("None", "a\x07b"), tmp_path / "in.csv")
    assert "'city' has control characters" in refusal(source, "-o", tmp_path / "out.xlsx")
    monkeypatch.setattr(workbook, "MAX_ROWS", 59)
    assert "holds 59 rows, not 60" in refusal(clean, "-o", tmp_path / "out.xlsx")
