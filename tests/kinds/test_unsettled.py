"""Disputed labels and a model's labels never pass for people's settled ones."""

import csv
import json

import pytest

import labelworth as lw
from labelworth.cli import main
from labelworth.formats.records import Record, SourceFile
from labelworth.formats.registry import FORMATS
from labelworth.project import create
from tests.kinds.samples import Kind, records
from tests.project.samples import copy_images

TELLING = {"csv": ".csv", "tsv": ".tsv", "jsonl": ".jsonl", "json": ".json", "conllu": ".conllu"}


def answer(folder, name, index, label):
    with lw.open(folder, name) as project:
        project.learner.teach(index, label)


def in_dispute(kind, tmp_path):
    """A project with four settled labels, a dispute over item 4, and three unlabelled items."""
    items = list(records(kind.task, 8))
    copy_images(items, tmp_path)
    rows = [
        {"id": item.id, "label": kind.truth(item) if at < 4 else None}
        | (item.fields or ({"words": item.words} if item.words else {"text": item.text}))
        for at, item in enumerate(items)
    ]
    (tmp_path / "items.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    init(
        lambda *words: main(list(map(str, words))),
        kind,
        tmp_path / "p",
        tmp_path / "items.jsonl",
        "--audit",
        "0",
    )
    project = lw.open(tmp_path / "p")
    right = kind.truth(project.entry(4).record)
    answer(project.path, "ann", 4, kind.wrong(right))
    answer(project.path, "bob", 4, right)
    return project, right


def labels_of(folder):
    with lw.open(folder) as project:
        return {entry.record.id: entry.label for entry in project.entries(only_labelled=True)}


def init(run, kind, folder, file, *more):
    named = ["--range", "0:10"] if kind.answer == "number" else ["--labels", ",".join(kind.labels)]
    return run("init", folder, file, "--task", kind.task, "--answer", kind.answer, *named, *more)


def test_every_format_writes_a_disputed_item_as_unlabelled(kind, tmp_path, run):
    project, _ = in_dispute(kind, tmp_path)
    task, settled = project.settings.task_type, labels_of(project.path)
    assert len(settled) == 4
    for name, form in FORMATS.items():
        if not (form.write and form.suits(task)) or (name, kind.answer) == ("spacy", "number"):
            continue
        path = tmp_path / f"{name}{next(iter(form.suffixes), '')}"
        if not form.marks_unlabelled:
            assert "resolve" in run("export", project.path, "-o", path, "--format", name, status=2)
            continue
        assert "Disputed, and so" in run("export", project.path, "-o", path, "--format", name)
        if not form.read:
            continue
        init(run, kind, tmp_path / f"from-{name}", path, "--format", name)
        assert len(labels_of(tmp_path / f"from-{name}")) == 4, name
    printed = run("export", project.path, "-o", tmp_path / "few.jsonl", "--only-labelled")
    assert "left out: 1 item" in printed and "i4" not in (tmp_path / "few.jsonl").read_text()


def test_the_library_gives_no_label_for_a_dispute_until_it_is_settled(kind, tmp_path):
    project, right = in_dispute(kind, tmp_path)
    final = project.learner.final_labels()[4]
    assert (project.entry(4).label, final.label, final.origin) == (None, None, "disputed")
    assert sorted(project.learner.labelled) == [0, 1, 2, 3]
    learner = project.learner
    learner.teach(4, right)
    assert project.entry(4).label == learner.labelled[4] == learner.final_labels()[4].label == right


def test_a_final_export_comes_back_with_only_the_settled_labels(kind, tmp_path, run):
    project, _ = in_dispute(kind, tmp_path)
    settled = labels_of(project.path)
    for name, suffix in TELLING.items():
        if not FORMATS[name].suits(project.settings.task_type):
            continue
        path, again = tmp_path / f"final{suffix}", tmp_path / f"from-{name}"
        assert "3 concluded" in run("export", project.path, "-o", path, "--final")
        assert "a model's or disputed" in init(run, kind, again, path)
        assert labels_of(again) == settled
        with lw.open(again) as reloaded:
            assert (reloaded.entry(0).record.fields or {}).keys() <= {"x", "colour"}
        run("import", project.path, path, "--annotator", "cy")
        run("import", project.path, path, "--annotator", "cy", "--review")
        assert labels_of(project.path) == settled


