"""The trained model that a project keeps in its cache."""

import copy

import pytest

import labelworth as lw
from labelworth.models import sampled
from labelworth.models.gp import kernel, posterior
from labelworth.saved import checkpoints
from tests.encoders import tiny
from tests.project.samples import label, truth


@pytest.fixture(autouse=True)
def any_size(monkeypatch):
    monkeypatch.setattr(checkpoints, "MIN_POOL", 1)


def reopened(project, monkeypatch):
    """The predictions of a process that can neither place the pool nor fit a posterior."""
    with monkeypatch.context() as patch:
        patch.delattr(kernel.Kernel, "fit")
        patch.delattr(posterior.LatentPosterior, "__init__")
        learner = lw.open(project.path).learner
        assert learner.query()
        return learner.predict_proba()


def afresh(project):
    for path in (project.path / "cache").glob("model-*"):
        path.unlink()
    return lw.open(project.path).learner.predict_proba()


@pytest.mark.parametrize("form", ["text", "table", "encoded", "find", "sampled"])
def test_reopening_trains_only_on_what_is_new(make, monkeypatch, tmp_path, form):
    settings = {"goal": "find", "wanted": "spam"} if form == "find" else {}
    if form == "encoded":
        settings = {"embeddings": str(tiny.write(tmp_path / "encoder"))}
    monkeypatch.setattr(sampled, "SAMPLE", 100 if form == "sampled" else 1000)
    task = "table" if form == "table" else "text"
    project = make(task, count=150, labelled=60, **settings)
    before = project.learner.predict_proba()
    assert reopened(project, monkeypatch) == pytest.approx(before, abs=1e-6)
    project.learner.unteach(55)
    wrong = "ham" if truth(task, project.entry(70).record) == "spam" else "spam"
    project.learner.teach(70, wrong)
    found = reopened(project, monkeypatch)
    assert found != pytest.approx(before, abs=1e-3)
    assert found == pytest.approx(afresh(project), abs=1e-3)


@pytest.mark.parametrize(
    ("answer", "labels", "given"), [("several", ["a", "b"], [["a"], []]), ("number", [], [1, 2.5])]
)
def test_other_kinds_of_answer_are_kept_too(make, monkeypatch, answer, labels, given):
    project = make(answer=answer, labels=labels)
    for index in range(8):
        project.learner.teach(index, given[index % 2])
    before = project.learner.predict_proba()
    assert reopened(project, monkeypatch) == pytest.approx(before, abs=1e-6)


def test_a_state_that_is_damaged_or_for_other_items_or_labels_is_passed_over(make):
    project = make(count=60, labelled=20)
    before, path = project.learner.predict_proba(), project.path / "cache/model-plain.npz"
    kept = path.read_bytes()
    path.write_bytes(kept[: len(kept) // 2] + bytes(64) + kept[len(kept) // 2 + 64 :])
    assert lw.open(project.path).learner.predict_proba() == pytest.approx(before)
    project.learner.add_items(["cash prize"])
    assert lw.open(project.path).learner.predict_proba().shape == (61, 2)
    project.add_label("other")
    assert lw.open(project.path).learner.predict_proba().shape == (61, 3)


def test_a_copy_of_a_learner_keeps_nothing(make, bench):
    project = make(count=60, labelled=20)
    twin = copy.deepcopy(project.learner)
    twin.update()
    assert not list(project.path.glob("cache/model-*"))
    label(bench(project))
    assert list(project.path.glob("cache/model-*"))


def test_a_noisy_answer_that_was_withdrawn_is_not_kept(make):
    crowd = {"crowd": {"pay": "item:1", "accuracy": 0.8}}
    project = make(count=60, labelled=20, sources=crowd)
    project.learner.observe(30, "spam", "crowd")
    project.learner.teach(30, "ham")
    project.learner.update()
    for index in range(31, 60):
        project.learner.teach(index, truth("text", project.entry(index).record))
    project.learner.update()
    project.learner.unteach(30)
    assert lw.open(project.path).learner.predict_proba() == pytest.approx(afresh(project), abs=1e-5)


def test_a_cache_that_cannot_be_written_costs_only_time(make):
    project = make(count=60, labelled=20)
    (project.path / "cache/model-plain.npz").mkdir(parents=True)
    assert project.learner.predict_proba().shape == (60, 2)
