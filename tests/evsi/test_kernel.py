import os
import subprocess
import sys

import numpy as np
import pytest

from labelworth._core.evsi import Kernel, error_probabilities, perfect_information
from tests.reference import evsi as reference


def table(kind, classes, rng):
    if kind == "zero-one":
        return np.eye(classes) - 1
    if kind == "routed":
        return (np.eye(3)[rng.integers(3, size=classes)] - 1) * rng.uniform(1, 5, (classes, 1))
    if kind == "two-alike":
        same = np.eye(classes)
        same[:2, :2] = 1
        return same
    if kind == "one-decision":
        return rng.normal(size=(classes, 1))
    return rng.normal(size=(classes, classes + 1))


KINDS = ["zero-one", "routed", "two-alike", "one-decision", "any"]


def case(kind, seed):
    rng = np.random.default_rng(seed)
    classes, targets = rng.integers(2, 8), rng.integers(1, 60)
    sharpness = rng.choice([0.1, 1, 10])
    p = rng.dirichlet(np.full(classes, sharpness), targets)
    q = rng.dirichlet(np.full(classes, sharpness), 4)
    uses = [(0.7, table(kind, classes, rng))]
    if seed % 3 == 0:
        uses.append((2.0, table("any", classes, rng)))
    return rng, p, rng.random(targets), q, uses


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(20))
def test_logit_gains_match_the_reference(kind, seed):
    rng, p, weights, q, uses = case(kind, seed)
    spread = rng.choice([0.05, 0.5, 2])
    shifts = (spread * rng.normal(size=(len(q), len(p)))).astype(np.float32)
    expected = [
        reference.evsi(p, weights, candidate, row.tolist(), uses)
        for candidate, row in zip(q, shifts, strict=True)
    ]
    found = Kernel(p, weights, uses).logit_gains(q, shifts)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=2e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(10))
def test_count_gains_match_the_reference(kind, seed):
    rng, p, weights, q, uses = case(kind, seed)
    added, mass = rng.random((len(q), len(p))), rng.uniform(0.01, 5, len(p))
    expected = [
        reference.evsi(p, weights, candidate, row, uses, mass)
        for candidate, row in zip(q, added, strict=True)
    ]
    found = Kernel(p, weights, uses).count_gains(q, added, mass)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(10))
def test_a_gain_lies_between_zero_and_perfect_information(kind, seed):
    rng, p, _, q, uses = case(kind, seed)
    bounds = perfect_information(p, uses)
    expected = [sum(w * reference.perfect_information(row, u) for w, u in uses) for row in p]
    np.testing.assert_allclose(bounds, expected, atol=1e-12)
    for row, bound in zip(p, bounds, strict=True):
        shifts = rng.choice([-1e3, -5, -0.5, 0.5, 5, 25, 1e3], (len(q), 1)).astype(np.float32)
        gains = Kernel(row[None], np.ones(1), uses).logit_gains(q, shifts)
        assert (gains >= 0).all()
        assert (gains <= bound * 1.002 + 1e-6).all()


@pytest.mark.parametrize("classes", [1, 2, 17])
def test_error_probability_is_the_value_of_perfect_information_under_zero_one_loss(classes):
    p = np.random.default_rng(classes).dirichlet(np.ones(classes), 5000)
    loss = np.eye(classes) - 1
    expected = [reference.perfect_information(row, loss.tolist()) for row in p.tolist()]
    np.testing.assert_allclose(error_probabilities(p), expected, atol=1e-12)
    np.testing.assert_allclose(perfect_information(p, [(1.0, loss)]), expected, atol=1e-12)


def test_the_first_bad_probability_of_a_large_pool_is_named():
    p = np.full((10_000, 2), 0.5)
    p[[7000, 9000], 1] = np.nan
    with pytest.raises(ValueError, match="entry 14001 "):
        error_probabilities(p)


def test_a_shift_too_small_to_turn_any_decision_gains_exactly_nothing():
    kernel = Kernel(np.array([[0.9, 0.1]] * 40), np.ones(40), [(1.0, np.eye(2))])
    shifts = np.float32([[0.5] * 40, [1.0] * 40, [4] * 40])
    gains = kernel.logit_gains(np.array([[0.9, 0.1]] * 3), shifts)
    assert gains[0] == gains[1] == 0
    assert gains[2] > 0


def test_the_result_does_not_depend_on_the_number_of_threads():
    script = """
import numpy as np
from labelworth._core.evsi import Kernel
rng = np.random.default_rng(0)
p = rng.dirichlet(np.ones(5), 400)
kernel = Kernel(p, np.ones(400), [(1.0, np.eye(5))])
print(kernel.logit_gains(p, rng.normal(size=(400, 400)).astype("f4")).tolist())
print(kernel.count_gains(p, rng.random((400, 400)), np.ones(400)).tolist())
"""
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], env={**os.environ, "RAYON_NUM_THREADS": threads}
        )
        for threads in ("1", "3")
    }
    assert len(outputs) == 1


def test_bad_arrays_are_refused_by_name():
    p, uses = np.full((3, 2), 0.5), [(1.0, np.eye(2))]
    kernel = Kernel(p, np.ones(3), uses)
    with pytest.raises(ValueError, match="probabilities must be C-contiguous"):
        Kernel(np.asfortranarray(p), np.ones(3), uses)
    with pytest.raises(ValueError, match="weights holds 2 numbers, but needs 3"):
        Kernel(p, np.ones(2), uses)
    with pytest.raises(ValueError, match="needs 3 columns"):
        kernel.logit_gains(p, np.zeros((3, 2), np.float32))
    with pytest.raises(ValueError, match="shifts must be finite, but entry 1"):
        kernel.logit_gains(p[:1], np.float32([[0, np.nan, 0]]))
    with pytest.raises(ValueError, match="mass must be finite and above zero"):
        kernel.count_gains(p, np.zeros((3, 3)), np.zeros(3))


@pytest.mark.parametrize("seed", range(6))
def test_pruning_many_classes_stays_within_its_bound(seed):
    rng = np.random.default_rng(seed)
    odds = np.exp(rng.normal(size=(21, 80)) * rng.choice([0.3, 1, 3]))
    p, q = np.split(odds / odds.sum(axis=1, keepdims=True), [20])
    utility = np.diag(rng.uniform(1, 1 + seed % 2, 80))
    shifts = (rng.normal(size=20) * rng.choice([0.1, 0.4, 2], 20)).astype(np.float32)
    exact = [
        reference.logit_gain(row, q[0].tolist(), shift, utility.tolist())
        for row, shift in zip(p.tolist(), shifts.tolist(), strict=True)
    ]
    found = [
        Kernel(p, weights, [(1.0, utility)]).logit_gains(q, shifts[None])[0]
        for weights in np.eye(20)
    ]
    assert max(exact) > 1e-4
    np.testing.assert_allclose(found, exact, rtol=0.02, atol=2e-6)
