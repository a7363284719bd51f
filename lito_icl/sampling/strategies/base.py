"""What a strategy is."""

from abc import ABC, abstractmethod

from lito_icl.backend import Job
from lito_icl.sampling.drafter import Drafter, Drafts


class Strategy(ABC):
    """Drafts rows of one class, during one call."""

    def __init__(self, drafter: Drafter) -> None:
        self.drafter = drafter

    @property
    def patience(self) -> int:
        return self.drafter.model.patience

    @staticmethod
    def needs(job: Job) -> Job:
        """The job without the tasks that this strategy never asks for."""
        return job

    @abstractmethod
    def draft(self, n: int) -> Drafts:
        """Try `n` rows and return those that are valid and authenticated."""
