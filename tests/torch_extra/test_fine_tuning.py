import csv
import json
import os
import shutil

import numpy as np
import pytest

import labelworth as lw
from labelworth.features.encoders.pytorch import runtime
from labelworth.fine_tuning import training
from labelworth.models.tuned.frozen import FrozenLayers
from labelworth.models.tuned.inputs import TextInputs
from labelworth.models.tuned.network import TunedNetwork
from tests.torch_extra import tiny

NAMES = ["good", "bad"]


def taught(items, gold, task="text", labels=NAMES, **options):
    learner = lw.Learner(items, task, labels, embeddings="none", **options)
    learner.teach_all(gold)
    return learner


def pipeline(task, folder, **options):
    import transformers

    return transformers.pipeline(task, str(folder), **options)


def scores(found, names):
    return [[{x["label"]: x["score"] for x in each}[name] for name in names] for each in found]


def test_the_command_writes_a_folder_that_predict_and_transformers_load(text_model, tmp_path, run):
    texts, gold = tiny.reviews(80)
    rows = [f"{text},{label}" for text, label in zip(texts, gold, strict=True)]
    (tmp_path / "in.csv").write_text("\n".join(["text,label", *rows]))
    project, folder = tmp_path / "p", tmp_path / "tuned"
    run("init", project, tmp_path / "in.csv", "--task", "text")
    with lw.open(project) as opened:
        before = opened.log.version()
    said = run("fine-tune", project, "-o", folder, "--model", text_model)
    assert "Accuracy on 12 held-out labelled items: tuned 100.0%" in said
    assert "Deploy the " in said
    with lw.open(project) as opened:
        assert opened.log.version() == before
    assert not list(tmp_path.glob("*checkpoint"))

    new, truth = tiny.reviews(10, seed=1)
    (tmp_path / "new.csv").write_text("\n".join(["text", *new]))
    run("predict", folder, tmp_path / "new.csv", "-o", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert [row["decision"] for row in csv.DictReader(file)] == truth
    model, odd = lw.load_model(folder), [*new, "", "good </s> bad", "jam " * 99]
    found = pipeline("text-classification", folder, truncation=True, top_k=None)(odd)
    np.testing.assert_allclose(scores(found, model.labels), model.predict_proba(odd), atol=1e-4)

    stored = b"".join(path.read_bytes() for path in folder.iterdir())
    assert not any(text.encode() in stored for text in texts)
    assert str(tmp_path.parent).encode() not in stored
    assert 'pipeline_tag: "text-classification"' in (folder / "README.md").read_text("utf-8")
    overwriting = ["-o", folder / "config.json", "--format", "jsonl"]
    run("predict", folder, tmp_path / "new.csv", *overwriting, status=2)


def test_the_folder_loads_and_finds_drift_without_the_learners_encoder(text_model, tmp_path):
    texts, gold = tiny.reviews(150)
    learner = lw.Learner(texts, "text", NAMES, embeddings=text_model)
    learner.teach_all(dict(enumerate(gold[:40])))
    lw.fine_tune(learner, tmp_path / "m", model=text_model)
    model = lw.load_model(tmp_path / "m")
    assert model.predict(texts[-2:]) == gold[-2:]
    assert model.drift([f"quiz my {count} vexed wolves" for count in range(40)])


def test_the_utility_decides_and_judges(text_model, tmp_path):
    utility = lw.Utility([[1, -1, 2], [-1, 1, 2]], NAMES, [*NAMES, "ask"])
    learner, test = taught(*tiny.reviews(60), utility=utility), tiny.reviews(70)
    report = lw.fine_tune(learner, tmp_path / "m", model=text_model, test=test)
    assert (report.metric, report.tested_by, report.tested_on) == ("utility", "test", 10)
    assert (report.tuned, report.built_in, report.deploy) == (2, 2, "built-in")
    assert lw.load_model(tmp_path / "m").predict(["good jam"]) == ["ask"]


def test_probabilities_are_calibrated_when_the_labels_cannot_be_learned(
    text_model, tmp_path, monkeypatch
):
    texts, gold = tiny.reviews(200)
    learner = taught(texts, np.random.default_rng(0).permutation(gold).tolist())
    train = training.Trainer.train

    def overconfident(self, *arguments):
        train(self, *arguments)
        self._network.rescale(30)

    monkeypatch.setattr(training.Trainer, "train", overconfident)
    lw.fine_tune(learner, tmp_path / "m", model=text_model)
    found = lw.load_model(tmp_path / "m").predict_proba(tiny.reviews(50, seed=1)[0])
    assert found.max(axis=1).mean() < 0.7


def test_several_labels(text_model, tmp_path):
    texts, gold = tiny.reviews(60)
    texts = [text + " odd odd odd" * (at % 4 < 2) for at, text in enumerate(texts)]
    gold = [[name for name in ("good", "odd") if name in text] for text in texts]
    learner = taught(texts, gold, labels=["good", "odd"], answer="several")
    assert lw.fine_tune(learner, tmp_path / "m", model=text_model).metric == "f1"
    model = lw.load_model(tmp_path / "m")
    assert model.predict(texts[:4]) == gold[:4]
    found = pipeline("text-classification", tmp_path / "m", top_k=None)(texts[:4])
    expected = model.predict_proba(texts[:4])
    np.testing.assert_allclose(scores(found, model.labels), expected, atol=1e-4)


def test_numbers_come_back_on_their_own_scale(text_model, tmp_path):
    texts, gold = tiny.reviews(60)
    numbers = [900.0 if label == "good" else 700.0 for label in gold]
    learner = taught(texts, numbers, labels=None, answer="number")
    report = lw.fine_tune(learner, tmp_path / "m", model=text_model)
    assert report.metric == "r2" and report.tuned > 0.8
    model = lw.load_model(tmp_path / "m")
    np.testing.assert_allclose(model.predict(texts[:2]), [900, 700], atol=50)
    assert 0 < np.diff(model.predict_interval(texts[:1])).item() < 200
    [found] = pipeline("text-classification", tmp_path / "m")(texts[:1])
    assert found["score"] == pytest.approx(model.predict(texts[:1])[0], abs=0.01)


def test_spans_with_blank_words_and_sentences_longer_than_the_model(text_model, tmp_path):
    items, gold = tiny.sentences(60, length=26)
    gold[0][-1] = None
    report = lw.fine_tune(taught(items, gold, "spans", ["PER"]), tmp_path / "m", model=text_model)
    assert (report.metric, report.tuned) == ("f1", 1)
    model, (long, tags) = lw.load_model(tmp_path / "m"), tiny.sentences(3, seed=1, length=90)
    assert model.predict(long) == tags
    found = pipeline("token-classification", tmp_path / "m", ignore_labels=[])("Ann Lee jam")
    expected = model.predict_proba(["Ann Lee jam"])[0].max(axis=1)
    np.testing.assert_allclose([word["score"] for word in found], expected, atol=1e-4)
    assert [word["start"] for word in found] == [0, 4, 8]


def test_images(image_model, tmp_path):
    learner = taught(*tiny.pictures(40), "image", ["red", "blue"])
    lw.fine_tune(learner, tmp_path / "m", model=image_model)
    model, (new, truth) = lw.load_model(tmp_path / "m"), tiny.pictures(4, seed=1)
    assert model.predict(new) == truth
    found = pipeline("image-classification", tmp_path / "m")(new)
    np.testing.assert_allclose(scores(found, model.labels), model.predict_proba(new), atol=1e-4)


def test_noisy_answers_alone_can_teach_it(text_model, tmp_path):
    texts, gold = tiny.reviews(80)
    sources = {"llm": lw.Source(lw.PerItem(0.01), accuracy=0.9)}
    learner = lw.Learner(texts, "text", NAMES, sources=sources)
    for at, label in enumerate(gold):
        learner.observe(at, label, "llm")
    report = lw.fine_tune(learner, tmp_path / "m", model=text_model)
    assert report.tested_by == "noisy" and "not with the truth" in str(report)
    new, truth = tiny.reviews(10, seed=1)
    model = lw.load_model(tmp_path / "m")
    assert model.predict(new) == truth
    # It may have learned half of the source's errors, and no exact label says otherwise.
    assert 0.8 < model.predict_proba(texts).max() < 0.96


@pytest.mark.parametrize("relabelled", [False, True])
def test_a_resumed_run_equals_an_unbroken_one(text_model, tmp_path, monkeypatch, relabelled):
    learner, lines = taught(*tiny.reviews(40)), []

    def interrupt(line):
        if line.startswith("Step 5 of 40; about"):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "CHECKPOINT_SECONDS", 0)
        lw.fine_tune(learner, tmp_path / "a", model=text_model, progress=interrupt)
    assert not (tmp_path / "a").exists()
    if relabelled:
        learner.teach_all(tiny.reviews(40)[1][::-1])
    lw.fine_tune(learner, tmp_path / "a", model=text_model, progress=lines.append)
    assert ("starts again" if relabelled else "Resuming after step 5 of 40") in lines[1]
    lw.fine_tune(learner, tmp_path / "b", model=text_model)
    first, second = ((tmp_path / name / "model.safetensors").read_bytes() for name in "ab")
    assert first == second


