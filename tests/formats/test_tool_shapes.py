"""The less usual shapes that other tools' files take."""

import json
from pathlib import Path

import pytest

import labelworth as lw
from labelworth.errors import InputError
from labelworth.formats.options import ReadOptions
from labelworth.formats.preview import guess_task
from labelworth.formats.reading import load
from labelworth.tasks import task_type
from tests.formats.samples import answers, jsonl_rows


def studio(data, kind, value, to="text", more=()):
    result = {"id": "a", "from_name": "c", "to_name": to, "type": kind, "value": value}
    return {"data": data, "annotations": [{"result": [result, *more]}]}


def filed(text, *path):
    return studio({"text": text}, "taxonomy", {"taxonomy": [path]})


def test_paths_of_a_taxonomy_that_end_alike_stay_apart(save, run):
    first = [filed("Odd fee", "Bills", "Other"), filed("Wet box", "Post", "Other")]
    save("a.json", json.dumps([*first, filed("Slow", "Post", "Late"), {"data": {"text": "Lost"}}]))
    assert "label: c" in run("init p a.json")
    run(f"add p {save('b.json', json.dumps([filed('Odd sum', 'Bills', 'Other')]))}")
    with lw.open("p") as project:
        project.learner.teach(3, "Late")
        labels = [entry.label for entry in project.entries()]
    assert labels == ["Bills > Other", "Post > Other", "Late", "Late", "Bills > Other"]
    run("export p -o out.json --format label-studio")
    [result] = json.loads(Path("out.json").read_text())[3]["annotations"][0]["result"]
    assert result["value"] == {"taxonomy": [["Post", "Late"]]}


def test_spans_lie_in_the_text_that_their_control_names(save):
    data = {"ask": "Where is Ana?", "reply": "She has left for Lyon, and is not coming back"}
    link = {"type": "relation", "from_id": "a", "to_id": "a"}
    task = studio(data, "labels", {"start": 9, "end": 12, "labels": ["PER"]}, "ask", [link])
    read = load(save("a.json", json.dumps([task])), "spans")
    assert (read.items, read.truth) == ([["Where", "is", "Ana", "?"]], [["O", "O", "B-PER", "O"]])
    assert "kept only for --format label-studio: 'relations'" in read.report.notes[-1]


@pytest.mark.parametrize("time", [{}, {"lead_time": 2}])
def test_a_flat_export_is_known_by_any_row_and_its_free_text_is_no_label(save, time):
    rows = [
        {"text": "Fine", "id": 1, "why": f"I think it is {mood}", "mood": mood}
        | {"annotator": who, "annotation_id": who, **time}
        for who, mood in enumerate(["good", "bad"], 1)
    ]
    save("a.json", json.dumps([{"text": "Unseen", "id": 2}, *rows]))
    unseen, seen = load("a.json", "text").records
    assert (unseen.label, seen.disputed) == (None, True)
    assert answers(seen) == [("1", "good"), ("2", "bad")]


def test_a_stated_worker_column_makes_it_a_plain_table(save):
    save("a.csv", "id,text,label,annotator,annotation_id\n1,Fine,a,kim,1\n1,Fine,b,lou,2\n")
    [record] = load("a.csv", "text", ReadOptions(worker_column="annotator")).records
    assert answers(record) == [("kim", "a"), ("lou", "b")]


@pytest.mark.parametrize("view", [{}, {"_view_id": "classification"}])
def test_what_a_pattern_highlights_in_prodigy_is_no_entity(save, view):
    span = {"start": 4, "end": 9, "label": "BUG", "pattern": 1}
    save(
        "a.jsonl",
        [{"text": "Lid broke", "label": "BUG", "spans": [span], "answer": "accept"} | view],
    )
    assert guess_task(["a.jsonl"]) == "text"
    assert (load("a.jsonl", "text").truth, load("a.jsonl", "spans").truth) == (["BUG"], [None])


def test_prodigys_view_tells_what_spans_mean(save):
    task = {
        "text": "Dogs bark",
        "spans": [{"start": 0, "end": 4, "label": "X"}],
        "answer": "accept",
    }
    assert guess_task([save("a.jsonl", [task | {"_view_id": "pos_manual"}])]) == "tagging"
    save("b.jsonl", [task | {"_view_id": "review", "view_id": "ner"}])
    assert load("b.jsonl", "spans").truth == [["B-X", None]]


def test_prodigy_gets_back_its_options(save, run):
    options = [{"id": 0, "text": "Bad"}, {"id": 1, "text": "Good"}]
    tasks = [{"text": f"No. {at}", "options": options, "accept": [at]} for at in (0, 1)]
    run(f"init p {save('a.jsonl', tasks)}")
    run("export p -o out.jsonl --format prodigy")
    rows = jsonl_rows("out.jsonl")
    assert [(row["options"], row["accept"]) for row in rows] == [(options, [0]), (options, [1])]


