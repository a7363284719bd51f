"""Numbers and dates in text: what they are read as, and that new ones are spelled alike."""

import numpy as np
import pandas as pd
import pytest

from lito_icl.table import learn_table
from lito_icl.table.spelling.texts import text_form

AMOUNTS = [-1234567.5, -12.25, 0.5, 7.75, 980.5, 1250.25, 45000.75]
STAMPS = pd.to_datetime(
    ["2023-01-05 09:07", "2023-05-28 14:30", "2024-02-29 00:15", "2024-11-13 23:59"]
)


@pytest.fixture(params=[object, "string[pyarrow]"])
def texts(request):
    return lambda values: pd.Series(list(values), dtype=request.param)


def marks(value, thousands, decimal):
    return f"{value:,.2f}".translate({ord(","): thousands, ord("."): decimal})


def seconds(stamps):
    return ((pd.DatetimeIndex(stamps) - pd.Timestamp(0)) / pd.Timedelta("1s")).tolist()


@pytest.mark.parametrize(
    "spell",
    [
        str,
        lambda v: marks(v, ",", "."),
        lambda v: marks(v, ".", ","),
        lambda v: marks(v, "", ","),
        lambda v: marks(v, " ", ","),
        lambda v: marks(v, "\u202f", ","),
        lambda v: marks(v, "'", "."),
        lambda v: marks(v, ".", ",") + "\u00a0€",
        lambda v: f"${v:,.2f}",
        lambda v: f"{'-' * (v < 0)}${abs(v):,.2f}",
        lambda v: f"(${-v:,.2f})" if v < 0 else f"${v:,.2f}",
        lambda v: f"{abs(v)}{'-' * (v < 0)}",
        lambda v: str(v).replace("-", "\u2212"),
        lambda v: f"{v}%",
        lambda v: f"{v} kg",
        lambda v: f"{v}n",
        lambda v: f"{v:.8E}",
    ],
)
def test_numbers_are_read_and_written_back(spell, texts):
    typed = texts(map(spell, AMOUNTS))
    form = text_form("amount", typed)
    assert form.to_floats(typed).tolist() == AMOUNTS
    assert form.from_floats(np.array(AMOUNTS)).tolist() == typed.tolist()
    assert np.isnan(form.to_floats(texts([None, "n/a"]))).all()


@pytest.mark.parametrize(
    ("typed", "kind", "values"),
    [
        (["987", "1.234", "12.500"], None, [987, 1234, 12500]),
        (["987", "1,234", "12,500"], None, [987, 1234, 12500]),
        (["987", "1.234", "1.234.567"], None, [987, 1234, 1234567]),
        (["2", "1.234", "0.125"], None, [2, 1.234, 0.125]),
        (["2", "1,234", "0,125"], None, [2, 1.234, 0.125]),
        (["2", "1.234"], "number:.", [2, 1.234]),
        (["2", "1.234"], "number:,", [2, 1234]),
        (["1.0", "2.25"], None, [1, 2.25]),
        (["0.1", "0.30000000000000004"], None, [0.1, 0.1 + 0.2]),
        (["20240105", "20240229"], "number", [20240105, 20240229]),
    ],
)
def test_a_mark_is_read_by_the_rest_of_its_column(typed, kind, values, texts):
    form = text_form("x", texts(typed), kind)
    assert form.to_floats(texts(typed)).tolist() == values
    assert form.from_floats(np.array(values, float)).tolist() == typed


def test_seeded_numbers_survive_every_pair_of_marks():
    rng = np.random.default_rng(0)
    for thousands, decimal in [("", "."), (",", "."), (".", ","), (" ", ","), ("", ",")] * 10:
        values = np.unique((rng.normal(size=30) * 10.0 ** rng.integers(0, 10)).round(2)) + 0.0
        typed = pd.Series([marks(value, thousands, decimal) for value in values])
        form = text_form("x", typed)
        assert form.to_floats(typed).tolist() == values.tolist()
        assert form.from_floats(values).tolist() == typed.tolist()


@pytest.mark.parametrize(
    "spell",
    [
        "{0:%Y-%m-%d}",
        "{0:%Y%m%d}",
        "{0:%Y/%m/%d}",
        "{0:%d/%m/%Y}",
        "{0:%m/%d/%y}",
        "{0:%d.%m.%y}",
        "{0.day}.{0.month}.{0.year}",
        "{0.month}/{0.day}/{0.year}",
        "{0.day} {0:%B %Y}",
        "{0:%b} {0.day}, {0.year}",
        "{0:%d-%b-%y}",
        "{0:%a, %d %b %Y}",
        "{0.year}年{0.month}月{0.day}日",
        "{0:%Y-%m-%d %H:%M}",
        "{0:%Y-%m-%dT%H:%M:%S}Z",
        "{0:%Y-%m-%dT%H:%M:%S}.000+05:30",
        "{0:%Y-%m-%d %H:%M:%S} -0800",
        "{0:%Y-%m-%d %H:%M:%S} UTC",
        "{0.month}/{0.day}/{0.year} {0.hour}:{0:%M}",
        "{0:%m/%d/%Y %I:%M %p}",
    ],
)
def test_dates_are_read_and_written_back(spell, texts):
    typed = texts(map(spell.format, STAMPS))
    expected = seconds(STAMPS if "%M" in spell else STAMPS.normalize())
    form = text_form("day", typed)
    assert form.to_floats(typed).tolist() == expected
    assert form.from_floats(np.array(expected)).tolist() == typed.tolist()


