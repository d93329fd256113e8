import errno
import gzip
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import labelworth as lw
from labelworth.formats.preview import preview
from labelworth.formats.reading import load
from labelworth.formats.tagsets import UPOS
from tests.formats.samples import TICKETS, TREEBANK, conllu, csv_rows, jsonl_rows, table_text

COSTS = "true,hardware,billing,ask\nbilling,5,0,0.2\nhardware,0,1,0.2\n"


@pytest.fixture
def tickets(save):
    rows = [(*row, "web") for row in TICKETS]
    return save("tickets.csv", table_text([("ID", "Body", "Verdict", "via"), *rows], ";"))


def teach(labels, project="p"):
    with lw.open(project) as opened:
        for index, label in labels.items():
            opened.learner.teach(index, label)


def settings(project="p"):
    with lw.open(project) as opened:
        return opened.settings


def test_init_says_what_it_read_and_keeps_the_settings(run, save, tickets):
    said = run(
        f"init p {tickets} --task text --label-column verdict --pay hour:18,50 --budget 99,90 "
        f"--uses 100,000 --costs {save('costs.csv', COSTS)} --strategy margin --double 10%"
    )
    for part in ("4 items", "text: Body", "label: Verdict", "billing (2)", "0 duplicates"):
        assert part in said
    with lw.open("p") as project:
        stated, learner = project.settings, project.learner
        assert (stated.pay, str(stated.budget), stated.double) == ("hour:18.50", "99.9", 0.1)
        assert learner.labelled == {0: "billing", 1: "hardware", 2: "billing"}
        assert learner.uses == 100_000
        assert learner.utility.matrix.tolist() == [[-5, 0, -0.2], [0, -1, -0.2]]


def test_labels_may_come_from_the_cost_table(run, save, tickets):
    run(f"init p {tickets} --task text --utility {save('gains.csv', COSTS)}")
    with lw.open("p") as project:
        assert project.settings.labels == ["billing", "hardware"]
        assert project.utility.matrix[0, 0] == 5


def test_without_a_header_the_label_is_named_by_its_number(run, save):
    save("a.tsv", "Too late\tbad\nFine\tgood\nNo lid\tbad\n")
    assert "--label-column 1" in run("init p a.tsv --task text --labels good,bad", status=2)
    assert "task text" in run("init p a.tsv --label-column 2")


def test_untagged_text_is_offered_the_universal_tags(run, save):
    run(
        f"init p {save('a.txt', 'Dogs bark. Cats do not.')} --task tagging --unit word --pay "
        "word:0.01"
    )
    assert (settings().labels, settings().descriptions) == (list(UPOS), UPOS)
    assert (len(UPOS), settings().unit) == (17, "word")


def test_nothing_left_to_label_names_the_option(run, save):
    assert "--existing-labels" in run(f"init p {save('a.conllu', TREEBANK)} --task tagging")
    assert "nothing to label" not in run("init q a.conllu --task tagging --existing-labels ignore")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("bad.conllu --task tagging", "bad.conllu, line 18"),
        ("absent.csv --task text", "no such file"),
        ("empty.csv --task text --labels a,b", "no items"),
        ("tickets.csv --task text", "--labels"),
        ("tickets.csv --task text --text-column words", "no column 'words'"),
        ("tickets.csv --task text --labels a,b --pay hour", "hour:18"),
        ("tickets.csv --task text --labels a,b --strategy best", "best"),
        ("tickets.csv --task table --labels a,b --pay word:1", "no words"),
        ("tickets.csv --task text --labels a,b --costs costs.csv", "lacks 'a', 'b'"),
        ("tickets.csv --task text --labels a,b --embeddings three.npy", "each of the 4 items"),
        ("--task text", "name the project's folder and then the files"),
    ],
)
def test_a_mistake_leaves_nothing_behind(run, save, folder, tickets, options, cause):
    save("bad.conllu", TREEBANK + conllu("1¦a\n7¦b\n"))
    save("empty.csv", "text,label\n")
    save("costs.csv", COSTS)
    np.save("three.npy", np.eye(3))
    before = set(folder.iterdir())
    assert cause in run(f"init p {options}", status=2)
    assert set(folder.iterdir()) == before


