"""Label errors: which labels are likely to be wrong, and how many of the final ones are."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, logit, softmax

from labelworth.arrays import BoolArray, FloatArray, IntArray
from labelworth.evaluation.errors_left import ItemErrors
from labelworth.learner.results import Mistake
from labelworth.learner.state import LearnerState
from labelworth.models.matrix_scaling import matrix_scaled
from labelworth.tasks.base import LabelArray, is_labelled
from labelworth.tasks.label_types import Label

PRIOR_ERROR_RATE = 0.1
"""The share of items whose trusted label is taken to be wrong, until rechecks show more."""
_SHIFT_SD, _LOG_SLOPE_SD = 1.5, 0.5
"""Weak priors: that share may be anything from 1% to a half, and the model's evidence may count
half or twice as much. The labels alone cannot tell errors from a hard task."""
_GRID, _KNOTS, _TINY = np.linspace(-3.5, 3.5, 57), 200, 1e-12


def _differ(first: LabelArray, second: LabelArray) -> BoolArray:
    """Whether each unit has a label in both, and these are not the same."""
    return is_labelled(first) & is_labelled(second) & ~np.isclose(first, second, rtol=1e-9, atol=0)


def item_errors(state: LearnerState) -> ItemErrors:
    """What each item's final label would be believed and found to get wrong, were it unchecked."""
    task, pool, beliefs = state.task, state.pool, state.held_out()
    concluded = task.conclude(beliefs, pool.offsets)[0]
    wrong = _differ(concluded, pool.labels)

    def by_item(values: FloatArray) -> FloatArray:
        return np.add.reduceat(values, pool.offsets[:-1])[state.copies.givers[pool.first :]]

    return ItemErrors(
        sizes=np.diff(pool.offsets[pool.first :]),
        believed=by_item(task.error_probabilities(beliefs)),
        wrong=by_item(wrong.astype(np.float64)),
        unchecked=state.unchecked_counts(),
    )


def _with_scaled_prior(posterior: FloatArray, prior: FloatArray, voted: IntArray) -> FloatArray:
    """The probability that each vote is wrong, once the model's `prior` is recalibrated."""
    found = posterior * (matrix_scaled(prior, voted) + 1e-6) / (prior + 1e-6)
    return np.asarray(1 - found[np.arange(len(voted)), voted] / found.sum(axis=1))


def _calibrated(log_odds: FloatArray, checked: BoolArray, wrong: BoolArray) -> FloatArray:
    """Each label's probability of being wrong, given which of the `checked` ones were `wrong`.

    This is Platt scaling, averaged over the posterior of its shift and slope on a grid. Rechecks
    are chosen by the log odds alone, so they are a fair sample given those.
    """
    shifts, slopes = np.reshape(np.meshgrid(_GRID, _GRID), (2, -1, 1))
    centre = logit(PRIOR_ERROR_RATE)

    def scaled(values: FloatArray) -> FloatArray:
        return np.asarray(
            centre + _SHIFT_SD * shifts + np.exp(_LOG_SLOPE_SD * slopes) * (values - centre)
        )

    logs = -(shifts**2 + slopes**2)[:, 0] / 2
    for sign, own in ((1, checked & wrong), (-1, checked & ~wrong)):
        values, counts = np.unique(log_odds[own].round(1), return_counts=True)
        logs += log_expit(sign * scaled(values)) @ counts
    knots = np.linspace(log_odds.min(), log_odds.max(), _KNOTS)
    return np.asarray(np.interp(log_odds, knots, softmax(logs) @ expit(scaled(knots))))


class _Judged(NamedTuple):
    """For each unit: its label, and the view of a model that has not learned it."""

    given: LabelArray
    beliefs: FloatArray
    wrong: FloatArray
    """The probability that `given` is wrong, or 0 where there is none."""
    voted: BoolArray
    """Whether `given` is what the noisy answers say."""


