"""What EVSI buys, given a utility."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits

import labelworth as lw


def buy(learner, truth, count):
    for _ in range(count):
        index = learner.query()[0].index
        learner.teach(index, truth[index])
    return list(learner.labelled)


def test_queries_leave_a_boundary_that_does_not_matter():
    points = np.random.default_rng(0).uniform(0, 3, (600, 2))
    truth = np.array(list("abc"))[points[:, 0].astype(int)]
    merged = lw.Utility.from_costs([[0, 1], [0, 1], [1, 0]], list("abc"), ["a or b", "c"])

    def near_that_boundary(utility):
        # Along one column the boundary that matters is soon known, and then no query matters.
        turned = points @ [[1, 1], [1, -1]]
        learner = lw.Learner(turned, task="table", labels=list("abc"), utility=utility)
        return (np.abs(points[buy(learner, truth, 50), 0] - 1) < 0.3).sum()

    assert 3 * near_that_boundary(merged) <= near_that_boundary(None)


def test_a_batch_holds_no_two_copies_of_a_row():
    rows, digits = load_digits(return_X_y=True)
    learner = lw.Learner(np.tile(rows[:100], (4, 1)), task="table", labels=range(10))
    for index in range(5):
        learner.teach(index, digits[index])
    assert len({query.index % 100 for query in learner.query(15)}) == 15


def test_thirty_chosen_digits_beat_sixty_random_ones():
    rows, digits = load_digits(return_X_y=True)
    right = []
    for strategy, count in (("evsi", 30), ("random", 60)):
        learner = lw.Learner(rows[:800], task="table", labels=range(10), strategy=strategy)
        buy(learner, digits, count)
        right.append(np.mean(learner.predict() == digits[:800]))
    assert right[0] > right[1]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, lambda x: [{"a": a} for a, _ in x]])
def test_a_batch_holds_no_two_identical_rows_however_noisy_their_labels(form):
    rows = [[float(at % 6), 1.0] for at in range(120)]
    learner = lw.Learner(form(rows), task="table", labels=["a", "b"])
    for index in range(24):
        learner.teach(index, "ab"[(index // 6 + index % 6 // 5) % 2 if index % 6 else 0])
    assert len({query.index % 6 for query in learner.query(6)}) == 6