def test_the_form_makes_the_project(run, save, monkeypatch):
    def fill_in(preview, project, files, check):
        task, summary, rows = preview(files, None)
        assert "CoNLL-U" in summary
        assert rows[0] == "Vamos al mar."
        answers = {
            "project": project,
            "files": files,
            "task": task,
            "pay": "hour:18,5",
            "budget": None,
        }
        check(answers)
        return answers

    monkeypatch.setattr("labelworth_tui.setup.ask", fill_in)
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "Made p" in run(f"init p {save('a.conllu', TREEBANK)}")
    assert (settings().task, settings().pay) == ("tagging", "hour:18.5")


@pytest.mark.parametrize(
    ("name", "content", "task"),
    [
        ("a.conllu", TREEBANK, "tagging"),
        ("a.tsv", "Ana\tB-PER\nran\tO\n", "spans"),
        ("a.tsv", "label\ttext\nham\tSee you at six\nspam\tWin it now\n", "text"),
        ("a.csv", "text,label\nToo slow,bad\nFine,good\n", "text"),
        ("a.csv", "age,town,job,label\n31,Oslo,cook,a\n45,Lyon,nurse,b\n", "table"),
    ],
)
def test_the_task_is_guessed(save, name, content, task):
    assert preview([save(name, content)])[0] == task


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_conllu_changes_only_what_was_labelled(run, save, ending):
    save("a.conllu", TREEBANK.replace("\n", ending).rstrip())
    run("init p a.conllu --task tagging --existing-labels suggest")
    teach({0: ["VERB", "ADP", "DET", "SYM", "PUNCT"]})
    run("export p -o out.conllu")
    expected = TREEBANK.replace("NOUN", "SYM").replace(
        "1\tVamos", "# labelworth = labelled\n1\tVamos"
    )
    assert Path("out.conllu").read_bytes() == expected.replace("\n", ending).encode()
    run("export p -o some.conllu --only-labelled")
    assert len(load("some.conllu", "tagging").items) == 1


def test_an_empty_treebank_comes_back_empty(run, save):
    assert "labelworth add" in run(f"init p {save('a.conllu', '')} --task tagging")
    run("export p -o out.conllu")
    assert Path("out.conllu").read_bytes() == b""


@pytest.mark.parametrize("output", ["o.conllu", "o.iob2", "o.jsonl", "o.csv"])
def test_partly_labelled_sentences_leave_the_other_words_blank(run, save, output):
    run(
        f"init p {save('a.conllu', TREEBANK)} --task tagging --label-column XPOS --existing-labels "
        "suggest --unit word"
    )
    teach({1: [None, "z", None]})
    assert "Partly labelled: 1 item" in run(f"export p -o {output} --only-labelled")
    run(
        f"init q {output} --task tagging --labels z,Z"
        + " --label-column XPOS" * ("conllu" in output)
    )
    with lw.open("q") as project:
        assert [entry.label for entry in project.entries()] == [[None, "z", None]]


def test_columns_come_back_in_their_own_layout_as_iob2(run, save):
    save("a.conll", "Ana NNP I-PER\nran VBD O\n\nOslo NNP _\n")
    run("init p a.conll --task spans --labels PER,LOC")
    teach({1: ["B-LOC"]})
    run("export p -o out.conll")
    assert (
        Path("out.conll").read_text()
        == "Ana NNP B-PER\nran VBD O\n\n# labelworth = labelled\nOslo NNP B-LOC\n\n"
    )


@pytest.mark.parametrize(
    ("name", "content", "output", "line"),
    [
        ("a.conllu", conllu("1¦newyork¦_¦X\n2¦won¦win¦VERB\n"), "o.conllu", "3\twon\twin\tVERB"),
        ("a.conll", "1\tnewyork\tX\n2\twon\tVERB\n", "o.conll", "3\twon\t"),
    ],
)
def test_a_changed_token_split_is_exported(run, save, name, content, output, line):
    run(f"init p {save(name, content)} --task tagging --existing-labels ignore")
    with lw.open("p") as project:
        project.log.append(project.ledger.event("split", 0, "a", label=["new", "york", "won"]))
    run(f"export p -o {output}")
    assert load(output, "tagging").items == [["new", "york", "won"]]
    assert line in Path(output).read_text()


def test_csv_keeps_its_own_columns_and_marks_each_label(run, tickets):
    run(f"init p {tickets} --task text --label-column Verdict")
    teach({3: "hardware"})
    run("export p -o out.csv")
    rows = csv_rows("out.csv")
    assert list(rows[0]) == ["ID", "Body", "Verdict", "label_source", "via"]
    assert [row["label_source"] for row in rows] == ["file", "file", "file", "project"]
    assert [row["Body"] for row in rows] == [text for _, text, _ in TICKETS]
    assert load("out.csv", "text").truth == ["billing", "hardware", "billing", "hardware"]


