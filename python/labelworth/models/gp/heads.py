"""The Gaussian process's heads: classification, search, multi-label and regression.

All use Gaussian-process regression with one covariance for all outputs. A head turns labels into
targets, picks the hyperparameters, and calibrates the latent values into predictions.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from labelworth.arrays import Float32Array, FloatArray, IntArray
from labelworth.features.label_texts import Descriptions
from labelworth.features.products import Pairs, Side, Term
from labelworth.models import calibration, skill
from labelworth.models.base import MIN_ITEMS, Coupling, Teacher
from labelworth.models.gp import hyperparameters as hyper
from labelworth.models.gp.constants import GP
from labelworth.models.gp.kernel import Hyperparameters, Kernel, Points
from labelworth.models.gp.label_prior import ZeroShotFeatures
from labelworth.models.gp.posterior import LatentCoupling, LatentPosterior
from labelworth.models.gp.process import GaussianProcess, NoisyTargets
from labelworth.models.skill import ModelSkill
from labelworth.models.top_label import TopLabelCalibration, fit_multi_label, fit_top_label
from labelworth.tasks.base import UNLABELLED, Items, is_labelled
from labelworth.tasks.scale import Scale

MAX_MULTI_LABEL_CALIBRATION = 1500
"""The most items that a multi-label calibration is fitted to."""
MAX_MULTI_LABEL_SKILL = 300
"""The most of those on which its skill is measured."""
TOP_LABEL_SAMPLE = 1000
"""About how many of the pool's items show how sure a classifier is on average."""


