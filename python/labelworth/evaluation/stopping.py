"""The default stopping rule: stop when the next labels are worth less than they cost.

One label's value is too noisy to act on, so recent and upcoming values are averaged. A classifier's
average is combined with a second estimate, from the shape of learning curves, and bounded by what
its labels have gained so far. Values are also too low until the model has seen a rare class, so the
rule adds a bonus for exploration.
A goal may have its own rule (`Goal.stopping_test`), as a search has in `recall`.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from labelworth.evaluation.scoring import believed_utility
from labelworth.evaluation.value_calibration import ValueCalibration, scaling_of
from labelworth.tasks.base import Label, Task
from labelworth.text.figures import money
from labelworth.utility import Name, Utility

if TYPE_CHECKING:
    from labelworth.models.base import Model
    from labelworth.models.skill import ModelSkill

FEWEST_LABELS = 20
FEWEST_OF_A_CLASS = 3

_WINDOW_SHARE, _SHORTEST_WINDOW = 0.2, 10
_UNLEARNABLE = 0.25
"""Below this learnability, advice to stop says that it is the reason."""


@dataclass
class CurveConstants:
    """Set by trial. `python -m benchmarks.right_by_default.stopping --set` compares others.

    A loss that falls as a power of the n labels falls by that power times loss / n for each.
    """

    power: float = 0.14
    """With two classes."""
    class_power: float = 0.25
    """It rises as this power of the number of classes."""
    weight: float = 0.5
    """Of that estimate, in a geometric mean with the calibrated EVSI."""


CURVES = {"class": CurveConstants()}
"""By the kind of a task's label type, where one was fitted."""


class Priced(Protocol):
    """A label with a raw EVSI and a price: a `Query`, a simulated `Purchase` or a `PricedLabel`."""

    @property
    def value(self) -> float | None: ...

    @property
    def cost(self) -> float: ...


@dataclass(frozen=True)
class PricedLabel:
    """One label of a project."""

    index: int
    value: float | None
    """Its raw EVSI under the current utility and uses, or `None` if EVSI did not choose it."""
    cost: float


@dataclass(frozen=True)
class ModelRecord:
    """What the trained model adds to the log of labels."""

    skill: ModelSkill | None = None
    found: frozenset[Name] = frozenset()
    """The classes that it finds in the pool, as it can by their names without any label."""
    loss: float | None = None
    """What it expects to lose on a decision, if it is a classifier with only exact labels."""
    constant_loss: float | None = None
    """What it then expects the best constant decision to lose."""

    @classmethod
    def of(cls, task: Task, model: Model, utility: Utility) -> ModelRecord:
        """The record of a model, under a utility that is aligned with the task."""
        skill = model.skill()
        if skill is None or task.label_type.kind not in CURVES:
            return cls(skill)
        sample, probabilities = model.sample(), model.sample_probabilities()
        probabilities = probabilities if sample is None else probabilities[sample]
        common = np.flatnonzero((probabilities > 0.5).sum(axis=0) >= FEWEST_OF_A_CLASS)
        found = frozenset(task.labels[at] for at in common)
        if skill.information < 1:
            return cls(skill, found)
        shares = probabilities.mean(axis=0)
        best = sum(weight * shares @ use.matrix.max(axis=1) for weight, use in utility.end_uses)
        loss, constant = (
            max(float(best) - believed_utility(each, utility), 0.0)
            for each in (probabilities, shares[None])
        )
        return cls(skill, found, loss, constant)


@dataclass(frozen=True)
class StoppingContext:
    """The utility and uses that give labels their value, and the budget that is `left`."""

    utility: Utility
    uses: float
    left: float = math.inf
    currency: str = ""
    for_model: bool = True
    record: ModelRecord = ModelRecord()


@dataclass(frozen=True)
class Advice:
    """Whether to stop, with the calibrated value and the price of a typical next label."""

    stop: bool
    value: float
    cost: float
    reason: str


