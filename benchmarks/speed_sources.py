"""Noisy answers: importing them, ranking with them, repeating a command, and buying them.

    python -m benchmarks.speed_sources [import next again ask] [--usual-only]

An item joins two Banking77 queries of one of ten intents. A machine that is right 85% of the time
answers each once, and a crowd of 100, right 70% of the time, three times.
"""

from __future__ import annotations

import argparse
import csv
import multiprocessing
import os
import resource
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from multiprocessing.connection import Connection
from pathlib import Path

import httpx
import numpy as np

from benchmarks.datasets import csv_rows
from benchmarks.savings_sources import header, row
from tests.machines.mock_server import MockServer

USUAL, EXACT, CALLS = 30_000, 300, 3_000
"""The usual pool, its exact labels, and the items that `ask` is usually run on."""
LATENCY, CONCURRENCY = 0.2, 32
SOURCES = """
[sources.machine]
accuracy = 0.75
[sources.crowd]
accuracy = 0.7
repeats = 3
pay = "item:0.02"
"""
LANGUAGE_MODEL = f"""
[sources.gpt]
machine = "llm"
model = "mock"
pay = "token:0.15/0.60"
concurrency = {CONCURRENCY}
"""


def start(*words: object) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "labelworth", *map(str, words)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL)


def seconds(process: subprocess.Popen[bytes]) -> float:
    """The processor time of a command, which must succeed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    if process.wait():
        raise SystemExit(f"{process.args!r} failed")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def run(*words: object) -> float:
    return seconds(start(*words))


def write(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *rows])


def make_files(folder: Path, size: int) -> list[str]:
    """Write the pool and the answers, and return the labels."""
    rng, queries = np.random.default_rng(0), defaultdict(list)
    for each in csv_rows("banking77/train.csv"):
        queries[each["category"]].append(" ".join(each["text"].split()))
    labels = sorted(queries, key=lambda name: -len(queries[name]))[:10]
    pairs = [(f"{a} {b}", name) for name in labels for a in queries[name] for b in queries[name]]
    texts, gold = zip(*(pairs[at] for at in rng.permutation(len(pairs))[:size]), strict=True)

    def said(item: int, accuracy: float) -> str:
        wrong = labels[(labels.index(gold[item]) + rng.integers(1, 10)) % 10]
        return gold[item] if rng.random() < accuracy else wrong

    machine = [(at, said(at, 0.85), round(rng.uniform(0.5, 1), 3)) for at in range(size)]
    workers = [rng.choice(100, 3, replace=False) for _ in range(size)]
    crowd = [(at, said(at, 0.7), f"w{worker}") for at in range(size) for worker in workers[at]]
    pool = [(at, text, gold[at] if at < EXACT else "") for at, text in enumerate(texts)]
    write(folder / "pool.csv", ["id", "text", "label"], pool)
    write(folder / "machine.csv", ["id", "label", "confidence"], machine)
    write(folder / "crowd.csv", ["id", "label", "worker"], crowd)
    rows = [(at, texts[at], *rest) for at, *rest in machine]
    write(folder / "answered.csv", ["id", "text", "label", "confidence"], rows)
    return labels


def init(folder: Path, name: str, settings: str, file: str = "pool.csv", *more: str) -> float:
    options = "--task", "text", "--goal", "labels", "--embeddings", "none", *more
    took = run("init", folder / name, folder / file, *options)
    with (folder / name / "project.toml").open("a", encoding="utf-8") as toml:
        toml.write(settings)
    return took


def import_beside_a_writer(project: Path, file: Path, source: str) -> tuple[float, float]:
    """The import's processor time, and another program's longest wait for the write lock."""
    longest = 0.0
    with ThreadPoolExecutor(1) as thread:
        importing = thread.submit(run, "import", project, file, "--source", source)
        with closing(sqlite3.connect(project / "labels.sqlite", timeout=600)) as database:
            while not importing.done():
                began = time.perf_counter()
                database.execute("BEGIN IMMEDIATE")
                longest = max(longest, time.perf_counter() - began)
                database.rollback()
                time.sleep(0.05)
    return importing.result(), longest


def compare(case: str, size: int, ours: float, against: str, theirs: float) -> None:
    row(case, f"{size:,}", f"{ours:.1f} s", f"{against}: {theirs:.1f} s", f"{ours / theirs:.2f}")


def commands(folder: Path, size: int, parts: Sequence[str]) -> None:
    make_files(folder, size)
    init(folder, "machine", SOURCES)
    for name in ("exact", "crowd"):
        shutil.copytree(folder / "machine", folder / name)
    took, wait = import_beside_a_writer(folder / "machine", folder / "machine.csv", "machine")
    if "import" in parts:
        at_init = init(folder, "answered", "", "answered.csv", "--existing-labels", "noisy")
        compare("`import` of a machine's answers", size, took, "`init`", at_init)
        row("Longest wait for the write lock", f"{size:,}", f"{wait:.2f} s", "", "")
    first = run("next", folder / "machine") if {"next", "again"} & {*parts} else 0.0
    if "next" in parts:
        toml = folder / "exact" / "project.toml"
        toml.write_text(toml.read_text("utf-8").replace(SOURCES, ""), "utf-8")
        exact = run("next", folder / "exact")
        run("import", folder / "crowd", folder / "crowd.csv", "--source", "crowd")
        for name, took in (("machine", first), ("crowd", run("next", folder / "crowd"))):
            compare(f"`next` with a {name}'s answers", size, took, "exact labels", exact)
    if "again" in parts:
        compare("`next` again", size, run("next", folder / "machine"), "the first", first)
        for words in (["status", "--quality"], ["export", "--final", "-o", folder / "final.csv"]):
            command = words[0], folder / "machine", *words[1:]
            shutil.rmtree(folder / "machine" / "cache", ignore_errors=True)
            first = run(*command)
            compare(f"`{words[0]} {words[1]}` again", size, run(*command), "the first", first)


class SlowServer(MockServer):
    """Replies after `LATENCY`, and notes when."""

    request_queue_size = 4 * CONCURRENCY

    def finish_request(self, *request: object) -> None:
        time.sleep(LATENCY)
        super().finish_request(*request)
        self.waits.append(time.perf_counter())


def serve(label: str, pipe: Connection) -> None:
    """The mock, in a process of its own. It reports the rate of calls since it was last asked."""
    with SlowServer(lambda _: {"label": label}) as server:
        pipe.send(server.url)
        while pipe.recv():
            pipe.send((len(server.waits) / (np.ptp(server.waits) + LATENCY), server.requests[-1]))
            server.waits, server.requests, server.headers = [], [], []


def asking(folder: Path, size: int) -> None:
    """Calls a second, from the first call to the last, beside a client that only calls."""
    pipe, theirs = multiprocessing.Pipe()
    label = make_files(folder, size + EXACT)[0]
    server = multiprocessing.Process(target=serve, args=(label, theirs), daemon=True)
    server.start()
    url = pipe.recv()
    for case, more in (("`ask`", []), ("`ask` about half of the items", ["-n", size // 2])):
        init(folder, name := f"ask{len(more)}", f'{LANGUAGE_MODEL}endpoint = "{url}"\n')
        run("ask", folder / name, "--source", "gpt", "--yes", *more)
        pipe.send(True)
        ours, request = pipe.recv()
        with httpx.Client(trust_env=False) as client, ThreadPoolExecutor(CONCURRENCY) as threads:
            for _ in range(20 * CONCURRENCY):
                threads.submit(client.post, f"{url}/chat/completions", json=request)
        pipe.send(True)
        most = pipe.recv()[0]
        rates = f"{ours:.0f} calls a second", f"a bare client: {most:.0f}"
        row(case, f"{size:,}", *rates, f"{ours / most:.2f}")
    pipe.send(False)
    server.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["import", "next", "again", "ask"])
    parser.add_argument("--usual-only", action="store_true", help="skip ten times the size")
    given = parser.parse_args()
    csv_rows("banking77/test.csv")  # Without the data, it ends here.
    header("Case", "Items", "Measured", "Against", "Ratio")
    for times in (1,) if given.usual_only else (1, 10):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["XDG_STATE_HOME"] = scratch  # The mock's approval is not kept.
            if set(given.parts) - {"ask"}:
                commands(Path(scratch), times * USUAL, given.parts)
            if "ask" in given.parts:
                asking(Path(scratch), times * CALLS)


if __name__ == "__main__":
    main()
