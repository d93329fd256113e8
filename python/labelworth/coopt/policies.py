"""The exact value of any way of exploring, and the published shortcuts to the best one."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from labelworth.coopt.budget import Budget
from labelworth.coopt.history import History
from labelworth.coopt.metrics import Classification, IndependentMetric, Interaction, MetricModel
from labelworth.coopt.planning import successors
from labelworth.errors import InputError
from labelworth.exact.limits import check_count
from labelworth.utility import Name

Policy = Callable[[MetricModel, History, Any], Interaction | Mapping[Interaction, float] | None]
"""Given the model, the history and the budget left: an interaction, a probability for each of
several, or None to stop."""

# Theorem 2 compares polynomials of degree four in the number of solutions, with coefficients
# made of four counts. Their order is the same for every m from here on.
_ENOUGH_INPUTS = 256


def policy_value(
    model: MetricModel,
    history: History,
    budget: int | Budget,
    policy: Policy,
    output: Callable[[History], Name | None] | None = None,
) -> float:
    """The exact value of an exploration policy. The time is exponential in the budget.

    Args:
        model: The prior over metrics.
        history: The evaluations so far.
        budget: How many more evaluations the policy may make, or a `Budget`. The policy is told
            what is left in the same form, and ends when it chooses what that cannot pay for.
        policy: `policy(model, history, budget)` gives an interaction, a probability for each
            of several, or None to stop.
        output: The output mechanism; by default `model.best_output`.

    Returns:
        The expected quality of the final output.

    Examples:
        >>> from labelworth.coopt import BinaryClassification, History
        >>> from labelworth.coopt import full_evaluation, policy_value
        >>> model = BinaryClassification(inputs=3, data=["t1", "t2"])
        >>> round(policy_value(model, History(), 2, full_evaluation), 3)
        1.214
    """
    limits = Budget.of(budget)
    if not callable(policy):
        raise InputError(f"the policy must be a function, as full_evaluation is, not {policy!r}")

    def stopping() -> float:
        return model.expected_quality(history, (output or model.best_output)(history))

    told = budget if isinstance(budget, Budget) else limits.evaluations
    choice = None if limits.evaluations == 0 else policy(model, history.copy(), told)
    if choice is None:
        return stopping()
    total = 0.0
    for interaction, share in _distribution(choice, history):
        named, outcomes = successors(model, history, interaction)
        if not limits.allows(history, named):
            total += share * stopping()
            continue
        rest = limits.after(history, named)
        left = rest if isinstance(budget, Budget) else rest.evaluations or 0
        for _, probability, longer in outcomes:
            total += share * probability * policy_value(model, longer, left, policy, output)
    return total


def _distribution(
    choice: Interaction | Mapping[Interaction, float], history: History
) -> list[tuple[Interaction, float]]:
    shares = list(choice.items()) if isinstance(choice, Mapping) else [(choice, 1.0)]
    for interaction, _ in shares:
        if not isinstance(interaction, tuple) or len(interaction) != 2:
            raise InputError(f"the policy chose {interaction!r}; return (solution, test)")
        if interaction in history:
            raise InputError(f"the policy chose {interaction!r}, which is already evaluated")
    probabilities = [share for _, share in shares]
    if not (
        all(probability >= 0 for probability in probabilities)
        and abs(math.fsum(probabilities) - 1) <= 1e-9
    ):
        raise InputError(
            f"the policy's probabilities must sum to one, none negative: {probabilities}"
        )
    return [(interaction, share) for interaction, share in shares if share]


def full_evaluation(model: MetricModel, history: History, budget: int) -> Interaction | None:
    """The policy that gives each solution every test before it starts on another.

    Args:
        model: The prior over metrics.
        history: The evaluations so far.
        budget: Not used.

    Returns:
        The next interaction, or None if all are evaluated.

    Examples:
        >>> from labelworth.coopt import BinaryClassification, History, full_evaluation
        >>> model = BinaryClassification(inputs=3, data=["t1", "t2"])
        >>> full_evaluation(model, History([("s", "t1", 1)]), 1)
        ('s', 't2')
    """
    return next(iter(model.open_interactions(history)), None)


def random_interaction(
    model: MetricModel, history: History, budget: int
) -> dict[Interaction, float] | None:
    """The policy that draws uniformly from all the interactions not yet evaluated.

    Args:
        model: The prior over metrics.
        history: The evaluations so far.
        budget: Not used.

    Returns:
        The probability of each open interaction, or None if there is none.

    Examples:
        >>> from labelworth.coopt import BinaryClassification, History, random_interaction
        >>> model = BinaryClassification(inputs=3, data=["t1", "t2"])
        >>> random_interaction(model, History(), 1)
        {(None, 't1'): 0.5, (None, 't2'): 0.5}
    """
    new = model.unevaluated(history)
    weights = {(s, t): new if s is None else 1 for s, t in model.open_interactions(history)}
    total = sum(weights.values())
    return {interaction: weight / total for interaction, weight in weights.items()} or None


def symmetric_rule(model: MetricModel, history: History, budget: int = 1) -> Interaction:
    """Popovici's closed form (section 3.2.1): evaluate the solution that now looks best.

    It applies to a sum or an average of values that are symmetric about their mean, if every
    solution has at least `budget` tests left, and is refused otherwise. The paper states it for a
    budget of one; for larger budgets it is checked against the search, not proved.

    Args:
        model: The prior over metrics.
        history: The evaluations so far.
        budget: How many more evaluations can be made.

    Returns:
        The interaction to evaluate next.

    Examples:
        >>> from labelworth.coopt import History, IndependentMetric, symmetric_rule
        >>> model = IndependentMetric(solutions=3, tests=["t1", "t2"], values=[0, 1])
        >>> symmetric_rule(model, History([("a", "t1", 0)]))
        ('a', 't2')
    """
    if not isinstance(model, IndependentMetric) or model.quality == "worst":
        raise InputError("the rule needs an IndependentMetric whose quality is a sum or an average")
    if model._weights is not None:
        raise InputError("the rule needs values that are equally likely; use plan")
    low, high = model.values[0], model.values[-1]
    for value, mirror in zip(model.values, reversed(model.values), strict=True):
        if abs(value + mirror - low - high) > 1e-12 * (high - low):
            raise InputError(f"the values {list(model.values)} are not symmetric; use plan")
    best = model.best_output(history)
    most_seen = max(map(history.seen, history.solutions), default=0)
    if most_seen + check_count("budget", budget, least=1) > len(model.tests):
        raise InputError(f"a solution has fewer than {budget} tests left; use plan")
    return best, next(test for test in model.tests if (best, test) not in history)


def relevant_interactions(model: Classification, history: History) -> list[Interaction]:
    """The open interactions that Popovici's Theorems 1 and 2 leave to assess for a budget of one.

    Theorem 1: an unused test is worth trying only on the best solution. Theorem 2: if the best
    solution is a new one, it is worth trying on only one test, given in closed form.

    Args:
        model: A model with two classes.
        history: The evaluations so far.

    Returns:
        The interactions, among which is an optimal one.

    Examples:
        >>> from labelworth.coopt import BinaryClassification, History, relevant_interactions
        >>> model = BinaryClassification(inputs=3, data=["t1", "t2"])
        >>> relevant_interactions(model, History([("s", "t1", 0)]))
        [('s', 't2'), (None, 't1')]
    """
    if not isinstance(model, Classification) or model.classes != 2:
        raise InputError("Theorems 1 and 2 are about binary classification")
    best, used = model.best_output(history), set(history.tests)
    relevant = [(s, t) for s, t in model.open_interactions(history) if t in used or s == best]
    # The theorem takes it that another new solution remains once this one has been evaluated.
    if best is None and model.unevaluated(history) > 1:
        half: int = 2 ** (min(model.inputs, _ENOUGH_INPUTS) - 1)

        def criterion(test: Name) -> Fraction:
            seen, ones = map(int, history._record.test_tally(test))
            left = 2 * half - seen
            error = Fraction(half - ones, left)
            return error * (1 - error) * left / (left - 1)

        chosen = max(model.tests, key=criterion)
        relevant = [(s, t) for s, t in relevant if s is not None or t == chosen]
    return relevant
