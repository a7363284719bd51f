from functools import partial

import numpy as np
import pytest

from lito_icl import LITO, LocalBackend, OpenAIBackend
from tests.backends import QuickBackend
from tests.chat_server import ChatServer


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def server():
    with ChatServer() as server:
        yield server


@pytest.fixture(params=["quick", "cell", "api"])
def backend(request):
    if request.param == "api":
        url = request.getfixturevalue("server").url
        return OpenAIBackend(base_url=url, context_tokens=100_000, examples_per_class=15)
    if request.param == "cell":
        pytest.importorskip("torch")
        return LocalBackend(steps=5)
    return QuickBackend()


@pytest.fixture(params=["mixed", "conditional", "borderline"])
def method(request):
    return request.param


@pytest.fixture
def lito(backend, method):
    """Makes a sampler, once for every backend and method."""
    if method == "mixed" and isinstance(backend, OpenAIBackend):
        pytest.skip("not offered over an API")
    return partial(LITO, backend, method=method, progress=False)


@pytest.fixture
def quick_lito(method):
    """Makes a sampler, where the backend plays no part."""
    return partial(LITO, QuickBackend(), method=method, progress=False)
