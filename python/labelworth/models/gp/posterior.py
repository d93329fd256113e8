"""Gaussian-process regression on one-hot labels, with one covariance for all classes.

The posterior is held in terms of a *basis* of labelled items. With k(x) the prior covariances
between x and the basis,

    mean(x) = prior mean(x) + k(x) @ weights
    cov(x, z) = prior(x, z) - v(x) . (signs * v(z))      v(x) = factor @ k(x)

A new label adds one item to the basis and one entry to each v(x). Removing a label is a
downdate, which adds an entry with a negative sign. Past a bound, the labels are projected on
inducing points. That gives the same form, so later labels are added and removed in the same way.

The exact posterior and its leave-one-out means follow Rasmussen and Williams, *Gaussian Processes
for Machine Learning* (2006), sections 2.2 and 5.4.2.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import get_lapack_funcs

from labelworth._core import gaussian as core
from labelworth.arrays import Float32Array, FloatArray, IntArray, Precision, repeated
from labelworth.features.products import Pairs, Side, Term
from labelworth.features.vectors import Vectors, products, squared_lengths
from labelworth.models.base import Coupling, Deferred
from labelworth.models.gp.constants import GP
from labelworth.models.gp.kernel import Hyperparameters, Kernel, Points
from labelworth.serialization import Serializable

CHUNK = 4096
MAX_LEAVE_ONE_OUT = 3000
"""The most projected labels whose leave-one-out means are kept for calibration."""
MAX_CACHED_PAIRS = 1 << 23
"""A coupling caches up to this many pairs during a batch, whose best items are valued again."""
_PICKS_ONE_BY_ONE = 8
"""After this many picks, the covariances among the candidates are made at once, which is faster."""


class LatentPosterior(Serializable):
    """The posterior of the latent values over a pool.

    Args:
        kernel: The prior over the pool.
        params: Its hyperparameters.
        items: The labelled items.
        targets: Their targets, of shape (items, outputs).
        inducing: The number of inducing points, or `None` for exact inference.
        extra_noise: Each target's variance beyond `params.noise`.
    """

    def __init__(
        self,
        kernel: Kernel,
        params: Hyperparameters,
        items: IntArray,
        targets: FloatArray,
        inducing: int | None = None,
        extra_noise: FloatArray | None = None,
    ) -> None:
        self.kernel, self.params = kernel, params
        self.extra_noise = extra_noise
        """Each target's variance beyond the fitted noise, if some come from noisy answers."""
        self._projected_loo: tuple[IntArray, FloatArray] | None = None
        self._ridge: ResidualRidge | None = None
        self.projected = 0 if inducing is None else len(items)
        """How many labels were projected on the inducing points."""
        if inducing is None:
            self.basis = items
            if extra_noise is None:
                self._factor = _inverse_root(self._prior(items, items), params.noise)
            else:
                # In single precision, since noisy answers are many and often revised.
                prior = kernel.covariance(params, kernel.pool, items, items)
                self._factor = _inverse_root(prior, params.noise + extra_noise)
            self._weights = self._factor.T @ (self._factor @ (targets - self._prior_mean(items)))
        else:
            held, eigenvalues = self._project(items, targets, inducing)
        self._targets = targets[: len(targets) - self.projected]
        self._signs = np.ones(len(self.basis))
        self._precisions = np.einsum("ij,ij->j", self._factor, self._factor)
        self.means = np.empty((0, targets.shape[1]))
        self.variances = np.empty(0)
        self._explained = np.zeros((len(kernel), len(self.basis) + 32), dtype=np.float32)
        self.sync_pool()
        if inducing is not None:
            means = self._left_out_of_projection(items, targets, held, eigenvalues)
            self._projected_loo = held, means
        vectors = kernel.pool.vectors
        if inducing is not None and sparse.issparse(vectors):
            own, residuals = vectors[items], targets - self.means[items]
            if extra_noise is not None:
                roots = np.sqrt(self._target_weights(len(items)))
                own, residuals = sparse.diags_array(roots[:, 0]) @ own, roots * residuals
            self._ridge = ResidualRidge(items, own, residuals)
            self.means += self._ridge.at(vectors)

    def _prior(self, rows: IntArray | None, columns: IntArray) -> FloatArray:
        covariance = self.kernel.covariance(self.params, self.kernel.pool, rows, columns)
        return covariance.astype(np.float64)

    def _prior_mean(self, items: IntArray) -> FloatArray | float:
        return self.kernel.mean(self.params, self.kernel.pool, items)

    def _target_weights(self, count: int) -> FloatArray:
        """A column with how much of an exact label each target counts for in the projection."""
        if self.extra_noise is None:
            return np.ones((count, 1))
        noise = self.params.noise + GP.projection_noise
        return noise / (noise + self.extra_noise[:, None])

    def _project(
        self, items: IntArray, targets: FloatArray, inducing: int
    ) -> tuple[IntArray, FloatArray]:
        """Bayesian linear regression on the Nystrom features of some of the labelled items.

        Returns:
            The positions of the labels that need leave-one-out means, and the eigenvalues.
        """
        order = np.random.default_rng(0).permutation(len(items))
        targets = targets - self._prior_mean(items)
        self.basis = items[order[:inducing]]
        whiten = _inverse_root(self._prior(self.basis, self.basis), 1e-3)
        gram = np.zeros((len(self.basis), len(self.basis)))
        moments = np.zeros((len(self.basis), targets.shape[1]))
        shares = self._target_weights(len(items))
        roots = np.sqrt(shares)
        for start in range(0, len(items), CHUNK):
            part = slice(start, start + CHUNK)
            block = self._prior(items[part], self.basis)
            block *= roots[part]
            gram += block.T @ block
            moments += block.T @ (roots[part] * targets[part])
        eigenvalues, rotation = np.linalg.eigh(whiten @ gram @ whiten.T)
        eigenvalues, whiten = np.maximum(eigenvalues, 0), rotation.T @ whiten
        held = order[-MAX_LEAVE_ONE_OUT:]
        features = self._prior(items[held], self.basis) @ whiten.T
        # What the inducing points cannot express acts on the labels as more noise.
        prior = self.kernel.variances(self.params, self.kernel.pool)[items[held]]
        unexplained = max(float((prior - (features**2).sum(axis=1)).mean()), 0)
        noise = self.params.noise + unexplained / 4
        shrinkage = eigenvalues / (eigenvalues + noise)
        self._projection = np.maximum(shrinkage, 1e-6), float(noise)
        self._factor = np.sqrt(shrinkage)[:, None] * whiten
        coefficients = whiten @ moments / (eigenvalues + noise)[:, None]
        self._weights = whiten.T @ coefficients
        self._projected_fit = items, targets, coefficients / np.sqrt(self._projection[0])[:, None]
        # Noisy answers are aggregated with leave-one-out means, so then every label needs one.
        return held if self.extra_noise is None else order, np.maximum(eigenvalues, 1e-9)

    def _left_out_of_projection(
        self, items: IntArray, targets: FloatArray, held: IntArray, eigenvalues: FloatArray
    ) -> FloatArray:
        """The means at these positions among the labels, each were it left out."""
        inverse, parts = (1 / eigenvalues).astype(np.float32), range(0, len(held), CHUNK)
        entries = (self._explained[items[held[at : at + CHUNK]], : len(inverse)] for at in parts)
        leverage = np.concatenate([np.square(part) @ inverse for part in entries])[:, None]
        leverage = np.minimum(leverage * self._target_weights(len(items))[held], 0.99)
        return np.asarray((self.means[items[held]] - leverage * targets[held]) / (1 - leverage))

    def sync_pool(self) -> None:
        """Account for the items that the pool has gained or lost at its end."""
        count, size = len(self.kernel), len(self._signs)
        means, variances = [self.means[:count]], [self.variances[:count]]
        self._reserve(count, size)
        prior = self.kernel.variances(self.params, self.kernel.pool)
        factor = self._factor.T.astype(np.float32)
        for start in range(len(self.means), count, CHUNK):
            rows = np.arange(start, min(start + CHUNK, count))
            cross = self.kernel.covariance(self.params, self.kernel.pool, rows, self.basis)
            explained = cross @ factor
            self._explained[rows, :size] = explained
            means.append(self._means(self.kernel.pool, rows, cross))
            variances.append(prior[rows] - np.square(explained) @ self._signs.astype(np.float32))
        self.means, self.variances = np.vstack(means), np.maximum(np.concatenate(variances), 0.0)

    def _means(self, points: Points, rows: IntArray, cross: Any) -> FloatArray:
        """The means at these rows, whose prior covariances with the basis are `cross`."""
        means: FloatArray = cross @ self._weights + self.kernel.mean(self.params, points, rows)
        return means if self._ridge is None else means + self._ridge.at(points.vectors[rows])

    def _reserve(self, count: int, size: int) -> None:
        old = self._explained
        if count > old.shape[0] or size > old.shape[1]:
            rows = old.shape[0] if count <= old.shape[0] else count + count // 16 + 64
            columns = old.shape[1] if size <= old.shape[1] else size + 64
            self._explained = np.zeros((rows, columns), dtype=np.float32)
            self._explained[: old.shape[0], : old.shape[1]] = old

    def observe(self, items: IntArray, targets: FloatArray) -> None:
        """Condition on more labels."""
        prior = self.kernel.covariance(self.params, self.kernel.pool, None, items)
        explained = self._explained[items, : len(self._signs)].astype(np.float64)
        signed = explained * self._signs
        whiten = _inverse_root(prior[items] - signed @ explained.T, self.params.noise)
        self.basis = np.append(self.basis, items)
        self._absorb(
            prior @ whiten.T.astype(np.float32),
            whiten @ signed,
            whiten @ (targets - self.means[items]),
            whiten,
        )
        if self._projected_loo is None:
            self._targets = np.vstack([self._targets, targets])

    def _absorb(
        self, prior: Any, signed: FloatArray, innovations: FloatArray, new: FloatArray | None
    ) -> None:
        """Add entries to each v(x). They add the `new` items of the basis, or else downdate."""
        count, (added, size) = len(self.kernel), signed.shape
        signs = np.full(added, -1.0 if new is None else 1.0)
        self._reserve(count, size + added)
        explained = self._explained[:count, : size + added]
        explained[:, size:] = prior
        known = signed.astype(np.float32)
        core.absorb(explained, self.means, self.variances, known, innovations, signs)
        rows = -signed @ self._factor
        rows = rows if new is None else np.hstack([rows, new])
        self._factor = _with_rows(self._factor, rows)
        weights, precisions = rows.T * signs @ innovations, signs @ rows**2
        weights[: len(self._weights)] += self._weights
        precisions[: len(self._precisions)] += self._precisions
        self._weights, self._precisions = weights, precisions
        self._signs = np.append(self._signs, signs)

    @property
    def downdates(self) -> int:
        """How many entries of v(x) only cancel others."""
        return int(np.count_nonzero(self._signs < 0))

    def forget(self, position: int, item: int, target: FloatArray) -> None:
        """Remove the label at that position among those that it holds."""
        first = 0 if self._projected_loo is None else len(self._projection[0])
        exact = first + np.flatnonzero(self.basis[first:] == item)
        if len(exact):
            self._forget_exact(int(exact[0]))
        else:
            self._forget_projected(item, target)
        if self._projected_loo is None:
            self._targets = np.delete(self._targets, position, axis=0)
        else:
            held, means = self._projected_loo
            kept = held != position
            self._projected_loo = (held - (held > position))[kept], means[kept]

    def _forget_exact(self, place: int) -> None:
        """Take out of the precision matrix the one part that makes this row and column zero."""
        column, root = self._factor[:, place].copy(), np.sqrt(self._precisions[place])
        self._absorb(0, -(self._signs * column)[None] / root, self._weights[[place]] / root, None)
        # The newest label leaves two entries that cancel, so neither is kept.
        size = len(self._signs) - (0 if column[:-1].any() else 2)
        self._factor[:, place:-1] = self._factor[:, place + 1 :]
        self._factor, self._signs = self._factor[:size, :-1], self._signs[:size]
        self.basis = np.delete(self.basis, place)
        self._weights = np.delete(self._weights, place, axis=0)
        self._precisions = np.delete(self._precisions, place, axis=0)

    def _forget_projected(self, item: int, target: FloatArray) -> None:
        """Observe the label's projection on the inducing points again, with its noise negated."""
        shrinkage, noise = self._projection
        own = self._explained[item, : len(shrinkage)].astype(np.float64)
        # With this, any item's first entries give its prior covariance with the projection.
        coefficients = own / shrinkage
        prior = self._explained[self.basis, : len(shrinkage)] @ coefficients.astype(np.float32)
        explained = self._factor @ prior
        signed = self._signs * explained
        root = np.sqrt(max(noise - (own @ coefficients - signed @ explained), noise / 100))
        signed[: len(shrinkage)] -= coefficients
        residual = target - self._prior_mean(np.array([item])) - prior @ self._weights
        self._absorb(0, signed[None] / root, residual.reshape(1, -1) / root, None)
        if self._ridge is not None:
            moves = self._explained[:, len(self._signs) - 1]
            self.means += self._ridge.forget(item, self.kernel.pool.vectors, moves, residual / root)

    def leave_one_out(self) -> tuple[IntArray, FloatArray]:
        """Positions among the labels, and the means at each were it left out."""
        if self._projected_loo is not None:
            return self._projected_loo
        return np.arange(len(self.basis)), self._targets - self._weights / self._precisions[:, None]

    def leave_groups_out(self, items: IntArray, groups: IntArray) -> FloatArray:
        """The means at its labelled items, each without the exact labels of its group.

        `items` are in the posterior's order, and `groups` has a number for each item of the pool.
        """
        if self._projected_loo is not None:
            return self._leave_out_of_projection(items, groups)
        means = self.leave_one_out()[1]
        for together in repeated(groups[items]):
            columns = self._factor[:, together]
            residuals = np.linalg.solve(columns.T * self._signs @ columns, self._weights[together])
            means[together] = self._targets[together] - residuals
        return means

    def _leave_out_of_projection(self, items: IntArray, groups: IntArray) -> FloatArray:
        """By the projection alone, which has seen none of the labels that were added since."""
        (shrinkage, noise), (fitted, targets, coefficients) = self._projection, self._projected_fit
        rows = np.append(fitted, np.setdiff1d(items, fitted))
        explained = self._explained[:, : len(shrinkage)]
        covariances = ((1 - shrinkage) / shrinkage / noise).astype(explained.dtype)
        means, leverages = np.empty((len(rows), targets.shape[1])), np.empty((len(rows), 1))
        for part in (slice(start, start + CHUNK) for start in range(0, len(rows), CHUNK)):
            own = explained[rows[part]]
            means[part] = own @ coefficients.astype(own.dtype)
            leverages[part, 0] = np.minimum(np.square(own) @ covariances, 0.99)
        residuals = np.zeros_like(means)
        residuals[: len(fitted)] = targets - means[: len(fitted)]
        shifts = leverages / (1 - leverages) * residuals
        for together in repeated(groups[rows]):
            own, seen = explained[rows[together]], together < len(fitted)
            hat = own * covariances @ own[seen].T
            left = np.linalg.solve(np.eye(seen.sum()) - hat[seen], residuals[together[seen]])
            shifts[together] = hat @ left
        order = np.argsort(rows)
        places = order[np.searchsorted(rows, items, sorter=order)]
        return np.asarray((means - shifts)[places] + self._prior_mean(items))

    def means_at(self, points: Points) -> FloatArray:
        """The means at points outside the pool."""
        means = np.empty((len(points), self._weights.shape[1]))
        for start in range(0, len(points), CHUNK):
            rows = np.arange(start, min(start + CHUNK, len(points)))
            cross = self.kernel.covariance(self.params, points, rows, self.basis)
            means[rows] = self._means(points, rows, cross)
        return means

    def variances_at(self, points: Points) -> FloatArray:
        """The variances at points outside the pool."""
        variances = self.kernel.variances(self.params, points).astype(np.float64)
        for start in range(0, len(points), CHUNK):
            rows = np.arange(start, min(start + CHUNK, len(points)))
            cross = self.kernel.covariance(self.params, points, rows, self.basis)
            variances[rows] -= np.square(cross @ self._factor.T) @ self._signs
        return np.maximum(variances, 0)

    def pairs(self, rows: IntArray, columns: IntArray, *more: Term) -> Pairs:
        """The posterior covariance between two sets of the pool's items, plus any `more` terms."""
        terms = self.kernel.terms(self.params, self.kernel.pool, rows, columns)
        parts = [(-1.0, self._explained[:, : len(self._signs)])]
        if self.downdates:
            parts.append((2.0, self._explained.take(np.flatnonzero(self._signs < 0), axis=1)))
        terms += [Term(weight, Side(part, rows), Side(part, columns)) for weight, part in parts]
        return Pairs([*terms, *more], GP.constant_variance)


