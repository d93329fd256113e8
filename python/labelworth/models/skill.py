"""Whether a model has learned anything from its labels.

Each label is predicted by a model that has not seen it, and by a baseline that ignores the items:
the classes' shares, or the mean. Their log likelihood ratio is the evidence. It tempers the model's
confidence, and the value that is promised for further labels.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelworth.arrays import FloatArray, IntArray


@dataclass
class LearnabilityConstants:
    """Set by trial. `python -m benchmarks.right_by_default.stopping --set` compares others."""

    prior_log_odds: float = 2.0
    least_gain: float = 0.05
    """The share of the baseline's log loss that the model must save, or labels count against it."""
    most_required: float = 8.0
    """The most that all labels together must show, since many can prove even a small gain."""


LEARNABILITY = LearnabilityConstants()


class ModelSkill(NamedTuple):
    """What a model has gained on its own labels, each predicted without itself."""

    labels: int
    log_loss: float
    """Summed over those labels."""
    baseline: float
    """The same for a model that ignores the items."""
    information: float = 1.0
    """What one of them holds on average, where an exact label holds one."""

    @property
    def log_odds(self) -> float:
        """The log odds that labels teach the model more than the baseline knows."""
        c = LEARNABILITY
        required = min(c.least_gain * self.information * self.baseline, c.most_required)
        return c.prior_log_odds + self.baseline - self.log_loss - required

    @property
    def learnability(self) -> float:
        """The same as a probability."""
        return (1 + math.tanh(self.log_odds / 2)) / 2


def log_loss(probabilities: FloatArray) -> float:
    """The total, given the probability that each label had."""
    return float(-np.log(probabilities + 1e-300).sum())


def tempered_log_loss(own: FloatArray, baseline: FloatArray) -> float:
    """The least `log_loss` of a mixture of the two, for a model that may be overconfident."""
    return min(log_loss(baseline + share * (own - baseline)) for share in np.linspace(0.1, 1, 10))


def class_skill(probabilities: FloatArray, classes: IntArray, bias_sd: float) -> ModelSkill:
    """The skill of held-out probabilities, of shape (labels, classes), on exact labels.

    The baseline is the better of two fits. Leave-one-out frequencies suit a rare class. A softmax's
    biases, with the prior deviation `bias_sd`, suit many classes, and have seen each label, as they
    have in a model's calibration.
    """
    count, width = probabilities.shape
    counts, expected = np.bincount(classes, minlength=width), count / width
    # One step of Newton's method from zero, since the prior keeps the biases small.
    biases = (counts - expected) / (expected + bias_sd**-2)
    baseline = min(
        log_loss(counts[classes] / (count - 1 + width)),
        float(counts @ (np.logaddexp.reduce(biases) - biases)),
    )
    return ModelSkill(count, log_loss(probabilities[np.arange(count), classes]), baseline)


def noisy_skill(probabilities: FloatArray, likelihoods: FloatArray) -> ModelSkill:
    """The same on noisy answers, whose `likelihoods` under the classes sum to one in each row."""
    count, width = likelihoods.shape
    shares = uniform = np.full(width, 1 / width)
    for _ in range(20):  # The classes' shares, by expectation-maximisation.
        posterior = likelihoods * shares / (likelihoods @ shares)[:, None]
        shares = (posterior.sum(axis=0) + 1) / (count + width)
    left_out = (posterior.sum(axis=0) + 1 - posterior) / (count - 1 + width)
    own, *baselines = ((likelihoods * x).sum(axis=1) for x in (probabilities, left_out, uniform))
    baseline, information = min(baselines, key=log_loss), information_shares(likelihoods).mean()
    own_loss = tempered_log_loss(own, baseline)
    return ModelSkill(count, own_loss, log_loss(baseline), float(information))


def information_shares(likelihoods: FloatArray) -> FloatArray:
    """For each row of likelihoods, the share of an exact label's information that it holds."""
    uniform = 1 / likelihoods.shape[1]
    shares: FloatArray = np.square(likelihoods - uniform).sum(axis=1) / (1 - uniform)
    return np.minimum(shares, 1)


def number_skill(predicted: FloatArray, numbers: FloatArray) -> ModelSkill | None:
    """The skill of held-out means under normal errors, or `None` until two numbers differ."""
    if (count := len(numbers)) < 2 or not (spread := numbers.std() * count / (count - 1)):
        return None
    error = float(np.sqrt(np.mean(np.square((numbers - predicted) / spread))))
    # A normal's log loss in units of the spread, without its constant term.
    return ModelSkill(count, count * (0.5 + math.log(max(error, 1e-9))), count / 2)