def _judge(state: LearnerState, given: LabelArray, by_votes: BoolArray) -> _Judged:
    """Judge these exact labels; or the votes, where there is none and for the units `by_votes`."""
    task, pool, noisy, exact = state.task, state.pool, state.noisy, is_labelled(given)
    beliefs, wrong = state.held_out(unbiased=False).copy(), np.zeros(len(given))
    own, rate = np.zeros_like(exact), PRIOR_ERROR_RATE * (len(pool.offsets) - 1) / len(given)
    if task.classes:
        beliefs[exact] = matrix_scaled(beliefs[exact], given[exact])
    wrong[exact] = task.mislabel_probabilities(given[exact], beliefs[exact], rate)
    if noisy and noisy.has_answers:
        voted = noisy.aggregator.voted
        own = is_labelled(voted) & (~exact | by_votes)
        given = np.where(own, voted, given)
        beliefs[own], wrong[own] = (part[own] for part in noisy.mislabel_probabilities(rate))
        if task.classes and len(given) == len(pool.offsets) - 1:  # For words it does not help.
            predicted = noisy.cross_fitted.held_out(pool.offsets)[own]
            wrong[own] = _with_scaled_prior(beliefs[own], predicted, given[own])
    return _Judged(given, beliefs, wrong, own)


def likely_mistakes(
    state: LearnerState, rechecked: set[int], listed: Mapping[int, Label], only_changed: bool
) -> Iterator[Mistake]:
    """The items with a label that was not `rechecked`, by their likeliest wrong unit.

    The rechecks calibrate the probabilities: those of the labels as they were once `listed`, and
    those of noisy answers that were queried. Other corrections were made for being wrong.
    """
    task, pool, noisy = state.task, state.pool, state.noisy
    labels, exact = pool.labels.copy(), is_labelled(pool.labels)
    if not exact.any() and not (noisy and noisy.has_answers):
        return

    def in_any(units: BoolArray) -> BoolArray:
        return np.asarray(np.logical_or.reduceat(units, pool.offsets[:-1]))

    relisted = rechecked & listed.keys()
    for index in relisted:
        labels[pool.span(pool.row(index))] = pool.encode(index, listed[index])
    queried = pool.mask(rechecked & {row - pool.first for row in state.annotations.queried})
    given, beliefs, wrong, voted = _judge(state, labels, queried)
    of_votes, judged = in_any(voted), in_any(is_labelled(given))
    corrected = in_any(_differ(given, pool.labels))
    checked = in_any(pool.mask(relisted) | queried & voted) & ~in_any(~exact)
    log_odds = logit(np.clip(np.maximum.reduceat(wrong, pool.offsets[:-1]), _TINY, 1 - _TINY))
    probabilities, rechecks = np.zeros(len(judged)), np.zeros(len(judged), dtype=np.int64)
    for own in filter(np.any, (of_votes, judged & ~of_votes)):
        probabilities[own] = _calibrated(log_odds[own], checked[own], corrected[own])
        rechecks[own] = checked[own].sum()

    overruled = in_any(voted & noisy.overruled()) if noisy and voted.any() else of_votes
    shown = judged & ~in_any(pool.mask([*rechecked, *(state.copies.followers - pool.first)]))
    order = np.lexsort((-log_odds, -probabilities))
    for row in order[(shown & overruled if only_changed else shown)[order]].tolist():
        span = pool.span(row)
        worst = int(np.where(is_labelled(given[span]), wrong[span], -1).argmax())
        instead = task.instead_of(given[span], beliefs[span], worst)
        if not overruled[row] and np.array_equal(instead, given[span]):
            continue  # A number that is just what the model predicts.
        yield Mistake(
            index=row - pool.first,
            key=pool.key(row),
            label=task.decode(given[span], task.labels),
            suggestion=task.decode(instead, task.labels),
            probability=float(probabilities[row]),
            changed=bool(overruled[row]),
            rechecks=int(rechecks[row]),
        )
