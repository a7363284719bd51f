"""Tables with a column of kind "text", against a stand-in server."""

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from lito_icl import LITO, OpenAIBackend, ShortfallError, Workbench
from lito_icl.table.signature import signed_rows
from tests.chat_server import ChatServer, completion, prompt_of
from tests.files.tables import lito
from tests.tables import tickets
from tests.text_stand_in import DRAFT

X, y = tickets()
KINDS = {"note": "text"}


@pytest.fixture
def server():
    with ChatServer() as running:
        yield running


def backend(server, **settings):
    return OpenAIBackend(base_url=server.url, context_tokens=16_000, **settings)


@pytest.mark.parametrize("columns", [["note"], ["shop", "note"], ["age", "note", "shop"]])
def test_classes_end_level_with_new_texts_in_the_user_s_dtypes(server, columns):
    sampler = LITO(backend(server), kinds=KINDS)
    X_res, y_res = sampler.fit_resample(X[columns], y)
    assert X_res[: len(X)].equals(X[columns]) and (y_res.value_counts() == 40).all()
    assert X_res["note"].is_unique and X_res["note"].str.len().min() > 12
    assert sampler.report_.spare >= 0 and not sampler.report_.repeats
    assert signed_rows(X_res, y_res)[len(X) :].all()


def test_a_text_is_written_and_authenticated_with_its_own_row(server):
    X_res, _ = LITO(backend(server), kinds=KINDS).fit_resample(X, y)
    writing = "".join(prompt for prompt in server.prompts if "Write a new text" in prompt)
    for note, age, shop in X_res[len(X) :].itertuples(index=False):
        assert f",{age},{shop}\n" in writing
        assert f' {age},{shop},"{note}"\n' in "".join(server.prompts)


def test_texts_that_the_authenticator_disowns_end_in_a_shortfall(server):
    def always_late(request):
        return completion("\n".join(f"{i} late" for i, _ in DRAFT.findall(prompt_of(request))))

    with ChatServer(intercept=always_late) as judge:
        sampler = LITO(backend(server), authenticate=backend(judge), kinds=KINDS)
        assert len(sampler.estimate(X[["note"]], y)) == 2
        with pytest.raises(ShortfallError, match="not authenticated"):
            sampler.fit_resample(X[["note"]], y)


def test_two_texts_gaps_categories_and_a_rule_about_the_text(server):
    frame = X.assign(reply=tickets(seed=1)[0]["note"].mask(X.index % 2 == 0).astype("category"))
    sampler = LITO(
        backend(server),
        kinds=KINDS | {"reply": "text"},
        rule=lambda rows: rows["note"].str.count(" ") >= 4,
    )
    new = sampler.fit_resample(frame, y)[0][len(X) :]
    assert 0.25 < new["reply"].isna().mean() < 0.75 and new["reply"].dtype == "category"
    assert new["note"].str.count(" ").min() == 4 and sampler.report_.rejected["breaks the rule"]


def test_cells_and_texts_share_the_cap_on_real_rows(server):
    sampler = LITO(backend(server, max_real_rows=20), kinds=KINDS)
    cells, texts = sampler.estimate(X, y)
    assert "note" not in cells.columns and "free text in 'note'" in str(texts)
    sampler.fit_resample(X, y)
    assert cells.real_rows + texts.real_rows <= 20
    assert sum(f'"{note}"' in "".join(server.prompts) for note in X["note"]) <= texts.real_rows


def test_the_workbench_shows_no_cells_beyond_the_cap(server):
    bench = Workbench(X, y, backend(server, max_real_rows=6), kinds=KINDS)
    bench.send("write", label=y[0], n=20)
    assert sum(f"{age},{shop}" in server.prompts[0] for _, age, shop in X.to_numpy()) <= 6


def test_a_loaded_sampler_goes_on_and_repeats_no_text(server, tmp_path):
    sampler = LITO(backend(server), kinds=KINDS)
    earlier = sampler.fit_resample(X[["note"]], y)[0]["note"].iloc[-1]
    sampler.save(tmp_path / "saved")
    loaded = LITO.load(tmp_path / "saved", backend__base_url=server.url)
    assert loaded.sample("unsafe", 3).equals(sampler.sample("unsafe", 3))
    server.intercept = lambda request: completion(
        "\n".join(f'r{number} "{earlier}"' for number in range(100, 1000))
    )
    with pytest.raises(ShortfallError):
        loaded.sample("unsafe", 1)
    assert not any(earlier in prompt for prompt in server.prompts[-3:])  # none got to be tagged


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backend": None}, r"cell encoding cannot write.*OpenAIBackend.*encoding='text'"),
        ({"method": "borderline"}, "conditional method"),
        ({"authenticate": LogisticRegression()}, "neither write nor authenticate"),
        ({"backend__max_real_rows": 0}, "max_real_rows=0"),
        ({"kinds": KINDS | {"age": "text"}}, "'age' cannot be of kind 'text'"),
    ],
)
def test_what_cannot_work_is_refused_before_any_request(server, settings, message):
    with pytest.raises(ValueError, match=message):
        LITO(backend(server), kinds=KINDS).set_params(**settings).fit_resample(X, y)
    assert not server.requests


def test_the_workbench_and_the_command_line_know_the_kind(server, tmp_path):
    assert len(Workbench(X, y, backend(server), kinds=KINDS).send("write", n=3).rows) == 3
    X.assign(topic=y).to_csv(source := tmp_path / "tickets.csv", index=False)
    options = [source, "-t", "topic", "--kind", "note=text", "--backend", "openai"]
    options += ["--base-url", server.url]
    assert "Write a new text" in lito("prompts", *options).stdout
    lito("oversample", *options, "-o", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["note"].nunique() == 120
