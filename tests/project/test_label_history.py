"""Whatever left a project before its labels changed is read by the names that it left with."""

import csv
import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import labelworth as lw
from labelworth.errors import ConflictError
from labelworth.formats.records import Record, SourceFile
from labelworth.project.input_files import InputFiles
from labelworth.project.integrity import check
from labelworth.workbench.assignments import AssignmentService
from labelworth.workbench.model_worker import InlineWorker
from labelworth.workbench.queues import QueueManager
from labelworth.workbench.views import Action
from tests.project.samples import edit, make_project, take
from tests.project.test_stale_writers import LEVELS, change_labels, noisy_labels, shift

SWAP = ("rename high x", "rename medium high", "rename x medium")
RELEASED = Path(__file__).with_name("renamed")
"""A project of schema 2, whose files went out before `shift`; a third rename was then undone."""


def labels_of(project):
    return [entry.label for entry in project.entries()]


def teach(project, *labels):
    with lw.open(project.path) as opened:
        for index, label in enumerate(labels):
            opened.learner.teach(index, label)


def fill(path, *labels, without=()):
    """Answer a batch, and return its items' ids."""
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    filled = [
        {name: cell for name, cell in row.items() if name not in without} | {"label": label}
        for row, label in zip(rows, labels, strict=True)
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in filled))
    return [row["id"] for row in rows]


def by_id(project, ids):
    return [project.entry(project.index_of(id)).label for id in ids]


def edit_export(path, only=None, **labels):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if only is None or row["id"] in only]
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"label": labels.get(row["id"], row["label"])} for row in rows)


@pytest.fixture
def hand_out(run, tmp_path):
    def batch(project, count, name="batch"):
        path = tmp_path / f"{name}.jsonl"
        run("next", project.path, "-n", count, "--annotator", "bob", "-o", path)
        return path

    return batch


@pytest.mark.parametrize("without", [(), ("batch",), ("batch", "suggestion")])
@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (("rename high critical", "rename medium high"), ["low", "high", "critical"]),
        (SWAP, ["low", "high", "medium"]),
        (("merge high medium", "rename low high"), ["high", "medium", "medium"]),
        (("merge high medium", "undo"), LEVELS),
    ],
)
def test_a_batch_is_read_by_its_own_names(make, run, hand_out, changes, expected, without):
    project = make(labels=LEVELS, count=8, pay="item:1")
    old = hand_out(project, 3)
    change_labels(project, *changes)
    new = hand_out(project, 1, "new")
    old_ids, new_ids = fill(old, *LEVELS, without=without), fill(new, "high", without=without)
    for _ in range(2):
        run("import", project.path, old, new)
        assert by_id(project, old_ids + new_ids) == [*expected, "high"]
    assert (project.log.spent(), check(project.path)) == (4, [])


@pytest.mark.parametrize("without", [(), ("batch",), ("batch", "suggestion")])
def test_importing_a_batch_again_does_not_cancel_a_split(make, run, hand_out, without):
    project = make(count=4)
    old = hand_out(project, 2)
    ids = fill(old, "spam", "ham", without=without)
    run("import", project.path, old)
    change_labels(project, "split spam spam scam")
    new = hand_out(project, 1, "new")
    run("import", project.path, old)
    assert by_id(project, ids) == [None, "ham"]
    assert fill(new, "spam", without=without) == ids[:1]
    run("import", project.path, new)
    assert by_id(project, ids) == ["spam", "ham"]


def test_a_late_row_with_a_split_label_is_refused_and_a_removed_span_is_dropped(
    make, run, hand_out
):
    project, spans = make(count=4), make("spans", name="q", count=4)
    batch, tagged = hand_out(project, 1), hand_out(spans, 1, "tagged")
    fill(batch, "spam")
    ids = fill(tagged, ["B-PER", "O", "O", "B-LOC", "I-LOC"])
    change_labels(project, "split spam spam scam")
    assert "split into 'spam', 'scam'" in run("import", project.path, batch, status=2)
    change_labels(spans, "remove PER", "rename LOC PER")
    run("import", spans.path, tagged)
    assert by_id(spans, ids) == [["O", "O", "O", "B-PER", "I-PER"]]


