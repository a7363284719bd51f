"""A reply that a released version cached, and that must not be paid for again."""

import shutil
from pathlib import Path

import pytest

from lito_icl.incontext.client.cache import ReplyCache


def test_a_released_cache_is_read_whole(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("stored_cache"), tmp_path / "cache")
    request = {"model": "m", "messages": [{"role": "user", "content": "café"}]}
    reply = ReplyCache(folder).fetch(request, lambda: pytest.fail("It was asked for again."))
    assert (reply.text, reply.cut, reply.refused, reply.cached) == ("yes", True, False, True)
    assert (reply.prompt_tokens, reply.completion_tokens, reply.reasoning_tokens) == (12, 3, 1)
    assert (reply.cache_read_tokens, reply.cache_write_tokens) == (4, 5)
    assert dict(reply.logprobs) == {"yes": {"yes": -0.1, "no": -2.4}}
