"""Learning-curve extrapolation: how much more labelling a target score should take.

The log of the loss falls with the log of the effort, at a slope that slowly flattens. The slope to
come is known only roughly from the one so far, and the present loss may itself be uncertain.
`python -m benchmarks.fit_planning` fits the constants.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from labelworth.arrays import FloatArray, IntArray, offsets_of, ranges
from labelworth.errors import InputError
from labelworth.evaluation.estimator import FEWEST_DRAWS, MODEL_LOG_SD, Estimator
from labelworth.evaluation.interface import Evaluable
from labelworth.evaluation.intervals import Interval
from labelworth.evaluation.metric_terms import MetricTerms
from labelworth.evaluation.quality import quality_on_audit, quality_on_test
from labelworth.evaluation.sampling import NEVER, Sample
from labelworth.evaluation.scoring import Scorer, check_target, unit_probabilities
from labelworth.pay import SECONDS_PER_HOUR, PerHour
from labelworth.tasks.base import Label

COVERAGE = 0.8

# Fixed points that cover the plane of two normal variables evenly: a Fibonacci lattice.
_POINTS = np.arange(987)
_LEVELS, _SLOPES = ndtri((_POINTS + 0.5) / 987), ndtri((_POINTS * 610 % 987 + 0.5) / 987)
_FLATTEST = 0.1


class Trend(NamedTuple):
    """How learning curves continue."""

    slope: float
    """The median slope to come, after a slope of one."""
    memory: float
    """The power of the slope so far to which the slope to come is proportional."""
    spread: float
    """The standard deviation of its logarithm."""
    flattening: float
    noise: float
    """The standard deviation of the log of the loss about its trend."""
    tail: float = (1 - COVERAGE) / 2
    """The probability beyond each end of a range that in fact holds `COVERAGE` of the time."""


Basis = Literal["test file", "audit", "model"]

TRENDS: dict[Basis, Trend] = {
    "test file": Trend(0.405, 0.364, 0.793, 0.535, 0.0376, 0.08),
    "audit": Trend(0.992, 0.79, 0.923, 0.552, 0.117, 0.05),
    "model": Trend(1.32, 1.06, 1.04, 1.46, 0.173, 0.03),
}
"""By what the present loss rests on. Without a test file, the slope so far is the model's own."""


class Growth(NamedTuple):
    """How many times the effort so far a target needs, in all."""

    low: float
    high: float
    """It lies between the two with probability `COVERAGE`, if the target is within reach."""
    reachable: float
    """The probability that it is."""


def slope_of(effort: FloatArray, losses: FloatArray) -> float:
    """How steeply the log of the loss has fallen with the log of the effort."""
    across = np.log(effort) - np.log(effort).mean()
    return float(-across @ np.log(losses) / max(across @ across, 1e-12))


def log_sd(least: float, most: float) -> float:
    """The standard deviation of the log of a loss, given its 95% interval."""
    return math.log(most / max(least, most / 50)) / (2 * 1.96) if most > 0 else 0.0


def combined_loss(believed: float, audited: Interval, model_sd: float) -> tuple[float, float]:
    """A loss and the standard deviation of its log, by inverse-variance weighting of the two."""
    sd = log_sd(audited.low, audited.high)
    weight = model_sd**2 / (model_sd**2 + sd**2)
    seen = max(audited.estimate, audited.high / 4, 1e-9)
    return seen**weight * believed ** (1 - weight), sd * math.sqrt(weight)


def log_growths(fall: float, sd: float, slope: float, trend: Trend) -> FloatArray:
    """Equally likely logs of the growth in effort by which the log of the loss will `fall`."""
    falls = np.maximum(fall + math.hypot(sd, trend.noise) * _LEVELS, 0)
    median = trend.slope * (max(slope, 0) + _FLATTEST) ** trend.memory
    reach = trend.flattening * falls / (median * np.exp(trend.spread * _SLOPES))
    return np.asarray(np.expm1(np.minimum(reach, 700)) / trend.flattening)


def extrapolate(fall: float, sd: float, slope: float, most: float, trend: Trend) -> Growth:
    """When the log of the loss, known to within `sd`, will have fallen by that much.

    `most` is the growth at which the pool runs out.
    """
    logs = log_growths(fall, sd, slope, trend)
    within = logs[logs <= math.log(most)]
    if not len(within):
        return Growth(most, most, 0.0)
    low, high = np.exp(np.quantile(within, [trend.tail, 1 - trend.tail]))
    return Growth(float(low), float(high), len(within) / len(logs))


FEWEST_LABELS = 15

