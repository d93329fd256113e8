import json

import pytest

from labelworth.errors import InputError
from labelworth.formats.records import Record
from labelworth.sources.machines.base import Instructions
from labelworth.sources.machines.patterns import TokenPattern
from labelworth.sources.machines.questions import SpansQuestion
from labelworth.sources.machines.rules import RuleOptions, Rules
from labelworth.tasks import make_task
from tests.project.samples import HAM, SPAM, edit


def rules(task, labels, folder=".", answer="one", **options):
    told = Instructions(make_task(task, labels, answer), labels, folder=folder)
    machine = Rules(RuleOptions(**options), told)
    return lambda text: (
        machine.answer(Record("", text, None if task == "text" else text.split())).label
    )


def test_a_text_gets_a_class_only_where_the_rules_that_match_agree():
    say = rules(
        "text",
        ["ham", "spam"],
        words={"spam": ["Prize", "free cash", "免费"], "Ham": ["mum", "prize giving"]},
        regex={"spam": r"\b09\d{4}"},
    )
    texts = ["A PRIZE!", "free  cash", "call 091234", "领取免费礼物", "at the prize giving"]
    assert list(map(say, texts)) == ["spam"] * 4 + ["ham"]
    assert list(map(say, ["surprize", "pri ze", "mum won a prize", ""])) == [None] * 4


def test_curly_and_straight_apostrophes_match_each_other():
    say = rules("text", ["a", "b"], words={"a": ["Al's bar"], "b": ["Jo’s"]})
    assert list(map(say, ["at Al’s bar", "at Al's bar", "at Jo's"])) == ["a", "a", "b"]


def test_several_labels_and_tags_get_all_that_matches():
    words = {"a": ["one"], "b": ["two"]}
    assert rules("text", ["a", "b", "c"], answer="several", words=words)("two one") == ["a", "b"]
    assert rules("tagging", ["a", "b"], words=words)("two or one") == ["b", None, "a"]


def test_spans_come_from_lists_and_patterns_and_the_longest_wins(tmp_path):
    (tmp_path / "names.txt").write_text("ada\r\n\r\nO'Neil \r\n", encoding="utf-8-sig")
    patterns = [
        {"label": "LOC", "pattern": "New York"},
        {"label": "LOC", "pattern": [{"LOWER": "ada"}, {"lower": {"IN": ["street", "road"]}}]},
    ]
    (tmp_path / "p.jsonl").write_text("\n".join(map(json.dumps, patterns)) + "\n")
    say = rules("spans", ["PER", "LOC"], tmp_path, words={"PER": "names.txt"}, patterns="p.jsonl")
    assert say("Ada of Ada Street New York") == ["B-PER", "O", "B-LOC", "I-LOC", "B-LOC", "I-LOC"]
    assert (say("O ' Neil"), say("new york")) == (["B-PER", "I-PER", "I-PER"], None)


PATTERNS = [
    [{"IS_TITLE": True, "OP": "+"}, {"TEXT": "Inc"}],
    [{"LOWER": "the", "OP": "?"}, {"LENGTH": {">=": 4}, "IS_ALPHA": True}],
    [{"IS_DIGIT": True}, {"IS_PUNCT": True, "OP": "*"}, {"IS_DIGIT": True}],
    [{"ORTH": {"REGEX": "^[A-Z]"}, "OP": "{2,3}"}],
    [{"LOWER": {"NOT_IN": ["the"]}}, {}, {"IS_UPPER": True}],
    [{"LOWER": "the"}, {"IS_LOWER": True, "OP": "!"}],
    [{"IS_DIGIT": True, "OP": "{2}"}],
]


def test_token_patterns_match_what_spacy_s_do():
    spacy = pytest.importorskip("spacy")
    words = [
        "The",
        "Big",
        "Red",
        "Inc",
        "sold",
        "12",
        "-",
        "-",
        "7",
        "9",
        "of",
        "the",
        "NEW",
        "units",
        "to",
        "the",
        "firm",
    ]
    vocabulary = spacy.blank("xx").vocab
    for pattern in PATTERNS:
        matcher = spacy.matcher.Matcher(vocabulary)
        matcher.add("x", [pattern])
        theirs = {match[1:] for match in matcher(spacy.tokens.Doc(vocabulary, words))}
        assert set(TokenPattern(pattern).matches(words)) == theirs != set()


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("{", "line 2"),
        ('{"label": "ORG", "pattern": "x"}', "line 2: a rule gives 'ORG'"),
        ('{"label": "PER", "pattern": [{"POS": "NOUN"}]}', "line 2: POS needs spaCy"),
        ('{"label": "PER", "pattern": [{"TEXT": {"REGEX": "("}}]}', "line 2"),
        ('{"label": "PER", "pattern": [{"LENGTH": {">": "x"}}]}', "line 2"),
        ('["PER"]', "line 2: each line"),
    ],
)
def test_a_bad_pattern_is_refused_with_its_line(tmp_path, line, complaint):
    (tmp_path / "p.jsonl").write_text("\n" + line)
    with pytest.raises(InputError, match=complaint):
        rules("spans", ["PER"], tmp_path, patterns="p.jsonl")


def test_quoted_spans_take_whole_words_in_order():
    quoted = [("Paris", "PER"), ("Paris", "LOC"), ("ar", "LOC"), ("Mr. Li", "PER"), ("", "PER")]
    spans = [{"text": text, "label": label} for text, label in quoted]
    item = Record("", "", ["Mr", ".", "Li", "met", "Paris", "in", "Paris"])
    tags = SpansQuestion(["PER", "LOC"]).read(spans, item)
    assert tags == ["B-PER", "I-PER", "I-PER", "O", "B-PER", "O", "B-LOC"]


def test_rules_are_free_follow_their_edits_and_earn_their_reliability(make, run):
    lists = {
        "good": {"machine": "rules", "words": {"spam": SPAM[:4], "ham": HAM[:4]}},
        "bad": {"machine": "rules", "words": {"ham": [SPAM[4]], "spam": [HAM[4]]}},
    }
    project = make(count=60, labelled=30, pay="item:1", budget=0, sources=lists)
    for name in lists:
        assert ("abstained" in run("ask", project.path, "--source", name)) == (name == "bad")
    found = {
        x["source"]: x["accuracy"] for x in run("agreement", project.path, "--json")["sources"]
    }
    assert found["bad"] < 0.5 < 0.85 < found["good"]
    events = len(list(project.log.events()))
    run("ask", project.path, "--source", "bad")
    assert (len(list(project.log.events())), project.log.spent()) == (events, 0)
    edit(project, f'["{SPAM[4]}"]', "[]"), edit(project, f'["{HAM[4]}"]', '["nothing"]')
    run("ask", project.path, "--source", "bad")
    assert [x["source"] for x in run("agreement", project.path, "--json")["sources"]] == ["good"]
