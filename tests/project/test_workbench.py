import subprocess
import sys
import threading
from decimal import Decimal

import pytest

import labelworth as lw
from labelworth.errors import ConflictError, InputError
from labelworth.formats.records import Record, SourceFile
from labelworth.project import create
from labelworth.project.integrity import check
from labelworth.workbench import dispatcher
from labelworth.workbench.views import Assignment
from tests.project.samples import COSTS, edit, label, records, take, truth


@pytest.mark.parametrize("task", ["text", "table", "tagging", "spans"])
def test_a_pool_is_labelled_to_its_end(make, bench, task):
    project = make(task, count=25, labelled=3, pay="item:0.10")
    workbench = bench(project)
    done = label(workbench, 22)
    assert len({item.id for item in done}) == 22
    assert take(workbench).reason == "pool"
    assert all(entry.label == truth(task, entry.record) for entry in project.entries())
    progress = workbench.close()
    assert (progress.labelled, progress.mine, progress.spent) == (25, 22, Decimal("2.20"))
    assert check(project.path) == []


def test_the_first_item_is_the_learners_first_query(make, bench):
    project = make("tagging", labelled=4, pay="word:0.01")
    query, item = project.learner.query(10)[0], bench(project).next()
    assert (item.index, item.shown, item.price) == (query.index, query.suggestion, query.cost)
    assert len(item.confidence) == len(item.words)


@pytest.mark.parametrize("labelled", [19, 20])
def test_a_value_is_shown_once_the_model_has_a_record(make, bench, labelled):
    item = bench(make(count=40, labelled=labelled, audit=0)).next()
    assert (item.purpose, item.value is not None) == ("ranked", labelled == 20)


def test_the_budget_is_spent_to_the_cent_and_no_further(make, bench):
    workbench = bench(make(pay="item:0.10", budget="0.7"))
    label(workbench, 7)
    assert take(workbench).reason == "budget"
    assert workbench.progress().budget_left == 0


def test_a_budget_that_buys_some_words_but_no_sentence_ends(make, bench):
    workbench = bench(make("tagging", pay="word:0.01", budget="0.13"))
    label(workbench, 2)
    assert take(workbench).reason == "budget"


def test_raising_the_budget_lets_work_go_on(make, bench):
    project = make(pay="item:1", budget=1)
    workbench = bench(project)
    label(workbench)
    assert take(workbench).reason == "budget"
    edit(project, "budget = 1 ", "budget = 20 ")
    assert isinstance(take(workbench), Assignment)


def test_undo_goes_back_step_by_step_and_then_forward_again(make, bench):
    project = make(pay="item:0.10")
    workbench = bench(project)
    first, second = label(workbench, 2)
    third = workbench.next()
    assert workbench.undo().id == second.id
    back = workbench.undo()
    assert (back.id, back.shown, back.shown_from) == (first.id, truth("text", first), "earlier")
    assert workbench.undo() is None
    assert project.learner.labelled == {}
    assert workbench.progress().spent == 0
    assert [item.id for item in label(workbench, 3)] == [first.id, second.id, third.id]
    assert workbench.progress().session_labelled == 3


def test_undo_works_after_reopening(make, bench):
    project = make("tagging")
    with bench(project) as workbench:
        (done,) = label(workbench)
    again = bench(project, refresh=False).undo()
    assert (again.id, again.shown, again.positions) == (done.id, truth("tagging", done), None)


def test_a_skipped_item_goes_to_others_but_not_back_to_the_skipper(make, bench):
    project = make(count=3)
    ann = bench(project)
    skipped = ann.next()
    ann.skip()
    ann.refresh()
    assert skipped.id not in [item.id for item in label(ann, 2)]
    assert "1 skipped" in take(ann).message
    assert take(bench(project, "bob")).id == skipped.id
    with pytest.raises(ConflictError, match="bob is working on that item"):
        ann.revisit(skipped.index)


def test_a_flag_sends_an_item_to_review_and_a_review_settles_it(make, bench):
    project = make(count=2, pay="item:1")
    ann = bench(project)
    item = ann.next()
    assert ann.flag("is this a joke?").flagged
    ann.skip()
    label(ann)
    owner = bench(project, "owner")
    assert take(owner).reason == "pool"
    assert [row.id for row in owner.review_queue()] == [item.id]
    assert owner.revisit(item.index, review=True).notes[0].text == "is this a joke?"
    owner.submit("ham")
    assert owner.review_queue() == []
    assert project.entry(item.index).origin == "review"
    assert owner.progress().spent == 2


def test_undoing_a_flag_keeps_the_item(make, bench):
    workbench = bench(make())
    item = workbench.next()
    workbench.flag()
    after = workbench.undo()
    assert (after.id, after.flagged, after.confidence) == (item.id, False, item.confidence)


