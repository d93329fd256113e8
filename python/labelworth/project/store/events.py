"""Events, and the state of an item that follows from them. Nothing here touches the disk."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from functools import partial
from operator import attrgetter
from typing import Any, Literal

from labelworth.pay import Pay, Work, make_pay
from labelworth.project.annotator_names import FILES
from labelworth.project.store.database import from_json, to_json
from labelworth.project.store.relabelling import moved, moved_layers
from labelworth.tasks.label_types import Label, LabelType

Kind = Literal[
    "label",
    "review",
    "clear",
    "skip",
    "flag",
    "note",
    "time",
    "split",
    "undo",
    "scheme",
    "relabel",
    "noisy",
    "call",
]
COST_ONLY = ("time", "call")
"""The kinds that only cost money, and leave their item as it was."""
REVISIONS = ("undo", "clear", "split", "relabel")
"""The kinds that change what their item's earlier answers mean."""
Route = Literal["annotator", "page", "import", "python", "machine"]
Origin = Literal["file", "annotator", "review", "copy"]


@dataclass(slots=True)
class Event:
    """One entry of the log, with the rate in force and the work that it is paid for."""

    kind: Kind
    item: int | None
    annotator: str
    label: Any = None
    """A label; for a `split`, the new words; for a `relabel`, what became of each name."""
    suggestion: Any = None
    amount: Fraction = Fraction(0)
    """What is owed for it, exactly. The log works it out."""
    note: str = ""
    undoes: int | None = None
    unit: str = "item"
    rate: str = "0"
    items: int = 0
    words: int = 0
    milliseconds: int = 0
    tokens_in: int = 0
    tokens_out: int = 0
    took: float | None = None
    """Active seconds for the whole item, some of which earlier `time` events may have paid."""
    asked: int | None = None
    corrections: int | None = None
    route: Route = "annotator"
    purpose: str = ""
    """How the item was chosen."""
    strategy: str | None = None
    value: float | None = None
    """The EVSI for one use, under the utility whose digest is `basis`."""
    basis: str | None = None
    price: float | None = None
    twice: bool = False
    source: str | None = None
    confidence: float | None = None
    id: str | None = None
    """Given by the sender, so that what is sent twice is logged once."""
    cause: int | None = None
    """The event that this one is a part of."""
    batch: int | None = None
    """The number of an imported answer's batch."""
    time: float = 0.0
    event: int | None = None

    @classmethod
    def from_row(cls, row: Sequence[Any]) -> Event:
        """From the values of `EVENT_COLUMNS`."""
        return cls(*row[:3], from_json(row[3]), from_json(row[4]), Fraction(row[5]), *row[6:])  # type: ignore[call-arg]

    def to_row(self) -> list[Any]:
        """The values of `EVENT_COLUMNS`."""
        row = list(_VALUES(self))
        row[3:6] = to_json(self.label), to_json(self.suggestion), str(self.amount)
        return row

    @property
    def pay(self) -> Pay:
        """The pay model and rate in force."""
        return make_pay(self.unit, self.rate)

    @property
    def work(self) -> Work:
        """What it is paid for."""
        return Work(self.items, self.words, self.milliseconds, self.tokens_in, self.tokens_out)


_NAMES = [column.name for column in fields(Event)]
EVENT_COLUMNS = ", ".join(_NAMES)
_VALUES = attrgetter(*_NAMES)


def work_of(annotator: str, events: Iterable[Event]) -> Work:
    """All that these events credit to one person."""
    return sum((event.work for event in events if event.annotator == annotator), Work())


OPINION = "opinion"
"""The purpose of an answer from someone's own file, which is a peer of the input file's."""


@dataclass(frozen=True, slots=True)
class NoisyAnswer:
    """An answer that is weighed with others, and settles nothing by itself."""

    source: str
    annotator: str
    label: Label | None
    """`None` if a machine was asked, and gave nothing that could be used."""
    confidence: float | None = None


@dataclass(frozen=True, slots=True)
class FileLabels:
    """The labels and words that an item's input file gave it."""

    trusted: Label | None = None
    words: list[str] | None = None
    noisy: Sequence[NoisyAnswer] = ()
    file_answers: Sequence[NoisyAnswer] = ()
    """The answers of a trusted file, where it has more than one label that names nobody."""