def test_cached_states_of_frozen_layers_give_the_models_own_outputs(text_model, monkeypatch):
    monkeypatch.setattr(runtime, "has_bfloat16", lambda _: False)
    task = lw.Learner(["a"], "text", NAMES).task
    network = TunedNetwork(text_model, task, runtime.choose_device("cpu"), new_head=True)
    texts = ["good", "bad apple jam ink fern", "odd harp"]
    expected, windows = network.outputs(texts), network.inputs.windows(texts)
    frozen = FrozenLayers(network.model, network.inputs, 0.5, min_trained=1)
    frozen.start_training(windows)
    network.model.eval().base_model.encoder.layer[0].output.dense.weight.data *= 9
    np.testing.assert_allclose(frozen.outputs(windows).detach(), expected, atol=1e-5)
    assert not np.allclose(network.outputs(texts), expected, atol=1e-3)


def test_running_out_of_memory_is_explained(text_model, tmp_path, monkeypatch):
    import torch

    monkeypatch.setattr(TextInputs, "outputs", lambda *_: torch.empty(2**58))
    with pytest.raises(lw.ModelError, match="ran out of memory on the device cpu"):
        lw.fine_tune(taught(*tiny.reviews(40)), tmp_path / "m", model=text_model, device="cpu")
    assert not list(tmp_path.iterdir())


