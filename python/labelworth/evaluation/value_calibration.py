"""Value calibration: from a label's raw EVSI to the gain that it really brings.

Raw EVSI is too high in two ways. Several labels of a batch may each count the same errors, so that
together they exceed the expected value of perfect information (EVPI). And the item that looks best
is partly the one that the model overrates most (the winner's curse), which matters more as the true
differences shrink.

So a value is scaled by powers of the numbers of labels and of classes, and then takes its share of
the EVPI that the labels ranked before it have left. `python -m benchmarks.fit_planning` fits those.

EVSI also assumes that the labels can be learned at all. The learner's own record checks that: its
values are multiplied by `ModelSkill.learnability`, which falls as labels fail to bring a gain.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from labelworth.models.skill import ModelSkill
from labelworth.tasks.base import Task


class Scaling(NamedTuple):
    """Gain over raw value: `first` with no labels, falling as a power of the units labelled."""

    first: float
    fall: float
    most: float
    """The greatest rate at which one answer uses up the EVPI."""
    start: float
    """The number of labelled units at which the power law sets in."""
    class_power: float = 0.0
    """`first` is for two classes, and rises as this power of their number."""

    def for_classes(self, count: int) -> Scaling:
        """The scaling for a task with that many classes."""
        return self._replace(first=self.first * (max(count, 2) / 2) ** self.class_power)

    def at(self, labelled: Any) -> Any:
        """The factor with that many items or words labelled."""
        return self.first * (1 + labelled / self.start) ** -self.fall

    def rate(self, share: Any, labelled: Any) -> Any:
        """The log of the factor by which the EVPI shrinks, given the raw EVSI over the EVPI."""
        scaled = self.at(labelled) * share
        return scaled / (1 + scaled / self.most)


SCALINGS = {
    "class": Scaling(1.3, 0.312, 1.16, 5, 0.25),
    "tags": Scaling(1.47, 0.189, 0.374, 100),
    "spans": Scaling(0.527, 0.0502, 0.637, 100),
}
"""By the kind of a task's label type."""
_UNSCALED = Scaling(1.0, 0.0, math.inf, 1)


def scaling_of(task: Task, for_model: bool) -> Scaling:
    """The scaling, if one was fitted. A label's value for its own item needs none."""
    scaling = SCALINGS.get(task.label_type.kind, _UNSCALED) if for_model else _UNSCALED
    return scaling.for_classes(len(task.labels))


class ValueCalibration:
    """The calibrated values of one ranking, in its order. Their sum stays within the EVPI.

    Args:
        scaling: The task's.
        labelled: How many units have an exact label.
        skill: The model's record, which also counts noisy answers.
    """

    def __init__(self, scaling: Scaling, labelled: int, skill: ModelSkill | None) -> None:
        self._scaling, self._remaining = scaling, 1.0
        self._labelled = labelled if skill is None else max(labelled, skill.labels)
        self.learnability = 1.0 if skill is None else skill.learnability

    def scaled(self, value: float) -> float:
        """A raw value that is small beside the EVPI, calibrated as if labels can be learned."""
        return float(self._scaling.at(self._labelled) * value)

    def next(self, value: float, evpi: float) -> float:
        """The calibrated value of the next label in the ranking, given its raw EVSI."""
        if not evpi:
            return 0.0
        share = -self._remaining * math.expm1(-self._scaling.rate(value / evpi, self._labelled))
        self._remaining -= share
        return share * evpi * self.learnability
