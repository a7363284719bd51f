import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")


@pytest.fixture(scope="session")
def tokenizer():
    from lito_icl.backend.pretrained import load_pretrained

    return load_pretrained("distilbert/distilgpt2")[1]


@pytest.fixture(scope="session")
def save_model(tmp_path_factory, tokenizer):
    """Makes a folder with an untrained model: enough for what holds by construction."""

    def save(model_type, tokenizer=tokenizer, **settings):
        folder = tmp_path_factory.mktemp(model_type)
        sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
        config = transformers.AutoConfig.for_model(
            model_type, vocab_size=len(tokenizer), **(sizes | settings)
        )
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder

    return save


@pytest.fixture(scope="session")
def tiny(save_model):
    return save_model("gpt2", initializer_range=0.1)
