"""Counting tokens with tiktoken, or by a generous rule where its vocabulary is not at hand."""

__lazy_modules__ = ["tiktoken"]

import os
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import tiktoken

from lito_icl.errors import warn
from lito_icl.incontext.client.deadline import within

VOCABULARY = "o200k_base"
VOCABULARY_FILE = "fb374d419588a4632f3f557e76b4b70aebbca790"  # its name in tiktoken's cache
LOAD_SECONDS = 20
PIECES = re.compile(r"[0-9]{1,3}|[A-Za-z]{1,4}|[^ ]")


def count_roughly(text: str) -> int:
    """Rarely below the real count. Four characters a token is far too few for tables."""
    return len(PIECES.findall(text)) + (len(text.encode(errors="replace")) - len(text)) // 3


def token_counter(may_download: bool) -> Callable[[str], int]:
    default = os.environ.get("DATA_GYM_CACHE_DIR", Path(tempfile.gettempdir(), "data-gym-cache"))
    stored = Path(os.environ.get("TIKTOKEN_CACHE_DIR", default), VOCABULARY_FILE)
    return _load_vocabulary() if may_download or stored.is_file() else count_roughly


@cache
def _load_vocabulary() -> Callable[[str], int]:
    with suppress(OSError, ValueError):  # tiktoken's download has no time limit of its own
        encoding = within(LOAD_SECONDS, lambda: tiktoken.get_encoding(VOCABULARY))
        return lambda text: len(encoding.encode_ordinary(text))
    warn("tiktoken's vocabulary could not be loaded, so token counts are estimates.")
    return count_roughly
