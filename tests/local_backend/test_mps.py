"""Apple's MPS has no foreach kernels and no float64. The CPU is made to lack them too."""

import pytest

from lito_icl import LITO, LocalBackend
from tests.tables import mixed_table

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("encoding", ["cell", "text"])
def test_training_and_sampling_need_nothing_that_mps_lacks(monkeypatch, encoding):
    for check in ("_has_foreach_support", "_device_has_foreach_support"):
        monkeypatch.setattr(torch.nn.utils.clip_grad, check, lambda *_: False)
    sent, from_numpy = set(), torch.from_numpy
    monkeypatch.setattr(torch, "from_numpy", lambda a: sent.add(a.dtype.name) or from_numpy(a))
    backend = LocalBackend(encoding=encoding, blocks=1, steps=1, batch_size=2)
    sampler = LITO(backend, method="borderline", authenticate=False).fit(*mixed_table(30, 8))
    assert len(sampler.sample("churn", 2)) == 2
    assert sent and "float64" not in sent
