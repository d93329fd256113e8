"""`labelworth simulate`: replay labelled files to compare strategies and pay models."""

from __future__ import annotations

import argparse
import hashlib
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labelworth import progress
from labelworth.cli.options import add_reading, described_labels, names, reading_options, say
from labelworth.cli.replayed import EXAMPLE, parse_sources, recorded_answers
from labelworth.cli.task_options import add_answer, costs_from, defer_cost, scale_from
from labelworth.cli.user_code import models_from, strategies_from
from labelworth.errors import InputError, listing
from labelworth.goals import GOALS

if TYPE_CHECKING:
    from labelworth.formats.options import ReadOptions
    from labelworth.formats.reading import Dataset
    from labelworth.simulation import Simulation
    from labelworth.tasks.base import TaskType
    from labelworth.utility import Utility


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="labelled data: the pool to buy from")
    add("--test", metavar="FILE", help="labelled data to measure on (default: a third of FILE)")
    add(
        "--task",
        choices=("tagging", "spans", "text", "table", "image"),
        help="default: guessed from the first file",
    )

    add = parser.add_argument_group("what to compare", "Repeat an option to compare.").add_argument
    many: dict[str, Any] = {"action": "append", "default": []}
    add(
        "--strategy",
        "--strategies",
        type=names,
        action="extend",
        default=[],
        metavar="A,B",
        help="names, or FILE.py:FUNCTION for your own (default: evsi,margin-per-cost,random)",
    )
    add(
        "--model",
        type=names,
        action="extend",
        metavar="A,B",
        help="names, or FILE.py:NAME for your own (default: the task's own)",
    )
    add("--pay", **many, metavar="UNIT:RATE", help="such as hour:18 (default: item:1)")
    add(
        "--budget",
        **many,
        metavar="SUM",
        help="once, or once for each --pay (default: the price of 250 items or half the pool)",
    )
    add("--costs", **many, metavar="FILE", help="a table of losses, as for init")
    add("--utility", **many, metavar="FILE", help="the same table, but of gains")
    add("--mistake", **many, metavar="SUM", help="what any wrong decision costs")
    add(
        "--defer",
        metavar="SUM",
        help="adds a hand-over to a person, at this cost, to each of those",
    )

    add_answer(parser)

    add(
        "--source",
        **many,
        metavar="NAME=PAY[,KEY=VALUE]",
        help=f"who can answer, such as {EXAMPLE}; reports the mix that each --budget should buy",
    )

    add = parser.add_argument_group("each run").add_argument
    add(
        "--goal",
        choices=list(GOALS),
        default="model",
        help="labels: with --source, score the pool's own final labels; find: its recall",
    )
    add("--wanted", metavar="LABEL", help="with --goal find: the label to find")
    add("--uses", metavar="N", help="decisions that the model will make, for the net benefit")
    add("--target", type=float, metavar="X", help="the score to price (default: random's last)")
    add(
        "--metric",
        choices=("accuracy", "utility", "f1", "r2"),
        help="the score of curves and target",
    )
    add("--seeds", type=int, default=5, metavar="N", help="runs of each strategy (default: 5)")
    add("--seed", type=int, default=0, metavar="N", help="the first seed (default: 0)")
    add("--noise", type=float, default=0.0, metavar="P", help="the probability of a wrong label")
    add("--rounds", type=int, default=40, metavar="N", help="trainings in a run (default: 40)")
    add("--batch", type=int, metavar="N", help="train after this many labels instead")
    add("--audit", type=int, metavar="N", help="end each run with an audit of this many items")
    add(
        "--fine-tune",
        nargs="?",
        const=True,
        default=False,
        metavar="MODEL",
        help="end each run by fine-tuning a transformer on its labels (needs the torch extra)",
    )
    add("--pool", type=int, metavar="N", help="draw at most this many items for each seed")
    add("--unit", choices=("item", "word"), default="item", help="what one question asks for")
    add(
        "--embeddings",
        metavar="SOURCE",
        help="auto (the default, as for init) or none; an encoder's hub name or folder; or a .npy "
        "file with a row for each item and then each test item",
    )
    add("--skip-unlabelled", action="store_true", help="leave out items that have no gold label")
    add(
        "--overlap",
        choices=("check", "drop", "keep"),
        default="check",
        help="for pool items that are also test items (default: drop a few, refuse many)",
    )

    add = parser.add_argument_group("running and reporting").add_argument
    add("--jobs", type=int, default=-1, metavar="N", help="processes (default: one for each core)")
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler to run on")
    add("--runs", metavar="FOLDER", help="keep the finished runs here, and reuse those it holds")
    add("--html", metavar="FILE", help="also write a self-contained report")
    add("--json", action="store_true", help="print JSON instead of tables")
    add("--timings", action="store_true", help="add CPU seconds, which vary, to the JSON")
    add_reading(parser)


