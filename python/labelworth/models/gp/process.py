"""The base of the heads: keeping a posterior up to date with the pool and the labels."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np

from labelworth import progress
from labelworth.arrays import FloatArray, IntArray
from labelworth.features.vectors import Vectors
from labelworth.models.base import Resumable, Teacher
from labelworth.models.gp.constants import GP
from labelworth.models.gp.hyperparameters import evidence_sample, evidence_size
from labelworth.models.gp.kernel import Hyperparameters, Kernel, Points
from labelworth.models.gp.posterior import LatentPosterior
from labelworth.tasks.base import Items, LabelArray, is_labelled

NoisyTargets = tuple[IntArray, FloatArray, FloatArray]
"""The items that have only noisy answers, their targets, and those targets' extra noise."""
_FEW_FITTED = 5


class GaussianProcess(Resumable):
    """A Gaussian process on any kind of label. A head says how labels become targets, and back.

    Up to `GP.max_evidence_labels`, the state depends only on the labels and their order. With
    more, removing a few labels refits neither the hyperparameters nor the inducing points.
    """

    transient = ("_after_fit", "_probabilities")

    def __init__(self, kernel: Kernel, noise: float | None, basis: int) -> None:
        self.kernel, self._noise, self._basis = kernel, noise, basis
        self.labels: dict[int, Any] = {}
        self._trained_on: dict[int, Any] = {}
        """The labels that the posterior holds, in its order."""
        self._evidence: dict[int, Any] = {}
        """The labels that the hyperparameters were fitted to."""
        self._soft: dict[int, FloatArray] = {}
        """The row that `teach_soft` gave for each item."""
        self._offset = self._answer_errors = 0.0
        self._after_fit: Callable[[], None] | None = None
        self._stale = True
        self._posterior: LatentPosterior | None = None
        self._probabilities: FloatArray | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_after_fit": None}

    def add_items(self, items: Items) -> None:
        if not (before := len(self.kernel)):
            self._posterior, self._stale = None, True
        try:
            self.kernel.add(items)
            self._sync_pool()
        except BaseException:  # The caller relies on none of them having been added.
            self.drop_items(len(self.kernel) - before)
            raise

    def drop_items(self, count: int) -> None:
        if len(self.kernel) - count < self.kernel.fitted_size:
            self._posterior, self._stale = None, True
        self.kernel.drop(count)
        self._sync_pool()

    def _sync_pool(self) -> None:
        if self._posterior is not None:
            self._posterior.sync_pool()
        self._probabilities = None

    def teach(self, item: int, classes: LabelArray) -> None:
        if not is_labelled(classes)[0]:
            self.labels.pop(item, None)
        else:
            self.labels[item] = self._label(classes)
        self._stale = True

    def teach_soft(self, item: int, likelihoods: FloatArray | None) -> None:
        if likelihoods is None:
            self._stale |= self._soft.pop(item, None) is not None
        else:
            self._soft[item], self._stale = likelihoods[0], True

    def allow_for_errors(self, share: float) -> None:
        if share != self._answer_errors:
            self._answer_errors, self._probabilities = share, None

    def _soft_rows(self) -> tuple[IntArray, FloatArray]:
        """The items that have only noisy answers, and their rows."""
        items = sorted(self._soft.keys() - self.labels.keys())
        rows = np.reshape([self._soft[item] for item in items], (-1, self.kernel.task.width))
        return np.array(items, np.int64), rows

    def probabilities(self, items: IntArray | None = None) -> FloatArray:
        self.update()
        if items is not None:
            held = self._probabilities
            if held is None or len(held) != self.size:
                return self._pool_probabilities(items)
            return held[items]
        if self._probabilities is None:
            self._probabilities = self._pool_probabilities(slice(None))
        return self._probabilities

    def leave_groups_out(self, groups: IntArray) -> FloatArray | None:
        posterior, items = self.posterior, _arrays(self._trained_on)[0]
        if posterior.extra_noise is not None:
            return None
        means, variances = posterior.means.copy(), posterior.variances.copy()
        means[items] = posterior.leave_groups_out(items, groups)
        # A label's leave-one-out variance follows from its posterior variance.
        variances[items] /= 1 - np.minimum(variances[items] / posterior.params.noise, 0.999)
        return self._probabilities_from(means, variances, slice(None))

    def not_held_out(self) -> IntArray:
        self.update()
        fitted = _arrays(self._evidence)[0][evidence_sample(len(self._evidence))]
        # The columns' weights are many, so they flatter the labels that they were fitted to. The
        # bias of an estimate shrinks with those labels' share, and a refit takes ever longer.
        if not self.kernel.has_column_weights or len(self.labels) > _FEW_FITTED * len(fitted):
            return fitted[:0]
        return np.intersect1d(fitted, _arrays(self._trained_on)[0])

    def resume(self, items: Items) -> None:
        # Labels that are taught again before the next update cost nothing.
        self.kernel.items, self.labels, self._soft, self._stale = items, {}, {}, True
        self.allow_for_errors(0.0)

    def call_after_fit(self, callback: Callable[[], None]) -> None:
        self._after_fit = callback

    @property
    def size(self) -> int:
        return len(self.kernel)

    def vectors(self) -> list[Vectors]:
        blocks = self.kernel.unsupervised_points()
        return [x for block in blocks for x in (block.vectors, block.coordinates)]

    def update(self) -> None:
        if not self._stale:
            return
        # Left unset until the end, so that an interrupted update refits.
        posterior, self._posterior = self._posterior, None
        if self.labels and len(self.kernel) >= 2 * self.kernel.fitted_size:
            self.kernel.fit()
            posterior = None
        wanted = evidence_size(len(self.labels))
        if posterior is not None and self._keeps_hyperparameters(wanted):
            params = posterior.params
        else:
            self._evidence = dict(islice(self.labels.items(), wanted))
            items, classes = (each[evidence_sample(wanted)] for each in _arrays(self.labels))
            blocks = self.kernel.blocks
            params = self._fit_kernel(items, self._targets(classes))
            if self.kernel.blocks is not blocks:
                posterior = None
        noisy = self._noisy_targets(params)
        # A revised answer changes everything, so with noisy ones there is nothing to keep.
        refit = False
        if posterior is None or noisy is not None or not self._update_in_place(posterior, params):
            del posterior  # Its memory is needed.
            posterior, refit = self._fit(params, noisy), True
        items, classes = _arrays(self._trained_on)
        self._calibrate(posterior, items if noisy is None else np.append(items, noisy[0]), classes)
        self._posterior, self._probabilities, self._stale = posterior, None, False
        if refit and noisy is None and self._after_fit is not None and not self.kernel.is_waiting:
            self._after_fit()

    def _fit_kernel(self, items: IntArray, targets: FloatArray) -> Hyperparameters:
        """Fit the hyperparameters, and give the kernel the blocks that they need."""
        self.kernel.weigh_columns(items, targets)
        return self.kernel.adopt(self._fit_hyperparameters(items, targets))

    def likeness(self, item: int) -> FloatArray:
        """The prior correlations, which weigh the blocks of features as the labels have."""
        self.update()
        assert self._posterior is not None
        kernel, params = self.kernel, self._posterior.params
        covariances = kernel.covariance(params, kernel.pool, None, np.array([item]))[:, 0]
        variances = np.maximum(kernel.variances(params, kernel.pool), 1e-20)
        return np.asarray(covariances / np.sqrt(variances * variances[item]), dtype=np.float64)

    def _keeps_hyperparameters(self, wanted: int) -> bool:
        evidence = self._evidence.items()
        if len(evidence) <= GP.max_evidence_labels:
            return list(evidence) == list(islice(self.labels.items(), wanted))
        changed = len(evidence) - sum(map(self.labels.items().__contains__, evidence))
        return wanted <= len(evidence) and changed <= len(evidence) // 10

    @progress.step("Training the model")
    def _fit(self, params: Hyperparameters, noisy: NoisyTargets | None) -> LatentPosterior:
        self._trained_on, self._offset = dict(self.labels), self._origin
        items, classes = _arrays(self.labels)
        targets = self._targets(classes)
        if noisy is not None:
            extra_noise = np.append(np.zeros(len(items)), noisy[2])
            items, targets = np.append(items, noisy[0]), np.vstack([targets, noisy[1]])
            # Exact inference is faster than projecting, up to 1.5 times the bound.
            inducing = self._max_basis() // 2 if 2 * len(items) > 3 * self._max_basis() else None
            return LatentPosterior(self.kernel, params, items, targets, inducing, extra_noise)
        if not (done := self._projected_count(len(items))):
            return LatentPosterior(self.kernel, params, items, targets)
        posterior = LatentPosterior(
            self.kernel, params, items[:done], targets[:done], self._max_basis()
        )
        if done < len(items):
            posterior.observe(items[done:], targets[done:])
        return posterior

    def _update_in_place(self, posterior: LatentPosterior, params: Hyperparameters) -> bool:
        """Apply only the changes to the posterior. Returns False where a refit is better."""
        trained_on, labels = self._trained_on, self.labels
        gone = [item for item, label in trained_on.items() if labels.get(item) != label]
        new = {item: label for item, label in labels.items() if trained_on.get(item) != label}
        if (
            posterior.extra_noise is not None
            or (params, self._origin) != (posterior.params, self._offset)
            or self._projected_count(len(labels)) > posterior.projected
            or (posterior.projected and len(labels) <= self._max_exact())
            or posterior.downdates + len(gone) > 2 + len(posterior.basis) // 16
            or len(new) > 10 + len(trained_on) // 4
        ):
            return False
        for item in reversed(gone):
            position = list(trained_on).index(item)
            posterior.forget(position, item, self._targets(np.array([trained_on.pop(item)]))[0])
        if new:
            items, classes = _arrays(new)
            posterior.observe(items, self._targets(classes))
            trained_on.update(new)
        return True

    @property
    def _origin(self) -> float:
        """What `_targets` subtracts from each label."""
        return 0.0

    def _label(self, classes: LabelArray) -> Any:
        """An item's label as it is kept in `labels`."""
        return classes[0].item()

    def _noisy_targets(self, params: Hyperparameters) -> NoisyTargets | None:
        return None

    def _pool_probabilities(self, items: IntArray | slice) -> FloatArray:
        posterior = self.posterior
        return self._probabilities_from(posterior.means[items], posterior.variances[items], items)

    @abstractmethod
    def _probabilities_from(
        self, means: FloatArray, variances: FloatArray, items: IntArray | slice
    ) -> FloatArray:
        """The calibrated predictions for these items of the pool, given their latent values."""

    @abstractmethod
    def _targets(self, labels: LabelArray) -> FloatArray:
        """For each of these labels, the row of values that the process is to fit."""

    @abstractmethod
    def _fit_hyperparameters(self, items: IntArray, targets: FloatArray) -> Hyperparameters:
        """The hyperparameters for these labelled items."""

    @abstractmethod
    def _calibrate(self, posterior: LatentPosterior, items: IntArray, labels: LabelArray) -> None:
        """Fit the calibration to the posterior's leave-one-out predictions."""

    def _max_basis(self) -> int:
        return min(self._basis, self._affordable())

    def _max_exact(self) -> int:
        """Up to here, exact inference is faster than projecting."""
        return min(3 * self._basis // 2, self._affordable())

    def _affordable(self) -> int:
        return max(GP.max_cells // max(self.kernel.fitted_size, 1), 200)

    def _projected_count(self, labels: int) -> int:
        """How many of that many labels are projected. The rest are added exactly."""
        bound = self._max_basis()
        spare = (labels - bound) % GP.projection_interval
        return labels - spare if labels - spare > bound and labels > self._max_exact() else 0

    @property
    def posterior(self) -> LatentPosterior:
        """The latent values, given all that was taught."""
        self.update()
        assert self._posterior is not None
        return self._posterior

    def _teacher(self, link: str, scores: Callable[[Points], FloatArray]) -> Teacher:
        self.update()
        features = [block.features for block in self.kernel.blocks]
        vectors = [block.vectors for block in self.kernel.pool.blocks]
        return Teacher(features, vectors, lambda rows: scores(self.kernel.points_at(rows)), link)


def _arrays(labels: dict[int, Any]) -> tuple[IntArray, LabelArray]:
    items = np.array(list(labels), dtype=np.int64)
    return items, np.array(list(labels.values())) if labels else items
