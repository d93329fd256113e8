"""Two models' scores on the same labels, and a paired bootstrap of their difference."""

from __future__ import annotations

import numpy as np

from labelworth.arrays import FloatArray
from labelworth.evaluation.intervals import Interval
from labelworth.evaluation.scoring import believed_utility
from labelworth.fine_tuning.examples import Examples
from labelworth.saved.model import is_default_utility
from labelworth.tasks.base import Task
from labelworth.utility import Utility

_RESAMPLES = 2000


def deciding_metric(task: Task, utility: Utility) -> str:
    """The utility if the user has stated one, and otherwise the task's usual metric."""
    return task.usual_metric if is_default_utility(task, utility) else "utility"


def metric_terms(
    task: Task, utility: Utility, examples: Examples, probabilities: FloatArray, metric: str
) -> FloatArray:
    """The numerator and the denominator of a metric, of shape (items, 2)."""
    offsets = examples.offsets
    decisions = [task.decide(probabilities, offsets, use) for _, use in utility.end_uses]
    classes = task.most_probable(probabilities, offsets)
    marks = task.marks(examples.labels, offsets, classes, decisions, utility)
    return marks[metric]


def lead_on_pool(
    task: Task,
    utility: Utility,
    held_out: Examples,
    on_held_out: tuple[FloatArray, FloatArray],
    on_pool: tuple[FloatArray, FloatArray],
) -> float:
    """The first classifier's lead in utility per decision, corrected for the choice of items.

    Queries are the items that one model found hard, so they understate it. Each model's utility on
    them is moved by how much more it expects on the pool (difference of confidences; Guillory et
    al., 2021). Overconfidence that is the same on both cancels.
    """
    first, second = (
        score(metric_terms(task, utility, held_out, held, "utility"))
        + believed_utility(pool, utility)
        - believed_utility(held, utility)
        for held, pool in zip(on_held_out, on_pool, strict=True)
    )
    return first - second


def score(terms: FloatArray) -> float:
    """The metric that has these terms."""
    top, bottom = terms.sum(axis=0)
    return float(top / (bottom or 1))


def paired_difference(
    first: FloatArray, second: FloatArray, limits: tuple[float, float], seed: int
) -> tuple[Interval, float]:
    """The first score minus the second, with a 95% percentile interval, and its standard error.

    If the metric has finite `limits`, the resampling adds one item that each model wins. Otherwise
    a few items on which both agree would give an interval of no width.
    """
    estimate = score(first) - score(second)
    if np.isfinite(limits).all():
        added = np.column_stack([limits, [1, 1]]) * (first[:, 1] + second[:, 1]).mean() / 2
        first, second = np.vstack([first, added]), np.vstack([second, added[::-1]])
    rng = np.random.default_rng(seed)
    resamples = (rng.integers(len(first), size=len(first)) for _ in range(_RESAMPLES))
    differences = np.array([score(first[at]) - score(second[at]) for at in resamples])
    low, high = np.quantile(differences, [0.025, 0.975]).tolist()
    return Interval(estimate, min(low, estimate), max(high, estimate)), float(differences.std())
