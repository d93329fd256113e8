"""Importing answers that were made elsewhere: filled-in batches, and edited exports."""

from __future__ import annotations

import re
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache
from typing import Any

from labelworth import progress
from labelworth.errors import ConflictError, InputError
from labelworth.formats.amounts import NO_VALUE, exact_number
from labelworth.formats.cells import cell_to_list
from labelworth.formats.exported import CONCLUDED, DISPUTED
from labelworth.formats.labels import LabelNames, nearest
from labelworth.formats.notation import notation_of
from labelworth.formats.options import SOURCE_COLUMN, ReadOptions, counted
from labelworth.formats.origins import check_trusted
from labelworth.pay import Pay
from labelworth.project.annotator_names import FILES, anonymous_name, name_key
from labelworth.project.assignments import Assigner, Offer
from labelworth.project.config import ProjectConfig, Service
from labelworth.project.io.answer_files import UNMARKED, AnswerFiles, Cells, LocatedRow
from labelworth.project.io.provenance import FileKind, Provenance, WrittenRow
from labelworth.project.io.row_matching import mismatch
from labelworth.project.io.workbooks import PROBLEM
from labelworth.project.label_history import LabelChangedError
from labelworth.project.ledger import Answer, FirstAnswer, Ledger, Receipt
from labelworth.project.recall import kept_labels
from labelworth.project.screening import Screening
from labelworth.project.store import Entry, Event
from labelworth.project.store.batches import Batch
from labelworth.project.store.events import OPINION, REVISIONS
from labelworth.project.store.leases import batch_holder
from labelworth.tasks.label_types import Label

LONGEST_ANSWER = 24 * 3600
AT_ONCE = 500
"""An import of up to this many rows is one transaction."""
_TURN, _PAUSE = 0.3, 0.11
"""The seconds for which a larger one holds the write lock, and then leaves it. A program that waits
for the lock tries every 0.1 seconds."""
_INSERTED_TOGETHER = 1000
_PLAIN_SHARE = re.compile(r"0\.[0-9]{1,20}")
_NOT_PLAIN = ("batch", "ask", SOURCE_COLUMN, PROBLEM)

_Row = tuple[str, Cells, int]
"""A row's place, its cells, and the label version that it was written at."""


@dataclass(frozen=True)
class ImportSettings:
    """How to take the rows. `annotator` and `seconds` stand in where a row gives none."""

    annotator: str | None = None
    seconds: float | None = None
    review: bool = False
    """Whether every row that differs from an item's label corrects it, even in a batch."""
    skip_bad: bool = False
    """Whether to take the good rows of a file that has bad ones."""
    source: str | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)


@dataclass
class ImportedAnswers:
    """The outcome of an import."""

    outcomes: Counter[str] = field(default_factory=Counter)
    """`new`, `corrected`, `reviewed`, `repeated`, `outdated`, `concluded` or `blank`."""
    disputes: int = 0
    problems: dict[str, list[str]] = field(default_factory=dict)
    """The places of the bad rows, by what is wrong with them."""
    pay: dict[str, tuple[Fraction, Fraction]] = field(default_factory=dict)
    """What was owed before and is owed now, for each person whose pay has changed."""
    shortened: int = 0
    """How many rows gave less time than their batch had given before."""
    notes: list[str] = field(default_factory=list)
    """What was left out or changed as the files were read."""

    @property
    def bad(self) -> int:
        """How many rows are bad."""
        return sum(map(len, self.problems.values()))

    def problem_lines(self) -> list[str]:
        """Each problem once, with all of its places."""
        return [f"{_merged_places(places)}: {problem}" for problem, places in self.problems.items()]


def _merged_places(places: list[str]) -> str:
    files: dict[str, dict[str, None]] = {}
    for place in places:
        start, _, number = place.rpartition(" ")
        files.setdefault(start, {})[number] = None
    return "; ".join(
        f"{start}{'s' * (len(numbers) > 1)} {', '.join(numbers)}"
        for start, numbers in files.items()
    )