@dataclass(slots=True)
class State:
    """The state of one item, derived from its events."""

    label: Label | None = None
    origin: Origin | None = None
    complete: bool = False
    """Whether the label is there, and leaves nothing blank."""
    answers: dict[str, Label] = field(default_factory=dict)
    """Each person's own label, in the order in which they first answered."""
    reviewer: str | None = None
    words: list[str] | None = None
    """The item's words, if someone changed its token split."""
    twice: bool = False
    disputed: bool = False
    flagged: bool = False
    noted: bool = False
    skipped_by: set[str] = field(default_factory=set)
    changed: int = 0
    noisy: dict[tuple[str, str], NoisyAnswer] = field(default_factory=dict)
    """By source and annotator. They are no part of `label`."""
    file_answers: Sequence[NoisyAnswer] = ()

    @property
    def annotators(self) -> list[str]:
        """Everyone who contributed to the label."""
        return list(dict.fromkeys([*self.answers, *filter(None, [self.reviewer])]))

    def answer_of(self, annotator: str) -> Label | None:
        """That person's own answer, exact or noisy."""
        noisy = (x.label for x in self.noisy.values() if x.annotator == annotator)
        return self.answers.get(annotator, next(noisy, None))

    @property
    def second(self) -> str | None:
        """The one person who has answered, while a second answer is wanted."""
        wanted = self.twice and len(self.answers) == 1 and self.reviewer is None
        return next(iter(self.answers)) if wanted else None

    @property
    def tallies(self) -> set[str]:
        """The counts that this item is part of."""
        here = self.origin in ("annotator", "review")
        marks = {
            "labelled": self.complete or here,
            "complete": self.complete,
            "partly_labelled": self.label is not None and not self.complete,
            "from_files": self.complete and not here,
            "disputed": self.disputed,
            "flagged": self.flagged,
        }
        return {name for name, holds in marks.items() if holds}


def not_undone(events: Iterable[Event]) -> list[Event]:
    """The events that were not undone, without the undos themselves."""
    events = list(events)
    undone = {event.undoes for event in events if event.kind == "undo"}
    return [event for event in events if event.kind != "undo" and event.event not in undone]


def _restores_names(event: Event) -> bool:
    return event.kind == "relabel" and event.purpose == "undo"


def _with_names_restored(label_type: LabelType, events: Iterable[Event]) -> list[Event]:
    """The events not undone, with each answer that was given under an undone change renamed.

    Undoing a change (the `cause`) brings back old names only for the answers given after it. An
    earlier answer with the same name meant another label.
    """
    kept: list[Event] = []
    for event in not_undone(events):
        if not _restores_names(event):
            kept.append(event)
            continue
        for at, old in enumerate(kept):
            if old.kind in ("label", "review", "noisy") and (old.event or 0) > (event.cause or 0):
                kept[at] = replace(old, label=moved(label_type, old.label, event.label))
    return kept


def _file_labels_restored(
    label_type: LabelType, file_labels: FileLabels, events: Sequence[Event]
) -> FileLabels:
    """The same for a file's labels. An item with an event from before the change is older."""
    for event in filter(_restores_names, events):
        if (events[0].event or 0) > (event.cause or 0):
            rename = partial(moved, label_type, moves=event.label)
            noisy, file_answers = (
                [replace(answer, label=rename(answer.label)) for answer in answers]
                for answers in (file_labels.noisy, file_labels.file_answers)
            )
            file_labels = FileLabels(
                rename(file_labels.trusted), file_labels.words, noisy, file_answers
            )
    return file_labels


@dataclass(slots=True)
class ImportedRow:
    """One imported answer, as it stands after all that has happened to its item since."""

    event: Event
    label: Label | None
    """In current names; `None` once it has been withdrawn."""
    milliseconds: int
    """The time that the row gave, of which its event holds what was not yet paid."""


def imported_rows(
    label_type: LabelType, events: Iterable[Event], annotator: str, label: Label
) -> list[ImportedRow]:
    """That person's imported answers on any of the words of `label`, the oldest first."""
    rows: list[ImportedRow] = []
    asked = label_type.positions(label)
    for event in _with_names_restored(label_type, events):
        if event.kind in ("clear", "split", "relabel"):
            for row in rows:
                kept = event.kind == "relabel"
                row.label = moved(label_type, row.label, event.label) if kept else None
        elif (event.route, event.annotator) == ("import", annotator):
            given = label_type.positions(event.label)
            if asked is None or given is None or not set(asked).isdisjoint(given):
                paid = sum(x.event.milliseconds for x in rows if x.event.batch == event.batch)
                rows.append(ImportedRow(event, event.label, paid + event.milliseconds))
    return rows


