"""The editor for a number: digits type it, and the arrows move it a step."""

from __future__ import annotations

import re
from decimal import Decimal

from labelworth.errors import InputError
from labelworth.text.figures import exact
from labelworth.workbench.views import Assignment, Label
from labelworth_tui.editors.base import Editor
from labelworth_tui.labels import LabelSet

MAX_STEPS_SHOWN = 21
"""A scale of up to this many steps is laid out in full, to be clicked."""
_LONGEST = 24


class NumberEditor(Editor):
    """Where every answer is one digit, that digit saves at once, as a class's key does."""

    named = False

    def __init__(self, item: Assignment, labels: LabelSet) -> None:
        super().__init__(item, labels)
        self.typed = ""
        self._refused = False
        """Whether Enter was the last key. The number is then still here because it was refused."""
        self.offered = None if item.shown is None else Decimal(exact(item.shown))
        """What Enter saves while nothing is typed."""
        scale = item.scale
        assert scale is not None
        self.scale = scale
        self._low, self._high, self._step = (
            None if value is None else Decimal(exact(value))
            for value in (scale.low, scale.high, scale.step)
        )
        self.steps: list[str] = []
        """Every answer, if they are few."""
        if self._low is not None and self._high is not None and self._step:
            count = round((self._high - self._low) / self._step) + 1
            if count <= MAX_STEPS_SHOWN:
                self.steps = [exact(float(self._low + at * self._step)) for at in range(count)]
        self.one_key = bool(self.steps) and all(len(step) == 1 for step in self.steps)

    @staticmethod
    def format_label(label: Label) -> str:
        return exact(label)

    @property
    def typing(self) -> bool:
        return bool(self.typed)

    @property
    def options(self) -> list[str]:
        return self.steps

    @property
    def text(self) -> str:
        """The number as it stands on the screen."""
        return self.typed or ("" if self.offered is None else exact(float(self.offered)))

    @property
    def interval(self) -> list[str]:
        """The ends of the model's 90% interval, if there is a model."""
        return [end for end, _ in self.item.alternatives[0]] if self.item.alternatives else []

    def label(self) -> float | None:
        if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", self.typed):
            whole, point = self.typed.replace(",", ""), self.typed.replace(",", ".")
            raise InputError(f"{self.typed} can be read in two ways; type {whole} or {point}")
        try:
            return float(self.text.replace(",", ".")) if self.text else None
        except ValueError:
            raise InputError(f"{self.text} is not a number; type one such as 12 or -0.5") from None

    @property
    def blank(self) -> bool:
        return not self.text

    def enter(self) -> bool:
        self._refused = True
        if self.blank:
            raise InputError(f"there is no suggestion to accept; type {self.scale.wording}")
        return False

    def probabilities(self) -> dict[str, float]:
        return {}

    def apply_label(self, name: str) -> None:
        self.adopt(float(name))
        self.finished = True

    def adopt(self, label: Label) -> None:
        self.offered, self.typed = Decimal(exact(label)), ""

    def cancel(self) -> bool:
        begun, self.typed = self.typing, ""
        return begun

    def undo(self) -> bool:
        return self.cancel()

    def press(self, key: str) -> bool:
        restart, self._refused = self._refused, False
        if key in ("left", "right"):
            self._move(1 if key == "right" else -1)
        elif key == "backspace":
            self.typed = self.typed[:-1]
        elif len(key) != 1:
            return False
        elif self.one_key and key in self.steps:
            self.apply_label(key)
        elif not self.one_key and key in "0123456789.,-":
            self.typed = key if restart else (self.typed + key)[:_LONGEST]
        else:
            raise InputError(f"{key} is not a valid answer; type {self.scale.wording}")
        return True

    def _move(self, by: int) -> None:
        """One step along, or without steps, one in the last digit that is shown."""
        if (number := self.label()) is None:
            self.offered = self._low or Decimal(0)
            return
        now = Decimal(exact(number)) if self.typed or self.offered is None else self.offered
        now += by * (self._step or Decimal(1).scaleb(min(int(now.as_tuple().exponent), 0)))
        now = now if self._low is None else max(now, self._low)
        self.offered, self.typed = now if self._high is None else min(now, self._high), ""
