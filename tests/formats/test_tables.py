import bz2
import gzip
import io
import lzma
import sys

import pytest

from labelworth.errors import InputError
from labelworth.formats.options import ReadOptions
from labelworth.formats.reading import load
from tests.formats.samples import TICKETS, table_text, workbook

HEADED = [("id", "text", "label"), *TICKETS]
CLEAN = table_text(HEADED)
SAVED_AS = {
    "clean.csv": CLEAN,
    "mark.csv": CLEAN.encode("utf-8-sig"),
    "utf16.csv": CLEAN.encode("utf-16"),
    "utf16-unmarked.csv": CLEAN.encode("utf-16-be"),
    "unicode-text.txt": table_text(HEADED, "\t", "\r\n").encode("utf-16"),
    "windows.csv": table_text(HEADED, ";", "\r\n").encode("cp1252"),
    "unended.csv": CLEAN.rstrip("\n"),
    "tabs.csv": table_text(HEADED, "\t"),
    "tabs.tsv": table_text(HEADED, "\t"),
    "bars.csv": table_text(HEADED, "|"),
    "declared.csv": "sep=;\n" + table_text(HEADED, ";"),
    "titled.csv": "Tickets, all of March\n\n" + CLEAN,
    "padded-titles.csv": "Tickets;;\nExported;today;\n;;\n" + table_text(HEADED, ";"),
    "gaps.csv": table_text([HEADED[0], (), *TICKETS[:2], ("", " ", ""), *TICKETS[2:], ()]),
    "header-twice.csv": table_text([*HEADED[:3], HEADED[0], *HEADED[3:]]),
    "careless.csv": CLEAN.replace("id,text,label", " ID,Text ,LABEL ").replace(
        "NA,billing", "NA, BILLING "
    ),
    "trailing-commas.csv": table_text([(*row, "", "") for row in HEADED]),
    "short-last-row.csv": CLEAN.rstrip(",\n"),
    "reordered.csv": table_text([row[::-1] for row in HEADED]),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "packed.csv.bz2": bz2.compress(CLEAN.encode()),
    "packed-but-unnamed.csv": lzma.compress(CLEAN.encode()),
    "unpacked-by-a-browser.csv.gz": CLEAN,
    "utf32.csv": CLEAN.encode("utf-32"),
    "no-extension": CLEAN,
    "book.xlsx": workbook({"Empty": [], "Tickets": [("March",), (), *HEADED]}),
}


def seen(data):
    return [(record.id, record.text, record.label) for record in data.records]


@pytest.mark.parametrize("name", SAVED_AS)
def test_every_way_of_saving_gives_the_same_items(save, name):
    data = load(save(name, SAVED_AS[name]), "text")
    assert seen(data) == TICKETS
    assert data.labels == ["billing", "hardware"]


def test_standard_input_may_be_packed(monkeypatch):
    packed = io.BytesIO(gzip.compress(CLEAN.encode("utf-16")))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(packed))
    assert seen(load("-", "text")) == TICKETS


def test_a_space_after_every_comma_is_not_text(save):
    data = load(save("a.csv", 'id, text, label\n1, "Yes, now", a\n2, No, b\n'), "text")
    assert seen(data) == [("1", "Yes, now", "a"), ("2", "No", "b")]


@pytest.mark.parametrize(
    "texts",
    [
        ['"Until six', 'A "free" trip', 'fine then"'],
        ['"Until six', "A free trip", 'fine then"'],
        ['"Never closed', "A free trip", "fine then"],
    ],
)
@pytest.mark.parametrize("title", ["", "Messages\n\n"])
def test_stray_quotes_in_a_tsv_swallow_no_rows(save, texts, title):
    rows = zip(["ham", "spam", "ham"], texts, strict=True)
    save("a.tsv", f"{title}label\ttext\n" + "".join(f"{a}\t{b}\n" for a, b in rows))
    with pytest.raises(InputError, match="--quotes text"):
        load("a.tsv", "text")
    data = load("a.tsv", "text", ReadOptions(quotes="text"))
    assert (data.items, data.truth) == (texts, ["ham", "spam", "ham"])


@pytest.mark.parametrize("first", ["Review", "Where is my parcel?\t"])
def test_a_lone_cell_above_rows_without_a_header_may_be_a_title(save, first):
    save("a.tsv", f"{first}\nIt came broken.\tbad\nAll is well.\tgood\nToo slow.\tbad\n")
    with pytest.raises(InputError, match="--first-row 1 or --first-row 2"):
        load("a.tsv", "text", ReadOptions(label_column="2"))
    for line, truth in ((1, [None, "bad", "good", "bad"]), (2, ["bad", "good", "bad"])):
        assert load("a.tsv", "text", ReadOptions(label_column="2", first_row=line)).truth == truth


