"""What a backend is, and what backends share."""

from lito_icl.backend.protocol import (
    Answer,
    Arrays,
    Authenticator,
    Backend,
    Checking,
    Job,
    Model,
    Paid,
    Recommending,
    Restoring,
    Stateful,
    shareable_rows,
)
from lito_icl.backend.usage import Usage

__all__ = [
    "Answer",
    "Arrays",
    "Authenticator",
    "Backend",
    "Checking",
    "Job",
    "Model",
    "Paid",
    "Recommending",
    "Restoring",
    "Stateful",
    "Usage",
    "shareable_rows",
]
