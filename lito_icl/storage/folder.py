"""Saved folders: JSON and safetensors with a format version, written whole or not at all."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from lito_icl.storage.atomic import atomic

FORMAT_VERSION = 2  # see tests/sampling/stored.py for when it must rise
SETTINGS, ARRAYS = "lito.json", "arrays.safetensors"
DAMAGE = (
    FileNotFoundError, json.JSONDecodeError, KeyError, SafetensorError, TypeError, UnicodeError
)  # fmt: skip


def write_folder(
    folder: str | Path,
    kind: str,
    settings: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    overwrite: bool = False,
) -> None:
    """Save into a new or empty folder; `overwrite` also replaces an earlier save, nothing else."""
    folder = Path(folder).resolve()
    present = {path.name for path in folder.iterdir()} if folder.exists() else set()
    if present - {SETTINGS, ARRAYS}:
        raise FileExistsError(f"{folder} holds other files. Save into a new or empty folder.")
    if present and not overwrite:
        raise FileExistsError(f"{folder} holds an earlier save. Pass overwrite=True to replace it.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with atomic(folder) as new:
        new.mkdir(mode=0o700)
        header = {"format_version": FORMAT_VERSION, "kind": kind, "settings": settings}
        (new / SETTINGS).write_text(json.dumps(header), encoding="utf-8")
        save_file({name: np.asarray(a, order="C") for name, a in arrays.items()}, new / ARRAYS)


def read_folder(folder: str | Path, kind: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The settings and arrays that `write_folder` saved. Nothing in the folder is executed."""
    folder = Path(folder)
    if not folder.is_dir():
        raise FileNotFoundError(f"There is no saved {kind} at {folder}.")
    try:
        header = json.loads((folder / SETTINGS).read_bytes())
        if header["format_version"] > FORMAT_VERSION:
            raise ValueError(
                f"{folder} was saved in format {header['format_version']} by a newer lito-icl; "
                f"this one reads up to format {FORMAT_VERSION}. Upgrade lito-icl."
            )
        if header["kind"] != kind:
            raise ValueError(f"{folder} holds a saved {header['kind']}, not a {kind}.")
        return header["settings"], load_file(folder / ARRAYS)
    except DAMAGE as error:
        raise ValueError(f"{folder} is not a whole saved {kind}: {error}") from error
