"""A loaded sampler goes on as the saved one would, and a folder can do nothing else."""

import datetime as dt
import json
import socket
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from lito_icl import LITO, LocalBackend, OpenAIBackend
from lito_icl.storage.codec import decode, encode
from tests.backends import QuickBackend
from tests.chat_server import ChatServer
from tests.files.tables import customers
from tests.sampling import stored

pytestmark = pytest.mark.filterwarnings("ignore::lito_icl.LITOWarning")

TABLE = customers()
X, Y = TABLE.drop(columns="churn"), TABLE["churn"]


def every_dtype():
    rng, income, joined = np.random.default_rng(0), X["income"], X["joined"]
    gaps = np.arange(40) % 7 == 0
    columns = {
        "id": np.arange(40, dtype=np.uint16),
        "email": [f"user{n}@example.org" for n in range(40)],
        "member": pd.Categorical([f"m{n}" for n in range(40)]),
        "token": [UUID(int=2**100 + n) for n in range(40)],
        7: income.astype(np.float32) / 7,
        ("a", 1): pd.array(rng.choice([2**53 + 1, 2**53 + 3], 40), "Int64"),
        "flag": pd.Series(rng.random(40) < 0.5, dtype="boolean").mask(gaps),
        "infinite": X["balance"].mask(gaps, np.inf),
        "ordered": pd.Categorical(rng.choice(["s", "m"], 40), ["s", "m", "unused"], ordered=True),
        "binned": pd.cut(income, 3),
        "zoned": joined.dt.tz_localize("Europe/Paris").mask(gaps),
        "offset": joined.sample(frac=1, random_state=1).dt.tz_localize("+05:30").array,
        "day": joined.sample(frac=1, random_state=2).dt.date.to_numpy(),
        "month": joined.dt.to_period("Q"),
        "took": pd.to_timedelta(rng.integers(9999, size=40), "s"),
        "decimal": [Decimal(int(n)) / 100 for n in rng.integers(9999, size=40)],
        "arrow": pd.array(rng.integers(999, size=40), "int32[pyarrow]"),
        "text": pd.Series(rng.choice(["é", "None", "{{ x }}"], 40), dtype="string").mask(gaps),
        "typed": [f"{n:,} €".replace(",", " ") for n in rng.integers(99999, size=40)],
        "constant": b"\x00",
        "empty": None,
        "copy": income,
        "income": income,
    }
    return pd.DataFrame(columns).set_axis([f"row {n % 30}" for n in range(40)])


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "saved"


def saved(folder, backend=None, X=X, y=Y, **settings):
    sampler = LITO(backend or QuickBackend(), **settings)
    sampler.fit_resample(X, y)
    sampler.save(folder)
    return sampler


def assert_same_next_rows(original, loaded, label="yes"):
    for _ in range(2):
        ours, theirs = original.sample(label, 15), loaded.sample(label, 15)
        assert type(ours) is type(theirs)
        pd.testing.assert_frame_equal(pd.DataFrame(ours), pd.DataFrame(theirs), check_exact=True)
        pd.testing.assert_frame_equal(original.provenance_, loaded.provenance_)


def test_formulas_calendars_and_regions_come_back(folder):
    rng, n = np.random.default_rng(0), 200
    day = pd.bdate_range("2022", periods=400)[rng.integers(0, 400, n)]
    site, units = rng.integers(0, 3, n), rng.integers(1, 60, n)
    price = (10.0**site * rng.uniform(2, 4, n)).round(2)
    columns = {
        "day": day.strftime("%Y%m%d").astype(int),
        "name": day.day_name(),
        "sent": (day + pd.to_timedelta(rng.integers(1, 9, n), "D")).strftime("%Y-%m-%dT10:00")
        + np.array(["+01:00", "-05:00"])[units % 2],
        "site": np.array(list("abc"))[site],
        "units": units,
        "price": price,
        "total": (units * price).round(2),
    }
    y = np.where(np.arange(n) < 40, "yes", "no")
    original = saved(folder, X=pd.DataFrame(columns), y=y, formulas={"total": "units * price"})
    loaded = LITO.load(folder, backend=QuickBackend())
    kinds = {type(relation).__name__ for relation in loaded.schema_.relations}
    assert kinds >= {"Calendar", "DatePart", "Regions"}
    assert loaded.schema_.describe_relations() == original.schema_.describe_relations()
    assert_same_next_rows(original, loaded)


def edit(folder, change):
    path = folder / "lito.json"
    path.write_text(change(path.read_text()))


@pytest.mark.parametrize("method", ["mixed", "conditional", "borderline"])
def test_every_dtype_comes_back(folder, method):
    y = Y.astype("category")
    original = saved(folder, X=every_dtype(), y=y, method=method, random_state=None)
    assert_same_next_rows(original, LITO.load(folder, backend=QuickBackend()))


