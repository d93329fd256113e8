"""Letting the labels decide how much each column of a table counts, and whether numbers are ranked.

The candidate weights are powers of a column's importance in extremely randomised trees (Geurts,
Ernst and Wehenkel, 2006). They are compared by the cross-validated error of kernel ridge
regression, with the trees fitted inside each fold, so that they gain nothing by overfitting.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import lapack

from labelworth._core import gaussian as core
from labelworth.arrays import BoolArray, Float32Array, FloatArray
from labelworth.features.table import TableFeatures
from labelworth.features.vectors import squared_lengths
from labelworth.models.gp.constants import GP
from labelworth.tasks.base import Items

FOLDS = 3
TREES = 32
"""In each fold. The final weights are from all the folds' trees."""
MIN_LEAF = 3
MAX_OUTPUTS = 16
"""More targets than this are reduced to their principal components."""
MIN_IMPORTANCE = 0.02
"""Added to each importance, of which the mean is one, so that no column is lost altogether."""
_GAMMAS, _NOISES = (0.125, 0.5, 2.0, 8.0), (0.1, 1.0)


def fit_column_weights(features: TableFeatures, items: Items, targets: FloatArray) -> TableFeatures:
    """The features that predict these items' targets best, or `features` if none is clearly better.

    Args:
        features: As they were fitted to the pool, with equal weights.
        items: The labelled items.
        targets: Of shape (items, outputs).
    """
    if len(targets) < GP.min_column_labels or not np.ptp(targets, axis=0).any():
        return features
    centred = targets - targets.mean(axis=0)
    left, values, _ = np.linalg.svd(centred / np.abs(centred).max(), full_matrices=False)
    targets = (left * values)[:, values > 1e-6 * values[0]][:, :MAX_OUTPUTS]
    forms = dict.fromkeys([features.ranked, features.can_rank, False])
    vectors = {ranked: features.reweighted(ranked).encode(items) for ranked in forms}
    folds = [np.arange(len(targets)) % FOLDS == fold for fold in range(FOLDS)]
    # The trees' thresholds are uniform over a column's range, so they suit ranks.
    importances = [_importances(vectors[features.can_rank][~x], targets[~x]) for x in folds]
    errors = {
        (ranked, power): _errors(vectors[ranked], targets, folds, [x**power for x in importances])
        for ranked in forms
        for power in (0.0, *GP.importance_powers)
    }
    ranked, power = min(errors, key=lambda choice: errors[choice].sum())
    gains = errors[features.ranked, 0.0] - errors[ranked, power]
    if gains.mean() <= GP.column_standard_errors * gains.std() / len(gains) ** 0.5:
        return features
    weights = np.mean(importances, axis=0) ** power
    return features.reweighted(ranked, weights / weights.mean() if power else None)


def _importances(vectors: Float32Array, targets: FloatArray) -> FloatArray:
    """How much each feature says of the targets, with a mean of about one."""
    width = vectors.shape[1]
    tried = int(np.clip(0.3 * width, min(width, 3), 40))
    gains = core.tree_importances(vectors, targets, TREES, tried, MIN_LEAF)
    return np.asarray(gains / (gains.mean() or 1) + MIN_IMPORTANCE)


def _errors(
    vectors: Float32Array, targets: FloatArray, folds: list[BoolArray], weights: list[FloatArray]
) -> FloatArray:
    """Each item's squared error when its fold is held out, at the best bandwidth and noise."""
    errors = np.empty((len(_GAMMAS) * len(_NOISES), len(targets)))
    for held, own in zip(folds, weights, strict=True):
        weighted = np.vstack([vectors[~held], vectors[held]]) * np.sqrt(own, dtype=np.float32)
        seen, lengths = targets[~held].astype(np.float32), squared_lengths(weighted)
        count = len(seen)
        distances = lengths[:, None] + lengths[:count] - 2 * weighted @ weighted[:count].T
        distances = np.maximum(distances, 0) / (abs(distances.mean()) or 1)
        predicted, identity = [], np.eye(count, dtype=np.float32)
        for gamma in _GAMMAS:
            kernel = np.exp(-gamma * distances) + GP.constant_variance
            for noise in _NOISES:
                system = (kernel[:count] + noise * identity).T
                predicted.append(
                    kernel[count:] @ lapack.sposv(system, seen, lower=True, overwrite_a=True)[1]
                )
        errors[:, held] = np.square(predicted - targets[held]).sum(axis=2)
    return np.asarray(errors[errors.sum(axis=1).argmin()])
