"""What a backend is, and what backends share."""

from lito_icl.backend.protocol import Answer, Backend, Job, Judge, Model
from lito_icl.backend.usage import Usage

__all__ = ["Answer", "Backend", "Job", "Judge", "Model", "Usage"]
