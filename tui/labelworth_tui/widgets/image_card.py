"""The card of a project whose items are images."""

from __future__ import annotations

import io
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from rich.segment import Segment
from textual.geometry import Region
from textual.strip import Strip

from labelworth.workbench.protocol import Workbench
from labelworth.workbench.views import Assignment
from labelworth_tui import graphics
from labelworth_tui.background import in_background
from labelworth_tui.editors import Editor, PageEditor
from labelworth_tui.graphics import Graphics
from labelworth_tui.text import Line, clip, one_line, pad, wrap, wrapped
from labelworth_tui.widgets.card import Card, page_mark

_SHOWN_SIZE, _TILE_SIZE, _FULL_SIZE = 1024, 320, 8192
_MIN_TILE_ROWS = {"blocks": 9, "kitty": 5, "sixel": 5}
"""Below this a photo cannot be made out, so a grid scrolls instead."""


@dataclass(eq=False)
class _Drawing:
    """An image, prepared for a number of cells."""

    columns: int
    rows: int
    position: int
    dimmed: bool
    sequence: str
    """For a terminal that draws pixels."""
    cells: list[list[Segment]] = field(default_factory=list)
    """For any other."""


def grid_shape(count: int, width: int, height: int, graphics: Graphics) -> tuple[int, int, int]:
    """The tiles across, and a tile's columns and rows: the largest at which all can be seen.

    Each tile has a caption above it and a blank column to its right.
    """
    least = max(min(_MIN_TILE_ROWS[graphics.protocol], height - 1), 1)
    for rows in range(max(height - 1, least), least - 1, -1):
        square = rows * graphics.cell[1] // graphics.cell[0]
        across = max(min((width + 1) // (square + 1), count), 1)
        if math.ceil(count / across) * (rows + 1) <= height:
            break
    return across, max((width + 1) // across - 1, 1), rows


class ImageCard(Card):
    """Shows an item's image, or a page's in a grid. No answer is taken until all have been shown.

    Textual knows only of cells. So where the terminal draws pixels the cells stay blank, and the
    application writes `overlay` after each of Textual's updates.
    """

    def __init__(self, workbench: Workbench, placeholder: Callable[[int], list[Line]]) -> None:
        super().__init__(None, placeholder)
        self.graphics = Graphics()
        self._workbench = workbench
        self._wanted: list[int] = []
        """The items whose images are here or on their way."""
        self._images: dict[int, Image.Image] = {}
        self._errors: dict[int, str] = {}
        self._drawings: dict[int, _Drawing] = {}
        self._space = (0, 0)
        """The columns and rows that each image may take."""
        self._places: dict[int, Region] = {}
        """Where each image is, within the card's body."""
        self._unseen: set[int] = set()
        self._on_terminal: set[tuple[_Drawing, Region]] = set()

    def show(self, editor: Editor | None) -> None:
        super().show(editor)
        self._places = {}
        if editor is None:
            return
        wanted = [each.index for each in editor.item.items] or [editor.item.index]
        if wanted != self._wanted:
            self._wanted, self._unseen = wanted, set(wanted)
            self._images, self._errors, self._drawings = {}, {}, {}
            self._fetch(wanted)

    def _fetch(self, items: list[int]) -> None:
        """Load these in the background, one after another."""
        wanted, space = self._wanted, self._space
        index, size = items[0], _TILE_SIZE if len(wanted) > 1 else _SHOWN_SIZE

        def load() -> tuple[Image.Image, _Drawing | None]:
            data = io.BytesIO(self._workbench.image(index, size))
            image = Image.open(data, formats=["JPEG"]).convert("RGB")
            return image, self._prepared(image, space, wanted.index(index)) if all(space) else None

        def arrived(found: tuple[Image.Image, _Drawing | None] | str) -> None:
            if wanted is not self._wanted:
                return
            if isinstance(found, str):
                self._errors[index] = found
            else:
                self._images[index], drawing = found
                self._drawings.update({index: drawing} if drawing else {})
            if items[1:]:
                self._fetch(items[1:])
            self._body = None
            self.redraw()
            self.refresh()

        in_background(self, load, arrived, arrived, "lookup")

    def _prepared(
        self, image: Image.Image, space: tuple[int, int], position: int, dimmed: bool = False
    ) -> _Drawing:
        columns, rows = self.graphics.fit(image, *space)
        if dimmed:
            image = Image.blend(image, Image.new("RGB", image.size, "grey"), 0.75)
        sequence = self.graphics.sequence(image, columns, rows, position)
        drawing = _Drawing(columns, rows, position, dimmed, sequence)
        if not sequence and "NO_COLOR" in os.environ:
            drawing.cells = graphics.shades(image, columns, rows, self.app.theme == "dark")
        elif not sequence:
            drawing.cells = graphics.half_blocks(image, columns, rows)
        return drawing

    def _drawing(self, position: int, dimmed: bool = False) -> _Drawing | None:
        """That image, fitted to the space, if it has arrived."""
        if (image := self._images.get(index := self._wanted[position])) is None:
            return None
        old, size = self._drawings.get(index), self.graphics.fit(image, *self._space)
        if old is None or (old.columns, old.rows, old.dimmed) != (*size, dimmed):
            self._drawings[index] = self._prepared(image, self._space, position, dimmed)
            self.refresh()
        return self._drawings[index]

    def _content(self, item: Assignment, width: int, height: int) -> list[Line]:
        self._space = width, max(height, 1)
        if error := self._errors.get(item.index):
            return wrapped(f"{one_line(error)}. Skip it, or answer to try again.", width, "bad")
        if (drawing := self._drawing(0)) is None:
            return [[("Loading…", "aside")]]
        margin = (width - drawing.columns) // 2
        self._places = {item.index: Region(margin, 0, drawing.columns, drawing.rows)}
        return [[] for _ in range(drawing.rows)]

    def _page(self, page: PageEditor, width: int, height: int) -> list[Line]:
        items = page.item.items
        across, columns, rows = grid_shape(len(items), width, height, self.graphics)
        self._space = columns, rows
        lines: list[Line] = [[] for _ in range(math.ceil(len(items) / across) * (rows + 1))]
        for at, item in enumerate(items):
            x, y, click = at % across * (columns + 1), at // across * (rows + 1), f"@item:{at}"
            caption = clip(one_line(", ".join(item.columns.values())), columns - 4)
            lines[y] += [*page_mark(page, at), (pad(caption, columns - 3), f"dim {click}")]
            text, roles = "Loading…", "aside"
            if drawing := self._drawing(at, item.index in page.excluded):
                self._places[item.index], text = Region(x, y + 1, drawing.columns, drawing.rows), ""
            elif item.index in self._errors:
                text, roles = one_line(self._errors[item.index]), "bad"
            for row, part in enumerate([*wrap(text, columns), *[""] * rows][:rows], y + 1):
                lines[row].append((pad(part, columns + 1), f"{roles} {click}"))
        return lines

    def scroll_key(self, key: str) -> bool:
        if not isinstance(self.editor, PageEditor) or key not in ("pageup", "pagedown", "space"):
            return super().scroll_key(key)
        tile = self._space[1] + 1
        self.scroll_by(max(self.size.height // tile, 1) * (-tile if key == "pageup" else tile))
        return True

    def render_line(self, y: int) -> Strip:
        strip, row = super().render_line(y), self.top + y - self._start
        for index, place in self._places.items():
            if place.y <= row < place.bottom and (cells := self._drawings[index].cells):
                strip = strip.extend_cell_length(place.right, self._base)
                picture = Strip(Segment.apply_style(cells[row - place.y], self._base))
                strip = Strip.join([strip.crop(0, place.x), picture, strip.crop(place.right)])
        return strip

    def _visible(self) -> dict[int, Region]:
        """The place on the screen of each image that is wholly in view."""
        area = self.content_region
        origin = area.x, area.y + self._start - self.top
        places = {index: place.translate(origin) for index, place in self._places.items()}
        return {index: place for index, place in places.items() if area.contains_region(place)}

    def _note_seen(self) -> None:
        super()._note_seen()
        self._unseen -= self._visible().keys()

    def show_unseen(self) -> bool:
        page = self.editor if isinstance(self.editor, PageEditor) else None
        needed = [x for x in self._wanted if page is None or x not in page.excluded]
        if failed := [index for index in needed if self._errors.pop(index, None)]:
            self._fetch(failed)
        if page is None:
            return super().show_unseen() or self._wanted[0] not in self._images
        self.redraw()
        self._note_seen()
        unseen = [index for index in needed if index in self._unseen]
        if unseen and unseen[0] in self._places:
            self.scroll_by(self._start + self._places[unseen[0]].y - 1 - self.top)
        return bool(unseen)

    def overlay(self, repainted: list[tuple[int, int, int]] | None) -> str:
        """What to write after Textual has painted these rows and ranges of columns, or all."""
        visible = self._visible() if self.screen.is_active else {}
        wanted = {(self._drawings[index], place) for index, place in visible.items()}
        before, self._on_terminal = self._on_terminal, wanted
        due, erase = wanted - before, ""
        # Characters replace sixels, but lie under kitty's images.
        if self.graphics.protocol == "sixel":
            spans = [Region(x, y, end - x, 1) for y, x, end in repainted or ()]
            due |= {x for x in wanted if repainted is None or any(map(x[1].overlaps, spans))}
        elif self.graphics.protocol == "kitty":
            erase = "".join(graphics.kitty_erase(old.position) for old, _ in before - wanted)
        return erase + "".join(
            f"\x1b7\x1b[{place.y + 1};{place.x + 1}H{drawing.sequence}\x1b8"
            for drawing, place in due
            if drawing.sequence
        )

    @cached_property
    def _folder(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="labelworth-", ignore_cleanup_errors=True)

    def open_full(self, index: int, say: Callable[[str], object]) -> None:
        """Open an image at its full size in the desktop's viewer, or say where it is saved."""
        path = Path(self._folder.name, f"item-{index}.jpg")

        def work() -> str:
            path.write_bytes(self._workbench.image(index, _FULL_SIZE))
            opened = graphics.open_in_viewer(path)
            return "Opened in your viewer." if opened else f"No viewer here. It is saved as {path}"

        in_background(self, work, say, say, "lookup")

    def on_unmount(self) -> None:
        if "_folder" in vars(self):
            self._folder.cleanup()
