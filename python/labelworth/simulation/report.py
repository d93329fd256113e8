"""A simulation's report, as text for a terminal or as one HTML page without scripts."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from html import escape

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from labelworth.evaluation.intervals import Interval
from labelworth.simulation.chart import svg_chart, terminal_chart
from labelworth.simulation.results import Comparison, Mix, Outcome, Summary
from labelworth.text.display import printable
from labelworth.text.figures import money

Rows = list[list[str]]
"""A header, then the body."""

_HEAD = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.4 sans-serif; color: #222; background: #fff; max-width: 56em; margin: 2em auto;
       padding: 0 1em; }
table { border-collapse: collapse; margin: 1.5em 0; width: 100%; }
caption { text-align: left; font-weight: bold; }
th, td { text-align: left; vertical-align: top; padding: 0.3em 1em 0.3em 0; white-space: pre-line;
         border-bottom: 1px solid #ddd; }
</style>"""
_CURVES_LEGEND = (
    "Lines are means over seeds, and bands and ranges are 95% intervals. The cost to the target is "
    'where the mean curve first reaches it. "Level" means no significant difference, paired by '
    "seed."
)
_MIXES_LEGEND = (
    "Under evsi, each answer's source is chosen by its value for its price. The other policies use "
    "sources up in a fixed order, and EVSI still chooses their items. Each source's column holds "
    "the answers bought and their price."
)


def show(summary: Summary, console: Console, *, charts: bool = True) -> None:
    """Print the tables, and the learning curves if the terminal can draw them."""
    console.print(Text(_heading(summary)))
    if summary.mixes:
        console.print(Text(_MIXES_LEGEND))
    for comparison, captioned in _sections(summary):
        if comparison:
            console.print(Text(f"\n{printable(comparison.title)}", style="bold"))
        for caption, rows in captioned.items():
            console.print(Text(f"\n{caption}"))
            console.print(_rich_table(rows))
        if comparison and charts and console.encoding.startswith("utf"):
            console.print()
            console.print(terminal_chart(comparison, summary.metric, min(console.width, 100)))


def html_page(summary: Summary) -> str:
    """The whole report. All text is escaped."""
    legend = _MIXES_LEGEND if summary.mixes else _CURVES_LEGEND
    parts = [
        _HEAD,
        _element("title", f"labelworth: {printable(summary.name) or 'simulation'}"),
        "</head>\n<body>\n<h1>Simulation results</h1>",
        *(_element("p", text) for text in (_heading(summary), *map(printable, summary.notes))),
        _element("p", legend),
    ]
    for comparison, captioned in _sections(summary):
        if comparison:
            parts.append(_element("h2", printable(comparison.title)))
            parts.append(svg_chart(comparison, summary.metric))
        parts += [_html_table(caption, rows) for caption, rows in captioned.items()]
    return "\n".join([*parts, "</body>\n</html>\n"])


def _heading(summary: Summary) -> str:
    seeds = len(summary.seeds)
    return (
        f"{printable(summary.name) or 'Simulation'}: {summary.task}, "
        f"{summary.pool_items:,} pool items, "
        + (f"{summary.test_items:,} test items, " if summary.test_items else "")
        + (f"{seeds} seeds; intervals are 95%" if seeds > 1 else "one seed, so no intervals")
    )


def _sections(summary: Summary) -> Iterator[tuple[Comparison | None, dict[str, Rows]]]:
    """Tables by caption, each group with the comparison whose curves go with it."""
    for comparison in summary.comparisons:
        yield comparison, tables(summary, comparison)
    scored = "the test items" if summary.test_items else "the pool's final labels"
    for mix in summary.mixes:
        caption = f"Budget {money(mix.budget)}: {summary.metric} on {scored}"
        yield None, {caption: _mix_table(mix, summary.metric)}


