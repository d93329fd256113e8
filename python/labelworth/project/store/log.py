"""The append-only log, and the accounts that are kept in step with it."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

from labelworth.pay import Work
from labelworth.project.annotator_names import FILES
from labelworth.project.store.batches import FIRST_BATCH_ITEMS, Turn
from labelworth.project.store.copies import CopyGroups
from labelworth.project.store.database import LISTED, Database, from_json, to_json
from labelworth.project.store.events import (
    COST_ONLY,
    EVENT_COLUMNS,
    REVISIONS,
    Event,
    NoisyAnswer,
    State,
    fold,
    work_of,
)
from labelworth.project.store.items import Items
from labelworth.project.store.states import States
from labelworth.tasks.label_types import Label

_SLOTS = ", ".join("?" for _ in EVENT_COLUMNS.split(","))
_ACTIVE = "NOT EXISTS (SELECT 1 FROM events u WHERE u.undoes = events.event)"
_PAID = "(items OR words OR milliseconds OR tokens_in OR tokens_out)"


@dataclass
class Account:
    """One annotator's work, and what is owed for it."""

    items: int = 0
    words: int = 0
    milliseconds: int = 0
    tokens_in: int = 0
    tokens_out: int = 0
    owed: Fraction = Fraction(0)

    def plus(self, event: Event) -> Account:
        """This account once that event is added."""
        work = {name: getattr(self, name) + getattr(event, name) for name in Work.__slots__}
        return Account(**work, owed=self.owed + event.amount)


def _by(annotator: str | None) -> str:
    """A condition on the first value of a query, in a form that can use the index."""
    return "?1 IS NULL" if annotator is None else "annotator = ?1"


