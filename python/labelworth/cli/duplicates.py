"""`labelworth duplicates`: list, undo and add merges of duplicate references."""

from __future__ import annotations

import argparse
import json
import textwrap
from dataclasses import asdict

from labelworth.cli.options import say
from labelworth.cli.tables import print_table
from labelworth.formats.options import counted
from labelworth.project import Project
from labelworth.project.duplicates import Duplicates


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("project", metavar="PROJECT", help="the project folder")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--separate", nargs="+", metavar="ID", help="undo the merge of these records")
    add("--merge", nargs="+", metavar="ID", help="merge these records")
    parser.add_argument("--json", action="store_true", help="print the groups as JSON")


def run(arguments: argparse.Namespace) -> None:
    with Project(arguments.project) as project:
        duplicates = Duplicates(project.config)
        if arguments.separate:
            duplicates.separate(arguments.separate)
        elif arguments.merge:
            duplicates.merge(arguments.merge)
        groups, total = duplicates.groups(), len(project)
    if arguments.json:
        print(json.dumps([list(map(asdict, group)) for group in groups]))
        return
    if groups and not (arguments.separate or arguments.merge):
        rows = (
            [
                *(one.id, one.duplicate_of or "", one.matched_by or "", one.source),
                *(one.year or "", textwrap.shorten(one.title, 60, placeholder="...")),
            ]
            for group in groups
            for one in group
        )
        print_table(["id", "duplicate of", "matched by", "source", "year", "title"], rows)
    merged = sum(len(group) - 1 for group in groups)
    say(f"{counted(total, 'record')}, less {counted(merged, 'duplicate')}: {total - merged:,}")