def _follow(state: State, change: Callable[[Label], Label | None]) -> None:
    """Carry the answers that are no part of the label through a change of words or names."""

    def carried(answers: Iterable[NoisyAnswer]) -> Iterable[NoisyAnswer]:
        for answer in answers:
            if answer.label is None:
                yield answer
            elif (label := change(answer.label)) is not None:
                yield replace(answer, label=label)

    state.noisy = {(x.source, x.annotator): x for x in carried(state.noisy.values())}
    state.file_answers = list(carried(state.file_answers))


def _noisy(label_type: LabelType, state: State, event: Event) -> None:
    key, label = (event.source or "", event.annotator), event.label
    # A person's words add up over their answers. A machine's latest is all that it says.
    if event.route != "machine" and key in state.noisy:
        label = label_type.overlay(label, state.noisy[key].label)
    state.noisy[key] = NoisyAnswer(*key, label, event.confidence)


def fold(label_type: LabelType, file_labels: FileLabels, events: Sequence[Event]) -> State:
    """An item's state, from what it came in with and all of its events.

    A review overrules answers, an earlier answer a later one, and any answer the file. But an
    `OPINION` that differs from the file's starts a dispute.
    """
    state = State(changed=max((e.event or 0 for e in events if e.kind not in COST_ONLY), default=0))
    file_labels = _file_labels_restored(label_type, file_labels, events)
    state.noisy = {(answer.source, answer.annotator): answer for answer in file_labels.noisy}
    state.file_answers = file_labels.file_answers
    peers = {event.annotator for event in not_undone(events) if event.purpose == OPINION}
    if peers and not state.file_answers and file_labels.trusted is not None:
        state.file_answers = [NoisyAnswer(FILES, FILES, file_labels.trusted)]
    overlay = label_type.overlay
    settled = None
    trusted = file_labels.trusted
    words = file_labels.words
    for event in _with_names_restored(label_type, events):
        if event.kind == "label":
            answer = overlay(event.label, state.answers.get(event.annotator))
            if answer is not None:
                state.answers[event.annotator] = answer
            state.twice |= bool(event.twice)
            state.skipped_by.discard(event.annotator)
        elif event.kind == "review":
            settled, state.reviewer = overlay(event.label, settled), event.annotator
            state.flagged = False
        elif event.kind == "clear":
            trusted = settled = state.reviewer = None
            state.answers, state.noisy, state.file_answers = {}, {}, ()
        elif event.kind == "noisy":
            _noisy(label_type, state, event)
        elif event.kind == "skip":
            state.skipped_by.add(event.annotator)
        elif event.kind == "flag":
            state.flagged = True
        elif event.kind == "split":
            old, state.words = state.words or words or [], event.label
            trusted, settled, *own = (
                label_type.realign(label, old, event.label)
                for label in (trusted, settled, *state.answers.values())
            )
            kept = zip(state.answers, own, strict=True)
            state.answers = {who: label for who, label in kept if label is not None}
            _follow(state, partial(label_type.realign, old=old, new=event.label))
        elif event.kind == "relabel":
            _follow(state, partial(moved, label_type, moves=event.label))
            layers = [settled, *state.answers.values(), trusted]
            settled, *own, trusted = moved_layers(label_type, layers, event.label)
            kept = zip(state.answers, own, strict=True)
            state.answers = {who: label for who, label in kept if label is not None}
            state.reviewer = None if settled is None else state.reviewer
        state.noted |= bool(event.note)
    if state.words == words:
        state.words = None
    opinions = [overlay(settled, answer) for answer in state.answers.values()]
    state.disputed = any(
        label_type.differ(a, b) for n, a in enumerate(opinions) for b in opinions[:n]
    )
    for layer in [settled, *opinions, trusted]:
        state.label = overlay(state.label, layer)
    if state.label is not None:
        state.origin = "review" if settled is not None else "annotator" if opinions else "file"
        state.complete = label_type.is_complete(state.label)
    state.disputed |= any(
        label_type.differ(overlay(settled, theirs.label), overlay(settled, state.answers[who]))
        for theirs in state.file_answers
        for who in peers & state.answers.keys() - {theirs.annotator}
    )
    if not state.complete:
        said = [answer.label for answer in state.file_answers]
        state.disputed |= any(label_type.differ(a, b) for n, a in enumerate(said) for b in said[:n])
    return state
