"""Crowd platforms, surveys and Argilla, and batches that go to a crowd and back."""

import csv
import html
import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from labelworth.errors import InputError
from labelworth.formats.layouts import BATCH_WRITERS
from labelworth.formats.options import ReadOptions
from labelworth.formats.reading import load
from labelworth.project import Project
from labelworth.tasks import task_type
from tests.formats.samples import answers, table_text

quickly = settings(max_examples=25, deadline=None, suppress_health_check=list(HealthCheck))
MTURK = ["HITId", "Title", "Description", "WorkerId", "AssignmentStatus", "WorkTimeInSeconds"]
TOLOKA = [f"ASSIGNMENT:{name}" for name in ("worker_id", "status", "started", "submitted")]
NOON, LATER = "2024-05-01T12:00:00.000", "2024-05-01T12:00:30.000"


# Each takes rows of an item's number and text, a worker, an answer, and whether it counts.
def mturk(rows):
    body = (
        (
            f"H{n}",
            "Mood",
            "Say how it sounds",
            who,
            "Approved" if ok else "Rejected",
            30,
            text,
            said,
        )
        for n, text, who, said, ok in rows
    )
    return table_text([[*MTURK, "Input.remark", "Answer.mood.label", "Approve", "Reject"], *body])


def toloka(rows):
    body = (
        (text, said, "", n, at, who, "APPROVED" if ok else "REJECTED", NOON, LATER)
        for at, (n, text, who, said, ok) in enumerate(rows)
    )
    ids = ["ASSIGNMENT:task_id", "ASSIGNMENT:assignment_id"]
    return table_text([["INPUT:remark", "OUTPUT:mood", "GOLDEN:mood", *ids, *TOLOKA], *body], "\t")


def appen(rows):
    body = (
        (
            n,
            f"5/1/2024 {at}:00:30",
            f"5/1/2024 {at}:00:00",
            str(not ok).lower(),
            who,
            said,
            "",
            text,
        )
        for at, (n, text, who, said, ok) in enumerate(rows)
    )
    own = ["_unit_id", "_created_at", "_started_at", "_tainted", "_worker_id"]
    return table_text([[*own, "mood", "mood_gold", "remark"], *body])


def argilla(rows):
    items = {}
    for n, text, who, said, ok in rows:
        item = items.setdefault(n, {"id": n, "text": text, "mood.suggestion": "good"})
        for end, value in (
            ("", said),
            (".users", who),
            (".status", "submitted" if ok else "draft"),
        ):
            item.setdefault(f"mood.responses{end}", []).append(value)
    return "".join(json.dumps(item) + "\n" for item in items.values())


texts = st.text('ab é,;"\n\t', max_size=12).map(lambda text: f"A{text}z")
votes = st.tuples(
    st.integers(0, 2), st.sampled_from("KLM"), st.sampled_from(["good", "bad"]), st.booleans()
)


@pytest.mark.parametrize("platform", [mturk, toloka, appen, argilla])
@quickly
@given(st.lists(texts, min_size=3, max_size=3), st.lists(votes, min_size=1, max_size=8))
def test_every_answer_that_counts_reaches_its_item(save, platform, texts, votes):
    rows = [(n, texts[n], who, said, ok) for n, who, said, ok in votes]
    data = load(save("results.csv", platform(rows)), "text")
    items = list(dict.fromkeys(n for n, *_ in votes))
    assert data.items == [texts[n] for n in items]
    for n, record in zip(items, data.records, strict=True):
        assert answers(record) == [(who, said) for m, who, said, ok in votes if ok and m == n]
        assert {one.seconds for one in record.answers} <= {None if platform is argilla else 30}
    left_out = [n for what, n in data.report.files[0].counts.items() if "suggestions" not in what]
    assert sum(left_out) == sum(not ok for *_, ok in votes)


@pytest.mark.parametrize(
    ("columns", "cells", "label"),
    [
        (["Answer.taskAnswers"], ['[{"mood": {"label": "bad"}}]'], ["bad"]),
        (["Answer.taskAnswers"], ['[{"mood": {"good": false, "bad": true}}]'], ["bad"]),
        (["Answer.good.on", "Answer.bad.on"], ["true", "false"], ["good"]),
        (["Answer.mood", "Answer.comments"], ["good|bad", "Nice task"], ["good", "bad"]),
    ],
)
def test_the_forms_of_mechanical_turk(save, columns, cells, label):
    save(
        "a.csv",
        table_text([["HITId", "WorkerId", "Input.text", *columns], ["H", "W", "Hi", *cells]]),
    )
    assert sorted(load("a.csv", task_type("text", "several")).truth[0]) == sorted(label)


