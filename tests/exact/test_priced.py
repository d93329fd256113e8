"""Priors that are not uniform and budgets in money, against the reference in fractions."""

from copy import deepcopy
from decimal import Decimal
from fractions import Fraction
from random import Random

import pytest

from labelworth import InputError
from labelworth.coopt import (
    BinaryClassification,
    Budget,
    History,
    IndependentMetric,
    full_evaluation,
    interaction_values,
    plan,
    policy_value,
    symmetric_rule,
)
from labelworth.errors import BudgetError
from tests.exact.domains import (
    best_choices,
    close,
    history_of,
    product_model,
    random_classification,
    random_independent,
    random_table,
)
from tests.reference import popovici, priced


def random_priors(random, solutions, tests, shared=False):
    values = random.choice([(0, 1), (1, 0), (0, 10, 1), (-1, 0, 1)])
    learns, weights = random.random() < 0.6, []
    for _ in range(2):
        drawn = [Fraction(random.randint(1, 9), 2) for _ in values]
        weights.append(tuple(drawn if learns else (each / sum(drawn) for each in drawn)))
    own = tuple(weights[0] if shared else random.choice(weights) for _ in range(solutions))
    quality = random.choice(["sum", "average", "worst"])
    return priced.Priors(own, learns, tests, values, quality, random.random() < 0.5)


def model_of(priors, named=True):
    weights = {s: [float(each) for each in own] for s, own in enumerate(priors.weights)}
    return IndependentMetric(
        range(priors.solutions) if named else priors.solutions,
        range(priors.tests),
        priors.values,
        quality=priors.quality,
        maximise=priors.maximise,
        **{"counts" if priors.learns else "probabilities": weights if named else weights[0]},
    )


def random_rows(random, priors, share=0.25):
    def cell():
        return random.choice(priors.values) if random.random() < share else None

    return tuple(tuple(cell() for _ in range(priors.tests)) for _ in priors.weights)


def random_budget(random, solutions, tests, evaluations=3):
    def prices(count):
        choices = random.choice([[0], [1], [0, 1], [1, 2], [1, 3, 4]])
        return tuple(Fraction(random.choice(choices), 10) for _ in range(count))

    money, labels = Fraction(random.randint(0, 4 * evaluations), 10), random.choice([0, 1, 9, 9, 9])
    by_solution = prices(solutions)
    return priced.Budget(evaluations, labels, money, by_solution, prices(tests), prices(tests))


def budget_of(budget):
    by_solution = dict(enumerate(map(float, budget.per_evaluation)))
    return Budget(
        budget.evaluations,
        budget.labels,
        money=float(budget.money),
        per_evaluation=by_solution if len(by_solution) > 1 else by_solution[0],
        per_test=dict(enumerate(map(float, budget.per_test))),
        per_label=lambda test: float(budget.per_label[test]),
    )


def check_plans(reference, table, limits, model):
    history, budget = history_of(table), budget_of(limits)
    values = priced.interaction_values(reference, table, limits)
    optimal = priced.optimal_value(reference, table, limits)
    assert interaction_values(model, history, budget).values == close(values)
    for prune in (True, False):
        result = plan(model, history, budget, prune=prune)
        assert result.exact
        assert result.value == close(optimal)
        if result.interaction is None:
            assert model.expected_quality(history, model.best_output(history)) == close(optimal)
        else:
            assert result.interaction in best_choices(reference, values)


@pytest.mark.parametrize("seed", range(60))
def test_priors_and_prices_for_each_solution_match_the_reference(seed):
    random = Random(seed)
    priors = random_priors(random, random.randint(2, 3), random.randint(2, 3))
    table, model = random_rows(random, priors), model_of(priors)
    history, qualities = history_of(table), priced.expected_qualities(priors, table)
    assert {s: model.expected_quality(history, s) for s in qualities} == close(qualities)
    assert model.best_output(history) in best_choices(priors, qualities)
    for solution, test in model.open_interactions(history):
        probabilities = dict(priced.outcomes(priors, table, solution, test))
        assert model.outcomes(history, (solution, test)) == close(probabilities)
    check_plans(priors, table, random_budget(random, priors.solutions, priors.tests), model)


@pytest.mark.parametrize("draw", [random_classification, random_independent])
@pytest.mark.parametrize("seed", range(25))
def test_the_paper_s_models_with_prices_match_the_reference(draw, seed):
    random = Random(seed)
    reference = draw(random)
    table = random_table(random, reference, random.randint(0, 3))
    limits = random_budget(random, 1, reference.tests, evaluations=2 + (len(table) < 2))
    check_plans(reference, table, limits, product_model(reference))


