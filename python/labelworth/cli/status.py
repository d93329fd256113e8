"""`labelworth status`: progress, spend, quality and whether to stop."""

from __future__ import annotations

import argparse
import json
import textwrap
from decimal import Decimal
from typing import Any

from labelworth.cli.options import say
from labelworth.cli.tables import duration, print_table
from labelworth.formats.options import counted
from labelworth.project import Project
from labelworth.project.images import missing_warning
from labelworth.project.reports.progress import describe_conflicts
from labelworth.project.reports.status import StatusReport
from labelworth.text import figures as text

_LABELS_SHOWN = 8


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("project", metavar="PROJECT", help="the project folder")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--quality",
        action=argparse.BooleanOptionalAction,
        help="train the model, for its quality and the advice (default: where that is quick)",
    )


def run(arguments: argparse.Namespace) -> None:

    with Project(arguments.project) as project:
        figures = StatusReport(project.config).cached_figures(arguments.quality)
    if arguments.json:
        print(json.dumps(figures))
    else:
        _show(figures)


def _show(figures: dict[str, Any]) -> None:

    def money(amount: float) -> str:
        return text.money(Decimal(str(amount)), figures["currency"])

    say(f"Labelled  {figures['labelled']:,} of {figures['items']:,} items ({figures['task']})")
    asides = {
        "from_files": "from the files",
        "copied": "as copies of others",
        "partly_labelled": "in part",
        "in_hand": "assigned",
        "skipped": "skipped",
        "flagged": "flagged",
        "disputed": "disputed",
    }
    if counts := [f"{figures[key]:,} {words}" for key, words in asides.items() if figures[key]]:
        say(f"          {', '.join(counts)}")
    if missing := missing_warning(figures["missing_images"]):
        say(f"          {missing}")
    if conflicts := figures["conflicting_copies"]:
        say(f"Conflicts {describe_conflicts(conflicts)}")
    if used := sorted((x for x in figures["by_label"].items() if x[1]), key=lambda x: -x[1]):
        more = ", and so on: `labelworth labels` lists all" * (len(used) > _LABELS_SHOWN)
        say(f"By label  {', '.join(f'{name} {n:,}' for name, n in used[:_LABELS_SHOWN])}{more}")
    several = figures["rates"] or any(figures["sources"].values())
    paid = bool(figures["pay"] or several)
    spent = f"{money(figures['owed'])} ({'own rates' if several else figures['pay']})"
    if not paid:
        spent = f"{figures['spent']:,g}, counting one for each label (project.toml sets no pay)"
    say(f"Spent     {spent}")
    if figures["budget"] is not None:
        left = figures["budget"] - figures["owed"]
        state = f"{money(left)} left" if left >= 0 else f"{money(-left)} over"
        say(f"Budget    {money(figures['budget'])}, {state}")
    errors = figures["errors_left"]
    qualities = [one for one in figures["quality"] if not (errors and one["measure"] == "errors")]
    for one in qualities:
        currency = figures["currency"] if figures["value_is_money"] else None
        ends = one["estimate"], one["low"], one["high"]
        score = text.score_with_range(one["measure"], *ends, currency)
        say(
            f"Quality   {one['measure']} {score.replace('(', '(95%: ')}, "
            f"on {one['sample']:,} items of the {one['basis']}"
        )
    if shares := figures["shares"]:
        each = (
            "{} {estimate:.0%} ({low:.0%} to {high:.0%})".format(x, **shares[x]) for x in shares
        )
        say(f"Shares    {', '.join(each)}")
    recall = figures["recall"]
    if (note := figures["quality_note"]) and (qualities or not (recall or errors)):
        say(f"{'' if figures['quality'] else 'Quality':<10}{note}")
    if figures["errors_note"]:
        say(f"Errors    {figures['errors_note']}")
    if errors:
        _show_errors(errors, figures["currency"])
    if pages := figures["pages"]:
        found = "none has had a blind check yet"
        if pages["checked"]:
            found = (
                f"{pages['wrong']:,} of {pages['checked']:,} differed in a blind check "
                f"(95%: {pages['low']:.1%} to {pages['high']:.1%})"
            )
        say(f"Pages     {pages['answers']:,} answers were given many at once; {found}")
    if recall:
        say(f"Found     {recall['found']:,}, and none in the last {recall['run']:,} chosen")
    say(f"Advice    {figures['advice']}")
    if recall and recall["met"]:
        say()
        for line in textwrap.wrap(recall["report"], 88):
            say(line)
    if figures["annotators"]:
        say()
        print_table(
            ["annotator", "items", "words", "time", "owed" if paid else "count"],
            (
                [a["name"], a["items"], a["words"], duration(a["seconds"]), money(a["owed"])]
                for a in figures["annotators"]
            ),
        )


def _show_errors(errors: dict[str, Any], currency: str) -> None:
    if errors["known"]:
        wrong = counted(round(errors["expected"]), errors["of"].removesuffix("s"))
        say(
            f"Errors    {wrong} wrong in `export --final` "
            f"(95%: {errors['low']:,.0f} to {errors['high']:,.0f}), "
            f"by {counted(errors['draws'], 'random check')}"
        )
    else:
        needed, cost = errors["draws_needed"], text.money(errors["cost_to_know"], currency)
        checks = counted(needed, "more random check")
        say(f"Errors    not known yet: that takes {checks}, for about {cost}")
        say(f"          they come up as you label, or first after `audit PROJECT --draw {needed}`")
    origins = errors["origins"]
    say(
        f"          {origins['exact']:,} labels are exact, {origins['answers']:,} rest on noisy "
        f"answers and {origins['model']:,} on the model alone"
    )
    if errors["changed"]:
        say(f"          the model overruled {errors['changed']:,}: `labelworth mistakes --changed`")
    if errors["known"] and (removable := round(errors["removable"])):
        cost = text.money(errors["cost"], currency)
        say(f"          removing {removable:,} of the errors should cost {cost}")
