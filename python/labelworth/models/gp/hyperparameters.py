"""Fitting the hyperparameters to the labels: a search on a grid for the marginal likelihood's MAP.

The signal variance is profiled out. One factorisation for each noise serves all prior means.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from labelworth.arrays import Float32Array, FloatArray, IntArray
from labelworth.models.gp.blocks import BlockParameters, PlainBlock
from labelworth.models.gp.constants import GP
from labelworth.models.gp.kernel import Hyperparameters, Kernel


class Axis(NamedTuple):
    """The values that are tried for one hyperparameter, and the centre of its prior."""

    values: tuple[float, ...]
    default: float

    @property
    def centre(self) -> int:
        """The position of `default`."""
        return self.values.index(self.default)


@dataclass(frozen=True)
class SearchGrid:
    """The first block's sharpness, and the defaults of its spectral share and of the noise."""

    sharpness: Axis
    spectral: float
    noise: float


NOISES = (0.03, 0.1, 0.3, 1.0, 3.0)
SPECTRAL = (0.0, 0.1, 0.25, 0.45, 0.65, 0.8)
ZERO_SHOT_WEIGHTS = np.array([0.0, 0.2, 0.4, 0.6, 0.8, 1.0])
ENCODER_BLOCK = (
    Axis((0.0, 0.1, 0.25, 0.45, 0.65, 0.85), 0.65),
    Axis((0.0, 0.4, 0.8, 1.0), 0.8),
    Axis(SPECTRAL, 0.25),
)
"""The weight taken from its field's earlier blocks, its sharpness and its spectral share."""
SECOND_ENCODER_BLOCK = (Axis((0.0, 0.3, 0.55, 0.8), 0.0), Axis((0.0,), 0.0), Axis((0.0,), 0.0))
FIRST_FIELD = Axis((1 / 64, 1 / 16, 1 / 4, 1.0, 4.0), 1.0)
FURTHER_FIELD = Axis((0.0, 1 / 16, 1 / 4, 1.0, 4.0), 1 / 4)
"""The fields' relative weights, where there are several."""
INTERACTION = Axis((0.0, 0.25, 0.5, 0.75, 0.9), 0.25), Axis((0.25, 0.5, 1.0, 2.0, 4.0), 1.0)
"""The weight of the product of a text's kernel and the columns', and the text's gamma in it."""

_QUADRATIC = Axis((0.0, 0.4, 0.8), 0.0)


def _gammas(lowest: int, highest: int, default: float) -> Axis:
    return Axis(tuple(2.0**power for power in range(lowest, highest + 1)), default)


# Each by whether the kernel is directional. A number is smoother and noisier than a class.
CLASS_GRIDS = {
    True: SearchGrid(_QUADRATIC, 0.65, 0.1),
    False: SearchGrid(_gammas(-2, 5, 2.0), 0.25, 0.1),
}
MULTI_LABEL_GRIDS = {
    True: SearchGrid(_QUADRATIC, 0.0, 0.1),
    False: SearchGrid(_gammas(-3, 5, 1.0), 0.1, 0.1),
}
REGRESSION_GRIDS = {
    True: SearchGrid(_QUADRATIC, 0.1, 1.0),
    False: SearchGrid(_gammas(-5, 4, 0.25), 0.0, 0.3),
}


def evidence_size(labels: int) -> int:
    """How many of the first labels the hyperparameters are fitted to. It grows in steps of 40%.

    The model thus depends on its labels and their order, and not on when it was updated.
    """
    reached, following = 0, 10
    while following <= labels:
        reached, following = following, following * 7 // 5
    return reached


def evidence_sample(labels: int) -> IntArray:
    """Which of that many labels the marginal likelihood is computed on."""
    if labels <= GP.max_evidence_labels:
        return np.arange(labels)
    return np.random.default_rng(0).choice(labels, GP.max_evidence_labels, replace=False)