def test_several_questions_need_a_choice(save):
    save("a.csv", "HITId,WorkerId,Input.a,Input.b,Answer.x,Answer.y\nH,W,One,Two,p,q\n")
    with pytest.raises(InputError, match=r"--label-column one of 'Answer\.x', 'Answer\.y'"):
        load("a.csv", "text")
    data = load("a.csv", "text", ReadOptions(text_columns=["b"], label_column="y"))
    assert (data.items, data.truth) == (["Two"], ["q"])


def test_tasks_on_one_page_share_its_time(save):
    rows = [(text, "a", "K", "APPROVED", NOON, LATER) for text in ("One", "Two")]
    save("a.tsv", table_text([["INPUT:text", "OUTPUT:result", *TOLOKA], *rows], "\t"))
    assert [record.answers[0].seconds for record in load("a.tsv", "text").records] == [15, 15]


def test_times_that_cannot_be_read_are_counted(save):
    times = [(NOON, LATER), ("01.05.2024 12:00", "01.05.2024 12:01"), (LATER, NOON), ("", "")]
    rows = [(f"Text {n}", "ab"[n % 2], "K", "APPROVED", *pair) for n, pair in enumerate(times)]
    save("a.tsv", table_text([["INPUT:text", "OUTPUT:result", *TOLOKA], *rows], "\t"))
    data = load("a.tsv", "text")
    assert [record.answers[0].seconds for record in data.records] == [30, None, None, None]
    (counts,) = (file.counts for file in data.report.files)
    assert [n for note, n in counts.items() if "unreadable working times" in note] == [2]


SURVEY = table_text(
    [
        ["StartDate", "Status", "Duration (in seconds)", "ResponseId", "1_Q1", "2_Q1", "Q2"],
        [
            "Start Date",
            "Response Type",
            "Duration (in seconds)",
            "Response ID",
            "Late",
            "Fine",
            "Why?",
        ],
        [json.dumps({"ImportId": name}) for name in "abcdefg"],
        ["2024-05-01", "Survey Preview", 4, "R_0", "good", "good", "Trying it"],
        ["2024-05-02", "IP Address", 20, "R_1", "bad", "good", "It was slow"],
        ["2024-05-03", "IP Address", 9, "R_2", "bad", "", "No lid"],
    ]
)


def test_a_surveys_items_are_its_responses_or_its_questions(save):
    with pytest.raises(InputError, match=r"--text-column.*--question-columns"):
        load(save("a.csv", SURVEY), "text")
    data = load("a.csv", "text", ReadOptions(text_columns=["Q2"], label_column="1_Q1"))
    assert [(r.id, r.text) for r in data.records] == [("R_1", "It was slow"), ("R_2", "No lid")]
    data = load("a.csv", "text", ReadOptions(question_columns=["*_Q1"]))
    assert (data.items, data.truth) == (["Late", "Fine"], ["bad", "good"])
    assert [(one.who, one.seconds) for one in data.records[0].answers] == [("R_1", 10), ("R_2", 9)]


@pytest.mark.parametrize(
    "shape",
    [
        lambda said: {
            "text": "Late",
            "label.responses": said or None,
            "label.responses.users": ["u"] * len(said) or None,
            "label.suggestion": "good",
        },
        lambda said: {
            "fields": {"text": "Late"},
            "responses": {"mood": [{"value": one, "user_id": "u"} for one in said]},
            "suggestions": {"mood": {"value": "good"}},
        },
        lambda said: {
            "text": "Late",
            "label": [{"value": one, "user_id": "u", "status": "submitted"} for one in said],
            "label-suggestion": "good",
            "label-suggestion-metadata": {},
        },
    ],
)
def test_argillas_suggestions_are_never_peoples_answers(save, shape):
    save("a.jsonl", [shape(["bad"]), shape([])])
    assert load("a.jsonl", "text").truth == ["bad", None]
    assert load("a.jsonl", "text", ReadOptions(predictions=True, noisy=True)).truth == ["bad", None]
    assert load("a.jsonl", "text", ReadOptions(predictions=True)).truth == ["bad", "good"]


