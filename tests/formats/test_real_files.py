import re
from pathlib import Path

import pytest

from labelworth.errors import InputError
from labelworth.formats.exported import Destination, Exported
from labelworth.formats.options import ReadOptions
from labelworth.formats.reading import load
from labelworth.formats.registry import write


def written_back(path):
    data = load(path, "tagging")
    items = (Exported(0, record, record.label, record.label and "file") for record in data.records)
    write(items, Destination("out.conllu", data.task, data.labels, data.sources))
    return data, Path("out.conllu").read_bytes()


def test_every_treebank_comes_back_byte_for_byte(real_data, folder):
    paths = sorted(real_data.glob("ud_*/*.conllu"))
    assert paths
    for path in paths:
        assert written_back(path)[1] == path.read_bytes(), path


def test_valid_cases_come_back_through_a_project(real_data, run, save):
    paths = sorted(real_data.glob("conllu_test_cases/valid/*.conllu"))
    assert paths
    for path in paths:
        run(f"init {path.stem} {save(path.name, path.read_bytes())} --task tagging")
        run(f"export {path.stem} -o out.conllu")
        assert Path("out.conllu").read_bytes() == path.read_bytes(), path


def test_invalid_cases_are_read_correctly_or_refused_with_a_line(real_data, folder):
    paths = sorted(real_data.glob("conllu_test_cases/invalid-*/*.conllu"))
    assert paths
    for path in paths:
        try:
            data, back = written_back(path)
        except InputError as error:
            assert re.match(rf"{re.escape(str(path))}, line \d+: ", str(error))
            continue
        blocks = re.split(r"\n\s*\n", path.read_text(encoding="utf-8"))
        words = [re.findall(r"(?m)^\d+\t([^\t]*)", block) for block in blocks]
        assert data.items == [sentence for sentence in words if sentence], path
        assert back.rstrip() == path.read_bytes().rstrip(), path


@pytest.mark.parametrize(
    ("name", "task", "options", "items", "labels", "counted"),
    [
        ("banking77/train.csv", "text", {}, 10_003, 77, 10_003),
        (
            "sms_spam/SMSSpamCollection",
            "text",
            {"label_column": "1", "quotes": "text"},
            5574,
            2,
            5574,
        ),
        ("screening_bannach_brown/Bannach-Brown_2019.csv", "text", {}, 1993, 2, 1993),
        ("german_credit/german.data", "table", {"label_column": "last"}, 1000, 2, 1000),
        ("satimage/sat.tst", "table", {"label_column": "last"}, 2000, 6, 2000),
        ("uner_english_ewt/en_ewt-ud-test.iob2", "spans", {}, 2077, 3, 1088),
        ("wnut17/wnut17train.conll", "spans", {}, 3394, 6, 1975),
        ("wnut17/emerging.test.annotated", "spans", {}, 1287, 6, 1079),
    ],
)
def test_public_data_has_its_published_counts(
    real_data, name, task, options, items, labels, counted
):
    data = load(real_data / name, task, ReadOptions(**options))
    assert (len(data.items), len(data.labels), data.report.labels.total()) == (
        items,
        labels,
        counted,
    )