@pytest.mark.parametrize("existing", ["suggest", "ignore"])
def test_machine_labels_are_not_exported_as_labels(run, tickets, existing):
    run(f"init p {tickets} --task text --label-column Verdict --existing-labels {existing}")
    run("export p -o out.jsonl")
    run("export p -o out.tsv")
    assert [row["label"] for row in jsonl_rows("out.jsonl")] == [None] * 4
    first = csv_rows("out.tsv", "\t")[0]
    assert (first["Verdict"], first["original_Verdict"]) == ("", "billing")


def test_formulas_are_guarded_and_come_back_exactly(run, save):
    texts = ["=1+1", "+a", "-b", "@c", " =d", "\t=e", "'=f", "'g", "-1.5", "a;=b"]
    save("a.jsonl", [{"text": text, "=x": "=y"} for text in texts])
    run("init p a.jsonl --task text --labels a,b")
    run("export p -o safe.csv")
    run("export p -o raw.csv --raw")
    run("predict p -o decided.csv")
    safe = ["'=1+1", "'+a", "'-b", "'@c", "' =d", "'\t=e", "''=f", "'g", "-1.5", "a;=b"]
    for name in ("safe.csv", "decided.csv"):
        assert [(row["text"], row["'=x"]) for row in csv_rows(name)] == [(s, "'=y") for s in safe]
    assert [row["text"] for row in csv_rows("raw.csv")] == texts
    for name in ("safe.csv", "raw.csv", "decided.csv"):
        assert load(name, "text").items == texts


def test_escape_sequences_do_not_reach_the_terminal(run, save, monkeypatch):
    save(
        "a.jsonl",
        [
            {"text": "\x1b[2J\x9b", "label": "\x1b[31ma\x07", "\x1b]0;": 1},
            {"text": "b", "label": "b"},
        ],
    )
    said = run("init p a.jsonl --task text")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    said += run("export p -o - --format csv") + run("export p -o -")
    assert "\\x1b[31ma" in said
    assert not {"\x1b", "\x07", "\x9b"} & set(said)


@pytest.mark.parametrize("command", ["export p", "predict p"])
def test_no_input_is_overwritten_by_any_name(run, save, folder, monkeypatch, tickets, command):
    run(f"init p {tickets} --task text --costs {save('costs.csv', COSTS)}")
    before = Path(tickets).read_bytes()
    Path("link.csv").symlink_to(tickets)
    os.link(tickets, "hard.csv")
    for name in (tickets, "link.csv", "hard.csv", "costs.csv", "p/labels.sqlite", "p/project.toml"):
        assert "never overwritten" in run(f"{command} -o {name} --format csv", status=2)
    Path("moved").mkdir()
    for name in ("p", tickets):
        shutil.move(name, "moved")
    monkeypatch.chdir("moved")
    run(f"{command} -o {tickets}", status=2)
    assert Path(tickets).read_bytes() == before


def test_a_failed_export_leaves_the_earlier_one(run, folder, monkeypatch, tickets):
    run(f"init p {tickets} --task text --labels a,b")
    run("export p -o out.jsonl.gz")
    before = set(folder.iterdir())

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert "free some space" in run("export p -o out.jsonl.gz --only-labelled", status=2)
    assert set(folder.iterdir()) == before
    assert gzip.decompress(Path("out.jsonl.gz").read_bytes()).count(b"\n") == 4


@pytest.mark.parametrize(
    ("output", "cause"),
    [("o.docx", "--format"), ("o.conllu", "tagged words"), ("no/o.csv", "no folder")],
)
def test_an_output_that_cannot_be_written(run, tickets, output, cause):
    run(f"init p {tickets} --task text --labels a,b")
    assert cause in run(f"export p -o {output}", status=2)


def test_add_follows_the_first_file_and_takes_only_what_is_new(run, save, tickets):
    run(f"init p {tickets} --task text --label-column Verdict")
    save("more.csv", "verdict,body,id\n,NA,009\nBILLING,Another,010\n")
    assert "Already in the project: 1 item" in run("add p more.csv")
    assert "Added 0 items" in run("add p more.csv")
    assert "Added 1 item;" in run(f"add p {save('lines.txt', 'Another' + chr(10) + 'Fresh')}")
    run("export p -o out.csv")
    rows = [(row["ID"], row["Body"], row["Verdict"]) for row in csv_rows("out.csv")]
    assert rows[4:] == [("010~2", "Another", "billing"), ("6", "Fresh", "")]
    assert "Added 2 items" in run("add p lines.txt --keep-duplicates")


