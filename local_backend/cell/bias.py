"""Where classes overlap heavily, one may be the likeliest nowhere, so that no draft passes."""

import torch
from torch import Tensor

TRIAL_DRAFTS = 200  # of each class
LEAST_PASSING = 0.1
ROUNDS = 30


def least_bias(logits: Tensor) -> Tensor:
    """The additions to class logits with which some drafts of every class pass; mostly zeros.

    `logits` is [classes, drafts of that class, classes].
    """
    classes = len(logits)
    passing = min(LEAST_PASSING, 0.5 / classes)  # identical classes could all reach 1 / classes
    is_own = torch.eye(classes, dtype=torch.bool, device=logits.device)[:, None]
    own, rivals = logits.diagonal(dim1=0, dim2=2).T, logits.masked_fill(is_own, -torch.inf)
    bias = logits.new_zeros(classes)
    for _ in range(ROUNDS):  # raising one class takes drafts from another
        deficits = (rivals + bias).amax(2) - own
        bias = bias.maximum(deficits.quantile(passing, dim=1) + 0.01)  # a tie does not pass
    return bias
