"""Kill labelworth at random moments, and check what it leaves behind.

Each trial forks a process that labels, imports, exports, migrates or makes a project, and sends
it SIGKILL at a moment drawn evenly from the time that the job takes undisturbed.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from labelworth import cli
from labelworth.project import Project, migrations
from labelworth.project.integrity import check
from labelworth.project.store import schema
from labelworth.workbench.local import LocalWorkbench
from tests.project.samples import label, make_project, records, truth

ITEMS, ANSWERS, LABELS = 3000, 300, 80
Say = Callable[[object], None]


def in_child(job: Callable[[Say], None], kill_after: float | None) -> tuple[list, bool]:
    """Run a job in a new process. Returns what it reported, and whether it died of the kill."""
    with tempfile.TemporaryFile() as reports:
        child = os.fork()
        if not child:
            try:
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
                job(lambda value: os.write(reports.fileno(), json.dumps(value).encode() + b"\n"))
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        if kill_after is not None:
            time.sleep(kill_after)
            os.kill(child, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL), f"the job failed by itself, with status {status}"
        reports.seek(0)
        return [json.loads(line) for line in reports if line.endswith(b"\n")], status != 0


def command(*words: object) -> None:
    assert cli.main([str(word) for word in words]) == 0


def labels_of(folder: Path) -> dict[str, object]:
    with Project(folder) as project:
        return {entry.record.id: entry.label for entry in project.entries(only_labelled=True)}


def labelling(folder: Path, acknowledge: Say) -> None:
    with LocalWorkbench.open(folder / "p", "ann") as workbench:
        for _ in range(LABELS):
            (item,) = label(workbench)
            acknowledge([item.id, truth("text", item)])


def after_labelling(folder: Path, acknowledged: list, before: dict) -> None:
    now = labels_of(folder / "p")
    assert dict(acknowledged).items() <= now.items(), "an acknowledged label is lost"
    assert len(now) - len(before) - len(acknowledged) in (0, 1), "labels appeared from nowhere"
    with LocalWorkbench.open(folder / "p", "ann") as workbench:
        assert workbench.progress().spent == len(now) - len(before)
        assert workbench.next(unranked=True).id not in now


def importing(folder: Path, acknowledge: Say) -> None:
    command("import", folder / "p", folder / "answers.jsonl", "--annotator", "bob")
    acknowledge("done")


def after_importing(folder: Path, acknowledged: list, before: dict) -> None:
    gained = len(labels_of(folder / "p")) - len(before)
    assert gained == ANSWERS or (gained == 0 and not acknowledged), "the import is half done"
    in_child(lambda acknowledge: importing(folder, acknowledge), None)
    with Project(folder / "p") as project:
        assert project.log.spent() == ANSWERS, "importing again paid twice, or not at all"


def exporting(folder: Path, acknowledge: Say) -> None:
    command("export", folder / "p", "-o", folder / "out.jsonl")
    acknowledge("done")


def after_exporting(folder: Path, acknowledged: list, before: dict) -> None:
    text = (folder / "out.jsonl").read_text()
    if acknowledged or text != "an older export\n":
        assert len([json.loads(line) for line in text.splitlines()]) == ITEMS


def _trial_step(database: sqlite3.Connection) -> None:
    database.execute("ALTER TABLE items ADD COLUMN length INTEGER")
    database.execute("UPDATE items SET length = length(text)")


def migrating(folder: Path, acknowledge: Say) -> None:
    """Two made-up steps beyond the present version, through the real machinery."""
    migrations.STEPS |= {
        schema.VERSION: _trial_step,
        schema.VERSION + 1: lambda database: database.execute("CREATE INDEX i ON items (length)"),
    }
    migrations.migrate(folder / "p" / "labels.sqlite", schema.VERSION + 2)
    acknowledge("done")


def after_migrating(folder: Path, acknowledged: list, before: dict) -> None:
    with closing(sqlite3.connect(folder / "p" / "labels.sqlite")) as database:
        version = database.execute("PRAGMA user_version").fetchone()[0]
    assert version == schema.VERSION + 2 or (version == schema.VERSION and not acknowledged)
    migrating(folder, lambda _: None)
    with closing(sqlite3.connect(folder / "p" / "labels.sqlite")) as database:
        assert database.execute("SELECT count(length) FROM items").fetchone()[0] == ITEMS
        database.execute(f"PRAGMA user_version = {schema.VERSION}")


def creating(folder: Path, acknowledge: Say) -> None:
    make_project(folder / "new", count=ITEMS).close()
    acknowledge("done")


def after_creating(folder: Path, acknowledged: list, before: dict) -> None:
    if not acknowledged and not (folder / "new").exists():
        creating(folder, lambda _: None)
    with Project(folder / "new") as project:
        assert len(project) == ITEMS
    assert not list(folder.glob(".*")), "a draft is left over"


JOBS = {
    "labelling": (labelling, after_labelling),
    "importing": (importing, after_importing),
    "exporting": (exporting, after_exporting),
    "migrating": (migrating, after_migrating),
    "making a project": (creating, after_creating),
}


def prepare(folder: Path) -> None:
    make_project(folder / "p", count=ITEMS, labelled=20, pay="item:1").close()
    (folder / "out.jsonl").write_text("an older export\n")
    answers = list(records("text", 20 + ANSWERS))[20:]
    rows = (json.dumps({"id": r.id, "label": truth("text", r), "seconds": 3}) for r in answers)
    (folder / "answers.jsonl").write_text("\n".join(rows))

    def rank(_: Say) -> None:
        with LocalWorkbench.open(folder / "p", "ann") as workbench:
            workbench.refresh()

    # The model runs only in children, since a process that has started threads cannot fork.
    in_child(rank, None)


def trial(root: Path, name: str, kill_after: float | None) -> tuple[bool, float]:
    job, verify = JOBS[name]
    folder = root / "trial"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(root / "start", folder)
    before = labels_of(folder / "p")
    began = time.perf_counter()
    acknowledged, killed = in_child(lambda acknowledge: job(folder, acknowledge), kill_after)
    took = time.perf_counter() - began
    verify(folder, acknowledged, before)
    assert check(folder / "p") == []
    assert before.items() <= labels_of(folder / "p").items(), "an earlier label is lost"
    return killed, took


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50, help="for each kind of job")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng, failures = random.Random(arguments.seed), 0
    # Loaded before forking, so that kills fall in the work and not among the imports.
    for module in ("cli.export", "project.io.batches", "project.learners"):
        __import__(f"labelworth.{module}")
    for module in ("models.gp", "evaluation.quality", "strategies.evsi"):
        __import__(f"labelworth.{module}")
    print("| Job | Killed while running | Errors |\n| --- | ---: | ---: |", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        prepare(root / "start")
        for name in JOBS:
            length = min(trial(root, name, None)[1] for _ in range(2))
            kills = problems = 0
            while kills + problems < arguments.kills:
                try:
                    kills += trial(root, name, rng.uniform(0, length))[0]
                except Exception:
                    traceback.print_exc()
                    problems += 1
            failures += problems
            print(f"| {name} | {kills + problems} | {problems} |", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
