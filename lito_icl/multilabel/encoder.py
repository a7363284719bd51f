"""The frozen part of DistilBERT, and a store that lets it run once per distinct text."""

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from lito_icl.backend.pretrained import load_pretrained
from lito_icl.errors import warn
from lito_icl.progress import progress_bar

TEXTS_PER_TOKENISER_CALL = 1024
TOKENS_PER_BATCH = {"cpu": 1024, "accelerator": 16384}
SECONDS_TO_WAIT_FOR_OTHER_WRITERS = 600

# A text's token ids as int32 bytes: compact, hashable, and equal for texts the model reads alike.
Tokens = bytes
BYTES_PER_TOKEN = 4


class HeadlessDistilBert:
    @staticmethod
    def from_pretrained(name: str, **options: Any) -> Any:
        """Loaded with its task head, which transformers would otherwise report as left over."""
        config = transformers.AutoConfig.from_pretrained(name, **options)
        if config.model_type != "distilbert":  # it would load too, with random weights
            raise ValueError(f"model must be a DistilBERT, but {name!r} is a {config.model_type}.")
        kind = getattr(transformers, "".join(config.architectures or []), transformers.AutoModel)
        return kind.from_pretrained(name, **options).base_model


class FrozenEncoder:
    """A DistilBERT without its last block, which is set aside for training to copy."""

    def __init__(self, name: str, progress: bool = False) -> None:
        blocks, self.tokeniser = load_pretrained(name, HeadlessDistilBert, progress)
        self.blocks, config = blocks.eval(), blocks.config
        self.last_block = self.blocks.transformer.layer.pop(-1)
        self.name = str(Path(name).resolve()) if Path(name).is_dir() else name
        self.width: int = config.dim
        self.max_tokens: int = config.max_position_embeddings
        digest = hashlib.sha256()
        for weights in self.blocks.parameters():
            digest.update(weights.detach().contiguous().numpy().data)
        self.fingerprint = digest.hexdigest()[:32]

    def tokenise(self, texts: Sequence[str]) -> list[Tokens]:
        tokens, cut = [], 0
        for start in range(0, len(texts), TEXTS_PER_TOKENISER_CALL):
            chunk = list(texts[start : start + TEXTS_PER_TOKENISER_CALL])
            encoded = self.tokeniser(chunk, truncation=True, max_length=self.max_tokens)
            tokens += [np.array(ids, np.int32).tobytes() for ids in encoded["input_ids"]]
            cut += sum(bool(encoding.overflowing) for encoding in encoded.encodings)
        if cut:
            warn(
                f"{cut} of {len(texts)} texts are longer than the {self.max_tokens} tokens the "
                "model can read. It reads only their beginnings."
            )
        return tokens

    @torch.inference_mode()
    def run(self, batch: Sequence[Tokens], device: torch.device) -> list[np.ndarray]:
        """Each text's (tokens, width) states. In float32, so that its batch does not matter."""
        ids, mask = pad([torch.tensor(np.frombuffer(tokens, np.int32)) for tokens in batch])
        states = self.blocks(ids.to(device), mask.to(device)).last_hidden_state.cpu()
        return [text[real].numpy() for text, real in zip(states, mask, strict=True)]


class StateStore:
    """The frozen blocks' output per text, on disk so that memory does not grow with it.

    Without a folder, SQLite uses a private temporary file and deletes it on `close`.
    """

    def __init__(
        self, encoder: FrozenEncoder, device: torch.device, folder: str | Path | None
    ) -> None:
        self.encoder, self.device = encoder, device
        encoder.blocks.to(device)
        path: str | Path = ""
        if folder is not None:
            Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)
            path = Path(folder, f"{encoder.fingerprint}.sqlite")
        self.database = sqlite3.connect(path, timeout=SECONDS_TO_WAIT_FOR_OTHER_WRITERS)
        self.database.execute("PRAGMA page_size = 16384")
        self.database.execute("CREATE TABLE IF NOT EXISTS texts (tokens PRIMARY KEY, states)")

    def add(self, texts: Sequence[Tokens], progress: bool = False) -> None:
        """Run the frozen blocks on the texts that are not stored yet."""
        known = "SELECT 1 FROM texts WHERE tokens = ?"
        new = [t for t in dict.fromkeys(texts) if not self.database.execute(known, [t]).fetchone()]
        budget = TOKENS_PER_BATCH["cpu" if self.device.type == "cpu" else "accelerator"]
        with progress_bar("Reading texts", len(new), "text", progress) as bar:
            for batch in similar_length_batches(new, budget):
                rows = zip(batch, self.encoder.run(batch, self.device), strict=True)
                with self.database:
                    self.database.executemany("INSERT OR IGNORE INTO texts VALUES (?, ?)", rows)
                bar.update(len(batch))

    def read(self, texts: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        """Zero-padded (texts, tokens, width) states and the mask of their real tokens."""
        query = "SELECT states FROM texts WHERE tokens = ?"
        blobs = (self.database.execute(query, [tokens]).fetchone()[0] for tokens in texts)
        flat = (torch.frombuffer(bytearray(blob), dtype=torch.float32) for blob in blobs)
        states, mask = pad([text.view(-1, self.encoder.width) for text in flat])
        return states.to(self.device), mask.to(self.device)

    def close(self) -> None:
        self.database.close()


def similar_length_batches(texts: Sequence[Tokens], budget: int) -> Iterator[list[Tokens]]:
    """Longest first, in batches of at most `budget` tokens, padding included."""
    ordered, start = sorted(texts, key=len, reverse=True), 0
    while start < len(ordered):
        size = max(1, budget * BYTES_PER_TOKEN // len(ordered[start]))
        yield ordered[start : start + size]
        start += size


def pad(sequences: list[Tensor]) -> tuple[Tensor, Tensor]:
    lengths = torch.tensor([len(sequence) for sequence in sequences])
    padded = pad_sequence(sequences, batch_first=True)
    return padded, torch.arange(padded.shape[1]) < lengths[:, None]
