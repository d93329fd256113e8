"""Output mechanisms: which solution to return, given the history."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelworth._core.skill import SkillBelief
from labelworth.arrays import FloatArray
from labelworth.coopt.history import History
from labelworth.coopt.metrics import IndependentMetric
from labelworth.coopt.state import Batch, SearchState
from labelworth.errors import InputError
from labelworth.exact.limits import check_whole

_SWEEPS = 30
_Z95 = 1.96
REACH = 2.4
"""The posterior standard deviations that hold a solution's quality 95% of the time.

The belief is not exact. `python -m benchmarks.fit_selection interval` fits it.
"""
SPREAD = 1.35
"""How many times wider than its posterior the draws for the most tested solution are.

The belief's own misfit counts for more as tests accumulate, so the excess goes as the root of their
number. It is for two values. `python -m benchmarks.fit_selection probability` compares settings.
"""
_DRAWS = 2000
_WORST_CASE_SHORTLIST = 30
_WORST_CASE_POINTS = 100


class GainEstimate(NamedTuple):
    """An expected gain with its 95% interval: the average over the tests, or the worst."""

    mean: float
    low: float
    high: float


class BayesEstimates:
    """A fit from scratch, which depends on the history alone and not on how it was gathered."""

    def __init__(self, state: SearchState) -> None:
        self._state = state
        self._belief = SkillBelief(
            state.solutions.reveal(max(len(state.solutions), 1)), state.tests.size
        )
        self._belief.observe(state.evaluations)
        self._means, self._own_deviations, self._deviations = self._belief.estimates(_SWEEPS)
        gains = [gain for _, _, gain in state.evaluations]
        self._least, self._most = min(gains, default=0.0), max(gains, default=0.0)
        self._most_tests = max(map(len, state.rows.values()), default=0)
        # A lowest value that several tests share is most likely the end of the metric's scale.
        self._floored = len({t for _, t, gain in state.evaluations if gain == self._least}) > 2

    def best(self) -> int:
        """The solution of highest expected quality; among equals, the one that saw most tests."""
        state, means = self._state, self._means.tolist()
        solutions = range(len(means))
        if state.quality != "worst" or not state.evaluations:
            return max(solutions, key=lambda s: (means[s], len(state.rows[s])))
        promising = sorted(solutions, key=state.observed, reverse=True)
        tried = sorted(solutions, key=lambda s: -len(state.rows[s]))
        shortlist = promising[:_WORST_CASE_SHORTLIST] + tried[:_WORST_CASE_SHORTLIST]
        return max(
            (s for s in dict.fromkeys(shortlist) if state.rows[s]),
            key=lambda s: (self.of(s).mean, state.observed(s)[0], means[s]),
        )

    def of(self, solution: int) -> GainEstimate:
        """One solution's quality."""
        state = self._state
        row, size = state.rows[solution], state.tests.size
        seen = state.observed(solution)[0]
        if len(row) == size:
            return GainEstimate(seen, seen, seen)
        if self._least == self._most or solution >= len(self._means):
            # Nothing shows yet how far values can differ.
            high = seen if row and state.quality == "worst" else np.inf
            return GainEstimate(seen if row else np.nan, -np.inf, high)
        if state.quality == "worst":
            levels, probabilities = self._worst(solution)
            seen, mean = levels[-1], float(levels[-1] + (levels - levels[-1]) @ probabilities)
            # No sample rules out a worse test, so the interval reaches to the end of the scale.
            low = levels[0] if self._floored or self._belief.is_pass_fail else -np.inf
            return GainEstimate(mean, min(float(low), mean), max(float(seen), mean))
        mean, margin = float(self._means[solution]), REACH * float(self._deviations[solution])
        low, high = mean - margin, mean + margin
        if self._belief.is_pass_fail:
            least, most = self._range(solution)
            low, high = min(max(low, least), mean), max(min(high, most), mean)
        elif row:
            # The belief has normal noise. The solution's own values may have a heavy tail, of which
            # a sample often lacks the worst, so the furthest on each side counts again.
            gains = np.array(list(row.values())) - seen
            scale = _Z95 * np.sqrt(1 - len(row) / size) / len(row)
            spread = scale * np.sqrt(gains @ gains)
            low = min(low, float(mean - spread + scale * gains.min()))
            high = max(high, float(mean + spread + scale * gains.max()))
        return GainEstimate(mean, low, high)

    def win_probabilities(self) -> FloatArray:
        """Each solution's probability of being the best. Ties share it."""
        state, count = self._state, len(self._means)
        complete = all(len(state.rows[solution]) == state.tests.size for solution in range(count))
        if self._least == self._most and not complete:
            return np.full(count, 1 / count)
        # Only the draws of those that may win are kept.
        rng, best = np.random.default_rng(0), np.full(_DRAWS, -np.inf)
        contenders: dict[int, FloatArray] = {}
        for solution in np.argsort(-self._means, kind="stable").tolist():
            if ((draws := self._draws(solution, rng)) >= best).any():
                contenders[solution], best = draws, np.maximum(best, draws)
        wins = np.array([draws == best for draws in contenders.values()])
        probabilities = np.zeros(count)
        probabilities[list(contenders)] = (wins / wins.sum(axis=0)).mean(axis=1)
        return probabilities

    def _draws(self, solution: int, rng: np.random.Generator) -> FloatArray:
        """Draws of a quality, without the uncertainty from unused tests, which all share."""
        state = self._state
        if len(state.rows[solution]) == state.tests.size:
            return np.full(_DRAWS, state.observed(solution)[0])
        if state.quality == "worst":
            levels, probabilities = self._worst(solution)
            return rng.choice(levels, _DRAWS, p=probabilities)
        mean = self._means[solution]
        tested = len(state.rows[solution]) / max(self._most_tests, 1)
        spread = 1 + (SPREAD - 1) * np.sqrt(tested) * self._belief.is_pass_fail
        noise = rng.normal(0, spread * self._own_deviations[solution], _DRAWS)
        least, most = self._range(solution)
        if not (self._belief.is_pass_fail and least < mean < most):
            return np.asarray(mean + noise)
        # On the plain scale, one that fails more often would seem the likelier to come out on top.
        below, above = mean - least, most - mean
        logits = np.log(below / above) + noise * (1 / below + 1 / above)
        return np.asarray(least + (most - least) * (1 + np.tanh(logits / 2)) / 2)

    def _range(self, solution: int) -> tuple[float, float]:
        """The average if every unseen test had the lowest value so far, and the highest."""
        row, size = self._state.rows[solution], self._state.tests.size
        known, unseen = sum(row.values()), size - len(row)
        return (known + unseen * self._least) / size, (known + unseen * self._most) / size

    def _worst(self, solution: int) -> tuple[FloatArray, FloatArray]:
        """Levels of the least value, ascending, and their probabilities.

        The unseen values are taken as independent.
        """
        from scipy.special import log_ndtr

        seen = min(self._state.rows[solution].values(), default=self._most)
        [(means, deviations)] = self._belief.predict([solution])
        used = len(means) - 1
        # A sampled space has no worst test, so look as far again as the search did.
        unused = used if self._state.tests.is_sampled else self._state.tests.size - used
        counts = np.append(np.ones(used), unused)
        counts[list(self._state.rows[solution])] = 0
        means, deviations, counts = means[counts > 0], deviations[counts > 0], counts[counts > 0]
        floor = self._least
        if not (self._floored or self._belief.is_pass_fail):
            floor = float(np.min(means - 6 * deviations, initial=seen))
        levels: FloatArray = np.linspace(floor, seen, _WORST_CASE_POINTS)
        if self._belief.is_pass_fail:
            levels = levels[[0, -1]]
            passes = (means - self._least) / (self._most - self._least)
            logs = [counts @ np.log(np.maximum(passes, 1e-300))]
        else:
            deviations = np.maximum(deviations, 1e-300)
            edges = (levels[1:] + levels[:-1]) / 2
            logs = [counts @ log_ndtr((means - edge) / deviations) for edge in edges]
        return levels, np.maximum(-np.diff(np.exp([0.0, *logs]), append=0), 0)


