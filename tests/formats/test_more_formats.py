"""RIS, brat, WebAnno, fastText, word|tag, Parquet and lists in cells; and what is refused."""

import io
import json
from pathlib import Path

import pytest
import rispy
import xlsxwriter

import labelworth as lw
from labelworth.cli import main
from labelworth.errors import InputError
from labelworth.formats.isolated_readers import read_parquet
from labelworth.formats.options import ReadOptions
from labelworth.formats.reading import load
from labelworth.tasks import task_type
from tests.formats.samples import BRAT, WEBANNO, answers, conllu, jsonl_rows, parquet, table_text

REFERENCES = """\
Provider: A library

1.
TY  - JOUR
T1  - Owls at
  dusk
AU  - Ito, K.
N2  - They hunt.
N2  - UK - based too.
ZZ  - kept
N1  - <p>ASReview_irrelevant</p>
ER  -

TY  - BOOK
ID  - b7
TI  - Moths
N1  - RAYYAN-INCLUSION: {"Kim"=>"Included", "Lou"=>"Excluded", "Max"=>"Maybe"}
ER  - \n"""


def teach(labels):
    with lw.open("p") as project:
        for index, label in labels.items():
            project.learner.teach(index, label)


@pytest.mark.parametrize("name", ["a.ris", "a.txt"])
@pytest.mark.parametrize("gap", ["  - ", " - ", "\xa0\xa0– "])
def test_references_are_their_titles_and_abstracts(save, name, gap):
    data = load(
        save(name, REFERENCES.replace("  - ", gap)), "text", ReadOptions(["keep", "exclude"])
    )
    assert data.items == ["Owls at dusk\n\nThey hunt. UK - based too.", "Moths"]
    assert data.truth == ["exclude", None]
    assert answers(data.records[1]) == [("Kim", "keep"), ("Lou", "exclude")]


def test_decisions_go_where_asreview_and_reference_managers_look(save, run):
    run(f"init p {save('a.ris', REFERENCES)}")
    run(f"add p {save('b.csv', 'title,abstract,authors' + chr(10) + 'Bats,They fly.,A; B')}")
    teach({0: "1"})
    run("export p -o out.ris")
    owls, _, bats = rispy.loads(Path("out.ris").read_text())
    assert (owls["notes"], owls["keywords"]) == (["ASReview_relevant"], ["labelworth: 1"])
    assert owls["unknown_tag"] == {"ZZ": ["kept"]}
    assert (bats["abstract"], bats["authors"]) == ("They fly.", ["A", "B"])
    assert bats["notes"] == ["ASReview_not_seen"]


def test_a_reference_without_its_end_is_not_dropped(save):
    with pytest.raises(InputError, match="line 14: this reference has no `ER"):
        load(save("a.ris", REFERENCES.removesuffix("ER  - \n")), "text")


@pytest.mark.parametrize("column", ["included", "asreview_label", "final_included"])
def test_asreviews_columns(save, column):
    save(
        "a.csv",
        f"Primary Title,Abstract Note,{column}\nOwls,Hunt.,1.0\nBats,,0\nMoths,,-1\nAnts,,NaN\n",
    )
    data = load("a.csv", "text")
    assert (data.items[0], data.truth) == ("Owls\n\nHunt.", ["1", "0", None, None])


@pytest.mark.parametrize(
    ("cells", "given", "truth"),
    [
        ([0, 1, -1], ["0", "1"], ["0", "1", None]),
        ([-1, 1], [], ["-1", "1"]),
        ([0, 1, -1], ["-1", "0", "1"], ["0", "1", "-1"]),
    ],
)
def test_minus_one_is_no_label_beside_labels_from_zero(save, cells, given, truth):
    save("a.jsonl", [{"text": "t", "label": cell} for cell in cells])
    data = load("a.jsonl", "text", ReadOptions(given))
    assert data.truth == truth
    assert any("-1" in note for note in data.report.notes) == (None in truth)


@pytest.mark.parametrize("files", [["c"], ["c/d.txt"], ["c/d.ann"], ["c/d.ann", "c/d.txt"]])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_brat_is_read_by_either_of_its_files(save, files, ending):
    save("c/d.txt", BRAT[0].replace("\n", ending))
    save("c/d.ann", BRAT[1])
    data = load(files, "spans")
    assert data.items[2:] == [["New", "York", "."], ["Rain", "fell", "."]]
    assert data.truth[0] == ["O", "B-PER", "I-PER", "O", "B-ORG", "O"]
    assert data.truth[2:] == [["B-LOC", "I-LOC", "O"], ["O"] * 3]