def answered(path, platform):
    """The results that a platform returns for a batch, with two workers' answers to each row."""
    delimiter = "," if platform == "mturk" else "\t"
    with Path(path).open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file, delimiter=delimiter)
    if platform == "mturk":
        header = [*MTURK, *(f"Input.{name}" for name in header), "Answer.mood"]
        body = [
            [f"H{n}", "", "", w, "Submitted", 30, *row, "bad"]
            for n, row in enumerate(rows)
            for w in "KL"
        ]
    else:
        header = [*header, "OUTPUT:mood", "ASSIGNMENT:assignment_id", *TOLOKA]
        body = [
            [*row, "bad", n, w, "SUBMITTED", NOON, LATER]
            for n, row in enumerate(rows)
            for w in "KL"
        ]
    return table_text([header, *body], delimiter)


@pytest.mark.parametrize("platform", BATCH_WRITERS)
@quickly
@given(st.text("a=+-@<>&;#'\" \n\té😀", min_size=1, max_size=12).filter(str.strip))
def test_a_batchs_text_is_inert_and_comes_back(save, platform, text):
    BATCH_WRITERS[platform](Path("batch"), [{"id": "=7", "text": text, "batch": "b"}])
    if platform == "mturk":
        sent = next(csv.DictReader(Path("batch").read_text("utf-8").splitlines()))["text"]
        assert html.unescape(sent) == text
        assert not set(sent) & set("<>\"'😀")
        assert sent[0] not in "=+-@"
    [record] = load(save("results.csv", answered("batch", platform)), "text").records
    assert (record.id, record.text) == ("=7", text)


@pytest.mark.parametrize(("platform", "name"), [("mturk", "b.csv"), ("toloka", "b.tsv")])
def test_a_batch_goes_to_a_crowd_and_back(save, run, platform, name):
    save("pool.csv", "text\nLate & <b>broken</b>\n=No lid 😀\nFine\n")
    run("init p pool.csv --labels good,bad --pay hour:12 --embeddings none --strategy random")
    run(f"next p -n 3 --format {platform} -o {name}")
    save("results.csv", answered(name, platform))
    said = run("import p results.csv")
    assert "Imported 6 new" in said
    assert "Owed to K: 0.30" in said
    assert "6 were there already" in run("import p results.csv")
    with Project("p") as project:
        assert [entry.label for entry in project.store.items.entries()] == ["bad"] * 3
        assert not project.store.leases.live()


def test_results_find_their_items_by_text_whatever_the_platforms_ids(save, run):
    run(f"init p {save('pool.csv', table_text([['text'], ['Late'], ['Fine']]))} --labels good,bad")
    rows = [
        (1, "Fine", "K", "good", True),
        (2, "Late", "K", "bad", True),
        (2, "Late", "L", "good", False),
    ]
    assert "tainted answers left out: 1" in run(f"import p {save('a.csv', appen(rows))}")
    with Project("p") as project:
        assert [entry.label for entry in project.store.items.entries()] == ["bad", "good"]
    save("b.csv", appen([(9, "Another", "K", "bad", True)]))
    assert "line 2: the project has no item with the text" in run("import p b.csv", status=2)


def test_a_batch_jobs_replies_are_imported_by_id(save, run):
    run(f"init p {save('pool.csv', table_text([['text'], ['Late'], ['Fine']]))} --labels good,bad")
    body = {"choices": [{"message": {"content": "**Good**"}}]}
    save(
        "out.jsonl",
        [{"custom_id": "2", "response": {"body": body}}, {"custom_id": "1", "error": {}}],
    )
    assert "labelworth import" in run("init q out.jsonl --task text", status=2)
    for exact in ("", "--annotator gpt", "--source annotators"):
        assert "not exact; give --source file" in run(f"import p out.jsonl {exact}", status=2)
    assert "Imported 1 new" in run("import p out.jsonl --source file")
    with Project("p") as project:
        assert [one.label for one in project.log.state(1).noisy.values()] == ["good"]
