"""Loading a model and its tokenizer by name or from a folder. Importing this loads torch."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging


def load_pretrained(name: str | Path, kind: Any = AutoModelForCausalLM) -> tuple[Any, Any]:
    """The model, in float32 on the CPU, and its tokenizer."""
    had_bars = logging.is_progress_bar_enabled()
    try:
        logging.disable_progress_bar()
        try:  # what is on disk needs no round trip to the hub, which can hang when offline
            return _load(name, kind, local_files_only=True)
        except OSError:
            if had_bars:
                logging.enable_progress_bar()
            return _load(name, kind, local_files_only=False)
    except OSError as error:
        raise OSError(
            f"Could not load the model {str(name)!r}. It must be a folder, or a Hugging Face "
            f"name that is cached or can be downloaded. {error}"
        ) from error
    finally:
        if had_bars:
            logging.enable_progress_bar()


def _load(name: str | Path, kind: Any, **options: Any) -> tuple[Any, Any]:
    model = kind.from_pretrained(name, dtype=torch.float32, **options)
    tokenizer = AutoTokenizer.from_pretrained(name, **options)
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # transformers made up an empty one
        raise OSError("Its tokenizer's files are missing.")
    return model, tokenizer