@pytest.mark.parametrize("units", ["kg,cm,", "-,-,", "[kg],,class"])
def test_a_row_of_units_is_no_item(save, units):
    save("a.csv", f"mass,height,label\n{units}\n3,50,cat\n30,70,dog\n")
    with pytest.raises(InputError, match=r"line 2.*units.*--first-row 3"):
        load("a.csv", "table")
    assert load("a.csv", "table", ReadOptions(first_row=3)).items[0] == {"mass": 3, "height": 50}
    assert len(load("a.csv", "table", ReadOptions(first_row=2)).items) == 3


def test_a_row_of_units_is_no_reference(save):
    rows = "Soil,It erodes.,2020\nTides,They turn.,2021\n"
    save("a.csv", f"title,abstract,year\n,,AD\n{rows}")
    with pytest.raises(InputError, match=r"line 2.*units.*--first-row 3"):
        load("a.csv", "text")
    assert len(load("a.csv", "text", ReadOptions(first_row=3)).items) == 2
    save("b.csv", f"title,abstract,year\nBirds,They sing.,in press\n{rows}")
    assert len(load("b.csv", "text").items) == 3


def test_a_first_row_with_missing_values_is_an_item(save):
    assert load(save("a.csv", "x,y,label\nNA,?,a\n1,2,b\n"), "table").truth == ["a", "b"]


def test_one_column_keeps_its_commas(save):
    data = load(save("a.csv", 'text\nYes, now\nNo,\n"Two\nlines"\n'), "text")
    assert data.items == ["Yes, now", "No,", "Two\nlines"]


def test_title_and_abstract_are_joined(save):
    content = "record_id,title,abstract,label_included\n4,Mice,They ran.,1\n5,Rats,,0.0\n"
    assert seen(load(save("a.csv", content), "text")) == [
        ("4", "Mice\n\nThey ran.", "1"),
        ("5", "Rats", "0"),
    ]


@pytest.mark.parametrize(
    ("content", "task", "cause", "settled", "items"),
    [
        ("apple\npear\n", "text", "--no-header", ReadOptions(header_row=0), ["apple", "pear"]),
        (
            "id,ask,reply\n1,Is it on?,Yes it is\n",
            "text",
            "--text-column",
            ReadOptions(text_columns=["3"]),
            ["Yes it is"],
        ),
        (
            "x;label\n1,250;a\n3;b\n",
            "table",
            "line 2.*--decimal",
            ReadOptions(decimal="comma"),
            [{"x": 1.25}, {"x": 3.0}],
        ),
        (
            'text,label\n"Hi" he said,a\n',
            "text",
            "line 2.*--quotes text",
            ReadOptions(quotes="text"),
            ['"Hi" he said'],
        ),
        (
            "0,1,2\n5,1,7\n",
            "text",
            "line 1.*--header-row 1",
            ReadOptions(header_row=1, text_columns=["2"]),
            ["7"],
        ),
    ],
)
def test_ambiguity_names_the_option_that_settles_it(save, content, task, cause, settled, items):
    with pytest.raises(InputError, match=cause):
        load(save("a.csv", content), task)
    assert load("a.csv", task, settled).items == items


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("text,label\nfine,a\nnot, fine,b\nfine too,a\n", "line 3: this row has 3 cells"),
        ('text,label\nfine,a\n"open,b\nfine,a\n', "line 3: a quotation mark .* never closed"),
        ('text,label\n"Yes, now" ,a\n', "line 2: text or a space follows the quotation mark"),
        ("id,text\n1,fine\n2\n", "line 3: this row has 1 cell"),
        (gzip.compress(CLEAN.encode())[:-9], "incomplete gzip"),
        (b"PK\x03\x04 and no more", "not a spreadsheet"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a text file"),
    ],
)
def test_a_broken_file_is_refused_with_its_place(save, content, cause):
    with pytest.raises(InputError, match=rf"a\.csv.*{cause}"):
        load(save("a.csv", content), "text")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'size,zip,land,label\n"1,200.5",01067,NA,a\nNA,10115,,b\n-3,80331,DE,a\n'),
        ("a.csv", "size;zip;land;label\n1.200,5;01067;NA;a\n?;10115;;b\n−3;80331;DE;a\nTotal;;;\n"),
        ("a.csv", ",size,zip,land,label\n0,1200.5,01067,NA,a\n1,,10115,,b\n2,-3,80331,DE,a\n"),
        (
            "a.xlsx",
            workbook(
                {
                    "S": [
                        ("size", "zip", "land", "label"),
                        (1200.5, "01067", "NA", "a"),
                        (None, 10115, None, "b"),
                        (-3, 80331, "DE", "a"),
                    ]
                }
            ),
        ),
        (
            "a.jsonl",
            [
                {"size": 1200.5, "zip": "01067", "land": "NA", "label": "a"},
                {"zip": "10115", "label": "b"},
                {"size": -3, "zip": "80331", "land": "DE", "label": "a"},
            ],
        ),
    ],
)
def test_tables_mix_numbers_codes_and_missing_values(save, name, content):
    assert load(save(name, content), "table").items == [
        {"size": 1200.5, "zip": "01067", "land": "NA"},
        {"size": None, "zip": "10115", "land": None},
        {"size": -3.0, "zip": "80331", "land": "DE"},
    ]


