"""Calibration: from a Gaussian process's latent values to predictive distributions.

There is one calibration for each kind of label: `SoftmaxCalibration` for classes,
`SigmoidCalibration` for multi-label and `NormalCalibration` for regression. Each is fitted to
leave-one-out predictions. The softmax and the sigmoids are followed by `top_label`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_softmax, ndtri, stdtrit

from labelworth._core import gaussian as core
from labelworth.arrays import Float32Array, FloatArray, IntArray, Precision
from labelworth.models import hurdle
from labelworth.serialization import Serializable

MANY_CLASSES = 128
"""With more classes, Newton's method starts from the previous fit."""


@dataclass
class CalibrationConstants:
    """Priors, set by trial. `python -m benchmarks.fit_gp NAME VALUE...` compares other values."""

    directional_slope: float = 6.0
    """The prior slope for vectors compared by angle, whose latent means stay nearer zero."""
    euclidean_slope: float = 0.5
    slope_per_log_class: float = 2.5
    """Added to either, times the log of the number of classes."""
    zero_shot_spread: float = 1.2
    """How much more the latent means spread when the zero-shot prior has full weight."""
    slope_sd: float = 0.3
    """Relative to the prior slope."""
    bias_sd: float = 0.3
    hard_share: float = 0.015
    """The prior probability that the features say little of the classes. It is low, since labels
    that were chosen for being uncertain make any task look hard."""
    hard_slope: float = 0.2
    """The prior slope of such a task, relative to the usual one."""
    hard_slope_sd: float = 0.6
    rare_share: float = 0.05
    """A class is rare if it is the likeliest for at most this share of the pool."""
    separated_quantile: float = 0.95
    """A rare class's label stands apart if its latent mean exceeds this quantile of the others'."""
    separated_margin: float = 2.0
    """Added to the slope that such labels call for."""
    max_mixture_labels: int = 1000
    """More labels outweigh either prior."""
    max_noisy_weight: float = 100
    """All noisy answers together count as at most this many labels. A source errs alike on similar
    items, so its answers are easier to predict than the truth, and would inflate the slope."""

    search_slope: float = 10.0
    search_slope_sd: float = 0.5
    search_bias_sd: float = 0.7
    search_sharpening: float = 1.28
    """Multiplies a search's logits from the first find on. The items read are the likeliest, and
    a fit to them alone is too flat for the unread. `benchmarks.right_by_default.search` fits it."""

    # Multi-label: each shared weight's mean and deviation, and the labels' deviation around it.
    sigmoid_bias: tuple[float, float, float] = (0.0, 2.0, 0.7)
    sigmoid_directional_slope: tuple[float, float, float] = (11.0, 2.0, 1.5)
    sigmoid_euclidean_slope: tuple[float, float, float] = (6.0, 1.5, 1.5)
    sigmoid_feature: tuple[float, float, float] = (1.5, 1.5, 1.0)


CALIBRATION = CalibrationConstants()


def softmax(logits: NDArray[Precision]) -> NDArray[Precision]:
    """Rows of probabilities, in place."""
    logits -= logits.max(axis=1, keepdims=True)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=1, keepdims=True)
    return logits


def fit_temperature(
    logits: FloatArray, classes: IntArray, median: float = 1, sd: float = 1
) -> float:
    """The MAP temperature, under a normal prior on its logarithm."""
    from scipy.optimize import minimize_scalar  # Slow to import, and not needed to predict.

    def loss(log_ratio: float) -> float:
        logs = log_softmax(logits / (median * np.exp(log_ratio)), axis=1)
        return float((log_ratio / sd) ** 2 / 2 - logs[np.arange(len(classes)), classes].sum())

    return float(median * np.exp(minimize_scalar(loss, bounds=(-4, 4)).x))


@dataclass(frozen=True)
class SoftmaxCalibration(Serializable):
    """Temperature scaling with class biases: logits = slope * latent means + biases."""

    slope: float
    biases: FloatArray

    def probabilities(self, means: FloatArray) -> FloatArray:
        """Class probabilities from latent means, both of shape (items, classes)."""
        rows, biases = (np.ascontiguousarray(x, dtype=np.float64) for x in (means, self.biases))
        return core.softmax(rows, self.slope, biases)

    def sharpened(self, factor: float) -> SoftmaxCalibration:
        """With all logits multiplied by `factor`."""
        return SoftmaxCalibration(factor * self.slope, factor * self.biases)


