"""`predict` sums up its decisions, and says when the items are unlike the pool."""

import json
import zlib

import numpy as np
import pytest

import labelworth as lw
from tests.kinds.samples import Kind
from tests.project.conftest import make, run
from tests.project.samples import records, truth

__all__ = ["make", "run"]


def write(path, texts):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


def test_a_project_and_its_saved_model_notice_a_new_topic(make, run, tmp_path):
    project, model = make(count=200, labelled=20), tmp_path / "m"
    usual = list(records("text", 100, seed=1))
    texts = [record.text for record in usual]
    same = write(tmp_path / "same.jsonl", texts)
    other = write(tmp_path / "other.jsonl", texts[:80] + [f"parcel late {n}" for n in range(20)])
    run("save-model", project.path, "-o", model)
    spam = sum(truth("text", record) == "spam" for record in usual)
    for source in (project.path, model):
        said = run("predict", source, same, "-o", tmp_path / "out.csv")
        assert f"spam {spam} ({spam}%)" in said and "none found" in said
        said = run("predict", source, other, "-o", tmp_path / "out.csv")
        assert "unlike those" in said and "late, parcel" in said
    few = write(tmp_path / "few.jsonl", texts[:5])
    assert "takes 20 distinct" in run("predict", model, few, "-o", tmp_path / "out.csv")
    run("save-model", make(name="small", count=30, labelled=20).path, "-o", model)
    assert "save it again" in run("predict", model, same, "-o", tmp_path / "out.csv")


@pytest.mark.parametrize("encoded", [False, True])
def test_rows_of_a_new_class_are_noticed_and_a_change_in_shares_is_not(encoded):
    rng, centres = np.random.default_rng(0), 5 * np.eye(4)

    def rows(*counts):
        return np.repeat(centres, counts, axis=0) + rng.normal(size=(sum(counts), 4))

    options = {"embeddings": lambda items: np.array(items, dtype=float)} if encoded else {}
    learner = lw.Learner(rows(100, 100, 100, 0), "table", [0, 1, 2], **options)
    profile, check = learner.pool_profile(), learner.task.check
    assert not profile.compare(learner.task, check(rows(110, 50, 40, 0)))
    assert profile.compare(learner.task, check(rows(55, 55, 50, 40))).further


def test_the_profile_holds_no_rare_word_and_no_single_item(tmp_path):
    sentences, tags = Kind("tagging", "one").data(200)
    learner = lw.Learner(
        [["qqqq", "sees"], ["qqqq"], *sentences], "tagging", ["DET", "NOUN", "VERB"]
    )
    learner.teach(2, tags[0])
    learner.save_model(tmp_path / "m")
    with np.load(tmp_path / "m") as archive:
        numbers = {x for array in archive.values() if array.dtype.kind == "i" for x in array.flat}
    assert zlib.crc32(b"dog") in numbers
    assert not {zlib.crc32(b"qqqq"), zlib.crc32(b"qqqq") % 2**17} & numbers
    assert lw.load_model(tmp_path / "m").drift([f"a parcel {n}" for n in range(30)])

    rows = np.vstack([np.random.default_rng(0).normal(size=(200, 3)), [[50, 50, 50]]])
    for half in lw.Learner(rows, "table", [0, 1]).pool_profile().to_dict()["halves"]:
        vectors = half["features"].encode(lw.Learner(rows, "table", [0, 1]).task.check(rows))
        assert np.linalg.norm(vectors[:, None] - half["centres"], axis=2).min() > 1e-3
