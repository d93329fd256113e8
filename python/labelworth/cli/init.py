"""`labelworth init`: make a project from files."""

from __future__ import annotations

import argparse
import shlex
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from labelworth import progress
from labelworth.cli.options import (
    EXISTING,
    add_existing,
    add_reading,
    add_utility,
    described_labels,
    names,
    parse_number,
    parse_width,
    reading_options,
    say,
)
from labelworth.cli.task_options import add_answer, costs_from, defer_cost, flat_cost, scale_from
from labelworth.errors import InputError
from labelworth.formats.amounts import parse_amount, parse_count, parse_pay
from labelworth.formats.notation import SeveralLabelsError
from labelworth.formats.options import ReadOptions, counted
from labelworth.formats.preview import guess_task, preview
from labelworth.formats.tagsets import STANDARD_TAGS
from labelworth.goals import GOALS, goal_class, goals_taking
from labelworth.pay import PAY_MODELS
from labelworth.project import Project
from labelworth.project.duplicates import duplicates_note
from labelworth.project.io.item_import import ImportedItems, UtilityFile, make_project
from labelworth.project.known_studies import KnownStudies
from labelworth.project.reports.progress import describe_conflicts
from labelworth.project.sample import column_values
from labelworth.project.screening import Screening
from labelworth.tasks import TASKS, task_type

_EXAMPLE = "labelworth init PROJECT FILE... --task text --pay hour:18"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"For example: {_EXAMPLE}. With no options, a short form asks for them."
    add = parser.add_argument
    add("project", nargs="?", metavar="PROJECT", help="the folder to make")
    add(
        "files",
        nargs="*",
        metavar="FILE",
        help="a file, a folder of texts or images, a zip file of images, or - for standard input",
    )
    add(
        "--task",
        choices=TASKS,
        help="what is labelled (default: what the first file suggests)",
    )
    add("--pay", metavar="UNIT:RATE", help="hour:18, sentence:0.10, item:0.05 or word:0.01")
    add("--budget", metavar="SUM", help="stop handing out items once this is spent")
    add("--currency", metavar="SIGN", help="shown beside amounts")
    add_utility(parser)("--mistake", metavar="SUM", help="what any wrong decision costs")
    add("--defer", metavar="SUM", help="what it costs to hand an item of any class to a person")
    add("--uses", metavar="N", help="how many decisions the finished model will make")
    add_answer(parser)
    add(
        "--goal",
        choices=list(GOALS),
        help="; ".join(f"{name}: {goal_class(name).purpose}" for name in GOALS)
        + " (default: model)",
    )
    add("--wanted", metavar="LABEL", help="the label to find, or whose share to estimate")
    add("--recall", metavar="SHARE", help="the share of its items to find (default: 0.95)")
    add("--reasons", type=names, metavar="R,S", help="with --goal find: reasons for exclusion")
    add(
        "--known",
        action="append",
        default=[],
        metavar="STUDY",
        help="with --goal find: a relevant study's DOI, PubMed id or title, or a file of "
        "references; may be repeated",
    )
    add("--width", metavar="W", help="with --goal estimate: stop at intervals this wide")
    add("--group-column", metavar="C", help="estimates and audits are broken down by this column")
    add("--cluster-column", metavar="C", help="with --goal estimate: sample its items together")
    add_existing(parser, "trust")
    add(
        "--keep-duplicates",
        dest="join",
        action="store_false",
        help="keep every row as an item, and join no answers across files",
    )
    add_reading(parser)
    add = parser.add_argument_group(
        "choosing items", "All can be changed later in project.toml."
    ).add_argument
    add(
        "--unit",
        choices=("item", "sentence", "word"),
        help="ask for whole items (the default), or only for the valuable words",
    )
    add(
        "--strategy",
        metavar="NAME",
        help="evsi (the default), or a baseline such as random or margin",
    )
    add(
        "--rank",
        choices=("ratio", "net", "value"),
        help="how value is set against cost (default: ratio)",
    )
    add("--look-ahead", type=int, metavar="N", help="how many labels EVSI plans ahead")
    add(
        "--model",
        metavar="NAME",
        help="for texts, tables and images: gaussian (the default) or parzen",
    )
    add(
        "--embeddings",
        metavar="ENCODER",
        help="auto (the default) picks a pretrained encoder, and none does without; or an "
        "encoder's hub name or folder, or a .npy file with a row for each item",
    )
    add("--seed", type=int, metavar="N", help="for every random choice")
    add("--double", metavar="SHARE", help="the share of items that goes to two people, such as 0.1")
    add("--audit", metavar="SHARE", help="the share of items drawn at random, to measure quality")
    add("--test-file", metavar="FILE", help="labelled items on which quality is measured")
    add("--guidelines", metavar="FILE", help="Markdown that annotators can call up")
    add(
        "--show-columns",
        type=names,
        action="extend",
        default=[],
        metavar="C,D",
        help="columns that annotators see beside each item, also in batches",
    )
    parser.set_defaults(parser=parser, answer=None)


