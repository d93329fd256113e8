"""The second encoder runs on the pool only where the labels give it weight."""

import csv
from zlib import crc32

import numpy as np
import pytest

import labelworth as lw
from labelworth.cli import main
from labelworth.errors import ModelError
from labelworth.features.encoders import Encoder, EncoderSpec, defaults
from labelworth.models.gp import hyperparameters
from labelworth.project import Project
from labelworth.project.embeddings import BackgroundEmbeddings
from labelworth.project.learners import LearnerSync
from tests.classification.test_records import NAMES, accuracy, messages, taught

TEXTS = [f"item {n}" for n in range(500)]
GOLD = ["ab"[crc32(text.encode()) % 2] for text in TEXTS]


class Counting(Encoder):
    """Random vectors, which tell the classes apart if it `knows` them."""

    encodes_text = True

    def __init__(self, knows, second=None):
        self.knows, self.second, self.seen = knows, second, set()

    def encode(self, items):
        if self.knows is None:
            raise ModelError("the hub cannot be reached")
        self.seen.update(items)
        codes = [crc32(text.encode()) for text in items]
        rows = [np.random.default_rng([code, self.knows]).normal(size=8) for code in codes]
        return np.float32([x + self.knows * 4 * (n % 2) for x, n in zip(rows, codes, strict=True)])


@pytest.mark.parametrize("needed", [True, False])
def test_the_pool_is_encoded_only_if_the_labels_call_for_it(needed):
    second = Counting(needed)
    learner = taught(TEXTS, "text", ["a", "b"], GOLD, 60, embeddings=Counting(not needed, second))
    assert accuracy(learner, TEXTS[300:], GOLD[300:]) > 0.95
    assert len(second.seen) == 500 if needed else len(second.seen) < 250
    assert len(learner.model.export().features) == 2 + needed


def test_the_model_does_without_one_that_cannot_be_fetched():
    learner = taught(TEXTS, "text", ["a", "b"], GOLD, 60, embeddings=Counting(True, Counting(None)))
    with pytest.warns(UserWarning, match="second encoder is not used"):
        assert accuracy(learner, TEXTS[300:], GOLD[300:]) > 0.95


def test_a_table_s_prose_is_encoded_in_the_background_and_saved(hub, tmp_path, monkeypatch):
    spec = EncoderSpec("own/tiny", hub.commit, text_layer=1)
    monkeypatch.setitem(defaults.SECOND_ENCODERS, "own/tiny", spec)
    monkeypatch.setattr(hyperparameters, "SECOND_ENCODER_BLOCK", hyperparameters._fixed(0.3, 0, 0))
    monkeypatch.setattr("labelworth.models.gp.constants.GP.second_encoder_sample", 30)
    rows, gold = messages(100)
    with (tmp_path / "items.csv").open("w", newline="") as file:
        cells = [[*row.values(), gold[at] * (at < 60)] for at, row in enumerate(rows)]
        csv.writer(file).writerows([["text", "amount", "label"], *cells])
    assert main(["init", str(tmp_path / "p"), str(tmp_path / "items.csv"), "--task", "table"]) == 0
    with Project(tmp_path / "p") as project:
        provider = BackgroundEmbeddings(project.config)
        sync, sizes = LearnerSync(project.config, None, embeddings=provider), []
        for _ in range(5):
            (learner := sync.current()).update()
            sizes.append(len(learner.model.kernel.blocks))
            assert (provider._second_encoding() or provider._encoding).finished.wait(60)
        # N-grams, the first encoder and the amount; then the second encoder as well.
        assert sizes[-1] == 4 and 3 in sizes and not provider.notice and not provider.has_grown()
        assert set(learner.task.labels) == set(NAMES)
        learner.save_model(tmp_path / "saved")
        new = messages(100, 1)[0]
        assert accuracy(lw.load_model(tmp_path / "saved"), new, learner.predict(new)) > 0.9


@pytest.mark.parametrize(("goal", "told"), [(["model"], True), (["find", "--wanted", "a"], False)])
def test_a_search_does_not_fetch_it(hub, tmp_path, monkeypatch, capsys, goal, told):
    monkeypatch.setitem(defaults.SECOND_ENCODERS, "own/tiny", EncoderSpec("own/other", hub.commit))
    (tmp_path / "items.txt").write_text("\n".join(f"this is the {text}" for text in TEXTS[:20]))
    options = ["--task", "text", "--labels", "a,b", "--goal", *goal]
    assert main(["init", str(tmp_path / "p"), str(tmp_path / "items.txt"), *options]) == 0
    assert ("A second encoder" in capsys.readouterr().out) == told
