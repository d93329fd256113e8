"""Saved models: what they keep, what they leave out, and files that are not in order."""

import csv
import json
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import labelworth as lw
from labelworth.cli import main
from labelworth.errors import ModelFileError
from labelworth.models import Gaussian, Parzen
from labelworth.saved import archive
from tests.encoders import tiny
from tests.kinds.samples import Kind
from tests.saved.closeness import assert_alike
from tests.saved.formats import FIXTURES

TEXT, TABLE, SPANS = Kind("text", "one"), Kind("table", "one"), Kind("spans", "one")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.setenv("LABELWORTH_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


def reloaded(learner, **options):
    learner.save_model("m")
    return lw.load_model("m", **options)


@pytest.mark.parametrize("kind", [TEXT, TABLE], ids=["text", "table"])
@pytest.mark.parametrize("config", [Gaussian(basis=10), Parzen()], ids=["summary", "parzen"])
def test_the_other_built_in_models(kind, config):
    learner, _ = kind.learner(290, 300, model=config)
    assert_alike(reloaded(learner), learner, kind.data(30, seed=1)[0])


@pytest.mark.parametrize("config", [None, Parzen(gamma=0.5)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_tables_in_any_container_with_numbers_for_labels(container, config):
    rows = np.random.default_rng(0).normal(size=(260, 3))
    learner = lw.Learner(container(rows[:60]), "table", [0, 1], model=config)
    for index in range(20):
        learner.teach(index, int(rows[index, 0] > 0))
    assert_alike(reloaded(learner), learner, container(rows[60:]))


@pytest.mark.parametrize("kind", [TEXT, SPANS], ids=["text", "spans"])
def test_what_noisy_answers_taught_is_kept(kind):
    sources = {"crowd": lw.Source(lw.PerItem(1), accuracy=0.8)}
    learner, gold = kind.learner(2, sources=sources, goal="labels")
    for index in range(2, 40):
        learner.observe(index, gold[index], "crowd")
    assert_alike(reloaded(learner), learner, kind.data(30, seed=1)[0])


def test_a_search_can_be_saved():
    learner, _ = TEXT.learner(20, goal="find", wanted="spam")
    assert_alike(reloaded(learner), learner, TEXT.data(30, seed=1)[0])


def test_the_utility_decides_and_the_texts_stay_behind(tmp_path):
    routed = lw.Utility.from_costs([[0, 9, 0.05], [9, 0, 0.05]], TEXT.labels, [*TEXT.labels, "ask"])
    learner, _ = TEXT.learner(12, utility=routed)
    model, (items, _) = reloaded(learner), TEXT.data()
    assert_alike(model, learner, items)
    assert model.predict(["mum prize"]) == ["ask"]
    assert model.utility == learner.utility
    SPANS.learner(12)[0].save_model("words")
    kept = (tmp_path / "m").read_bytes() + (tmp_path / "words").read_bytes()
    words = {word for item in [*map(str.split, items), *SPANS.data()[0]] for word in item}
    words.remove("follows")  # It is also the name of a setting.
    assert [word for word in words if len(word) > 5 and word.encode() in kept] == []


@pytest.mark.parametrize(
    "kind", [TEXT, SPANS, Kind("text", "several"), Kind("text", "number")], ids=str
)
def test_an_encoder_is_found_again_even_after_its_folder_moves(kind, tmp_path):
    folder = tiny.write(tmp_path / "encoder")
    learner, _ = kind.learner(20, embeddings=folder)
    items = kind.data(10, seed=1)[0]
    assert_alike(model := reloaded(learner), learner, items)
    expected = np.vstack(model.predict_proba(items))
    moved = lw.load_model("m", embeddings=folder.rename(tmp_path / "moved"))
    np.testing.assert_allclose(np.vstack(moved.predict_proba(items)), expected, atol=1e-4)


def test_vectors_of_ones_own_need_their_function():
    def vectors(sentences):
        return np.array(
            [[len(word), word.istitle(), word.count("a")] for words in sentences for word in words]
        )

    learner, _ = SPANS.learner(20, embeddings=vectors)
    assert_alike(reloaded(learner, embeddings=vectors), learner, SPANS.data(10, seed=1)[0])
    with pytest.raises(ModelFileError, match="embeddings=function"):
        lw.load_model("m")
    narrow = lw.load_model("m", embeddings=lambda sentences: vectors(sentences)[:, :2])
    with pytest.raises(lw.InputError, match="2 entries, but the pool's had 3"):
        narrow.predict([["Oslo"]])


@pytest.mark.parametrize("kind", [TEXT, SPANS], ids=["text", "spans"])
def test_several_threads_get_their_own_answers(kind):
    model = reloaded(kind.learner(30)[0])
    jobs = [kind.data(1 + seed % 7, seed)[0] for seed in range(60)]
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(model.predict, jobs)) == list(map(model.predict, jobs))


def test_a_new_process_decides_alike():
    learner, items = SPANS.learner(30)[0], SPANS.data(20, seed=1)[0]
    learner.save_model("m")
    script = (
        f"import json, labelworth as lw; print(json.dumps(lw.load_model('m').predict({items})))"
    )
    assert json.loads(subprocess.check_output([sys.executable, "-c", script])) == learner.predict(
        items
    )


def test_a_model_that_is_the_users_own_code_is_refused(tmp_path):
    with pytest.raises(lw.InputError, match="code of your own"):
        TABLE.learner(10, model=LogisticRegression())[0].save_model("m")
    assert not (tmp_path / "m").exists()


def test_damage_anywhere_is_told_or_harmless(tmp_path):
    learner, items = TABLE.learner(20)[0], TABLE.data(10, seed=1)[0]
    learner.save_model("m")
    whole, refused = (tmp_path / "m").read_bytes(), 0
    expected = lw.load_model("m").predict_proba(items)
    for at in np.random.default_rng(0).integers(len(whole), size=60):
        for faulty in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            (tmp_path / "faulty").write_bytes(faulty)
            try:
                assert np.array_equal(lw.load_model("faulty").predict_proba(items), expected)
            except ModelFileError as error:
                refused += "damaged" in str(error)
    assert refused > 90


def test_missing_foreign_and_newer_files(monkeypatch):
    with pytest.raises(ModelFileError, match="No such file"):
        lw.load_model("nothing")
    np.savez("foreign", weights=np.ones(3))
    with pytest.raises(ModelFileError, match="not a labelworth model"):
        lw.load_model("foreign.npz")
    with monkeypatch.context() as later:
        later.setattr(archive, "VERSION", archive.VERSION + 1)
        TEXT.learner()[0].save_model("m")
    with pytest.raises(ModelFileError, match="newer labelworth"):
        lw.load_model("m")


def test_predict_takes_a_saved_model_in_place_of_its_project(tmp_path, capsys):
    texts, gold = TEXT.data()
    with (tmp_path / "in.csv").open("w", newline="") as file:
        rows = [["a long note about nothing", *row] for row in zip(texts, gold, strict=True)]
        csv.writer(file).writerows([["text", "said", "verdict"], *rows])
    options = ["--task", "text", "--text-column", "said", "--label-column", "verdict"]
    assert main(["init", "p", "in.csv", *options]) == 0
    assert main(["predict", "p", "in.csv", "-o", "theirs.csv"]) == 0
    assert main(["save-model", "p", "-o", "p/labels.sqlite"]) == 2
    assert main(["save-model", "p", "-o", "m"]) == 0
    (tmp_path / "p").rename(tmp_path / "gone")
    assert main(["predict", "m", "in.csv", "-o", "ours.csv"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv("ours.csv"), pd.read_csv("theirs.csv"), atol=0.05)
    assert "It makes 100.0% of the project's decisions" in capsys.readouterr().out
    assert main(["predict", "m", "-o", "none.csv"]) == 2
    assert "name a file of them" in capsys.readouterr().err


def test_a_text_model_names_vectors_of_the_wrong_width():
    learner, _ = TEXT.learner(20, embeddings=lambda texts: [[*map(x.count, "aeio")] for x in texts])
    narrow = reloaded(learner, embeddings=lambda texts: np.ones((len(texts), 7)))
    with pytest.raises(lw.InputError, match="7 entries, but the pool's had 4"):
        narrow.predict(["a text"])


def test_a_table_model_holds_no_cell_as_text():
    learner = lw.Learner([[at, f"secret-{at % 4}"] for at in range(20)], "table", ["a", "b"])
    for index in range(8):
        learner.teach(index, "ab"[index % 2])
    assert list(reloaded(learner).predict([[3, "secret-0"], [3, "secret-1"]])) == ["a", "b"]
    with np.load("m") as archive:
        assert not any(b"secret" in archive[name].tobytes() for name in archive)


def test_a_saved_tagger_learns_from_the_context_what_it_may_not_keep_of_rare_words():
    rng = np.random.default_rng(0)

    def word():
        return "".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), 6))

    def sentences(count):
        """A name follows "saw" more often than not, and nothing else tells it from other words."""
        cued, named = rng.random(count) < 0.5, rng.random(count) < 0.75
        words = [["we", "saw" if cue else "had", word(), "there"] for cue in cued]
        return words, [["O", "O", "B-NAME" if name else "O", "O"] for name in cued & named]

    words, tags = sentences(60)
    learner = lw.Learner(words, "spans", ["NAME"])
    learner.teach_all(dict(enumerate(tags)))
    new = [["we", "saw", word(), "there"] for _ in range(100)]
    assert sum("B-NAME" in each for each in reloaded(learner).predict(new)) > 60


