"""`labelworth ask` against a real server on loopback: llama.cpp's, with SmolLM2-360M-Instruct.

    micromamba create -p llama -c conda-forge llama.cpp
    pip install gguf safetensors
    python -m benchmarks.real_model llama/bin/llama-server

It checks the protocol, and compares the statement with the server's own count of tokens. The
model is far too small to be a good annotator, and the project has to find that out.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import numpy as np

from benchmarks.datasets import data_folder, read_sentences, runs_folder, whole
from labelworth.cli import main
from labelworth.formats.records import Record, SourceFile
from labelworth.project import create

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
DESCRIPTIONS = {
    "ham": "a personal message",
    "spam": "an advertisement, a prize or a scam",
    "PER": "a person's name",
    "ORG": "an organisation's name",
    "LOC": "a place's name",
}


def convert(target: Path) -> None:
    """Write the model as GGUF, with its matrices in eight bits."""
    import gguf
    from huggingface_hub import snapshot_download
    from safetensors import deserialize

    folder = Path(snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"]))
    config, tokenizer, chat = (
        json.loads((folder / f"{name}.json").read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    out = gguf.GGUFWriter(target.with_suffix(".part"), "llama")
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_block_count(config["num_hidden_layers"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(heads["q_proj"])
    out.add_head_count_kv(heads["k_proj"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    vocabulary, special = tokenizer["model"]["vocab"], {x["id"] for x in tokenizer["added_tokens"]}
    kinds = (gguf.TokenType.NORMAL, gguf.TokenType.CONTROL)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(sorted(vocabulary, key=vocabulary.get))
    out.add_token_types([kinds[number in special] for number in range(len(vocabulary))])
    out.add_token_merges(tokenizer["model"]["merges"])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    out.add_chat_template(chat["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in deserialize((folder / "model.safetensors").read_bytes()):
        # A bfloat16 is the upper half of a float32.
        halves = np.frombuffer(tensor["data"], np.uint16).reshape(tensor["shape"])
        values = (halves.astype(np.uint32) << 16).view(np.float32)
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring dimensions, where transformers pairs the two halves.
            values = (
                values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
            )
        kind = gguf.GGMLQuantizationType.Q8_0 if values.ndim == 2 else gguf.GGMLQuantizationType.F32
        known = names.get_name(name, try_suffixes=[".weight"])
        out.add_tensor(known, gguf.quants.quantize(values, kind), raw_dtype=kind)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    target.with_suffix(".part").rename(target)


def fetch(url: str) -> str:
    with build_opener(ProxyHandler({})).open(url, timeout=30) as response:
        return response.read().decode()


@contextlib.contextmanager
def serving(program: str, model: Path) -> Iterator[str]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    words = f"--host 127.0.0.1 --port {port} --threads 1 --parallel 1 --ctx-size 2048 --metrics"
    url, quiet = f"http://127.0.0.1:{port}", subprocess.DEVNULL
    with subprocess.Popen(
        [program, "-m", model, *words.split()], stdout=quiet, stderr=quiet
    ) as server:
        try:
            for _ in range(240):
                with contextlib.suppress(OSError):
                    fetch(f"{url}/health")
                    break
                time.sleep(0.5)
            yield url
        finally:
            server.terminate()


def written(url: str) -> int:
    """The tokens that the server says it has written."""
    return int(
        re.findall(r"^llamacpp:tokens_predicted_total (\d+)", fetch(f"{url}/metrics"), re.M)[0]
    )


def command(*words: object) -> Any:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main([*map(str, words), "--json"]) == 0
    return json.loads(printed.getvalue())


def trial(url: str, folder: Path, task: str, labels: list[str], records: list[Record]) -> None:
    source = {"machine": "llm", "endpoint": f"{url}/v1", "model": MODEL, "concurrency": 2}
    settings = {"task": task, "labels": labels, "goal": "labels"}
    settings["descriptions"] = {name: DESCRIPTIONS[name] for name in labels if name in DESCRIPTIONS}
    settings["sources"] = {"smol": source | {"pay": "token:100/400", "timeout": 600}}
    with create(folder, settings, [(SourceFile(task, "jsonl"), records)], "ignore") as project:
        plan, before = command("ask", folder, "--source", "smol", "--dry-run"), written(url)
        summary = command("ask", folder, "--source", "smol")
        assert command("ask", folder, "--source", "smol")["spent"] == 0, (
            "something was bought twice"
        )
        label_type, marks, confidences = project.task.label_type, [], []
        for index, record in enumerate(records):
            for answer in project.log.state(index).noisy.values():
                if answer.label is not None:
                    pairs = zip(
                        label_type.parts(answer.label), label_type.parts(record.label), strict=True
                    )
                    marks += [answered == true for answered, true in pairs if answered is not None]
                    confidences.append(answer.confidence)
        for index, record in enumerate(records):
            project.learner.teach(index, record.label)
        (found,) = command("agreement", folder)["sources"]
        cells = [
            *(task, len(records), summary["answers"], sum(x is not None for x in confidences)),
            *(f"{x:.3f}" for x in (plan["price"], summary["spent"], plan["most"])),
            *(project.log.accounts()["smol"].tokens_out, written(url) - before),
            *(f"{np.mean(marks):.0%}", f"{found['accuracy']:.0%}"),
        ]
    print("|", " | ".join(map(str, cells)), "|", summary["faults"] or "", flush=True)


def run(program: str) -> None:
    model = runs_folder() / "smollm2-360m-q8.gguf"
    if not model.exists():
        model.parent.mkdir(parents=True, exist_ok=True)
        convert(model)
    messages = list(zip(whole("sms").gold, whole("sms").items, strict=True))
    chosen = [x for name in ("ham", "spam") for x in [m for m in messages if m[0] == name][:15]]
    texts = [Record(str(at), text, label=name) for at, (name, text) in enumerate(chosen)]

    def sentences(path: str, task: str, count: int) -> list[Record]:
        pairs = zip(*read_sentences(data_folder() / path, task), strict=True)
        short = [
            (words, tags) for words, tags in pairs if 4 < len(words) < 10 and len(set(tags)) > 1
        ]
        return [Record(str(at), " ".join(w), w, label=t) for at, (w, t) in enumerate(short[:count])]

    spans = sentences("uner_english_ewt/en_ewt-ud-dev.iob2", "spans", 6)
    tags = sentences("ud_english_ewt/en_ewt-ud-dev.conllu", "tagging", 2)
    print(
        "| Task | Items | Answers | With a confidence | Expected price | Paid | At most "
        "| Tokens written, on the statement | By the server's count | Right | Estimated |"
    )
    with serving(program, model) as url, tempfile.TemporaryDirectory() as scratch:
        trial(url, Path(scratch) / "a", "text", ["ham", "spam"], texts)
        trial(url, Path(scratch) / "b", "spans", ["PER", "ORG", "LOC"], spans)
        trial(url, Path(scratch) / "c", "tagging", sorted({t for r in tags for t in r.label}), tags)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("server", help="the path of llama-server")
    run(parser.parse_args().server)
