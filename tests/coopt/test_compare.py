"""`labelworth compare`."""

import json
import sys
from pathlib import Path

import pytest

import labelworth as lw
from labelworth.cli import main
from labelworth.project.candidates import Candidates
from tests.project.samples import take

TRUTH = ["spam" if number % 3 == 0 else "ham" for number in range(30)]
FLIP = {"ham": "spam", "spam": "ham"}


def erring(every):
    return [FLIP[label] if n % every == 1 else label for n, label in enumerate(TRUTH)]


def write(name, header, rows):
    Path(name).write_text("\n".join(",".join(row) for row in [header.split(","), *rows]) + "\n")


ROWS = [[f"m{n}", f"message {n} here", erring(15)[n], erring(4)[n].upper()] for n in range(30)]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    write("pool.csv", "id,text", [row[:2] for row in ROWS])
    assert (
        main(
            [
                "init",
                "p",
                "pool.csv",
                "--task",
                "text",
                "--labels",
                "ham,spam",
                "--pay",
                "item:0.05",
            ]
        )
        == 0
    )


def report(capsys, *arguments, project="p"):
    capsys.readouterr()
    assert main(["compare", project, *arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def refusal(capsys, *arguments):
    assert main(["compare", "p", *arguments]) == 2
    return capsys.readouterr().err


def test_labels_in_the_ordinary_store_settle_the_ranking(capsys):
    write("votes.csv", "id,text,good,poor", ROWS[::-1])
    before = report(capsys, "votes.csv")
    assert before["labelled"] == 0
    assert before["next"][0]["cost"] == 0.05
    assert main(["compare", "p"]) == 0
    assert "%" not in capsys.readouterr().out
    with lw.open("p") as project:
        for asked in before["next"]:
            index = project.index_of(asked["id"])
            project.learner.teach(index, TRUTH[index])
    after = report(capsys)
    assert (after["best"], after["labelled"], after["ranking"][0]["chance"]) == ("good", 10, 1)
    assert main(["compare", "p"]) == 0
    assert capsys.readouterr().out.splitlines()[1].split()[::5] == ["good", "100%"]


def test_the_annotator_is_given_the_comparison(capsys, monkeypatch):
    import labelworth_tui

    def annotate(workbench):
        assert workbench.annotator == "ann"
        assert workbench.standings() == []
        workbench.submit(TRUTH[take(workbench).index])
        assert {standing.name for standing in workbench.standings()} == {"good", "poor"}
        return 7

    write("votes.csv", "id,text,good,poor", ROWS)
    monkeypatch.setattr(labelworth_tui, "run", annotate)
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert main(["compare", "p", "votes.csv", "--annotator", "ann"]) == 7


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("id,text,a,b", ROWS[:7] + ROWS[9:], "no row for item 'm7'"),
        ("id,text,a,b", [*ROWS[:3], ["x", *ROWS[3][1:]]], "line 5: the pool has no item 'x'"),
        ("id,text,a,b", [*ROWS, ROWS[2]], "line 32: item 'm2' is on line 4 too"),
        (
            "text,a,b",
            [row[1:] for row in ROWS[:4] + ROWS[5:]],
            "line 6: text is 'message 5 here', but item 'm4'",
        ),
        ("a,b", [row[2:] for row in ROWS[:28]], "the first without one is 'm28'"),
        ("a,b", [row[2:] for row in ROWS * 2], "line 32: the pool has no item"),
        ("a,b", [["ham", "eggs"], *(row[2:] for row in ROWS[1:])], "line 2: column 'b' has 'eggs'"),
        (
            "a,b",
            [["ham", ""], *(row[2:] for row in ROWS[1:])],
            "line 2: column 'b' has no prediction",
        ),
        ("id,a", [[row[0], "0.5"] for row in ROWS], "none of the columns 'a'"),
        ("a,b", [], "no rows"),
    ],
)
def test_a_file_that_does_not_match_is_refused_at_the_first_error(capsys, header, rows, message):
    write("votes.csv", header, rows)
    assert message in refusal(capsys, "votes.csv")
    assert not Path("p/candidates.json").exists()