@pytest.mark.parametrize("seed", range(25))
def test_a_prior_that_all_share_matches_the_reference_without_names(seed):
    random = Random(seed)
    priors = random_priors(random, 3, 2, shared=True)
    table = random_rows(random, priors)
    free = priced.Budget(3, 9, 0, (0,), (0, 0), (0, 0))
    model, history = model_of(priors, named=False), history_of(table)
    assert plan(model, history, 3).value == close(priced.optimal_value(priors, table, free))
    qualities = priced.expected_qualities(priors, table)
    assert {s: model.expected_quality(history, s) for s in qualities} == close(qualities)
    deep, plain = plan(model, history, 6), plan(model_of(priors), history, 6, prune=False)
    assert deep.value == close(plain.value)


@pytest.mark.parametrize("seed", range(40))
def test_pruning_keeps_values_in_deeper_plans(seed):
    random = Random(seed)
    priors = random_priors(random, 4, 4)
    model, history = model_of(priors), history_of(random_rows(random, priors, 0.35))
    budget = budget_of(random_budget(random, 4, 4, evaluations=5))
    plain = interaction_values(model, history, budget, prune=False)
    assert interaction_values(model, history, budget).values == close(plain.values)
    assert plan(model, history, budget).value == close(plain_value(model, history, plain))


def plain_value(model, history, found):
    now = model.expected_quality(history, model.best_output(history))
    return popovici.best(model, [now, *found.values.values()])


@pytest.mark.parametrize("seed", range(8))
def test_following_the_plans_keeps_the_budget_and_earns_their_value(seed):
    random = Random(seed)
    priors = random_priors(random, 3, 3)
    model = model_of(priors)
    budget = Budget(money="0.7", per_evaluation={0: 0.1, 1: 0.2, 2: 0.3}, per_label=0.1)

    def earned(tree, history, left):
        if tree.interaction is None:
            return model.expected_quality(history, tree.output)
        left = left.after(history, tree.interaction)
        return sum(
            probability * earned(rest, History([*history, (*tree.interaction, value)]), left)
            for value, (probability, rest) in tree.branches.items()
        )

    def optimal(model, history, left):
        return plan(model, history, left).interaction

    best = plan(model, History(), budget)
    assert earned(deepcopy(best).tree(), History(), budget) == close(best.value)
    assert policy_value(model, History(), budget, optimal) == close(best.value)
    naive = policy_value(model, History(), budget, full_evaluation)
    assert popovici.best(model, [naive, best.value]) == close(best.value)


def test_no_money_is_spent_on_what_cannot_change_the_choice():
    model = IndependentMetric(["a", "b"], range(3), [0, 1], counts=[1, 1])
    history = History([("a", 0, 0), ("a", 1, 0), ("b", 0, 1), ("b", 1, 1)])
    assert plan(model, history, Budget(money=9, per_evaluation=1)).interaction is None
    assert plan(model, history, 2).interaction is not None


def test_amounts_add_exactly():
    model = IndependentMetric(9, range(9), [0, 1])
    assert plan(model, History(), Budget(money=0.3, per_evaluation=0.1)).value == close(
        plan(model, History(), 3).value
    )
    budget = Budget(money=1, per_evaluation=0.1, per_label=0.7).after(History(), ("a", 0))
    assert budget.money == Decimal("0.2")
    with pytest.raises(BudgetError, match="cannot pay"):
        budget.after(History([("a", 0, 1)]), ("a", 1))


def metric(solutions=("a", "b"), **prior):
    return IndependentMetric(solutions, ["t"], [0, 1], **prior)


def priced_plan(model, **prices):
    return plan(model, History(), Budget(money=1, **prices))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: metric(probabilities=[0.5, 0.6]), "sum to one"),
        (lambda: metric(probabilities=[0, 1]), "above zero"),
        (lambda: metric(counts=[1, 2, 3]), "for each of the values"),
        (lambda: metric(counts=[1, float("nan")]), "above zero"),
        (lambda: metric(counts=[1, 1], probabilities=[0.5, 0.5]), "not both"),
        (lambda: metric(2, counts={"a": [1, 1]}), "list of names"),
        (lambda: metric(counts={"a": [1, 1]}), "no entry for 'b'"),
        (lambda: metric(counts={"c": [1, 1]}), "unknown solution 'c'"),
        (lambda: IndependentMetric(2, ["t"], {0, 1}, counts=[1, 2]), "must be a list"),
        (lambda: metric().best_output(History([("c", "t", 1)])), "unknown solution 'c'"),
        (lambda: metric().expected_quality(History(), None), "unknown solution None"),
        (lambda: priced_plan(metric(), per_evaluation={"a": 1}), "no price for 'b'"),
        (lambda: priced_plan(metric(), per_label={"u": 1}), "no price for 't'"),
        (lambda: priced_plan(metric(), per_test=lambda test: -1), "per_test of 't' must be"),
        (lambda: priced_plan(metric(), per_evaluation="1e-40", per_label=1), "too many digits"),
        (lambda: priced_plan(BinaryClassification(2, ["t"]), per_evaluation=len), "their names"),
        (lambda: symmetric_rule(metric(counts=[1, 1]), History()), "equally likely"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
