import pytest

from tests.evaluation.cases import Spy, patients, run


@pytest.fixture
def shown(monkeypatch):
    monkeypatch.setattr(Spy, "shown", [])
    return Spy.shown


@pytest.fixture(scope="session")
def result():
    return run(*patients(), cv=3)