@dataclass(slots=True)
class _ItemRows:
    """The rows about one item. Those without `outcomes` must be taken in one by one."""

    index: int | None
    entry: Entry | None
    rows: list[_Row]
    outcomes: list[str]
    answers: list[FirstAnswer]
    """Those of the rows whose outcome is `new`."""


class _RollbackError(Exception):
    """Ends a transaction without saving it."""


def _for_a_while(waiting: deque[_ItemRows]) -> Iterator[_ItemRows]:
    """Take the first items, for as long as one transaction may last."""
    end = time.monotonic() + _TURN
    yield waiting.popleft()
    while waiting and time.monotonic() < end:
        yield waiting.popleft()


class AnswerImporter(Service):
    """One run of `labelworth import`: turns rows into answers, and records them."""

    def __init__(self, config: ProjectConfig, terms: ImportSettings) -> None:
        super().__init__(config)
        self._terms, self._ledger, self._provenance = terms, Ledger(config), Provenance(config)
        self._label_type, self._notation = self.task.label_type, notation_of(self.task)
        self._screening = Screening(config)
        self._screens = self._screening.applies
        self._mismatches = self._shortened = 0
        self._unsent: dict[tuple[str, Pay], Batch] = {}
        self._anonymous: Counter[int] = Counter()
        # These hold for the one moment at which `_by_item` reads the project.
        self._key, self._spelling = cache(name_key), cache(self._who)
        self._pay_of = cache(lambda who: self.settings.pay_of(who, terms.source))
        self._labels: dict[tuple[str, int, int], Label | None] = {}
        self._size = self.task.item_type.size

    def run(self, paths: Sequence[str]) -> ImportedAnswers:
        """Take in the files' answers. Taking the same ones in again changes nothing."""
        terms = self._terms
        if terms.source and self.settings.source(terms.source).prior_accuracy and terms.review:
            raise InputError(f"the source {terms.source!r} is not exact, so it cannot --review")
        if terms.source is None:
            check_trusted(paths, "give --source NAME")
        # Reading comes first, so that a slow file does not hold up those who are labelling.
        rows = AnswerFiles(self.config, terms.reading, terms.annotator, terms.source)
        files = [(path, list(rows.read(path))) for path in paths]
        done = ImportedAnswers(notes=rows.notes)
        if sum(len(rows) for _, rows in files) > AT_ONCE:
            with progress.step("Checking the answers") as step:
                self._import_in_parts(files, done, step)
            return done
        with self._writing(done):
            self._take_all(self._dated(files), done)
            self._refuse_bad_rows(done)
        return done

    @contextmanager
    def _writing(self, done: ImportedAnswers) -> Iterator[None]:
        """One transaction, whose changes to pay and disputes are added to `done`."""
        with self.store.writing():
            self.config.reload()
            disputed, before = self.log.tallies()["disputed"], self.log.accounts()
            self._shortened = 0
            yield
            done.disputes += max(0, self.log.tallies()["disputed"] - disputed)
            done.shortened += self._shortened
            for who, account in self.log.accounts().items():
                if account.owed != before[who].owed:
                    done.pay[who] = done.pay.get(who, [before[who].owed])[0], account.owed

    def _dated(self, files: Sequence[tuple[str, list[LocatedRow]]]) -> list[_Row]:
        """All files are dated first, since taking one in changes the evidence for the next."""
        self._read_label_names()
        return [
            (place, row, version)
            for path, rows in files
            for (place, row), version in zip(
                rows, self._label_versions(path, [row for _, row in rows]), strict=True
            )
        ]

    def _take_all(self, rows: Iterable[_Row], done: ImportedAnswers) -> None:
        for place, row, version in rows:
            try:
                done.outcomes[self._take(row, version)] += 1
            except (InputError, ConflictError) as error:
                done.problems.setdefault(str(error), []).append(place)

    def _refuse_bad_rows(self, done: ImportedAnswers) -> None:
        good = done.outcomes.total() - done.outcomes["blank"]
        # The few rows of another project's file that happen to fit are no better than the rest.
        foreign = self._mismatches > done.outcomes.total()
        if done.problems and (foreign or not self._terms.skip_bad):
            ending = f"Nothing was imported. Fix the {counted(done.bad, 'bad row')}"
            if good and not foreign:
                ending += f", or give --skip-bad to take the {good:,} good"
            raise InputError("\n".join([*done.problem_lines(), ending]))

    # A large import.

    def _import_in_parts(
        self,
        files: Sequence[tuple[str, list[LocatedRow]]],
        done: ImportedAnswers,
        step: progress.Step,
    ) -> None:
        """Check every row, and then save them in short transactions, between which others write.

        An item's rows stay together. If the import is interrupted, running it again adds the rest.
        """
        with self.store.reading():
            self.config.follow_labels()
            settings, seen = self.settings, self.store.audits.latest_event()
            items = self._by_item(self._dated(files))

        # The other rows are checked by taking them in, in transactions that are rolled back.
        trial = ImportedAnswers(Counter(x for item in items for x in item.outcomes))
        waiting = deque(item for item in items if not item.outcomes)
        while waiting:
            with suppress(_RollbackError), self.store.writing():
                for item in _for_a_while(waiting):
                    self._take_all(item.rows, trial)
                raise _RollbackError
            self._unsent.clear()
            time.sleep(_PAUSE)
        self._refuse_bad_rows(trial)
        self._anonymous.clear()

        waiting, changed = deque(items), set[int]()
        step.description, step.total = "Saving the answers", len(items)
        while waiting:
            step.done = len(items) - len(waiting)
            with self._writing(done):
                changed |= self.log.items_since(seen)
                answers: list[FirstAnswer] = []
                for item in _for_a_while(waiting):
                    if item.outcomes and item.index not in changed and self.settings is settings:
                        answers += item.answers
                        done.outcomes.update(item.outcomes)
                    else:
                        self._take_all(item.rows, done)
                    if len(answers) >= _INSERTED_TOGETHER:
                        self._record_first(answers)
                self._record_first(answers)
                seen = self.store.audits.latest_event()
            time.sleep(_PAUSE if waiting else 0)

    def _by_item(self, rows: Sequence[_Row]) -> list[_ItemRows]:
        """The rows of each item, with their outcomes where those are known without writing."""
        entries = self.items.with_ids({str(row.get("id")) for _, row, _ in rows})
        items: dict[int | None, _ItemRows] = {}
        for row in rows:
            entry = entries.get(id := str(row[1].get("id")))
            index = self._index_of(id) if entry is None else entry.index
            if (item := items.get(index)) is None:
                item = items[index] = _ItemRows(index, entry, [], [], [])
            item.rows.append(row)
        source = self._terms.source
        if source and self.settings.source(source).prior_accuracy and not self._screens:
            indices = [index for index in items if index is not None]
            events, sent = self.log.of_items(indices), self.store.batches.recipients(indices)
            repeats = self.settings.source(source).repeats
            for index in indices:
                with suppress(InputError, ConflictError):  # `_take` reports a bad row.
                    self._find_outcomes(
                        items[index], events.get(index, ()), sent.get(index, ()), repeats
                    )
        # Rows that name no item may be many, and need not stay together.
        unknown = items.pop(None).rows if None in items else []
        return [*items.values(), *(_ItemRows(None, None, [row], [], []) for row in unknown)]

    def _find_outcomes(
        self, item: _ItemRows, events: Sequence[Event], sent_to: Iterable[str], repeats: int
    ) -> None:
        """Fill in an item's outcomes if each row is blank, a first noisy answer, or that again."""
        entry, source = item.entry, self._terms.source
        if (
            entry is None
            or entry.record.answers
            or (source == FILES and entry.record.label is not None)
        ):
            return
        record, outcomes, answers, number = entry.record, [], [], 0
        # For each person's key: their one imported answer, or `None` if there is more to consider.
        earlier: dict[str, Event | None] = dict.fromkeys(map(self._key, sent_to))
        for event in events:
            if event.kind in REVISIONS:
                return
            key = self._key(event.annotator)
            plain = (event.kind, event.route, event.source) == ("noisy", "import", source)
            earlier[key] = event if plain and key not in earlier and not event.note else None
            repeats -= event.kind == "noisy" and event.source == source
        for _, row, version in item.rows:
            if "suggestion" in row or "label" not in row or any(map(row.get, _NOT_PLAIN)):
                return
            if mismatch(row, record, self._texts[entry.file]):
                return
            if (label := self._checked_label(row, entry, version)) is None:
                outcomes.append("blank")
                continue
            number += (named := row.get("annotator")) is None
            who = self._spelling(None if named is None else str(named), number)
            took = self._took(seconds := row.get("seconds"))
            milliseconds = None if took is None else round(took * 1000)
            confidence = confidence_in(row.get("confidence"))
            if (key := self._key(who)) not in earlier:
                if (repeats := repeats - 1) < 0 or (took is None and self._pay_of(who).timed):
                    return
                took = None if seconds is None else took
                answers.append(
                    FirstAnswer(
                        entry.index, record, who, label, confidence, milliseconds or 0, took
                    )
                )
                outcomes.append("new")
            elif (
                (old := earlier[key])
                and (old.annotator, old.label) == (who, label)
                and (milliseconds == old.milliseconds or not (milliseconds or old.milliseconds))
                and (took is not None or not self._pay_of(who).timed)
            ):
                outcomes.append("repeated")
            else:
                return
            earlier[key] = None
        item.outcomes, item.answers = outcomes, answers

    def _checked_label(self, row: Cells, entry: Entry, version: int) -> Label | None:
        """A row's label in current names. Most files repeat a few, so each is read once."""
        key = repr(row["label"]), self._size(entry.record), version
        if key not in self._labels:
            written = self._label(row)
            self._labels[key] = (
                None
                if written is None
                else self.config.check_label(
                    entry.record, self._translated(written, entry, version)
                )
            )
        return self._labels[key]

    def _record_first(self, answers: list[FirstAnswer]) -> None:
        """Save these answers, and empty the list."""
        if answers:
            source = str(self._terms.source)
            self._ledger.record_first_answers(
                source,
                answers,
                lambda who: self._unsent_batch(who, self.settings.pay_of(who, source)),
            )
            answers.clear()

    # One row.

    def _read_label_names(self) -> None:
        """Note the names that rows may use, in the transaction in which the rows are dated."""
        names = self.label_history.names(self.label_history.version)
        self._names = LabelNames(self.settings.task_type, names)
        self._safe_renames = self.label_history.safe_renames()
        self._texts = [file.layout.get("roles", {}).get("text", ()) for file in self.items.files()]
        self._options = ReadOptions(labels=names)

    def _label_versions(self, path: str, rows: Sequence[Cells]) -> list[int]:
        """The label version that each row of one file was written at."""
        versions = [self.label_history.version] * len(rows)
        undated: dict[int, WrittenRow] = {}
        mismatches = self._mismatches
        for at, row in enumerate(rows) if self.label_history.changes else ():
            with suppress(InputError, ConflictError):  # `_take` reports a bad row.
                if (batch := self._batch(row)) is not None:
                    versions[at] = batch.after
                elif (label := self._label(row)) is not None:
                    index = self._entry(row).index
                    undated[at] = WrittenRow(index, label, self._named(row), self._kind(row))
        self._mismatches = mismatches
        found = self._provenance.label_versions(path, list(undated.values())) if undated else []
        for at, version in zip(undated, found, strict=True):
            versions[at] = version
        return versions

    def _take(self, row: Cells, version: int) -> str:
        """Record one row, written at that label version, and return its outcome."""
        entry = self._entry(row)
        batch = self._batch(row)
        if row.get(SOURCE_COLUMN) in CONCLUDED:
            return "concluded"
        row, note = self._with_plain_label(row, version)
        written, screened = self._label(row), self._screens and self._kind(row) != "export"
        if screened and row.get("note") is not None:
            self._keep_note(entry, row)
        if written is None:
            return "blank"
        try:
            label = self.config.check_label(entry.record, self._translated(written, entry, version))
        except LabelChangedError:
            if outcome := self._outdated(row, written, entry, version):
                return outcome
            raise
        if screened and row.get("reason") is not None:
            if label in kept_labels(self.settings):
                raise InputError("only an exclusion has a `reason`; move it to `note`")
            note = self._screening.reason(str(row["reason"]))
        review, origin = self._terms.review, row.get(SOURCE_COLUMN)
        if self._terms.source is not None:
            origin = None
        # An export leaves a disputed item blank, so a label there is someone's verdict.
        verdict, held = origin == DISPUTED and entry.disputed, entry.provisional
        review |= verdict
        sent = self.store.batches.batch_item(entry.index, batch.number) if batch else None
        recheck = sent is not None and sent.purpose == "recheck" and self._terms.source is None
        if label == held and not recheck and (not entry.disputed if review else origin):
            return "repeated"
        if origin and not review and self._had(label, entry, row):
            return "repeated" if held is None else "outdated"
        who = self._person(row, entry)
        if (
            not (review or recheck)
            and any(
                name_key(one.who) == name_key(who) and one.label == label
                for one in entry.record.answers
            )
            and self.items.existing(entry.file) in ("trust", "noisy")
            and self.log.state(entry.index).answer_of(who) in (None, label)
        ):
            return "repeated"  # It came in with the item.
        # Someone who changes a label that they were shown corrects it. A batch shows none.
        shown = origin and (origin != UNMARKED or entry.origin == "file")
        if recheck:
            review = Assigner(self.config).is_review(Offer(entry.index, "recheck"), who)
        elif verdict or (
            held is not None and (review or (shown and self._label_type.differ(label, held)))
        ):
            review = Assigner(self.config).is_review(Offer(entry.index, "correction"), who)
        else:
            review = False
        took = self._took(row.get("seconds"))
        answer = Answer(
            item=entry.index,
            annotator=who,
            label=label,
            route="import",
            review=review,
            milliseconds=None if took is None else round(took * 1000),
            took=None if row.get("seconds") is None or review else took,
            suggestion=self._suggestion(row.get("suggestion"), version),
            purpose=OPINION if self._kind(row) == "own" and not review else "",
            note=note,
            source=self._terms.source,
            confidence=confidence_in(row.get("confidence")) if self._terms.source else None,
        )
        receipt = self._record(answer, batch, self._kind(row))
        if batch and batch.annotator != who and "suggestion" not in row:
            # A batch for a crowd is held under one name, and answered under many.
            self.store.leases.release(batch_holder(batch.annotator), entry.index)
        return "reviewed" if review and receipt.outcome != "repeated" else receipt.outcome

    def _with_plain_label(self, row: Cells, version: int) -> tuple[Cells, str]:
        """A screener's maybe or reason, as a label and its note."""
        if not self._screens:
            return row, ""
        label, note = self._screening.split(row["label"], version)
        return {**row, "label": label}, note

    def _keep_note(self, entry: Entry, row: Cells) -> None:
        who, note = self._ledger.person(self._person(row, entry), enrol=True), str(row["note"])
        events = self.log.of_item(entry.index)
        if not any((x.kind, x.annotator, x.note) == ("note", who, note) for x in events):
            self.log.append(self._ledger.event("note", entry.index, who, note=note))

    def _kind(self, row: Cells) -> FileKind:
        if row.get(SOURCE_COLUMN) and self._terms.source is None:
            return "export"
        return "batch" if "suggestion" in row else "own"

    def _named(self, row: Cells) -> str | None:
        name = row.get("annotator") or self._terms.annotator
        return None if name is None else self._ledger.person(str(name))

    def _translated(self, written: Label, entry: Entry, version: int) -> Label:
        history = self.label_history
        for name in history.names_in([written]) if version >= history.version else ():
            new = history.moves(version).get(name)
            if isinstance(new, str) and name not in self._safe_renames:
                raise InputError(
                    f"{name!r:.80} is called {new!r} now, but the file has newer names too, and "
                    "one name has had two meanings; use only current names"
                )
        return self.config.translate_answer(entry.record, written, version)

    def _outdated(self, row: Cells, written: Label, entry: Entry, version: int) -> str | None:
        """The outcome of a row whose label was split or removed, if the project has had it."""
        if self._kind(row) == "export":
            return (
                "outdated" if written == self._provenance.label_at(entry.index, version) else None
            )
        earlier = self._provenance.imports_by(self._named(row) or "", entry.index)
        translate = self.label_history.translate
        had = (translate(x.label, x.event or 0) == translate(written, version) for x in earlier)
        return "repeated" if any(had) else None

    def _batch(self, row: Cells) -> Batch | None:
        """The batch that a row names."""
        id = row.get("batch")
        return None if id is None else self.store.batches.find(str(id).strip())

    def _record(self, answer: Answer, batch: Batch | None, kind: FileKind) -> Receipt:
        ledger, who = self._ledger, answer.annotator
        answer = replace(answer, batch=batch or self._provenance.infer_batch(answer, kind))
        pay = ledger.pay_for(answer)
        if pay.timed and answer.milliseconds is None:
            raise InputError(
                "pay is by the hour, so each answer needs its `seconds`; fill them in, or give "
                "--seconds N for the rows without"
            )
        if answer.batch is None:
            answer = replace(answer, batch=self._unsent_batch(who, pay))
        elif kind == "export" and not answer.review and self._gave(answer):
            answer = replace(answer, milliseconds=None)
        receipt = ledger.record(answer)
        self._shortened += receipt.outcome != "repeated" and receipt.event.amount < 0
        return receipt

    def _unsent_batch(self, who: str, pay: Pay) -> Batch:
        """Rows that belong to no batch yet make a new one for each person."""
        if (who, pay) not in self._unsent:
            self._unsent[who, pay] = self.store.batches.add(who, pay)
        return self._unsent[who, pay]

    def _gave(self, answer: Answer) -> bool:
        """Whether that label is the person's answer already, so that it took no more time."""
        given = self.log.state(answer.item).answer_of(answer.annotator)
        return bool(given == answer.label)

    def _entry(self, row: Cells) -> Entry:
        if PROBLEM in row:
            raise InputError(row[PROBLEM])
        if row.get("id") is None or "label" not in row:
            raise InputError("each answer needs an `id` and a `label`, as a batch from `next` has")
        if (index := self._index_of(str(row["id"]))) is None:
            raise InputError(f"the project has no item with the id {row['id']!r:.80}")
        entry = self.items.entry(index)
        if found := mismatch(row, entry.record, self._texts[entry.file]):
            self._mismatches += 1
            raise InputError(f"{found}; check that the file belongs to this project")
        return entry

    def _index_of(self, id: str) -> int | None:
        # A column with an empty cell comes back from a data frame as 1.0, 2.0 and so on.
        ids = id, id.strip(), re.sub(r"(?<=\d)[.,]0+$", "", id.strip())
        return next((at for at in map(self.items.index_of, ids) if at is not None), None)

    def _label(self, row: Cells) -> Label | None:
        label = self._parsed(row["label"])
        if label is not None and (asked := cell_to_list(_as_text(row.get("ask")))):
            numbers = {str(number) for number in asked}
            parts = range(len(self._label_type.parts(label)))
            label = self._label_type.only(label, [at for at in parts if str(at + 1) in numbers])
        if label is None:
            return None
        return self._label_type.rename(self._notation.standard(label), self._name)

    def _name(self, written: Any) -> str | None:
        try:
            return self._names.name(str(written))
        except InputError:
            hint = nearest(str(written), self.settings.labels)
            raise InputError(f"{written!r:.80} is not one of the labels; {hint}") from None

    def _parsed(self, cell: Any) -> Label | None:
        if (label := self._notation.parse(cell, self._options)) is None:
            return None
        if isinstance(cell, list) and not self._label_type.fits(cell, len(cell)):
            raise InputError(
                f"{cell!r:.80} is not one of the labels; give {self._label_type.wanted}"
            )
        return self._label_type.whole(
            [None if x == "_" else x for x in self._label_type.parts(label)]
        )

    def _suggestion(self, cell: Any, version: int) -> Label | None:
        """What the row says was suggested. That only informs the time model, so it may be wrong."""
        try:
            return self.label_history.translate(self._parsed(cell), version)
        except (InputError, ConflictError):
            return None

    def _had(self, label: Label, entry: Entry, row: Cells) -> bool:
        """Whether an export's row may hold no more than the label that it was written with."""
        if entry.origin == "copy":
            givers = map(self.items.entry, self.store.copies.labelled_copies(entry.index))
            return any(self._had(label, giver, {}) for giver in givers)
        events = self.log.of_item(entry.index)
        who = name_key(str(row.get("annotator") or self._terms.annotator))
        if any((event.route, name_key(event.annotator)) == ("import", who) for event in events):
            return False
        if entry.provisional is None and any(
            event.kind in ("clear", "relabel") for event in events
        ):
            return False
        earlier = [self.log.state(entry.index, events[:at]).label for at in range(len(events))]
        arrived = self.label_history.version_of_item(entry.index)
        versions = [arrived, arrived, *(event.event or 0 for event in events)]
        return label in map(self.label_history.translate, [entry.record.label, *earlier], versions)

    def _person(self, row: Cells, entry: Entry) -> str:
        named = row.get("annotator")
        self._anonymous[entry.index] += named is None
        return self._who(named, self._anonymous[entry.index])

    def _who(self, named: Any, number: int) -> str:
        """Who gave a row that names this person, or is its item's nth to name nobody."""
        given = self._terms.annotator
        if named is None and given is None and self._terms.source is not None:
            return anonymous_name(self._terms.source, number)
        if named is None and given is None:
            raise InputError("it does not say who answered; give --annotator NAME")
        if named is not None and given is not None and name_key(str(named)) != name_key(given):
            raise InputError(
                f"it is by {named!r}, not {given!r}; fix one, or leave out --annotator"
            )
        return self._ledger.person(str(given if named is None else named))

    def _took(self, cell: Any) -> float | None:
        if cell is None:
            return self._terms.seconds
        point, comma = (exact_number(str(cell), decimal) for decimal in ("point", "comma"))
        if "," in str(cell) and None not in (point, comma) and point != comma:
            raise InputError(f"`seconds` is {cell!r}, which may be {point} or {comma}; write one")
        number = comma if point is None else point
        if number is None or not 0 <= number <= LONGEST_ANSWER:
            raise InputError(
                f"`seconds` must be a number from 0 to {LONGEST_ANSWER}, not {cell!r:.40}"
            )
        return float(number)


def _as_text(cell: Any) -> Any:
    return str(cell) if isinstance(cell, int) else cell


def confidence_in(cell: Any) -> float | None:
    """A stated confidence, from 0 to 1 or with a per cent sign."""
    if cell is None or (text := str(cell).strip()).lower() in NO_VALUE:
        return None
    if _PLAIN_SHARE.fullmatch(text):
        return float(text)
    number = exact_number(text.removesuffix("%").strip().replace(",", "."), "point")
    share = None if number is None else float(number) / (100 if text.endswith("%") else 1)
    if share is None or not 0 <= share <= 1:
        raise InputError(f"a confidence must be from 0 to 1, or such as 85%, not {cell!r:.40}")
    return share