def tables(summary: Summary, comparison: Comparison) -> dict[str, Rows]:
    """Each table of one comparison, by caption."""
    outcomes, found = comparison.outcomes, {}

    def add(caption: str, header: list[str], row: Callable[[Outcome], list[str]]) -> None:
        if body := [[printable(each.name), *cells] for each in outcomes if (cells := row(each))]:
            found[caption] = [["strategy", *header], *body]

    add(
        f"Final {summary.metric}, and the cost of reaching {comparison.target:.4g}",
        ["final", "against random", "cost to target", "standing"],
        _score_cells,
    )
    add(
        f"A transformer fine-tuned on the labels: its {summary.metric}",
        ["fine-tuned", "against random"],
        _fine_tuned_cells,
    )
    add(
        f"Net benefit over {summary.uses or 0:,.0f} uses",
        ["at the end", "best stop", "at the best stop"],
        _benefit_cells,
    )
    add(
        f"A closing audit of {summary.metric}, on the items that were not bought",
        ["estimate", "truth", "width", "coverage", "cost"],
        _audit_cells,
    )
    add(
        "Where the test of recall would have stopped",
        ["cost", "recall", "runs", "missed the target"],
        _search_cells,
    )
    price = money(outcomes[0].costs["assessment"]["money"])
    testing = f" (test labels would cost {price} more)" if summary.test_items else ""
    found[f"Costs of a run, computing in CPU seconds{testing}"] = [
        ["strategy", "labels", *(kind.replace(" ", "\n") for kind in outcomes[0].cpu_seconds)],
        *map(_cost_row, outcomes),
    ]
    return found


def _score_cells(outcome: Outcome) -> list[str]:
    return [
        _with_range(outcome.final),
        _difference(outcome.versus_random),
        _with_range(outcome.cost_to_target, lambda c: money(c) if c < math.inf else "over budget"),
        outcome.standing or "",
    ]


def _fine_tuned_cells(outcome: Outcome) -> list[str]:
    if outcome.fine_tuned is None:
        return []
    return [_with_range(outcome.fine_tuned), _difference(outcome.fine_tuned_versus_random)]


def _benefit_cells(outcome: Outcome) -> list[str]:
    if outcome.net_benefit is None or outcome.best_net_benefit is None:
        return []
    final, best = (_with_range(x, money) for x in (outcome.net_benefit, outcome.best_net_benefit))
    return [final, money(outcome.best_stop or 0), best]


def _audit_cells(outcome: Outcome) -> list[str]:
    if (audit := outcome.audit) is None:
        return []
    scores = (f"{x:.4f}" for x in (audit.estimate, audit.truth, audit.width))
    return [*scores, f"{audit.held:.0%}", money(audit.cost)]


def _search_cells(outcome: Outcome) -> list[str]:
    if (stop := outcome.recall_test) is None:
        return []
    counts = map(str, (stop.stopped, stop.missed))
    return [_with_range(stop.cost, money), _with_range(stop.recall), *counts]


def _cost_row(outcome: Outcome) -> list[str]:
    labels = outcome.costs["labels"]
    return [
        printable(outcome.name).replace(", ", ",\n"),
        f"{money(labels['money'])}\nfor {labels['count']:,.0f}",
        *(f"{seconds:.2f}" for seconds in outcome.cpu_seconds.values()),
    ]


def _mix_table(mix: Mix, metric: str) -> Rows:
    rows = [["policy", metric, "against evsi", *map(printable, mix.policies[0].answers)]]
    for each in mix.policies:
        bought = (
            f"{count:,.0f}\nfor {money(each.money[name])}" if count else ""
            for name, count in each.answers.items()
        )
        scores = _with_range(each.score), _difference(each.versus_evsi)
        rows.append([printable(each.policy), *scores, *bought])
    return rows


def _with_range(interval: Interval, text: Callable[[float], str] = "{:.4f}".format) -> str:
    if interval.low == -math.inf or math.isinf(interval.estimate):
        return text(interval.estimate)
    return f"{text(interval.estimate)}\n{text(interval.low)} to {text(interval.high)}"


def _difference(gap: Interval | None) -> str:
    if gap is None:
        return ""
    word = "level" if gap.contains_zero else "better" if gap.estimate > 0 else "worse"
    return _with_range(gap, "{:+.4f}".format).replace("\n", f" {word}\n")


def _rich_table(rows: Rows) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, name in enumerate(rows[0]):
        table.add_column(Text(name), overflow="fold", no_wrap=not position)
    for row in rows[1:]:
        table.add_row(*map(Text, row))
    return table


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(text)}</{tag}>"


def _html_table(caption: str, rows: Rows) -> str:
    lines = (
        "".join(_element("td" if position else "th", cell) for cell in row)
        for position, row in enumerate(rows)
    )
    body = "\n".join(f"<tr>{line}</tr>" for line in lines)
    return f"<table>{_element('caption', caption)}\n{body}\n</table>"