def test_a_saved_tagger_splits_a_plain_string():
    model = reloaded(SPANS.learner(30)[0])
    words = ["Anna", "does", "n't", "visit", "Oslo", "."]
    assert model.words("Anna doesn't visit Oslo.") == words
    first, second = model.predict_proba(["Anna doesn't visit Oslo.", words])
    assert np.array_equal(first, second)
    with pytest.raises(lw.InputError, match="one or more words"):
        model.predict([" "])


@pytest.mark.parametrize("source", ["p", "m"])
def test_a_model_of_pretokenised_text_splits_raw_text_into_words(source, tmp_path, capsys):
    (tmp_path / "in.txt").write_text("\n".join(map(" ".join, SPANS.data()[0])))
    (tmp_path / "raw.txt").write_text("Anna left Oslo, sadly.")
    options = ["--task", "spans", "--labels", "PER,LOC", "--pretokenised", "--embeddings", "none"]
    assert main(["init", "p", "in.txt", *options]) == main(["save-model", "p", "-o", "m"]) == 0

    def words(*flags):
        assert main(["predict", source, "raw.txt", "-o", "out.iob", *flags]) == 0
        lines = (tmp_path / "out.iob").read_text().splitlines()
        return [line.split()[0] for line in lines if line and line[0] != "#"]

    assert words() == ["Anna", "left", "Oslo", ",", "sadly", "."]
    assert "give --pretokenised" in capsys.readouterr().out
    assert words("--pretokenised") == ["Anna", "left", "Oslo,", "sadly."]


