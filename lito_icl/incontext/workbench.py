"""Looking at prompts, trying them and comparing them, one table at a time."""

import secrets
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from sklearn.base import clone

from lito_icl.backend import Job
from lito_icl.backend.budget import one_budget
from lito_icl.backend.writing import corpora
from lito_icl.incontext.backend import OpenAIBackend
from lito_icl.incontext.conversation import Exchange
from lito_icl.incontext.display import Rendered, Trial
from lito_icl.incontext.estimate import sample_question
from lito_icl.incontext.messages import TASKS, TEXT_TASKS, Prompt, Question
from lito_icl.incontext.model import ChatModel
from lito_icl.incontext.settings import Overrides
from lito_icl.incontext.teacher import as_effects
from lito_icl.incontext.text.workbench import TextWorkbench
from lito_icl.table import Table, Validator, learn_table
from lito_icl.table.features import feature_encoder
from lito_icl.table.inputs import as_frames
from lito_icl.table.schema import find_name

HELD_OUT = 25  # the most real rows of a class that `compare` keeps out of the prompts


class Workbench:
    """Render, send and compare the prompts for a table.

    Templates and the backend's settings are read anew at every call, so edit them and rerun.

    Parameters
    ----------
    X, y
        The table and its classes, in any form that `LITO` takes.
    backend : OpenAIBackend, default=None
        None is ``OpenAIBackend()``.
    kinds, formulas : dict, default=None
        As for `LITO`.
    step : int, default=None
        The cells blanked in a row to impute. None is a quarter of them.
    random_state : int, default=0
        Chooses the examples and the draw.

    Notes
    -----
    A template can use these variables.

    - `persona`, `description`, `label_description`: your text, or None.
    - `columns`: each one's `name`, `domain` in words, `precision` and `description`.
    - `derived`: the computed columns, each with its `formula` and `description`.
    - `label`, `header`, `features`: the label's name; the CSV header with it last, and without.
    - `classes`: each one's `name`, `description`, `share` and `summaries`; its `examples` as lines
      of CSV, and the same without the label as `rows`.
    - `shots`: the same examples as lists of cells, with the classes alternating.
    - `relations`, `bounds`: the table's relations and your limits, each in a few words.
    - `target`, `largest`: the class asked about, where there is one, and the largest class.
    - `focus`: the part of the class that this batch is to come from, or None.
    - `n`, `rows`: how many rows are asked for or about; each one's `id` and `cells`, with "?"
      for a blank.
    - `id_name`, `missing`: the name of the id column; how a missing value is written.
    - `json`: whether the reply is to be JSON.
    - `end_of_prefix`: prints nothing, and marks where the part that requests share ends.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        backend: OpenAIBackend | None = None,
        *,
        kinds: Mapping[Any, str] | None = None,
        formulas: Mapping[Any, str | None] | None = None,
        step: int | None = None,
        random_state: int = 0,
    ) -> None:
        frame, labels, containers = as_frames(X, y)
        self._native = containers.X_native
        self.table = learn_table(frame, labels, kinds, formulas)
        self.backend = OpenAIBackend() if backend is None else backend
        self.step, self.random_state = step, random_state

    def render(
        self,
        task: str = "generate",
        label: Any = None,
        n: int | None = None,
        templates: Overrides = None,
    ) -> Rendered:
        """The prompt that `send` would send. Needs no key and no network.

        Parameters
        ----------
        task : {"generate", "impute", "authenticate", "importance", "effects", "lesson", \
                "write", "tag"}
            "effects" and "lesson" are a teacher's: the columns' effects, and its rows. The last
            two write and authenticate a column of free text.
        label : default=None
            The class to draft. None is the smallest.
        n : int, default=None
            The most rows to ask for or about. None is as many as a request holds.
        templates : default=None
            In place of the backend's own.
        """
        if task in TEXT_TASKS:
            return self._texts(task).render(task, label, n, templates)
        model, _, prompt = self._plan(task, label, n, templates)
        return Rendered.of(prompt, model.planner.context)

    def send(
        self,
        task: str = "generate",
        label: Any = None,
        n: int | None = None,
        templates: Overrides = None,
        fresh: bool = False,
    ) -> Trial:
        """Send the prompt that `render` shows. `fresh` pays for a new draw, not a cached one."""
        if task in TEXT_TASKS:
            return self._texts(task).send(task, label, n, templates, fresh)
        model, question, prompt = self._plan(task, label, n, templates)
        if task == "authenticate" and not len(model.shareable):
            raise ValueError("With max_real_rows=0 there is no real row to ask about.")
        if fresh:
            prompt = replace(prompt, seed=secrets.randbits(31))
        exchanges = model.converse([prompt], np.random.default_rng(self.random_state))
        invalid: list[tuple[str, str]] = []
        schema, answers = model.table.schema, model.frame(question, exchanges)
        if task == "importance":
            scores = answers.sum().sort_values(ascending=False, kind="stable")
            rows = pd.DataFrame({"column": scores.index[scores > 0]})
        elif task == "effects":
            effects = as_effects(answers, schema.names, self._position(label))
            rows = pd.DataFrame([e.describe(schema) for e in effects], columns=["column", "said"])
        elif task == "authenticate":
            rows = pd.DataFrame(index=answers.index).assign(
                truth=schema.label.decode(self.table.labels[answers.index].astype(float)).array,
                verdict=schema.label.decode(answers.to_numpy().argmax(axis=1).astype(float)).array,
                confidence=answers.max(axis="columns"),
            )
        else:
            valid, invalid = self._validate(exchanges, model.table)
            labels = np.full(len(valid), self._position(label))
            rows = schema.decode(valid, labels=labels)
            rows = self._native.restore(rows) if self._native else rows
        return Trial.of(exchanges, model, rows, invalid)

    @one_budget()
    def compare(
        self,
        variants: Mapping[str, Overrides | OpenAIBackend],
        task: str = "generate",
        label: Any = None,
        n: int = 50,
        fresh: bool = False,
    ) -> pd.DataFrame:
        """Draft `n` rows with each variant, authenticate them, and score the variant.

        A variant is a value for `templates` (None for the backend's own) or a whole backend.
        `task` is "generate" or "impute". The result has a row for each variant:

        - valid: the share of drafts that are well formed, possible and not copies;
        - accepted: the share of valid drafts that the variant itself authenticates;
        - variety: the mean distance between valid drafts, over that between real rows;
        - accuracy: its balanced accuracy on real rows that are kept out of the prompts (a third
          of each class, 25 at most), where no answer counts as wrong;
        - tokens and tokens_per_accepted: for drafting and authenticating, cached or not;
        - cached: whether every reply came from the cache.
        """
        find_name(task, TASKS[:2], "task")
        position = self._position(label)
        seed = secrets.randbits(31) if fresh else self.random_state
        scores = {
            name: self._score(self._backend(variant), task, position, _checked(n), seed)
            for name, variant in variants.items()
        }
        return pd.DataFrame.from_dict(scores, orient="index")

    def _score(
        self, backend: OpenAIBackend, task: str, label: int, n: int, seed: int
    ) -> dict[str, Any]:
        table, held = self.table, self._held_out(backend.max_real_rows)
        if backend.max_real_rows:  # the rows held out are sent too
            backend = clone(backend).set_params(max_real_rows=backend.max_real_rows - len(held))
        cells = table.cells.drop(index=held).reset_index(drop=True)
        shown = Table(table.schema, cells, np.delete(table.labels, held))
        model = backend.prepare(shown, self._job(backend, task, label, n))
        question = sample_question(model, task, label, n, self.random_state)
        drafting = model.ask(question, seed)
        valid, _ = self._validate(drafting, table)
        checking, predicted = _predict(model, valid, seed)
        testing, guesses = _predict(model, table.cells.iloc[held], seed)
        truth = table.labels[held]
        accepted = int((predicted == label).sum())
        tokens = sum(e.reply.prompt_tokens + e.reply.completion_tokens for e in drafting + checking)
        written = sum(len(e.parsed.lines) + len(e.parsed.rejected) for e in drafting)
        return {
            "valid": len(valid) / max(len(question), written),
            "accepted": accepted / len(valid) if len(valid) else np.nan,
            "variety": self._spread(valid) / self._spread(table.cells[table.labels == label]),
            "accuracy": pd.Series(guesses == truth).groupby(truth).mean().mean(),
            "tokens": tokens,
            "tokens_per_accepted": tokens / accepted if accepted else np.nan,
            "cached": all(e.reply.cached for e in drafting + checking + testing),
        }

    def _plan(
        self, task: str, label: Any, n: int | None, templates: Overrides
    ) -> tuple[ChatModel, Question, Prompt]:
        task, position = (
            find_name(task, (*TASKS, "lesson", *TEXT_TASKS), "task"),
            self._position(label),
        )
        if task in ("effects", "lesson"):
            job = Job({position: 1}, self.random_state, authenticates=False, teaches=True)
            teacher = self._backend(templates).teacher(self.table.in_features(), job)
            task = "generate" if task == "lesson" else task
            return self._first(teacher.models[task], teacher.question(task, position))
        n = _checked(self.backend.rows_per_request if n is None else n)
        backend = self._backend(templates)
        model = backend.prepare(self.table, self._job(backend, task, position, n))
        n = min(n, model.planner.rows_per_request(task))
        return self._first(model, sample_question(model, task, position, n, self.random_state))

    def _first(self, model: ChatModel, question: Question) -> tuple[ChatModel, Question, Prompt]:
        prompts = model.planner.plan(question, np.random.default_rng(self.random_state))
        return model, question, next(prompts)

    def _texts(self, task: str) -> TextWorkbench:
        """For the last text column, whose rows hold all the others."""
        if not (found := corpora(self.table)):
            raise ValueError(f"The task {task!r} needs a column of kind 'text'.")
        return TextWorkbench(found[-1], self.backend, Job({}, self.random_state))

    def _backend(self, variant: Overrides | OpenAIBackend) -> OpenAIBackend:
        if isinstance(variant, OpenAIBackend):
            return variant
        return (
            self.backend if variant is None else clone(self.backend).set_params(templates=variant)
        )

    def _job(self, backend: OpenAIBackend, task: str, label: int, n: int) -> Job:
        if not self.table.schema.columns:
            raise ValueError(f"This table has only text, so its tasks are {TEXT_TASKS}.")
        step = self.step or -(-len(self.table.schema.columns) // 4)
        # Real rows are asked about in every task but the first, as when they are converted.
        imputes = task != "generate" and (task == "impute" or backend.max_real_rows != 0)
        return Job({label: n}, self.random_state, imputes=imputes, step=step)

    def _position(self, label: Any) -> int:
        if label is None:
            return int(self.table.class_counts.argmin())
        texts = self.table.schema.label.texts
        return texts.index(find_name(label, texts, "label"))

    def _held_out(self, cap: int | None) -> np.ndarray:
        counts, labels = self.table.class_counts, self.table.labels
        most = HELD_OUT if cap is None else min(HELD_OUT, cap // 4 // len(counts))
        order = np.random.default_rng(self.random_state).permutation(len(labels))
        rank = pd.Series(order).groupby(labels[order]).cumcount().to_numpy()
        return order[rank < np.minimum(most, counts // 3)[labels[order]]]

    def _validate(
        self, exchanges: list[Exchange], table: Table
    ) -> tuple[pd.DataFrame, list[tuple[str, str]]]:
        """Row by row, to learn each one's reason."""
        schema, validator = table.schema, Validator(table)
        rng = np.random.default_rng(self.random_state)
        valid: list[np.ndarray] = []
        rejected = []
        for prompt, _, parsed in exchanges:
            for row, line in parsed.lines.items():
                free = prompt.question.mask[[row]] if prompt.question.task == "impute" else None
                cells, reasons, _ = validator.check(schema.cells(line.values[None]), rng, free)
                reasons = reasons or validator.admit(cells, 1)[1]
                rejected += [(line.text, reason) for reason in reasons]
                valid += [] if reasons else list(cells.to_numpy())
        return schema.cells(np.reshape(valid, (-1, len(schema.columns)))), rejected

    def _spread(self, cells: pd.DataFrame) -> float:
        if len(cells) < 2:
            return np.nan
        encoder = feature_encoder(self.table.schema).fit(self.table.cells)
        return float(pdist(encoder.transform(cells.head(1000))).mean()) or np.nan


def _predict(model: ChatModel, rows: pd.DataFrame, seed: int) -> tuple[list[Exchange], np.ndarray]:
    """The class that each row is given, or -1 for a tie or no answer."""
    question = Question.about("authenticate", rows)
    exchanges = model.ask(question, seed)
    probabilities = model.frame(question, exchanges).reindex(rows.index).to_numpy()
    ranked = np.sort(probabilities, axis=1)
    return exchanges, np.where(ranked[:, -1] > ranked[:, -2], probabilities.argmax(axis=1), -1)


def _checked(n: int) -> int:
    if not isinstance(n, int | np.integer) or not 1 <= n <= 10_000:
        raise ValueError(f"n must be a number of rows from 1 to 10,000, not {n!r}.")
    return int(n)