def test_an_export_that_comes_back_is_dated_by_its_labels(make, run, tmp_path):
    project, old, new = make(labels=LEVELS, count=6), tmp_path / "old.csv", tmp_path / "new.csv"
    teach(project, "low", "medium", "high", "high")
    run("export", project.path, "-o", old)
    change_labels(project, *SWAP)
    run("export", project.path, "-o", new)
    edit_export(old, i0="high", i4="medium")
    edit_export(new, i5="medium")
    run("import", project.path, new, old, "--annotator", "ann")
    assert labels_of(project) == ["medium", "high", "medium", "medium", "high", "medium"]

    edit_export(new, only=["i2"], i2="high")
    assert "two meanings" in run("import", project.path, new, "--annotator", "ann", status=2)


def test_an_old_export_does_not_cancel_a_split(make, run, tmp_path):
    project, old, new = make(count=3), tmp_path / "old.csv", tmp_path / "new.csv"
    teach(project, "ham", "spam", "spam")
    run("export", project.path, "-o", old)
    change_labels(project, "split spam spam scam")
    run("import", project.path, old, "--annotator", "ann")
    assert labels_of(project) == ["ham", None, None]
    run("export", project.path, "-o", new)
    edit_export(new, i1="spam")
    run("import", project.path, new, "--annotator", "ann")
    assert labels_of(project) == ["ham", "spam", None]


def test_a_file_of_unknown_age_is_never_read_half_by_old_names(make, run, tmp_path):
    project, path = make(labels=LEVELS, count=3), tmp_path / "own.csv"
    shift(project)
    path.write_text("text,label\nIt is slow,medium\nIt is down,high\n")
    assert "'medium'" in run("add", project.path, path, status=2)
    path.write_text("id,label\ni0,medium\ni1,high\ni2,critical\n")
    assert "two meanings" in run("import", project.path, path, "--annotator", "ann", status=2)
    path.write_text("id,label\ni0,medium\ni1,high\n")
    run("import", project.path, path, "--annotator", "ann")
    assert labels_of(project) == ["high", "critical", None]


def test_a_screen_keeps_the_names_that_its_answer_is_read_by(make, bench):
    def names():
        return [label.name for label in ann.info.labels]

    project = make(labels=LEVELS, count=6)
    ann = bench(project)
    first = take(ann)
    shift(project)
    ann.tick()
    assert names() == LEVELS
    ann.submit("high")
    second = take(ann)
    assert names() == ["low", "high", "critical"]
    ann.submit("high")
    assert by_id(project, [first.id, second.id]) == ["critical", "high"]
    change_labels(project, "rename critical top", "rename high critical")
    assert ann.undo().shown == "critical"

    change_labels(project, "split low low none")
    with pytest.raises(ConflictError, match="answer again"):
        ann.submit("low")
    assert names() == ["low", "none", "critical", "top"]
    ann.submit("low")
    assert by_id(project, [second.id]) == ["low"]


def test_a_suggestion_from_a_file_follows_a_swap(make, bench):
    project = make(count=2, labelled=2, existing="suggest")
    ann = bench(project)
    first = take(ann)
    before = {entry.index: entry.record.label for entry in project.entries()}
    change_labels(project, "rename ham x", "rename spam ham", "rename x spam")
    ann.skip()
    second = take(ann)
    assert first.shown == before[first.index]
    assert {second.shown, before[second.index]} == {"ham", "spam"}


