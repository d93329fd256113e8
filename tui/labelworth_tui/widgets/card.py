"""The current item: a sentence, a text, a row or a picture, with its notes and neighbours."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from rich.cells import cell_len
from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip

from labelworth.workbench.views import Assignment, Row
from labelworth_tui.editors import Editor, PageEditor, WordEditor
from labelworth_tui.text import Line, counted, marking, one_line, pad, paragraphs, wrap, wrapped
from labelworth_tui.widgets.lines import Lines
from labelworth_tui.widgets.words import WordLayout, comparison

_SHADES = " ░▒▓█"
Fields = Mapping[str, str | float | None]


def field_lines(fields: Fields, width: int, height: int) -> list[Line]:
    """A row as names and values, in as many columns as it takes to fit, if they are short."""
    names = [one_line(name) for name in fields]
    values = [
        "" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)
        for value in fields.values()
    ]
    left = min(max(map(cell_len, names), default=0), width // 2) + 2
    right = max((cell_len(one_line(value) or "missing") for value in values), default=0)
    columns = max(min(-(-len(names) // max(height, 1)), (width + 2) // (left + right + 2)), 1)
    room = width - left if columns == 1 else right + 2
    lines: list[Line] = []
    for name, value in zip(names, values, strict=True):
        parts = wrapped(value if columns == 1 else one_line(value), room, "strong")
        for at, [(text, roles)] in enumerate(parts if value else [[("missing", "aside")]]):
            lines.append(
                [(pad("" if at else name, left - 2) + "  ", "dim"), (pad(text, room), roles)]
            )
    rows = -(-len(lines) // columns)
    return [[piece for line in lines[row::rows] for piece in line] for row in range(rows)]


def picture_lines(pixels: Sequence[float], across: int, width: int, height: int) -> list[Line]:
    """A small grey picture, smoothly enlarged and drawn in shades that need no colour."""
    down, darkest = len(pixels) // across, max(pixels) or 1.0
    rows = max(min(height - 2, 2 * down, width * down // (2 * across)), down)
    columns = 2 * rows * across // down

    def neighbours(at: int, shown: int, real: int) -> tuple[tuple[int, float], ...]:
        place = min(max((at + 0.5) * real / shown - 0.5, 0.0), real - 1.0)
        return (int(place), 1 - place % 1), (min(int(place) + 1, real - 1), place % 1)

    def shade(row: int, column: int) -> str:
        ink = sum(
            pixels[y * across + x] * share_y * share_x
            for y, share_y in neighbours(row, rows, down)
            for x, share_x in neighbours(column, columns, across)
        )
        return _SHADES[min(max(int((ink / darkest - 0.1) * 6), 0), len(_SHADES) - 1)]

    margin = " " * ((width - columns) // 2)
    return [
        [(margin + "".join(shade(row, column) for column in range(columns)), "")]
        for row in range(rows)
    ]


def page_mark(page: PageEditor, at: int) -> Line:
    """An item's key, and whether it is kept, in four cells."""
    key, click = page.keys[at] if at < len(page.keys) else " ", f"@item:{at}"
    out = page.item.items[at].index in page.excluded
    return [(f"{key} ", f"key {click}"), ("✗ ", f"bad {click}") if out else ("✓ ", f"good {click}")]


def page_lines(page: PageEditor, width: int) -> list[Line]:
    """Each item of a page in full, after its key and whether it is kept."""
    lines: list[Line] = []
    for at, item in enumerate(page.item.items):
        out, click = item.index in page.excluded, f"@item:{at}"
        cells = [f"{k}={v}" for k, v in {**item.columns, **(item.fields or {})}.items()]
        text = ", ".join([item.text] * (not item.fields) + cells)
        head = page_mark(page, at)
        for part in wrap(one_line(text), width - 4):
            lines.append([*head, (part, f"{'dim struck' * out} {click}")])
            head = [("    ", click)]
    return lines