def test_brat_comes_back_with_the_relations_that_still_hold(save, run):
    save("c/d.txt", BRAT[0])
    save("c/d.ann", BRAT[1])
    save("c/new.txt", "Nobody has seen this.\n")
    save("c/new.ann", "")
    assert "5 items, 20 words, 4 with a label" in run("init p c")
    run("export p -o same --format brat")
    assert [Path("same", name).read_text() for name in ("d.txt", "d.ann")] == list(BRAT)
    teach({2: ["O", "B-LOC", "O"]})
    run("export p -o changed --format brat")
    lines = Path("changed/d.ann").read_text().splitlines()
    assert lines[2:] == ["T4\tLOC 41 45\tYork", "R1\tFounded Arg1:T1 Arg2:T2"]
    assert "not an empty folder" in run("export p -o c --format brat", status=2)
    assert "never overwritten" in run("export p -o c/d.txt --format csv", status=2)


def test_webanno_gives_the_layer_that_suits_the_task(save):
    data = load(save("a.tsv", WEBANNO), "spans")
    assert data.items == [["🎉", "Ana", "Ruiz", "saw", "ex_New", "York"], ["Rain"]]
    assert data.truth == [["O", "B-PER", "I-PER", "O", "O", "B-BIG_CITY"], ["O"]]
    assert (data.records[0].id, data.records[0].text) == ("s1", "🎉 Ana Ruiz saw\nex_NewYork")
    assert load("a.tsv", "tagging").truth == [["SYM", "NNP", "NNP", "VBD", "NNP"], ["NN"]]


def test_fasttext_labels_leave_the_text(save):
    save("a.txt", "__label__b_c late, and\tbroken __comment__hm\nfine __label__a\nunseen\n")
    data = load("a.txt", "text", ReadOptions(["a", "b c"]))
    assert (data.items, data.truth) == (["late, and\tbroken", "fine", "unseen"], ["b c", "a", None])
    save("b.txt", "__label__a __label__b both\n")
    assert load("b.txt", task_type("text", "several")).truth == [["a", "b"]]


@pytest.mark.parametrize(
    "content",
    [
        "Ana|B-PER a|b|O\nLyon|I-LOC\n",
        "Ana|B-PER\na|b|O\n\nLyon|B-LOC\n",
        "Ana|NNP|B-PER a|b|DT|O\nLyon|NNP|U-LOC",
    ],
)
@pytest.mark.parametrize("name", ["a.iob", "a.txt"])
def test_words_and_tags_parted_by_bars(save, name, content):
    data = load(save(name, content), "spans")
    assert (data.items, data.truth) == ([["Ana", "a|b"], ["Lyon"]], [["B-PER", "O"], ["B-LOC"]])


@pytest.mark.parametrize(
    "row",
    [
        ("""['Ana', "'s"]""", "['B-PER', 'O']"),
        ("""['Ana'\n "'s"]""", "[ 1  0]"),
        ('["Ana", "\'s"]', "[1, 0]"),
        ("Ana 's", "[(0, 3, 'PER')]"),
    ],
)
def test_lists_in_cells(save, run, row):
    run(f"init p {save('a.csv', table_text([('tokens', 'ner_tags'), row]))} --labels O,B-PER,I-PER")
    run("export p -o out.jsonl")
    [found] = jsonl_rows("out.jsonl")
    assert (found["words"], found["label"]) == (["Ana", "'s"], ["B-PER", "O"])


@pytest.mark.parametrize("cell", ["a|b", "a; b", "a#b", "a, b", "['a', 'b']", "['a' 'b']"])
def test_several_labels_in_a_cell(save, cell):
    save("a.csv", table_text([("text", "label"), ("x", cell), ("y", "[]"), ("z", "")]))
    assert load("a.csv", task_type("text", "several")).truth == [["a", "b"], [], None]


def test_numbers_as_labels(save):
    number = task_type("text", "number")
    assert load(save("a.csv", "text;label\nx;2,5\ny;-1\nz;NA\n"), number).truth == [2.5, -1, None]
    with pytest.raises(InputError, match=r"line 2.*--decimal"):
        load(save("a.csv", "text;label\nx;1,250\n"), number)


def test_parquet_offers_all_its_classes_in_their_order(save):
    save("a", parquet({"text": ["x", "y"], "stars": [2, -1]}, stars=["few", "some", "many"]))
    data = load("a", "text")
    assert (data.truth, data.labels) == (["many", None], ["few", "some", "many"])


