"""Loading a model draws only the bars that were asked for, and runs none of the model's code."""

import json
from pathlib import Path

import pytest

transformers = pytest.importorskip("transformers")

from huggingface_hub import utils as hub  # noqa: E402

from lito_icl.backend.pretrained import load_pretrained  # noqa: E402

TINY = Path(__file__).parents[1] / "multilabel/stored_classifiers/model"


class Uncached:
    """A model that has to be downloaded, with the hub's own kind of bar."""

    @staticmethod
    def from_pretrained(name, local_files_only, **options):
        if local_files_only:
            raise OSError("Not in the cache.")
        hub.tqdm(desc="Downloading", name="huggingface_hub.http_get").close()
        return transformers.AutoModel.from_pretrained(name, **options)


@pytest.fixture(autouse=True)
def default_bars():
    hub.enable_progress_bars()
    yield
    hub.enable_progress_bars()


@pytest.mark.parametrize("progress", [False, True])
def test_only_a_download_has_a_bar_and_only_if_asked(capsys, progress):
    load_pretrained(TINY, Uncached, progress=progress)
    shown = capsys.readouterr().err
    assert "Loading" not in shown and ("Downloading" in shown) == progress
    assert not hub.are_progress_bars_disabled("huggingface_hub.http_get")


@pytest.mark.parametrize("group", [None, "peft"])
def test_the_users_own_setting_for_bars_stands(group):
    hub.disable_progress_bars(group)
    load_pretrained(TINY, Uncached)
    assert hub.are_progress_bars_disabled(group)


def test_a_models_own_code_is_never_run(tmp_path, monkeypatch):
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    asked = []
    monkeypatch.setattr("builtins.input", lambda prompt: asked.append(prompt) or "n")
    with pytest.raises(ValueError, match="custom code"):
        load_pretrained(tmp_path)
    assert not asked
