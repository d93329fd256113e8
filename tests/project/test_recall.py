"""Projects whose goal is to find."""

import json

import pytest

import labelworth as lw
from labelworth.formats.records import Record, SourceFile
from labelworth.project import create
from tests.learner.test_finding import pool
from tests.project.samples import take

TEXTS, WANTED = pool(120, 4)


def truth(index):
    return "in" if WANTED[int(index)] else "out"


@pytest.fixture
def project(tmp_path):
    records = [Record(str(at), text) for at, text in enumerate(TEXTS)]
    settings = {"task": "text", "labels": ["out", "in"], "goal": "find", "wanted": "in"}
    return create(tmp_path / "p", settings | {"recall": 0.8}, [(SourceFile("x", "jsonl"), records)])


def recall(run, project):
    return run("status", project.path, "--json")["recall"]


def batch(run, project, path, count, keep=lambda row: True):
    """Hand out a batch, and import those of its rows that are kept, the wanted ones first."""
    run("next", project.path, "-n", count, "--annotator", "bob", "-o", path)
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    answers = sorted(({**row, "label": truth(row["id"])} for row in rows), key=lambda r: r["label"])
    path.write_text(json.dumps([row for row in answers if keep(row)]))
    run("import", project.path, path)
    return [truth(row["id"]) for row in rows]


def test_the_annotator_is_told_when_the_target_is_met(project, bench, run):
    annotator = bench(project)
    while not (outlook := annotator.outlook()).stop:
        assert f"{outlook.recall.more} more without a find" in outlook.advice
        annotator.refresh()
        for _ in range(5):
            item = take(annotator)
            assert (item.purpose, item.value) == ("ranked", None)
            annotator.submit(truth(item.index))
    status = run("status", project.path, "--json")
    assert status["by_label"] == {"out": status["labelled"] - 30, "in": 30}
    assert status["stop"] and status["recall"]["met"] and status["labelled"] < 90
    assert "recall is below 80% was rejected" in " ".join(run("status", project.path).split())
    assert lw.open(project.path).learner.recall_test(0.8).report == status["recall"]["report"]

    for _ in range(7):
        take(annotator)
        annotator.skip()
    assert "depends on" not in annotator.outlook().advice
    take(annotator)
    annotator.skip()
    assert "depends on 8 skipped" in annotator.outlook().advice


def test_a_batch_counts_in_the_order_in_which_it_went_out(project, run, tmp_path):
    order = batch(run, project, tmp_path / "first.jsonl", 20)
    assert recall(run, project)["run"] == order[::-1].index("in") < order.count("out")
    batch(run, project, tmp_path / "second.jsonl", 70, keep=lambda row: row["label"] == "out")
    run("next", project.path, "--annotator", "bob", "--release")
    found = recall(run, project)
    assert (found["met"], found["passed_over"]) == (False, 30 - order.count("in"))


def test_python_counts_only_what_was_offered_and_new_items_start_the_run_again(project, run):
    with lw.open(project.path) as opened:
        for index in range(12):
            opened.learner.teach(index, truth(index))
        assert opened.learner.recall_test().run == 0
        for query in opened.learner.query(70):
            opened.learner.teach(query.index, truth(query.index))
    assert recall(run, project)["met"]
    run("labels", project.path, "rename", "in", "include")
    assert (recall(run, project)["met"], recall(run, project)["found"]) == (True, 30)
    lw.open(project.path).learner.add_items(["mooda moodb"])
    assert (recall(run, project)["met"], recall(run, project)["run"]) == (False, 0)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--goal find", "needs `wanted`"),
        ("--goal find --wanted maybe", "'maybe' is not one of"),
        ("--wanted in", "is for the goal find"),
        ("--recall 0.9", "is for --goal find"),
        ("--goal find --wanted in --recall 95", "share from 0 to 1"),
        ("--goal find --wanted in --answer several", "one class for each item"),
    ],
)
def test_a_search_that_cannot_be_made_is_refused(run, tmp_path, options, complaint):
    (path := tmp_path / "in.csv").write_text("text\nLunch at one?\nWin cash now\n")
    words = ["init", tmp_path / "p", path, "--task=text", "--labels=out,in", *options.split()]
    assert complaint in run(*words, status=2)
    assert not (tmp_path / "p").exists()


def test_next_lists_a_search_without_a_word_of_values(project, run):
    header, *rows = run("next", project.path, "-n", 3).splitlines()
    assert header.split() == ["id", "cost", "text"] and len(rows) == 3


def test_a_batch_that_goes_out_again_is_still_passed_over(project, run, tmp_path):
    batch(run, project, tmp_path / "a.jsonl", 10)
    ann = ("next", project.path, "--annotator", "ann")
    run(*ann, "-n", 40, "-o", tmp_path / "b.jsonl")
    for name in "cd":
        batch(run, project, tmp_path / f"{name}.jsonl", 30)
    assert recall(run, project)["passed_over"] == 40
    run(*ann, "--release")
    run(*ann, "-n", 50, "-o", tmp_path / "e.jsonl")
    assert recall(run, project)["passed_over"] == 40


def test_the_run_starts_again_for_another_class_but_not_for_another_name(project, run, tmp_path):
    for name in "abcd":
        batch(run, project, tmp_path / f"{name}.jsonl", 15)
    before = recall(run, project)["run"]
    assert before > 10
    run("labels", project.path, "rename", "in", "kept")
    assert recall(run, project)["run"] == before
    settings = project.path / "project.toml"
    text = settings.read_text()
    settings.write_text(text.replace('wanted = "kept"', 'wanted = "out"'))
    run("next", project.path, "-n", 1, "--annotator", "ann", "-o", tmp_path / "e.jsonl")
    settings.write_text(text)
    assert recall(run, project)["run"] == 0
    run("next", project.path, "-n", 1, "--annotator", "ann", "-o", tmp_path / "f.jsonl")
    assert recall(run, project)["run"] == 0


def test_a_strategy_that_proves_nothing_is_refused(tmp_path):
    settings = {"task": "text", "labels": ["out", "in"], "goal": "find", "wanted": "in"}
    with pytest.raises(lw.InputError, match="proves nothing"):
        create(tmp_path / "p", settings | {"strategy": "margin"}, [])


def test_a_search_from_known_items_starts_with_the_likeliest():
    learner = lw.Learner(TEXTS, "text", ["out", "in"], goal="find", wanted="in")
    for index in [at for at, wanted in enumerate(WANTED) if wanted][:3]:
        learner.teach(index, "in")
    probabilities = learner.predict_proba()[:, 1]
    likeliest = sorted(p for at, p in enumerate(probabilities) if at not in learner.labelled)[::-1]
    assert [query.score for query in learner.query(10)] == pytest.approx(likeliest[:10])