def test_a_null_character_in_a_name_does_not_abort_the_export_of_parquet(save):
    save("a.jsonl", json.dumps({"text": "x", "label": "a", "no\0te": "y", "more": [{"k\0": 1}]}))
    assert main(["init", "p", "a.jsonl", "--task", "text", "--labels", "a,b"]) == 0
    assert main(["export", "p", "-o", "b.parquet"]) == 0
    (columns, _), row = read_parquet(Path("b.parquet").read_bytes())
    cells = dict(zip(columns, row, strict=True))
    assert (cells["no\ufffdte"], json.loads(cells["more"])) == ("y", [{"k\0": 1}])


@pytest.mark.parametrize(
    ("misc", "options"),
    [
        (("Tag=B-PER", "Chunk=B-VP|Tag=O"), {}),
        (("B-PER", "O"), {}),
        (("ner=S-PER", "_"), {}),
        (("A=B-X|B=B-PER", "A=O|B=O"), {"label_column": "b"}),
    ],
)
def test_entities_under_any_key_of_misc(save, misc, options):
    lines = [f"{at}¦w{'¦_' * 7}¦{cell}\n" for at, cell in enumerate(misc, 1)]
    data = load(save("a.conllu", conllu("".join(lines))), "spans", ReadOptions(**options))
    assert data.truth == [["B-PER", "O"]]


def test_hidden_sheets_and_merged_cells(save):
    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed) as book:
        old, new = book.add_worksheet("Old"), book.add_worksheet("New")
        old.write_column("A1", ["text", "stale"])
        new.merge_range("A1:B2", "A title")
        new.write_column("A3", ["text", "one", "two", "three"])
        new.write("B3", "label")
        new.merge_range("B4:B5", "a")
        new.activate()
        old.hide()
    data = load(save("a.xlsx", packed.getvalue()), "text")
    assert (data.items, data.truth) == (["one", "two", "three"], ["a", "a", None])
    assert load("a.xlsx", "text", ReadOptions(sheet="old")).items == ["stale"]


@pytest.mark.parametrize(
    ("name", "content", "title"),
    [
        ("a.txt", "@article{k,\n  title = {Owls}\n}\n", "BibTeX"),
        ("a.txt", "<1>\nUI  - 12\nTI  - Owls\n".encode("utf-16"), "Medlars"),
        ("a", "%0 Journal Article\n%T Owls\n", "EndNote"),
        ("a.txt", "12|t|Owls\n12|a|They hunt.\n", "PubTator"),
        ("a.data", '<?xml version="1.0"?>\n<a/>', "XML"),
        ("a.txt", "% Flowers\n@RELATION iris\n\n@ATTRIBUTE x REAL\n", "ARFF"),
        ("a.txt", "1 1:0.5 3:2\n-1 2:1 3:0\n", "LIBSVM"),
        ("a.yml", "- a\n- b\n", "YAML"),
        ("a.csv", "%PDF-1.4\n1 0 obj\n", "PDF"),
        ("a.docx", b"PK\x03\x04", "office document"),
        ("a.tsv", WEBANNO, "WebAnno"),
    ],
)
def test_a_known_format_is_never_lines_of_text(save, name, content, title):
    with pytest.raises(InputError, match=f"{name} is .*{title}"):
        load(save(name, content), "text")


def test_format_text_overrules_a_refusal(save):
    assert load(save("a.xml", "<a/>\n"), "text", ReadOptions(format="text")).items == ["<a/>"]


@pytest.mark.parametrize(
    ("content", "options", "warning"),
    [
        (
            "text,verdict\nOne day,ok\nTwo days,ok\nA week,slow\n",
            "--labels a,b",
            "'verdict' may hold",
        ),
        ('{"text": "Ana", "spans": [[0, 3, "X"]]}\n', "--labels a,b", "holds spans"),
        ("text,label\n,a\n ,b\n", "", "every text in a is empty"),
    ],
)
def test_an_ambiguous_project_comes_with_a_warning(save, run, content, options, warning):
    said = run(f"init p {save('a', content)} --task text {options}")
    assert any(line.startswith("Warning") and warning in line for line in said.splitlines())


def test_an_error_further_down_does_not_change_the_guess(save, run):
    said = run(f"init p {save('a.conllu', conllu('1¦a¦_¦X' + chr(10) + '3¦b'))}", status=2)
    assert "line 2: the ID is '3'" in said
    assert "task tagging is a guess" in said


def test_a_wide_row_is_known_again_by_all_its_cells(save, run):
    header = [f"x{at}" for at in range(150)]
    rows = [[1.5] * 149 + [last, label] for last, label in ((1, "a"), (2, "b"))]
    said = run(f"init p {save('a.csv', table_text([[*header, 'label'], *rows]))} --task table")
    assert "0 duplicates" in said
    save("b.csv", table_text([header, ["1,5"] * 149 + ["2,0"], ["1,5"] * 150], ";"))
    assert "Added 1 item" in run("add p b.csv")
