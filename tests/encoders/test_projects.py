"""Encoders in projects: init, the background, check, backup and simulate."""

import shutil
import threading
import time

import numpy as np
import pytest

import labelworth as lw
from labelworth.cli import main
from labelworth.features.encoders import pretrained
from labelworth.features.encoders.background import BackgroundEncoding
from labelworth.features.encoders.defaults import resolve_spec
from labelworth.features.encoders.pretrained import PretrainedEncoder
from labelworth.project import embeddings
from labelworth.tasks import make_task
from labelworth.workbench.local import LocalWorkbench
from labelworth.workbench.ranker import Ranker
from tests.encoders import tiny

TEXTS, KINDS = tiny.texts(90)


@pytest.fixture
def run(capsys):
    def run(*words, status=0):
        assert main([str(word) for word in words]) == status
        return "".join(capsys.readouterr())

    return run


@pytest.fixture
def init(tmp_path, run):
    (tmp_path / "items.csv").write_text("\n".join(["text", *TEXTS]))

    def init(*options, task="text", status=0):
        usual = ("--task", task, "--labels", "abc,xyz")
        return run("init", tmp_path / "p", tmp_path / "items.csv", *usual, *options, status=status)

    return init


def edit(folder, old, new):
    text = (folder / "project.toml").read_text()
    assert old in text
    (folder / "project.toml").write_text(text.replace(old, new))


def kernel_of(folder):
    with lw.open(folder) as project:
        return project.learner.model.kernel


def test_init_pins_the_encoder_and_says_what_it_will_fetch(hub, init, run, tmp_path):
    assert "own/tiny at revision aaaaaaaa. 0.1 MB will be downloaded" in init()
    edit(tmp_path / "p", "# [rates]", "[rates]")
    assert "model.safetensors" not in [name for _, name in hub.fetched]
    settings = lw.open(tmp_path / "p").settings
    assert (settings.embeddings, settings.encoder) == ("auto", f"own/tiny@{'a' * 40}")
    hub.commit = "b" * 40
    run("next", tmp_path / "p")
    assert ("a" * 40, "model.safetensors") in hub.fetched
    assert len(kernel_of(tmp_path / "p").blocks) == 2


def test_without_a_network_a_project_works_and_can_take_the_encoder_later(hub, init, run, tmp_path):
    hub.down = True
    assert "only the built-in features are used" in init()
    for command in ("next", "check"):
        with pytest.warns(UserWarning, match="only the built-in features are used"):
            run(command, tmp_path / "p")
    assert "could not be fetched" in run("encode", tmp_path / "p", status=2)
    hub.down = False
    assert "90 in all" in run("encode", tmp_path / "p")
    assert lw.open(tmp_path / "p").settings.encoder == f"own/tiny@{'a' * 40}"


def test_none_turns_it_off(hub, init, run, tmp_path):
    init("--embeddings", "none")
    assert len(kernel_of(tmp_path / "p").blocks) == 1
    assert "uses no encoder" in run("encode", tmp_path / "p", status=2)
    assert not hub.fetched


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--embeddings own/absent", "check the name"),
        ("--embeddings own/gated", "gated"),
        ("--embeddings any.npy --task tagging", "may split words|takes no embeddings"),
        ("--model gausian", "there is no model"),
        ("--model parzen --task tagging", "cannot do tagging"),
    ],
)
def test_init_refuses_what_cannot_work(hub, init, tmp_path, options, message):
    said = init(*options.split(), status=2)
    assert any(part in said for part in message.split("|"))
    assert not (tmp_path / "p").exists()


def test_check_finds_a_damaged_model_and_wrong_vectors(model, init, run, tmp_path):
    folder = tmp_path / "p"
    init("--embeddings", model)
    run("check", folder)
    pretrained._load_pipeline.cache_clear()
    (model / "model.safetensors").write_bytes(b"half")
    assert "have changed" in run("check", folder, status=2)
    edit(folder, f'embeddings = "{model}"', 'embeddings = "v.npy"')
    np.save(folder / "v.npy", np.ones((89, 3)))
    assert "each of the 90 items" in run("check", folder, status=2)


def test_a_label_added_midway_has_a_head_start(model, init, tmp_path):
    init("--embeddings", model)
    with lw.open(tmp_path / "p") as project:
        project.learner.teach(0, "xyz")
        project.add_label("1", description="qqqq rrrr")
        assert project.learner.predict(["qqqq rrrr"]) == ["1"]


def test_a_backup_takes_the_vectors_on_request(model, init, run, tmp_path):
    init("--embeddings", model)
    run("encode", tmp_path / "p")
    run("backup", tmp_path / "p", tmp_path / "bare")
    run("backup", tmp_path / "p", tmp_path / "whole", "--vectors")
    [kept] = (tmp_path / "whole/cache").iterdir()
    assert kept.stat().st_size == (tmp_path / "p/cache" / kept.name).stat().st_size
    assert not (tmp_path / "bare/cache").exists()


