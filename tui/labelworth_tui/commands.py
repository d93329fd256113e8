"""What each command does on the work screen."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from textual.screen import Screen

from labelworth.errors import ConflictError, InputError
from labelworth.workbench.keys import FOR_IMAGES, FOR_NAMES, FOR_WORDS
from labelworth.workbench.views import Assignment
from labelworth_tui import pages
from labelworth_tui.background import in_background
from labelworth_tui.editors import EDITORS, Editor, PageEditor, WordEditor
from labelworth_tui.screens.dashboard import Dashboard
from labelworth_tui.screens.dialogs import InputDialog, TextDialog
from labelworth_tui.screens.lists import ItemBrowser, LabelErrors, Pick, PoolBrowser
from labelworth_tui.screens.work import WorkScreen
from labelworth_tui.text import counted, one_line, visible, wrapped

_NEED_REVIEWER = ("mistakes", "add_label")
_NEED_ITEM = ("skip", "flag", "note", "explain", "neighbours", "find_label", "other_answer")
_NEED_SINGLE = ("flag", "note", "explain", "neighbours", "other_answer")


class Commands:
    """Turns keys into edits of the current label and calls on the workbench.

    Each `_name` method is the command of that id in `keys.COMMANDS`.
    """

    def __init__(self, work: WorkScreen) -> None:
        self.work, self.workbench, self.keymap = work, work.workbench, work.keymap
        self._guide: Any = None
        self._suspended: dict[int, Editor] = {}
        """The editors of interrupted items, with their unsaved changes."""

    def available(self, command: str) -> bool:
        """Whether a command makes sense for what is on screen."""
        editor = self.work.editor
        if command in FOR_NAMES and not EDITORS[self.workbench.info.kind].named:
            return False
        if command in _NEED_REVIEWER:
            return self.workbench.info.role != "annotator"
        if command in _NEED_SINGLE and isinstance(editor, PageEditor):
            return False
        if command in FOR_IMAGES:
            return editor is not None and editor.item.has_image
        if command in FOR_WORDS:
            return isinstance(editor, WordEditor)
        return editor is not None or command not in _NEED_ITEM

    def press(self, key: str) -> None:
        """Act on a key."""
        self.attempt(lambda: self._press(key))

    def run(self, command: str) -> None:
        """Act on a command from the palette or a click."""
        if self.available(command):
            self.attempt(getattr(self, f"_{command}"))

    def choose(self, position: int) -> None:
        """Act on a click on a label."""
        if (editor := self.work.editor) is not None:
            self.attempt(lambda: editor.apply_label(editor.options[position]))

    def toggle_item(self, position: int) -> None:
        """Act on a click on an item of a page."""
        if isinstance(editor := self.work.editor, PageEditor):
            self.attempt(lambda: editor.toggle(position))

    def highlight(self, position: int, relative: bool) -> None:
        """Move within the search for a label, after a click on a page's arrow or the wheel."""

        def move() -> None:
            if self.work.editor is not None and (search := self.work.editor.search) is not None:
                search.at = max(min(position + relative * search.at, len(search.matches) - 1), 0)

        if not self.work.paused:
            self.attempt(move)

    def attempt(self, action: Callable[[], object]) -> None:
        """Run an action and redraw. An error leaves the item unchanged, and is shown."""
        work = self.work
        work.say("")
        with work.showing_errors():
            work.touch()
            work.keep_suggestion()
            if work.paused:
                self._pause()
            else:
                action()
            if work.editor is not None and work.editor.finished:
                work.editor.finished = False
                self._accept()
        work.redraw()
        work.call_after_refresh(work.updater.run_if_due)

    def _press(self, key: str) -> None:
        editor, command = self.work.editor, self.keymap.commands.get(key)
        if editor is not None and key == "escape" and editor.cancel():
            return
        if editor is not None and editor.typing and (len(key) == 1 or "tab" in key):
            command = None
        if command and self.available(command):
            getattr(self, f"_{command}")()
        elif command in _NEED_REVIEWER and self.workbench.info.role == "annotator":
            self.work.say("That is for reviewers. Flag the item to ask for one.", "warning")
        elif self._guide is not None and key in ("pageup", "pagedown"):
            scroll = self._guide.scroll_page_up if key == "pageup" else self._guide.scroll_page_down
            scroll(animate=False)
        elif editor is not None:
            try:
                if not editor.press(key):
                    self.work.card.press(key)
            except KeyError as error:
                typed, find = error.args[0], self.keymap.shown("find_label")
                if isinstance(editor, WordEditor) and typed.isupper():
                    self.work.say(f"No word begins with {typed}. Is Caps Lock on?", "warning")
                else:
                    self.work.say(
                        f"No label has the key {typed}; {find} finds one by name.", "warning"
                    )

    @property
    def _editor(self) -> Editor:
        assert self.work.editor is not None
        return self.work.editor

    @property
    def _words(self) -> WordEditor:
        assert isinstance(self.work.editor, WordEditor)
        return self.work.editor

    def _advance(self) -> None:
        work = self.work
        work.advance()
        if (fresh := work.editor) and (suspended := self._suspended.pop(fresh.item.index, None)):
            old, new = suspended.item, fresh.item
            same = ("words", "positions", "purpose", "label_version")
            if all(getattr(old, name) == getattr(new, name) for name in same):
                suspended.item, suspended.labels = new, fresh.labels
                work.editor = suspended

    def _interrupt_with(self, item: Assignment) -> None:
        held = self.work.editor
        self._suspended.pop(item.index, None)
        if held is not None and held.item.index != item.index and not held.item.items:
            self._suspended[held.item.index] = held
        if held is None or held.item is not item:
            self.work.take(item)
        self.work.update_progress()

    def _accept(self) -> None:
        work, editor = self.work, self.work.editor
        if editor is None:
            if not work.ended:
                work.advance(unranked=True)
        elif not editor.enter() and (label := editor.label()) is not None:
            if work.card.show_unseen():
                accept = self.keymap.shown("accept")
                work.say(f"Not saved yet: {accept} saves once all of it has been shown.", "warning")
                return
            excluded = editor.excluded if isinstance(editor, PageEditor) else ()
            try:
                self.workbench.submit(label, editor.item.ticket, excluded)
            except ConflictError:
                # If its label was split or removed meanwhile, the item returns with the new ones.
                if self.workbench.info.label_version != editor.item.label_version:
                    work.advance()
                raise
            if not editor.for_words:
                saved = one_line(editor.format_label(label))
                if isinstance(editor, PageEditor):
                    saved = f"{counted(editor.kept, 'item')} as {saved}"
                work.say(f"✓ Saved {saved}. {self.keymap.shown('undo')} undoes it.", "dim")
            self._advance()

    def _next_doubt(self, by: int = 1) -> None:
        if not self._words.draft.next_uncertain(by):
            self.work.say(f"No word is uncertain. {self.keymap.shown('accept')} accepts.")

    def _previous_doubt(self) -> None:
        self._next_doubt(-1)

    def _find_label(self) -> None:
        self._editor.find()

    def _other_answer(self) -> None:
        whose = self._editor.other_answer()
        self.work.say(f"Showing the answer of {whose}." if whose else "There is no other answer.")

    def _undo(self) -> None:
        if self.work.editor is not None and self.work.editor.undo():
            return
        self.work.save_draft()
        if (item := self.workbench.undo()) is None:
            self.work.say("There is nothing to undo.")
        else:
            self._interrupt_with(item)
            self.work.say("Undone. Correct it, or accept it again.")

    def _skip(self) -> None:
        item = self._editor.item
        self.workbench.skip(item.ticket)
        undo = "" if item.items else f" {self.keymap.shown('undo')} undoes it."
        self.work.say(f"Skipped.{undo}", "dim")
        self._advance()

    def _ask(self, title: str, hint: str, use: Callable[[str], None], text: str = "") -> None:
        self.work.app.push_screen(InputDialog(title, hint, use, text), lambda _: self.work.redraw())

    def _flag(self) -> None:
        def use(reason: str) -> None:
            self._editor.item = self.workbench.flag(reason)
            self.work.say("Flagged for review. Now accept your best guess, or skip it.")

        self._ask("Flag for review", "What is wrong with it? This may be left empty.", use)

    def _note(self) -> None:
        def use(text: str) -> None:
            if text:
                self._editor.item = self.workbench.note(text)

        self._ask("Note", "It stays with this item, for you and for whoever reviews it.", use)

    def _add_label(self) -> None:
        def use(text: str) -> None:
            name, _, description = (part.strip() for part in text.partition(": "))
            self.workbench.add_label(name, description=description)
            labels = self.work.labels = self.work.current_labels()
            if self.work.editor is not None:
                self.work.editor.labels = labels
                self.work.editor.cancel()
                self.work.card.show(self.work.editor)
            key = f", on the key {labels.keys[name]}" if name in labels.keys else ""
            self.work.say(f"Added {name}{key}.")

        self._ask("Add a label", "Its name, or  name: what it means", use)

    def _split(self) -> None:
        draft = self._words.draft
        words, selected = draft.words, draft.selection
        start, stop = max(selected.start - 1, 0), min(selected.stop + 1, len(words))
        shown = [visible(word).replace(" ", "␣") for word in words[start:stop]]

        def use(text: str) -> None:
            # Only the places of the spaces count; the characters come from the words themselves.
            if "".join(text.split()) != "".join(shown):
                raise InputError("only add or remove spaces; the characters must stay the same")
            letters = [letter for word in words[start:stop] for letter in word]
            parts = []
            for part in text.split():
                taken = ""
                while len(visible(taken)) < len(part) and letters:
                    taken += letters.pop(0)
                parts.append(taken)
            parts = [part.strip() for part in parts if part.strip()]
            if parts != words[start:stop]:
                self.work.take(self.workbench.retokenise([*words[:start], *parts, *words[stop:]]))
                self._words.draft.carry_over(draft, start, len(words) - stop)

        hint = "Add a space to split a word, or remove one to join two."
        self._ask("Fix the word split", hint, use, " ".join(shown))

    def _pause(self) -> None:
        work = self.work
        if work.editor is not None:
            (self.workbench.resume if work.paused else self.workbench.pause)()
            work.paused = not work.paused
            work.update_progress()

    def _explain(self) -> None:
        item = self._editor.item
        page = TextDialog("Why this item?", partial(wrapped, "Computing…", roles="aside"))
        self.work.app.push_screen(page)
        in_background(
            self.work,
            lambda: self.workbench.explain(item.index),
            lambda why: page.show(partial(pages.reasons_page, self.workbench.info, item, why)),
            lambda error: page.show(partial(wrapped, f"No explanation: {error}", roles="bad")),
        )

    def _enlarge(self) -> None:
        def say(text: str) -> None:
            self.work.say(text)
            self.work.redraw()

        assert self.work.image_card is not None
        editor = self._editor
        index = editor.latest if isinstance(editor, PageEditor) else editor.item.index
        self.work.image_card.open_full(index, say)

    def _neighbours(self) -> None:
        self.work.with_neighbours = not self.work.with_neighbours
        self.work.load_neighbours(if_none="This item has no neighbours in its file.")

    def _guidelines(self) -> None:
        if self._guide is not None:
            self._guide.remove()
            self._guide = None
        elif (text := self.workbench.guidelines()) is None:
            self.work.say("There are no guidelines yet: put a guidelines.md in the project folder.")
            return
        else:
            # The Markdown parser is slow to import, and most sessions never need it.
            from labelworth_tui.widgets.guidelines import Guidelines

            self._guide = Guidelines(text, self.keymap.shown("guidelines"))
            self.work.query_one("#middle").mount(self._guide)
        self.work.set_class(self._guide is not None, "guided")
        self.workbench.reading(self._guide is not None)

    def _open_screen(self, screen: Screen[Any]) -> None:
        """Open a screen that hides the item, and so pauses the timer."""

        def back(pick: Pick | None) -> None:
            self.workbench.resume()
            if isinstance(pick, list):
                self.attempt(lambda: self._interrupt_with(self.workbench.open_page(pick)))
            else:
                self.attempt(lambda: self._open(*pick) if pick else self.work.update_progress())

        self.work.save_draft()
        self.workbench.pause()
        self.work.app.push_screen(screen, back)

    def _open(self, index: int, word: int | None) -> None:
        self._interrupt_with(self.workbench.revisit(index, review=self.work.reviewing))
        if word is not None and isinstance(self.work.editor, WordEditor):
            self.work.editor.draft.go(word)
        accept, skip = self.keymap.shown("accept"), self.keymap.shown("skip")
        if self._editor.item.is_revision:
            self.work.say(f"{accept} saves your correction; {skip} leaves it as it was.")

    def _search(self) -> None:
        self._open_screen(PoolBrowser(self.workbench, self.keymap))

    def _many(self) -> None:
        work = self.work
        if work.reviewing:
            raise InputError("a review takes one item at a time")
        if reason := self.workbench.info.no_pages:
            raise InputError(reason)
        self.workbench.put_back()
        work.by_page = not (work.by_page or isinstance(work.editor, PageEditor))
        work.advance()
        if not work.by_page:
            work.say("Back to one item at a time.")
        elif work.editor is None or not work.editor.item.items:
            work.say("Pages come whenever the model is sure enough of several items.")

    def _browse(self) -> None:
        self._open_screen(ItemBrowser(self.workbench))

    def _mistakes(self) -> None:
        self._open_screen(LabelErrors(self.workbench))

    def _dashboard(self) -> None:
        self._open_screen(Dashboard(self.workbench, self.work.updater.outlook))

    def _theme(self) -> None:
        self.work.app.theme = "light" if self.work.app.theme == "dark" else "dark"

    def _palette(self) -> None:
        self.work.app.action_command_palette()

    def _help(self) -> None:
        work = self.work
        page = TextDialog(
            "Help", partial(pages.help_page, self.workbench.info, work.labels, self.keymap)
        )
        self.workbench.reading(True)
        work.app.push_screen(page, lambda _: self.workbench.reading(self._guide is not None))

    def _quit(self) -> None:
        self.work.app.exit()
