"""Reading the few pieces of a pretrained GPT-2 that the cell encoding keeps."""

__lazy_modules__ = ["lito_icl.backend.pretrained"]

import json
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import try_to_load_from_cache
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor

from lito_icl.backend.pretrained import load_pretrained

FILES = ("config.json", "model.safetensors", "tokenizer.json")


class Checkpoint(NamedTuple):
    config: dict[str, Any]
    weights: dict[str, Tensor]
    tokenizer: Tokenizer

    def part(self, prefix: str) -> dict[str, Tensor]:
        """The weights under `prefix`, by the rest of their names."""
        named = {name.removeprefix("transformer."): w for name, w in self.weights.items()}
        return {n.removeprefix(prefix): w for n, w in named.items() if n.startswith(prefix)}


def read_checkpoint(name: str | Path, progress: bool) -> Checkpoint:
    """Importing transformers takes seconds, so it only downloads, and reads other formats."""
    if files := _on_disk(name):
        config, weights, tokenizer = files
        return Checkpoint(
            json.loads(Path(config).read_bytes()),
            load_file(weights),  # mapped, so only what is used is read
            Tokenizer.from_file(tokenizer),
        )
    model, words = load_pretrained(name, progress=progress)
    return Checkpoint(model.config.to_dict(), model.state_dict(), words.backend_tokenizer)


def _on_disk(name: str | Path) -> list[str]:
    """The paths of all of `FILES`, or of none."""
    try:
        paths = [
            Path(name, file) if Path(name).is_dir() else try_to_load_from_cache(str(name), file)
            for file in FILES
        ]
    except ValueError:  # neither a folder nor a name on the hub
        return []
    found = [str(path) for path in paths if isinstance(path, str | Path) and Path(path).is_file()]
    return found if len(found) == len(FILES) else []
