"""Options that several commands share, and printing that users' text cannot abuse."""

from __future__ import annotations

import argparse
import csv
import sys
from collections.abc import Callable
from dataclasses import fields
from decimal import Decimal
from typing import TYPE_CHECKING, TextIO

from labelworth.errors import InputError
from labelworth.formats.amounts import exact_number
from labelworth.formats.options import ReadOptions
from labelworth.text.display import printable

if TYPE_CHECKING:
    from labelworth.project.io.export import OutputFile


def say(text: str = "", file: TextIO | None = None) -> None:
    """Print one line, with anything in it that could act in a terminal spelled out."""
    stream = file or sys.stdout
    encoding = stream.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def names(text: str) -> list[str]:
    """Names separated by commas. One that holds a comma goes in double quotation marks."""
    parts = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True), [])
    return [part.strip() for part in parts if part.strip()]


def parse_number(text: str) -> Decimal | None:
    """The number in an option's text, with a decimal point or comma or as a percentage."""
    return exact_number(text, "comma" if "," in text else "point")


def add_reading(
    parser: argparse.ArgumentParser,
    *,
    labels: bool = True,
    answers: bool | None = None,
    format_option: str = "--format",
) -> None:
    """Add the options that `reading_options` gathers. Those for `answers` go with `labels`."""
    from labelworth.formats.registry import readable

    group = parser.add_argument_group(
        "columns", "Name a column, or give its number from 1, or `last`."
    )
    add = group.add_argument
    if labels:
        either = group.add_mutually_exclusive_group().add_argument
        either(
            "--labels",
            type=names,
            default=[],
            metavar="A,B",
            help="the labels; for spans, the entity types (default: those in the files)",
        )
        either(
            "--labels-file",
            metavar="FILE",
            help="the same from a file: a name a line, or a table or JSON with descriptions",
        )
    add(
        "--text-column",
        action="append",
        default=[],
        metavar="C",
        help="holds the text, or an image's path; repeat it to join several",
    )
    add(
        "--label-column",
        metavar="C",
        help="holds the labels, or `none`; in CoNLL-U, UPOS or XPOS; in Label Studio, a control",
    )
    if labels if answers is None else answers:
        add(
            "--answer-columns",
            type=names,
            action="extend",
            default=[],
            metavar="C,D",
            help="each holds one worker's answers",
        )
        add("--worker-column", metavar="C", help="says whose answer a row holds")
        add("--confidence-column", metavar="C", help="holds each answer's confidence, from 0 to 1")
        add("--seconds-column", metavar="C", help="holds the time that each answer took")
        add(
            "--question-columns",
            type=names,
            action="extend",
            default=[],
            metavar="C,D",
            help="in a survey, each is an item that respondents answer; * matches any text",
        )
    add(
        "--image-folder",
        metavar="FOLDER",
        help="where a column's paths of images start from (default: the table's folder)",
    )
    add("--id-column", metavar="C", help="holds each item's id, or `none`")
    add(
        "--feature-columns",
        type=names,
        action="extend",
        default=[],
        metavar="C,D",
        help="are learned from beside the text; of a table, only these are",
    )
    add(
        "--exclude-columns",
        type=names,
        action="extend",
        default=[],
        metavar="C,D",
        help="are kept for export, but not learned from",
    )
    add = parser.add_argument_group(
        "reading", "Needed only where a file leaves it unclear."
    ).add_argument
    add(
        format_option,
        dest="input_format",
        choices=readable(),
        metavar="NAME",
        help=f"the input format: {', '.join(readable())}",
    )
    add("--encoding", metavar="NAME", help="such as utf-8, cp1252 or shift_jis")
    add("--delimiter", metavar="D", help="a character, or comma, semicolon, tab, space or none")
    add("--header-row", type=int, metavar="N", help="the line that names the columns")
    add(
        "--no-header",
        dest="header_row",
        action="store_const",
        const=0,
        help="the first row is an item",
    )
    add("--first-row", type=int, metavar="N", help="the line of the first item, below any units")
    add(
        "--quotes",
        choices=("cells", "text"),
        help="whether quotation marks enclose cells or are ordinary text",
    )
    add("--decimal", choices=("point", "comma"), help="the decimal mark of numbers")
    add("--sheet", metavar="NAME", help="the sheet of a workbook (default: the first visible)")
    add(
        "--split",
        choices=("sentences", "lines", "paragraphs", "files", "characters"),
        help="what an item of plain text is; with characters, it is a line or a cell, and each "
        "character is tagged",
    )
    add(
        "--pretokenised",
        "--pretokenized",
        action="store_true",
        help="words are already separated by spaces",
    )
    add(
        "--empty-spans",
        choices=("labelled", "unlabelled"),
        help="what an empty list of spans means",
    )
    add("--offsets", choices=("code-points", "utf-16"), help="what the offsets of spans count")
    add("--overlaps", choices=("longest",), help="which of overlapping spans is kept")
    add(
        "--raw",
        action="store_true",
        help="in CSV, neither add nor remove the apostrophes that guard formulas",
    )


