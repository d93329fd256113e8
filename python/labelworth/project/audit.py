"""A project's audit: a probability sample of its items, on which quality is measured."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import astuple, replace
from typing import TYPE_CHECKING

import numpy as np

from labelworth.arrays import FloatArray
from labelworth.errors import BudgetError, InputError
from labelworth.evaluation.audit import Audit, check_count
from labelworth.evaluation.estimator import Estimate, Estimator
from labelworth.evaluation.quality import pool_probabilities, quality_on_audit
from labelworth.evaluation.sampling import NEVER, Draw, Sample, draw, draw_weights
from labelworth.pay import FREE
from labelworth.project.annotator_names import ANONYMOUS
from labelworth.project.assignments import Assigner
from labelworth.project.config import ProjectConfig, Service
from labelworth.project.ledger import Answer, Ledger
from labelworth.project.store.audits import StoredDraw
from labelworth.tasks.label_types import Label
from labelworth.text.figures import money

if TYPE_CHECKING:
    from labelworth.evaluation.metric_terms import Measure
    from labelworth.learner import Learner
    from labelworth.learner.results import ErrorsLeft


class AuditSampler(Service):
    """Draws items for the audit with known probabilities, and reads them back as a sample."""

    def share(self, learner: Learner) -> float:
        """The share of the work that is drawn for the audit without the owner's asking."""
        settings, goal = self.settings, self.settings.goal_type
        if not goal.draws_audit:
            return 0.0
        # A test file measures a model, but says nothing of the pool's own labels.
        if learner.model.compares or (settings.test_file and not goal.delivers_labels):
            return 0.0
        audits = self.store.audits
        return goal.audit_share(settings.audit, len(audits) - len(audits.draws(only_open=True)))

    def open_draws(self, skipped: Collection[int]) -> list[StoredDraw]:
        """The unanswered draws that nobody has leased: bought ones first, then the oldest."""
        taken = Assigner(self.config).leased().union(skipped)
        waiting = (
            each for each in self.store.audits.draws(only_open=True) if each.item not in taken
        )
        return sorted(waiting, key=lambda each: not each.bought)

    def top_up(
        self, learner: Learner, count: int, skipped: Collection[int], bought: bool = False
    ) -> list[StoredDraw]:
        """`open_draws`, after drawing as many as are lacking from `count`, if the pool has them.

        Draws favour the doubtful items, but not those for the errors left: queries take the
        doubtful items, so such draws would say little of the rest.
        """
        store, uniform = self.store, self.settings.goal_type.delivers_labels and not bought
        while len(waiting := self.open_draws(skipped)) < count:
            probabilities = None if uniform else _available_probabilities(learner)
            offsets = learner.unit_offsets
            with store.writing(durable=False):
                frame = np.ones(len(self.items), dtype=np.bool_)
                frame[list(store.copies.with_copies(store.audits.out_of_frame()))] = False
                # Items added during training would have zero probability, so the draw waits.
                if len(frame) != len(learner) or not frame.any():
                    break
                weights = 1.0 * np.diff(offsets) * frame
                if probabilities is not None:
                    weights = draw_weights(learner.task, probabilities, offsets, frame)
                rng = np.random.default_rng([learner.seed, 3, len(store.audits)])
                after = store.audits.latest_event()
                fresh = draw(
                    weights, np.diff(offsets), count - len(waiting), rng, learner.originals
                )
                store.audits.add([StoredDraw(**vars(each), after=after) for each in fresh])
        return waiting

    def due_in_batch(self, learner: Learner, size: int) -> int:
        """How many audit items a batch of that size needs. A shortfall is made up gradually."""
        share, audits = self.share(learner), self.store.audits
        waiting = {each.item for each in self.open_draws(())}
        out = sum(not each.bought and each.item not in waiting for each in audits.draws())
        owed = int(share * (audits.count_worked() + size) + 1e-9) - out
        return max(min(owed, math.ceil(2 * share * size), size), 0)

    def sample(self, learner: Learner) -> Sample:
        """The draws that were answered or passed over. Those that merely wait are left out."""
        audits, size = self.store.audits, len(learner)
        with self.store.reading():
            completed = {item: event for item, event in audits.completed().items() if item < size}
            passed, stored, asked = audits.passed_over(), audits.draws(), audits.asked()
        since, originals = np.full(size, NEVER), learner.originals
        np.minimum.at(since, originals[list(completed)], np.fromiter(completed.values(), int))
        since = since[originals]
        counted, overtaking = [], False
        for each in (each for each in stored if each.pool <= size):
            if since[each.item] == NEVER and each.item not in passed:
                overtaking = True
            # A strategy may reach a drawn item before its turn, and would do so only for hard ones.
            elif not overtaking or each.item in asked or each.item in passed:
                counted.append(each)
        moments = [each.after for each in counted]
        labelled_after = np.where(since == NEVER, NEVER, np.searchsorted(moments, since))
        return Sample([Draw(*astuple(each)[:4]) for each in counted], labelled_after, originals)

    def item_weights(self, learner: Learner) -> FloatArray:
        """How many items each labelled one stands for; all zero while no draw is answered."""
        sample, labelled = self.sample(learner), np.zeros(len(learner), dtype=np.bool_)
        whole = (x for x in self.items.entries(True) if self.task.label_type.is_complete(x.label))
        labelled[[entry.index for entry in whole]] = True
        if labelled.all():
            return np.ones(len(learner))
        answered, design = labelled[sample.items], sample.design_weights
        if not design[answered].any():
            return np.zeros(len(learner))
        # The answered draws also stand for the items of the skipped ones.
        weights = sample.weights * labelled
        weights[sample.items] += (
            answered * design * design[~answered].sum() / design[answered].sum()
        )
        return np.asarray(weights)


