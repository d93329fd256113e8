"""How near the EVSI kernel, the update and the encoders come to the limits of one core.

The limits are a large matrix product and a large copy, timed in the same run. A part's least
possible time is that of its arithmetic at the product's rate, or of its reading at the copy's.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from benchmarks import datasets
from benchmarks.savings_images import read
from benchmarks.speed_classification import table
from labelworth._core import gaussian as core
from labelworth._core.evsi import Kernel
from labelworth.features.encoders import files
from labelworth.features.encoders.defaults import (
    DEFAULT_MODELS,
    IMAGE_MODELS,
    resolve_spec,
    split_pin,
)
from labelworth.features.encoders.onnx.network import open_session
from labelworth.features.encoders.onnx.vision import PATCHES
from labelworth.features.encoders.pretrained import PretrainedEncoder
from labelworth.features.encoders.tokenizer import Tokenizer
from labelworth.features.products import Pairs, Term, whole
from labelworth.tasks import make_task

RNG = np.random.default_rng(0)
SIDE, COPIED = 1536, 2**27
OPERATIONS_PER_CLASS = 36
"""In the logit rule under 0-1 loss, for one pair. An exponential counts as its 14 operations."""


class Work(NamedTuple):
    """Something to time, and the least that it must do."""

    run: Callable[[], object]
    floats: float = 0
    """Operations in single precision."""
    integers: float = 0
    """Operations on bytes."""
    read: float = 0
    """Bytes."""


def least_seconds(run: Callable[[], object], budget: float = 0.15) -> float:
    """The least CPU time of two runs, or of as many as the budget allows."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < budget:
        began = time.process_time()
        run()
        times.append(time.process_time() - began)
    return min(times)


def normal(*shape: int) -> np.ndarray:
    return RNG.standard_normal(shape, dtype=np.float32)


def limits() -> list[Callable[[], float]]:
    """Each measures a rate: of float operations, of byte operations, and of bytes copied."""
    square, source, copy = normal(SIDE, SIDE), np.ones(COPIED, np.uint8), np.ones(COPIED, np.uint8)
    ports = [
        [helper.make_tensor_value_info(name, kind, [SIDE, SIDE])]
        for name, kind in (("a", TensorProto.UINT8), ("c", TensorProto.INT32))
    ]
    weights = [numpy_helper.from_array(square.astype(np.int8), "b")]
    product = helper.make_node("MatMulInteger", ["a", "b"], ["c"])
    graph = helper.make_graph([product], "product", *ports, weights)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    session, rows = open_session(model.SerializeToString()), {"a": np.ones_like(square, np.uint8)}
    return [
        lambda: 2 * SIDE**3 / least_seconds(lambda: square @ square),
        lambda: 2 * SIDE**3 / least_seconds(lambda: session.run(None, rows)),
        lambda: COPIED / least_seconds(lambda: np.copyto(copy, source)),
    ]


def kernel(spread: float, operations: int, times: int) -> Work:
    targets, candidates = (RNG.dirichlet(np.full(10, 0.3), n) for n in (500, 300 * times))
    prepared = Kernel(targets, np.ones(500), [(1.0, np.eye(10))])
    shifts = spread * normal(len(candidates), 500)
    run = partial(prepared.logit_gains, candidates, shifts)
    return Work(run, floats=operations * shifts.size, read=shifts.nbytes)


def covariance(times: int) -> Work:
    sides = [
        whole(x, np.square(x).sum(axis=1)) for x in (normal(300 * times, 384), normal(500, 384))
    ]
    pairs = Pairs([Term(1.0, *sides, 1e-3, radial=True)])
    return Work(pairs.matrix, floats=2 * 300 * times * 500 * 384)


def update(labels: int, times: int) -> Work:
    """Conditioning a pool of 10,000 with ten classes and 500 labels on some more."""
    explained = normal(10_000 * times, 500 + labels)
    beliefs = np.zeros((len(explained), 10)), np.ones(len(explained))
    evidence = normal(labels, 500) / 500, np.ones((labels, 10)), np.ones(labels)
    run = partial(core.absorb, explained, *beliefs, *evidence)
    return Work(run, floats=2 * len(explained) * 510 * labels, read=explained.nbytes)


def encoder(name: str, task: str, times: int) -> Work:
    """A transformer multiplies each token by its weights in bytes, and attends in floats."""
    spec = resolve_spec(*split_pin(name), make_task(task, ["a", "b"]))
    own = PretrainedEncoder(spec)
    config = files.read_config(own.download(), "config.json")
    if spec.images:
        items = read("trashnet").items[: 2 * times]
        lengths = np.full(len(items), PATCHES + 1)
    else:
        items, tokenizer = (
            datasets.whole("banking77").items[::9][: 40 * times],
            Tokenizer(own.download()),
        )
        lengths = np.array([len(tokenizer.encode_text(text)) + 2 for text in items])
        items = [text.split() for text in items] if spec.layers else items
    width, layers = config["hidden_size"], max(spec.layers, default=config["num_hidden_layers"])
    integers = 2 * 12 * width**2 * layers * float(lengths.sum())
    return Work(partial(own.encode, items), 4 * width * layers * float(lengths @ lengths), integers)


def parts() -> Iterator[tuple[str, Callable[[int], Work]]]:
    yield "EVSI kernel, no pair skipped", partial(kernel, 5.0, 10 * OPERATIONS_PER_CLASS)
    yield "EVSI kernel, every pair skipped", partial(kernel, 1e-6, 0)
    yield "Covariances of candidates and targets", covariance
    yield "Update with one label", partial(update, 1)
    yield "Update with 30 labels", partial(update, 30)
    yield "Encoder of texts", partial(encoder, DEFAULT_MODELS["text"][0], "text")
    yield "Encoder of words", partial(encoder, DEFAULT_MODELS["words"][0], "spans")
    yield "Encoder of images", partial(encoder, IMAGE_MODELS["image"], "image")


def main() -> None:
    datasets.data_folder()
    meters, timed = limits(), {}
    rates = [meter() for meter in meters]
    for name, make in parts():
        works = map(make, (1, 10))
        timed[name] = [(work[1:], least_seconds(work.run)) for work in works]
    rates = [max(rate, meter()) for rate, meter in zip(rates, meters, strict=True)]
    header = ["Product in float32", "Product in int8", "Copy"]
    units = ("GFLOP/s", "GOP/s", "GB/s")
    table("Limits", header, [[f"{x / 1e9:.0f} {y}" for x, y in zip(rates, units, strict=True)]])
    rows = []
    for name, sizes in timed.items():
        rows.append([name])
        for amounts, seconds in sizes:
            floats, integers, reading = np.divide(amounts, rates)
            rows[-1] += [
                f"{1e3 * seconds:.2f} ms",
                f"{seconds / max(floats + integers, reading):.1f}",
            ]
        rows[-1].append("copy" if reading > floats + integers else "product")
    header = ["Part", "Usual size", "Over the limit", "Ten times", "Over the limit", "Limit"]
    table("Parts", header, rows)


if __name__ == "__main__":
    main()
