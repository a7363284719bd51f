"""Run both methods, from Python and from the command line, against a real llama.cpp server.

    python benchmarks/api_llama.py WORK_FOLDER

Installs llama.cpp from conda-forge (this needs micromamba) and gguf into WORK_FOLDER, converts
SmolLM2 from Hugging Face, and serves it on loopback. The model is far too weak for its rows to be
useful: this checks the protocol against a real server, and nothing about quality.
"""

import argparse
import json
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
from sklearn.datasets import load_wine

from lito_icl import LITO, OpenAIBackend, ShortfallError

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 4096
SETTINGS = {"examples_per_class": 6, "rows_per_request": 4, "concurrency": 1, "cache": False}


def install(folder):
    """The server's program and the model's file."""
    server, weights = folder / "env/bin/llama-server", folder / "smollm2-135m.gguf"
    if not server.exists():
        create = ["micromamba", "create", "-y", "-p", folder / "env", "-c", "conda-forge"]
        subprocess.run([*create, "llama.cpp"], check=True)
    if not weights.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade"]
        subprocess.run([*pip, "--target", folder / "python", "gguf"], check=True)
        sys.path.append(str(folder / "python"))
        convert(weights.with_suffix(".part"))
        weights.with_suffix(".part").rename(weights)
    return server, weights


def convert(path):
    """Write SmolLM2 as GGUF with 8-bit matrices. The conda package has no converter."""
    import gguf
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    def read(name):
        return json.loads(Path(hf_hub_download(MODEL, name)).read_bytes())

    config, tokenizer = read("config.json"), read("tokenizer.json")
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    control = {token["content"] for token in tokenizer["added_tokens"]}
    kinds = {True: gguf.TokenType.CONTROL, False: gguf.TokenType.NORMAL}
    merges = tokenizer["model"]["merges"]
    metadata = {
        "block_count": config["num_hidden_layers"],
        "context_length": config["max_position_embeddings"],
        "embedding_length": config["hidden_size"],
        "feed_forward_length": config["intermediate_size"],
        "head_count": config["num_attention_heads"],
        "head_count_kv": config["num_key_value_heads"],
        "layer_norm_rms_eps": config["rms_norm_eps"],
        "rope_freq_base": config["rope_theta"],
        "tokenizer_model": "gpt2",
        "tokenizer_pre": "smollm",
        "token_list": tokens,
        "token_types": [kinds[token in control] for token in tokens],
        "token_merges": [pair if isinstance(pair, str) else " ".join(pair) for pair in merges],
        "bos_token_id": config["bos_token_id"],
        "eos_token_id": config["eos_token_id"],
        "add_bos_token": False,
        "chat_template": read("tokenizer_config.json")["chat_template"],
    }
    writer = gguf.GGUFWriter(path, "llama")
    for key, value in metadata.items():
        getattr(writer, f"add_{key}")(value)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, metadata["block_count"])
    half_head = metadata["embedding_length"] // metadata["head_count"] // 2
    for name, tensor in load_file(hf_hub_download(MODEL, "model.safetensors")).items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # Rotary pairs are half a head apart in transformers, and adjacent in llama.cpp.
            tensor = tensor.unflatten(0, (-1, 2, half_head)).transpose(1, 2).flatten(0, 2)
        kind = gguf.GGMLQuantizationType["Q8_0" if tensor.ndim == 2 else "F32"]
        values = gguf.quantize(tensor.float().numpy(), kind)
        writer.add_tensor(names.get_name(name, (".weight",)), values, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def serving(program, weights):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} -c {CONTEXT} -np 1 -t 1".split()
    log = weights.with_name("server.log")
    with (
        log.open("w") as file,
        subprocess.Popen([program, "-m", weights, *options], stdout=file, stderr=file) as server,
    ):
        try:
            for _ in range(120):
                with suppress(OSError):
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5).close()
                    break
                time.sleep(0.5)
            else:
                sys.exit(f"The server did not start; see {log}.")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def small_table():
    wine = load_wine(as_frame=True).frame
    table = pd.concat([wine[wine.target == 0].head(40), wine[wine.target == 1].head(12)])
    table["hue"] = table.hue.gt(1.05).map({True: "pale", False: "deep"})
    table["grower"] = table.pop("target").map({0: "first", 1: "second"})
    return table[["magnesium", "proline", "alcohol", "hue", "grower"]]


def from_python(table, url, method, reply_format, rows):
    backend = OpenAIBackend(MODEL, base_url=url, reply_format=reply_format, **SETTINGS)
    # Enough for a few times the expected requests, so that a hopeless run ends soon.
    backend.set_params(max_total_tokens=3000 * rows)
    wanted = {"second": 12 + rows}
    sampler = LITO(backend, method=method, authenticate=False, sampling_strategy=wanted)
    try:
        X, _ = sampler.fit_resample(table.drop(columns="grower"), table.grower)
        print(X.tail(rows).to_string(index=False))
    except ShortfallError as error:
        print(str(error).splitlines()[0])
    report = sampler.report_
    print(f"{report}\nValid drafts: {report.drafted - report.rejected.total()}/{report.drafted}")
    return report.accepted == rows


def from_shell(table, url, method, reply_format, rows, folder):
    source, output = folder / "wine.csv", folder / "balanced.csv"
    table.to_csv(source, index=False)
    settings = SETTINGS | {"reply_format": reply_format}
    command = [Path(sys.executable).with_name("lito"), "oversample", source, "-o", output]
    command += f"--force -t grower --method {method} --count second={12 + rows}".split()
    command += f"--no-authenticate --backend openai --base-url {url} --model {MODEL}".split()
    command += [f"--set={name}={json.dumps(value)}" for name, value in settings.items()]
    succeeded = subprocess.run([*command, "--seed=1"], check=False).returncode == 0
    return succeeded and len(pd.read_csv(output)) == len(table) + rows


def main():
    methods, interfaces = ["conditional", "borderline"], ["python", "shell"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=3, help="new rows in each run")
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    parser.add_argument("--interfaces", nargs="+", choices=interfaces, default=interfaces)
    parser.add_argument("--reply-format", choices=["json", "csv"], default="json")
    options = parser.parse_args()
    folder, delivered = options.folder.resolve(), []
    folder.mkdir(parents=True, exist_ok=True)
    with serving(*install(folder)) as url:
        for interface in options.interfaces:
            for method in options.methods:
                print(f"\n== {method}, from {interface}, {options.reply_format}", flush=True)
                run = (small_table(), url, method, options.reply_format, options.rows)
                in_python = interface == "python"
                delivered.append(from_python(*run) if in_python else from_shell(*run, folder))
    sys.exit(0 if all(delivered) else "Some runs did not deliver their rows.")


if __name__ == "__main__":
    main()
