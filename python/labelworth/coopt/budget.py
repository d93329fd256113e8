"""What a search or a plan may spend, and what a search has spent."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from typing import Any

from labelworth.coopt.history import History
from labelworth.coopt.spaces import UNBOUNDED, Space
from labelworth.errors import BudgetError, InputError
from labelworth.exact.limits import check_whole
from labelworth.utility import Name

Amount = float | Decimal | str
Price = Amount | Mapping[Any, Amount] | Callable[[Any], Amount]
"""One amount for all, or a mapping or a function that gives each solution's or test's."""


def _money(name: str, value: object) -> Decimal:
    try:
        amount = Decimal(str(value))
    except InvalidOperation:
        amount = Decimal("NaN")
    if not amount.is_finite() or amount < 0:
        raise InputError(f"{name} must be an amount of zero or more, not {value!r:.60}")
    return amount


def _checked(name: str, price: Any) -> Decimal | dict[Any, Decimal] | Callable[[Any], Amount]:
    if hasattr(price, "items"):  # A Series has them too, though it is no Mapping.
        return {key: _money(f"{name} of {key!r:.60}", each) for key, each in price.items()}
    return price if callable(price) else _money(name, price)


class Budget:
    """Limits on evaluations, on labels and on money. Every limit that is given holds.

    A test needs a label the first time that it is used, and that label serves every solution.
    An evaluation is paid for each time. Each price is one amount, or a dict or a function that
    gives an amount for each solution or test.

    Args:
        evaluations: The most evaluations.
        labels: The most tests that may come into use.
        money: The most money, at these prices.
        per_evaluation: The price of an evaluation, which may depend on the solution.
        per_test: What the test adds to the price of each evaluation on it.
        per_label: The price of a test's label. Only `plan` takes this and `per_test` by test.

    Examples:
        >>> from labelworth.coopt import Budget, History
        >>> budget = Budget(money=30, per_evaluation={"small": "0.01", "large": "0.2"}, per_label=1)
        >>> budget.after(History(), ("large", "first test")).money
        Decimal('28.8')
    """

    def __init__(
        self,
        evaluations: int | None = None,
        labels: int | None = None,
        *,
        money: Amount | None = None,
        per_evaluation: Price = 0,
        per_test: Price = 0,
        per_label: Price = 0,
    ) -> None:
        self.evaluations = None if evaluations is None else check_whole("evaluations", evaluations)
        self.labels = None if labels is None else check_whole("labels", labels)
        self.money = None if money is None else _money("money", money)
        self.per_evaluation = _checked("per_evaluation", per_evaluation)
        self.per_test = _checked("per_test", per_test)
        self.per_label = _checked("per_label", per_label)
        if money is not None and not (self.per_evaluation or self.per_test or self.per_label):
            raise InputError("a budget in money needs a price: give per_evaluation or per_label")
        if evaluations is None and labels is None and money is None:
            raise InputError("a budget needs a limit: give evaluations, labels or money")

    @classmethod
    def of(cls, budget: int | Budget) -> Budget:
        """The budget itself, or one of that many evaluations."""
        return budget if isinstance(budget, Budget) else cls(check_whole("budget", budget))

    def __repr__(self) -> str:
        given = {
            name: value
            for name, value in vars(self).items()
            if (value if name.startswith("per_") else value is not None)
        }
        return f"Budget({', '.join(f'{name}={value!s:.200}' for name, value in given.items())})"

    def solution_price(self, solution: Any) -> Decimal:
        """The solution's part of an evaluation's price."""
        return self._price("per_evaluation", solution)

    def test_prices(self, test: Any) -> tuple[Decimal, Decimal]:
        """The test's part of an evaluation's price, and the price of its label."""
        return self._price("per_test", test), self._price("per_label", test)

    def allows(self, history: History, interaction: tuple[Name | None, Name]) -> bool:
        """Whether this can pay for one more evaluation. The tests in `history` have labels."""
        return all(left >= 0 for left in self._left(history, interaction).values())

    def after(self, history: History, interaction: tuple[Name | None, Name]) -> Budget:
        """What is left after an evaluation. Call it before adding the result to `history`.

        Args:
            history: The evaluations so far, whose tests have labels.
            interaction: The solution and the test.

        Returns:
            A new budget, with the same prices.

        Raises:
            BudgetError: The budget cannot pay for the evaluation.
        """
        if not self.allows(history, interaction):
            raise BudgetError(f"{self} cannot pay for {interaction!r}")
        rest = copy.copy(self)
        vars(rest).update(self._left(history, interaction))
        return rest

    def _left(self, history: History, interaction: tuple[Name | None, Name]) -> dict[str, Any]:
        solution, test = interaction
        is_new = test not in history.tests
        spent: dict[str, Any] = {"evaluations": 1, "labels": int(is_new)}
        if self.money is not None:
            evaluation, label = self.test_prices(test)
            spent["money"] = self.solution_price(solution) + evaluation + is_new * label
        limits = vars(self)
        return {name: limits[name] - spent[name] for name in spent if limits[name] is not None}

    def _price(self, name: str, member: Any) -> Decimal:
        price = getattr(self, name)
        if isinstance(price, Decimal):
            return price
        if callable(price):
            return _money(f"{name} of {member!r:.60}", price(member))
        try:
            amount: Decimal = price[member]
        except KeyError:
            raise InputError(f"{name} has no price for {member!r:.60}; add one") from None
        except TypeError:
            raise InputError(f"{member!r:.60} cannot be a key; give {name} as a function") from None
        return amount


@dataclass(frozen=True)
class SearchBudget:
    """A `Budget` as a search uses it: every test costs the same, and solutions have a mean price.

    `charged` is the money for evaluations, without that for labels.
    """

    evaluations: int | None
    labels: int | None
    money: Decimal | None
    per_label: Decimal
    per_evaluation: Decimal
    """The mean over the solutions."""
    lowest_price: Decimal
    highest_price: Decimal

    @classmethod
    def of(cls, budget: Budget, solutions: Space) -> SearchBudget:
        """Checks that every solution has a price."""
        if not (isinstance(budget.per_test, Decimal) and isinstance(budget.per_label, Decimal)):
            raise InputError(
                "a search samples its tests whatever they cost, so per_test and per_label must "
                "each be one amount; give the mean, or use plan"
            )
        if isinstance(budget.per_evaluation, Decimal):
            prices = [budget.per_evaluation]
        elif solutions.is_sampled:
            raise InputError(
                "a price for each solution needs a list of solutions; for a Sampled space, give "
                "per_evaluation as one amount"
            )
        else:
            prices = [budget.solution_price(solution) for solution in solutions.listed]
        summary = (sum(prices, Decimal(0)) / len(prices), min(prices), max(prices))
        limits = (budget.evaluations, budget.labels, budget.money)
        return cls(*limits, budget.per_label, *(price + budget.per_test for price in summary))

    def allows(self, evaluations: int, labels: int, charged: Decimal) -> bool:
        """Whether these totals keep within every limit."""
        return (
            (self.evaluations is None or evaluations <= self.evaluations)
            and (self.labels is None or labels <= self.labels)
            and (self.money is None or charged + labels * self.per_label <= self.money)
        )

    def reserving(self, tests: int, share: float = 0.0) -> SearchBudget:
        """What is left after paying for any solution on `tests` new tests, less `share` of it."""
        kept, price = 1 - Decimal(str(share)), tests * (self.highest_price + self.per_label)
        evaluations = None if self.evaluations is None else int((self.evaluations - tests) * kept)
        labels = None if self.labels is None else int((self.labels - tests) * kept)
        money = None if self.money is None else (self.money - price) * kept
        return replace(self, evaluations=evaluations, labels=labels, money=money)

    def most_evaluations(self, sharing: int = UNBOUNDED) -> int:
        """About how many evaluations fit, if each label serves `sharing` of them."""
        most = UNBOUNDED if self.evaluations is None else self.evaluations
        if self.money is not None and (each := self.per_evaluation + self.per_label / sharing):
            most = min(most, round(self.money / each))
        return most

    def most_labels(self, labels: int, charged: Decimal) -> int:
        """How many more labels fit, each with one evaluation, after these totals."""
        most = UNBOUNDED if self.labels is None else self.labels - labels
        if self.money is not None and self.per_label:
            left = self.money - charged - labels * self.per_label
            most = min(most, int(left / (self.lowest_price + self.per_label)))
        return max(most, 0)


@dataclass(frozen=True)
class Costs:
    """What was spent, by type (Popovici's Table 2). Resumed work counts too."""

    exploration: int
    """Evaluations made in search of the best solution."""
    output: int
    """Evaluations made to validate an archive."""
    check: int
    """Evaluations made to assess the choice."""
    labels: int
    """Distinct tests used."""
    money: Decimal
    deciding_seconds: float
    """Time that this process spent in the exploration mechanism."""

    @property
    def evaluations(self) -> int:
        """All evaluations."""
        return self.exploration + self.output + self.check
