"""Training the network on real and synthetic rows, with early stopping on real ones."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from sklearn.base import clone
from torch import Tensor

from lito_icl.backend.devices import autocast
from lito_icl.multilabel.encoder import StateStore, Tokens, similar_length_batches
from lito_icl.multilabel.network import MultiViewNetwork, mean_of_tokens
from lito_icl.multilabel.oversampling import Oversampler
from lito_icl.multilabel.validation import macro_average_precision
from lito_icl.progress import progress_bar

HEAD_LEARNING_RATE = 1e-3
WARM_UP_SHARE = 0.1
PATIENCE = 2
TOKENS_PER_READ = 4096


class Labelled(NamedTuple):
    texts: list[Tokens]
    labels: np.ndarray


@dataclass
class TrainingRows:
    """Rows after resampling. A synthetic one lies `steps` of the way from source to partner."""

    texts: Sequence[Tokens]
    sources: np.ndarray
    partners: np.ndarray
    steps: np.ndarray
    labels: np.ndarray

    def views(self, network: MultiViewNetwork, store: StateStore, batch: np.ndarray) -> Tensor:
        """A synthetic row has no text, so it mixes both views of its parents' texts alike."""
        synthetic = np.flatnonzero(self.partners[batch] >= 0)
        parents = np.concatenate([self.sources[batch], self.partners[batch][synthetic]])
        views = network.views(*store.read([self.texts[parent] for parent in parents]))
        towards = np.arange(len(batch))
        towards[synthetic] = np.arange(len(batch), len(parents))
        steps = torch.as_tensor(self.steps[batch, None]).to(views)
        return views[: len(batch)].lerp(views[towards], steps)


def resample(
    sampler: Any, texts: Sequence[Tokens], embeddings: np.ndarray, labels: np.ndarray
) -> tuple[Any, TrainingRows]:
    """A fitted copy of the sampler, if there is one, and the rows to train on."""
    if sampler is None:
        n = len(labels)
        return None, TrainingRows(texts, np.arange(n), np.full(n, -1), np.zeros(n), labels)
    sampler = clone(sampler)
    if isinstance(sampler, Oversampler):
        # A step per embedding feature would say nothing about how to mix the other view.
        sampler.set_params(step="row")
    labels = sampler.fit_resample(embeddings, labels)[1]
    sources, partners = sampler.provenance_[["source", "partner"]].to_numpy().T
    steps = np.zeros(len(labels))
    if isinstance(sampler, Oversampler):
        steps[partners >= 0] = sampler.steps_[:, 0]
    return sampler, TrainingRows(texts, sources, partners, steps, labels)


@dataclass
class Training:
    """One run. The texts set the updates in an epoch, whatever rows were made of them."""

    network: MultiViewNetwork
    store: StateStore
    rows: TrainingRows
    validation: Labelled
    positive_weights: np.ndarray

    def run(
        self, epochs: int, batch_size: int, learning_rate: float, progress: bool
    ) -> pd.DataFrame:
        """Leave the best epoch's weights, and return the history."""
        updates = math.ceil(len(self.rows.texts) / batch_size)
        groups = [
            {"params": self.network.block.parameters(), "lr": learning_rate},
            {"params": self.network.head.parameters(), "lr": HEAD_LEARNING_RATE},
        ]
        optimiser = torch.optim.AdamW(groups, fused=True)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, _rise_and_fall(epochs * updates))
        batches = _endless_batches(len(self.rows.labels), batch_size)
        losses, scores = [], []
        with progress_bar("Training", epochs * updates, "batch", progress) as bar:
            for epoch in range(epochs):
                self.network.train()
                total = torch.zeros((), device=self.store.device)
                for _ in range(updates):
                    loss = self._loss(next(batches))
                    loss.backward()
                    optimiser.step()
                    optimiser.zero_grad()
                    schedule.step()
                    total += loss.detach()
                    bar.update()
                losses.append(total.item() / updates)
                probabilities = predict(self.network, self.store, self.validation.texts)
                scores.append(macro_average_precision(self.validation.labels, probabilities))
                bar.set_postfix_str(f"validation average precision {scores[-1]:.3f}", refresh=False)
                # A few validation rows are soon ranked perfectly; then the later epoch is better.
                if scores[-1] == max(scores):
                    best_epoch, best_weights = epoch, copy.deepcopy(self.network.state_dict())
                elif epoch - best_epoch >= PATIENCE:
                    break
        self.network.load_state_dict(best_weights)
        return pd.DataFrame(
            {"loss": losses, "validation_average_precision": scores},
            index=pd.RangeIndex(1, len(scores) + 1, name="epoch"),
        )

    def _loss(self, batch: np.ndarray) -> Tensor:
        with autocast(self.store.device):
            logits = self.network(self.rows.views(self.network, self.store, batch)).float()
        targets = torch.as_tensor(self.rows.labels[batch]).to(logits)
        weights = torch.as_tensor(self.positive_weights).to(logits)
        return self.network.loss(logits, targets, weights)


def predict(network: MultiViewNetwork, store: StateStore, texts: Sequence[Tokens]) -> np.ndarray:
    network.to(store.device).eval()
    return _per_text(network.probabilities, store, texts)


def embed(store: StateStore, texts: Sequence[Tokens]) -> np.ndarray:
    return _per_text(mean_of_tokens, store, texts)


@torch.inference_mode()
def _per_text(
    function: Callable[[Tensor, Tensor], Tensor], store: StateStore, texts: Sequence[Tokens]
) -> np.ndarray:
    """Apply a function of states and mask once to each distinct stored text."""
    results: dict[Tokens, np.ndarray] = {}
    for batch in similar_length_batches(list(dict.fromkeys(texts)), TOKENS_PER_READ):
        results.update(zip(batch, function(*store.read(batch)).cpu().numpy(), strict=True))
    return np.stack([results[tokens] for tokens in texts])


def _rise_and_fall(total: int) -> Callable[[int], float]:
    rise = WARM_UP_SHARE * total
    return lambda step: min((step + 1) / rise, (total - step) / (total - rise), 1)


def _endless_batches(n_rows: int, size: int) -> Iterator[np.ndarray]:
    """Shuffled passes over the rows, in batches of nearly equal size."""
    while True:
        yield from np.array_split(torch.randperm(n_rows).numpy(), math.ceil(n_rows / size))
