"""Runs the speed benchmarks one after another, and writes their tables into the docs.

    python -m benchmarks                 # all of them
    python -m benchmarks speed_kernel    # just these

A page takes a benchmark's output between the lines `<!-- speed_NAME -->` and `<!-- end -->`.
"""

import compileall
import os
import re
import subprocess
import sys
from pathlib import Path

import labelworth
import labelworth_tui

HERE = Path(__file__).parent
PAGES = HERE.parent / "docs" / "benchmarks"
# Peers and NumPy get one thread, as the Rust core does unless a table says otherwise.
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "RAYON_NUM_THREADS"), "1")


def publish(name: str, tables: str) -> None:
    slot = re.compile(rf"^<!-- {name} -->\n.*?^<!-- end -->$", re.MULTILINE | re.DOTALL)
    for page in PAGES.glob("*.md"):
        text = page.read_text("utf-8")
        if found := slot.search(text):
            filled = f"<!-- {name} -->\n{tables}\n<!-- end -->"
            page.write_text(text[: found.start()] + filled + text[found.end() :], "utf-8")


def main(names: list[str]) -> int:
    # pip does this for an ordinary install. Python may have been told not to.
    for package in (labelworth, labelworth_tui):
        compileall.compile_dir(package.__path__[0], quiet=1)
    failed = []
    for name in names or sorted(script.stem for script in HERE.glob("speed_*.py")):
        print(f"\n## {name}\n", flush=True)
        run = subprocess.run(
            [sys.executable, "-m", f"benchmarks.{name}"],
            env=os.environ | ONE_THREAD,
            stdout=subprocess.PIPE,
            text=True,
        )
        print(run.stdout, flush=True)
        if run.returncode:
            failed.append(name)
        elif "|" in run.stdout:  # One that skipped for want of data leaves its page as it is.
            publish(name, run.stdout.strip())
    if failed:
        print("These did not finish:", *failed, file=sys.stderr)
    return len(failed)


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))
