"""Priors for each solution and a budget in money, as the core takes them: by position."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from labelworth._core import exact as _core
from labelworth.coopt.budget import Budget
from labelworth.coopt.history import History
from labelworth.errors import InputError
from labelworth.utility import Name

_MOST_UNITS = 2**112


class ValuePrior(NamedTuple):
    """One solution's prior over values."""

    weights: tuple[float, ...]
    """In ascending order of value."""
    learns: bool
    """Whether they are the parameters of a Dirichlet distribution, or known probabilities."""


class PricedBelief:
    """What is known after a history, and what is left to spend (Popovici's section 3.4).

    Args:
        model: The core's model.
        history: The evaluations so far.
        priors: For the solutions evaluated, then the others. None stands for all without a name.
        tests: All of the model's tests.
        budget: What is left.
    """

    def __init__(
        self,
        model: _core.Model,
        history: History,
        priors: Mapping[Name | None, ValuePrior | None],
        tests: Sequence[Name],
        budget: Budget,
    ) -> None:
        self._solutions = list(priors)
        self._tests = list(dict.fromkeys([*history.tests, *tests]))
        money, by_solution, by_test = self._amounts(budget)
        labels = budget.labels
        self.core = _core.Priced(
            model,
            history._record,
            list(zip(priors.values(), by_solution, strict=True)),
            by_test,
            money,
            None if labels is None or labels >= len(tests) else labels,
        )

    def _amounts(self, budget: Budget) -> tuple[int, list[int], list[tuple[int, int]]]:
        """The money and the prices, in a unit that makes prices whole, so that sums are exact."""
        if budget.money is None:
            return 0, [0] * len(self._solutions), [(0, 0)] * len(self._tests)
        if None in self._solutions and not isinstance(budget.per_evaluation, Decimal):
            raise InputError(
                "a price for each solution needs their names: give IndependentMetric a list of "
                "solutions, or give per_evaluation as one amount"
            )
        by_solution = [budget.solution_price(solution) for solution in self._solutions]
        by_test = [budget.test_prices(test) for test in self._tests]
        prices = {*by_solution, *(price for pair in by_test for price in pair)}
        scale = math.lcm(*(Fraction(price).denominator for price in prices))
        whole = {price: int(Fraction(price) * scale) for price in prices}
        if max(whole.values()) >= _MOST_UNITS:
            raise InputError("the prices have too many digits; round them")
        return (
            min(int(Fraction(budget.money) * scale), 2**128 - 1),
            [whole[price] for price in by_solution],
            [(whole[evaluation], whole[label]) for evaluation, label in by_test],
        )

    def expected_quality(self, solution: Name | None) -> float | None:
        """E(g(s) | H), or None if the solution would be a new one and there is none."""
        name = solution if solution in self._solutions else None
        if name not in self._solutions:
            return None
        return self.core.expected_quality(self._solutions.index(name))

    def best_output(self) -> Name | None:
        """The solution of best expected quality."""
        return self._solutions[self.core.best_output() or 0]

    def interactions(self, row: int | None, column: int | None) -> list[tuple[Name | None, Name]]:
        """The one interaction that a step of the core names."""
        assert row is not None
        assert column is not None
        return [(self._solutions[row], self._tests[column])]
