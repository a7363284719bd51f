"""The network before training: cut from a pretrained GPT-2."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from lito_icl.backend.pretrained import load_pretrained
from lito_icl.table import Category
from local_backend.cell.blocks import HEAD_WIDTH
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
    model, tokenizer = load_pretrained(backend.model, progress=progress)
    shape = _shape(backend, model.config, len(label.levels))
    network = Network(vocabulary, shape)
    for block, source in zip(network.blocks, model.transformer.h, strict=False):
        block.inherit(source)
    words = model.transformer.wte.weight[:, : shape.width].contiguous()

    def embed(texts: list[str]) -> Tensor:
        ids = tokenizer([f" {text[:LONGEST_TEXT]}" for text in texts])["input_ids"]
        offsets = torch.tensor([0, *map(len, ids[:-1])]).cumsum(0)
        return F.embedding_bag(torch.tensor([i for text in ids for i in text]), words, offsets)

    names = embed([tokens.column.name for tokens in vocabulary] + [label.name])
    for slot, name, tokens in zip(network.words, names, vocabulary, strict=False):
        slot[: len(tokens)] = (name + embed(tokens.texts())) / 2
    network.questions.copy_(names)
    network.classes.copy_(embed(label.texts))
    network.start.copy_(words[model.config.bos_token_id])
    return network


def _shape(backend: LocalSettings, config: Any, classes: int) -> Shape:
    if config.model_type != "gpt2":
        raise ValueError(
            f"The cell encoding needs a GPT-2 model, but {backend.model} is a "
            f"{config.model_type}. Use encoding='text' with it."
        )
    blocks, width = backend.blocks or 1, backend.width or min(WIDTH, config.n_embd)
    if blocks > config.n_layer or width > config.n_embd:
        raise ValueError(
            f"{backend.model} has {config.n_layer} blocks of width {config.n_embd}, so "
            f"blocks={blocks} and width={width} is more than it can give."
        )
    heads = min(max(1, width // HEAD_WIDTH), config.n_head)
    hidden = (config.n_inner or 4 * width) if width == config.n_embd else 2 * width
    return Shape(classes, blocks, width, heads, hidden)
