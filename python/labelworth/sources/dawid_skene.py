"""A hierarchical Dawid-Skene model: learning each source's and worker's confusion matrix.

A unit's posterior is the model's held-out probability, to a power, times the likelihoods of its
answers. `ConfusionModel` gives those likelihoods, and `fit_dawid_skene` finds the MAP parameters by
L-BFGS, scaled so that their prior is a standard normal. The likelihood is in the Rust core.

Unlike the original, the fit is conditional: it maximises the probability of whatever came after a
unit's first answer, given that answer and the model. This has two reasons. Second answers are
bought where the first looks wrong, which then biases nothing. And a source that errs alike on
similar items agrees with a model that it has taught, which then proves nothing. With one source
and an expert, the fit is a logistic regression on the expert's labels.

Dawid and Skene (1979), "Maximum likelihood estimation of observer error-rates using the EM
algorithm", Applied Statistics 28(1).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.optimize import minimize

from labelworth._core import dawid_skene as core
from labelworth.arrays import BoolArray, FloatArray, IntArray
from labelworth.models.calibration import softmax
from labelworth.sources.annotations import SourceAnswers
from labelworth.sources.labelling_functions import LabellingFunctions
from labelworth.tasks.base import UNLABELLED

PRIOR_SDS = {
    "skill": 1.0,
    "class_skill": 0.5,
    "bias": 0.5,
    "pair_bias": 0.5,
    "worker_skill": 1.2,
    "worker_bias": 0.7,
    "confidence": 1.0,
    "class_confidence": 0.6,
}
"""Prior standard deviations in log-odds: how far a source may be from its stated accuracy, a worker
from the source, and an answer with a stated confidence from one without."""
LEVELS = 10
"""A confidence counts only by its rank among the source's own, in this many steps."""
POWERS = (0.4, 1.0)
"""The model's power is expected between these. It is low where the model explains little of the
answers, since what it does explain is then largely their errors."""
POWER_SD = 0.35
BIAS_SDS = (0.3, 4.0)
"""The prior of the model's bias to a class, where exact labels check it and where only answers do.
With a tight prior there, its bias would be blamed on the source, and be amplified."""
RULE_SD = 1.0
"""The prior of what exact labels add to the log-odds of a rule's vote, or of all rules' silence."""
_FEW = 10
"""Fewer checked units than about this many could be fitted by a bias alone."""
_MOST_STEPS = 150


def _level_basis() -> FloatArray:
    """Curves over the levels, whose sum with normal weights is a trend plus a smooth wave."""
    places = np.linspace(-1, 1, LEVELS)
    covariance = np.outer(places, places) + 0.3 * np.exp(-2 * (places[:, None] - places) ** 2)
    strengths, directions = np.linalg.eigh(covariance)
    return np.ascontiguousarray((directions * np.sqrt(np.abs(strengths))).T[-4:])


_BASIS = _level_basis()