CAPPED = """
import resource, sys
import labelworth.saved
from labelworth.errors import ModelFileError
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
for path in sys.argv[1:]:
    try:
        labelworth.saved.load_model(path)
    except ModelFileError as error:
        print("damaged" in str(error))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is set as on Linux")
def test_a_false_shape_is_refused_within_little_memory(tmp_path):
    TEXT.learner(10)[0].save_model("m")

    def with_array(name, shape, data=b"", compression=zipfile.ZIP_STORED):
        with zipfile.ZipFile("m") as old, zipfile.ZipFile(name, "w", compression) as new:
            for member in set(old.namelist()) - {"0.npy"}:
                new.writestr(member, old.read(member))
            with new.open("0.npy", "w") as stream:
                header = {"descr": "<f8", "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(stream, header)
                stream.write(data)
        return name

    def format_1(name, old, new):
        with zipfile.ZipFile(FIXTURES / "format-1.zip") as kept:
            arrays = dict(np.load(kept.extract(name)))
        text = arrays["labelworth"].tobytes()
        assert old in text
        arrays["labelworth"] = np.frombuffer(text.replace(old, new), np.uint8)
        np.savez(name, **arrays)
        return f"{name}.npz"

    files = [
        with_array("huge", (10**6, 10**6)),
        with_array("empty", (0, 10**12)),
        with_array("compressed", (10**6,), bytes(8 * 10**6), zipfile.ZIP_DEFLATED),
        format_1("text-one", b", 393216]", b", 393216000000]"),
        format_1("text-parzen", b'"width": 2', b'"width": 2000000000'),
    ]
    said = subprocess.check_output([sys.executable, "-c", CAPPED, *files], text=True)
    assert said.split() == ["True"] * len(files)


def test_a_file_may_hold_only_the_components_of_saved_models(tmp_path):
    learner, _ = TABLE.learner(10)
    learner.save_model("m")
    description, arrays = archive.read_archive(tmp_path / "m")
    description["model"] = archive.pack(learner.model, arrays, {"task": learner.task})
    archive.write_archive(tmp_path / "m", description, arrays, ())
    with pytest.raises(ModelFileError, match="damaged"):
        lw.load_model("m")
