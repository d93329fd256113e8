import numpy as np
import pytest

from labelworth import Utility, exact
from labelworth._core.evsi import Kernel, opinion_gains
from tests.evsi.test_kernel import KINDS, case
from tests.reference import evsi as reference

ZERO_ONE = [(1.0, np.eye(2))]


def confusion_of(rng, classes):
    return 0.4 * np.eye(classes) + 0.6 * rng.dirichlet(np.ones(classes), classes)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(6))
def test_a_noisy_answer_matches_the_reference_and_is_worth_less_than_a_label(kind, seed):
    rng, p, weights, q, uses = case(kind, seed)
    confusion, kernel = confusion_of(rng, p.shape[1]), Kernel(p, weights, uses)
    shifts = (2 * rng.normal(size=(len(q), len(p)))).astype(np.float32)
    expected = [
        sum(
            weight * share * reference.answer_gain(target, candidate, a, confusion, utility)
            for target, weight, a in zip(p, weights, row.tolist(), strict=True)
            for share, utility in uses
        )
        for candidate, row in zip(q, shifts, strict=True)
    ]
    found, labels = kernel.logit_gains(q, shifts, confusion), kernel.logit_gains(q, shifts)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=5e-6)
    assert (found <= labels + 1e-5).all()
    exactly = kernel.logit_gains(q, shifts, np.eye(p.shape[1]))
    np.testing.assert_allclose(exactly, labels, rtol=1e-4, atol=5e-6)
    guessing = np.tile(confusion[0], (len(confusion), 1))
    np.testing.assert_allclose(kernel.logit_gains(q, shifts, guessing), 0, atol=5e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(4))
def test_runs_of_opinions_match_the_reference(kind, seed):
    rng, _, _, q, uses = case(kind, seed)
    confusion = confusion_of(rng, q.shape[1])
    expected = [
        [sum(w * reference.opinion_gain(p, confusion, n, u) for w, u in uses) for n in (1, 2, 3)]
        for p in q
    ]
    np.testing.assert_allclose(opinion_gains(q, uses, confusion, 3), expected, atol=1e-12)


def test_two_opinions_turn_what_one_cannot_as_the_planner_finds():
    belief, confusion = np.array([0.8, 0.2]), np.array([[0.75, 0.25], [0.3, 0.7]])
    (gains,) = opinion_gains(belief[None], ZERO_ONE, confusion, 5)
    assert gains[0] == 0 < gains[1]
    posterior = exact.Hypotheses(np.eye(2)[:, None], [0, 1], prior=belief, noise=confusion)
    planned = [exact.evsi(posterior, Utility.zero_one([0, 1]), look_ahead=n) for n in range(1, 6)]
    np.testing.assert_allclose(gains, [plan.value for plan in planned], atol=1e-12)


@pytest.mark.parametrize(
    ("confusion", "message"),
    [(np.eye(3), "needs 6"), (np.ones((2, 2)), "must be one"), (-np.eye(2), "not negative")],
)
def test_a_bad_confusion_is_refused(confusion, message):
    with pytest.raises(ValueError, match=message):
        opinion_gains(np.full((1, 2), 0.5), ZERO_ONE, confusion, 1)