def described_labels(arguments: argparse.Namespace) -> dict[str, str]:
    """The labels in `--labels-file`, each with its description or an empty one."""
    from labelworth.formats.label_lists import read_labels

    if "described" not in arguments:  # Read once, since the file may be a pipe.
        path = getattr(arguments, "labels_file", None)
        arguments.described = {} if path is None else read_labels(path, arguments.encoding)
    described: dict[str, str] = arguments.described
    return described


def reading_options(arguments: argparse.Namespace) -> ReadOptions:
    """What the user said about the files."""
    if (arguments.header_row or 0) < 0:
        raise InputError("--header-row counts lines from 1; give --no-header if there is none")
    given = {x.name: getattr(arguments, x.name) for x in fields(ReadOptions) if x.name in arguments}
    given["labels"] = list(described_labels(arguments)) or given.get("labels", ())
    given |= {"text_columns": arguments.text_column, "format": arguments.input_format}
    return ReadOptions(**given)


def add_utility(parser: argparse.ArgumentParser) -> Callable[..., object]:
    """Add `--costs` and `--utility`. Returns a way to add a rival."""
    either = parser.add_mutually_exclusive_group()
    either.add_argument(
        "--costs",
        metavar="FILE",
        help="a table of losses: true classes down the first column, decisions along the header",
    )
    either.add_argument("--utility", metavar="FILE", help="the same table, but of gains")
    return either.add_argument


EXISTING = {
    "trust": "trusted",
    "noisy": "taken as answers that may be wrong",
    "suggest": "offered as suggestions",
    "ignore": "ignored",
}
"""What each choice of `--existing-labels` does with them."""


def add_existing(parser: argparse.ArgumentParser, default: str | None) -> None:
    """Add `--existing-labels`."""
    parser.add_argument(
        "--existing-labels",
        choices=tuple(EXISTING),
        default=default,
        help="labels in the files are right, answers to weigh, output to correct, or unused "
        f"(default: {default or 'as for init'})",
    )


def add_writing(parser: argparse.ArgumentParser, *, predictions: bool = False) -> None:
    """Add the options that `output_from` gathers, apart from `--raw`."""
    from labelworth.formats.registry import writable

    add = parser.add_argument
    add(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help="its extension chooses the format; - is standard output",
    )
    add("--format", choices=writable(predictions), help="if the extension does not say it")
    add(
        "--semicolons", action="store_true", help="separate the cells of a CSV file with semicolons"
    )
    add(
        "--bom",
        action="store_true",
        help="begin a CSV file with the mark that makes Excel read it as UTF-8",
    )


def output_from(arguments: argparse.Namespace) -> OutputFile:
    """The file that the user asked for."""
    from labelworth.project.io.export import OutputFile

    delimiter = ";" if arguments.semicolons else None
    return OutputFile(arguments.output, arguments.format, arguments.raw, delimiter, arguments.bom)


def parse_width(text: str) -> float:
    """The value of `--width`."""
    width = parse_number(text)
    if width is None or width <= 0:
        raise InputError(f"--width must be a number above zero, such as 0.04 or 4%, not {text!r}")
    return float(width)
