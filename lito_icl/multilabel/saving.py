"""A fitted classifier as a saved folder, and back."""

__lazy_modules__ = ["lito_icl.multilabel.network", "torch"]

from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from lito_icl.multilabel.mlsol import MLSOL
from lito_icl.multilabel.network import MultiViewNetwork
from lito_icl.multilabel.oversampling import MLSMOTE, PerLabelSMOTE
from lito_icl.multilabel.sampler import MultiLabelSampler
from lito_icl.multilabel.undersampling import MLTL, MLeNN
from lito_icl.multilabel.words import WordModel
from lito_icl.storage.folder import read_folder, write_folder

KIND = "MultiViewClassifier"
SAMPLERS = {kind.__name__: kind for kind in (PerLabelSMOTE, MLSMOTE, MLSOL, MLeNN, MLTL)}
# These describe the machine, not the model. A loaded model must not write where a folder says.
NOT_SAVED = ("sampler", "cache_dir", "device")
WORD_ARRAYS = [f"words.{name}" for name in WordModel._fields]


def save(classifier: Any, folder: str | Path, overwrite: bool) -> None:
    # A TextSampler's backend stays behind: it names a server, and predicting does not need it.
    sampler = classifier.sampler if classifier.sampler == "auto" else None
    if isinstance(classifier.sampler, MultiLabelSampler):
        sampler = [type(classifier.sampler).__name__, _parameters(classifier.sampler)]
    settings = {
        "parameters": _parameters(classifier) | {"model": classifier.encoder_.name},
        "sampler": sampler,
        "frozen_blocks": classifier.encoder_.fingerprint,
        "labels": [_plain(label) for label in classifier.labels_],
        "history": classifier.history_.reset_index().to_dict("list"),
    }
    arrays = {name: value.cpu().numpy() for name, value in classifier.network_.state_dict().items()}
    arrays["validation_rows"] = classifier.validation_rows_
    if classifier.thresholds_ is not None:
        arrays["thresholds"] = classifier.thresholds_
    if classifier.words_:
        arrays |= dict(zip(WORD_ARRAYS, classifier.words_, strict=True))
    write_folder(folder, KIND, settings, arrays, overwrite)


def load(kind: type, folder: str | Path, overrides: dict[str, Any]) -> Any:
    settings, arrays = read_folder(folder, KIND)
    sampler = settings["sampler"]
    if isinstance(sampler, list):
        name, parameters = sampler
        # A user's own sampler cannot be rebuilt, and predicting does not need it.
        sampler = SAMPLERS[name](**parameters) if name in SAMPLERS else None
    classifier = kind(sampler=sampler, **settings["parameters"])
    encoder = classifier.set_params(**overrides)._load_encoder()
    if encoder.fingerprint != settings["frozen_blocks"]:
        raise ValueError(
            f"The weights of {encoder.name!r} are not those {folder} was trained on. "
            "Pass the original as load(folder, model=...)."
        )
    classifier.encoder_ = encoder
    exclusive = "thresholds" not in arrays
    # Classes are what `predict` returns, so numbers must stay numbers.
    classifier.labels_ = pd.Index(settings["labels"], None if exclusive else object).to_numpy()
    classifier.history_ = pd.DataFrame(settings["history"]).set_index("epoch")
    classifier.thresholds_ = arrays.pop("thresholds", None)
    classifier.validation_rows_ = arrays.pop("validation_rows")
    words = [arrays.pop(name) for name in WORD_ARRAYS if name in arrays]
    classifier.words_ = WordModel(*words) if words else None
    classifier.network_ = MultiViewNetwork(encoder, len(classifier.labels_), exclusive)
    classifier.network_.load_state_dict({name: torch.tensor(a) for name, a in arrays.items()})
    return classifier


def _parameters(estimator: Any) -> dict[str, Any]:
    parameters = estimator.get_params(deep=False)
    if not isinstance(parameters.get("random_state", 0), Integral):
        parameters["random_state"] = None
    return {name: _plain(value) for name, value in parameters.items() if name not in NOT_SAVED}


def _plain(value: Any) -> Any:
    """A value that JSON can hold."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or isinstance(value, str | int | float) else str(value)
