"""Which real texts may leave the machine, and which of them each prompt shows."""

import math
from itertools import chain, zip_longest

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from lito_icl.backend.writing import Corpus

SETS = 4  # of a label's examples, which requests take in turn
LABELS_SHOWN = 6  # a request to tag shows as many examples as this many labels would get
MOST_COMPARED = 20_000  # texts that are searched for near misses


class TextExamples:
    """Fixed pools of distinct texts: each label's own, and near misses of those to be written."""

    def __init__(
        self, corpus: Corpus, wanted: list[int], per_label: int, cap: int | None, seed: int
    ) -> None:
        order = np.random.default_rng(seed).permutation(len(corpus.texts))
        order = order[~pd.Index(corpus.texts)[order].duplicated() & (corpus.words[order] > 0)]
        self._labels, self._per_label = range(len(corpus.names)), per_label
        own = [order[corpus.labels[order, label]] for label in self._labels]
        sizes = [SETS * per_label if c in wanted else self._share(per_label) for c in self._labels]
        pools = {("own", label): own[label][: sizes[label]] for label in self._labels}
        pools["any", 0] = order[: per_label * len(wanted)]
        for label, near in _near_misses(corpus, order[:MOST_COMPARED], own, wanted).items():
            pools["near", label] = near[: math.ceil(per_label / 2)]
        # Under a cap the pools shrink evenly, and the labels to be written are served first.
        ranked = sorted(pools, key=lambda key: key[0] != "own" or key[1] not in wanted)
        in_turn = chain.from_iterable(zip_longest(*(pools[key] for key in ranked), fillvalue=-1))
        self.shareable = np.array([row for row in dict.fromkeys(in_turn) if row >= 0][:cap], int)
        self._pools = {key: rows[np.isin(rows, self.shareable)] for key, rows in pools.items()}
        self._has = corpus.labels

    def to_write(self, label: int, n: int, turn: int) -> dict[str, np.ndarray]:
        """Up to `n` of the label's texts, half as many near misses, and `n` of any other kind."""
        near = self._pools.get(("near", label), self.shareable[:0])[: n // 2]
        others = self._pools["any", 0]
        others = others[~self._has[others, label] & ~np.isin(others, near)]
        return {
            "examples": np.roll(self._pools["own", label], -turn * n)[:n],
            "near_misses": near,
            "others": np.roll(others, -turn * n)[: n - 1],
        }

    def to_tag(self, n: int) -> dict[str, np.ndarray]:
        """Equally many of each label, so that they do not tell which ones were written."""
        shown = [self._pools["own", label][: self._share(n)] for label in self._labels]
        return {"examples": pd.unique(np.concatenate(shown))}

    def not_shown_to_tag(self) -> np.ndarray:
        return np.setdiff1d(self.shareable, self.to_tag(self._per_label)["examples"])

    def _share(self, n: int) -> int:
        return min(n, math.ceil(LABELS_SHOWN * n / len(self._labels)))


def _near_misses(
    corpus: Corpus, rows: np.ndarray, own: list[np.ndarray], wanted: list[int]
) -> dict[int, np.ndarray]:
    """By label, those of `rows` that lack it, the most like its own texts first."""
    texts = np.array(corpus.texts, object)
    vectoriser = TfidfVectorizer(analyzer="char_wb", ngram_range=(4, 4), sublinear_tf=True)
    vectors, found = vectoriser.fit_transform(texts[rows]), {}
    for label in (label for label in wanted if len(own[label])):
        centre = np.asarray(vectoriser.transform(texts[own[label]]).mean(axis=0)).ravel()
        nearest = rows[np.argsort(-(vectors @ centre).round(9), kind="stable")]
        found[label] = nearest[~corpus.labels[nearest, label]]
    return found
