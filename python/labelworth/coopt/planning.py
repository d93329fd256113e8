"""The optimal exploration for a budget: Popovici's sections 3.3 and 3.4."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Unpack

from labelworth._core import exact as _core
from labelworth.coopt.budget import Budget
from labelworth.coopt.history import History
from labelworth.coopt.metrics import Interaction, MetricModel
from labelworth.coopt.priced import PricedBelief
from labelworth.errors import InputError
from labelworth.exact.limits import LARGEST_COUNT, Limits, SearchOptions, check_amount, check_count
from labelworth.utility import Name


@dataclass(frozen=True)
class PolicyTree:
    """What to do next, and then for each value that it can have. Print it to read it."""

    value: float
    """The expected quality of the final output from here."""
    interaction: Interaction | None
    """What to evaluate, or None at a leaf. New solutions are named "new-1", "new-2" and so on."""
    output: Name | None
    """The best output if evaluation ended here."""
    branches: dict[float, tuple[float, PolicyTree]]
    """For each metric value, its probability and what follows."""
    exact: bool

    def __str__(self) -> str:
        return "\n".join(self._lines("", ""))

    def _lines(self, indent: str, condition: str) -> Iterator[str]:
        if self.interaction is None:
            step = "output " + ("a new solution" if self.output is None else repr(self.output))
        else:
            step = "evaluate {!r} on {!r}".format(*self.interaction)
        yield f"{indent}{condition}{step} (expect {self.value:.4g})"
        for value, (probability, tree) in self.branches.items():
            yield from tree._lines(indent + "  ", f"if {value:g} (p = {probability:.3g}): ")


@dataclass(frozen=True)
class Plan:
    """The result of `plan`."""

    value: float
    """The expected quality of the output after exploring optimally: Popovici's Φ."""
    interaction: Interaction | None
    """What to evaluate first. None if there is no budget or nothing left to evaluate, or if money
    would be spent on evaluations that cannot improve the output."""
    exact: bool
    """False if a limit cut the search short, or the tolerance was used."""
    horizon: int
    """The most evaluations that `value` and `interaction` allow for: all, if `exact`."""
    states: int = field(compare=False)
    """How many states the search memoised."""
    _build_tree: Callable[[Plan], PolicyTree] = field(repr=False, compare=False)
    bound: float = 0.0
    """How far the policy, and `value`, can be from the optimum for `horizon`. It is proven."""

    def tree(self) -> PolicyTree:
        """The whole policy for `horizon` steps. Its size is exponential in that number."""
        return self._build_tree(self)


@dataclass(frozen=True)
class InteractionValues:
    """The result of `interaction_values`."""

    values: dict[Interaction, float]
    """The expected final quality if each interaction comes first and the rest are optimal."""
    exact: bool
    horizon: int


def plan(
    model: MetricModel,
    history: History,
    budget: int | Budget,
    *,
    tolerance: float = 0.0,
    **options: Unpack[SearchOptions],
) -> Plan:
    """Plan the best use of more evaluations, each chosen given the results of those before.

    Args:
        model: The prior over metrics.
        history: The evaluations so far.
        budget: How many more evaluations can be made, or a `Budget` with what is left to spend.
            The tests in the history have their labels already.
        tolerance: If above zero, a far quicker policy is given wherever it is proven to be within
            this of the best.
        **options: `time_limit` in seconds, `memory_limit` in bytes, `threads`, `prune`, and a
            `progress` callback, which gets a `Progress`. At a limit, the plan for the largest
            budget solved is returned, with `exact=False`.

    Returns:
        The expected final quality, and the interaction to start with.

    Examples:
        >>> from labelworth.coopt import BinaryClassification, History, plan
        >>> model = BinaryClassification(inputs=3, data=["t1", "t2"])
        >>> best = plan(model, History(), budget=2)
        >>> round(best.value, 3), best.exact
        (1.071, True)
    """
    budget, limits = Budget.of(budget), Limits.of(options)
    allowed = check_amount("tolerance", tolerance)
    belief, names, steps = _problem(model, history, budget)
    approximate = None
    if allowed and isinstance(belief, _core.Belief):
        approximate = belief.plan_within(allowed, steps, limits)
    found, bound = approximate or (belief.plan(steps, limits), 0.0)
    value, step, finished, horizon, states = found
    interaction = None if step is None else next(iter(names.interactions(*step)))
    grow = partial(_first_tree, model, history, len(history), budget, options)
    return Plan(value, interaction, finished and not bound, horizon, states, grow, bound)


