"""The text classifier, mostly on a tiny DistilBERT with random weights."""

import copy
import pickle
import string

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import cross_validate
from transformers import (
    AutoModel,
    AutoTokenizer,
    BertConfig,
    DistilBertConfig,
    DistilBertModel,
    DistilBertTokenizer,
)

from lito_icl import OpenAIBackend
from lito_icl.multilabel import (
    MLSMOTE,
    MLSOL,
    MLTL,
    MLeNN,
    MultiViewClassifier,
    PerLabelSMOTE,
    TextSampler,
)
from lito_icl.multilabel.encoder import FrozenEncoder
from lito_icl.multilabel.network import first_token
from lito_icl.multilabel.training import resample
from lito_icl.multilabel.validation import tune_thresholds
from tests.chat_server import ChatServer

VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]


def write_model(folder, seed):
    torch.manual_seed(seed)
    config = DistilBertConfig(
        vocab_size=len(VOCABULARY),
        dim=64,
        hidden_dim=64,
        n_heads=4,
        n_layers=2,
        max_position_embeddings=32,
    )
    DistilBertModel(config).save_pretrained(folder)
    DistilBertTokenizer({token: i for i, token in enumerate(VOCABULARY)}).save_pretrained(folder)
    return folder


def make_texts(n, seed=0):
    """Label a, b or c is set when that letter is in the text."""
    rng = np.random.default_rng(seed)
    Y = pd.DataFrame(rng.random((n, 3)) < [0.5, 0.4, 0.12], columns=list("abc")).astype(int)
    texts = [
        " ".join(rng.permutation([*Y.columns[row > 0], *rng.choice(VOCABULARY[8:], size)]))
        for row, size in zip(Y.to_numpy(), rng.integers(2, 6, n), strict=True)
    ]
    return np.array(texts, dtype=object), Y


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("tiny"), seed=0)


@pytest.fixture(scope="module")
def make(tiny):
    defaults = {"model": tiny, "device": "cpu", "progress": False, "epochs": 1}
    return lambda **settings: MultiViewClassifier(**defaults | settings)


@pytest.fixture(scope="module")
def fitted(make):
    return make(sampler=MLSOL(ratio=0.2), epochs=3).fit(*make_texts(500))


@pytest.fixture
def texts_read(monkeypatch):
    """Every text that passes through the frozen blocks."""
    seen, run = [], FrozenEncoder.run

    def record(self, batch, device):
        seen.extend(batch)
        return run(self, batch, device)

    monkeypatch.setattr(FrozenEncoder, "run", record)
    return seen


def test_it_learns(fitted):
    X, Y = make_texts(200, seed=1)
    always_yes = f1_score(Y, np.ones_like(Y), average="macro")
    assert fitted.score(X, Y) == f1_score(Y, fitted.predict(X), average="macro") > always_yes + 0.3
    assert fitted.labels_.tolist() == ["a", "b", "c"]


def test_scoring_never_pairs_labels_of_different_names(fitted):
    X, Y = make_texts(40, seed=1)
    assert fitted.score(X, Y.to_numpy()) == fitted.score(X, Y)
    for other in (Y[["c", "b", "a"]], Y.rename(columns={"c": "d"}), Y[["a", "b"]]):
        with pytest.raises(ValueError, match=r"instead of.*reindex"):
            fitted.score(X, other)


def test_it_learns_in_bfloat16_too(fitted, monkeypatch):
    monkeypatch.setattr("lito_icl.backend.devices.has_bfloat16", lambda device: True)
    model = clone(fitted).fit(*make_texts(500))
    X, Y = make_texts(200, seed=1)
    assert model.score(X, Y) == pytest.approx(fitted.score(X, Y), abs=0.05)


