"""Classifiers that released versions saved, beside the tiny random model they were trained on."""

from pathlib import Path

import numpy as np
import pytest

from lito_icl.multilabel import MultiViewClassifier

pytest.importorskip("torch")

STORED = Path(__file__).with_name("stored_classifiers")


def test_format_1_loads_whole_and_predicts_as_it_did():
    loaded = MultiViewClassifier.load(STORED / "format-1", model=STORED / "model", device="cpu")
    then = [[0.4717, 0.3465, 0.1638], [0.4673, 0.3530, 0.1638], [0.4728, 0.3456, 0.1627]]
    assert np.allclose(loaded.predict_proba(["a x y", "b c z", "q r"]), then, atol=2e-3)
    assert np.allclose(loaded.thresholds_, [0.3318, 0.3318, 0.1545], atol=1e-4)
    assert loaded.labels_.tolist() == ["a", "b", "c"] and loaded.sampler.ratio == 0.2
    assert loaded.history_.index.tolist() == [1, 2]
