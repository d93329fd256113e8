"""Sequences of characters: FASTA, `--split characters`, and the features for a small alphabet."""

import json

import numpy as np
import pytest

import labelworth as lw
from labelworth.cli import main
from labelworth.features.encoders.defaults import default_model
from labelworth.formats.options import ReadOptions
from labelworth.formats.reading import load

FASTA = ";a comment\n>sp|P1 first protein\nMKVLAAGIVG\nACDE*\n\n>none\n>P2\nmkv\n"


def written(tmp_path, name, text):
    (path := tmp_path / name).write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize("name", ["chains.fasta", "chains.txt"])
def test_fasta_is_read_by_its_name_or_its_content(name, tmp_path):
    data = load(path := written(tmp_path, name, FASTA), "tagging")
    assert [record.id for record in data.records] == ["sp|P1", "P2"]
    assert data.items == [list("MKVLAAGIVGACDE*"), list("mkv")]
    assert "headers without a sequence left out: 1" in data.report.notes[0]
    assert load(path, "text").items == ["MKVLAAGIVGACDE*", "mkv"]


def test_a_line_of_tags_is_no_part_of_the_sequence(tmp_path):
    data = load(written(tmp_path, "a.fa", ">a\nMKVLAGIDECWY\nCCHHHHEEEECC\n"), "tagging")
    assert (data.items, data.truth) == ([list("MKVLAGIDECWY")], [list("CCHHHHEEEECC")])


@pytest.mark.parametrize(
    ("text", "message"), [(">a\nMKV\nMK7V\n", "line 3.*not '7'"), ("MKV\n", "line 1.*header")]
)
def test_broken_fasta_is_refused_with_its_line(text, message, tmp_path):
    with pytest.raises(lw.InputError, match=message):
        load(written(tmp_path, "a.fasta", text), "tagging")


def test_a_quoted_message_is_not_fasta(tmp_path):
    path = written(
        tmp_path, "a.txt", "> are you coming?\nAbsolutely\nsee you at six\nthanks a lot\n"
    )
    assert len(load(path, "text").items) == 4


def test_lines_and_cells_are_split_into_characters(tmp_path):
    options = ReadOptions(split="characters")
    plain = load(written(tmp_path, "a.txt", "ab c\ne\u0301f\n"), "tagging", options)
    assert plain.items == [["a", "b", "c"], ["e\u0301", "f"]]
    table = load(written(tmp_path, "a.csv", "text,label\nMKV,HHE\nAC,C C\n"), "tagging", options)
    assert table.truth == [["H", "H", "E"], ["C", "C"]]


def bases(count, seed):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(list("ACGT"), 40)) for _ in range(count)]


def tags_of(sequence):
    """Whether the base five places on is an A, which lies beyond the features for words."""
    return ["Y" if base == "A" else "N" for base in sequence[5:] + "....."]


def test_a_project_tags_by_distant_neighbours_and_saves_its_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{each},{''.join(tags_of(each))}\n" for each in bases(40, 0))
    written(tmp_path, "pool.csv", "text,label\n" + rows)
    options = ["--task", "tagging", "--split", "characters", "--embeddings", "auto"]
    assert main(["init", "p", "pool.csv", *options]) == 0
    assert main(["save-model", "p", "-o", "model"]) == 0
    new = bases(5, 1)
    truth = np.array(list(map(tags_of, new)))
    assert np.mean(lw.load_model("model").predict(new) == truth) > 0.95
    written(tmp_path, "new.fa", "".join(f">{at}\n{each}\n" for at, each in enumerate(new)))
    assert main(["predict", "p", "new.fa", "-o", "out.jsonl"]) == 0
    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    assert np.mean([json.loads(line)["decision"] for line in lines] == truth) > 0.95


def test_whole_sequences_are_classified_by_their_k_mers(tmp_path):
    # The motif comes after the characters that a word's n-grams are taken from.
    pool = [each + "GATTACAGGC" * (at % 2) + each[:9] for at, each in enumerate(bases(1100, 0))]
    gold = ["no", "yes"] * 550
    learner = lw.Learner(pool[:100], "text", ["no", "yes"])
    assert default_model(learner.task, pool) is None
    learner.teach_all(dict(enumerate(gold[:100])))
    learner.save_model(tmp_path / "model")
    for model in (learner, lw.load_model(tmp_path / "model")):
        assert np.mean(np.array(model.predict(pool[100:])) == gold[100:]) > 0.85