def _share(text: str | None, option: str) -> float | None:

    if text is None:
        return None
    share = parse_number(text)
    if share is None or not 0 <= share <= 1:
        raise InputError(f"{option} must be a share from 0 to 1, such as 0.1 or 10%, not {text!r}")
    return float(share)


def _settings(arguments: argparse.Namespace, task: str) -> tuple[dict[str, Any], dict[str, Path]]:
    """The settings that the options state, and the files to copy into the project."""
    from labelworth.project.encoder import first_settings

    plain = ("goal", "wanted", "currency", "strategy", "rank", "look_ahead", "model", "seed")
    settings: dict[str, Any] = {"task": task} | {name: getattr(arguments, name) for name in plain}
    settings["answer"], settings["scale"] = arguments.answer or "one", scale_from(arguments)
    settings["utility"] = costs_from(arguments)
    settings["unit"] = "word" if arguments.unit == "word" else None
    settings["show_columns"] = arguments.show_columns or None
    settings["double"] = _share(arguments.double, "--double")
    settings["recall"] = _share(arguments.recall, "--recall")
    if (
        arguments.recall is not None
        and "recall" not in goal_class(arguments.goal or "model").options()
    ):
        raise InputError(f"--recall is for --goal {goals_taking('recall')}; give both or neither")
    settings["reasons"] = arguments.reasons
    if arguments.known and not goal_class(arguments.goal or "model").tests_recall:
        raise InputError("--known is for --goal find; give both or neither")
    settings["width"] = None if arguments.width is None else parse_width(arguments.width)
    settings |= {name: getattr(arguments, name) for name in ("group_column", "cluster_column")}
    settings["audit"] = _share(arguments.audit, "--audit")
    if arguments.pay is not None:
        pay = parse_pay(arguments.pay)
        noun = task_type(task).item_type.noun
        unit = noun if pay.unit == "item" and noun in PAY_MODELS else pay.unit
        settings["pay"] = f"{unit}:{pay.rate}"
    if arguments.budget is not None:
        settings["budget"] = parse_amount(arguments.budget, "--budget")
    if arguments.mistake is not None:
        settings["utility"] = flat_cost(arguments, settings["utility"])
    if arguments.defer is not None:
        settings["utility"] = (settings["utility"] or {}) | {"defer": defer_cost(arguments)}
    if arguments.uses is not None:
        settings["uses"] = parse_count(arguments.uses, "--uses")
    copied = {"guidelines": arguments.guidelines, "test_file": arguments.test_file}
    kind = task_type(task, arguments.answer or "one")
    settings |= first_settings(arguments.embeddings, arguments.model, kind)
    if settings["embeddings"].endswith(".npy"):
        copied["embeddings"] = settings["embeddings"]
    attachments = {}
    for key, given in copied.items():
        if given is not None:
            if not Path(given).is_file():
                raise InputError(
                    f"--{key.replace('_', '-')} {given}: there is no such file; check the path"
                )
            settings[key] = key.removesuffix("_file") + "".join(Path(given).suffixes[-2:])
            attachments[settings[key]] = Path(given)
    return settings, attachments


def _make(arguments: argparse.Namespace) -> list[str]:
    """Make the project, and return the lines to print."""

    # Standard input and pipes can be read only once.
    again = all(Path(name).is_file() or Path(name).is_dir() for name in arguments.files)
    if arguments.task is None and not again:
        raise InputError(
            "give --task tagging, spans, text, table or image, and check that each file exists"
        )
    options, guesses = reading_options(arguments), []
    task = arguments.task or guess_task(arguments.files, options, arguments.answer)
    if arguments.task is None:
        guesses.append(f"the task {task} is a guess from the first file; --task states it")
    try:
        try:
            return _make_for(arguments, task, options, guesses)
        except SeveralLabelsError:
            if arguments.answer or not again:
                raise
        arguments.answer = "several"
        guesses.append("some items have several labels, so any item may; --answer states it")
        return _make_for(arguments, task, options, guesses)
    except InputError as error:
        raise type(error)(str(error) + "".join(f" ({guess})" for guess in guesses)) from None


def _make_for(
    arguments: argparse.Namespace, task: str, options: ReadOptions, notes: list[str]
) -> list[str]:
    from labelworth.project.encoder import pin_encoder

    if [name.lower() for name in options.labels] == ["upos"]:
        standard = STANDARD_TAGS.get(task_type(task).label_type.kind, options.labels)
        options = replace(options, labels=list(standard))
    settings, attachments = _settings(arguments, task)
    settings["descriptions"] = {k: v for k, v in described_labels(arguments).items() if v} or None
    named = arguments.costs or arguments.utility
    table = UtilityFile(named, bool(arguments.costs)) if named else None
    done = make_project(
        arguments.project,
        arguments.files,
        settings,
        options,
        arguments.existing_labels,
        table,
        attachments,
    )
    done.notes += notes
    with Project(Path(arguments.project).absolute()) as project:
        if project.store.copies.deduplication():
            done.report.duplicates = project.store.copies.count_later()
        if arguments.known:
            count, problems = KnownStudies(project.config).include(arguments.known)
            done.notes += [f"included as known: {counted(count, 'record')}", *problems]
        return [
            *done.report.lines(),
            *pin_encoder(project.config),
            *_summary(arguments.project, project, done),
        ]


