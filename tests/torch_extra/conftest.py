"""The tests of the `torch` extra, which `make test-torch` runs in one process."""

import os
from dataclasses import replace

import pytest

from labelworth.features.encoders.pytorch import runtime
from labelworth.fine_tuning import training
from tests.project.conftest import run  # noqa: F401
from tests.torch_extra import tiny


@pytest.fixture(scope="session", autouse=True)
def extra():
    if not runtime.is_installed():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the torch extra is not installed")


@pytest.fixture(autouse=True)
def no_hub_kernels(monkeypatch):
    """For the tests' own calls of transformers."""
    monkeypatch.setenv("USE_HUB_KERNELS", "NO")


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    """Random weights have more to learn than pretrained ones, and the tasks are easy."""
    for kind, usual in training.TRAINING_CONFIGS.items():
        fast = replace(usual, min_trained=1, learning_rate=5e-3, last_layer_rate=2e-2, min_steps=40)
        monkeypatch.setitem(training.TRAINING_CONFIGS, kind, fast)


@pytest.fixture(scope="session")
def text_model(extra, tmp_path_factory):
    return tiny.text_model(tmp_path_factory.mktemp("roberta"))


@pytest.fixture(scope="session")
def image_model(extra, tmp_path_factory):
    return tiny.image_model(tmp_path_factory.mktemp("vit"))
