"""Every task and kind of answer takes noisy sources, in the library and in a project."""

import json

import labelworth as lw
from tests.kinds.test_project_contract import make
from tests.project.samples import take

SOURCES = {"expert": lw.Source(lw.PerItem(1)), "crowd": lw.Source(lw.PerItem(0.05), 0.8, 3)}


def test_a_crowds_answers_add_up_to_the_labels(kind):
    learner, gold = kind.learner(count=30, sources=SOURCES, goal="labels")
    before = learner.errors_left().expected
    assert learner.query(source="crowd")[0].source == "crowd"
    for index, label in enumerate(gold):
        for worker in "abc":
            wrong = worker == "c" and index % 3 == 0
            learner.observe(index, kind.wrong(label) if wrong else label, "crowd", worker=worker)
    finals = learner.final_labels()
    label_type = learner.task.label_type
    apart = [
        max(map(label_type.distance, label_type.parts(final.label), label_type.parts(label)))
        for final, label in zip(finals, gold, strict=True)
    ]
    # A number may be one step off, and any other label must be right.
    assert sum(distance <= 0.25 for distance in apart) >= 27
    assert {final.origin for final in finals} == {"answers"}
    assert learner.errors_left().expected < before * 2 / 3
    workers = learner.reliability()["crowd"].workers
    assert workers["c"].accuracy < workers["a"].accuracy
    assert learner.query()[0].source == "expert"
    learner.unteach(0)
    assert learner.final_labels()[0].origin == "model"


def test_a_projects_crowd_is_paid_and_its_labels_exported(kind, tmp_path, bench, run):
    crowd = {"people": ["ann"], "pay": "item:0.1", "accuracy": 0.8}
    project = make(kind, tmp_path, count=10, labelled=3, goal="labels", sources={"crowd": crowd})
    workbench = bench(project)
    for _ in range(4):
        workbench.submit(kind.truth(take(workbench)))
    workbench.close()
    status = run("status", project.path, "--json")
    assert status["spent"] == 0.4
    assert status["errors_left"]["origins"] == {"exact": 3, "answers": 4, "model": 3}
    assert "ann" in run("agreement", project.path)
    lines = run("export", project.path, "--final", "-o", "-").splitlines()
    assert len(lines) == 10
    for entry, line in zip(project.entries(), lines, strict=True):
        project.config.check_label(entry.record, json.loads(line)["label"])


def test_a_source_s_reliability_is_the_same_once_items_are_added(kind):
    learner, gold = kind.learner(count=30, sources=SOURCES)
    for index, label in enumerate(gold):
        learner.observe(index, label, "crowd", "ann")
    before = learner.reliability()["crowd"]
    learner.add_items(kind.data(3, seed=1)[0])
    assert learner.reliability()["crowd"] == before