@pytest.mark.parametrize("sampler", [None, PerLabelSMOTE(), MLSMOTE(), MLSOL(), MLeNN(), MLTL()])
def test_every_sampler_changes_the_model_and_sees_no_validation_row(make, sampler):
    X, Y = make_texts(100)
    model = make(sampler=sampler).fit(X, Y)
    plain = make(sampler=None).fit(X, sparse.csr_array(Y))
    assert np.array_equal(model.predict_proba(X), plain.predict_proba(X)) == (sampler is None)
    if sampler is not None:
        assert not hasattr(sampler, "provenance_")
        assert model.sampler_.summary_.loc["before", "rows"] == 100 - len(model.validation_rows_)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_default_is_mlsmote_where_it_has_work(make):
    X, Y = make_texts(100)
    default = make(random_state=3).fit(X, Y)
    named = make(random_state=3, sampler=MLSMOTE(random_state=3)).fit(X, Y)
    assert np.array_equal(default.predict_proba(X), named.predict_proba(X))
    assert make().fit(X, Y[["a", "a"]].to_numpy()).sampler_ is None


@pytest.mark.parametrize("sampler", ["auto", None])
def test_the_choice_of_sampler_is_saved(make, sampler, tmp_path):
    make(sampler=sampler).fit(*make_texts(40)).save(tmp_path)
    assert MultiViewClassifier.load(tmp_path).sampler == sampler


def test_validation_texts_do_not_shape_the_weights(make):
    X, Y = make_texts(100)
    X = np.array(
        [
            f"{text} {' '.join(f'{i:07b}'.translate({48: 'y', 49: 'z'}))}"
            for i, text in enumerate(X)
        ],
        object,
    )
    first = make(sampler=MLSOL()).fit(X, Y)
    changed = X.copy()
    changed[first.validation_rows_] += " q q q"
    second = make(sampler=MLSOL()).fit(changed, Y)
    assert np.allclose(first.predict_proba(X), second.predict_proba(X), atol=1e-3)


def test_the_split_is_stratified_and_keeps_duplicates_together(make):
    X, Y = make_texts(200)
    X, Y = np.concatenate([X, [f" {text.upper()}" for text in X]]), pd.concat([Y, Y])
    held = np.isin(np.arange(400), make().fit(X, Y).validation_rows_)
    assert np.array_equal(held[:200], held[200:])
    assert np.allclose(Y[held].sum() / Y.sum(), 0.15, atol=0.04)


def test_it_stops_early_restores_the_best_epoch_and_tunes_thresholds_there(make):
    X, Y = make_texts(150)[0], make_texts(150, seed=1)[1].to_numpy()
    model = make(epochs=30, learning_rate=0.01).fit(X, Y)
    scores = model.history_["validation_average_precision"]
    assert scores.idxmax() + 2 == len(scores) < 30
    X, Y = X[model.validation_rows_], Y[model.validation_rows_]
    probabilities = model.predict_proba(X)
    assert np.allclose(model.thresholds_, tune_thresholds(Y > 0, probabilities))
    assert np.array_equal(model.predict(X), probabilities > model.thresholds_)
    model.words_ = None
    assert average_precision_score(Y, model.predict_proba(X)) == pytest.approx(scores.max())


def test_a_threshold_follows_many_rows_but_not_one():
    Y = np.arange(400)[:, None] < [100, 100, 100, 100, 1, 0]
    edges = np.array([0.3, 0.3, 0.3, 0.8, 0.01, 0.1])
    probabilities = edges * np.where(Y, 1.05, 0.95)
    thresholds = tune_thresholds(Y, probabilities)
    assert np.array_equal((probabilities > thresholds)[:, :4], Y[:, :4])
    assert thresholds[4:].tolist() == [thresholds[0], 0.5]


def test_a_label_that_rests_on_a_sign_the_network_cannot_read_is_learnt_and_saved(make, tmp_path):
    texts, Y = make_texts(300)
    Y["fire"] = np.arange(300) % 7 == 0
    texts += np.where(Y["fire"], " 🔥", " 💧")  # the same unknown token to the network
    model = make().fit(texts[:200], Y[:200])
    probabilities = model.predict_proba(texts[200:])
    assert average_precision_score(Y["fire"][200:], probabilities[:, 3]) > 0.95
    model.save(tmp_path / "saved")
    loaded = MultiViewClassifier.load(tmp_path / "saved")
    assert np.array_equal(loaded.predict_proba(texts[200:]), probabilities)


