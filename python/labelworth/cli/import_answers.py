"""`labelworth import`: answers that were made elsewhere, safely repeatable."""

from __future__ import annotations

import argparse
import sys

from labelworth.cli.options import add_reading, reading_options, say
from labelworth.errors import InputError
from labelworth.formats.options import counted
from labelworth.pay import cents
from labelworth.project import Project
from labelworth.project.io.answer_import import (
    LONGEST_ANSWER,
    AnswerImporter,
    ImportSettings,
)
from labelworth.text.figures import money


def configure(parser: argparse.ArgumentParser) -> None:

    add = parser.add_argument
    add("project", metavar="PROJECT", help="the project folder")
    add("files", nargs="+", metavar="FILE", help="a filled-in batch, or any file that init reads")
    add("--annotator", metavar="NAME", help="who answered, if the file does not say")
    add("--seconds", type=float, metavar="N", help="the time for each answer that gives none")
    add("--skip-bad", action="store_true", help="take the good rows, and list the bad ones")
    add("--review", action="store_true", help="the rows correct the labels that items have")
    add(
        "--source",
        metavar="NAME",
        help="for answers that may be wrong: a [sources.NAME], or `file`",
    )
    add_reading(parser, labels=False, answers=True)


def run(arguments: argparse.Namespace) -> None:

    seconds = arguments.seconds
    if seconds is not None and not 0 <= seconds <= LONGEST_ANSWER:
        raise InputError(f"--seconds must be from 0 to {LONGEST_ANSWER}, not {seconds}")
    if arguments.confidence_column and arguments.source is None:
        raise InputError("a confidence is for answers that may be wrong; give --source NAME")
    with Project(arguments.project) as project:
        terms = ImportSettings(
            annotator=arguments.annotator,
            seconds=seconds,
            review=arguments.review,
            skip_bad=arguments.skip_bad,
            source=arguments.source,
            reading=reading_options(arguments),
        )
        done = AnswerImporter(project.config, terms).run(arguments.files)
        rows = done.outcomes
        for line in done.problem_lines():
            say(line, sys.stderr)
        say(
            f"Imported {rows['new']:,} new and {rows['corrected'] + rows['reviewed']:,} corrected "
            f"answers; {rows['repeated']:,} were there already, and {rows['blank']:,} are blank."
        )
        for note in done.notes:
            say(f"Note: {note}")
        notes = [
            (rows["reviewed"], "Counted as reviews, since they correct others' labels: {}."),
            (done.disputes, "Now in dispute: {}. If the rows are corrections, give --review."),
            (
                rows["outdated"],
                "Left out for holding an earlier label: {}. --review takes them.",
            ),
            (
                rows["concluded"],
                "Left out as a model's conclusions: {}. Empty `label_source` in those you checked.",
            ),
            (done.shortened, "Paid for less time than when imported before: {}."),
            (done.bad, "Left out as bad: {}. Fix them and import again; nothing is paid twice."),
        ]
        for count, note in notes:
            if count:
                say(note.format(counted(count, "row")))
        currency = project.settings.currency
        for who, (before, now) in done.pay.items() if project.settings.states_pay else ():
            was, owed = (money(cents(exact), currency) for exact in (before, now))
            say(f"Owed to {who}: {owed}, {'up' if now > before else 'down'} from {was}.")
        if (left := project.ledger.left()) < 0:
            say(f"The project is now {money(-left, currency)} over its budget.")