@pytest.fixture
def final(tmp_path, run):
    project, _ = in_dispute(Kind("text", "one"), tmp_path)
    run("export", project.path, "-o", tmp_path / "final.csv", "--final")
    return project, tmp_path / "final.csv"


def rewrite(path, change):
    with path.open(newline="", encoding="utf-8-sig") as file:
        rows = [change(row) for row in csv.DictReader(file)]
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return rows


def test_add_and_an_exact_source_leave_a_models_labels_out_too(final, tmp_path, run):
    project, path = final
    settings = {"task": "text", "labels": ["ham", "spam"]}
    create(tmp_path / "q", settings, [(SourceFile("x", "jsonl"), [Record("x", "hello")])]).close()
    run("add", tmp_path / "q", path)
    assert labels_of(tmp_path / "q") == labels_of(project.path)
    with (project.path / "project.toml").open("a") as file:
        file.write('\n[sources.experts]\npeople = ["dee"]\n')
    run("import", project.path, path, "--source", "experts", "--annotator", "dee")
    assert len(labels_of(project.path)) == 4


def test_a_models_labels_can_be_checked_suggested_or_set_aside(final, tmp_path, run):
    _, path = final
    run("init", tmp_path / "hints", path, "--task", "text", "--existing-labels", "suggest")
    with lw.open(tmp_path / "hints") as project:
        assert project.entry(7).record.label in ("ham", "spam")
    rewrite(
        path,
        lambda row: row | {"gold": "ham"} | ({"label_source": ""} if row["id"] == "i7" else {}),
    )
    run("init", tmp_path / "checked", path, "--task", "text")
    assert sorted(labels_of(tmp_path / "checked")) == ["i0", "i1", "i2", "i3", "i7"]
    run(
        "init",
        tmp_path / "gold",
        path,
        "--task",
        "text",
        "--label-column",
        "gold",
        "--labels",
        "ham,spam",
    )
    assert len(labels_of(tmp_path / "gold")) == 8


@pytest.mark.parametrize("verdict", ["ham", "spam"])
def test_filling_in_a_disputed_row_settles_it(final, run, verdict):
    project, path = final
    row = rewrite(path, dict)[4]
    assert (row["label"], row["label_source"], row["probability"]) == ("", "disputed", "")
    rewrite(path, lambda row: row | {"label": row["label"] or verdict})
    run("import", project.path, path, "--annotator", "cy")
    assert (labels_of(project.path)["i4"], project.entry(4).disputed) == (verdict, False)


@pytest.mark.parametrize("count", [6, 60], ids=["all read", "target reached"])
def test_a_search_is_not_finished_while_decisions_are_open(tmp_path, run, count):
    records = [Record(str(at), f"{'trial' if at < 3 else 'essay'} {at}") for at in range(count)]
    settings = {"task": "text", "labels": ["out", "in"], "goal": "find", "wanted": "in"}
    settings |= {"double": 1.0, "recall": 0.1}
    project = create(tmp_path / "p", settings, [(SourceFile("x", "jsonl"), records)])

    def screen(name, lenient=()):
        path = tmp_path / f"{name}.csv"
        run("next", project.path, "-n", min(count, 55), "--annotator", name, "-o", path)
        wanted = lambda row: "trial" in row["text"] or row["id"] in lenient  # noqa: E731
        rows = rewrite(path, lambda row: row | {"label": "in" if wanted(row) else "out"})
        run("import", project.path, path)
        return rows, run("status", project.path, "--json")

    rows, status = screen("ann")
    assert status["stop"] is status["recall"]["met"] is False
    assert "second opinions" in status["advice"]
    disputed = next(row["id"] for row in rows if row["label"] == "out")
    _, status = screen("bob", [disputed])
    assert status["stop"] is status["recall"]["met"] is False
    assert "1 open dispute." in status["advice"] and "not final" in status["recall"]["report"]
    assert not project.learner.recall_test(0.1)
    project.learner.teach(int(disputed), "out")
    assert run("status", project.path, "--json")["stop"] is True
