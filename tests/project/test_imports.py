import csv
import json

import pytest

import labelworth as lw
from labelworth.project.io.row_matching import same_cell
from tests.project.samples import edit


@pytest.fixture
def send(run, tmp_path):
    """Imports rows as JSON lines, and gives what the command said."""

    def imported(project, *rows, options=("--annotator", "bob"), status=0):
        path = tmp_path / "answers.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return run("import", project.path, path, *options, status=status)

    return imported


def owed(run, project):
    found = run("status", project.path, "--json", "--no-quality")["annotators"]
    return {person["name"]: person["owed"] for person in found}


def batch_rows(run, project, path, who="bob", count=2):
    run("next", project.path, "-n", count, "--annotator", who, "-o", path)
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("source", [{}, {"label_source": "file"}], ids=["batch", "export"])
def test_the_last_import_stands_even_if_it_repeats_the_first(make, run, send, source):
    project = make(labelled=1, existing="suggest", pay="item:1")
    first = project.entry(0).record.label
    other = {"ham": "spam", "spam": "ham"}[first]
    for label in (other, first, other, first):
        assert "0 were there" in send(project, {"id": "i0", "label": label, **source})
        assert project.entry(0).label == label
    assert owed(run, project) == {"bob": 1}


def test_an_import_after_unteach_is_taken_again_and_not_paid_again(make, run, send):
    project, row = make(pay="item:1"), {"id": "i0", "label": "ham"}
    send(project, row)
    with lw.open(project.path) as opened:
        opened.learner.unteach(0)
    assert "0 were there" in send(project, row)
    assert (project.entry(0).label, owed(run, project)) == ("ham", {"bob": 1})


def test_a_row_that_is_completed_later_is_paid_its_seconds_once(make, run, send):
    project = make("tagging", pay="hour:36")
    send(project, {"id": "i0", "label": "DET NOUN _ _ _", "seconds": 100})
    send(project, {"id": "i0", "label": "det noun verb det noun", "seconds": 100})
    assert project.entry(0).label == ["DET", "NOUN", "VERB", "DET", "NOUN"]
    assert owed(run, project) == {"bob": 1}


def test_mistyped_seconds_are_corrected_at_the_rate_that_they_had(make, run, send):
    project = make(pay="hour:36")
    send(project, {"id": "i0", "label": "ham", "seconds": 86000})
    edit(project, "hour:36", "hour:72")
    assert "1 corrected" in send(project, {"id": "i0", "label": "ham", "seconds": 86})
    assert owed(run, project) == {"bob": 0.86}
    assert [line["amount"] for line in run("pay", project.path, "--json")] == [0.86]
    assert "may be 1250 or 1.250" in send(
        project, {"id": "i0", "label": "ham", "seconds": "1,250"}, status=2
    )


@pytest.mark.parametrize("later", ["item:5", "hour:20"])
def test_a_batch_is_paid_at_the_rate_at_which_it_went_out(make, run, send, tmp_path, later):
    project = make(pay="item:1")
    rows = batch_rows(run, project, tmp_path / "batch.jsonl")
    run("next", project.path, "--annotator", "bob", "--release")
    edit(project, "item:1", later)
    send(project, *({**row, "label": "ham"} for row in rows))
    assert owed(run, project) == {"bob": 2}


def test_every_spelling_of_a_name_is_one_person_with_one_rate(make, run, send, tmp_path):
    project = make(pay="item:1", rates={"ZO\u00cb": "item:3"})
    rows = batch_rows(run, project, tmp_path / "batch.jsonl", "Zo\u00eb")
    for name in ("Zoe\u0308", "zo\u00eb"):
        answered = ({**row, "label": "ham", "annotator": name} for row in rows)
        send(project, *answered, options=("--annotator", "ZOE\u0308"))
    assert owed(run, project) == {"Zo\u00eb": 6}
    for listing in ([], ["--events"]):
        lines = run("pay", project.path, "--annotator", "zoe\u0308", "--json", *listing)
        assert sum(line["amount"] for line in lines) == 6


@pytest.mark.parametrize(
    ("task", "ours", "theirs"),
    [
        ("text", "text\nПривет, как дела\nСрочно позвони\n", "text\nДобрый вечер\nКупи хлеб\n"),
        ("text", "text\n今天天气很好\n请回电话\n", "text\n明天见\n谢谢你\n"),
        ("text", "text\nyes\nok\n", "text\nno\nhm\n"),
        ("table", "a,b\n1.5,2\n3,4\n", "a,b\n1.5,7\n3,9\n"),
    ],
)
@pytest.mark.parametrize("command", [["next", "--annotator", "bob"], ["export"]])
def test_another_projects_file_is_refused(run, tmp_path, task, ours, theirs, command):
    for name, items in (("ours", ours), ("theirs", theirs)):
        (tmp_path / f"{name}.csv").write_text(items, "utf-8")
        options = ("--task", task, "--labels", "x,y", "--label-column", "none", "--pay", "item:1")
        run("init", tmp_path / name, tmp_path / f"{name}.csv", *options)
    path = tmp_path / "back.csv"
    run(command[0], tmp_path / "theirs", *command[1:], "-o", path)
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows({**row, "label": "x"} for row in rows)
    said = run("import", tmp_path / "ours", path, "--annotator", "bob", status=2)
    assert "belongs to this project" in said
    assert "2 new" in run("import", tmp_path / "theirs", path, "--annotator", "bob")