def tempered(params: Hyperparameters, labels_per_class: float) -> Hyperparameters:
    """A classifier's MAP hyperparameters, moved toward those that decide best.

    The likelihood measures squared errors on items that were chosen for being hard. So it
    overestimates the noise, and weights the zero-shot prior too little early and too much later.
    """
    noise, default = params.noise, CLASS_GRIDS[True].noise
    # The tasks that call for the second encoder, such as tone, are as noisy as they seem.
    if any(block.weight for block in params.blocks[1:]) and not params.uses_second_encoder:
        noise = default * (noise / default) ** GP.noise_exponent
    weight = params.zero_shot_weight * GP.zero_shot_boost
    weight /= 1 + labels_per_class / GP.zero_shot_half_life
    return replace(params, noise=noise, zero_shot_weight=weight)


def _fixed(*values: float) -> list[Axis]:
    return [Axis((value,), value) for value in values]


def _axes(kernel: Kernel, grid: SearchGrid) -> list[Axis]:
    """Three axes for each block (weight, sharpness and spectral share), and two for interaction."""
    several = any(block.field for block in kernel.blocks)
    axes = [FIRST_FIELD if several else Axis((1.0,), 1.0), grid.sharpness]
    axes.append(Axis(SPECTRAL, grid.spectral))
    for before, block in pairwise(kernel.blocks):
        if isinstance(block, PlainBlock):
            axes += SECOND_ENCODER_BLOCK
        elif block.field == before.field:
            axes += ENCODER_BLOCK
        elif block.directional:
            axes += [FURTHER_FIELD, _QUADRATIC, Axis(SPECTRAL, 0.25)]
        else:
            axes += [FURTHER_FIELD, _gammas(-4, 4, 0.5), Axis(SPECTRAL, 0.0)]
    if not kernel.has_spectral:
        axes[2::3] = _fixed(0.0) * len(kernel.blocks)
    return [*axes, *(_fixed(0.0, 1.0) if kernel.columns_block is None else INTERACTION)]


def _hyperparameters(
    kernel: Kernel, values: list[float], noise: float, zero_shot_weight: float
) -> Hyperparameters:
    """From a value on each of `_axes`. A field's weight is shared out by stick-breaking."""
    *values, interaction, gamma = values
    weights: list[float] = []
    for block, share in zip(kernel.blocks, values[::3], strict=True):
        earlier = [at for at in range(len(weights)) if kernel.blocks[at].field == block.field]
        weights.append(share * sum(weights[at] for at in earlier) if earlier else share)
        for at in earlier:
            weights[at] *= 1 - share
    shares = [weight / sum(weights) * (1 - interaction) for weight in weights]
    blocks = tuple(map(BlockParameters, shares, values[1::3], values[2::3]))
    pairs = zip(kernel.blocks, shares, strict=True)
    second = any(share and isinstance(block, PlainBlock) for block, share in pairs)
    return Hyperparameters(blocks, noise, zero_shot_weight, interaction, gamma, second)


def search_hyperparameters(kernel: Kernel, noise: float | None, described: bool) -> Hyperparameters:
    """Fixed values for a search, where labels chosen for being likely mislead the likelihood."""
    values: list[float] = []
    seen: set[int] = set()
    for block in kernel.blocks:
        sharpness, spectral = (0.0, 0.15) if block.directional else (2.0, 0.25)
        weight = 0.5 if seen else 1.0
        if block.field in seen:
            weight, sharpness, spectral = GP.search_encoder_block
        values += [weight, sharpness, spectral if kernel.has_spectral else 0.0]
        seen.add(block.field)
    zero_shot_weight = 0.2 if described and kernel.zero_shot is not None else 0.0
    noise = noise or (3.0 if kernel.directional else 1.0)
    return _hyperparameters(kernel, [*values, 0.0, 1.0], noise, zero_shot_weight)