@dataclass(frozen=True)
class SoftmaxPrior:
    """A gamma prior on the slope, which keeps it positive, and normal priors on the biases."""

    slope: float
    slope_sd: float
    """Relative to `slope`."""
    biases: FloatArray
    bias_sd: float

    @classmethod
    def default(cls, classes: int, directional: bool, zero_shot_weight: float) -> SoftmaxPrior:
        """The prior for classification."""
        c = CALIBRATION
        slope = c.directional_slope if directional else c.euclidean_slope
        slope += c.slope_per_log_class * np.log(classes)
        slope /= 1 + c.zero_shot_spread * zero_shot_weight
        return cls(float(slope), c.slope_sd, np.zeros(classes), c.bias_sd)

    @classmethod
    def for_search(cls, base_rates: FloatArray) -> SoftmaxPrior:
        """The prior for a search, whose biases start at the classes' base rates."""
        c = CALIBRATION
        return cls(c.search_slope, c.search_slope_sd, np.log(base_rates), c.search_bias_sd)

    def for_rare_class(
        self, means: FloatArray, classes: IntArray, pool: FloatArray
    ) -> SoftmaxPrior:
        """This prior, steeper as far as the rarest class's labels stand apart from the others.

        Latent means hardly exceed one, so no probability falls far below exp(-slope), which may
        be too much for a costly class. The slope is raised toward the log odds against that class
        among the items that look like the others. Steeper slopes without this evidence lose more
        than a constant decision, since they also rule out a class that has not been found yet.
        The class must be rare in the pool too: queries find the extreme items of any class, and
        those stand apart however much the rest overlap.

        Args:
            means: Leave-one-out latent means, of shape (labelled items, classes).
            classes: Each item's class.
            pool: The latent means of a sample of the pool.
        """
        c, counts = CALIBRATION, np.bincount(classes)
        if len(seen := counts.nonzero()[0]) < 2:
            return self
        rarest = seen[counts[seen].argmin()]
        if np.count_nonzero(pool.argmax(axis=1) == rarest) > c.rare_share * len(pool):
            return self
        column, count = means[:, rarest], int(counts[rarest])
        own, others = column[classes == rarest], np.sort(column[classes != rarest])
        # The same as `np.quantile`, in a tenth of its time.
        bound = np.interp(c.separated_quantile * (len(others) - 1), np.arange(len(others)), others)
        apart = np.count_nonzero(own > bound)
        slope = math.log(len(others) / (count - apart + 1)) + c.separated_margin
        return replace(self, slope=max(self.slope, float(slope * apart / (count + 1))))


def fit_softmax(
    means: FloatArray,
    classes: IntArray,
    prior: SoftmaxPrior,
    last: SoftmaxCalibration | None = None,
) -> SoftmaxCalibration:
    """The MAP calibration, by Newton's method on a convex objective.

    Args:
        means: Leave-one-out latent means, of shape (labelled items, classes).
        classes: Each item's class.
        prior: The prior on the slope and the biases.
        last: The previous fit, from which to start if the classes are many.
    """
    start = mode = np.append(prior.biases, prior.slope)
    if last and len(prior.biases) > MANY_CLASSES:
        start = np.append(last.biases, last.slope)
    rows, known = np.ascontiguousarray(means, np.float64), np.ascontiguousarray(classes, np.int64)
    point = core.fit_softmax(rows, known, mode, prior.slope_sd, prior.bias_sd, start)
    return SoftmaxCalibration(float(point[-1]), point[:-1])


def fit_softmax_mixture(
    means: FloatArray, classes: IntArray, prior: SoftmaxPrior, last: SoftmaxCalibration
) -> SoftmaxCalibration:
    """`fit_softmax` under a mixture of this prior and that of a task that can hardly be learned.

    The two fits are averaged by their posterior probabilities.
    """
    c, usual = CALIBRATION, fit_softmax(means, classes, prior, last)
    if usual.slope >= prior.slope or not 0 < len(classes) <= c.max_mixture_labels:
        return usual
    hard_prior = replace(prior, slope=c.hard_slope * prior.slope, slope_sd=c.hard_slope_sd)
    hard = fit_softmax(means, classes, hard_prior, usual)
    weight = expit(
        math.log(c.hard_share / (1 - c.hard_share))
        + _log_evidence(means, classes, hard_prior, hard)
        - _log_evidence(means, classes, prior, usual)
    )
    return SoftmaxCalibration(
        float(usual.slope + weight * (hard.slope - usual.slope)),
        usual.biases + weight * (hard.biases - usual.biases),
    )


def _log_evidence(
    means: FloatArray, classes: IntArray, prior: SoftmaxPrior, fit: SoftmaxCalibration
) -> float:
    """The log marginal likelihood up to a constant, by Laplace's method in the log slope."""
    probabilities, shape = fit.probabilities(means), prior.slope_sd**-2
    expected = np.einsum("ij,ij->i", probabilities, means)
    variance = np.vdot(probabilities * means, means) - expected @ expected
    scaled, offsets = shape * fit.slope / prior.slope, fit.biases - prior.biases
    return float(
        np.log(probabilities[np.arange(len(classes)), classes] + 1e-300).sum()
        + (shape * math.log(scaled) - scaled - math.lgamma(shape))
        - offsets @ offsets / (2 * prior.bias_sd**2)
        - math.log(variance * fit.slope**2 + shape) / 2
    )


