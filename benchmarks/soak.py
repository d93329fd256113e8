"""A team on one server that is killed and restarted, on a line that loses replies.

    python -m benchmarks.soak [--people 50] [--seconds 300] [--kills 3]

Each simulated annotator is the real client on a thread, and answers with Banking77's published
labels. It keeps its own account of what it was told was accepted, and of what that is worth.
"""

from __future__ import annotations

import argparse
import os
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

import psutil

from benchmarks.datasets import data_folder
from benchmarks.serving import Relay, Served
from benchmarks.terminal import Terminal
from labelworth.formats.reading import read
from labelworth.project import create
from labelworth.project.integrity import check
from labelworth.project.reports.pay import PayReport
from labelworth.server.client import RemoteWorkbench
from labelworth.server.connection import Connection
from labelworth.workbench.views import Action, Assignment

PACE = 2.0
RATES = ["item:0.05", "item:0.05", "item:0.05", "item:0.05", "hour:90"]
"""By turns. At this pace, an hourly annotator earns what the others do."""
HOURLY_STAY = 0.7
"""Hourly annotators leave after this share of the run, so that the budget is a hard limit."""


class Annotator(RemoteWorkbench):
    """Answers at its pace, and now and then skips, or takes an answer back and gives it again."""

    def __init__(self, connection: Connection, truth: dict[str, str]) -> None:
        super().__init__(connection)
        self.truth, self.rng = truth, random.Random(self.annotator)
        self.given: dict[str, str] = {}
        self.milliseconds = self.waits = self.unranked = 0

    def _apply(self, action: Action) -> Assignment | None:
        result = super()._apply(action)
        self.milliseconds += action.milliseconds
        return result

    def work(self, until: float) -> None:
        due = time.monotonic() + self.rng.uniform(0, PACE)
        while (now := time.monotonic()) < until:
            self.tick()
            item = self.next(unranked=now >= due)
            if now >= due:
                due += PACE
                if isinstance(item, Assignment):
                    self.answer(item)
                else:
                    self.waits += item.reason != "budget"
            elif self.stale:
                self.refresh()
            else:
                time.sleep(min(due - now, 0.5))
        for _ in range(120):
            if not self.activity.endswith("not yet saved") and not self.notice:
                break
            time.sleep(0.5)
            self.refresh()
        self.close()

    def answer(self, item: Assignment) -> None:
        roll = self.rng.random()
        if roll < 0.02:
            self.skip()
            return
        if roll < 0.04:
            self.submit(self.info.labels[0].name)
            self.undo()
        self.submit(self.truth[item.id])
        assert item.id not in self.given
        self.given[item.id] = self.truth[item.id]
        self.unranked += item.purpose == "unranked"

    def owed(self) -> Decimal:
        rate = self.info.rate
        hourly = self.info.pay_unit == "hour"
        exact = rate * self.milliseconds / 3_600_000 if hourly else rate * len(self.given)
        return exact.quantize(Decimal("0.01"), ROUND_HALF_UP)


def memory(process: int) -> int:
    """The resident bytes of a process and its children."""
    with suppress(psutil.Error):
        parent = psutil.Process(process)
        return sum(each.memory_info().rss for each in [parent, *parent.children(recursive=True)])
    return 0


def local_memory(folder: Path) -> int:
    """The most that one annotator takes on the folder, over ten labels."""
    peak = 0
    with Terminal("annotate", folder, "--annotator", "alone") as terminal:
        terminal.wait_for("Find")
        for step in range(100):
            if step % 10 == 9:
                terminal.send("\r")
            terminal.read(0)
            time.sleep(0.2)
            peak = max(peak, memory(terminal.process.pid))
    return peak


