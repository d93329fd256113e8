"""Stopping advice: whether more labels are worth buying.

This gathers a project's budget, recall test and past purchases. The rule that weighs values against
prices is in `labelworth.evaluation`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, repeat
from typing import TYPE_CHECKING

from labelworth.project.config import ProjectConfig
from labelworth.project.ledger import Ledger
from labelworth.project.reports.evidence import StoredEvidence
from labelworth.project.reports.results import StoppingAdvice

if TYPE_CHECKING:
    from labelworth.learner import Learner, Query
    from labelworth.project.store.log import Log


def values_are_known(log: Log) -> bool:
    """Whether the model has a record against which the size of a label's value is checked."""
    from labelworth.evaluation.stopping import FEWEST_LABELS

    tallies = log.tallies()
    return tallies["labelled"] - tallies["copied"] >= FEWEST_LABELS or bool(log.noisy_sources())


def stopping_advice(
    config: ProjectConfig, learner: Callable[[], Learner], upcoming: Sequence[Query] | None = None
) -> StoppingAdvice:
    """Whether to stop, from the values in the log and those of the next queries.

    Without `upcoming` no model is trained. A label's value to a model is then not known, since it
    is checked against the model's own record.
    """
    from labelworth.evaluation.recall import RecallTest, open_decisions
    from labelworth.evaluation.stopping import ModelRecord, PricedLabel, StoppingContext, advise

    settings, ledger = config.settings, Ledger(config)
    test = settings.goal_type.stopping_test(StoredEvidence(config, learner))
    recall = test if isinstance(test, RecallTest) else None
    if test is not None and test.met:
        return StoppingAdvice(stop=True, advice=test.advice, recall=recall)
    left = ledger.left()
    least = min(
        ledger.pay_of(who).price(config.task.item_type.least_words)
        for who in [
            None,
            *settings.rates,
            *(p for x in settings.sources.values() for p in x.people),
        ]
    )
    machines = any(source.machine for source in settings.sources.values())
    tallies = config.store.log.tallies()
    still_open = open_decisions(tallies["disputed"], config.store.states.count_awaiting_second())
    if left <= 0 or (left + 1e-9 < least and not machines):
        unfinished = f" The work is not finished: it has {still_open}." if still_open else ""
        return StoppingAdvice(
            stop=True, advice=f"Stop: the budget is spent.{unfinished}", recall=recall
        )
    if tallies["complete"] == len(config.store.items) > 0:
        if still_open:
            return StoppingAdvice(stop=False, advice=f"Go on: resolve {still_open}.", recall=recall)
        return StoppingAdvice(stop=True, advice="Stop: every item is labelled.")
    if test is not None:
        return StoppingAdvice(stop=False, advice=test.advice, recall=recall)
    if not settings.goal_type.has_utility:
        return StoppingAdvice()
    if not settings.allows_advice:
        *first, last = settings.missing_for_advice
        missing = f"{', '.join(first)} and {last}" if first else last
        return StoppingAdvice(
            advice=f"To get advice on when to stop, set {missing} in project.toml."
        )
    for_model = settings.goal_type.delivers_model
    if for_model and upcoming is None and values_are_known(config.store.log):
        return StoppingAdvice(
            advice="There is no advice until `status --quality` trains the model."
        )
    history, basis = [], config.basis
    for event in config.store.log.active_labels():
        if event.item is not None and event.items + event.words > 0:
            valued = event.basis == basis and event.value is not None
            whole = event.milliseconds if event.took is None else int(event.took * 1000)
            cost = event.pay.earned(replace(event.work, milliseconds=whole))
            value = (event.value or 0.0) * (settings.uses or 0.0) if valued else None
            history.append(PricedLabel(event.item, value, float(cost)))
    held = config.store.states.label_counts(copies=False)
    answers = chain.from_iterable(repeat(label, count) for label, count in held)
    utility, record = config.task.align(config.utility), ModelRecord()
    if for_model and upcoming is not None:
        record = ModelRecord.of(config.task, learner().model, utility)
    uses = settings.uses or len(config.store.items)
    context = StoppingContext(utility, uses, left, settings.currency, for_model, record)
    found = advise(config.task, context, history, upcoming or (), answers)
    if found is None:
        return StoppingAdvice(advice="There is no advice until EVSI has chosen some labels.")
    return StoppingAdvice(
        stop=found.stop, advice=f"{'Stop' if found.stop else 'Go on'}: {found.reason}."
    )
