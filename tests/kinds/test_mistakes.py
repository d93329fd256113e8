"""Every kind of label can be rechecked, and its final labels written in every format."""

import csv
import json

import numpy as np
import pytest

from labelworth.formats.registry import FORMATS
from labelworth.project import Project
from tests.kinds.test_project_contract import make
from tests.kinds.test_sources_contract import SOURCES
from tests.kinds.test_unsettled import labels_of


def test_a_wrong_answer_is_listed_until_it_is_rechecked(kind):
    learner, gold = kind.learner(count=60, sources=SOURCES, goal="labels")
    assert learner.mistakes() == []
    for index, label in enumerate(gold):
        learner.observe(index, kind.wrong(label) if index == 7 else label, "crowd")
    found = learner.mistakes(5)
    assert len({each.index for each in found}) == 5
    assert [each.probability for each in found] == sorted(x.probability for x in found)[::-1]
    (planted,) = (each for each in found if each.index == 7)
    assert planted.label == kind.wrong(gold[7]) != planted.suggestion
    for each in found:
        learner.teach(each.index, gold[each.index])
    assert {each.index for each in found}.isdisjoint(x.index for x in learner.mistakes(None))


def test_a_batch_of_rechecks_corrects_and_confirms(kind, tmp_path, run):
    project, path = make(kind, tmp_path, labelled=24, pay="item:0.5"), tmp_path / "b.jsonl"
    right = project.entry(7).label
    project.learner.teach(7, kind.wrong(right))
    assert "i7" in run("mistakes", project.path, "-n", 5)
    run("mistakes", project.path, "-n", 5, "-o", path, "--annotator", "ann")
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    assert all(row["old_label"] != row["suggestion"] for row in rows)
    filled = [row | {"label": right if row["id"] == "i7" else row["old_label"]} for row in rows]
    path.write_text("\n".join(map(json.dumps, filled)))
    run("import", project.path, path)
    assert "5 were there already" in run("import", project.path, path)
    assert (project.entry(7).label, project.log.spent()) == (right, 2)  # A review is unpaid.
    again = run("mistakes", project.path, "-n", 100, "--json")
    assert len(again) <= 19 and {row["id"] for row in rows}.isdisjoint(x["id"] for x in again)


@pytest.mark.parametrize("noisy", [False, True])
def test_rechecks_raise_the_probabilities_if_they_find_errors_and_else_lower_them(kind, noisy):
    def before_and_after(wrong):
        learner, gold = kind.learner(count=120, sources=SOURCES if noisy else None, goal="labels")
        for index, label in enumerate(gold):
            given = kind.wrong(label) if index % 5 == 0 else label
            learner.observe(index, given, "crowd") if noisy else learner.teach(index, given)
        first = learner.mistakes(15)
        for each in first[:10]:
            learner.teach(each.index, each.suggestion if wrong else each.label)
        later = learner.mistakes(5)
        assert {(x.rechecks, x.calibrated) for x in first} == {(0, False)}
        assert {(x.rechecks, x.calibrated) for x in later} == {(10, True)}
        return [np.mean([x.probability for x in found]) for found in (first[10:], later)]

    (before, confirmed), (_, corrected) = before_and_after(False), before_and_after(True)
    assert confirmed < min(before, 0.3) and corrected > 0.6


def test_corrections_that_nobody_asked_for_are_no_rechecks(kind):
    learner, gold = kind.learner(count=40)
    learner.teach_all([kind.wrong(label) if at < 14 else label for at, label in enumerate(gold)])
    learner.teach_all(dict(enumerate(gold[:12])))
    assert learner.mistakes(1)[0].rechecks == 0


def test_a_project_s_rechecks_count_as_a_learner_s_do(kind, tmp_path, run):
    project, path = make(kind, tmp_path, labelled=24, pay="item:0.5"), tmp_path / "b.jsonl"
    project.learner.teach_all({at: kind.wrong(project.entry(at).label) for at in range(0, 24, 4)})
    assert "Not known yet" in run("mistakes", project.path)
    run("mistakes", project.path, "-n", 8, "-o", path, "--annotator", "ann")
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    filled = [
        x | {"label": x["old_label" if at % 2 else "suggestion"]} for at, x in enumerate(rows)
    ]
    path.write_text("\n".join(map(json.dumps, filled)))
    run("import", project.path, path)
    for each in project.learner.mistakes(2):
        project.learner.teach(each.index, each.label)
    learner = Project(project.path).learner
    assert [learner.listed[int(x["id"][1:])] for x in rows] == [x["old_label"] for x in rows]
    assert "Not known yet" not in run("mistakes", project.path)
    assert run("mistakes", project.path, "--json")[0]["rechecks"] == 10


def test_final_labels_reach_every_format_with_their_origins(kind, tmp_path, run):
    project = make(kind, tmp_path, count=8, labelled=5)
    task, finals = project.settings.task_type, project.learner.final_labels()
    named = ["--range", "0:10"] if kind.answer == "number" else ["--labels", ",".join(kind.labels)]
    for name, form in FORMATS.items():
        unsuited = not (form.write and form.suits(task)) or (name, kind.answer) == (
            "spacy",
            "number",
        )
        if unsuited or form.writes_label_source:
            continue
        path = tmp_path / f"{name}{next(iter(form.suffixes), '')}"
        run("export", project.path, "-o", path, "--format", name, "--final")
        beside = path.with_name(f"{path.name}.origins.csv")
        origins = [row["label_source"] for row in csv.DictReader(beside.read_text().splitlines())]
        assert origins == ["file"] * 5 + ["model"] * 3
        if form.read and kind.task != "image":
            options = ["--task", kind.task, "--answer", kind.answer, *named, "--format", name]
            command = ["init", tmp_path / f"from-{name}", path, *options]
            assert "holds a model's labels" in run(*command, status=2)
            beside.unlink()
            run(*command)
            # RIS has no way to say that no label applies.
            held = [x for x in labels_of(command[1]).values() if x != []]
            assert held == [x.label for x in finals if x.label != []], name
