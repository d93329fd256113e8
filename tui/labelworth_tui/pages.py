"""What the help, the explanation of a value and the closing summary say."""

from __future__ import annotations

from collections.abc import Sequence

from rich.cells import cell_len

from labelworth.text.figures import money
from labelworth.workbench.keys import COMMANDS, FOR_IMAGES, FOR_NAMES, FOR_WORDS
from labelworth.workbench.views import Assignment, CandidateRank, Progress, ProjectInfo, Reasons
from labelworth_tui.editors import EDITORS
from labelworth_tui.keys import Keymap
from labelworth_tui.labels import LabelSet
from labelworth_tui.text import Line, clip, counted, duration, flow, one_line, pad, wrap, wrapped

_EXCERPT = 600
"""The most of another item's text that an explanation quotes."""
_MOVING = [
    ("← → ↑ ↓", "Move between words; Home and End too, or click"),
    ("Shift+letter", "Jump to the next word that begins with that letter"),
]
_LABELLING = {
    "tags": [
        ("a label's key", "Tag the word and move to the next"),
        *_MOVING,
        ("Shift+← →", "Select several words to tag at once, or drag"),
        ("Backspace", "Put the suggested tag back"),
        ("NOUN?  NOUN*", "An uncertain tag; a tag that you changed"),
    ],
    "spans": [
        ("a type's key", "Make the selection a span, or change this span's type"),
        ("Shift+← →", "Select words; or Space and then the arrows; or drag"),
        *_MOVING,
        ("Backspace", "Remove the span"),
        ("?  *", "An uncertain word; a span that you changed"),
    ],
    "several": [
        ("a label's key", "Turn that label on or off; or click it"),
        ("Tab, Space", "Highlight a label (or use the arrows), and turn it on or off"),
        ("a name, Enter", "With more labels than keys: find a label, and turn it on or off"),
        ("Delete", "Turn all off. Accepting that says that none applies"),
        ("PgUp PgDn", "Scroll"),
    ],
    "number": [
        ("digits", "Type the number. If every answer is one digit, it is saved at once"),
        ("← →", "Move it by a step"),
        ("Backspace, Esc", "Delete a digit, or all that you typed"),
        ("PgUp PgDn Space", "Scroll"),
    ],
    "class": [
        ("a label's key", "Save that label and move on; or click it"),
        ("← → Tab", "Highlight another label"),
        ("PgUp PgDn Space", "Scroll"),
    ],
}


def _table(title: str, rows: Sequence[tuple[str, str]], width: int) -> list[Line]:
    left = min(max(cell_len(name) for name, _ in rows), max(width // 2, width - 24)) + 2
    lines: list[Line] = [[(title, "strong")]]
    for name, meaning in rows:
        for at, part in enumerate(wrap(meaning, width - left)):
            lines.append([(pad("" if at else clip(name, left - 2), left), "key"), (part, "")])
    return [*lines, []]


def help_page(info: ProjectInfo, labels: LabelSet, keymap: Keymap, width: int) -> list[Line]:
    """The keys, the labels' meanings, and the numbers in the side panel."""
    editor = EDITORS[info.kind]
    commands = [
        (keymap.shown(command.id) or "(palette)", command.help)
        for command in COMMANDS
        if (editor.for_words or command.id not in FOR_WORDS)
        and (info.noun == "image" or command.id not in FOR_IMAGES)
        and (editor.named or command.id not in FOR_NAMES)
    ]
    meanings = [
        (f"{labels.keys.get(name, ' ')} {one_line(name)}", one_line(labels.descriptions[name]))
        for name in labels.names
    ]
    rate = f"{money(float(info.rate), info.currency)} for each {info.pay_unit}"
    panel = []
    if info.is_paid and info.value_is_money:
        panel.append(
            ("Value", "How much this label should improve the model's decisions, in money")
        )
    if info.is_paid:
        panel.append(("Price", f"What it should cost, at your rate of {rate}"))
        panel.append(("Earned", "What you are owed for all your work on this project"))
    panel.append(("Advice", "Whether more labels are worth their price. Only the budget ends work"))
    return [
        *_table("Labelling", _LABELLING[info.kind], width),
        *_table("Commands", commands, width),
        *(_table("Labels", meanings, width) if meanings else ()),
        *_table("Side panel", panel, width)[:-1],
    ]


def reasons_page(info: ProjectInfo, item: Assignment, reasons: Reasons, width: int) -> list[Line]:
    """Which decisions a label for this item could change, and by how much."""
    in_money, lines = info.is_paid and info.value_is_money and item.value is not None, []
    if in_money:
        gain, price = (money(amount, info.currency) for amount in (reasons.value, item.price))
        lines = wrapped(f"Expected gain {gain}, for a price of {price}.", width, "strong")
    elif reasons.effects:
        heading = "The decisions that this label could change, with their shares of its value."
        lines = wrapped(heading, width, "strong")
    if not reasons.effects:
        return [*lines, [], *wrapped("No single answer here would change a decision yet.", width)]
    for effect in reasons.effects:
        change = [
            (f"{one_line(effect.word)}:" if effect.word else "", "strong"),
            (one_line(effect.now), ""),
            ("→", "dim"),
            (one_line(effect.then), "key"),
            ("if the answer here is", "dim"),
            (one_line(effect.if_labelled), ""),
        ]
        name = "this item" if effect.id == item.id else one_line(effect.id)
        gain = f"+{money(effect.gain, info.currency)}"
        share = f"{effect.gain / reasons.value:.0%}" if reasons.value else ""
        words = [
            [(part, roles)]
            for text, roles in [*change, (gain if in_money else share, "good")]
            for part in wrap(text, width)
            if part
        ]
        text = one_line(effect.text)
        start = max(text.find(effect.word or "") - _EXCERPT // 2, 0)
        where = wrap(f"{name}  {'…' * bool(start)}{clip(text[start:], _EXCERPT)}", width - 2)
        lines += [[], *flow(words, width, " "), *([(f"  {line}", "aside")] for line in where)]
    return lines


def summary(
    info: ProjectInfo, progress: Progress, standings: Sequence[CandidateRank] = ()
) -> list[tuple[str, str]]:
    """The progress of the session and the project, as names and values."""
    session = f"{counted(progress.session_labelled, 'item')} labelled"
    if progress.session_skipped:
        session += f", {progress.session_skipped:,} skipped"
    project = f"{progress.labelled:,} of {counted(progress.items, 'item')} labelled"
    rows = [("This session", f"{session}, in {duration(progress.session_seconds)}")]
    amounts = (progress.session_earned, progress.earned, progress.spent, progress.budget)
    now, earned, spent, budget = (x if x is None else money(x, info.currency) for x in amounts)
    rows += [("Earned", f"{now} now, {earned} in all")] * info.is_paid
    rows.append(("Project", project))
    if info.pays_anyone and spent is not None:
        rows.append(("Spent", spent if budget is None else f"{spent} of {budget}"))
    for best in standings[:1]:
        rows.append(("Leading", f"{one_line(best.name)}, {best.chance_best:.0%} likely to be best"))
    return rows


def summary_lines(rows: Sequence[tuple[str, str]], width: int, roles: str = "") -> list[Line]:
    """Names and values in two columns."""
    return [
        [(pad("" if at else one_line(name), 14), "dim"), *line]
        for name, value in rows
        for at, line in enumerate(wrapped(value, width - 14, roles))
    ]
