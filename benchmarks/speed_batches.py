"""A batch of 1,000 beside one of 100, as the command `next` and as a learner's query."""

from __future__ import annotations

import csv
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import labelworth as lw
from benchmarks import datasets
from benchmarks.speed_classification import made_up_texts, seconds, table

SIZES = (100, 1000)


def command(*arguments: object) -> float:
    """The CPU seconds of one command."""
    began = sum(os.times()[2:4])
    words = [sys.executable, "-m", "labelworth", *map(str, arguments)]
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
    return sum(os.times()[2:4]) - began


def rows(
    name: str, texts: list[str], gold: list[str], labels: int, folder: Path
) -> list[list[str]]:
    with (folder / "pool.csv").open("w", encoding="utf-8", newline="") as file:
        known = gold[:labels] + [""] * (len(gold) - labels)
        csv.writer(file).writerows([("text", "label"), *zip(texts, known, strict=True)])
    command("init", folder / "p", folder / "pool.csv", "--task", "text", "--embeddings", "none")
    with lw.open(folder / "p") as project:
        learner = project.learner
        learner.query()  # The fit is cached, so that no command is timed with it.
        queries = [seconds(partial(learner.query, size), 1) for size in SIZES]
    commands = []
    for size in SIZES:
        copy = shutil.copytree(folder / "p", folder / f"copy-{size}")
        options = "-n", size, "--annotator", "ann", "-o", folder / f"{size}.csv"
        commands.append(command("next", copy, *options))
    return [
        [name, f"{labels:,}", way, f"{small:.2f} s", f"{large:.2f} s", f"{large / small:.1f}"]
        for way, (small, large) in (("`next`", commands), ("`Learner.query`", queries))
    ]


def main() -> None:
    data, (texts, classes) = datasets.intents(0), made_up_texts(100_000, 10)
    cases = [
        ("Banking77", data.items, data.gold, 3000),
        ("100,000 made-up texts", texts, [f"class {each}" for each in classes], 30_000),
    ]
    found = []
    for case in cases:
        with tempfile.TemporaryDirectory() as scratch:
            found += rows(*case, Path(scratch))
    table("Large batches", ["Pool", "Labels", "By", "100 items", "1,000 items", "Ratio"], found)


if __name__ == "__main__":
    main()