@pytest.mark.parametrize(
    ("own", "saved"),
    [
        ('She said "no" - twice', "She said “no” – twice"),
        ("Crème brûlée", "Creme brulee"),
        ("Crème brûlée", "CrÃ¨me brÃ»lÃ©e"),
        ("Привет, Ada 🙂", "??????, Ada ??"),
        ("007", "7"),
        ("1234.50", "1.234,5"),
        ("447700900123", "4.48E+11"),
        ("3/4", "04-Mar"),
        ("2026-01-05", "05.01.2026"),
        ("=see below", "#NAME?"),
        ("word " * 40, "word " * 20),
    ],
)
def test_what_a_spreadsheet_makes_of_a_text_is_still_that_text(own, saved):
    assert same_cell(saved, own)
    assert not same_cell(saved, "12 other words, which nobody could take for it")


def test_every_bad_row_is_listed_with_the_nearest_label_and_the_good_can_be_taken(make, send):
    project = make(pay="item:1")
    labels = ["ham", "spma", "spam", "spma", "eggs", None]
    rows = [{"id": f"i{at}", "label": label} for at, label in enumerate(labels)]
    rows.append({"id": "nowhere", "label": "ham"})
    said = send(project, *rows, status=2)
    assert "lines 2, 4: 'spma' is not one of the labels; did you mean 'spam'?" in said
    assert "line 5: 'eggs' is not one of the labels; they are 'ham', 'spam'" in said
    assert "line 7: the project has no item" in said
    assert "4 bad rows, or give --skip-bad to take the 2 good" in said
    assert project.log.spent() == 0

    assert "2 new" in send(project, *rows, options=("--annotator", "bob", "--skip-bad"))
    corrected = [{**row, "label": row["label"] and "spam"} for row in rows[1:-1]]
    assert "3 new" in send(project, rows[0], *corrected)
    assert project.log.spent() == 5


def test_the_rows_of_another_projects_file_that_happen_to_fit_are_not_good(make, send):
    project = make()
    texts = [project.entry(0).record.text, "something else", "and another"]
    rows = [{"id": f"i{at}", "text": text, "label": "ham"} for at, text in enumerate(texts)]
    assert "Nothing was" in send(project, *rows, options=("--annotator=b", "--skip-bad"), status=2)
    assert project.log.tallies()["labelled"] == 0


@pytest.mark.parametrize(
    ("task", "name", "old", "new"),
    [
        ("text", "all.csv", ",ham,", ",spam,"),
        ("table", "all.jsonl", '"ham"', '"spam"'),
        ("tagging", "all.conllu", "\tDET\t", "\tVERB\t"),
        ("tagging", "all.iob", "\tDET\n", "\tVERB\n"),
    ],
)
def test_a_changed_label_in_an_export_is_an_unpaid_review(
    make, run, send, tmp_path, task, name, old, new
):
    project, path = make(task, count=3, pay="item:1"), tmp_path / name
    given = ["DET"] * 5 if task == "tagging" else "ham"
    send(project, {"id": "i0", "label": given}, options=("--annotator", "ann"))
    run("export", project.path, "-o", path)
    path.write_text(path.read_text().replace(old, new, 1))
    assert "as reviews" in run("import", project.path, path, "--annotator", "owner")
    entry = project.entry(0)
    assert (entry.origin, entry.disputed) == ("review", False)
    assert entry.label == (["VERB", *given[1:]] if task == "tagging" else "spam")
    assert "0 corrected" in run("import", project.path, path, "--annotator", "owner")
    assert owed(run, project) == {"ann": 1}


def test_an_export_comes_back_under_its_own_column_names(run, tmp_path):
    given, project, path = tmp_path / "in.csv", tmp_path / "p", tmp_path / "out.csv"
    given.write_text("ticket,message,category\nT1,Lunch at one?,ham\nT2,Win cash now,spam\n")
    run("init", project, given, "--task=text", "--id-column=ticket", "--label-column=category")
    run("export", project, "-o", path)
    path.write_text(path.read_text().replace(",ham,", ",spam,"))
    assert "1 corrected" in run("import", project, path, "--annotator", "owner")
    assert [entry.label for entry in lw.open(project).entries()] == ["spam", "spam"]


def test_an_outdated_export_does_not_undo_later_work(make, run, send, tmp_path):
    project, path = make(count=3), tmp_path / "all.csv"
    send(project, {"id": "i0", "label": "ham"})
    run("export", project.path, "-o", path)
    send(project, {"id": "i0", "label": "spam"})
    assert "earlier label: 1 row" in run("import", project.path, path, "--annotator", "owner")
    assert project.entry(0).label == "spam"
    run("import", project.path, path, "--annotator", "owner", "--review")
    assert project.entry(0).label == "ham"


def test_a_row_that_saw_no_label_is_a_second_opinion_unless_it_is_called_a_review(make, run, send):
    project, row = make(pay="item:1"), {"id": "i0", "label": "spam"}
    send(project, {**row, "label": "ham"}, options=("--annotator", "ann"))
    assert "in dispute: 1 row" in send(project, row)
    assert (project.entry(0).label, project.entry(0).provisional) == (None, "ham")
    send(project, row, options=("--annotator", "owner", "--review"))
    assert (project.entry(0).label, project.entry(0).disputed) == ("spam", False)
    assert owed(run, project) == {"ann": 1, "bob": 1}
