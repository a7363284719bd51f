"""In-context LITO: a chat model behind an OpenAI-compatible API, and a workbench for prompts."""

from lito_icl.incontext.backend import OpenAIBackend
from lito_icl.incontext.estimate import Estimate
from lito_icl.incontext.workbench import Workbench

__all__ = ["Estimate", "OpenAIBackend", "Workbench"]
