"""Columns are taken by name, and a file that can be read in two ways names the option."""

import pytest

from labelworth.errors import InputError
from labelworth.formats.options import ReadOptions
from labelworth.formats.reading import load
from labelworth.tasks import task_type

SEVERAL = task_type("text", "several")


@pytest.mark.parametrize(
    ("content", "task", "option", "settled", "truth"),
    [
        ("text,label\nLate,a\nOdd,NA\n", "text", "--labels", {"labels": "ab"}, ["a", None]),
        (
            "text,label\nOslo,EU\nLima,NA\n",
            "text",
            "--labels",
            {"labels": ["EU", "NA"]},
            ["EU", "NA"],
        ),
        ("text,label\nBad,-1\nSo so,0\n", "text", "--labels", {"labels": ["-1", "0"]}, ["-1", "0"]),
        (
            "text,intent,sentiment\nLate,a,b\n",
            "text",
            "--label-column",
            {"label_column": "3"},
            ["b"],
        ),
        ("question,comment\nWhy?,No\n", "text", "--text-column", {"text_columns": ["1"]}, [None]),
        (
            "id,kind,story\n1,a,It came far too late\n2,a,The lid was gone\n",
            "text",
            "--text-column",
            {"text_columns": ["story"]},
            [None, None],
        ),
        (
            "7,Too late,a\n8,No lid,a\n",
            "text",
            "no header.*--text-column",
            {"text_columns": ["2"], "label_column": "3"},
            ["a", "a"],
        ),
        ("5.1,iris\n4.9,iris\n", "table", "--label-column", {"label_column": "2"}, ["iris"] * 2),
        (
            '{"text": "Late", "labels": [1, 0, 1]}',
            SEVERAL,
            "name all 3 in that order",
            {"labels": "abc"},
            [["a", "c"]],
        ),
    ],
)
def test_two_readings_stop_at_the_option(save, content, task, option, settled, truth):
    with pytest.raises(InputError, match=option):
        load(save("a.csv", content), task)
    assert load("a.csv", task, ReadOptions(**settled)).truth == truth


def test_a_column_is_neither_taken_nor_advised_for_its_numbers(save):
    data = load(save("a.csv", "text,issue\nOwls,1\nBats,0\nAnts,1\n"), "text", ReadOptions("01"))
    assert (data.truth, data.report.warnings) == ([None] * 3, [])


def test_prose_under_an_unusual_name_is_not_guessed_to_be_a_table(save, run):
    save("a.csv", "id,Art,Meldung\n1,a,Der Deckel fehlt\n2,b,Es kam zu spät\n")
    assert "--text-column" in run("init p a.csv --labels a,b", status=2)


@pytest.mark.parametrize(
    "row",
    [
        {"review_text": "Late", "shop": "A long name of a shop", "label": "b"},
        {"text": "Late", "label": 1, "label_text": "b"},
        {"text": "Late", "cats": {"a": 0.0, "b": 1.0}},
        {"text": "Late", "label": [0, 1]},
        {
            "messages": [
                {"role": "system", "content": "Say a or b."},
                {"role": "user", "content": [{"type": "text", "text": "Late"}]},
                {"role": "assistant", "content": "b"},
            ]
        },
    ],
)
def test_well_known_shapes_need_no_column_option(save, row):
    data = load(save("a.jsonl", [row]), "text", ReadOptions("ab"))
    assert (data.items, data.truth) == (["Late"], ["b"])


def test_a_models_scores_are_no_labels(save):
    with pytest.raises(InputError, match="a model's scores"):
        load(save("a.jsonl", [{"text": "Late", "cats": {"a": 0.2, "b": 0.8}}]), "text")


def test_noisy_answers_may_be_decorated_or_unusable(save):
    save("a.csv", 'text,label,sure\nOne,**Bad**,NA\nTwo,"""good""",0.9\nSix,Who knows?,\n')
    options = ReadOptions(["good", "bad"], confidence_column="sure", noisy=True)
    data = load("a.csv", "text", options)
    assert data.truth == ["bad", "good", None]
    assert [[one.confidence for one in r.all_answers()] for r in data.records] == [
        [None],
        [0.9],
        [],
    ]
    assert "a.csv: answers that are none of the labels, left out: 1" in data.report.notes
    with pytest.raises(InputError, match="none of its answers"):
        load("a.csv", "text", ReadOptions("xy", noisy=True))


def test_minus_one_is_an_abstention_only_in_snorkels_matrix(save):
    options = ReadOptions(answer_columns=["a", "b"], noisy=True)
    save("a.csv", "text,a,b\n" + "Late,1,-1\nFine,-1,0\n" * 10)
    assert load("a.csv", "text", options).truth[:2] == ["1", "0"]
    with pytest.raises(InputError, match="--labels"):
        load(save("b.csv", "text,a,b\n" + "Late,-1,-1\nSo,0,0\nFine,1,1\n" * 10), "text", options)


def test_one_id_may_not_stand_for_two_texts(save):
    save("a.csv", "id,text,who,label\n1,Late,Kim,a\n1,Fine,Lou,b\n")
    with pytest.raises(InputError, match="line 3: the id '1' stands for another item on line 2"):
        load("a.csv", "text", ReadOptions(worker_column="who"))


def test_label_studios_conll_has_spaces_in_its_types(save):
    save("a.conll", "-DOCSTART- -X- O\nBy -X- _ O\nLoch -X- _ B-Big lake\nEck -X- _ I-Big lake\n")
    assert load("a.conll", "spans").truth == [["O", "B-Big lake", "I-Big lake"]]