def test_machine_tags_are_shown_but_are_no_labels(make, bench):
    project = make("tagging", labelled=30, existing="suggest")
    item = bench(project).next()
    assert (item.shown, item.shown_from) == (truth("tagging", item), "file")
    assert project.learner.labelled == {}


def test_only_the_blanks_of_a_partly_tagged_sentence_are_asked_and_paid(tmp_path, bench):
    record = Record("a", "the dog sees", ["the", "dog", "sees"], label=["DET", None, "VERB"])
    settings = {"task": "tagging", "labels": ["DET", "NOUN", "VERB"], "pay": "word:1"}
    project = create(tmp_path / "p", settings, [(SourceFile("s", "jsonl"), [record])])
    workbench = bench(project)
    assert workbench.next().positions == [1]
    workbench.submit(["NOUN", "NOUN", "NOUN"])
    assert project.entry(0).label == ["DET", "NOUN", "VERB"]
    assert workbench.progress().spent == 1


@pytest.mark.parametrize("task", ["tagging", "spans"])
def test_single_words_are_asked_until_each_is_paid_once(make, bench, task):
    project = make(task, count=6, unit="word", pay="word:0.01")
    workbench = bench(project)
    (first,) = label(workbench)
    kept = project.entry(first.index).label
    assert [at for at, tag in enumerate(kept) if tag] == first.positions
    while isinstance(item := take(workbench), Assignment):
        workbench.submit(truth(task, item))
    assert (item.reason, workbench.progress().spent) == ("pool", Decimal("0.30"))
    assert all(entry.label == truth(task, entry.record) for entry in project.entries())


@pytest.mark.parametrize("wrong", ["eggs", None, ["ham"], 3])
def test_an_invalid_answer_saves_nothing_and_keeps_the_item(make, bench, wrong):
    workbench = bench(make())
    item = workbench.next()
    with pytest.raises(InputError):
        workbench.submit(wrong)
    assert workbench.next() == item
    assert workbench.progress().labelled == 0


def test_browsing_finds_by_text_note_and_label_and_a_correction_returns(make, bench):
    project = make(labelled=2)
    workbench = bench(project)
    item = workbench.next()
    workbench.note("Überraschend")
    workbench.submit("ham")
    waiting = workbench.next()
    assert [row.id for row in workbench.browse("üBERRASCHEND")] == [item.id]
    assert [row.id for row in workbench.browse(only="mine")] == [item.id]
    assert item.id in [row.id for row in workbench.browse(item.text.upper(), label="ham")]
    assert len(workbench.browse(only="all")) == 30
    assert workbench.revisit(item.index).shown == "ham"
    workbench.submit("spam")
    assert project.entry(item.index).label == "spam"
    assert workbench.next().id == waiting.id


def test_neighbours_stay_within_their_file(make, bench):
    project = make(count=3)
    project.add([(SourceFile("more", "jsonl"), records("text", 3, seed=1))])
    workbench = bench(project)
    workbench.revisit(2)
    before, after = workbench.neighbours()
    assert ([row.id for row in before], after) == (["i0", "i1"], [])


def test_a_label_added_midway_is_learned_and_keeps_the_owners_comments(make, bench):
    project = make(utility={"costs": COSTS}, labelled=4)
    edit(project, "task =", "# the owner's remark\ntask =")
    workbench = bench(project)
    item = workbench.next()
    workbench.add_label("scam", key="c", description="asks for money")
    workbench.submit("scam")
    workbench.refresh()
    assert workbench.notice is None
    assert workbench.info.labels[-1].key == "c"
    assert "# the owner's remark" in (project.path / "project.toml").read_text()
    learner = project.learner
    assert learner.labelled[item.index] == "scam"
    assert learner.utility.matrix.tolist() == [[0, -5, -5], [-1, 0, -5], [-5, -5, 0]]
    with pytest.raises(InputError, match="already"):
        workbench.add_label("SCAM")


def test_a_fixed_token_split_reaches_the_model_and_the_entries(make, bench):
    project = make("tagging", count=5, pay="word:1")
    workbench = bench(project)
    item = workbench.next()
    first, second, *rest = item.words
    with pytest.raises(InputError, match="characters must stay"):
        workbench.retokenise(["other", *rest])
    words = [first, second[0], second[1:], *rest]
    changed = workbench.retokenise(words)
    assert (changed.words, len(changed.shown), changed.confidence[1]) == (words, 6, 0)
    workbench.submit(["DET", "NOUN", "NOUN", "VERB", "DET", "NOUN"])
    workbench.refresh()
    entry = project.entry(item.index)
    assert [entry.record.text[a:b] for a, b in entry.record.offsets] == words
    assert entry.read_words == item.words
    assert len(project.learner.labelled[item.index]) == 6
    assert (workbench.notice, check(project.path)) == (None, [])


