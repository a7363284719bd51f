"""A linear model of a text's words and their parts.

A few texts seldom teach the network that one word settles a label, and it cannot read emoji.
"""

import re
import warnings
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, logit
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches

# Saved classifiers rest on these settings.
HASHERS = [
    HashingVectorizer(binary=True, norm=None, alternate_sign=False, **terms)
    for terms in (
        {"ngram_range": (1, 2), "token_pattern": r"\w+|[^\w\s]"},
        {"ngram_range": (3, 5), "analyzer": "char_wb"},
    )
]
MOST_TERMS = 2**16
# A search can undo the hashes, so a shipped model must hold no number and no word of a few texts.
DIGIT, FEWEST_TEXTS = re.compile(r"\d"), 5
TEXTS_PER_BATCH = 4096
SUREST = 1 - 1e-7  # above this, float32 gives infinite odds
REGRESSION = {"C": 1.5, "solver": "liblinear", "dual": True, "intercept_scaling": 5}


class WordModel(NamedTuple):
    terms: np.ndarray  # the hashes in use, those of each hasher after the last one's
    slopes: np.ndarray  # [terms, labels]
    intercepts: np.ndarray

    @classmethod
    def fit(cls, texts: Sequence[str], labels: np.ndarray, weighted: bool) -> Self:
        hashed = _hashed(texts)
        counts = hashed.sum(axis=0)
        distinct = hashed[~pd.Index(texts).duplicated()].sum(axis=0)
        size = min(MOST_TERMS, (distinct >= FEWEST_TEXTS).sum())
        terms = np.sort(np.argsort(-distinct, kind="stable")[:size])
        X, present = _features(hashed, terms), hashed[:, terms].T
        slopes = np.zeros((len(terms), labels.shape[1]), np.float32)
        intercepts = logit((labels.sum(axis=0) + 0.5) / (len(labels) + 1))
        if not len(terms):
            return cls(terms, slopes, intercepts)
        # The root of negatives over positives, as in the network's weighted loss.
        weights = np.exp(-intercepts / 2) if weighted else np.ones_like(intercepts)
        for i in np.flatnonzero(labels.any(axis=0) & ~labels.all(axis=0)):
            # Scaled by their log ratio, telling terms escape the penalty (Wang and Manning, 2012).
            within = present @ labels[:, i] + 1
            without = counts[terms] - within + 2
            ratios = np.log(within / within.sum() * without.sum() / without)
            model = LogisticRegression(**REGRESSION, random_state=0)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.fit(X.multiply(ratios), labels[:, i], np.where(labels[:, i], weights[i], 1))
            slopes[:, i], intercepts[i] = model.coef_[0] * ratios, model.intercept_[0]
        return cls(terms, slopes, intercepts)

    def scale_odds(self, factors: np.ndarray) -> None:
        self.intercepts[:] += np.log(factors)

    def blend(self, probabilities: np.ndarray, texts: Sequence[str]) -> np.ndarray:
        """Another model's probabilities for the texts, averaged with this one's as log odds."""
        batches = (_hashed(texts[rows]) for rows in gen_batches(len(texts), TEXTS_PER_BATCH))
        own = np.vstack([_features(hashed, self.terms) @ self.slopes for hashed in batches])
        blended = expit((logit(probabilities.clip(max=SUREST)) + own + self.intercepts) / 2)
        return blended.astype(probabilities.dtype)


def _hashed(texts: Sequence[str]) -> sparse.csr_array:
    texts = [DIGIT.sub("0", text) for text in texts]
    return sparse.csr_array(sparse.hstack([hasher.transform(texts) for hasher in HASHERS]))


def _features(hashed: sparse.csr_array, terms: np.ndarray) -> sparse.csr_array:
    """Each hasher's terms have the same weight in all, though parts far outnumber words."""
    is_part = terms >= HASHERS[0].n_features
    blocks = [hashed[:, own] for own in (terms[~is_part], terms[is_part])]
    return sparse.hstack([normalize(b) if b.shape[1] else b for b in blocks], "csr")
