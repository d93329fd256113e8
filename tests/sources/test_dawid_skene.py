"""The Rust core's Dawid-Skene likelihood against the plain one."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from labelworth._core import dawid_skene as core
from tests.reference import dawid_skene as reference

UNITS, CLASSES, WORKERS, LEVELS, SIDES = 6, 3, 2, 4, (-0.7, 0.3)


def made_up_source(rng, curves):
    """The core's source, its number of parameters, and the reference's function of those."""
    usual, levels = rng.random((CLASSES, CLASSES)), rng.random((CLASSES, LEVELS))
    basis = rng.normal(size=(curves, LEVELS))
    answers = rng.integers([0, 0, 0, -1, 0], [UNITS, WORKERS, CLASSES, LEVELS, 2], (9, 5))
    shapes = {"skill": 1, "class_skill": CLASSES, "bias": CLASSES, "pair_bias": (CLASSES, CLASSES)}
    shapes |= {"worker_skill": WORKERS, "worker_bias": (WORKERS, CLASSES)}
    shapes |= {"confidence": curves, "class_confidence": (CLASSES, curves)}
    ends = np.cumsum([np.prod(shape) for shape in shapes.values()])

    def plain(point):
        parts = zip(shapes.items(), np.split(point, ends[:-1]), strict=True)
        p = {name: part.reshape(shape).tolist() for (name, shape), part in parts}
        for unit, worker, said, level, given in answers.tolist():
            row = [reference.answer_probability(p, usual, worker, z, said) for z in range(CLASSES)]
            for z in range(CLASSES) if level >= 0 else ():
                row[z] *= reference.level_probability(p, levels, basis, SIDES, z, said, level)
            yield unit, given, row

    source = core.Likelihood(WORKERS, np.log(usual), np.log(levels), basis, SIDES, answers)
    return source, ends[-1], plain


@pytest.mark.parametrize("seed", range(3))
def test_the_loss_and_its_gradient_match_the_reference(seed):
    rng = np.random.default_rng(seed)
    sources, sizes, plain = zip(made_up_source(rng, 2), made_up_source(rng, 0), strict=True)
    known, ends = rng.integers(-1, CLASSES, UNITS), np.cumsum([UNITS * CLASSES, *sizes])
    point = rng.normal(size=ends[-1])

    def expected(point):
        prior, *own = np.split(point, ends[:-1])
        answers = [*plain[0](own[0]), *plain[1](own[1])]
        return reference.conditional_loss(prior.reshape(UNITS, -1), known, answers)

    prior, *own = np.split(point, ends[:-1])
    loss, *gradients = core.conditional_loss(prior.reshape(UNITS, -1), known, sources, own)
    assert loss == pytest.approx(expected(point), rel=1e-12)
    np.testing.assert_allclose(np.hstack(gradients), approx_fprime(point, expected), atol=1e-5)
    rows = [row for *_, row in plain[0](own[0])]
    np.testing.assert_allclose(sources[0].logs(own[0]), np.log(rows).ravel())


def test_arguments_that_do_not_fit_are_refused():
    source, size, _ = made_up_source(np.random.default_rng(0), 1)
    with pytest.raises(ValueError, match="number of parameters"):
        source.logs(np.zeros(size + 1))
    with pytest.raises(ValueError, match="a source does not fit"):
        core.conditional_loss(np.zeros((1, CLASSES)), np.array([0]), [source], [np.zeros(size)])
