"""Answers to one item that lie in several files or rows."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from labelworth.formats.options import ReadOptions
from labelworth.formats.reading import load
from labelworth.project import Project
from tests.formats.samples import answers, jsonl_rows, table_text

JOIN = ReadOptions(join=True)
TEXTS = ["Late", "Fine", "No lid"]


def coder(name, labels, shape):
    rows = list(zip(range(1, 4), TEXTS, labels, strict=True))
    if shape == "doccano":
        return [
            {"id": f"{name}{n}", "text": text, "label": [label] if label else [], "Comments": []}
            for n, text, label in rows
        ]
    rows = [("id", "text", "label"), *rows]
    return table_text([row[shape == "no ids" :] for row in rows])


@pytest.mark.parametrize("shape", ["ids", "no ids", "doccano"])
@pytest.mark.parametrize(
    "commands",
    [
        ["init p kim.csv lou.csv"],
        ["init p kim.csv", "add p lou.csv", "add p lou.csv", "add p kim.csv"],
        ["init p first.csv --labels good,bad", "add p kim.csv lou.csv"],
        ["init p kim.csv", "import p lou.csv --annotator lou"],
    ],
)
def test_a_file_for_each_coder_gives_disputes_and_agreement(save, run, shape, commands):
    save("kim.csv", coder("k", ["bad", "good", ""], shape))
    save("lou.csv", coder("l", ["good", "good", "bad"], shape))
    save("first.csv", "text\nLate\n")
    for command in commands:
        run(command)
    with Project("p") as project:
        found = [(entry.label, entry.disputed) for entry in project.store.items.entries()]
    assert found == [(None, True), ("good", False), ("bad", False)]
    figures = json.loads(run("agreement p --json"))
    assert (figures["items"], figures["observed"]) == (2, 0.5)
    run("check p")


def test_a_review_settles_a_dispute_with_the_input_file(save, run):
    run(f"init p {save('kim.csv', coder('k', ['bad', 'good', ''], 'ids'))}")
    save("lou.csv", "id,label\n1,good\n")
    assert "Now in dispute: 1" in run("import p lou.csv --annotator lou")
    run("import p lou.csv --annotator max --review")
    run("export p -o out.jsonl")
    assert jsonl_rows("out.jsonl")[0]["label"] == "good"


def test_no_money_is_named_without_a_rate_of_pay(save, run):
    run(f"init p {save('kim.csv', coder('k', ['bad', 'good', ''], 'ids'))}")
    assert "Wrote 1 item for lou to b.csv.\n" in run("next p --annotator lou -o b.csv")
    said = run(f"import p {save('lou.csv', coder('l', ['', '', 'bad'], 'ids'))} --annotator lou")
    assert "Imported 1 new" in said and "Owed" not in said


def test_import_takes_the_reading_options(save, run):
    run(f"init p {save('kim.csv', coder('k', ['bad', 'good', ''], 'ids'))} --pay hour:36")
    save("b.txt", "No lid:bad:lou:100\n".encode("cp1252"))
    columns = "--text-column 1 --label-column 2 --worker-column 3 --seconds-column 4"
    assert "Owed to lou: 1.00" in run(f"import p b.txt --no-header --delimiter : {columns}")


def test_copies_stay_items_unless_they_contradict(save, run):
    save("a.csv", "text,label\nLate,bad\nFine,good\nLate,bad\nFine,good\nLate,good\n")
    data = load("a.csv", "text", JOIN)
    assert (data.truth, data.report.disputed) == ([None, "good", None, "good"], 2)
    assert dict(data.report.labels) == {"bad": 0, "good": 2}
    assert "5 items, 5 with a label" in run("init p a.csv --keep-duplicates")


@pytest.mark.parametrize(
    ("task", "first", "second"),
    [
        ("text", "id,text,label\n1,Late,a\n", "id,text,label\n2,Late,b\n"),
        ("text", "id,text,label\n1,Late,a\n", "id,text,label\n1,Fine,b\n"),
        ("text", "title,abstract\nOwls,Hunt.\n", "title,abstract\nOwls,Hunt.\n"),
        ("table", "x,label\n1,a\n2,a\n", "x,label\n2,b\n"),
    ],
)
def test_rows_that_may_be_different_items_stay_apart(save, task, first, second):
    data = load([save("a.csv", first), save("b.csv", second)], task, JOIN)
    assert len(data.records) == (first + second).count("\n") - 2


@settings(max_examples=30, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.dictionaries(st.sampled_from(TEXTS), st.sampled_from("ab"), min_size=1),
        min_size=2,
        max_size=4,
    )
)
def test_no_answer_is_lost_or_moved(save, coders):
    names = [
        save(f"c{n}.csv", table_text([("text", "label"), *said.items()]))
        for n, said in enumerate(coders)
    ]
    data = load(names, "text", JOIN)
    assert sorted(data.items) == sorted(set().union(*coders))
    for record in data.records:
        said = [(f"c{n}", one[record.text]) for n, one in enumerate(coders) if record.text in one]
        assert answers(record) == said or [record.label] == [label for _, label in said]
        assert record.disputed == (len({label for _, label in said}) > 1)
    assert data.report.disputed == sum(record.disputed for record in data.records)
