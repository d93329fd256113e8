"""The ledger: pay rates, the budget, and the one route by which an answer reaches the log."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from typing import Any, Literal, NamedTuple

from labelworth.errors import BudgetError, ConflictError, InputError
from labelworth.formats.records import Record
from labelworth.pay import FREE, Pay, PerHour, Work
from labelworth.project.annotator_names import check_annotator
from labelworth.project.config import Service
from labelworth.project.recall import note_wanted
from labelworth.project.store import Event, State
from labelworth.project.store.batches import Batch
from labelworth.project.store.events import (
    OPINION,
    ImportedRow,
    Kind,
    Route,
    imported_rows,
    work_of,
)
from labelworth.project.store.leases import batch_holder
from labelworth.project.time_model import time_model_of
from labelworth.tasks.label_types import Label


@dataclass(frozen=True)
class Answer:
    """What one person or machine said of one item, by whichever route it comes."""

    item: int
    annotator: str
    label: Any
    route: Route
    review: bool = False
    """Whether it settles the item, overruling all answers."""
    id: str | None = None
    """A second answer with the same id changes nothing."""
    holder: str | None = None
    """Whose lease pays for it, and ends with it."""
    pay: Pay | None = None
    """The rate that was shown. Without one, that of the batch, or else the present one."""
    batch: Batch | None = None
    """An imported answer replaces the same person's earlier rows in its batch."""
    milliseconds: int | None = None
    """Active time not yet in the log; for an imported row, all the time that the row took."""
    took: float | None = None
    """Seconds for the whole item, from which the time model learns."""
    purpose: str = ""
    suggestion: Any = None
    value: float | None = None
    """The EVSI for one use."""
    price: float | None = None
    """The price that was shown."""
    note: str = ""
    source: str | None = None
    """Left out, it is the person's own; but what is taught from Python is exact."""
    confidence: float | None = None
    cause: int | None = None
    """The event of the page that it is a part of."""
    tokens_in: int = 0
    tokens_out: int = 0
    """With `tokens_in`, what a call used beyond the estimate that `charge` logged for it."""


class FirstAnswer(NamedTuple):
    """A checked noisy answer from someone's own file, on an item that is otherwise new to them."""

    item: int
    record: Record
    annotator: str
    label: Label
    confidence: float | None
    milliseconds: int
    took: float | None


@dataclass(frozen=True)
class Receipt:
    """The outcome of recording an answer."""

    outcome: Literal["new", "corrected", "repeated"]
    event: Event
    unpaid: bool = False
    """It came after its lease had ended and the money had gone, so it was saved at a rate of 0."""


def _exact(price: float) -> Fraction:
    """A price as the decimal that it stands for, so that ten times 0.1 is no more than 1."""
    return Fraction(f"{price:.12g}")


