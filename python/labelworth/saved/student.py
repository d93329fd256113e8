"""What a saved model of texts or rows predicts with: a linear model plus a small network."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from labelworth.arrays import Float32Array, FloatArray
from labelworth.features.encoders import Encoder
from labelworth.features.fields import encoder_of
from labelworth.features.mentions import Mentions
from labelworth.features.vectors import Vectors, unit_length
from labelworth.models import hurdle
from labelworth.models.base import Portable
from labelworth.models.top_label import TopLabelCalibration
from labelworth.serialization import Context, State
from labelworth.tasks.base import Items

LINKS: dict[str, Callable[[FloatArray], FloatArray]] = {
    "softmax": lambda scores: softmax(scores, axis=1),
    "counts": lambda scores: softmax(np.logaddexp(0, scores), axis=1),
    "sigmoid": hurdle.probabilities,
    "normal": lambda scores: np.column_stack([scores[:, 0], np.exp(scores[:, 1])]),
}
"""From a row of scores for each item to a row for each unit, as `Model.predict_proba` gives.

The scores are the classes' logits, the logs of their counts over the prior count, the labels' log
odds, or a number's mean and the log of its deviation.
"""

Layers = list[tuple[Float32Array, Float32Array]]
"""The weights and the biases of each layer of a multilayer perceptron."""


def activations(layers: Layers, inputs: Float32Array) -> list[Float32Array]:
    """The inputs, each hidden layer's rectified outputs, and the last layer's outputs."""
    found = [inputs]
    for depth, (weights, biases) in enumerate(layers, start=1):
        outputs = found[-1] @ weights
        outputs += biases
        found.append(outputs if depth == len(layers) else np.maximum(outputs, 0, out=outputs))
    return found


def network_inputs(block: Mapping[str, Any], vectors: Vectors) -> Float32Array:
    """What the network sees of one kind of features."""
    projected = vectors if block["projection"] is None else vectors @ block["projection"]
    centred = np.asarray(projected - block["origin"], dtype=np.float32)
    return (unit_length(centred) if block["normalise"] else centred) * np.float32(block["gain"])


class Student(Portable):
    """scores = offset + scale * (network(projected vectors) + vectors @ linear) + mentions."""

    kind = "student"

    def __init__(self, state: State) -> None:
        self.state, blocks = state, state["blocks"]
        self._features = [block["features"] for block in blocks]
        self._blocks = [{key: _single(value) for key, value in b.items()} for b in blocks]
        self._link = LINKS[state["link"]]
        if "empty_shift" in state:
            self._link = partial(hurdle.probabilities, empty_shift=float(state["empty_shift"]))
        self._top_label: TopLabelCalibration | None = state.get("top_label")
        self._mentions = [(Mentions(m["words"]), m["weights"]) for m in state["mentions"]]
        # Arrays that do not fit each other fail now, and not at the first prediction.
        self.link(self.scores([np.zeros((1, len(b["linear"])), np.float32) for b in blocks]))

    def to_dict(self) -> dict[str, Any]:
        return dict(self.state)

    @classmethod
    def from_dict(cls, state: State, context: Context) -> Self:
        return cls(state)

    @property
    def encoder(self) -> Encoder | None:
        return next(filter(None, map(encoder_of, self._features)), None)

    def scores(self, vectors: Sequence[Vectors]) -> FloatArray:
        """A row of scores for each row of vectors, which are given for each kind of features."""
        pairs = list(zip(self._blocks, vectors, strict=True))
        inputs = np.hstack([network_inputs(block, rows) for block, rows in pairs])
        outputs = activations(self.state["layers"], inputs)[-1]
        outputs = outputs + sum(rows @ block["linear"] for block, rows in pairs)
        return np.asarray(self.state["offset"] + self.state["scale"] * outputs)

    def predict_proba(self, items: Items) -> FloatArray:
        """Shape (units, classes)."""
        pairs = zip(self._features, self._blocks, strict=True)
        # A table without any feature is encoded as one column of zeros.
        scores = self.scores([own.encode(items)[:, : len(b["linear"])] for own, b in pairs])
        for mentions, weights in self._mentions:
            scores += weights * mentions.found_in(items)
        return self.link(scores)

    def link(self, scores: FloatArray) -> FloatArray:
        """The calibrated predictions that these scores stand for."""
        found = self._link(scores)
        return found if self._top_label is None else self._top_label.apply(found)


def _single(value: Any) -> Any:
    """Large matrices are stored in half precision, which SciPy cannot multiply."""
    return value.astype(np.float32) if getattr(value, "dtype", None) == np.float16 else value
