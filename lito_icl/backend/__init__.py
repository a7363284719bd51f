"""What a backend is, and what backends share."""

from lito_icl.backend.protocol import Answer, Authenticator, Backend, Job, Model
from lito_icl.backend.usage import Usage

__all__ = ["Answer", "Authenticator", "Backend", "Job", "Model", "Usage"]
