import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from tests.project.conftest import bench, make, run, time
from tests.server.conftest import own_outbox, serve
from tests.tui.conftest import annotate, plain_environment, pytest_pyfunc_call, saved

__all__ = [
    "annotate",
    "bench",
    "make",
    "own_outbox",
    "plain_environment",
    "pytest_pyfunc_call",
    "run",
    "saved",
    "serve",
    "time",
]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LABELWORTH_CACHE", str(tmp_path / "shared-cache"))


@pytest.fixture
def vision_model(tmp_path):
    """The folder of a DINOv2 model with two narrow layers of random weights."""
    width, folder, rng = 16, tmp_path / "vision", np.random.default_rng(0)
    shapes = {
        "embeddings.cls_token": (1, 1, width),
        "embeddings.position_embeddings": (1, 257, width),
    }
    layers = {"embeddings.patch_embeddings.projection": (width, 3, 2, 2), "layernorm": (width,)}
    for name in ("encoder.layer.0.", "encoder.layer.1."):
        shapes |= {f"{name}layer_scale{n}.lambda1": (width,) for n in (1, 2)}
        layers |= {f"{name}norm{n}": (width,) for n in (1, 2)}
        layers |= {f"{name}mlp.fc1": (32, width), f"{name}mlp.fc2": (width, 32)}
        for part in ("attention.query", "attention.key", "attention.value", "output.dense"):
            layers[f"{name}attention.{part}"] = (width, width)
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    weights = {
        name: (rng.normal(len(shape) == 1 and "bias" not in name, 0.3, shape)).astype(np.float32)
        for name, shape in shapes.items()
    }
    folder.mkdir()
    save_file(weights, folder / "model.safetensors")
    config = {"model_type": "dinov2", "patch_size": 2, "layer_norm_eps": 1e-6}
    config |= {"num_hidden_layers": 2, "num_attention_heads": 2}
    (folder / "config.json").write_text(json.dumps(config))
    preprocessing = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.25, 0.3]}
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessing))
    return folder
