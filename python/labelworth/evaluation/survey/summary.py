"""A sample's findings as JSON values, as a section of a report, and as advice on stopping."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from labelworth.evaluation.estimator import Estimate
from labelworth.evaluation.intervals import Interval
from labelworth.evaluation.survey.design import FEWEST_UNITS
from labelworth.evaluation.survey.findings import Findings, Groups
from labelworth.text.document import Range, Section, TextTable
from labelworth.text.figures import amount, money

_ALL_PAIRS, _JUDGED_GROUPS, _GROUPS_SHOWN = 4, 6, 50
_JUDGE_CAPTION = "The judge's answers before any correction."
_RATES_CAPTION = (
    " Sensitivity is how often it gives the label where that is right, and specificity how often "
    "it withholds it where that is wrong."
)
_METHOD = (
    "The estimates rest on a sample that was drawn at random, with known probabilities, and "
    "labelled without suggestions. A model predicts every item's label, and the sample's weighted "
    "errors correct its mean (a model-assisted estimator, also known as prediction-powered "
    "inference). The intervals hold however wrong that model or any machine is, provided that the "
    "sample's labels are right. Each holds on its own, so among many, one in twenty will miss."
)


@dataclass(frozen=True)
class WidthTest:
    """Whether the intervals are as narrow as the owner asked."""

    met: bool
    advice: str


def width_test(findings: Findings, width: float, currency: str = "") -> WidthTest:
    """Advice to stop once the intervals of the whole pool and of every group are narrow enough."""
    quote, wish = findings.price(width), f"{width:g} wide"
    if quote is None:
        return WidthTest(
            False, "Go on: there are too few labels to tell how much the numbers vary."
        )
    if not quote.items:
        return WidthTest(True, f"Stop: no interval is more than {wish}.")
    cost = money(quote.cost, currency)
    advice = f"Go on: intervals {wish} should take {quote.items:,} more labels, for about {cost}."
    if skipped := int(findings.weights.skipped.sum()):
        advice += f" Answering the {skipped:,} skipped would help most."
    return WidthTest(False, advice)


def _ends(found: Estimate | None) -> dict[str, Any]:
    if found is None:
        return {"estimate": None, "low": None, "high": None, "answered": 0, "skipped": 0}
    low, high = (end if math.isfinite(end) else None for end in (found.low, found.high))
    counts = {"answered": found.answered, "skipped": found.skipped}
    return {"estimate": found.value, "low": low, "high": high, **counts}


def figures(
    findings: Findings,
    by: Groups | None = None,
    minus: Hashable | None = None,
    generalise: bool = False,
) -> dict[str, Any]:
    """Every figure, for the groups that the sample was drawn for or else for those of `by`.

    Differences are from the group `minus`, or between all pairs of a few groups.
    """
    groups = by or findings.groups
    members = dict(zip(groups.names, groups.members, strict=True)) if len(groups.names) > 1 else {}
    pairs = list(combinations(members, 2)) if len(members) <= _ALL_PAIRS else []
    if minus is not None:
        groups.items(minus)
        pairs = [(name, minus) for name in members if name != minus]
    domains = {None: np.arange(len(findings.values)), **members}
    judged = domains if len(members) <= _JUDGED_GROUPS else {None: domains[None]}
    found: dict[str, Any] = {"estimates": [], "differences": [], "judges": []}
    for column in findings.focus:
        estimator = findings.estimator(column)
        label = None if findings.numeric else findings.task.labels[column]
        for group, items in domains.items():
            ends = _ends(estimator.estimate([(1, items)], generalise))
            found["estimates"].append({"label": label, "group": group, "items": len(items), **ends})
        for group, other in pairs:
            ends = _ends(
                estimator.estimate([(1, members[group]), (-1, members[other])], generalise)
            )
            found["differences"].append({"label": label, "group": group, "minus": other, **ends})
        for source, judge in findings.judges.items():
            for group, items in judged.items():
                if judge.answered[items].any():
                    accuracy = findings.judge_accuracy(judge, column, items).items()
                    plain = {k: x._asdict() if isinstance(x, Interval) else x for k, x in accuracy}
                    found["judges"].append(
                        {"source": source, "label": label, "group": group, **plain}
                    )
    counts = {"items": len(findings.values), "answered": len(findings.sampled)}
    return counts | found | {"generalise": generalise, "notes": _notes(findings)}


def _notes(findings: Findings) -> list[str]:
    weights, notes = findings.weights, []
    scale = findings.task.scale
    unbounded = scale is not None and None in (scale.low, scale.high)
    anything = "any answer within the range seen so far" if unbounded else "any answer"
    if skipped := int(weights.skipped.sum()):
        notes.append(
            f"The intervals allow for {anything} to {skipped:,} sampled items that were skipped, "
            "passed over or disputed. Answering those narrows them."
        )
    late = int((~weights.represented & ~findings.labelled).sum())
    if late and len(findings.sampled):
        notes.append(
            f"The intervals allow for {anything} to {late:,} items that were added lately, until "
            "some of those are sampled."
        )
    notes += [
        f"The answers of {name} are not used, since it has answered a different share of the "
        "sampled items than of the others. Have it answer all items."
        for name in findings.unused
    ]
    return notes


def _shown(row: dict[str, Any] | None, numeric: bool, difference: bool = False) -> str:
    if row is None or row["estimate"] is None:
        return "no sampled item yet"

    def number(value: float) -> str:
        sign = "+" * (difference and value > 0)
        return sign + (amount(value) if numeric else f"{100 * value:.1f}{'%' * (not difference)}")

    if None in (row["low"], row["high"]):
        return f"{number(row['estimate'])} (too few labels for an interval)"
    return f"{number(row['estimate'])} ({number(row['low'])} to {number(row['high'])})"


def _range(row: dict[str, Any]) -> Range | None:
    found = row["estimate"], row["low"], row["high"]
    return None if None in found else found


def _summary(found: dict[str, Any], totals: list[dict[str, Any]]) -> str:
    """The opening sentences of a report, from the `figures` and their rows for all items."""
    if totals[0]["estimate"] is None:
        return "There is no estimate yet."
    numeric = totals[0]["label"] is None
    said = [
        f"the {'mean' if numeric else 'share of ' + str(row['label'])} is {_shown(row, numeric)}"
        for row in sorted(totals, key=lambda row: -(row["estimate"] or 0))[:3]
    ]
    summary = f"By a random sample of {found['answered']:,}, {'; '.join(said)}."
    if len(totals) > 1:
        return summary
    measured = [x for x in found["estimates"][1:] if x["answered"] >= FEWEST_UNITS]
    if len(measured) > 1:
        low, *_, high = sorted(measured, key=lambda row: row["estimate"])
        among = "the groups"
        if len(measured) < len(found["estimates"]) - 1:
            among = f"the {len(measured):,} groups with {FEWEST_UNITS} or more sampled items"
        summary += (
            f" Among {among} it runs from {_shown(low, numeric)} for “{low['group']}” to "
            f"{_shown(high, numeric)} for “{high['group']}”."
        )
    if len(judges := [row["figure"] for row in found["judges"] if row["group"] is None]) == 1:
        own = amount(judges[0]) if numeric else f"{judges[0]:.1%}"
        summary += f" The judge's uncorrected answers give {own} overall."
    return summary


def section(found: dict[str, Any]) -> Section:
    """The `figures` for people to read."""
    totals = [row for row in found["estimates"] if row["group"] is None]
    numeric, several = totals[0]["label"] is None, len(totals) > 1
    what = "Mean" if numeric else "Share" if several else f"Share of {totals[0]['label']}"

    def name(row: dict[str, Any]) -> str:
        group = "all items" if row["group"] is None else str(row["group"])
        group += f" minus {row['minus']}" if "minus" in row else ""
        return f"{row['label']}: {group}" if several else group

    sizes = {row["group"]: (-row["answered"], -row["items"]) for row in found["estimates"]}
    largest = {*sorted(sizes, key=sizes.__getitem__)[: _GROUPS_SHOWN + 1]}
    estimates, differences = (
        [row for row in found[key] if row["group"] in largest]
        for key in ("estimates", "differences")
    )
    caption = ""
    if len(largest) < len(sizes):
        caption = (
            f"The {_GROUPS_SHOWN} most sampled of {len(sizes) - 1:,} groups. "
            "`labelworth estimate --json` gives all."
        )
    rows = [
        [name(x), f"{x['items']:,}", f"{x['answered']:,}", _shown(x, numeric)] for x in estimates
    ]
    header = ["Group", "Items", "Sampled", what]
    tables = [TextTable(header, rows, caption, list(map(_range, estimates)), not numeric)]
    if differences:
        rows = [[name(row), _shown(row, numeric, difference=True)] for row in differences]
        header = ["Groups", "Difference" if numeric else "Difference, in points"]
        ranges = list(map(_range, differences))
        tables.append(TextTable(header, rows, "", ranges, not numeric, marks_zero=True))
    if found["judges"]:
        rates = [] if numeric else ["sensitivity", "specificity"]
        named = len({row["source"] for row in found["judges"]}) > 1
        rows = [
            [
                f"{row['source']}, " * named + name(row),
                amount(row["figure"]) if numeric else f"{row['figure']:.1%}",
                *(format(Interval(**row[x]), ".0%") if row[x] else "-" for x in rates),
            ]
            for row in found["judges"]
        ]
        header = ["Judge" if named else "Group", "Judge's own figure", *map(str.capitalize, rates)]
        tables.append(TextTable(header, rows, _JUDGE_CAPTION + _RATES_CAPTION * bool(rates)))
    about = "further items like these" if found["generalise"] else f"these {found['items']:,} items"
    return Section(
        "Estimates",
        paragraphs=[f"Estimates for {about}, with 95% intervals."],
        tables=tables,
        warnings=found["notes"],
        summary=_summary(found, totals),
        method=_METHOD,
    )
