"""`labelworth forecast`: what reaching a target should cost, from a project's labels so far."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING, Any

from labelworth.cli.options import say
from labelworth.errors import InputError
from labelworth.project.audit import AuditSampler
from labelworth.project.input_files import InputFiles
from labelworth.text.figures import amount, money

if TYPE_CHECKING:
    from labelworth.evaluation.forecast import Forecast
    from labelworth.pay import Pay

_BASES = {"test file": "on the test file", "audit": "by the audit"}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("project", metavar="PROJECT", help="the project folder")
    add("--target", type=float, required=True, metavar="X", help="the score to reach, such as 0.9")
    add(
        "--metric",
        choices=("accuracy", "utility", "f1", "r2"),
        help="default: accuracy (f1 for spans), or utility per decision if X is not from 0 to 1",
    )
    add(
        "--pay",
        action="append",
        default=[],
        metavar="UNIT:RATE",
        help="also price the work at this pay, such as word:0.01; may be repeated",
    )
    add("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> None:
    from labelworth.evaluation.forecast import forecast
    from labelworth.formats.amounts import parse_pay
    from labelworth.formats.files import to_json
    from labelworth.project.embeddings import UntunedEmbeddings
    from labelworth.project.learners import build_learner
    from labelworth.project.project import Project

    offers = [parse_pay(text) for text in arguments.pay]
    with Project(arguments.project) as project:
        task, settings = project.task, project.settings
        if not settings.goal_type.delivers_model:
            raise InputError(
                f'a forecast is of a model, and this project has goal = "{settings.goal}"; '
                "`labelworth status` says what is left to do"
            )
        has_utility = project.utility is not None and not 0 < arguments.target <= 1
        # Vectors that all the labels have tuned would make the first few look too good.
        learner = build_learner(project.config, embeddings=UntunedEmbeddings(project.config))
        if settings.tune_encoder:
            say("Note: the forecast is for the encoder without tuning.", sys.stderr)
        pays = [learner.pay]
        for pay in offers:
            learner.pay = pay  # Refuses a pay model that does not suit the task.
        learner.pay = pays[0]
        items = project.config.as_items(entry.record for entry in project.entries())
        labelled = learner.training_labels
        test, note = InputFiles(project.config).unseen_test_set(learner)
        if note:
            say(f"Note: {note}", sys.stderr)
        found = forecast(
            learner,
            [index for index in project.store.states.labelling_order() if index in labelled],
            task.paid_words(task.check(items)),
            arguments.target,
            arguments.metric or ("utility" if has_utility else task.usual_metric),
            test=test,
            sample=None if settings.targets else AuditSampler(project.config).sample(learner),
        )
        spent = float(project.log.spent())
    costs = _costs(found, [*pays, *offers])
    left = None if settings.budget is None else max(float(settings.budget) - spent, 0.0)
    if arguments.json:
        fields = {name: value for name, value in vars(found).items() if name != "effort"}
        print(to_json(fields | {"spent": spent, "budget_left": left, "costs": costs}))
    else:
        _describe(found, costs, left, settings.currency)
        _advise_audit(found, arguments.project, money(found.audit_cost or 0, settings.currency))


def _costs(found: Forecast, pays: list[Pay]) -> list[dict[str, Any]]:
    """The further work in each unit of pay, and its price at each rate that is known for it."""
    costs: list[dict[str, Any]] = []
    for unit, effort in found.effort.items():
        row: dict[str, Any] = {"unit": unit, "effort": effort, "rate": None, "money": None}
        rates = dict.fromkeys(float(pay.rate) for pay in pays if pay.unit == unit)
        priced = [row | {"rate": rate, "money": [rate * end for end in effort]} for rate in rates]
        costs += priced or [row]
    return costs


def _describe(
    found: Forecast, costs: list[dict[str, Any]], left: float | None, currency: str
) -> None:
    if found.interval is None:
        say(f"The {found.metric} is not known yet. The model itself expects {found.now:.3g}.")
    else:
        ends = "95%: {:.3g} to {:.3g}".format(*found.interval)
        say(f"The {found.metric} is now {found.now:.3g} ({ends}), {_BASES[found.basis]}.")
    if found.verdict == "reached":
        say(f"The target of {found.target:g} is reached already.")
        return
    if found.now >= found.target:
        say(f"The target of {found.target:g} may be reached, but that is not proven.")
        if not found.effort["item"][1]:
            return
    if found.verdict == "out of reach":
        say(
            f"The target of {found.target:g} is out of reach: the probability of getting there "
            f"even with the whole pool labelled is {found.reachable:.0%}."
        )
        return
    say(
        f"The probability that this pool can reach {found.target:g} is "
        f"{min(found.reachable, 0.99):.0%}. If it can, it should take this much more "
        f"({found.chance:.0%} likely):"
    )
    for cost in costs:
        unit, show = cost["unit"], amount if cost["unit"] == "hour" else "{:,.0f}".format
        line = f"  {' to '.join(map(show, cost['effort']))} {unit}s"
        if cost["rate"] is None:
            say(f"{line:<28} give --pay {unit}:RATE for a price")
        else:
            price = " to ".join(money(end, currency) for end in cost["money"])
            say(f"{line:<28} {price} at {money(cost['rate'], currency)} per {unit}")
    if left is not None:
        say(f"The budget has {money(left, currency)} left.")


def _advise_audit(found: Forecast, project: str, price: str) -> None:
    if found.audit_needed:
        aim = "prove it" if found.now >= found.target else "narrow this forecast"
        say(f"About {found.audit_needed:,} more audit answers, for {price}, should {aim}:")
        say(f"  labelworth audit {project} --draw {found.audit_needed}")
    elif found.now >= found.target and found.verdict != "reached":
        say("That would take a better model, or more labelled items in a `test_file`.")