@pytest.mark.parametrize(
    ("secrets", "carriers"), [(("zofia", "agnes"), 4), (("482913", "770165"), 40)]
)
def test_a_saved_classifier_holds_no_number_and_no_word_of_a_few_texts(
    make, tmp_path, secrets, carriers
):
    for secret in secrets:  # which the network cannot tell apart
        texts, Y = make_texts(200)
        texts[:carriers] += f" {secret}"
        model = make().fit(np.tile(texts, 3), pd.concat([Y] * 3))
        assert model.words_ is not None
        model.save(tmp_path / secret)
    first, second = ((tmp_path / s / "arrays.safetensors").read_bytes() for s in secrets)
    assert first == second


def test_texts_that_share_no_word_can_be_learnt(make):
    texts = list(string.ascii_lowercase)
    model = make(sampler=None).fit(texts, make_texts(26)[1])
    assert np.isfinite(model.predict_proba(texts)).all()


def test_a_weighted_loss_raises_the_rare_label(make):
    X, Y = make_texts(100)[0], make_texts(100, seed=1)[1]  # so that every text is in doubt
    models = (make(sampler=None, weighted_loss=w) for w in (False, True))
    plain, weighted = (model.fit(X, Y).predict_proba(X) for model in models)
    assert weighted[:, 2].mean() > 1.5 * plain[:, 2].mean()


def test_the_first_token_shortcut_equals_the_full_block(tiny):
    torch.manual_seed(0)
    block = FrozenEncoder(str(tiny)).last_block.double()
    for weights in block.parameters():
        torch.nn.init.normal_(weights, std=0.2)
    full = copy.deepcopy(block)
    states, direction = torch.randn(3, 9, 64).double(), torch.randn(3, 64).double()
    mask = torch.arange(9) < torch.tensor([[9], [2], [5]])
    ours, theirs = first_token(block, states, mask), full(states, mask[:, None, None])[:, 0]
    torch.testing.assert_close(ours, theirs)
    ((ours + theirs) * direction).sum().backward()
    for a, b in zip(block.parameters(), full.parameters(), strict=True):
        torch.testing.assert_close(torch.zeros_like(a) if a.grad is None else a.grad, b.grad)


def test_a_synthetic_row_is_one_point_in_both_views(fitted):
    X, Y = make_texts(60)
    network, tokens = fitted.network_, fitted.encoder_.tokenise(X)
    with fitted._open_store(fitted.encoder_) as store, torch.no_grad():
        store.add(tokens)
        real = network.views(*store.read(tokens)).numpy()
        sampler, rows = resample(MLSMOTE(), tokens, real[:, 64:], Y.to_numpy(bool))
        mixed = rows.views(network, store, np.arange(len(rows.labels))).numpy()
        rows.steps[:] = 0
        unmoved = rows.views(network, store, np.arange(len(rows.labels))).numpy()
    assert np.allclose(mixed[:, 64:], sampler.fit_resample(real[:, 64:], Y)[0], atol=1e-4)
    new = sampler.provenance_[60:]
    between = real[new.source] + sampler.steps_ * (real[new.partner] - real[new.source])
    assert np.allclose(mixed[60:], between, atol=1e-4)
    assert np.allclose(unmoved, real[sampler.provenance_.source], atol=1e-4)


def test_training_leaves_the_frozen_blocks_and_the_global_seed_alone(make, fitted):
    X, Y = make_texts(40)
    assert np.array_equal(fitted.embed(X), make().embed(X))
    pretrained = fitted.encoder_.last_block.ffn.lin1.weight
    assert not torch.equal(fitted.network_.block.ffn.lin1.weight, pretrained)
    state = torch.get_rng_state()
    make().fit(X, Y)
    assert torch.equal(state, torch.get_rng_state())


def test_a_prediction_does_not_depend_on_the_other_texts(fitted):
    X = make_texts(700)[0]
    alone = np.vstack([fitted.predict_proba([text]) for text in X[::70]])
    assert np.allclose(fitted.predict_proba(X)[::70], alone, atol=1e-5)


