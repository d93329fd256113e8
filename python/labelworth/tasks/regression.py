"""Regression (`answer="number"`): a float for each text or row, such as a rating or a price.

In place of class probabilities, a unit has the mean and the standard deviation of a normal
predictive distribution. A unit without a label holds NaN.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from statistics import NormalDist
from typing import Any

import numpy as np

from labelworth.arrays import FloatArray, IntArray
from labelworth.errors import InputError
from labelworth.losses import NumberLoss, finite
from labelworth.tasks.base import LabelArray, Marks, Task, is_labelled
from labelworth.tasks.label_types import Label, LabelType, Renaming
from labelworth.tasks.scale import Scale
from labelworth.text.figures import exact
from labelworth.utility import Name, Utility

CERTAIN = 1e-100
"""The deviation of a number that is known. The formulas divide by it, so it is not zero."""
_OUTLYING = 3.0
"""How many times further from its prediction a wrong number is taken to lie than a right one."""


def combined(first: FloatArray, second: FloatArray) -> FloatArray:
    """The precision-weighted combination of two independent arrays of (mean, deviation) rows."""
    total = np.hypot(first[:, 1], second[:, 1])
    means = first[:, 0] + (second[:, 0] - first[:, 0]) * (first[:, 1] / total) ** 2
    return np.column_stack([means, first[:, 1] * second[:, 1] / total])


def rounded(number: float, deviation: float) -> float:
    """The number, rounded to the second significant digit of its standard deviation."""
    return round(number, 1 - math.floor(math.log10(deviation)))


class NumericLabel(LabelType):
    """A number. It has no names, and answers are as far apart as their squared difference."""

    kind = "number"
    wanted = "a number"
    example = ""
    fewest = 0

    def fits(self, label: Label, size: int) -> bool:
        return isinstance(label, Real) and not isinstance(label, bool)

    def names(self, label: Label | None) -> list[Any]:
        return []

    def show(self, label: Any) -> str:
        return exact(label) if self.fits(label, 1) else str(label)

    def distance(self, first: Any, second: Any) -> float:
        return float(first - second) ** 2

    def classes_from(self, rows: Sequence[Any]) -> None:
        """It has none."""

    def keep(self, label: Label | None, known: Any) -> Label | None:
        return label

    def expected_corrections(self, alternatives: Sequence[tuple[Any, float]]) -> float:
        return 1.0

    def rename(self, label: Label, renaming: Renaming) -> Label | None:
        return label


class Regression(Task):
    """One number for each item, on a `Scale`."""

    answer = "number"
    label_type = NumericLabel()
    metrics = ("r2", "utility")
    usual_metric = "r2"
    plans_ahead = False
    scale: Scale

    def __init__(self, labels: Scale | Iterable[Name] | None) -> None:
        unnamed = labels is None or (isinstance(labels, (list, tuple)) and not labels)
        if not isinstance(labels, Scale) and not unnamed:
            raise InputError(
                "numbers have no labels to name; give None, or for a range and a step "
                f"Scale(low, high, step), not {labels!r:.60}"
            )
        self.scale = labels if isinstance(labels, Scale) else Scale()
        self.labels = ()

    @property
    def declared(self) -> Scale:
        return self.scale

    @property
    def width(self) -> int:
        return 2

    def blank(self, size: int) -> LabelArray:
        return np.full(size, np.nan)

    def with_labels(self, probabilities: FloatArray, known: LabelArray) -> FloatArray:
        labelled = is_labelled(known)
        probabilities[labelled, 0], probabilities[labelled, 1] = known[labelled], CERTAIN
        return probabilities

    def encode(self, label: Label, size: int) -> LabelArray:
        return np.array([self.scale.check(label)])

    def decode(self, positions: LabelArray, names: Sequence[Name]) -> float | None:
        """A number, or where there are `names`, the side of a threshold."""
        if not is_labelled(positions)[0]:
            return None
        return names[positions[0]] if names else self.scale.plain(float(positions[0]))

    def check_trusted(self, label: Label) -> None:
        self.scale.check(label)

    def as_suggestion(self, label: Any) -> Label | None:
        return (
            self.scale.plain(self.scale.nearest(label)) if self.label_type.fits(label, 1) else None
        )

    def noisy(self, label: Any, noise: float, rng: np.random.Generator) -> Label:
        """With the probability `noise`, any answer on a closed scale, or else one well off."""
        if rng.random() >= noise:
            return label
        closed = self.scale.low is not None and self.scale.high is not None
        outlier = rng.uniform(*self.scale.bounds) if closed else label * rng.lognormal(0, 0.5)
        return self.scale.nearest(float(outlier))

    def align(self, utility: Utility | None) -> NumberLoss:
        if utility is None:
            return NumberLoss()
        if not isinstance(utility, NumberLoss):
            raise InputError("for answer='number', the utility must be a NumberLoss")
        if utility.threshold is None:
            return utility
        low, high = self.scale.bounds
        if not low < utility.threshold <= high:
            raise InputError(
                f"every answer is on one side of the threshold {exact(utility.threshold)}, "
                f"since it is {self.scale}"
            )
        return utility.cut_at(self.scale.cut(utility.threshold))

    def mistakes_at(self, price: float) -> NumberLoss:
        return NumberLoss(too_high=price, too_low=price)

    def most_probable(self, probabilities: FloatArray, offsets: IntArray) -> LabelArray:
        return np.asarray(np.clip(probabilities[:, 0], *self.scale.bounds))

    def decide(self, probabilities: FloatArray, offsets: IntArray, utility: Utility) -> LabelArray:
        loss = self.align(utility)
        estimates = loss.estimates(probabilities)
        if loss.decisions:
            return loss.above(estimates).astype(np.int64)
        return np.asarray(np.clip(estimates, *self.scale.bounds))

    def suggest(self, probabilities: FloatArray, known: LabelArray) -> Label:
        if is_labelled(known)[0]:
            return self.decode(known, ())
        return self._likeliest(*probabilities[0].tolist())

    def _likeliest(self, mean: float, deviation: float) -> Label:
        return self.as_suggestion(mean if self.scale.step else rounded(mean, deviation))

    def conclude(self, beliefs: FloatArray, offsets: IntArray) -> tuple[LabelArray, FloatArray]:
        numbers = [self._likeliest(*row) for row in beliefs.tolist()]
        return np.array(numbers, dtype=np.float64), 1 - self.error_probabilities(beliefs)

    def error_probabilities(self, probabilities: FloatArray) -> FloatArray:
        """The probability that the nearest step is not the answer; one if there are no steps."""
        half = (self.scale.step or 0) / 2

        def error(mean: float, deviation: float) -> float:
            if deviation <= CERTAIN or not half:
                return float(deviation > CERTAIN)
            step, below = self.scale.nearest(mean), NormalDist(mean, deviation).cdf
            under = 0.0 if step == self.scale.low else below(step - half)
            return under + (0.0 if step == self.scale.high else 1 - below(step + half))

        return np.array([error(*row) for row in probabilities.tolist()])

    def uncertainties(self, probabilities: FloatArray) -> FloatArray:
        return probabilities[:, 1]

    def alternatives(self, probabilities: FloatArray, most: int) -> list[list[tuple[Name, float]]]:
        """The ends of the 90% interval, each with the probability of a number below it."""
        ends, deviation = self.intervals(probabilities, 0.9)[0].tolist(), probabilities[0, 1]
        low, high = (exact(rounded(end, deviation)) for end in ends)
        return [[(low, 0.05), (high, 0.95)]]

    def label_columns(self, rows: LabelArray) -> LabelArray:
        return rows

    def mislabel_probabilities(
        self, given: LabelArray, probabilities: FloatArray, rate: float
    ) -> FloatArray:
        squares = ((given - probabilities[:, 0]) / probabilities[:, 1]) ** 2
        # Student's t for both, so that far outliers keep their order.
        ratio = ((1 + squares / 4) / (1 + squares / 4 / _OUTLYING**2)) ** 2.5 / _OUTLYING
        return np.asarray(rate * ratio / (rate * ratio + 1 - rate))

    def instead_of(self, given: LabelArray, probabilities: FloatArray, unit: int) -> LabelArray:
        return self.conclude(probabilities, np.array([0, 1]))[0]

    @property
    def columns(self) -> tuple[Name, ...]:
        return "mean", "deviation", "low", "high"

    def figures(self, probabilities: FloatArray) -> FloatArray:
        return np.hstack([probabilities, self.intervals(probabilities, 0.9)])

    def intervals(self, probabilities: FloatArray, level: float) -> FloatArray:
        if not 0 < finite("level", level) < 1:
            raise InputError(f"level is a share between 0 and 1, such as 0.9, not {level}")
        margins = NormalDist().inv_cdf((1 + level) / 2) * probabilities[:, 1:] * [-1, 1]
        return np.asarray(np.clip(probabilities[:, :1] + margins, *self.scale.bounds))

    def marks(
        self,
        truth: LabelArray,
        offsets: IntArray,
        classes: LabelArray,
        decisions: Sequence[LabelArray],
        utility: Utility,
    ) -> Marks:
        """`r2` is the share of the numbers' variance that the predictive means explain."""
        loss, known = self.align(utility), is_labelled(truth)
        numbers = np.where(known, truth, 0.0)
        decided = decisions[0].astype(np.float64)
        spread = (numbers - numbers[known].mean()) ** 2
        columns = {
            "r2": [spread - (numbers - classes) ** 2, spread],
            "utility": [-loss.losses(decided, numbers), np.ones(len(truth))],
        }
        return {name: np.column_stack(pair) * known[:, None] for name, pair in columns.items()}

    def sample_labels(self, probabilities: FloatArray, levels: FloatArray) -> Iterator[LabelArray]:
        from scipy.special import ndtri

        numbers = probabilities[:, 0] + probabilities[:, 1] * ndtri(np.maximum(levels, 1e-12))
        return iter(list(np.clip(numbers, *self.scale.bounds)))

    def perfect_utility(self, truth: LabelArray, utility: Utility) -> float:
        return 0.0

    def costs_of_missing(self, utility: Utility, counts: Mapping[Name, int]) -> dict[Name, float]:
        return {}

    def metric_range(self, metric: str, utility: Utility) -> tuple[float, float]:
        if metric == "r2":
            return -math.inf, 1.0
        return super().metric_range(metric, utility) if utility.decisions else (-math.inf, 0.0)
