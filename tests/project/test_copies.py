"""Copies of an item are labelled and paid for once, and do not inflate any measurement."""

import csv
import random
import sqlite3

import numpy as np
import pytest

import labelworth as lw
from labelworth.evaluation import near_copies
from labelworth.project import Project
from labelworth.project.migrations.copies import group_copies
from labelworth.workbench.views import Stop
from tests.project.samples import edit, take

WORDS = [a + b + c for a in "bdfgklmn" for b in "aeiou" for c in "prstvz"]


def texts(count, seed=0):
    """Texts with labels that only memory can predict."""
    rng = random.Random(seed)
    return [(" ".join(rng.sample(WORDS, 8)), rng.choice("ab")) for _ in range(count)]


def shouted(rows):
    return [(text.upper().replace(" ", "  "), label) for text, label in rows]


def write(path, rows, header=("text", "label")):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def init(tmp_path, run):
    def made(rows, *options):
        file = write(tmp_path / "items.csv", rows)
        run("init", tmp_path / "p", file, "--task=text", "--labels=a,b", "--pay=item:1", *options)
        return tmp_path / "p"

    return made


def blank(rows):
    return [(text, "") for text, _ in rows]


def exported(run, project):
    run("export", project, "-o", project.parent / "out.csv")
    return [row["label"] for row in read(project.parent / "out.csv")]


@pytest.mark.parametrize("strategy", ["evsi", "random"])
def test_a_learner_asks_once_and_labels_every_row(strategy):
    items, gold = zip(*texts(8) + shouted(texts(8)), strict=True)
    learner = lw.Learner(items, "text", ["a", "b"], strategy=strategy)
    assert sorted(query.index for query in learner.query(99, pending=[8])) == list(range(1, 8))
    learner.teach(11, gold[11])
    for query in learner.query(99):
        learner.teach(query.index, gold[query.index])
    learner.add_items([items[0].title()])
    assert len(learner.labelled) == 8 and not learner.query(1)
    finals = [(final.label, final.origin) for final in learner.final_labels()]
    assert finals == [(label, "exact") for label in (*gold, gold[0])]
    learner.unteach(11)
    assert [query.index for query in learner.query(99)] == [3]


def test_noisy_answers_are_bought_once_and_count_for_every_copy():
    items, gold = zip(*texts(6) + shouted(texts(6)), strict=True)
    sources = {"llm": lw.Source(lw.PerItem(0), accuracy=0.95)}
    learner = lw.Learner(items, "text", ["a", "b"], sources=sources, goal="labels")
    while queries := learner.query(99):
        for query in queries:
            learner.observe(query.index, gold[query.index], "llm")
    finals = learner.final_labels()
    assert learner.answer_count == 6 and {final.origin for final in finals} == {"answers"}
    assert [final.label for final in finals[:6]] == [final.label for final in finals[6:]]


def test_equal_items_are_not_copies_where_their_labels_can_differ():
    rng = np.random.default_rng(0)
    people = np.column_stack([rng.integers(20, 30, 200), rng.integers(2, size=200)])
    assert len(lw.Learner(people, "table", [0, 1], strategy="random").query(999)) == 200
    measured = np.tile(rng.normal(size=(50, 4)), (2, 1))
    assert len(lw.Learner(measured, "table", [0, 1], strategy="random").query(999)) == 50
    sentences = [["help", "us"], ["help", "US"], ["help", "us"]]
    assert len(lw.Learner(sentences, "tagging", ["X", "Y"]).query(9)) == 2
    assert len(lw.Learner(["", " ", "hi", "Hi"], "text", [0, 1], strategy="random").query(9)) == 3


def test_batches_pay_once_and_later_items_take_the_label(init, run, tmp_path):
    rows = texts(20)
    project, gold = init(blank(rows + shouted(rows)), "--audit=0.3"), dict(rows)
    for name in ("ann", "bob"):
        run("next", project, "-n", 12, "--annotator", name, "-o", tmp_path / f"{name}.csv")
    for name in ("ann", "bob"):
        batch = [row | {"label": gold[row["text"]]} for row in read(tmp_path / f"{name}.csv")]
        run("import", project, write(tmp_path / "in.csv", [r.values() for r in batch], batch[0]))
    run("add", project, write(tmp_path / "more.csv", [(rows[0][0].title(), "")]))
    status = run("status", project, "--json", "--no-quality")
    assert (status["labelled"], status["copied"], status["spent"]) == (41, 21, 20)
    assert exported(run, project) == [label for _, label in [*rows, *rows, rows[0]]]
    run("import", project, tmp_path / "out.csv", "--annotator", "cy")
    assert run("status", project, "--json", "--no-quality")["spent"] == 20
    run("check", project)