def test_the_frozen_blocks_read_each_distinct_text_once(make, texts_read, tmp_path):
    X, Y = make_texts(60)
    X, Y = np.tile(X, 2), pd.concat([Y, Y])
    expected = make(epochs=2, sampler=MLSOL()).fit(X, Y)
    assert len(texts_read) == len(set(X))
    for _ in range(2):
        cached = make(epochs=2, sampler=MLSOL(), cache_dir=tmp_path).fit(X, Y).predict_proba(X)
    assert len(texts_read) == 2 * len(set(X))
    assert np.allclose(cached, expected.predict_proba(X), atol=1e-5)


def test_models_do_not_share_cached_states(make, tmp_path):
    models = make(), make(model=write_model(tmp_path / "other", seed=1))
    for model in models:
        uncached = model.embed(["a b"])
        assert np.array_equal(model.set_params(cache_dir=tmp_path).embed(["a b"]), uncached)


def test_a_reloaded_model_predicts_the_same(fitted, tmp_path):
    X = make_texts(30, seed=2)[0]
    fitted.save(tmp_path / "saved")
    loaded = MultiViewClassifier.load(tmp_path / "saved", device="cpu")
    for again in (loaded, pickle.loads(pickle.dumps(fitted))):
        assert np.array_equal(again.predict_proba(X), fitted.predict_proba(X))
        assert np.array_equal(again.thresholds_, fitted.thresholds_)
        assert again.labels_.tolist() == ["a", "b", "c"]
        assert again.sampler.ratio == 0.2
    with pytest.raises(FileExistsError):
        fitted.save(tmp_path / "saved")
    with pytest.raises(ValueError, match="not those"):
        MultiViewClassifier.load(tmp_path / "saved", model=write_model(tmp_path / "other", seed=1))


def test_cross_validation(make):
    X, Y = make_texts(100)
    scoring = ["f1_macro", "average_precision", "roc_auc"]
    scores = cross_validate(make(), pd.DataFrame(X), Y, cv=2, scoring=scoring, error_score="raise")
    assert scores["test_roc_auc"].min() > 0.6


@pytest.mark.parametrize("sampler", [None, MLSMOTE(), MLTL()])
@pytest.mark.filterwarnings("ignore:.*(found no row|removed)")
def test_awkward_texts_and_labels(make, sampler):
    X, Y = make_texts(60)
    X[:5] = ["", "  \n", "a " * 5000, "\ud83d b", "\x00 日本語"]
    Y[:8] = 0
    Y["once"], Y["never"], Y["always"] = np.arange(60) == 20, 0, np.arange(60) >= 8
    with pytest.warns(UserWarning, match="1 of 60 texts are longer than the 32 tokens"):
        model = make(sampler=sampler).fit(X, Y)
        probabilities = model.predict_proba(X)
    assert 20 not in model.validation_rows_
    assert model.thresholds_[3:5].tolist() == [0.5, 0.5]
    assert np.isfinite(probabilities).all()
    assert probabilities[:, 4].max() < 0.5


def test_one_label_column(make):
    X, Y = make_texts(40)
    assert make().fit(X, Y[["a"]]).predict(X).shape == (40, 1)


@pytest.mark.parametrize(
    ("X", "Y", "cause"),
    [
        (["a", None], np.eye(2), "Row 1 of X holds None"),
        (pd.Series(["a", None], dtype="string"), np.eye(2), "Row 1 of X holds <NA>"),
        ("a text", [[1]], "list or one column of texts"),
        ([], [], "at least one text"),
        (["a", "b"], [[0], [3]], "holds 3 in row 1"),
        (["a", "b"], [[1]], "X has 2 rows but Y has 1"),
        (["a", "b"], np.eye(2), "too few distinct labelled texts"),
        (["a"] * 50, np.ones((50, 1)), "too few distinct labelled texts"),
    ],
)
def test_bad_input_names_the_cause(make, X, Y, cause):
    with pytest.raises(ValueError, match=cause):
        make().fit(X, Y)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sampler": "mlsmote"}, "sampler must be"),
        ({"sampler": MLSOL(ratio=-1)}, "ratio must be"),
        ({"epochs": 0}, "epochs must be"),
        ({"validation_fraction": 15}, "validation_fraction must be"),
        ({"device": "abacus"}, "not available"),
    ],
)
def test_bad_settings_are_refused_before_any_text_is_read(make, texts_read, settings, cause):
    with pytest.raises(ValueError, match=cause):
        make(**settings).fit(*make_texts(40))
    assert not texts_read


