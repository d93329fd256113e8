"""The quality of a project's model, by its test set or its audit, and of compared candidates."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from labelworth.project.config import Service
from labelworth.project.reports.results import (
    CandidateRank,
    Quality,
)
from labelworth.project.sample import column_groups

if TYPE_CHECKING:
    from labelworth.evaluation.estimator import Estimator
    from labelworth.evaluation.metric_terms import Measure
    from labelworth.learner import Learner
    from labelworth.project.audit import ProjectAudit


FEWEST_AUDITED = 5
_SIZE_FACT = "audit size"
_SAME_SIZE = 1.1


class QualityReport(Service):
    """Metrics with 95% intervals."""

    _audited: tuple[Learner, Estimator] | None = None

    def is_measurable(self) -> bool:
        """Whether there is a test file, an audit of some size or a label for every item."""
        return bool(self.settings.test_file) or self._is_audited()

    def _is_audited(self) -> bool:
        audits = self.store.audits
        if self.log.tallies()["complete"] == len(self.items) >= FEWEST_AUDITED:
            # A search that has read everything has no more use for its model.
            return not self.settings.goal_type.tests_recall
        return len(audits) - len(audits.draws(only_open=True)) >= FEWEST_AUDITED

    def _has_answers(self) -> bool:
        """Whether any draw was answered or passed over, or every item has a label."""
        audits, census = self.store.audits, self.log.tallies()["complete"] == len(self.items)
        return census or bool(audits.passed_over()) or len(audits) > len(audits.draws(True))

    def measures(self) -> list[str]:
        """The task's metrics, the usual one first. Utility counts only if the owner stated one."""
        task = self.task
        names = dict.fromkeys([task.usual_metric, *task.metrics])
        return [name for name in names if name != "utility" or self.config.utility]

    def audit_estimator(self, learner: Learner) -> Estimator:
        """The audit's estimator. It is kept, so make a new report once the learner has changed."""
        from labelworth.evaluation.quality import quality_on_audit
        from labelworth.project.audit import AuditSampler

        if self._audited is None or self._audited[0] is not learner:
            sample = AuditSampler(self.config).sample(learner)
            self._audited = learner, quality_on_audit(learner, sample)
        return self._audited[1]

    def estimates(self, learner: Learner) -> list[Quality]:
        """Each measure on the test file, or else by the audit; the headline one comes first.

        These are shown again and again, so an audit's intervals hold at all looks together.
        """
        from labelworth.evaluation.quality import quality_on_test
        from labelworth.project.input_files import InputFiles

        test, note = InputFiles(self.config).unseen_test_set(learner)
        if test is not None:
            scores, size = quality_on_test(learner, *test), len(test[1])
            return [
                Quality(name, *scores[name], size, "test file", note) for name in self.measures()
            ]
        if not self._is_audited():
            return []
        if self.settings.goal_type.delivers_labels and "accuracy" in self.task.metrics:
            left = learner.errors_left()
            errors = Quality("errors", left.expected, left.low, left.high, left.draws, "audit")
            return [errors] if left.known else []
        estimator = self.audit_estimator(learner)
        estimator = estimator if self.is_as_bought() else estimator.watched()
        note = self.caveats(estimator)
        size = estimator.sample.covered if estimator.census else estimator.answered
        found = {name: estimator.estimate(name) for name in self.measures()}
        return [
            Quality(name, f.value, f.low, f.high, size, "audit", note) for name, f in found.items()
        ]

    def class_shares(self, learner: Learner, most: int) -> dict[str, dict[str, float]]:
        """The share of the pool that each of the commonest classes has, if the audit can tell.

        Neither the labels, which were chosen, nor the model's predictions are a fair sample of it.
        """
        if self.task.label_type.kind != "class" or not self._is_audited():
            return {}
        estimator = self.audit_estimator(learner).watched()
        counts = estimator.predictions.probabilities.sum(axis=0)
        names = sorted(estimator.predictions.names, key=lambda x: -counts[self.task.class_of(x)])
        found = {str(name): estimator.estimate(("prevalence", name)) for name in names[:most]}
        return {
            name: {"estimate": one.value, "low": one.low, "high": one.high}
            for name, one in sorted(found.items(), key=lambda pair: -pair[1].value)
        }

    def caveats(self, estimator: Estimator) -> str:
        """What a reader of the audit's figures should know."""
        sample, notes = estimator.sample, []
        if estimator.skipped:
            notes.append(f"the interval allows for any answer to {estimator.skipped:,} skipped")
        if seen := len(self.store.audits.suggested().intersection(sample.items.tolist())):
            notes.append(
                f"{seen:,} were answered with the suggestion in view, which may inflate it"
            )
        if sample.covered < len(self.items):
            notes.append(
                f"it applies to the first {sample.covered:,} items, until more have been drawn "
                f"since the other {len(self.items) - sample.covered:,} came"
            )
        if self.settings.targets is not None:
            notes.append("it applies to items like the pool's, which the targets may not be")
        return "; ".join(notes)

    def fix_size(self) -> None:
        """Note that the draws so far were bought for a width, before their answers were known."""
        with self.store.writing():
            self.store.set_fact(_SIZE_FACT, str(len(self.store.audits)))

    def is_as_bought(self) -> bool:
        """Whether a purchase for a width has all come back, and few answers have come since."""
        audits, size = self.store.audits, int(self.store.fact(_SIZE_FACT) or 0)
        passed = audits.passed_over()
        waiting = [each for each in audits.draws(only_open=True) if each.item not in passed]
        back = not any(each.bought for each in waiting)
        return bool(size) and back and len(audits) - len(waiting) <= _SAME_SIZE * size

    def audit_figures(
        self, audit: ProjectAudit, anytime: bool, fixed_size: bool, by: str | None = None
    ) -> dict[str, Any]:
        """All that the audit measures, overall and for each label, as JSON values.

        Unless it has a `fixed_size`, the intervals hold at all looks together, as in `estimates`.
        `by` names a column of the items, for each of whose values there are figures too.
        """
        from labelworth.evaluation.metric_terms import PER_LABEL_MEASURES

        def figure(measure: Measure, group: Estimator | None = None) -> dict[str, float | None]:
            own = group or estimator
            found = own.errors(anytime) if measure == "errors" else own.estimate(measure, anytime)
            low = found.low if math.isfinite(found.low) else None
            return {"estimate": found.value, "low": low, "high": found.high}

        def group_figures(name: object, size: int, own: Estimator) -> dict[str, Any]:
            enough = own.answered >= FEWEST_AUDITED or (
                own.census and own.sample.covered == len(self.items)
            )
            shares = own.predictions.names if enough else []
            return {
                "group": name,
                "items": size,
                "answered": own.answered,
                "measures": {what: figure(what, own) for what in self.measures() if enough},
                "prevalence": {label: figure(("prevalence", label), own) for label in shares},
            }

        stated = {"anytime": anytime, "fixed_size": fixed_size and not anytime, "by": by}
        if not self._has_answers():  # Then there is no need to train.
            counts = {"answered": 0, "skipped": 0, "covered": len(self.items), "note": ""}
            groups = column_groups(self.store, by) if by else None
            sizes = zip(groups.names, groups.sizes.tolist(), strict=True) if groups else ()
            unknown = {"answered": 0, "measures": {}, "prevalence": {}}
            rows = [{"group": name, "items": size, **unknown} for name, size in sizes]
            nothing: dict[str, Any] = {"measures": {}, "labels": {}, "errors": None, "groups": rows}
            return stated | counts | nothing | {"goal": self.settings.goal}
        estimator = audit.estimator() if fixed_size else audit.estimator().watched()
        measured = estimator.answered >= FEWEST_AUDITED or estimator.census
        errors = None
        if measured and "accuracy" in self.task.metrics:
            if not self.settings.goal_type.delivers_labels:
                errors = figure("errors")
            elif (left := audit.errors_left()).known:
                errors = {"estimate": left.expected, "low": left.low, "high": left.high}
        return stated | {
            "answered": estimator.answered,
            "skipped": estimator.skipped,
            "covered": estimator.sample.covered,
            "note": self.caveats(estimator),
            "goal": self.settings.goal,
            "measures": {name: figure(name) for name in self.measures() if measured},
            "labels": {
                name: {what: figure((what, name)) for what in PER_LABEL_MEASURES}
                for name in estimator.predictions.names
                if measured
            },
            "errors": errors,
            "groups": [group_figures(*each) for each in self.by_group(estimator, by)] if by else [],
        }

    def by_group(
        self, estimator: Estimator, column: str
    ) -> Iterator[tuple[object, int, Estimator]]:
        """Each value of a column of the items, how many have it, and the estimator for those."""
        groups = column_groups(self.store, column)
        for number, name in enumerate(groups.names):
            members = groups.codes[: len(estimator.predictions)] == number
            yield name, int(members.sum()), estimator.within(members)


def candidate_ranking(learner: Learner) -> list[CandidateRank]:
    """The candidates, best first, where the learner's model compares some.

    Before a label there are none: their order would show only who agrees with the others.
    """
    ranked = learner.model.standings(learner.utility) if learner.labelled else []
    return [CandidateRank(one.name, one.score, one.low, one.high, one.chance) for one in ranked]