_MOST_PLANNED_TESTS = 100_000


class Output(ABC):
    """Chooses a solution, perhaps after evaluations of its own."""

    share: float = 0.0
    """The share of the budget that exploration leaves for `validation`."""

    def validation(self, state: SearchState) -> Batch:
        """The evaluations wanted once exploration is over."""
        return []

    @abstractmethod
    def choose(self, state: SearchState, validated: Batch, estimates: BayesEstimates) -> int:
        """The chosen solution's number. `validated` is empty until exploration is over."""


@dataclass(frozen=True)
class Bayes(Output):
    """The solution of highest expected quality, counting the tests that it has not seen.

    The expectation is that of the learned belief in skill and ease. Given `values`, it is that of
    an `IndependentMetric` instead, with its `probabilities` or `counts`.
    """

    values: Sequence[float] | None = None
    probabilities: Sequence[float] | None = None
    counts: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if self.values is None and not (self.probabilities is None and self.counts is None):
            raise InputError("probabilities and counts need the values that they are for")

    def choose(self, state: SearchState, validated: Batch, estimates: BayesEstimates) -> int:
        if self.values is None:
            return estimates.best()
        model = self.model(state, state.tests.size)
        history = History((s, test, state.sign * gain) for s, test, gain in state.evaluations)
        best: int | None = model.best_output(history)
        return unevaluated(state) if best is None else best

    def model(self, state: SearchState, tests: int) -> IndependentMetric:
        """Popovici's model of the search, over the first `tests` tests."""
        if tests > _MOST_PLANNED_TESTS:
            raise InputError(
                f"the exact planner needs a list of at most {_MOST_PLANNED_TESTS:,} tests; "
                "use exploration='skill' for more"
            )
        solutions = state.solutions
        count = solutions.reveal(min(solutions.size, max(state.allowance, len(solutions)) + 1))
        return IndependentMetric(
            solutions=count,
            tests=list(range(tests)),
            values=() if self.values is None else self.values,
            maximise=state.sign > 0,
            quality=state.quality,
            probabilities=self.probabilities,
            counts=self.counts,
        )