def test_other_architectures_and_unfitted_use_are_refused(make, tmp_path):
    BertConfig().save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="must be a DistilBERT"):
        make(model=tmp_path).embed(["a"])
    with pytest.raises(NotFittedError):
        make().predict(["a"])


def test_the_real_model_gives_the_views_that_transformers_does():
    texts = ["Thanks!", "I lost my card and I am worried.", "Why?", "", "Good news.", "So sad."]
    model = MultiViewClassifier(epochs=1, learning_rate=0, device="cpu", progress=False)
    model.fit(texts, np.ones((6, 1)))
    batch = AutoTokenizer.from_pretrained(model.model)(texts, padding=True, return_tensors="pt")
    mask = batch["attention_mask"].bool()
    with torch.no_grad():
        layers = AutoModel.from_pretrained(model.model)(**batch, output_hidden_states=True)
        fifth, sixth = layers.hidden_states[-2:]
        assert np.allclose(first_token(model.network_.block, fifth, mask), sixth[:, 0], atol=1e-4)
    means = [states[real].mean(dim=0).numpy() for states, real in zip(fifth, mask, strict=True)]
    assert np.allclose(model.embed(texts), means, atol=1e-4)


@pytest.mark.parametrize("classes", [np.array(["rest", "b", "c"]), np.array([7, 3, 5])])
def test_single_labels_are_learnt_predicted_and_saved(make, tmp_path, classes):
    texts, Y = make_texts(400)
    y = classes[np.where(Y["c"], 2, Y["b"])]
    model = make(epochs=5, learning_rate=3e-3, weighted_loss=True).fit(texts[:300], y[:300])
    assert model.classes_.tolist() == sorted(classes) and model.score(texts[300:], y[300:]) > 0.6
    assert np.allclose(model.predict_proba(texts[:5]).sum(axis=1), 1)
    model.save(tmp_path / "saved")
    loaded = MultiViewClassifier.load(tmp_path / "saved")
    assert loaded.score(texts[300:], y[300:]) == model.score(texts[300:], y[300:])


def test_written_texts_are_trained_on_and_no_held_out_text_is_sent(make, tmp_path):
    texts, Y = make_texts(120)
    with ChatServer() as server:
        backend = OpenAIBackend(base_url=server.url, context_tokens=16_000)
        model = make(sampler=TextSampler(backend, drafts=60)).fit(texts, Y)
    held, sent = texts[model.validation_rows_], "".join(server.prompts)
    assert any(f'"{text}"' in sent for text in texts) and not any(f'] "{t}"' in sent for t in held)
    plain = make(sampler=None).fit(texts, Y)
    assert (model.validation_rows_ == plain.validation_rows_).all()
    # The barely trained model echoes the label's share, which grew fivefold and was scaled back.
    assert (
        1.2
        < model.predict_proba(texts)[:, 2].mean() / plain.predict_proba(texts)[:, 2].mean()
        < 2.5
    )
    model.save(tmp_path / "saved")
    assert server.url not in (tmp_path / "saved" / "lito.json").read_text()
    loaded = MultiViewClassifier.load(tmp_path / "saved")
    assert np.allclose(loaded.predict_proba(texts), model.predict_proba(texts))


def test_texts_that_were_written_beforehand_are_never_held_out(make):
    with ChatServer() as server:
        sampler = TextSampler(OpenAIBackend(base_url=server.url, context_tokens=16_000), drafts=60)
        texts, Y = sampler.fit_resample(*make_texts(120))
    assert len(texts) > 140 and make().fit(texts, Y).validation_rows_.max() < 120
