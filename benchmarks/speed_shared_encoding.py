"""Several annotators open one new project on one machine, whose texts must be encoded."""

from __future__ import annotations

import csv
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil

from benchmarks.speed_classification import made_up_texts, table
from labelworth.project.embeddings import MIN_ENCODED

TEXTS = 2000
ANNOTATOR = """
import sys, time
from labelworth.workbench.local import LocalWorkbench
workbench = LocalWorkbench.open(sys.argv[1], sys.argv[2], separate_process=True)
while True:  # As the screen does while nobody presses a key.
    workbench.tick()
    if workbench.stale:
        workbench.refresh()
    time.sleep(0.2)
"""


def vectors_in(project: Path) -> int:
    for path in (project / "cache").glob("vectors-*.sqlite"):
        with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as cache:
            return int(cache.execute("SELECT count(*) FROM vectors").fetchone()[0])
    return 0


def measure(annotators: int) -> list[float]:
    """Seconds to the first useful vectors and to all, the models' CPU seconds until then, and the
    seconds for which they outlive their killed annotators."""
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        project, texts = Path(scratch, "p"), Path(scratch, "texts.csv")
        with texts.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([["text"], *zip(made_up_texts(TEXTS, 2)[0])])
        options = [
            "--task=text",
            "--labels=a,b",
            "--embeddings=sentence-transformers/all-MiniLM-L6-v2",
        ]
        init = [sys.executable, "-m", "labelworth", "init", str(project), str(texts), *options]
        subprocess.run(init, check=True, capture_output=True)
        began, times = time.perf_counter(), []
        owners = [
            stack.enter_context(psutil.Popen([sys.executable, "-c", ANNOTATOR, project, f"a{at}"]))
            for at in range(annotators)
        ]
        for owner in owners:
            stack.callback(owner.kill)
        for wanted in (MIN_ENCODED, TEXTS):
            while vectors_in(project) < wanted:
                if time.perf_counter() - began > 900:
                    raise TimeoutError("the texts were not encoded")
                time.sleep(0.1)
            times.append(time.perf_counter() - began)
        models = [child for owner in owners for child in owner.children()]
        times.append(sum(sum(model.cpu_times()[:2]) for model in models))
        began = time.perf_counter()
        for owner in owners:
            owner.kill()
        for model in models:
            with suppress(psutil.NoSuchProcess):
                while model.status() != psutil.STATUS_ZOMBIE:
                    time.sleep(0.01)
        return [*times, time.perf_counter() - began]


def main() -> None:
    header = [
        f"{MIN_ENCODED} vectors",
        "All vectors",
        "CPU time of the models",
        "Outlive a kill by",
    ]
    rows = [[str(count), *(f"{each:.1f} s" for each in measure(count))] for count in (1, 3)]
    table(f"A new project of {TEXTS:,} texts", ["Annotators", *header], rows)


if __name__ == "__main__":
    main()
