"""`labelworth agreement`: Krippendorff's alpha and Cohen's kappa, overall and by label."""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict, replace
from typing import Any

from labelworth.cli.options import say
from labelworth.cli.tables import print_section, print_table
from labelworth.project import Project
from labelworth.project.reports.agreement import Agreement, agreement_report, source_accuracies
from labelworth.project.reports.people import people, people_section


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("project", metavar="PROJECT", help="the project folder")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> None:

    with Project(arguments.project) as project:
        found, disputed = agreement_report(project.store), project.log.tallies()["disputed"]
        accuracies = (
            source_accuracies(project.scratch_learner()) if project.log.noisy_sources() else []
        )
        units, double = project.task.label_type.parts_are, project.settings.double
        everyone = people(project.config)
    if arguments.json:
        figures = {
            "items": found.items,
            **asdict(found.overall),
            "disputed": disputed,
            "labels": {name: asdict(one) for name, one in found.labels.items()},
            "pairs": [{"annotators": pair, **asdict(one)} for pair, one in found.pairs.items()],
            "sources": accuracies,
            "span_f1": found.span_f1,
            "people": [one.to_json() for one in everyone],
        }
        print(json.dumps(figures))
        return
    if everyone:
        print_section(replace(people_section(everyone), paragraphs=[]))
    if accuracies:
        _show_accuracies(accuracies)
        if not found.items:
            return
        say()
    if not found.items:
        say("No item has two people's answers yet.")
        if double:
            say(f"As a second person works, {100 * double:g}% of the labelled items go to them.")
        else:
            say("Set `double = 0.1` in project.toml to send a tenth of the items to two people.")
        return

    def row(name: str, one: Agreement) -> list[object]:
        figures = (one.observed, one.alpha, one.kappa)
        return [name, one.units, *("-" if x is None else f"{x:.3f}" for x in figures)]

    columns = [units, "same", "alpha", "kappa"]
    say(f"{found.items:,} items have more than one answer, and {disputed:,} await review.")
    if found.span_f1 is not None:
        say(f"Span F1 between people is {found.span_f1:.1%}.")
    for title, rows in (
        ("", [row("overall", found.overall)]),
        ("label", [row(name, one) for name, one in found.labels.items()]),
        ("annotators", [row(" and ".join(pair), one) for pair, one in found.pairs.items()]),
    ):
        if rows:
            say()
            print_table([title, *columns], rows)


def _show_accuracies(sources: list[dict[str, Any]]) -> None:

    def row(source: str, worker: str, one: dict[str, Any]) -> list[object]:
        return [
            source,
            worker,
            one["answers"],
            *(f"{one[x]:.1%}" for x in ("accuracy", "low", "high")),
        ]

    rows = []
    for source in sources:
        rows.append(row(source["source"], "", source))
        rows += [row("", worker["name"], worker) for worker in source["workers"]]
    print_table(["source", "worker", "answers", "accuracy", "95% from", "to"], rows)
    say("Accuracy is estimated from agreement, exact labels and the model.")
    for source in (source for source in sources if source["random"]):
        say(f"{source['source']} has proved no better than chance, and is no longer bought.")
