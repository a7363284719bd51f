"""The default backend, on the real DistilGPT-2."""

import pickle
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from lito_icl import LITO, LocalBackend
from lito_icl.backend import Job
from lito_icl.table import learn_table
from tests.tables import mixed_table

torch = pytest.importorskip("torch")

METHODS = pytest.mark.parametrize("method", ["mixed", "conditional", "borderline"])
X, y = mixed_table()
TABLE = learn_table(X, y)


def fitted(table=TABLE, **settings):
    return LocalBackend(device="cpu", **settings).fit(table, Job({}))


@METHODS
def test_new_rows_are_valid_new_and_like_their_class(method):
    sampler = LITO(method=method)
    X_res, y_res = sampler.fit_resample(X, y)
    new = X_res[sampler.provenance_.synthetic]
    assert y_res.value_counts().tolist() == [200, 200]
    assert X_res.dtypes.equals(X.dtypes)
    assert not X_res.duplicated().any()
    assert set(new.plan) <= set(X.plan)
    for column in ("age", "bill"):
        churn, stay = X[column].groupby(y).mean()
        assert abs(new[column].mean() - churn) < abs(new[column].mean() - stay)
        assert new[column].between(X[column].min(), X[column].max()).all()


@METHODS
def test_the_seed_alone_decides_the_rows(method):
    def rows(seed):
        sampler = LITO(LocalBackend(steps=20), method=method, random_state=seed)
        return sampler.fit_resample(X, y)[0]

    def global_states():
        numpy = np.random.get_state()  # noqa: NPY002
        return pickle.dumps([torch.get_rng_state().tolist(), numpy, random.getstate()])

    before = global_states()
    first = rows(1)
    assert global_states() == before
    torch.rand(3)
    assert first.equals(rows(1))
    assert not first.equals(rows(2))


def test_correlations_and_separate_clusters_survive():
    rng = np.random.default_rng(0)
    rare = np.arange(700) < 100
    side = rng.choice([-1, 1], 700) * rare
    a, b, c = rng.normal(size=(3, 700))
    frame = pd.DataFrame({"x": a + 6 * side, "y": b - 6 * side, "c": c, "twin": c + a / 5})
    new = LITO().fit(frame, rare).sample(True, 500)
    assert new.c.corr(new.twin) > 0.9
    assert ((new.x * new.y < -9).mean() > 0.85) and (0.3 < (new.x > 0).mean() < 0.7)


def test_the_column_that_decides_the_class_is_the_most_important():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 6))).add_prefix("c")
    table = learn_table(frame, frame.c3 > 1)
    assert fitted(table).importance(table.cells, 0).rows.mean().idxmax() == "c3"


@pytest.mark.parametrize("blocks", [1, 3])
def test_cached_decoding_matches_a_full_forward_pass(blocks):
    model = fitted(blocks=blocks, steps=20)
    network, tokens = model.network, model.tokens[:9]
    order = torch.tensor([3, 0, 4, 1, 2])
    ranks = order.argsort()
    visible = torch.cat([torch.tensor([-1]), ranks]) < torch.arange(5)[:, None]
    with torch.no_grad():
        whole = network.read(tokens, ranks[None]).attend_within(network.questions[order], visible)
        cache = network.read(torch.zeros_like(tokens))
        cache.hide(torch.arange(6) > 0)
        for place, i in enumerate(order.tolist()):
            step = cache.attend(network.questions[i][None])[:, 0]
            torch.testing.assert_close(step, whole[:, place], atol=1e-4, rtol=1e-4)
            cache.add(torch.arange(9), i + 1, tokens[:, i] + network.offsets[i])


def test_an_uncut_block_computes_what_the_pretrained_one_does():
    from lito_icl.backend.pretrained import load_pretrained

    block = fitted(width=768, steps=1, learning_rate=1e-12).network.blocks[0]
    source = load_pretrained("distilbert/distilgpt2")[0].transformer.h[0]
    x = torch.randn(2, 5, 768, generator=torch.Generator().manual_seed(0)) / 10
    with torch.no_grad():
        ours = block(x, block.keys_values(x), torch.ones(1, 5, 5, dtype=torch.bool).tril())
        torch.testing.assert_close(ours, source(x), atol=0.02, rtol=0.01)  # GELU is exact here


@pytest.mark.parametrize("blocks", [1, 2])
def test_imputation_follows_the_cells_that_stay(blocks):
    a, b, c = np.random.default_rng(0).normal(size=(3, 300))
    table = learn_table(pd.DataFrame({"a": a, "twin": a + b / 5, "c": c}), pd.Series(c > 1))
    mask = np.eye(3, dtype=bool)[np.arange(300) % 2]
    filled = fitted(table, blocks=blocks, steps=60).impute(table.cells, mask, 0, seed=0).rows
    assert np.array_equal(filled.to_numpy()[~mask], table.cells.to_numpy()[~mask])
    assert (filled.to_numpy()[mask] != table.cells.to_numpy()[mask]).mean() > 0.9
    assert filled.a.corr(filled.twin) > 0.85


