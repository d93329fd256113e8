"""How long the annotator keeps a person waiting, on the clock and through a pseudo-terminal.

The pool is all of UD English EWT train, with 10,000 words labelled.
"""

from __future__ import annotations

import re
import tempfile
import time
from pathlib import Path

import numpy as np
import tomlkit

from benchmarks.datasets import TREEBANKS, data_folder
from benchmarks.terminal import Terminal
from labelworth.formats.reading import read
from labelworth.project import create
from labelworth.workbench.local import LocalWorkbench

LABELLED_WORDS = 10_000
PRESSES = 120
OPENINGS = 5
SENTENCE = r"╭─[^╮]* · \d+ words?.*╯"
"""The item's frame, from its title to its last corner."""
NEXT_PAGE = r"▲ \d+ more"
DOING = {"encoding": "while encoding", "learning": "while re-ranking"}


def make_project(folder: Path, embeddings: str = "none") -> None:
    reading = read(data_folder() / f"{TREEBANKS['ewt']}-ud-train.conllu", "tagging")
    [(source, records)] = [(source, list(records)) for source, records in reading]
    words = 0
    for at in np.random.default_rng(0).permutation(len(records)):
        if words >= LABELLED_WORDS:
            records[at].label = None
        words += len(records[at].words)
    settings = {"task": "tagging", "labels": reading.labels, "pay": "hour:18", "budget": 1000}
    create(folder, settings, [(source, records)]).close()
    with LocalWorkbench.open(folder) as bench:
        bench.refresh()
    with (path := folder / "project.toml").open(encoding="utf-8") as file:
        stated = tomlkit.load(file)
    stated["embeddings"] = embeddings
    path.write_text(tomlkit.dumps(stated), "utf-8")


def opening(folder: Path) -> float:
    began = time.perf_counter()
    with Terminal("annotate", folder) as terminal:
        terminal.wait_for(SENTENCE)
        seconds = time.perf_counter() - began
        terminal.send("\x11")
        terminal.wait_for("Spent")
    return seconds


def accept(terminal: Terminal, count: int, pause: float) -> tuple[float, str]:
    """Save the sentence as the `count`th, with a pause before each Enter.

    One that is longer than the screen takes an Enter for each page, and the last of them is timed.

    Returns:
        The seconds from that Enter to the next sentence, and what was drawn before it.
    """
    saved, drawn = rf"Labelled +{count}\b", ""
    while True:
        until = time.perf_counter() + pause
        while (left := until - time.perf_counter()) > 0:
            terminal.read(left)
        drawn += terminal.wait_for()
        began = time.perf_counter()
        terminal.send("\r")
        if re.search(saved, terminal.wait_for(f"{saved}|{NEXT_PAGE}")):
            terminal.wait_for(SENTENCE)
            return time.perf_counter() - began, drawn


def presses(folder: Path) -> dict[str, list[float]]:
    """Seconds from each Enter to the next sentence, by what the title bar said at the time."""
    waits: dict[str, list[float]] = {"while re-ranking": [], "at rest": [], "while encoding": []}
    when = "while re-ranking"
    pauses = np.random.default_rng(0).uniform(0.05, 0.5, PRESSES)
    with Terminal("annotate", folder) as terminal:
        terminal.wait_for(SENTENCE)
        for count, pause in enumerate(pauses, 1):
            seconds, drawn = accept(terminal, count, pause)
            if titles := re.findall(r"labelworth.*?[●○]", drawn, re.DOTALL):
                when = next((name for word, name in DOING.items() if word in titles[-1]), "at rest")
            waits[when].append(seconds)
    return waits


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "ewt")
        make_project(folder)
        rows = {"Command to first sentence, reopened": [opening(folder) for _ in range(OPENINGS)]}
        waits = presses(folder)
        make_project(folder := Path(scratch, "encoded"), "auto")
        encoding = presses(folder)
    rows["Enter to next sentence, all"] = [wait for some in waits.values() for wait in some]
    rows |= {f"Enter to next sentence, {when}": some for when, some in waits.items() if some}
    rows["The same, with an encoder at work"] = [x for some in encoding.values() for x in some]
    rows["Of those, while the title said so"] = encoding["while encoding"]
    print("| Wait | Times | Median, ms | 95th percentile, ms | Longest, ms |")
    print("| --- | --- | --- | --- | --- |")
    for name, seconds in rows.items():
        figures = " | ".join(f"{ms:,.0f}" for ms in 1000 * np.percentile(seconds, [50, 95, 100]))
        print(f"| {name} | {len(seconds)} | {figures} |")


if __name__ == "__main__":
    main()
