"""Writes the folder that stands for users' saved samplers: python -m tests.sampling.stored

If a change stops a stored folder from loading or working, raise `FORMAT_VERSION`, keep the old
folder readable and store a new one beside it.
"""

from pathlib import Path

import numpy as np

from lito_icl import LITO, LocalBackend
from lito_icl.storage.folder import FORMAT_VERSION
from tests.tables import mixed_table

STORED = Path(__file__).with_name("stored_samplers")
KINDS = {"id": "identifier"}


def table():
    X, y = mixed_table(common=60, rare=20)
    days = np.datetime64("2024-01-01") + np.random.default_rng(0).integers(365, size=len(X))
    X["id"] = [f"c{n}" for n in range(len(X))]
    X["joined"] = days.astype(str)
    X["invoiced"] = X["bill"]
    X["address"] = np.where(X["paperless"], "none", np.where(X["age"] % 2, "home", "work"))
    return X, y


if __name__ == "__main__":
    sampler = LITO(LocalBackend(width=8), kinds=KINDS)
    sampler.fit_resample(*table())
    sampler.save(STORED / f"format-{FORMAT_VERSION}", overwrite=True)