def test_no_kernels_are_taken_from_the_hub(text_model, monkeypatch):
    monkeypatch.delenv("USE_HUB_KERNELS")
    model, _ = runtime.load_model(text_model, "AutoModel")
    assert not model.use_kernels and os.environ["USE_HUB_KERNELS"] == "NO"


def test_a_wrong_device_or_kind_of_model_is_refused(image_model, tmp_path):
    learner = taught(*tiny.reviews(40))
    with pytest.raises(lw.InputError, match="the device 'gpu' cannot be used"):
        lw.fine_tune(learner, tmp_path / "m", model=image_model, device="gpu")
    with pytest.raises(lw.InputError, match=r"has no tokenizer\.json"):
        lw.fine_tune(learner, tmp_path / "m", model=image_model)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}, "never run"),
        ({"transformers_weights": "adapter_model.bin"}, "pickle or remote code"),
        ({"attn_implementation": "flash_attention_2"}, "pickle or remote code"),
        ({"num_hidden_layers": 3}, "do not match its config"),
    ],
)
def test_only_whole_safetensors_and_built_in_code_are_loaded(text_model, tmp_path, change, message):
    base = shutil.copytree(text_model, tmp_path / "base")
    config = json.loads((base / "config.json").read_text())
    (base / "config.json").write_text(json.dumps(config | change))
    (base / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(lw.LabelworthError, match=message):
        lw.fine_tune(taught(*tiny.reviews(40)), tmp_path / "m", model=base)
    assert not (tmp_path / "ran").exists()


def test_many_classes_get_more_steps_unless_the_labels_are_very_few():
    steps = training.TrainingConfig().steps
    assert steps(400, 77) > 3 * steps(400, 3)
    assert steps(32, 77) == steps(32, 3)


@pytest.mark.parametrize(("sure", "advised"), [(0.5, "tuned"), (0.99, "built-in")])
def test_a_lead_on_hard_items_alone_does_not_win_the_advice(
    text_model, tmp_path, monkeypatch, sure, advised
):
    """The network is right on all held-out items and unsure of the rest; the other, the reverse."""
    texts, gold = tiny.reviews(300)
    learner = taught(texts, dict(enumerate(gold[:200])))

    def built_in(_, at):
        return np.array([[0.5, 0.5] if at < 200 else [sure, 1 - sure]])

    monkeypatch.setattr(lw.Learner, "probabilities", built_in)
    monkeypatch.setattr(
        "labelworth.fine_tuning.run._predict", lambda _, items: np.tile([0.7, 0.3], (len(items), 1))
    )
    report = lw.fine_tune(learner, tmp_path / "m", model=text_model)
    assert report.difference.low > 0 and report.deploy == advised
    assert ("harder for it than the pool" in str(report)) == (advised == "built-in")
