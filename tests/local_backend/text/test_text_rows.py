import numpy as np
import pandas as pd
import pytest
import torch
import transformers

from lito_icl import LITO, LocalBackend
from lito_icl.backend import Job
from lito_icl.table import learn_table

AWKWARD = [
    *["a", "a,", "a, b", "a, b is c", " is ", 'say "hi"', "two\nlines", "café", "東京", "?"],
    *["None", "NA", "missing", "nan", "{{ x }}", "<|endoftext|>", " a", "A"],
]


def fit(model, X, y=None, **settings):
    y = pd.Series(np.arange(len(X)) % 4 == 0) if y is None else y
    backend = LocalBackend(model, encoding="text", steps=1, batch_size=2).set_params(**settings)
    return backend.fit(learn_table(X, y), Job({}))


def generate(model, n):
    """Rows straight from the model, which no validator has seen."""
    cells = model.generate(1, n, seed=0).rows
    for column in model.schema.columns:
        drawn = cells[column.name].to_numpy()
        assert column.contains(drawn).all()
        np.testing.assert_array_equal(column.snap(drawn), drawn)
    return model.schema.decode(cells)


def mixed_table(n=240):
    rng = np.random.default_rng(0)
    days = pd.to_timedelta(rng.integers(0, 9000, n), "D")
    return pd.DataFrame(
        {
            "note, is <|endoftext|>": rng.choice(np.array([*AWKWARD, None]), n),
            "price": rng.lognormal(4, 1, n).round(2),
            "tiny": rng.normal(0, 1e-9, n),
            "huge": 1e15 + rng.normal(0, 1e12, n),
            "often zero": np.where(rng.random(n) < 0.6, 0, rng.lognormal(8, 2, n).round()),
            "count": pd.Series(rng.integers(-40, 90, n), dtype="Int16").mask(rng.random(n) < 0.2),
            "zip": rng.choice(["00501", "00544", "10001"], n),
            "day": pd.Timestamp("2001-01-01") + days,
            "moment": pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + days / 8,
            "wait": days / 24,
            "flag": rng.random(n) < 0.5,
            "one or none": np.where(rng.random(n) < 0.5, 2.5, np.nan),
        }
    )


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_every_draft_is_valid(tiny, recipe):
    X = mixed_table()
    new = generate(fit(tiny, X, recipe=recipe), 100)
    assert new.dtypes.equals(X.dtypes)
    assert new["one or none"].hasnans
    assert (new.isna().any() <= X.isna().any()).all()
    assert new.day.equals(new.day.dt.normalize())
    assert new.price.equals(new.price.round(2))
    assert set(new.zip) == set(X.zip)


def test_rounded_numbers_keep_their_spread_and_point_masses(tiny):
    X = mixed_table()[["price", "tiny", "huge", "often zero"]]
    new = generate(fit(tiny, X), 300)
    spread = new.quantile([0.2, 0.8]).diff().iloc[1] / X.quantile([0.2, 0.8]).diff().iloc[1]
    assert spread.between(0.5, 2).all()
    assert (new["often zero"] == 0).mean() == pytest.approx(0.6, abs=0.2)
    assert new.tiny.nunique() > 290


@pytest.mark.parametrize("folds_case", [False, True])
def test_awkward_values_are_told_from_each_other_and_from_missing(tiny, save_model, folds_case):
    if folds_case:
        vocabulary = {word: i for i, word in enumerate(["[UNK]", "a", "b", "is", ","])}
        tiny = save_model("gpt2", transformers.BertTokenizer(vocabulary, do_lower_case=True))
    X = pd.DataFrame({"note": [*AWKWARD, None] * 4})
    new = generate(fit(tiny, X), 800).note
    assert set(new.dropna()) == set(AWKWARD)
    assert new.hasnans


def test_thousands_of_levels(tiny):
    X = pd.DataFrame({"shop": [f"shop {i} of {i % 7}" for i in range(3000)] * 2})
    new = generate(fit(tiny, X), 200).shop
    assert new.isin(X.shop).all()
    assert new.nunique() > 150


def test_300_columns_fit_the_context(tiny):
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 5, (16, 300))).add_prefix("question ")
    assert generate(fit(tiny, X), 2).shape == (2, 300)


