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
from benchmarks.speed_encoder import REPEATS, TEXT, timed
from labelworth.features.encoders.defaults import DEFAULT_MODELS, resolve_spec
from labelworth.features.encoders.pretrained import PretrainedEncoder

COUNTS = (32, 320)

_PEER = """
import json, os, sys, time, torch
os.environ["USE_HUB_KERNELS"] = "NO"
from sentence_transformers import SentenceTransformer
torch.set_num_threads(1)
def timed(texts):
    began, vectors = time.process_time(), model.encode(texts, convert_to_tensor=True)
    return [time.process_time() - began, vectors.tolist()]
def best(texts):
    return min(timed(texts) for _ in range(int(sys.argv[1])))
for line in sys.stdin:
    name, revision, batches = json.loads(line)
    model = SentenceTransformer(name, revision=revision, device="cpu")
    single, found = best(batches[0][:2])[0], list(map(best, batches))
    model.to(torch.bfloat16)
    # A processor without bfloat16 emulates it, many times slower.
    for texts, own in zip(batches, found) if best(batches[0][:2])[0] < 2 * single else ():
        own[0] = min(own[0], best(texts)[0])
    print(json.dumps(found), flush=True)
"""


def main() -> None:
    if not (python := os.environ.get("LABELWORTH_PEER_PYTHON")):
        print("Skipped: LABELWORTH_PEER_PYTHON is not set, so the peer cannot be run.")
        return
    batches, rows = [datasets.classification("banking", 0).items[:count] for count in COUNTS], []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([python, "-c", _PEER, str(REPEATS)], text=True, **pipes) as peer:
        for name in DEFAULT_MODELS["text"]:
            encoder = PretrainedEncoder(resolve_spec(name, None, TEXT))
            print(json.dumps([name, encoder.spec.revision, batches]), file=peer.stdin, flush=True)
            theirs = json.loads(peer.stdout.readline())
            ours = timed(*(partial(encoder.encode, texts) for texts in batches))
            for count, (seconds, vectors), (other, exact) in zip(COUNTS, ours, theirs, strict=True):
                lengths = np.linalg.norm(vectors, axis=1) * np.linalg.norm(exact, axis=1)
                cosine = ((vectors * exact).sum(axis=1) / lengths).mean()
                rates = [f"{count / each:,.0f}" for each in (other, seconds)]
                rows.append([name.split("/")[1], str(count), *rates])
                rows[-1] += [f"{other / seconds:.1f}", f"{cosine:.3f}"]
    header = ["Model", "Texts", "Theirs", "Ours", "Ours over theirs", "Mean cosine"]
    table("Texts a second, beside sentence-transformers", header, rows)


if __name__ == "__main__":
    main()
