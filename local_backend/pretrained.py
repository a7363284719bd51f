"""Loading a causal language model and its tokenizer by name or from a folder."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging


def load_pretrained(name: str | Path) -> tuple[Any, Any]:
    """The model, in float32 on the CPU, and its tokenizer."""
    had_bars = logging.is_progress_bar_enabled()
    try:
        logging.disable_progress_bar()
        try:  # what is on disk needs no round trip to the hub, which can hang when offline
            return _load(name, local_files_only=True)
        except OSError:
            if had_bars:
                logging.enable_progress_bar()
            return _load(name, local_files_only=False)
    except OSError as error:
        raise OSError(
            f"Could not load the model {str(name)!r}. It must be a folder, or a Hugging Face "
            f"name that is cached or can be downloaded. {error}"
        ) from error
    finally:
        if had_bars:
            logging.enable_progress_bar()


def _load(name: str | Path, **options: Any) -> tuple[Any, Any]:
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, **options)
    return model, AutoTokenizer.from_pretrained(name, **options)
