"""The report for a client, and the figures on each person."""

import json
import re
from html.parser import HTMLParser

import pytest

from labelworth.project.ledger import Answer
from labelworth.project.reports.summary import ProjectReport
from labelworth.text.document_html import CONTENT_POLICY
from labelworth.text.document_terminal import section_lines
from tests.kinds.samples import EVERY_KIND, Kind
from tests.project.samples import label, records, take, truth

HOSTILE = '<script>alert("x")</script><img src=x>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(attributes)

    def handle_data(self, data):
        self.text += f"{data}\n" if self.lasttag != "style" else ""


def sections(project):
    return {one.title: one for one in ProjectReport(project.config).document().sections}


def test_the_report_agrees_with_status_and_multiplies_by_the_uses(make, run, tmp_path):
    utility = {"otherwise": 4, "defer": 1}
    project = make("table", count=120, pay="item:0.1", budget=9, uses=1000, utility=utility)
    audit = project.audit()
    for turn, index in enumerate(audit.draw(60)):
        audit.record(index, truth("table", project.entry(index).record) if turn % 7 else "ham")
    found = sections(project)
    status = {one["measure"]: one for one in run("status", project.path, "--json")["quality"]}
    figures = dict(found["Quality"].figures)
    assert figures["Accuracy"].startswith(f"{status['accuracy']['estimate']:.1%}")
    cost = -1000 * status["utility"]["estimate"]
    assert figures["Cost over 1,000 uses"].startswith(f"{cost:,.2f}")
    assert 0 < float(figures["Handed over to a person"].split("%")[0]) < 100
    curve = found["Learning curve"].curve
    assert curve.x == [7, 15, 30, 60]
    assert curve.y[-1][0] == pytest.approx(status["accuracy"]["estimate"])
    assert dict(found["Progress and spending"].figures)["Spent"] == "0.00 of a budget of 9.00"


