"""Makes small projects of the present schema, and notes what each of them holds.

After raising `schema.VERSION`, add its fixture with `python -m tests.project.schemas`. The older
fixtures stand for projects in people's hands, so they are never made again.
"""

import contextlib
import csv
import json
import shutil
import tempfile
from pathlib import Path

import labelworth as lw
from labelworth.project.store.schema import VERSION
from tests.release.projects import TRIPS, plain, run, sitting

FIXTURES = Path(__file__).parent / "fixtures"
OPTIONS = {
    "one": ["--labels", "near,far,abroad", "--pay", "item:0.07"],
    "several": ["--labels", "near,far,abroad", "--pay", "word:0.013"],
    "number": ["--range", "0:10", "--step", "0.5", "--pay", "hour:17.35"],
}
ANSWERS = {
    "one": ["near", "far", "abroad"],
    "several": [["near"], ["far", "abroad"], []],
    "number": [0, 2.5, 10],
}
SOURCES = """
[sources.crowd]
pay = "item:0.015"
accuracy = 0.7
repeats = 2
people = ["w1", "w2"]

[sources.lists]
machine = "rules"
words.near = ["Lima"]
"""


def write(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def work_on(answer):
    """Four answers, of which the second is taken back and given again, and a flag."""
    with sitting("project", "first") as (bench, work):
        for turn in range(5):
            if turn == 2:
                bench.undo()
            else:
                bench.next()
            work()
            bench.submit(ANSWERS[answer][turn % 3])
        bench.next()
        bench.flag("is this ours?")


def add_noisy_answers():
    with Path("project/project.toml").open("a", encoding="utf-8") as settings:
        settings.write(SOURCES)
    votes = [[at, "near", ANSWERS["one"][at % 3]] for at in range(1, 7)]
    write("votes.csv", [["id", "w1", "w2"], *votes])
    run("import", "project", "votes.csv", "--source", "crowd", "--answer-columns", "w1,w2")
    run("ask", "project", "--source", "lists")


def make(answer):
    """In the working directory: a project, a batch of it that is filled in, and a token."""
    write("items.csv", [["text"], *([f"{who} flew to {where}"] for who, where in TRIPS)])
    run(
        *("init", "project", "items.csv", "--task", "text", "--answer", answer, *OPTIONS[answer]),
        *("--budget", 50, "--audit", 0.5, "--embeddings", "none"),
    )
    work_on(answer)
    if answer == "one":
        add_noisy_answers()
    if answer != "number":
        run("labels", "project", "merge", "far", "abroad", "--into", "away", "--annotator", "owner")
    run("next", "project", "-n", 2, "--annotator", "second", "--days", 36500, "-o", "batch.jsonl")
    rows = map(json.loads, Path("batch.jsonl").read_text().splitlines())
    filled = [json.dumps({**row, "label": ANSWERS[answer][0], "seconds": 36}) for row in rows]
    Path("batch.jsonl").write_text("\n".join(filled) + "\n")
    invited = json.loads(run("invite", "project", "third", "--role", "reviewer", "--json"))
    Path("token.txt").write_text(invited["token"] + "\n")


def observe(project):
    """What is stored, without the estimates that a better model would change."""
    with lw.open(project) as opened:
        held = {
            "entries": list(opened.entries()),
            "events": list(opened.log.events()),
            # Stored records call a draw's probability its chance.
            "draws": [vars(x) | {"chance": x.probability} for x in opened.store.audits.draws()],
            "in hand": opened.store.leases.live(),
            "invitations": opened.store.invitations.all(),
        }
    return {
        **plain(held),
        "pay": json.loads(run("pay", project, "--json", "--by", "all")),
        "export": run("export", project, "-o", "-", "--format", "csv").splitlines(),
    }


def make_fixture(folder):
    folder.mkdir()
    for answer in OPTIONS:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            make(answer)
            held = json.dumps(observe("project"), separators=(",", ":"))
            Path("held.json").write_text(held + "\n")
            unneeded = shutil.ignore_patterns("cache", "*.csv")
            shutil.copytree(scratch, folder / answer, ignore=unneeded)


if __name__ == "__main__":
    make_fixture(FIXTURES / f"schema-{VERSION}")