def interaction_values(
    model: MetricModel, history: History, budget: int | Budget = 1, **options: Unpack[SearchOptions]
) -> InteractionValues:
    """Value every open interaction that a budget can pay for, as the first to be made.

    Args:
        model: The prior over metrics.
        history: The evaluations so far.
        budget: How many more evaluations can be made, this one included, or a `Budget`.
        **options: As for `plan`.

    Returns:
        The values, as floats, which can tie where the true values do not; `plan` chooses exactly.

    Examples:
        >>> from labelworth.coopt import BinaryClassification, History, interaction_values
        >>> model = BinaryClassification(inputs=3, data=["t1", "t2"])
        >>> values = interaction_values(model, History([("s", "t1", 1)])).values
        >>> round(values["s", "t2"], 2), round(values[None, "t1"], 2)
        (1.43, 1.14)
    """
    if not isinstance(budget, Budget):
        budget = Budget(check_count("budget", budget, least=1))
    belief, names, most = _problem(model, history, budget)
    _, steps, exact, horizon, _ = belief.value_actions(most, Limits.of(options))
    values = {pair: value for step, value in steps for pair in names.interactions(*step)}
    return InteractionValues(values, exact, horizon)


def successors(
    model: MetricModel, history: History, interaction: Interaction
) -> tuple[Interaction, list[tuple[float, float, History]]]:
    """The interaction with its solution named, and each value's probability and history."""
    solution, test = interaction
    if solution is None:
        names = (f"new-{number}" for number in itertools.count(1))
        solution = next(name for name in names if not history.seen(name))
    branches = []
    for value, probability in model.outcomes(history, interaction).items():
        longer = history.copy()
        longer.add(solution, test, value)
        branches.append((value, probability, longer))
    return (solution, test), branches


def _problem(
    model: MetricModel, history: History, budget: Budget
) -> tuple[_core.Belief | _core.Priced, _StepNames | PricedBelief, int]:
    """The core's belief, what names its steps, and the most evaluations."""
    if not isinstance(model, MetricModel):
        raise InputError(f"the model must be an IndependentMetric or a Classification: {model!r}")
    steps = LARGEST_COUNT if budget.evaluations is None else min(budget.evaluations, LARGEST_COUNT)
    if model._interchangeable and budget.money is None and budget.labels is None:
        return model._belief(history), _StepNames(model, history), steps
    priced = model._priced(history, budget)
    return priced.core, priced, steps


class _StepNames:
    """Turns the core's steps, which speak of positions and of "any test", into names."""

    def __init__(self, model: MetricModel, history: History) -> None:
        self.model, self.history = model, history
        self.solutions, self.used = history.solutions, history.tests
        self.used_set = frozenset(self.used)

    def interactions(self, row: int | None, column: int | None) -> Iterator[Interaction]:
        solution = None if row is None else self.solutions[row]
        if column is not None and column < len(self.used):
            return iter([(solution, self.used[column])])
        met = self.history.results(solution) if column is None else self.used_set
        return ((solution, test) for test in self.model.tests if test not in met)


def _first_tree(
    model: MetricModel,
    history: History,
    length: int,
    budget: Budget,
    options: SearchOptions,
    root: Plan,
) -> PolicyTree:
    # A history only grows, so its start is still the history that was planned for.
    return _tree(model, History(itertools.islice(history, length)), budget, root, options)


def _tree(
    model: MetricModel, history: History, budget: Budget, root: Plan, options: SearchOptions
) -> PolicyTree:
    output = model.best_output(history)
    if root.interaction is None:
        return PolicyTree(root.value, None, output, {}, root.exact)
    interaction, outcomes = successors(model, history, root.interaction)
    left = budget.after(history, interaction)
    left.evaluations = root.horizon - 1
    branches = {}
    for value, probability, longer in outcomes:
        # The bound is for a whole policy: it may turn exact on its way, but not the reverse.
        rest = plan(model, longer, left, tolerance=root.bound, **options)
        branches[value] = (probability, _tree(model, longer, left, rest, options))
    exact = root.exact and all(tree.exact for _, tree in branches.values())
    return PolicyTree(root.value, interaction, output, branches, exact)
