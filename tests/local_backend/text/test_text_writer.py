"""Free text offline."""

import numpy as np
import torch

from lito_icl import LITO, LocalBackend
from lito_icl.backend import Job
from lito_icl.backend.writing import corpora
from lito_icl.table import learn_table
from tests.tables import tickets

X, y = tickets((12, 12, 8))
KINDS = {"note": "text"}


def test_a_real_model_writes_texts_for_a_table_and_authenticates_them():
    backend = LocalBackend(encoding="text", blocks=1, steps=2, device="cpu")
    sampler = LITO(backend, kinds=KINDS, sampling_strategy={"unsafe": 10})
    X_res, _ = sampler.fit_resample(X[["shop", "note"]], y)
    assert len(X_res) == 34 and X_res["note"].is_unique
    assert X_res["note"][32:].str.fullmatch(r"[^\n]+").all()


def test_padding_and_a_shared_start_do_not_change_what_the_model_reads(tiny, monkeypatch):
    monkeypatch.setattr("local_backend.text.writer.TOP_K", 1)
    (corpus,) = corpora(learn_table(X, y, KINDS))
    writer = LocalBackend(tiny, encoding="text", device="cpu").writer(corpus, Job({}))
    shared, leads, seen = [5, 6, 7], [[11], [12, 13, 14]], []
    head = writer._network.get_output_embeddings()
    head.register_forward_hook(lambda _, __, logits: seen.append(logits[:, -1]))
    with torch.inference_mode():
        writer._continue(shared, leads, 2, np.random.default_rng(0))
        for row, lead in enumerate(leads):
            writer._network(torch.tensor([[*shared, *lead, seen[0][row].argmax()]]))
            assert torch.allclose(seen[1][row], seen[-1][0], atol=1e-4)
