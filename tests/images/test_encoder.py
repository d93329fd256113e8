"""The vision encoder against its equations, and through each route that uses it."""

import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy.special import erf, softmax

import labelworth as lw
from labelworth.cli import demo_images
from labelworth.features.encoders.defaults import IMAGE_MODELS, resolve_spec, split_pin
from labelworth.features.encoders.pretrained import PretrainedEncoder
from labelworth.tasks import make_task
from tests.encoders import tiny
from tests.images.samples import encoded, picture, write_folder

TASK = make_task("image", ["red", "blue"])


def class_token(folder, image):
    """DINOv2 as its paper has it, for an image of 16 by 16 patches."""
    weights = load_file(folder / "model.safetensors")

    def linear(x, name):
        matrix = weights[f"{name}.weight"]
        return x @ matrix.reshape(len(matrix), -1).T + weights[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    pixels = (np.asarray(image) / 255 - [0.4, 0.5, 0.6]) / [0.2, 0.25, 0.3]
    corners = [(row, column) for row in range(0, 32, 2) for column in range(0, 32, 2)]
    patches = np.array(
        [pixels[r : r + 2, c : c + 2].transpose(2, 0, 1).ravel() for r, c in corners]
    )
    x = linear(patches, "embeddings.patch_embeddings.projection")
    x = np.vstack([weights["embeddings.cls_token"][0], x])
    x = x + weights["embeddings.position_embeddings"][0]
    for name in ("encoder.layer.0.", "encoder.layer.1."):
        parts = [f"{name}attention.attention.{part}" for part in ("query", "key", "value")]
        heads = zip(*(np.hsplit(linear(norm(x, f"{name}norm1"), p), 2) for p in parts), strict=True)
        attended = np.hstack([softmax(q @ k.T / 8**0.5, axis=1) @ v for q, k, v in heads])
        change = linear(attended, f"{name}attention.output.dense")
        x = x + weights[f"{name}layer_scale1.lambda1"] * change
        hidden = linear(norm(x, f"{name}norm2"), f"{name}mlp.fc1")
        change = linear(hidden * (1 + erf(hidden / 2**0.5)) / 2, f"{name}mlp.fc2")
        x = x + weights[f"{name}layer_scale2.lambda1"] * change
    return norm(x, "layernorm")[0]


@pytest.mark.parametrize(("quantised", "tolerance"), [(False, 1e-4), (True, 0.15)])
def test_the_network_follows_the_equations(vision_model, quantised, tolerance):
    spec = replace(resolve_spec(str(vision_model), None, TASK), quantised=quantised)
    images = [picture(colour, size=(32, 32)) for colour in ("red", "blue")]
    expected = [class_token(vision_model, image) for image in images]
    found = PretrainedEncoder(spec).encode(TASK.check(images))
    np.testing.assert_allclose(found, expected, atol=tolerance)


def test_paths_bytes_and_pillow_images_are_the_same_items(vision_model, tmp_path):
    paths, gold = write_folder("photos", 12)
    learner = lw.Learner(paths, "image", ["red", "blue"], embeddings=vision_model)
    for query in learner.query(4):
        learner.teach(query.index, gold[query.index])
    assert learner.predict() == gold
    new = picture("blue", 99, size=(20, 900))
    new.save("new.png")
    found = learner.predict_proba([new, encoded(new), "new.png", Path("new.png")])
    assert found[0, 1] > 0.5 and np.allclose(found, found[0], atol=1e-5)
    learner.save_model("m")
    assert lw.load_model("m").predict([new, paths[0]]) == ["blue", "red"]


def test_a_function_is_given_images_that_it_can_open():
    paths, gold = write_folder("photos", 3)

    def colours(images):
        return [np.asarray(image.open(8)).mean(axis=(0, 1)) for image in images]

    learner = lw.Learner(paths, "image", ["red", "blue"], embeddings=colours)
    learner.teach_all({0: gold[0], 1: gold[1]})
    assert learner.predict() == gold


def test_a_model_for_the_other_kind_of_item_is_refused(vision_model, tmp_path):
    with pytest.raises(lw.InputError, match="cannot encode text"):
        lw.Learner(["a", "b"], "text", ["x", "y"], embeddings=vision_model)
    with pytest.raises(lw.InputError, match="cannot encode images"):
        lw.Learner([picture()], "image", ["x", "y"], embeddings=tiny.write(tmp_path / "bert"))


def decisions(path):
    rows = map(json.loads, Path(path).read_text().splitlines())
    return {int(Path(row["file_name"]).stem): row["decision"] for row in rows}


def test_the_commands_go_on_without_a_file_and_encode_it_once_it_is_back(vision_model, run):
    paths, _ = write_folder("photos", 12)
    write_folder("new", 2, by_class=False, start=100)
    run("init", "p", "photos", "--embeddings", vision_model)
    paths[0].rename("away.png")
    assert "red/0.png" in run("encode", "p", status=2)
    run("predict", "p", "new", "-o", "own.jsonl")
    Path("away.png").rename(paths[0])
    run("encode", "p")
    run("save-model", "p", "-o", "m")
    run("predict", "m", "new", "-o", "saved.jsonl")
    expected = {100: "red", 101: "blue", 102: "red", 103: "blue"}
    assert decisions("own.jsonl") == decisions("saved.jsonl") == expected


def test_a_simulation_learns_from_a_folder(vision_model, run):
    write_folder("photos", 15)
    options = [
        "--budget",
        6,
        "--rounds",
        2,
        "--seeds",
        2,
        "--jobs",
        1,
        "--embeddings",
        vision_model,
    ]
    found = run("simulate", "photos", "--task", "image", *options, "--json")
    curve = found["comparisons"][0]["outcomes"][0]["curve"]
    assert curve[0]["estimate"] < curve[-1]["estimate"] == 1


def test_a_cluster_is_sent_the_pixels_and_gives_the_same(vision_model, run, cluster, start_workers):
    write_folder("photos", 12)
    write_folder("new", 2, by_class=False, start=100)
    run("init", "p", "photos", "--embeddings", vision_model)
    shutil.copytree("p", "here")
    start_workers(1)
    run("predict", "p", "new", "-o", "far.csv", "--cluster", cluster.scheduler_address)
    run("predict", "here", "new", "-o", "near.csv")
    assert Path("far.csv").read_text() == Path("near.csv").read_text()
    [image] = TASK.check(["new/100.png"])
    sent = image.detached()
    shutil.rmtree("new")
    assert sent.open().tobytes() == picture("red", 100).tobytes()


def test_the_default_model_tells_the_demo_s_drawings_apart(hub_model, monkeypatch):
    monkeypatch.delenv("LABELWORTH_EMBEDDINGS")
    hub_model(split_pin(IMAGE_MODELS["image"])[0])
    gold, rng = demo_images.LABELS * 5, random.Random(1)
    learner = lw.Learner([demo_images.draw(name, rng) for name in gold], "image", gold[:5])
    learner.teach_all(dict(enumerate(gold[:5])))
    assert np.mean(np.array(learner.predict()) == gold) >= 0.9
