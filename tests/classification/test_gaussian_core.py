"""The Rust side of the Gaussian process, against the reference."""

import numpy as np
import pytest
from scipy import sparse

from labelworth._core import gaussian as core
from labelworth._core.evsi import Kernel
from labelworth.features.products import Pairs, Side, Term, whole
from labelworth.models.base import Deferred
from tests.reference import gaussian as reference

PRECISIONS = [(np.float32, 2e-5), (np.float64, 1e-12)]


def sides(vectors, form, rows, columns):
    lengths = np.square(vectors).sum(axis=1)
    held = {"dense": vectors, "known": vectors @ vectors.T}.get(form)
    if held is None:
        held = sparse.csr_array(vectors)
        index = np.int64 if form == "wide" else np.int32
        held.indices, held.indptr = held.indices.astype(index), held.indptr.astype(index)
    return [Side(held, chosen, lengths, form == "known") for chosen in (rows, columns)]


@pytest.mark.parametrize(("precision", "error"), PRECISIONS)
@pytest.mark.parametrize("form", ["dense", "sparse", "wide", "known"])
@pytest.mark.parametrize("shape", [(1, 1), (70, 1), (2, 90), (70, 30), (0, 5), (5, 0)])
def test_covariances_match_the_reference(precision, error, form, shape):
    rng = np.random.default_rng(0)
    # Some features are in most rows and some in few, since the core treats them differently.
    vectors = rng.normal(size=(100, 40)) * (rng.random((100, 40)) < np.linspace(0, 0.9, 40) ** 2)
    vectors = (vectors / 3).astype(precision)
    rows, columns = (rng.integers(100, size=count) for count in shape)
    settings = [(0.5, 0.0, False), (-0.3, 0.4, False), (2.0, 0.7, True)]
    terms = [Term(w, *sides(vectors, form, rows, columns), *rest) for w, *rest in settings]
    plain = vectors.tolist()
    expected = [
        0.05 + sum(w * reference.term(plain[row], plain[column], *rest) for w, *rest in settings)
        for row in rows
        for column in columns
    ]
    found = Pairs(terms, 0.05).matrix()
    assert (found.shape, found.dtype) == (shape, precision)
    np.testing.assert_allclose(found.ravel(), expected, atol=error)


@pytest.mark.parametrize(("precision", "error"), PRECISIONS)
@pytest.mark.parametrize(("old", "pieces"), [(0, 1), (45, 1), (45, 6), (0, 6)])
def test_an_update_matches_the_reference(precision, error, old, pieces):
    rng = np.random.default_rng(0)
    room = rng.normal(size=(600, old + pieces + 3)).astype(precision) / 4
    explained, before = room[:, :-3], room.tolist()
    means, variances = rng.normal(size=(600, 3)), rng.random(600)
    foreseen = rng.normal(size=(pieces, old)).astype(precision) / 4
    evidence = foreseen, rng.normal(size=(pieces, 3)), np.resize([1.0, -1.0], pieces)
    plain = [each.tolist() for each in evidence]
    expected = [
        reference.absorb(row[:old], row[old:-3], mean, variance, *plain)
        for row, mean, variance in zip(before, means.tolist(), variances.tolist(), strict=True)
    ]
    core.absorb(explained, means, variances, *evidence)
    for at, found in enumerate((explained[:, old:], means, variances)):
        np.testing.assert_allclose(found, [each[at] for each in expected], atol=error)
    assert room[:, -3:].tolist() == [row[-3:] for row in before]


