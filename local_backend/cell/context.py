"""The key-value cache of a batch of rows, and the last block's attention over it.

A row has a slot for its start token and one for each column. There are no positions: a cell's
token already says which column it is in.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from local_backend.cell.blocks import Block

SCORE_RANGE = 35.0  # keeps exp() of an attention score, and sums of such, within float32


class Context:
    """Each row points at *entries*: the last block's keys and values for its cells.

    With one block an entry depends on the token alone, so all rows share the vocabulary's.
    """

    def __init__(self, blocks: list[Block], embeddings: Tensor, tokens: Tensor, ranks: Tensor):
        """`tokens` [rows, slots] index `embeddings`; lower blocks read them by `ranks`."""
        *self.lower, self.last = blocks
        self.embeddings, self.caches = embeddings, []
        x, self.entries = embeddings, tokens
        if self.lower:
            x, earlier = F.embedding(tokens, embeddings), ranks[:, None] <= ranks[..., None]
            for block in self.lower:
                self.caches.append(block.keys_values(x))
                x = block(x, self.caches[-1], earlier)
            x, self.entries = x.flatten(0, 1), self._own_entries(tokens)
        self.keys_values = self.last.keys_values(x)  # [entries, 2, heads, head width]
        self.unseen = len(x)  # the entry of a slot that is still empty

    def hide(self, mask: Tensor) -> None:
        self.entries = self.entries.masked_fill(mask, self.unseen)

    def add(self, rows: Tensor, slot: int, tokens: Tensor) -> None:
        """Put a token into one hidden slot of some rows."""
        if not self.lower:
            self.entries[rows, slot] = tokens
            return
        self.entries[rows, slot] = entries = rows * self.entries.shape[1] + slot
        x, seen = self.embeddings[tokens, None], self.entries[rows, None] != self.unseen
        for block, cache in zip(self.lower, self.caches, strict=True):
            cache[rows, slot] = block.keys_values(x[:, 0])
            x = block(x, cache[rows], seen)
        self.keys_values[entries] = self.last.keys_values(x[:, 0])

    def attend_within(self, questions: Tensor, visible: Tensor) -> Tensor:
        """Training: [rows, questions, inner width], from the `visible` [questions, slots] only."""
        gathered = F.embedding(self.entries, self.keys_values.flatten(1))
        keys_values = gathered.unflatten(2, self.keys_values.shape[1:])
        return self.last.attend(questions[None], keys_values, visible[None])

    def attend(self, questions: Tensor, rows: Tensor | slice = slice(None)) -> Tensor:
        """[rows, questions, inner width], from every slot that is not hidden.

        All rows are asked the same questions, so each entry is scored once, and a row's
        attention is a plain sum over its entries.
        """
        weights = self._weights(questions)
        values = F.pad(self.keys_values[:, None, 1].float(), (0,) * 7 + (1,))
        entries = self.entries[rows]
        totals = F.embedding_bag(entries, weights.flatten(1), mode="sum")
        sums = F.embedding_bag(entries, (weights[..., None] * values).flatten(1), mode="sum")
        attended = sums.view(*totals.shape, -1) / totals[..., None]
        return attended.view(len(entries), len(questions), -1)

    def attention(self, question: Tensor) -> Tensor:
        """One question's attention weights: [rows, slots, heads]."""
        weights = self._weights(question[None])[self.entries, 0]
        return weights / weights.sum(1, keepdim=True)

    def _weights(self, questions: Tensor) -> Tensor:
        """Attention before it is normalised: [entries + 1, questions, heads]."""
        keys = self.keys_values[:, 0]
        scores = torch.einsum("ehw,qhw->eqh", keys, self.last.queries(questions)).float()
        scores = (scores - scores[:1].detach()) * keys.shape[-1] ** -0.5  # against the start token
        return F.pad(scores.clamp(-SCORE_RANGE, SCORE_RANGE).exp(), (0,) * 5 + (1,))

    @staticmethod
    def _own_entries(tokens: Tensor) -> Tensor:
        return torch.arange(tokens.numel(), device=tokens.device).view(tokens.shape)
