import numpy as np
import pandas as pd
import pytest

import labelworth as lw
from labelworth.errors import InputError
from labelworth.project.integrity import check
from tests.project.samples import label, truth


@pytest.mark.parametrize("task", ["text", "table", "tagging", "spans"])
def test_what_is_taught_is_saved_and_resumed(make, task):
    project = make(task, labelled=2, pay="item:1")
    learner = project.learner
    for query in learner.query(5):
        learner.teach(np.int64(query.index), truth(task, project.entry(query.index).record))
    learner.unteach(0)
    resumed = lw.open(project.path).learner
    assert resumed.labelled == learner.labelled
    assert len(resumed.labelled) == 6
    assert (project.log.spent(), check(project.path)) == (0, [])


def test_a_named_annotator_is_owed_the_piece_rate_once(make):
    project = lw.open(make(pay="item:2").path, annotator="ann")
    project.learner.teach(3, "ham")
    project.learner.teach(3, "spam")
    assert (project.log.spent(), project.entry(3).label) == (2, "spam")


def test_the_learner_follows_others_work_and_may_overrule_it(make, bench):
    project = make()
    learner = project.learner
    (item,) = label(bench(project))
    assert project.learner is learner
    assert learner.labelled == {item.index: truth("text", item)}
    other = "ham" if truth("text", item) == "spam" else "spam"
    learner.teach(item.index, other)
    assert lw.open(project.path).learner.labelled == {item.index: other}


@pytest.mark.parametrize(("index", "wrong"), [(0, "eggs"), (30, "ham"), (-1, "ham"), (0, None)])
def test_a_bad_label_is_not_saved(make, index, wrong):
    project = make()
    with pytest.raises(InputError):
        project.learner.teach(index, wrong)
    assert list(project.log.events()) == []


@pytest.mark.parametrize(
    ("task", "items", "answer"),
    [
        ("text", ["brand new"], "ham"),
        ("tagging", [["the", "end"]], ["DET", "NOUN"]),
        ("table", pd.DataFrame({"colour": ["green"], "x": [np.nan]}), "ham"),
        ("table", [[0.5, "red"]], "ham"),
    ],
)
def test_added_items_are_saved(make, task, items, answer):
    project = make(task, labelled=4)
    (index,) = project.learner.add_items(items)
    project.learner.teach(index, answer)
    resumed = lw.open(project.path).learner
    assert (len(resumed), resumed.labelled[30]) == (31, answer)


def test_considering_an_item_or_experimenting_saves_nothing(make):
    project = make(labelled=4, uses=100)
    project.learner.consider("cash tonight")
    project.scratch_learner().teach(9, "ham")
    assert (len(project), list(project.log.events())) == (30, [])


def test_a_folder_that_is_no_project_is_refused(tmp_path):
    with pytest.raises(InputError, match="labelworth init"):
        lw.open(tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_a_project_shows_its_progress_and_escapes_its_labels(make):
    project = make()
    project.add_label("<b>bold</b>")
    project.learner.teach(0, "ham")
    assert repr(project) == f"<Project {project.path}: text, 1 of {len(project)} items labelled>"
    assert "&lt;b&gt;bold" in project._repr_html_()
    assert "<b>" not in project._repr_html_()
