"""`labelworth predict`: write the model's probabilities and decisions."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from labelworth.cli.options import add_reading, add_writing, output_from, reading_options, say
from labelworth.cluster import connected
from labelworth.formats.options import counted
from labelworth.project import Project
from labelworth.project.io.predictions import PredictionSummary, predict, predict_with_saved
from labelworth.text.figures import amount
from labelworth.utility import DEFER

_DECISIONS_SHOWN = 6
_COUNTED_AS_SHARES = 20
"""From this many decisions on, their counts could be taken for an estimate."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "project", metavar="PROJECT", help="the project folder, or a saved or fine-tuned model"
    )
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="the items to decide on (default: the project's own)",
    )
    add_writing(parser, predictions=True)
    add_reading(parser, labels=False, format_option="--input-format")
    parser.add_argument("--cluster", metavar="ADDRESS", help="a Dask scheduler to predict on")


def run(arguments: argparse.Namespace) -> None:
    from labelworth.saved import is_saved_model

    path = Path(arguments.project).expanduser()
    job = (output_from(arguments), arguments.files, reading_options(arguments))
    with connected(arguments.cluster) as cluster:
        if is_saved_model(path):
            done = predict_with_saved(path, *job, cluster)
        else:
            with Project(arguments.project) as project:
                done = predict(project.config, *job, cluster)
    stream = sys.stderr if arguments.output == "-" else None
    for note in done.notes:
        say(f"Note: {note}", stream)
    say(
        f"Wrote predictions for {counted(done.items, 'item')} to {arguments.output}, from a model "
        f"that has learned from {counted(done.labels, 'labelled item')}",
        stream,
    )
    for line in _summary(done):
        say(line, stream)
    if not done.labels:
        say(
            "With no labels yet, these predictions rest on the labels' names at most; "
            "label some items first.",
            sys.stderr,
        )


def _summary(done: PredictionSummary) -> Iterator[str]:
    if numbers := sorted(done.numbers):
        low, median, high = (amount(numbers[n * (len(numbers) - 1) // 2]) for n in range(3))
        yield f"Decisions from {low} to {high}, with a median of {median}"
    elif total := done.decided:
        common = done.decisions.most_common(_DECISIONS_SHOWN)
        if DEFER in done.decisions.keys() - dict(common).keys():  # However few, they cost money.
            common.append((DEFER, done.decisions[DEFER]))
        shown = [f"{name} {count:,} ({count / total:.0%})" for name, count in common]
        if others := len(done.decisions) - len(common):
            shown.append(f"and {others:,} more")
        yield f"Decisions {', '.join(shown)}"
        if total >= _COUNTED_AS_SHARES:
            yield "          these do not tell the classes' true shares, which an audit measures"
    if done.drift:
        yield "Drift     these items are unlike those that the model learned from"
        if done.drift.words:
            yield f"          words that are much more common now: {', '.join(done.drift.words)}"
        yield "          its measured quality may not hold; add them to the project, and audit it"
    elif done.drift is not None:
        yield "Drift     none found"
    elif done.why_unchecked:
        yield f"Drift     not checked: {done.why_unchecked}"