def _with_rows(matrix: NDArray[Precision], rows: NDArray[Precision]) -> NDArray[Precision]:
    """The matrix with rows added that may be longer. It is a corner of one with room for more."""
    height, width = len(matrix) + len(rows), rows.shape[1]
    room: Any = matrix.base
    if (
        getattr(room, "strides", ()) != matrix.strides
        or len(room) < height
        or room.shape[1] < width
    ):
        room = np.empty((height + 64, width + 64), dtype=matrix.dtype)
        room[: len(matrix), : matrix.shape[1]] = matrix
    room[: len(matrix), matrix.shape[1] : width] = 0
    room[len(matrix) : height, :width] = rows
    return np.asarray(room[:height, :width])


def _inverse_root(covariance: FloatArray | Float32Array, noise: FloatArray | float) -> FloatArray:
    """The inverse Cholesky factor of `covariance`, which is overwritten, plus diagonal `noise`."""
    if not len(covariance):
        return np.eye(0)
    covariance.flat[:: len(covariance) + 1] += noise
    factorise, invert = get_lapack_funcs(("potrf", "trtri"), [covariance])
    root, failed = factorise(covariance.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("a covariance is not positive definite")
    return np.asarray(invert(root, lower=True, overwrite_c=True)[0], dtype=np.float64)


class ResidualRidge(Serializable):
    """Ridge regression of the projection's residuals, for words that no inducing point has."""

    def __init__(self, items: IntArray, vectors: Vectors, residuals: FloatArray) -> None:
        self._items, self._columns = items, np.unique(vectors.indices)
        rows = vectors[:, self._columns]
        self._penalty = GP.ridge_penalty * float(squared_lengths(rows).mean() or 1)
        self._duals = self._solve(rows, residuals)
        self._weights = rows.T @ self._duals

    def _solve(self, rows: Vectors, residuals: FloatArray) -> Float32Array:
        left = residuals.astype(np.float32)
        duals, direction = np.zeros_like(left), left.copy()
        for _ in range(GP.ridge_steps):
            size = (left**2).sum(axis=0) + 1e-20
            moved = rows @ (rows.T @ direction) + self._penalty * direction
            step = size / ((direction * moved).sum(axis=0) + 1e-20)
            duals += step * direction
            left -= step * moved
            direction = left + (left**2).sum(axis=0) / size * direction
        return duals

    def forget(
        self, item: int, pool: Vectors, moves: Float32Array, residual: FloatArray
    ) -> FloatArray:
        """Remove that item's label, and return the change in the correction over the pool.

        Without the label, the projection's means have fallen by `moves` times `residual`.
        """
        own, kept = pool[[item]], self._items != item
        removed = self._duals[~kept]
        self._items, self._duals = self._items[kept], self._duals[kept]
        rows = pool[self._items]
        # Both follow the label's residual, so that one solve serves both.
        along = np.vdot(residual, removed) / (np.vdot(removed, removed) + 1e-6)
        solution = self._solve(rows, products(rows, own) + along * moves[self._items, None])
        change = rows.T @ solution
        change[own.indices, 0] -= own.data
        self._duals += solution * removed
        self._weights += change[self._columns] * removed
        return np.asarray(pool @ change * removed)

    def at(self, vectors: Vectors) -> FloatArray:
        """The correction to the means at these vectors."""
        return np.asarray(vectors[:, self._columns] @ self._weights, dtype=np.float64)


class LatentCoupling(Coupling):
    """The shift of the logits: a(x, c) = reach * slope * cov(x, c) / (var(c) + noise)."""

    def __init__(
        self, posterior: LatentPosterior, candidates: IntArray, targets: IntArray, slope: float
    ) -> None:
        self._posterior, self._candidates, self._targets = posterior, candidates, targets
        self._slope = GP.reach * slope
        self._totals = posterior.variances[candidates].astype(np.float32) + posterior.params.noise
        self._picked = np.empty((0, len(candidates) + len(targets)), dtype=np.float32)
        """For each pick, a factor of the covariance that it explains: candidates, then targets."""
        self._kept: Float32Array | None = None
        self._conditioned: list[IntArray] = []
        self._kept_among: dict[int, Float32Array] = {}
        # Texts of punctuation alone are many, similar and cheap, but need no model.
        self._unmoved = np.flatnonzero(posterior.kernel.lacks_content(targets))

    @cached_property
    def _pairs(self) -> Pairs:
        return self._between(self._candidates, self._targets)

    @cached_property
    def _among(self) -> Pairs:
        return self._between(self._candidates, self._candidates)

    def _with_targets(self, candidates: IntArray) -> Float32Array:
        return np.asarray(
            self._pairs.matrix(candidates) if self._kept is None else self._kept[candidates]
        )

    def _with_candidates(self, picks: IntArray) -> Float32Array:
        self._conditioned.append(picks)
        count = len(self._candidates)
        if len(self._conditioned) == _PICKS_ONE_BY_ONE and count**2 <= MAX_CACHED_PAIRS:
            left = np.setdiff1d(np.arange(count), np.concatenate(self._conditioned))
            self._kept_among = dict(zip(left.tolist(), self._among.matrix(left), strict=True))
        if len(picks) == 1 and (kept := self._kept_among.get(int(picks[0]))) is not None:
            return kept[None]
        return np.asarray(self._among.matrix(picks))

    def rows(self, candidates: IntArray) -> Float32Array:
        rows = self._with_targets(candidates)
        if len(self._picked):
            rows -= self._picked[:, candidates].T @ self._picked[:, len(self._candidates) :]
        rows *= self._gains(self._totals[candidates, None])
        rows[:, self._unmoved] = 0
        return np.ascontiguousarray(rows)

    def deferred(self, candidates: IntArray, own: IntArray) -> Deferred | None:
        if len(self._picked):
            return None
        pairs, scales = self._pairs, self._gains(self._totals[candidates]).astype(np.float32)
        return Deferred(pairs.covariance, pairs.sides(candidates), scales, own, self._unmoved)

    def _between(self, rows: IntArray, columns: IntArray) -> Pairs:
        return self._posterior.pairs(rows, columns)

    def _gains(self, totals: Float32Array) -> Float32Array:
        return self._slope / totals

    def condition(self, candidates: IntArray) -> None:
        if self._kept is None and len(self._candidates) * len(self._targets) <= MAX_CACHED_PAIRS:
            self._kept = self._pairs.matrix()
        left = np.hstack([self._with_candidates(candidates), self._with_targets(candidates)])
        left -= self._picked[:, candidates].T @ self._picked
        joint, noise = left[:, candidates].astype(np.float64), self._posterior.params.noise
        moves = _inverse_root(joint, noise).astype(np.float32) @ left
        self._picked = _with_rows(self._picked, moves)
        explained = np.square(moves[:, : len(self._candidates)]).sum(axis=0)
        self._totals = np.maximum(self._totals - explained, noise)

    def condition_on_last(self, last: IntArray) -> None:
        self.condition(last)
        self._candidates, self._totals = self._candidates[: last[0]], self._totals[: last[0]]
        self._picked = np.delete(self._picked, last, axis=1)
        self._conditioned, self._kept_among = [], {}
        del self._among