def _levels(confidences: FloatArray) -> IntArray:
    """Each confidence's level, or -1 where there is none."""
    stated = np.sort(confidences[~np.isnan(confidences)])
    ranks = np.searchsorted(stated, confidences) + np.searchsorted(stated, confidences, "right")
    return np.where(np.isnan(confidences), -1, ranks * LEVELS // max(2 * len(stated), 1))


class ConfusionModel:
    """The log-likelihoods of one source's answers, as a function of its parameters."""

    def __init__(self, answers: SourceAnswers, accuracy: float, width: int) -> None:
        self.answers, self._width = answers, width
        self.knows = float(np.clip((accuracy * width - 1) / (width - 1), 0.05, 0.99))
        """The prior estimate of the share of units whose class it knows. It guesses the rest."""
        # Even guesses would explain away all of a rare class's answers as noise.
        guesses = np.bincount(answers.labels, minlength=width) + 10.0
        self.prior_confusion = (
            self.knows * np.eye(width) + (1 - self.knows) * guesses / guesses.sum()
        )
        self._levels = _levels(answers.confidences)
        stated = self._levels >= 0
        self._usual_levels = np.full((width, LEVELS), 0.01)
        np.add.at(self._usual_levels, (answers.labels[stated], self._levels[stated]), 1)
        # Splitting a level's effect so between right and wrong leaves it about as common as it is.
        self._sides = -min(accuracy, 0.9), 1 - min(accuracy, 0.9)
        workers, curves = len(answers.names), len(_BASIS) * int(stated.any())
        self._basis = _BASIS[:curves]
        sizes = 1, width, width, width * width, workers, workers * width, curves, width * curves
        alone = {"worker_skill": 0.0, "worker_bias": 0.0} if workers == 1 else {}
        self.prior_sds = np.repeat(list((PRIOR_SDS | alone).values()), sizes)
        """The prior standard deviation of each parameter."""

    def likelihood(self, chosen: IntArray, units: IntArray, given: BoolArray) -> core.Likelihood:
        """That of the `chosen` answers, with new numbers for their units.

        A fit is conditional on those that are `given`.
        """
        own = self.answers
        rows = units, own.workers[chosen], own.labels[chosen], self._levels[chosen], given
        usual = np.log(self.prior_confusion), np.log(self._usual_levels)
        return core.Likelihood(
            len(own.names), *usual, self._basis, self._sides, np.column_stack(rows)
        )

    def log_likelihoods(self, parameters: FloatArray) -> FloatArray:
        """Answers by classes."""
        every = np.arange(len(self.answers.units))
        found = self.likelihood(every, self.answers.units, every < 0).logs(parameters)
        return found.reshape(-1, self._width)


@dataclass(frozen=True)
class DawidSkeneFit:
    """The log-odds that the model and each answer contribute to each class."""

    power: float
    prior: FloatArray
    """For every unit, from the model alone."""
    answers: list[FloatArray]
    """For each source, a row for each of its answers."""
    rules: FloatArray
    """For every unit, from the votes and silences of the labelling functions."""
    cross_checked: BoolArray
    """For every unit, whether it has a second answer or an exact label."""
    point: FloatArray
    """The parameters, from which a similar fit can start."""


def log_odds(probabilities: FloatArray) -> FloatArray:
    """Logarithms that leave every class possible, so that answers can overrule a model."""
    return np.log(np.maximum(probabilities, 1e-6))


def fit_dawid_skene(
    sources: Sequence[ConfusionModel],
    unproven: Sequence[bool],
    held_out: FloatArray,
    known: IntArray,
    rules: LabellingFunctions,
    start: FloatArray | None = None,
) -> DawidSkeneFit:
    """Fit the sources' confusion models, and the weight of the model, by MAP.

    Args:
        sources: a confusion model for each noisy source, which holds its answers.
        unproven: for each source, whether to count its answers as the last of their items, so that
            no other answers are judged by whether they agree with it.
        held_out: the model's cross-fitted probabilities, of shape (units, classes).
        known: exact classes of shape (units,), with `UNLABELLED` where there is none.
        rules: the abstaining sources. The fit is conditional on all that they say.
        start: the parameters of a fit to the same answers.

    Returns:
        Log-odds whose sum, for a unit, is its log posterior up to a constant.
    """
    count, width = held_out.shape
    logs, usual = (
        np.ascontiguousarray(log_odds(held_out), np.float64),
        _usual_power(sources, held_out),
    )
    answered = np.concatenate([source.answers.units for source in sources])
    cross_checked = np.bincount(answered, minlength=count) + (known != UNLABELLED) > 1
    orders = [
        each.answers.order + len(answered) * last
        for each, last in zip(sources, unproven, strict=True)
    ]
    earliest = np.full(count, np.iinfo(np.int64).max)
    np.minimum.at(earliest, answered, np.concatenate(orders))

    units, place = np.flatnonzero(cross_checked), np.cumsum(cross_checked) - 1
    classes, model, likelihoods = known[units], logs[units], []
    for source, order in zip(sources, orders, strict=True):
        chosen = np.flatnonzero(cross_checked[source.answers.units])
        at = source.answers.units[chosen]
        likelihoods.append(source.likelihood(chosen, place[at], order[chosen] == earliest[at]))
    bias_sd = float(np.interp((classes == UNLABELLED).sum(), (0, len(units) + _FEW), BIAS_SDS))
    sds = [
        np.full(1, POWER_SD),
        np.full(width, bias_sd),
        np.full(rules.features.shape[1] * width, RULE_SD),
    ]
    sds += [source.prior_sds for source in sources]
    scales = np.concatenate(sds)
    parts = [slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, sds)]))]
    # A model that was taught by rules alone does not know how common the classes are.
    shifts = np.zeros_like(logs)
    if (alone := rules.seen & (np.bincount(answered, minlength=count) == 0)).any():
        shifts[alone] = np.log(rules.shares / softmax(usual * logs[alone]).mean(axis=0))
    fired, voted = rules.features[units], (rules.log_likelihoods + shifts)[units]
    fired_at = fired.T.tocsr()

    def objective(point: FloatArray) -> tuple[float, FloatArray]:
        power, biases, by_rule, *own = map((scales * point).__getitem__, parts)
        prior = (usual + power) * model + biases
        if len(by_rule):
            prior += voted + fired @ by_rule.reshape(-1, width)
        loss, excess, by_source = core.conditional_loss(prior, classes, likelihoods, own)
        excess = excess.reshape(-1, width)
        by_rule = (fired_at @ excess).ravel() if len(by_rule) else by_rule
        gradient = np.concatenate(
            [[np.vdot(excess, model)], excess.sum(axis=0), by_rule, by_source]
        )
        return loss + float(point @ point) / 2, point + scales * gradient

    point = np.zeros(len(scales))
    if len(units):
        options = {"maxiter": _MOST_STEPS, "ftol": 1e-6}
        point = point if start is None else start
        point = minimize(objective, point, jac=True, method="L-BFGS-B", options=options).x
    power, biases, by_rule, *own = map((scales * point).__getitem__, parts)
    answers = [each.log_likelihoods(x) for each, x in zip(sources, own, strict=True)]
    fitted = float(usual + power[0])
    voted = rules.log_likelihoods + rules.features @ by_rule.reshape(-1, width)
    prior = fitted * logs + biases + shifts
    return DawidSkeneFit(fitted, prior, answers, voted, cross_checked, point)


def _usual_power(sources: Sequence[ConfusionModel], held_out: FloatArray) -> float:
    """The power's prior mean, from how the model's agreement with the answers nears the truth's."""
    guesses, found, possible = held_out.argmax(axis=1), 0.0, 1e-9
    for source in sources:
        given, guessed = source.answers.labels, guesses[source.answers.units]
        by_chance = np.bincount(given, minlength=held_out.shape[1])[guessed].sum() / max(
            len(given), 1
        )
        found += (given == guessed).sum() - by_chance
        possible += source.knows * (len(given) - by_chance + 10)
    return float(POWERS[0] + (POWERS[1] - POWERS[0]) * np.clip(found / possible, 0, 1) ** 4)
