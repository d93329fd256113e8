"""The line of progress, as a terminal shows it."""

import os
import pty
import subprocess
import sys
from contextlib import nullcontext

import pytest

from labelworth import cli, progress

PROGRAM = """
import sys, time
from labelworth import progress

def drawn(step):
    while progress._display._shown is not step:
        time.sleep(0.01)

progress.DELAY = {delay}
with progress.command("Working"):
    print("before")
    with progress.step("Counting [red]", 2000) as step:
        step.done = 1500
        if not progress.DELAY:
            drawn(step)
    print("after")
"""


def on_terminal(delay):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-c", PROGRAM.format(delay=delay)]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    run = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=terminal, env=environment, check=True, timeout=60
    )
    os.write(terminal, b".")
    shown = b""
    while not shown.endswith(b"."):
        shown += os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)
    return run.stdout.decode(), shown.decode()[:-1]


def test_slow_work_is_shown_beside_the_output_and_then_cleared():
    output, shown = on_terminal(delay=0)
    assert output == "before\nafter\n"
    assert "Counting [red]" in shown and "1,500 of 2,000" in shown and shown.endswith("\x1b[2K")


def test_quick_work_shows_nothing():
    assert on_terminal(delay=600) == ("before\nafter\n", "")


def test_without_a_terminal_the_work_is_only_done(capsys):
    assert list(progress.blocks(5, 2, "Slicing")) == [slice(0, 2), slice(2, 4), slice(4, 5)]
    assert list(progress.tracked("ab", "Reading")) == ["a", "b"]
    assert not capsys.readouterr().err


@pytest.mark.parametrize(("name", "shown"), [("annotate", 0), ("review", 0), ("status", 1)])
def test_nothing_is_drawn_over_the_annotator(monkeypatch, name, shown):
    begun = []
    monkeypatch.setattr(progress, "command", lambda text: nullcontext(begun.append(text)))
    monkeypatch.setattr(cli, "_run", lambda *_: 0)
    assert cli.main([name, "p"]) == 0 and len(begun) == shown
