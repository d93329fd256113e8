"""`labelworth compare`: find the best of several models with the fewest labels."""

from __future__ import annotations

import argparse
import sys
from dataclasses import asdict
from typing import Any

from labelworth import progress
from labelworth.cli.options import names, say
from labelworth.cli.tables import print_table
from labelworth.cli.user_code import defined_in
from labelworth.errors import InputError, listing
from labelworth.formats.files import to_json
from labelworth.formats.options import ReadOptions, counted
from labelworth.project import Project
from labelworth.project.candidates import Candidates

_NEXT = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The project remembers its candidates, so `compare PROJECT` alone carries on."
    add = parser.add_argument
    add("project", metavar="PROJECT", help="the project folder, made by `labelworth init`")
    add(
        "files",
        nargs="*",
        metavar="FILE",
        help="predictions: a row for each item, a column for each candidate",
    )
    add(
        "--columns",
        type=names,
        default=[],
        metavar="A,B",
        help="the candidates' columns (default: all that hold labels)",
    )
    add(
        "--id-column", metavar="C", help="holds each item's id, or `none` to match rows by position"
    )
    add("--label-column", metavar="C", help="in CoNLL-U files, UPOS or XPOS")
    add(
        "--encoding", metavar="NAME", help="such as utf-8 or cp1252, where a file leaves it unclear"
    )
    add("--delimiter", metavar="D", help="a character, or comma, semicolon or tab")
    add(
        "--function",
        action="append",
        default=[],
        metavar="[NAME=]MODULE:OBJECT",
        help="a candidate in Python: a function from a list of items to a list of predictions, or "
        "an object with such a `predict`. MODULE may be a .py file",
    )
    add("--drop", type=names, default=[], metavar="A,B", help="take these candidates out")
    add("--annotator", metavar="NAME", help="who is at work (default: your login name)")
    add("--show", action="store_true", help="print the ranking without opening the annotator")
    add("--json", action="store_true", help="the same as JSON, with the next items to label")


def run(arguments: argparse.Namespace) -> int:

    with Project(arguments.project) as project:
        candidates = Candidates(project.config)
        _gather(candidates, arguments)
        votes = candidates.votes()
    status = 0
    if not (arguments.show or arguments.json) and sys.stdin.isatty() and sys.stdout.isatty():
        import labelworth_tui
        from labelworth.workbench.local import LocalWorkbench

        project = Project(arguments.project, model=votes)
        progress.pause()
        status = labelworth_tui.run(
            LocalWorkbench(project, arguments.annotator, separate_process=True)
        )
    with Project(arguments.project, model=votes) as project:
        _report(project, arguments.annotator, as_json=arguments.json)
    return status


def _gather(candidates: Candidates, arguments: argparse.Namespace) -> None:
    """Files are added all or none. Each function's work is kept as soon as it is done."""
    options = ReadOptions(
        id_column=arguments.id_column,
        label_column=arguments.label_column,
        encoding=arguments.encoding,
        delimiter=arguments.delimiter,
    )
    if arguments.columns and not arguments.files:
        raise InputError("--columns names the columns of a file, but no file is given")
    read = [(path, candidates.read(path, arguments.columns, options)) for path in arguments.files]
    every = [name for _, found in read for name in found.candidates]
    added = {}
    for path, found in read:
        for name, predictions in found.candidates.items():
            added[name if every.count(name) == 1 else f"{path}:{name}"] = predictions
        left_out = f"; left out {listing(found.left_out)}" if found.left_out else ""
        count = counted(len(found.candidates), "candidate")
        say(f"Read {count} from {path}: {listing(found.candidates)}{left_out}", sys.stderr)
    functions = [_function(text) for text in arguments.function]
    every += [name for name, _ in functions]
    if repeated := [name for name, _ in functions if every.count(name) > 1]:
        raise InputError(f"two candidates are named {repeated[0]!r}; use --function NAME=...")
    if arguments.drop:
        candidates.drop(arguments.drop)
    if added:
        candidates.add(added)
    for name, function in functions:
        candidates.add({name: candidates.run(name, function)})


def _function(text: str) -> tuple[str, Any]:
    name, _, place = text.rpartition("=")
    module, _, attribute = place.rpartition(":")
    if not module or not attribute:
        raise InputError(f"--function needs MODULE:OBJECT, as in models.py:small, not {text!r}")
    found = defined_in(module, f"--function {text}").get(attribute)
    function = getattr(found, "predict", found)
    if not callable(function):
        raise InputError(f"--function {text}: {module} has no function or model {attribute!r}")
    return name or attribute, function


def _report(project: Project, annotator: str | None, as_json: bool) -> None:
    from labelworth.models.votes.model import VoteModel

    learner = project.scratch_learner(annotator)
    assert isinstance(learner.model, VoteModel)
    standings, labelled = learner.model.standings(learner.utility), len(learner.labelled)
    if as_json:
        upcoming = []
        for query in learner.query(_NEXT, exclude=project.assignments.skipped()):
            record = project.entry(query.index).record
            upcoming.append(
                {"id": record.id, "text": record.text, "value": query.value, "cost": query.cost}
            )
        report = {"items": len(learner), "labelled": labelled, "best": standings[0].name}
        print(to_json({**report, "ranking": [asdict(one) for one in standings], "next": upcoming}))
        return
    if not labelled:
        say("No accuracy is known before a label. In a terminal, start with:")
        say("  labelworth compare PROJECT")
        return
    # Under the default 0-1 loss, one plus the utility is the accuracy.
    plain = project.utility is None

    def shown(score: float) -> str:
        return f"{1 + score:.1%}" if plain else f"{score:.4g}"

    print_table(
        (
            "Candidate",
            "Accuracy" if plain else "Utility",
            "95% interval",
            "Probability of being best",
        ),
        (
            (
                one.name,
                shown(one.score),
                f"{shown(one.low)} to {shown(one.high)}",
                f"{one.chance:.0%}",
            )
            for one in standings
        ),
    )
    say()
    say(f"{labelled:,} of {counted(len(learner), 'item')} labelled.")
