"""The Rust belief against the plain reference, and against data drawn from its own models."""

import numpy as np
import pytest

from labelworth._core.skill import SkillBelief
from tests.reference import skill as reference

SOLUTIONS, TESTS = 6, 200


def table(kind, rng, solutions=SOLUTIONS, tests=TESTS):
    signal = 0.4 * rng.normal(size=(solutions, 1)) + 2 * rng.normal(size=tests)
    if kind == "pass_fail":
        return (rng.random(signal.shape) < reference.sigmoid(signal + 1)) * 1.0
    return 100 + 7 * (signal + rng.normal(size=signal.shape))


def both(kind, seed):
    rng = np.random.default_rng(seed)
    values = table(kind, rng)
    pairs = [(s, t) for s in range(SOLUTIONS) for t in range(25) if t == s or rng.random() < 0.6]
    history = {pair: float(values[pair]) for pair in pairs}
    belief = SkillBelief(SOLUTIONS, TESTS)
    belief.observe([(*pair, value) for pair, value in history.items()])
    return history, belief, getattr(reference, kind)(history, SOLUTIONS, TESTS, sweeps=8)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["pass_fail", "graded"])
def test_estimates_and_steps_match_the_reference(kind, seed):
    history, belief, fit = both(kind, seed)
    means, own, whole = belief.estimates(8)
    variances = np.add(fit.noises, fit.skill_variances)
    assert belief.is_pass_fail == (kind == "pass_fail")
    np.testing.assert_allclose(means * TESTS, fit.means, rtol=1e-8)
    np.testing.assert_allclose((own * TESTS) ** 2, variances, rtol=1e-7)
    np.testing.assert_allclose((whole * TESTS) ** 2, variances + fit.shared_variances, rtol=1e-7)

    for price in (1.0, 3.0):
        chosen = belief.next_tests(0, [(solution, 9) for solution in range(SOLUTIONS)], 1000, price)
        assert chosen == [reference.next_tests(fit, history, s, 9, price) for s in range(SOLUTIONS)]


@pytest.mark.parametrize("kind", ["pass_fail", "graded"])
def test_hard_tests_are_not_held_against_the_solution_that_met_them(kind):
    rng = np.random.default_rng(0)
    values = table(kind, rng, solutions=12, tests=600)
    by_ease = np.argsort(values[2:].mean(axis=0))
    values[1] = values[0]
    seen = [(0, t) for t in by_ease[:400]] + [(1, t) for t in by_ease[200:]]
    seen += [(s, t) for s in range(2, 12) for t in range(600)]
    belief = SkillBelief(12, 600)
    belief.observe([(s, t, values[s, t]) for s, t in seen])
    means, own, _ = belief.estimates(30)
    naive = values[1, by_ease[200:]].mean() - values[0, by_ease[:400]].mean()
    assert abs(means[1] - means[0]) < naive / 5
    np.testing.assert_allclose(means[2:], values[2:].mean(axis=1))
    assert not own[2:].any()


def test_tests_that_tell_solutions_apart_come_before_earlier_ones_that_all_pass():
    belief = SkillBelief(21, 10_000)
    belief.observe([(s, t, float(t != 7 or s % 2)) for s in range(20) for t in range(20)])
    assert 7 in belief.next_tests(20, [(20, 3)], 100, 1.0)[0]


def test_expensive_labels_keep_a_round_on_used_tests():
    belief = SkillBelief(3, 100)
    belief.observe([(0, t, float(t > 1)) for t in range(10)] + [(1, 0, 0.0), (1, 1, 0.0)])
    assert max(belief.next_tests(20, [(1, 8)], 90, 1.0)[0]) >= 10
    assert max(belief.next_tests(0, [(1, 8)], 90, 1000.0)[0]) < 10
    assert len(belief.next_tests(0, [(1, 20)], 0, 1.0)[0]) == 8


@pytest.mark.parametrize(
    ("evaluation", "message"),
    [
        ((2, 0, 1.0), "no solution 2"),
        ((0, 5, 1.0), "no test 5"),
        ((0, 1, float("nan")), "finite"),
        ((0, 0, 1.0), "already seen"),
    ],
)
def test_bad_evaluations_are_refused(evaluation, message):
    belief = SkillBelief(2, 5)
    belief.observe([(0, 0, 1.0)])
    with pytest.raises(ValueError, match=message):
        belief.observe([evaluation])


@pytest.mark.parametrize("values", [[], [3.0], [1e308, -1e308, 0.0], [0.0, 5e-324, 1e-323]])
@pytest.mark.parametrize("solutions", [0, 1, 3])
def test_extremes_cause_no_panic(solutions, values):
    belief = SkillBelief(solutions, 4)
    seen = [(0, test, value) for test, value in enumerate(values) if solutions]
    belief.observe(seen)
    assert len(belief.estimates(3)[0]) == solutions
    chosen = belief.next_tests(0, [(solution, 4) for solution in range(solutions)], 4, 1.0)
    assert sum(len(set(tests)) for tests in chosen) == 4 * solutions - len(seen)
