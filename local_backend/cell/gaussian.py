"""A closed-form first guess at each cell, which the transformer only has to correct.

Given the class, the tokens' scores are taken as jointly Gaussian, with one covariance for
all classes. A few hundred steps of training cannot learn strong correlations in every column
order; this has them from the start.
"""

import torch
from torch import Tensor, nn

RIDGE = 0.01


class Gaussian(nn.Module):
    means: Tensor  # [classes, columns]
    precision: Tensor  # [columns, columns]

    def __init__(self, classes: int, columns: int) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(classes, columns))
        self.register_buffer("precision", torch.eye(columns))

    def fit(self, scores: Tensor, labels: Tensor) -> None:
        rows, columns = scores.shape
        counts = torch.bincount(labels)[:, None]
        means = scores.new_zeros(self.means.shape).index_add_(0, labels, scores) / counts
        spread = scores - means[labels]
        covariance = (spread.T @ spread).double() / rows
        # Correlations are trusted as far as there are rows for each column.
        shrinkage = columns / (columns + rows)
        ridge = RIDGE + shrinkage * covariance.diagonal()
        self.means.copy_(means)
        self.precision.copy_(torch.linalg.inv((1 - shrinkage) * covariance + ridge.diag()).float())

    def regressions(self, order: Tensor) -> tuple[Tensor, Tensor]:
        """Each column in `order` [rows, k] on those before it and all that are not in it.

        Returns coefficients [rows, k, columns] on deviations from the class's means, and the
        variances [rows, k] left over.
        """
        with torch.autocast(order.device.type, enabled=False):
            backwards = order.flip(1)
            rows = self.precision[backwards]
            block = rows.gather(2, backwards[:, None].expand(-1, order.shape[1], -1))
            factor = torch.linalg.cholesky_ex(block).L
            diagonal = factor.diagonal(dim1=1, dim2=2)
            weights = (
                torch.linalg.solve_triangular(factor, rows, upper=False) / -diagonal[..., None]
            )
            return weights.scatter(2, backwards[..., None], 0).flip(1), diagonal.flip(1) ** -2

    def class_logits(self, scores: Tensor) -> Tensor:
        """Linear discriminant analysis with equal priors: [rows, classes]."""
        with torch.autocast(scores.device.type, enabled=False):
            directions = self.means @ self.precision
            return scores @ directions.T - (directions * self.means).sum(1) / 2
