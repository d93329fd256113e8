"""Top-label calibration: a heavier tail for the confidence in the likeliest class.

A softmax assumes that the odds of an error keep falling exponentially with the margin. Real errors
do not: some items are mislabelled or misleading however sure the model is, and a hard task has more
of them. Few labels cannot measure that tail, least of all labels chosen for being uncertain. So its
shape is a prior that was fitted across data sets, and it grows lighter as confident
predictions of held-out labels prove right.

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
    """Chosen across data sets. `python -m benchmarks.fit_top_label` fits them again, and its
    objective is flat around these values."""

    knee_offset: float = 0.5
    """How far the knee lies below the log odds of the accuracy that the softmax expects."""
    rare_class_offset: float = 1.5
    """It lies lower by this times the mean, over the classes, of 1 / (1 + their labels). The
    items of a class that has hardly been seen are confidently given to another."""
    least_lift: float = 1.0
    """The knee is at least this far above the log odds of a guess. With a few labels the softmax
    expects many errors, and a lower knee would keep it from ever taking a costly decision."""
    directional_majority: float = 1.9
    """A class's knee is at least the log odds of its share of the pool, since to be so sure needs
    no evidence about the item. Where vectors are compared by angle, it is this many times that.
    Queries make such a model underrate a majority class, while a table's overrates it."""
    width: float = 0.08
    """Divided by the geometric mean of two error rates: the one that the softmax expects in the
    pool, and that of its confident leave-one-out predictions."""
    early_labels: float = 60
    """The first queries are the items least like any labelled one, which makes every task look
    unlearnable. So the log odds of learning are raised by this over the labels, less one."""


TOP_LABEL = TopLabelConstants()
CONFIDENT = 0.88
"""Only labels predicted at least so surely say anything of the tail. Until they show otherwise,
one in `PRIOR_LABELS` of them is taken to be wrong."""
PRIOR_LABELS = 10
_NO_KNEE = 1000.0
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

    def apply(self, probabilities: FloatArray) -> FloatArray:
        """Calibrate a softmax's probabilities, of shape (items, classes), in place."""
        top = np.arange(len(probabilities)), probabilities.argmax(axis=1)
        knees, confidence = self.knees[top[1]], probabilities[top]
        probabilities[top] = 0
        # Summed, since one less the confidence would round to zero.
        rest = np.maximum(np.einsum("ij->i", probabilities), 1e-300)
        excess = np.log(confidence / rest) - knees
        bent = expit(-knees - self.width * np.log1p(np.maximum(excess, 0) / self.width))
        error = np.where(excess > 0, bent, rest)
        error += (1 - self.learnability) * np.maximum(1 - self.shares[top[1]] - error, 0)
        probabilities *= (error / rest)[:, None]
        # Ties must stay ties, so a confidence that has not changed is not computed again.
        changed = error != rest
        probabilities[top] = np.where(changed, 1 - np.einsum("ij->i", probabilities), confidence)
        return probabilities

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_dict(cls, state: State, context: Context) -> Self:
        width, learnability = float(state["width"]), float(state["learnability"])
        return cls(state["knees"], width, state["shares"], learnability)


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
    wrong = (left_out.argmax(axis=1) != classes)[left_out.max(axis=1) > CONFIDENT]
    observed = (np.count_nonzero(wrong) + 1) / (len(wrong) + PRIOR_LABELS)
    if not len(pool):
        pool = np.full((1, len(counts)), 1 / len(counts))
    expected = 1 - pool.max(axis=1).mean() + 1e-9
    knee = -logit(expected) - c.knee_offset - c.rare_class_offset * np.mean(1 / (1 + counts))
    knee = max(knee, c.least_lift - np.log(max(len(counts) - 1, 1)))
    majority = logit(np.clip(pool.mean(axis=0), 0.5, 1 - 1e-9))
    knees = np.maximum(knee, majority * (c.directional_majority if directional else 1))
    learnability = 1.0
    if len(classes) and not assume_learned:
        log_odds = class_skill(left_out, classes, CALIBRATION.bias_sd).log_odds
        learnability = float(expit(log_odds + c.early_labels / len(classes) - 1))
    return TopLabelCalibration(
        knees,
        width=float(c.width / np.sqrt(observed * expected)),
        shares=np.maximum((counts + 1) / (counts + 1).sum(), 0.5),
        learnability=learnability,
    )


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
    return replace(fitted, knees=np.array([_NO_KNEE, fitted.knees[1]]))
