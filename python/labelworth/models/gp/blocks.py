"""The kernel of one block of features: a base kernel plus a spectral one learned from the pool.

The base kernel is linear plus quadratic for vectors that are compared by angle, and otherwise RBF.
The spectral kernel is linear in coordinates that need no labels: a diffusion map of the
nearest-neighbour graph and, for vectors compared by angle, latent semantic analysis (LSA).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse

from labelworth._core import gaussian as core
from labelworth.arrays import Float32Array, IntArray
from labelworth.features.embeddings import Embeddings
from labelworth.features.fields import unwrapped
from labelworth.features.products import Pairs, Side, Term, whole
from labelworth.features.vectors import (
    Features,
    Vectors,
    products,
    squared_lengths,
    stack,
    unit_length,
)
from labelworth.models.gp.constants import GP
from labelworth.serialization import Serializable
from labelworth.tasks.base import Items


@dataclass(frozen=True)
class BlockParameters(Serializable):
    """The hyperparameters of one block's kernel."""

    weight: float
    """The block's share of the prior variance. The blocks' weights sum to one."""
    sharpness: float
    """The quadratic term's share, or the RBF's gamma times the pool's mean squared distance."""
    spectral: float
    """The spectral kernel's share of the block's variance."""


@dataclass(frozen=True)
class BlockPoints(Serializable):
    """Some items in one block of features."""

    vectors: Vectors
    lengths: Float32Array
    """Squared. Zero for an item that has no vector."""
    coordinates: Float32Array
    """The spectral coordinates."""
    gram: Float32Array
    """Cached inner products of the first points with the pool's first items. It may be empty."""

    def joined(self, more: BlockPoints) -> BlockPoints:
        """These points and then the others."""
        return BlockPoints(
            stack(self.vectors, more.vectors),
            np.concatenate([self.lengths, more.lengths]),
            np.vstack([self.coordinates, more.coordinates]),
            self.gram,
        )

    def first(self, count: int) -> BlockPoints:
        """The first of these points."""
        arrays = self.vectors[:count], self.lengths[:count], self.coordinates[:count]
        return BlockPoints(*arrays, self.gram)

    def take(self, rows: IntArray) -> BlockPoints:
        """These of the points, as a pool of their own."""
        vectors = self.vectors[rows]
        gram = np.ascontiguousarray(products(vectors, vectors))
        return BlockPoints(vectors, self.lengths[rows], self.coordinates[rows], gram)