@dataclass(frozen=True)
class Greedy(Output):
    """The solution that did best on the tests it happened to see, however few or easy they were."""

    def choose(self, state: SearchState, validated: Batch, estimates: BayesEstimates) -> int:
        return _greedy_order(state)[0]


@dataclass(frozen=True)
class Archive(Output):
    """The `size` best by the greedy rule get one new sample of tests, which alone decides."""

    size: int = 8
    share: float = 0.2

    def __post_init__(self) -> None:
        check_whole("size", self.size, 1)
        if not 0 < self.share < 1:
            raise InputError(f"share must lie between 0 and 1, not {self.share}")

    def validation(self, state: SearchState) -> Batch:
        archive = _greedy_order(state)[: self.size]
        left = state.budget.most_evaluations(len(archive)) - len(state.evaluations)
        count = min(
            max(left, int(self.share * state.allowance)) // len(archive), state.usable_tests()
        )
        tests = state.unused_tests(min(count, state.fresh_tests()))
        # Where the unused tests run out, the others make up the sample.
        tests += sorted(state.used)[: count - len(tests)]
        return [(solution, test) for test in tests for solution in archive]

    def choose(self, state: SearchState, validated: Batch, estimates: BayesEstimates) -> int:
        archive = list(dict.fromkeys(solution for solution, _ in validated))
        asked = dict.fromkeys(test for _, test in validated)
        tests = [test for test in asked if all(test in state.rows[s] for s in archive)]
        if not tests:
            return _greedy_order(state)[0]
        return max(archive, key=lambda solution: state.observed(solution, tests))


def _greedy_order(state: SearchState) -> list[int]:
    solutions = range(state.solutions.reveal(max(len(state.solutions), 1)))
    return sorted(solutions, key=lambda s: (state.observed(s), len(state.rows[s])), reverse=True)


def unevaluated(state: SearchState) -> int:
    """The first solution that has seen no test."""
    return next(s for s in range(len(state.solutions)) if not state.rows[s])
