"""Whatever is written is read back as it was, and whatever is saved by others is read."""

import gzip
import re
import shutil

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from labelworth.errors import InputError
from labelworth.formats.amounts import exact_number
from labelworth.formats.cells import cell_to_list
from labelworth.formats.costs import read_utility
from labelworth.formats.exported import Destination, Exported
from labelworth.formats.files import guard, unguard
from labelworth.formats.options import ReadOptions
from labelworth.formats.reading import load
from labelworth.formats.records import Record, SourceFile
from labelworth.formats.registry import write
from labelworth.tasks import task_type
from labelworth.text.display import printable
from labelworth.text.iob2 import spans_of, to_iob2
from labelworth.text.splitting import sentence_slices, word_slices
from tests.formats.samples import table_text, workbook

quickly = settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
AWKWARD = [
    *"ab Z09\"',;|\t\r\n=+-@#_[]{}\\.é€中👩\u200d\u2028\x1b",
    "NA",
    "text",
    "007",
    '""',
    "\r\n",
]
texts = st.lists(st.sampled_from(AWKWARD), max_size=12).map("".join)
filled = texts.filter(lambda text: word_slices(text))
NAMES = {
    "parquet": "a.parquet",
    "ris": "a.ris",
    "xlsx": "a.xlsx",
    "fasttext": "a.txt",
    "spacy-iob": "a.iob",
    "conll2003": "a.conll",
    "csv": "a.csv",
    "tsv": "a.tsv",
    "conllu": "a.conllu",
    "iob": "a.iob2",
}
SEVERAL = ["a", "C#", "c, d", "none", "[e]"]
ROW_FORMATS = ["csv", "tsv", "jsonl", "json", "prodigy", "doccano", "label-studio", "parquet"]


def written_and_read(form, task, records, labels, source=None):
    items = [Exported(0, r, r.label, None if r.label is None else "project") for r in records]
    task = task_type(*task.split())
    if form == "brat":
        shutil.rmtree("a.json", ignore_errors=True)
    to = Destination(
        NAMES.get(form, "a.json"), task, labels, [source or SourceFile("made", "text")]
    )
    assert write(items, to, form) == len(records)
    return load(to.path, task).records


@pytest.mark.parametrize("form", ROW_FORMATS)
@quickly
@given(
    st.lists(st.tuples(texts, st.sampled_from([None, "a", "=b", "c, d"])), min_size=1, max_size=5)
)
def test_classes(folder, form, rows):
    records = [Record(f"0{at}", text, label=label) for at, (text, label) in enumerate(rows)]
    back = written_and_read(form, "text", records, ["a", "=b", "c, d"])
    assert [(r.id, r.text, r.label) for r in back] == [(r.id, r.text, r.label) for r in records]


@pytest.mark.parametrize("form", ROW_FORMATS)
@quickly
@given(
    st.lists(
        st.fixed_dictionaries(
            {
                "x": st.none() | st.floats(allow_nan=False, allow_infinity=False),
                "kind": st.sampled_from([None, "a", "=b", "007", "c;d"]),
            }
        ),
        min_size=1,
        max_size=5,
    )
)
def test_tables(folder, form, rows):
    records = [Record(str(at), "row", fields=row, label="a") for at, row in enumerate(rows)]
    source = SourceFile("made", "python", {"field_kinds": {"x": "number", "kind": "text"}})
    back = written_and_read(form, "table", records, ["a", "b"], source)
    assert [(r.fields, r.label) for r in back] == [(row, "a") for row in rows]


@pytest.mark.parametrize("form", [*ROW_FORMATS, "conllu", "iob"])
@pytest.mark.parametrize("task", ["tagging", "spans"])
@quickly
@given(st.lists(filled, min_size=1, max_size=3), st.randoms(use_true_random=False))
def test_sentences(folder, form, task, sentences, random):
    tags = ["NOUN", "VERB"] if task == "tagging" else ["O", "B-A", "I-A", "I-b c"]
    records = []
    for at, text in enumerate(sentences):
        slices = word_slices(text)
        label = [random.choice(tags) for _ in slices]
        label = None if random.random() < 0.2 else to_iob2(label) if task == "spans" else label
        records.append(Record(f"s{at}", text, [text[a:b] for a, b in slices], slices, label=label))
    back = written_and_read(form, task, records, task_type(task).label_type.declared(tags))
    assert [(r.id, r.words, r.label) for r in back] == [(r.id, r.words, r.label) for r in records]
    if form in ROW_FORMATS:
        assert [(r.text, r.offsets) for r in back] == [(r.text, r.offsets) for r in records]