@pytest.mark.parametrize("container", [np.asarray, lambda values: values.to_numpy().tolist()])
def test_arrays_and_lists_come_back_as_such(folder, container):
    features, y = container(X[["income", "balance"]]), container((Y == "yes") * 1)
    original = saved(folder, X=features, y=y)
    assert_same_next_rows(original, LITO.load(folder, backend=QuickBackend()), 1)


def test_settings_come_back_and_bounds_still_hold(folder):
    bounds = {"joined": (pd.Timestamp("2023-06-01"), None), "income": (0, np.inf)}
    original = saved(folder, bounds=bounds, sampling_strategy={"yes": 20}, kinds={"zip": "ignore"})
    loaded = LITO.load(folder, backend=original.backend)
    assert loaded.get_params() == original.get_params()
    assert loaded.sampling_strategy_ == {"yes": 10}
    assert loaded.get_feature_names_out().tolist() == list(X)
    assert loaded.sample("yes", 50)["joined"].min() >= bounds["joined"][0]


def test_rows_handed_out_before_saving_are_not_repeated(folder):
    small = pd.DataFrame(np.random.default_rng(0).integers(3, size=(40, 5)))
    sampler = LITO(QuickBackend(), authenticate=False)
    before, _ = sampler.fit_resample(small, Y)
    sampler.save(folder)
    after = LITO.load(folder, backend=QuickBackend()).sample("yes", 30)
    assert after.merge(before).empty


def test_what_cannot_be_saved_must_be_passed_again(folder):
    given = {"authenticate": LogisticRegression(), "rule": lambda rows: rows["income"] > 30000}
    original = saved(folder, **given)
    with pytest.raises(ValueError, match=r"load\(folder, authenticate=\.\.\., rule=\.\.\.\)"):
        LITO.load(folder, backend=QuickBackend())
    assert_same_next_rows(original, LITO.load(folder, backend=QuickBackend(), **given))


def test_load_refuses_a_change_that_it_would_not_apply(folder):
    saved(folder)
    with pytest.raises(ValueError, match="cannot change method"):
        LITO.load(folder, backend=QuickBackend(), method="borderline")


@pytest.mark.parametrize("judge", [None, "classifier", "backend"])
def test_a_local_model_is_restored_offline_on_any_device(folder, monkeypatch, judge):
    backend = LocalBackend(steps=5, device="cpu")
    given = {"authenticate": LogisticRegression()} if judge == "classifier" else {}
    own = {"authenticate": LocalBackend(steps=6)} if judge == "backend" else {}
    original = LITO(backend, method="borderline", **given, **own)
    original.fit_resample(X, Y)
    original.backend.device = "cuda:1"  # as if it had been fitted there
    original.save(folder)
    monkeypatch.setattr(LocalBackend, "fit", lambda *_: pytest.fail("trained again"))
    monkeypatch.setattr(socket, "socket", lambda *_: pytest.fail("used the network"))
    assert LITO.load(folder, **given).backend.device == "auto"
    with pytest.raises(ValueError, match="cannot be restored by LocalBackend"):
        LITO.load(folder, backend__encoding="text", **given)
    assert_same_next_rows(original, LITO.load(folder, backend__device="cpu", **given))


def test_the_default_backend_takes_settings_on_loading(folder):
    LITO().fit(X, Y).save(folder)
    assert LITO.load(folder).backend is None
    assert LITO.load(folder, backend__device="cpu").backend.device == "cpu"