def test_the_matrix_counts_the_audit_and_commands_are_code(make, run, tmp_path):
    project = make(count=80, labelled=20)
    run("report", project.path, "-o", tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert "code" in page.tags and "\nlabelworth audit" in page.text and "`" not in page.text
    audit = project.audit()
    for index in audit.draw(15):
        audit.record(index, truth("text", project.entry(index).record))
    assert sum(int(row[-1]) for row in sections(project)["Confusion matrix"].tables[0].rows) == 15


def test_the_matrix_counts_the_test_file_and_users_text_stays_text(run, tmp_path):
    def write(name, rows):
        (tmp_path / name).write_text(
            "".join(json.dumps({"text": t, "label": y}) + "\n" for t, y in rows)
        )
        return tmp_path / name

    pool = [(f"win cash {n}", HOSTILE) for n in range(6)] + [
        (f"lunch {n}", "=1+1") for n in range(6)
    ]
    test = [("win cash", HOSTILE), ("lunch", "=1+1"), ("at lunch", "=1+1"), ("lunch today", "=1+1")]
    test.append((f"win cash secret {HOSTILE}", "=1+1"))
    folder, output = tmp_path / "p", tmp_path / "report.html"
    run("init", folder, write("a.jsonl", pool), "--test-file", write("b.jsonl", test))
    run("report", folder, "-o", output)
    page = Page(output)
    assert "=1+1\n25%\n75%\n4\n" in page.text
    assert "test item 5" in page.text and "secret" not in page.text
    run("report", folder, "-o", output, "--texts")
    page = Page(output)
    assert f"secret {HOSTILE}" in page.text
    assert not page.tags & {"script", "img", "link", "iframe", "a"}
    assert not {name for name, _ in page.attributes} & {"src", "href", "style"}
    assert ("content", CONTENT_POLICY) in page.attributes
    assert "input" in run("report", folder, "-o", tmp_path / "a.jsonl", status=2)


def test_pay_by_person_is_in_it_only_on_request(make, bench, run, tmp_path):
    project = make(pay="item:0.37", currency="$")
    label(bench(project, "ann"), 3), label(bench(project, "bob"), 2)
    for options, shown in (((), False), (("--pay",), True)):
        run("report", project.path, "-o", tmp_path / "r.html", *options)
        text = Page(tmp_path / "r.html").text
        assert "$1.85" in text and ("$1.11" in text) == shown


def test_accepting_unread_suggestions_is_reported_and_is_no_quality(make, bench, time, run):
    project = make(count=60, audit=0)
    careful = bench(project, "ann")
    label(careful, 8, time, seconds=6), careful.close()
    hasty = bench(project, "bob")
    for _ in range(22):
        shown = take(hasty).shown
        time.passes(0.2)
        hasty.submit(shown)
    found = sections(project)
    assert "not measured" in found["Quality"].paragraphs[0] and "Learning curve" not in found
    (warning,) = found["People"].warnings
    assert "bob accepted 22 suggestions in a row" in warning and "others take 6.0 s" in warning
    assert "bob accepted 22" in run("agreement", project.path)


@pytest.mark.parametrize("together", [True, False])
def test_suggestions_kept_are_compared_only_with_work_of_the_same_period(
    make, bench, time, together
):
    project = make(count=60, labelled=2, audit=0)
    benches = {name: bench(project, name) for name in ("ann", "bob")}
    for name in ["ann", "bob"] * 15 if together else ["ann"] * 15 + ["bob"] * 15:
        shown = take(benches[name]).shown
        time.passes(5)
        benches[name].submit(shown if name == "bob" else "ham" if shown == "spam" else "spam")
    assert ("bob keeps" in " ".join(sections(project)["People"].warnings)) == together


def test_accuracy_is_on_blind_items_that_others_answered_too(make, run):
    project = make(count=80)
    for index, record in enumerate(records("text", 80)):
        right = truth("text", record)
        wrong = "ham" if right == "spam" else "spam"
        shown = right if index >= 60 else None
        said = {"ann": right, "bob": right, "cy": wrong if index < 48 else right}
        for name, answer in said.items():
            project.ledger.record(Answer(index, name, answer, "annotator", suggestion=shown))
    ann, bob, cy = run("agreement", project.path, "--json")["people"]
    assert (cy["blind_accuracy"]["estimate"], cy["blind_accuracy"]["answers"]) == (0.2, 60)
    assert (cy["accuracy"]["estimate"], ann["blind_accuracy"]["estimate"]) == (0.4, 0.6)
    assert "20% of the blind items" in cy["warnings"][0]
    assert not ann["warnings"] and not bob["warnings"]


def test_a_judges_errors_do_not_count_against_an_exact_annotator(make, run, tmp_path):
    project, votes = make(count=4), tmp_path / "votes.csv"
    rows = (f"{project.entry(index).record.id},spam\n" for index in range(4))
    votes.write_text("id,label\n" + "".join(rows))
    run("import", project.path, votes, "--source", "file", "--annotator", "judge")
    for index, answer in enumerate(["ham", "spam", "spam", "spam"]):
        project.ledger.record(Answer(index, "ann", answer, "annotator"))
    ann, judge = run("agreement", project.path, "--json")["people"]
    assert (ann["accuracy"], judge["accuracy"]["estimate"]) == (None, 0.75)


def test_agreement_on_spans_is_their_f1(make):
    project = make("spans", count=1)
    said = {"ann": ["B-PER", "I-PER", "O", "O", "B-LOC"], "bob": ["B-PER", "O", "O", "O", "B-LOC"]}
    for name, tags in said.items():
        project.ledger.record(Answer(0, name, tags, "annotator"))
    assert dict(sections(project)["Agreement"].figures)["Span F1"] == "50.0%"


def test_a_search_adds_its_own_section(make):
    found = sections(make(labelled=10, goal="find", wanted="spam"))
    assert "10 were screened" in found["Search"].paragraphs[0] and "Quality" not in found


@pytest.mark.parametrize(("task", "answer"), EVERY_KIND)
def test_every_kind_of_label_has_a_report(make, task, answer):
    kind = Kind(task, answer)
    labels = {"labels": [] if answer == "number" else kind.labels}
    project = make(task, count=30, answer=answer, **labels)
    audit = project.audit()
    for index in audit.draw(12):
        audit.record(index, kind.truth(project.entry(index).record))
    found = sections(project)
    assert ("Confusion matrix" in found) == (answer != "number")
    lines = [line for one in found.values() for line, _ in section_lines(one, 60)]
    assert "12 items of the audit" in " ".join(lines)
    assert max(map(len, lines)) <= 60 and not re.search(r"\bnan\b", " ".join(lines))
