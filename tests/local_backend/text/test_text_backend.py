import json
import random
import shutil
from collections import Counter
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch
from typer.testing import CliRunner

from lito_icl import LITO, LocalBackend
from lito_icl.backend import Job
from lito_icl.cli import app
from lito_icl.table import learn_table

rng = np.random.default_rng(0)
X = pd.DataFrame({"weight": rng.normal(70, 9, 30).round(1), "town": rng.choice(["a, b", "c"], 30)})
y = pd.Series(["no"] * 22 + ["yes"] * 8, name="ill")


def text(model, **settings):
    return LocalBackend(model, encoding="text", steps=2, batch_size=4).set_params(**settings)


@pytest.mark.parametrize("method", ["conditional", "borderline"])
def test_command_line(tiny, tmp_path, method):
    source, output = tmp_path / "in.csv", tmp_path / "out.csv"
    X.join(y).to_csv(source, index=False)
    command = ["oversample", source, "--target", "ill", "-o", output, "--method", method]
    command += ["--encoding", "text", "--model", tiny, "--steps", 5]
    result = CliRunner().invoke(app, list(map(str, command)))
    assert result.exit_code == 0, result.output
    rows = pd.read_csv(output)
    assert rows.ill.value_counts().tolist() == [22, 22]
    assert set(rows.town) == {"a, b", "c"}


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("gpt_neox", {"intermediate_size": 32}),  # a head of its own
        ("gptj", {"rotary_dim": 4}),  # a head with a bias
        ("bloom", {}),  # no limit on the context
        ("opt", {"ffn_dim": 32, "word_embed_proj_dim": 16}),
        ("gemma2", {"intermediate_size": 32, "num_key_value_heads": 1, "sliding_window": 4}),
    ],
)
def test_other_architectures(save_model, architecture, settings):
    backend, table = (
        text(save_model(architecture, **settings), blocks=1),
        learn_table(X[["town"]], y),
    )
    model, rows = backend.fit(table, Job({})), table.cells.drop_duplicates()
    assert set(model.generate(1, 50, seed=0).rows.town) == {0, 1}
    restored = backend.restore(table, *model.state())
    for method in ("predict_proba", "importance"):  # the two rows differ in length
        alone = pd.concat([getattr(restored, method)(rows.loc[[i]], 0).rows for i in rows.index])
        np.testing.assert_allclose(getattr(model, method)(rows, 0).rows, alone, atol=0.01)


@pytest.mark.parametrize(
    ("architecture", "message"), [("bert", "needs a causal"), ("mamba", "no attention")]
)
def test_an_unsuitable_model_is_refused_before_training(
    save_model, monkeypatch, architecture, message
):
    monkeypatch.setattr("local_backend.text.model.train", lambda *_: pytest.fail("trained"))
    with pytest.raises(ValueError, match=message):
        LITO(text(save_model(architecture)), method="borderline").fit_resample(X, y)


def test_a_model_without_attention_can_blank_at_random(save_model):
    backend = text(save_model("mamba"))
    sampler = LITO(backend, method="borderline", order="random", authenticate=False)
    assert len(sampler.fit_resample(X, y)[0]) == 44


def test_a_saved_sampler_needs_no_pretrained_model(tiny, tmp_path):
    sampler = LITO(text(shutil.copytree(tiny, tmp_path / "model")), authenticate=False)
    sampler.fit_resample(X, y)
    sampler.save(tmp_path / "saved")
    shutil.rmtree(tmp_path / "model")
    assert LITO.load(tmp_path / "saved").sample("yes", 20).equals(sampler.sample("yes", 20))


def test_a_saved_configuration_cannot_name_a_kernel(tiny):
    table = learn_table(X, y)
    model = text(tiny).fit(table, Job({}))
    settings, arrays = model.state()
    settings = json.loads(json.dumps(settings))
    settings["config"]["attn_implementation"] = "no_such_kernel"
    restored = text(tiny).restore(table, settings, arrays)
    assert restored.generate(1, 5, 0).rows.equals(model.generate(1, 5, 0).rows)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_the_seed_decides_and_global_random_state_is_left_alone(tiny, recipe):
    def states():
        numpy_state = np.random.get_state()[1].tolist()  # noqa: NPY002
        return random.getstate(), numpy_state, torch.get_rng_state().tolist()

    def rows(seed):
        sampler = LITO(text(tiny, recipe=recipe), authenticate=False, random_state=seed)
        return sampler.fit_resample(X, y)[0]

    before, first = states(), rows(0)
    assert states() == before
    assert first.equals(rows(0))
    assert not first.equals(rows(1))


def test_the_papers_recipe_is_200_epochs_at_a_constant_rate(tiny):
    with mock.patch("local_backend.training.adamw") as adamw:
        backend = LocalBackend(tiny, encoding="text", recipe="paper", blocks=1)
        backend.fit(learn_table(X[18:26], y[18:26]), Job({}))
    rates = Counter((id(call.args[0][0]), call.kwargs["lr"]) for call in adamw.call_args_list)
    assert {(rate, steps) for (_, rate), steps in rates.items()} == {(5e-5, 200 * 8 // 32)}


def test_more_blocks_than_the_model_has(tiny):
    with pytest.raises(ValueError, match="blocks=3, but the model has 2"):
        LITO(text(tiny, blocks=3)).fit_resample(X, y)
