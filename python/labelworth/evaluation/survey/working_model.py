"""The working model: a prediction of every item's label, which narrows the intervals.

It is a Gaussian-process regression whose kernel is a sum over blocks of features: each judge's
answer, that answer at each level of confidence and in each group, the judges' answers on similar
items, and the items' lengths and vectors. The labels decide the blocks' weights, so a useless judge
gets none. The estimates stay valid however wrong it is.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from labelworth.arrays import BoolArray, FloatArray, IntArray, repeated
from labelworth.features.vectors import Vectors


@dataclass(frozen=True)
class _Prior:
    """The blocks' variances before any label, where the labels have a variance of one.

    They are round guesses, which a few dozen labels overrule.
    """

    answer: float = 0.3
    confidence: float = 0.1
    confidence_trend: float = 0.05
    length: float = 0.02
    group: float = 0.02
    answer_in_group: float = 0.02
    similar_items: float = 0.03
    vectors: float = 0.04
    noise: float = 0.5
    deviation: float = 0.02
    """Each block's, in the regression of a number's absolute errors."""
    strength: float = 2.0
    """How many degrees of freedom each guess counts for."""


_PRIOR = _Prior()
_FEWEST_LABELS, _MOST_FOR_WEIGHTS, _MOST_LABELS = 10, 400, 1500
_FIRST_TRUST = 0.7
"""Until there are labels, this much of a prediction is the judges' answer."""
_KNOTS, _KNOT_WIDTH = 9, 0.2
_SMOOTHED_COLUMNS, _RIDGE, _RIDGE_STEPS = 5, 2.0, 8
_STEPS = 4


class Judge(NamedTuple):
    """What one noisy source has said of the pool."""

    answered: BoolArray
    answers: FloatArray
    """Of shape (items, columns): the mean of its answers, and zero where it gave none."""
    confidences: FloatArray
    """NaN where it stated none."""


class FeatureBlock(NamedTuple):
    """Features with a row for each item, and the prior variance of their effect."""

    features: Vectors
    variance: float
    scale: float
    """One over the rows' mean squared length."""


def _block(features: Vectors, variance: float) -> list[FeatureBlock]:
    values = (features.data if sparse.issparse(features) else features).ravel()
    total = float(values @ values)
    return [FeatureBlock(features, variance, features.shape[0] / total)] if total > 0 else []


def vector_blocks(vectors: Sequence[Vectors]) -> list[FeatureBlock]:
    """Blocks for the items' own vectors, without the columns that no item has."""
    used = (
        v[:, np.flatnonzero(np.bincount(v.indices))] if sparse.issparse(v) else v for v in vectors
    )
    return [block for each in used for block in _block(each, _PRIOR.vectors)]


def _ranks(values: FloatArray) -> FloatArray:
    """From one, with ties at their mean. Importing `scipy.stats` for this would take a second."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - (counts - 1) / 2)[level])


def _smooth_basis(values: FloatArray) -> FloatArray:
    """Overlapping bumps along the values' ranks. Confidence need not rise with accuracy."""
    stated, basis = ~np.isnan(values), np.zeros((len(values), _KNOTS))
    if len(np.unique(values[stated])) > 1:
        ranks = _ranks(values[stated]) / stated.sum()
        bumps = np.exp(-(((ranks[:, None] - np.linspace(0, 1, _KNOTS)) / _KNOT_WIDTH) ** 2))
        basis[stated] = bumps / np.linalg.norm(bumps, axis=1, keepdims=True)
    return basis


def _centred_ranks(values: FloatArray) -> FloatArray:
    """A column from about -1/2 to 1/2, and zero for NaN."""
    stated, ranks = ~np.isnan(values), np.zeros((len(values), 1))
    ranks[stated, 0] = (_ranks(values[stated]) - (stated.sum() + 1) / 2) / max(stated.sum(), 1)
    return ranks


def _in_groups(features: Any, groups: IntArray) -> Any:
    """The features, in columns of their own for each group."""
    width = features.shape[1]
    columns = features.indices + width * np.repeat(groups, np.diff(features.indptr))
    shape = len(groups), width * (groups.max() + 1)
    return sparse.csr_array((features.data, columns, features.indptr), shape)