def run(arguments: argparse.Namespace) -> None:
    from rich.console import Console

    from labelworth.formats.files import atomic_text, to_json

    inputs = [*arguments.files, *arguments.costs, *arguments.utility, arguments.test]
    with ExitStack() as stack:
        # Opened first, so that a path that cannot be written is found before the long wait.
        page = None
        if arguments.html:
            page = stack.enter_context(atomic_text(arguments.html, inputs=filter(None, inputs)))
        result = _simulate(arguments)
        if page is not None:
            page.write(result.to_html())
    if arguments.json:
        print(to_json(result.to_dict(timings=arguments.timings)))
    elif arguments.html != "-":
        result.show(Console())


def _simulate(arguments: argparse.Namespace) -> Simulation:
    from labelworth.formats.amounts import parse_amount, parse_count, parse_pay
    from labelworth.formats.preview import guess_task
    from labelworth.simulation import simulate
    from labelworth.tasks import task_type
    from labelworth.tasks.scale import Scale

    if arguments.seeds < 1 or arguments.seed < 0:
        raise InputError("--seeds must be one or more, and --seed zero or more")
    settings: dict[str, Any] = {
        name: getattr(arguments, name)
        for name in (
            "target",
            "metric",
            "noise",
            "rounds",
            "batch",
            "pool",
            "audit",
            "fine_tune",
            "unit",
        )
    } | {
        "goal": arguments.goal,
        "wanted": arguments.wanted,
        "pay": [parse_pay(text) for text in arguments.pay] or None,
        "budget": [float(parse_amount(text, "--budget")) for text in arguments.budget] or None,
        "uses": arguments.uses and parse_count(arguments.uses, "--uses"),
        "seeds": range(arguments.seed, arguments.seed + arguments.seeds),
    }
    if arguments.strategy:
        settings["strategies"] = strategies_from(arguments.strategy)
    settings |= _as_in_a_project(arguments)
    settings["model"] = models_from(arguments.model or [])

    replayed, given = parse_sources(arguments.source), reading_options(arguments)
    columns = [column for each in replayed for column in each.pool_columns]
    options = replace(given, exclude_columns=[*given.exclude_columns, *columns])
    if columns and "-" in arguments.files:
        raise InputError("standard input can be read only once; give the answers' file by name")
    if not arguments.task and "-" in arguments.files:
        raise InputError("give --task, which cannot be guessed from standard input")
    name = arguments.task or guess_task(arguments.files, options, arguments.answer)
    task = task_type(name, arguments.answer)
    pool = _read_gold(arguments.files, task, options, arguments.skip_unlabelled)
    labels: Any = pool.labels
    if arguments.test:
        like = replace(
            options, like=pool.sources[0], field_kinds=pool.sources[0].layout.get("field_kinds")
        )
        test = _read_gold([arguments.test], task, like, arguments.skip_unlabelled)
        settings["test"] = (test.items, test.truth)
        labels = list(dict.fromkeys([*labels, *test.labels]))
    if scale := scale_from(arguments):
        if task.label_type.fewest:
            raise InputError("--range and --step are for --answer number")
        labels = Scale(**scale)
    if replayed:
        settings["sources"] = {each.name: each.source for each in replayed}
        settings["answers"] = [
            answer
            for each in replayed
            for answer in recorded_answers(each, arguments.files, pool, task, given)
        ]
    settings["utility"] = _utilities(arguments, task, labels) or None
    if arguments.uses and not settings["utility"]:
        _note("No net benefit is shown: that needs --costs, --utility or --mistake.")

    with _runs_folder(arguments) as folder, _progress() as report:
        return simulate(
            pool.items,
            pool.truth,
            task.name,
            labels,
            answer=task.answer,
            overlap=arguments.overlap,
            name=", ".join(Path(file).name for file in arguments.files),
            jobs=arguments.jobs,
            cluster=arguments.cluster,
            folder=folder,
            progress=report,
            notify=_note,
            **settings,
        )


