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
    """Node `c` is the root of column `c`, and a node's children are numbered consecutively."""

    def __init__(self, phrases: Phrases, device: torch.device) -> None:
        self.phrases, self.device = phrases, device
        self.longest_row = int(longest(phrases).sum())
        self._starts = phrases.lengths.cumsum() - phrases.lengths
        self._paths, parents = _grow(phrases, self._starts)
        size, owners = len(parents), np.repeat(np.arange(len(self._starts)), phrases.lengths)
        tokens, phrase = np.empty(size, int), np.empty(size, int)
        tokens[self._paths], phrase[self._paths] = phrases.tokens, owners
        self.columns = phrases.columns[phrase]
        self.choices = np.bincount(parents[parents >= 0], minlength=size)

        self.tokens = self.tensor(tokens)
        # The only phrase through a node, or -1.
        self.only_phrase = self.tensor(np.where(np.bincount(self._paths) == 1, phrase, -1))
        self.first_child = self.tensor(np.searchsorted(parents, np.arange(size)))
        self.child_count = self.tensor(self.choices)

    def totals(self, amounts: np.ndarray) -> np.ndarray:
        """For each node, the sum over the phrases that pass through it."""
        return np.bincount(self._paths, np.repeat(amounts, self.phrases.lengths))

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
