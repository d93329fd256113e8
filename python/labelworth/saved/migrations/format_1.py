"""Saved models of format 1, which held the vectors of the labelled items and of some landmarks.

They must go on predicting as they did, so the arithmetic of that release is kept here, on the
file's own keys. It shares nothing with today's models.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from labelworth.arrays import Float32Array, FloatArray
from labelworth.features.mentions import Mentions
from labelworth.features.vectors import (
    Vectors,
    products,
    squared_lengths,
    unit_length,
)
from labelworth.models.base import Portable
from labelworth.saved.archive import Arrays, pack, unpack
from labelworth.saved.student import LINKS
from labelworth.serialization import PORTABLE, Context, State
from labelworth.tasks.base import Items

Part = Mapping[str, Any]
"""One of the file's objects: its fields, and its `kind`."""

_TEXT_COLUMNS = 3 << 17
_BLOCK = 2000


def upgrade(description: Mapping[str, Any], arrays: Arrays) -> dict[str, Any]:
    """The file's description in format 2."""
    labels, utility, model = (
        unpack(_as_dicts(description[name]), arrays, {}, {})
        for name in ("labels", "utility", "model")
    )
    if model["kind"] == "tagger":
        options = dict(model["options"])
        options["biases"] = options.pop("leanings")
        kind, state = "tagger", model | {"projection": model["space"]["axes"], "options": options}
    elif model["kind"] == "parzen" and model["width"] != len(labels):
        raise ValueError("a false shape")
    else:
        kind, state = Format1Predictor.kind, model
    contents = {name: description[name] for name in ("task", "answer", "about")}
    contents |= {"labels": labels, "utility": _utility(utility)}
    return {
        "contents": pack(contents, arrays, {}),
        "model": {"component": [kind, pack(state, arrays, {})]},
    }


def _as_dicts(plain: Any) -> Any:
    """The same JSON, with each of format 1's objects as a dict of its fields and its `kind`."""
    if isinstance(plain, list):
        return list(map(_as_dicts, plain))
    if not isinstance(plain, dict):
        return plain
    ((kind, content),) = plain.items()
    if kind in ("tuple", "pairs", "array", "sparse"):
        return {kind: _as_dicts(content)}
    if kind == "shared":
        return None
    return {"pairs": [["kind", kind], *([name, _as_dicts(own)] for name, own in content.items())]}


def _utility(old: Part) -> Part:
    if old["kind"] != "utility":
        return old
    if old["separate"]:
        uses = [(weight, _utility(use)) for weight, use in old["separate"]]
        return {"kind": "separate", "uses": uses}
    return {**old, "kind": "table"}


def _features(old: Part) -> Part:
    match old["kind"]:
        case "text features":
            every = {"kept": None, "idf": old["rarity"].reshape(_TEXT_COLUMNS)}
            return {"kind": "text", "shares": old["shares"], "unseen_idf": 1.0} | every
        case "embeddings":
            return old
    table = {name: old[name] for name in ("columns", "width", "sparse")} | {"kind": "table"}
    table |= {"knots": None, "ranked": False, "weights": None}
    if old["sparse"]:
        return table | {"kept": None, "scale": old.get("largest", 1.0)}
    if old["kind"] == "unscaled":
        plain: dict[str, Any] = {"scale": 1.0, "limit": None, "missing": [], "categories": []}
        numeric = [[at] for at in range(len(old["centre"]))]
        return table | plain | {"numeric": numeric, "centre": old["centre"]}
    return table | {
        **{name: old[name] for name in ("centre", "scale")},
        "numeric": [[at] for at in old["numeric"]],
        "limit": 6.0,
        "missing": [[at] for at, gappy in zip(old["numeric"], old["gappy"], strict=True) if gappy],
        "categories": [(at, name) for at, names in old["categories"].items() for name in names],
    }


def _check_width(features: Part, vectors: Vectors) -> None:
    """A sparse matrix may state any width, and multiplying by it takes memory to match."""
    if sparse.issparse(vectors) and vectors.shape[1] != features.get("width", _TEXT_COLUMNS):
        raise ValueError("a false shape")


def _distances(first: Vectors, second: Vectors) -> Any:
    own, other = squared_lengths(first), squared_lengths(second)
    return np.maximum(own[:, None] + other - 2 * products(first, second), 0)


