"""Auto-labelling: answers from a language model or rules, within a budget, every call logged."""

from __future__ import annotations

import math
import random
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import islice
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from labelworth.errors import BudgetError, InputError, LabelworthError
from labelworth.formats.records import Record
from labelworth.pay import Work
from labelworth.project.approval import Disclosure
from labelworth.project.assignments import Assigner
from labelworth.project.config import ProjectConfig, Service
from labelworth.project.label_history import LabelChangedError
from labelworth.project.ledger import Answer, Ledger
from labelworth.project.machine_ranking import RankedRound, RoundRanker, RoundRequest
from labelworth.project.store import DATABASE_FILE, Entry
from labelworth.project.store.leases import new_holder
from labelworth.sources.machines import machine_type
from labelworth.sources.machines.base import Instructions, Machine, Request, Response, UsageHistory

if TYPE_CHECKING:
    from labelworth.learner import Query


_FIRST_ROUND, _USUAL_ROUND = 32, 512
"""How many items are ranked at once. Rounds double up to the second number, and later hold half as
many as were asked so far. Between rounds the model learns from the answers."""
LONG_RUN = 500
"""From this many calls on, a round is ranked while the one before it is being asked."""
_SPARE_PER_CALL = 24
"""Such a round ranks this many more items for each concurrent call, for if the next one is late.
The number doubles whenever they run out."""
_LONGEST_WAIT = 0.25
"""Seconds after which the run looks again whether it was stopped, or must renew its leases."""
_FAILURES_IN_A_ROW = 8
_NOT_WORTH_BUYING = "no further answer is worth its price"
_CALLS_PER_ITEM = 4
"""The most billed calls for one item in one run."""


@dataclass(frozen=True)
class CostEstimate:
    """The most calls that a run would make, and their expected and highest price."""

    open: int
    calls: int
    work: Work
    price: float
    most: float
    """With as much reasoning as is allowed, but no more than the budget."""
    measured: int
    """The items on whose usage the estimate rests. With none, `price` leaves out reasoning."""
    reasoning_price: float
    """What 1,000 more tokens of reasoning in each call would add to `price`."""
    unlimited: bool
    """Whether the service has exceeded a reply's token limit, so that `most` is no bound."""


@dataclass
class RunSummary:
    """The counts and the cost of a run so far."""

    answers: int = 0
    abstentions: int = 0
    """Items on which the machine abstained."""
    errors: Counter[str] = field(default_factory=Counter)
    spent: Fraction = Fraction(0)
    estimated: int = 0
    """Calls logged at their expected price, because the server did not report their usage."""
    stop_reason: str = ""
    failed: bool = False

    @property
    def asked(self) -> int:
        """How many items the machine was asked about."""
        return self.answers + self.abstentions + self.errors.total()


@dataclass(frozen=True)
class _Call:
    entry: Entry
    query: Query | None
    request: Request
    charged: Work
    reserved: Fraction
    """How much more than was charged it may turn out to cost."""


