"""The editors for a whole item's classes: one class, or multi-label."""

from __future__ import annotations

from labelworth.errors import InputError
from labelworth.workbench.views import Assignment, Label
from labelworth_tui.editors.base import Editor
from labelworth_tui.labels import LabelSet


class ChoiceEditor(Editor):
    """What both share. With more labels than keys, the search is always open."""

    def __init__(self, item: Assignment, labels: LabelSet) -> None:
        super().__init__(item, labels)
        self.numbered = labels.numberable
        self.choice = labels.names[0]
        """The highlighted label while no search is open."""

    @property
    def highlighted(self) -> str | None:
        return self.choice if self.search is None else self.search.choice

    @property
    def typing(self) -> bool:
        if self.search is not None and not self.labels.all_keyed:
            return bool(self.search.typed)
        return super().typing

    def probabilities(self) -> dict[str, float]:
        return dict(self.item.alternatives[0]) if self.item.alternatives else {}

    def cancel(self) -> bool:
        begun = super().cancel()
        if not self.labels.all_keyed:
            self.find()
        return begun

    def press(self, key: str) -> bool:
        names, search = self.labels.names, self.search
        if search is not None:
            if not (self.numbered and key in tuple("123456789")[: len(search.matches)]):
                return search.press(key)
            self.apply_label(search.matches[int(key) - 1])
        elif key in ("left", "right", "tab", "shift+tab"):
            by = 1 if key in ("right", "tab") else -1
            self.choice = names[(names.index(self.choice) + by) % len(names)]
        elif len(key) == 1:
            owned = any(code[0] == key for code in self.labels.keys.values())
            self._type(key if owned else key.lower())
        else:
            return False
        return True


class ClassEditor(ChoiceEditor):
    """One class for a text or a table row. A label's key saves it at once."""

    def __init__(self, item: Assignment, labels: LabelSet) -> None:
        super().__init__(item, labels)
        self.adopt(self.choice if item.shown is None else item.shown)
        self._undecided = item.shown is None

    @property
    def blank(self) -> bool:
        found = self.search is not None and self.search.typed and self.search.choice is not None
        return self._undecided and not found

    @property
    def highlighted(self) -> str | None:
        return None if self.blank else super().highlighted

    def label(self) -> Label | None:
        return self.highlighted

    def enter(self) -> bool:
        if self.blank:
            raise InputError("there is no suggestion to accept; choose a label")
        return False

    def press(self, key: str) -> bool:
        moves = ("left", "right") if self.search is None else ("up", "down")
        if self.blank and key in (*moves, "tab", "shift+tab"):
            self._undecided = False
            return True
        return super().press(key)

    def find(self) -> None:
        super().find()
        assert self.search is not None
        self.search.ordered.sort(key=lambda name: name != self.choice)

    def apply_label(self, name: str) -> None:
        self.adopt(name)
        self.finished = True

    def adopt(self, label: Label) -> None:
        self.choice, self._undecided = str(label), False
        self.cancel()


class MultiLabelEditor(ChoiceEditor):
    """Any number of labels for a text or a table row. Keys toggle them, and only Enter saves."""

    keeps_drafts = True

    def __init__(self, item: Assignment, labels: LabelSet) -> None:
        super().__init__(item, labels)
        self.chosen: frozenset[str] = frozenset(item.shown or ())
        # A label that is left off says that no part of the text has it.
        self.must_see_end = item.shown_from != "earlier"
        self._before: list[frozenset[str]] = []
        self.choice = next(iter(self.label()), labels.names[0])
        self.cancel()

    @staticmethod
    def format_label(label: Label) -> str:
        return ", ".join(label) or "none of these"

    def label(self) -> list[str]:
        return [name for name in self.labels.names if name in self.chosen]

    def find(self) -> None:
        super().find()
        assert self.search is not None
        # By what was offered, so that no label moves when it is turned on or off.
        self.search.ordered.sort(key=lambda name: name not in (self.item.shown or ()))

    def apply_label(self, name: str) -> None:
        self.adopt(self.chosen ^ {name})
        self.choice = name
        if self.typing:
            self.cancel()

    def adopt(self, label: Label) -> None:
        if frozenset(label) != self.chosen:
            self._before.append(self.chosen)
            self.chosen = frozenset(label)

    def undo(self) -> bool:
        if not self._before:
            return False
        self.chosen = self._before.pop()
        return True

    def enter(self) -> bool:
        searching = self.search is not None and self.typing
        if searching and self.highlighted is not None:
            self.apply_label(self.highlighted)
        return searching

    def press(self, key: str) -> bool:
        if key == "space" and not (self.search and self.search.typed):
            self.apply_label(self.highlighted or self.choice)
        elif key == "delete" or (key == "backspace" and self.search is None):
            self.adopt(())
        else:
            return super().press(key)
        return True