class Card(Lines):
    """Shows the item, and keeps the cursor in view."""

    class Moved(Message):
        """The mouse has moved the cursor or the selection."""

    def __init__(
        self,
        picture: Sequence[int] | None,
        placeholder: Callable[[int], list[Line]],
        keywords: Sequence[str] = (),
    ) -> None:
        super().__init__(id="card")
        self.picture, self._mark = picture, marking(keywords)
        self.editor: Editor | None = None
        self.words: WordLayout | None = None
        self.around: tuple[list[Row], list[Row]] = ([], [])
        self.placeholder = placeholder
        self._start = self._end = 0
        self._seen = 0
        """How many lines from the top have been on the screen, without a gap."""
        self._followed: tuple[int, ...] | None = None
        self._body: tuple[tuple[int, int], list[Line]] | None = None
        self._dragging = False

    def show(self, editor: Editor | None) -> None:
        """Start on another item, or on none."""
        self.editor, self.top, self._followed, self._body = editor, 0, None, None
        self.words, self._seen = None, 0
        if isinstance(editor, WordEditor):
            self.words = WordLayout(editor.draft, editor.labels.names, self._mark)
        self.refresh()

    def _remarks(self, item: Assignment, width: int) -> list[Line]:
        lines: list[Line] = []
        for note in item.notes:
            said = f"{'⚑' if note.flag else '✎'} {note.annotator}: {note.text or 'flagged'}"
            lines += wrapped(said, width, "bad" if note.flag else "aside")
        return lines

    def _content(self, item: Assignment, width: int, height: int) -> list[Line]:
        if not item.fields:
            if not item.text.strip():
                return [[("This text is empty.", "aside")]]
            return [[(line, "")] for part in paragraphs(item.text) for line in wrap(part, width)]
        values = list(item.fields.values())
        if self.picture and len(values) == self.picture[0] * self.picture[1]:
            pixels = [float(value) if isinstance(value, (int, float)) else 0.0 for value in values]
            return picture_lines(pixels, self.picture[1], width, height)
        return field_lines(item.fields, width, height)

    def _page(self, page: PageEditor, width: int, height: int) -> list[Line]:
        return list(map(self._mark, page_lines(page, width)))

    def draw(self, width: int, height: int) -> list[Line]:
        if self.editor is None:
            return self.placeholder(width)
        item = self.editor.item
        before, after = (
            [line for row in rows for line in wrapped(one_line(row.text[:400]), width, "aside")]
            for rows in self.around
        )
        head = self._remarks(item, width)
        columns = {k: v for k, v in item.columns.items() if k not in (item.fields or ())}
        if columns and not item.items:
            head += field_lines(columns, width, height // 4)
        head += before
        if self.words and self.words.needs_prose(width, height - len(head) - len(after)):
            head += wrapped(one_line(item.text), width)
        if self.words and len(item.answers) > 1:
            head += [[]] * bool(head) + comparison(
                self.words.draft, item.answers, width, height // 2
            )
        head += [[]] if head else []
        tail = [[], *after] if after else []
        if self.words and cell_len(word := self.words.draft.words[self.words.draft.cursor]) > width:
            tail = [[], *wrapped(word, width, "strong"), *tail]
        room = height - len(head) - len(tail)
        if self.words:
            body = self.words.draw(width, room)
        else:
            if isinstance(self.editor, PageEditor):
                self._body = (width, room), self._page(self.editor, width, room)
            elif self._body is None or self._body[0] != (width, room):
                self._body = (width, room), list(map(self._mark, self._content(item, width, room)))
            body = self._body[1]
        if len(body) < room and not (before or item.notes):
            head = [[], *head]
        self._start, self._end = len(head), len(head) + len(body)
        return head + body + tail

    def redraw(self) -> None:
        super().redraw()
        if not self.words or not self.words.cells:
            return
        place = (self.words.draft.cursor, *self.size, len(self.lines))
        if place != self._followed:
            self._followed = place
            cell = self.words.cells[self.words.draft.cursor]
            y, margin = self._start + cell.y, 2 if self.size.height > 6 else 0
            lowest = y + cell.height + margin - self.size.height
            self.scroll_by(min(max(self.top, lowest + lowest % 2), y - margin) - self.top)

    def render_lines(self, crop: Region) -> list[Strip]:
        strips = super().render_lines(crop)
        self._note_seen()
        return strips

    def _note_seen(self) -> None:
        first, last = self.top - self._start, self.top + self.size.height - self._start
        if self.words and (cells := self.words.cells):
            draft = self.words.draft
            # The cursor counts even where the card is too low for a word and its tag.
            draft.unseen = {
                at
                for at in draft.unseen - {draft.cursor}
                if not first <= cells[at].y <= last - cells[at].height
            }
        elif self.editor and self._body and self.top <= self._seen:
            self._seen = max(self._seen, self.top + self.size.height)
            self.editor.must_see_end &= self._seen < self._end

    def show_unseen(self) -> bool:
        """Scroll to what must be seen before the item is saved, and say whether there was any."""
        self.redraw()
        self._note_seen()
        if self.words and (draft := self.words.draft).unseen:
            draft.deselect()
            draft.go(min(draft.unseen))
            if self.words.cells:
                self.scroll_by(self._start + self.words.cells[draft.cursor].y - self.top)
            return True
        if self.editor is None or not self.editor.must_see_end:
            return False
        self.scroll_by(self._seen - (self.size.height > 1) - self.top)
        return True

    def beyond(self, above: int, below: int) -> str:
        if not self.words:
            return super().beyond(above, below)
        first, last = self.top - self._start, self.top + self.size.height - self._start
        cells = self.words.cells
        hidden = {
            "▲": sum(cell.y < first for cell in cells),
            "▼": sum(cell.y + cell.height > last for cell in cells),
        }
        return "  ".join(f"{arrow} {counted(n, 'more word')}" for arrow, n in hidden.items() if n)

    def press(self, key: str) -> bool:
        """Move up or down: the cursor in a sentence, the view in anything else."""
        if not self.words:
            return self.scroll_key(key)
        page = max(self.size.height // (1 if self.words.upright else 2) - 1, 1)
        rows = {"up": -1, "down": 1, "pageup": -page, "pagedown": page}.get(key.split("+")[-1])
        if rows is not None:
            draft, was = self.words.draft, self.words.draft.cursor
            draft.go(self.words.word_beside(was, rows), key.startswith("shift+"))
            if draft.cursor == was:
                self.scroll_by(rows)
        return rows is not None

    def _point(self, event: events.MouseEvent, extend: bool) -> None:
        point = event.get_content_offset(self)
        if self.words and point is not None:
            word = self.words.word_at(point.x, point.y + self.top - self._start)
            if word is not None and (word != self.words.draft.cursor or not extend):
                self.words.draft.go(word, extend)
                self.post_message(self.Moved())

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._dragging = True
        self._point(event, extend=event.shift)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._dragging and event.button:
            self._point(event, extend=True)

    def on_mouse_up(self) -> None:
        self._dragging = False
