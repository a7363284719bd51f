"""Every method and classifier on one split of texts, or of rows with a label matrix."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils import get_tags

from lito_icl.classifying.encoder import Encoder
from lito_icl.classifying.folds import Split, inner_folds
from lito_icl.evaluation.classifiers import choose_classifiers
from lito_icl.evaluation.comparison import NONE, REPEATED, THRESHOLD, WEIGHTS, Findings
from lito_icl.evaluation.measures import measure
from lito_icl.evaluation.threshold import tune_weights
from lito_icl.multilabel.inputs import check_targets
from lito_icl.multilabel.measures import minority_labels
from lito_icl.multilabel.validation import tune_thresholds
from lito_icl.sampling.estimators import encodes, seeded
from lito_icl.sampling.report import Report
from lito_icl.table.schema import with_text_names

WEIGHING = {"class_weight": "balanced", "weighted_loss": True}
WORDS_PENALTY = 10  # scikit-learn's C; its default underfits TF-IDF


def text_classifiers(choice: Any) -> dict[str, Any]:
    if not isinstance(choice, str):
        return choose_classifiers(choice, 2)
    if choice not in ("usual", "logistic"):
        raise ValueError(f"On texts and label matrices, classifier cannot be {choice!r}.")
    return {"logistic": LogisticRegression(C=WORDS_PENALTY, max_iter=1000)}


def strata(labels: np.ndarray) -> np.ndarray:
    """Each row's rarest label. Rows that would stand alone join the largest stratum."""
    rarest = np.where(labels, labels.sum(axis=0), np.inf).argmin(axis=1)
    rarest = np.where(labels.any(axis=1), rarest, labels.shape[1])
    sizes = np.bincount(rarest)
    return np.where(sizes[rarest] > 1, rarest, sizes.argmax())


