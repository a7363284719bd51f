import pytest

from tests.chat_server import ChatServer


@pytest.fixture(autouse=True)
def no_vocabulary(monkeypatch, tmp_path):
    """Token counts are the same whether or not this machine has tiktoken's vocabulary."""
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "no vocabulary"))


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr("lito_icl.incontext.client.transport.BACKOFF", lambda state: 0)


@pytest.fixture
def server():
    with ChatServer() as running:
        yield running
