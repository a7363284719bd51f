"""Free text from a pretrained model, which continues a list of real texts. Nothing is tuned."""

from collections import Counter
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from transformers import Cache

from lito_icl.backend import Answer, Job
from lito_icl.backend.devices import pick_device
from lito_icl.backend.pretrained import load_pretrained
from lito_icl.backend.writing import Cells, Corpus
from lito_icl.progress import progress_bar
from local_backend.settings import LocalSettings

BATCH = 16  # texts that share their examples
EXAMPLES, MOST_TOKENS = 10, 1024  # in a prompt and its text; the examples get half of the tokens
TEMPERATURE, TOP_K = 0.9, 50
TAGGER_TEXTS, TAGGER_PENALTY = 40, 0.01  # real texts of each label, and scikit-learn's C


class LocalWriter:
    def __init__(self, settings: LocalSettings, corpus: Corpus, job: Job) -> None:
        self._corpus, self._job, self._device = corpus, job, pick_device(settings.device)
        network, self._tokenizer = load_pretrained(settings.model, progress=job.progress)
        self._network = network.to(self._device).eval()
        context = getattr(network.config.get_text_config(), "max_position_embeddings", MOST_TOKENS)
        self._quarter = min(context, MOST_TOKENS) // 4

    @torch.inference_mode()
    def write(self, briefs: pd.DataFrame, seed: int) -> Answer:
        rng, texts = np.random.default_rng(seed), dict[int, str]()
        with progress_bar("Writing", len(briefs), "text", self._job.progress) as bar:
            for label, own in briefs.groupby("label", sort=False):
                for start in range(0, len(own), BATCH):
                    batch = own.iloc[start : start + BATCH]
                    pairs = zip(batch["cells"], batch["labels"], strict=True)
                    leads = [self._tokens(self._lead(*pair))[-self._quarter :] for pair in pairs]
                    most = min(4 * int(own["words"].max()) + 8, self._quarter)
                    ended = self._continue(self._examples(label, rng), leads, most, rng)
                    texts |= {batch.index[row]: text for row, text in sorted(ended.items())}
                    bar.update(len(batch))
        rows = pd.DataFrame({"text": pd.Series(texts, dtype=object)})
        lost = Counter({"cut short": len(briefs) - len(rows), "left blank": sum(rows.text == "")})
        return Answer(rows[rows["text"] != ""], +lost)

    def tag(self, drafts: pd.DataFrame, seed: int) -> Answer:
        """Each text gets the one label that a linear head on the model's states finds likeliest."""
        states = self._states(drafts["cells"].tolist(), drafts["text"].tolist())
        tags = self._head.predict(states)[:, None] == np.arange(len(self._corpus.names))
        return Answer(pd.DataFrame(tags, drafts.index))

    @cached_property
    def _head(self) -> Pipeline:
        corpus, rng = self._corpus, np.random.default_rng(self._job.seed)
        own = [rng.permutation(np.flatnonzero(has))[:TAGGER_TEXTS] for has in corpus.labels.T]
        rows, labels = np.concatenate(own), np.repeat(range(len(own)), list(map(len, own)))
        states = self._states([corpus.cells[i] for i in rows], [corpus.texts[i] for i in rows])
        linear = LogisticRegression(C=TAGGER_PENALTY, class_weight="balanced", max_iter=1000)
        return make_pipeline(StandardScaler(), linear).fit(states, labels)

    @torch.inference_mode()
    def _states(self, cells: list[Cells], texts: list[str]) -> np.ndarray:
        """The mean over each row's tokens, from the middle of the network."""
        lines = (f"{self._lead(row)} {text}" for row, text in zip(cells, texts, strict=True))
        rows = [self._tokens("\n") + self._tokens(line)[-2 * self._quarter :] for line in lines]
        order, means = np.argsort([len(row) for row in rows]), []
        for start in range(0, len(rows), BATCH):
            ids, mask = self._padded([rows[i] for i in order[start : start + BATCH]], "right")
            layers = self._network.base_model(ids, attention_mask=mask, output_hidden_states=True)
            # The first token's state is huge whatever the text.
            states, mask = layers.hidden_states[len(layers.hidden_states) // 2][:, 1:], mask[:, 1:]
            means.append((states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True))
        return torch.cat(means).cpu().numpy()[np.argsort(order)]

    def _examples(self, label: int, rng: np.random.Generator) -> list[int]:
        corpus, tokens = self._corpus, self._tokens("\n")
        for row in rng.permutation(corpus.members(label))[:EXAMPLES]:
            lead = self._lead(corpus.cells[row], tuple(np.flatnonzero(corpus.labels[row])))
            tokens += self._tokens(f"{lead} {' '.join(corpus.texts[row].split())}\n")
        return tokens[-2 * self._quarter :]

    def _continue(
        self, shared: list[int], leads: list[list[int]], most: int, rng: np.random.Generator
    ) -> dict[int, str]:
        """The rest of each lead's line, if it ends in time. The shared tokens are read once."""
        network, tokenizer = self._network, self._tokenizer
        output = network.base_model(self._padded([shared])[0], use_cache=True)
        # Models take their cache under the name they return it by, which differs among them.
        name, cache = next(part for part in output.items() if isinstance(part[1], Cache))
        cache.batch_repeat_interleave(len(leads))
        ids, mask = self._padded(leads)
        mask = torch.cat([mask.new_ones(len(leads), len(shared)), mask], dim=1)
        open_rows: dict[int, list[int]] = {row: [] for row in range(len(leads))}
        ended = {}
        for _ in range(most):
            positions = (mask.cumsum(dim=1) - 1)[:, -ids.shape[1] :]
            inputs = {"attention_mask": mask, "position_ids": positions, name: cache}
            scores, choices = network(ids, **inputs).logits[:, -1].topk(TOP_K)
            noisy = scores.cpu().numpy() / TEMPERATURE + rng.gumbel(size=scores.shape)
            drawn = choices[range(len(choices)), noisy.argmax(axis=1).tolist()]
            for (row, tokens), token in zip(open_rows.items(), drawn.tolist(), strict=True):
                tokens.append(token)
                if token in tokenizer.all_special_ids or "\n" in tokenizer.decode(token):
                    line = tokenizer.decode(tokens, skip_special_tokens=True)
                    ended[row] = line.partition("\n")[0].strip()
            going = [i for i, row in enumerate(open_rows) if row not in ended]
            if not (open_rows := {r: tokens for r, tokens in open_rows.items() if r not in ended}):
                break
            if len(going) < len(drawn):
                cache.batch_select_indices(torch.tensor(going, device=self._device))
            ids, mask = drawn[going, None], torch.cat([mask[going], mask[going, -1:]], dim=1)
        return ended

    def _lead(self, cells: Cells, labels: tuple[int, ...] | None = None) -> str:
        corpus = self._corpus
        known = [f"{c} is {cell}" for c, cell in zip(corpus.columns, cells, strict=True) if cell]
        if labels is not None:
            known.append(f"{corpus.label_name} is {' and '.join(corpus.names[i] for i in labels)}")
        return " ".join(", ".join([*known, f"{corpus.name}:"]).split())

    def _tokens(self, text: str) -> list[int]:
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        return self._tokenizer.encode(text, **options)

    def _padded(
        self, rows: list[list[int]], side: str = "left"
    ) -> tuple[torch.Tensor, torch.Tensor]:
        tensors = [torch.tensor(row, device=self._device) for row in rows]
        ids = torch.nn.utils.rnn.pad_sequence(tensors, True, -1, side)
        return ids.clamp(min=0), (ids >= 0).long()