def soak(folder: Path, people: int, seconds: float, kills: int) -> list[str]:
    """Run it, print the figures, and return whatever is wrong."""
    reading = read(data_folder() / "banking77/train.csv", "text")
    [(source, records)] = [(source, list(records)) for source, records in reading]
    rates = {f"annotator-{n}": RATES[n % len(RATES)] for n in range(people)}
    budget = Decimal(int(0.88 * people * seconds / PACE)) * Decimal("0.05")
    settings = {"task": "text", "labels": reading.labels, "budget": str(budget), "rates": rates}
    truth = {record.id: record.label for record in records}
    project = create(folder, {**settings, "pay": RATES[0]}, [(source, records)], "ignore")
    tokens = [
        project.store.invitations.make(project.ledger.person(x, True), "annotator") for x in rates
    ]

    server, peak, breaks = Served(folder), 0, 0
    with Relay(server.port) as relay, ThreadPoolExecutor(people) as threads:
        try:
            team = [Annotator(Connection(relay.address, token), truth) for token in tokens]
            for annotator in team * 600:
                if not isinstance(annotator.next(), Assignment):
                    annotator.refresh()
                    time.sleep(0.05)
            began, rng = time.monotonic(), random.Random(0)
            stays = [HOURLY_STAY if x.info.pay_unit == "hour" else 1 for x in team]
            jobs = [
                threads.submit(x.work, began + stay * seconds)
                for x, stay in zip(team, stays, strict=True)
            ]
            deaths = [began + seconds * 0.6 * (n + 1) / kills for n in range(kills)]
            while time.monotonic() < began + seconds:
                time.sleep(0.25)
                peak = max(peak, memory(server.process.pid))
                leaving = any(abs(time.monotonic() - began - x * seconds) < 5 for x in set(stays))
                relay.broken = not leaving and rng.random() < (0.7 if relay.broken else 0.02)
                if deaths and time.monotonic() >= deaths[0]:
                    server.kill()
                    server, deaths = Served(folder, port=server.port), deaths[1:]
            relay.broken = False
            for job in jobs:
                job.result(180)
            breaks = relay.lost_replies
        finally:
            server.kill()

    accepted = Counter((x.annotator, *pair) for x in team for pair in x.given.items())
    ids = project.store.items.ids()
    stored = Counter((x.annotator, ids[x.item], x.label) for x in project.log.active_labels())
    lines = Counter()
    for line in PayReport(project.config).statement("all"):
        lines[line.annotator] += line.owed
    wrong = [x.annotator for x in team if lines[x.annotator] != x.owed()]
    twice = sum(count - 1 for count in Counter(item for _, item, _ in stored.elements()).values())
    spent, lost, extra = (
        project.log.spent(),
        (accepted - stored).total(),
        (stored - accepted).total(),
    )
    problems = check(folder)
    toml = folder / "project.toml"
    toml.write_text(toml.read_text().replace("\nbudget = ", "\n# budget = "))
    alone = local_memory(folder)
    rows = {
        "Annotators": people,
        "Seconds": f"{seconds:.0f}",
        "Kills of the server": kills,
        "Replies lost with their connection": f"{breaks:,}",
        "Labels accepted on the screen": f"{accepted.total():,}",
        "Of those, random items that stood in for a late ranking": sum(x.unranked for x in team),
        "Turns with no item ready": sum(x.waits for x in team),
        "Labels lost": lost,
        "Labels doubled, or items given to two people": extra + twice,
        "Budget": budget,
        "Spent": f"{float(spent):.2f}",
        "Statements that differ from the annotator's own account": len(wrong),
        "The server's peak memory, MB": f"{peak / 1e6:,.0f}",
        "One local annotator's, MB": f"{alone / 1e6:,.0f}",
    }
    print("| Figure | Value |\n| --- | --- |")
    print("\n".join(f"| {name} | {value} |" for name, value in rows.items()))
    problems += [f"the statement of {name} is wrong" for name in wrong]
    problems += ["labels were lost or doubled"] * bool(lost or extra or twice)
    return problems + ["the budget was passed"] * (spent > budget)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=300)
    parser.add_argument("--kills", type=int, default=3)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = scratch
        problems = soak(Path(scratch, "project"), **vars(parser.parse_args()))
    print(*problems, sep="\n")
    return bool(problems)


if __name__ == "__main__":
    raise SystemExit(main())
