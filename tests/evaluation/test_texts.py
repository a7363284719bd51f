"""`evaluate` on texts and on label matrices."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_multilabel_classification
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

from lito_icl import LITO, OpenAIBackend, evaluate
from lito_icl.multilabel import TextSampler, minority_labels
from tests.chat_server import ChatServer
from tests.tables import tickets

X, y = tickets((40, 30, 12))
TEXTS, Y = X["note"].tolist(), pd.get_dummies(y, dtype=int)
Y.loc[Y.index[-3:], "late"] = 1
HALVES = [(np.arange(0, 82, 2), np.arange(1, 82, 2))]


@pytest.fixture
def server():
    with ChatServer() as running:
        yield running


def backend(server):
    return OpenAIBackend(base_url=server.url, context_tokens=16_000)


@pytest.mark.parametrize("labels", [y, Y])
def test_texts_get_a_cost_first_and_then_a_verdict(server, labels):
    sent_before = []
    sampler, on_cost = (
        TextSampler(backend(server), drafts=5),
        lambda _: sent_before.append(len(server.requests)),
    )
    result = evaluate(TEXTS, labels, sampler, cv=2, on_cost=on_cost)
    assert sent_before == [0] and result.reports["TextSampler"].drafted == 10
    assert result.outcome == "no gain" and result.verdict in repr(result)  # words give topics away
    assert len(result.scores) == 5 and result.scores["average precision"].min() > 95


def test_no_test_text_is_sent_and_a_pipeline_gets_the_texts(server):
    words = make_pipeline(CountVectorizer(), LogisticRegression())
    evaluate(TEXTS, y, TextSampler(backend(server), drafts=5), classifier=words, cv=HALVES)
    sent = [f'] "{text}"' in "".join(server.prompts) for text in TEXTS]
    assert any(sent[::2]) and not any(sent[1::2])


def test_texts_that_were_written_beforehand_are_left_out(server):
    sampler = TextSampler(backend(server), drafts=40)
    result = evaluate(*sampler.fit_resample(TEXTS, Y), sampler, cv=2)
    assert 80 <= result.counts.sum() <= Y.sum(axis=None) and "left out" in repr(result)


def test_a_table_with_notes_is_evaluated_with_its_cells(server):
    result = evaluate(X, y, LITO(backend(server), kinds={"note": "text"}), cv=HALVES)
    assert result.reports["LITO"].accepted == 19 and result.scores.loc["LITO", "macro F1"] > 80


def test_notes_may_have_only_an_id_beside_them(server):
    frame = X[["note"]].assign(ticket=[f"T-{number}" for number in range(1000, 1082)])
    sampler = LITO(backend(server), kinds={"note": "text", "ticket": "identifier"})
    assert evaluate(frame, y, sampler, cv=HALVES).scores.loc["LITO", "macro F1"] > 80


def test_a_label_matrix_is_scored_as_scikit_learn_would():
    features, labels = make_multilabel_classification(82, 6, random_state=0)
    model = OneVsRestClassifier(make_pipeline(LogisticRegression(max_iter=500)))
    scores = evaluate(features, labels, classifier=model, cv=HALVES).scores
    model.fit(features[::2], labels[::2])
    rare, truth = minority_labels(labels), labels[1::2]
    ranking = average_precision_score(truth[:, rare], model.predict_proba(features[1::2])[:, rare])
    f1 = f1_score(truth, model.predict(features[1::2]), average="macro")
    assert scores.loc["no resampling", ["macro F1", "average precision"]].tolist() == pytest.approx(
        [100 * f1, 100 * ranking]
    )
    assert "MLSMOTE" in scores.index


def test_texts_need_a_sampler_to_be_named():
    with pytest.raises(ValueError, match="give a sampler"):
        evaluate(TEXTS, y)
