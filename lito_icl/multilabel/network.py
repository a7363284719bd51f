"""The trainable part: DistilBERT's last block, and one head over both views."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, layer_norm

from lito_icl.multilabel.encoder import FrozenEncoder

HEAD_DROPOUT = 0.1
# At full size the head overfits the frozen view before the trained one has learnt.
EMBEDDING_GAIN = 0.25


def first_token(block: Any, states: Tensor, mask: Tensor) -> Tensor:
    """A DistilBERT block's output for the first token, at about the cost of one token.

    With one query, the key projection folds into it, q.(Wh) = (W'q).h, and the value projection
    can follow the pooling. The key bias adds the same to every score, so softmax cancels it.
    """
    attention, first = block.attention, states[:, 0]
    n_texts, width = first.shape
    heads = attention.n_heads
    keys = attention.k_lin.weight.view(heads, -1, width)
    values = attention.v_lin.weight.view(heads, -1, width)

    query = attention.q_lin(first).view(n_texts, heads, -1) * (width // heads) ** -0.5
    probes = torch.bmm(query.transpose(0, 1), keys).transpose(0, 1)  # texts, heads, width
    scores = torch.bmm(probes.contiguous(), states.mT)  # texts, heads, tokens
    weights = attention.dropout(scores.masked_fill(~mask[:, None], -torch.inf).softmax(dim=-1))
    pooled = torch.bmm(weights, states)  # texts, heads, width
    context = torch.bmm(values, pooled.permute(1, 2, 0)).permute(2, 0, 1)  # texts, heads, head size
    # Dropout leaves weights that do not sum to one.
    context = context + weights.sum(dim=-1, keepdim=True) * attention.v_lin.bias.view(heads, -1)

    attended = block.sa_layer_norm(attention.out_lin(context.reshape(n_texts, width)) + first)
    return block.output_layer_norm(block.ffn(attended) + attended)


def mean_of_tokens(states: Tensor, mask: Tensor) -> Tensor:
    """The embedding view of zero-padded states."""
    return states.sum(dim=1) / mask.sum(dim=1, keepdim=True)


class MultiViewNetwork(nn.Module):
    """From the frozen blocks' states to one logit per label. `exclusive` labels compete."""

    centre: Tensor
    scale: Tensor

    def __init__(self, encoder: FrozenEncoder, n_labels: int, exclusive: bool = False) -> None:
        super().__init__()
        self.exclusive, width = exclusive, encoder.width
        self.block = copy.deepcopy(encoder.last_block)
        self.dropout = nn.Dropout(HEAD_DROPOUT)
        self.head = nn.Linear(2 * width, n_labels)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    @torch.no_grad()
    def start_from(self, centre: np.ndarray, scale: np.ndarray, log_odds: np.ndarray) -> None:
        """Standardise embeddings with these statistics, and predict the label frequencies."""
        self.centre.copy_(torch.as_tensor(centre))
        self.scale.copy_(torch.as_tensor(scale))
        self.head.weight.zero_()
        self.head.bias.copy_(torch.as_tensor(log_odds))

    @torch.no_grad()
    def scale_odds(self, factors: np.ndarray) -> None:
        self.head.bias.add_(torch.as_tensor(np.log(factors)).to(self.head.bias))

    def views(self, states: Tensor, mask: Tensor) -> Tensor:
        """Both views, normalised and side by side."""
        trained = first_token(self.block, states, mask)
        embedding = EMBEDDING_GAIN * (mean_of_tokens(states, mask) - self.centre) / self.scale
        return torch.cat([layer_norm(trained, trained.shape[1:]), embedding], dim=1)

    def forward(self, views: Tensor) -> Tensor:
        return self.head(self.dropout(views))

    def probabilities(self, states: Tensor, mask: Tensor) -> Tensor:
        logits = self(self.views(states, mask))
        return logits.softmax(dim=1) if self.exclusive else logits.sigmoid()

    def loss(self, logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        if self.exclusive:
            return cross_entropy(logits, targets, weights)
        return binary_cross_entropy_with_logits(logits, targets, pos_weight=weights)