@pytest.mark.parametrize("classes", [2, 9, 3000])
def test_the_softmax_matches_the_reference(classes):
    rng = np.random.default_rng(0)
    means, biases = rng.normal(size=(9000 // classes, classes)), rng.normal(size=classes)
    expected = [reference.softmax(row, 30.0, biases.tolist()) for row in means.tolist()]
    np.testing.assert_allclose(core.softmax(means, 30.0, biases), expected, rtol=1e-12)


@pytest.mark.parametrize(("count", "width"), [(0, 3), (40, 2), (60, 9), (30, 150)])
def test_the_fitted_softmax_minimises_the_reference_loss(count, width):
    rng = np.random.default_rng(0)
    classes = rng.integers(width, size=count)
    means = rng.normal(size=(count, width)) / 4 + 0.3 * (classes[:, None] == np.arange(width))
    mode = np.append(rng.normal(size=width), 8.0)
    point = core.fit_softmax(means, classes, mode, 0.3, 0.5, np.append(np.zeros(width), 40.0))
    known = means.tolist(), classes.tolist()
    least = reference.softmax_loss(*known, point, mode, 0.3, 0.5)
    for step in 1e-3 * np.eye(width + 1)[-6:]:
        for moved in (point - step, point + step):
            assert reference.softmax_loss(*known, moved, mode, 0.3, 0.5) > least


@pytest.mark.parametrize(("outputs", "tried"), [(1, 1), (3, 2), (2, 9)])
def test_importances_match_the_reference(outputs, tried):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(50, 5)).astype(np.float32)
    features[:, 3], features[:, 4] = features[:, 3] > 0, 7
    targets = 1.0 * (features[:, :outputs] > 0.2)
    items = list(zip(features.tolist(), targets.tolist(), strict=True))
    expected = np.mean([reference.tree_gains(items, tried, 3, seed) for seed in range(6)], axis=0)
    found = core.tree_importances(features, targets, 6, tried, 3)
    np.testing.assert_allclose(found, expected, atol=1e-7)
    assert found[:outputs].min() > found[outputs:].max()


@pytest.mark.parametrize("by_angle", [False, True])
def test_nearest_landmarks_match_the_reference(by_angle):
    vectors = np.random.default_rng(0).normal(size=(90, 5)).astype(np.float32)
    lengths, plain = np.square(vectors).sum(axis=1), vectors.tolist()
    found = core.nearest(vectors[:20] @ vectors[15:].T, lengths[:20], lengths[15:], by_angle, 7)
    expected = [reference.nearest(point, plain[15:], by_angle, 7) for point in plain[:20]]
    np.testing.assert_allclose(np.dstack(found), expected, atol=1e-5)


def test_a_walk_matches_the_reference():
    rng = np.random.default_rng(0)
    matrix = sparse.csr_array(rng.random((25, 25)) * (rng.random((25, 25)) < 0.2), dtype=np.float32)
    values = rng.normal(size=(25, 37)).astype(np.float32)
    found = core.walk(matrix.data, matrix.indices, matrix.indptr, values, 3)
    expected = reference.walk(matrix.toarray().tolist(), values.tolist(), 3)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_a_deferred_coupling_gives_the_gains_of_its_matrix(precision):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(300, 4)).astype(precision)
    points = whole(vectors, np.square(vectors).sum(axis=1))
    pairs, rows = Pairs([Term(1.0, points, points, 0.5, True)]), rng.permutation(300)[:250]
    scales, own = rng.uniform(1, 3, 250).astype(precision), np.where(rows % 2, rows, -1)
    matrix = pairs.matrix(rows) * scales[:, None]
    matrix[own >= 0, own[own >= 0]] = matrix[:, [4, 7]] = 0
    probabilities, mass = rng.dirichlet(np.ones(3), 300), rng.uniform(0.1, 2, 300)
    kernel = Kernel(probabilities, np.ones(300), [(1.0, np.eye(3))])
    deferred = Deferred(pairs.covariance, pairs.sides(rows), scales, own, np.array([4, 7]))
    if precision is np.float32:
        expected, mass = kernel.logit_gains(probabilities[rows], matrix), None
    else:
        expected = kernel.count_gains(probabilities[rows], matrix, mass)
    assert expected.any()
    np.testing.assert_allclose(
        kernel.deferred_gains(probabilities[rows], deferred, None, mass), expected
    )


def test_points_that_do_not_fit_are_refused():
    vectors = np.ones((3, 2), dtype=np.float32)
    with pytest.raises(ValueError, match="among the vectors"):
        Pairs([Term(1.0, Side(vectors, np.array([3])), whole(vectors))]).matrix()
    with pytest.raises(ValueError, match="like the columns"):
        Pairs([Term(1.0, whole(vectors[:, :1]), whole(vectors))]).matrix()
