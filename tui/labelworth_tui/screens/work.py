"""The main screen: the current item and its panels, and moving from one item to the next."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen

from labelworth.errors import InputError, LabelworthError
from labelworth.workbench.keys import page_keys
from labelworth.workbench.protocol import Workbench
from labelworth.workbench.views import Assignment, Label, Row, Stop
from labelworth_tui import pages
from labelworth_tui.background import ModelUpdater, in_background
from labelworth_tui.editors import EDITORS, Editor, PageEditor, WordEditor
from labelworth_tui.keys import Keymap
from labelworth_tui.labels import LabelSet
from labelworth_tui.text import Line, counted, one_line, wrapped
from labelworth_tui.widgets import panels
from labelworth_tui.widgets.card import Card
from labelworth_tui.widgets.image_card import ImageCard
from labelworth_tui.widgets.legend import legend
from labelworth_tui.widgets.lines import AutoHeightLines, Lines

_RETRY_SECONDS = 5
_STEADY_SECONDS = 2.0
"""A suggestion is kept at least this long, so that a fast annotator never sees it change."""
_REACTION_SECONDS = 0.5
"""A key this soon after a suggestion has changed was meant for the one before."""
_HEADINGS = {
    "pool": "Nothing is left to label",
    "budget": "The budget is spent",
    "busy": "Waiting",
    "preparing": "Choosing what to ask next",
}


class WorkScreen(Screen[None]):
    """Shows the workbench's items, or with `reviewing`, those that are disputed or flagged."""

    def __init__(
        self, workbench: Workbench, keymap: Keymap, reviewing: bool, greeting: str
    ) -> None:
        super().__init__(classes="comparing" if workbench.info.compares_models else "")
        self.workbench, self.keymap, self.reviewing = workbench, keymap, reviewing
        if workbench.info.kind not in EDITORS:
            raise InputError("this project needs a newer labelworth; upgrade, or use a browser")
        self._editor_type = EDITORS[workbench.info.kind]
        self._for_words = self._editor_type.for_words
        self.labels = LabelSet(workbench.info.labels, keymap.commands, pairs=self._for_words)
        self._label_version = workbench.info.label_version
        self.editor: Editor | None = None
        self.stop: Stop | None = None
        self.paused = False
        self.by_page = False
        """Whether the annotator has asked for many items at once."""
        self._drafted: Label = None
        """The label on screen as it was last stored, or as it came."""
        self.with_neighbours = False
        self.message: tuple[str, str] = (greeting, "accent")
        """A temporary message and its style. The next key clears it."""
        self.updater = ModelUpdater(workbench, self, self._retry)
        self._clock = workbench.tick()
        self._progress = workbench.progress()
        self._ticks = 0
        self._untouched: Editor | None = None
        """The editor on screen, until a key or a click reaches it."""
        self._replaced: Editor | None = None
        self._shown_at = 0.0
        self.image_card: ImageCard | None = None
        if workbench.info.noun == "image":
            self.image_card = ImageCard(workbench, self._placeholder)
        self.card = self.image_card or Card(
            _picture(workbench), self._placeholder, _keywords(workbench)
        )
        self._panels = [
            Lines(self._title, id="title"),
            Lines(self._side, id="side"),
            AutoHeightLines(self._legend, id="legend"),
            AutoHeightLines(self._messages, id="messages"),
            Lines(self._footer, id="footer"),
        ]

    def compose(self) -> ComposeResult:
        title, side, *below = self._panels
        yield title
        yield Horizontal(self.card, side, id="middle")
        yield from below

    def on_mount(self) -> None:
        with self.showing_errors():
            self.advance()
        self.redraw()
        self.set_interval(1, self._tick)
        # Loading the model competes with drawing, so it waits for the first frame.
        self.call_after_refresh(self.updater.run_if_due)

    def on_resize(self) -> None:
        self.set_class(self.size.width < 64, "narrow")
        self.redraw()

    def _title(self, width: int, height: int) -> list[Line]:
        learning = self.updater.running and not self.workbench.info.served
        activity = self.workbench.activity or "learning…" * learning
        return [panels.title_bar(self.workbench.info, self._clock, activity, width)]

    def _side(self, width: int, height: int) -> list[Line]:
        item = self.editor.item if self.editor else None
        return panels.side_panel(
            self.workbench.info, item, self._progress, self.updater, (width, height)
        )

    def _legend(self, width: int, height: int) -> list[Line]:
        if self.editor is None or self.paused:
            return []
        return legend(self.editor, self.keymap, width, height)

    def _messages(self, width: int, height: int) -> list[Line]:
        lines: list[Line] = []
        if error := self.workbench.notice or self.updater.error:
            lines += wrapped(f"! {one_line(error)}", width, "bad")[:3]
        text, roles = self.message
        if not text and self.updater.outlook.stop:
            text, roles = f"Advice: {self.updater.outlook.advice}", "warning"
        if not text and self.workbench.page_is_better and not (self.by_page or self.reviewing):
            key = self.keymap.shown("many")
            text, roles = f"A page of alike items is now worth more for its time: {key}.", "accent"
        return lines + wrapped(one_line(text), width, roles)[:3]

    def _footer(self, width: int, height: int) -> list[Line]:
        if self.editor is None:
            commands = ["undo", "browse", "dashboard"]
        elif isinstance(self.editor, PageEditor):
            commands = ["accept", "find_label", "undo", "skip", "many", "search", "pause"]
        else:
            commands = [] if self.editor.blank else ["accept"]
            commands += ["next_doubt"] * self._for_words
            commands += ["enlarge"] * (self.image_card is not None)
            commands += ["other_answer"] * (len(self.editor.item.answers) > 1)
            commands += [
                "undo",
                "skip",
                "flag",
                "pause",
                "explain",
                "browse",
                "guidelines",
                "palette",
                "search",
            ]
            commands += ["many"] * (self.workbench.info.no_pages is None)
        return [panels.footer(self.keymap, (*commands, "help", "quit"), width)]

    def _placeholder(self, width: int) -> list[Line]:
        if self.paused:
            heading, text = "Paused", "The clock is stopped. Press any key to continue."
        elif self.stop is not None:
            heading, text = _HEADINGS[self.stop.reason], self.stop.message
            if self.reviewing and self.stop.reason == "pool":
                heading = "Nothing is left to review"
            elif self.stop.reason == "preparing" and not self.reviewing:
                text += f"\n{self.keymap.shown('accept')} takes one now, without a suggestion."
        else:
            heading, text = "No item", f"{self.keymap.shown('accept')} tries again."
        lines: list[Line] = [[], [(heading, "key")], *wrapped(text, width), []]
        if self.paused or self.ended:
            rows = pages.summary(self.workbench.info, self._progress, self.updater.standings)
            lines += pages.summary_lines(rows, width, "strong")
        return lines

    @property
    def ended(self) -> bool:
        """Whether the pool, the budget or the review is at its end."""
        return self.stop is not None and self.stop.reason in ("pool", "budget")

    def _card_title(self) -> str:
        if self.editor is None or self.paused:
            return ""
        item, parts = self.editor.item, []
        if isinstance(page := self.editor, PageEditor):
            return f"{page.kept} of {len(item.items)} items · {one_line(page.choice or 'no class')}"
        if item.purpose == "review":
            parts.append(f"Review, {item.to_review:,} to go" if item.to_review else "Review")
        elif item.purpose == "correction":
            parts.append("Correcting")
        # An image's folder may be a label that the annotator is not to be swayed by.
        name = item.id.rpartition("/")[2] if item.has_image else item.id
        parts.append(one_line(name) if len(name) <= 20 else f"…{one_line(name[-19:])}")
        if isinstance(self.editor, WordEditor):
            draft = self.editor.draft
            asked = counted(len(draft.asked), "word")
            underlined = f"only the underlined {'word' if asked == '1 word' else asked}"
            parts.append(underlined if draft.partial else asked)
            if draft.uncertain and not draft.partial:
                parts.append(f"{len(draft.uncertain)} uncertain")
        if item.shown is None:
            parts.append("no suggestion")
        parts += ["unpaid: the budget is spent"] * item.unpaid
        return " · ".join(parts + ["⚑ flagged"] * item.flagged)

    def redraw(self) -> None:
        """Bring every panel up to date. Those that have not changed are not repainted."""
        shown = None if self.paused else self.editor
        if self.card.editor is not shown:
            self.card.show(shown)
        self.card.set_title(self._card_title())
        for panel in (self.card, *self._panels):
            panel.redraw()

    def say(self, text: str, roles: str = "accent") -> None:
        """Show a message until the next key."""
        self.message = text, roles

    def take(self, item: Assignment) -> None:
        """Put an item on screen, with the label that it came with."""
        self.labels = self.current_labels()
        if item.items:
            self.editor = PageEditor(item, self.labels, page_keys(self.keymap.commands))
        else:
            self.editor = self._editor_type(item, self.labels)
        if item.label_version > self._label_version:
            self._label_version = item.label_version
            self.say("The labels have changed. These are the new ones.", "warning")
        if item.draft is not None:
            self.editor.adopt(item.draft)
            self.say(f"Your unsaved changes are back. {self.keymap.shown('undo')} drops them.")
        self._drafted = self.editor.label() if self.editor.keeps_drafts else None
        self._untouched, self._replaced, self._shown_at = self.editor, None, time.monotonic()
        self.stop = None
        self.load_neighbours()

    def save_draft(self) -> None:
        """Store the changes to the item on screen, if there are new ones."""
        editor = self.editor
        if editor is None or editor is self._untouched or not editor.keeps_drafts:
            return
        if (label := editor.label()) != self._drafted:
            self.workbench.save_draft(label)
            self._drafted = label

    def keep_suggestion(self) -> None:
        """The annotator has acted on the item, so keep the suggestion that they saw."""
        before, soon = self._replaced, time.monotonic() - self._shown_at < _REACTION_SECONDS
        if before is not None and soon and self.editor is self._untouched:
            self.workbench.set_current(before.item)
            self.editor = before
            self.card.show(before)
        self._untouched = self._replaced = None

    def _update_suggestion(self) -> None:
        """Show the model's newer suggestion, unless the annotator has begun on the old one."""
        old = self.editor
        if old is None or old is not self._untouched or not self.is_active:
            return
        if time.monotonic() - self._shown_at < _STEADY_SECONDS:
            return
        if (item := self.workbench.newer_suggestion()) is not None:
            self.workbench.set_current(item)
            self.labels = self.current_labels()
            self.editor = self._untouched = self._editor_type(item, self.labels)
            self._replaced, self._shown_at = old, time.monotonic()
            self._drafted = self.editor.label() if self.editor.keeps_drafts else None

    def current_labels(self) -> LabelSet:
        """The labels, rebuilt if anyone has added or changed one."""
        labels, old = self.workbench.info.labels, self.labels
        if labels == old.source:
            return old
        with self.showing_errors():
            return LabelSet(labels, self.keymap.commands, self._for_words, old.keys)
        keyless = [replace(label, key=None) for label in labels]
        return LabelSet(keyless, self.keymap.commands, self._for_words, old.keys)

    def load_neighbours(self, if_none: str = "") -> None:
        """Fetch the item's neighbours, if they are wanted."""
        self.card.around = [], []
        if not self.with_neighbours or self.editor is None:
            return
        index, count = self.editor.item.index, 1 + (self.size.height > 30)

        def show(around: tuple[list[Row], list[Row]]) -> None:
            if self.with_neighbours and self.editor and self.editor.item.index == index:
                self.card.around = around
                if if_none and not any(around):
                    self.say(if_none)
                self.redraw()

        in_background(
            self, lambda: self.workbench.neighbours(count), show, self._show_error, "lookup"
        )

    @contextmanager
    def showing_errors(self) -> Iterator[None]:
        """The screen's error handler: show any `LabelworthError` as a message, and carry on."""
        try:
            yield
        except LabelworthError as error:
            self._show_error(error)

    def _show_error(self, error: object) -> None:
        self.say(f"✗ {error}", "bad")
        self.call_later(self.redraw)

    def advance(self, unranked: bool = False) -> None:
        """Move on to the next item, or to the reason why there is none."""
        self.editor = self.stop = None
        if self.reviewing:
            found = self.workbench.next_review()
        elif self.by_page and not (unranked or self.workbench.info.no_pages):
            found = self.workbench.next_page()
        else:
            found = self.workbench.next(unranked)
        if isinstance(found, Stop) and found.reason == "preparing" and self.workbench.notice:
            found = self.workbench.next(unranked=True)
        if isinstance(found, Stop):
            self.stop = found
        else:
            self.take(found)
        self.update_progress()

    def update_progress(self) -> None:
        """Read the timer and the progress again."""
        self._clock, self._progress = self.workbench.tick(), self.workbench.progress()

    def touch(self) -> None:
        """Record activity, which ends idleness."""
        self.workbench.touch()
        if self._clock.state == "idle":
            self._clock = self.workbench.tick()

    def _retry(self) -> None:
        with self.showing_errors():
            # A server's owner may add items or money while people wait.
            over = self.ended and not self.workbench.info.served
            if self.editor is None and not (over or self.paused) and self.is_active:
                self.advance()
            else:
                self._update_suggestion()
                self.update_progress()
        self.redraw()

    def _tick(self) -> None:
        self._ticks += 1
        with self.showing_errors():
            self.save_draft()
        waiting = self.editor is None and not self.ended
        self.updater.run_if_due(force=waiting and self._ticks % _RETRY_SECONDS == 0)
        self._retry()


def _keywords(workbench: Workbench) -> list[str]:
    """The words that the owner wants to stand out."""
    words = workbench.info.display.get("highlight", [])
    if not isinstance(words, list) or not all(isinstance(x, str) and x.strip() for x in words):
        raise InputError(
            'project.toml: [display] highlight must be a list of words, such as ["refund"], '
            f"not {words!r:.80}"
        )
    return words


def _picture(workbench: Workbench) -> list[int] | None:
    """The rows and columns of pixels, if the project's table rows are pictures."""
    shape = workbench.info.display.get("image")
    if shape is None:
        return None
    if not isinstance(shape, list) or [type(n) is int and n > 0 for n in shape] != [True, True]:
        raise InputError(
            f"project.toml: [display] image must be [rows, columns], such as [8, 8], not {shape!r}"
        )
    return shape