@dataclass(frozen=True)
class TextStudy:
    X: pd.DataFrame
    labels: np.ndarray
    names: np.ndarray
    exclusive: bool
    groups: np.ndarray | None
    kinds: Mapping[Any, str]
    bare: bool  # whether X came as a list of texts, which is how a classifier then wants it
    samplers: dict[str, Any]
    classifiers: dict[str, Any]
    seed: int

    def rows(self, at: np.ndarray) -> tuple[pd.DataFrame, Any]:
        """As a sampler takes them."""
        X, labels = self.X.iloc[at].reset_index(drop=True), self.labels[at]
        if self.exclusive:
            return X, pd.Series(self.names[labels.argmax(axis=1)].tolist())
        return X, pd.DataFrame(labels.astype(int), columns=self.names)

    def run(self, number: int, split: Split) -> Findings:
        train, test = split
        seed, (X, y), labels = self.seed + number, self.rows(train), self.labels[train]
        tested = int(self.labels[test].any(axis=0).sum())
        found = Findings(classes_tested=tested if self.exclusive else 2)

        def score(method: str, classifiers: dict[str, Any], X: pd.DataFrame, Y: np.ndarray) -> None:
            for name, classifier in classifiers.items():
                probabilities, guesses = self._predict(classifier, X, Y, self.X.iloc[test], seed)
                found.scores[method, name] = self._measure(test, guesses, probabilities)
                if method == NONE:
                    guesses = self._tuned(classifier, train, probabilities, seed)
                    found.scores[THRESHOLD, name] = self._measure(test, guesses, probabilities)

        # The baselines first, so that a classifier that cannot run costs no request.
        score(NONE, self.classifiers, X, labels)
        weighted = {name: _weighted(classifier) for name, classifier in self.classifiers.items()}
        if all(classifier is not None for classifier in weighted.values()):
            score(WEIGHTS, weighted, X, labels)
        again = self._repeated(labels)
        score(REPEATED, self.classifiers, X.iloc[again], labels[again])
        for name, template in self.samplers.items():
            sampler = seeded(template, seed)
            if hasattr(sampler, "progress"):
                sampler.progress = False
            X_all, y_all = sampler.fit_resample(X.copy(), y.copy())
            score(name, self.classifiers, X_all, check_targets(y_all, len(X_all))[0])
            if isinstance(report := getattr(sampler, "report_", None), Report):
                found.reports[name] = report
        return found

    @property
    def rare(self) -> np.ndarray:
        """A mask of the minority labels; of all of them, if they are equally common."""
        return minority if (minority := minority_labels(self.labels)).any() else ~minority

    def _repeated(self, labels: np.ndarray) -> np.ndarray:
        """Every row, and more of each rare label's until it is as common as the average one."""
        counts = labels.sum(axis=0)
        level = counts.max() if self.exclusive else int(counts.mean())
        short = np.where(self.exclusive | self.rare, level - counts, 0).clip(0) * (counts > 0)
        again = (np.resize(np.flatnonzero(has), n) for has, n in zip(labels.T, short, strict=True))
        return np.concatenate([np.arange(len(labels)), *again])

    def _predict(
        self, classifier: Any, X: pd.DataFrame, labels: np.ndarray, test: pd.DataFrame, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities for the test rows, and their classes or label matrix."""
        model = seeded(classifier, seed)
        if encodes(model) or get_tags(model).input_tags.string:
            known, asked = (part.iloc[:, 0] if self.bare else part for part in (X, test))
        else:
            known, asked = self._as_numbers(X, labels, test)
            model = model if self.exclusive else OneVsRestClassifier(model)
        model.fit(known, labels.argmax(axis=1) if self.exclusive else labels.astype(int))
        return model.predict_proba(asked), np.asarray(model.predict(asked))

    def _as_numbers(self, X: pd.DataFrame, labels: np.ndarray, test: pd.DataFrame) -> list[Any]:
        """TF-IDF of each text's words, beside the usual encoding of the other columns."""
        both = with_text_names(pd.concat([X, test]))
        unread = {str(n): kind for n, kind in self.kinds.items() if kind in ("text", "ignore")}
        parts = []
        for name in (name for name, kind in unread.items() if kind == "text"):
            texts = both[name].astype(object).fillna("")
            words = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
            parts.append(words.fit(texts.iloc[: len(X)]).transform(texts))
        if len(unread) < X.shape[1]:
            kinds = {**self.kinds, **dict.fromkeys(unread, "ignore")}
            parts.append(Encoder.fit(X, strata(labels), kinds).transform(both))
        matrix = sparse.hstack(parts, "csr") if sparse.issparse(parts[0]) else parts[0]
        return [matrix[: len(X)], matrix[len(X) :]]

    def _tuned(
        self, classifier: Any, train: np.ndarray, probabilities: np.ndarray, seed: int
    ) -> np.ndarray:
        """Guesses by thresholds that inner folds of the training rows set."""
        X, labels = self.X.iloc[train], self.labels[train]
        classes = labels.argmax(axis=1) if self.exclusive else strata(labels)
        truth, held_out = [labels[:0]], [probabilities[:0]]
        for a, b in inner_folds(classes, None if self.groups is None else self.groups[train], seed):
            truth.append(labels[b])
            held_out.append(self._predict(classifier, X.iloc[a], labels[a], X.iloc[b], seed)[0])
        known, scores = np.concatenate(truth), np.concatenate(held_out)
        if self.exclusive:
            factors = tune_weights(labels.sum(axis=0), known.argmax(axis=1), scores)
            return (probabilities * factors).argmax(axis=1)
        return probabilities > (tune_thresholds(known, scores) if known.any() else 0.5)

    def _measure(
        self, test: np.ndarray, guesses: np.ndarray, probabilities: np.ndarray
    ) -> list[float]:
        """In a matrix, each label is scored as two classes, and precision on the rare labels."""
        truth = self.labels[test]
        if self.exclusive:
            largest = int(self.labels.sum(axis=0).argmax())
            return measure(truth.argmax(axis=1), guesses, probabilities, largest)[0]
        tested = truth.any(axis=0) & ~truth.all(axis=0)
        ranked = tested & self.rare if (tested & self.rare).any() else tested
        has, said = truth[:, tested], guesses[:, tested] > 0
        hits, passes = (has & said).sum(axis=0), (~has & ~said).sum(axis=0)
        by_label = [
            2 * hits / (has.sum(axis=0) + said.sum(axis=0)),
            (hits / has.sum(axis=0) + passes / (~has).sum(axis=0)) / 2,
            [
                average_precision_score(truth[:, i], probabilities[:, i])
                for i in ranked.nonzero()[0]
            ],
            (probabilities - truth) ** 2,
        ]
        return [100 * float(np.mean(values)) for values in by_label]


def _weighted(classifier: Any) -> Any:
    """A copy that weighs rare labels up, if it has a setting for that."""
    names = {name: name.rpartition("__")[2] for name in classifier.get_params()}
    settings = {name: WEIGHING[last] for name, last in names.items() if last in WEIGHING}
    return seeded(classifier, 0).set_params(**settings) if settings else None
