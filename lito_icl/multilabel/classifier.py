"""The multi-view text classifier. torch is imported only when it is needed."""

__lazy_modules__ = [
    "lito_icl.backend.devices",
    "lito_icl.multilabel.encoder",
    "lito_icl.multilabel.network",
    "lito_icl.multilabel.training",
]

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import average_precision_score, f1_score
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from lito_icl.backend.devices import pick_device, seeded
from lito_icl.extras import require
from lito_icl.multilabel.encoder import FrozenEncoder, StateStore, Tokens
from lito_icl.multilabel.inputs import (
    check_between,
    check_count,
    check_labels,
    check_same_labels,
    check_targets,
    check_texts,
)
from lito_icl.multilabel.network import MultiViewNetwork
from lito_icl.multilabel.oversampling import MLSMOTE, minority_bags
from lito_icl.multilabel.sampler import MultiLabelSampler
from lito_icl.multilabel.saving import load, save
from lito_icl.multilabel.training import Labelled, Training, embed, predict, resample
from lito_icl.multilabel.validation import tune_thresholds, validation_mask
from lito_icl.multilabel.words import WordModel
from lito_icl.multilabel.writing import TextSampler
from lito_icl.progress import progress_bar
from lito_icl.table.signature import signed_texts

# Prediction stores this many texts' states at a time.
TEXTS_PER_PASS = 512
# Odds rise by this power of a label's growth: less than 1, as written texts are partly told apart.
INFLATION = 0.5