class AuditDraws(Service):
    """The audit as a learner's `RandomDraws`.

    Only a learner that a program drives `makes` draws. Batches and the annotator mix in their own.
    """

    def __init__(
        self, config: ProjectConfig, learner: Learner, annotator: str | None, makes: bool
    ) -> None:
        super().__init__(config)
        self._learner, self._annotator, self._makes = learner, annotator, makes
        self._sampler = AuditSampler(config)

    def sample(self) -> Sample:
        return self._sampler.sample(self._learner)

    def share(self) -> float:
        return self._sampler.share(self._learner) if self._makes else 0.0

    def drawn(self) -> list[int]:
        return [each.item for each in self.store.audits.draws() if each.item < len(self._learner)]

    def next(self, unavailable: Collection[int]) -> int | None:
        skipped = Assigner(self.config).skipped(self._annotator or ANONYMOUS).union(unavailable)
        waiting = self._sampler.top_up(self._learner, 1, skipped)
        return next((each.item for each in waiting if each.item < len(self._learner)), None)


def _available_probabilities(learner: Learner) -> FloatArray:
    """For drawing, an item outside a large pool's sample is as uncertain as the sample's mean."""
    model = learner.model
    if (sample := model.sample()) is None:
        return pool_probabilities(learner)[0]
    known = model.sample_probabilities()[sample]
    error_probabilities = learner.task.uncertainties(known)
    probabilities = np.tile(
        known[np.abs(error_probabilities - error_probabilities.mean()).argmin()],
        (len(model.sample_probabilities()), 1),
    )
    probabilities[sample] = known
    return probabilities[-learner.unit_offsets[-1] :]


class ProjectAudit(Service, Audit):
    """A project's own audit, which every route adds to. Its answers are saved as labels.

    Its figures are for the model as it is at each call, on further items like the pool's.
    """

    def __init__(
        self, config: ProjectConfig, annotator: str | None, learner: Callable[[], Learner]
    ) -> None:
        super().__init__(config)
        self._annotator, self._learner = annotator, learner
        self._ledger, self._sampler = Ledger(config), AuditSampler(config)
        self._given: set[int] = set()
        self._label_version = self.label_history.version
        self._measured: tuple[object, Estimator] | None = None

    def draw(self, count: int) -> list[int]:
        """They are also the next items that the annotator and batches hand out."""
        count = check_count(count)
        skipped = self._given | Assigner(self.config).skipped(self._annotator or ANONYMOUS)
        drawn = self._sampler.top_up(self._learner(), count, skipped, bought=True)
        items = [each.item for each in drawn[:count]]
        with self.store.writing():
            self.store.audits.buy(items)
        self._given.update(items)
        return items

    def buy(self, count: int) -> int:
        """`draw` that many items if the budget covers them, and return how many there were."""
        if count and not self._ledger.covers(cost := max(count, 0) * self.price_of_one()):
            price, free = (money(x, self.settings.currency) for x in (cost, self._ledger.free()))
            raise BudgetError(
                f"{count:,} more answers should cost {price}, and the budget has {free} free; "
                "raise `budget` in project.toml, or ask for less. Nothing was drawn"
            )
        return len(self.draw(count)) if count else 0

    def count_assigned(self) -> int:
        """How many drawn items are with annotators, whose answers are still to come."""
        audits = self.store.audits
        unanswered = {each.item for each in audits.draws(only_open=True)} - audits.passed_over()
        return len(unanswered - {each.item for each in self._sampler.open_draws(())})

    def record(self, index: int, label: Label) -> None:
        name = self._annotator
        pay = FREE if name is None else None
        index = self._drawn(index)
        with self.store.writing():
            self.config.reload()
            record = self.items.entry(index).record
            label = self.config.translate_answer(record, label, self._label_version)
            if None in self.task.label_type.parts(self.config.check_label(record, label)):
                raise InputError("an audit needs the whole of an item's label; or skip the item")
            self._ledger.record(
                Answer(index, name or ANONYMOUS, label, "python", pay=pay, purpose="audit")
            )

    def skip(self, index: int) -> None:
        name = self._ledger.person(self._annotator or ANONYMOUS, enrol=True)
        event = self._ledger.event(
            "skip", self._drawn(index), name, FREE, route="python", purpose="audit"
        )
        self.log.append(event)

    def estimator(self) -> Estimator:
        learner = self._learner()
        state = (len(self.items), self.store.audits.latest_event(), self.settings)
        if self._measured is None or self._measured[0] != state:
            self._measured = state, quality_on_audit(learner, self._sampler.sample(learner))
        return self._measured[1]

    def estimate(self, measure: Measure = "accuracy", *, anytime: bool = False) -> Estimate:
        found = super().estimate(measure, anytime=anytime)
        if measure == "errors" and self.settings.goal_type.delivers_labels:
            left = self.errors_left()
            return replace(found, value=left.expected, low=left.low, high=left.high)
        return found

    def errors_left(self) -> ErrorsLeft:
        """The errors in the final labels, as `status` gives them."""
        return self._learner().errors_left()

    def price_of_one(self) -> float:
        learner = self._learner()
        return self.estimator().price_of_draw(learner.pay, learner.item_words)

    def _drawn(self, index: int) -> int:
        index = self._learner().check_index(index)
        if all(each.item != index for each in self.store.audits.draws()):
            raise InputError(f"item {index} was not drawn; an audit counts only what `draw` gives")
        return index