def test_bfloat16_gives_nearly_the_same_verdicts(monkeypatch):
    model = fitted(steps=30, width=144)
    monkeypatch.setattr("lito_icl.backend.devices.has_bfloat16", lambda device: False)
    exact = model.predict_proba(TABLE.cells, 0).rows
    monkeypatch.setattr("lito_icl.backend.devices.has_bfloat16", lambda device: True)
    assert 0 < (model.predict_proba(TABLE.cells, 0).rows - exact).abs().max(axis=None) < 0.05
    sampler = LITO(LocalBackend(steps=10, blocks=2, width=144), method="borderline")
    assert len(sampler.fit_resample(X, y)[0]) == 400


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"blocks": 7}, "6 blocks"),
        ({"width": 800}, "width 768"),
        ({"device": "tpu"}, "not available"),
        ({"recipe": "paper"}, "encoding='text'"),
        ({"learning_rate": 1e30, "steps": 20}, "diverged"),
    ],
)
def test_impossible_settings_are_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        LITO(LocalBackend(**settings)).fit_resample(X, y)


def test_many_classes_that_overlap_are_all_filled():
    labels = np.repeat(np.arange(20), np.geomspace(120, 4, 20).astype(int))
    noise = np.random.default_rng(0).normal(size=(len(labels), 2))
    _, y_res = LITO(LocalBackend(steps=100)).fit_resample(noise, labels)
    assert np.bincount(y_res).tolist() == [120] * 20


def test_rows_do_not_depend_on_torchs_threads_or_default_dtype():
    def rows(threads, dtype):
        torch.set_num_threads(threads)
        torch.set_default_dtype(dtype)
        X_res, _ = LITO(LocalBackend(steps=30, device="cpu")).fit_resample(X, y)
        assert torch.get_num_threads() == threads
        return X_res

    before = torch.get_num_threads()
    try:
        assert rows(1, torch.float32).equals(rows(2, torch.float64))
    finally:
        torch.set_num_threads(before)
        torch.set_default_dtype(torch.float32)


def test_a_folder_without_its_tokenizer_is_refused(tmp_path):
    from transformers import GPT2Config, GPT2LMHeadModel

    GPT2LMHeadModel(GPT2Config(n_layer=1, n_embd=16, n_head=1)).save_pretrained(tmp_path)
    with pytest.raises(OSError, match="tokenizer's files are missing"):
        fitted(model=tmp_path)


def test_the_authenticator_finds_a_sharp_edge_from_few_rare_rows():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1500, 6))).add_prefix("c")
    new = LITO().fit(frame, frame.c0.between(0.5, 0.56)).sample(True, 500)
    assert new.c0.between(0.45, 0.61).mean() > 0.9


def test_rare_grades_that_overlap_each_other_keep_to_their_own_ends():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2000, 3)), columns=["a", "b", "c"])
    grade = pd.qcut(frame.a + rng.normal(size=2000), [0, 0.02, 0.1, 0.35, 0.7, 0.92, 1], False)
    lowest = LITO(LocalBackend(steps=100)).fit(frame, grade).sample(0, 500)
    assert lowest.a.median() < frame.a[grade == 0].median()


def test_drafts_range_beyond_the_real_rows_only_in_columns_that_tell_the_class():
    rng = np.random.default_rng(0)
    rare = np.arange(1500) < 60
    frame = pd.DataFrame(rng.normal(size=(1500, 6))).add_prefix("c")
    frame["c0"] += 1.5 * rare
    new = LITO(authenticate=False).fit(frame, rare).sample(True, 3000)
    widening = new.std() / frame[rare].std()
    assert widening["c0"] > 1.15 > widening.drop("c0").mean()


def test_a_column_of_mostly_zeros_that_says_nothing_does_not_drift():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2000, 4))).add_prefix("c")
    frame["spent"] = (rng.lognormal(1, 1, 2000) * (rng.random(2000) < 0.25)).round(2)
    rare = frame.c0 + rng.normal(size=2000) > 1.6
    new, real = LITO().fit(frame, rare).sample(True, 1500).spent, frame.spent[rare]
    assert (new > 0).mean() == pytest.approx((real > 0).mean(), abs=0.06)
    assert new.quantile(0.9) == pytest.approx(real.quantile(0.9), rel=0.3)


def test_a_model_in_another_format_gives_the_same_start(monkeypatch):
    quick = fitted(steps=1).state()[1]
    monkeypatch.setattr("local_backend.cell.checkpoint._on_disk", lambda name: [])
    np.testing.assert_equal(fitted(steps=1).state()[1], quick)


def test_a_model_on_disk_needs_neither_transformers_nor_torchs_compiler():
    fitted(steps=1)  # downloads it if need be
    script = (
        "import sys, lito_icl, tests.tables as t; lito_icl.LITO().fit_resample(*t.mixed_table()); "
        "assert not {'transformers', 'torch._dynamo'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
