"""Tickets, and the model in a process of its own."""

import os
import select
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import labelworth as lw
from labelworth.errors import ConflictError, ModelError
from labelworth.project.assignments import as_offers
from labelworth.workbench.assignments import AssignmentService
from labelworth.workbench.local import LocalWorkbench
from labelworth.workbench.model_worker import LOG_FILE, InlineWorker, ProcessWorker
from labelworth.workbench.queues import QueueManager
from labelworth.workbench.views import Action
from tests.project.samples import label, take


def test_submitting_twice_does_not_label_the_next_item(make, bench):
    workbench = bench(make(pay="item:1"))
    first = workbench.next()
    workbench.submit("ham", first.ticket)
    second = workbench.next()
    workbench.submit("ham", first.ticket)
    workbench.skip(first.ticket)
    assert (workbench.next(), workbench.progress().spent) == (second, 1)
    with pytest.raises(ConflictError):
        workbench.submit("ham", "another")


def test_actions_sent_again_to_a_new_session_are_saved_once(make):
    project = make(pay="hour:3600")
    queues = QueueManager(project, InlineWorker(project))
    first, second = (
        AssignmentService(queues, "ann", "h").issue_next(unranked=True) for _ in range(2)
    )
    actions = [
        Action(first.ticket, 1, "time", 1000),
        Action(first.ticket, 2, "note", 1000, text="odd"),
        Action(first.ticket, 3, "answer", 1000, label="ham"),
        Action(second.ticket, 4, "skip", 1000),
    ]
    for count in range(1, 6):
        for action in actions[:count]:
            AssignmentService(queues, "ann", "h").apply(action)
    assert (project.log.spent(), project.store.leases.live()) == (4, [])
    assert len(project.log.of_item(first.index)) == 3


def test_a_ticket_is_of_no_use_to_someone_else(make):
    project = make()
    queues = QueueManager(project, InlineWorker(project))
    ticket = AssignmentService(queues, "ann", "a").issue_next(unranked=True).ticket
    with pytest.raises(ConflictError):
        AssignmentService(queues, "bob", "b").apply(Action(ticket, 1, "answer", label="ham"))


def test_a_model_in_a_child_process_ranks_as_an_inline_one_does(make, bench):
    here = bench(make(name="here", labelled=4))
    with LocalWorkbench.open(make(labelled=4).path, "ann", separate_process=True) as apart:
        apart.refresh()
        assert [item.id for item in label(apart, 3)] == [item.id for item in label(here, 3)]
        assert apart.explain(20) == here.explain(20)


def die(ranker):
    os._exit(3)


def work_for_ever(ranker):
    ranker.report("busy")
    threading.Event().wait(300)


def test_a_model_that_dies_is_started_again_and_closing_never_waits_for_it(make):
    worker, errors = ProcessWorker(make()), []
    with pytest.raises(ModelError, match="status 3"):
        worker.call(die)

    def ask():
        with pytest.raises(ModelError) as caught:
            worker.call(work_for_ever)
        errors.append(caught.value)

    asking = threading.Thread(target=ask)
    asking.start()
    for _ in range(1200):
        if worker.activity == "busy":
            break
        asking.join(0.05)
    assert worker.activity == "busy"
    worker.close()
    asking.join(60)
    assert len(errors) == 1


def test_an_answer_that_a_review_has_settled_cannot_be_undone_by_its_annotator(make):
    project = make()
    service = AssignmentService(
        QueueManager(project, InlineWorker(project)), "ann", "h", is_reviewer=False
    )
    item = service.issue_next(unranked=True)
    service.apply(Action(item.ticket, 1, "answer", 1000, label="ham"))
    project.learner.teach(item.index, "spam")
    for undo in (lambda: service.undo(None), lambda: service.apply(Action(item.ticket, 2, "undo"))):
        with pytest.raises(ConflictError, match="resolved"):
            undo()
    assert project.log.state(item.index).answer_of("ann") == "ham"


def divide_by_zero(ranker):
    return 1 / 0


def complain_and_die(ranker):
    print("out of memory", file=sys.stderr, flush=True)
    os._exit(3)


@pytest.mark.parametrize(
    ("kind", "method", "logged"),
    [
        (InlineWorker, divide_by_zero, "in divide_by_zero"),
        (ProcessWorker, divide_by_zero, "in divide_by_zero"),
        (ProcessWorker, complain_and_die, "out of memory"),
    ],
)
def test_a_failure_is_logged_in_the_file_that_the_error_names(make, tmp_path, kind, method, logged):
    project, outside = make(), tmp_path / "outside"
    log = project.path / LOG_FILE
    log.parent.mkdir(exist_ok=True)
    if sys.platform != "win32":
        log.symlink_to(outside)
    worker = kind(project)
    with pytest.raises(ModelError) as caught:
        worker.call(method)
    worker.close()
    assert str(caught.value).endswith(f" is in {log}")
    assert logged in log.read_text()
    assert not outside.exists()


def hold_open(ranker, path):
    with Path(path).open("w"):
        threading.Event().wait(60)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
def test_a_busy_model_process_ends_when_its_owner_is_killed(make, tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    script = (
        f"import sys; from {__name__} import ProcessWorker, hold_open; import labelworth as lw\n"
        "ProcessWorker(lw.open(sys.argv[1])).call(hold_open, sys.argv[2])"
    )
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    with (
        subprocess.Popen([sys.executable, "-c", script, make().path, fifo], env=env) as owner,
        fifo.open() as pipe,  # This returns once the model's process has opened the other end.
    ):
        owner.kill()
        assert select.select([pipe], [], [], 5)[0], "the model's process still holds the pipe"


@pytest.mark.parametrize("task", ["text", "table", "image"])
def test_no_class_is_suggested_before_there_is_anything_to_go_on(make, bench, task):
    workbench = bench(make(task))
    assert take(workbench).suggestion is None
    label(workbench, 2)
    assert take(bench(workbench.project, "bob")).suggestion is not None


def test_a_number_with_no_range_is_suggested_once_there_are_labels():
    learner = lw.Learner([[at] for at in range(9)], "table", None, answer="number")
    assert as_offers(learner, learner.query(), "ranked")[0].suggestion is None
    learner.teach_all({0: 1.0, 8: 5.0})
    assert as_offers(learner, learner.query(), "ranked")[0].suggestion is not None
