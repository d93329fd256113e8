"""What evaluation needs of a `Learner`. It is declared here because the learner imports us."""

from __future__ import annotations

from typing import Any, Protocol

from labelworth.arrays import FloatArray, IntArray
from labelworth.pay import Pay
from labelworth.tasks.base import Label, Task
from labelworth.utility import Utility


class Evaluable(Protocol):
    """A learner that can predict, and of which a copy can be retrained on other labels."""

    @property
    def task(self) -> Task: ...

    @property
    def training_labels(self) -> dict[int, Label]: ...

    @property
    def copied_labels(self) -> dict[int, Label]: ...

    @property
    def originals(self) -> IntArray: ...

    @property
    def unit_offsets(self) -> IntArray: ...

    @property
    def seed(self) -> int: ...

    @property
    def utility(self) -> Utility: ...

    @property
    def pay(self) -> Pay: ...

    def __len__(self) -> int: ...

    def teach(self, index: int, label: Label) -> None: ...

    def withhold(self, index: int) -> None: ...

    def near_copies(self) -> IntArray: ...

    def leave_groups_out(self, groups: IntArray) -> FloatArray | None: ...

    def probabilities(self, index: int) -> FloatArray: ...

    def predict_proba(self, items: Any = None) -> Any: ...
