"""A real model for tests: SmolLM2 on disk, the same weights behind llama-server, and SmolVLM for images."""

import json
import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest
from filelock import FileLock

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CACHE = Path(__file__).parents[2] / ".cache"
FOLDER = CACHE / "smol"
GGUF = CACHE / "smol.gguf"
VISION_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
VISION_FOLDER = CACHE / "smolvlm"
TOOLS_TEMPLATE = Path(__file__).with_name("tools.jinja")
HINT = "`.ci/run` installs it"


def prepare():
    """Download and convert the models. `.ci/run` calls this, so that tests themselves download nothing."""
    from huggingface_hub import snapshot_download

    CACHE.mkdir(exist_ok=True)
    with FileLock(CACHE / "smol.lock"):
        files = {"allow_patterns": ["*.json", "*.txt", "model.safetensors"], "ignore_patterns": "*/*"}
        snapshot_download(VISION_MODEL, local_dir=VISION_FOLDER, **files)
        if not GGUF.exists():
            snapshot_download(MODEL, local_dir=FOLDER, **files)
            draft = GGUF.with_suffix(".draft")
            _convert(FOLDER, draft)
            draft.replace(GGUF)


def _convert(folder, output):
    import gguf
    from safetensors.torch import load_file

    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(output, "llama")
    _describe_network(writer, config)
    _describe_tokenizer(writer, folder, config)

    head_size = config["hidden_size"] // config["num_attention_heads"]
    rename = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    eight_bit = gguf.GGMLQuantizationType.Q8_0
    for name, tensor in load_file(folder / "model.safetensors").items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # Transformers keeps each head's rotary pairs half a head apart; llama.cpp keeps them adjacent.
            tensor = tensor.unflatten(0, (-1, 2, head_size // 2)).transpose(1, 2).flatten(0, 2)
        values = tensor.float().numpy()
        new_name = rename.get_name(name.removesuffix(".weight")) + ".weight"
        if values.ndim == 2:
            writer.add_tensor(new_name, gguf.quantize(values, eight_bit), raw_dtype=eight_bit)
        else:
            writer.add_tensor(new_name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _describe_network(writer, config):
    for add, key in {
        writer.add_block_count: "num_hidden_layers",
        writer.add_context_length: "max_position_embeddings",
        writer.add_embedding_length: "hidden_size",
        writer.add_feed_forward_length: "intermediate_size",
        writer.add_head_count: "num_attention_heads",
        writer.add_head_count_kv: "num_key_value_heads",
        writer.add_layer_norm_rms_eps: "rms_norm_eps",
        writer.add_rope_freq_base: "rope_theta",
        writer.add_bos_token_id: "bos_token_id",
        writer.add_eos_token_id: "eos_token_id",
    }.items():
        add(config[key])


def _describe_tokenizer(writer, folder, config):
    from gguf import TokenType
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder)
    ids = range(config["vocab_size"])
    controls = {number for number, token in tokenizer.added_tokens_decoder.items() if token.special}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(ids)))
    writer.add_token_types([TokenType.CONTROL if number in controls else TokenType.NORMAL for number in ids])
    writer.add_token_merges((folder / "merges.txt").read_text(encoding="utf-8").rstrip("\n").split("\n")[1:])
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)


def folder():
    if not GGUF.exists():
        pytest.skip(f"needs {MODEL}; {HINT}")
    return FOLDER


def vision_folder():
    if not (VISION_FOLDER / "model.safetensors").exists():
        pytest.skip(f"needs {VISION_MODEL}; {HINT}")
    return VISION_FOLDER


@contextmanager
def llama_server(*options):
    """Yields the base URL of a llama-server that serves the model as "smol"."""
    folder()
    program = shutil.which("llama-server", path=f"{CACHE / 'llama/bin'}{os.pathsep}{os.environ['PATH']}")
    if program is None:
        pytest.skip(f"needs llama-server; {HINT}")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = f"--alias smol --host 127.0.0.1 --port {port} -c 8192 -np 4 -t 1 --offline --no-cache-prompt"
    command = [program, "-m", GGUF, *flags.split(), *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            _wait_for(f"http://127.0.0.1:{port}/health", server)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def _wait_for(url, server):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            urllib.request.urlopen(url, timeout=5).close()
            return
        except OSError:
            time.sleep(0.2)
    raise RuntimeError("llama-server did not come up")


if __name__ == "__main__":
    prepare()
