import atexit
import os
import shutil
import tempfile

import pytest

# Pinned before the cache folder moves, so that models are downloaded once.
os.environ.setdefault("HF_HOME", os.path.expanduser("~/.cache/huggingface"))  # noqa: PTH111
if "PYTEST_XDIST_WORKER" in os.environ:  # threads of several workers would fight for the cores
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

# Linux and macOS read the first, and Windows the second.
CACHE_VARIABLES = ("XDG_CACHE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA")
# Here as well as for each test, since fixtures of a wider scope run earlier.
shared_cache = tempfile.mkdtemp()
atexit.register(shutil.rmtree, shared_cache, ignore_errors=True)
os.environ.update(dict.fromkeys(CACHE_VARIABLES, shared_cache))
for variable in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
    os.environ.pop(variable, None)


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path_factory):
    """No test uses the developer's reply cache, or another test's."""
    folder = str(tmp_path_factory.mktemp("cache"))
    for variable in CACHE_VARIABLES:
        monkeypatch.setenv(variable, folder)
