"""The value of a label as the first of several, from the exact planner on a small belief."""

from __future__ import annotations

import warnings

import numpy as np

from labelworth import exact
from labelworth.arrays import FloatArray, IntArray
from labelworth.strategies.evsi.estimator import EvsiEstimator, as_shifts

CANDIDATES = 8
_TARGETS = 64
_DRAWN_MEMBERS = 128
_DEEPEST_BY_DEFAULT = 4
# By default, a search may take about this many multiplications: a few hundredths of a second.
_WORK_BY_DEFAULT = 5e7
_SECONDS_WHEN_ASKED = 30.0


def _drawn_members(p: FloatArray, shifts: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Members whose mean is `p`, and whose logits vary together as the coupling says."""
    covariance = np.sign(shifts) * np.sqrt(np.abs(shifts * shifts.T))
    strengths, directions = np.linalg.eigh(covariance)
    root = directions * np.sqrt(np.maximum(strengths, 0))
    half = root @ rng.standard_normal((_DRAWN_MEMBERS // 2, *p.shape))
    odds = np.exp(np.clip(np.concatenate([half, -half]), -30, 30))
    # Sinkhorn's iteration for each unit, on just the factors of its classes and of its members.
    by_unit, of_members = odds.transpose(1, 0, 2).copy(), np.ones((len(p), 1, len(odds)))
    for _ in range(30):
        of_classes = len(odds) * p / (of_members @ by_unit)[:, 0]
        of_members = 1 / (of_classes[:, None] @ by_unit.transpose(0, 2, 1))
    return np.asarray(odds * of_classes * of_members.transpose(2, 0, 1), order="C")


def _belief(
    estimator: EvsiEstimator, units: IntArray, pending: IntArray, noise: FloatArray | None
) -> exact.Posterior:
    """A posterior over just these units: the model's own if it has one, or else one like it."""
    context, errs = estimator.context, 0.0 if noise is None else noise
    model, labels, p = context.model, context.task.labels, context.probabilities[units]
    if not len(pending) and (own := model.members(units)) is not None:
        weights, members = own
        if len(weights) > 1:
            return exact.Hypotheses(
                members / members.sum(2, keepdims=True), labels, prior=weights, noise=errs
            )
    coupling = model.coupling(np.concatenate([units, pending]), units)
    if len(pending):
        coupling.condition(len(units) + np.arange(len(pending)))
    links = np.asarray(coupling.rows(np.arange(len(units))), dtype=np.float64)
    if coupling.mass is not None:
        if noise is None:
            return exact.Dirichlet(p * coupling.mass[:, None], labels, kernel=links.T)
        links = as_shifts(links, coupling.mass, p.shape[1])
    return exact.Hypotheses(_drawn_members(p, links, context.rng), labels, noise=errs)


def depths(classes: int, asked: int | None) -> list[tuple[int, int]]:
    """The look-aheads to try in turn, each with how many candidates it can afford."""

    def affordable(depth: int) -> int:
        paths = _WORK_BY_DEFAULT / (_DRAWN_MEMBERS * _TARGETS * classes)
        return min(int(paths ** (1 / depth) / classes), CANDIDATES)

    if asked is not None:
        return [(asked, CANDIDATES)] if asked > 1 else []
    tried = [(depth, affordable(depth)) for depth in range(2, _DEEPEST_BY_DEFAULT + 1)]
    return [(depth, count) for depth, count in tried if count >= depth]


def planned_values(
    estimator: EvsiEstimator, positions: IntArray, depth: int, pending: IntArray
) -> FloatArray:
    """For each of these candidates, the value per label of the best plan that starts with it.

    A sentence stands in the plan for its most influential word. All are from one source.
    """
    context = estimator.context
    evpi = estimator.weights * estimator.unit_evpi[estimator.targets]
    asked, moved = [], np.zeros(len(evpi))
    for position in positions:
        places = estimator.units_at(np.array([position]))
        reach = np.abs(estimator.rows(places)) * evpi
        strongest = reach.sum(axis=1).argmax()
        asked.append(estimator.units[places[strongest]])
        moved += reach[strongest]
    chosen = np.argsort(-moved, kind="stable")[:_TARGETS]
    weights = estimator.weights[chosen]
    if not moved.any():
        return np.zeros(len(positions))
    units, place = np.unique(
        np.concatenate([asked, estimator.targets[chosen]]), return_inverse=True
    )
    candidates = context.candidates
    source = candidates.sources[candidates.sources_of(estimator.listed)[positions[0]]]
    result = exact.evsi(
        _belief(estimator, units, pending, source.confusion),
        context.utility,
        look_ahead=depth,
        pool=place[: len(asked)].tolist(),
        targets=place[len(asked) :].tolist(),
        target_weights=weights,
        uses=context.uses * float(weights.sum()),
        repeats=False,
        time_limit=None if context.look_ahead is None else _SECONDS_WHEN_ASKED,
    )
    if not result.exact:
        warnings.warn(
            f"looked {result.horizon} labels ahead, not {depth}, to save time", stacklevel=2
        )
    noise = 1e-12 * context.uses * float(evpi.sum())
    return np.where(result.values > noise, result.values / min(result.horizon, len(asked)), 0.0)