class Ledger(Service):
    """Prices work, reserves budget for it, and records it."""

    def pay_of(self, annotator: str | None) -> Pay:
        """That person's pay; if hourly, with a time model fitted to their own times."""
        pay = self.settings.pay_of(annotator)
        if isinstance(pay, PerHour):
            return PerHour(pay.rate, time_model_of(self.log, annotator, self.task.default_time))
        return pay

    def person(self, name: str, enrol: bool = False) -> str:
        """The spelling of a name that the project knows. With `enrol`, a new one becomes known."""
        name, people = check_annotator(name), self.store.people
        return people.find(name) or (people.enrol(name) if enrol else name)

    def enrol_annotator(self, name: str) -> str:
        """`person`, enrolled, for one who is about to be given items."""
        if self.settings.source(source := self.settings.source_of(name)).machine:
            raise InputError(f"{source!r} is a machine, which answers through `labelworth ask`")
        return self.person(name, enrol=True)

    def event(
        self, kind: Kind, index: int | None, annotator: str, pay: Pay | None = None, **details: Any
    ) -> Event:
        """An event other than an answer, at that pay or else the person's current one."""
        pay = pay or self.settings.pay_of(annotator)
        return Event(kind, index, annotator, unit=pay.unit, rate=str(pay.rate), **details)

    def left(self) -> float:
        """The budget less all that is owed; infinite if there is none."""
        budget = self.settings.budget
        return math.inf if budget is None else float(Fraction(budget) - self.log.spent())

    def free(self, holder: str | None = None, item: int | None = None) -> float:
        """What is `left`, less all that is set aside but for that holder's lease on that item."""
        return float(self._free(holder, item))

    def _free(self, holder: str | None, item: int | None) -> Fraction | float:
        budget = self.settings.budget
        if budget is None:
            return math.inf
        with self.store.reading():
            held = self.store.leases.set_aside(holder, item)
            spent = self.log.spent()
        return Fraction(budget) - spent - sum(_exact(price) * count for price, count in held)

    def covers(
        self, price: float | Fraction, holder: str | None = None, item: int | None = None
    ) -> bool:
        """Whether the `free` money pays that price. What costs nothing is always covered."""
        exact = price if isinstance(price, Fraction) else _exact(price)
        return exact <= 0 or exact <= self._free(holder, item)

    def reserve(
        self,
        item: int,
        holder: str,
        annotator: str,
        price: float | Fraction,
        seconds: float,
        shared: bool = False,
    ) -> None:
        """Lease an item and set its price aside. With `shared`, others may hold it too."""
        with self.store.writing(durable=False):
            self.store.leases.drop_expired()
            for lease in () if shared else self.store.leases.live(item):
                if lease.holder != holder:
                    raise ConflictError(
                        f"{lease.annotator} is working on that item; try again later"
                    )
            if not self.covers(price, holder, item):
                raise BudgetError("what is left of the budget does not cover that item")
            self.store.leases.take(item, holder, annotator, float(price), seconds)

    def price(
        self,
        item: int,
        annotator: str,
        pay: Pay,
        words: int | Sequence[int],
        corrections: float = 0.0,
        review: bool = False,
    ) -> float:
        """What that person will be paid for answering now; for time, what is to be expected.

        `words` counts those of the whole item, or lists the positions that are asked.
        """
        if pay.timed:
            return float(pay.price(words if isinstance(words, int) else len(words), corrections))
        events = self.log.of_item(item)
        state = self.log.state(item, events)
        if not isinstance(words, int):
            own = _own(state, annotator, self.settings.source_of(annotator))
            words = len({*words, *((own and self.items.task.label_type.positions(own)) or ())})
        done = work_of(annotator, events)
        return float(pay.adds(_credit(done, words, not review or state.label is None), done))

    def pay_for(self, answer: Answer) -> Pay:
        """The pay for an answer: as it was shown, or as its batch went out, or as it is now."""
        batch = answer.batch
        agreed = batch.pay if batch and batch.annotator == answer.annotator else None
        return answer.pay or agreed or self.settings.pay_of(answer.annotator, answer.source)

    def charge(self, item: int, source: str, pay: Pay, work: Work) -> Event:
        """Log a machine's call before it is made, so that no kill can keep it off the statement.

        Negative work takes back one that turned out not to be billed.
        """
        event = Event("call", item, self.person(source, enrol=True), **asdict(work))
        event.unit, event.rate, event.route, event.source = pay.unit, pay.terms, "machine", source
        return self.log.append(event)

    def record(self, answer: Answer) -> Receipt:
        """Check an answer, and save it with what is owed for it, all in one transaction.

        A person is paid once for an item with its copies, or for a word. Time worked, imported rows
        and a machine's calls are spent already, and are recorded whatever the budget. Other piece
        pay stays within it: Python is refused, and the annotator's answer is kept unpaid.
        """
        store = self.store
        with store.writing():
            if (known := store.log.find(answer.id)) is not None:
                return Receipt("repeated", known)
            note_wanted(store, self.settings)
            answer = replace(answer, annotator=self.person(answer.annotator, enrol=True))
            events = store.log.of_item(answer.item)
            if answer.route == "import":
                receipt = self._import(answer, events)
            else:
                event = self._event(*self._with_source(answer), events)
                receipt = self._within_budget(answer, event, events)
            if receipt.outcome != "repeated":
                store.log.append(receipt.event)
            if answer.holder is not None:
                store.leases.release(answer.holder, answer.item)
        return receipt

    def record_first_answers(
        self, source: str, answers: Sequence[FirstAnswer], batch_of: Callable[[str], Batch]
    ) -> None:
        """`record` many imported answers at once, each at the pay of its giver's batch."""
        config, task, events = self.config, self.items.task, []
        words_in, paid_words = task.item_type.paid_words, task.label_type.paid_words
        with self.store.writing():
            note_wanted(self.store, self.settings)
            names = dict.fromkeys(answer.annotator for answer in answers)
            batches = {name: batch_of(self.person(name, enrol=True)) for name in names}
            for item, record, name, label, confidence, milliseconds, took in answers:
                batch, words = batches[name], paid_words(label, words_in(record))
                event = Event("noisy", item, batch.annotator, label, source=source, route="import")
                event.unit, event.rate, event.batch = batch.pay.unit, batch.pay.terms, batch.number
                event.items, event.words, event.asked = 1, words, words
                event.milliseconds, event.took, event.confidence = milliseconds, took, confidence
                event.purpose, event.twice = OPINION, config.needs_two_answers(record.id)
                events.append(event)
            self.log.append_first_answers(events)

    def _event(self, answer: Answer, noisy: bool, events: list[Event]) -> Event:
        config, who, task = self.config, answer.annotator, self.items.task
        record = self.items.entry(answer.item).record
        nothing = answer.label is None and answer.route == "machine"
        label = None if nothing else config.check_label(record, answer.label)
        pay = self.pay_for(answer)
        state, size = self.log.state(answer.item, events), task.item_type.paid_words(record)
        if noisy:
            self._check_repeats(answer, label, state, record)
        own = _own(state, who, answer.source)
        answered = task.label_type.paid_words(task.label_type.overlay(label, own), size)
        # Whether a review is paid was settled when its price was shown, whatever happened since.
        quoted = answer.price is not None and not pay.timed and pay.rate > 0
        first = bool(answer.price) if quoted else state.label is None
        credit = _credit(work_of(who, events), answered, not answer.review or first)
        if answer.purpose in ("import", "python", "chosen") and self.store.copies.is_credited(
            answer.item, who
        ):
            credit = Work()  # Nobody asked for a second copy.
        suggested = task.label_type.fits(answer.suggestion, task.item_type.size(record))
        suggestion = answer.suggestion if suggested else None
        again = answer.purpose in ("correction", "review")
        ranked = answer.purpose == "ranked"
        return Event(
            kind="noisy" if noisy else "review" if answer.review else "label",
            item=answer.item,
            annotator=who,
            label=label,
            suggestion=suggestion,
            unit=pay.unit,
            rate=pay.terms,
            items=credit.items,
            words=credit.words,
            milliseconds=answer.milliseconds or 0,
            asked=task.label_type.paid_words(label, size),
            corrections=None
            if again or nothing
            else task.label_type.corrections(label, suggestion),
            strategy=self.settings.chosen_by if ranked else None,
            basis=None if answer.value is None else config.basis,
            twice=config.needs_two_answers(record.id),
            **{name: getattr(answer, name) for name in _AS_GIVEN},
        )

    def _with_source(self, answer: Answer) -> tuple[Answer, bool]:
        """The answer with the source that it counts for, and whether that one is noisy."""
        settings, source = self.settings, answer.source
        if source is None and settings.sources:
            own = settings.source_of(answer.annotator)
            if settings.source(own).machine:
                raise InputError(f"{own!r} is a machine; for its answers, give --source {own}")
            source = None if answer.review or answer.route == "python" else own
        noisy = source is not None and settings.source(source).prior_accuracy is not None
        if noisy and answer.review:
            raise InputError(f"the source {source!r} is not exact, so it cannot review")
        return replace(answer, source=source), noisy

    def _check_repeats(self, answer: Answer, label: Label, state: State, record: Record) -> None:
        """Refuse an answer of which some part has been given as often as its source may."""
        parts, source = self.items.task.label_type.parts, answer.source or ""
        repeats = self.settings.source(source).repeats
        others = [
            parts(other.label)
            for other in state.noisy.values()
            if other.source == source
            and other.annotator != answer.annotator
            and other.label is not None
        ]
        for new, *old in zip(parts(label), *others, strict=True) if label is not None else ():
            if new is not None and sum(part is not None for part in old) >= repeats:
                raise ConflictError(
                    f"the source {source!r} has answered item {record.id!r} as often as "
                    f"`repeats = {repeats}` allows; raise that in project.toml"
                )

    def _within_budget(self, answer: Answer, event: Event, events: list[Event]) -> Receipt:
        self.store.leases.drop_expired()
        done = work_of(event.annotator, events)
        outcome: Literal["new", "corrected"] = "corrected" if done.items else "new"
        piece = event.pay.adds(Work(event.items, event.words), done)
        if answer.route == "machine" or self.covers(piece, answer.holder, answer.item):
            return Receipt(outcome, event)
        if answer.route == "python":
            raise BudgetError(
                "what is left of the budget does not cover that label, so it was not saved; "
                "raise `budget` in project.toml"
            )
        held = {lease.holder: lease.price for lease in self.store.leases.live(answer.item)}
        if answer.holder in held and piece <= _exact(held[answer.holder]):
            # It was promised, and only time worked, an import or a smaller budget has come between.
            return Receipt(outcome, event)
        event.rate = str(FREE.rate)
        return Receipt(outcome, event, unpaid=True)

    def _import(self, answer: Answer, events: list[Event]) -> Receipt:
        """A row replaces that person's rows on the same words in its batch, time included.

        Their rows in other batches were other work, and stay paid.
        """
        store, who, label_type = self.store, answer.annotator, self.items.task.label_type
        label = self.config.check_label(store.items.entry(answer.item).record, answer.label)
        batch = answer.batch or store.batches.add(who, self.pay_for(answer))
        rows = imported_rows(label_type, events, who, label)
        earlier = [row for row in rows if row.event.batch == batch.number]
        event = self._imported_event(replace(answer, batch=batch), earlier, events)
        event.batch = batch.number
        if not earlier:
            store.leases.release(batch_holder(who), answer.item)
            return Receipt("corrected" if rows and rows[-1].label is not None else "new", event)
        event.unit, event.rate = earlier[-1].event.unit, earlier[-1].event.rate
        event.took = event.corrections = event.value = event.basis = None
        if answer.milliseconds is not None:
            event.milliseconds -= sum(row.event.milliseconds for row in earlier)
        said = None
        for row in earlier:
            same_source = event.kind != "noisy" or row.event.source == event.source
            if row.event.kind == event.kind and same_source:
                said = label_type.overlay(row.label, said)
        same_note = event.note == earlier[-1].event.note
        if said is not None and label_type.overlay(label, said) == said and same_note:
            if not event.milliseconds:
                return Receipt("repeated", earlier[-1].event)
            # Only the time is fixed, so an answer that the person has given since still stands.
            event.kind, event.items, event.words = "time", 0, 0
        return Receipt("corrected", event)

    def _imported_event(
        self, answer: Answer, earlier: list[ImportedRow], events: list[Event]
    ) -> Event:
        """With the purpose that its item went out for, and the source of the row it replaces."""
        batch = answer.batch
        own = batch is not None and batch.annotator == answer.annotator
        if (
            batch
            and own
            and (batch_item := self.store.batches.batch_item(answer.item, batch.number))
        ):
            answer = replace(answer, purpose=batch_item.purpose, value=batch_item.value)
        answer = replace(answer, purpose=answer.purpose or "import")
        answers = [row.event for row in earlier if row.event.kind != "time"]
        last = answers[-1] if answers and not answer.review else None
        if last is not None and last.kind != "review" and answer.source in (None, last.source):
            return self._event(replace(answer, source=last.source), last.kind == "noisy", events)
        return self._event(*self._with_source(answer), events)


_AS_GIVEN = (
    *("route", "id", "took", "purpose", "value", "price", "note"),
    *("source", "confidence", "cause", "tokens_in", "tokens_out"),
)


def _own(state: State, annotator: str, source: str | None) -> Label | None:
    """What that person has said of an item so far."""
    noisy = state.noisy.get((source or "", annotator))
    return state.answers.get(annotator) if noisy is None else noisy.label


def _credit(done: Work, words: int, paid: bool) -> Work:
    """The item and the words that an answer adds to what its giver is credited with already."""
    return Work(max(0, 1 - done.items), max(0, words - done.words)) if paid else Work()
