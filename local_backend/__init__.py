"""The offline backend: a language model fine-tuned on the table. Torch loads on first fit."""

from local_backend.backend import LocalBackend

__all__ = ["LocalBackend"]
