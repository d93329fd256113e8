"""Lists of items to pick from: earlier labels, a search of the pool, and likely label errors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from textual import events
from textual.app import ComposeResult
from textual.screen import Screen

from labelworth.text.iob2 import OUTSIDE
from labelworth.workbench.protocol import Workbench
from labelworth.workbench.views import Filter, LikelyMistake, Row
from labelworth_tui.background import in_background
from labelworth_tui.editors import EDITORS, Editor
from labelworth_tui.keys import Keymap
from labelworth_tui.text import Line, clip, one_line, pad, spread, steady, wrapped
from labelworth_tui.widgets.lines import Lines
from labelworth_tui.widgets.panels import hints

Pick = tuple[int, int | None] | list[int]
"""An item and the word to put the cursor on, or the items to make a page of."""

_FILTERS: tuple[Filter, ...] = (
    "labelled",
    "mine",
    "flagged",
    "disputed",
    "skipped",
    "noted",
    "all",
)
_PAGE = 200
_SEARCH_HELP = """Type any of these, and press Enter:

  refund "too late"  words and phrases
  COLUMN:TEXT        a column that holds a text; also with =, <, <=, > or >=
  label:NAME         items with that label; is:unlabelled for those with none
  predicted:NAME     unlabelled items for which the model predicts that label
  like:ID            the items most like that one"""


def _labelled_text(row: Row, focus: int | None, editor: type[Editor]) -> Line:
    """An item on one line, with its label or each word's tag."""
    if row.label is None or not row.words:
        label = (
            [(f"{one_line(editor.format_label(row.label))}  ", "key")]
            if row.label is not None
            else []
        )
        return [*label, (one_line(row.text[:400]), "")]
    start = max((focus or 0) - 3, 0)
    line: Line = [("… ", "dim")] if start else []
    for at, (word, tag) in enumerate(zip(row.words, row.label, strict=False)):
        if start <= at < start + 60:
            line.append((steady(word), "warning strong marked" if at == focus else ""))
            line.append((f"/{one_line(tag)} " if tag and tag != OUTSIDE else " ", "dim"))
    return line