@pytest.mark.parametrize("form", ROW_FORMATS)
@settings(quickly, max_examples=10)
@given(
    st.lists(st.none() | st.lists(st.sampled_from(SEVERAL), unique=True), min_size=1, max_size=4)
)
def test_several_labels(folder, form, labels):
    records = [Record(f"0{at}", "a b", label=label) for at, label in enumerate(labels)]
    assert [r.label for r in written_and_read(form, "text several", records, SEVERAL)] == labels


@pytest.mark.parametrize("form", ROW_FORMATS)
@settings(quickly, max_examples=10)
@given(st.lists(st.none() | st.floats(-1e20, 1e20), min_size=1, max_size=4))
def test_numbers(folder, form, labels):
    records = [Record(f"0{at}", "a b", label=label) for at, label in enumerate(labels)]
    assert [r.label for r in written_and_read(form, "text number", records, [])] == labels


@pytest.mark.parametrize("form", ["ris", "fasttext"])
@quickly
@given(st.lists(st.tuples(filled, st.sampled_from([None, "0", "1", "=b"])), min_size=1, max_size=5))
def test_formats_of_one_line_keep_every_word_and_label(folder, form, rows):
    rows = [("First", "1"), *rows]
    records = [Record(f"0{at}", text, label=label) for at, (text, label) in enumerate(rows)]
    back = written_and_read(form, "text", records, ["0", "1", "=b"])
    assert [(r.text.split(), r.label) for r in back] == [(text.split(), y) for text, y in rows]


@st.composite
def entity_records(draw):
    records = []
    for at, text in enumerate(draw(st.lists(filled, min_size=1, max_size=3))):
        slices = word_slices(text := "Ana " + text.replace("|", "/"))
        tags = ["B-A", *(draw(st.sampled_from(["O", "B-A", "I-A", "I-B"])) for _ in slices[1:])]
        records.append(
            Record(f"s{at}", text, [text[a:b] for a, b in slices], slices, None, to_iob2(tags))
        )
    return records


@pytest.mark.parametrize("form", ["spacy-iob", "conll2003"])
@quickly
@given(entity_records())
def test_bare_formats_keep_words_and_entities(folder, form, records):
    back = written_and_read(form, "spans", records, ["A", "B"])
    assert [(r.words, r.label) for r in back] == [(r.words, r.label) for r in records]


@quickly
@given(entity_records())
def test_brat_keeps_every_entity(folder, records):
    def entities(some):
        spans = ((r, *span) for r in some for span in spans_of(r.label))
        return [(r.text[r.offsets[a][0] : r.offsets[b - 1][1]], kind) for r, a, b, kind in spans]

    assert entities(written_and_read("brat", "spans", records, ["A", "B"])) == entities(records)


