"""Drawing blank cells column by column, for a whole batch at once."""

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from local_backend.cell.network import Network


def decode(
    network: Network,
    known: np.ndarray,
    mask: np.ndarray,
    label: int,
    centres: Tensor,
    rng: np.random.Generator,
) -> Tensor:
    """The `known` tokens [rows, columns], with those under the mask drawn for the class.

    `centres` holds the scores around which each row's Gaussian guess is made.
    """
    tensor, (n, width) = network.tensor, mask.shape
    order, noise = rng.permutation(width), tensor(rng.random((width, n), np.float32))
    tokens, hidden = tensor(known), tensor(mask)
    context = network.read(tokens, hidden * width + tensor(np.arange(width)))
    context.hide(F.pad(hidden, (1, 0)))
    deviations = (network.scores_of(tokens) - centres) * ~hidden

    # Rows with the same blanks share their regressions.
    alike = (mask == mask[0]).all()
    blanks = mask[: 1 if alike else n, order]
    blanks_first = np.argsort(~blanks, axis=1, kind="stable")[:, : blanks.sum(axis=1).max()]
    slopes, variances = network.gaussian.regressions(tensor(order[blanks_first]))
    turns = tensor(blanks.cumsum(axis=1) - 1)

    labels = tokens.new_full((1,), label)
    for place, i in enumerate(order.tolist()):
        if not mask[:, i].any():
            continue
        blank, column = tensor(np.flatnonzero(mask[:, i])), tokens.new_full((1,), i)
        rows, pattern = (slice(None), blank[:1]) if alike else (blank, blank)
        turn = pattern, turns[pattern, place]
        guess = centres[rows, i] + (deviations[rows] * slopes[turn]).sum(1)
        attended = context.attend(network.questions[column], rows)
        logits = network.cell_logits(
            attended, column, labels, guess[:, None], variances[turn][:, None]
        )
        cumulative = logits[:, 0, : network.sizes[i]].T.softmax(0).cumsum(0)
        token = (cumulative[:-1] < noise[i, rows]).sum(0)
        tokens[rows, i], deviations[rows, i] = token, network.scores[i, token] - centres[rows, i]
        context.add(blank, i + 1, token + network.offsets[i])
    return tokens
