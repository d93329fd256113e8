"""Matrix scaling: recalibrating each class's probability with the help of all the others'.

One slope for all classes cannot tell that four stars lie nearer to five than to one. A multinomial
logistic regression on the log probabilities can. Its matrix is shrunk towards the identity.
"""

from __future__ import annotations

import numpy as np
from scipy.special import log_softmax

from labelworth.arrays import FloatArray, IntArray

_LABELS_PER_WEIGHT = 10
"""With fewer, the fit would partly learn the very labels that it is to judge."""
_PENALTY = 10.0
_MOST_LABELS, _MOST_STEPS, _LEAST = 20_000, 50, 1e-6


def matrix_scaled(probabilities: FloatArray, labels: IntArray) -> FloatArray:
    """Held-out probabilities of shape (units, classes), recalibrated to these units' labels."""
    from scipy.optimize import minimize  # Slow to import.

    count, width = probabilities.shape
    if width < 3 or min(count, _MOST_LABELS) < _LABELS_PER_WEIGHT * width**2:
        return probabilities
    logs = np.log(probabilities + _LEAST)
    centred = logs - logs.mean(axis=1, keepdims=True)
    centred -= centred.mean(axis=0)
    features = np.column_stack([centred / (centred.std() or 1), np.ones(count)])
    some = slice(None, None, count // _MOST_LABELS + 1)
    offsets, inputs, targets = logs[some], features[some], np.eye(width)[labels[some]]

    def loss(flat: FloatArray) -> tuple[float, FloatArray]:
        fitted = log_softmax(offsets + inputs @ flat.reshape(-1, width), axis=1)
        gradient = (inputs.T @ (np.exp(fitted) - targets)).ravel() + _PENALTY * flat
        return float(_PENALTY * flat @ flat / 2 - np.vdot(targets, fitted)), gradient

    start = np.zeros(features.shape[1] * width)
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _MOST_STEPS})
    return np.asarray(np.exp(log_softmax(logs + features @ found.x.reshape(-1, width), axis=1)))
