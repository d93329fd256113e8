"""For each kind of answer: the network's outputs, their loss, and their calibration.

Labels are encoded as in `tasks.base`, and arranged as (parts, units of a part).
"""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import softmax

from labelworth.arrays import FloatArray
from labelworth.models.calibration import fit_temperature
from labelworth.models.top_label import fit_top_label
from labelworth.tasks.base import LabelArray, Task, is_labelled
from labelworth.tasks.regression import CERTAIN

TEMPERATURE_SD = 0.2
"""The prior's deviation in log temperature.

`python -m benchmarks.fine_tuning_calibration --first-seed 100 --sds 0.1 0.2 0.3` compares others.
"""


class Calibration(NamedTuple):
    """What is fitted on held-out labels."""

    temperature: float = 1.0
    """The outputs are divided by it."""
    deviation: float = 0.0
    """For numbers, the standard deviation of the errors."""


def _temperature_for(logits: FloatArray, confidence: float, least: float) -> float:
    """The temperature, of at least `least`, that brings a row down to that confidence."""
    temperatures = least * np.geomspace(100, 1, 200)
    confidences = softmax(logits / temperatures[:, None], axis=1).max(axis=1)
    return float(np.interp(confidence, confidences, temperatures))


class ClassHead:
    """A softmax over the classes, calibrated by temperature scaling (Guo et al., 2017)."""

    problem_type: ClassVar[str] = "single_label_classification"

    def __init__(self, task: Task) -> None:
        self.names = [str(name) for name in task.labels] or ["value"]
        """Of the outputs."""
        self._background = task.background

    def scaling(self, labels: LabelArray) -> tuple[float, float]:
        """The centre and the spread by which labels are standardised for training."""
        return 0.0, 1.0

    def prior(self, labels: LabelArray) -> FloatArray:
        """The outputs to start from: those that predict how common each label is."""
        counts = 1.0 + np.bincount(labels[is_labelled(labels)], minlength=len(self.names))
        return np.asarray(np.log(counts / counts.mean()))

    def losses(self, outputs: Any, labels: Any) -> Any:
        """A tensor with the shape of `labels`."""
        return -outputs.log_softmax(dim=1).gather(1, labels.long())

    def _logits(self, outputs: FloatArray) -> FloatArray:
        return outputs

    def predictive(self, outputs: FloatArray, calibration: Calibration) -> FloatArray:
        """Shape (units, classes)."""
        return np.asarray(softmax(self._logits(outputs) / calibration.temperature, axis=1))

    def calibrate(
        self, outputs: FloatArray, labels: LabelArray, pool: FloatArray, errors: float = 0.0
    ) -> Calibration:
        """The most probable temperature, under a prior that `top_label` centres.

        A few held-out labels may all be right by chance. So the prior is the temperature at which
        the surest item gets the confidence that a built-in model would be allowed. That model's
        heavier tail is not used itself, since only a temperature can be part of the weights.

        Args:
            outputs: Those of the held-out items.
            labels: Their labels.
            pool: The outputs for a sample of the pool.
            errors: The share of wrong labels, if they are noisy answers. The network may have
                learned half of those, so its surest prediction allows for that many.
        """
        known = is_labelled(labels.ravel())
        logits, classes = self._logits(outputs)[known], labels.ravel()[known]
        plain, sample = fit_temperature(logits, classes), self._logits(pool)
        on_pool, held_out = softmax(sample / plain, axis=1), softmax(logits / plain, axis=1)
        surest = on_pool.max(axis=1).argmax()
        tail = fit_top_label(on_pool, held_out, classes, directional=True, assume_learned=True)
        prior = _temperature_for(sample[surest], tail.apply(on_pool[[surest]]).max(), plain)
        temperature = fit_temperature(logits, classes, prior, TEMPERATURE_SD)
        if errors and len(own := sample[sample.argmax(axis=1) != self._background]):
            surest = softmax(own / temperature, axis=1).max(axis=1).argmax()
            temperature = _temperature_for(own[surest], 1 - errors / 2, temperature)
        return Calibration(temperature)


class MultiLabelHead(ClassHead):
    """A sigmoid for each label, with one temperature for all."""

    problem_type = "multi_label_classification"

    def prior(self, labels: LabelArray) -> FloatArray:
        return np.asarray(np.log(((labels == 1).sum(axis=0) + 1) / ((labels == 0).sum(axis=0) + 1)))

    def losses(self, outputs: Any, labels: Any) -> Any:
        from torch.nn.functional import binary_cross_entropy_with_logits

        return binary_cross_entropy_with_logits(outputs, labels, reduction="none")

    def _logits(self, outputs: FloatArray) -> FloatArray:
        return np.column_stack([np.zeros(outputs.size), outputs.ravel()])


class RegressionHead(ClassHead):
    """A mean, trained by squared error, and one standard deviation for all items."""

    problem_type = "regression"

    def scaling(self, labels: LabelArray) -> tuple[float, float]:
        return float(np.nanmean(labels)), float(np.nanstd(labels)) or 1.0

    def prior(self, labels: LabelArray) -> FloatArray:
        return np.zeros(1)

    def losses(self, outputs: Any, labels: Any) -> Any:
        return (outputs - labels) ** 2 / 2

    def predictive(self, outputs: FloatArray, calibration: Calibration) -> FloatArray:
        return np.column_stack([outputs, np.full(len(outputs), calibration.deviation)])

    def calibrate(
        self, outputs: FloatArray, labels: LabelArray, pool: FloatArray, errors: float = 0.0
    ) -> Calibration:
        deviation = float(np.sqrt(np.nanmean((outputs - labels) ** 2)))
        return Calibration(deviation=max(deviation, CERTAIN))


HEADS: dict[str, type[ClassHead]] = {
    "one": ClassHead,
    "several": MultiLabelHead,
    "number": RegressionHead,
}
"""By the value of `answer`."""
