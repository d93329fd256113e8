"""`LocalWorkbench`: the workbench for a project on this machine."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any, Self

from labelworth.errors import LabelworthError
from labelworth.project.annotator_names import login_name
from labelworth.project.images import SHOWN_SIZE, shown_image
from labelworth.project.label_history import LabelChangedError
from labelworth.project.project import Project
from labelworth.project.reports import browse
from labelworth.project.reports.progress import progress_history
from labelworth.project.reports.search import PoolSearch
from labelworth.project.store.leases import new_holder
from labelworth.workbench import overview
from labelworth.workbench.assignments import AssignmentService
from labelworth.workbench.model_worker import InlineWorker, ProcessWorker
from labelworth.workbench.queues import QueueManager
from labelworth.workbench.ranker import Ranker, save_queue
from labelworth.workbench.session import Session
from labelworth.workbench.views import (
    Action,
    Assignment,
    CandidateRank,
    ClockState,
    Document,
    Filter,
    LikelyMistake,
    Point,
    Progress,
    ProjectInfo,
    Reasons,
    Row,
    Stop,
    StoppingAdvice,
    UndoResult,
)


class LocalWorkbench(Session):
    """A `Workbench` whose every action is on the disk before the call returns.

    Args:
        project: The open project. It is closed with the workbench.
        annotator: The annotator's name; by default, the login name.
        now: The clock that times the work.
        separate_process: Run the model in a child process, so that it never slows the caller's
            other threads and `close` need not wait for it. The project's `model` must then pickle.
    """

    def __init__(
        self,
        project: Project,
        annotator: str | None = None,
        now: Callable[[], float] = time.monotonic,
        *,
        separate_process: bool = False,
    ) -> None:
        name = project.ledger.enrol_annotator(login_name() if annotator is None else annotator)
        super().__init__(name, now)
        self.project = project
        self._worker = ProcessWorker(project) if separate_process else InlineWorker(project)
        self._queues = QueueManager(project, self._worker)
        self._queues.join(name)
        self._assignments = AssignmentService(self._queues, name, new_holder())
        self._info = overview.project_info(project, name)
        self._settings = project.settings
        self._storage_error: str | None = None
        self._earned_before = overview.progress(project, name).earned
        project.store.leases.clear_dead(name)
        project.store.assignments.forget_old()
        project.store.set_fact("settings", project.config.settings_text)

    @classmethod
    def open(
        cls, path: str | os.PathLike[str], annotator: str | None = None, **options: Any
    ) -> Self:
        """Open the project at `path` for that annotator, by default the user who is logged in."""
        return cls(Project(path), annotator, **options)

    def _latest_info(self) -> ProjectInfo:
        if self.project.settings is not self._settings:
            self._settings = self.project.settings
            self._info = overview.project_info(self.project, self.annotator)
        return self._info

    @property
    def notice(self) -> str | None:
        problems = [self._storage_error, self._lease_notice(), self._assignments.warning]
        return " ".join(filter(None, [*problems, self._queues.problem])) or None

    @property
    def stale(self) -> bool:
        return self._queues.stale

    @property
    def activity(self) -> str:
        return self._queues.activity

    @property
    def page_is_better(self) -> bool:
        return self._queues.group_of(self.annotator).queue.page_is_better and not self.info.no_pages

    def tick(self) -> ClockState:
        self._queues.reload_settings()
        try:
            self._queues.poll()
            if self._upkeep_is_due():
                self._save_time()
                self._lost = self._assignments.open.renew_leases()
                self._storage_error = None
        except LabelworthError as error:
            self._storage_error = f"{error}."
        return self._timer.read()

    def progress(self) -> Progress:
        totals = overview.progress(self.project, self.annotator, self._unsaved_pay())
        return self._with_session(totals)

    def add_label(self, name: str, key: str | None = None, description: str = "") -> None:
        self.project.add_label(name, key, description)
        self._queues.stale = True

    def guidelines(self) -> str | None:
        return overview.guidelines(self.project)

    def close(self) -> Progress:
        self._worker.close()
        failure = self._end_work()
        with suppress(LabelworthError):  # An unreleased lease expires by itself, at no cost.
            waiting = [x for x in self._assignments.open.offers() if x.purpose == "ranked"]
            self._assignments.open.close()
            if waiting:
                queue = self._queues.group_of(self.annotator).queue
                queue.ranked.extendleft(waiting)
                save_queue(self.project, queue)
        progress = self.progress()
        self.project.close()
        if failure is not None:
            raise failure
        return progress

    def image(self, index: int, size: int = SHOWN_SIZE) -> bytes:
        return shown_image(self.project.store, index, size)

    def neighbours(self, count: int = 2) -> tuple[list[Row], list[Row]]:
        if (current := self.current) is None:
            return [], []
        return browse.neighbours(self.project.store, current.index, count)

    def browse(
        self,
        search: str = "",
        only: Filter = "labelled",
        label: str | None = None,
        limit: int = 200,
        offset: int = 0,
    ) -> list[Row]:
        return browse.search(self.project.store, self.annotator, search, only, label, limit, offset)

    def search(self, text: str, limit: int = 200, offset: int = 0) -> list[Row]:
        search = PoolSearch(self.project.config, self.annotator)
        terms = search.parse(text)
        order = self._worker.call(Ranker.search_order, terms) if terms.needs_model else None
        return search.rows(terms, order, limit, offset)

    def review_queue(self, limit: int = 200) -> list[Row]:
        """The disputed and the flagged items."""
        return browse.awaiting_review(self.project.store, limit)

    def history(self, points: int = 60) -> list[Point]:
        return progress_history(self.project.store, points)

    def refresh(self) -> None:
        self._queues.refresh()

    def explain(self, index: int) -> Reasons:
        for offer in self._assignments.open.offers():
            if offer.index == index:
                self.project.assignments.check_explainable(offer, self.annotator)
        return self._worker.call(Ranker.explain, index)

    def likely_mistakes(self, limit: int = 50) -> list[LikelyMistake]:
        return self._worker.call(Ranker.likely_mistakes, limit)

    def outlook(self) -> StoppingAdvice:
        return self._worker.call(Ranker.outlook, self.annotator)

    def report(self) -> Document:
        return self._worker.call(Ranker.document)

    def standings(self) -> list[CandidateRank]:
        return self._worker.call(Ranker.standings) if self.info.compares_models else []

    def _take(self, unranked: bool) -> Assignment | Stop:
        self._queues.reload_settings()
        return self._assignments.issue_next(unranked)

    def _take_review(self, excluded: Collection[int]) -> Assignment | Stop:
        self._queues.reload_settings()
        return self._assignments.issue_review(excluded)

    def _take_page(self) -> Assignment | Stop:
        self._queues.reload_settings()
        return self._assignments.issue_page()

    def _open_page(self, indices: Sequence[int]) -> Assignment:
        self._queues.reload_settings()
        return self._assignments.issue_page_of(indices)

    def _resume(self, assignment: Assignment) -> Assignment | None:
        self._queues.reload_settings()
        return self._assignments.resume(assignment.ticket)

    def _newer_suggestion(self, ticket: str) -> Assignment | None:
        return self._assignments.newer_suggestion(ticket)

    def _open(self, index: int, review: bool) -> Assignment:
        self._queues.reload_settings()
        return self._assignments.issue_item(index, review)

    def _undo(self) -> UndoResult | None:
        self._queues.reload_settings()
        return self._assignments.undo(self.current.ticket if self.current else None)

    def _apply(self, action: Action) -> Assignment | None:
        try:
            result = self._assignments.apply(action)
        except LabelChangedError as error:
            self.current = self._assignments.get(action.ticket)
            raise LabelChangedError(f"{error}; answer again with the current labels") from None
        self._storage_error = None
        return result
