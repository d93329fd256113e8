"""`labelworth audit`: all that the audit shows, and the price of knowing it better."""

from __future__ import annotations

import argparse
from typing import Any

from labelworth.cli.options import parse_width, say
from labelworth.cli.tables import print_table
from labelworth.errors import InputError, listing
from labelworth.evaluation.audit import Audit
from labelworth.formats.files import to_json
from labelworth.goals import goal_class
from labelworth.project import Project
from labelworth.project.reports.quality import QualityReport
from labelworth.text.figures import money, score_with_range

_SHARES_SHOWN = 3


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("project", metavar="PROJECT", help="the project folder")
    add("--width", metavar="W", help="price an interval this wide, such as 0.04 or 4%%")
    add(
        "--measure",
        metavar="NAME",
        help="what the width is of, such as utility or recall:spam (default: the first shown)",
    )
    add("--by", metavar="COLUMN", help="break it down by this column (default: `group_column`)")
    add("--anytime", action="store_true", help="give confidence sequences, which are widest")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--buy", action="store_true", help="draw the items that --width needs")
    either(
        "--draw", type=int, metavar="N", help="draw this many items, to go out before all others"
    )
    add("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> None:

    if arguments.width is None and (arguments.buy or arguments.measure):
        raise InputError("--buy and --measure go with --width, such as --width 0.05")
    with Project(arguments.project) as project:
        if not len(project):
            raise InputError("the project holds no items; put some in with `labelworth add`")
        asked = arguments.draw or arguments.width or len(project.store.audits)
        if project.settings.goal_type.draws_sample and not asked:
            raise InputError(
                f'an audit measures a model, and under goal = "{project.settings.goal}" the labels '
                "are a random sample for figures instead; `labelworth estimate PROJECT` gives "
                "those, and with --width prices narrower intervals. To audit the model too, "
                "give --draw or --width"
            )
        audit = project.audit()
        quotation = _quotation(project, audit, arguments)
        quality = QualityReport(project.config)
        fixed_size = quality.is_as_bought() or (quotation or {}).get("items") == 0
        by = arguments.by or project.settings.group_column
        report = quality.audit_figures(audit, arguments.anytime, fixed_size, by)
        report["quotation"] = quotation
        count = arguments.draw or 0
        if arguments.buy and quotation and quotation["items"]:
            count = max(quotation["items"] - audit.count_assigned(), 0)
        report["drawn"] = audit.buy(count)
        if arguments.buy and report["drawn"]:
            quality.fix_size()
        report["waiting"] = len(project.store.audits.draws(only_open=True))
        currency, in_money = project.settings.currency, project.settings.value_is_money
    if arguments.json:
        print(to_json(report))
    else:
        _show(report, currency, in_money)


def _quotation(
    project: Project, audit: Audit, arguments: argparse.Namespace
) -> dict[str, Any] | None:

    if (text := arguments.width) is None:
        return None
    width = parse_width(text)
    name = arguments.measure or project.task.usual_metric
    what, pair, label = name.partition(":")
    found = audit.price(width, (what, label) if pair else what, anytime=arguments.anytime)
    price = {"items": None, "cost": None} if found is None else vars(found)
    return {"measure": name, "width": width, **price}


def _show(report: dict[str, Any], currency: str, in_money: bool) -> None:

    def cell(measure: str, found: dict[str, Any]) -> str:
        ends = found["estimate"], found["low"], found["high"]
        return score_with_range(measure, *ends, currency if in_money else None)

    say(f"Audit     {report['answered']:,} answered, {report['waiting']:,} waiting")
    if report["note"]:
        say(f"          {report['note']}")
    for name, found in report["measures"].items():
        say(f"{name.capitalize():<9} {cell(name, found)}")
    if errors := report["errors"]:
        say(f"Errors    estimated wrong labels among unchecked items: {cell('errors', errors)}")
        if goal_class(report["goal"]).delivers_labels:
            say("          The other figures are for the labels before any correction.")
    if labels := report["labels"]:
        say()
        rows = [[name, *(cell(*each) for each in row.items())] for name, row in labels.items()]
        print_table(["label", *next(iter(labels.values()))], rows)
    if measured := [group for group in report["groups"] if group["measures"]]:
        say()
        shares = [*measured[0]["prevalence"]] * (len(measured[0]["prevalence"]) <= _SHARES_SHOWN)
        rows = [
            [
                *(group["group"], f"{group['items']:,}", group["answered"]),
                *(cell(*each) for each in group["measures"].items()),
                *(cell("prevalence", group["prevalence"][label]) for label in shares),
            ]
            for group in measured
        ]
        columns = [*measured[0]["measures"], *(f"share of {label}" for label in shares)]
        print_table([report["by"], "items", "answered", *columns], rows)
    if report["measures"] and (few := [x["group"] for x in report["groups"] if not x["measures"]]):
        say(f"Too few answers for a figure: {listing(few)}.")
    say()
    if not report["measures"]:
        say(
            "There are too few answers for any figure. --width 0.1 prices an audit, --buy draws it."
        )
    elif not report["fixed_size"]:
        say("Intervals are 95%, and hold however often you look.")
    else:
        say("Intervals are 95%, for an audit of this fixed size.")
    if asked := report["quotation"]:
        wish = f"An interval {asked['width']:g} wide for {asked['measure']}"
        if asked["items"] is None:
            say(f"{wish} is more than this pool can give, with all of it answered.")
        elif not asked["items"]:
            say(f"{wish} needs no more answers.")
        else:
            cost = money(asked["cost"], currency)
            then = "" if report["drawn"] else " --buy draws those that are not out already."
            say(f"{wish} should take {asked['items']:,} more answers, for about {cost}.{then}")
    if report["drawn"]:
        say(f"{report['drawn']:,} items are drawn. The annotator and batches hand them out first.")
