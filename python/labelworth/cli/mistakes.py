"""`labelworth mistakes`: likely label errors, as a list, a batch or the review queue."""

from __future__ import annotations

import argparse
import math
from pathlib import Path
from typing import Any

from labelworth.cli.next import batch_summary
from labelworth.cli.options import say
from labelworth.cli.tables import print_table, shortened
from labelworth.errors import BudgetError, InputError
from labelworth.formats.files import write_json
from labelworth.formats.options import counted
from labelworth.learner.results import FEWEST_RECHECKS, Mistake
from labelworth.project import Project
from labelworth.project.annotator_names import login_name
from labelworth.project.io.batches import BatchAssigner
from labelworth.project.rechecks import Rechecks
from labelworth.project.reports.label_errors import difference

_USUAL_COUNT = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("project", metavar="PROJECT", help="the project folder")
    add("-n", "--count", type=int, metavar="N", help=f"how many (default: {_USUAL_COUNT})")
    add("--changed", action="store_true", help="all that the model overrules in `export --final`")
    add("--json", action="store_true", help="print a JSON array")
    group = parser.add_argument_group("rechecking")
    either = group.add_mutually_exclusive_group().add_argument
    either("--queue", action="store_true", help="flag them for `labelworth review`")
    either("-o", "--batch", type=Path, metavar="FILE", help="lease them, and write them here")
    group.add_argument(
        "--annotator", metavar="NAME", help="whose batch it is (default: your login)"
    )
    group.add_argument(
        "--days", type=float, default=7, help="how long its lease lasts (default: 7)"
    )


def run(arguments: argparse.Namespace) -> None:
    count = arguments.count
    if count is not None and count < 0:
        raise InputError(f"-n must not be negative, but is {count}")
    if not 0 < arguments.days < math.inf:
        raise InputError(f"--days must be above zero, not {arguments.days}")
    if count is None and not arguments.changed:
        count = _USUAL_COUNT
    with Project(arguments.project) as project:
        rechecks, lines = Rechecks(project.config), list[str]()
        handing_out = bool(arguments.batch or arguments.queue)
        found = rechecks.likeliest(count, arguments.changed, only_free=handing_out)
        if arguments.batch:
            found, lines = _hand_out(project, found, arguments)
        elif arguments.queue:
            rechecks.flag(found)
            flagged = counted(len(found), "item")
            lines = [f"Flagged {flagged}. Next: labelworth review {arguments.project}"]
        if arguments.json:
            write_json("-", (_as_json(project, each) for each in found))
        elif not found:
            none = "The model has overruled no answer." if arguments.changed else ""
            say(none or "Nothing to recheck: no label is left that has had no second look.")
        elif handing_out:
            for line in lines:
                say(line)
        else:
            _show(project, found)


def _hand_out(
    project: Project, found: list[Mistake], arguments: argparse.Namespace
) -> tuple[list[Mistake], list[str]]:
    who = project.ledger.person(arguments.annotator or login_name())
    quotes = BatchAssigner(project.config).hand_out_rechecks(
        arguments.batch, who, Rechecks.offers(found), arguments.days * 86_400
    )
    if found and not quotes:
        raise BudgetError("the budget covers no recheck; raise `budget` in project.toml")
    needed = "`label` and `seconds`" if project.settings.pay_of(who).timed else "`label`"
    sent = {quote.entry.index for quote in quotes}
    return [each for each in found if each.index in sent], [
        batch_summary(project, quotes, who, arguments.batch),
        f"Fill in {needed}, also where the old label is right, then:",
        f"  labelworth import {arguments.project} {arguments.batch}",
    ]


def _as_json(project: Project, mistake: Mistake) -> dict[str, Any]:
    record = project.entry(mistake.index).record
    fields = ("index", "label", "suggestion", "probability", "changed", "rechecks")
    row = {"id": record.id, "text": record.text} | {x: getattr(mistake, x) for x in fields}
    return row if record.words is None else row | {"words": record.words}


def _show(project: Project, found: list[Mistake]) -> None:
    rows = []
    for mistake in found:
        record = project.entry(mistake.index).record
        at, given, likely = difference(project.task.label_type, mistake)
        text = record.text
        if at is not None and (words := record.words):
            start = max(0, at - 3)
            text = "…" * bool(start) + " ".join(
                [*words[start:at], f"[{words[at]}]", *words[at + 1 :]]
            )
        wrong = f"{mistake.probability:.2f}" if mistake.calibrated else "?"
        wrong += "*" * mistake.changed
        rows.append([record.id, wrong, given, likely, shortened(text, 60)])
    print_table(["id", "p(wrong)", "label", "suggestion", "text"], rows)
    if not all(mistake.calibrated for mistake in found):
        say(f"? Not known yet: that takes {FEWEST_RECHECKS} rechecks. The likeliest come first.")
    if any(mistake.changed for mistake in found):
        say("* The model overrules this label in `export --final`.")
