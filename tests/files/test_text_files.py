"""CSV and TSV as people save them give the clean file's result, or a message with the cause."""

import gzip

import numpy as np
import pandas as pd
import pytest

from lito_icl.files import Reading, read_dataset
from tests.files.tables import as_csv, cells, customers, oversample, refusal

pytestmark = pytest.mark.usefixtures("quick")

CLEAN = as_csv(customers())
HEADER, *LINES = CLEAN.splitlines(keepends=True)


@pytest.fixture(scope="module")
def expected():
    """The clean file's result, worked out once."""
    return []


@pytest.fixture
def clean_result(expected, clean, tmp_path):
    if not expected:
        oversample(clean, tmp_path / "expected.csv")
        expected += cells(tmp_path / "expected.csv")
    return expected


def run(tmp_path, content, *options, name="in.csv", **keywords):
    (tmp_path / name).write_bytes(content)
    oversample(tmp_path / name, tmp_path / f"out-{name}", *options, **keywords)
    return tmp_path / f"out-{name}"


@pytest.mark.parametrize(
    ("charset", "separator", "line_end"),
    [
        ("utf-8", ",", "\n"),
        ("utf-8-sig", ",", "\r\n"),
        ("utf-16", "\t", "\r\n"),
        ("cp1252", ";", "\r\n"),
        ("utf-8", "|", "\r"),
    ],
)
def test_the_output_keeps_the_dialect(tmp_path, clean_result, charset, separator, line_end):
    content = as_csv(customers(), sep=separator, lineterminator=line_end).encode(charset)
    output = run(tmp_path, content)
    assert output.read_bytes().startswith(content)
    assert cells(output, charset, separator) == clean_result


@pytest.mark.parametrize(
    "text",
    [
        "Customers, spring export\n\n" + CLEAN,
        "Customers,,,,,\nExported,2024-05-01,,,,\n,,,,,\n" + CLEAN,
        "sep=,\n" + CLEAN,
        HEADER + "\n" + "".join(LINES[:5]) + ",,,,,\n   \n" + "".join(LINES[5:]) + "\n\n",
        HEADER + "".join(line.replace("\n", ",\n") for line in LINES),
        CLEAN.rstrip(),
        as_csv(customers(), quoting=1),
    ],
    ids=["title", "titles", "sep", "empty rows", "last comma", "no last line end", "quoted"],
)
def test_titles_and_empty_rows_change_nothing(tmp_path, clean_result, text):
    assert cells(run(tmp_path, text.encode(), target="CHURN ")) == clean_result


def test_a_german_export_gives_the_same_values_in_its_own_spelling(tmp_path, clean_result):
    table = customers()
    table["income"] = [f"{income:,}".replace(",", ".") for income in table["income"]]
    content = as_csv(table, sep=";", decimal=",", date_format="%d.%m.%Y").encode("cp1252")
    output = run(tmp_path, content)
    assert output.read_bytes().startswith(content)
    _, *rows = cells(output, "cp1252", ";")
    assert [
        [city, code, "-".join(day.split(".")[::-1]), a.replace(".", ""), b.replace(",", "."), y]
        for city, code, day, a, b, y in rows
    ] == clean_result[1:]


def test_new_cells_are_padded_like_real_ones(tmp_path):
    content = CLEAN.replace(",yes", ", yes").replace(",no", ", no").encode()
    output = run(tmp_path, content)
    assert output.read_bytes().startswith(content)
    assert pd.read_csv(output)["churn"].value_counts().to_dict() == {" yes": 30, " no": 30}


def test_gzipped_tsv(tmp_path, clean_result):
    content = gzip.compress(as_csv(customers(), sep="\t").encode())
    output = run(tmp_path, content, name="in.TSV.gz")
    output.write_bytes(gzip.decompress(output.read_bytes()))
    assert cells(output, separator="\t") == clean_result


def test_an_unnamed_index_column_keeps_its_empty_name_and_counts_on(tmp_path):
    header, *rows = cells(run(tmp_path, as_csv(customers(), index=True).encode()))
    assert header[0] == ""
    assert [row[0] for row in rows] == [str(n) for n in range(60)]


def test_options_settle_what_the_file_cannot(tmp_path):
    table = customers()[["income", "city", "churn"]].replace(
        {"Zürich": "Томск", "São Paulo": "Уфа"}
    )
    content = ("a~b~c\n" + as_csv(table, sep="~")).encode("cp1251")
    output = run(tmp_path, content, "--charset=cp1251", "--separator=~", "--header-line=2")
    assert output.read_bytes().startswith(content[6:])


