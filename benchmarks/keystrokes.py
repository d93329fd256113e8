"""How many keys it takes to correct the suggestions, over the first 50 items of a new project.

A script that knows the published labels presses keys in the real annotator. It fixes errors
from left to right, and reaches each by the fewest of Tab, the arrows, Home, End and Shift+letter.
"""

from __future__ import annotations

import asyncio
import copy
import tempfile
from collections import Counter, deque
from pathlib import Path

from textual import events

from benchmarks import datasets
from labelworth.formats.reading import load
from labelworth.formats.records import Record, SourceFile
from labelworth.project import create
from labelworth.simulation.dataset import GoldSet
from labelworth.workbench.local import LocalWorkbench
from labelworth_tui.app import AnnotatorApp
from labelworth_tui.draft import Draft, SpanDraft

ITEMS = 50


def route(draft: Draft, goal: int, layout) -> list[str]:
    """The fewest keys that bring the cursor to a word."""
    initial, probe = draft.words[goal][0].upper(), copy.copy(draft)
    moves = {
        "tab": probe.next_uncertain,
        "right": lambda: probe.step(1),
        "left": lambda: probe.step(-1),
        "down": lambda: probe.go(layout.word_beside(probe.cursor, 1)),
        "up": lambda: probe.go(layout.word_beside(probe.cursor, -1)),
        "home": lambda: probe.go(0),
        "end": lambda: probe.go(len(probe.words)),
    }
    if initial.isupper():
        moves[initial] = lambda: probe.next_initial(initial)
    routes, waiting = {draft.cursor: []}, deque([draft.cursor])
    while goal not in routes:
        start = waiting.popleft()
        for key, move in moves.items():
            probe.cursor = start
            move()
            if probe.cursor not in routes:
                routes[probe.cursor] = [*routes[start], key]
                waiting.append(probe.cursor)
    return routes[goal]


def word_keys(work, gold: list[str]) -> list[str]:
    """The keys that fix the first error."""
    draft, keys = work.editor.draft, work.labels.keys
    at = next(at for at, tag in enumerate(gold) if draft.tags[at] != tag)
    if not isinstance(draft, SpanDraft):
        return [*route(draft, at, work.card.words), *keys[gold[at]]]
    truth = SpanDraft(draft.words, gold)
    span, kind = truth.span(at), truth.kind(at)
    if kind is None:
        return [*route(draft, at, work.card.words), "backspace"]
    select = ["shift+right"] * (len(span) - 1) or ["space"]
    select = [] if draft.span(span.start) == span else select
    return [*route(draft, span.start, work.card.words), *select, *keys[kind]]


def class_keys(work, gold: str) -> list[str]:
    """A label's key; or among many labels, its first letters and then its number."""
    if work.labels.all_keyed:
        return list(work.labels.keys[gold])
    search = copy.copy(work.editor.search)
    while gold not in search.matches[:9]:
        search.retype(gold[: len(search.typed) + 1])
    return [*search.typed, str(search.matches.index(gold) + 1)]


async def label(folder: Path, gold: list) -> Counter:
    counts: Counter = Counter()
    with LocalWorkbench.open(folder) as bench:
        bench.refresh()
        async with AnnotatorApp(bench).run_test() as pilot:
            work = pilot.app.work

            async def press(keys: list[str]) -> None:
                counts["keys"] += len(keys)
                for key in keys:
                    await pilot.app.on_event(events.Key(key, key if len(key) == 1 else None))
                    if work.editor and work.editor.for_words and work.editor.draft.unseen:
                        await pilot.pause()  # Words count as seen once they have been drawn.

            async def caught_up() -> None:
                while work.updater.running or bench.stale:
                    await asyncio.sleep(0.02)

            for _ in range(ITEMS):
                work.keep_suggestion()  # Whether a newer one came in time would depend on the load.
                await caught_up()
                editor, truth = work.editor, gold[work.editor.item.index]
                if isinstance(truth, str):
                    counts.update(units=1, wrong=editor.label() != truth, accepting=1)
                    await press(class_keys(work, truth))
                else:
                    wrong = sum(a != b for a, b in zip(editor.label(), truth, strict=True))
                    counts.update(units=len(truth), wrong=wrong)
                    if not (wrong or editor.spans or editor.item.shown):
                        await press(list(work.labels.keys[truth[editor.draft.cursor]]))
                    while editor.label() != truth:
                        await press(word_keys(work, truth))
                    while work.editor is editor:
                        counts["accepting"] += 1
                        await press(["enter"])
            await caught_up()
    return counts


def main() -> None:
    bank = load(datasets.data_folder() / "banking77/test.csv", "text")
    tasks = {
        "Tagging, EWT": datasets.tagging("ewt", 0),
        "Spans, UNER English": datasets.spans("uner", 0),
        "Text, SMS spam": datasets.classification("sms", 0),
        "Text, Banking77": GoldSet("text", bank.labels, bank.items, bank.truth, [], []),
        "Table, digits": datasets.classification("digits", 0),
    }
    print("| Task | Labels | Asked | Corrected | Keys | For each item | For each correction |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name, data in tasks.items():
        records = []
        for at, item in enumerate(data.items):
            if data.task == "table":
                fields = {f"x{column}": float(value) for column, value in enumerate(item)}
                records.append(Record(str(at), "", fields=fields))
            elif data.task == "text":
                records.append(Record(str(at), item))
            else:
                records.append(Record(str(at), " ".join(item), words=list(item)))
        gold = [truth if isinstance(truth, list) else str(truth) for truth in data.gold]
        settings = {"task": data.task, "labels": list(map(str, data.labels)), "pay": "hour:18"}
        with tempfile.TemporaryDirectory() as scratch:
            with create(
                Path(scratch, "p"), settings, [(SourceFile("pool", "jsonl"), records)]
            ) as made:
                labels = len(made.settings.labels)
            counts = asyncio.run(label(Path(scratch, "p"), gold))
            with LocalWorkbench.open(Path(scratch, "p")) as bench:
                saved = bench.browse(limit=len(gold))  # With the copies of the labelled items.
            if len(saved) < ITEMS or any(row.label != gold[row.index] for row in saved):
                raise SystemExit(f"{name}: the saved labels are not those that were typed")
        keys, wrong = counts["keys"], counts["wrong"]
        # Right or wrong, an item takes one key, and one for each further page.
        figures = f"{keys / ITEMS:.1f} | {(keys - counts['accepting']) / max(wrong, 1):.2f}"
        print(
            f"| {name} | {labels} | {counts['units']:,} | {wrong} | {keys} | {figures} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
