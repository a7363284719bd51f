"""Replies that the first release cached, and that must not be paid for again.

That release wrote `stored_cache` by running `ask` against the stand-in. Never record it anew: a
failure here means that every user's cache has stopped hitting.
"""

import json
import shutil
from pathlib import Path

import httpx2
import openai
import pandas as pd
import pytest

from lito_icl import LITO, OpenAIBackend, Workbench
from lito_icl.incontext.prompting import tokens

STORED = Path(__file__).with_name("stored_cache")
X = pd.DataFrame(
    {
        "age": [20 + 7 * i % 53 for i in range(40)],
        "bill": [10 + 37 * i % 91 + i / 8 for i in range(40)],
        "town": ["Köln", "Oslo", "Lyon", "Oslo"] * 10,
    }
)
y = pd.Series(["stay"] * 31 + ["leave"] * 9, name="outcome")
TABLE = (
    "{% if json %}Reply with JSON. {% endif %}Real rows in CSV:\n{{ header }}\n"
    "{% for shot in shots %}{{ shot | join(',') }}\n{% endfor %}{{ end_of_prefix }}"
)
ROWS = TABLE + "{% for row in rows %}{{ row.id }},{{ row.cells | join(',') }}"
TEMPLATES = {
    "generate": TABLE + "Write {{ n }} new rows where {{ label }} is {{ target }}.",
    "impute": ROWS + ",{{ target }}\n{% endfor %}",
    "authenticate": ROWS + "\n{% endfor %}",
    "importance": TABLE + "Rank the columns.",
}
SERVERS = {
    "local": ("http://127.0.0.1:9/v1", {"model": "mine"}),
    "json": ("http://127.0.0.1:9/v1", {"reply_format": "json", "request_options": {"top_p": 0.5}}),
    "luna": ("https://api.openai.com/v1", {"model": "gpt-6-luna"}),
    "mini": ("https://api.openai.com/v1", {"model": "gpt-5.4-mini"}),
}


def ask(server, folder, handle):
    """What each task, and then a whole run, gives. The mock transport opens no connection."""
    url, settings = SERVERS[server]

    def client():
        http = httpx2.Client(transport=httpx2.MockTransport(handle))
        return openai.OpenAI(api_key="unused", base_url=url, http_client=http)

    backend = OpenAIBackend(client_factory=client, cache_dir=folder, rows_per_request=5, **settings)
    bench = Workbench(X, y, backend)
    # That release showed the same examples even if they held a row that was asked about.
    shown = bench.render(templates={"generate": TABLE + "."}).text[:-1] + "{{ end_of_prefix }}"
    asking = {task: TEMPLATES[task].replace(TABLE, shown) for task in ("impute", "authenticate")}
    backend.set_params(templates=TEMPLATES | asking)
    tables = [bench.send(task, n=3).rows for task in TEMPLATES]
    sampler = LITO(backend, authenticate=False, sampling_strategy={"leave": 12}, random_state=0)
    tables.append(sampler.set_params(progress=False).fit_resample(X, y)[0].tail(3))
    return [table.round(6).to_numpy().tolist() for table in tables]


def refuse(request):
    if request.method != "GET":  # which only asks for the window
        pytest.fail("It was asked for again.")
    return httpx2.Response(404)


@pytest.mark.parametrize("server", SERVERS)
def test_a_released_cache_answers_every_request(server, tmp_path, monkeypatch):
    monkeypatch.setattr(tokens, "_load_vocabulary", lambda: tokens.count_roughly)
    folder = shutil.copytree(STORED, tmp_path / "cache")
    answers = ask(server, folder, refuse)
    expected = json.loads((STORED / "answers.json").read_bytes())[server]
    assert answers[:-1] == expected[:-1]
    assert sorted(answers[-1]) == sorted(expected[-1])