class AutoLabellingRun(Service):
    """One run of one machine. Only the calls, and a long run's ranking, are on other threads.

    A call is logged at its expected price before it is made, and corrected together with its
    answer. Until then, what it could cost beyond that is set aside.
    """

    def __init__(
        self,
        config: ProjectConfig,
        source: str,
        budget: Fraction | None = None,
        count: int | None = None,
        again: bool = False,
    ) -> None:
        super().__init__(config)
        self._ledger, self._assigner = Ledger(config), Assigner(config)
        self.machine = make_machine(config, source)
        self.summary = RunSummary()
        self.stopping = False
        self._source, self._again = source, again
        self._pay = self.settings.pay_of(None, source)
        self._table, self._label_version = self.settings.source(source), self.label_history.version
        self._budget, self._count = math.inf if budget is None else budget, count
        self._name, self._holder = self._ledger.person(source), new_holder()
        self._tried: set[int] = set()
        self._became_too_expensive = False
        self._failures = 0
        self._calls: Counter[int] = Counter()
        self._approved = False
        self._in_flight: dict[Future[Response], _Call] = {}
        self._waiting: deque[tuple[int, Query | None]] = deque()
        self._spare: deque[tuple[int, Query | None]] = deque()
        """The latest round's runners-up, which are asked about only until the next is ready."""
        self._spare_size = _SPARE_PER_CALL * self.machine.concurrency
        self._unranked: list[int] = []
        """The items to ask about whenever no ranked one is ready."""
        self._ranker = RoundRanker(config)
        self._rank_ahead: Callable[[RoundRequest], RankedRound] | None = None
        self._ranking: Future[RankedRound] | None = None
        self._offered: list[int] = []
        """The items among which the latest round is chosen."""
        self._round_size, self._had_pending = _FIRST_ROUND, False
        self._ranks_at = -1
        """The next round is ranked ahead once no more than this many items wait."""
        self._load_history()

    @property
    def disclosure(self) -> Disclosure | None:
        """What the run would send and where, or `None` if the machine sends nothing."""
        destination, database = self.machine.destination, self.config.path / DATABASE_FILE
        return None if destination is None else Disclosure(database.resolve(), destination)

    def approve(self) -> None:
        """Accept the `disclosure` on the user's word, for this run and later ones."""
        self._approved = True
        if self.disclosure is not None:
            self.disclosure.remember_approval()

    def _require_approval(self) -> None:
        disclosure = self.disclosure
        if disclosure is not None and disclosure.needs_approval and not self._approved:
            lines = [f"the settings of {self._source} would send:", *disclosure.describe()]
            advice = "Nothing was sent. To approve that, run `ask` in a terminal, or add --yes"
            raise InputError("\n".join([*lines, advice]))

    def _load_history(self) -> None:
        """Give the machine the usage of earlier runs, unless its model has changed since."""
        if self.machine.history is not None:
            with suppress(ValidationError):
                stored = self.store.fact(f"usage:{self._source}") or ""
                history = UsageHistory.model_validate_json(stored)
                if history.model == self.machine.history.model:
                    self.machine.history = history

    def open_items(self) -> list[int]:
        """The unlabelled items that it has not been asked, or with `again` has not answered.

        A sample's judge is asked about labelled items too, since it is compared with them.
        """
        store = self.store
        answered = set(store.log.answered_by(self._source))
        if self._again:
            answered = {item for item in answered if not self._is_open(item)}
        closed = store.copies.with_copies(answered | self._tried)
        size, every = len(store.items), self.settings.goal_type.draws_sample
        items = range(size) if every else store.states.unfinished(size)
        return store.copies.without_later_copies([item for item in items if item not in closed])

    def _is_open(self, item: int) -> bool:
        state = self.log.state(item)
        labels = [x.label for x in state.noisy.values() if x.source == self._source]
        needed = not state.complete or self.settings.goal_type.draws_sample
        return needed and (not labels or (self._again and labels == [None]))

    def _work(self, entry: Entry, tokens: Work) -> Work:
        return Work(1, self.config.paid_words(entry.record)) + tokens

    def plan(self) -> CostEstimate:
        """The price of asking, worked out without the model and without a call."""
        wanted, earned = set(self.open_items()), self._pay.earned
        work, price, reserved, most = Work(), 0.0, 0.0, 0.0
        for entry in (entry for entry in self.items.entries() if entry.index in wanted):
            request = self.machine.prepare(entry.record)
            work += request.expected
            price += float(earned(self._work(entry, request.expected)))
            reserved += float(earned(self._work(entry, request.reserved)))
            most += float(earned(self._work(entry, request.worst)))
        money = max(0.0, min(float(self._budget), self._ledger.free()))
        calls = len(wanted) if self._count is None else min(len(wanted), self._count)
        if price and math.isfinite(money):
            # A call is made only while the money covers the most that it could cost.
            spare = money - (reserved - price) / len(wanted)
            calls = min(calls, max(int(spare / price * len(wanted) + 1e-9), 0))
        share, history = calls / max(len(wanted), 1), self.machine.history or UsageHistory()
        return CostEstimate(
            open=len(wanted),
            calls=calls,
            work=Work(
                items=calls,
                tokens_in=round(work.tokens_in * share),
                tokens_out=round(work.tokens_out * share),
            ),
            price=price * share,
            most=min(most * share, money),
            measured=history.items,
            reasoning_price=float(earned(Work(tokens_out=1000 * calls))),
            unlimited=history.largest_unlimited_output > 0,
        )

    def stop(self, reason: str, failed: bool = False) -> None:
        """Make no more calls. Those under way are waited for, and saved."""
        if not self.stopping:
            self.summary.stop_reason, self.summary.failed, self.stopping = reason, failed, True
            self.machine.stop()

    def run(
        self,
        report: Callable[[RunSummary], None] = lambda _: None,
        plan: CostEstimate | None = None,
        rank: Callable[[RoundRequest], RankedRound] | None = None,
    ) -> RunSummary:
        """Ask until the money, or what is worth asking, runs out.

        Args:
            report: called whenever answers have been saved.
            plan: what `plan` returned. Without it and `rank`, calls wait for each round's ranking.
            rank: ranks a round in another process. Only a long run calls it, from a thread.
        """
        self.machine.start()
        self._require_approval()
        self.store.leases.clear_dead(self._name)
        if self.machine.instant:
            self._apply_to_all(report)
            return self.summary
        if plan is not None and plan.calls >= LONG_RUN:
            self._rank_ahead = rank
            # Where every item will be asked about in any case, their order is worth no wait.
            if rank is not None and plan.calls == plan.open and not self.settings.value_is_money:
                self._unranked = self.open_items()
                random.Random(self.settings.seed).shuffle(self._unranked)
        with ThreadPoolExecutor(self.machine.concurrency) as threads:
            try:
                self._ask(threads, report)
                if self._became_too_expensive and self._left() > 0:
                    self.stop(_NOT_WORTH_BUYING)
            finally:
                self.stop(self.summary.stop_reason)
                # After an error, each call that is under way is saved unless it is the cause.
                for future in as_completed(list(self._in_flight)):
                    with suppress(Exception):
                        self._exchange([future])
        return self.summary

    def _check_settings(self) -> bool:
        """Whether the machine still suits the settings. If not, the run stops."""
        try:
            self.config.reload()
        except LabelworthError as error:
            self.stop(str(error), failed=True)
            return False
        settings, moves = self.settings, self.label_history.moves(self._label_version)
        offered = [moves.get(name, name) for name in self.machine.instructions.labels]
        if not all(name in settings.labels for name in offered) or any(
            name not in offered for name in settings.labels
        ):
            self.stop("labels were added, split or removed; run it again to ask with the new ones")
        elif (
            settings.sources.get(self._source) != self._table
            or settings.pay_of(None, self._source) != self._pay
        ):
            self.stop("its settings were changed; run it again to ask with the new ones")
        return not self.stopping

    def _with_current_names(self, record: Record, reply: Response) -> Response:
        """A reply whose label was split or removed meanwhile is paid for, and asked for again."""
        if reply.label is None:
            return reply
        try:
            label = self.config.translate_answer(record, reply.label, self._label_version)
        except LabelChangedError as error:
            return replace(reply, label=None, error=str(error), final=False)
        return replace(reply, label=label)

    def _apply_to_all(self, report: Callable[[RunSummary], None]) -> None:
        """Ask about every item, labelled or not, and save the answers that have changed."""
        answered = self.log.answered_by(self._source)
        items = iter(range(len(self.items))[: self._count])
        while not self.stopping and (batch := list(islice(items, 200))):
            with self.store.writing():
                if not self._check_settings():
                    break
                for item in batch:
                    record = self.items.entry(item).record
                    reply = self._with_current_names(record, self.machine.answer(record))
                    noisy = self.log.state(item).noisy.values() if item in answered else ()
                    before = next((x.label for x in noisy if x.source == self._source), None)
                    if reply.label != before:
                        self._record(item, reply, Work(), None)
                    self._count_reply(reply)
                # Abstentions are not logged, so this tells them from items that came later.
                seen = int(self.store.fact(f"seen:{self._source}") or 0)
                self.store.set_fact(f"seen:{self._source}", str(max(seen, batch[-1] + 1)))
            report(self.summary)

    def _ask(self, threads: ThreadPoolExecutor, report: Callable[[RunSummary], None]) -> None:
        in_flight, renewed = self._in_flight, time.monotonic()
        while True:
            if time.monotonic() - renewed > min(self.settings.lease_seconds / 6, 60):
                self.store.leases.renew(self._holder, self.settings.lease_seconds)
                renewed = time.monotonic()
            self._follow_ranking()
            finished, tried = [each for each in in_flight if each.done()], len(self._tried)
            if finished or self._can_call():
                for call in self._exchange(finished):
                    in_flight[threads.submit(call.request.send)] = call
            if finished:
                report(self.summary)
            elif len(self._tried) == tried:
                starved = self._has_room() and not self._waiting
                ranking: list[Future[Any]] = [self._ranking] if starved and self._ranking else []
                if not in_flight and not (ranking and self._left() > 0 and self._has_more()):
                    return
                wait([*in_flight, *ranking], _LONGEST_WAIT, FIRST_COMPLETED)

    def _exchange(self, finished: list[Future[Response]]) -> list[_Call]:
        """Save these replies, and log the calls that take their places, in one transaction."""
        ended = {future: self._in_flight.pop(future) for future in finished}
        try:
            with self.store.writing():
                for future, call in ended.items():
                    self._end(call, future.result())
                if ended and (history := self.machine.history) is not None:
                    self.store.set_fact(f"usage:{self._source}", history.model_dump_json())
                return self._begin_calls()
        except Exception:
            self._in_flight.update(ended)
            raise

    def _begin_calls(self) -> list[_Call]:
        calls: list[_Call] = []
        reserved = sum(call.reserved for call in self._in_flight.values())
        while self._can_call(len(calls)) and (calls or self._check_settings()):
            item, query = self._waiting[0]
            try:
                call = self._begin(item, query, reserved)
            except BudgetError:
                if not (self._in_flight or calls):
                    self.stop("what is left of the budget does not cover another call")
                break
            self._tried.add(self._waiting.popleft()[0])
            if call is not None:
                calls.append(call)
                reserved += call.reserved
        return calls

    def _has_room(self, begun: int = 0) -> bool:
        # Calls go alone until one succeeds, which shows that the settings work and its cost.
        succeeded = self.summary.answers or self.summary.abstentions
        room = self.machine.concurrency if succeeded else 1
        return not self.stopping and len(self._in_flight) + begun < room

    def _can_call(self, begun: int = 0) -> bool:
        """Whether there is room for a call beyond those just `begun`, and an item waits for it."""
        if not self._has_room(begun):
            return False
        while (self._spare or self._unranked) and not self._waiting and self._left() > begun:
            item, query = self._spare.popleft() if self._spare else (self._unranked.pop(), None)
            if item not in self._tried:
                self._waiting.append((item, query))
        return bool(self._waiting)

    def _has_more(self) -> bool:
        """Whether a ranking that is under way can name any item that has not been asked."""
        return not self._tried.issuperset(self._offered)

    def _follow_ranking(self) -> None:
        """Take in a ranked round, and start on the next when it is due."""
        waiting = self._waiting
        if self._ranking is not None and self._ranking.done():
            ranking, self._ranking = self._ranking, None
            try:
                self._take_round(ranking.result())
            except LabelworthError as error:  # The calls under way must still be saved.
                self.stop(str(error), failed=True)
        due = len(waiting) <= self._ranks_at or not (waiting or self._in_flight)
        if due and self._ranking is None and not self.stopping:
            self._start_round()

    def _start_round(self) -> None:
        pending = [call.entry.index for call in self._in_flight.values()]
        pending += [item for item, _ in self._waiting]
        self._ranks_at, self._had_pending = -1, bool(pending)
        self._offered = self.open_items()
        spare = 0 if self._rank_ahead is None or self._unranked else self._spare_size
        if (count := min(self._round_size + spare, self._left())) <= 0 or not self._offered:
            return
        request = RoundRequest(self._source, int(count), self._offered, pending)
        if self._rank_ahead is None:
            self._take_round(self._ranker.rank(request))
        else:
            thread = ThreadPoolExecutor(1)
            self._ranking = thread.submit(self._rank_ahead, request)
            thread.shutdown(wait=False)

    def _take_round(self, ranked: RankedRound) -> None:
        queries = {query.index: query for query in self._worth_buying(ranked.queries)}
        if self._had_pending and not (self._waiting or self._spare):
            self._spare_size = min(2 * self._spare_size, len(self._offered))
        queued = self._tried.union(item for item, _ in self._waiting)
        fresh = [each for each in queries.items() if each[0] not in queued]
        count = int(min(self._round_size, self._left()))
        self._waiting += fresh[:count]
        self._spare = deque(fresh[count:])
        if ranked.random:
            self.stop("its answers have proved no better than chance")
        elif not (queries or self._had_pending or self._unranked):
            self.stop(_NOT_WORTH_BUYING)
        elif queries and self._rank_ahead is not None:
            self._ranks_at = min(len(queries), self._round_size)
        self._round_size = min(2 * self._round_size, max(_USUAL_ROUND, self.summary.asked // 2))

    def _worth_buying(self, queries: list[Query]) -> list[Query]:
        """Those that repay their price with the model's reasoning, which the learner omits."""
        tokens = (self.machine.history or UsageHistory()).mean_extra_tokens
        reasoning = float(self._pay.earned(Work(tokens_out=tokens)))
        return self._assigner.worth_buying([replace(q, cost=q.cost + reasoning) for q in queries])

    def _left(self) -> float:
        """How many more items may be queued."""
        queued = self.summary.asked + len(self._in_flight) + len(self._waiting)
        return math.inf if self._count is None else self._count - queued

    def _begin(self, item: int, query: Query | None, reserved: Fraction | int) -> _Call | None:
        source, pay = self._source, self._pay
        leases = self.store.leases.live(item)
        if not self._is_open(item) or any(x.annotator == self._name for x in leases):
            return None
        if query and not self._calls[item] and not self._worth_buying([query]):
            self._became_too_expensive = True
            return None
        entry = self.items.entry(item)
        request = self.machine.prepare(entry.record)
        expected = self._work(entry, request.expected)
        price, most = pay.earned(expected), pay.earned(self._work(entry, request.reserved))
        within_run = self.summary.spent + reserved + most <= self._budget
        if not (within_run and self._ledger.covers(most)):
            raise BudgetError("the budget does not cover this call")
        charge = self._ledger.charge(item, source, pay, expected)
        seconds, extra = self.settings.lease_seconds, most - price
        self._ledger.reserve(item, self._holder, charge.annotator, extra, seconds, True)
        self.summary.spent += charge.amount
        return _Call(entry=entry, query=query, request=request, charged=expected, reserved=extra)

    def _end(self, call: _Call, reply: Response) -> None:
        item, charged = call.entry.index, call.charged
        self._calls[item] += 1
        reply = replace(reply, retry=reply.retry and self._calls[item] < _CALLS_PER_ITEM)
        if not reply.billed:
            change = -charged
        elif reply.tokens is None:
            change = Work()
            self.summary.estimated += bool(charged.tokens_in)
        else:
            change = reply.tokens + -replace(charged, items=0, words=0)
        if reply.billed and reply.retry:  # The next call is the one that counts as the item.
            change += Work(items=-charged.items, words=-charged.words)
        self.store.leases.release(self._holder, item)
        reply = self._with_current_names(call.entry.record, reply)
        same = self.items.entry(item).record.words == call.entry.record.words
        # An answer can be saved only for a source that is still in the settings.
        same &= self._source in self.settings.sources
        if reply.billed and reply.final and same:
            self.summary.spent += self._record(item, reply, change, call.query)
        else:
            if reply.final and same:
                self._record(item, reply, Work(), call.query)
            self.summary.spent += self._ledger.charge(item, self._source, self._pay, change).amount
        if reply.retry:
            self._waiting.appendleft((item, call.query))
            return
        self._count_reply(reply)
        self._failures = self._failures + 1 if reply.error else 0
        if reply.fatal:
            self.stop(reply.error, failed=True)
        elif self._failures >= _FAILURES_IN_A_ROW:
            self.stop(f"{self._failures} calls in a row have failed", failed=True)

    def _record(self, item: int, reply: Response, tokens: Work, query: Query | None) -> Fraction:
        uses, value = self.settings.uses, None if query is None else query.value
        answer = Answer(
            item=item,
            annotator=self._source,
            label=reply.label,
            route="machine",
            pay=self._pay,
            purpose="unranked" if query is None else "ranked",
            value=value / uses if value is not None and uses else None,
            note=reply.error,
            source=self._source,
            confidence=reply.confidence,
            tokens_in=tokens.tokens_in,
            tokens_out=tokens.tokens_out,
        )
        return self._ledger.record(answer).event.amount

    def _count_reply(self, reply: Response) -> None:
        self.summary.answers += reply.label is not None
        self.summary.abstentions += reply.label is None and not reply.error
        self.summary.errors.update([reply.error] if reply.error else [])


def make_machine(config: ProjectConfig, source: str) -> Machine:
    """The machine behind a source, with the project's labels and guidelines."""
    settings = config.settings
    table = settings.source(source)
    if table.machine is None:
        raise InputError(
            f"the source {source!r} is not a machine. People answer with `labelworth annotate`, "
            "and files come in with `labelworth import --source`"
        )
    instructions = Instructions(
        config.task, settings.labels, settings.descriptions, "", config.path
    )
    if settings.guidelines or (config.path / "guidelines.md").is_file():
        instructions = replace(
            instructions, guidelines=instructions.read(settings.guidelines or "guidelines.md")
        )
    try:
        return machine_type(table.machine)(table.options(), instructions)
    except InputError as error:
        raise InputError(f"sources.{source}: {error}") from None
