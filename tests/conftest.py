import os

import pytest

# Pinned before the cache folder moves, so that models are downloaded once.
os.environ.setdefault("HF_HOME", os.path.expanduser("~/.cache/huggingface"))  # noqa: PTH111
if "PYTEST_XDIST_WORKER" in os.environ:  # threads of several workers would fight for the cores
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path_factory):
    """No test uses the developer's key or reply cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