def test_annotators_never_share_a_copy_and_an_undo_reaches_it(init, run, bench):
    project = Project(init(blank(texts(2) + shouted(texts(2)))))
    ann, bob, cy = (bench(project, name) for name in ("ann", "bob", "cy"))
    first, second = take(ann), take(bob)
    assert {first.index, second.index} == {0, 1} and take(cy).reason == "busy"
    ann.submit("a")
    bob.submit("b")
    assert isinstance(take(cy), Stop) and project.entry(first.index + 2).label == "a"
    ann.undo()
    assert project.entry(first.index + 2).label is None
    run("labels", project.path, "rename", "b", "c")
    assert project.entry(second.index + 2).label == "c"
    run("check", project.path)


def test_the_library_pays_once_and_a_dispute_reaches_the_copies(init, run):
    path = init(blank(texts(1) * 3))
    with Project(path, "ann") as project:
        project.learner.teach_all({0: "a", 1: "a"})
        assert project.log.spent() == 1
    with Project(path, "bob") as project:
        project.learner.teach(0, "b")
        assert project.entry(2).disputed and project.log.tallies()["disputed"] == 1
    run("check", path)


def test_conflicting_labels_are_kept_and_named(init, run):
    ((text, _),) = texts(1)
    project = init([(text, "a"), (text.title(), "b"), (text.upper(), "b"), (text.capitalize(), "")])
    assert exported(run, project) == ["a", "b", "b", "b"]
    assert run("status", project, "--json")["conflicting_copies"] == [["1", "2"]]
    with Project(project) as opened:
        assert [final.label for final in opened.learner.final_labels()] == ["a", "b", "b", "b"]


def test_an_upgrade_and_a_repair_share_the_labels(init, run):
    project = init(texts(3) + blank(shouted(texts(3))))
    before = exported(run, project)
    for repair in (group_copies, None):
        with sqlite3.connect(project / "labels.sqlite") as database:
            database.execute("DELETE FROM states WHERE origin = 'copy'")
            database.execute("UPDATE tallies SET count = count - 3 WHERE name != 'from_files'")
            if repair:
                database.execute("DELETE FROM copies")
                repair(database)
        database.close()
        run("check", project, *([] if repair else ["--repair"]))
        assert exported(run, project) == before == before[:3] * 2


@pytest.mark.parametrize("copy", [str.upper, lambda text: text + " thanks"], ids=["same", "near"])
def test_an_audit_is_not_inflated_by_copies(init, copy):
    rows = texts(200)
    rows += [(copy(text), label) for text, label in rows]
    with Project(init(rows[:120] + blank(rows[120:]))) as project:
        for audit in (project.learner.audit(), project.audit()):
            for index in audit.draw(60):
                audit.record(index, rows[index][1])
            assert audit.estimate("accuracy").high < 0.75  # Memory alone would score 0.8.
    values = []
    for seed in range(10):
        rows = texts(200, seed)
        rows += [(copy(text), label) for text, label in rows]
        learner = lw.Learner([text for text, _ in rows], "text", ["a", "b"])
        learner.teach_all({index: rows[index][1] for index in range(120)})
        audit = learner.audit()
        for index in audit.draw(60):
            audit.record(index, rows[index][1])
        values.append(audit.estimate("accuracy").value)
    assert sum(values) / len(values) == pytest.approx(0.5, abs=0.06)


def test_a_large_pools_quicker_search_finds_the_same_near_copies(monkeypatch):
    pool = [text for text, _ in texts(1500)]
    pool += [f"{text} thanks" for text in pool[:1000:25]]
    task, originals = lw.Learner(pool[:2], "text", ["a", "b"]).task, np.arange(len(pool))
    expected = np.append(np.arange(1500), np.arange(0, 1000, 25))
    assert (near_copies.near_copy_groups(task, pool, originals, range(1000)) == expected).all()
    for name, value in {"_MOST_PAIRS": 0, "_ITEMS_AT_A_TIME": 700, "_TYPICAL": 50}.items():
        monkeypatch.setattr(near_copies, name, value)
    assert (near_copies.near_copy_groups(task, pool, originals, range(1000)) == expected).all()
    assert (near_copies.near_copy_groups(task, pool, originals, range(1, 25)) == originals).all()


def test_learned_items_of_a_test_file_are_left_out(init, run):
    project = init(texts(80) + blank(texts(20, seed=1)))
    write(project / "test.csv", shouted(texts(80)) + texts(60, seed=2))
    edit(Project(project), 'task = "text"', 'task = "text"\ntest_file = "test.csv"')
    (quality,) = run("status", project, "--json")["quality"]
    assert quality["sample"] == 60 and quality["low"] < 0.5 < quality["high"]
    assert "80 of the test file's 140" in quality["note"]
    assert run("forecast", project, "--target", 0.9, "--json")["now"] == quality["estimate"]


def test_a_simulation_keeps_copies_on_one_side_and_buys_each_once():
    items, gold = zip(*texts(150) + shouted(texts(150)), strict=True)
    options = {"strategies": ["random"], "seeds": 1, "budget": 200, "rounds": 2}
    (found,) = lw.simulate(items, gold, "text", **options).runs
    assert len(found.purchases) == 100 and found.points[-1].scores["accuracy"] < 0.7
