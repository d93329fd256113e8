"""Key presses for the first 1,000 labels of a new project: one by one, and by the page.

A script that knows the published labels chooses the keys for the terminal's own editors.
"""

from __future__ import annotations

import argparse
import io
import math
import operator
import tempfile
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace

from benchmarks import datasets
from benchmarks.keystrokes import class_keys
from labelworth import cli
from labelworth.project import Project
from labelworth.workbench.keys import page_keys
from labelworth.workbench.local import LocalWorkbench
from labelworth.workbench.views import Stop
from labelworth_tui.editors import ClassEditor, PageEditor
from labelworth_tui.graphics import Graphics
from labelworth_tui.keys import Keymap
from labelworth_tui.labels import LabelSet
from labelworth_tui.widgets.card import page_lines
from labelworth_tui.widgets.image_card import grid_shape

DATA = {
    "banking77": ("banking77/test.csv", "--task", "text"),
    "clothing": ("photos_clothing/photos.zip", "--task", "image"),
}
CARD = (94, 34)
"""The columns and rows of the item's card in a terminal of 120 by 40."""


def screens(page: PageEditor) -> int:
    """How many presses of Enter show all of a page and save it. Photos are in half blocks."""
    if not page.item.has_image:
        return math.ceil(len(page_lines(page, CARD[0])) / CARD[1])
    across, _, rows = grid_shape(len(page.item.items), *CARD, Graphics())
    return math.ceil(len(page.item.items) / (across * (CARD[1] // (rows + 1))))


def label(folder: Path, wanted: int, by_page: bool, every: int) -> Counter[str]:
    """Label that many items, training after `every` answers, and count the keys by their use."""
    counts, keymap, untaught = Counter[str](), Keymap({}), math.inf
    with Project(folder) as project:
        gold = [entry.record.label for entry in project.entries()]
    with LocalWorkbench.open(folder, "script", now=lambda: 0.0) as bench:
        labels = LabelSet(bench.info.labels, keymap.commands, pairs=False)
        while counts["answers"] < wanted:
            if untaught >= every:
                bench.refresh()
                untaught = 0
            if isinstance(item := bench.next_page() if by_page else bench.next(), Stop):
                if not untaught and not bench.stale:
                    raise SystemExit(item.message)
                untaught = math.inf
                continue
            if item.items:
                page = PageEditor(item, labels, page_keys(keymap.commands))
                odd = [x.index for x in item.items if gold[x.index] != item.shown]
                if kept := len(item.items) - len(odd):
                    bench.submit(item.shown, excluded=odd)
                else:  # Its class is changed, at the price of `/` and typing the right one.
                    right = gold[odd[0]]
                    odd = [index for index in odd if gold[index] != right]
                    kept = len(item.items) - len(odd)
                    counts["keys"] += 2 + len(right.split("_")[0])
                    bench.submit(right, excluded=odd)
                counts.update(pages=1, on_pages=kept, odd=len(odd))
                counts["keys"] += len(odd) + screens(page)
            else:
                editor, truth = ClassEditor(item, labels), gold[item.index]
                work = SimpleNamespace(labels=labels, editor=editor)
                counts["keys"] += 1 if editor.label() == truth else len(class_keys(work, truth))
                bench.submit(truth)
                kept = item.purpose != "check"
            counts["answers"] += kept
            untaught += kept
    with Project(folder) as project:
        if any(x.label != gold[x.index] for x in project.entries(only_labelled=True)):
            raise SystemExit("the saved labels are not those that were typed")
        counts["right"] = sum(map(operator.eq, project.learner.predict(), gold)) * 1000 // len(gold)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", choices=list(DATA), default=list(DATA))
    parser.add_argument("--items", type=int, default=1000)
    parser.add_argument("--every", type=int, default=40, help="answers between trainings")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    header = ["Data", "Way", "Items", "Pages", "Kept on pages", "Taken out", "Keys"]
    header += ["For each item", "Ratio", "Pool predicted right"]
    print(f"| {' | '.join(header)} |\n{'| --- ' * len(header)}|")
    for name in options.data:
        path, *words = DATA[name]
        words += ["--existing-labels", "ignore", "--pay", "hour:18", "--seed", str(options.seed)]
        each = []
        for by_page in (False, True):
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch, "p")
                with redirect_stdout(io.StringIO()):
                    cli.main(["init", str(folder), str(datasets.data_folder() / path), *words])
                counts = label(folder, options.items, by_page, options.every)
            each.append(counts["keys"] / counts["answers"])
            cells = [f"{counts[key]:,}" for key in ("answers", "pages", "on_pages", "odd", "keys")]
            cells += [
                f"{each[-1]:.2f}",
                f"{each[-1] / each[0]:.2f}",
                f"{counts['right'] / 1000:.1%}",
            ]
            way = "by the page" if by_page else "one by one"
            print(f"| {name} | {way} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