def _centred(judge: Judge) -> FloatArray:
    mean = judge.answers[judge.answered].mean(axis=0)
    return np.asarray((judge.answers - mean) * judge.answered[:, None])


class WorkingModel:
    """The features of a pool, to which any labels can then be fitted.

    Args:
        judges: The noisy sources, each of which has answered something.
        groups: Each item's group, by number.
        lengths: Each item's number of words.
        vectors: From `vector_blocks`.
        focus: The columns of the labels that matter most.
        numeric: Whether a label is a number, and not a row of zeros and ones.
    """

    def __init__(
        self,
        judges: Sequence[Judge],
        groups: IntArray,
        lengths: FloatArray,
        vectors: Sequence[FeatureBlock],
        focus: Sequence[int],
        numeric: bool,
    ) -> None:
        self._judges, self._focus, self._numeric = judges, list(focus), numeric
        self.lengths, longer = lengths, _centred_ranks(lengths)
        blocks = _block(longer, _PRIOR.length)
        for judge in judges:
            said, surer = _centred(judge)[:, self._focus], _centred_ranks(judge.confidences)
            blocks += _block(said * surer, _PRIOR.confidence_trend / len(judges))
            blocks += _block(said * longer, _PRIOR.length / len(judges))
            answers = sparse.csr_array(_centred(judge) if numeric else judge.answers)
            blocks += _block(answers, _PRIOR.answer / len(judges))
            basis = _smooth_basis(judge.confidences)
            parts = [answers.multiply(column[:, None]) for column in basis.T]
            if numeric:
                own = np.where(judge.answered, judge.answers[:, 0], np.nan)
                parts = [sparse.csr_array(each) for each in (basis / 2, _smooth_basis(own))]
            blocks += _block(sparse.hstack(parts, format="csr"), _PRIOR.confidence / len(judges))
            if groups.any():
                blocks += _block(_in_groups(answers, groups), _PRIOR.answer_in_group / len(judges))
        if groups.any():
            blocks += _block(
                _in_groups(sparse.csr_array(np.ones((len(groups), 1))), groups), _PRIOR.group
            )
        self._answer_blocks = blocks
        self._blocks = [*blocks, *self._similar_items(vectors), *vectors]

    def _similar_items(self, vectors: Sequence[FeatureBlock]) -> list[FeatureBlock]:
        """A ridge regression of the judges' answers on the vectors, which averages out slips."""
        if not self._judges or not vectors:
            return []
        targets = np.zeros((len(self._judges[0].answered), len(self._focus)))
        for judge in self._judges:
            sure = np.nan_to_num(judge.confidences, nan=1.0)[:, None]
            targets += _centred(judge)[:, self._focus] * sure
        widest = np.argsort(-targets.var(axis=0), kind="stable")[:_SMOOTHED_COLUMNS]
        fitted = []
        for features, _, scale in vectors:
            for target in targets.T[widest].astype(np.float32):
                found = lsqr(features, target, _RIDGE / math.sqrt(scale), iter_lim=_RIDGE_STEPS)
                fitted.append(features @ found[0])
        columns = np.column_stack(fitted).astype(np.float64)
        columns = (columns - columns.mean(axis=0)) / np.maximum(columns.std(axis=0), 1e-12)
        return _block(columns, _PRIOR.similar_items)

    def predict(
        self, values: FloatArray, columns: list[int], sampled: IntArray, units: IntArray
    ) -> FloatArray:
        """A prediction for every item, made without the labels of its own sampling unit.

        Labels from outside the sample may be one-sided, so they are used only if they help to
        predict the sample.

        Args:
            values: The labels, of shape (items, columns), with NaN for an item that has none.
            columns: Those to predict.
            sampled: The labelled items of the sample.
            units: Each item's cluster, by number.
        """
        shape, values = values.shape, values[:, columns]
        others = np.setdiff1d(np.flatnonzero(~np.isnan(values[:, 0])), sampled)
        choices = [sampled, *[np.append(sampled, others)] * bool(len(others))]
        found = [
            _regression(self._blocks, values, each[:_MOST_LABELS], units)
            for each in choices
            if len(each) >= _FEWEST_LABELS
        ]
        if not found:
            return self._first_guess(shape)[:, columns]
        best = found[0]
        if len(found) > 1:
            best = min(found, key=lambda x: (values - x)[sampled].var(axis=0).sum())
        return best if self._numeric else np.clip(best, 0, 1)

    def _first_guess(self, shape: tuple[int, ...]) -> FloatArray:
        guesses = [
            judge.answers[judge.answered].mean(axis=0) + _FIRST_TRUST * _centred(judge)
            for judge in self._judges
        ]
        return np.mean(guesses, axis=0) if guesses else np.full(shape, 1 / max(shape[1], 2))

    def deviations(
        self, values: FloatArray, predictions: FloatArray, sampled: IntArray
    ) -> FloatArray:
        """About how far each item's label should lie from its prediction; shape (items,)."""
        if not self._numeric:
            rarer = np.minimum(predictions.mean(axis=0), 1 - predictions.mean(axis=0))
            least = np.clip(rarer / 4, 0.005, 0.05)
            shares = np.clip(predictions, least, 1 - least)
            return np.asarray(np.sqrt((shares * (1 - shares)).sum(axis=1)))
        errors = np.abs(values - predictions)
        if len(sampled) < 3 * _FEWEST_LABELS or not errors[sampled].any():
            return np.ones(len(values))
        blocks = [block._replace(variance=_PRIOR.deviation) for block in self._answer_blocks]
        alone = np.arange(len(values))
        found = _regression(blocks, errors, sampled[:_MOST_LABELS], alone)[:, 0]
        return np.asarray(np.maximum(found, errors[sampled].mean() / 2))


