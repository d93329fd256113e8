"""Feeds damaged files to every reader, and what they accept to every writer.

A file must be read or refused with an `InputError` that names it. What was read must survive
being exported and read again. Usage: `python -m benchmarks.fuzz_files [CPU_SECONDS [SEED]]`.
"""

import gzip
import json
import random
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from labelworth.errors import InputError
from labelworth.formats.amounts import parse_count, parse_pay
from labelworth.formats.costs import read_utility
from labelworth.formats.exported import Destination, Exported
from labelworth.formats.options import ReadOptions
from labelworth.formats.reading import load
from labelworth.formats.registry import FORMATS, writable, write
from labelworth.tasks import ANSWERS, task_type
from tests.formats.samples import (
    BRAT,
    TICKETS,
    TREEBANK,
    WEBANNO,
    conllu,
    parquet,
    table_text,
    workbook,
)

SPAN = {"start": 3, "end": 6, "text": "Ana", "labels": ["PER"]}
RESULTS = [{"value": SPAN}, {"value": {"choices": ["a"]}}]
OBJECTS = [
    {"id": 1, "text": "Ana ran", "label": "a", "spans": [{"start": 0, "end": 3, "label": "P"}]},
    {"text": "Ana ran", "tokens": ["Ana", "ran"], "tags": ["B-PER", "O"], "x": 1.5},
    {"text": "Ana ran", "accept": ["a"], "answer": "accept", "spans": [], "meta": {"id": 2}},
    {"id": 3, "text": "Ana ran", "label": [[0, 3, "PER"]], "Comments": []},
    {"data": {"text": "🎉 Ana ran"}, "annotations": [{"result": RESULTS}], "predictions": []},
    {"text": "🎉 Ana ran", "ner": [SPAN], "annotation_id": 1, "lead_time": 1},
    {"id": "4", "text": "row", "label": "a", "label_source": "file", "fields": {"x": 1, "y": "b"}},
]
OBJECTS += [
    {"text": "Ana ran", "label": "a", "answer": "reject", "_input_hash": 1, "_session_id": "x"},
    {
        "text": "🎉 Ana",
        "spans": [{"start": 2, "end": 5, "label": "P", "score": 1}],
        "answer": "accept",
    },
    {
        "text": "Ana ran",
        "annotations": [{"label": 1, "user": 2, "start_offset": 0, "end_offset": 3}],
    },
    {
        "text": "Ana ran",
        "entities": [{"id": 1, "label": "P", "start_offset": 0, "end_offset": 3}],
        "relations": [{"from_id": 1, "to_id": 1}],
    },
    {
        "data": {"text": "🎉 Ana ran"},
        "meta": {},
        "annotations": [
            {"completed_by": {"id": 1}, "result": [{"id": "x", "from_name": "n", "value": SPAN}]},
            {"result": [{"type": "taxonomy", "value": {"taxonomy": [["a"]]}}, {"from_id": "x"}]},
        ],
    },
    {"text": "Ana ran", "id": 1, "mood": "a", "annotator": 1, "annotation_id": 1, "lead_time": 1},
]
ROWS = ("text", "table")
WORDS = ("tagging", "spans")
SEEDS = [
    ("a.conllu", WORDS, TREEBANK),
    ("a.iob2", WORDS, "# id = 1\n1\tAna\tB-PER\t-\n2\t#ran\tO\t-\n\n1\tOslo\tS-LOC\t-\n"),
    ("a.conll", WORDS, "-DOCSTART- -X- O\n\nAna NNP I-PER\nran VBD O\n\nOslo NNP I-LOC\n"),
    ("a.csv", ROWS + WORDS, table_text([("id", "text", "label"), *TICKETS])),
    ("a.csv", WORDS, 'text,words,label\nAna ran,Ana ran,B-PER O\nHi,"[""Hi""]",O\n'),
    ("a.csv", ROWS, "Loans;;\n\nx;town;label\n1.200,5;Oslo;a\nNA;;b\n-3;Lyon;a\n"),
    ("a.csv", WORDS, "sentence_id,word,tag\n1,Ana,B-PER\n,ran,O\n2,Hi,O\n"),
    ("a.tsv", ROWS, 'ham\t"See you\nspam\tWin a "free" trip\nham\tok then"\n'),
    ("a.txt", ("text", *WORDS), "Dr. Lee's out. (Why?) 我爱 https://example.org 👩‍🔬\n\nIt ends\n"),
    ("a.xlsx", ROWS, workbook({"S": [("id", "text", "label"), *TICKETS]})),
    ("a.csv", ("costs",), "true;a;b;ask\na;0;5,0;0,2\nb;1;0;0,2\n"),
    (
        "a.ris",
        ("text",),
        "TY  - JOUR\nTI  - Naps\nAB  - We\n slept.\nN1  - ASReview_relevant\nER  - \n" * 2,
    ),
    ("a.txt", ("text",), "__label__a Ana ran\n__label__b Rain __comment__x\nNothing\n"),
    ("a.iob", WORDS, "Ana|NNP|B-PER ran|VBD|O\nOslo|NNP|I-LOC\n"),
    ("a.tsv", WORDS, WEBANNO),
    ("a.ann", WORDS, BRAT[1]),
    ("a.parquet", ROWS, parquet({"text": ["a b", "c"], "label": [0, -1]}, label=["a", "b"])),
    ("a.conllu", WORDS, conllu("1¦Ana¦_¦_¦_¦_¦_¦_¦_¦Tag=B-PER|x=y\n2¦ran¦_¦_¦_¦_¦_¦_¦_¦Tag=O\n")),
    ("a.csv", WORDS, "tokens,ner_tags\n['Ana' 'ran'],\"['B-PER', 'O']\"\n"),
    ("a.csv", ROWS, "id,text,label,Comments\n1,Ana ran,a#b,\n2,Rain,a,x\n"),
    (
        "a.csv",
        ROWS,
        "annotation_id,annotator,id,lead_time,mood,text\n1,x,1,2,a,Ana\n2,y,1,2,b,Ana\n",
    ),
    ("a.csv", ROWS, "id,text,label,x\n1,Ana,0,1e3\n1,Ana,-1,2\n2,Rain,1,NA\n"),
    ("a.json", ROWS + WORDS, json.dumps(OBJECTS[4:5], indent=1)),
    *(("a.jsonl", ROWS + WORDS, f"{json.dumps(row)}\n" * 2) for row in OBJECTS),
]
PIECES = [
    *"\t\n\r ,;|\"'#_-=.[]{}:\\019\0\x1b\x1f\x85\xa0\u2028\ufeff²٣é🎉",
    *["\n\n", "\r\n", '""', "text", "label", "id", "B-", "I-X", "1e999", "\\ud83d", "-DOCSTART-"],
]
VALUES = [
    None,
    True,
    0,
    -1,
    2.5,
    float("nan"),
    10**30,
    "",
    " ",
    "a",
    "O",
    [],
    {},
    [[]],
    [{}],
    [None],
    ["a", 1],
    {"text": 1},
]
OPTIONS = [
    *[ReadOptions()] * 6,
    ReadOptions(overlaps="longest", offsets="utf-16", empty_spans="labelled"),
    ReadOptions(worker_column="id", id_column="none"),
    ReadOptions(header_row=0),
    ReadOptions(header_row=2, label_column="last"),
    ReadOptions(labels=["a", "b", "PER"], predictions=True),
    ReadOptions(split="files", pretokenised=True, quotes="text", label_column="none"),
]


