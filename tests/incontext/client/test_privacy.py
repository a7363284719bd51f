"""Rows go to one host, on the user's terms, and keys go nowhere else."""

import json
import os
import socketserver
import threading
from urllib.parse import quote

import openai
import pytest
from platformdirs import macos, unix, windows

from lito_icl import BackendError, OpenAIBackend, ShortfallError, Workbench
from tests.chat_server import ChatServer, completion, failure
from tests.incontext.cases import KEY, ONE_REQUEST, X, failing, sampler, y

both_clients = pytest.mark.parametrize("own", [False, True], ids=["ours", "the user's"])


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def client_settings(url, own):
    if not own:
        return {"base_url": url}
    client = openai.OpenAI(base_url=url, api_key=KEY)
    return {"base_url": None, "client_factory": lambda: client}


@pytest.mark.parametrize(
    ("options", "response"),
    [
        ({"provider": {"zdr": True}}, failure(400, "No provider meets your data policy.")),
        ({"provider": {"zdr": True}}, failure(403, "No.", param="provider")),
        ({"store": False}, failure(400, "Unsupported.", param="store")),
        ({"reasoning_effort": "low"}, failure(400, "Something odd.")),
    ],
)
def test_the_users_options_are_never_dropped(options, response):
    with failing(*[response] * 9) as server, pytest.raises(ShortfallError, match="refused the"):
        sampler(server, request_options=options, **ONE_REQUEST).fit_resample(X, y)
    assert all(options.items() <= request.items() for request in server.requests)


def test_the_users_option_outlives_ours_of_the_same_family():
    with ChatServer(refuses=["logprobs"]) as server:
        sampler(server, request_options={"top_logprobs": 2}).fit_resample(X, y)
    assert {request.get("top_logprobs") for request in server.requests} == {2}
    assert "logprobs" not in server.requests[-1]


@both_clients
@pytest.mark.parametrize(("variable", "host"), [("HTTP", "127.0.0.1"), ("ALL", "localhost")])
def test_rows_for_this_machine_pass_no_proxy(server, own, variable, host, monkeypatch):
    with ChatServer() as proxy:
        monkeypatch.setenv(f"{variable}_PROXY", proxy.url.removesuffix("/v1"))
        settings = client_settings(server.url.replace("127.0.0.1", host), own)
        sampler(server, **settings, **ONE_REQUEST).fit_resample(X, y)
    assert server.requests
    assert (proxy.requests, proxy.visited) == ([], [])


@both_clients
@pytest.mark.parametrize("status", [307, 308])
def test_rows_follow_no_redirect(server, own, status):
    elsewhere = f"{server.url}/chat/completions"
    with (
        ChatServer(intercept=lambda _: (status, "", {"Location": elsewhere})) as first,
        pytest.raises(ShortfallError, match=f"redirects to {elsewhere}"),
    ):
        sampler(first, **client_settings(first.url, own), **ONE_REQUEST).fit_resample(X, y)
    assert not server.requests


def test_a_remote_server_is_reached_through_a_socks_proxy(server, monkeypatch):
    # The messages are those of RFC 1928. The proxy resolves the name, and knows only `server`.
    names = set()

    class Socks(socketserver.StreamRequestHandler):
        def handle(self):
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\5\0")
            names.add(self.rfile.read(self.rfile.read(5)[4] + 2)[:-2])
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            server._http.finish_request(self.connection, self.client_address)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"socks5h://127.0.0.1:{proxy.server_address[1]}")
        try:
            sampler(server, base_url="http://chat.invalid/v1", **ONE_REQUEST).fit_resample(X, y)
        finally:
            proxy.shutdown()
    assert names == {b"chat.invalid"}


def test_an_unusable_proxy_is_named_and_does_not_stop_a_local_run(server, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks4://me:password@{server.url[7:-3]}")
    with pytest.raises(BackendError, match=r"ALL_PROXY cannot be used") as caught:
        sampler(server, base_url="http://chat.invalid/v1").fit_resample(X, y)
    assert "password" not in str(caught.value)
    assert len(sampler(server, **ONE_REQUEST).fit_resample(X, y)[0]) == 118


@pytest.mark.parametrize("where", ["api_key_env", "header"])
def test_an_echoed_key_is_neither_cached_nor_shown(where, tmp_path, monkeypatch):
    status, body, headers = completion(f"Your key is {KEY}")
    pieces = [{"token": part, "logprob": 0, "top_logprobs": []} for part in (KEY[:9], KEY[9:])]
    body["choices"][0]["logprobs"] = {"content": pieces}
    monkeypatch.setenv("MY_KEY", KEY)
    with failing((status, json.dumps(body).replace("/", r"\/"), headers)) as server:
        settings = {"base_url": server.url, "api_key_env": "MY_KEY"}
        if where == "header":
            client = openai.OpenAI(
                base_url=server.url, api_key="-", default_headers={"Api-Key": KEY}
            )
            settings = {"client_factory": lambda: client}
        trial = Workbench(X, y, OpenAIBackend(cache_dir=tmp_path, **settings)).send()
    assert trial.reply == "Your key is [key]"
    [stored] = tmp_path.rglob("*.reply")
    assert KEY[9:] not in stored.read_text()


def test_an_encoded_key_in_an_error_is_hidden(monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    with (
        failing(failure(401, f"Bad key={quote(KEY, safe='')}.")) as server,
        pytest.raises(ShortfallError, match=r"Bad key=\[key\]\."),
    ):
        sampler(server, api_key_env="MY_KEY", **ONE_REQUEST).fit_resample(X, y)


@pytest.mark.parametrize("system", [unix.Unix, macos.MacOS, windows.Windows])
def test_the_tests_stay_out_of_the_real_cache(system, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(windows, "_is_fully_qualified", os.path.isabs)  # so that it runs anywhere
    assert system("lito-icl").user_cache_path.is_relative_to(tmp_path_factory.getbasetemp())