class Block(Serializable):
    """The kernel on one kind of features.

    Args:
        features: What turns items into vectors.
        field: The position of the field that they come from.
        groups_missing: Whether items without a vector are similar to each other. Otherwise they
            are similar to nothing.
        graph: Whether the spectral kernel has the diffusion map, and not only LSA.
    """

    def __init__(
        self, features: Features, field: int, groups_missing: bool, graph: bool = True
    ) -> None:
        self.features, self.field, self._groups_missing = features, field, groups_missing
        self._graph = graph
        self.directional, own = features.directional, unwrapped(features)
        self._may_be_missing = isinstance(own, Embeddings) and own.may_be_missing

    def fit(self, items: Items) -> BlockPoints:
        """Learn the scale and the spectral coordinates from a pool, and return its points."""
        vectors, count = self.features.encode(items), len(items)
        chosen = np.arange(count)
        if isinstance(own := unwrapped(self.features), Embeddings):
            chosen = chosen[own.present]
        if len(chosen) > GP.landmarks:
            # A pretrained encoder's clusters are fine enough to be worth twice as many.
            most = min(GP.landmarks * (1 + self._may_be_missing), len(chosen))
            size = int(np.clip(6e7 / count, 1000, most))
            chosen = np.sort(np.random.default_rng(0).choice(chosen, size, replace=False))
        self._keeps_gram = len(chosen) == count <= GP.landmarks
        self._landmarks = vectors[chosen]
        lengths = squared_lengths(self._landmarks)
        gram = products(self._landmarks, self._landmarks)
        spread = 2 * (lengths - gram.mean(axis=1)).mean(dtype=float) if len(chosen) else 0.0
        self.mean_distance = float(spread) if spread > 1e-9 else 1.0
        self._diffusion = DiffusionMap(gram, lengths, self.directional) if self._graph else None
        self._lsa = LSA(gram) if self.directional else None
        return self.points(vectors, gram if self._keeps_gram else None)

    def points(self, vectors: Vectors, known: Float32Array | None = None) -> BlockPoints:
        """Points for any vectors. `known` is their inner products with the landmarks."""
        lengths = squared_lengths(vectors)
        parts, gram = [], np.empty((0, 0), dtype=np.float32)
        terms = [Term(1.0, whole(vectors), whole(self._landmarks))]
        pairs = Pairs(terms) if known is None else None
        for start in range(0, max(len(lengths), 1), GP.landmarks):
            rows = np.arange(start, min(start + GP.landmarks, len(lengths)))
            inner: Any = known if pairs is None else pairs.matrix(rows)
            maps = [] if self._lsa is None else [self._lsa.transform(inner)]
            if self._diffusion is not None:
                maps.insert(0, self._diffusion.transform(inner, lengths[rows]))
            part = np.hstack(maps) * len(maps) ** -0.5
            if self._may_be_missing:
                part[lengths[rows] == 0] = 0
            parts.append(part)
            if start == 0 and self._keeps_gram:
                gram = np.ascontiguousarray(inner)
        return BlockPoints(vectors, lengths, np.vstack(parts), gram)

    def terms(
        self,
        params: BlockParameters,
        points: BlockPoints,
        rows: IntArray,
        pool: BlockPoints,
        columns: IntArray,
    ) -> list[Term]:
        """The weighted terms of the covariance of these `rows` of `points` with the pool's."""
        height, width = points.gram.shape
        cached = bool(rows.max(initial=0) < height and columns.max(initial=0) < width)
        first = Side(points.gram if cached else points.vectors, rows, points.lengths, cached)
        second = Side(points.gram if cached else pool.vectors, columns, pool.lengths, cached)
        sharpness = params.sharpness / (1 if self.directional else self.mean_distance)
        base = params.weight * (1 - params.spectral)
        terms = [Term(base, first, second, sharpness, not self.directional)]
        if params.spectral:
            sides = Side(points.coordinates, rows), Side(pool.coordinates, columns)
            terms.append(Term(params.weight * params.spectral, *sides))
        if self._groups_missing:
            missing = points.lengths[rows] == 0, pool.lengths[columns] == 0
            if missing[0].any() and missing[1].any():
                down, across = (whole(each[:, None].astype(np.float32)) for each in missing)
                terms.append(Term(params.weight, down, across))
        return terms

    def variances(self, params: BlockParameters, points: BlockPoints) -> Float32Array:
        """The prior variance at each point if this were the only block."""
        base = np.ones_like(points.lengths)
        if self.directional:
            base = points.lengths * (1 - params.sharpness + params.sharpness * points.lengths)
        spectral = params.spectral * squared_lengths(points.coordinates)
        total = base * (1 - params.spectral) + GP.constant_variance + spectral
        return np.asarray(total + (self._groups_missing & (points.lengths == 0)), dtype=np.float32)


class PlainBlock(Block):
    """A block with no spectral kernel, so that it needs no vectors of unlabelled items."""

    def fit(self, items: Items) -> BlockPoints:
        return self.points(self.features.encode(items))

    def points(self, vectors: Vectors, known: Float32Array | None = None) -> BlockPoints:
        nothing = np.empty((len(vectors), 0), dtype=np.float32)
        return BlockPoints(vectors, squared_lengths(vectors), nothing, nothing[:0])


