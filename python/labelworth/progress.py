"""One line of progress on standard error, drawn only on a terminal and cleared afterwards.

Work in any layer announces itself as a `step`. The innermost step is shown once the outermost has
run for `DELAY`, so quick work draws nothing and does not import Rich.
"""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

Item = TypeVar("Item")

DELAY = 0.7
"""Seconds without output after which the line appears."""
_REFRESH = 0.1


@dataclass(eq=False)
class Step:
    """Some work under way. Whoever does it may change any of these."""

    description: str
    total: int | None = None
    done: int = 0
    started: float = field(default_factory=time.monotonic)


class _Display:
    """Draws the last of its `steps` from a thread, whenever the terminal has been quiet."""

    def __init__(self, terminal: TextIO) -> None:
        self.steps: list[Step] = []
        self.lock, self.ended = threading.RLock(), threading.Event()
        self._terminal, self._due = terminal, time.monotonic() + DELAY
        self._bar: Progress | None = None
        self._shown: Step | None = None
        threading.Thread(target=self._run, name="progress", daemon=True).start()

    def hide(self, delay: float) -> None:
        """Clear the line, and draw nothing for that many seconds."""
        with self.lock:
            self._due = time.monotonic() + delay
            if self._bar is not None:
                self._bar.stop()
            self._bar = self._shown = None

    def _run(self) -> None:
        while not self.ended.wait(_REFRESH):
            with self.lock:
                if time.monotonic() >= self._due and (steps := self.steps[-1:]):
                    self._draw(steps[0])

    def _draw(self, step: Step) -> None:
        if self._bar is None:
            self._bar = _make_bar(self._terminal)
            self._bar.start()
        if step is not self._shown:
            for old in self._bar.task_ids:
                self._bar.remove_task(old)
            self._bar.add_task("", total=step.total, completed=step.done, count="")
            self._bar.tasks[0].start_time, self._shown = step.started, step
        count = f"{step.done:,}" if step.done else ""
        self._bar.update(
            self._bar.task_ids[0],
            description=step.description,
            total=step.total,
            completed=step.done,
            count=count if step.total is None else f"{step.done:,} of {step.total:,}",
            refresh=True,
        )


def _make_bar(terminal: TextIO) -> Progress:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(20),
        progress.TextColumn("{task.fields[count]}"),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(file=terminal),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        get_time=time.monotonic,
    )


_display: _Display | None = None


@contextmanager
def step(description: str, total: int | None = None) -> Iterator[Step]:
    """Show this work while the block, or the decorated function, runs on the main thread."""
    global _display
    own = Step(description, total)
    # A full-screen program or a notebook has put something else in the terminal's place.
    on_terminal = isinstance(sys.stderr, _Output) or (
        sys.stderr is sys.__stderr__ and sys.stderr is not None and sys.stderr.isatty()
    )
    if not on_terminal or threading.current_thread() is not threading.main_thread():
        yield own
        return
    display = _display = _display or _Display(sys.stderr)
    display.steps.append(own)
    try:
        yield own
    finally:
        # Not the last one, if a generator's step has outlived the loop that read it.
        display.steps.remove(own)
        if not display.steps:
            display.hide(float("inf"))
            display.ended.set()
            _display = None


def tracked(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """The items, counted in a `step` that lasts until they end or are no longer read."""
    with step(description, total) as own:
        for item in items:
            yield item
            own.done += 1


def blocks(count: int, size: int, description: str) -> Iterator[slice]:
    """Slices of `count` items, `size` at a time, counted in a `step`."""
    with step(description, count) as own:
        for own.done in range(0, count, size):
            yield slice(own.done, min(own.done + size, count))


class _Output:
    """A stream to the terminal, which clears the line of progress before it writes."""

    def __init__(self, stream: TextIO, display: _Display) -> None:
        self._stream, self._display = stream, display

    def write(self, text: str) -> int:
        """After an unfinished line, such as a question, no progress is drawn."""
        with self._display.lock:
            if text:
                self._display.hide(DELAY if text.endswith("\n") else float("inf"))
            return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def command(description: str) -> Iterator[None]:
    """A `step` for a whole command, during which anything may be printed."""
    with step(description), ExitStack() as stack:
        if _display is not None:
            stack.enter_context(redirect_stderr(_Output(sys.stderr, _display)))
            stack.enter_context(redirect_stdout(_Output(sys.stdout, _display)))
        yield


def pause() -> None:
    """Draw nothing until the next line is printed, since the terminal is about to be taken over."""
    if _display is not None:
        _display.hide(float("inf"))
