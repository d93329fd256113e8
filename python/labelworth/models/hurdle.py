"""A hurdle model for multi-label predictions: whether an item has any label is fitted apart.

Independent labels give an unfamiliar item none, even where every item has one. Queries make that
worse, since they favour items with a clear sign of some label. So the log odds of the empty set
are shifted by a fitted amount, and all other sets of labels keep their odds against each other.
"""

from __future__ import annotations

import numpy as np
from scipy.special import expit

from labelworth.arrays import FloatArray

BIAS_SD, SHIFT_SD = 3.0, 1.0
"""The priors' standard deviations. The bias only makes up for the shift, so its prior is weak."""
LEAST_GAIN = 4.0
"""What the log posterior must gain over independent labels. With less, a shift mostly follows
which items were queried. `python -m benchmarks.fit_hurdle` compares other values of these."""


def probabilities(logits: FloatArray, empty_shift: float = 0.0) -> FloatArray:
    """From log odds of shape (items, labels) to a row of "does not" and "does" for each label."""
    absent, present = expit(-logits), expit(logits)
    if empty_shift:
        added = np.expm1(empty_shift) * absent.prod(axis=1, keepdims=True)
        absent, present = (absent + added) / (1 + added), present / (1 + added)
    return np.column_stack([absent.ravel(), present.ravel()])


def fit(logits: FloatArray, applies: FloatArray) -> tuple[float, float]:
    """The most probable bias for all the labels' log odds, and the empty set's shift.

    Both are zero unless the labels clearly call for them.

    Args:
        logits: Leave-one-out log odds, of shape (labelled items, labels).
        applies: One where a label applies and otherwise zero, in that shape.
    """
    if not len(logits):
        return 0.0, 0.0
    from scipy.optimize import minimize  # Slow to import.

    found = np.array([applies.sum(), np.count_nonzero(~applies.any(axis=1))])
    precisions = 1 / np.square([BIAS_SD, SHIFT_SD])

    def objective(point: FloatArray) -> tuple[float, FloatArray]:
        bias, shift = point
        log_empty = -np.logaddexp(0, logits + bias).sum(axis=1)
        totals = 1 + np.expm1(shift) * np.exp(log_empty)
        labels, empty = expit(logits + bias).sum(axis=1), np.exp(shift + log_empty)
        expected = np.array([labels, empty]) @ (1 / totals)
        loss = (np.log(totals) - log_empty).sum() - found @ point + precisions @ point**2 / 2
        return loss, expected - found + precisions * point

    best = minimize(objective, np.zeros(2), jac=True, method="L-BFGS-B")
    if objective(np.zeros(2))[0] - best.fun < LEAST_GAIN:
        return 0.0, 0.0
    return float(best.x[0]), float(best.x[1])
