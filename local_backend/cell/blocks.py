"""GPT-2's transformer block, cut to any width, with queries that may differ from its context."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

HEAD_WIDTH = 16  # the narrowest that a head is cut to
EXPAND = 4


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, inner = heads, width // heads * heads
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key_value = nn.Linear(width, inner), nn.Linear(width, 2 * inner)
        self.project = nn.Linear(inner, width)
        self.expand = nn.Linear(width, EXPAND * width)
        self.contract = nn.Linear(EXPAND * width, width)

    def keys_values(self, x: Tensor) -> Tensor:
        """[rows, positions, width] to [2, rows, heads, positions, head width]."""
        both = self.key_value(self.attention_norm(x))
        return both.unflatten(2, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)

    def attention(self, x: Tensor, keys: Tensor, visible: Tensor | None = None) -> Tensor:
        """Weights [rows, heads, queries, positions]; `visible` is [queries, positions]."""
        queries = self.query(self.attention_norm(x)).unflatten(2, (self.heads, -1)).transpose(1, 2)
        scores = (queries * keys.shape[-1] ** -0.5) @ keys.transpose(2, 3)
        return (scores if visible is None else scores + visible.log()).softmax(-1)

    def forward(self, x: Tensor, keys_values: Tensor, visible: Tensor | None = None) -> Tensor:
        keys, values = keys_values
        x = x + self.project((self.attention(x, keys, visible) @ values).transpose(1, 2).flatten(2))
        return x + self.contract(F.gelu(self.expand(self.mlp_norm(x))))

    @torch.no_grad()
    def inherit(self, source: Any) -> None:
        """Take the leading units of a GPT-2 block, and of each of its leading heads."""
        heads = source.attn.num_heads
        kept = torch.arange(source.attn.embed_dim).view(heads, -1)
        kept = kept[: self.heads, : self.query.out_features // self.heads].flatten()
        keys_values = torch.cat([kept + source.attn.embed_dim, kept + 2 * source.attn.embed_dim])
        mixed, projection = source.attn.c_attn, source.attn.c_proj
        for layer, weight, bias in [
            (self.attention_norm, source.ln_1.weight, source.ln_1.bias),
            (self.mlp_norm, source.ln_2.weight, source.ln_2.bias),
            (self.query, mixed.weight.T[kept], mixed.bias[kept]),
            (self.key_value, mixed.weight.T[keys_values], mixed.bias[keys_values]),
            (self.project, projection.weight[kept].T, projection.bias),
            (self.expand, source.mlp.c_fc.weight.T, source.mlp.c_fc.bias),
            (self.contract, source.mlp.c_proj.weight.T, source.mlp.c_proj.bias),
        ]:
            layer.weight.copy_(weight[tuple(map(slice, layer.weight.shape))])
            layer.bias.copy_(bias[: len(layer.bias)])
