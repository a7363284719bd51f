import pytest

import lito_icl
from tests.backends import QuickBackend
from tests.files.tables import as_csv, customers


@pytest.fixture
def quick(monkeypatch):
    """The command line's default backend is the stand-in."""
    monkeypatch.setitem(vars(lito_icl), "LocalBackend", QuickBackend)


@pytest.fixture
def clean(tmp_path):
    path = tmp_path / "clean.csv"
    path.write_bytes(as_csv(customers()).encode())
    return path