@pytest.mark.parametrize(
    ("typed", "stamps"),
    [
        (["25/12/45", "13/01/75", "28/02/05"], ["1945-12-25", "1975-01-13", "2005-02-28"]),
        (["05-JAN-24", "17-MAR-24"], ["2024-01-05", "2024-03-17"]),
        (["01.02.2024", "03.04.2024"], ["2024-02-01", "2024-04-03"]),
        (["2024-01", "2024-11"], ["2024-01-01", "2024-11-01"]),
        (["May 2024", "March 2023"], ["2024-05-01", "2023-03-01"]),
        (["9:05", "14:30"], ["1900-01-01 09:05", "1900-01-01 14:30"]),
    ],
)
def test_short_dates(typed, stamps, texts):
    form = text_form("day", texts(typed))
    assert form.to_floats(texts(typed)).tolist() == seconds(stamps)
    assert form.from_floats(np.array(seconds(stamps))).tolist() == typed


def test_offsets_that_differ_are_put_on_the_commonest_clock(texts):
    typed = texts(["2024-01-05T10:00+01:00", "2024-02-05T10:00+01:00", "2024-07-05T10:00+02:00"])
    form = text_form("at", typed)
    assert form.from_floats(form.to_floats(typed)).iloc[2] == "2024-07-05T09:00+01:00"


def test_iso_times_may_omit_what_is_zero(texts):
    typed = texts(["2024-01-05", "2024-01-05 00:00:01", "2024-01-05 00:00:02.500000"])
    assert np.diff(text_form("at", typed).to_floats(typed)).tolist() == [1, 1.5]


@pytest.mark.parametrize(
    ("typed", "remedy"),
    [
        (["01/02/2024", "03/04/2024"], "'date:%m/%d/%Y' or 'date:%d/%m/%Y'"),
        (["24-01-15", "24-02-28"], "'date:%d-%m-%y' or 'date:%y-%m-%d'"),
        (["987", "1.234"], "'number:.' for a fraction or 'number:,' for thousands"),
        (["987", "1,234"], "'number:,' for a fraction or 'number:.' for thousands"),
    ],
)
def test_ambiguity_is_refused_with_its_remedy(typed, remedy, texts):
    with pytest.raises(ValueError, match=remedy):
        text_form("x", texts(typed))


NUMBERS = [f"{n}.5" for n in range(30, 50)]
DAYS = [f"2024-03-{n}" for n in range(10, 30)]


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        *((NUMBERS, odd) for odd in ["7,5", "$7.5", "about 7", "<0.1"]),
        *((DAYS, odd) for odd in ["13/03/2024", "2024-02-30", "45000"]),
        ([f"{n}/03/2024" for n in range(13, 30)], "03/14/2024"),
        ([f"{day}T10:00Z" for day in DAYS], "2024-03-01T10:00"),
    ],
)
@pytest.mark.parametrize("position", [0, 5])
def test_mixed_spellings_are_refused_by_value(usual, odd, position, texts):
    with pytest.raises(ValueError, match="'x' holds") as error:
        text_form("x", texts([*usual[:position], odd, *usual[position:]]))
    assert f"but also {odd!r}" in str(error.value)


@pytest.mark.parametrize("usual", [NUMBERS, DAYS])
@pytest.mark.parametrize("word", ["unknown", "today", "#DIV/0!"])
def test_a_word_among_numbers_or_dates_is_missing(usual, word, texts):
    typed = texts([word, *usual])
    assert np.isnan(text_form("x", typed).to_floats(typed)).tolist() == [True] + [False] * 20


def test_a_kind_makes_other_spellings_missing(texts):
    typed = texts(["<0.1", *NUMBERS])
    assert np.isnan(text_form("x", typed, "number").to_floats(typed)).sum() == 1


def test_dates_in_another_language_are_refused_not_taken_for_identifiers(texts):
    with pytest.raises(ValueError, match="cannot be read"):
        text_form("x", texts(f"{day}. März 2024" for day in range(1, 30)))


@pytest.mark.parametrize(
    "typed",
    [
        ["0", "1", "2", "3+"],
        [*map(str, range(1, 11)), "more"],
        [*(f"{n} years" for n in range(2, 10)), "1 year", "10+ years"],
        ["00501", *map(str, range(10001, 10030))],
        [f"+4915112345{n}" for n in range(10, 40)],
        [f"{row}{seat}" for row in range(20, 30) for seat in "ABC"],
        [f"10.0.0.{n}" for n in range(30)],
        [f"P{n}" for n in range(100, 130)],
        ["10-19", "20-29", "30-39"],
        ["Jan", "Feb", "May"],
    ],
)
def test_codes_and_scales_stay_text(typed, texts):
    assert text_form("x", texts(typed)) is None


def test_a_kind_settles_an_ambiguous_column():
    X = pd.DataFrame({"day": ["1/2/2024", "3/4/2024"], "sum": ["987", "1.234"]})
    table = learn_table(X, pd.Series([0, 1]), {"day": "date:%d/%m/%Y", "sum": "number:,"})
    assert table.cells["day"].tolist() == seconds(["2024-02-01", "2024-04-03"])
    assert table.cells["sum"].tolist() == [987, 1234]
    assert table.schema.decode(table.cells).equals(X)
