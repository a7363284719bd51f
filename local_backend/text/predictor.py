"""The language model as it reads a grammar's nodes and chooses among their children."""

import copy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import Cache

from local_backend.text.grammar import Grammar

# Not cuDNN's, which plans anew for every length of sequence.
KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
# Beside hints, pretrained logits start as noise, and each step moves them far.
TOKEN_SCALE, GAUGE_SCALE = 0.25, 0.3


class Hints(NamedTuple):
    """What a model would need thousands of steps to learn about each phrase.

    The choice of a token starts from the frequencies of the phrases that it leads to. Their mean
    magnitudes, times the column's gauge tokens, are added to its embedding and to its logit.
    """

    frequencies: np.ndarray
    magnitudes: np.ndarray  # (phrases, 2)


class Predictor:
    def __init__(self, network: Any, grammar: Grammar, hints: Hints | None) -> None:
        self.network, self.grammar, self._hinted = network, grammar, hints is not None
        self._offsets = grammar.tensor(np.arange(grammar.choices.max()))
        if hints is not None:
            frequencies = hints.frequencies.clip(1e-6)
            mass = grammar.totals(frequencies)
            means = np.column_stack(
                [grammar.totals(frequencies * m) / mass for m in hints.magnitudes.T]
            )
            self._prior = grammar.tensor(np.log(mass, dtype=np.float32))
            self._magnitudes = grammar.tensor(means.astype(np.float32))
            self._gauges = grammar.tensor(grammar.phrases.gauges[grammar.columns])

    def run(self, nodes: Tensor | np.ndarray, use_cache: bool = False, **options: Any) -> Any:
        """The network's output for rows of nodes."""
        nodes = self.grammar.tensor(nodes) if isinstance(nodes, np.ndarray) else nodes
        embed = self.network.get_input_embeddings()
        inputs = embed(self.grammar.tokens[nodes])
        if self._hinted:
            gauges = embed(self._gauges[nodes, :2])
            inputs = inputs + (self._magnitudes[nodes].unsqueeze(-1) * gauges).sum(dim=-2)
        with sdpa_kernel(KERNELS):
            return self.network(inputs_embeds=inputs, use_cache=use_cache, **options)

    def log_probabilities(self, nodes: Tensor, logits: Tensor) -> Tensor:
        """Of each node's children in turn, and -inf past the last. `logits` is (nodes, tokens)."""
        grammar = self.grammar
        absent = self._offsets >= grammar.child_count[nodes, None]
        children = (grammar.first_child[nodes, None] + self._offsets).masked_fill(absent, 0)
        scores = logits.gather(1, grammar.tokens[children])
        if self._hinted:
            slopes = logits.gather(1, self._gauges[nodes, 2:])[:, None]
            trend = (self._magnitudes[children] * slopes).sum(dim=2)
            scores = self._prior[children] + TOKEN_SCALE * scores + GAUGE_SCALE * trend
        return scores.masked_fill(absent, -torch.inf).log_softmax(dim=1)

    def log_probability(self, nodes: np.ndarray, children: np.ndarray, logits: Tensor) -> Tensor:
        """Of one child of each node."""
        parents = self.grammar.tensor(nodes)
        offsets = self.grammar.tensor(children) - self.grammar.first_child[parents]
        return self.log_probabilities(parents, logits).gather(1, offsets[:, None])[:, 0]

    def last_attention(self, nodes: np.ndarray) -> Tensor:
        """The last layer's attention summed over its heads: (rows, from token, to token)."""
        self.network.set_attn_implementation("eager")  # fused kernels never form the weights
        try:
            layers = self.run(nodes, output_attentions=True).get("attentions")
        finally:
            self.network.set_attn_implementation(self.network.get_correct_attn_implementation(None))
        if not layers:
            raise ValueError("This model has no attention to rank columns by. Use order='random'.")
        return layers[-1].float().sum(dim=1)


class Reader:
    """Feeds a batch to the network piece by piece, over a key-value cache."""

    def __init__(self, predictor: Predictor, caches: dict[str, Any] | None = None) -> None:
        self._predictor, self._caches = predictor, caches or {}

    def read(self, nodes: Tensor | np.ndarray) -> Tensor:
        """The logits after each of the nodes."""
        output = self._predictor.run(nodes, True, **self._caches)
        # Models take their cache under the name they return it by, which differs among them.
        self._caches = {name: part for name, part in output.items() if isinstance(part, Cache)}
        if not self._caches:
            raise ValueError("The text encoding needs a causal language model with a cache.")
        return output.logits

    def select(self, rows: Tensor) -> None:
        for cache in self._caches.values():
            cache.reorder_cache(rows)

    def fork(self) -> "Reader":
        return Reader(self._predictor, copy.deepcopy(self._caches))
