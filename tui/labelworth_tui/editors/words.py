"""The editors for tags and spans."""

from __future__ import annotations

from typing import ClassVar

from labelworth.errors import InputError
from labelworth.text.iob2 import OUTSIDE, type_of
from labelworth.workbench.views import Assignment, Label
from labelworth_tui.draft import Draft, SpanDraft
from labelworth_tui.editors.base import Editor
from labelworth_tui.labels import LabelSet

UNCERTAIN_BELOW = 0.8
"""A word is uncertain when the model gives its tag a lower probability than this."""
MAX_MARKED_SHARE = 0.4
"""An early model is uncertain of nearly everything, so at most this share of words is marked."""


def _uncertain_words(item: Assignment) -> set[int]:
    probabilities = item.confidence or []
    low = [
        at
        for at in item.positions or range(len(probabilities))
        if probabilities and probabilities[at] < UNCERTAIN_BELOW
    ]
    if len(probabilities) > 1 and max(probabilities) - min(probabilities) < 1e-3:
        # The model knows nothing yet, which makes its own tags uncertain but nobody else's.
        return set(low if item.shown_from == "model" else ())
    return set(
        sorted(low, key=probabilities.__getitem__)[
            : max(round(MAX_MARKED_SHARE * len(probabilities)), 3)
        ]
    )


class WordEditor(Editor):
    """For a tag on each word."""

    for_words = keeps_drafts = True
    spans: ClassVar[bool] = False

    def __init__(self, item: Assignment, labels: LabelSet) -> None:
        super().__init__(item, labels)
        words, spans = item.words or [], self.spans
        blank = OUTSIDE if spans else "NOUN" if "NOUN" in labels.positions else labels.names[0]
        shown = item.shown or [None] * len(words)
        uncertain = {at for at, tag in enumerate(shown) if tag is None and not spans}
        answers = [answer.label for answer in item.answers]
        differing = {
            at for at in range(len(words)) if len({tags[at] for tags in answers} - {None}) > 1
        }
        uncertain |= differing or _uncertain_words(item)
        tags = [tag or blank for tag in shown]
        self.draft = (SpanDraft if spans else Draft)(words, tags, uncertain, item.positions)
        if item.shown_from == "earlier":
            # A person has checked these tags already, so only the disputed ones need a look.
            self.draft.unseen &= differing

    def label(self) -> Label:
        return self.draft.answer()

    def probabilities(self) -> dict[str, float]:
        probabilities: dict[str, float] = {}
        for tag, probability in (
            self.item.alternatives[self.draft.cursor] if self.item.alternatives else ()
        ):
            name = type_of(tag) if self.spans else tag
            probabilities[name] = probabilities.get(name, 0.0) + probability
        return dict(sorted(probabilities.items(), key=lambda pair: -pair[1]))

    def apply_label(self, name: str) -> None:
        self.search = None
        self.draft.apply_label(name)

    def adopt(self, label: Label) -> None:
        self.draft.replace(list(label))

    @property
    def blank(self) -> bool:
        draft = self.draft
        untouched = draft.uncertain == draft.asked and draft.tags == draft.offered
        return untouched and self.item.shown is None and not self.spans

    def enter(self) -> bool:
        if self.search is not None:
            if self.search.choice is not None:
                self.apply_label(self.search.choice)
            return True
        if self.blank:
            raise InputError("there is no suggestion to accept; tag the words")
        return False

    def undo(self) -> bool:
        return self.draft.undo()

    def cancel(self) -> bool:
        return super().cancel() or self.draft.deselect()

    def press(self, key: str) -> bool:
        draft, extend, plain = self.draft, key.startswith("shift+"), key.removeprefix("shift+")
        if self.search is not None:
            return self.search.press(key)
        if plain in ("left", "right"):
            draft.step(1 if plain == "right" else -1, extend)
        elif plain in ("home", "end"):
            draft.go(0 if plain == "home" else len(draft.words), extend)
        elif key == "space" and self.spans:
            draft.toggle_selection()
        elif key == "space":
            draft.step(1)
        elif key in ("backspace", "delete"):
            if not super().cancel():
                draft.clear()
        elif len(key) != 1:
            return False
        elif self.labels.begun or any(code[0] == key for code in self.labels.keys.values()):
            self._type(key)
        elif (key.islower() and key.isascii()) or not draft.next_initial(key):
            raise KeyError(key)
        return True


class SpanEditor(WordEditor):
    """For spans of words."""

    spans = True
