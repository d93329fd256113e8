import time

import numpy as np
import pytest

import labelworth as lw
from labelworth.fine_tuning import training
from labelworth.models.gp import hyperparameters
from labelworth.project import tuned_encoder
from labelworth.project.io.batches import BatchAssigner
from labelworth.project.tuning_job import tune_if_due
from labelworth.workbench.ranker import Ranker
from tests.torch_extra import tiny
from tests.torch_extra.test_fine_tuning import NAMES, taught


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LABELWORTH_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def project(text_model, tmp_path, run):
    """It has reached the first milestone."""
    texts, gold = tiny.reviews(260)
    rows = [f"{text},{gold[at] * (at < 200)}" for at, text in enumerate(texts)]
    (tmp_path / "in.csv").write_text("\n".join(["text,label", *rows]))
    run("init", tmp_path / "p", tmp_path / "in.csv", "--task", "text", "--embeddings", text_model)
    settings = tmp_path / "p" / "project.toml"
    settings.write_text("tune_encoder = true\n" + settings.read_text())
    return tmp_path / "p"


def is_tuned(learner):
    return len(learner.model.kernel.restricted(np.arange(100)).blocks) == 3


def test_no_vector_knows_its_own_label_or_that_of_a_copy(text_model, monkeypatch):
    """Each text has letters of its own, so a network can memorise its random label."""
    monkeypatch.setattr(training.TrainingConfig, "steps", lambda *_: 150)
    rng = np.random.default_rng(0)
    texts = [
        " ".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz0123456789"), 6)) for _ in range(100)
    ]
    gold, copies = rng.choice(NAMES, 100), [text + " " for text in texts]
    encoder = lw.tune_encoder(taught(texts + copies, dict(enumerate(gold.tolist()))), text_model)

    def accuracy(items):
        from sklearn.linear_model import RidgeClassifier
        from sklearn.model_selection import cross_val_score

        return cross_val_score(RidgeClassifier(100), encoder.second.encode(items), gold).mean()

    assert max(accuracy(texts), accuracy(copies)) < 0.68
    tuning = encoder.second.tuning
    tuning.folds.update({key: 1 - fold for key, fold in tuning.folds.items()})
    encoder = tuning.applied_to(encoder, taught(texts, {}).task, None)
    assert accuracy(texts) > 0.85


@pytest.mark.parametrize("task", ["text", "spans", "image"])
def test_a_saved_model_holds_the_tuned_weights(
    text_model, image_model, tmp_path, monkeypatch, task
):
    # N-grams solve these texts, so the labels would give the tuned vectors no weight.
    always = hyperparameters.Axis((0.5,), 0.5), *hyperparameters.SECOND_ENCODER_BLOCK[1:]
    monkeypatch.setattr(hyperparameters, "SECOND_ENCODER_BLOCK", always)
    make, labels, base = {
        "text": (tiny.reviews, NAMES, text_model),
        "spans": (tiny.sentences, ["PER"], text_model),
        "image": (tiny.pictures, ["red", "blue"], image_model),
    }[task]
    (items, gold), (new, truth) = make(100), make(6, seed=1)
    encoder = lw.tune_encoder(taught(items, gold, task, labels), base)
    learner = lw.Learner(items, task, labels, embeddings=encoder)
    learner.teach_all(gold)
    learner.save_model(tmp_path / "m.lw")
    model = lw.load_model(tmp_path / "m.lw")
    assert model.predict(new) == truth
    found, expected = (np.vstack(each.predict_proba(new)) for each in (model, learner))
    np.testing.assert_allclose(found, expected, atol=0.05)
    stored = np.load(tmp_path / "m.lw")["labelworth"].tobytes()
    assert b'["folds", {"pairs": []}]' in stored


def test_batches_use_what_encode_has_tuned_and_it_resumes(project, run, monkeypatch, capsys):
    with (
        lw.open(project) as opened,
        pytest.warns(UserWarning, match="due to be tuned: run `labelworth encode"),
    ):
        BatchAssigner(opened.config).best_items(2, None, None)
    step = training.Trainer._step

    def killed(self, number, batch):
        if list(project.rglob("network-0.safetensors")):
            raise SystemError
        step(self, number, batch)

    lines = []
    with lw.open(project) as opened:
        with monkeypatch.context() as patch, pytest.raises(SystemError):
            patch.setattr(training.Trainer, "_step", killed)
            tune_if_due(opened.config, lines.append)
        audit = opened.audit()
        with monkeypatch.context() as patch:
            patch.setattr(tuned_encoder.BackgroundTuning, "follow", lambda *_: None)
            audit.record(audit.draw(1)[0], "good")
        assert not is_tuned(opened.scratch_learner())
        assert tune_if_due(opened.config, lines.append)
        assert sum(line.startswith("Resuming after step 40") for line in lines) == 1
        assert is_tuned(opened.scratch_learner())
    assert "No tuning is due" in run("encode", project)
    assert len(list((project / "cache" / "tuned").glob("encoder-*.npz"))) == 1
    run("next", project, "-n", "2")
    assert "due" not in capsys.readouterr().err


def test_the_annotator_goes_on_while_it_is_tuned_and_the_library_takes_it_up(project):
    with lw.open(project) as opened:
        ranker = Ranker(opened, print, waits=False)
        assert ranker.rank(["ann"], 2)[0].ranked
        assert ranker._tuning.activity and not is_tuned(opened.learner)
        assert ranker._tuning._child.wait(300) == 0
        assert is_tuned(opened.learner)
        deadline = time.monotonic() + 60
        while (queue := ranker.rank(["ann"], 2)[0]).activity and time.monotonic() < deadline:
            pass
        assert queue.ranked and not queue.notice and is_tuned(ranker._learner())


def test_a_simulation_scores_a_fine_tuned_model(text_model):
    options = {"strategies": ["evsi", "random"], "rounds": 1, "seeds": 1, "fine_tune": text_model}
    result = lw.simulate(*tiny.reviews(90), "text", budget=40, **options)
    outcomes = {each.strategy: each for each in result.comparisons[0].outcomes}
    assert outcomes["evsi"].fine_tuned.estimate == 1
    assert outcomes["evsi"].fine_tuned_versus_random.estimate == 0
    assert "A transformer fine-tuned on the labels" in str(result)
    with pytest.raises(lw.InputError, match="a run buys about 20; raise the budget"):
        lw.simulate(*tiny.reviews(90), "text", budget=20, **options)
