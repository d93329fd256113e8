"""How often a source or a worker is right, and whether it answers at random."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import betaincinv, chdtrc, fdtrc, logsumexp

from labelworth.arrays import BoolArray, FloatArray, IntArray
from labelworth.sources.annotations import SourceAnswers
from labelworth.text.reprs import Displayed

PRIOR_WEIGHT = 4.0
"""How many answers a source's stated accuracy counts as, and the source's accuracy for a worker."""
PROVEN, RANDOM = np.log(100), -np.log(20)
"""Log Bayes factors, of answers that follow the class against answers that ignore it."""
_KNOWING = np.linspace(0.2, 0.9, 8)
"""The shares of items on which a source that is not random may know the class."""
MODEL_ERROR = 0.25
"""The standard deviation, in log odds, of a source's accuracy on unchecked answers around what the
model infers. Neither queries nor agreement show errors that the model or all workers share.
`python -m benchmarks.right_by_default.reliability --model-error X` gives the coverage of others."""
_BY_CHANCE = 0.001
"""The p-value below which a source's workers are taken to differ."""


@dataclass(frozen=True, repr=False)
class Reliability(Displayed):
    """How often a source, or one of its workers, is right. Each word of a sentence counts.

    `Learner.reliability` returns one for each noisy source.

    Attributes:
        answers: how many answers it gave.
        accuracy: the estimated share that are right. For regression, their correlation with the
            truth.
        low: with `high`, a 95% interval for that.
        high: see `low`.
        confusion: of shape (classes, classes): the probability of each answer (column) for each
            true class (row). For regression, of shape (1, 1): the noise of a corrected answer.
        random: whether its answers were found to ignore the truth. Such a source is not bought.
        workers: the same for each named worker.
        bias: for regression, how much too high its answers are.
    """

    answers: int
    accuracy: float
    low: float
    high: float
    confusion: FloatArray = field(repr=False, compare=False)
    random: bool = False
    workers: dict[Hashable, Reliability] = field(default_factory=dict, repr=False)
    bias: float | None = None


def log_bayes_factor(
    given: IntArray, predicted: FloatArray, others: FloatArray, cross_checked: BoolArray
) -> float:
    """The log Bayes factor for a source that follows the class, against one that ignores it.

    For each answer there is what the model `predicted`, and the belief from all `others`, which
    counts where it is `cross_checked` by a label or another answer. The model is evidence for a
    source but not against it, since some tasks cannot be learned. It counts on every answer, since
    those that go unchecked are the ones that it agreed with. Checks go where it doubts an
    answer, so they count against a source only as far as they are worse than it foresaw.
    """
    if not len(given):
        return 0.0
    usual = np.bincount(given)[given] / len(given)

    def ratios(beliefs: FloatArray) -> FloatArray:
        lift = (beliefs[np.arange(len(given)), given] - beliefs.mean(axis=0)[given]) / usual
        return np.asarray(np.log(np.maximum(1 + _KNOWING[:, None] * lift, 1 - _KNOWING[:, None])))

    def factor(logs: FloatArray) -> float:
        return float(logsumexp(logs.sum(axis=1), b=1 / len(_KNOWING)))

    checked, expected = ratios(others)[:, cross_checked], ratios(predicted)
    unforeseen = factor(checked - expected[:, cross_checked])
    return max(factor(checked) + max(factor(expected), 0.0), min(unforeseen, 0.0))


def workers_differ(answers: SourceAnswers, others: FloatArray) -> bool:
    """Whether a source's workers differ by more than chance, in their skill or in their bias.

    `others` has a row for each answer, with the belief about its unit from everything else. Skill
    is tested by an analysis of variance of the agreement with that, and bias by Pearson's
    chi-squared test of workers by answers.
    """
    names, workers = np.unique(answers.workers, return_inverse=True)
    classes, given = np.unique(answers.labels, return_inverse=True)
    between, within = len(names) - 1, len(workers) - len(names)
    if min(between, within) < 1:
        return False
    agreement = others[np.arange(len(given)), answers.labels]
    means = (np.bincount(workers, agreement) / np.bincount(workers))[workers]
    ratio = means.var() / between / max((agreement - means).var() / within, 1e-12)
    counts = np.zeros((len(names), len(classes)))
    np.add.at(counts, (workers, given), 1)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(given)
    squares = (np.square(counts - expected) / expected).sum()
    of_bias = chdtrc(between * max(len(classes) - 1, 1), squares)
    return bool(min(fdtrc(between, within, ratio), of_bias) < _BY_CHANCE)


def counted_confusion(given: IntArray, beliefs: FloatArray, usual: FloatArray) -> FloatArray:
    """True class by answer, from the beliefs about the units answered, drawn toward `usual`."""
    counts = PRIOR_WEIGHT / 2 * usual.T
    np.add.at(counts, given, beliefs)
    return np.ascontiguousarray((counts / counts.sum(axis=0)).T)


def model_variance(exact: BoolArray, sampled: BoolArray, information: float) -> float:
    """What the model's error adds to the variance of the log odds of these answers' accuracy.

    Args:
        exact: whether each answer's unit has an exact label.
        sampled: whether that label is part of a random sample.
        information: the Fisher information of one such label.
    """
    unchecked = 1 - exact.sum() / max(len(exact), 1)
    return float(unchecked**2 / (MODEL_ERROR**-2 + information * sampled.sum()))


def assess(
    answers: SourceAnswers,
    beliefs: FloatArray,
    checks: FloatArray,
    exact: BoolArray,
    sampled: BoolArray,
    stated: float,
    usual: FloatArray,
) -> Reliability:
    """A source's reliability, and its workers'.

    `checks` is how far each answer was checked; the masks are those of `model_variance`.
    """

    def record(own: BoolArray, accuracy: float, confusion: FloatArray) -> Reliability:
        given, held = answers.labels[own], beliefs[answers.units[own]]
        right = held[np.arange(len(given)), given].sum() + PRIOR_WEIGHT * accuracy
        share = float(right / (len(given) + PRIOR_WEIGHT))
        spread = share * (1 - share)
        added = spread * model_variance(exact[own], sampled[own], spread)
        weight = 1 / (1 / (checks[own].sum() + PRIOR_WEIGHT) + added)
        low, high = betaincinv(share * weight + 0.5, (1 - share) * weight + 0.5, [0.025, 0.975])
        table = counted_confusion(given, held, confusion)
        return Reliability(
            len(given), share, min(float(low), share), max(float(high), share), table
        )

    whole = record(np.ones(len(answers.units), dtype=np.bool_), stated, usual)
    for at, name in enumerate(answers.names):
        if name is not None:
            whole.workers[name] = record(answers.workers == at, whole.accuracy, whole.confusion)
    return whole
