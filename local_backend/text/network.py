"""A transformers language model with its vocabulary cut down to a table's tokens."""

import copy
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.initialization import no_init_weights


class Float32Head(torch.nn.Linear):
    """GPT-2's logits lie near -100, where bfloat16 moves in steps of a half."""

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        with torch.autocast(hidden.device.type, enabled=False):
            return super().forward(hidden.float())


def cut_down(pretrained: Any, sources: list[list[int]], blocks: int | None, dropout: bool) -> Any:
    """A copy in which each token starts as the mean of its `sources`, or else as zero."""
    config = copy.deepcopy(pretrained.config)
    text = config.get_text_config()
    if blocks is not None:
        if blocks > text.num_hidden_layers:
            raise ValueError(f"blocks={blocks}, but the model has {text.num_hidden_layers}.")
        if getattr(text, "layer_types", None):
            text.layer_types = text.layer_types[:blocks]
        text.num_hidden_layers = blocks
    for name, value in text.to_dict().items():
        if name in ("bos_token_id", "eos_token_id", "pad_token_id"):
            setattr(text, name, None)
        elif value == "gelu_new":  # the same function, in one kernel instead of eight
            setattr(text, name, "gelu_pytorch_tanh")
        elif "drop" in name and isinstance(value, float) and not dropout:
            setattr(text, name, 0.0)
    text.vocab_size = len(sources)

    ends = (pretrained.get_input_embeddings(), pretrained.get_output_embeddings())
    by_token = [parameter for end in ends for parameter in end.parameters()]
    weights = pretrained.state_dict(keep_vars=True)
    for name, weight in weights.items():
        if any(weight is parameter for parameter in by_token):
            weights[name] = torch.stack(
                [weight.detach()[ids].sum(dim=0) / max(1, len(ids)) for ids in sources]
            )
    return _build(config, weights)


def export(network: Any) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    config = json.loads(network.config.to_json_string(use_diff=False))
    config.pop("_name_or_path", None)
    return config, {name: weight.cpu().numpy() for name, weight in network.state_dict().items()}


def rebuild(config: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Any:
    """The network that `export` gave."""
    # A configuration can name kernels to download, and a saved folder must run no code.
    config = json.loads(
        json.dumps(config),
        object_hook=lambda part: {k: v for k, v in part.items() if "_implementation" not in k},
    )
    weights = {name: torch.tensor(array) for name, array in arrays.items()}
    return _build(AutoConfig.for_model(**config), weights)


def _build(config: Any, weights: Mapping[str, torch.Tensor]) -> Any:
    with no_init_weights(), torch.random.fork_rng([]):
        network = AutoModelForCausalLM.from_config(config, trust_remote_code=False)
        head = network.get_output_embeddings()
        network.set_output_embeddings(
            Float32Head(head.in_features, head.out_features, bias=head.bias is not None)
        )
    network.tie_weights()
    network.load_state_dict({name: weights[name] for name in network.state_dict()})
    return network.eval()
