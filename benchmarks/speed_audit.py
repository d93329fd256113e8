"""`audit` and `status` against `next`, in made-up projects with many labels.

    python -m benchmarks.speed_audit [--scales 1 10] [--tasks text table tagging]

Each command is a process of its own, and its time is CPU time. `next` is timed on its second run,
when any checkpoint of the model has been written. The audit has 200 answers.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.speed_classification import made_up_texts
from labelworth.formats.records import Record, SourceFile
from labelworth.project import Project, create

ITEMS, LABELS, AUDITED, CLASSES, COLUMNS = 5000, 3000, 200, 10, 20
NAMES = [f"c{number}" for number in range(CLASSES)]


def made_up(task: str, count: int) -> tuple[list[Record], list[Any]]:
    """Records without labels, and their true ones."""
    texts, classes = made_up_texts(count, CLASSES)
    gold: list[Any] = [NAMES[each] for each in classes]
    records = [Record(str(at), text) for at, text in enumerate(texts)]
    if task == "table":
        rng = np.random.default_rng(0)
        rows = rng.normal(size=(CLASSES, COLUMNS))[classes] + rng.normal(0, 1.5, (count, COLUMNS))
        for record, row in zip(records, rows.tolist(), strict=True):
            record.fields = {f"x{column}": value for column, value in enumerate(row)}
    if task == "tagging":
        for record in records:
            record.words = record.text.split()
        gold = [[NAMES[zlib.crc32(x[-1].encode()) % CLASSES] for x in r.words] for r in records]
    return records, gold


def seconds(*arguments: object) -> float:
    before = os.times()
    command = [sys.executable, "-m", "labelworth", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def measure(task: str, scale: int, folder: Path) -> None:
    records, gold = made_up(task, scale * ITEMS)
    for record, label in zip(records[: scale * LABELS], gold, strict=False):
        record.label = label
    settings = {"task": task, "labels": NAMES, "embeddings": "none", "audit": 0}
    path = folder / "project"
    create(path, settings, [(SourceFile("pool.jsonl", "jsonl"), records)]).close()

    def next_batch(name: str) -> float:
        return seconds("next", path, "-n", 20, "--annotator", name, "-o", folder / f"{name}.jsonl")

    times = [seconds("audit", path)]
    with Project(path) as project:
        audit = project.audit()
        drawn = audit.draw(AUDITED)
        with project.store.writing():
            for index in drawn:
                audit.record(index, gold[index])
    first, base = next_batch("ann"), next_batch("bob")
    times.append(seconds("status", path, "--quality"))
    ratios = " | ".join(f"{each / base:.2f}" for each in times)
    sizes = f"{scale * ITEMS:,} | {scale * LABELS:,}"
    print(f"| {task} | {sizes} | {first:.1f} s | {base:.1f} s | {ratios} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--tasks", nargs="+", default=["text", "table", "tagging"])
    arguments = parser.parse_args()
    print(
        "| Task | Items | Labels | First `next` | `next` | `audit` with nothing drawn, over that "
        "| `status` with an audit, over that |\n| --- " + "| ---: " * 6 + "|"
    )
    for scale in arguments.scales:
        for task in arguments.tasks:
            with tempfile.TemporaryDirectory() as folder:
                measure(task, scale, Path(folder))


if __name__ == "__main__":
    main()