def _deviances(
    covariance: Float32Array, noise: float, columns: FloatArray, weights: FloatArray
) -> FloatArray:
    """Twice the negative log likelihood of an output, for each weight of the prior mean.

    `columns` are the targets, followed by that mean if there are several weights.
    """
    system = np.array(covariance.T, dtype=np.float64, order="F")
    system[np.diag_indices(len(system))] += noise
    root, failed = lapack.dpotrf(system, lower=True, overwrite_a=True, clean=False)
    if failed:  # Rounding has outweighed the noise.
        return np.full(len(weights), np.inf)
    whitened = lapack.dtrtrs(root, columns, lower=True)[0]
    targets, mean = np.hsplit(whitened, 2) if len(weights) > 1 else (whitened, 0)
    misfits = [np.square(targets - weight * mean).sum() for weight in weights]
    return np.asarray(len(root) * np.log(misfits) + 2 * np.log(root.diagonal()).sum())


def fit_hyperparameters(
    kernel: Kernel,
    items: IntArray,
    targets: FloatArray,
    *,
    outputs: float,
    grid: SearchGrid,
    noise: float | None = None,
    zero_shot: bool = False,
) -> Hyperparameters:
    """Climb from the defaults to the most probable hyperparameters, one axis at a time.

    Args:
        kernel: The prior over the pool.
        items: The labelled items.
        targets: Their centred targets, of shape (items, columns).
        outputs: How many independent outputs the columns count as. Zero if they do not vary.
        grid: The values to try.
        noise: A noise variance to keep, if it is not to be fitted.
        zero_shot: Whether to fit the weight of the zero-shot prior, whose columns `targets` has.
    """
    kernel, items = kernel.restricted(items), np.arange(len(items))
    axes = _axes(kernel, grid)
    start = tuple(axis.centre for axis in axes)
    noise_axis = Axis(NOISES, grid.noise) if noise is None else Axis((noise,), noise)
    noises = np.array(noise_axis.values)
    weights, weight_centre = np.zeros(1), 0
    columns = targets
    if zero_shot and kernel.zero_shot is not None:
        weights, columns = ZERO_SHOT_WEIGHTS, np.hstack([targets, kernel.pool.zero_shot[items]])
        weight_centre = int(np.abs(weights - kernel.zero_shot.initial_weight).argmin())

    def params_at(at: tuple[int, ...], noise: int, weight: int) -> Hyperparameters:
        values = [axis.values[step] for axis, step in zip(axes, at, strict=True)]
        return _hyperparameters(kernel, values, float(noises[noise]), float(weights[weight]))

    def evaluate(at: tuple[int, ...]) -> tuple[float, Hyperparameters]:
        covariance = kernel.covariance(params_at(at, 0, 0), kernel.pool, items, items)
        deviance = np.column_stack([_deviances(covariance, x, columns, weights) for x in noises])
        steps = (np.arange(len(noises)) - noise_axis.centre) ** 2
        steps = steps + (np.arange(len(weights))[:, None] - weight_centre) ** 2
        steps += (np.subtract(at, start) ** 2).sum()
        scores = -max(outputs, 1) / 2 * deviance - GP.grid_precision * steps
        weight, noise = np.unravel_index(scores.argmax(), scores.shape)
        return scores.max(), params_at(at, int(noise), int(weight))

    if not outputs:
        # Equal labels say nothing of the kernel, but may show the zero-shot prior to be wrong.
        default = params_at(start, noise_axis.centre, weight_centre)
        if not zero_shot or not len(items):
            return default
        return replace(default, zero_shot_weight=evaluate(start)[1].zero_shot_weight)
    here, tried, moved = start, {start: evaluate(start)}, True
    while moved:
        moved = False
        for position, step in product(range(len(axes)), (1, -1)):
            while 0 <= here[position] + step < len(axes[position].values):
                at = (*here[:position], here[position] + step, *here[position + 1 :])
                if at not in tried:
                    tried[at] = evaluate(at)
                if tried[at][0] <= tried[here][0]:
                    break
                here, moved = at, True
    return tried[here][1]