def _with_other_value(value, rng):
    if isinstance(value, (list, dict)) and value and rng.random() < 0.8:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = _with_other_value(value[key], rng)
        return value
    return json.loads(json.dumps(rng.choice(VALUES)))


def damaged(name, content, rng):
    """The bytes of a seed after a few random changes."""
    if name.endswith("jsonl") and rng.random() < 0.6:
        rows = [_with_other_value(json.loads(line), rng) for line in content.splitlines()]
        return "\n".join(map(json.dumps, rows)).encode()
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(content) + 1)
        end = start + rng.choice([0, 0, 1, 1, 3, 20, len(content)])
        piece = rng.choice(PIECES)
        other = rng.randrange(len(content) + 1)
        piece = piece.encode() if isinstance(content, bytes) else piece
        piece = rng.choice([piece, piece, piece[:0], content[other : other + 25]])
        content = content[:start] + piece + content[end:]
    if isinstance(content, str):
        content = content.encode(rng.choice(["utf-8"] * 8 + ["utf-16", "cp1252"]), "replace")
    if rng.random() < 0.05:
        content = gzip.compress(content, mtime=0)
    if content and rng.random() < 0.05:
        at = rng.randrange(len(content))
        content = content[:at] + rng.randbytes(1) + content[at + 1 :]
    return content


