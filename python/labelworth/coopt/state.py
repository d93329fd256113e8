"""The state of a search, as its mechanisms see it."""

from __future__ import annotations

import copy
import math
from collections import defaultdict
from decimal import Decimal

import numpy as np

from labelworth.coopt.budget import Budget, SearchBudget
from labelworth.coopt.metrics import Quality
from labelworth.coopt.spaces import Space

Batch = list[tuple[int, int]]
"""Pairs of a solution's number and a test's number."""

_TESTS_PER_SOLUTION = 8
_SOLUTIONS_PER_LABEL = 8
"""About how many evaluations a label comes to serve, for mechanisms that must plan ahead."""


class SearchState:
    """The history so far, by number, as gains: metric values signed so that higher is better."""

    def __init__(
        self,
        solutions: Space,
        tests: Space,
        budget: SearchBudget,
        *,
        prices: Budget,
        quality: Quality,
        sign: int,
        held_out: int,
        parallel: int,
        rng: np.random.Generator,
    ) -> None:
        self.solutions, self.tests = solutions, tests
        self.quality, self.sign, self.rng = quality, sign, rng
        self.parallel = parallel
        """The least size of a batch that keeps every worker busy."""
        self.budget = budget
        """The part of the budget that the present stage may use, with the earlier stages."""
        self.test_limit = tests.size - held_out
        """How many tests may be used, leaving enough for the final check."""
        self.evaluations: list[tuple[int, int, float]] = []
        self.rows: defaultdict[int, dict[int, float]] = defaultdict(dict)
        """Each solution's gain on each test that it has seen."""
        self.used: set[int] = set()
        """The tests that some solution has seen, or is about to."""
        self.paid = 0
        """Evaluations paid for or handed out."""
        self.charged = Decimal(0)
        """Their price, without that of labels."""
        self.labelled: set[int] = set()
        self._prices, self._price_of = prices, dict[int, Decimal]()

    def price(self, solution: int) -> Decimal:
        """What one evaluation of a solution costs."""
        if (price := self._price_of.get(solution)) is None:
            price = self._prices.solution_price(self.solutions.members[solution])
            price = self._price_of[solution] = price + self._prices.test_prices(None)[0]
        return price

    def can_pay(self, price: Decimal, buys_label: bool = False) -> bool:
        """Whether the budget allows one more evaluation at that price."""
        labels = len(self.labelled) + buys_label
        return self.budget.allows(self.paid + 1, labels, self.charged + price)

    def pay(self, solution: int, evaluations: int = 1) -> None:
        """Count evaluations against the budget; a negative number hands them back."""
        self.paid += evaluations
        self.charged += evaluations * self.price(solution)

    def until(self, length: int) -> SearchState:
        """A copy with only the first `length` evaluations, to estimate from."""
        past = copy.copy(self)
        past.evaluations, past.rows, past.used = [], defaultdict(dict), set()
        for solution, test, gain in self.evaluations[:length]:
            past.add(solution, test, self.sign * gain)
        return past

    def add(self, solution: int, test: int, value: float) -> None:
        """Enter a metric value."""
        gain = self.sign * value
        self.evaluations.append((solution, test, gain))
        self.rows[solution][test] = gain
        self.used.add(test)

    @property
    def allowance(self) -> int:
        """About how many evaluations the budget buys in all."""
        sharing = self.solutions.size
        if self.budget.per_evaluation:
            sharing = min(sharing, _SOLUTIONS_PER_LABEL)
        return self.budget.most_evaluations(sharing)

    def fresh_tests(self) -> int:
        """How many tests that nobody has seen may still be used."""
        affordable = self.budget.most_labels(len(self.labelled), self.charged)
        # An interrupted run may have paid for labels that it never used.
        spare = max(len(self.labelled) - len(self.used), 0)
        return max(min(self.test_limit - len(self.used), affordable + spare), 0)

    def usable_tests(self) -> int:
        """How many tests may be used in all."""
        return len(self.used) + self.fresh_tests()

    def entrants(self) -> range:
        """The solutions for a mechanism that does not breed: all, if the budget can reach them."""
        allowance, tests = max(self.allowance, 1), max(self.usable_tests(), 1)
        count = self.solutions.size
        if self.solutions.is_sampled:
            count = max(math.ceil(2 * math.sqrt(allowance)), allowance // tests)
        elif count > allowance:
            count = math.ceil(allowance / min(tests, _TESTS_PER_SOLUTION))
        return range(self.solutions.reveal(max(count, len(self.solutions))))

    def observed(self, solution: int, tests: list[int] | None = None) -> tuple[float, float]:
        """A solution's quality on the tests that it saw, or those of `tests`; then its mean."""
        row = self.rows[solution]
        gains = list(row.values()) if tests is None else [row[t] for t in tests if t in row]
        if not gains:
            return -math.inf, -math.inf
        mean = math.fsum(gains) / len(gains)
        return (min(gains) if self.quality == "worst" else mean), mean

    def unused_tests(self, count: int) -> list[int]:
        """Up to `count` random tests that nobody has seen."""
        tests = self.tests
        mutants = sum(parent is not None for _, parent in tests.origins)
        tests.reveal(len(self.used) + mutants + count)
        drawn = (test for test, (_, parent) in enumerate(tests.origins) if parent is None)
        return [test for test in drawn if test not in self.used][:count]
