import pytest
from sklearn.datasets import load_wine

from lito_icl import LITO, LocalBackend
from lito_icl.table import learn_table

torch = pytest.importorskip("torch")

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"),
    pytest.mark.parametrize("encoding", ["cell", "text"]),
]
X, y = load_wine(return_X_y=True, as_frame=True)


def backend(encoding):
    return LocalBackend(encoding=encoding, device="cuda", blocks=1, steps=30)


def test_the_gpu_agrees_with_the_cpu(encoding):
    from benchmarks.gpu_check import agreement

    checks = list(agreement(backend(encoding), learn_table(X, y)))
    assert checks
    assert [str(check) for check in checks if not check.holds] == []


@pytest.mark.parametrize("method", ["mixed", "conditional", "borderline"])
def test_balancing_leaves_the_gpus_random_state_alone(encoding, method):
    before = torch.cuda.get_rng_state()
    _, y_all = LITO(backend(encoding), method=method).fit_resample(X, y)
    assert y_all.value_counts().tolist() == [71] * 3
    assert torch.equal(torch.cuda.get_rng_state(), before)
