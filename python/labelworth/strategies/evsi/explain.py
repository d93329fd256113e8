"""The decisions behind a candidate's value."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np

from labelworth.arrays import FloatArray, IntArray
from labelworth.losses import LabelCosts, NumberLoss
from labelworth.strategies.base import QueryContext
from labelworth.strategies.evsi import make_estimator
from labelworth.tasks.regression import rounded
from labelworth.utility import Name

# Only the likeliest pairs get their whole joint table built.
_PAIRS_EXAMINED = 500

_MOST_PAIRS = 20_000_000
"""Of asked units and targets. Beyond that, as for a long document, both are sampled."""


class DecisionChange(NamedTuple):
    """A target unit whose decision would change if an asked unit got a certain answer."""

    gain: float
    target: int
    asked: int
    answer: Name
    now: Name
    then: Name


def _joints(p: FloatArray, q: FloatArray, link: FloatArray, mass: FloatArray | None) -> FloatArray:
    """Pairs by answers by target classes: the tables that the kernel sums without building."""
    answered = np.eye(p.shape[1]) * link[:, None, None]
    if mass is not None:
        after = (p * mass[:, None])[:, None, :] + answered
    else:
        logits = answered - (link[:, None] * q)[:, None, :]
        after = p[:, None, :] * np.exp(logits - logits.max(axis=2, keepdims=True))
    joints: FloatArray = (
        q[:, :, None] * after / np.maximum(after.sum(axis=2, keepdims=True), 1e-300)
    )
    if mass is None:
        joints *= (p / np.maximum(joints.sum(axis=1), 1e-300))[:, None, :]
    return joints


class _Pairs(NamedTuple):
    """Pairs of an asked unit and a target, with their coupling and what a gain there counts."""

    asked: IntArray
    targets: IntArray
    links: FloatArray
    mass: FloatArray | None
    scale: FloatArray
    before: FloatArray
    """The target's probabilities that the link moves."""


def decision_changes(context: QueryContext, most: int) -> tuple[float, list[DecisionChange]]:
    """The value of the context's only candidate, and the changes that add most to it."""
    only = np.zeros(1, dtype=np.int64)
    count = len(context.candidates.units) * len(context.targets)
    estimator = make_estimator(context, only, whole=True, exact=count <= _MOST_PAIRS)
    links = np.asarray(estimator.rows(estimator.units_at(only)), dtype=np.float64)
    mass = estimator.mass
    reach = np.abs(links) if mass is None else links / mass
    priority = (
        np.minimum(reach, 1) * estimator.weights * estimator.unit_evpi[estimator.targets]
    ).ravel()
    examined = np.argpartition(-priority, min(_PAIRS_EXAMINED, len(priority) - 1))[:_PAIRS_EXAMINED]
    asked_at, target_at = np.unravel_index(examined, links.shape)
    pairs = _Pairs(
        estimator.units[asked_at],
        estimator.targets[target_at],
        links.ravel()[examined],
        None if mass is None else mass[target_at],
        context.uses * estimator.weights[target_at],
        estimator.target_probabilities[target_at],
    )
    found = sorted(_CHANGES[context.task.answer](context, pairs), key=lambda change: -change.gain)
    return float(estimator.values(only)[0]), found[:most]


def _changes_under(
    context: QueryContext, pairs: _Pairs, weight: float, gains: FloatArray
) -> Iterator[DecisionChange]:
    """The changes under one table of gains, or one for each pair, with positions for names."""
    p, q = pairs.before, context.posterior[pairs.asked]
    now = (p[:, None, :] @ gains)[:, 0].argmax(axis=1)
    expected = _joints(p, q, pairs.links, pairs.mass) @ gains
    by_answer = expected.max(axis=2) - expected[np.arange(len(p)), :, now]
    by_answer *= weight * pairs.scale[:, None]
    for pair in np.flatnonzero(by_answer.max(axis=1) > 1e-12):
        answer = by_answer[pair].argmax()
        units = int(pairs.targets[pair]), int(pairs.asked[pair])
        then = expected[pair, answer].argmax()
        yield DecisionChange(float(by_answer[pair].sum()), *units, answer, now[pair], then)


def _of_classes(context: QueryContext, pairs: _Pairs) -> Iterator[DecisionChange]:
    for weight, use in context.utility.end_uses:
        for change in _changes_under(context, pairs, weight, use.matrix):
            now, then = use.decisions[change.now], use.decisions[change.then]
            yield change._replace(answer=context.task.labels[change.answer], now=now, then=then)


def _of_multi_label(context: QueryContext, pairs: _Pairs) -> Iterator[DecisionChange]:
    """A change is about one label, and is worded as `not refund`, `yes` and `refund`."""
    names, ((weight, costs),) = context.task.labels, context.utility.end_uses
    assert isinstance(costs, LabelCosts)
    for change in _changes_under(context, pairs, weight, costs.tables[pairs.targets % len(names)]):
        name = names[change.target % len(names)]
        said = [f"not {name}", name]
        yield change._replace(
            answer=("no", "yes")[change.answer], now=said[change.now], then=said[change.then]
        )


def _of_regression(context: QueryContext, pairs: _Pairs) -> Iterator[DecisionChange]:
    """What would be decided after an answer that is one, two or three deviations off its mean."""
    task, loss, beliefs = context.task, context.utility, context.probabilities
    assert isinstance(loss, NumberLoss)
    kernel = loss.kernel

    def decided(mean: float, deviation: float, move: float) -> Name:
        (decision,) = task.predictions(np.array([[mean, deviation]]), np.arange(2), loss)
        return (
            decision if loss.decisions else rounded(cast(float, decision), abs(move) or deviation)
        )

    for asked, target, move, scale in zip(*pairs[:3], pairs.scale, strict=True):
        belief = beliefs[[target]]
        gain = kernel.gains(belief, np.array([scale]), np.array([[move]], dtype=np.float32))[0]
        now = decided(belief[0, 0], belief[0, 1], move)
        left = math.sqrt(max(belief[0, 1] ** 2 - move**2, 1e-300))
        for surprise in (1, -1, 2, -2, 3, -3):
            off = beliefs[[asked]] @ [[1, 0], [surprise, 1]]
            answer = task.suggest(off, task.blank(1))
            moved = belief[0, 0] + move * (answer - beliefs[asked, 0]) / beliefs[asked, 1]
            then = decided(moved, left, move)
            if then != now and gain > 0:
                yield DecisionChange(float(gain), int(target), int(asked), answer, now, then)
                break


_CHANGES = {"one": _of_classes, "several": _of_multi_label, "number": _of_regression}
