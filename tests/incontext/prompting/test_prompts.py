import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
import tiktoken

from lito_icl import LITO, LITOWarning, OpenAIBackend, Workbench
from lito_icl.backend import Job
from lito_icl.incontext.estimate import sample_question
from lito_icl.incontext.messages import TASKS
from lito_icl.incontext.prompting import tokens
from lito_icl.table import learn_table
from tests.incontext.cases import X, examples_in, sampler, y
from tests.tables import mixed_table


def render(task="generate", **settings):
    return Workbench(X, y, OpenAIBackend(**settings)).render(task)


def test_descriptions_reach_every_prompt_as_plain_text():
    told = {
        "persona": "You run a {{ phone }} company.",
        "description": "Last year's customers.",
        "column_descriptions": {"bill": "In euros."},
        "class_descriptions": {"churn": "left us"},
    }
    for task in TASKS:
        text = render(task, **told).text
        assert text.startswith("You run a {{ phone }} company.")
        assert all(part in text for part in ("Last year's", ". In euros.", "churn (left us)"))


def test_one_template_or_a_folder_overrides_the_packaged_ones(tmp_path):
    (tmp_path / "generate.jinja").write_text('{% include "default/generate.jinja" %} Be bold.')
    for templates in (tmp_path, str(tmp_path / "generate.jinja")):
        assert render(templates=templates).text == render().text + "\n Be bold."
        assert render("impute", templates=templates).text == render("impute").text
    assert render("impute", templates={"table": "Short.\n"}).text.startswith("Short.")


def test_a_file_name_is_never_taken_for_the_prompt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FileNotFoundError, match=r"mine\.txt"):
        render(templates={"generate": "mine.txt"})
    (tmp_path / "mine.txt").write_text("Some {{ target }}.")
    assert render(templates={"generate": "mine.txt"}).text == "Some churn."


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"templates": {"generate": "{{ taregt }}"}}, "'taregt' is undefined.*target"),
        ({"templates": {"authenticate": "\n{% if %}"}}, r"authenticate template failed \(line 2\)"),
        ({"templates": {"generate": "{{ rows.__class__.__mro__ }}"}}, "unsafe"),
        ({"templates": {"generate": "{{ n + target }}"}}, "generate template failed"),
        ({"templates": {"genrate": "x"}}, "Did you mean 'generate'"),
        ({"templates": "no such folder"}, "no template at"),
        ({"column_descriptions": {"bil": "x"}}, "Did you mean 'bill'"),
        ({"base_url": "localhost:11434"}, "must be a URL"),
        ({"base_url": ""}, "must be a URL"),
        ({"base_url": "http://localhost:11434/v1\n"}, "must be a URL"),
        ({"prices": (1,)}, "prices"),
        ({"prices": (-1, 2)}, "prices"),
        ({"max_real_rows": 1}, "one for each"),
        ({"request_options": {"n": 5}}, "cannot set"),
    ],
)
def test_mistakes_are_named_before_any_request(server, settings, message):
    with pytest.raises(ValueError, match=message):
        sampler(server, **settings).fit_resample(X, y)
    assert not server.requests


def test_examples_are_balanced_distinct_and_rotated_after_a_shared_prefix(server):
    X, y = (pd.concat([part, part]) for part in mixed_table(common=300, rare=80))
    sampler(server, examples_per_class=20, context_tokens=16_384).fit_resample(X, y)
    assert len({prompt.partition("Some real rows")[0] for prompt in server.prompts}) == 1
    sets = [examples_in(prompt) for prompt in server.prompts]
    assert {len(set(rows)) for shown in sets for rows in shown.values()} == {20}
    assert len({row for shown in sets for row in shown["churn"]}) == 80
    prompt = Workbench(X, y).render()
    assert prompt.prefix_tokens == tokens.count_roughly(prompt.text.partition("Some real rows")[0])


