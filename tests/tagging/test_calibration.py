"""The tagger's probabilities are no surer than held-out words bear out."""

import numpy as np
import pytest

import labelworth as lw
from labelworth.models.tagger.calibration import TagCalibration

TAGS = ["a", "b", "c"]


def runs(count, seed):
    """Sentences of random words, whose tags come in runs that no word foretells."""
    rng = np.random.default_rng(seed)
    sentences = [[f"w{word}" for word in rng.integers(40, size=30)] for _ in range(count)]
    return sentences, [np.repeat(rng.choice(TAGS, 3), 10).tolist() for _ in range(count)]


def taught(sentences, tags):
    learner = lw.Learner(sentences, "tagging", TAGS)
    learner.teach_all(dict(enumerate(tags)))
    return learner


def confidence(model, sentences):
    return np.vstack(model.predict_proba(sentences)).max(axis=1).mean()


def test_a_tagger_that_cannot_learn_its_tags_is_not_sure_of_them(tmp_path):
    learner, new = taught(*runs(20, 0)), runs(50, 1)[0]
    assert confidence(learner, new) < 0.55
    learner.save_model(tmp_path / "model.lw")
    assert confidence(lw.load_model(tmp_path / "model.lw"), new) < 0.55


def test_a_tagger_that_learns_them_stays_sure():
    sentences, new = runs(20, 0)[0], runs(50, 1)[0]
    tags = [[TAGS[int(word[1:]) % 3] for word in words] for words in sentences]
    assert confidence(taught(sentences, tags), new) > 0.9


def test_corrected_labels_correct_the_temperature():
    sentences, random_tags = runs(20, 0)
    tags = [[TAGS[int(word[1:]) % 3] for word in words] for words in sentences]
    learner = taught(sentences, random_tags)
    learner.update()
    learner.teach_all(dict(enumerate(tags)))
    assert confidence(learner, sentences) == pytest.approx(
        confidence(taught(sentences, tags), sentences)
    )


def test_only_words_in_spans_get_the_heavier_tail():
    marginals = 0.001 + 0.997 * np.eye(3)
    outside, begins, inside = TagCalibration(background=0).apply(marginals.copy()).diagonal()
    assert outside == marginals[0, 0]
    assert 0.9 < begins == inside < 0.96
    assert (TagCalibration().apply(marginals.copy()) == marginals).all()
