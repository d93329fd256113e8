"""Carroll's equations against the reference."""

from fractions import Fraction
from random import Random

import numpy as np
import pytest

from labelworth import InputError, Utility, exact
from tests.exact import known_values
from tests.reference import carroll

SEEDS = range(40)


def close(value):
    return pytest.approx(np.array(value, dtype=float), rel=0, abs=1e-12)


def floats(table):
    return np.array(table, dtype=float)


def distribution(random, size, least=0):
    counts = [random.randint(least, 3) for _ in range(size)]
    counts[random.randrange(size)] += 1
    return [Fraction(count, sum(counts)) for count in counts]


def random_problem(random, noisy=False):
    """The reference's problem, the product's posterior, and the product's arguments."""
    items, classes = random.randint(1, 4), random.randint(2, 3)
    identity = np.eye(max(items, classes), dtype=int)
    if random.random() < 0.5:
        tables = [[distribution(random, classes) for _ in range(items)] for _ in range(3)]
        prior, noise = distribution(random, 3), identity[:classes, :classes].tolist()
        if noisy or random.random() < 0.5:
            noise = [distribution(random, classes, least=1) for _ in range(classes)]
        reference = carroll.Hypotheses(tables, prior, noise)
        posterior = exact.Hypotheses(floats(tables), prior=floats(prior), noise=floats(noise))
    else:
        counts = [[random.randint(1, 3) for _ in range(classes)] for _ in range(items)]
        kernel = [distribution(random, items) for _ in range(items)]
        plain = random.random() < 0.3
        reference = carroll.Dirichlet(counts, identity.tolist() if plain else kernel)
        posterior = exact.Dirichlet(counts, kernel=None if plain else floats(kernel))
    end_uses = [
        (random.randint(1, 2), [distribution(random, decisions) for _ in range(classes)])
        for decisions in random.sample([2, 3, 4], random.randint(1, 2))
    ]
    # The product gets its rows in reverse order, to be matched by name.
    names = range(classes)[::-1]
    utility = Utility.separate(
        [(w, Utility(floats(u)[::-1], names, range(len(u[0])))) for w, u in end_uses]
    )
    targets = random.sample(range(items), random.randint(1, items))
    weights = distribution(random, len(targets))
    problem = carroll.Problem(reference, end_uses, 7, dict(zip(targets, weights, strict=True)))
    shared = {"utility": utility, "uses": 7, "targets": targets}
    return problem, posterior, {**shared, "target_weights": 3 * floats(weights)}


def random_cost(random, pool):
    """The reference's cost of a set, and the product's `cost`."""
    prices = {item: Fraction(random.randint(0, 3), 40) for item in pool}
    if random.random() < 0.5:
        return lambda items: sum(prices[i] for i in items), floats(list(prices.values()))

    def highest_price(items):
        return max(prices[item] for item in items) + Fraction(1, 10 * len(items))

    return highest_price, highest_price


def test_one_label_can_be_worthless_where_two_are_not():
    for what, known, computed in known_values.look_ahead_comparisons():
        assert computed == close(known), what


@pytest.mark.parametrize("seed", SEEDS)
def test_posterior_and_voi(seed):
    random = Random(seed)
    problem, posterior, arguments = random_problem(random, noisy=True)
    labels = [(random.randrange(posterior.items), random.randrange(2)) for _ in range(3)]
    updated = posterior.observe(labels[:1]).observe(labels[1:])
    items = range(posterior.items)
    assert updated.predictive() == close([problem.posterior.predictive(labels, x) for x in items])
    assert posterior.predictive() == close([problem.posterior.predictive([], x) for x in items])
    if isinstance(updated, exact.Hypotheses):
        assert updated.weights == close(problem.posterior.weights(labels))
    assert exact.voi(posterior, labels, **arguments) == close(problem.voi(labels))


@pytest.mark.parametrize("seed", SEEDS)
def test_evsi(seed):
    random = Random(seed)
    problem, posterior, arguments = random_problem(random)
    pool = random.sample(range(posterior.items), random.randint(1, min(posterior.items, 3)))
    set_cost, cost = random_cost(random, pool)
    terms = {"repeats": random.random() < 0.5, "may_stop": random.random() < 0.5}
    for look_ahead in range(1, 4 if len(pool) < 3 else 3):
        values = [problem.evsi(item, look_ahead, pool, set_cost, **terms) for item in pool]
        for options in ({}, {"prune": False}, {"threads": 2}):
            result = exact.evsi(
                posterior,
                look_ahead=look_ahead,
                pool=pool,
                cost=cost,
                **arguments,
                **terms,
                **options,
            )
            assert result.exact
            assert result.values == close(values)
            if terms["may_stop"] and max(values) <= 0:
                assert (result.item, result.value) == (None, close(0))
            else:
                assert result.value == close(max(values))
                assert values[pool.index(result.item)] == max(values)