def _comparable(record, task):
    item = record.words or (None if task == "table" else record.text)
    return record.id, item, record.label


def check(path, task, options, rng):
    """Whether the file was read. Any exception is a bug."""
    try:
        if task == "costs":
            return bool(read_utility(path))
        kinds = [answer for answer, tasks in ANSWERS.items() if task in tasks]
        data = load(path, task_type(task, rng.choice(["one", *kinds])), options)
    except InputError as error:
        assert str(path) in str(error) or "--" in str(error), "the message does not say where"
        return False
    items = [Exported(0, r, r.label, None if r.label is None else "project") for r in data.records]
    file_format = rng.choice(
        [name for name in writable() if FORMATS[name].suits(data.task) and name != "spacy"]
    )
    out = path.with_name(f"out.{file_format}")
    if out.is_dir():
        shutil.rmtree(out)
    write(items, Destination(out, data.task, data.labels, data.sources), file_format)
    if items and file_format in ("jsonl", "json", "csv", "tsv"):
        back = load(out, data.task).records
        assert [_comparable(r, task) for r in back] == [
            _comparable(r, task) for r in data.records
        ], file_format
        assert len(back[0].fields or ()) >= len(data.records[0].fields or ()), file_format
    return True


def fuzz(cases, seed, seconds=float("inf")):
    """Counts by outcome, and the smallest input for each kind of crash."""
    rng, outcomes, problems = random.Random(seed), Counter(), {}
    deadline = time.process_time() + seconds
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "brat.txt").write_text(BRAT[0], encoding="utf-8")
        while outcomes.total() < cases and time.process_time() < deadline:
            name, tasks, content = rng.choice(SEEDS)
            task, options = rng.choice(tasks), rng.choice(OPTIONS)
            path = Path(folder, name if rng.random() < 0.8 else "a")
            path = path.with_stem("brat") if name == "a.ann" else path
            path.write_bytes(data := damaged(name, content, rng))
            amount = damaged("", "1,200.50", rng).decode(errors="replace")
            try:
                outcomes["read" if check(path, task, options, rng) else "refused"] += 1
                try:
                    parse_pay(f"hour:{amount}"), parse_count(amount)
                except InputError:
                    continue
            except Exception as error:
                outcomes["crashes"] += 1
                frame = traceback.extract_tb(error.__traceback__)[-1]
                kind = f"{task}: {error!r:.40} at {Path(frame.filename).name}:{frame.lineno}"
                if kind not in problems or len(data) < len(problems[kind][0]):
                    problems[kind] = (data, path.name, OPTIONS.index(options), amount, str(error))
    return outcomes, problems


def main():
    seconds, seed = map(int, [*sys.argv[1:], *["120", "0"][len(sys.argv) - 1 :]])
    outcomes, problems = fuzz(sys.maxsize, seed, seconds)
    print("| Files | Read | Refused | Crashes |\n| --- | --- | --- | --- |")
    counts = [outcomes.total(), outcomes["read"], outcomes["refused"], outcomes["crashes"]]
    print("| " + " | ".join(f"{count:,}" for count in counts) + " |")
    for kind, example in problems.items():
        print(f"\n{kind}\n    {example!r}", file=sys.stderr)
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