def _as_in_a_project(arguments: argparse.Namespace) -> dict[str, Any]:
    """The encoder that `init` would choose. With one, the labels' names are a zero-shot prior."""
    from labelworth.features.encoders import NONE, default_embeddings

    embeddings = arguments.embeddings or default_embeddings()
    described = {name: text for name, text in described_labels(arguments).items() if text}
    reads_names = embeddings != NONE and not embeddings.endswith(".npy")
    return {"embeddings": embeddings, "descriptions": described if reads_names else None}


def _note(text: str) -> None:
    say(text, sys.stderr)


def _read_gold(files: list[str], task: TaskType, options: ReadOptions, skip: bool) -> Dataset:
    from labelworth.formats.reading import load
    from labelworth.simulation.dataset import is_missing

    data, place = load(files, task, options), ", ".join(files)
    missing = [record.id for record in data.records if is_missing(record.label)]
    if len(missing) == len(data.records):
        raise InputError(f"{place} has no gold labels to replay; name them with --label-column")
    found = (
        f"{place}: {len(missing)} of {len(data.records)} items have no gold label "
        f"(ids {listing(missing, 5)})"
    )
    if missing and not skip:
        raise InputError(f"{found}; label them, or give --skip-unlabelled")
    if missing:
        _note(f"{found}, and are left out.")
    return replace(data, records=[r for r in data.records if not is_missing(r.label)])


def _utilities(arguments: argparse.Namespace, task: TaskType, labels: Any) -> dict[str, Utility]:
    from labelworth.formats.amounts import parse_amount
    from labelworth.formats.costs import read_utility
    from labelworth.formats.options import ReadOptions
    from labelworth.project.settings.utility import UtilitySettings

    options = ReadOptions(decimal=arguments.decimal)
    # A table for spans may have rows for the types or for the tags, which the task sorts out.
    rows = task.label_type.classes_from(labels)
    utilities = {
        path: read_utility(path, rows, costs=costs, options=options)
        for costs, paths in ((True, arguments.costs), (False, arguments.utility))
        for path in paths
    }
    for text in arguments.mistake:
        price = float(parse_amount(text, "--mistake"))
        utilities[f"{price:g} for a mistake"] = task(labels).mistakes_at(price)
    if stated := costs_from(arguments):
        utility = UtilitySettings(**stated).build((), Path())
        utilities[repr(utility)] = utility
    if arguments.defer is not None:
        cost = defer_cost(arguments)
        utilities = utilities or {"1 for a mistake": task(labels).mistakes_at(1)}
        return {f"{name}, {cost:g} to defer": u.with_defer(cost) for name, u in utilities.items()}
    return utilities


@contextmanager
def _runs_folder(arguments: argparse.Namespace) -> Iterator[Path | None]:
    """`--runs`, or else a folder in the user's cache that lasts until every run is finished."""
    from labelworth.features.encoders.cache import shared_cache

    if arguments.runs:
        yield Path(arguments.runs)
        return
    how = ("run", "jobs", "cluster", "html", "json", "timings")
    command = repr(
        [Path.cwd(), *(entry for entry in vars(arguments).items() if entry[0] not in how)]
    )
    cache = shared_cache()
    folder = cache / "runs" / hashlib.sha256(command.encode()).hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        _note(f"{cache} cannot be written, so this simulation cannot resume without --runs.")
        yield None
        return
    try:
        yield folder
    except BaseException:
        if any(folder.iterdir()):
            _note("The finished runs are kept: give the same command to resume.")
        else:
            folder.rmdir()
        raise
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and a line for each run in a log."""
    if not sys.stderr.isatty():
        yield lambda done, total: _note(f"{done} of {total} runs finished")
        return

    def report(done: int, total: int) -> None:
        step.done, step.total = done, total

    with progress.step("Replaying") as step:
        yield report
