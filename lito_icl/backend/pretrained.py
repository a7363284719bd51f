"""Loading a model and its tokenizer by name or from a folder. Importing this loads torch."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.utils import disable_progress_bars
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging


def load_pretrained(
    name: str | Path, kind: Any = AutoModelForCausalLM, progress: bool = False
) -> tuple[Any, Any]:
    """The model, in float32 on the CPU, and its tokenizer. `progress` shows a download."""
    # A hook, since transformers' own switch for bars also overwrites the user's hub settings.
    usual = logging.set_tqdm_hook(
        lambda bar, args, options: bar(*args, **options | {"disable": True})
    )
    try:
        try:  # what is on disk needs no round trip to the hub, which can hang when offline
            return _load(name, kind, local_files_only=True)
        except OSError:
            with nullcontext() if progress else disable_progress_bars("huggingface_hub"):
                return _load(name, kind, local_files_only=False)
    except OSError as error:
        raise OSError(
            f"Could not load the model {str(name)!r}. It must be a folder, or a Hugging Face "
            f"name that is cached or can be downloaded. {error}"
        ) from error
    finally:
        logging.set_tqdm_hook(usual)


def _load(name: str | Path, kind: Any, **options: Any) -> tuple[Any, Any]:
    options["trust_remote_code"] = False  # by default transformers offers to run it
    model = kind.from_pretrained(name, dtype=torch.float32, **options)
    tokenizer = AutoTokenizer.from_pretrained(name, **options)
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # transformers made up an empty one
        raise OSError("Its tokenizer's files are missing.")
    return model, tokenizer