class Log:
    """Reads and appends events. Answers come to it through `Ledger.record`."""

    def __init__(
        self, database: Database, items: Items, states: States, copies: CopyGroups
    ) -> None:
        self._database, self._items, self._states, self._copies = database, items, states, copies

    def _select(self, condition: str, *values: object, order: str = "event") -> Iterator[Event]:
        sql = f"SELECT {EVENT_COLUMNS} FROM events WHERE {condition} ORDER BY {order}"
        return map(Event.from_row, self._database.stream(sql, values))

    def events(self) -> Iterator[Event]:
        """All events, oldest first."""
        return self._select("1")

    def of_item(self, item: int) -> list[Event]:
        """All of an item's events, oldest first."""
        return list(self._select("item = ?", item))

    def of_items(self, items: Sequence[int]) -> dict[int | None, list[Event]]:
        """The events of each of these items that has any, oldest first."""
        found = defaultdict(list)
        for event in self._select(f"item IN {LISTED}", to_json(items), order="item, event"):
            found[event.item].append(event)
        return dict(found)

    def items_since(self, event: int) -> set[int]:
        """The items that have had an event after that one."""
        sql = "SELECT item FROM events WHERE event > ? AND +item NOT NULL"
        return set(self._database.column(sql, event))

    def active_labels(self, annotator: str | None = None) -> Iterator[Event]:
        """The `label` events that were not undone, oldest first."""
        return self._select(f"{_by(annotator)} AND kind = 'label' AND {_ACTIVE}", annotator)

    def paid(self, annotator: str | None = None) -> Iterator[Event]:
        """The events that carry any work, oldest first."""
        return self._select(f"{_by(annotator)} AND {_PAID}", annotator)

    def find(self, id: str | None) -> Event | None:
        """The event that was sent with that id."""
        return None if id is None else next(iter(list(self._select("id = ?", id))), None)

    def state(self, item: int, events: list[Event] | None = None) -> State:
        """Where an item stands, or would stand without its copies if these were its events."""
        if events is None:
            return self._copies.with_shared_label(item, self.state(item, self.of_item(item)))
        return fold(self._items.task.label_type, self._items.file_labels(item), events)

    def labels_before_recheck(self, items: Sequence[int]) -> dict[int, Label]:
        """For those of these items that `mistakes` listed, the label then, in today's names."""
        found = {}
        for item, events in self.of_items(items).items():
            asked = (e for purpose in ("recheck", "chosen") for e in events if e.purpose == purpose)
            if item is not None and (first := next(asked, None)):
                at = events.index(first)
                later = [e for e in events[at:] if e.kind in REVISIONS]
                if (label := self.state(item, events[:at] + later).label) is not None:
                    found[item] = label
        return found

    def noisy_answers(self, since: tuple[int, int] = (0, 0)) -> dict[int, list[NoisyAnswer]]:
        """The noisy answers of the items that have had any, and have changed since that version."""
        changed = self._database.column(
            "SELECT item FROM states s JOIN items USING (item) JOIN files USING (file) "
            "WHERE changed > ? AND (existing = 'noisy' OR EXISTS "
            "(SELECT 1 FROM events e WHERE e.item = s.item AND kind = 'noisy'))",
            since[1],
        )
        items = sorted({*changed, *self._items.with_noisy_file_labels(since[0])})
        found: dict[int, dict[tuple[str, str], NoisyAnswer]] = {item: {} for item in items}
        for item, answer in self._items.noisy_file_answers(items):
            found[item][answer.source, answer.annotator] = answer
        # Only an item with more than one answer from each person needs all its events replayed.
        replayed, label_of = set(), cache(from_json)
        for item, kind, source, annotator, label, confidence in self._database.stream(
            "SELECT item, kind, coalesce(source, ''), annotator, label, confidence FROM events "
            f"WHERE item IN {LISTED} AND kind IN {('noisy', *REVISIONS)} ORDER BY item, event",
            (to_json(items),),
        ):
            if kind != "noisy" or (source, annotator) in found[item]:
                replayed.add(item)
            else:
                found[item][source, annotator] = NoisyAnswer(
                    source, annotator, label_of(label), confidence
                )
        for item in replayed:
            found[item] = self.state(item, self.of_item(item)).noisy
        return {item: list(own.values()) for item, own in found.items()}

    def noisy_sources(self) -> set[str]:
        """The sources that have given a noisy answer."""
        sql = (
            "SELECT DISTINCT source FROM events WHERE kind = 'noisy' "
            "UNION SELECT ? FROM files WHERE existing = 'noisy'"
        )
        return set(self._database.column(sql, FILES))

    def answered_by(self, source: str) -> dict[int, set[str]]:
        """For each item, those of that source who have answered it."""
        rows = self._database.rows(
            "SELECT item, annotator, EXISTS (SELECT 1 FROM events e WHERE e.item = events.item "
            "AND e.event > events.event AND e.kind IN ('clear', 'split', 'relabel')) "
            f"FROM events WHERE kind = 'noisy' AND source = ? AND {_ACTIVE}",
            source,
        )
        answered = defaultdict(set)
        for item, annotator, changed_since in rows:
            if not changed_since or (source, annotator) in self.state(item).noisy:
                answered[item].add(annotator)
        return dict(answered)

    def append(self, event: Event) -> Event:
        """Write one event with its amount, and all that follows from it, in one transaction.

        If the log has an event with its id, that one is returned and nothing changes.
        """
        database = self._database
        with database.writing():
            if (known := self.find(event.id)) is not None:
                return known
            events = [] if event.item is None else self.of_item(event.item)
            event.time = event.time or time.time()
            event.amount = event.pay.adds(event.work, work_of(event.annotator, events))
            sql = f"INSERT INTO events ({EVENT_COLUMNS}) VALUES ({_SLOTS})"
            event.event = database.change(sql, *event.to_row()).lastrowid
            if event.work != Work():
                account = self.accounts(event.annotator)[event.annotator].plus(event)
                self.set_account(event.annotator, account)
            if event.item is not None and event.kind not in COST_ONLY:
                before, after = (self.state(event.item, x) for x in (events, [*events, event]))
                with self._copies.restating(event.item):
                    self._states.restate([(event.item, before, after)])
        return event

    def append_first_answers(self, events: Sequence[Event]) -> None:
        """`append` many noisy answers, each of them its giver's first event on its item.

        Such an answer changes nothing of its item's state, and is paid for all of its work.
        """
        database, now = self._database, time.time()
        amounts: dict[tuple[Any, ...], Fraction] = {}
        counts: Counter[tuple[Any, ...]] = Counter()
        for event in events:
            terms = event.unit, event.rate, event.items, event.words, event.milliseconds
            if terms not in amounts:
                amounts[terms] = event.pay.adds(event.work, Work())
            event.time, event.amount = now, amounts[terms]
            counts[event.annotator, terms] += 1
        with database.writing():
            last, accounts = database.value("SELECT max(event) FROM events") or 0, self.accounts()
            sql = f"INSERT INTO events ({EVENT_COLUMNS}) VALUES ({_SLOTS})"
            database.change_each(sql, map(Event.to_row, events))
            self._states.mark_changed(last)
            for (annotator, terms), count in counts.items():
                account = accounts[annotator]
                account.items += count * terms[2]
                account.words += count * terms[3]
                account.milliseconds += count * terms[4]
                account.owed += count * amounts[terms]
            for annotator in {annotator for annotator, _ in counts}:
                self.set_account(annotator, accounts[annotator])

    def undo(self, event: Event, id: str | None = None) -> Event:
        """Take an event back, with its piece pay at the rate it had. Time worked stays paid."""
        undo = Event("undo", event.item, event.annotator, undoes=event.event, id=id)
        undo.unit, undo.rate, undo.source = event.unit, event.rate, event.source
        undo.items, undo.words = -event.items, -event.words
        return self.append(undo)

    def last_undoable(self, annotator: str) -> Event | None:
        """That person's latest action that still stands. Undo stops short of imported work."""
        found = self._select(
            f"annotator = ? AND kind IN ('label', 'noisy', 'review', 'skip', 'flag') AND {_ACTIVE}",
            annotator,
            order="event DESC LIMIT 1",
        )
        return next((event for event in list(found) if event.route != "import"), None)

    def label_changes(self) -> list[Event]:
        """The changes to the list of labels and their undoings, oldest first."""
        return list(self._select("kind = 'scheme'"))

    def label_version(self) -> int:
        """The position of the latest change to the list of labels, or 0."""
        return self._database.value("SELECT max(event) FROM events WHERE kind = 'scheme'") or 0

    def caused_by(self, change: Event) -> list[Event]:
        """The events that are part of one."""
        return list(self._select("cause = ?", change.event))

    def sent_back(self, change: Event) -> list[int]:
        """The items that a change touched, and that are still not complete."""
        return self._database.column(
            "SELECT item FROM events JOIN states USING (item) "
            f"WHERE cause = ? AND NOT complete AND {_ACTIVE}",
            change.event,
        )

    def mentioning(self, declared: Collection[str], after: int | None = None) -> list[int]:
        """The items that have had one of these names in any label, or in one `after` an event."""
        label_type = self._items.task.label_type
        names = [
            name
            for name in label_type.classes(list(declared))
            if label_type.type_of(name) in declared
        ]
        holds = (
            "EXISTS (SELECT 1 FROM json_tree({}) WHERE atom IN (SELECT value FROM json_each(?1)))"
        )
        sql = f"SELECT item FROM events WHERE item NOT NULL AND event > ?2 AND {_ACTIVE} AND "
        sql += f"kind != 'split' AND {holds.format('label')}"
        if after is None:
            sql += " UNION SELECT item FROM items JOIN files USING (file) WHERE existing IN "
            sql += f"('trust', 'noisy') AND ({holds.format('given')} OR {holds.format('answers')})"
        found = self._database.column(sql, to_json([*declared, *names]), after or 0)
        return sorted(set(found))

    def turns(self, since: Turn) -> list[tuple[Turn, int, str | None]]:
        """When each item labelled since then came up, the item, and its strategy: latest first.

        An imported answer came up when its batch went out.
        """
        rows = self._database.rows(
            "SELECT min(event), after, h.batch, place, events.item, strategy FROM events "
            f"JOIN states s USING (item) LEFT JOIN ({FIRST_BATCH_ITEMS}) h ON route = 'import' "
            "AND h.item = events.item AND h.annotator = events.annotator "
            f"WHERE kind IN ('label', 'review') AND s.complete AND {_ACTIVE} GROUP BY events.item"
        )
        turns = [
            ((event, 0, 0) if batch is None else (after, batch, place), item, strategy)
            for event, after, batch, place, item, strategy in rows
        ]
        return sorted((x for x in turns if x[0] > since), key=lambda x: x[0], reverse=True)

    def work_done(self, annotator: str, purpose: str | None = None) -> Work:
        """The items and words of that person's single answers, for one purpose or all."""
        (totals,) = self._database.rows(
            "SELECT total(items), total(words) FROM events WHERE annotator = ? AND kind = 'label' "
            f"AND route != 'page' AND purpose = coalesce(?, purpose) AND {_ACTIVE}",
            *(annotator, purpose),
        )
        return Work(*map(int, totals))

    def times(
        self, annotator: str | None, limit: int, pages: bool = False
    ) -> list[tuple[int, int, float]]:
        """The words asked, corrections and seconds of the latest timed answers.

        With `pages`, the items, items taken out and seconds of the latest pages.
        """
        return self._database.rows(
            f"SELECT asked, coalesce(corrections, 0), took FROM events WHERE {_by(annotator)} "
            f"AND took > 0 AND (route = 'page') = ?3 AND {_ACTIVE} ORDER BY event DESC LIMIT ?2",
            *(annotator, limit, pages),
        )

    def at(self, position: int) -> Event:
        """The event at that position."""
        (event,) = self._select("event = ?", position)
        return event

    def of_pages(self, purpose: str, unchecked: bool = False) -> list[Event]:
        """The standing events of pages' items that have that purpose, oldest first.

        With `unchecked`, only those whose item has had no blind check since.
        """
        checked = (
            "EXISTS (SELECT 1 FROM events c WHERE c.item = events.item AND c.event > events.event "
            "AND c.purpose = 'check' AND c.kind = 'label' "
            "AND NOT EXISTS (SELECT 1 FROM events u WHERE u.undoes = c.event))"
        )
        where = f"cause > 0 AND route = 'page' AND purpose = ? AND {_ACTIVE}"
        return list(
            self._select(where + f" AND NOT {checked}" * unchecked, purpose, order="cause, event")
        )

    def page_sizes(self) -> list[tuple[Event, int]]:
        """For each page that stands, one of its answers and how many items it held."""
        where = (
            "event IN (SELECT min(event) FROM events WHERE cause > 0 AND route = 'page' "
            f"AND kind = 'label' AND {_ACTIVE} GROUP BY cause)"
        )
        sql = "SELECT cause, count(*) FROM events WHERE cause > 0 AND route = 'page' GROUP BY cause"
        sizes = dict(self._database.rows(sql))
        return [(event, sizes[event.cause]) for event in self._select(where)]

    def check_of(self, answer: Event) -> Event | None:
        """The first blind check of that answer's item since it was given."""
        where = f"item = ? AND event > ? AND purpose = 'check' AND kind = 'label' AND {_ACTIVE}"
        return next(iter(list(self._select(where, answer.item, answer.event))), None)

    def answers_since(self, event: Event, most: int) -> int:
        """How many answers the same person has given since that event, up to `most`."""
        count: int = self._database.value(
            "SELECT count(*) FROM (SELECT 1 FROM events WHERE annotator = ? AND event > ? "
            "AND kind = 'label' LIMIT ?)",
            *(event.annotator, event.event, most),
        )
        return count

    def tallies(self) -> defaultdict[str, int]:
        """The counts named in `State.tallies`."""
        return self._states.tallies()

    def accounts(self, annotator: str | None = None) -> defaultdict[str, Account]:
        """Everyone's totals, or just that person's."""
        rows = self._database.rows(f"SELECT * FROM accounts WHERE {_by(annotator)}", annotator)
        found = {name: Account(*work, Fraction(owed)) for name, *work, owed in rows}  # type: ignore[call-arg]
        return defaultdict(Account, found)

    def set_account(self, annotator: str, account: Account) -> None:
        """Replace a person's totals. Only the store calls this."""
        *work, owed = vars(account).values()
        self._database.change(
            "REPLACE INTO accounts VALUES (?, ?, ?, ?, ?, ?, ?)", annotator, *work, str(owed)
        )

    def spent(self) -> Fraction:
        """All that is owed to everyone."""
        return sum(map(Fraction, self._database.column("SELECT owed FROM accounts")), Fraction(0))

    def version(self) -> tuple[int, int]:
        """Changes whenever an item is added or its state changes."""
        found = self._database.rows(
            "SELECT (SELECT max(item) + 1 FROM items), (SELECT max(changed) FROM states)"
        )
        return found[0][0] or 0, found[0][1] or 0
