"""Saving a fitted sampler, so that the loaded one goes on exactly where it stopped."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from lito_icl.backend import Arrays, Restoring, Stateful
from lito_icl.sampling.run import Run
from lito_icl.sampling.settings import Settings
from lito_icl.sampling.teaching.lesson import Lesson
from lito_icl.storage.codec import UnsavableError, decode, encode
from lito_icl.storage.folder import read_folder, write_folder

KIND = "LITO"
STORED_PARTS = {"model": "model", "authenticator": "judge"}
# These may hold a key, and a folder must not choose where keys go or which templates run.
NEVER_SAVED = ("base_url", "api_key_env", "request_options", "templates")
CHANGEABLE = ("backend", "bounds", "rule", "progress")


def save_run(
    folder: str | Path,
    run: Run,
    params: dict[str, Any],
    fitted: dict[str, Any],
    backends: Sequence[type],
    overwrite: bool,
) -> None:
    """`params` and `fitted` are the sampler's. A folder can name the classes in `backends`."""
    arrays: Arrays = {}
    state = {
        "table": run.table,
        "job": run.job,
        "counters": {"draws": run.draws, "issued": run.issued},
        "admitted": np.array(sorted(run.validator.admitted), np.uint64),
        "fitted": fitted,
        "texts": run.scribe and run.scribe.kept,
        "teaching": run.lesson and run.lesson.teaching,
    }
    saved = _encode_params(params, backends, arrays)
    saved |= {"state": encode(state, arrays), "models": {}}
    for part, (backend, _) in run.settings.backends(run.job).items():
        if isinstance(model := run.models.get(part), Stateful):
            settings, weights = model.state()
            saved["models"][STORED_PARTS[part]] = [type(backend).__name__, settings]
            arrays |= {f"{STORED_PARTS[part]}.{name}": array for name, array in weights.items()}
    write_folder(folder, KIND, saved, arrays, overwrite)


class Saved:
    """A folder's contents. The first of `backends` is the default one."""

    def __init__(self, folder: str | Path, backends: Sequence[type]) -> None:
        saved, self._arrays = read_folder(folder, KIND)
        self._folder, self._default = folder, backends[0]
        classes = {backend.__name__: backend for backend in backends}
        try:
            self._backends = {name: classes[kind]() for name, kind in saved["backends"].items()}
            self._params = {name: decode(v, self._arrays) for name, v in saved["settings"].items()}
            self._state, self._models = decode(saved["state"], self._arrays), saved["models"]
            self._table, self._job = self._state["table"], self._state["job"]
            self._left_out, self.fitted = saved["left_out"], self._state["fitted"]
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(f"{folder} is not a whole saved {KIND}: {error!r}") from error

    def params(self, given: dict[str, Any]) -> dict[str, Any]:
        """For the sampler's `set_params`, with the user's own in place."""
        _check_given(given, self._left_out)
        kept = {
            n: v for n, v in self._params.items() if not (_is_given(n, given) or _is_withheld(n))
        }
        if kept.get("backend", ...) is None and any(n.startswith("backend__") for n in given):
            kept["backend"] = self._default()
        return self._backends | kept | given

    def run(self, settings: Settings) -> Run:
        run = Run(self._table, settings, self._job.wanted, self._job.seed)
        run.draws, run.issued = (self._state["counters"][name] for name in ("draws", "issued"))
        run.validator.admitted = set(self._state["admitted"].tolist())
        if teaching := self._state.get("teaching"):
            run.lesson = Lesson(run.table, teaching)
        if run.scribe:
            run.scribe.kept = self._state["texts"]
        for part, (backend, _) in run.settings.backends(run.job).items():
            kind, stored = self._models.get(STORED_PARTS[part], (None, None))
            # Another kind of backend is fitted when it is needed.
            if type(backend).__name__ == kind and isinstance(backend, Restoring):
                split = (name.partition(".") for name in self._arrays)
                own = {n: self._arrays[f"{p}.{n}"] for p, _, n in split if p == STORED_PARTS[part]}
                try:
                    run.models[part] = backend.restore(run.table_for(part), stored, own)
                except (KeyError, TypeError, RuntimeError) as error:
                    raise ValueError(
                        f"The model in {self._folder} cannot be restored by {backend!r}: {error}"
                    ) from error
        return run


def _encode_params(
    params: dict[str, Any], backends: Sequence[type], arrays: Arrays
) -> dict[str, Any]:
    """The parameters by their `set_params` names, and the names of those that are left out."""
    named = {
        owner: type(value).__name__ for owner, value in params.items() if type(value) in backends
    }
    for owner in named:
        own = params.pop(owner).get_params(deep=False)
        if own.get("device", "cpu") != "cpu":  # the next machine may have no such accelerator
            own["device"] = "auto"
        params |= {f"{owner}__{name}": value for name, value in own.items()}
    encoded = {}
    for name, value in params.items():
        if value is None or not _is_withheld(name):
            with suppress(UnsavableError):
                encoded[name] = encode(value, arrays)
    left_out = [name for name in params if name not in encoded]
    return {"backends": named, "settings": encoded, "left_out": left_out}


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