_GROWTHS = np.geomspace(1 / 3, 1, 5)
"""The shares of the labels so far at which the learning curve is measured."""
MIN_REACHABLE = 0.1
"""A target less probable than this is out of reach."""
_MAX_SCORED_ITEMS = 1000
_TINY = 1e-9


@dataclass(frozen=True)
class Forecast:
    """What a target should take, beyond the labels so far."""

    metric: str
    target: float
    now: float
    basis: Basis
    """What `now` rests on. The model's own estimate is the weakest."""
    verdict: Literal["reached", "within reach", "out of reach"]
    reachable: float
    """The probability that labelling more of this pool gets there."""
    chance: float = 0.0
    """The probability that the need lies within the ranges, if it does get there."""
    effort: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The range of further work in each unit of pay: `item`, `word` and `hour`."""
    interval: tuple[float, float] | None = None
    """The 95% interval of `now`. An audit's is a confidence sequence."""
    audit_needed: int | None = None
    """The audit answers that should confirm a target that seems reached, or else narrow `now`."""
    audit_cost: float | None = None


@dataclass(frozen=True)
class LearningCurve:
    """A learning curve so far. Losses are shortfalls from `best`, a perfect model's score."""

    basis: Basis
    score: Interval
    best: float
    loss: float
    sd: float
    """The standard deviation of the log of `loss`."""
    slope: float
    audit: Estimator | None = None


