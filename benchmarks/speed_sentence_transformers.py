"""The encoders of texts beside sentence-transformers, with the same models on one core.

    LABELWORTH_PEER_PYTHON=other/bin/python python -m benchmarks speed_sentence_transformers

That interpreter has sentence-transformers, which is no dependency of ours.
"""

from __future__ import annotations

import json
import os
import subprocess
from functools import partial

import numpy as np

from benchmarks import datasets
from benchmarks.speed_classification import table
from benchmarks.speed_encoder import TEXT, timed
from labelworth.features.encoders.defaults import DEFAULT_MODELS, resolve_spec
from labelworth.features.encoders.pretrained import PretrainedEncoder

COUNTS = (32, 320)

_PEER = """
import json, sys, time, torch
from sentence_transformers import SentenceTransformer
torch.set_num_threads(1)
for line in sys.stdin:
    folder, batches = json.loads(line)
    model, found = SentenceTransformer(folder, device="cpu"), []
    for kind in (torch.float32, torch.bfloat16):
        model.to(kind).encode(batches[0])
        for texts in batches:
            began, vectors = time.process_time(), model.encode(texts, convert_to_tensor=True)
            found.append([time.process_time() - began, vectors.tolist()])
    print(json.dumps(found), flush=True)
"""


def main() -> None:
    if not (python := os.environ.get("LABELWORTH_PEER_PYTHON")):
        print("Skipped: LABELWORTH_PEER_PYTHON is not set, so the peer cannot be run.")
        return
    batches, rows = [datasets.classification("banking", 0).items[:count] for count in COUNTS], []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([python, "-c", _PEER], text=True, **pipes) as peer:
        for name in DEFAULT_MODELS["text"]:
            encoder = PretrainedEncoder(resolve_spec(name, None, TEXT))
            print(json.dumps([str(encoder.download()), batches]), file=peer.stdin, flush=True)
            theirs = json.loads(peer.stdout.readline())
            ours = timed(*(partial(encoder.encode, texts) for texts in batches))
            for at, (count, (seconds, vectors)) in enumerate(zip(COUNTS, ours, strict=True)):
                (single, exact), (half, _) = theirs[at :: len(COUNTS)]
                lengths = np.linalg.norm(vectors, axis=1) * np.linalg.norm(exact, axis=1)
                rates = [f"{count / each:,.0f}" for each in (single, half, seconds)]
                ratios = f"{single / seconds:.1f} / {half / seconds:.1f}"
                cosine = ((vectors * exact).sum(axis=1) / lengths).mean()
                rows.append([name.split("/")[1], str(count), *rates, ratios, f"{cosine:.3f}"])
    header = ["Model", "Texts", "float32", "bfloat16", "Ours", "Ours over theirs", "Mean cosine"]
    table("Texts a second, beside sentence-transformers", header, rows)


if __name__ == "__main__":
    main()
