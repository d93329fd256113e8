"""`goal="find"`: screening for a rare class (active search, technology-assisted review)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from labelworth.errors import InputError
from labelworth.goals.base import Goal, StoppingEvidence, StoppingTest
from labelworth.text.document import Section

if TYPE_CHECKING:
    from labelworth.models.base import Model
    from labelworth.strategies.base import Strategy
    from labelworth.tasks.base import Task


@dataclass(frozen=True)
class FindGoal(Goal):
    """Items of the class `wanted` are read first, until a test shows that `recall` is reached."""

    wanted: Any = None
    recall: float = 0.95

    name = "find"
    purpose = "to find the items of one class"
    has_utility = False
    takes_sources = False
    takes_second_encoder = False
    draws_audit = False
    strategies = ("evsi", "random")  # The recall test needs an order no worse than random.
    tests_recall = True

    def check(self, task: Task, *, sources: bool = False, targets: bool = False) -> None:
        self.wanted_class(task)
        super().check(task, sources=sources, targets=targets)

    def wanted_class(self, task: Task) -> int:
        if task.label_type.kind != "class":
            raise InputError("the goal find is for texts and tables with one class for each item")
        if self.wanted is None:
            raise InputError(
                f"the goal find needs `wanted`: the class to find, such as {task.labels[-1]!r}"
            )
        try:
            return task.class_of(self.wanted)
        except InputError as error:
            raise InputError(f"wanted: {error}; choose one, or state other labels") from None

    def model_config(self, model: Any, task: Task) -> Any:
        from labelworth.models import config_for
        from labelworth.models.custom import Own
        from labelworth.models.gp.config import Gaussian, GaussianSearch

        config, wanted = config_for(model, task), self.wanted_class(task)
        if isinstance(config, Own):
            return replace(config, _default=GaussianSearch(wanted=wanted))
        return (
            GaussianSearch(config.noise, config.basis, wanted)
            if type(config) is Gaussian
            else config
        )

    def default_strategy(self, task: Task, model: Model) -> Strategy:
        from labelworth.strategies.finding import Find

        return Find(self.wanted_class(task), model.explores, model.described)

    def logged_strategy(self, name: str) -> str:
        return "find" if name == "evsi" else name

    def stopping_test(self, evidence: StoppingEvidence) -> StoppingTest:
        from labelworth.evaluation.recall import recall_test

        return recall_test(evidence.search_counts(), self.recall)

    def report_sections(self, evidence: StoppingEvidence) -> list[Section]:
        from labelworth.evaluation.prisma import prisma_sections
        from labelworth.evaluation.recall import recall_test

        test = recall_test(evidence.search_counts(), self.recall)
        if (review := evidence.review_counts()) is not None:
            return prisma_sections(review, test)
        figures = [
            ("Screened", f"{test.read:,} of {test.read + test.unread:,}"),
            (f"Found ({self.wanted})", f"{test.found:,}"),
            ("Screened since the last find", f"{test.run:,}"),
        ]
        shown = "shows" if test.met else "does not yet show"
        summary = (
            f"The search has found {test.found:,} of the class “{self.wanted}”, and a statistical "
            f"test {shown} that these are at least {100 * self.recall:g}% of all that there are."
        )
        return [Section("Search", [test.report], figures, summary=summary)]
