"""Top-label calibration: a heavier tail for the confidence in the likeliest class.

A softmax assumes that the odds of an error keep falling exponentially with the margin. Real errors
do not: some items are mislabelled or misleading however sure the model is, and a hard task has more
of them. Few labels cannot measure that tail, least of all labels chosen for being uncertain. So its
shape is a prior that was fitted across data sets. The labels correct it, each as far as it was
predicted as confidently as the pool's items are.

Beyond a knee, the log odds of the likeliest class grow only logarithmically, as under Student's t:

    calibrated = knee + width * log(1 + (log odds - knee) / width)

This is strictly increasing and has no ceiling. It never changes which class is the likeliest, nor
the odds between the others. Last, it is averaged with the class's share of the labels, by the
probability that the model has learned nothing at all.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from labelworth.arrays import FloatArray, IntArray
from labelworth.models.calibration import CALIBRATION
from labelworth.models.skill import class_skill
from labelworth.serialization import Context, Serializable, State


@dataclass
class TopLabelConstants:
    """Chosen across data sets. `python -m benchmarks.fit_top_label` fits them again. Its optimum
    has a log loss that is 0.5% lower, but too many confident errors on more of the other tasks."""

    confident_errors: float = 0.66
    """The error rate of a class's confident items, over that which the softmax expects of all."""
    prior_labels: float = 10
    """A class's rate is averaged with the whole pool's, which weighs as so many of its labels. A
    cluster that looks uniform after two labels may hold several classes."""
    prior_errors: float = 1.0
    """That rate weighs as much as labels among which so many errors are expected."""
    knee_slope: float = 1.5
    """How far the knee rises as the log of that rate falls."""
    even_rate: float = 0.14
    """The rate at which the knee is at even odds."""
    rare_class_offset: float = 1.9
    """The knee lies lower by this times the mean, over the classes, of 1 / (1 + their labels). The
    items of a class that has hardly been seen are confidently given to another."""
    least_knee: float = 1.3
    """Divided by the number of other classes. With a few labels the softmax expects many errors,
    and a lower knee would keep it from ever taking a costly decision."""
    directional_majority: float = 1.9
    """Where vectors are compared by angle, queries make a model underrate a majority class. Its
    knee is at least this times the log odds of its share, unless the labels show more errors.
    It is set by the loss on screening, with `python -m benchmarks.fit_gp`, and not with the others.
    Less suits labels with random errors, but takes too many ordinary items for a costly class."""
    width: float = 0.84
    hard_error_rate: float = 0.1
    """Where the softmax expects more errors in the pool, the width falls as their square root."""
    euclidean_steepening: float = 1.2
    """A table's softmax is fitted to the tail's errors too, and is too flat for the other items."""
    early_labels: float = 70
    """The first queries are the items least like any labelled one, which makes every task look
    unlearnable. So the log odds of learning are raised by this over the labels, less one."""


TOP_LABEL = TopLabelConstants()
PRIOR_ITEMS = 5
"""A class's expected error rate is averaged with the whole pool's, as if from so many items."""
NO_KNEE = 1000.0
"""Beyond the log odds of any probability that a float can hold."""


@dataclass(frozen=True)
class TopLabelCalibration(Serializable):
    """The map above, with a knee for each class."""

    kind = "top label"

    knees: FloatArray
    width: float
    shares: FloatArray
    """Each class's confidence if nothing was learned: its share of the labels, or else a half."""
    learnability: float
    slope: float
    """First multiplies what the log odds exceed the share's by: the evidence about the item."""

    @classmethod
    def tail(cls, knees: FloatArray, width: float) -> Self:
        """The heavier tail alone."""
        return cls(knees, width, np.full(len(knees), 0.5), learnability=1.0, slope=1.0)

    def apply(self, probabilities: FloatArray) -> FloatArray:
        """Calibrate a softmax's probabilities, of shape (items, classes), in place."""
        top = np.arange(len(probabilities)), probabilities.argmax(axis=1)
        knees, confidence = self.knees[top[1]], probabilities[top]
        probabilities[top] = 0
        # Summed, since one less the confidence would round to zero.
        rest = np.maximum(np.einsum("ij->i", probabilities), 1e-300)
        log_odds = np.log(confidence / rest)
        log_odds += (self.slope - 1) * np.maximum(log_odds - logit(self.shares)[top[1]], 0)
        excess = np.maximum(log_odds - knees, 0)
        bent = np.minimum(log_odds, knees) + self.width * np.log1p(excess / self.width)
        error = np.where(log_odds > 0, expit(-bent), rest)
        error += (1 - self.learnability) * np.maximum(1 - self.shares[top[1]] - error, 0)
        probabilities *= (error / rest)[:, None]
        # Ties must stay ties, so a confidence that has not changed is not computed again.
        changed = error != rest
        probabilities[top] = np.where(changed, 1 - np.einsum("ij->i", probabilities), confidence)
        return probabilities

    def allowing_for(self, errors: float) -> TopLabelCalibration:
        """For a model that may have learned half of the `errors` in the answers that taught it."""
        return replace(self, learnability=self.learnability * (1 - errors)) if errors else self

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_dict(cls, state: State, context: Context) -> Self:
        width, learnability = float(state["width"]), float(state["learnability"])
        slope = float(state.get("slope", 1))
        return cls(state["knees"], width, state["shares"], learnability, slope)


