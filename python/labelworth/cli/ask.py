"""`labelworth ask`: buy answers from a language model, or apply rules."""

from __future__ import annotations

import argparse
import json
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from fractions import Fraction
from functools import partial

from labelworth import progress
from labelworth.cli.options import say
from labelworth.errors import InputError, ServiceError
from labelworth.formats.amounts import parse_amount
from labelworth.formats.options import counted
from labelworth.project import Project
from labelworth.project.auto_labelling import AutoLabellingRun, CostEstimate, RunSummary
from labelworth.text.figures import money
from labelworth.workbench.model_worker import ProcessWorker
from labelworth.workbench.ranker import Ranker

_INTERRUPTED = "it was interrupted"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("project", metavar="PROJECT", help="the project folder")
    add("--source", required=True, metavar="NAME", help="a machine in [sources.NAME]")
    add("--budget", metavar="SUM", help="spend no more than this in this run")
    add("-n", "--count", type=int, metavar="N", help="ask about no more than so many items")
    add("--again", action="store_true", help="also ask where the reply was refused or unusable")
    add("--dry-run", action="store_true", help="say what it would cost, and send nothing")
    add("--show-prompt", action="store_true", help="show what would be sent for one item")
    add("--yes", action="store_true", help="approve the endpoint, key and files without a question")
    add("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> int:

    given, count, name = arguments.budget, arguments.count, arguments.source
    budget = None if given is None else Fraction(parse_amount(given, "--budget"))
    if count is not None and count < 0:
        raise InputError(f"-n must not be negative, but is {count}")
    with Project(arguments.project) as project:
        labelling = AutoLabellingRun(project.config, name, budget, count, arguments.again)
        currency = project.settings.currency
        if arguments.show_prompt:
            for line in labelling.machine.describe(project.entry(0).record).splitlines():
                say(line)
            return 0
        plan = labelling.plan()
        if arguments.dry_run:
            print(json.dumps(asdict(plan))) if arguments.json else _show_plan(name, plan, currency)
            return 0
        _seek_approval(labelling, name, arguments.yes)
        with _graceful_stop(labelling), closing(ProcessWorker(project)) as worker:
            summary = _run_with_progress(labelling, name, plan, worker, currency)
    if arguments.json:
        print(json.dumps(_as_json(summary)))
    else:
        _show(name, summary, currency)
    if summary.failed:
        raise ServiceError(
            f"{name} was stopped: {summary.stop_reason}. Every answer so far is saved"
        )
    return 130 if summary.stop_reason == _INTERRUPTED else 0


def _seek_approval(labelling: AutoLabellingRun, name: str, yes: bool) -> None:
    """Show what would be sent and ask, if anyone is there. The run refuses without approval."""
    disclosure = labelling.disclosure
    if disclosure is None or not disclosure.needs_approval or not (yes or sys.stdin.isatty()):
        return
    for line in [f"The settings of {name} send:", *disclosure.describe()]:
        say(line, sys.stderr)
    if not yes:
        print("Send these? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InputError("that was not approved, so nothing was sent")
    labelling.approve()


@contextmanager
def _graceful_stop(labelling: AutoLabellingRun) -> Iterator[None]:
    """The first signal waits for the calls that are paid for already. A second ends the process."""
    numbers = [signal.SIGINT, signal.SIGTERM] * (
        threading.current_thread() is threading.main_thread()
    )

    def handle(*_: object) -> None:
        labelling.stop(_INTERRUPTED)
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)

    earlier = [signal.signal(number, handle) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, earlier, strict=True):
            signal.signal(number, handler)


def _run_with_progress(
    labelling: AutoLabellingRun, name: str, plan: CostEstimate, worker: ProcessWorker, currency: str
) -> RunSummary:
    def report(summary: RunSummary) -> None:
        text = f"{name}: {money(float(summary.spent), currency)} spent"
        step.description = text + ", finishing the calls under way" * labelling.stopping
        step.done, step.total = summary.asked, max(plan.calls, summary.asked)

    with progress.step(name, plan.calls) as step:
        return labelling.run(report, plan, partial(worker.call, Ranker.rank_round))


def _as_json(summary: RunSummary) -> dict[str, object]:
    return {
        "answers": summary.answers,
        "silent": summary.abstentions,
        "faults": summary.errors,
        "spent": float(summary.spent),
        "estimated": summary.estimated,
        "ending": summary.stop_reason,
        "failed": summary.failed,
    }


def _show_plan(name: str, plan: CostEstimate, currency: str) -> None:
    say(f"{name} would be asked about up to {plan.calls:,} of {counted(plan.open, 'open item')}.")
    if plan.open and not plan.calls:
        say("A call needs `-n` above zero, and money for the longest reply that it may get.")
    if plan.work.tokens_in:
        say(f"That is about {plan.work.tokens_in:,} tokens in and {plan.work.tokens_out:,} out.")
    say(f"Expected price {money(plan.price, currency)}, and at most {money(plan.most, currency)}.")
    if plan.reasoning_price and not plan.measured:
        say(
            "The expected price leaves out reasoning, which many models do by default: each 1,000 "
            f"tokens of it in a call add {money(plan.reasoning_price, currency)} to the total. "
            "A run with `-n 5` measures it. Some services, such as xAI, do not limit reasoning, "
            "and can then cost more than the highest price: give `--budget`."
        )
    elif plan.measured:
        say(f"That includes reasoning, as measured on {counted(plan.measured, 'item')}.")
    if plan.unlimited:
        say("This service does not limit reasoning, so the highest price is itself an estimate.")
    say("Nothing was sent.")


def _show(name: str, summary: RunSummary, currency: str) -> None:
    spent = money(float(summary.spent), currency)
    say(f"{name} gave {counted(summary.answers, 'answer')} for {spent}.")
    if summary.abstentions:
        say(f"It abstained on {counted(summary.abstentions, 'item')}.")
    for error, count in summary.errors.most_common(5):
        say(f"No answer for {counted(count, 'item')}: {error}.")
    if summary.estimated:
        calls = counted(summary.estimated, "call")
        say(f"Logged at the expected price, because the server reported no usage: {calls}.")
    if summary.stop_reason and not summary.failed:
        say(f"It stopped because {summary.stop_reason}.")
