"""GPT-2's transformer block, cut to any width."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

HEAD_WIDTH = 16  # the narrowest that a head is cut to


class Block(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.heads, inner = heads, width // heads * heads
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key_value = nn.Linear(width, inner), nn.Linear(width, 2 * inner)
        self.project = nn.Linear(inner, width)
        self.expand = nn.Linear(width, hidden)
        self.contract = nn.Linear(hidden, width)

    def keys_values(self, x: Tensor) -> Tensor:
        """[..., width] to [..., 2, heads, head width]."""
        return self.key_value(self.attention_norm(x)).unflatten(-1, (2, self.heads, -1))

    def queries(self, x: Tensor) -> Tensor:
        """[..., width] to [..., heads, head width]."""
        return self.query(self.attention_norm(x)).unflatten(-1, (self.heads, -1))

    def forward(self, x: Tensor, keys_values: Tensor, visible: Tensor) -> Tensor:
        """`x` [rows, queries, width] attends to the `visible` [rows, queries, slots] cache."""
        return self.finish(x, self.attend(x, keys_values, visible))

    def attend(self, x: Tensor, keys_values: Tensor, visible: Tensor) -> Tensor:
        keys, values = keys_values.permute(2, 0, 3, 1, 4)
        queries = self.queries(x).transpose(1, 2).expand(len(keys), -1, -1, -1)
        attended = F.scaled_dot_product_attention(queries, keys, values, visible[:, None])
        return attended.transpose(1, 2).flatten(2)

    def finish(self, x: Tensor, attended: Tensor) -> Tensor:
        x = x + self.project(attended)
        return x + self.contract(F.gelu(self.expand(self.mlp_norm(x))))

    @torch.no_grad()
    def inherit(self, source: dict[str, Tensor], heads: int) -> None:
        """Take the leading units of a GPT-2 block with so many heads, and of its leading heads."""
        width = len(source["ln_1.bias"])
        kept = torch.arange(width).view(heads, -1)
        kept = kept[: self.heads, : self.query.out_features // self.heads].flatten()
        keys_values, every = torch.cat([kept + width, kept + 2 * width]), slice(None)
        # Each of our layers, GPT-2's, and the outputs and inputs that it takes from that.
        layers: list[tuple[nn.Linear | nn.LayerNorm, str, tuple[Tensor | slice, ...]]] = [
            (self.attention_norm, "ln_1", (every,)),
            (self.mlp_norm, "ln_2", (every,)),
            (self.query, "attn.c_attn", (kept,)),
            (self.key_value, "attn.c_attn", (keys_values,)),
            (self.project, "attn.c_proj", (every, kept)),
            (self.expand, "mlp.c_fc", (every,)),
            (self.contract, "mlp.c_proj", (every,)),
        ]
        for layer, name, units in layers:
            weight, bias = source[f"{name}.weight"].t()[units], source[f"{name}.bias"][units[0]]
            layer.weight.copy_(weight[tuple(map(slice, layer.weight.shape))])
            layer.bias.copy_(bias[: len(layer.bias)])