def test_files_functions_and_dropping(capsys):
    write("small.csv", "id,prediction,confidence", [[row[0], row[2], "0.9"] for row in ROWS])
    lines = (json.dumps({"label": "ham", "big": row[3]}) for row in ROWS)
    Path("more.jsonl").write_text("\n".join(lines))
    Path("rules.py").write_text("def lazy(texts):\n    return ['ham'] * len(texts)\n")
    assert "only 'small'" in refusal(capsys, "small.csv")
    found = report(capsys, "more.jsonl", "--function", "always=rules.py:lazy")
    assert {one["name"] for one in found["ranking"]} == {"small", "big", "always"}
    Path("rules.py").unlink()
    assert {one["name"] for one in report(capsys, "--drop", "big")["ranking"]} == {
        "small",
        "always",
    }
    assert "no candidate 'big'" in refusal(capsys, "--drop", "big")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("rules.py:broken", "'broken' failed with ZeroDivisionError"),
        ("rules.py:short", "gave 1 predictions for 30 items"),
        ("rules.py:odd", "for item 'm0', 'odd' gave 'message 0 here'"),
        ("rules.py:absent", "no function or model 'absent'"),
        ("nowhere.py:f", "cannot be loaded"),
        ("rules", "MODULE:OBJECT"),
    ],
)
def test_bad_functions(capsys, function, message):
    Path("rules.py").write_text("broken = lambda t: 1 / 0\nshort = lambda t: ['ham']\nodd = list\n")
    assert message in refusal(capsys, "--function", function)


def test_predictions_go_stale_when_items_are_added(capsys):
    write("votes.csv", "id,text,good,poor", ROWS)
    report(capsys, "votes.csv")
    with lw.open("p") as project:
        project.learner.add_items(["one more"])
        with pytest.raises(lw.InputError, match="items have changed since 'good', 'poor'"):
            Candidates(project.config).votes()
    Path("p/candidates.json").write_text("{")
    assert "delete it" in refusal(capsys)


def test_a_table_s_repeated_fields_must_agree(capsys):
    rows = [[str(n), f"{n / 7:.6f}", *ROWS[n][2:]] for n in range(30)]
    write("rows.csv", "age,rate", [row[:2] for row in rows])
    assert main(["init", "t", "rows.csv", "--task", "table", "--labels", "ham,spam"]) == 0
    write("votes.csv", "age,rate,good,poor", rows)
    assert len(report(capsys, "votes.csv", project="t")["ranking"]) == 2
    write("votes.csv", "age,rate,good,poor", rows[::-1])
    assert main(["compare", "t", "votes.csv"]) == 2
    assert "line 2: age is '29'" in capsys.readouterr().err


def test_taggers_from_conllu_and_from_cells(capsys):
    def conllu(name, *sentences):
        blocks = (
            "".join(
                f"{n}\t{w.split('/')[0]}\t_\t{w.split('/')[1]}" + "\t_" * 6 + "\n"
                for n, w in enumerate(text.split(), 1)
            )
            for text in sentences
        )
        Path(name).write_text("\n".join(blocks) + "\n")

    conllu("pool.conllu", "dogs/_ run/_", "cats/_")
    conllu("first.conllu", "dogs/NOUN run/VERB", "cats/NOUN")
    conllu("other.conllu", "dogs/NOUN run/VERB", "rats/NOUN")
    write("cells.csv", "second", [["NOUN NOUN"], ["NOUN"]])
    assert main(["init", "w", "pool.conllu", "--task", "tagging", "--labels", "NOUN,VERB"]) == 0
    found = report(capsys, "first.conllu", "cells.csv", project="w")
    assert {one["name"] for one in found["ranking"]} == {"first", "second"}
    assert found["next"][0]["text"] == "dogs run"
    assert main(["compare", "w", "other.conllu"]) == 2
    assert "sentence 2" in capsys.readouterr().err
