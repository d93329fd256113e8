"""Label errors: which labels are likely to be wrong, and how many of the final ones are."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import numpy as np

from labelworth.arrays import FloatArray, IntArray
from labelworth.evaluation.errors_left import ItemErrors
from labelworth.learner.results import Mistake
from labelworth.learner.state import LearnerState
from labelworth.models.matrix_scaling import matrix_scaled
from labelworth.tasks.base import is_labelled

PRIOR_ERROR_RATE = 0.1
"""The share of trusted labels that are taken to be wrong. It hardly changes their order."""


def item_errors(state: LearnerState) -> ItemErrors:
    """What each item's final label would be believed and found to get wrong, were it unchecked."""
    task, pool, beliefs = state.task, state.pool, state.held_out()
    concluded = task.conclude(beliefs, pool.offsets)[0]
    wrong = is_labelled(pool.labels) & ~np.isclose(concluded, pool.labels, rtol=1e-9, atol=0)

    def by_item(values: FloatArray) -> FloatArray:
        return np.add.reduceat(values, pool.offsets[:-1])[state.copies.givers[pool.first :]]

    return ItemErrors(
        sizes=np.diff(pool.offsets[pool.first :]),
        believed=by_item(task.error_probabilities(beliefs)),
        wrong=by_item(1.0 * wrong),
        unchecked=state.unchecked_counts(),
    )


def _with_scaled_prior(posterior: FloatArray, prior: FloatArray, voted: IntArray) -> FloatArray:
    """The probability that each vote is wrong, once the model's `prior` is recalibrated."""
    found = posterior * (matrix_scaled(prior, voted) + 1e-6) / (prior + 1e-6)
    return np.asarray(1 - found[np.arange(len(voted)), voted] / found.sum(axis=1))


def likely_mistakes(
    state: LearnerState, rechecked: Collection[int], only_changed: bool
) -> Iterator[Mistake]:
    """The items with a label that was not `rechecked`, by their likeliest wrong unit."""
    task, pool, noisy = state.task, state.pool, state.noisy
    given, exact = pool.labels.copy(), is_labelled(pool.labels)
    if not exact.any() and not (noisy and noisy.has_answers):
        return
    beliefs, wrong = state.held_out(unbiased=False).copy(), np.full(len(given), -1.0)
    changed = np.zeros(len(given), dtype=np.bool_)
    if task.classes:
        beliefs[exact] = matrix_scaled(beliefs[exact], given[exact])
    wrong[exact] = task.mislabel_probabilities(given[exact], beliefs[exact], PRIOR_ERROR_RATE)
    if noisy and noisy.has_answers:
        voted = noisy.aggregator.voted
        own = is_labelled(voted) & ~exact
        given[own], changed = voted[own], own & noisy.overruled()
        beliefs[own], wrong[own] = (
            part[own] for part in noisy.mislabel_probabilities(PRIOR_ERROR_RATE)
        )
        if task.classes and len(given) == len(pool.offsets) - 1:  # For words it does not help.
            predicted = noisy.cross_fitted.held_out(pool.offsets)[own]
            wrong[own] = _with_scaled_prior(beliefs[own], predicted, given[own])
    wrong[pool.units([*rechecked, *(state.copies.followers - pool.first)])] = -1
    worst = np.maximum.reduceat(wrong, pool.offsets[:-1])
    overruled = np.logical_or.reduceat(changed, pool.offsets[:-1])
    worst[only_changed & ~overruled] = -1
    for row in np.argsort(-worst, kind="stable")[: np.sum(worst >= 0)].tolist():
        span = pool.span(row)
        instead = task.instead_of(given[span], beliefs[span], int(wrong[span].argmax()))
        if not overruled[row] and np.array_equal(instead, given[span]):
            continue  # A number that is just what the model predicts.
        yield Mistake(
            index=row - pool.first,
            key=pool.key(row),
            label=task.decode(given[span], task.labels),
            suggestion=task.decode(instead, task.labels),
            probability=float(worst[row]),
            changed=bool(overruled[row]),
        )