@quickly
@given(entity_records())
def test_webanno_as_its_manual_describes_it(save, records):
    def escaped(text):
        return (
            re.sub(r"[\\\[\]|_;*]|->", r"\\\g<0>", text).replace("\t", "\\t").replace("\r", "\\r")
        )

    lines = ["#FORMAT=WebAnno TSV 3.3", "#T_SP=webanno.custom.Thing|kind", ""]
    for number, record in enumerate(records, 1):
        lines += ["", *(f"#Text={escaped(line)}" for line in record.text.split("\n"))]
        cells = {
            at: f"{kind}[{a + 1}]" for a, b, kind in spans_of(record.label) for at in range(a, b)
        }
        for at, (word, place) in enumerate(zip(record.words, record.offsets, strict=True)):
            a, b = (len(record.text[:edge].encode("utf-16-le")) // 2 for edge in place)
            lines.append(f"{number}-{at + 1}\t{a}-{b}\t{escaped(word)}\t{cells.get(at, '_')}\t")
    back = load(save("a.tsv", "\n".join(lines)), "spans").records
    assert [(r.text, r.words, r.label) for r in back] == [
        (r.text, r.words, r.label) for r in records
    ]


@given(st.lists(filled, min_size=1, max_size=5))
def test_lists_as_python_and_numpy_print_them(words):
    assert cell_to_list(str(words)) == cell_to_list(str(np.array(words, dtype=object))) == words


@settings(quickly, max_examples=150)
@given(
    st.lists(st.tuples(filled, st.sampled_from(["a", "b", ""])), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["", "Title\r\n\r\n"]),
    st.booleans(),
)
def test_tables_saved_by_the_csv_module(save, rows, delimiter, encoding, title, packed):
    numbered = [(f"00{at}", *row) for at, row in enumerate(rows)]
    content = (title + table_text([("id", "text", "label"), *numbered], delimiter, "\r\n")).encode(
        encoding
    )
    options = ReadOptions(quotes="cells" if delimiter == "\t" else None)
    data = load(save("a.csv", gzip.compress(content) if packed else content), "text", options)
    assert [(r.id, r.text, r.label or "") for r in data.records] == numbered


@quickly
@given(
    st.lists(st.tuples(st.text("ab=,é7", min_size=1), st.integers(0, 3)), min_size=1, max_size=5)
)
def test_workbooks(save, rows):
    data = load(save("a.xlsx", workbook({"S": [("text", "label"), *rows]})), "text")
    assert [(r.text, int(r.label)) for r in data.records] == rows


@quickly
@given(st.lists(filled, min_size=1, max_size=5))
def test_plain_text_loses_no_character(save, lines):
    data = load(save("a.txt", "\n".join(lines)), "tagging", ReadOptions(format="text"))
    read = "".join(word for words in data.items for word in words)
    assert read == "".join("".join(lines).split())


@quickly
@given(
    st.lists(st.decimals(-9999, 9999, places=2), min_size=4, max_size=4),
    st.sampled_from([",.", ";,", "\t,"]),
)
def test_cost_tables(save, costs, marks):
    a, b, c, d = (str(cost).replace(".", marks[1]) for cost in costs)
    content = table_text([("", "y", "x"), ("y", d, c), ("x", b, a)], marks[0])
    matrix = read_utility(save("c.csv", content), ["x", "y"], costs=False).matrix
    assert matrix[:, ::-1].ravel().tolist() == [float(cost) for cost in costs]


@given(st.decimals(-(10**9), 10**9, places=3))
def test_grouped_numbers(value):
    assert exact_number(f"{value:,}", "point") == value
    assert exact_number(f"{value:,}".translate(str.maketrans(",.", ".,")), "comma") == value


@given(st.text() | texts)
def test_words_are_slices_that_leave_out_only_spaces(text):
    slices = word_slices(text)
    assert "".join(text[a:b] for a, b in slices) == "".join(text.split())
    assert [word for sentence in sentence_slices(text, slices) for word in sentence] == slices


@given(texts)
def test_the_formula_guard_is_inert_and_reversible(text):
    assert unguard(guard(text)) == text
    if guard(text).lstrip()[:1] in tuple("=+-@"):
        assert float(text.replace(",", ".")) <= 0


@given(st.text() | texts)
def test_harmless_text_has_no_control_character(text):
    assert all(c >= " " and not "\x7f" <= c <= "\x9f" for c in printable(text))


@settings(max_examples=5, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(filled, st.sampled_from([None, "0", "1.50", "=b"])), min_size=10))
def test_a_workbook_keeps_every_text_and_label(folder, rows):
    rows = [("007", "0"), ("12.5", None), ("=1+1", "=b"), *rows]
    records = [Record(f"0{at}", text, label=label) for at, (text, label) in enumerate(rows)]
    back = written_and_read("xlsx", "text", records, ["0", "1.50", "=b"])
    assert [(r.id, r.text, r.label) for r in back] == [(r.id, r.text, r.label) for r in records]


def test_a_text_is_not_cut_to_fit_a_workbook(folder):
    with pytest.raises(InputError, match="row 2 does not fit"):
        written_and_read("xlsx", "text", [Record("1", "a" * 40_000)], ["a", "b"])
