"""The sampler that writes new texts for rare labels."""

__lazy_modules__ = ["lito_icl.incontext", "lito_icl.incontext.text.workbench"]

import time
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from lito_icl.backend import Job, Usage
from lito_icl.backend.writing import Corpus, Writing
from lito_icl.errors import BackendError, ShortfallError, warn
from lito_icl.incontext import OpenAIBackend
from lito_icl.incontext.text.workbench import TextWorkbench
from lito_icl.multilabel.inputs import check_count, check_targets, check_texts
from lito_icl.multilabel.measures import imbalance_summary, minority_labels
from lito_icl.multilabel.sampler import stack
from lito_icl.sampling.report import Report
from lito_icl.sampling.texts import Author, Commission
from lito_icl.table.native import to_pandas
from lito_icl.table.schema import find_name
from lito_icl.table.signature import signed_order


@dataclass(eq=False, repr=False)
class TextSampler(BaseEstimator):
    """Have a language model write texts for the rare labels, and keep those that it tags so.

    Parameters
    ----------
    backend : OpenAIBackend or LocalBackend(encoding="text")
        The model that writes. An API is sent real texts; `estimate` says how many.
    drafts : int or dict, default=150
        The texts to draft for each minority label, or for each label that the dict names.
        Those that fail are not replaced, so the cost is known beforehand.
    authenticate : bool or backend, default=True
        Who tags the drafts, without knowing what they were written for. A draft is kept if its
        rare label comes back, and it gets the tags as its labels. True is `backend` itself.
    random_state : int, RandomState or None, default=0
    progress : bool, default=True

    Attributes
    ----------
    drafts_ : DataFrame
        Each draft's text, the label it was written for, the labels asked for, the tags that it
        got, and why it was rejected, if it was. A pickle leaves it out.
    provenance_ : DataFrame
        Per output row, whether it is `synthetic`.
    report_ : Report
        Drafts accepted and rejected by reason, time, tokens and cost.
    summary_ : DataFrame
        The imbalance measures before and after.
    """

    backend: Writing
    _: KW_ONLY
    drafts: int | Mapping[Any, int] = 150
    authenticate: bool | Writing = True
    random_state: Any = 0
    progress: bool = True

    def fit_resample(self, X: Any, Y: Any) -> tuple[Any, Any]:
        """The real texts and then the new ones. `Y` has 0/1 columns, or one label for each text.

        Raises `ShortfallError` if the backend stops or no draft is kept.
        """
        start = time.perf_counter()
        commission, names = self._commission(X, Y)
        corpus, job = commission.corpus, commission.job
        rng = np.random.default_rng(job.seed)
        briefs, report = corpus.briefs(job.wanted, rng), Report(asked=sum(job.wanted.values()))
        self.report_ = report
        drafts = briefs.assign(text="", tags=briefs["labels"], rejected="")
        if job.wanted:
            drafts = _draft(commission.author([]), briefs, rng, report)
        else:
            warn("TextSampler found no minority label, so the data is unchanged. See its drafts.")
        report.seconds = time.perf_counter() - start
        kept = drafts[drafts["rejected"] == ""]
        kept = kept.iloc[signed_order(kept[["text"]], np.zeros(len(kept)))]
        report.accepted, self.drafts_ = len(kept), _named(drafts, names)
        if job.wanted and kept.empty:
            raise ShortfallError(
                f"No draft was kept. Try a stronger model.\n{report}", report=report
            )
        if empty := [corpus.names[c] for c in job.wanted if c not in kept["label"].to_numpy()]:
            warn(f"No draft was kept for the labels {empty}. drafts_ has the reasons.")
        labels = np.zeros((len(kept), len(names)), bool)
        for row, tags in zip(labels, kept["tags"], strict=True):
            row[list(tags)] = True
        everything = np.vstack([corpus.labels, labels])
        self.summary_ = imbalance_summary(corpus.labels, everything)
        synthetic = np.arange(len(everything)) >= len(corpus.texts)
        self.provenance_ = pd.DataFrame({"synthetic": synthetic})
        if corpus.exclusive:
            Y = _extended(Y, names[labels.argmax(axis=1)].tolist())
        else:
            Y = stack(Y, np.arange(len(corpus.texts)), labels)
        return _extended(X, kept["text"].tolist()), Y

    def fit(self, X: Any, Y: Any) -> Self:
        """Set the attributes as `fit_resample` does, without returning the texts."""
        self.fit_resample(X, Y)
        return self

    def estimate(self, X: Any, Y: Any) -> list[Any]:
        """What `fit_resample` would send and cost: an `Estimate` for each API backend in use."""
        return self._commission(X, Y)[0].estimate()

    def workbench(self, X: Any, Y: Any) -> "TextWorkbench":
        """To `render` and `send` the prompts "write" and "tag" of an API backend."""
        commission, _ = self._commission(X, Y)
        if not isinstance(self.backend, OpenAIBackend):
            raise ValueError("Only OpenAIBackend uses prompts.")
        return TextWorkbench(commission.corpus, self.backend, commission.job)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle gets shipped, and a rejected draft can be a real text word for word."""
        return {name: v for name, v in super().__getstate__().items() if name != "drafts_"}

    def _check_settings(self) -> None:
        if not isinstance(self.backend, Writing) or isinstance(self.backend, type):
            raise ValueError(
                "backend must be OpenAIBackend(), or LocalBackend(model, encoding='text'), "
                f"not {self.backend!r}."
            )
        if not isinstance(self.authenticate, bool | Writing):
            raise ValueError(
                f"authenticate must be True, False or a backend, not {self.authenticate!r}."
            )
        for n in self.drafts.values() if isinstance(self.drafts, Mapping) else [self.drafts]:
            check_count("drafts", n)

    def _commission(self, X: Any, Y: Any) -> tuple[Commission, np.ndarray]:
        self._check_settings()
        texts = check_texts(X)
        labels, names, exclusive = check_targets(Y, len(texts))
        corpus = Corpus(texts, labels, list(map(str, names)), exclusive, [()] * len(texts))
        if isinstance(self.drafts, Mapping):
            named = {find_name(c, corpus.names, "drafts"): int(n) for c, n in self.drafts.items()}
            wanted = {corpus.names.index(name): n for name, n in named.items()}
        else:
            wanted = dict.fromkeys(np.flatnonzero(minority_labels(labels)).tolist(), self.drafts)
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        job = Job(wanted, int(seed), progress=self.progress)
        return Commission(corpus, job, self.backend, self.authenticate), names


def _draft(
    author: Author, briefs: pd.DataFrame, rng: np.random.Generator, report: Report
) -> pd.DataFrame:
    report.drafted = len(briefs)
    try:
        return author.draft(briefs, rng, report)
    except BackendError as error:
        report.usage += error.usage or Usage()
        raise ShortfallError(f"{error}\n{report}", report=report) from error


def _named(drafts: pd.DataFrame, names: np.ndarray) -> pd.DataFrame:
    sets = {c: [names[list(own)].tolist() for own in drafts[c]] for c in ("labels", "tags")}
    drafts = drafts.assign(label=names[drafts["label"].to_numpy(int)], **sets)
    return drafts[["text", "label", "labels", "tags", "rejected"]].reset_index(drop=True)


def _extended(column: Any, new: list[Any]) -> Any:
    """A column, or a table of one, with more values, in the container that it came in."""
    column, native = to_pandas(column)
    if native:
        return native.restore(_extended(column, new))
    if isinstance(column, pd.DataFrame):
        return _extended(column.iloc[:, 0], new).to_frame().set_axis(column.columns, axis=1)
    if isinstance(column, pd.Series):
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.cat.add_categories(pd.Index(new).difference(column.cat.categories))
        added = pd.Series(new, dtype=column.dtype, name=column.name)
        return pd.concat([column, added], ignore_index=True)
    real = np.asarray(column, object if isinstance(column, list | tuple) else None)
    added = np.array(new, None if real.dtype.kind == "U" and new else real.dtype)
    joined = np.concatenate([real, added.reshape(-1, *real.shape[1:])])
    return joined.tolist() if isinstance(column, list | tuple) else joined
