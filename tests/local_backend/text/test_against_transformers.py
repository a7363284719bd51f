"""With a learning rate too small to move a weight, the model must agree with the pretrained one."""

import itertools

import numpy as np
import pandas as pd
import pytest
import torch

from lito_icl import LocalBackend
from lito_icl.backend import Job
from lito_icl.backend.pretrained import load_pretrained
from lito_icl.table import learn_table

X = pd.DataFrame({"home town": ["New York", "Oslo", "Oslo"], "pet": ["cat", "cat", "guinea pig"]})
y = pd.Series(["yes", "yes later on", "no"], name="final answer")


class Reference:
    """The whole pretrained model, reading plain strings."""

    def __init__(self, name, blocks):
        self.network, self.tokenizer = load_pretrained(name)
        self.network.set_attn_implementation("eager")
        base = self.network.base_model
        del (base.h if hasattr(base, "h") else base.layers)[blocks:]

    def ids(self, text):
        return self.tokenizer(text, add_special_tokens=False).input_ids

    def run(self, ids):
        with torch.no_grad():
            tokens = torch.tensor([[self.tokenizer.bos_token_id, *ids]])
            return self.network(tokens, output_attentions=True, use_cache=False)

    def probabilities(self, prompt, values):
        """Of each value after the prompt, if only tokens that lead to one of them may follow."""
        spelled, probabilities = [self.ids(f" {value},") for value in values], np.ones(len(values))
        for i, ids in enumerate(spelled):
            logits = self.run(self.ids(prompt) + ids).logits[0, -len(ids) - 1 :]
            for n, token in enumerate(ids):
                allowed = list({other[n] for other in spelled if other[:n] == ids[:n]})
                probabilities[i] *= logits[n, allowed].softmax(0)[allowed.index(token)].item()
        return probabilities


@pytest.fixture(scope="module", params=["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M"])
def pair(request):
    backend = LocalBackend(request.param, encoding="text", device="cpu", recipe="paper")
    backend.set_params(blocks=2, steps=1, batch_size=2, learning_rate=1e-30)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lito_icl.backend.devices.has_bfloat16", lambda device: False)
        yield backend.fit(learn_table(X, y), Job({})), Reference(request.param, blocks=2)


def phrases(row, order):
    return [f" {name} is {X[name][row]}," for name in order]


def test_importance_is_equation_5(pair):
    model, reference = pair
    found = model.importance(model.table.cells, seed=0).rows
    for row in X.index:
        candidates = []
        for order in itertools.permutations(X.columns):
            parts = [*phrases(row, order), f" {y.name} is {y[row]},"]
            first, second, label = (len(reference.ids(part)) for part in parts)
            attention = reference.run(reference.ids("".join(parts))).attentions[-1][0]
            sums = [
                a.sum().item() for a in attention[:, -label:, 1:-label].split([first, second], 2)
            ]
            candidates.append(pd.Series(sums, order)[X.columns] / label)
        assert any(np.allclose(found.loc[row], c, atol=1e-4) for c in candidates)


def test_authentication_is_the_probability_of_the_whole_label(pair):
    model, reference = pair
    found = model.predict_proba(model.table.cells, seed=0).rows
    for row in X.index:
        prompts = ["".join(phrases(row, order)) for order in itertools.permutations(X.columns)]
        candidates = [reference.probabilities(f"{p} {y.name} is", sorted(y)) for p in prompts]
        assert any(np.allclose(np.log(found.loc[row]), np.log(c), atol=0.01) for c in candidates)


def test_blanks_are_drawn_given_the_label_and_the_other_cells(pair):
    model, reference = pair
    rows = model.table.cells.iloc[[0, 1] * 150].reset_index(drop=True)
    filled = model.impute(rows, np.tile([False, True], (300, 1)), label=0, seed=0).rows
    assert filled["home town"].equals(rows["home town"])
    for row in (0, 1):
        prompt = f" {y.name} is no, home town is {X['home town'][row]}, pet is"
        expected = reference.probabilities(prompt, ["cat", "guinea pig"])[1]
        assert filled.pet[row::2].mean() == pytest.approx(expected, abs=0.13)
