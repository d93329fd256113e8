"""The lines under the item: what the model thinks, the labels with their keys, and the search."""

from __future__ import annotations

import math
from itertools import accumulate

from rich.cells import cell_len

from labelworth.text.iob2 import OUTSIDE
from labelworth_tui.draft import SpanDraft
from labelworth_tui.editors import Editor, MultiLabelEditor, NumberEditor, PageEditor, WordEditor
from labelworth_tui.keys import Keymap
from labelworth_tui.labels import LabelSearch
from labelworth_tui.text import Line, clip, flow, one_line, pad, spread

_RESERVED_ROWS = 16
"""Rows that a long list of labels leaves to the item and the rest of the screen."""


def _informative(editor: Editor) -> dict[str, float]:
    """The likeliest labels; none while the model has no reason to prefer any."""
    probabilities = editor.probabilities()
    return probabilities if len({round(p, 3) for p in probabilities.values()}) > 1 else {}


def _choice(
    editor: Editor, name: str, key: str, chosen: bool, probability: float | None, width: int
) -> Line:
    """A label to press or click: its key, its name and its probability, in `width` cells."""
    click = f"@label:{editor.labels.positions[name]}"
    percent = f" {probability:.0%}" if probability and probability >= 0.005 else ""
    mark, roles = ("▸", "accent cursor") if chosen else (" ", "" if key else "key")
    if isinstance(editor, MultiLabelEditor):
        on = name in editor.chosen
        mark = f"{mark}{'✓' if on else '·'} "
        roles = " ".join(["good strong" if on else "" if key else "key", "cursor" * chosen])
    shown = f"{mark}{clip(one_line(name), width - len(key) - len(percent) - len(mark) - 1)} "
    rest = width - len(key) - cell_len(shown)
    return [
        (key, f"key {click}"),
        (shown, f"{roles} {click}"),
        (pad(percent, rest), f"dim {click}"),
    ]


def _room(editor: Editor) -> int:
    """The cells that `_choice` needs beside a name and its key."""
    return 9 if isinstance(editor, MultiLabelEditor) else 7


def _answers(editor: Editor) -> Line:
    """What each person said about the word under the cursor, or about the whole item."""
    line: Line = []
    for answer in editor.item.answers:
        said = (
            answer.label[editor.draft.cursor]
            if isinstance(editor, WordEditor)
            else editor.format_label(answer.label)
        )
        line += [
            (f"{one_line(answer.annotator)}: ", "dim"),
            (f"{one_line(said or '–')}  ", "strong"),
        ]
    return line


def detail(editor: Editor, width: int) -> Line:
    """The label under the cursor in words, and the answers or the probabilities behind it."""
    line = _answers(editor)
    if isinstance(editor, WordEditor):
        draft = editor.draft
        name = (
            draft.kind(draft.cursor) if isinstance(draft, SpanDraft) else draft.tags[draft.cursor]
        )
        for likely, probability in list(_informative(editor).items())[: 0 if line else 3]:
            if probability >= 0.005:
                shown = "no span" if editor.spans and likely == OUTSIDE else one_line(likely)
                roles = "strong" if likely == (name or OUTSIDE) else ""
                line += [(shown, roles), (f" {probability:.0%}  ", "dim")]
    else:
        name = editor.highlighted
    if description := editor.labels.descriptions.get(name or ""):
        line.append((one_line(description), "aside"))
    return spread(line, [], width) if line else []


def _pages(sizes: list[int], rows: int, width: int) -> list[list[tuple[int, int]]]:
    """Entries of these widths in pages of columns: each column's first entry and its width."""
    pages: list[list[tuple[int, int]]] = [[]]
    for first in range(0, len(sizes), rows):
        size = min(max(sizes[first : first + rows]), width)
        if sum(used for _, used in pages[-1]) + size > width:
            pages.append([])
        pages[-1].append((first, size))
    return pages


def _search_sizes(editor: Editor, names: list[str]) -> list[int]:
    return [cell_len(one_line(name)) + 4 + _room(editor) for name in names]


