"""The text encoding: any causal language model, fine-tuned on rows spelled "column is value,"."""

from local_backend.text.model import TextModel
from local_backend.text.writer import LocalWriter

__all__ = ["LocalWriter", "TextModel"]
