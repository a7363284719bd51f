"""Run both methods and a teacher against real servers, with no setting but the model and the URL.

    python benchmarks/api_servers.py WORK_FOLDER

Installs llama.cpp and Ollama from conda-forge (this needs micromamba) into WORK_FOLDER, converts
SmolLM2 from Hugging Face, and serves it on loopback. This checks the protocol, and no quality.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
from sklearn.datasets import load_wine

from lito_icl import LITO, BackendError, OpenAIBackend, ShortfallError

NAME, NEW_ROWS = "smollm2", 2
PROGRAMS = {"llama.cpp": "llama-server", "ollama": "ollama"}
JOBS = ["conditional", "borderline", "teacher"]


def install(folder, server):
    program = folder / server / "bin" / PROGRAMS[server]
    if not program.exists():
        create = ["micromamba", "create", "-y", "-p", folder / server, "-c", "conda-forge"]
        subprocess.run([*create, f"{server}=*=cpu*"], check=True)
    return program


def weights_file(folder, size):
    weights = folder / f"smollm2-{size}.gguf"
    if not weights.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade"]
        subprocess.run([*pip, "--target", folder / "python", "gguf"], check=True)
        sys.path.append(str(folder / "python"))
        convert(f"HuggingFaceTB/SmolLM2-{size}-Instruct", weights.with_suffix(".part"))
        weights.with_suffix(".part").rename(weights)
    return weights


def convert(model, path):
    """Write SmolLM2 as GGUF with 8-bit matrices. The conda package has no converter."""
    import gguf
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    def read(name):
        return json.loads(Path(hf_hub_download(model, name)).read_bytes())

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
    for name, tensor in load_file(hf_hub_download(model, "model.safetensors")).items():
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
    folder, url = weights.parent, f"http://127.0.0.1:{port}/v1"
    ollama = {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1", "HOME": str(folder)}
    options = ["serve"] if program.name == "ollama" else ["-m", weights, "--port", str(port)]
    with (
        (folder / "server.log").open("w") as log,
        subprocess.Popen(
            [program, *options], stdout=log, stderr=log, env=(env := os.environ | ollama)
        ) as server,
    ):
        try:
            for _ in range(240):
                with suppress(OSError):
                    urllib.request.urlopen(f"{url}/models", timeout=5).close()
                    break
                time.sleep(0.5)
            else:
                sys.exit(f"The server did not start; see {log.name}.")
            if program.name == "ollama":
                threads = os.environ.get("LLAMA_ARG_THREADS", 0)  # as llama.cpp reads it
                (folder / "Modelfile").write_text(f"FROM {weights}\nPARAMETER num_thread {threads}")
                subprocess.run(
                    [program, "create", NAME], cwd=folder, env=env, stderr=log, check=True
                )
            yield url
        finally:
            server.terminate()


def small_table():
    wine = load_wine(as_frame=True).frame
    table = pd.concat([wine[wine.target == 0].head(12), wine[wine.target == 1].head(6)])
    grower = table.target.map({0: "first", 1: "second"}).rename("grower")
    return table[["magnesium", "proline"]], grower


def delivers(job, url):
    backend = OpenAIBackend(NAME, base_url=url)
    parts = {"teacher": backend} if job == "teacher" else {"backend": backend, "method": job}
    sampler = LITO(**parts, sampling_strategy={"second": 6 + NEW_ROWS}, progress=False)
    try:
        X, _ = sampler.fit_resample(*small_table())
    except (BackendError, ShortfallError) as error:
        print(error)
        return False
    print(X.tail(NEW_ROWS).to_string(index=False), sampler.report_, sep="\n")
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", choices=["135M", "360M", "1.7B"], default="1.7B")
    parser.add_argument("--servers", nargs="+", choices=PROGRAMS, default=PROGRAMS)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    options = parser.parse_args()
    folder, delivered = options.folder.resolve(), []
    folder.mkdir(parents=True, exist_ok=True)
    for server in options.servers:
        with serving(install(folder, server), weights_file(folder, options.size)) as url:
            for job in options.jobs:
                print(f"\n== {server}, {job}", flush=True)
                delivered.append(delivers(job, url))
    sys.exit(0 if all(delivered) else "Some runs did not deliver their rows.")


if __name__ == "__main__":
    main()