class Format1Predictor(Portable):
    """A Gaussian process or a Parzen model."""

    kind = "format 1"

    def __init__(self, model: Part, context: Context) -> None:
        self._model, self._context = model, context
        if model["kind"] == "parzen":
            _check_width(model["features"], model["vectors"])
            self._features = [self._load(model["features"])]
            self._votes = np.reshape([*model["labels"].values()], (-1, model["width"]))
            return
        space = model["space"]
        self._spaces = [space, space["encoded"]] if space["kind"] == "blend" else [space]
        for own in self._spaces:
            _check_width(own["features"], own["landmarks"])
            _check_width(own["features"], own["pool"]["vectors"])
        self._features = [self._load(own["features"]) for own in self._spaces]

    @classmethod
    def from_dict(cls, state: State, context: Context) -> Self:
        return cls(state, context)

    @property
    def encoder(self) -> Any:
        return self._context["encoder"]

    def _load(self, features: Part) -> Any:
        state = _features(features)
        return PORTABLE[state["kind"]].from_dict(state, self._context)

    def predict_proba(self, items: Items) -> FloatArray:
        """Shape (units, classes)."""
        vectors = [features.encode(items) for features in self._features]
        predict = self._parzen if self._model["kind"] == "parzen" else self._gaussian
        starts = range(0, len(items), _BLOCK)
        found = np.vstack([predict([own[at : at + _BLOCK] for own in vectors]) for at in starts])
        if self._model["kind"] != "several":
            return found
        weights = self._model["odds"]["weights"].T[2:]
        for mentions, weight in zip(self._model["hints"]["mentions"], weights, strict=False):
            found += weight * Mentions(mentions["telling"]).found_in(items)
        return LINKS["sigmoid"](found)

    def _parzen(self, vectors: list[Vectors]) -> FloatArray:
        model = self._model
        distances = _distances(vectors[0].astype(np.float64), model["vectors"])
        counts = model["prior"] + np.exp(-model["gamma"] * distances) @ self._votes
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))

    def _gaussian(self, vectors: list[Vectors]) -> FloatArray:
        """Probabilities, a number's mean and deviation, or several labels' log odds."""
        model, posterior = self._model, self._model["posterior"]
        points = [_Points.of(*pair) for pair in zip(self._spaces, vectors, strict=True)]
        covariance, variances = _prior(posterior["kernel"], points)
        means = covariance @ posterior["weights"]
        if trust := posterior["kernel"]["trust"]:
            means += trust * points[-1].zero_shot(model["space"]["leaning"])
        if tail := posterior["tail"]:
            means += vectors[0][:, tail["columns"]] @ tail["weights"]
        if model["kind"] == "classes":
            calibration = model["calibration"]
            return LINKS["softmax"](calibration["slope"] * means + calibration["biases"])
        if model["kind"] == "several":
            weights, hints = model["odds"]["weights"].T, model["hints"]
            if hints["directions"] is None:
                return np.asarray(weights[0] + weights[1] * means)
            nearness = vectors[-1] @ hints["directions"].T - hints["usual"]
            return np.asarray(weights[0] + weights[1] * means + weights[-1] * nearness)
        level, rest = model["level"], 1 - means[:, 1]
        explained = np.square(covariance @ posterior["factor"].T) @ posterior["signs"]
        totals = np.maximum(variances - explained, 0) + level["doubt"] * rest**2 + level["noise"]
        centres = level["origin"] + means[:, 0] + level["mean"] * rest
        return np.column_stack([centres, level["spread"] * np.sqrt(totals)])


@dataclass(frozen=True)
class _Points:
    """New items in one space: their vectors, squared lengths, and graph and topic coordinates."""

    space: Part
    vectors: Vectors
    lengths: Float32Array
    places: Float32Array

    @classmethod
    def of(cls, space: Part, vectors: Vectors) -> _Points:
        lengths, others = squared_lengths(vectors), space["landmark_lengths"]
        inner = products(vectors, space["landmarks"])
        if space["directional"]:
            distances = 2 - 2 * inner / np.sqrt(np.outer(lengths + 1e-12, others + 1e-12))
        else:
            distances = lengths[:, None] + others - 2 * inner
        places = _graph_places(space["graph"]["modes"], np.maximum(distances, 0))
        if topics := space["topics"]:
            in_topics = unit_length(inner @ topics["axes"] - topics["origin"])
            places = np.hstack([places, in_topics]) * 0.5**0.5
        if space["gaps"]:
            places[lengths == 0] = 0
        return cls(space, vectors, lengths, places)

    def prior(self, sharpness: float, graph: float) -> tuple[Any, Any]:
        """The covariances with the labelled items, and the variances."""
        pool, lengths = self.space["pool"], self.lengths
        if self.space["directional"]:
            inner = products(self.vectors, pool["vectors"])
            between, own = (x * (1 - sharpness + sharpness * x) for x in (inner, lengths))
        else:
            distances = _distances(self.vectors, pool["vectors"])
            between, own = np.exp(-sharpness / self.space["spread"] * distances), 1.0
        return (
            0.05 + (1 - graph) * between + graph * self.places @ pool["places"].T,
            0.05 + (1 - graph) * own + graph * squared_lengths(self.places),
        )

    def zero_shot(self, names: Part) -> FloatArray:
        """The prior mean that the labels' names give."""
        near = products(self.vectors, names["vectors"])
        if self.places.shape[1]:
            near = (near + self.places @ names["places"].T) / 2
        likeness = np.full((len(near), len(names["telling"])), names["rest"])
        likeness[:, names["telling"]] = near
        likeness[self.lengths == 0] = 0
        means = 0.7 * softmax(10 * likeness, axis=1) + 0.3 * likeness
        return np.asarray(means - means.mean(axis=1, keepdims=True))


def _graph_places(modes: Float32Array, distances: Float32Array) -> Float32Array:
    """A weighted mean of the modes at the eleven nearest landmarks, scaled to length one."""
    if not modes.size:
        return np.zeros((len(distances), modes.shape[1]), dtype=np.float32)
    nearest = np.argpartition(distances, 11, axis=1)[:, :12]
    near = np.take_along_axis(distances, nearest, axis=1)
    weights = np.sqrt(near[:, -1:] - near[:, :-1]) + 1e-6
    places = unit_length(np.einsum("ij,ijk->ik", weights, modes[nearest[:, :-1]]))
    places[np.ptp(distances, axis=1) == 0] = 0
    return places


def _prior(kernel: Part, points: list[_Points]) -> tuple[FloatArray, FloatArray]:
    between, own = points[0].prior(kernel["sharpness"], kernel["graph"])
    if len(points) > 1:
        encoded, share = points[1], kernel["encoder"]
        other, variances = encoded.prior(kernel["encoder_sharpness"], kernel["encoder_graph"])
        # To the encoder, the items without a vector are like each other.
        gaps = encoded.lengths == 0
        other = other + np.outer(gaps, encoded.space["pool"]["lengths"] == 0)
        between, own = between + share * (other - between), own + share * (variances + gaps - own)
    return between.astype(np.float64), own.astype(np.float64)