@pytest.mark.parametrize("row", [0, 5])
def test_a_row_too_long_is_refused_before_training(tiny, monkeypatch, row):
    monkeypatch.setattr("local_backend.text.model.train", lambda *_: pytest.fail("trained"))
    X = pd.DataFrame({"size": [1, 2, 3] * 4, "terms": "short"})
    X.loc[row, "terms"] = "word " * 1100
    with pytest.raises(ValueError, match=r"holds 1,024\. Leave out at least 'terms' \(1,10\d tok"):
        fit(tiny, X)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_imputing_changes_only_the_blanks(tiny, recipe):
    model = fit(tiny, mixed_table(40), recipe=recipe)
    rows = model.table.cells
    mask = np.random.default_rng(0).random(rows.shape) < np.linspace(0, 1, len(rows))[:, None]
    filled = model.impute(rows, mask, 1, seed=0).rows
    assert filled.mask(mask).equals(rows.mask(mask))
    assert (filled.tiny != rows.tiny)[mask[:, 2]].all()
    assert all(c.contains(filled[c.name].to_numpy()).all() for c in model.schema.columns)


def test_decoding_as_on_an_accelerator(tiny, monkeypatch):
    model = fit(tiny, mixed_table(40), device="cpu")
    rows = model.table.cells
    mask = np.random.default_rng(0).random(rows.shape) < 0.6
    filled, probabilities = model.impute(rows, mask, 1, 0).rows, model.predict_proba(rows, 0).rows
    monkeypatch.setattr("local_backend.text.decoding.CPU_STRIDE", 16)
    assert (model.impute(rows, mask, 1, 0).rows.fillna(0) == filled.fillna(0)).mean(axis=None) > 0.9
    monkeypatch.setattr("lito_icl.backend.devices.has_bfloat16", lambda device: True)
    np.testing.assert_allclose(model.predict_proba(rows, 0).rows, probabilities, atol=0.03)
    assert model.importance(rows[:2], 0).rows.gt(0).all(axis=None)
    assert len(generate(fit(tiny, mixed_table(40), device="cpu"), 4)) == 4


def test_decoding_does_not_wait_for_an_accelerator_at_each_token(tiny, monkeypatch):
    monkeypatch.setattr("local_backend.text.decoding.CPU_STRIDE", 16)
    model, steps, waits = fit(tiny, mixed_table(40), device="cpu", recipe="paper"), [], []
    model.network.register_forward_hook(lambda *_: steps.append(1))

    class Waits(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), options=None):
            if function.__name__ in ("__bool__", "__int__", "item", "tolist", "nonzero", "cpu"):
                waits.append(function)
            return function(*arguments, **(options or {}))

    with Waits():
        model.generate(1, 4, seed=0)
    assert len(steps) > 64
    assert 0 < len(waits) <= len(steps) // 16 + 2


def test_large_logits_keep_their_differences_in_bfloat16(tiny, monkeypatch):
    model = fit(tiny, mixed_table(40), device="cpu", recipe="paper")
    rows = model.table.cells.head(8)
    with torch.no_grad():  # like the published GPT-2, add about the same to every logit
        model.network.transformer.ln_f.bias[0] = 200
        model.network.transformer.wte.weight[:, 0] = -0.5
    probabilities = model.predict_proba(rows, 0).rows
    monkeypatch.setattr("lito_icl.backend.devices.has_bfloat16", lambda device: True)
    np.testing.assert_allclose(model.predict_proba(rows, 0).rows, probabilities, atol=0.01)


@pytest.mark.parametrize("method", ["conditional", "borderline"])
@pytest.mark.parametrize("labels", [["yes", "yes, later", "yes, later on"], [1, 10, 1000000]])
def test_labels_that_share_a_prefix_are_learnt_apart(tiny, method, labels):
    rng, classes = np.random.default_rng(0), np.repeat([0, 1, 2], [60, 20, 20])
    towns = np.array(["Rome, Italy", "Rome, Italy is big", "Rome"])
    X = pd.DataFrame({"town": towns[classes], "age": rng.integers(0, 90, 100)})
    y = pd.Series(np.array(labels)[classes])
    backend = LocalBackend(tiny, encoding="text", steps=80, learning_rate=5e-3)
    sampler = LITO(backend, method=method)
    X_all, y_all = sampler.fit_resample(X, y)
    assert y_all.value_counts().to_dict() == dict.fromkeys(labels, 60)
    assert (X_all.town == y_all.map(dict(zip(labels, towns, strict=True))))[100:].mean() > 0.95
    assert not {"unknown category", "impossible number"} & set(sampler.report_.rejected)
