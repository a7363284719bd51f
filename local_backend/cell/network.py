"""The transformer over cell tokens, which predicts any column or the label from any others.

A row is a start token followed by its cells, in any order. The last block is asked questions
about them: "which token has this column, in a row of this class?" or "which class is this?".
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from local_backend.cell.blocks import Block
from local_backend.cell.gaussian import Gaussian
from local_backend.cell.vocabulary import Tokens

IMPOSSIBLE = -1e9
HEAD_GAIN = 16
LABEL_GAIN = 16


@dataclass(frozen=True)
class Shape:
    classes: int
    blocks: int
    width: int
    heads: int


class Tables(NamedTuple):
    """What the bases and their learned maps come to: each [columns, tokens, width]."""

    embeddings: Tensor
    heads: Tensor


class Network(nn.Module):
    basis: Tensor  # [columns, tokens, features]
    scores: Tensor  # [columns, tokens]
    log_shares: Tensor  # [columns, tokens]
    variances: Tensor  # [columns], of the scores
    words: Tensor  # [columns, tokens, width], from the pretrained embeddings

    def __init__(self, vocabulary: list[Tokens], shape: Shape) -> None:
        super().__init__()
        columns, width = len(vocabulary), shape.width
        fixed = {
            "basis": _padded([tokens.basis() for tokens in vocabulary]),
            "scores": _padded([tokens.scores for tokens in vocabulary]),
            "log_shares": _padded([np.log(tokens.shares) for tokens in vocabulary], IMPOSSIBLE),
        }
        fixed["variances"] = (fixed["log_shares"].exp() * fixed["scores"] ** 2).sum(1) + 0.01
        for name, value in fixed.items():
            self.register_buffer(name, value, persistent=False)
        _, tokens, features = self.basis.shape
        self.register_buffer("words", torch.zeros(columns, tokens, width))
        self.embedding_map = nn.Parameter(torch.zeros(columns, features, width))
        self.head_map = nn.Parameter(torch.zeros(columns, features, width))
        self.questions = nn.Parameter(torch.zeros(columns + 1, width))  # the label's comes last
        self.start = nn.Parameter(torch.zeros(width))
        self.classes = nn.Parameter(torch.zeros(shape.classes, width))
        self.class_head = nn.Parameter(torch.zeros(shape.classes, width))
        self.guess_embedding = nn.Parameter(torch.zeros(columns, width))
        self.guess_trust = nn.Parameter(torch.ones(columns))
        self.blocks = nn.ModuleList(Block(width, shape.heads) for _ in range(shape.blocks))
        self.gaussian = Gaussian(shape.classes, columns)

    def tables(self) -> Tables:
        heads = self.basis @ self.head_map * (HEAD_GAIN / self.start.numel()) ** 0.5
        return Tables(self.words + self.basis @ self.embedding_map, heads)

    def embed(self, tables: Tables, columns: Tensor, tokens: Tensor) -> Tensor:
        """`tokens` [rows, positions] of `columns` (the same shape, or one row for all)."""
        flat = columns * self.scores.shape[1] + tokens
        return F.embedding(flat, tables.embeddings.flatten(0, 1))

    def scores_of(self, columns: Tensor, tokens: Tensor) -> Tensor:
        return self.scores.take(columns * self.scores.shape[1] + tokens)

    def read(self, tables: Tables, columns: Tensor, tokens: Tensor) -> list[Tensor]:
        """Each block's keys and values for the start token and the cells."""
        x = self.embed(tables, columns, tokens)
        x = torch.cat([self.start.expand(len(x), 1, -1).to(x.dtype), x], dim=1)
        causal = self.visible(torch.arange(x.shape[1], device=x.device), x.shape[1])
        read = [self.blocks[0].keys_values(x)]
        for block, following in zip(self.blocks, self.blocks[1:], strict=False):
            x = block(x, read[-1], causal)
            read.append(following.keys_values(x))
        return read

    def read_next(self, x: Tensor, cache: list[Tensor], position: int) -> None:
        """Add one embedded cell [rows, 1, width] to each block's cache of keys and values."""
        for block, keys_values in zip(self.blocks, cache, strict=True):
            keys_values[:, :, :, position : position + 1] = block.keys_values(x)
            if block is not self.blocks[-1]:
                x = block(x, keys_values[:, :, :, : position + 1])

    def cell_logits(
        self,
        tables: Tables,
        context: Tensor,
        columns: Tensor,
        labels: Tensor,
        guess: tuple[Tensor, Tensor],
        visible: Tensor | None = None,
    ) -> Tensor:
        """[rows, questions, tokens] for `columns` [rows or 1, questions].

        `guess` is the Gaussian's mean and variance for each question's score.
        """
        mean, variance = guess
        x = self.questions[columns] + self.classes[labels][:, None]
        x = torch.addcmul(x, mean[..., None], self.guess_embedding[columns])
        x = self._answer(x, context, visible)
        if len(columns) == 1:
            learned = torch.einsum("rqw,qtw->rqt", x, tables.heads[columns[0]])
        else:
            learned = (tables.heads[columns] @ x[..., None]).squeeze(3)
        # The log ratio of the Gaussian's density to the score's own, less a constant.
        z, trust = self.scores[columns], self.guess_trust[columns]
        curve = trust / 2 * (1 / self.variances[columns] - 1 / variance)
        fixed = self.log_shares[columns] + curve[..., None] * z**2
        return torch.addcmul(fixed, (mean * (trust / variance))[..., None], z) + learned

    def label_logits(self, context: Tensor, visible: Tensor | None = None) -> Tensor:
        """[rows, questions, classes], with equal priors; one question for each row of `visible`."""
        x = self.questions[-1].expand(context.shape[1], 1 if visible is None else len(visible), -1)
        gain = (LABEL_GAIN / self.start.numel()) ** 0.5
        return (self._answer(x, context, visible) @ self.class_head.T).float() * gain

    def label_attention(self, context: Tensor) -> Tensor:
        """Equation 5: the label's attention to each cell in the last block, summed over heads."""
        x = self.questions[-1].expand(context.shape[1], 1, -1)
        return self.blocks[-1].attention(x, context[0]).sum(1)[:, 0, 1:]

    @staticmethod
    def visible(seen: Tensor, positions: int) -> Tensor:
        """The mask for questions that see the start token and the first `seen` cells."""
        return (torch.arange(positions, device=seen.device) <= seen[:, None]).float()

    def _answer(self, x: Tensor, context: Tensor, visible: Tensor | None) -> Tensor:
        return F.layer_norm(self.blocks[-1](x, context, visible), x.shape[-1:])


def _padded(arrays: list[np.ndarray], fill: float = 0) -> Tensor:
    stacked = np.full((len(arrays), *np.max([a.shape for a in arrays], axis=0)), fill, np.float32)
    for slot, array in zip(stacked, arrays, strict=True):
        slot[tuple(map(slice, array.shape))] = array
    return torch.from_numpy(stacked)
