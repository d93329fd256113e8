"""`goal="estimate"`: shares and means of the pool, by group, from a probability sample."""

from __future__ import annotations

from dataclasses import dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from labelworth.errors import InputError
from labelworth.goals.base import Goal, StoppingEvidence, StoppingTest

if TYPE_CHECKING:
    from labelworth.arrays import FloatArray
    from labelworth.tasks.base import Task
    from labelworth.text.document import Section


@dataclass(frozen=True)
class EstimateGoal(Goal):
    """Labels are drawn where they narrow the intervals most, until none is wider than `width`.

    The figures are the share of the label `wanted`, or else of each label, or a number's mean.
    """

    wanted: Any = None
    width: float | None = None

    name = "estimate"
    purpose = "to estimate a share or a mean"
    has_utility = False
    draws_audit = False
    draws_sample = True
    strategies = ("evsi", "random")

    def check(self, task: Task, *, sources: bool = False, targets: bool = False) -> None:
        self.wanted_class(task)
        if task.scale is None and self.width is not None and self.width >= 1:
            raise InputError(
                f"a share lies between 0 and 1, so any interval is within a width of "
                f"{self.width:g}; for five points give 0.05"
            )
        super().check(task, sources=sources, targets=targets)

    def check_strategy(self, name: str) -> None:
        if name not in self.strategies:
            raise InputError(
                f"the goal estimate needs a probability sample, which the strategy {name!r} does "
                "not draw; use evsi, or random for equal probabilities"
            )

    def wanted_class(self, task: Task) -> int | None:
        if task.label_type.place(0) is not None:
            raise InputError(
                "the goal estimate takes one answer for each item, and this task has one for each "
                "word. For the share of words with each tag, keep the default goal and run "
                "`labelworth audit PROJECT --width W --measure prevalence:TAG`"
            )
        if self.wanted is None:
            return None
        if task.scale is not None:
            raise InputError("a number has no label to be `wanted`; its mean is estimated")
        try:
            return task.class_of(self.wanted)
        except InputError as error:
            raise InputError(f"wanted: {error}; choose one, or state other labels") from None

    def logged_strategy(self, name: str) -> str:
        return "sample"

    def stopping_test(self, evidence: StoppingEvidence) -> StoppingTest:
        if self.width is None:
            advice = (
                "Go on until `labelworth estimate` is precise enough, or set `width` in "
                "project.toml to be told when."
            )
            return SimpleNamespace(met=False, advice=advice)
        from labelworth.evaluation.survey.summary import width_test

        return width_test(evidence.findings(), self.width, evidence.currency)

    def sample_weights(self, evidence: StoppingEvidence) -> FloatArray:
        if not (weights := evidence.findings().item_weights()).any():
            raise InputError(
                "no item of the sample has a label yet, so there are no weights; label some with "
                "`labelworth annotate` or `labelworth next`"
            )
        return weights

    def report_sections(self, evidence: StoppingEvidence) -> list[Section]:
        from labelworth.evaluation.survey.summary import figures, section

        return [section(figures(evidence.findings()))]