@pytest.mark.parametrize("seed", SEEDS)
def test_teaching_set(seed):
    random = Random(seed)
    problem, posterior, arguments = random_problem(random, noisy=True)
    pool = range(posterior.items)
    truth = [random.choice(posterior.classes) for _ in pool]
    set_cost, cost = random_cost(random, pool)
    values = problem.teaching_values(truth, 3, pool, set_cost)
    best = [items for items, value in values.items() if value == max(values.values())]
    result = exact.teaching_set(posterior, truth, size=3, cost=cost, **arguments)
    assert result.exact
    assert result.value == close(max(values.values()))
    assert result.items in best
    assert len(result.items) == min(map(len, best))


def test_a_threshold_is_sought_by_halving_and_taught_without_waste():
    thresholds = ["n" * cut + "y" * (7 - cut) for cut in range(8)]
    posterior = exact.Hypotheses.from_functions(thresholds, ["n", "y"])
    result = exact.evsi(posterior, look_ahead=3, uses=7)
    assert (result.item, result.value) == (3, close(2))
    assert exact.teaching_set(posterior, thresholds[0], size=5).items == (0,)


def test_noise_as_one_number_spreads_over_the_wrong_classes():
    posterior = exact.Hypotheses.all_functions(1, ["a", "b", "c"], noise=0.2)
    assert posterior.observe({0: "b"}).predictive() == close([[0.1, 0.8, 0.1]])


def test_an_empty_pool_has_no_best_item():
    result = exact.evsi(exact.Dirichlet([[1, 1]]), pool=[], look_ahead=2)
    assert (result.item, result.value, result.exact) == (None, 0, True)


def test_an_error_in_the_cost_function_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        exact.evsi(exact.Dirichlet([[1, 1]] * 3), look_ahead=3, cost=lambda s: 1 / (len(s) - 3))


COIN = exact.Dirichlet([[1, 1], [2, 1]], ["h", "t"])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: exact.Hypotheses([[[0.5, 0.6]]]), "hypothesis 0 for item 0.*sum to one"),
        (lambda: exact.Hypotheses([[[np.nan, 1]]]), "NaN"),
        (lambda: exact.Hypotheses([[[-1, 2]]]), "negative"),
        (lambda: exact.Hypotheses([[0.5, 0.5]]), "shape"),
        (lambda: exact.Hypotheses(np.zeros((0, 1, 2))), "at least one"),
        (lambda: exact.Hypotheses([[[1, 0]]], prior=[0.9]), "prior.*sum to one"),
        (lambda: exact.Hypotheses([[[1, 0]]], prior=[0.5, 0.5]), "each hypothesis"),
        (lambda: exact.Hypotheses([[[1, 0]]], noise=1.5), "probability"),
        (lambda: exact.Hypotheses([[[1, 0]]], noise=[[1, 1], [0, 1]]), "row 0 of noise"),
        (lambda: exact.Hypotheses([[[1, 0]]]).observe({0: 1}), "no hypothesis allows"),
        (lambda: exact.Hypotheses.from_functions(["ax"], ["a", "b"]), "'x'"),
        (lambda: exact.Hypotheses.all_functions(100, ["a", "b"]), "too many"),
        (lambda: exact.Dirichlet([[0, 0]]), "item 0 are all zero"),
        (lambda: exact.Dirichlet([[1, np.nan]]), "finite"),
        (lambda: exact.Dirichlet([[1, 1]], kernel=np.eye(2)), "kernel"),
        (lambda: exact.Dirichlet([[1, 1]], kernel=[[-1]]), "negative"),
        (lambda: exact.Dirichlet([[1, 1]], ["a"]), "classes"),
        (lambda: COIN.observe({2: "h"}), "numbered 0 to 1"),
        (lambda: COIN.observe({0: "edge"}), "'edge' is not one of"),
        (lambda: exact.evsi(COIN, look_ahead=-1), "look_ahead"),
        (lambda: exact.evsi(COIN, uses=np.nan), "uses"),
        (lambda: exact.evsi(COIN, pool=[0, 0]), "twice"),
        (lambda: exact.evsi(COIN, pool=[-1]), "pool"),
        (lambda: exact.evsi(COIN, cost=[1]), "2 items"),
        (lambda: exact.evsi(COIN, cost=np.nan), "finite cost"),
        (lambda: exact.evsi(COIN, cost=lambda items: np.nan), "finite number"),
        (lambda: exact.evsi(COIN, targets=[]), "give a target"),
        (lambda: exact.evsi(COIN, target_weights=[1, np.nan]), "finite weights"),
        (lambda: exact.evsi(COIN, Utility.zero_one(["h", "x"])), "lacks 't'"),
        (lambda: exact.teaching_set(COIN, ["h"], size=1), "2 items"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
