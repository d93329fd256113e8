"""Distilling a model that predicts from its pool's vectors into weights that hold none of them.

The student learns the teacher's scores at synthetic items, each a random mix of the features of
a few of the pool's items. This adapts model compression (Bucila, Caruana and
Niculescu-Mizil, 2006), fitted to logits as by Ba and Caruana (2014).
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from labelworth import progress
from labelworth.arrays import Float32Array, FloatArray, IntArray
from labelworth.features.embeddings import Embeddings
from labelworth.features.fields import unwrapped
from labelworth.features.vectors import Features, Vectors, rows_with_values, squared_lengths
from labelworth.models.base import MIN_ITEMS, Teacher, check_savable
from labelworth.saved.student import Layers, Student, activations, network_inputs
from labelworth.tasks.rows import Rows
from labelworth.utility import Utility


@dataclass(frozen=True)
class StudentSettings:
    """The student's size and training. `benchmarks.saved_fidelity` measures what they give."""

    max_items: int = 30_000
    mixes_per_item: int = 16
    samples: tuple[int, int] = (2000, 60_000)
    """The fewest and the most synthetic items."""
    partners: int = 3
    """How many other items each takes entries from."""
    share: float = 0.7
    """The largest share of its entries that it takes from one partner."""
    neighbours: int = 40
    random_partners: float = 0.2
    """The share of partners that are drawn from the whole pool, and not from the neighbours."""
    components: int = 128
    """How many principal components of sparse vectors the network sees."""
    width: int = 256
    rounds: int = 3
    epochs: int = 5
    """In each round."""
    batch: int = 128
    min_steps: int = 720
    """A small pool gets more epochs, until the network has taken this many steps."""
    rate: float = 3e-3
    """Adam's learning rate at the full `width`. A narrower network's is larger in proportion."""
    ridge: float = 3.0
    """The linear part's penalty, as a share of a vector's mean squared length."""
    ridge_steps: int = 8


SETTINGS = StudentSettings()
_BLOCK = 3000


@progress.step("Distilling the model")
def distil(teacher: Teacher, utility: Utility) -> tuple[Student, float | None]:
    """A student that gives about the teacher's scores, from features that several items share.

    Returns:
        The student, and the share of the teacher's decisions on the pool that it keeps. For
        numbers that is `None`.
    """
    rng = np.random.default_rng(0)
    rows = _distinct(teacher, rng)
    check_savable(len(rows))
    blocks = [
        _Block(features, vectors[rows], rng)
        for features, vectors in zip(teacher.features, teacher.vectors, strict=True)
    ]
    _mix(blocks, rng)
    starts = range(0, blocks[0].mixed.shape[0], _BLOCK)
    scores = np.vstack(
        [
            teacher.scores([block.widened(slice(at, at + _BLOCK)) for block in blocks])
            for at in starts
        ]
    )
    offset, scale = scores.mean(axis=0), scores.std(axis=0)
    targets = ((scores - offset) / np.where(scale > 0, scale, 1)).astype(np.float32)
    layers, linear = _fit(blocks, targets, rng)
    state = {
        "blocks": [block.to_dict(weights) for block, weights in zip(blocks, linear, strict=True)],
        "layers": layers,
        "offset": offset,
        "scale": scale,
        "link": teacher.link,
        "mentions": [{"words": own.weights, "weights": w} for own, w in teacher.mentions],
    }
    if teacher.empty_shift:
        state["empty_shift"] = teacher.empty_shift
    if teacher.top_label is not None:
        state["top_label"] = teacher.top_label
    student = Student(state)
    if teacher.link == "normal":
        return student, None
    step = len(rows) // _BLOCK + 1
    both = (
        teacher.scores([vectors[rows[::step]] for vectors in teacher.vectors]),
        student.scores([block.pool[::step] for block in blocks]),
    )
    theirs, ours = (utility.decide(student.link(scores)) for scores in both)
    return student, float(np.mean(theirs == ours))


def _distinct(teacher: Teacher, rng: np.random.Generator) -> IntArray:
    """One row for each distinct item, or a sample of those."""
    # An encoder's vectors of equal texts may be rounded differently.
    own = zip(teacher.features, teacher.vectors, strict=True)
    exact = [x for features, x in own if not isinstance(unwrapped(features), Embeddings)]
    contents = zip(*(Rows(x).contents() for x in exact or teacher.vectors), strict=True)
    rows = {hash(content): at for at, content in enumerate(contents)}
    return np.sort(rng.permutation(list(rows.values()))[: SETTINGS.max_items])


