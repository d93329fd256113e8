"""Users' own vectors."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import labelworth as lw
from labelworth.features.encoders.resolve import resolve_encoder
from labelworth.models import Votes
from labelworth.tasks import make_task

TEXTS = [f"item {at}" for at in range(40)]
CLASSES = np.random.default_rng(0).integers(2, size=40)
VECTORS = np.random.default_rng(1).normal(size=(40, 4)) + 8 * np.eye(4)[CLASSES]


def taught(embeddings, **options):
    learner = lw.Learner(TEXTS, task="text", labels=[0, 1], embeddings=embeddings, **options)
    for index in range(8):
        learner.teach(index, CLASSES[index])
    return learner


@pytest.mark.parametrize("model", [None, "parzen", LogisticRegression()])
def test_vectors_from_a_file_replace_the_built_in_features(tmp_path, model):
    np.save(tmp_path / "vectors.npy", np.asfortranarray(VECTORS))
    learner = taught(tmp_path / "vectors.npy", model=model)
    assert learner.predict() == CLASSES.tolist()
    assert learner.predict(TEXTS[::-1]) == CLASSES[::-1].tolist()


def test_new_items_need_a_function_and_a_refusal_loses_nothing():
    learner = taught(VECTORS)
    with pytest.raises(lw.InputError, match="item 1 is not in the pool"):
        learner.add_items(["item 3", "item 43"])
    assert len(learner.predict()) == 40
    learner = taught(lambda texts: VECTORS[[int(text[5:]) % 40 for text in texts]])
    assert learner.predict(["item 43", "item 44"]) == CLASSES[3:5].tolist()


def test_bad_vectors_are_refused(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}] * 40))
    (tmp_path / "words.npy").write_text("1,2,3")
    for embeddings, message in [
        (VECTORS[:39], "one row for each of the 40"),
        (np.where(np.arange(40)[:, None] == 5, np.nan, VECTORS), "row 5"),
        (tmp_path / "absent.npy", "absent.npy"),
        (tmp_path / "objects.npy", "numpy.save"),
        (tmp_path / "words.npy", "numpy.save"),
    ]:
        with pytest.raises(lw.InputError, match=message):
            taught(embeddings)
    votes = Votes({"a": [0] * 40, "b": [1] * 40})
    with pytest.raises(lw.InputError, match="takes no embeddings"):
        taught(VECTORS, model=votes)
    assert taught("auto", model=votes).query()
    with pytest.raises(lw.InputError, match="no vectors for the descriptions"):
        taught(VECTORS, descriptions={0: "none"})


def test_a_function_must_keep_to_one_length():
    learner = taught(lambda texts: np.ones((len(texts), len(texts))))
    with pytest.raises(lw.InputError, match="of 40 numbers, and now of 2"):
        learner.predict(["a", "b"])


def test_a_function_for_words_gives_one_array_or_one_for_each_sentence():
    task, sentences = make_task("tagging", ["X", "Y"]), [["a", "b"], ["c"], ["d", "e", "f"]]
    parts = [VECTORS[:2], VECTORS[2:3], VECTORS[3:6]]
    for given in (lambda _: parts, lambda _: VECTORS[:6], parts, VECTORS[:6]):
        encoder = resolve_encoder(given, task, sentences)
        assert encoder.encode(sentences) == pytest.approx(VECTORS[:6])
    assert encoder.encode([["d", "e", "f"], ["c"]]) == pytest.approx(VECTORS[[3, 4, 5, 2]])
    for given, message in [
        (VECTORS[:3], "each of the 6 words"),
        (parts[::-1], "sentence 0 has 2 words, but its embeddings have 3 rows"),
    ]:
        with pytest.raises(lw.InputError, match=message):
            resolve_encoder(given, task, sentences)


@pytest.mark.parametrize("descriptions", [None, {}])
def test_a_function_is_used_beside_the_built_in_features(descriptions):
    def noise(texts):
        return VECTORS[[len(text) % 2 for text in texts]]

    texts = ["cash prize", "lunch with", "cash bonus", "lunch today", "cash offer!", "lunch soon"]
    learner = lw.Learner(texts, "text", [0, 1], embeddings=noise, descriptions=descriptions)
    for index in range(4):
        learner.teach(index, index % 2)
    cash, lunch = learner.predict_proba(["cash please", "lunch again"])[:, 0]
    assert cash > lunch + 0.1