def fit_softmax_noisy(
    exact: tuple[FloatArray, IntArray], noisy: tuple[FloatArray, FloatArray], prior: SoftmaxPrior
) -> SoftmaxCalibration:
    """`fit_softmax` where some items have only noisy answers, so the objective is not convex.

    Args:
        exact: Leave-one-out latent means, and those items' classes.
        noisy: The means of the other items, and the likelihood of their answers under each class.
        prior: The prior on the slope and the biases.
    """
    from scipy.optimize import minimize  # Slow to import, and needed only here.

    means, width = np.vstack([exact[0], noisy[0]]), noisy[0].shape[1]
    likelihoods = np.vstack([np.eye(width)[exact[1]], noisy[1]])
    weights = np.ones((len(means), 1))
    weights[len(exact[1]) :] = min(1, CALIBRATION.max_noisy_weight / len(noisy[1]))
    centre, shape = prior.slope, prior.slope_sd**-2

    def objective(point: FloatArray) -> tuple[float, FloatArray]:
        ratio, offsets = np.exp(point[0]), point[1:]
        probabilities = softmax(centre * ratio * means + (prior.biases + offsets))
        joint = probabilities * likelihoods + 1e-300
        totals = joint.sum(axis=1, keepdims=True)
        by_logit = weights * (probabilities - joint / totals)
        penalty = offsets @ offsets / (2 * prior.bias_sd**2) + shape * (ratio - point[0])
        by_slope = centre * ratio * np.vdot(by_logit, means) + shape * (ratio - 1)
        by_bias = by_logit.sum(axis=0) + offsets / prior.bias_sd**2
        return penalty - np.vdot(weights, np.log(totals)), np.append(by_slope, by_bias)

    point = minimize(objective, np.zeros(width + 1), jac=True, method="L-BFGS-B").x
    return SoftmaxCalibration(float(centre * np.exp(point[0])), prior.biases + point[1:])


@dataclass(frozen=True)
class SigmoidCalibration(Serializable):
    """Platt scaling for each label, of its latent mean and its zero-shot features."""

    weights: FloatArray
    """A row for each label: its bias, its slope, and a weight for each feature."""
    empty_shift: float = 0.0
    """Added to the log odds that an item has no label at all. See `hurdle`."""

    @property
    def slopes(self) -> FloatArray:
        """How much each label's log odds rise with its latent mean."""
        return self.weights[:, 1]

    def logits(self, means: FloatArray, features: Float32Array) -> FloatArray:
        """Shape (items, labels): each label's log odds, if they were independent."""
        logits: FloatArray = self.weights[:, 0] + self.slopes * means
        logits += np.einsum("ilk,lk->il", features, self.weights[:, 2:])
        return logits

    def probabilities(self, means: FloatArray, features: Float32Array) -> FloatArray:
        """Shape (items * labels, 2): the probability that a label does not apply, and does."""
        return hurdle.probabilities(self.logits(means, features), self.empty_shift)


def fit_sigmoid(
    means: FloatArray,
    features: Float32Array,
    applies: FloatArray,
    *,
    base_rate: float,
    directional: bool,
) -> SigmoidCalibration:
    """The MAP calibration. A label with few examples, or none, borrows from the others.

    Args:
        means: Leave-one-out latent means, of shape (labelled items, labels).
        features: Zero-shot features, of shape (labelled items, labels, features).
        applies: One where a label applies and otherwise zero, in the shape of `means`.
        base_rate: The prior probability that a label applies.
        directional: Whether the kernel compares vectors by angle.
    """
    c = CALIBRATION
    slope = c.sigmoid_directional_slope if directional else c.sigmoid_euclidean_slope
    priors = np.array([c.sigmoid_bias, slope, *[c.sigmoid_feature] * features.shape[2]])
    priors[0, 0] += math.log(base_rate / (1 - base_rate))
    inputs = np.dstack([np.ones_like(means), means, features]).astype(float)
    weights = hierarchical_logistic(inputs, applies, *priors.T)
    # Leave-one-out biases a rare label's slope downwards, which is no reason to reverse it.
    weights[:, 1] = np.maximum(weights[:, 1], 1.0)
    bias, empty_shift = hurdle.fit(SigmoidCalibration(weights).logits(means, features), applies)
    weights[:, 0] += bias
    return SigmoidCalibration(weights, empty_shift)


