"""Enter through a server on a slow line, beside Enter on a folder, in one run.

Both use the project of `speed_annotator`, in a pseudo-terminal, and take turns in short spells.
"""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.serving import Relay, Served
from benchmarks.speed_annotator import SENTENCE, accept, make_project
from benchmarks.terminal import Terminal
from labelworth.project import Project

ROUND_TRIP = 0.15
SPELLS, PRESSES = 5, 30


def main() -> None:
    waits: dict[str, list[float]] = {"On a folder": [], "Through a server": []}
    with tempfile.TemporaryDirectory() as scratch:
        here, there = Path(scratch, "here"), Path(scratch, "there")
        make_project(here)
        shutil.copytree(here, there)
        with Project(there) as project:
            os.environ["LABELWORTH_TOKEN"] = project.store.invitations.make("ann", "annotator")
        os.environ["XDG_STATE_HOME"] = scratch
        with (
            Served(there) as server,
            Relay(server.port, ROUND_TRIP) as relay,
            Terminal("annotate", here) as local,
            Terminal("annotate", relay.address) as remote,
        ):
            for terminal in (local, remote):
                terminal.wait_for(SENTENCE)
            for pauses in np.random.default_rng(0).uniform(0.05, 0.5, (SPELLS, PRESSES)):
                for terminal, found in zip((local, remote), waits.values(), strict=True):
                    time.sleep(1)  # The other one's last ranking ends meanwhile.
                    for pause in pauses:
                        found.append(accept(terminal, len(found) + 1, pause)[0])
            remote.send("\x11")
            remote.wait_for("Earned.*in all")
        with Project(there) as project:
            assert project.log.accounts()["ann"].items == SPELLS * PRESSES
    print("| Enter to next sentence | Times | Median, ms | 95th percentile, ms | Longest, ms |")
    print("| --- | --- | --- | --- | --- |")
    for name, seconds in waits.items():
        figures = " | ".join(f"{ms:,.0f}" for ms in 1000 * np.percentile(seconds, [50, 95, 100]))
        print(f"| {name} | {len(seconds)} | {figures} |")
    near, far = (np.percentile(seconds, 95) for seconds in waits.values())
    print(f"\nAt the 95th percentile, the server's wait is {far / near:.2f} of the folder's.")


if __name__ == "__main__":
    main()
