"""A classifier's file: skops, which builds only the listed types and runs no code from it."""

import json
import sys
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from lito_icl.classifying.effects import Effects
from lito_icl.classifying.encoder import Encoder
from lito_icl.classifying.weights import Weights
from lito_icl.storage.atomic import atomic
from lito_icl.storage.codec import decode, encode

# skops imports every package in scikit-learn, whose adapters would load torch and dask.
_ADAPTERS = {f"sklearn.externals.array_api_compat.{name}" for name in ("torch", "dask")}
_HIDDEN: dict[str, Any] = dict.fromkeys(_ADAPTERS - sys.modules.keys())
sys.modules.update(_HIDDEN)
try:
    import skops.io
    from skops.io.exceptions import UntrustedTypesFoundException
finally:
    for _name in _HIDDEN:
        del sys.modules[_name]

FORMAT_VERSION = 1
HEADER = "lito.json"  # beside skops's own entries, so that it can be read before them
OWN = {"encoder_": Encoder, "effects_": Effects, "weights_": Weights}
# Beyond scikit-learn's estimators and NumPy's arrays, which skops trusts by itself.
TRUSTED = [
    "numpy.clip",
    "numpy.dtype",
    "numpy.nan_to_num",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.tree._tree.Tree",
]


def write_classifier(path: str | Path, attributes: dict[str, Any], overwrite: bool) -> None:
    """scikit-learn's objects go to skops, and our own are taken apart for the codec."""
    path, arrays = Path(path), dict[str, Any]()
    if path.exists() and not (overwrite and path.is_file()):
        raise FileExistsError(f"{path} exists. Pass overwrite=True to replace a file.")
    plain = attributes | {name: dict(vars(attributes[name])) for name in OWN}
    estimators = {"matrix": plain["encoder_"].pop("matrix"), "models": plain.pop("models_")}
    state = encode(plain, arrays)
    with atomic(path, overwrite) as new:
        skops.io.dump(estimators | {"arrays": arrays}, new, compression=ZIP_DEFLATED)
        if others := sorted(set(skops.io.get_untrusted_types(file=new)) - set(TRUSTED)):
            raise ValueError(
                f"The estimator holds {others}, which a saved model may not. Pickle it instead."
            )
        with ZipFile(new, "a", ZIP_DEFLATED) as file:
            file.writestr(HEADER, json.dumps({"format_version": FORMAT_VERSION, "state": state}))


def read_classifier(path: str | Path) -> dict[str, Any]:
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no saved model at {path}.")
    try:
        with ZipFile(path) as file:
            header = json.loads(file.read(HEADER))
        if (version := header["format_version"]) <= FORMAT_VERSION:
            parts = skops.io.load(path, trusted=TRUSTED)
            state = decode(header["state"], parts["arrays"])
            state["encoder_"]["matrix"], state["models_"] = parts["matrix"], parts["models"]
            return state | {name: kind(**state[name]) for name, kind in OWN.items()}
    except UntrustedTypesFoundException as error:
        raise ValueError(f"{path} was not opened, since it could run code. {error}") from error
    except Exception as error:  # damage can surface as almost any type
        raise ValueError(f"{path} is not a whole model from lito train: {error}") from error
    raise ValueError(
        f"{path} was saved in format {version} by a newer lito-icl; this one reads up to format "
        f"{FORMAT_VERSION}. Upgrade lito-icl."
    )
