import copy
import multiprocessing
import os
import pickle
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

import labelworth as lw
from labelworth import _core
from labelworth.errors import ModelError
from tests.learner.samples import sample, taught


def forked(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("task", ["tagging", "table"])
def test_a_forked_child_and_its_child_query_as_the_parent_does(task):
    learner, _, _ = taught(task, count=400)
    expected = learner.query(3), learner.values().tolist()

    def same():
        fresh, _, _ = taught(task, count=400)
        assert (fresh.query(3), learner.values().tolist()) == expected

    forked(lambda: (same(), forked(same)))


def test_a_panic_is_a_model_error_and_prints_nothing(capfd):
    with pytest.raises(ModelError, match="Rust core: out of bounds"):
        _core.provoke_panic("out of bounds")
    assert capfd.readouterr() == ("", "")
    assert len(taught("tagging")[0].query(2)) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda learner: learner.query(exclude=[True, False]), "flatnonzero"),
        (lambda learner: learner.query(pending=np.ones(60, dtype=bool)), "flatnonzero"),
        (lambda learner: learner.teach(True, "a"), "whole number, not True"),
        (lambda learner: learner.query(exclude=5), "exclude must be a list"),
        (lambda learner: learner.ranking(pending=None), "pending must be a list"),
        (lambda learner: learner.values(3), "indices must be a list"),
        (lambda learner: learner.explain(3, most="all"), "most must be"),
        (lambda learner: learner.synthesize(5), "candidates must be"),
        (lambda learner: learner.synthesize(bounds="wide"), "bounds must hold"),
        (lambda learner: learner.predict(np.array(3)), "a list of items"),
        (lambda _: lw.Learner(["x"], "text", [["a"], ["b"]]), "labels must be names"),
        (lambda _: lw.Learner(["x"], "text", ["a", "b"], target_weights="x"), "must be numbers"),
        (lambda _: lw.open(None), "path must be"),
        (lambda _: lw.open(".", annotator=5), "annotator must be"),
    ],
)
def test_an_argument_of_the_wrong_kind_is_named(call, message):
    learner, _, gold = taught("table")
    with pytest.raises(lw.InputError, match=message):
        call(learner)
    assert learner.labelled == dict(enumerate(gold[:12]))


def test_a_learner_unpickled_elsewhere_still_knows_copies():
    items, _, labels = sample("tagging", 5)
    script = (
        "import pickle, sys; learner, items = pickle.load(sys.stdin.buffer); "
        "learner.add_items(items); old, new = learner._pool.content_hashes.reshape(2, -1); "
        "assert (old == new).all()"
    )
    state = pickle.dumps((lw.Learner(items, "tagging", labels), items))
    other = {**os.environ, "PYTHONHASHSEED": "77"}
    subprocess.run([sys.executable, "-c", script], input=state, env=other, check=True)


class Diary(list):
    def save_labels(self, labels):
        if "c" in labels.values():
            raise lw.StorageError("the disk is full")
        self.extend(labels.items())
        return labels

    def split_note(self, answer):
        return answer, ""

    def clear_label(self, index):
        self.append((index, None))

    @contextmanager
    def saving_items(self, items):
        yield items
        self.append(len(items))


def test_a_label_store_sees_changes_but_no_temporary_item_load_or_copy():
    learner, items, _ = taught("table", labelled=0)
    learner.label_store = diary = Diary()
    learner.teach(np.int64(1), "a")
    with pytest.raises(lw.StorageError, match="full"):
        learner.teach(2, "c")
    learner.load(3, "b")
    learner.consider(items[0])
    learner.add_items(items[:2])
    twin = copy.deepcopy(learner)
    twin.teach(4, "a")
    learner.unteach(1)
    assert diary == [(1, "a"), 2, (1, None)]
    assert learner.labelled == {3: "b"}
    assert twin.label_store is None