def test_ranking_goes_on_while_vectors_arrive_and_resumes(model, init, tmp_path, monkeypatch):
    init("--embeddings", model)
    monkeypatch.setattr(embeddings, "MIN_ENCODED", 20)
    monkeypatch.setattr(pretrained, "STEP", 24 * 30)
    monkeypatch.setattr("labelworth.features.encoders.background.thread_count", lambda: 1)
    allowed, made, make = threading.Semaphore(0), [], PretrainedEncoder.compute

    def when_allowed(self, items, threads):
        if threading.current_thread().name == "encoding":
            assert allowed.acquire(timeout=60)
            made.extend(items)
        return make(self, items, threads)

    def ranked_once(ranker, activity):
        for _ in range(1200):
            if (queue := ranker.rank(["ann"], 10)[0]).activity == activity:
                return {TEXTS[offer.index] for offer in queue.ranked}
            time.sleep(0.05)
        raise AssertionError(queue)

    monkeypatch.setattr(PretrainedEncoder, "compute", when_allowed)
    project = lw.open(tmp_path / "p")
    ranker = Ranker(project, print, waits=False)
    assert len(ranked_once(ranker, "encoding 0 of 90…")) == 10
    allowed.release()
    ranked_once(ranker, "encoding 30 of 90…")
    assert ranked_once(ranker, "encoding 30 of 90…") <= set(made)

    ranker._embeddings._encoding.stop()
    allowed.release(9)
    ranker._embeddings._encoding.finished.wait(60)
    again = Ranker(project, print, waits=False)
    assert ranked_once(again, "") == ranked_once(Ranker(project, print), "")
    assert sorted(made) == sorted(TEXTS)


def test_the_annotator_hears_of_progress_and_of_failure(model, init, tmp_path):
    init("--embeddings", model)
    (model / "model.safetensors").write_bytes(b"half")
    bench = LocalWorkbench.open(tmp_path / "p", "ann", separate_process=True)
    try:
        for _ in range(1200):
            bench.tick()
            if bench.stale:
                bench.refresh()
            if bench.notice:
                break
            assert bench.activity
            time.sleep(0.05)
        assert "have changed" in bench.notice and "built-in features" in bench.notice
        assert not bench.activity
        assert bench.next().text in TEXTS
    finally:
        bench.close()


def test_a_project_that_pins_no_revision_uses_the_model_as_any_other(hub, init, run, tmp_path):
    init("--embeddings", "none")
    edit(tmp_path / "p", '"none"', '"own/tiny"')
    assert len(kernel_of(tmp_path / "p").blocks) == 2
    run("encode", tmp_path / "p")
    assert lw.open(tmp_path / "p").settings.encoder == f"own/tiny@{'a' * 40}"


def test_simulate_takes_each_kind_of_embeddings(model, tmp_path, run):
    gold = np.random.default_rng(0).integers(2, size=90).tolist()
    vectors, runs = np.eye(2)[gold], tmp_path / "runs"

    def last(embeddings):
        study = lw.simulate(
            TEXTS, gold, "text", strategies="random", seeds=1, budget=9, rounds=1, folder=runs,
            embeddings=embeddings,
        )  # fmt: skip
        return study.scenarios[0].runs["random"][0].points[-1].scores["accuracy"]

    by_text = dict(zip(TEXTS, vectors, strict=True))
    assert last(vectors) == last(lambda texts: [by_text[text] for text in texts]) == 1
    assert max(last(None), last(model), last(vectors[::-1])) < 0.8
    assert len(list(runs.iterdir())) == 4
    rows = [f"{text},{kind}" for text, kind in zip(TEXTS, KINDS, strict=True)]
    (tmp_path / "gold.csv").write_text("\n".join(["text,label", *rows]))
    shutil.rmtree(runs)
    options = [
        "--task",
        "text",
        "--seeds",
        "1",
        "--rounds",
        "1",
        "--jobs",
        "1",
        "--strategy",
        "random",
        "--json",
        "--runs",
    ]
    assert f"{model}@" in run(
        "simulate", tmp_path / "gold.csv", *options, runs, "--embeddings", model
    )


def test_init_refuses_an_encoder_for_a_table_without_prose(hub, tmp_path, capsys):
    (items := tmp_path / "numbers.csv").write_text("x,label\n1,a\n2,b\n")
    options = ["--task", "table", "--embeddings", "own/tiny"]
    assert main(["init", str(tmp_path / "p"), str(items), *options]) == 2
    assert "no column of prose" in capsys.readouterr().err and not (tmp_path / "p").exists()


def test_of_two_annotators_one_encodes_and_the_other_takes_over(model, tmp_path, monkeypatch):
    monkeypatch.setattr(pretrained, "STEP", 100)
    spec = resolve_spec(str(model), None, make_task("text", ["a", "b"]))
    encoders = [PretrainedEncoder(spec, tmp_path / "cache") for _ in range(2)]
    computed, began, go_on = ([], []), threading.Event(), threading.Event()
    compute = PretrainedEncoder.compute

    def recorded(self, items, threads):
        found = compute(self, items, threads)
        computed[encoders.index(self)].extend(items)
        began.set()
        assert go_on.wait(60)
        return found

    monkeypatch.setattr(PretrainedEncoder, "compute", recorded)
    first = BackgroundEncoding(lambda: encoders[0], TEXTS, (), 0)
    assert began.wait(60)
    second = BackgroundEncoding(lambda: encoders[1], TEXTS, (), 1)
    assert second.cache_scanned.wait(60) and not second.finished.wait(0.7)
    assert second.encoded.sum() >= len(computed[0]) > 0 and not computed[1]
    first.stop()
    go_on.set()
    assert second.finished.wait(60) and second.encoded.all() and not second.failure
    assert computed[1] and not set(computed[0]) & set(computed[1])
