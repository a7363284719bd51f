"""Saving a fitted sampler, so that the loaded one goes on exactly where it stopped."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import lito_icl
from lito_icl.sampling.run import Run
from lito_icl.storage.codec import UnsavableError, decode, encode
from lito_icl.storage.folder import read_folder, write_folder
from lito_icl.table import Validator

if TYPE_CHECKING:
    from lito_icl import LITO

KIND = "LITO"
BACKENDS = ("LocalBackend", "OpenAIBackend")
OWNERS = {"model": "backend", "judge": "authenticate"}  # the setting that fits each part of a run
FITTED = ("sampling_strategy_", "n_features_in_", "feature_names_in_", "_containers", "_index")
# These may hold a key, and a folder must not choose where keys go or which templates run.
NEVER_SAVED = ("base_url", "api_key_env", "request_options", "templates")
CHANGEABLE = ("backend", "bounds", "rule", "progress")


def save_sampler(sampler: "LITO", folder: str | Path, overwrite: bool) -> None:
    run, arrays = sampler._run, dict[str, np.ndarray]()
    state = {
        "table": run.table,
        "job": run.job,
        "counters": {"draws": run.draws, "issued": run.issued},
        "admitted": np.array(sorted(run.validator.admitted), np.uint64),
        "fitted": {name: getattr(sampler, name) for name in FITTED if hasattr(sampler, name)},
    }
    saved = {**_encode_settings(sampler, arrays), "state": encode(state, arrays), "models": {}}
    for part, owner in OWNERS.items():
        model = getattr(run, part)
        if hasattr(model, "state") and not (part == "judge" and model is run.model):
            settings, weights = model.state()
            saved["models"][part] = [type(_backend(sampler, owner)).__name__, settings]
            arrays |= {f"{part}.{name}": array for name, array in weights.items()}
    write_folder(folder, KIND, saved, arrays, overwrite)


def load_sampler[Sampler: "LITO"](
    cls: type[Sampler], folder: str | Path, given: dict[str, Any]
) -> Sampler:
    saved, arrays = read_folder(folder, KIND)
    try:
        backends = {name: _backend_class(kind) for name, kind in saved["backends"].items()}
        settings = {name: decode(value, arrays) for name, value in saved["settings"].items()}
        state, left_out, models = decode(saved["state"], arrays), saved["left_out"], saved["models"]
        table, job, counters = state["table"], state["job"], state["counters"]
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{folder} is not a whole saved {KIND}: {error!r}") from error
    _check_given(given, left_out)
    settings = {
        n: v for n, v in settings.items() if not _is_given(n, given) and not _is_withheld(n)
    }
    if settings.get("backend", ...) is None and any(n.startswith("backend__") for n in given):
        settings["backend"] = lito_icl.LocalBackend()  # what None stands for
    sampler = cls().set_params(**{name: new() for name, new in backends.items()} | settings | given)
    sampler._validate_params()
    job = sampler._with_method(replace(job, progress=bool(sampler.progress)))  # for a new backend
    run = Run(table, job, Validator(table, sampler.bounds, sampler.rule), **counters)
    run.validator.admitted = set(state["admitted"].tolist())
    for part, (kind, model_settings) in models.items():
        backend = _backend(sampler, OWNERS[part])
        if type(backend).__name__ == kind:  # another kind of backend is fitted when it is needed
            own = {n.removeprefix(f"{part}."): a for n, a in arrays.items() if n.startswith(part)}
            try:
                setattr(run, part, backend.restore(run.table, model_settings, own))
            except (KeyError, TypeError, RuntimeError) as error:
                raise ValueError(
                    f"The model in {folder} cannot be restored by {backend!r}: {error}"
                ) from error
    if run.job.authenticates:
        run.judge = run.model
    for name in set(FITTED) & set(state["fitted"]):
        setattr(sampler, name, state["fitted"][name])
    sampler._run, sampler.schema_ = run, run.table.schema
    return sampler


def _backend(sampler: "LITO", owner: str) -> Any:
    return sampler._backend() if owner == "backend" else sampler.authenticate


def _backend_class(name: str) -> Any:
    if name not in BACKENDS:
        raise KeyError(name)
    return getattr(lito_icl, name)


def _encode_settings(sampler: "LITO", arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """The settings by their `set_params` names, and the names of those that are left out."""
    settings, backends = sampler.get_params(deep=False), {}
    for owner in OWNERS.values():
        kind = type(settings[owner])
        if kind.__name__ in BACKENDS and kind is _backend_class(kind.__name__):
            backends[owner] = kind.__name__
            own = settings.pop(owner).get_params(deep=False)
            if own.get("device", "cpu") != "cpu":  # the next machine may have no such accelerator
                own["device"] = "auto"
            settings |= {f"{owner}__{name}": value for name, value in own.items()}
    encoded = {}
    for name, value in settings.items():
        if value is None or not _is_withheld(name):
            with suppress(UnsavableError):
                encoded[name] = encode(value, arrays)
    left_out = [name for name in settings if name not in encoded]
    return {"backends": backends, "settings": encoded, "left_out": left_out}


def _is_withheld(name: str) -> bool:
    return name.rpartition("__")[2] in NEVER_SAVED


def _is_given(name: str, given: dict[str, Any]) -> bool:
    return name in given or name.partition("__")[0] in given


def _check_given(given: dict[str, Any], left_out: list[str]) -> None:
    if missing := [name for name in left_out if not _is_given(name, given)]:
        arguments = ", ".join(f"{name}=..." for name in missing)
        raise ValueError(
            f"This sampler had settings that a folder does not hold. Pass them again: "
            f"LITO.load(folder, {arguments})."
        )
    allowed = {*CHANGEABLE, *(name.partition("__")[0] for name in left_out)}
    if fixed := [name for name in given if "__" not in name and name not in allowed]:
        raise ValueError(
            f"load cannot change {', '.join(fixed)}. It takes {', '.join(sorted(allowed))}, and "
            "a backend's own settings, such as backend__device."
        )
