"""Multi-label imbalance: measures, samplers, pictures and a text classifier."""

from lito_icl.multilabel.classifier import MultiViewClassifier
from lito_icl.multilabel.measures import (
    cardinality,
    cvir,
    imbalance_summary,
    irlbl,
    label_counts,
    mean_ir,
    minority_labels,
    scumble,
)
from lito_icl.multilabel.mlsol import MLSOL
from lito_icl.multilabel.oversampling import MLSMOTE, PerLabelSMOTE
from lito_icl.multilabel.plots import plot_label_counts, plot_tsne
from lito_icl.multilabel.undersampling import MLTL, MLeNN
from lito_icl.multilabel.writing import TextSampler

__all__ = [
    "MLSMOTE",
    "MLSOL",
    "MLTL",
    "MLeNN",
    "MultiViewClassifier",
    "PerLabelSMOTE",
    "TextSampler",
    "cardinality",
    "cvir",
    "imbalance_summary",
    "irlbl",
    "label_counts",
    "mean_ir",
    "minority_labels",
    "plot_label_counts",
    "plot_tsne",
    "scumble",
]
