"""The text encoding: any causal language model, fine-tuned on rows spelled "column is value,"."""

from local_backend.text.model import TextModel

__all__ = ["TextModel"]
