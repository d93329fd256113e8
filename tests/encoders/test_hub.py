"""Fetching, caching and choosing, against a hub of our own and against real models."""

import copy
import pickle
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

import labelworth as lw
from labelworth import progress
from labelworth.features.encoders import defaults, files
from labelworth.features.encoders.pretrained import PretrainedEncoder
from labelworth.tasks import make_task
from tests.encoders import tiny

TEXT = make_task("text", ["a", "b"])
TEXTS, KINDS = tiny.texts(60)


def learner(embeddings="auto"):
    return lw.Learner(TEXTS, "text", ["abc", "xyz"], embeddings=embeddings)


def test_a_model_is_fetched_once_and_then_needs_no_network(hub):
    first = learner().predict_proba()
    assert [name for _, name in hub.fetched].count("model.safetensors") == 1
    hub.down = True
    assert np.array_equal(learner().predict_proba(), first)
    assert not np.allclose(learner("none").predict_proba(), first)


def test_without_a_network_auto_says_so_and_a_name_fails(hub):
    hub.down = True
    with pytest.warns(UserWarning, match="could not be fetched.*built-in features"):
        assert learner().query() == learner(None).query()
    with pytest.raises(files.UnreachableError, match="own/tiny could not be fetched"):
        learner("own/tiny")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("own/absent", "neither a folder.*check the name"),
        ("own/gated", "accept its terms.*HF_TOKEN"),
        ("../no such folder", "neither a folder"),
    ],
)
def test_a_model_that_is_not_on_offer_is_explained(hub, name, message):
    with pytest.raises(lw.InputError, match=message):
        learner(name)


def test_a_download_that_is_cut_short_is_reported_and_can_be_repeated(hub):
    hub.cuts = True
    with pytest.raises(files.UnreachableError, match="could not be fetched"):
        learner("own/tiny")
    hub.cuts = False
    assert learner("own/tiny").query()


def test_the_cache_saves_the_work_and_its_damage_costs_only_time(model, tmp_path, monkeypatch):
    encoder = PretrainedEncoder(defaults.resolve_spec(str(model), None, TEXT), tmp_path / "cache")
    vectors = encoder.encode(TEXTS)
    with monkeypatch.context() as patch:
        patch.setattr(PretrainedEncoder, "compute", None)
        assert np.array_equal(encoder.encode(TEXTS[::-1]), vectors[::-1])
    with closing(sqlite3.connect(encoder.cache.path)) as cache, cache:
        cache.execute("UPDATE vectors SET vector = zeroblob(length(vector)) WHERE rowid = 3")
    with pytest.warns(UserWarning, match="is damaged"):
        assert np.array_equal(encoder.encode(TEXTS), vectors)
    encoder.cache.path.write_bytes(b"not a database" * 99)
    with pytest.warns(UserWarning, match="is damaged"):
        assert np.array_equal(encoder.encode(TEXTS), vectors)
    assert encoder.holds(TEXTS)
    blocked = PretrainedEncoder(encoder.spec, model / "config.json" / "cache")
    assert np.array_equal(blocked.encode(TEXTS), vectors)


def test_long_work_counts_its_progress(model, monkeypatch):
    steps, make = [], progress.Step
    monkeypatch.setattr(progress, "Step", lambda *given: steps.append(make(*given)) or steps[-1])
    learner(model)
    assert any(step.description == "Encoding" and step.done == step.total > 1 for step in steps)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("Where is the card that I ordered?", 0),
        ("Wo ist die Karte, die ich bestellt habe? Was soll ich tun?", 1),
        ("Het is in de stad of op het land, en dat was zo", 1),
        ("我的卡在哪里", 1),
        ("איפה הכרטיס שלי", 1),
        ("ⲁⲛⲟⲕ ⲡⲉ ⲡⲟⲩⲟⲉⲓⲛ ⲙⲡⲕⲟⲥⲙⲟⲥ", None),
        ("12 34 ====", None),
    ],
)
def test_auto_follows_the_task_and_the_language(text, place):
    for task, items in ((TEXT, [text]), (make_task("spans", ["PER"]), [text.split()])):
        expected = None if place is None else defaults.DEFAULT_MODELS[task.item_type.holds][place]
        assert defaults.default_model(task, items) == expected
    assert defaults.default_model(make_task("table", [0, 1]), [[1.0]]) is None


def test_an_export_gives_the_same_vectors_assembled_or_as_it_is(hub_model, tmp_path):
    name = hub_model("Xenova/all-MiniLM-L6-v2")
    folder = shutil.copytree(files.locate(name, None), tmp_path / "unknown-family")
    (folder / "config.json").write_text('{"model_type": "other"}')
    spec = defaults.resolve_spec(name, None, TEXT)
    texts = ["The weather is lovely today.", "It's so sunny outside!"]
    quick, whole, exported = (
        PretrainedEncoder(each).encode(texts)
        for each in (
            spec,
            replace(spec, quantised=False),
            defaults.resolve_spec(str(folder), None, TEXT),
        )
    )
    assert whole == pytest.approx(exported, abs=1e-4)
    assert np.corrcoef(quick.ravel(), whole.ravel())[0, 1] > 0.99


def test_auto_knows_what_labels_mean_before_any_is_given(hub_model):
    hub_model(defaults.DEFAULT_MODELS["text"][0])
    texts = ["my puppy keeps barking", "shares fell on the stock market", ""]
    named = lw.Learner(texts, "text", ["pets", "money"], embeddings="auto")
    meant = {0: "animals at home", 1: "finance"}
    described = lw.Learner(texts, "text", [0, 1], embeddings="auto", descriptions=meant)
    new = ["investors lost fortunes", "a dog howls", "kittens \ud800" * 200]
    assert described.predict(new) == [1, 0, 0]
    for twin in (named, pickle.loads(pickle.dumps(named)), copy.deepcopy(named)):
        assert twin.predict(new) == ["money", "pets", "pets"]
