"""The interface of a goal: what is valued, what is allowed, what is used, and when to stop."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from labelworth.errors import InputError

if TYPE_CHECKING:
    from labelworth.arrays import FloatArray
    from labelworth.evaluation.prisma import ReviewCounts
    from labelworth.evaluation.recall import SearchCounts
    from labelworth.evaluation.survey.findings import Findings
    from labelworth.models.base import Model
    from labelworth.strategies.base import Strategy
    from labelworth.tasks.base import Task
    from labelworth.text.document import Section


class StoppingEvidence(Protocol):
    """What a goal can ask of a project. Each answer is computed only on request."""

    def label_counts(self) -> Mapping[Any, int]:
        """How many items have each label."""

    def search_counts(self) -> SearchCounts:
        """The counts that the recall test needs."""

    def review_counts(self) -> ReviewCounts | None:
        """PRISMA's counts, if the search is a literature review."""

    def findings(self) -> Findings:
        """What the sample shows, under a goal that `draws_sample`."""

    def audit_weights(self) -> FloatArray:
        """How many items each labelled one stands for in the audit."""

    @property
    def currency(self) -> str:
        """The sign beside amounts."""


class StoppingTest(Protocol):
    """The outcome of a goal's own stopping rule."""

    @property
    def met(self) -> bool:
        """Whether the goal is reached."""

    @property
    def advice(self) -> str:
        """One sentence for `status`, which starts with "Stop" or "Go on"."""


@dataclass(frozen=True)
class Goal:
    """What labels are bought for. The dataclass fields of a subclass are the goal's options.

    Other code reads these attributes and calls these methods, and never tests a goal's name.
    """

    name: ClassVar[str]
    purpose: ClassVar[str]
    """Completes "the goal is ...", in messages and in `--help`."""

    # What is valued.
    delivers_model: ClassVar[bool] = False
    """Whether the product is a model for future items. Only then are values calibrated by the
    fitted scalings, a large pool subsampled, and a forecast possible."""
    delivers_labels: ClassVar[bool] = False
    """Whether the product is the pool's own labels. An answer then counts for its own item too,
    and `status` reports the label errors that are left."""
    has_utility: ClassVar[bool] = True
    """Whether the value of a label is in the utility's units, and so can be set against a price."""

    # What is allowed.
    takes_sources: ClassVar[bool] = True
    takes_targets: ClassVar[bool] = False
    """Whether target items other than the pool, or candidate models to compare, may be given."""
    takes_second_encoder: ClassVar[bool] = True
    """Whether its default model lets the labels weigh a second encoder."""
    draws_audit: ClassVar[bool] = True
    """Whether a project mixes a random audit sample into the work."""
    draws_sample: ClassVar[bool] = False
    """Whether the queries are a probability sample for `Learner.estimate`. They then go out in
    their order and without suggestions, and no other items are mixed in."""
    strategies: ClassVar[tuple[str, ...] | None] = None
    """The only strategies under which its stopping rule is valid, or `None` for any."""

    # When to stop.
    tests_recall: ClassVar[bool] = False
    """Whether the order of the queries is recorded for `Learner.recall_test`. A simulation is then
    scored by its recall."""

    @classmethod
    def options(cls) -> tuple[str, ...]:
        """The names of its options, which are also those of the project's settings."""
        return tuple(field.name for field in fields(cls))

    def check(self, task: Task, *, sources: bool = False, targets: bool = False) -> None:
        """Refuse a task, sources or targets that this goal cannot work with."""
        if targets and not self.takes_targets:
            raise self._refusal("targets or candidates")
        if sources and not self.takes_sources:
            raise self._refusal("sources")

    def _refusal(self, what: str) -> InputError:
        return InputError(
            f"the goal {self.name} is {self.purpose}, so it takes no {what}; remove them"
        )

    def check_strategy(self, name: str) -> None:
        """Refuse a strategy under which the stopping rule would be invalid."""
        if self.strategies is not None and name not in self.strategies:
            raise InputError(
                f"the order of the strategy {name!r} proves nothing about when the goal "
                f"{self.name} is reached; use {' or '.join(self.strategies)}"
            )

    def audit_share(self, usual: float, answered: int) -> float:
        """The share of exact labels to draw at random, once that many draws are answered."""
        return usual

    def wanted_class(self, task: Task) -> int | None:
        """The position in the task's labels of the class that the goal is about, if any."""
        return None

    def model_config(self, model: Any, task: Task) -> Any:
        """The learner's `model` argument, adapted to this goal."""
        return model

    def default_strategy(self, task: Task, model: Model) -> Strategy | None:
        """What `strategy="evsi"` means under this goal, or `None` for the model's own EVSI."""
        return None

    def logged_strategy(self, name: str) -> str:
        """The name under which a project's log records the choices of that strategy."""
        return name

    def stopping_test(self, evidence: StoppingEvidence) -> StoppingTest | None:
        """The goal's own stopping rule, or `None` to stop when labels cost more than they gain.

        That default rule is `labelworth.evaluation.stopping.advise`.
        """
        return None

    def sample_weights(self, evidence: StoppingEvidence) -> FloatArray:
        """How many items each labelled one stands for, in `export --weights`."""
        if not (weights := evidence.audit_weights()).any():
            raise InputError(
                "no item of a random sample has a label yet, so there are no weights; label some "
                "after `labelworth audit PROJECT --draw 100`"
            )
        return weights

    def report_sections(self, evidence: StoppingEvidence) -> list[Section]:
        """What the goal adds to `labelworth report` and the dashboard, ahead of the usual parts."""
        return []
