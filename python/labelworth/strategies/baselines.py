"""Baselines: random, uncertainty, margin and entropy sampling, and query by committee.

A sentence scores the sum over its words.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from labelworth.arrays import FloatArray
from labelworth.strategies.base import Pick, QueryContext
from labelworth.utility import Utility

COMMITTEE_SIZE = 7

Scorer = Callable[[QueryContext], FloatArray]


def _probabilities(context: QueryContext) -> FloatArray:
    return context.probabilities[context.candidates.units]


def _top_gap(table: FloatArray) -> FloatArray:
    two = np.partition(table, -2, axis=1)[:, -2:]
    return two[:, 1] - two[:, 0]


def _entropy_of(shares: FloatArray) -> FloatArray:
    return np.asarray(-(shares * np.log(np.maximum(shares, 1e-300))).sum(axis=1))


def closeness(probabilities: FloatArray, utility: Utility) -> FloatArray:
    """One minus the gap between the two best decisions, as a share of the widest possible gap."""
    total = np.zeros(len(probabilities))
    for weight, use in utility.end_uses:
        widest = np.ptp(use.matrix, axis=1).max()
        if widest > 0:
            total += weight * (1 - _top_gap(use.expected(probabilities)) / widest)
    return total


def _random(context: QueryContext) -> FloatArray:
    return context.rng.random(len(context.candidates))


def _longest(context: QueryContext) -> FloatArray:
    return context.candidates.words


def _uncertainty(context: QueryContext) -> FloatArray:
    return context.candidates.total(context.task.uncertainties(_probabilities(context)))


def _margin(context: QueryContext) -> FloatArray:
    return context.candidates.total(1 - _top_gap(_probabilities(context)))


def _entropy(context: QueryContext) -> FloatArray:
    return context.candidates.total(_entropy_of(_probabilities(context)))


def _utility_margin(context: QueryContext) -> FloatArray:
    # The calibrated tail would put settled items near the threshold of a costly class.
    softmax = context.model.softmax(context.candidates.units)
    probabilities = _probabilities(context) if softmax is None else softmax
    return context.candidates.total(closeness(probabilities, context.utility))


def _lowest_expected_utility(context: QueryContext) -> FloatArray:
    # Measured down from the best entry of the table, so that sums and ratios make sense.
    probabilities = _probabilities(context)
    shortfall = np.zeros(len(probabilities))
    for weight, use in context.utility.end_uses:
        shortfall += weight * (use.matrix.max() - use.expected(probabilities).max(axis=1))
    return context.candidates.total(shortfall)


def _committee(context: QueryContext) -> FloatArray:
    units = context.candidates.units
    votes = context.model.votes(units, COMMITTEE_SIZE, context.rng)
    shares = np.zeros((len(units), context.task.width))
    for member in votes:
        shares[np.arange(len(units)), member] += 1 / len(votes)
    return context.candidates.total(_entropy_of(shares))


SCORERS: dict[str, Scorer] = {
    "random": _random,
    "longest": _longest,
    "uncertainty": _uncertainty,
    "margin": _margin,
    "entropy": _entropy,
    "utility-margin": _utility_margin,
    "lowest-expected-utility": _lowest_expected_utility,
    "committee": _committee,
}

COMPARE_CLASSES = ("margin", "entropy", "utility-margin", "committee")
"""The scorers that mean nothing for a number."""


@dataclass(frozen=True)
class Baseline:
    """Takes candidates in the order of one score, or of that score per cost. Ties break by seed."""

    scorer: Scorer
    per_cost: bool

    def picks(self, context: QueryContext) -> Iterator[Pick]:
        candidates = context.candidates
        scores = self.scorer(context)
        if self.per_cost:
            scores = candidates.per_cost(scores)
        shuffled = context.rng.permutation(len(candidates))
        for candidate in shuffled[np.argsort(-scores[shuffled], kind="stable")].tolist():
            if candidates.costs[candidate] <= context.budget:
                yield Pick(candidate, float(scores[candidate]))
