"""Generation and self-authentication of free text, for tables and label matrices alike."""

import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

from lito_icl.backend import Answer, Job, Paid
from lito_icl.backend.budget import one_budget
from lito_icl.backend.writing import Corpus, Writer, Writing
from lito_icl.sampling.drafter import NOT_AUTHENTICATED
from lito_icl.sampling.report import Report

NEAR_REAL, NEAR_NEW = "nearly copies a real text", "nearly copies a new text"
NEAR = 0.8  # the cosine between two texts' sets of four characters in a row
COMPARED_AT_ONCE = 256
NOT_WORD = re.compile(r"[\W_]+")


@dataclass(frozen=True)
class Commission:
    """A job of writing, and who is to do it. `authenticate` is True, False or another backend."""

    corpus: Corpus
    job: Job
    backend: Writing
    authenticate: bool | Writing

    def estimate(self) -> list[Any]:
        return [b.estimate(self.corpus, job) for b, job in self._jobs() if isinstance(b, Paid)]

    @one_budget()
    def author(self, kept: list[str]) -> "Author":
        writers = [backend.writer(self.corpus, job) for backend, job in self._jobs()]
        return Author(self.corpus, writers[0], writers[-1] if self.authenticate else None, kept)

    def _jobs(self) -> list[tuple[Writing, Job]]:
        job = replace(self.job, generates=True, authenticates=True)
        jobs = [(self.backend, replace(job, authenticates=self.authenticate is True))]
        if isinstance(self.authenticate, Writing):
            jobs.append((self.authenticate, replace(job, generates=False)))
        return jobs


class Author:
    """Has texts written, tags them blind and keeps the new ones that carry their label."""

    def __init__(
        self, corpus: Corpus, writer: Writer, tagger: Writer | None, kept: list[str]
    ) -> None:
        self.corpus, self._writer, self._tagger = corpus, writer, tagger
        self._real, self._kept = shingles(corpus.texts), kept  # to which it adds

    def draft(self, briefs: pd.DataFrame, rng: np.random.Generator, report: Report) -> pd.DataFrame:
        """The briefs that got a `text`, the `tags` that it got, and why it is `rejected`, if so.

        A brief of no words gets the empty text.
        """
        blank = briefs["words"] == 0
        texts = _ask(self._writer.write, briefs[~blank], rng, report)["text"]
        drafts = briefs[blank | briefs.index.isin(texts.index)].assign(text="", rejected="")
        drafts.loc[texts.index, ["text", "rejected"]] = np.c_[texts, self._copies(texts)]
        drafts["tags"] = drafts["labels"]
        if self._tagger is not None:
            new = drafts[drafts["rejected"] == ""]
            answers = _ask(self._tagger.tag, new[["text", "cells"]], rng, report)
            drafts = drafts.drop(new.index.difference(answers.index))
            for row, tags in zip(answers.index, answers.to_numpy(bool), strict=True):
                drafts.at[row, "tags"] = tuple(np.flatnonzero(tags).tolist())
                if not tags[drafts["label"][row]]:
                    drafts.loc[row, "rejected"] = NOT_AUTHENTICATED
        passed = drafts["rejected"] == ""
        self._kept += filter(None, drafts["text"][passed])
        report.rejected += Counter(drafts["rejected"][~passed])
        return drafts

    def _copies(self, texts: pd.Series) -> np.ndarray:
        new, earlier = shingles(texts.tolist()), shingles(self._kept)
        reasons = np.full(len(texts), "", object)
        for row, other in near_pairs(new, new):
            if other < row and not reasons[other]:
                reasons[row] = NEAR_NEW
        reasons[near_pairs(new, earlier)[:, 0]] = NEAR_NEW
        reasons[near_pairs(new, self._real)[:, 0]] = NEAR_REAL
        return reasons


def shingles(texts: Sequence[str]) -> sparse.csr_matrix:
    """Unit vectors that ignore case and punctuation, unless a text is nothing else."""
    plain = [f"  {NOT_WORD.sub(' ', text.casefold()).strip() or text}  " for text in texts]
    hasher = HashingVectorizer(
        analyzer="char", ngram_range=(4, 4), binary=True, alternate_sign=False, dtype=np.float32
    )
    return hasher.transform([*(f"^{text}$" for text in plain), ""])[:-1]  # it refuses no texts


def near_pairs(these: sparse.csr_matrix, those: sparse.csr_matrix) -> np.ndarray:
    """The positions of each pair of near copies, in the order of `these`."""
    pairs, columns = [np.empty((0, 2), int)], those.T.tocsr()
    for start in range(0, these.shape[0], COMPARED_AT_ONCE):
        rows, others = (these[start : start + COMPARED_AT_ONCE] @ columns >= NEAR).nonzero()
        pairs.append(np.column_stack([start + rows, others]))
    return np.concatenate(pairs)


def _ask(
    method: Callable[[pd.DataFrame, int], Answer],
    rows: pd.DataFrame,
    rng: np.random.Generator,
    report: Report,
) -> pd.DataFrame:
    start, seed = time.perf_counter(), int(rng.integers(2**31))
    answer = method(rows, seed) if len(rows) else Answer(rows[[]].assign(text=""))
    report.model_seconds += time.perf_counter() - start
    report.usage += answer.usage
    answers = answer.to(rows)
    report.count_lost(answer.lost, len(rows) - len(answers))
    return answers