def test_add_is_all_or_nothing(run, save, tickets):
    run(f"init p {tickets} --task text --label-column Verdict")
    save("more.csv", "text,label\nFine,billing\nNew kind,legal\n")
    assert "line 3" in run("add p more.csv", status=2)
    assert "now holds 6" in run("add p more.csv --labels legal")
    assert settings().labels == ["billing", "hardware", "legal"]


def test_add_does_not_start_trusting_machine_labels(run, save):
    run(f"init p {save('a.conllu', TREEBANK)} --task tagging --existing-labels suggest")
    run(f"add p {save('b.conllu', conllu('1¦Sal¦_¦NOUN'))}")
    with lw.open("p") as project:
        assert (len(project), project.learner.labelled) == (3, {})


def test_predict_writes_the_learners_probabilities_and_decisions(run, save, tickets):
    run(f"init p {tickets} --task text --label-column Verdict --costs {save('costs.csv', COSTS)}")
    save("new.csv", "Body,Verdict,decision\nRefund missing,unheard of,old\nZebra,,\n")
    run("predict p new.csv -o out.csv")
    run("predict p new.csv -o out.jsonl")
    with lw.open("p") as project:
        texts = ["Refund missing", "Zebra"]
        probabilities, decisions = (
            project.learner.predict_proba(texts),
            project.learner.predict(texts),
        )
    rows = csv_rows("out.csv")
    assert list(rows[0]) == [
        "Body",
        "Verdict",
        "original_decision",
        "p_billing",
        "p_hardware",
        "decision",
    ]
    assert [row["decision"] for row in rows] == decisions
    assert [float(row["p_hardware"]) for row in rows] == pytest.approx(probabilities[:, 1])
    first = jsonl_rows("out.jsonl")[0]
    assert (first["Verdict"], first["decision"]) == ("unheard of", decisions[0])
    assert first["probabilities"]["billing"] == pytest.approx(probabilities[0, 0])
    run("predict p new.csv -o new.csv", status=2)


def test_predict_reads_a_headerless_table_without_its_label(run, save):
    save("a.csv", "low,1,1\nhigh,9,9\nlow,2,1\nhigh,8,9\n")
    run("init p a.csv --task table --label-column 1")
    run(f"predict p {save('new.csv', '1,2' + chr(10) + '9,8')} -o out.csv")
    assert [row["decision"] for row in csv_rows("out.csv")] == ["low", "high"]


def test_predicted_tags_are_marked_as_such(run, save):
    run(f"init p {save('a.conllu', TREEBANK)} --task tagging")
    save("new.txt", "Vamos a el mar.")
    for output in ("o.conllu", "o.csv", "o.json", "o.iob2"):
        run(f"predict p new.txt -o {output}")
    tags = ["VERB", "ADP", "DET", "NOUN", "PUNCT"]
    for output in ("o.conllu", "o.iob2"):
        assert load(output, "tagging").truth == [tags]
        assert "# labelworth = predicted" in Path(output).read_text()
    assert [row["decision"] for row in csv_rows("o.csv")] == tags
    [row] = json.loads(Path("o.json").read_bytes())
    assert sum(row["probabilities"][0].values()) == pytest.approx(1, abs=1e-5)


def test_prodigys_yes_and_no_go_back_out_until_the_item_is_labelled(run, save):
    asked = [("Late", "a", "reject"), ("Late", "b", "reject"), ("Fine", "a", "accept")]
    tasks = [
        {"text": text, "label": label, "answer": answer, "_view_id": "classification"}
        for text, label, answer in [*asked, ("No lid", "a", "reject")]
    ]
    run(f"init p {save('a.jsonl', tasks)} --labels a,b,c,d")
    run(f"import p {save('b.csv', 'id,label' + chr(10) + '3,d')} --annotator kim")
    run("export p -o out.jsonl --format prodigy")
    *same, changed = jsonl_rows("out.jsonl")
    assert (same, changed["accept"]) == (tasks[:3], ["d"])


def test_an_exported_workbook_is_imported_again(run, save):
    run(f"init p {save('a.csv', table_text([['text', 'label'], ['=Late', 'a'], ['Fine', 'b']]))}")
    run("export p -o out.xlsx")
    assert "2 were there already" in run("import p out.xlsx --annotator kim")