def test_changing_the_split_of_a_labelled_sentence_keeps_the_other_tags(make, bench):
    project = make("tagging", count=2, labelled=1)
    workbench = bench(project)
    words = workbench.revisit(0).words
    workbench.retokenise([words[0] + words[1], *words[2:]])
    assert project.entry(0).label == [None, "VERB", "DET", "NOUN"]
    workbench.submit(["NOUN", "VERB", "DET", "NOUN"])
    assert project.entry(0).label == ["NOUN", "VERB", "DET", "NOUN"]


def test_labelling_never_waits_for_training(make, bench, monkeypatch):
    workbench = bench(make(count=100))
    training, release = threading.Event(), threading.Event()
    query = lw.Learner.query

    def slow(*arguments, **options):
        training.set()
        assert release.wait(60)
        return query(*arguments, **options)

    monkeypatch.setattr(lw.Learner, "query", slow)
    worker = threading.Thread(target=workbench.refresh)
    worker.start()
    assert training.wait(60)
    done = []
    for _ in range(30):
        done.append(workbench.next())
        workbench.submit("ham")
    release.set()
    worker.join()
    assert workbench.notice is None
    assert len({item.id for item in [*done, *label(workbench, 20)]}) == 50


def test_a_reopened_project_shows_its_item_without_loading_a_model(make, bench):
    project = make(labelled=4)
    with bench(project) as workbench:
        item = workbench.next()
        workbench.refresh()
    script = (
        "import sys; from labelworth.workbench.local import LocalWorkbench\n"
        "item = LocalWorkbench.open(sys.argv[1], 'ann').next()\n"
        "print(item.id, item.shown, {'sklearn', 'scipy', 'labelworth.learner'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, project.path], text=True)
    assert printed.split() == [item.id, item.shown, "set()"]


def test_without_a_queue_one_may_wait_or_take_any_item(make, bench):
    workbench = bench(make(), refresh=False)
    assert workbench.next().reason == "preparing"
    assert workbench.stale
    assert workbench.next(unranked=True).shown is None


def test_a_large_pool_s_first_item_waits_for_no_ranking(make, bench, monkeypatch):
    monkeypatch.setattr(dispatcher, "LARGE_POOL", 25)
    workbench = bench(make(count=25, labelled=0), refresh=False)
    first = workbench.next()
    assert (first.purpose, first.shown) == ("unranked", None)
    assert label(workbench)[0].id == first.id
    assert workbench.next().reason == "preparing"


def test_audits_keep_to_their_share_and_give_a_quality(make, bench):
    workbench = bench(make(count=80, audit=0.25))
    purposes = []
    for _ in range(24):
        purposes.append(label(workbench)[0].purpose)
        workbench.refresh()
    assert [at for at, purpose in enumerate(purposes, 1) if purpose == "audit"] == [
        *range(4, 25, 4)
    ]
    quality = workbench.outlook().quality
    assert quality.basis == "audit"
    assert quality.low < quality.estimate <= quality.high
    course = workbench.history(5)
    assert len(course) <= 5
    assert (course[-1].labelled, course[-1].spent) == (24, 24)


def test_values_are_money_only_with_a_utility_and_uses(make, bench, time):
    for name, settings, money in [
        ("a", {"uses": 1000}, False),
        ("b", {"utility": {"costs": COSTS}}, False),
        ("c", {"uses": 1000, "utility": {"costs": COSTS, "money": False}}, False),
        ("d", {"uses": 1000, "utility": {"costs": COSTS}}, True),
    ]:
        workbench = bench(make(name=name, pay="hour:18", **settings))
        label(workbench, 2, time, 1.2345)
        assert workbench.info.value_is_money is money
        assert (workbench.outlook().stop is not None) is money


def test_a_planted_mistake_heads_the_list_and_the_search_saves_nothing(make, bench):
    project = make(count=50, labelled=40)
    right = project.entry(7).label
    project.learner.teach(7, "ham" if right == "spam" else "spam")
    version = project.log.version()
    top = bench(project).likely_mistakes()[0]
    assert (top.row.index, top.likely) == (7, right)
    assert project.log.version() == version


def test_explain_names_items_whose_decision_could_turn(make, bench):
    project = make(labelled=2, utility={"costs": COSTS}, uses=1000)
    workbench = bench(project)
    reasons = workbench.explain(workbench.next().index)
    assert reasons.effects
    assert all(
        project.index_of(effect.id) is not None and effect.now != effect.then
        for effect in reasons.effects
    )


def test_guidelines_come_from_the_folder(make, bench):
    project = make()
    workbench = bench(project, refresh=False)
    assert workbench.guidelines() is None
    (project.path / "guidelines.md").write_text("# Be brief")
    assert workbench.guidelines() == "# Be brief"


def test_an_empty_project_says_to_add_items(make, bench, run):
    project = make(count=0)
    assert "labelworth add" in bench(project).next().message
    assert run("next", project.path, "--json") == []
    assert run("status", project.path, "--json")["items"] == 0
