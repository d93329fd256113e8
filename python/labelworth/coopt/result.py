"""What a search returns."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

from labelworth.coopt.budget import Costs
from labelworth.coopt.history import History
from labelworth.coopt.outputs import BayesEstimates, GainEstimate
from labelworth.coopt.spaces import key_of
from labelworth.coopt.state import SearchState
from labelworth.text.reprs import Displayed, DisplayedList


@dataclass(frozen=True)
class Check:
    """The choice's quality on tests that played no part in choosing it."""

    estimate: float
    interval: tuple[float, float]
    """95%. For the worst case it is open on the bad side: a sample only bounds the worst."""
    tests: int


@dataclass(frozen=True, repr=False)
class RankedSolution(Displayed):
    """One row of `Result.ranking`."""

    solution: Any
    estimate: float
    """Its expected quality over all tests."""
    low: float
    high: float
    """With `low`, a 95% interval. Differences are known better than these suggest."""
    probability: float
    """The probability that it is the best solution listed or sampled. Ties share it."""
    evaluations: int
    """How many tests it has seen."""
    price: Decimal
    """The price of one evaluation."""


@dataclass(frozen=True)
class Result:
    """The chosen solution, how good it is believed to be, and what finding it cost."""

    best: Any
    estimate: float
    """Its expected quality over all tests: exact if it saw them all, NaN if nothing is known."""
    interval: tuple[float, float]
    """95%. For the worst case it is open on the bad side, until every test is seen."""
    check: Check | None
    costs: Costs
    _state: SearchState = field(repr=False, compare=False)
    _length: int = field(repr=False, compare=False)

    @cached_property
    def ranking(self) -> list[RankedSolution]:
        """Every solution that took part, by expected quality. `pandas.DataFrame` takes the list.

        The figures are those of the learned belief, whichever mechanisms were used. If the search
        reached only a random part of a list, the probabilities sum to that part's share of it.
        """
        state = self._state.until(self._length)
        estimates = BayesEstimates(state)
        probabilities = (state.solutions.share_in_use * estimates.win_probabilities()).tolist()
        gains = [estimates.of(solution) for solution in range(len(probabilities))]
        means = [-math.inf if math.isnan(gain.mean) else gain.mean for gain in gains]
        ranking = DisplayedList[RankedSolution]()
        best = estimates.best()
        for solution in sorted(range(len(gains)), key=lambda s: (-means[s], s != best)):
            estimate, (low, high) = as_quality(state, gains[solution])
            row = RankedSolution(
                solution=state.solutions.members[solution],
                estimate=estimate,
                low=low,
                high=high,
                probability=probabilities[solution],
                evaluations=len(state.rows[solution]),
                price=state.price(solution),
            )
            ranking.append(row)
        return ranking

    @cached_property
    def history(self) -> History:
        """The evaluations behind the choice. Lists become tuples, and None and NaN strings."""
        state = self._state
        solutions = [_name(member) for member in state.solutions.members]
        tests = [_name(member) for member in state.tests.members]
        made = state.evaluations[: self._length]
        return History((solutions[s], tests[t], state.sign * gain) for s, t, gain in made)

    @cached_property
    def pareto(self) -> list[Any]:
        """The evaluated solutions that are not seen to be dominated, with tests as objectives.

        One solution dominates another if it saw every test that the other saw, was never worse and
        was once better. After full evaluation this is the Pareto set.
        """
        rows: defaultdict[int, dict[int, float]] = defaultdict(dict)
        seen_by = defaultdict(list)
        for solution, test, gain in self._state.evaluations[: self._length]:
            rows[solution][test] = gain
            seen_by[test].append(solution)

        def dominated(row: dict[int, float]) -> bool:
            rivals = (rows[rival] for rival in min((seen_by[test] for test in row), key=len))
            return any(
                all(other.get(test, -math.inf) >= gain for test, gain in row.items())
                and any(other[test] > gain for test, gain in row.items())
                for other in rivals
            )

        members = self._state.solutions.members
        return [members[solution] for solution, row in rows.items() if not dominated(row)]


def _name(member: Any) -> Hashable:
    nameless = member is None or (isinstance(member, float) and math.isnan(member))
    return str(member) if nameless else key_of(member)


def as_quality(state: SearchState, gain: GainEstimate) -> tuple[float, tuple[float, float]]:
    """An estimate of gain as a quality and its interval."""
    factor = state.sign * (state.tests.size if state.quality == "sum" else 1)
    low, high = sorted((factor * gain.low + 0.0, factor * gain.high + 0.0))
    return factor * gain.mean + 0.0, (low, high)


def summarise_check(state: SearchState, gains: list[float]) -> Check:
    """Summarise the gains on fresh tests."""
    from scipy.special import stdtrit

    count, mean = len(gains), statistics.fmean(gains)
    levels = {gain for _, _, gain in state.evaluations}.union(gains)
    if state.quality == "worst":
        estimate = GainEstimate(min(gains), -math.inf, min(gains))
    elif len(levels) == 2:
        # Wilson's interval, which stays valid when every test is passed.
        fail, span, extra = min(levels), max(levels) - min(levels), 1.96**2 / count
        rate = (mean - fail) / span
        middle = fail + span * (rate + extra / 2) / (1 + extra)
        margin = span * math.sqrt(extra * max(rate * (1 - rate), 0) + extra**2 / 4) / (1 + extra)
        estimate = GainEstimate(mean, min(middle - margin, mean), max(middle + margin, mean))
    else:
        margin = math.inf
        if count > 1:
            margin = float(stdtrit(count - 1, 0.975)) * statistics.stdev(gains) / math.sqrt(count)
        estimate = GainEstimate(mean, mean - margin, mean + margin)
    return Check(*as_quality(state, estimate), count)