def forecast(
    learner: Evaluable,
    order: Sequence[int],
    words: IntArray | None,
    target: float,
    metric: str = "accuracy",
    *,
    test: tuple[Any, Sequence[Label]] | None = None,
    sample: Sample | None = None,
) -> Forecast:
    """Retrain a copy on the first labels of `order`, and extend the learning curve to the target.

    `words` holds each pool item's paid words, or is `None` for a table. `sample` is the audit, if
    there is one that represents the items that the model is for.
    """
    check_target(learner.task, metric, target)
    curve = learning_curve(learner, order, metric, test, sample)
    now, low, high = curve.score
    interval = None if curve.basis == "model" else (low, high)
    found = Forecast(metric, target, now, curve.basis, "reached", 1.0, interval=interval)
    whole = curve.audit is None or curve.audit.sample.covered == len(learner)
    if interval is not None and whole and low >= target - 1e-12:
        return found
    if curve.audit is not None and sample is not None:
        needed = _audit_needed(curve, curve.audit, metric, target)
        each = curve.audit.price_of_draw(
            learner.pay, np.ones(len(learner)) if words is None else words.astype(np.float64)
        )
        found = replace(
            found, audit_needed=needed, audit_cost=None if needed is None else needed * each
        )

    units = _units(learner, order)
    sd = curve.sd
    if now >= target and not sd:
        # All that is left open is whether the test file has misled.
        sd = log_sd(curve.best - high, curve.best - low)
    fall = math.log(curve.loss / max(curve.best - target, _TINY * _TINY))
    pool = unit_probabilities(learner)
    growth = extrapolate(fall, sd, curve.slope, len(pool) / units.sum(), TRENDS[curve.basis])
    if growth.reachable < MIN_REACHABLE and now < target:
        if curve.basis == "audit":
            found = replace(found, audit_needed=None, audit_cost=None)
        return replace(found, verdict="out of reach", reachable=growth.reachable)

    # Later items are taken to be like the newer half of those so far.
    recent, task, pay = slice(len(order) // 2, None), learner.task, learner.pay
    size = float(units[recent].mean())
    paid = (
        units if words is None else task.query_words(units, words[list(order)].astype(np.float64))
    )
    length = float(paid[recent].mean())
    time = (pay.time if isinstance(pay, PerHour) else None) or task.default_time
    # Chosen items are harder than average, so each unit counts by its own error probability.
    wrong = task.error_probabilities(pool)
    corrections = size * float(wrong @ wrong / max(wrong.sum(), 1e-300))
    seconds = float(time.seconds(length, corrections))
    per_item = {"item": 1.0, "word": length, "hour": seconds / SECONDS_PER_HOUR}
    if words is None:
        del per_item["word"]
    fewest = math.floor((growth.low - 1) * units.sum() / size)
    most = math.ceil((growth.high - 1) * units.sum() / size)
    effort = {unit: (fewest * each, most * each) for unit, each in per_item.items()}
    verdict: Literal["within reach"] = "within reach"
    return replace(
        found, verdict=verdict, reachable=growth.reachable, chance=COVERAGE, effort=effort
    )


def learning_curve(
    learner: Evaluable,
    order: Sequence[int],
    metric: str,
    test: tuple[Any, Sequence[Label]] | None,
    sample: Sample | None,
) -> LearningCurve:
    """The present loss, and how steeply it fell over the last two thirds of the labels."""
    if len(order) < FEWEST_LABELS:
        raise InputError(
            f"a forecast needs at least {FEWEST_LABELS} labelled items, and there are "
            f"{len(order)}; label more, or try `labelworth simulate` on similar labelled data"
        )
    totals = np.cumsum(_units(learner, order))
    counts = np.unique(np.searchsorted(totals, _GROWTHS * totals[-1] - _TINY)) + 1
    effort, copies = totals[counts - 1] * 1.0, _retrained(learner, order, counts)
    if test is None:
        return _believed_curve(learner, effort, copies, metric, sample)
    scorer = Scorer.of_items(learner.task, learner.utility, *test)
    best = _best_score(learner, metric, scorer.truth[scorer.known])
    scores = [scorer.scores(*scorer.answers(unit_probabilities(c, test[0]))) for c in copies]
    losses = best - np.array([each[metric] for each in scores])
    score = quality_on_test(learner, *test)[metric]
    loss = max(best - score.estimate, _TINY)
    return LearningCurve(
        "test file", score, best, loss, 0.0, slope_of(effort, np.maximum(losses, loss / 2))
    )


def _believed_curve(
    learner: Evaluable,
    effort: FloatArray,
    copies: Iterator[Evaluable],
    metric: str,
    sample: Sample | None,
) -> LearningCurve:
    """The slope is that of the loss which the model expects; the audit says where it stands."""
    task, labelled = learner.task, learner.training_labels
    if sample is None:
        sample = Sample([], np.where(np.isin(range(len(learner)), list(labelled)), 0, NEVER))
    audit = quality_on_audit(learner, sample)
    predictions = audit.predictions
    rng = np.random.default_rng([learner.seed, 5])
    (sampled,) = task.sample_labels(
        predictions.probabilities, rng.random((1, len(predictions.probabilities)))
    )
    best = _best_score(learner, metric, sampled)

    others = np.setdiff1d(range(len(learner)), list(labelled))
    items = rng.permutation(others if len(others) else len(learner))[:_MAX_SCORED_ITEMS]
    units = ranges(predictions.offsets[items], predictions.offsets[items + 1])
    offsets = offsets_of(predictions.sizes[items])
    losses = []
    for copy in copies:
        then = MetricTerms(
            task, learner.utility, unit_probabilities(copy)[units], offsets, learner.seed
        )
        losses.append(best - then.expected_terms(metric).believed)
    loss = max(best - audit.believed(metric), _TINY)
    slope = slope_of(effort, np.maximum(losses, loss / 100))
    if audit.answered < FEWEST_DRAWS and not audit.census:
        score = Interval(best - loss, -math.inf, best)
        return LearningCurve("model", score, best, loss, MODEL_LOG_SD, slope, audit)

    plain, anytime = audit.estimate(metric), audit.estimate(metric, anytime=True)
    audited = Interval(best - plain.value, best - plain.high, best - plain.low)
    score = Interval(plain.value, anytime.low, anytime.high)
    return LearningCurve(
        "audit", score, best, *combined_loss(loss, audited, MODEL_LOG_SD), slope, audit
    )


def _audit_needed(curve: LearningCurve, audit: Estimator, metric: str, target: float) -> int | None:
    if curve.score.estimate >= target:
        needed = audit.needed(metric, lambda low, high: low >= target, anytime=True)
        return needed if needed is None else max(needed, FEWEST_DRAWS - audit.answered)
    # A forecast gains little from an interval that is narrower than the loss itself.
    width = curve.best - curve.score.estimate
    return audit.needed(metric, lambda low, high: high - low <= width)


def _units(learner: Evaluable, order: Sequence[int]) -> IntArray:
    """How many units of each of these items are labelled."""
    task, labelled = learner.task, learner.training_labels
    sizes = np.diff(learner.unit_offsets).tolist()
    return np.array([task.label_type.paid_words(labelled[at], sizes[at]) for at in order])


def _retrained(learner: Evaluable, order: Sequence[int], counts: IntArray) -> Iterator[Evaluable]:
    """One copy of the learner, as it stands after each count of labels in turn."""
    copy, labelled, taught = deepcopy(learner), learner.training_labels, 0
    for index in order:
        copy.withhold(index)
    for count in counts.tolist():
        for index in order[taught:count]:
            copy.teach(index, labelled[index])
        taught = count
        yield copy


def _best_score(learner: Evaluable, metric: str, truth: IntArray) -> float:
    """The score of a model that is never wrong, where the units have these true codes."""
    utility = learner.utility
    if metric != "utility":
        return learner.task.metric_range(metric, utility)[1]
    return learner.task.perfect_utility(truth, utility)