class DiffusionMap(Serializable):
    """The leading eigenvectors of a random walk on the landmarks' nearest-neighbour graph.

    In these coordinates a cluster is small, however long or curved it is among the features.
    """

    def __init__(self, gram: Float32Array, lengths: Float32Array, directional: bool) -> None:
        self._lengths, self._directional, count = lengths, directional, len(lengths)
        self._coordinates = np.zeros((count, 0), dtype=np.float32)
        if count < GP.min_spectral_items:
            return
        graph = self._neighbour_weights(gram, lengths)
        graph = graph + graph.T
        degrees = graph.sum(axis=1)
        scale = sparse.diags_array(degrees**-0.5)
        walk = ((scale @ graph @ scale + sparse.eye_array(count)) / 2).tocsr().astype(np.float32)
        stationary = np.sqrt(degrees / degrees.sum())
        values, vectors = _leading_eigenpairs(walk, stationary, min(GP.eigenvectors, count // 5))
        decay = np.maximum(values, 0.1, dtype=np.float64)[:, None] ** (
            2 * np.array(GP.diffusion_steps)
        )
        weights = np.sqrt((decay / decay.sum(axis=0)).sum(axis=1))
        self._coordinates = (scale @ vectors * weights).astype(np.float32)

    def transform(self, inner: Float32Array, lengths: Float32Array) -> Float32Array:
        """Coordinates of length one, from inner products with the landmarks and squared lengths."""
        if not self._coordinates.size or not len(inner):
            return np.zeros((len(inner), self._coordinates.shape[1]), dtype=np.float32)
        coordinates = unit_length(self._neighbour_weights(inner, lengths) @ self._coordinates)
        if self._directional:  # A text that shares nothing with any landmark has no neighbours.
            coordinates[~inner.any(axis=1)] = 0
        return coordinates

    def _neighbour_weights(self, inner: Float32Array, lengths: Float32Array) -> Any:
        """Each point's weights on its nearest landmarks, which fall to zero at the next nearest."""
        inner, count = np.ascontiguousarray(inner), GP.neighbours + 2
        nearest, near = core.nearest(inner, lengths, self._lengths, self._directional, count)
        weights = np.sqrt(near[:, -1:] - near[:, :-1]) + 1e-6
        weights /= weights.sum(axis=1, keepdims=True)
        offsets = np.arange(len(inner) + 1) * (GP.neighbours + 1)
        return sparse.csr_array((weights.ravel(), nearest[:, :-1].ravel(), offsets), inner.shape)


def _leading_eigenpairs(walk: Any, stationary: Any, count: int) -> tuple[Any, Any]:
    """The leading eigenpairs after `stationary`, by subspace iteration.

    Unlike Lanczos, it copes with the repeated eigenvalues of a disconnected graph.
    """
    basis = np.random.default_rng(0).standard_normal((len(stationary), count), dtype=np.float32)
    for _ in range(4):
        basis = core.walk(walk.data, walk.indices, walk.indptr, np.ascontiguousarray(basis), 12)
        basis = _orthonormal(basis - np.outer(stationary, stationary @ basis))
    values, rotation = np.linalg.eigh(basis.T @ (walk @ basis))
    return np.clip(values, 0, 1), basis @ rotation


def _orthonormal(columns: Float32Array) -> Float32Array:
    """The Q of a QR decomposition. Unlike NumPy's, SciPy's keeps to single precision."""
    return np.asarray(linalg.qr(columns, mode="economic", overwrite_a=True, check_finite=False)[0])


class LSA(Serializable):
    """Principal components, from the landmarks' Gram matrix.

    Two texts on one topic are close in them, even with no word in common.
    """

    def __init__(self, gram: Float32Array) -> None:
        count = len(gram)
        self._axes = np.zeros((count, 0), dtype=np.float32)
        self._origin = np.zeros(0, dtype=np.float32)
        if count < GP.min_spectral_items:
            return
        shape = (count, min(GP.lsa_components, count // 5))
        axes = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
        for _ in range(4):
            axes = gram @ (axes - axes.mean(axis=0))
            axes = _orthonormal(axes - axes.mean(axis=0))
        self._axes = axes - axes.mean(axis=0)
        self._origin = gram.mean(axis=0) @ self._axes

    def transform(self, inner: Float32Array) -> Float32Array:
        """Coordinates of length one, for points with these inner products with the landmarks."""
        return unit_length(inner @ self._axes - self._origin)
