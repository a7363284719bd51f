"""The transformer over cell tokens, which predicts any column or the label from any others.

The last block is asked questions about the cells it can see: "which token has this column, in a
row of this class?" or "which class is this?".
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from local_backend.cell.blocks import Block
from local_backend.cell.context import Context
from local_backend.cell.gaussian import Gaussian
from local_backend.cell.vocabulary import Tokens

IMPOSSIBLE = -1e9
HEAD_GAIN = 16  # the output heads learn as fast at any width as they would at this one


@dataclass(frozen=True)
class Shape:
    classes: int
    blocks: int
    width: int
    heads: int
    hidden: int  # units in a block's feed-forward layer


class Network(nn.Module):
    """Tokens are numbered within their column; [columns, tokens] tensors are padded."""

    basis: Tensor  # [columns, tokens, features]
    scores: Tensor  # [columns, tokens]
    log_shares: Tensor  # [columns, tokens]
    variances: Tensor  # [columns], of the scores
    real: Tensor  # the places in a flattened [columns, tokens] that are not padding
    offsets: Tensor  # [columns], of each column's tokens in the whole vocabulary
    words: Tensor  # [columns, tokens, width], from the pretrained embeddings

    def __init__(self, vocabulary: list[Tokens], shape: Shape) -> None:
        super().__init__()
        self.shape, self.sizes = shape, [len(tokens) for tokens in vocabulary]
        columns, width = len(vocabulary), shape.width
        log_shares = _padded([np.log(tokens.shares) for tokens in vocabulary], IMPOSSIBLE)
        scores = _padded([tokens.scores for tokens in vocabulary])
        for name, value in {
            "basis": _padded([tokens.basis() for tokens in vocabulary]),
            "scores": scores,
            "log_shares": log_shares,
            "variances": (log_shares.exp() * scores**2).sum(1) + 0.01,
            "real": (log_shares > IMPOSSIBLE).flatten().nonzero()[:, 0],
            "offsets": torch.tensor([1, *self.sizes[:-1]]).cumsum(0),
        }.items():
            self.register_buffer(name, value, persistent=False)
        _, tokens, features = self.basis.shape
        self.register_buffer("words", torch.zeros(columns, tokens, width))
        self.embedding_map = nn.Parameter(torch.zeros(columns, features, width))
        self.head_map = nn.Parameter(torch.zeros(columns, features, width))
        self.questions = nn.Parameter(torch.zeros(columns + 1, width))  # the label's comes last
        self.start = nn.Parameter(torch.zeros(1, width))
        self.classes = nn.Parameter(torch.zeros(shape.classes, width))
        self.class_head = nn.Parameter(torch.zeros(shape.classes, width))
        self.guess_embedding = nn.Parameter(torch.zeros(columns, width))
        self.guess_trust = nn.Parameter(torch.ones(columns))
        self.blocks: Any = nn.ModuleList(
            Block(width, shape.heads, shape.hidden) for _ in range(shape.blocks)
        )
        self.gaussian = Gaussian(shape.classes, columns)

    def tensor(self, array: np.ndarray) -> Tensor:
        # Only CUDA has taken its copy of the array by the time that such a call returns.
        return torch.from_numpy(array).to(self.scores.device, non_blocking=self.scores.is_cuda)

    def scores_of(self, tokens: Tensor) -> Tensor:
        """[rows, columns] to the same."""
        return self.scores.T.gather(0, tokens)

    def read(self, tokens: Tensor, ranks: Tensor | None = None) -> Context:
        """Cache rows [rows, columns]. Lower blocks show a cell only those of no higher rank."""
        if ranks is None:
            ranks = torch.arange(tokens.shape[1], device=tokens.device)[None]
        cells = (self.words + self.basis @ self.embedding_map).flatten(0, 1)[self.real]
        return Context(
            list(self.blocks),
            torch.cat([self.start, cells]),
            F.pad(tokens + self.offsets, (1, 0)),
            F.pad(ranks, (1, 0), value=-1),
        )

    def cell_logits(
        self, attended: Tensor, columns: Tensor, labels: Tensor, mean: Tensor, variance: Tensor
    ) -> Tensor:
        """[rows, questions, tokens], given the Gaussian's guess [rows, questions] at each score."""
        x = self.questions[columns] + self.classes[labels][:, None]
        x = self._answer(torch.addcmul(x, mean[..., None], self.guess_embedding[columns]), attended)
        heads = self.basis[columns] @ self.head_map[columns] * (HEAD_GAIN / x.shape[-1]) ** 0.5
        learned = torch.einsum("rqw,qtw->rqt", x, heads)
        # The log ratio of the guess's density to the score's own, less a constant.
        z, trust = self.scores[columns], self.guess_trust[columns]
        curve = trust / 2 * (1 / self.variances[columns] - 1 / variance)
        fixed = self.log_shares[columns] + curve[..., None] * z**2
        return torch.addcmul(fixed, (mean * (trust / variance))[..., None], z) + learned

    def label_logits(self, attended: Tensor) -> Tensor:
        """[rows, questions, classes], with equal priors."""
        x = self._answer(self.questions[-1], attended)
        return (x @ self.class_head.T).float() * (HEAD_GAIN / x.shape[-1]) ** 0.5

    def _answer(self, x: Tensor, attended: Tensor) -> Tensor:
        return F.layer_norm(self.blocks[-1].finish(x, attended), x.shape[-1:])


def _padded(arrays: list[np.ndarray], fill: float = 0) -> Tensor:
    stacked = np.full((len(arrays), *np.max([a.shape for a in arrays], axis=0)), fill, np.float32)
    for slot, array in zip(stacked, arrays, strict=True):
        slot[tuple(map(slice, array.shape))] = array
    return torch.from_numpy(stacked)
