"""A large import, which is saved in parts, against the same rows in one transaction."""

import random
from dataclasses import replace

import pytest

from labelworth.formats.files import write_jsonl
from labelworth.project.io import answer_import
from labelworth.project.ledger import Answer
from labelworth.project.store.log import Log
from tests.project.samples import LABELS, edit, make_project, truth

CROWD = {"crowd": {"pay": "word:0.03", "accuracy": 0.7, "repeats": 3, "people": ["Ann"]}}
SOURCE = "--source", "crowd"


@pytest.fixture
def in_parts(monkeypatch):
    """Makes every import a large one, with a transaction for each item."""

    def start():
        for name in ("AT_ONCE", "_TURN", "_PAUSE"):
            monkeypatch.setattr(answer_import, name, 0)

    return start


def saved(project):
    """All that the store holds, but for the order of the items."""
    assert not project.store.repair()
    batch_of = {None: None} | {x.batch: x.annotator for x in project.log.events() if x.batch}
    events = [replace(x, time=0, event=0, batch=batch_of[x.batch]) for x in project.log.events()]
    return sorted(events, key=lambda event: event.item), project.log.accounts()


def rows_for(project, count, seed):
    rng, task = random.Random(seed), project.settings.task
    for _ in range(count):
        record = project.entry(rng.randrange(len(project))).record
        other = rng.choice(LABELS[task]) if task == "text" else ["NOUN", None, None, None, None]
        label = rng.choice([truth(task, record)] * 6 + [other, None, "no such label"])
        row = {"id": rng.choice([record.id] * 9 + [f" {record.id}", "none"]), "label": label}
        row |= {"worker": rng.choice(["Ann", "Ann", "bo", "cy", "di", None])}
        yield row | {"confidence": rng.choice([0.9, None]), "seconds": rng.choice([None, None, 4])}


@pytest.mark.parametrize("task", ["text", "tagging"])
def test_the_outcome_is_that_of_one_transaction(task, tmp_path, run, in_parts):
    outcomes = []
    for name in ("whole", "parts"):
        with make_project(tmp_path / name, task, 40, 4, sources=CROWD, double=0.3) as project:
            printed = []
            for seed in (0, 0, 1):
                write_jsonl(tmp_path / "rows.jsonl", rows_for(project, 70, seed))
                command = "import", project.path, tmp_path / "rows.jsonl", *SOURCE
                refusal = run(*command, status=2)
                printed += [refusal.splitlines()[-1], *run(*command, "--skip-bad").splitlines()]
            outcomes.append((sorted(printed), saved(project)))
        in_parts()
    assert outcomes[0] == outcomes[1]


@pytest.fixture
def job(tmp_path, in_parts):
    """A project, and the command that imports one answer for each of its ten items."""
    in_parts()
    write_jsonl(tmp_path / "rows.jsonl", ({"id": f"i{at}", "label": "ham"} for at in range(10)))
    with make_project(tmp_path / "p", count=10, sources=CROWD) as project:
        yield project, ("import", project.path, tmp_path / "rows.jsonl", *SOURCE)


def test_an_interrupted_import_is_finished_by_running_it_again(job, run, monkeypatch):
    (project, command), append = job, Log.append_first_answers

    def interrupted(log, events):
        append(log, events)
        if events[0].item == 6:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Log, "append_first_answers", interrupted)
        run(*command, status=130)
    assert "4 new and 0 corrected answers; 6 were there already" in run(*command)
    events, accounts = saved(project)
    assert [event.item for event in events] == list(range(10))
    assert float(accounts["crowd"].owed) == 1.2


def test_what_others_write_between_the_parts_counts(job, run, monkeypatch):
    project, command = job
    others = [
        lambda: project.ledger.record(Answer(3, "crowd", "ham", "import", source="crowd")),
        *[lambda: None] * 6,
        lambda: edit(project, "word:0.03", "word:0.5"),
    ]
    monkeypatch.setattr(answer_import.time, "sleep", lambda _: others and others.pop(0)())
    assert "9 new and 0 corrected answers; 1 were there already" in run(*command)
    assert [event.rate for event in saved(project)[0]] == ["0.03"] * 8 + ["0.5"] * 2