def test_every_set_of_examples_spans_its_class():
    X = pd.DataFrame({"x": np.random.default_rng(0).permutation(1000) / 1000})
    backend = OpenAIBackend(examples_per_class=10)
    examples = backend.prepare(learn_table(X, X.x < 0.1), Job({1: 5})).planner.examples
    for turn in range(10):
        shown = sorted(float(row[0]) for row in examples.pick([10, 10], turn)[1])
        assert np.diff([0, *shown, 0.1]).max() < 0.02


@pytest.mark.parametrize("seed", range(16))
def test_no_prompt_with_its_reply_exceeds_the_budget(seed):
    rng = np.random.default_rng(seed)
    words = ["word " * int(n) + str(n) for n in rng.integers(1, 40, 6)]
    makers = [
        lambda: rng.normal(size=90),
        lambda: rng.choice(words, 90),
        lambda: rng.poisson(3, 90),
    ]
    X = pd.DataFrame({f"c{i}": makers[rng.integers(3)]() for i in range(rng.integers(1, 9))})
    table = learn_table(X, pd.Series(rng.integers(0, rng.integers(2, 5), 90)))
    context, form = int(rng.choice([4096, 6000, 16_384])), seed % 4
    backend = OpenAIBackend(
        context_tokens=context,
        style="paper" if form == 0 else "compact",
        reply_format="json" if form == 1 else "csv",
    )
    model = backend.prepare(table, Job({0: 70}, imputes=True, step=2))
    for task in sorted({*TASKS} - {"effects"}) if form == 0 else TASKS:  # the paper has no teacher
        question = sample_question(model, task, 0, 3 if form == 0 else 70, seed)
        prompts = list(model.planner.plan(question, rng))
        assert sum(len(prompt.question) for prompt in prompts) == len(question)
        for prompt in prompts:
            assert tokens.count_roughly(prompt.text) + prompt.max_reply_tokens <= context
            assert prompt.max_reply_tokens > prompt.expected_reply_tokens


def test_the_json_schema_is_strict():
    def objects(node):
        if isinstance(node, dict):
            yield from [node] if node.get("type") == "object" else []
            for child in node.values():
                yield from objects(child)

    for task in TASKS[:3]:
        found = list(objects(render(task, reply_format="json").reply_schema))
        assert len(found) > 1
        assert all(o["required"] == list(o["properties"]) for o in found)
        assert all(o["additionalProperties"] is False for o in found)


@pytest.fixture
def vocabulary(monkeypatch):
    """Stands in for tiktoken's loader, so that nothing is downloaded."""
    tokens._load_vocabulary.cache_clear()
    yield lambda loader: monkeypatch.setattr(tiktoken, "get_encoding", loader)
    tokens._load_vocabulary.cache_clear()


def test_a_stored_vocabulary_is_used_and_special_tokens_are_text(vocabulary, monkeypatch, tmp_path):
    ranks, special = {bytes([i]): i for i in range(256)}, {"<|endoftext|>": 256}
    bytewise = tiktoken.Encoding(
        "b", pat_str=r"[\s\S]", mergeable_ranks=ranks, special_tokens=special
    )
    vocabulary(lambda name: bytewise)
    (tmp_path / tokens.VOCABULARY_FILE).touch()
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    prompt = render(description="<|endoftext|>")
    assert prompt.tokens == len(prompt.text) + 8


def test_a_vocabulary_that_never_arrives_gives_way_to_an_estimate(vocabulary, monkeypatch):
    released = threading.Event()
    vocabulary(lambda name: released.wait(30))
    monkeypatch.setattr(tokens, "LOAD_SECONDS", 0.01)
    with pytest.warns(LITOWarning, match="estimates"):
        assert tokens.token_counter(may_download=True) is tokens.count_roughly
    released.set()


def test_estimates_and_other_servers_never_fetch_the_vocabulary(vocabulary, server):
    fetched = []
    vocabulary(fetched.append)
    LITO(OpenAIBackend()).estimate(X, y)
    sampler(server).fit_resample(X, y)
    assert not fetched


def test_importing_the_backend_does_not_import_openai():
    script = "import sys, lito_icl.incontext; sys.exit('openai' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