def _summary(name: str, project: Project, done: ImportedItems) -> list[str]:
    settings, report = project.settings, done.report
    lines = [f"Note: {note}" for note in done.notes]
    if (utility := project.utility) and not (settings.utility and settings.utility.stated):
        lines.append(
            "Decisions: "
            f"{', '.join(utility.decisions[:20])}{' ...' * (len(utility.decisions) > 20)}"
        )
    if report.labelled + report.partly_labelled and done.existing != "trust":
        lines.append(f"The labels in the files are {EXISTING[done.existing]}.")
    if conflicts := project.store.copies.conflicts():
        lines.append(f"Note: {describe_conflicts(conflicts)}")
    left = report.items - project.log.tallies()["complete"]
    if (
        repeats := project.store.copies.count_repeats().get(None, 0)
        + project.log.tallies()["copied"]
    ):
        said = f"Copies, which take the label of an equal item: {repeats:,}"
        matched = project.store.copies.deduplication()
        lines.append(f"Note: {duplicates_note(project.store)}" if matched else said)
        left -= repeats - project.log.tallies()["copied"]
    shown = ", ".join(settings.labels[:20]) + " ..." * (len(settings.labels) > 20)
    pay = f"pay {settings.pay}" if settings.pay else "no rate of pay (set one in project.toml)"
    lines.append(f"Made {name}: task {settings.task}, {counted(left, 'item')} to label, {pay}")
    shown += "".join(f", {choice}" for choice in Screening(project.config).choices())
    lines.append(f"Labels offered: {shown}" if shown else f"An answer is {project.task.declared}")
    lines += _groups(project)
    place = shlex.quote(name)
    if left:
        lines.append(f"Next: labelworth annotate {place}")
    elif report.items:
        lines.append(
            "Every item already has a label and these are trusted, so there is nothing to label. "
            "To correct them or to start afresh, make the project with --existing-labels suggest "
            f"or --existing-labels ignore. For new items: labelworth add {place} FILE"
        )
        lines.append(
            f"To find the wrong ones: labelworth mistakes {place}. With --existing-labels noisy "
            "--goal labels, the model also corrects those that you do not recheck"
        )
    else:
        lines.append(f"The files hold no items. To add some: labelworth add {place} FILE")
    return lines


def _groups(project: Project) -> list[str]:
    """The largest groups and the number of clusters, so that a wrong column shows at once."""
    settings, lines = project.settings, []
    if settings.group_column:
        sizes = Counter(column_values(project.store, settings.group_column))
        shown = [f"{name or '(missing)':.40} ({size:,})" for name, size in sizes.most_common(5)]
        shown += [f"and {len(sizes) - 5:,} more"] * (len(sizes) > 5)
        lines.append(f"Groups by {settings.group_column}: {', '.join(shown)}")
    if settings.cluster_column:
        sizes = Counter(column_values(project.store, settings.cluster_column))
        alone = sizes.pop(None, 0)
        said = f"Clusters by {settings.cluster_column}: {len(sizes):,}"
        lines.append(said + f", and {counted(alone, 'item')} in none" * bool(alone))
    return lines


def _ask(arguments: argparse.Namespace) -> list[str]:
    from labelworth_tui.setup import ask

    progress.pause()
    said: list[str] = []

    def make(answers: dict[str, Any]) -> None:
        options = [
            f"--{name.replace('_', '-')}={value}"
            for name, value in answers.items()
            if value is not None and name not in ("project", "files")
        ]
        folder = str(Path(answers["project"]).expanduser())
        said[:] = _make(arguments.parser.parse_args([*options, "--", folder, *answers["files"]]))

    def look(files: list[str], chosen: str | None) -> tuple[str, str, list[str]]:
        return preview(files, *(chosen or "").split())

    answered = ask(look, arguments.project or "", arguments.files, check=make)
    return said if answered else ["No project was made."]


def run(arguments: argparse.Namespace) -> None:
    defaults = vars(arguments.parser.parse_args([]))
    bare = all(
        getattr(arguments, k) == v for k, v in defaults.items() if k not in ("project", "files")
    )
    if bare and sys.stdin.isatty() and sys.stdout.isatty():
        lines = _ask(arguments)
    elif not arguments.files:
        raise InputError(f"name the project's folder and then the files to read, as in: {_EXAMPLE}")
    else:
        lines = _make(arguments)
    for line in lines:
        say(line)