def _regression(
    blocks: Sequence[FeatureBlock], values: FloatArray, items: IntArray, units: IntArray
) -> FloatArray:
    """The posterior mean for all items; for the training `items`, with their unit left out."""
    mean = values[items].mean(axis=0)
    spread = float(np.sqrt(values[items].var(axis=0).mean())) or 1.0
    targets = (values[items] - mean) / spread
    rows = [block.features[items] for block in blocks]
    grams = [own @ own.T for own in rows]
    kernels = [
        block.scale * (gram.toarray() if sparse.issparse(gram) else gram).astype(np.float64)
        for block, gram in zip(blocks, grams, strict=True)
    ]
    kernels.append(np.eye(len(items)))
    prior = np.array([*(block.variance for block in blocks), _PRIOR.noise])
    few = slice(_MOST_FOR_WEIGHTS)
    variances = _variances(np.array([k[few, few] for k in kernels]), targets[few], prior)
    precision = np.linalg.inv(1 + sum(v * k for v, k in zip(variances, kernels, strict=True)))
    weights = precision @ targets
    found = np.tile(weights.sum(axis=0), (len(values), 1))
    for block, own, variance in zip(blocks, rows, variances, strict=False):
        found += variance * block.scale * (block.features @ (own.T @ weights.astype(own.dtype)))
    # Rasmussen and Williams (2006), equation 5.12, and its form for a block of labels.
    found[items] = targets - weights / np.diag(precision)[:, None]
    for together in repeated(units[items]):
        residuals = np.linalg.solve(precision[np.ix_(together, together)], weights[together])
        found[items[together]] = targets[together] - residuals
    return np.asarray(mean + spread * found)


def _variances(kernels: FloatArray, targets: FloatArray, prior: FloatArray) -> FloatArray:
    """The kernels' weights by the marginal likelihood: MacKay's updates, shrunk to the prior."""
    variances, flat = prior, kernels.reshape(len(kernels), -1)
    for _ in range(_STEPS):
        precision = np.linalg.inv(1 + np.tensordot(variances, kernels, 1))
        weights = precision @ targets
        explained = variances**2 * (flat @ (weights @ weights.T).ravel()) / targets.shape[1]
        freedom = variances * (flat @ precision.ravel())
        variances = (explained + _PRIOR.strength * prior) / (freedom + _PRIOR.strength)
    return variances