def hierarchical_logistic(
    inputs: FloatArray,
    applies: FloatArray,
    prior_mean: FloatArray,
    prior_sd: FloatArray,
    label_sd: FloatArray,
) -> FloatArray:
    """A logistic regression for each label, shrunk toward shared weights, by Newton's method.

    Args:
        inputs: Shape (items, labels, weights).
        applies: Zeros and ones, of shape (items, labels).
        prior_mean: The prior mean of the shared weights.
        prior_sd: Their prior standard deviation.
        label_sd: The standard deviation of a label's weights around the shared ones.

    Returns:
        The MAP weights, of shape (labels, weights).
    """
    by_label, applies = inputs.transpose(1, 0, 2).copy(), applies.T
    count, label_precision, shared_precision = len(by_label), label_sd**-2.0, prior_sd**-2.0

    def logits(weights: FloatArray) -> FloatArray:
        return np.asarray((by_label @ weights[:, :, None])[:, :, 0])

    def loss(weights: FloatArray, shared: FloatArray) -> float:
        z = logits(weights)
        prior = ((weights - shared) ** 2 @ label_precision).sum() + (
            shared - prior_mean
        ) ** 2 @ shared_precision
        return float((np.logaddexp(0, z) - applies * z).sum() + prior / 2)

    weights, shared = np.tile(prior_mean, (count, 1)), prior_mean
    last_loss = loss(weights, shared)
    for _ in range(50):
        probabilities, shrinkage = expit(logits(weights)), (weights - shared) * label_precision
        gradients = ((probabilities - applies)[:, None, :] @ by_label)[:, 0] + shrinkage
        scaled = by_label * (probabilities * (1 - probabilities))[:, :, None]
        inverses = np.linalg.inv(scaled.transpose(0, 2, 1) @ by_label + np.diag(label_precision))
        # Labels interact only through the shared weights, whose step is solved for first.
        separate = np.einsum("lij,lj->li", inverses, gradients)
        hessian = np.diag(shared_precision + count * label_precision) - np.outer(
            label_precision, label_precision
        ) * inverses.sum(axis=0)
        gradient = (shared - prior_mean) * shared_precision + (
            separate * label_precision - shrinkage
        ).sum(axis=0)
        shared_step = np.linalg.solve(hessian, gradient)
        step, size = separate + inverses @ (label_precision * shared_step), 1.0
        while (
            trial := loss(weights - size * step, shared - size * shared_step)
        ) > last_loss + 1e-9:
            size /= 2
        weights, shared = weights - size * step, shared - size * shared_step
        if last_loss - trial < 1e-2:
            break
        last_loss = trial
    return weights


@dataclass(frozen=True)
class NormalCalibration(Serializable):
    """The constant mean and the scale of a regression.

    Latent means have two columns: the fit to the targets, and the fit to a constant one.
    """

    origin: float
    """What was subtracted from each target, to avoid cancellation."""
    mean: float
    """The prediction far from all labels, less `origin`."""
    scale: float
    """The standard deviation that a latent variance of one stands for."""
    noise: float
    mean_variance: float
    """The latent variance of `mean`."""

    def mean_sds(self, means: FloatArray) -> FloatArray:
        """The latent standard deviation that each point has from the uncertainty of `mean`."""
        return np.asarray(math.sqrt(self.mean_variance) * (1 - means[:, 1]))

    def predictive(self, means: FloatArray, variances: FloatArray) -> FloatArray:
        """Shape (items, 2): the predictive mean and standard deviation."""
        centres = self.origin + means[:, 0] + self.mean * (1 - means[:, 1])
        totals = variances + self.mean_sds(means) ** 2 + self.noise
        return np.column_stack([centres, self.scale * np.sqrt(totals)])


def fit_normal(
    residuals: FloatArray, variances: FloatArray, *, origin: float, noise: float, prior_sd: float
) -> NormalCalibration:
    """The mean by generalised least squares, and the scale from the standardised residuals.

    Args:
        residuals: Targets less their leave-one-out means, of shape (labelled items, 2).
        variances: Their leave-one-out latent variances, with the noise.
        origin: What was subtracted from each target.
        noise: The latent variance of the noise.
        prior_sd: How much the targets may vary, until two of them differ.
    """
    count, mean, scale, precision = len(residuals), 0.0, 0.0, 0.0
    if count:
        standardised = residuals / np.sqrt(variances)[:, None]
        total, precision = (variances**-0.5 @ standardised).tolist()
        precision = max(precision, 1e-9)
        mean = total / precision
        scale = math.sqrt(np.square(standardised @ [1, -mean]).sum() / max(count - 1, 1))
    if count > 1 and scale > 0:
        # Widened to match Student's t at 90%, since the scale is itself estimated.
        scale *= float(stdtrit(max(count - 1, 2), 0.95) / ndtri(0.95))
    else:
        scale = prior_sd / math.sqrt(2 + noise) / math.sqrt(max(count, 1))
    return NormalCalibration(origin, mean, scale, noise, 1 / (1 + precision))