@dataclass(eq=False, repr=False, kw_only=True)
class MultiViewClassifier(ClassifierMixin, BaseEstimator):
    """Text classifier over two views of DistilBERT (Abobor and Josyula, 2024).

    One view is the first token after the last block, which is trained. The other is the mean of
    the frozen block before it, and is what a sampler resamples. One linear head reads both.
    A text may have any number of labels, or exactly one. With any number, a linear model of the
    words has a vote too, if that ranks the held-out texts better.

    Parameters
    ----------
    sampler : "auto", TextSampler, PerLabelSMOTE, MLSMOTE, MLSOL, MLeNN, MLTL or None
        Resamples the training rows. "auto" is MLSMOTE, if a minority label has two such rows.
        TextSampler writes new texts. The others work on embeddings, with `step="row"`.
    weighted_loss : bool, default=False
        Weigh each label's positive rows by the square root of negatives over positives.
        With single labels, give every class the same weight in all.
    model : str or path, default="distilbert/distilbert-base-uncased"
        A DistilBERT on the Hugging Face hub or in a folder.
    epochs : int, default=5
        The most passes over the training rows. Training stops after two without improvement.
    batch_size : int or "auto", default="auto"
        "auto" is 64, or down to 8 where that would leave under 32 updates an epoch.
    learning_rate : float, default=3e-4
        The last block's peak learning rate.
    validation_fraction : float, default=0.15
        The share of each label held out to stop early and to tune thresholds.
    cache_dir : path or None, default=None
        Keep the frozen blocks' output here (3 KB a token), so that later fits and predictions
        skip the texts seen before. The texts can be recovered from it.
    device : str, default="auto"
        A torch device. "auto" takes a GPU when there is one.
    progress : bool, default=True
    random_state : int, RandomState or None, default=0
        Seeds the split, the training and the "auto" sampler. Any other sampler has its own.

    Attributes
    ----------
    labels_ : ndarray
        The label names, or column numbers if `Y` was not a frame. With single labels, the classes.
    thresholds_ : ndarray or None
        Per label, the probability above which `predict` sets it. None with single labels.
    words_ : WordModel or None
        The linear model, if it votes.
    history_ : DataFrame
        Training loss and validation macro average precision per epoch.
    validation_rows_ : ndarray
        The positions of the rows that were held out.
    sampler_ : sampler or None
        The fitted copy of `sampler`. Its positions count the rows that were not held out.
        It is not saved.
    """

    sampler: MultiLabelSampler | TextSampler | Literal["auto"] | None = "auto"
    weighted_loss: bool = False
    model: str | Path = "distilbert/distilbert-base-uncased"
    epochs: int = 5
    batch_size: int | str = "auto"
    learning_rate: float = 3e-4
    validation_fraction: float = 0.15
    cache_dir: str | Path | None = None
    device: str = "auto"
    progress: bool = True
    random_state: Any = 0

    def fit(self, X: Any, Y: Any) -> Self:
        """Train on the texts `X` and their 0/1 label columns `Y`, or one label for each."""
        self._check_settings()
        texts = np.array(check_texts(X), object)
        labels, names, exclusive = check_targets(Y, len(texts))
        encoder = self._load_encoder()
        tokens = np.array(encoder.tokenise(texts.tolist()), dtype=object)
        rng = check_random_state(self.random_state)
        # Texts that a sampler wrote beforehand are trained on, and never held out.
        real, held = ~signed_texts(pd.DataFrame(texts), labels), np.zeros(len(texts), bool)
        groups = pd.factorize(tokens[real])[0]
        held[real] = validation_mask(labels[real], groups, self.validation_fraction, rng)
        if not labels[held].any():
            raise ValueError(
                f"There are too few distinct labelled texts to hold {self.validation_fraction:.0%} "
                "of any label out for validation. Add texts or raise validation_fraction."
            )
        validation = Labelled(tokens[held].tolist(), labels[held])
        training, new = Labelled(tokens[~held].tolist(), labels[~held]), list[str]()
        if isinstance(self.sampler, TextSampler):  # which sees no held-out text
            self.sampler_: Any = clone(self.sampler)
            new, tags = _written(self.sampler_, texts[~held], labels[~held], names, exclusive)
            training = Labelled(training.texts + encoder.tokenise(new), tags)
        with self._open_store(encoder) as store:
            store.add(training.texts + validation.texts, self.progress)
            self._train(store, training, validation, exclusive, seed=rng.randint(2**31 - 1))
            self.thresholds_: Any = None
            self.words_: WordModel | None = None
            if not exclusive:
                # Written texts inflate a label's odds, and its few held-out rows cannot undo that.
                growth = (training.labels.sum(axis=0) + 0.5) / (labels[~held].sum(axis=0) + 0.5)
                words = WordModel.fit([*texts[~held], *new], training.labels, self.weighted_loss)
                for model in (self.network_, words):
                    model.scale_odds(growth**-INFLATION)
                alone = predict(self.network_, store, validation.texts)
                self._tune(labels[held], alone, words, texts[held].tolist())
        self.encoder_, self.labels_, self.validation_rows_ = encoder, names, np.flatnonzero(held)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each label's probability, in shape (texts, labels)."""
        check_is_fitted(self)
        texts = check_texts(X)
        alone = self._in_passes(self.encoder_, texts, partial(predict, self.network_))
        return self.words_.blend(alone, texts) if self.words_ else alone

    def predict(self, X: Any) -> np.ndarray:
        """1 where a label's probability is above its threshold, or else the likeliest class."""
        probabilities = self.predict_proba(X)
        if self.thresholds_ is None:
            return self.labels_[probabilities.argmax(axis=1)]
        return (probabilities > self.thresholds_).astype(int)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Macro F1 over the labels that occur in `y` or are predicted."""
        check_is_fitted(self)
        if self.thresholds_ is None:
            return float(f1_score(y, self.predict(X), average="macro", sample_weight=sample_weight))
        truth = check_labels(y, len(check_texts(X)))
        check_same_labels(y, self.labels_.tolist(), "y")
        pairs = zip(truth.T, self.predict(X).T, strict=True)
        scores = [f1_score(*p, sample_weight=sample_weight, zero_division=np.nan) for p in pairs]
        return float(np.nanmean(scores))

    def embed(self, X: Any) -> np.ndarray:
        """The frozen view of each text, before standardising. Needs no `fit`."""
        texts = check_texts(X)
        encoder = self.encoder_ if hasattr(self, "encoder_") else self._load_encoder()
        return self._in_passes(encoder, texts, embed)

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Save the trained weights and the settings. The frozen blocks are saved by name only."""
        check_is_fitted(self)
        save(self, folder, overwrite)

    @classmethod
    def load(cls, folder: str | Path, **settings: Any) -> Self:
        """Load a saved classifier. Keywords set its parameters, such as `device` or `model`."""
        return load(cls, folder, settings)

    @property
    def classes_(self) -> np.ndarray:
        """The classes, or the label column numbers, as scikit-learn's scorers expect."""
        check_is_fitted(self)
        return self.labels_ if self.thresholds_ is None else np.arange(len(self.labels_))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.classifier_tags.multi_label = True
        tags.target_tags.multi_output = True
        return tags

    def _check_settings(self) -> None:
        if isinstance(self.sampler, MultiLabelSampler | TextSampler):
            self.sampler._check_settings()
        elif self.sampler not in ("auto", None):
            raise ValueError(
                "sampler must be 'auto', None or one of TextSampler(backend), PerLabelSMOTE(), "
                f"MLSMOTE(), MLSOL(), MLeNN() and MLTL(), not {self.sampler!r}."
            )
        check_count("epochs", self.epochs)
        if self.batch_size != "auto":
            check_count("batch_size", self.batch_size)
        check_between("learning_rate", self.learning_rate, 0, 1)
        check_between("validation_fraction", self.validation_fraction, 0.001, 0.5)

    def _sampler_for(self, labels: np.ndarray) -> MultiLabelSampler | None:
        if self.sampler != "auto":
            return self.sampler if isinstance(self.sampler, MultiLabelSampler) else None
        return MLSMOTE(random_state=self.random_state) if minority_bags(labels) else None

    def _load_encoder(self) -> FrozenEncoder:
        require("local", "torch", "transformers")
        return FrozenEncoder(str(self.model), self.progress)

    def _open_store(self, encoder: FrozenEncoder) -> closing[StateStore]:
        return closing(StateStore(encoder, pick_device(self.device), self.cache_dir))

    def _train(
        self, store: StateStore, given: "Labelled", held: "Labelled", exclusive: bool, seed: int
    ) -> None:
        texts, labels = given
        embeddings = embed(store, texts)
        scaler = StandardScaler(copy=False).fit(embeddings)
        sampler = self._sampler_for(labels)
        sampler, rows = resample(sampler, texts, scaler.transform(embeddings), labels)
        odds = rows.labels.sum(axis=0) + 0.5
        if exclusive:
            weights = odds.mean() / odds
        else:
            odds /= (~rows.labels).sum(axis=0) + 0.5
            weights = odds**-0.5
        weights = weights if self.weighted_loss else np.ones_like(odds)
        automatic_size = min(max(len(texts) // 32, 8), 64)
        batch_size = automatic_size if self.batch_size == "auto" else int(self.batch_size)
        with seeded(seed, store.device):
            network = MultiViewNetwork(store.encoder, labels.shape[1], exclusive).to(store.device)
            network.start_from(scaler.mean_, scaler.scale_, np.log(odds * weights))
            history = Training(network, store, rows, held, weights).run(
                self.epochs, batch_size, self.learning_rate, self.progress
            )
        self.network_, self.history_ = network, history
        if not isinstance(self.sampler, TextSampler):
            self.sampler_ = sampler

    def _tune(self, Y: np.ndarray, alone: np.ndarray, words: WordModel, texts: list[str]) -> None:
        """From the held-out texts, and the probabilities that the network gives them alone."""
        blended = words.blend(alone, texts)
        # Pooled over the labels, since a rare one's few held-out texts would decide by chance.
        after, before = (average_precision_score(Y.ravel(), p.ravel()) for p in (blended, alone))
        if after > before:
            self.words_ = words
        self.thresholds_ = tune_thresholds(Y, blended if self.words_ else alone)

    def _in_passes(
        self,
        encoder: FrozenEncoder,
        texts: list[str],
        function: Callable[[StateStore, list[Tokens]], np.ndarray],
    ) -> np.ndarray:
        """One result per text. Sorting by length first keeps padding out of every pass."""
        tokens = encoder.tokenise(texts)
        distinct = sorted(dict.fromkeys(tokens), key=len, reverse=True)
        results: dict[Tokens, np.ndarray] = {}
        with progress_bar("Reading texts", len(distinct), "text", self.progress) as bar:
            for start in range(0, len(distinct), TEXTS_PER_PASS):
                part = distinct[start : start + TEXTS_PER_PASS]
                with self._open_store(encoder) as store:
                    store.add(part)
                    results.update(zip(part, function(store, part), strict=True))
                bar.update(len(part))
        return np.stack([results[text] for text in tokens])


def _written(
    sampler: TextSampler, texts: np.ndarray, labels: np.ndarray, names: np.ndarray, exclusive: bool
) -> tuple[list[str], np.ndarray]:
    """The new texts, and the label matrix of the real and the new ones."""
    targets = names[labels.argmax(axis=1)] if exclusive else pd.DataFrame(labels, columns=names)
    everything, targets = sampler.fit_resample(texts, targets)
    return everything[len(texts) :].tolist(), check_targets(targets, len(everything))[0]
