"""Which token may follow which: a prefix tree over each column's phrases."""

from typing import NamedTuple

import numpy as np
import torch

from local_backend.text.spelling import Phrases, longest


class Rows(NamedTuple):
    """Rows of phrases as the model reads them, padded on the right. All are (rows, tokens)."""

    nodes: np.ndarray
    following: np.ndarray  # the child of each node that its phrase goes on to
    columns: np.ndarray  # -1 for padding

    @property
    def lengths(self) -> np.ndarray:
        return (self.columns >= 0).sum(axis=1)


class Grammar:
    """Node `c` is the root of column `c`, and a node's children are numbered consecutively.

    The model's logits are added to the log `frequencies` of the phrases, if there are any.
    """

    def __init__(
        self, phrases: Phrases, frequencies: np.ndarray | None, device: torch.device
    ) -> None:
        self.phrases, self.device = phrases, device
        self.longest_row = int(longest(phrases).sum())
        self._starts = phrases.lengths.cumsum() - phrases.lengths
        self._paths, parents = _grow(phrases, self._starts)
        size, owners = len(parents), np.repeat(np.arange(len(self._starts)), phrases.lengths)
        self.choices = np.bincount(parents[parents >= 0], minlength=size)
        tokens, settled = np.empty(size, int), np.empty(size, int)
        tokens[self._paths], settled[self._paths] = phrases.tokens, owners
        settled[np.bincount(self._paths) > 1] = -1
        prior = np.zeros(size)
        if frequencies is not None:
            prior = np.log(np.bincount(self._paths, frequencies[owners]).clip(1e-6))

        self.tokens = self.tensor(tokens)
        self.settled = self.tensor(settled)  # the only phrase through a node, or -1
        self.first_child = self.tensor(np.searchsorted(parents, np.arange(size)))
        self.child_count = self.tensor(self.choices)
        self._prior = self.tensor(prior.astype(np.float32))
        self._offsets = self.tensor(np.arange(self.choices.max()))

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        host = torch.from_numpy(np.ascontiguousarray(array))
        return host.to(self.device, non_blocking=self.device.type == "cuda")

    def path(self, phrase: int) -> np.ndarray:
        return self._paths[self._starts[phrase] :][: self.phrases.lengths[phrase]]

    def rows(self, phrases: np.ndarray) -> Rows:
        """Join each row's phrases, skipping those that are -1."""
        sizes = np.where(phrases < 0, 0, self.phrases.lengths[phrases] - 1)
        used = np.arange(sizes.sum(axis=1).max()) < sizes.sum(axis=1, keepdims=True)
        owners = np.repeat(phrases.ravel(), sizes.ravel())
        depths = np.arange(len(owners)) - np.repeat(sizes.cumsum() - sizes.ravel(), sizes.ravel())
        places, columns = np.zeros(used.shape, int), np.full(used.shape, -1)
        places[used], columns[used] = self._starts[owners] + depths, self.phrases.columns[owners]
        return Rows(self._paths[places], self._paths[places + 1], columns)

    def read(self, nodes: np.ndarray) -> torch.Tensor:
        """The model's input for some nodes."""
        return self.tokens[self.tensor(nodes)]

    def log_chances(self, nodes: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        """Of each node's children in turn, and -inf past the last. `logits` is (nodes, tokens)."""
        absent = self._offsets >= self.child_count[nodes, None]
        children = (self.first_child[nodes, None] + self._offsets).masked_fill(absent, 0)
        scores = logits.float().gather(1, self.tokens[children]) + self._prior[children]
        return scores.masked_fill(absent, -torch.inf).log_softmax(dim=1)

    def log_chance(
        self, nodes: np.ndarray, children: np.ndarray, logits: torch.Tensor
    ) -> torch.Tensor:
        """Of one child of each node."""
        parents = self.tensor(nodes)
        offsets = self.tensor(children) - self.first_child[parents]
        return self.log_chances(parents, logits).gather(1, offsets[:, None])[:, 0]


def _grow(phrases: Phrases, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The node of every token of `phrases`, and each node's parent, one depth at a time."""
    paths = np.empty_like(phrases.tokens)
    paths[starts] = phrases.columns
    parents = [np.full(phrases.columns[-1] + 1, -1)]
    size, base = len(parents[0]), phrases.tokens.max() + 1
    for depth in range(1, phrases.lengths.max()):
        places = starts[phrases.lengths > depth] + depth
        edges, nodes = np.unique(
            paths[places - 1] * base + phrases.tokens[places], return_inverse=True
        )
        paths[places] = size + nodes
        parents.append(edges // base)
        size += len(edges)
    return paths, np.concatenate(parents)