def _expected_error_rates(predicted: IntArray, errors: FloatArray, counts: IntArray) -> FloatArray:
    """For each class, how often its confident predictions should be wrong, by the softmax alone."""
    c, overall = TOP_LABEL, errors.mean() + 1e-9
    totals = np.bincount(predicted, errors, len(counts)) + PRIOR_ITEMS * overall
    own = totals / (np.bincount(predicted, minlength=len(counts)) + PRIOR_ITEMS)
    rates = (counts * own + c.prior_labels * overall) / (counts + c.prior_labels)
    return np.asarray(c.confident_errors * rates)


def _error_ratio(
    rates: FloatArray, confidences: FloatArray, left_out: FloatArray, classes: IntArray
) -> float:
    """The labels' errors over those that the rates expect of them.

    A label's weight is the square of the share of the pool that is predicted less confidently.
    """
    given, prior = left_out.argmax(axis=1), TOP_LABEL.prior_errors
    ranks = np.searchsorted(np.sort(confidences), left_out.max(axis=1))
    weights = np.square(ranks / len(confidences))
    return float((weights @ (given != classes) + prior) / (weights @ rates[given] + prior))


def _knees(rates: FloatArray) -> FloatArray:
    return np.asarray(TOP_LABEL.knee_slope * np.log(TOP_LABEL.even_rate / rates))


def _width(confidences: FloatArray) -> float:
    hardness = max((1 - confidences.mean()) / TOP_LABEL.hard_error_rate, 1)
    return float(TOP_LABEL.width / np.sqrt(hardness))


def fit_top_label(
    pool: FloatArray,
    left_out: FloatArray,
    classes: IntArray,
    directional: bool,
    *,
    assume_learned: bool = False,
) -> TopLabelCalibration:
    """The calibration for a task, from a softmax's predictions.

    Args:
        pool: Its probabilities for a sample of the pool, leave-one-out where there are labels.
        left_out: Its leave-one-out probabilities for the items with exact labels.
        classes: Those items' classes.
        directional: Whether the kernel compares vectors by angle.
        assume_learned: Whether to fit the tail alone, where these labels say little of what was
            learned. Beside noisy answers, for example, they are checks of the doubtful ones.
    """
    c, counts = TOP_LABEL, np.bincount(classes, minlength=pool.shape[1])
    if not len(pool):
        pool = np.full((1, len(counts)), 1 / len(counts))
    learnability = 1.0
    if len(classes) and not assume_learned:
        log_odds = class_skill(left_out, classes, CALIBRATION.bias_sd).log_odds
        learnability = float(expit(log_odds + c.early_labels / len(classes) - 1))
    confidences = pool.max(axis=1)
    rates = _expected_error_rates(pool.argmax(axis=1), 1 - confidences, counts)
    ratio = _error_ratio(rates, confidences, left_out, classes)
    knees = _knees(rates * ratio)
    knees -= c.rare_class_offset * np.mean(1 / (1 + counts))
    if directional:
        majority = logit(np.clip(pool.mean(axis=0), 0.5, 1 - 1e-9))
        knees = np.maximum(knees, c.directional_majority * majority / max(ratio, 1))
    return TopLabelCalibration(
        np.maximum(knees, c.least_knee / max(len(counts) - 1, 1)),
        width=_width(confidences),
        shares=np.maximum((counts + 1) / (counts + 1).sum(), 0.5),
        learnability=learnability,
        slope=1.0 if directional or assume_learned else c.euclidean_steepening,
    )


def fit_aggregated(
    pool: FloatArray, left_out: FloatArray, classes: IntArray
) -> TopLabelCalibration:
    """`fit_top_label` for the posteriors of aggregated answers, with one knee for all classes.

    Aggregation takes the answers and the model to err independently, but some items mislead all.
    """
    c, confidences, count = TOP_LABEL, pool.max(axis=1), pool.shape[1]
    rates = np.full(count, c.confident_errors * (1 - confidences.mean()) + 1e-9)
    rates *= _error_ratio(rates, confidences, left_out, classes)
    return TopLabelCalibration.tail(np.maximum(_knees(rates), c.least_knee), _width(confidences))


def fit_multi_label(
    pool: FloatArray, left_out: FloatArray, applies: IntArray
) -> TopLabelCalibration:
    """`fit_top_label` for the confidence that a label applies, in rows of "does not" and "does".

    That a label does not apply is nearly always right, so those rows are left as they are. Among
    them the others' errors would not show.
    """
    pool, given = pool[pool[:, 1] > 0.5], left_out[:, 1] > 0.5
    fitted = fit_top_label(
        pool, left_out[given], applies[given], directional=False, assume_learned=True
    )
    return replace(fitted, knees=np.array([NO_KNEE, fitted.knees[1]]), shares=np.full(2, 0.5))