def _search_rows(editor: Editor, width: int, height: int) -> int:
    """Enough rows to show every label, as far as that leaves room for the item.

    The number depends neither on the ranking nor on what is typed, so the list keeps its place.
    """
    fewest = min(max(height // 3 + 1, 2), 9)
    sizes = sorted(_search_sizes(editor, editor.labels.names), reverse=True)
    columns = max(sum(total <= width for total in accumulate(sizes)), 1)
    return max(fewest, min(math.ceil(len(sizes) / columns), height - _RESERVED_ROWS))


def _search(editor: Editor, search: LabelSearch, width: int, rows: int) -> list[Line]:
    probabilities, names = _informative(editor), editor.labels
    pages = _pages(_search_sizes(editor, search.matches), rows, width)
    number = sum(page[0][0] <= search.at for page in pages[1:])
    count: Line = [(f"{len(search.matches):,} of {len(search.ordered):,} labels", "dim")]
    if len(pages) > 1:
        before, after = (pages[(number + by) % len(pages)][0][0] for by in (-1, 1))
        count += [(" ", ""), (" ◂ ", f"key @match:{before}"), (f"{number + 1}/{len(pages)}", "dim")]
        count.append((" ▸ ", f"key @match:{after}"))
    prompt: Line = [("Find ", "key"), (one_line(search.typed), "strong"), (" ", "cursor")]
    if not search.typed:
        prompt.append((" type part of a label's name, or use ↑↓", "aside"))
    lines = [spread(prompt, count, width)]
    for row in range(rows):
        line: Line = []
        for first, size in pages[number]:
            if (at := first + row) < len(search.matches):
                name = search.matches[at]
                key = f"{at + 1 if editor.numbered and at < 9 else names.keys.get(name, ''):>2} "
                lit = name == (search.choice if editor.for_words else editor.highlighted)
                line += _choice(editor, name, key, lit, probabilities.get(name), size)
        lines.append(line)
    if not search.matches:
        lines[1] = [("No label matches. Backspace or Esc to try again.", "warning")]
    return lines


def _tag_keys(editor: WordEditor, keymap: Keymap, width: int, rows: int) -> list[Line]:
    labels = editor.labels
    groups = [
        [
            (code, f"key @label:{labels.positions[name]}"),
            (f" {clip(one_line(name), width - len(code) - 1)}", f"@label:{labels.positions[name]}"),
        ]
        for name, code in labels.within_reach().items()
    ]
    if editor.spans and not labels.begun:
        groups.append([("Shift+←→", "key"), (" select", "dim")])
        groups.append([("Backspace", "key"), (" remove", "dim")])
    lines = flow(groups, width)
    if len(lines) > rows:
        more = f"… {keymap.shown('find_label')} finds any of the {len(labels.names)} labels"
        lines[rows - 1 :] = [[(more, "dim @do:find_label")]]
    return lines


def _class_keys(editor: Editor, width: int, rows: int) -> list[Line]:
    labels, probabilities = editor.labels, _informative(editor)
    keys = {name: "" if key == name else f"{key} " for name, key in labels.keys.items()}
    sizes = {
        name: min(cell_len(keys[name] + one_line(name)) + _room(editor), width)
        for name in labels.names
    }

    def laid_out(size: int | None, room: int) -> list[Line]:
        groups = [
            _choice(
                editor, x, keys[x], x == editor.highlighted, probabilities.get(x), size or sizes[x]
            )
            for x in labels.names
        ]
        return flow(groups, room, gap=" ")

    size = max(sizes.values())
    columns = max((width + 1) // (size + 1), 1)
    # Columns line up, but names are set close together before any of them is cut.
    if len(sizes) > rows * columns and len(close := laid_out(None, width)) <= rows:
        return close
    columns = max(columns, math.ceil(len(sizes) / rows))
    size = min(size, (width + 1) // columns - 1)
    columns = math.ceil(len(sizes) / math.ceil(len(sizes) / columns))
    return laid_out(size, columns * (size + 1))


def _selected_labels(editor: MultiLabelEditor, keymap: Keymap, width: int) -> list[Line]:
    """What Enter would do, which a long list may not show at a glance."""
    accept: Line = [(keymap.shown("accept"), "key")]
    if editor.search is not None and editor.typing:
        if editor.highlighted is None:
            return [[]]
        turn = "off" if editor.highlighted in editor.chosen else "on"
        return [[*accept, (f" turns {turn} the highlighted label", "dim")]]
    names = [[(f"✓ {clip(one_line(name), width - 2)}", "good strong")] for name in editor.label()]
    groups = [[*accept, (" saves", "dim")], *(names or [[("none of these", "strong")]])]
    plain = flow(groups, width)
    hinted = flow([*groups, [("Del", "key"), (" clears", "dim")]], width)
    return hinted if names and len(hinted) == len(plain) else plain


def _number(editor: NumberEditor, width: int) -> list[Line]:
    """The number, the model's interval, and every step if they are few."""
    line: Line = [("Answer ", "key"), (editor.text, "strong" if editor.typed else "accent")]
    line += [(" ", "" if editor.one_key else "cursor"), (f"  {editor.scale.wording}", "aside")]
    believed = [(" to ".join(editor.interval), ""), (" at 90%", "dim")] if editor.interval else []
    steps = [
        [(f" {step} ", f"{'accent cursor' if step == editor.text else 'key'} @label:{at}")]
        for at, step in enumerate(editor.steps)
    ]
    return [spread(line, believed, width), *flow(steps, width, gap=" ")]


def _page(editor: PageEditor, keymap: Keymap, width: int) -> list[Line]:
    """What Enter would do with a page."""
    accept, name = keymap.shown("accept"), one_line(editor.choice or "")
    saves = [(f" labels {editor.kept} as ", "dim"), (clip(name, width - 24), "good strong")]
    first = [(accept, "key"), *(saves if name else [(" chooses their class", "dim")])]
    return flow([first, [("An item's key or a click takes it out.", "dim")]], width)


def legend(editor: Editor, keymap: Keymap, width: int, height: int) -> list[Line]:
    """Everything between the item and the footer, for a screen of that size."""
    rows = max(height // 5, 2)
    if isinstance(editor, NumberEditor):
        lines = _number(editor, width)
    elif editor.search is not None:
        few = editor.for_words or isinstance(editor, PageEditor)
        rows = rows if few else _search_rows(editor, width, height)
        lines = _search(editor, editor.search, width, rows)
    elif isinstance(editor, PageEditor):
        lines = _page(editor, keymap, width)
    elif isinstance(editor, WordEditor):
        lines = _tag_keys(editor, keymap, width, rows + 1)
    else:
        lines = _class_keys(editor, width, max(2 * rows, height - _RESERVED_ROWS))
    if isinstance(editor, MultiLabelEditor):
        lines += _selected_labels(editor, keymap, width)[:3]
    first = detail(editor, width)
    steady_height = isinstance(editor, WordEditor) or any(editor.labels.descriptions.values())
    return [first, *lines] if first or steady_height else lines
