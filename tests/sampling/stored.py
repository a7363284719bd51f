"""Writes the folder that stands for users' saved samplers: python -m tests.sampling.stored

If a folder comes to hold what a released version cannot read, raise `FORMAT_VERSION`, keep the
old folder readable and store a new one beside it.
"""

import os
from pathlib import Path

import numpy as np

from lito_icl import LITO, LocalBackend, OpenAIBackend
from lito_icl.storage.folder import FORMAT_VERSION
from tests.chat_server import ChatServer, completion, prompt_of
from tests.tables import mixed_table

STORED = Path(__file__).with_name("stored_samplers")
KINDS = {"id": "identifier"}


def table(version=FORMAT_VERSION):
    X, y = mixed_table(common=60, rare=20)
    days = np.datetime64("2024-01-01") + np.random.default_rng(0).integers(365, size=len(X))
    X["id"] = [f"c{n}" for n in range(len(X))]
    X["joined"] = days.astype(str)
    X["invoiced"] = X["bill"]
    X["address"] = np.where(X["paperless"], "none", np.where(X["age"] % 2, "home", "work"))
    if version >= 2:
        X["lifetime"] = (X["age"] * X["bill"]).round(2)
    return X, y


if __name__ == "__main__":
    effects = completion("age,30,1\nage,60,-2\nplan,flex,2\nplan,a,0")
    with ChatServer(intercept=lambda r: effects if "log odds" in prompt_of(r) else None) as server:
        os.environ["OPENAI_BASE_URL"] = server.url
        teacher = OpenAIBackend("any", cache=False, context_tokens=16_000)
        sampler = LITO(LocalBackend(width=8), teacher=teacher, kinds=KINDS)
        sampler.fit_resample(*table())
    sampler.save(STORED / f"format-{FORMAT_VERSION}", overwrite=True)
