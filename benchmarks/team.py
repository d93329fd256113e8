"""Eight annotator processes on one project, some of them killed midway.

They have different pay models, and now and then undo or skip. Each writes down what it was given
and what was acknowledged, and those notes are then held against the project.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import random
import sys
import tempfile
import time
from collections import defaultdict
from fractions import Fraction
from itertools import combinations
from pathlib import Path

from labelworth.errors import BudgetError
from labelworth.pay import cents
from labelworth.project import Project
from labelworth.project.integrity import check
from labelworth.project.reports.pay import PayReport
from labelworth.project.reports.status import StatusReport
from labelworth.workbench.local import LocalWorkbench
from labelworth.workbench.views import Stop
from tests.project.samples import FakeTime, make_project, truth

RATES = ["item:0.03", "item:0.035", "item:0.04", "word:0.007", "word:0.01"]
RATES += ["hour:18.50", "hour:21", "hour:16.33"]
PEOPLE = {f"annotator-{number}": rate for number, rate in enumerate(RATES, 1)}
SLOWEST = 12
HIGHEST_PRICE = Fraction(21 * SLOWEST, 3600)


def annotate(folder: Path, name: str, labels: int) -> None:
    rng, clock = random.Random(name), FakeTime()
    notes = (folder / f"{name}.notes").open("a", buffering=1)

    def note(*what: object) -> None:
        notes.write(json.dumps([time.monotonic(), *what]) + "\n")

    with notes, LocalWorkbench(Project(folder / "p"), name, clock) as workbench:
        while workbench.progress().mine < labels:
            item = workbench.next()
            if isinstance(item, Stop):
                if item.reason != "preparing":
                    return
                workbench.refresh()
                continue
            note("got", item.id)
            seconds = rng.randint(2000, SLOWEST * 1000) / 1000
            clock.passes(seconds)
            time.sleep(0.002)
            note("leaving", item.id)
            if item.unpaid:  # It says so on the screen: an undo came after the budget was spent.
                seconds = 0
            if rng.random() < 0.03:
                workbench.skip()
                note("skipped", item.id, seconds)
                continue
            workbench.submit(truth("text", item))
            note("saved", item.id, seconds, truth("text", item))
            if rng.random() < 0.03:
                note("undoing", item.id)
                try:
                    workbench.undo()
                except BudgetError:  # Others' hours have passed the budget, so the answer stays.
                    note("saved", item.id, 0, truth("text", item))


def read_notes(folder: Path, name: str) -> list[list]:
    path = folder / f"{name}.notes"
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [json.loads(line) for line in lines if line.endswith("\n")]


def work(folder: Path, labels: int) -> int:
    """Run the team. Three are killed at different stages, and two of them start again."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["labelworth.project.learners", "labelworth.models.gp.config"])

    def start(name: str) -> multiprocessing.process.BaseProcess:
        process = context.Process(target=annotate, args=(folder, name, labels))
        process.start()
        return process

    running = {name: start(name) for name in PEOPLE}
    doomed = {"annotator-1": 0.1, "annotator-6": 0.2, "annotator-4": 0.3}
    killed = 0
    while doomed and any(running[name].is_alive() for name in doomed):
        time.sleep(0.01)
        for name, share in list(doomed.items()):
            if sum(note[1] == "saved" for note in read_notes(folder, name)) >= share * labels:
                del doomed[name]
                victim = running.pop(name)
                victim.kill()
                victim.join()
                killed += victim.exitcode != 0
                if name != "annotator-4":
                    running[name] = start(name)
    for process in running.values():
        process.join()
        assert process.exitcode == 0
    return killed


def audit(folder: Path, budget: Fraction | None) -> dict[str, object]:
    project = Project(folder / "p")
    answers = {
        entry.record.id: project.log.state(entry.index).answers
        for entry in project.entries(only_labelled=True)
    }
    lines, figures = (
        PayReport(project.config).statement(),
        StatusReport(project.config).figures(quality=False),
    )
    acknowledged = lost = wrong_pay = 0
    held = defaultdict(list)
    for name, pay in PEOPLE.items():
        saved, seconds, since = {}, Fraction(0), 0.0
        for moment, what, item, *rest in read_notes(folder, name):
            if what == "got":
                since = moment
            elif what == "leaving":
                held[item].append((since, moment))
            elif what == "undoing":
                del saved[item]
            else:
                seconds += Fraction(str(rest[0]))
                saved |= {item: rest[1]} if what == "saved" else {}
        acknowledged += len(saved)
        lost += sum(answers.get(item, {}).get(name) != label for item, label in saved.items())
        unit, rate = pay.split(":")
        own = [project.entry(project.index_of(item)) for item in answers if name in answers[item]]
        count, words = len(own), sum(len(entry.record.text.split()) for entry in own)
        due = Fraction(rate) * {"item": count, "word": words, "hour": seconds / 3600}[unit]
        owed = sum(line.owed for line in lines if line.annotator == name)
        # A kill may fall between saving an item's time and noting it down.
        unnoted = HIGHEST_PRICE if name == "annotator-6" else 0
        wrong_pay += not cents(due) <= owed <= cents(due + unnoted)
    twice = {item for item in answers | held if project.config.needs_two_answers(item)}
    doubled = sum(len(given) > 1 + (item in twice) for item, given in answers.items())
    doubled += sum(
        a[0] < b[1] and b[0] < a[1]
        for item, spans in held.items()
        if item not in twice
        for a, b in combinations(spans, 2)
    )
    wrong_pay += float(sum(line.owed for line in lines)) != figures["owed"]
    over = max(0, project.log.spent() - budget) if budget else 0
    return {
        "Acknowledged labels": acknowledged,
        "Items meant for two, and so labelled": sum(len(answers.get(i, ())) == 2 for i in twice),
        "Spent": figures["owed"],
        "Over the budget": cents(Fraction(over)),
        "Errors: labels lost": lost,
        "Errors: unintended double assignments": doubled,
        "Errors: over the budget by more than the items in hand": int(
            over > len(PEOPLE) * HIGHEST_PRICE
        ),
        "Errors: statements that differ from the notes": wrong_pay,
        "Errors found by `check`": len(check(project.path)),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labels", type=int, default=500, help="for each annotator")
    labels = parser.parse_args().labels
    results = {}
    for budget in (None, Fraction(labels, 5)):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            settings = {"rates": PEOPLE, "double": 0.1, "budget": budget and float(budget)}
            make_project(folder / "p", count=labels * 10, **settings).close()
            killed = work(folder, labels)
            title = f"Budget of {float(budget):g}" if budget else "No budget"
            results[title] = {"Processes killed": killed, **audit(folder, budget)}
    print(f"| | {' | '.join(results)} |\n| --- | ---: | ---: |")
    for row in next(iter(results.values())):
        print(f"| {row} | {' | '.join(str(column[row]) for column in results.values())} |")
    return int(any(n for c in results.values() for row, n in c.items() if row.startswith("Errors")))


if __name__ == "__main__":
    sys.exit(main())