def test_cells_parted_by_spaces_without_a_header(save):
    data = load(
        save("a.data", "A1  6 1\nA2 48 2\nA1 12 1\n"), "table", ReadOptions(label_column="last")
    )
    assert data.items[1] == {"column1": "A2", "column2": 48.0}
    assert data.truth == ["1", "2", "1"]


def test_a_word_among_numbers_is_reported(save):
    data = load(save("a.csv", "x,label\n1,a\n2,b\nabout 3,a\n4,b\n"), "table")
    assert "'about 3' on line 4 is not a number" in data.report.notes[0]


def test_mixed_decimal_marks_are_refused(save):
    with pytest.raises(InputError, match=r"mixes.*line 2.*line 3"):
        load(save("a.csv", "x;label\n1.5;a\n2,5;b\n"), "table")


def test_a_later_file_must_match_the_first(save):
    save("a.csv", "x,y,label\n1,p,a\n2,q,b\n")
    assert load(["a.csv", save("b.csv", "Y,X\n7,3\n")], "table").items[2] == {"x": 3.0, "y": "7"}
    with pytest.raises(InputError, match=r"c\.csv lacks the columns 'y'"):
        load(["a.csv", save("c.csv", "x,label\n1,a\n")], "table")


def test_sheets_are_chosen_by_name(save):
    save("a.xlsx", workbook({"One": [("text",), ("first",)], "Two": [("text",), ("second",)]}))
    assert "'Two'" in load("a.xlsx", "text").report.notes[0]
    assert load("a.xlsx", "text", ReadOptions(sheet="two")).items == ["second"]


def test_repeated_ids_are_made_unique_unless_the_column_was_named(save):
    data = load(save("a.csv", "id,text\nx,a\nx,b\nx,a\n"), "text")
    assert [record.id for record in data.records] == ["x", "x~2", "x~3"]
    assert data.report.duplicates == 1
    with pytest.raises(InputError, match="line 3: the id 'x' is used twice"):
        load("a.csv", "text", ReadOptions(id_column="id"))


def test_given_labels_set_the_spelling_and_refuse_others(save):
    options = ReadOptions(labels=["Spam", "Ham"])
    assert load(save("a.csv", "text,label\na,spam\nb,NA\n"), "text", options).truth == [
        "Spam",
        None,
    ]
    with pytest.raises(InputError, match="line 2: the label 'eggs'"):
        load(save("a.csv", "text,label\na,eggs\n"), "text", options)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_lie_at_the_end_of_a_long_file(save, encoding):
    content = ("plain words " * 1000 + "\n") * 300 + "café\n"
    assert load(save("a.txt", content.encode(encoding)), "text").items[-1] == "café"


def test_a_stray_zero_byte_does_not_make_utf16(save):
    assert load(save("a.csv", "text\nab\0\ncd\0\n"), "text").items == ["ab\0", "cd\0"]
    lines = ["你好世界你好世界", "再见朋友再见朋友"]
    assert load(save("a.txt", "\n".join([*lines, ""]).encode("utf-16-le")), "text").items == lines


def test_a_given_label_in_the_first_row_shows_that_it_is_an_item(save):
    options = ReadOptions(labels=["pos", "neg"], label_column="2")
    data = load(save("a.csv", "good film,pos\nbad film,neg\n"), "text", options)
    assert data.truth == ["pos", "neg"]


@pytest.mark.parametrize(
    ("text", "encoding", "shown"),
    [
        ("Café – très cher", "cp1252", "Café – très cher"),
        ("Добрый вечер", "cp1251", "Добрый вечер"),
        ("mały żółw był", "cp1250", "ma³y ¿ó³w by³"),
        ("café", "mac_roman", "cafŽ"),
    ],
)
def test_a_guessed_encoding_is_shown_with_a_sample(save, text, encoding, shown):
    [note] = load(save("a.csv", f"text\nplain\n{text}\n".encode(encoding)), "text").report.notes
    assert f"as in {shown!r}" in note
    assert "--encoding" in note
    assert load("a.csv", "text", ReadOptions(encoding=encoding)).items == ["plain", text]


@pytest.mark.parametrize(
    "text", ["Jùjú", "I won´t", "Créé en 1999,", "1,,_=9+#-|€,", "IT’S A DEAL\x92", "_ _ _ _"]
)
def test_valid_utf8_is_never_taken_for_another_encoding(save, text):
    assert load(save("a.txt", f"text\n{text}"), "text").items[-1] == text


def test_the_source_column_of_an_export_is_no_label(save):
    save("a.csv", "text,label,label_source\nHello,a,project\n")
    with pytest.raises(InputError, match="only says where labels came from"):
        load("a.csv", "text", ReadOptions(label_column="last"))
