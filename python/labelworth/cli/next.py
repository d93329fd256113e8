"""`labelworth next`: the items most worth their price, listed or handed out as a batch."""

from __future__ import annotations

import argparse
import math
from pathlib import Path
from typing import Any

from labelworth.cli.options import say
from labelworth.cli.tables import print_table, shortened
from labelworth.errors import InputError
from labelworth.formats.amounts import parse_amount
from labelworth.formats.files import write_json
from labelworth.formats.layouts import BATCH_WRITERS
from labelworth.formats.options import counted
from labelworth.project import Project
from labelworth.project.assignments import Quote
from labelworth.project.io.batches import BatchAssigner
from labelworth.project.reports.stopping import values_are_known
from labelworth.text.figures import figure, money


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("project", metavar="PROJECT", help="the project folder")
    add("-n", "--count", type=int, metavar="N", help="how many (default: 10, or all that fit)")
    add("--budget", metavar="SUM", help="as many as this amount is expected to buy")
    add("--json", action="store_true", help="print a JSON array")
    add("--annotator", metavar="NAME", help="use this person's rate, times and skips")
    add = parser.add_argument_group("batches", "For someone on another machine.").add_argument
    add("-o", "--batch", type=Path, metavar="FILE", help="lease the items, and write them here")
    add("--format", choices=list(BATCH_WRITERS), help="write it for that crowd platform")
    add("--days", type=float, default=7, help="how long the lease lasts (default: 7)")
    add("--release", action="store_true", help="give back the annotator's unanswered batches")


def run(arguments: argparse.Namespace) -> None:

    count, who = arguments.count, arguments.annotator or arguments.format
    budget = None if arguments.budget is None else float(parse_amount(arguments.budget, "--budget"))
    if count is not None and count < 0:
        raise InputError(f"-n must not be negative, but is {count}")
    if not 0 < arguments.days < math.inf:
        raise InputError(f"--days must be above zero, not {arguments.days}")
    if (arguments.batch or arguments.release) and who is None:
        raise InputError("say whose batch it is, with --annotator NAME")
    if arguments.format and not (arguments.batch or arguments.release):
        raise InputError("--format is for a batch; name its file with -o")
    if count is None and budget is None:
        count = 10
    with Project(arguments.project) as project:
        who = None if who is None else project.ledger.person(who)
        batches = BatchAssigner(project.config)
        if who and arguments.release:
            batches.release(who)
            say(f"{who} holds no batch now. Answers that still arrive can be imported.")
            return
        if who and arguments.batch:
            seconds = arguments.days * 86_400
            quotes = batches.hand_out(
                arguments.batch, who, count, budget, seconds, arguments.format
            )
        else:
            quotes = batches.listed(count, who, budget)
        if arguments.json:
            write_json("-", (_as_json(project, quote) for quote in quotes))
        elif not quotes:
            limited = budget is not None or project.settings.budget is not None
            say(
                f"Nothing to label: no open item is left{' that the budget can pay for' * limited}."
            )
            if disputed := project.store.log.tallies()["disputed"]:
                say(f"{counted(disputed, 'dispute')} to resolve: labelworth review {project.path}")
        elif arguments.batch:
            needed = "`label` and `seconds`" if project.settings.pay_of(who).timed else "`label`"
            say(batch_summary(project, quotes, who, arguments.batch))
            step = "Upload it, download the results" if arguments.format else f"Fill in {needed}"
            results = "RESULTS" if arguments.format else arguments.batch
            say(f"The batch is held for {arguments.days:g} days. {step}, then:")
            say(f"  labelworth import {arguments.project} {results}")
        else:
            _show(project, quotes)


def batch_summary(project: Project, quotes: list[Quote], who: str | None, path: Path) -> str:
    price = money(sum(quote.price for quote in quotes), project.settings.currency)
    priced = f", at about {price}" if project.settings.states_pay else ""
    return f"Wrote {counted(len(quotes), 'item')} for {who} to {path}{priced}."


def _as_json(project: Project, quote: Quote) -> dict[str, Any]:
    offer, record = quote.offer, quote.entry.record
    row = {
        "id": record.id,
        "text": record.text,
        "value": offer.value,
        "cost": quote.price,
        "calibrated_value": offer.worth,
        "value_is_money": project.settings.value_is_money,
        "index": offer.index,
        "suggestion": offer.suggestion,
    }
    if record.words is not None:
        row |= {"words": record.words, "positions": offer.positions}
    return row


def _show(project: Project, quotes: list[Quote]) -> None:
    in_money, currency = project.settings.value_is_money, project.settings.currency
    rows = []
    for quote in quotes:
        offer, record = quote.offer, quote.entry.record
        text = record.text
        if record.words and offer.positions:
            marked = (f"[{w}]" if at in offer.positions else w for at, w in enumerate(record.words))
            start = max(0, offer.positions[0] - 3)
            text = "…" * bool(start) + " ".join(list(marked)[start:])
        value = "-"
        if offer.worth is not None:
            value = money(offer.worth, currency) if in_money else figure(offer.worth)
        rows.append([record.id, value, money(quote.price, currency), shortened(text, 60)])
    # A search or a baseline only orders, and so does a model that has no record yet.
    if all(quote.offer.worth is None for quote in quotes) or not values_are_known(project.log):
        print_table(["id", "cost", "text"], [[name, cost, text] for name, _, cost, text in rows])
        return
    print_table(["id", "value" if in_money else "score", "cost", "text"], rows)
    if not in_money:
        say("Scores are not money: that needs a utility and `uses` in project.toml.")
