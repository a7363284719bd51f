"""Whether oversampling helps on a table, and what the new rows are like."""

from lito_icl.evaluation.result import Evaluation
from lito_icl.evaluation.running import Cost
from lito_icl.evaluation.scores import Scores
from lito_icl.evaluation.study import evaluate

__all__ = ["Cost", "Evaluation", "Scores", "evaluate"]
