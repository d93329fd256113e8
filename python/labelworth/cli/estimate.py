"""`labelworth estimate`: shares or means by group, with intervals that the judge cannot bias."""

from __future__ import annotations

import argparse

from labelworth.cli.options import parse_width, say
from labelworth.cli.tables import print_section
from labelworth.errors import InputError
from labelworth.formats.files import to_json
from labelworth.goals.estimate import EstimateGoal
from labelworth.project import Project
from labelworth.project.sample import column_groups
from labelworth.text.figures import money


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("project", metavar="PROJECT", help="the project folder")
    add("--by", metavar="COLUMN", help="group by this column, in place of `group_column`")
    add("--minus", metavar="GROUP", help="give each group's difference from this one")
    add("--width", metavar="W", help="price intervals this wide, such as 0.04 or 4%%")
    add(
        "--generalise",
        "--generalize",
        action="store_true",
        help="give intervals for further items like these, and not for these themselves",
    )
    add("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> None:
    from labelworth.evaluation.survey.summary import figures, section

    width = None if arguments.width is None else parse_width(arguments.width)
    with Project(arguments.project) as project:
        settings = project.settings
        if not settings.goal_type.draws_sample:
            raise InputError(
                f'under goal = "{settings.goal}" the labels are no random sample. Set goal = '
                '"estimate" in project.toml and label on, or see `labelworth audit`'
            )
        EstimateGoal(settings.wanted, width).check(project.task)
        by = None if arguments.by is None else column_groups(project.store, arguments.by)
        findings = project.learner.findings()
    found = figures(findings, by, arguments.minus, arguments.generalise)
    widest = float(findings.widths.max())
    if width is None and (width := settings.width) is None:
        usable = 0 < widest < (float("inf") if findings.numeric else 0.5)
        width = float(f"{widest / 2:.2g}") if usable else None if findings.numeric else 0.1
    quote = None if width is None else findings.price(width)
    found["quotation"] = None if quote is None else {"width": width, **vars(quote)}
    if arguments.json:
        print(to_json(found))
        return
    print_section(section(found))
    if quote is None:
        say("Label some of the sample first, with `labelworth annotate` or `labelworth next`.")
        return
    whose = f" for all items and each {settings.group_column}" if settings.group_column else ""
    need = f"take {quote.items:,} more labels, for about {money(quote.cost, settings.currency)}"
    say(f"Intervals {width:g} wide{whose} should {need if quote.items else 'need no more labels'}.")