def test_the_test_file_is_read_by_the_names_that_it_was_written_with(make, run):
    def read():
        return InputFiles(lw.open(project.path).config).test_set()[1]

    project = make(labels=LEVELS, test_file="test.csv")
    path = project.path / "test.csv"
    path.write_text("text,label\nIt is down,high\nA typo,low\n")
    shift(project)
    assert read() == ["critical", "low"]
    path.write_text("text,label\nIt is down,high\nA small typo,low\n")
    assert "old name or its current one" in run("check", project.path, status=2)
    path.write_text("text,label\nIt is down,high\nIt is slow,medium\n")
    assert read() == ["critical", "high"]
    path.write_text("text,label\nIt is down,critical\nIt is slow,high\n")
    assert read() == ["critical", "high"]
    change_labels(project, "rename high x", "rename critical high", "rename x critical")
    assert read() == ["high", "critical"]
    change_labels(project, "split high high top")
    assert "split into" in run("check", project.path, status=2)


def test_the_candidates_of_a_comparison_follow_a_swap(make, run, tmp_path):
    project, path = make(count=6, labelled=5), tmp_path / "models.csv"
    path.write_text("one,two\n" + "spam,ham\n" * 6)
    before = run("compare", project.path, path, "--id-column", "none", "--json")["ranking"]
    change_labels(project, "rename ham x", "rename spam ham", "rename x spam")
    assert run("compare", project.path, "--json")["ranking"] == before


def test_rules_follow_every_change_and_its_undoing(run, tmp_path):
    def answers():
        run("ask", folder, "--source", "lists")
        return noisy_labels(project)

    (tmp_path / "in.csv").write_text("text\ndown\nslow\ntypo\nerror 500\nfire\n")
    options = ["--task", "text", "--labels", "low,medium,high", "--embeddings", "none"]
    run("init", folder := tmp_path / "p", tmp_path / "in.csv", *options)
    (folder / "slow.txt").write_text("slow\n")
    (folder / "patterns.jsonl").write_text('{"label": "high", "pattern": "fire"}\n')
    with (folder / "project.toml").open("a") as file:
        file.write('[sources.lists]\nmachine = "rules"\npatterns = "patterns.jsonl"\n')
        file.write("words.HIGH = ['down']\nwords.medium = 'slow.txt'\nwords.low = ['typo']\n")
        file.write("regex.high = '\\d+'\n")
    project, text = lw.open(folder), (folder / "project.toml").read_text()
    shift(project)
    assert answers() == ["critical", "high", "low", "critical", "critical"]
    change_labels(project, "merge high low")
    assert answers() == ["critical", "low", "low", "critical", "critical"]
    assert "rules were taken out" in run("labels", folder, "split", "critical", "critical", "top")
    assert answers() == ["low", "low"]
    change_labels(project, *["undo"] * 4)
    assert (folder / "project.toml").read_text() == text
    assert answers() == ["high", "medium", "low", "high", "high"]

    change_labels(project, "rename low minor")
    edit(project, "typo", "misprint")
    assert "has been edited" in run("labels", folder, "undo", status=2)


def test_a_label_keeps_its_id(make, run):
    def ids():
        return {x["name"]: x["id"] for x in run("labels", project.path, "--json")["labels"]}

    project = make(labels=LEVELS)
    first = ids()
    shift(project)
    change_labels(project, "add medium")
    assert (ids()["critical"], ids()["high"]) == (first["high"], first["medium"])
    assert len(set(ids().values())) == 4
    before = ids()
    change_labels(project, "merge high low", "rename medium high")
    assert (ids()["low"], ids()["high"]) == (before["low"], before["medium"])


KILLED = """
import os, sys
from labelworth.cli import main
from labelworth.project import config, label_changes
write_texts = config.write_texts
def write_and_die(*arguments):
    write_texts(*arguments)
    os._exit(9)
if sys.argv[2] == "before the commit":
    label_changes.LabelEditor._summary = lambda *_: os._exit(9)
else:
    config.write_texts = write_and_die if "after" in sys.argv[2] else lambda *_: os._exit(9)
main(["labels", sys.argv[1], "rename", "spam", "junk"])
"""


