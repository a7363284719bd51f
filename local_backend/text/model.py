"""The fine-tuned model behind `LocalBackend(encoding="text")`."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from scipy.special import softmax

from lito_icl.backend import Arrays, Job
from lito_icl.backend.devices import pick_device
from lito_icl.backend.pretrained import load_pretrained
from lito_icl.table import Table
from lito_icl.table.columns import fingerprints
from local_backend.model import LocalModel
from local_backend.settings import LocalSettings
from local_backend.text.decoding import complete, score_endings
from local_backend.text.grammar import Grammar
from local_backend.text.network import cut_down, export, rebuild
from local_backend.text.predictor import Hints, Predictor, Reader
from local_backend.text.recipes import RECIPES
from local_backend.text.spelling import Phrases, Speller, check_context
from local_backend.text.values import Values
from local_backend.training import train

WEIGHTS = "network."
FIRST, LAST = -1, 2  # places for the label among features, whose places run from 0 to 1
CLASS_RADIUS = 2
MOST_JITTER = 0.1
FEWEST_BYTES_PER_ROW = 1 << 21  # keeps a batch within the 65,535 rows that flash attention takes


class TextModel(LocalModel):
    """A row is a phrase for each feature, one for the label and one that starts it."""

    batch_bytes = 1 << 30

    def __init__(
        self, backend: LocalSettings, table: Table, network: Any, phrases: Phrases
    ) -> None:
        self.table, self.schema, self.recipe = table, table.schema, RECIPES[backend.recipe]
        self.device = pick_device(backend.device)
        self.network = network.to(self.device)
        self.values = _values(table)
        self.label_column = len(self.values)
        self.first_phrase = np.searchsorted(phrases.columns, np.arange(self.label_column + 2))
        self.class_prior = self.recipe.plan.class_prior(table.class_counts)
        self.grammar = Grammar(phrases, self.device)
        hints = None if self.recipe.plain else self._hints()
        self.predictor = Predictor(self.network, self.grammar, hints)
        self.bytes_per_row = max(self._bytes_per_row(kept=4), FEWEST_BYTES_PER_ROW)

    @classmethod
    def fit(cls, backend: LocalSettings, table: Table, job: Job) -> Self:
        pick_device(backend.device)  # refuse before anything loads
        model = cls(backend, table, *_prepare(backend, table, job.progress))
        model._check_abilities(job)
        model._train(backend, job)
        return model

    @classmethod
    def restore(
        cls, backend: LocalSettings, table: Table, settings: dict[str, Any], arrays: Arrays
    ) -> Self:
        weights = {name.removeprefix(WEIGHTS): array for name, array in arrays.items()}
        phrases = Phrases(*(arrays[name] for name in Phrases._fields))
        return cls(backend, table, rebuild(settings["config"], weights), phrases)

    def state(self) -> tuple[dict[str, Any], Arrays]:
        config, weights = export(self.network)
        arrays = {WEIGHTS + name: array for name, array in weights.items()}
        return {"config": config}, arrays | self.grammar.phrases._asdict()

    def fill(
        self, cells: np.ndarray, mask: np.ndarray, label: int, rng: np.random.Generator
    ) -> np.ndarray:
        order = self._order(rng.random(mask.shape) + mask, FIRST)
        phrases = self._phrases(cells, label)
        phrases[:, : self.label_column][mask] = -1
        known = np.take_along_axis(phrases, order, axis=1)
        drawn = complete(self.predictor, known, order, rng)
        np.put_along_axis(phrases, order, drawn, axis=1)
        phrases -= self.first_phrase
        filled = [values.decode(phrases[:, i], rng) for i, values in enumerate(self.values)]
        return np.where(mask, np.column_stack(filled), cells)

    def classify(self, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        order = self._order(rng.random(cells.shape), LAST)[:, :-1]
        known = np.take_along_axis(self._phrases(cells, 0), order, axis=1)
        labels = np.arange(*self.first_phrase[-2:])
        scores = score_endings(self.predictor, known, labels)
        return softmax(scores - np.log(self.class_prior), axis=1)

    def attend(self, cells: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The paper's equation 5, with the label last so that it can attend to every column."""
        order = self._order(rng.random(cells.shape), LAST)
        phrases = self._phrases(cells, self._real_labels(cells))
        rows = self.grammar.rows(np.take_along_axis(phrases, order, axis=1))
        attention = self.predictor.last_attention(rows.nodes)
        of_label = self.grammar.tensor(rows.columns == self.label_column)[:, :, None]
        by_token = ((attention * of_label).sum(dim=1) / of_label.sum(dim=1)).cpu().numpy()
        by_column = np.zeros(phrases.shape)  # padding lands in the last, with the start
        np.add.at(by_column, (np.arange(len(cells))[:, None], rows.columns), by_token)
        return by_column[:, : self.label_column]

    @torch.no_grad()
    def _check_abilities(self, job: Job) -> None:
        """A model that cannot do the job says so now, and not after its training."""
        nodes = np.zeros((1, 1), int)
        Reader(self.predictor).read(nodes)
        if job.ranks:
            self.predictor.last_attention(nodes)

    def _train(self, backend: LocalSettings, job: Job) -> None:
        # Twice a decoded batch's share, which leaves room for the gradients and AdamW's state.
        rows_that_fit = 2 * self._memory() // self._bytes_per_row(kept=20)
        plan = self.recipe.plan_for(backend, len(self.table.labels), rows_that_fit)
        rate = backend.learning_rate or self.recipe.learning_rate
        tokens = self.network.get_input_embeddings().weight
        others = [weight for weight in self.network.parameters() if weight is not tokens]
        groups = [
            {"params": others, "lr": rate, "weight_decay": 0.0},
            {"params": [tokens], "lr": rate * self.recipe.token_rate, "weight_decay": 0.0},
        ]
        train(self.network, groups, self._loss, self.table.labels, plan, job)

    def _loss(self, positions: np.ndarray, rng: np.random.Generator) -> torch.Tensor:
        """Per cell, over the tokens at which the grammar leaves a choice."""
        recipe, grammar, labels = self.recipe, self.grammar, self.table.labels[positions]
        cells = self.table.cells.iloc[positions].to_numpy(copy=True)
        if recipe.jitter:
            spread = np.minimum(recipe.jitter / self.table.class_counts[labels], MOST_JITTER)
            for i, values in enumerate(self.values):
                cells[:, i] = values.jitter(cells[:, i], spread, rng)
        place = rng.random(len(cells))
        if recipe.label_first is not None:
            place = np.where(place < recipe.label_first, FIRST, LAST)
        order = self._order(rng.random(cells.shape), place)
        rows = grammar.rows(np.take_along_axis(self._phrases(cells, labels), order, axis=1))
        row, token = scored = np.nonzero((rows.columns >= 0) & (grammar.choices[rows.nodes] > 1))
        logits = self.predictor.run(rows.nodes[:, : token.max() + 1]).logits
        probabilities = self.predictor.log_probability(
            rows.nodes[scored],
            rows.following[scored],
            logits[grammar.tensor(row), grammar.tensor(token)],
        )
        is_label = rows.columns[scored] == self.label_column
        weights = np.where(is_label, recipe.label_weight * (place[row] != FIRST), 1)
        return -(probabilities * grammar.tensor(weights.astype(np.float32))).sum() / order.size

    def _hints(self) -> Hints:
        # "0" and "1" have nearly the same embedding, so the classes are set apart on a circle.
        angles = np.linspace(0, 2 * np.pi, len(self.class_prior), endpoint=False)
        classes = CLASS_RADIUS * np.c_[np.cos(angles), np.sin(angles)]
        return Hints(
            np.concatenate([*(v.frequencies() for v in self.values), self.class_prior, [1]]),
            np.concatenate([*(v.magnitudes() for v in self.values), classes, [[0, 0]]]),
        )

    def _phrases(self, cells: np.ndarray, labels: np.ndarray | int) -> np.ndarray:
        """For each row, the phrases of its features, its label and its start."""
        values = np.zeros((len(cells), len(self.first_phrase)), int)
        values[:, self.label_column] = labels
        for i, column in enumerate(self.values):
            values[:, i] = column.encode(cells[:, i])
        return values + self.first_phrase

    def _order(self, features: np.ndarray, label: np.ndarray | float) -> np.ndarray:
        """Each row's columns: the start, then the features and the label sorted by these keys."""
        keys = np.full((len(features), len(self.first_phrase)), -np.inf)
        keys[:, : self.label_column], keys[:, self.label_column] = features, label
        return keys.argsort(axis=1)

    def _real_labels(self, cells: np.ndarray) -> np.ndarray:
        """A row that the table lacks counts as one of its largest class."""
        largest = self.table.class_counts.argmax()
        return np.array([self._label_of.get(row, largest) for row in fingerprints(cells)])

    @cached_property
    def _label_of(self) -> dict[int, int]:
        return dict(zip(fingerprints(self.table.cells), self.table.labels, strict=True))

    def _bytes_per_row(self, kept: int) -> int:
        """Roughly, if each block keeps `kept` hidden states for a token."""
        config, tokens = self.network.config.get_text_config(), self.grammar.longest_row
        block = kept * config.hidden_size + getattr(config, "num_attention_heads", 0) * tokens
        passing = 16 * config.hidden_size + 4 * config.vocab_size
        return 4 * tokens * (config.num_hidden_layers * block + passing)


def _values(table: Table) -> list[Values]:
    return [Values(c, table.cells[c.name].to_numpy()) for c in table.schema.columns]


def _prepare(backend: LocalSettings, table: Table, progress: bool) -> tuple[Any, Phrases]:
    """The pretrained network over the table's tokens, and the table's phrases."""
    pretrained, tokenizer = load_pretrained(backend.model, progress=progress)
    plain, schema = RECIPES[backend.recipe].plain, table.schema
    speller, columns = Speller(tokenizer, not plain), [*schema.columns, schema.label]
    context = getattr(pretrained.config.get_text_config(), "max_position_embeddings", None)
    # One row gives away a table that is far too wide, before all its values are spelled.
    first_row = np.append(table.cells.iloc[0], table.labels[0])[:, None]
    check_context(speller.spell(columns, list(first_row)), schema.names, context)
    classes = np.arange(len(schema.label.levels), dtype=float)
    phrases = speller.spell(columns, [*(values.named for values in _values(table)), classes])
    check_context(phrases, schema.names, context)
    return cut_down(pretrained, speller.sources, backend.blocks, plain), phrases
