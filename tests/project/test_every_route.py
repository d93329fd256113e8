"""Every way of answering, mixed at random, against a plain model of pay, budget and labels.

`LABELWORTH_ROUNDS=2000 pytest tests/project/test_every_route.py` searches for longer.
"""

import contextlib
import json
import os
from dataclasses import dataclass
from fractions import Fraction

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    precondition,
    rule,
    run_state_machine_as_test,
)

import labelworth as lw
from labelworth.errors import BudgetError, ConflictError
from labelworth.pay import cents
from labelworth.workbench.views import Assignment
from tests.project.ledger_model import Deed, merged
from tests.project.team import BATCH_DAYS, ITEMS, LEASE, SITTING, Team

SPELLINGS = {"zoe": ["zoe", "ZOE", " Zoe", "ｚoe"], "ann": ["ann", "Ann"], "cy": ["cy", "CY"]}
people = st.sampled_from(SITTING)
remote = st.sampled_from(list(SPELLINGS))
items = st.integers(0, ITEMS - 1)
choices = st.integers(0, 11)
rates = st.sampled_from(["0.1", "0.25", "0.333", "1"])


@dataclass
class Sheet:
    """A row that a person has imported: the parts it gave, its seconds and its kind."""

    parts: list | None
    places: set
    seconds: int
    kind: str


