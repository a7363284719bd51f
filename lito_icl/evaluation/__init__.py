"""Whether oversampling helps on a table, and what the new rows are like."""

from lito_icl.evaluation.result import Evaluation
from lito_icl.evaluation.study import Cost, evaluate

__all__ = ["Cost", "Evaluation", "evaluate"]
