"""What fine-tuning does before it needs PyTorch. The rest is tested in tests/torch_extra."""

import numpy as np
import pytest

import labelworth as lw
from labelworth.cli import main
from labelworth.features.encoders.pytorch import runtime
from labelworth.fine_tuning.comparison import paired_difference
from labelworth.fine_tuning.encoder import TuningPlan
from labelworth.fine_tuning.examples import split_labels
from labelworth.project.settings.model import Settings
from labelworth.project.tuned_encoder import BackgroundTuning
from tests.torch_extra.tiny import reviews, sentences

NAMES = ["good", "bad"]


def test_audit_items_and_their_copies_are_never_trained_on(tmp_path):
    texts, gold = reviews(90)
    (tmp_path / "in.csv").write_text("\n".join(["text", *texts, *texts]))
    words = ["init", tmp_path / "p", tmp_path / "in.csv", "--task", "text", "--labels", "good,bad"]
    assert main([*map(str, words), "--keep-duplicates"]) == 0
    with lw.open(tmp_path / "p") as project:
        audit = project.audit()
        for index in (drawn := audit.draw(30)):
            audit.record(index, gold[index % 90])
        project.learner.teach_all(gold * 2)
        split = split_labels(project.learner)
        assert len(project.learner.labelled) == 180
    audited = {texts[index % 90] for index in drawn}
    assert audited.isdisjoint(split.training.items)
    assert len(audited.intersection(split.held_out.items)) > 20  # Near copies count once.
    assert set(split.held_out.items).isdisjoint(split.training.items)
    assert audited.isdisjoint(texts[index % 90] for index in split.built_in.labelled)


def test_noisy_answers_weigh_by_their_reliability_and_exact_labels_judge():
    texts, gold = reviews(90)
    pay = lw.PerItem(1)
    sources = {"sure": lw.Source(pay, accuracy=0.95), "unsure": lw.Source(pay, accuracy=0.65)}
    learner = lw.Learner(texts, "text", NAMES, sources=sources)
    learner.teach_all(dict(enumerate(gold[:30])))
    for at in range(30, 90):
        learner.observe(at, gold[at], "sure" if at < 60 else "unsure")
    split = split_labels(learner)
    assert split.exact and split.held_out_indices.max() < 30
    kinds = np.array([texts.index(text) // 30 for text in split.training.items])
    exact, sure, unsure = (split.training.weights[kinds == kind].mean() for kind in range(3))
    assert exact == 1 > sure > unsure > 0


@pytest.mark.parametrize("kind", ["spans", "several", "number"])
def test_noisy_answers_of_every_kind_become_examples(kind):
    texts, names = reviews(40)
    items, gold, task, labels, answer = {
        "spans": (*sentences(40), "spans", ["PER"], "one"),
        "several": (texts, [[name] for name in names], "text", NAMES, "several"),
        "number": (texts, [1.0 * len(text) for text in texts], "text", None, "number"),
    }[kind]
    sources = {"llm": lw.Source(lw.PerItem(1), accuracy=0.9)}
    learner = lw.Learner(items, task, labels, answer=answer, sources=sources)
    for at, label in enumerate(gold):
        learner.observe(at, label, "llm")
    found = split_labels(learner).training
    assert ((found.weights > 0) & (found.weights <= 1)).all()
    first = found.labels[: found.offsets[1]]
    expected = learner.task.encode(gold[items.index(found.items[0])], len(first))
    np.testing.assert_allclose(first, expected)


def test_too_few_labels_and_classes_with_one_example():
    texts, gold = reviews(40)
    learner = lw.Learner(texts, "text", [*NAMES, "odd"])
    learner.teach_all(dict(enumerate(gold[:29])))
    with pytest.raises(lw.InputError, match="at least 30 labelled items, and there are 29"):
        split_labels(learner)
    learner.teach_all(["odd", *gold[1:]])
    with pytest.warns(UserWarning, match="fewer than two examples of 'odd'"):
        assert texts[0] in split_labels(learner).training.items
    learner.teach_all(["bad"] + ["good"] * 39)
    with pytest.raises(lw.InputError, match="fewer than two examples of 'bad', 'odd'"):
        split_labels(learner)


def test_an_existing_folder_a_table_and_a_missing_extra_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "is_installed", lambda: False)
    learner = lw.Learner(["a", "b"], "text", NAMES)
    with pytest.raises(lw.InputError, match="exists already"):
        lw.fine_tune(learner, tmp_path)
    with pytest.raises(lw.InputError, match="for a table"):
        lw.fine_tune(lw.Learner([[0], [1]], "table", NAMES), tmp_path / "m")
    with pytest.raises(lw.InputError, match=r"pip install 'labelworth\[torch\]'"):
        lw.fine_tune(learner, tmp_path / "m")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"task": "table"}, "is for texts, images"),
        ({"goal": "find", "wanted": "good"}, "goals model and labels, not find"),
        ({"embeddings": "none"}, "needs a pretrained encoder"),
        ({"model": "parzen"}, "needs the default model"),
    ],
)
def test_tune_encoder_is_refused_where_it_would_do_nothing(settings, reason):
    usual = {"task": "text", "labels": NAMES, "embeddings": "auto", "tune_encoder": True}
    assert Settings(**usual).tune_encoder
    with pytest.raises(ValueError, match=reason):
        Settings(**usual | settings)


def test_without_the_extra_labelling_goes_on_untuned(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "is_installed", lambda: False)
    learner = lw.Learner(["a", "b"], "text", NAMES)
    settings = Settings(task="text", labels=NAMES, embeddings="auto", tune_encoder=True)
    tuning = BackgroundTuning(tmp_path)
    tuning.follow(learner, settings)
    assert "pip install 'labelworth[torch]'" in tuning.failure and not tuning.activity


def test_audit_items_never_tune_the_encoder():
    texts, gold = reviews(90)
    learner = lw.Learner(texts * 2, "text", NAMES, goal="labels")
    for _ in range(10):
        learner.teach(index := learner.draws.next(()), gold[index % 90])
    learner.teach_all(gold * 2)
    plan = TuningPlan.of(learner)
    assert {at % 90 for at in learner.draws.drawn()}.isdisjoint(plan.indices % 90)
    assert (plan.folds[:90] == plan.folds[90:]).all() and set(plan.folds) == {-1, 0, 1}


def test_the_interval_is_paired():
    right = np.column_stack([np.arange(400) < 200, np.ones(400)])
    better = np.column_stack([np.arange(400) < 216, np.ones(400)])
    difference, error = paired_difference(better, right, (0, 1), seed=0)
    assert difference.estimate == pytest.approx(0.04)
    assert error == pytest.approx((0.04 * 0.96 / 400) ** 0.5, rel=0.1)
    assert 0.01 < difference.low < 0.04 < difference.high < 0.07
    agreed, _ = paired_difference(right[:12], right[:12], (0, 1), seed=0)
    assert agreed.low < -0.1 and agreed.high > 0.1