def _pool_sample(
    posterior: LatentPosterior, size: int, labelled: IntArray, left_out: FloatArray
) -> tuple[slice, FloatArray]:
    """Some of the first `size` items, and their latent means, leave-one-out where labelled."""
    step = size // TOP_LABEL_SAMPLE + 1
    means, sampled = posterior.means[:size:step].copy(), (labelled % step == 0) & (labelled < size)
    means[labelled[sampled] // step] = left_out[sampled]
    return slice(None, size, step), means


class GPClassifier(GaussianProcess):
    """One class for each item: regression on one-hot labels, and a softmax of the latent means."""

    learns_soft = holds_out = True

    def __init__(self, kernel: Kernel, noise: float | None, basis: int) -> None:
        super().__init__(kernel, noise, basis)
        self._classes = len(kernel.task.labels)
        self._base_rates = np.full(self._classes, 1 / self._classes)
        self.calibration = calibration.SoftmaxCalibration(1.0, np.zeros(self._classes))
        self.top_label: TopLabelCalibration | None = None

    def teach_soft(self, item: int, likelihoods: FloatArray | None) -> None:
        uniform = likelihoods is not None and np.ptp(likelihoods) < 1e-3
        super().teach_soft(item, None if uniform else likelihoods)

    def _noisy_targets(self, params: Hyperparameters) -> NoisyTargets | None:
        """Answers with a share r of a label's information favour the true class by r on average.

        Scaled by 1 / r they estimate the one-hot label, with 1 / r times its variance.
        """
        if not self._soft:
            return None
        items, likelihoods = self._soft_rows()
        if not len(items):
            return None
        centred, shares = likelihoods - 1 / self._classes, skill.information_shares(likelihoods)
        return items, centred / shares[:, None], (1 + params.noise) * (1 / shares - 1)

    def held_out(self) -> FloatArray:
        means = self.posterior.means.copy()
        means[self._left_out[0]] = self._left_out[1]
        # Aggregation has its own test of how far to believe a model that noisy answers taught.
        return self._link(means, 0.0)

    def skill(self) -> ModelSkill | None:
        self.update()
        items, means = self._left_out
        if not len(items):
            return None
        probabilities = self.calibration.probabilities(means)
        classes = np.array([self.labels.get(item, UNLABELLED) for item in items.tolist()])
        if (exact := is_labelled(classes)).all():
            return skill.class_skill(probabilities, classes, calibration.CALIBRATION.bias_sd)
        likelihoods = np.zeros_like(probabilities)
        likelihoods[exact, classes[exact]] = 1
        likelihoods[~exact] = [self._soft[item] for item in items[~exact].tolist()]
        return skill.noisy_skill(probabilities, likelihoods)

    def _link(self, means: FloatArray, errors: float) -> FloatArray:
        found = self.calibration.probabilities(means)
        return self.top_label.allowing_for(errors).apply(found) if self.top_label else found

    def _targets(self, labels: IntArray) -> FloatArray:
        return np.asarray((labels[:, None] == np.arange(self._classes)) - self._base_rates)

    def _fit_hyperparameters(self, items: IntArray, targets: FloatArray) -> Hyperparameters:
        present, zero_shot = (targets > 0).any(axis=0), self.kernel.zero_shot is not None
        seen = targets if zero_shot else targets[:, present]
        params = hyper.fit_hyperparameters(
            self.kernel,
            items,
            seen - seen.mean(axis=1, keepdims=True) if seen.size else seen,
            # The columns of one-hot labels are far from independent, so they count for fewer.
            outputs=np.sqrt(max(present.sum() - 1, 0)),
            grid=hyper.CLASS_GRIDS[self.kernel.directional],
            noise=self._noise,
            zero_shot=zero_shot,
        )
        params = hyper.tempered(params, hyper.evidence_size(len(self.labels)) / self._classes)
        return params if self._noise is None else replace(params, noise=self._noise)

    def _calibrate(self, posterior: LatentPosterior, items: IntArray, labels: IntArray) -> None:
        held, means = posterior.leave_one_out()
        self._left_out, exact = (items[held], means), held < len(labels)
        labelled = means[exact], labels[held[exact]]
        _, pool = _pool_sample(posterior, self.kernel.fitted_size, *self._left_out)
        weight = posterior.params.zero_shot_weight
        prior = calibration.SoftmaxPrior.default(self._classes, self.kernel.directional, weight)
        if exact.all():
            prior = prior if self.kernel.directional else prior.for_rare_class(*labelled, pool)
            self.calibration = calibration.fit_softmax_mixture(*labelled, prior, self.calibration)
        else:
            noisy = means[~exact], self._soft_rows()[1][held[~exact] - len(labels)]
            self.calibration = calibration.fit_softmax_noisy(labelled, noisy, prior)
        softmax = self.calibration.probabilities
        self.top_label = fit_top_label(
            softmax(pool),
            softmax(labelled[0]),
            labelled[1],
            self.kernel.directional,
            assume_learned=not exact.all(),
        )

    def _probabilities_from(
        self, means: FloatArray, variances: FloatArray, items: IntArray | slice
    ) -> FloatArray:
        return self._link(means, self._answer_errors)

    def predict_proba(self, items: Items) -> FloatArray:
        if not self.kernel.fitted_size or not len(items):
            return np.full((len(items), self._classes), 1 / self._classes)
        return self._link(self.posterior.means_at(self.kernel.points(items)), self._answer_errors)

    def export(self) -> Teacher:
        def logits(points: Points) -> FloatArray:
            means = self.posterior.means_at(points)
            return self.calibration.slope * means + self.calibration.biases

        teacher = self._teacher("softmax", logits)
        top_label = self.top_label and self.top_label.allowing_for(self._answer_errors)
        return replace(teacher, top_label=top_label)

    def coupling(self, candidates: IntArray, targets: IntArray) -> Coupling:
        return LatentCoupling(self.posterior, candidates, targets, self.calibration.slope)

    def softmax(self, units: IntArray) -> FloatArray | None:
        means = self.posterior.means[units]
        return None if self.top_label is None else self.calibration.probabilities(means)

    def variances(self, units: IntArray) -> FloatArray:
        latent = self.posterior.variances[units]
        # A column of one-hot labels varies by about one over the number of classes.
        return latent * self.calibration.slope**2 / (2 * self._classes)


class GPSearch(GPClassifier):
    """For finding a rare class. An item far from every label is taken to be unwanted.

    Args:
        wanted: The position of the class that is sought.
        described: Whether that class has a description, for the zero-shot prior.
    """

    explores = True

    def __init__(
        self, kernel: Kernel, noise: float | None, basis: int, *, wanted: int, described: bool
    ) -> None:
        super().__init__(kernel, noise, basis)
        self.described, self._wanted = described, wanted
        self._base_rates = np.full(self._classes, (1 - GP.search_base_rate) / (self._classes - 1))
        self._base_rates[wanted] = GP.search_base_rate

    def _fit_hyperparameters(self, items: IntArray, targets: FloatArray) -> Hyperparameters:
        return hyper.search_hyperparameters(self.kernel, self._noise, self.described)

    def _calibrate(self, posterior: LatentPosterior, items: IntArray, labels: IntArray) -> None:
        held, means = posterior.leave_one_out()
        self._left_out = items[held], means
        prior = calibration.SoftmaxPrior.for_search(self._base_rates)
        self.calibration = calibration.fit_softmax(means, labels[held], prior)
        if self._wanted in labels:
            self.calibration = self.calibration.sharpened(calibration.CALIBRATION.search_sharpening)


class GPMultiLabel(GaussianProcess):
    """Several labels for each item: one output and one sigmoid for each label.

    Unit `i * count + j` is whether label `j` applies to item `i`. Zero-shot features enter the
    sigmoid beside the latent mean, with weights that are fitted to the labels.
    """

    def __init__(
        self, kernel: Kernel, noise: float | None, basis: int, descriptions: Descriptions | None
    ) -> None:
        super().__init__(kernel, noise, basis)
        self._count, self._descriptions = len(kernel.task.labels), descriptions
        self._base_rate = min(GP.labels_per_item / self._count, 0.4)
        self._fit_zero_shot()

    def _make_zero_shot(self, min_count: int = 1) -> ZeroShotFeatures:
        kernel = self.kernel
        texts, points = kernel.task.texts(kernel.items), (kernel.label_points, kernel.pool.semantic)
        return ZeroShotFeatures(kernel.task.labels, self._descriptions, texts, points, min_count)

    def _fit_zero_shot(self) -> None:
        self._zero_shot, self._fitted_block = self._make_zero_shot(), self.kernel.blocks[0]
        self._features = self._zero_shot.at(self.kernel.items, self.kernel.pool.semantic)

    def add_items(self, items: Items) -> None:
        super().add_items(items)
        added = self._zero_shot.at(items, self.kernel.points(items).semantic)
        self._features = np.concatenate([self._features, added])

    def drop_items(self, count: int) -> None:
        super().drop_items(count)
        self._features = self._features[: len(self.kernel)]

    def _label(self, classes: IntArray) -> tuple[int, ...]:
        return tuple(classes.tolist())

    def _targets(self, labels: IntArray) -> FloatArray:
        return labels.reshape(-1, self._count).astype(np.float64) - self._base_rate

    def _fit_hyperparameters(self, items: IntArray, targets: FloatArray) -> Hyperparameters:
        seen = targets[:, (targets != targets[:1]).any(axis=0)]
        outputs, grid = seen.shape[1] ** 0.5, hyper.MULTI_LABEL_GRIDS[self.kernel.directional]
        return hyper.fit_hyperparameters(
            self.kernel, items, seen, outputs=outputs, grid=grid, noise=self._noise
        )

    def _calibrate(self, posterior: LatentPosterior, items: IntArray, labels: IntArray) -> None:
        if self._fitted_block is not self.kernel.blocks[0]:
            self._fit_zero_shot()
        held, means = posterior.leave_one_out()
        sample, pool = _pool_sample(posterior, self.kernel.fitted_size, items[held], means)
        held, means = held[-MAX_MULTI_LABEL_CALIBRATION:], means[-MAX_MULTI_LABEL_CALIBRATION:]
        applies = labels.reshape(-1, self._count)[held].astype(float)
        self._left_out = items[held], means, applies
        features = self._features[items[held]]
        self.calibration = self._fit_sigmoid(means, features, applies)
        self.top_label = fit_multi_label(
            self.calibration.probabilities(pool, self._features[sample]),
            self.calibration.probabilities(means, features),
            applies.ravel().astype(np.int64),
        )

    def _link(self, means: FloatArray, features: Float32Array) -> FloatArray:
        probabilities = self.calibration.probabilities(means, features)
        given = np.flatnonzero(probabilities[:, 1] > 0.5)  # Few, and no other row would change.
        top_label = self.top_label.allowing_for(self._answer_errors)
        probabilities[given] = top_label.apply(probabilities[given])
        return probabilities

    def _fit_sigmoid(
        self, means: FloatArray, features: Float32Array, applies: FloatArray
    ) -> calibration.SigmoidCalibration:
        return calibration.fit_sigmoid(
            means, features, applies, base_rate=self._base_rate, directional=self.kernel.directional
        )

    def skill(self) -> ModelSkill | None:
        self.update()
        (items, means, applies), last = self._left_out, slice(-MAX_MULTI_LABEL_SKILL, None)
        items, means, applies = items[last], means[last], applies[last]
        if not len(items):
            return None
        features = self._features[items]
        blank = np.zeros_like(means), features[:, :, :0]
        own, baseline = (
            skill.log_loss(np.where(applies.ravel(), found[:, 1], found[:, 0]))
            for found in (
                self.calibration.probabilities(means, features),
                self._fit_sigmoid(*blank, applies).probabilities(*blank),
            )
        )
        return ModelSkill(len(items), own, baseline)

    def _probabilities_from(
        self, means: FloatArray, variances: FloatArray, items: IntArray | slice
    ) -> FloatArray:
        return self._link(means, self._features[items])

    def predict_proba(self, items: Items) -> FloatArray:
        posterior, points = self.posterior, self.kernel.points(items)
        return self._link(posterior.means_at(points), self._zero_shot.at(items, points.semantic))

    def export(self) -> Teacher:
        self.update()
        biases, slopes, *weights = self.calibration.weights.T

        def logits(points: Points) -> FloatArray:
            found: FloatArray = biases + slopes * self.posterior.means_at(points)
            if self._zero_shot.directions is not None:
                found += weights[-1] * self._zero_shot.similarity(points.semantic)
            return found

        mentions = zip(self._make_zero_shot(MIN_ITEMS).mentions, weights, strict=False)
        return replace(
            self._teacher("sigmoid", logits),
            mentions=list(mentions),
            empty_shift=self.calibration.empty_shift,
            top_label=self.top_label.allowing_for(self._answer_errors),
        )

    def coupling(self, candidates: IntArray, targets: IntArray) -> Coupling:
        return MultiLabelCoupling(self, candidates, targets)

    def variances(self, units: IntArray) -> FloatArray:
        items, labels = np.divmod(units, self._count)
        latent = self.posterior.variances[items]
        return np.asarray(latent * self.calibration.slopes[labels] ** 2 * self._base_rate / 4)


class MultiLabelCoupling(Coupling):
    """An answer about one label moves that label alone, at every target."""

    def __init__(self, model: GPMultiLabel, candidates: IntArray, targets: IntArray) -> None:
        count = len(model.kernel.task.labels)
        own, self._rows = np.unique(candidates // count, return_inverse=True)
        others, self._columns = np.unique(targets // count, return_inverse=True)
        # A shift is given to one class and taken from the other, so it counts twice in the logit.
        self._shared = LatentCoupling(model.posterior, own, others, 1 / 2)
        self._slopes = model.calibration.slopes.astype(np.float32)
        self._candidate_labels, self._target_labels = candidates % count, targets % count

    def rows(self, candidates: IntArray) -> Float32Array:
        rows = np.zeros((len(candidates), len(self._target_labels)), dtype=np.float32)
        for _, among, targets, block in self.blocks(candidates):
            rows[np.ix_(among, targets)] = block
        return rows

    def blocks(self, candidates: IntArray) -> list[tuple[int, IntArray, IntArray, Float32Array]]:
        items, rows = np.unique(self._rows[candidates], return_inverse=True)
        shared, labels, blocks = self._shared.rows(items), self._candidate_labels[candidates], []
        for label in np.intersect1d(labels, self._target_labels).tolist():
            among = np.flatnonzero(labels == label)
            targets = np.flatnonzero(self._target_labels == label)
            block = shared[:, self._columns[targets]][rows[among]] * self._slopes[label]
            blocks.append((label, among, targets, np.ascontiguousarray(block)))
        return blocks

    def condition(self, candidates: IntArray) -> None:
        self._shared.condition(np.unique(self._rows[candidates]))


class GPRegressor(GaussianProcess):
    """A number for each item, with an unknown constant mean and scale.

    The second output fits a constant one. By linearity, that lets the constant mean change without
    fitting the first output again. A row of `teach_soft` is a mean and a standard deviation.
    """

    learns_soft = holds_out = True

    def _noisy_targets(self, params: Hyperparameters) -> NoisyTargets | None:
        items, estimates = self._soft_rows()
        if not len(items):
            return None
        # Their noise is converted to latent units by matching the pool's variance to the labels'.
        some = np.arange(len(self.kernel))[:: len(self.kernel) // 200 + 1]
        prior = self.kernel.covariance(params, self.kernel.pool, some, some)
        latent = float(prior.diagonal().mean() - prior.mean()) + params.noise
        exact = list(self.labels.values())
        numbers, errors = np.append(exact, estimates[:, 0]), estimates[:, 1] ** 2
        variance = max(numbers.var() - errors.sum() / len(numbers), errors.min() / 10)
        return items, self._targets(estimates[:, 0]), errors * latent / variance

    def held_out(self) -> FloatArray:
        predictive = self.probabilities().copy()
        predictive[self._left_out[0]] = self.calibration.predictive(*self._left_out[1:])
        return predictive

    def skill(self) -> ModelSkill | None:
        items = self.posterior.leave_one_out()[0]
        numbers = np.append(list(self._trained_on.values()), self._soft_rows()[1][:, 0])[items]
        return skill.number_skill(self.calibration.predictive(*self._left_out[1:])[:, 0], numbers)

    @property
    def _scale(self) -> Scale:
        scale: Scale = self.kernel.task.declared
        return scale

    @property
    def _origin(self) -> float:
        if self.labels:
            return float(next(iter(self.labels.values())))
        if self._soft:
            return float(self._soft[min(self._soft)][0])
        ends = [end for end in (self._scale.low, self._scale.high) if end is not None]
        return sum(ends) / max(len(ends), 1)

    def _targets(self, labels: FloatArray) -> FloatArray:
        return np.column_stack([labels - self._origin, np.ones(len(labels))])

    def _fit_hyperparameters(self, items: IntArray, targets: FloatArray) -> Hyperparameters:
        seen, grid = targets[:, :1], hyper.REGRESSION_GRIDS[self.kernel.directional]
        if outputs := float(len(seen) > 0 and np.ptp(seen) > 0):
            seen = (seen - seen.mean()) / np.ptp(seen)
        return hyper.fit_hyperparameters(
            self.kernel, items, seen, outputs=outputs, grid=grid, noise=self._noise
        )

    def _calibrate(self, posterior: LatentPosterior, items: IntArray, labels: FloatArray) -> None:
        noise, (held, means) = posterior.params.noise, posterior.leave_one_out()
        noises = noise + (0 if posterior.extra_noise is None else posterior.extra_noise[held])
        # A label's leave-one-out variance follows from its posterior variance.
        totals = noises / (1 - np.minimum(posterior.variances[items[held]] / noises, 0.999))
        self._left_out = items[held], means, totals - noises
        targets = self._targets(np.append(labels, self._soft_rows()[1][:, 0])[held])
        self.calibration = calibration.fit_normal(
            targets - means, totals, origin=self._origin, noise=noise, prior_sd=self._prior_sd()
        )

    def _prior_sd(self) -> float:
        """How much the numbers may vary, until two labels differ."""
        scale = self._scale
        if scale.low is not None and scale.high is not None:
            return (scale.high - scale.low) / 4
        return max(abs(self._origin) / 2, scale.step or 0) or 1.0

    def _probabilities_from(
        self, means: FloatArray, variances: FloatArray, items: IntArray | slice
    ) -> FloatArray:
        return self.calibration.predictive(means, variances)

    def predict_proba(self, items: Items) -> FloatArray:
        self.update()
        return self._predictive_at(self.kernel.points(items))

    def _predictive_at(self, points: Points) -> FloatArray:
        posterior = self.posterior
        return self.calibration.predictive(
            posterior.means_at(points), posterior.variances_at(points)
        )

    def export(self) -> Teacher:
        def scores(points: Points) -> FloatArray:
            means, deviations = self._predictive_at(points).T
            return np.column_stack([means, np.log(deviations)])

        return self._teacher("normal", scores)

    def coupling(self, candidates: IntArray, targets: IntArray) -> Coupling:
        """An entry is the deviation of the move that the label would give the target's mean."""
        return RegressionCoupling(self, candidates, targets)

    def variances(self, units: IntArray) -> FloatArray:
        return self.posterior.variances[units] * self.calibration.scale**2


class RegressionCoupling(LatentCoupling):
    """The shift of a mean: scale * cov(x, c) / sqrt(var(c) + noise)."""

    def __init__(self, model: GPRegressor, candidates: IntArray, targets: IntArray) -> None:
        posterior, scale = model.posterior, model.calibration.scale
        super().__init__(posterior, candidates, targets, scale)
        self._slope = scale  # A number's shift is exact, so it counts in full.
        self._mean_sds = model.calibration.mean_sds(posterior.means).astype(np.float32)
        self._totals += self._mean_sds[candidates] ** 2

    def _between(self, rows: IntArray, columns: IntArray) -> Pairs:
        mean_sds = self._mean_sds[:, None]
        shared = Term(1.0, Side(mean_sds, rows), Side(mean_sds, columns))
        return self._posterior.pairs(rows, columns, shared)

    def _gains(self, totals: Float32Array) -> Float32Array:
        return np.divide(self._slope, np.sqrt(totals), dtype=np.float32)
