"""Stream-based selective sampling: deciding whether to buy the label of one arriving item."""

from __future__ import annotations

import numpy as np

from labelworth.strategies.base import QueryContext
from labelworth.strategies.evsi import make_estimator

COMPARED_WITH = 100
"""How many unlabelled items stand in for the rest of the stream."""


def judge(
    context: QueryContext, budget: float, to_come: int | None, learnability: float
) -> tuple[float, bool, str]:
    """The last candidate's value, whether to buy it, and why. It is compared with the others.

    `learnability` is the probability that labels teach the model anything.
    """
    candidates = context.candidates
    everything = np.arange(len(candidates))
    estimator = make_estimator(context, everything, whole=True)
    values = estimator.values(everything)
    value, cost = float(values[-1]), float(candidates.costs[-1])
    if cost > budget:
        return value, False, "it costs more than the budget has left"

    # Refusing while the model is so one-sided would refuse for ever.
    if estimator.too_early(values):
        return value, True, "too little is known yet to value a label"
    if value <= cost:
        return value, False, "it is worth less than it costs"
    if value * learnability <= cost:
        return value, False, "the labels so far have taught the model too little"
    if to_come and len(candidates) > 1:
        ratios = candidates.per_cost(values)
        better = (
            candidates.costs[:-1][ratios[:-1] > ratios[-1]].sum() * to_come / (len(candidates) - 1)
        )
        if better > budget:
            return value, False, "better items are expected to use up the budget"
    return value, True, "it is worth more than it costs"
