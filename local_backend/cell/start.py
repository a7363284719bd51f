"""The network before training: cut from a pretrained GPT-2."""

from typing import Any

import torch
from torch import Tensor

from lito_icl.table import Category
from local_backend.cell.blocks import HEAD_WIDTH
from local_backend.cell.checkpoint import read_checkpoint
from local_backend.cell.network import Network, Shape
from local_backend.cell.vocabulary import Tokens
from local_backend.settings import LocalSettings

WIDTH = 64
LONGEST_TEXT = 64  # characters of a name or value that shape its first embedding


@torch.no_grad()
def inherit(
    backend: LocalSettings, vocabulary: list[Tokens], label: Category, progress: bool
) -> Network:
    """Draws on torch's global generator, which the caller has forked."""
    source = read_checkpoint(backend.model, progress)
    shape = _shape(backend, source.config, len(label.levels))
    network = Network(vocabulary, shape)
    for i, block in enumerate(network.blocks):
        block.inherit(source.part(f"h.{i}."), source.config["n_head"])
    words = source.part("wte.")["weight"][:, : shape.width]
    source.tokenizer.no_padding()

    def embed(texts: list[str]) -> Tensor:
        pieces = (source.tokenizer.encode(f" {text[:LONGEST_TEXT]}").ids for text in texts)
        return torch.stack([words[ids].float().mean(0) for ids in pieces])

    names = embed([tokens.column.name for tokens in vocabulary] + [label.name])
    for slot, name, tokens in zip(network.words, names, vocabulary, strict=False):
        slot[: len(tokens)] = (name + embed(tokens.texts())) / 2
    network.questions.copy_(names)
    network.classes.copy_(embed(label.texts))
    network.start.copy_(words[source.config["bos_token_id"]])
    return network


def _shape(backend: LocalSettings, config: dict[str, Any], classes: int) -> Shape:
    if (kind := config.get("model_type")) != "gpt2":
        raise ValueError(
            f"The cell encoding needs a GPT-2 model, but {backend.model} is a {kind}. "
            "Use encoding='text' with it."
        )
    all_blocks, full_width = config["n_layer"], config["n_embd"]
    blocks, width = backend.blocks or 1, backend.width or min(WIDTH, full_width)
    if blocks > all_blocks or width > full_width:
        raise ValueError(
            f"{backend.model} has {all_blocks} blocks of width {full_width}, so "
            f"blocks={blocks} and width={width} is more than it can give."
        )
    heads = min(max(1, width // HEAD_WIDTH), config["n_head"])
    hidden = (config.get("n_inner") or 4 * width) if width == full_width else 2 * width
    return Shape(classes, blocks, width, heads, hidden)