@pytest.mark.parametrize("moment", ["before the commit", "before the file", "after the file"])
def test_a_kill_during_a_change_leaves_all_of_it_or_none(make, moment):
    project = make(count=2, budget=5)
    teach(project, "ham", "spam")
    killed = subprocess.run([sys.executable, "-c", KILLED, project.path, moment], check=False)
    assert killed.returncode == 9
    edit(project, "budget = 5", "budget = 7")
    expected = ["ham", "spam" if moment == "before the commit" else "junk"]
    with lw.open(project.path) as opened:
        assert labels_of(opened) == opened.settings.labels == expected
    stated = tomllib.loads((project.path / "project.toml").read_text())
    assert (stated["labels"], stated["budget"], check(project.path)) == (expected, 7, [])


def test_newer_settings_are_refused_and_never_replaced(make, run):
    project = make()
    edit(project, "version = 2", "version = 3\nfuture = true")
    text = (project.path / "project.toml").read_text()
    for words in (["status"], ["check", "--repair"]):
        assert "newer labelworth" in run(words[0], project.path, *words[1:], status=2)
    assert (project.path / "project.toml").read_text() == text


def test_a_released_project_with_renames_migrates(tmp_path, run):
    folder = shutil.copytree(RELEASED, tmp_path / "p")
    project = lw.open(folder)
    assert (check(folder), InputFiles(project.config).test_set()[1]) == ([], ["critical", "low"])
    run("ask", folder, "--source", "lists")
    assert noisy_labels(project) == ["critical", "high", *["critical"] * 5]

    ids = fill(folder / "batch.jsonl", "high", "low")
    run("import", folder, folder / "batch.jsonl")
    run("import", folder, folder / "export.csv", "--annotator", "cy")
    ((ticket, item),) = project.store.assignments.out("gone")
    service = AssignmentService(QueueManager(project, InlineWorker(project)), "ann", "gone")
    service.apply(Action(ticket, 1, "answer", label="high"))
    ids += [project.entry(item).record.id, "i0", "i1"]
    assert by_id(project, ids) == ["critical", "low", "critical", "critical", "high"]

    change_labels(project, "rename critical top")
    assert tomllib.loads((folder / "project.toml").read_text())["version"] == 2
    change_labels(project, *["undo"] * 3)
    assert by_id(project, ids) == ["high", "low", "high", "high", "medium"]
    run("ask", folder, "--source", "lists")
    assert (noisy_labels(project)[:2], check(folder)) == (["high", "medium"], [])


NAMES = st.sampled_from([*LEVELS, "x"])
STEPS = st.one_of(
    st.tuples(st.just("rename"), NAMES, NAMES),
    st.tuples(st.sampled_from(["answer", "add"]), NAMES, NAMES),
    st.tuples(st.just("undo"), NAMES, NAMES),
)


@settings(max_examples=30, suppress_health_check=list(HealthCheck), deadline=None)
@given(st.lists(STEPS, min_size=15, max_size=25))
def test_each_answer_keeps_its_label_through_any_renames_and_undos(tmp_path_factory, steps):
    """The plain model knows a label by its place in the list, which a rename does not change."""
    folder = tmp_path_factory.mktemp("names") / "p"
    with make_project(folder, count=2, labels=LEVELS) as project:
        answers, files, versions = {}, {}, {0: LEVELS}
        for number, (action, name, other) in enumerate(steps):
            labels = project.settings.labels
            if action == "undo" and project.label_changes.history():
                project.label_changes.undo("owner")
            elif action == "rename" and name in labels and other not in labels:
                project.label_changes.rename(name, other, "owner")
            elif action == "answer" and name in labels:
                project.log.append(project.ledger.event("label", 0, f"p{number}", label=name))
                answers[f"p{number}"] = labels.index(name)
            elif action == "add" and name in labels:
                files[len(project)] = labels.index(name)
                project.add(
                    [(SourceFile("more", "jsonl"), [Record(f"n{number}", "a", label=name)])]
                )
            labels, history = project.settings.labels, project.label_history
            versions[history.version] = labels
            assert project.log.state(0).answers == {who: labels[at] for who, at in answers.items()}
            assert labels_of(project)[2:] == [labels[at] for at in files.values()]
            assert [history.id_of(name) for name in labels] == LEVELS
            for version, names in versions.items():
                assert [history.translate(name, version) for name in names] == labels
    assert check(folder) == []
