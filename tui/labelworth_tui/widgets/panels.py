"""The panels around the item: the title bar, the side panel and the footer."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from labelworth.text.figures import figure, money
from labelworth.workbench.views import (
    Assignment,
    CandidateRank,
    ClockState,
    Progress,
    ProjectInfo,
    StoppingAdvice,
)
from labelworth_tui.background import ModelUpdater
from labelworth_tui.keys import Keymap
from labelworth_tui.text import Line, bar, duration, line_width, one_line, spread


def title_bar(info: ProjectInfo, clock: ClockState, activity: str, width: int) -> Line:
    """Who is working on what, and whether their time is being counted."""
    left = [("labelworth", "key"), (f"  {one_line(info.project)}", "strong")]
    left.append((f" · {one_line(info.annotator)}", "dim"))
    right = [(f"{one_line(activity)}  ", "dim")] if activity else []
    if clock.state == "running":
        right += [("● ", "good"), (duration(clock.session_seconds), "")]
    elif clock.state == "idle":
        right.append((" Idle: clock stopped until the next key ", "warning cursor"))
    else:
        right.append((f"○ {duration(clock.session_seconds)} clock stopped", "dim"))
    return spread(left, right, width)


def quality_text(outlook: StoppingAdvice) -> tuple[str, str, str] | None:
    """The name of the quality measure, its estimate and its interval."""
    if (quality := outlook.quality) is None:
        return None
    name = quality.measure[:1].upper() + quality.measure[1:]
    if "accuracy" in quality.measure.lower():
        return name, f"{quality.estimate:.0%}", f"{quality.low:.0%} to {quality.high:.0%}"
    if quality.measure == "errors":
        return name, f"{quality.estimate:,.0f}", f"{quality.low:,.0f} to {quality.high:,.0f}"
    return name, figure(quality.estimate), f"{figure(quality.low)} to {figure(quality.high)}"


def _ranking(standings: Sequence[CandidateRank], width: int, height: int) -> list[Line]:
    lines = [spread([("RANKING", "key")], [("score  P(best)", "dim")], width)]
    shown = standings if len(standings) < height else standings[: max(height - 2, 1)]
    for place, standing in enumerate(shown):
        probability = [(f"{standing.score:.3f} ", "dim"), *bar(standing.chance_best, 4)]
        probability.append((f"{standing.chance_best:>4.0%}", "strong"))
        lines.append(
            spread([(one_line(standing.name), "" if place else "strong")], probability, width)
        )
    if len(shown) < len(standings):
        lines.append([(f"and {len(standings) - len(shown)} more", "dim")])
    return lines


def side_panel(
    info: ProjectInfo,
    item: Assignment | None,
    progress: Progress,
    updater: ModelUpdater,
    size: tuple[int, int],
) -> list[Line]:
    """The item's value and price, what has been earned and the budget left.

    Amounts are shown only where they are money: utility points mean nothing to an annotator.
    """
    (width, height), outlook, standings = size, updater.outlook, updater.standings

    def row(name: str, value: str, roles: str = "strong") -> Line:
        return spread([(name, "dim")], [(value, roles)], width)

    this, you = [], [row("Labelled", f"{progress.mine:,}")]
    if info.is_paid and info.value_is_money:
        value = None if item is None else item.value
        this.append(row("Value", "–" if value is None else money(value, info.currency)))
    if info.is_paid:
        this.append(row("Price", "–" if item is None else money(item.price, info.currency)))
        you.append(row("Earned", money(progress.earned, info.currency), "good strong"))
    project = [row("Done", f"{progress.labelled:,}/{progress.items:,}")]
    if progress.budget is None or progress.budget_left is None:
        project += (
            [row("Budget", "no limit", "dim")]
            if info.pays_anyone and progress.spent is not None
            else []
        )
    else:
        share = float(progress.budget_left / progress.budget) if progress.budget else 0.0
        project.append(row("Budget left", money(progress.budget_left, info.currency)))
        project.append(bar(share, width, "accent" if share > 0.1 else "warning"))
    if standings:
        rest = [[], *this, *you[1:], *project[:2]]
        return _ranking(standings, width, height - len(rest)) + rest
    if quality := quality_text(outlook):
        project += [row(quality[0], quality[1]), row("", quality[2], "dim")]
    if (recall := outlook.recall) is not None:
        to_go = "skipped" if recall.more is None else f"{recall.more:,} more"
        to_go = "in review" if recall.more == 0 else to_go
        project.append(row("Found", f"{recall.found:,}"))
        project.append(
            row(
                f"{100 * recall.target:g}% recall",
                *(("met", "good strong") if recall.met else (to_go,)),
            )
        )
    elif outlook.stop is not None:
        project.append(
            row("Advice", *(("stop", "warning strong") if outlook.stop else ("continue", "")))
        )
    groups = {
        f"THIS {'PAGE' if item and item.items else info.noun.upper()}": this,
        "YOU": you,
        "PROJECT": project,
    }
    lines = [line for name, rows in groups.items() if rows for line in ([], [(name, "key")], *rows)]
    if len(lines) > height:
        lines = lines[1:] if len(lines) == height + 1 else [line for line in lines if line]
    return lines if len(lines) <= height else this + you + project


def hints(pairs: Sequence[tuple[str, str, str]], width: int) -> Line:
    """(key, meaning, command) triples in a line. Those before the last two are dropped to fit."""
    groups = [
        [(key, f"key @do:{command}"), (f" {meaning}", f"@do:{command}"), ("  ", "")]
        for key, meaning, command in pairs
        if key
    ]
    while len(groups) > 3 and sum(map(line_width, groups)) - 2 > width:
        del groups[-3]
    return [piece for group in groups for piece in group]


@lru_cache(maxsize=8)
def footer(keymap: Keymap, commands: tuple[str, ...], width: int) -> Line:
    """The keys of the commands that matter now."""
    short = {"next_doubt": "uncertain", "other_answer": "other answer", "palette": "more"}
    short["find_label"] = "class"
    return hints(
        [(keymap.shown(name, short=True), short.get(name, name), name) for name in commands], width
    )