class _Block:
    """One kind of features: the columns that may be kept, and how the network sees them."""

    def __init__(self, features: Features, vectors: Vectors, rng: np.random.Generator) -> None:
        self._features, self._width = features, vectors.shape[1]
        self.sparse: bool = sparse.issparse(vectors)
        if not self.sparse:
            self._median = np.median(vectors, axis=0)
        counts = rows_with_values(vectors)
        # An encoder's entries stand for no word or value, and every item has them all.
        self._kept = np.flatnonzero(
            isinstance(unwrapped(features), Embeddings) | (counts >= MIN_ITEMS)
        )
        self.pool = vectors[:, self._kept].astype(np.float32)
        self.mixed: Vectors = self.pool
        """The synthetic items, once `_mix` has made them."""
        self.project(self._components(rng))

    def _components(self, rng: np.random.Generator) -> Float32Array | None:
        """The leading principal components, or `None` where the network sees the vectors whole.

        Weights fitted to no more items than they have dimensions would span those items' vectors.
        They are kept to a subspace with a third as many dimensions as there are items.
        """
        count, width = self.pool.shape
        if not self.sparse and count > width:
            return None
        rank = min(count // MIN_ITEMS, SETTINGS.components if self.sparse else width, width)
        axes = rng.standard_normal((width, rank), dtype=np.float32)
        for _ in range(4):  # Subspace iteration.
            scores = self.pool @ axes
            axes = self.pool.T @ np.linalg.qr(scores - scores.mean(axis=0))[0]
        return np.ascontiguousarray(np.linalg.qr(axes)[0])

    def project(self, projection: Float32Array | None) -> None:
        """Have the network see these directions, centred and with entries of about one."""
        origin = (self.pool if projection is None else self.pool @ projection).mean(axis=0)
        self.view: dict[str, Any] = {
            "projection": projection,
            "origin": origin,
            "normalise": self._features.directional,
            "gain": 1.0,
        }
        if spread := float(squared_lengths(network_inputs(self.view, self.pool)).mean()):
            self.view["gain"] = (len(origin) / spread) ** 0.5

    def widened(self, rows: slice) -> Vectors:
        """Synthetic items as the teacher takes them, with the median in the other columns."""
        vectors = self.mixed[rows]
        shape = (vectors.shape[0], self._width)
        if self.sparse:
            columns = self._kept[vectors.indices].astype(vectors.indices.dtype)
            return sparse.csr_array((vectors.data, columns, vectors.indptr), shape)
        wide = np.full(shape, self._median, dtype=np.float32)
        wide[:, self._kept] = vectors
        return wide

    def to_dict(self, linear: Float32Array) -> dict[str, Any]:
        state = self.view | {"features": self._features.pruned(self._kept)}
        if self.sparse and self._features.directional:
            # These make up most of a file.
            halves = {"projection": self.view["projection"], "linear": linear}
            return state | {key: matrix.astype(np.float16) for key, matrix in halves.items()}
        return state | {"linear": linear}


def _mix(blocks: list[_Block], rng: np.random.Generator) -> None:
    """Make synthetic items: each is an item with some entries taken from others, mostly nearby."""
    inputs = np.hstack([network_inputs(block.view, block.pool) for block in blocks])
    count = len(inputs)
    size = int(np.clip(SETTINGS.mixes_per_item * count, *SETTINGS.samples))
    some = rng.permutation(count)[:_BLOCK]
    others, reach = inputs[some], min(SETTINGS.neighbours, len(some) // 8 + 2)
    lengths, near = squared_lengths(others), np.empty((count, reach), dtype=np.int64)
    for at in range(0, count, _BLOCK):
        distances = lengths - 2 * inputs[at : at + _BLOCK] @ others.T
        near[at : at + _BLOCK] = some[np.argpartition(distances, reach - 1)[:, :reach]]
    first = np.arange(size) % count
    for block in blocks:
        block.mixed = block.pool[first]
    for _ in range(SETTINGS.partners):
        second = near[first, rng.integers(reach, size=size)]
        far = rng.random(size) < SETTINGS.random_partners
        second[far] = rng.integers(count, size=far.sum())
        shares = rng.uniform(0, SETTINGS.share, size)
        for block in blocks:
            block.mixed = _swapped(block.mixed, block.pool[second], shares, rng)


def _swapped(
    first: Vectors, second: Vectors, shares: FloatArray, rng: np.random.Generator
) -> Vectors:
    """Each row of `first`, with about its share of the entries taken from `second`."""
    change = second - first
    if sparse.issparse(change):
        change.data *= rng.random(change.nnz) < np.repeat(shares, np.diff(change.indptr))
    else:
        change *= rng.random(change.shape) < shares[:, None]
    return first + change


def _fit(
    blocks: list[_Block], targets: Float32Array, rng: np.random.Generator
) -> tuple[Layers, list[Float32Array]]:
    """The network and each block's linear weights, each fitted in turn to what the rest leave."""
    linear = [_Ridge(block, targets.shape[1]) for block in blocks]

    def improve_linear(wanted: Float32Array) -> None:
        for part in linear:
            part.improve(wanted - sum(each.outputs for each in linear))

    improve_linear(targets)
    for block, part in zip(blocks, linear, strict=True):
        if block.sparse:
            # The linear scores carry the rarer features, which the components miss.
            spread = squared_lengths(block.pool @ block.view["projection"]).mean()
            scores = part.weights * np.sqrt(spread / SETTINGS.components, dtype=np.float32) * 2
            block.project(np.hstack([block.view["projection"], scores]))
    inputs = np.hstack([network_inputs(block.view, block.mixed) for block in blocks])
    width = int(np.clip(blocks[0].pool.shape[0] // MIN_ITEMS, 64, SETTINGS.width))
    network = _Network([inputs.shape[1], width, width, targets.shape[1]], len(inputs), rng)
    for _ in range(SETTINGS.rounds):
        network.train(inputs, targets - sum(part.outputs for part in linear))
        improve_linear(targets - activations(network.layers, inputs)[-1])
    return network.layers, [part.weights for part in linear]


class _Ridge:
    """Ridge regression by conjugate gradients, which goes on from its last weights."""

    def __init__(self, block: _Block, outputs: int) -> None:
        self._basis = None if block.sparse else block.view["projection"]
        self._rows = block.mixed if self._basis is None else block.mixed @ self._basis
        self._penalty = SETTINGS.ridge * float(squared_lengths(self._rows).mean() or 1)
        squares = np.asarray((self._rows * self._rows).sum(axis=0))
        self._inverse_diagonal = 1 / (squares + self._penalty)[:, None]
        self._weights = np.zeros((self._rows.shape[1], outputs), dtype=np.float32)
        self.outputs: Any = 0

    @property
    def weights(self) -> Float32Array:
        return self._weights if self._basis is None else self._basis @ self._weights

    def improve(self, residuals: Float32Array) -> None:
        rows, direction, last = self._rows, 0.0, np.inf
        left = rows.T @ residuals - self._penalty * self._weights
        for _ in range(SETTINGS.ridge_steps):
            scaled = self._inverse_diagonal * left
            size = (left * scaled).sum(axis=0) + 1e-20
            direction, last = scaled + (size / last) * direction, size
            moved = rows.T @ (rows @ direction) + self._penalty * direction
            step = size / ((direction * moved).sum(axis=0) + 1e-12)
            self._weights += step * direction
            left -= step * moved
        self.outputs = rows @ self._weights


class _Network:
    """A multilayer perceptron, trained on squared error by Adam with a step that falls to zero."""

    def __init__(self, sizes: list[int], samples: int, rng: np.random.Generator) -> None:
        self._rng, self._step = rng, 0
        batches = SETTINGS.rounds * math.ceil(samples / SETTINGS.batch)
        self._epochs = max(SETTINGS.epochs, math.ceil(SETTINGS.min_steps / batches))
        self._steps, self._rate = self._epochs * batches, SETTINGS.rate * SETTINGS.width / sizes[1]
        self.layers: Layers = [
            (
                rng.standard_normal((rows, columns), dtype=np.float32) / max(rows, 1) ** 0.5,
                np.zeros(columns, dtype=np.float32),
            )
            for rows, columns in pairwise(sizes)
        ]
        self.layers[-1][0][:] = 0
        self._parameters = [array for layer in self.layers for array in layer]
        self._moments = [np.zeros((2, *array.shape), np.float32) for array in self._parameters]

    def train(self, inputs: Float32Array, targets: Float32Array) -> None:
        for _ in range(self._epochs):
            order = self._rng.permutation(len(inputs))
            for start in range(0, len(order), SETTINGS.batch):
                rows = order[start : start + SETTINGS.batch]
                self._descend(self._gradients(inputs[rows], targets[rows]))

    def _gradients(self, inputs: Float32Array, targets: Float32Array) -> list[Float32Array]:
        *seen, outputs = activations(self.layers, inputs)
        errors, gradients = outputs - targets, []
        for (weights, _), below in zip(self.layers[::-1], seen[::-1], strict=True):
            gradients += [errors.sum(axis=0), below.T @ errors]
            if below is not inputs:
                errors = (errors @ weights.T) * (below > 0)
        return gradients[::-1]

    def _descend(self, gradients: list[Float32Array]) -> None:
        self._step += 1
        done = self._step / self._steps
        rate = self._rate * min(20 * done, 1 - done) * (1 - 0.99**self._step) ** 0.5
        for array, (mean, square), gradient in zip(
            self._parameters, self._moments, gradients, strict=True
        ):
            # The small constants keep the moments of dead units from becoming slow denormals.
            mean += 0.1 * (gradient - mean) + 1e-20
            square += 0.01 * (gradient * gradient - square) + 1e-14
            array -= rate * mean / np.sqrt(square)