class EveryRoute(Team):
    # The annotator

    @rule(who=people, ranked=st.booleans())
    def take_next(self, who, ranked):
        if who not in self.held:
            if ranked:
                self.benches[who].refresh()
            found = self.benches[who].next(unranked=True)
            if isinstance(found, Assignment) and found.purpose != "second":
                others = {
                    x.shown.index
                    for x in self.held.values()
                    if not (x.lapsed or x.shown.is_revision)
                }
                assert found.index not in others | {item for _, item in self.batches}
            elif not isinstance(found, Assignment) and found.reason == "budget":
                unit, rate = self.pay(who)
                highest_price = (
                    rate * {"item": 1, "word": max(self.words), "hour": Fraction(1, 60)}[unit]
                )
                assert self.model.spent() + highest_price > self.budget
            self.shows(who, found)

    @rule(who=people, item=items, review=st.booleans())
    def revisit(self, who, item, review):
        if who not in self.held or self.held[who].shown.index != item:
            with contextlib.suppress(ConflictError):
                self.shows(who, self.benches[who].revisit(item, review=review))

    @rule(who=people)
    def take_review(self, who):
        if who not in self.held:
            self.shows(who, self.benches[who].next_review())

    @precondition(lambda self: self.held)
    @rule(turn=choices, choice=choices)
    def submit(self, turn, choice):
        who = sorted(self.held)[turn % len(self.held)]
        held, deed = self.held[who], self.deed(who, choice)
        before = self.project.log.accounts()[who].owed
        label = self.as_label(deed.parts, held.names)
        if self.outdated(deed.parts):
            with pytest.raises(lw.ConflictError):
                self.benches[who].submit(label, held.shown.ticket)
            held.names = self.names
            return
        for _ in range(1 + choice % 2):
            self.benches[who].submit(label, held.shown.ticket)
        del self.held[who]
        if held.pay[0] != "hour" and held.own_deeds == self.model.by(who, deed.item):
            assert float(deed.piece) == pytest.approx(held.shown.price)
        promised = not held.lapsed and deed.piece <= held.shown.price + 1e-9
        if deed.piece and not promised and self.project.log.accounts()[who].owed == before:
            deed.piece = Fraction(0)
        self.model.deeds.append(deed)
        assert promised or not deed.piece or self.within_budget()

    @rule(who=people, choice=choices)
    def label_next(self, who, choice):
        self.take_next(who, False)
        if who in self.held:
            self.submit(sorted(self.held).index(who), choice)

    @precondition(lambda self: self.held)
    @rule(turn=choices, flag=st.booleans())
    def skip(self, turn, flag):
        who = sorted(self.held)[turn % len(self.held)]
        shown = self.held.pop(who).shown
        if flag:
            self.benches[who].flag("odd")
            self.model.deeds.append(Deed(who, "flag", shown.index))
        self.benches[who].skip()
        if shown.purpose not in ("correction", "review"):
            self.model.deeds.append(Deed(who, "skip", shown.index))

    @rule(who=people)
    def undo(self, who):
        last = self.model.undoable(who)
        try:
            shown = self.benches[who].undo()
        except ConflictError:
            return
        assert (shown is None) == (last is None)
        if last is not None:
            self.model.deeds.remove(last)
            staying = who in self.held and self.held[who].shown.index == last.item
            if not (staying and last.kind == "flag"):
                self.shows(who, shown)

    @precondition(lambda self: self.held and self.task != "text")
    @rule(turn=choices)
    def split_a_word(self, turn):
        who = sorted(self.held)[turn % len(self.held)]
        held = self.held[who]
        item, (*words, last) = held.shown.index, held.shown.words
        others = [x.shown.index for name, x in self.held.items() if name != who]
        others += [row["item"] for row in self.rows] + [deed.item for deed in self.model.deeds]
        if len(last) > 1 and item not in others and held.pay == self.pay(who):
            with contextlib.suppress(ConflictError):
                shown = self.benches[who].retokenise([*words, last[0], last[1:]])
                self.words[item] += 1
                self.writers.clear()
                self.shows(who, shown)
                self.held[who].lapsed = held.lapsed and shown.price == held.shown.price

    @rule(who=people)
    def close_and_open(self, who):
        assert self.benches[who].close().earned == cents(self.model.owed(who))
        self.held.pop(who, None)
        self.benches[who] = self.open(who)

    # Time

    @rule(seconds=st.sampled_from([1, 7, 25]))
    def work(self, seconds):
        for bench in self.benches.values():
            bench.touch()
        self.clock.passes(seconds)
        for who, held in self.held.items():
            if held.pay[0] == "hour":
                self.model.for_time[who] += held.pay[1] * seconds / 3600
        for bench in self.benches.values():
            bench.pause()
            bench.resume()

    @rule(days=st.sampled_from([0, 2 * BATCH_DAYS]))
    def leases_end(self, days):
        self.date.passes(2 * LEASE + days * 86400)
        for held in self.held.values():
            held.lapsed = True
        if days:
            self.batches.clear()

    @rule(days=st.sampled_from([1, 400]))
    def set_the_clock_back(self, days):
        self.date.passes(-days * 86400)
        self.clock_went_back = True

    # Labels

    def rename_to(self, number, name):
        self.command("labels", "rename", self.names[number], name)
        self.former_names.add((number, self.names[number]))
        self.names = self.names | {number: name}
        self.settings_changed()

    @rule(turn=choices)
    def rename(self, turn):
        self.rename_to(list(self.names)[turn % len(self.names)], self.new_name())

    @rule(turn=choices)
    def swap_names(self, turn):
        first, second = (list(self.names)[(turn + at) % len(self.names)] for at in range(2))
        names = self.names
        self.rename_to(first, self.new_name())
        self.rename_to(second, names[first])
        self.rename_to(first, names[second])

    @rule(turn=choices, keeps_its_name=st.booleans())
    def split_a_label(self, turn, keeps_its_name):
        old = list(self.names)[turn % len(self.names)]
        parts = [self.names[old] if keeps_its_name else self.new_name(), self.new_name()]
        self.command("labels", "split", self.names[old], "--into", *parts)
        new = dict(enumerate(parts, max(self.names) + 1))
        self.names = {number: name for number, name in self.names.items() if number != old} | new
        self.model.deeds.append(Deed("owner", "split", None, [old]))
        for held in self.held.values():
            held.own_deeds = None
        self.settings_changed()

    # Settings

    @precondition(lambda self: self.sourced)
    @rule(who=st.sampled_from(["zoe", "bob"]))
    def change_source(self, who):
        self.crowd ^= {who}
        if who in self.held:  # A price that was shown is paid, even if the answer is now a review.
            self.held[who].unlabelled |= bool(self.held[who].shown.price)
        self.edit(r"^people = .*", f"people = {json.dumps(sorted(self.crowd))}")

    @rule(who=st.sampled_from([*SITTING, "zoe"]), rate=rates, hourly=st.booleans())
    def change_rate(self, who, rate, hourly):
        unit = self.pays[who][0]
        if who == "zoe":
            unit = "hour" if hourly else "word"
        elif unit == "hour" and who in self.held:
            return
        self.pays[who] = unit, (str(float(rate) * 100) if unit == "hour" else rate)
        self.edit(rf'^"?{who}"? = .*', f'{who} = "{":".join(self.pays[who])}"')

    @rule(change=st.sampled_from([-1, 1, 3]))
    def change_budget(self, change):
        self.budget = max(Fraction(0), self.budget + change)
        self.edit(r"^budget = .*", f"budget = {self.budget}")

    # Python

    @rule(who=st.none() | remote, choice=choices)
    def open_a_learner(self, who, choice):
        """It is used later, whatever has changed by then."""
        name = who and SPELLINGS[who][choice % len(SPELLINGS[who])]
        project = self.scratch.enter_context(lw.open(self.project.path, name))
        self.writers[who] = project.learner, self.names

    @precondition(lambda self: self.writers)
    @rule(turn=choices, item=items, choice=choices)
    def teach_an_open_learner(self, turn, item, choice):
        self.teach_with(list(self.writers)[turn % len(self.writers)], item, choice)

    @rule(who=st.none() | remote, item=items, choice=choices)
    def teach(self, who, item, choice):
        self.open_a_learner(who, choice)
        learner = self.writers[who][0]
        if self.teach_with(who, item, choice) and not self.project.entry(item).disputed:
            assert learner.labelled[item] == self.as_label(self.model.label(item))

    def teach_with(self, who, item, choice):
        learner, names = self.writers[who]
        parts = self.parts(item, choice, names=names)
        if who is None:
            answers, settled = self.model.said(item)
            kind = "review" if settled or set(answers) - {"python"} else "label"
            deed = self.model.answer("python", kind, item, parts, ("item", 0))
        else:
            deed = self.model.answer(who, "label", item, parts, self.pay(who))
        if who in self.crowd or self.outdated(parts):
            with pytest.raises((lw.InputError, lw.ConflictError)):
                learner.teach(item, self.as_label(parts, names))
            return False
        try:
            learner.teach(item, self.as_label(parts, names))
        except BudgetError:
            set_aside = sum(lease.price for lease in self.project.store.leases.live())
            assert deed.piece + self.model.spent() + set_aside > self.budget
            return False
        self.model.deeds.append(deed)
        assert not deed.piece or self.within_budget()
        return True

    @rule(item=items)
    def unteach(self, item):
        self.project.learner.unteach(item)
        self.model.deeds.append(Deed("python", "clear", item))
        for sheet in (s for (_, at), rows in self.sheets.items() if at == item for s in rows):
            sheet.parts = None

    @rule(who=people, item=items, review=st.booleans(), choice=choices)
    def be_overtaken(self, who, item, review, choice):
        """The item gains or loses its label between being shown and being answered."""
        self.revisit(who, item, review)
        if self.model.label(item) is None:
            self.teach(None, item, choice)
        else:
            self.unteach(item)
        if who in self.held:
            self.submit(sorted(self.held).index(who), choice + 1)

    # A machine

    @precondition(lambda self: self.sourced)
    @rule(count=st.integers(1, 2))
    def ask(self, count):
        before = len(list(self.project.log.events()))
        self.command("ask", "--source", "coin", "-n", count)
        answers = [e for e in list(self.project.log.events())[before:] if e.kind == "noisy"]
        for event in answers:
            assert self.model.own("coin", event.item) is None
            parts = [number for number, name in self.names.items() if name == event.label]
            self.model.deeds.append(Deed("coin", "noisy", event.item, parts, piece=Fraction("0.3")))
        assert len(answers) <= count
        assert not answers or self.within_budget()

    # Batches

    @rule(who=remote, count=st.integers(1, 3))
    def hand_out(self, who, count):
        path = self.new_file()
        self.command("next", "-n", count, "--annotator", who, "--days", BATCH_DAYS, "-o", path)
        pieces = 0
        for row in map(json.loads, path.read_text().splitlines() if path.exists() else ()):
            item = self.project.index_of(row["id"])
            asked = row.get("ask") and [at - 1 for at in row["ask"]]
            terms = {"batch": path, "pay": self.pay(who), "names": self.names}
            self.rows.append({"who": who, "item": item, "asked": asked, "row": row, **terms})
            deed = self.model.answer(who, "label", item, self.parts(item, 0, asked), self.pay(who))
            self.batches[who, item] = deed.piece
            pieces += deed.piece
        assert not pieces or self.within_budget()

    @precondition(lambda self: self.rows)
    @rule(turn=choices, choice=choices, seconds=st.sampled_from([8, 86]), partly=st.booleans())
    def take_back(self, turn, choice, seconds, partly):
        who, item, asked, row, batch, pay, names = self.rows[turn % len(self.rows)].values()
        parts = self.parts(item, choice % 2, asked, names)
        places = [at for at, part in enumerate(parts) if part is not None]
        if partly:
            places = places[:1]
            parts = self.parts(item, choice % 2, places, names)
        sheets = self.sheets.setdefault((batch, item), [])
        same = [sheet for sheet in sheets if sheet.places & set(places)]
        paid = sum(sheet.seconds for sheet in same)
        # A row with a class that has been split since must not cancel the split.
        outdated = self.outdated(parts)
        filled = {
            "label": self.as_label(parts, names),
            "seconds": paid if outdated and same else seconds,
            "annotator": SPELLINGS[who][choice % len(SPELLINGS[who])],
        }
        (path := self.new_file()).write_text(json.dumps(row | filled))
        self.command("import", path, may_fail=outdated)
        if outdated:
            return
        if not same:
            self.batches.pop((who, item), None)

        kind = same[-1].kind if same else "noisy" if who in self.crowd else "label"
        said = None
        for sheet in same:
            said = merged(sheet.parts, said)
        if merged(parts, said) != said:
            self.model.deeds.append(self.model.answer(who, kind, item, parts, pay, imported=True))
        if merged(parts, said) != said or seconds != paid:
            sheets.append(Sheet(parts, set(places), seconds - paid, kind))
            self.pay_time(who, pay, seconds - paid)

    def pay_time(self, who, pay, seconds):
        self.model.for_time[who] += pay[1] * seconds / 3600 if pay[0] == "hour" else 0

    @rule(who=remote, choice=choices, seconds=st.sampled_from([8, 86]), hourly=st.booleans())
    def work_on_a_batch(self, who, choice, seconds, hourly):
        if who == "zoe":
            self.change_rate(who, "0.25", hourly)
        before = len(self.rows)
        self.hand_out(who, 1)
        if len(self.rows) > before:
            self.take_back(before, choice, seconds, partly=False)

    @rule(who=remote, item=items, choice=choices)
    def correct_an_export(self, who, item, choice):
        answers, settled = self.model.said(item)
        label, parts = self.model.label(item), self.parts(item, choice)
        waiting = any(
            (row["who"], row["item"]) == (who, item) and (row["batch"], item) not in self.sheets
            for row in self.rows
        )
        unfit = label in (None, parts) or None in label or self.project.entry(item).disputed
        if unfit or waiting or who in self.crowd:
            return
        # One such row cannot be told from an unchanged row of an export from before a swap.
        if all(
            (old, self.names[new]) in self.former_names
            for old, new in zip(label, parts, strict=True)
            if old != new
        ):
            return
        self.command("export", "-o", path := self.new_file())
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        row = next(row for row in rows if row["id"] == self.project.entry(item).record.id)
        path.write_text(json.dumps(row | {"label": self.as_label(parts)}))
        for _ in range(1 + choice % 2):
            self.command("import", path, "--review", "--annotator", who, "--seconds", self.files)
        kind = "label" if settled is None and list(answers) == [who] else "review"
        pay = self.pay(who)
        self.model.deeds.append(self.model.answer(who, kind, item, parts, pay, imported=True))
        self.pay_time(who, pay, self.files)
        self.batches.pop((who, item), None)


@pytest.mark.parametrize(
    ("task", "unit", "sourced"),
    [
        ("text", "item", False),
        ("text", "item", True),
        ("tagging", "item", False),
        ("tagging", "word", False),
    ],
    ids=["texts", "sources", "sentences", "words"],
)
def test_every_route_keeps_the_pay_and_the_budget_right(task, unit, sourced):
    run_state_machine_as_test(
        type("Team", (EveryRoute,), {"task": task, "unit": unit, "sourced": sourced}),
        settings=settings(
            max_examples=int(os.environ.get("LABELWORTH_ROUNDS", "7")),
            stateful_step_count=60,
            phases=[Phase.generate],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        ),
    )