@pytest.mark.parametrize("text", ["data", "text"])
def test_doccanos_table_from_before_it_had_comments(save, text):
    save("a.csv", f"id,{text},label\n1,Lid broke,a#b\n2,Late again,b#a\n")
    assert guess_task(["a.csv"]) == "text"
    assert list(map(set, load("a.csv", task_type("text", "several")).truth)) == [{"a", "b"}] * 2
    save("b.csv", f"id,{text},label\n1,Too dear,FOOD#PRICE\n2,So good,FOOD#TASTE\n")
    assert load("b.csv", "text").truth == ["FOOD#PRICE", "FOOD#TASTE"]


@pytest.mark.parametrize("column", [{"answer": "reject"}, {"annotations": [{"label": 7}]}])
def test_our_export_is_not_taken_for_the_tool_whose_column_it_carries(save, run, column):
    save("a.jsonl", [{"text": "Fine", "label": "a"} | column])
    run("init p a.jsonl --format jsonl --task text --labels a,b")
    run("export p -o out.jsonl")
    assert load("out.jsonl", "text").truth == ["a"]


def test_a_table_inside_a_cell_does_not_choose_the_delimiter(save):
    inner = "Loans;;\n\nx;town;label\n1;Oslo;a\n2;;b\n3;Lyon;a"
    assert load(save("a.tsv", f'id\ttext\tlabel\n1\t"{inner}"\tc\n'), "text").items == [inner]


def test_the_space_after_a_marked_word_is_no_word(save):
    save("a.jsonl", [{"text": "Ana left", "tokens": ["Ana ", "left"], "spans": [[0, 4, "PER"]]}])
    read = load("a.jsonl", "spans")
    assert (read.items, read.truth) == ([["Ana", "left"]], [["B-PER", "O"]])


def test_chapters_and_books_have_titles(save):
    starts = ["CHAP\nBT  - Birds\nCT  - Owls", "BOOK\nBT  - Birds", "JOUR\nTT  - Moths"]
    save("a.ris", "".join(f"TY  - {start}\nER  - \n" for start in starts))
    assert load("a.ris", "text").items == ["Owls", "Birds", "Moths"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "label\ttext\n__label__a\tLid broke\n__label__a\tToo late\n"),
        ("a.csv", "__label__a,Lid broke\n__label__a,Too late\n"),
    ],
)
def test_a_table_of_fasttexts_labels_is_a_table(save, name, content):
    data = load(save(name, content), "text", ReadOptions(label_column="1"))
    assert data.items == ["Lid broke", "Too late"]


def test_each_task_takes_its_own_column_of_tags(save):
    save("a.jsonl", [{"tokens": ["Ana"], "ner_tags": ["B-PER"], "pos_tags": ["NNP"]}])
    assert (load("a.jsonl", "tagging").truth, load("a.jsonl", "spans").truth) == (
        [["NNP"]],
        [["B-PER"]],
    )


def test_webanno_without_annotations_is_about_words(save):
    save("a.tsv", "#FORMAT=WebAnno TSV 3.3\n\n\n#Text=Hi\n1-1\t0-2\tHi\t\n")
    assert guess_task(["a.tsv"]) == "spans"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.tsv", "#FORMAT=WebAnno TSV 3.3\n\n#Text=Hi\n1-1;0-2;Hi\n", "line 4: a word's line"),
        ("a.ann", "T1\tPER 1 4\tAna\n", "line 1: the span 1 to 4 should mark 'Ana'"),
        ("b.ann", "T1\tPER 0 3\tAna\n", "needs its text"),
    ],
)
def test_a_guessed_task_does_not_hide_an_error(save, run, name, content, cause):
    save("a.txt", "Ana left")
    said = run(f"init p {save(name, content)}", status=2)
    assert cause in said
    assert "the task spans is a guess" in said


@pytest.mark.parametrize(
    ("name", "content", "title"),
    [
        ("a.csv", "<!DOCTYPE html>\n<html>\n<p>Please sign in</p>\n", "HTML"),
        ("a.tsv", " # webanno.custom.Thing | kind\n#id=1\n1-1\tAna\tB-PER\n", "older WebAnno"),
        ("a.txt", "The/DT dog/NN barks/VBZ ./.\nA/DT cat/NN naps/VBZ\n", "word/TAG"),
        ("a.json", '{"text":{"0":"Hi"},"label":{"0":"a"}}', "pandas"),
        ("a.json", '{"columns":["text"],"index":[0],"data":[["Hi"]]}', "pandas"),
        ("a.json", '{"id": 1, "result": [], "task": {"data": {"text": "Hi"}}}', "Label Studio"),
        ("a.json", '[{"id": 0, "paragraphs": [{"sentences": []}]}]', "spaCy 2"),
    ],
)
def test_a_known_format_under_one_of_our_extensions_is_named(save, name, content, title):
    with pytest.raises(InputError, match=f"{name} is .*{title}"):
        load(save(name, content), "text")


@pytest.mark.parametrize(
    ("rows", "options", "said"),
    [
        ([{"text": "Hi", "fine_label": "x"}], "--labels a,b", "--label-column 'fine_label'"),
        ([{"text": "Hi", "label": 1.5}, {"text": "Ho", "label": 2.0}], "", "--answer number"),
    ],
)
def test_an_ambiguous_reading_names_the_option(save, run, rows, options, said):
    assert said in run(f"init p {save('a.jsonl', rows)} {options}")