def test_awkward_text_survives_reading_and_writing(tmp_path):
    awkward = ['a "b"', "a\nb", "a\rb", "a,b;c", "NA", "=1+1", "{{ x }}", "東京", "é", "\\", "'a'"]
    rng = np.random.default_rng(0)
    for trial in range(5):
        table = customers().assign(city=rng.choice(awkward, 40), zip=rng.choice(awkward, 40))
        content = as_csv(table, sep=",;\t"[trial % 3], quoting=1).encode()
        output = run(tmp_path, content, "--no-authenticate", name=f"{trial}.csv")
        read = read_dataset(output, Reading("churn")).X
        assert read[["city", "zip"]][:40].to_numpy().tolist() == table.to_numpy()[:, :2].tolist()
        assert set(read["city"]) <= set(awkward)


@pytest.mark.parametrize("charset", ["utf-8", "cp1252"])
@pytest.mark.parametrize("word", ["é", "ÉTÉ", "€", "™©®", "£5", "°C", "½", "\x1b[1m§§"])
def test_symbols_do_not_mislead_the_choice_of_charset(tmp_path, word, charset):
    (tmp_path / "in.csv").write_bytes(f"a,y\n{word},0\n{word * 3},1\n".encode(charset))
    assert read_dataset(tmp_path / "in.csv", Reading("y")).X["a"][0] == word


def test_another_code_page_is_pointed_out_and_its_bytes_are_kept(tmp_path):
    table = customers().replace({"Zürich": "Томск", "São Paulo": "Уфа"})
    (tmp_path / "in.csv").write_bytes(as_csv(table).encode("cp1251"))
    assert "set --charset if" in oversample(tmp_path / "in.csv", tmp_path / "out.csv").stderr
    assert {row[0] for row in cells(tmp_path / "out.csv", "cp1251")[1:]} == set(table["city"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "It is empty"),
        (HEADER, "no rows under its header"),
        (CLEAN + "Paris,1", "Line 42, which starts with 'Paris', has 2 cells"),
        (CLEAN + "Paris, TX,10001,2023-01-01,5,5,no\n", "has 7 cells but the header has 6"),
        (CLEAN + '"Paris,10001,2023-01-01,5,5,no\n', "Line 42 has a stray or unclosed quote"),
        (CLEAN + CLEAN, "Line 42 repeats the header"),
        (CLEAN + "Total,,,99,99,10\n", "Line 42 ('Total') sums up"),
        (HEADER + ",,,USD,USD,\n" + "".join(LINES), "'churn' is missing in line 2"),
        (CLEAN.replace(",yes", ",Yes", 1), "both 'Yes' and, on line 7, 'yes'"),
        (CLEAN.replace("zip", "city"), "duplicate column names: ['city']"),
        (CLEAN.replace("churn", "chrn"), "Did you mean 'chrn'?"),
        ("a,b\nx,churn\n1,0\n2,1\n", "set --header-line 2"),
        ("x churn\n1 0\n2 1\n", "--separator"),
        ("x,churn\n1,0.5\n2,1.5\n", "'churn' is continuous"),
        ("x,churn\n1,0\n2,1\n3,NA\n", "missing in line 4"),
        ("x,churn\n1,0\n2,1\n3,1.0\n", "both '1' and, on line 4, '1.0'"),
        ("x,churn\n1/2/2024,0\n3/4/2024,1\n", "'date:%d/%m/%Y'. (--kind COLUMN=KIND)"),
        ("x;churn\n987;0\n1.234;1\n", "'1.234' could be a fraction or thousands"),
    ],
    ids=lambda value: value[:20],
)
def test_a_doubtful_file_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "in.csv").write_bytes(text.encode())
    assert cause in refusal(tmp_path / "in.csv")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("in.csv", CLEAN.encode("utf-16-le"), "--charset"),
        ("in.csv", bytes(range(256)) * 9, "--charset"),
        ("in.csv.gz", gzip.compress(CLEAN.encode())[:200], "not a whole gzip file"),
        ("in.xlsx", CLEAN.encode(), "not a whole xlsx workbook"),
        ("in.parquet", CLEAN.encode(), "not a whole Parquet file"),
        ("in.xls", b"", "must end in one of .csv"),
    ],
    ids=range(6),
)
def test_a_file_that_is_not_what_its_name_says(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    assert cause in refusal(tmp_path / name)