def advise(
    task: Task,
    context: StoppingContext,
    history: Sequence[Priced],
    upcoming: Sequence[Priced],
    answers: Iterable[Label],
) -> Advice | None:
    """Apply the stopping rule.

    Args:
        task: The learner's task.
        context: The utility, the uses, the remaining budget and the model's record.
        history: The labels that were bought, oldest first. The latest fifth of them count.
        upcoming: The next few queries, which are averaged with those.
        answers: Every label that the model holds, bought or not.

    Returns:
        The advice, or `None` if EVSI has valued none of those labels.
    """
    labels = list(answers)
    counts = Counter(name for label in labels for name in task.label_type.names(label))
    units = sum(task.label_type.paid_words(label, 1) for label in labels)
    window = max(_SHORTEST_WINDOW, int(_WINDOW_SHARE * len(history)))
    recent = [label for label in (*history[-window:], *upcoming) if label.value is not None]
    if not recent:
        return None
    record = context.record
    calibration = ValueCalibration(scaling_of(task, context.for_model), units, record.skill)
    value = calibration.scaled(sum(label.value or 0 for label in recent) / len(recent))
    learnable, most = calibration.learnability, math.inf
    if record.loss is not None and labels:
        curve = CURVES[task.label_type.kind]
        power = curve.power * (len(task.labels) / 2) ** curve.class_power
        by_curve = context.uses * power * record.loss / len(labels)
        value = value ** (1 - curve.weight) * by_curve**curve.weight
        if (constant := record.constant_loss) is not None:
            # Gains diminish. One label's share of the loss is added, since a curve may start flat.
            gained = max(constant - record.loss, 0.0) + constant / len(labels)
            most = context.uses * gained / len(labels)
    value = min(value * learnable, most)
    cost = sum(label.cost for label in recent) / len(recent)
    worth, price = (money(sum_, context.currency) for sum_ in (value, cost))
    comparison = f"the next labels are worth about {worth} each and cost {price}"

    def keep_going(reason: str) -> Advice:
        if cost > 0 and context.left < math.inf:
            reason += f"; the budget covers about {max(int(context.left / cost + 1e-9), 1):,} more"
        return Advice(False, value, cost, reason)

    answered = max(len(labels), len(history))
    if len(labels) < FEWEST_LABELS and (answered < FEWEST_LABELS or value < cost):
        return keep_going(f"what a label is worth is not known before {FEWEST_LABELS} labels")
    if value >= cost:
        return keep_going(comparison)
    risks = task.costs_of_missing(context.utility, counts)
    if len(risks) > 1 and sorted(counts[name] for name in risks)[-2] < FEWEST_OF_A_CLASS:
        return keep_going(
            "almost all labels are of one class, so the model cannot yet tell what it misses"
        )
    # Each answer is one more opportunity to see a class; a sentence is one for each word.
    scale = learnable * context.uses * units / len(labels)
    # Of a class that the model finds already, only what it costs beyond any other is at risk.
    cheapest = min(filter(None, risks.values()), default=0.0)
    risks = {
        name: max(risk - cheapest, 0.0) if name in record.found else risk
        for name, risk in risks.items()
    }
    bonuses = {
        name: scale * risk * _exploration_bonus(counts[name], units) for name, risk in risks.items()
    }
    # Where many classes have few labels, the model knows that it is unsure, and EVSI counts them.
    if value + max(bonuses.values(), default=0.0) >= cost:
        return keep_going(_rare_class_reason(max(bonuses, key=bonuses.__getitem__), counts))
    if learnable < _UNLEARNABLE:
        comparison += ", since the model predicts its labels hardly better than a constant does"
    return Advice(True, value, cost, comparison)


def _exploration_bonus(seen: int, units: int) -> float:
    """The share of all decisions that one more answer is expected to fix, for a rare class.

    With a flat prior, the class's share s follows a Beta distribution. The answer is of it with
    probability s, and is then taken to fix a quarter of those s, or less if some were seen before.
    """
    if seen >= FEWEST_OF_A_CLASS:
        return 0.0
    return (seen + 1) * (seen + 2) / ((units + 2) * (units + 3)) / (2 * (seen + 1)) ** 2


def _rare_class_reason(name: Name, counts: Counter[Name]) -> str:
    times = ("has not been seen", "has been seen only once", "has been seen only twice")
    return f"{name!r} {times[counts[name]]}, and missing it costs enough to keep looking"
