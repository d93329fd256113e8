"""The editor for a page of items, which all get one class unless they are taken out."""

from __future__ import annotations

from collections.abc import Sequence

from labelworth.workbench.views import Assignment, Label
from labelworth_tui.editors.base import Editor
from labelworth_tui.labels import LabelSet


class PageEditor(Editor):
    """Each item has a key that takes it out or puts it back. A page without a class asks for it."""

    def __init__(self, item: Assignment, labels: LabelSet, keys: Sequence[str]) -> None:
        super().__init__(item, labels)
        self.keys = list(keys[: len(item.items)])
        self.choice: str | None = item.shown
        self.excluded = {each.index for each in item.items if each.excluded}
        self.must_see_end = item.shown_from != "earlier"
        self._toggled: list[int] = []
        if self.choice is None:
            self.find()

    @property
    def highlighted(self) -> str | None:
        return self.choice if self.search is None else self.search.choice

    @property
    def kept(self) -> int:
        """How many items Enter would label."""
        return len(self.item.items) - len(self.excluded)

    @property
    def latest(self) -> int:
        """The item that was last taken out or put back, or else the first."""
        return self._toggled[-1] if self._toggled else self.item.index

    def label(self) -> Label | None:
        return self.choice

    def probabilities(self) -> dict[str, float]:
        return {}

    def apply_label(self, name: str) -> None:
        self.choice, self.search = name, None

    def adopt(self, label: Label) -> None:
        self.choice = str(label)

    def enter(self) -> bool:
        if (search := self.search) is not None and search.choice is not None:
            self.apply_label(search.choice)
        elif self.choice is None:
            self.find()
        else:
            return search is not None
        return True

    def toggle(self, position: int) -> None:
        """Take an item out, or put it back."""
        self._toggled.append(self.item.items[position].index)
        self.excluded ^= {self._toggled[-1]}

    def undo(self) -> bool:
        if not self._toggled:
            return False
        self.excluded ^= {self._toggled.pop()}
        return True

    def press(self, key: str) -> bool:
        if self.search is not None:
            return self.search.press(key)
        if key in self.keys:
            self.toggle(self.keys.index(key))
        return key in self.keys
