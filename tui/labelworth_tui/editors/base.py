"""What every editor can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

from labelworth.workbench.views import Assignment, Label
from labelworth_tui.labels import LabelSearch, LabelSet


class Editor(ABC):
    """The label being edited, and the keys that change it."""

    for_words: ClassVar[bool] = False
    named: ClassVar[bool] = True
    """Whether labels have names, which can be searched and added to."""
    keeps_drafts: ClassVar[bool] = False
    """Whether an answer takes several steps, which are worth keeping through a restart."""

    def __init__(self, item: Assignment, labels: LabelSet) -> None:
        self.item = item
        self.labels = labels
        self.search: LabelSearch | None = None
        self.finished = False
        """Set when a key has answered the whole question, so that no Enter is needed."""
        self.numbered = False
        """Whether digits pick one of the first nine matches of the search."""
        self.must_see_end = False
        """Whether the end of the text must still come on the screen before the label is saved."""
        self._answer = -1
        labels.begun = ""

    @property
    def typing(self) -> bool:
        """Whether characters belong to a search or a pair of keys, and not to commands."""
        return bool(self.labels.begun) or self.search is not None

    @property
    def options(self) -> list[str]:
        """What can be clicked, by position."""
        return self.labels.names

    @property
    def highlighted(self) -> str | None:
        """The label that stands out among those for a whole item."""
        return None

    @property
    def blank(self) -> bool:
        """Whether nothing was suggested or chosen yet, so that there is nothing to accept."""
        return False

    @staticmethod
    def format_label(label: Label) -> str:
        """A whole item's label as text."""
        return str(label)

    def enter(self) -> bool:
        """Use Enter for something other than saving, if it is needed, and say whether it was."""
        return False

    @abstractmethod
    def label(self) -> Label | None:
        """What Enter would save."""

    @abstractmethod
    def probabilities(self) -> dict[str, float]:
        """The most probable labels where the cursor is, best first."""

    @abstractmethod
    def apply_label(self, name: str) -> None:
        """Apply a label."""

    @abstractmethod
    def adopt(self, label: Label) -> None:
        """Show a whole label that someone gave."""

    @abstractmethod
    def press(self, key: str) -> bool:
        """Act on a key that is no command. Raises `KeyError` for a letter that is no label's."""

    def undo(self) -> bool:
        """Undo the last change to this item, if there is one."""
        return False

    def cancel(self) -> bool:
        """Drop whatever is half done, and say whether anything was."""
        begun = self.typing
        self.labels.begun, self.search = "", None
        return begun

    def find(self) -> None:
        """Start a search, with the likeliest labels first."""
        likely = [name for name in self.probabilities() if name in self.labels.positions]
        ordered = list(dict.fromkeys([*likely, *self.labels.names]))
        keys = {} if self.labels.all_keyed else self.labels.keys
        self.search = LabelSearch(ordered, keys, self.labels.descriptions)

    def other_answer(self) -> str | None:
        """Show the next person's answer, and say whose it is."""
        answers = self.item.answers
        for _ in answers:
            self._answer = (self._answer + 1) % len(answers)
            if answers[self._answer].label != self.label():
                self.adopt(answers[self._answer].label)
                return answers[self._answer].annotator
        return None

    def _type(self, key: str) -> None:
        if (name := self.labels.press(key)) is not None:
            self.apply_label(name)
