"""The planner against known values, the reference, and its own unpruned search."""

from copy import deepcopy
from random import Random

import pytest

from labelworth.coopt import (
    BinaryClassification,
    History,
    IndependentMetric,
    interaction_values,
    plan,
)
from tests.exact import known_values
from tests.exact.domains import (
    best_choices,
    close,
    history_of,
    product_model,
    random_classification,
    random_independent,
    random_table,
)
from tests.reference import popovici


# Budget 14 takes seconds, so it is left to the benchmark.
@pytest.mark.parametrize("name", [name for name in known_values.CASES if name != "Budget 14"])
def test_known_values(name):
    for what, known, computed in known_values.comparisons(name):
        assert computed == close(known), what


@pytest.mark.parametrize("draw", [random_classification, random_independent])
@pytest.mark.parametrize("seed", range(60))
def test_values_and_choices_match_the_reference(draw, seed):
    random = Random(seed)
    reference = draw(random)
    table = random_table(random, reference, random.randint(0, 8))
    model, history = product_model(reference), history_of(table)

    qualities = popovici.expected_qualities(reference, table)
    assert {s: model.expected_quality(history, s) for s in qualities} == close(qualities)
    assert model.best_output(history) in best_choices(reference, qualities)
    observed = popovici.observed_qualities(reference, table)
    assert model.greedy_output(history) == min(
        best_choices(reference, observed) if table else [None]
    )
    assert model.open_interactions(history) == popovici.open_interactions(reference, table)
    for solution, test in model.open_interactions(history):
        probabilities = dict(reference.outcomes(table, test))
        assert model.outcomes(history, (solution, test)) == close(probabilities)
        if draw is random_classification:
            assert model.expected_error(history, test) == close(probabilities.get(1, 0))

    assert plan(model, history, 0).interaction is None
    for budget in range(1, 3 if len(table) > 3 else 4):
        values = popovici.interaction_values(reference, table, budget)
        assert interaction_values(model, history, budget).values == close(values)
        for prune in (True, False):
            result = plan(model, history, budget, prune=prune)
            assert result.exact
            assert result.value == close(popovici.optimal_value(reference, table, budget))
            assert result.interaction in (best_choices(reference, values) if values else {None})


@pytest.mark.parametrize(("inputs", "tests"), [(6, 4), (12, 3), (30, 4)])
@pytest.mark.parametrize("budget", range(1, 10))
def test_pruned_and_unpruned_search_agree(inputs, tests, budget):
    model = BinaryClassification(inputs, range(tests))
    pruned, plain = (plan(model, History(), budget, prune=prune) for prune in (True, False))
    assert pruned.value == close(plain.value)
    assert budget < 3 or pruned.states < plain.states


@pytest.mark.parametrize("draw", [random_classification, random_independent])
@pytest.mark.parametrize("seed", range(60))
def test_pruning_keeps_values_and_choices_after_a_history(draw, seed):
    random = Random(1000 + seed)
    reference = draw(random)
    table = random_table(random, reference, random.randint(0, 7))
    model, history = product_model(reference), history_of(table)
    budget = 9 if draw is random_independent or reference.tests < 3 else 6
    plain = interaction_values(model, history, budget, prune=False).values
    assert interaction_values(model, history, budget).values == close(plain)
    result = plan(model, history, budget)
    if plain:
        assert result.value == close(popovici.best(reference, plain.values()))
        assert plain[result.interaction] == close(result.value)


@pytest.mark.parametrize("seed", range(25))
def test_pruning_with_many_tests_and_inputs(seed):
    random = Random(seed)
    inputs, classes = random.choice([9, 11, 14, 30]), random.choice([2, 2, 3])
    reference = popovici.Classification(inputs, random.choice([5, 9]), classes)
    model, history = product_model(reference), history_of(random_table(random, reference, 4))
    plain = interaction_values(model, history, 4, prune=False).values
    assert interaction_values(model, history, 4).values == close(plain)
    assert plain[plan(model, history, 4).interaction] == close(min(plain.values()))


def test_a_history_too_wide_to_memoise():
    reference = popovici.Classification(inputs=8, tests=2)
    table = ((0, None),) * 20 + ((None, 0),) * 19
    result = plan(product_model(reference), history_of(table), 2)
    values = popovici.interaction_values(reference, table, 2)
    assert result.value == close(min(values.values()))
    assert result.interaction in best_choices(reference, values)


@pytest.mark.parametrize("threads", [2, 3, 8])
def test_threads_change_nothing(threads):
    model, history = BinaryClassification(6, range(4)), History([("a", 0, 0), ("b", 1, 1)])
    alone, together = (plan(model, history, 8, threads=count) for count in (1, threads))
    assert together.exact
    assert (together.value, together.interaction) == (close(alone.value), alone.interaction)


def test_a_huge_budget_on_a_small_domain_evaluates_everything():
    result = plan(IndependentMetric(3, range(2), [0, 1]), History(), 10**30)
    assert result.exact
    assert result.value == close((3 / 4) ** 3 + (1 / 4) ** 3)


@pytest.mark.parametrize("draw", [random_classification, random_independent])
@pytest.mark.parametrize("seed", range(10))
def test_following_the_policy_tree_earns_the_planned_value(draw, seed):
    random = Random(seed)
    reference = draw(random)
    model, history = product_model(reference), history_of(random_table(random, reference, 2))

    def earned(tree, history):
        if tree.interaction is None:
            return model.expected_quality(history, tree.output)
        assert {v: p for v, (p, _) in tree.branches.items()} == model.outcomes(
            history, tree.interaction
        )
        return sum(
            probability * earned(rest, History([*history, (*tree.interaction, value)]))
            for value, (probability, rest) in tree.branches.items()
        )

    result = plan(model, history, 3)
    assert earned(result.tree(), history) == close(result.value)


def test_a_tree_reads_as_instructions_for_the_history_that_was_planned_for():
    history = History()
    result = plan(BinaryClassification(3, ["t", "u"]), history, 1)
    history.add("later", "t", 0)
    assert str(result.tree()).splitlines() == [
        "evaluate 'new-1' on 't' (expect 1.214)",
        "  if 0 (p = 0.5): output 'new-1' (expect 1)",
        "  if 1 (p = 0.5): output a new solution (expect 1.429)",
    ]


@pytest.mark.parametrize(
    "model",
    [
        BinaryClassification(3, range(2)),
        product_model(popovici.Classification(3, 2, classes=4)),
        IndependentMetric(3, range(2), [0, 1, 5], quality="worst", maximise=True),
    ],
)
def test_models_and_plans_can_be_copied_as_process_pools_do(model):
    result = plan(model, History([("a", 0, 1)]), 2)
    assert repr(deepcopy(model)) == repr(model)
    assert deepcopy(result).tree() == result.tree()