class ItemList(Screen[Pick | None]):
    """Two lines for each item, and a highlight to move over them."""

    def __init__(self, workbench: Workbench, title: str) -> None:
        super().__init__()
        self.workbench = workbench
        self.entries: list[tuple[Row, int | None, str]] = []
        """Each item, the word to point at, and a remark."""
        self.at = 0
        self.empty = ""
        self.head = Lines(lambda width, _: [self.heading(width)], id="title")
        self.body = Lines(self._draw, id="list")
        self.body.set_title(title)

    def heading(self, width: int) -> Line:
        """The line above the list."""
        return []

    def key_hints(self) -> list[tuple[str, str, str]]:
        """What the footer says."""
        return [("↑↓", "move", ""), ("Enter", "open to correct", ""), ("Esc", "back", "")]

    def compose(self) -> ComposeResult:
        yield self.head
        yield self.body
        yield Lines(lambda width, _: [hints(self.key_hints(), width)], id="footer")

    def _draw(self, width: int, height: int) -> list[Line]:
        if not self.entries:
            return [[], *wrapped(self.empty, width, "aside")]
        lines: list[Line] = []
        count = max(height // 2, 1)
        first = self.at - self.at % count
        for at, (row, focus, remark) in enumerate(self.entries[first : first + count], first):
            click, here = f"@row:{at}", at == self.at
            marks = ["⚑ flagged"] * row.flagged + ["≠ disputed"] * row.disputed
            by = ", ".join(row.annotators) or {"file": "from the file", "copy": "from a copy"}.get(
                row.origin or "", ""
            )
            name = pad(
                f"{'▸' if here else ' '} {one_line(row.id)}", min(width // 2, len(row.id) + 3)
            )
            left = [(name, f"{'accent cursor' if here else 'dim'} {click}")]
            left.append((f" {'  '.join([remark, *marks]).strip()}", f"warning {click}"))
            lines.append(spread(left, [(clip(one_line(by), width // 3), "dim")], width))
            said = _labelled_text(row, focus, EDITORS[self.workbench.info.kind])
            text = [(part, f"{roles} {click}") for part, roles in said]
            lines.append(spread([("  ", ""), *text], [], width))
        return lines

    def redraw(self) -> None:
        """Show the list as it now is."""
        if self.is_attached:
            self.head.redraw()
            self.body.redraw()

    def move(self, by: int) -> None:
        """Move the highlight."""
        self.at = max(min(self.at + by, len(self.entries) - 1), 0)
        self.redraw()

    def press(self, key: str) -> None:
        page = max(self.body.size.height // 2, 1)
        steps = {"up": -1, "down": 1, "pageup": -page, "pagedown": page}
        steps |= {"home": -len(self.entries), "end": len(self.entries)}
        if key == "escape":
            self.dismiss(None)
        elif key == "enter" and self.entries:
            row, focus, _ = self.entries[self.at]
            self.dismiss((row.index, focus))
        elif key in steps:
            self.move(steps[key])

    def on_lines_picked(self, picked: Lines.Picked) -> None:
        if picked.kind == "row" and self.is_active:
            self.at = int(picked.name)
            self.press("enter")

    def on_mouse_scroll_down(self) -> None:
        self.move(1)

    def on_mouse_scroll_up(self) -> None:
        self.move(-1)


class ItemBrowser(ItemList):
    """Earlier labels, newest first. Typing searches them; `label:NAME` keeps one label."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(workbench, "Earlier labels")
        self.typed = ""
        self.only: Filter = _FILTERS[0]
        self._more = False
        self._asked: object = None
        """Identifies the latest search while it is running."""

    def on_mount(self) -> None:
        self._load(restart=True)

    def heading(self, width: int) -> Line:
        left = [("Search ", "key"), (one_line(self.typed), "strong"), (" ", "cursor")]
        if not self.typed:
            left.append((" words, an id, or label:NAME", "aside"))
        count = f"{self.at + bool(self.entries)} of {len(self.entries):,}{'+' * self._more}"
        return spread(left, [(self.only, "strong"), (f"  {count}", "dim")], width)

    def key_hints(self) -> list[tuple[str, str, str]]:
        following = _FILTERS[1:]
        return [("Tab", f"{', '.join(following[:3])}…", ""), *super().key_hints()]

    def _load(self, restart: bool) -> None:
        search, _, wanted = self.typed.partition("label:")
        names = {label.name.casefold(): label.name for label in self.workbench.info.labels}
        label = names.get(wanted.strip().casefold())
        search, only, kept = search.strip(), self.only, [] if restart else self.entries
        asked = self._asked = object()
        self._more = False

        def show(rows: list[Row], empty: str = "Nothing matches.") -> None:
            if asked is self._asked:
                self._asked, self.empty, self._more = None, empty, len(rows) == _PAGE
                self.entries = kept + [(row, self._found(row, search), "") for row in rows]
                self.at = 0 if restart else self.at
                self.redraw()

        if wanted.strip() and label is None:
            show([], f"There is no label {wanted.strip()!r}.")
        else:
            look = partial(self.workbench.browse, search, only, label, _PAGE, len(kept))
            in_background(self, look, show, partial(show, []), "lookup")

    @staticmethod
    def _found(row: Row, search: str) -> int | None:
        first = search.casefold().split(" ")[0]
        hits = (at for at, word in enumerate(row.words or ()) if first in word.casefold())
        return next(hits, None) if first else None

    def move(self, by: int) -> None:
        if self._more and self.at + by >= len(self.entries) - self.body.size.height:
            self._load(restart=False)
        super().move(by)

    def press(self, key: str) -> None:
        if key in ("tab", "shift+tab"):
            by = 1 if key == "tab" else -1
            self.only = _FILTERS[(_FILTERS.index(self.only) + by) % len(_FILTERS)]
        elif key == "backspace":
            self.typed = self.typed[:-1]
        elif len(key) == 1 or key == "space":
            self.typed += " " if key == "space" else key
        else:
            if key != "enter" or self._asked is None:  # The highlighted row may be about to go.
                super().press(key)
            return
        self._load(restart=True)
        self.redraw()

    def on_paste(self, event: events.Paste) -> None:
        self.typed += " ".join(event.text.split())
        self._load(restart=True)
        self.redraw()


class PoolBrowser(ItemList):
    """A search of the whole pool, which runs on Enter since it may need the model."""

    def __init__(self, workbench: Workbench, keymap: Keymap) -> None:
        super().__init__(workbench, "All items")
        self.typed, self.empty, self._keymap = "", _SEARCH_HELP, keymap
        self._searched: str | None = None
        self._more = self._searching = False

    def heading(self, width: int) -> Line:
        count = f"{self.at + bool(self.entries)} of {len(self.entries):,}{'+' * self._more}"
        left = [("Search ", "key"), (one_line(self.typed), "strong"), (" ", "cursor")]
        return spread(left, [("searching…" if self._searching else count, "dim")], width)

    def key_hints(self) -> list[tuple[str, str, str]]:
        enter = "open" if self.typed == self._searched else "search"
        many = "" if self.workbench.info.no_pages else self._keymap.shown("many")
        keys = [("Enter", enter, "enter"), (many, "label together", "many")]
        return [*keys, ("Tab", "more like this", "tab"), ("Esc", "back", "escape")]

    def _search(self, text: str, offset: int, use: Callable[[list[Row]], object]) -> None:
        def done(rows: list[Row]) -> None:
            self._searching = False
            if self.is_active:
                use(rows)
            self.redraw()

        def failed(error: str) -> None:
            self._searching, self.entries, self.empty = False, [], f"✗ {error}"
            self.redraw()

        if not self._searching:
            self._searching = True
            look = partial(self.workbench.search, text, _PAGE, offset)
            in_background(self, look, done, failed, "lookup")

    def _load(self, text: str, kept: int) -> None:
        def show(rows: list[Row]) -> None:
            self.entries = self.entries[:kept] + [(row, None, "") for row in rows]
            self._searched, self._more, self.empty = text, len(rows) == _PAGE, "Nothing matches."
            self.at = self.at if kept else 0

        self._search(text, kept, show)

    def redraw(self) -> None:
        super().redraw()
        if self.is_attached:
            self.query_one("#footer", Lines).redraw()

    def move(self, by: int) -> None:
        if self._more and self.at + by >= len(self.entries) - self.body.size.height:
            self._load(self._searched or "", len(self.entries))
        super().move(by)

    def press(self, key: str) -> None:
        if key == "backspace":
            self.typed = self.typed[:-1]
        elif len(key) == 1 or key == "space":
            self.typed += " " if key == "space" else key
        elif key == "many" or self._keymap.commands.get(key) == "many":
            self._search(
                f"is:unlabelled {self.typed}", 0, lambda x: self.dismiss([r.index for r in x])
            )
        elif key == "tab" and self.entries and not self._searching:
            self.typed = f'like:"{self.entries[self.at][0].id}"'
            self._load(self.typed, 0)
        elif key == "enter" and self.typed != self._searched:
            self._load(self.typed, 0)
        else:
            super().press(key)
        self.redraw()

    def on_lines_picked(self, picked: Lines.Picked) -> None:
        if picked.kind == "do" and self.is_active:
            self.press(picked.name)
        elif picked.kind == "row":
            self.typed = self._searched or ""

    def on_paste(self, event: events.Paste) -> None:
        self.typed += " ".join(event.text.split())
        self.redraw()


class LabelErrors(ItemList):
    """The likeliest label errors."""

    def __init__(self, workbench: Workbench) -> None:
        super().__init__(workbench, "Likely label errors")
        self.empty = "Checking each label against the others…"

    def heading(self, width: int) -> Line:
        return [("The labels most likely to be wrong. The model may be wrong instead.", "")]

    def on_mount(self) -> None:
        in_background(self, self.workbench.likely_mistakes, self._show, self._fail)

    def _show(self, mistakes: Sequence[LikelyMistake]) -> None:
        self.empty = "No label looks wrong."
        self.entries = [
            (found.row, found.position, one_line(f"{found.given}, or perhaps {found.likely}"))
            for found in mistakes
        ]
        self.redraw()

    def _fail(self, reason: str) -> None:
        self.empty = f"The labels could not be checked: {reason}"
        self.redraw()