def test_an_api_sampler_saves_no_key_and_no_address(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    with ChatServer() as server:
        backend = OpenAIBackend("mine", base_url=server.url, cache_dir=tmp_path / "cache")
        original = saved(folder, backend, authenticate=False)
        content = b"".join(path.read_bytes() for path in folder.iterdir())
        assert b"sk-secret" not in content and b"127.0.0.1" not in content
        with pytest.raises(ValueError, match="backend__base_url="):
            LITO.load(folder)
        loaded = LITO.load(folder, backend__base_url=server.url)
        assert loaded.backend.get_params() == backend.get_params()
        assert_same_next_rows(original, loaded)


@pytest.mark.parametrize("owner", ["backend", "authenticate"])
@pytest.mark.parametrize("setting", ["base_url", "api_key_env", "request_options", "templates"])
def test_a_folder_cannot_choose_the_server_the_key_or_the_templates(folder, owner, setting):
    LITO(**{owner: OpenAIBackend()}).fit(X, Y).save(folder)
    name = f'"{owner}__{setting}": '
    edit(folder, lambda text: text.replace(name + "null", name + '"planted"'))
    assert "planted" in (folder / "lito.json").read_text()
    assert LITO.load(folder).get_params()[f"{owner}__{setting}"] is None


def test_the_key_goes_to_the_users_server_whatever_the_folder_names(folder, monkeypatch):
    LITO(OpenAIBackend(), authenticate=False).fit(X, Y).save(folder)
    with ChatServer() as own, ChatServer() as named:
        name = '"backend__base_url": '
        edit(folder, lambda text: text.replace(name + "null", f'{name}"{named.url}"'))
        monkeypatch.setenv("OPENAI_BASE_URL", own.url)
        monkeypatch.setenv("OPENAI_API_KEY", "dummy")
        LITO.load(folder).sample("yes", 3)
    assert own.requests and not named.requests


@pytest.mark.parametrize("name", ["lito.json", "arrays.safetensors"])
@pytest.mark.parametrize("share", [0, 0.5, 0.99, None])
def test_a_truncated_folder_is_refused(folder, name, share):
    saved(folder)
    content = (folder / name).read_bytes()
    (folder / name).unlink()
    if share is not None:
        (folder / name).write_bytes(content[: int(share * len(content))])
    with pytest.raises(ValueError, match="not a whole saved LITO"):
        LITO.load(folder, backend=QuickBackend())


@pytest.mark.parametrize(("version", "cause"), [(99, "Upgrade lito-icl"), ("1", "not a whole")])
def test_an_unknown_format_is_refused(folder, version, cause):
    saved(folder)
    edit(folder, lambda text: json.dumps(json.loads(text) | {"format_version": version}))
    with pytest.raises(ValueError, match=cause):
        LITO.load(folder)


@pytest.mark.parametrize(
    ("ours", "foreign"), [('"Table"', '"builtins.print"'), ('"LocalBackend"', '"evaluate"')]
)
def test_only_listed_types_are_built(folder, ours, foreign):
    LITO(LocalBackend()).fit(X, Y).save(folder)
    edit(folder, lambda text: text.replace(ours, foreign))
    with pytest.raises(ValueError, match="not a whole saved LITO"):
        LITO.load(folder)


def test_saving_replaces_nothing_unasked_and_needs_a_fit(folder):
    with pytest.raises(NotFittedError):
        LITO().save(folder)
    sampler = saved(folder)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        sampler.save(folder)
    sampler.sample("yes", 5)
    sampler.save(folder, overwrite=True)
    assert_same_next_rows(sampler, LITO.load(folder, backend=QuickBackend()))


def test_a_value_of_an_unknown_type_is_named_and_nothing_is_written(folder):
    with pytest.raises(ValueError, match="is a frozenset, which cannot be saved"):
        saved(folder, X=X.assign(tags=[frozenset([n % 2]) for n in range(40)]))
    assert not folder.exists()


@pytest.mark.parametrize(
    "value",
    [
        (float("nan"), -float("inf"), -0.0, 2**80, "\ud800", pd.NA, pd.NaT, None, True),
        {1: [np.float32(0.1), np.uint64(2**64 - 1), np.str_("a"), np.bool_(True)], (2,): b"\xff"},
        (np.datetime64("2024-01-01", "D"), np.timedelta64(5, "ns"), np.dtype("U3"), UUID(int=5)),
        pd.Timestamp("2024-10-27 00:30:00.000000001Z").tz_convert("Europe/Paris"),
        (pd.Timestamp("9999-12-31"), pd.Timedelta(1), pd.Period("2024Q1"), pd.Interval(0, 1.5)),
        (dt.datetime(2024, 1, 2, tzinfo=dt.UTC, fold=1), dt.time(1, 2), dt.timedelta(-1, 5)),
        pd.DatetimeTZDtype("ms", "dateutil/Asia/Tokyo"),
        (pd.ArrowDtype(pa.decimal128(9, 2)), pd.ArrowDtype(pa.string()), pd.SparseDtype(float, 0)),
        pd.Index(pd.to_datetime(["2024-01-01", None])),
        pd.RangeIndex(3, 9, 2, name="row"),
    ],
)
def test_values_survive_strict_json(value):
    arrays = {}
    text = json.dumps(encode(value, arrays), allow_nan=False)
    assert repr(decode(json.loads(text), arrays)) == repr(value)


@pytest.mark.parametrize("saved", sorted(stored.STORED.iterdir()), ids=lambda path: path.name)
def test_a_folder_of_every_released_format_loads_whole(saved):
    X, _ = stored.table(version := int(saved.name.removeprefix("format-")))
    sampler = LITO.load(saved)
    new = sampler.sample("churn", 50)
    assert new.dtypes.equals(X.dtypes) and len(new) == 50
    assert new["invoiced"].equals(new["bill"]) and not set(new["id"]) & set(X["id"])
    assert (new["address"] == "none").equals(new["paperless"].astype(bool))
    # The weights still mean something.
    assert sampler.report_.rejected.total() < sampler.report_.drafted * 2 / 3
    if version >= 2:
        assert np.allclose(new["lifetime"], new["age"] * new["bill"], atol=0.006)
        assert sampler.lesson_.effects["said"].tolist() == ["30: +1, 60: -2", "a: +0, flex: +2"]
