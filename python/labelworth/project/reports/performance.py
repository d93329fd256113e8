"""The report's sections on the model: its quality, its learning curve and what it confuses.

Every figure here is measured on the test file or by the audit. None is the model's own belief.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from copy import deepcopy
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from labelworth.arrays import IntArray, offsets_of
from labelworth.evaluation.estimator import Estimator
from labelworth.evaluation.intervals import Interval, ratio_interval
from labelworth.evaluation.metric_terms import MetricTerms
from labelworth.evaluation.quality import quality_on_audit, quality_on_test
from labelworth.evaluation.scoring import unit_probabilities
from labelworth.project.config import Service
from labelworth.project.input_files import InputFiles
from labelworth.project.reports.quality import FEWEST_AUDITED, QualityReport
from labelworth.project.reports.results import Quality
from labelworth.text.document import Curve, Range, Section, TextTable
from labelworth.text.figures import money, score_with_range
from labelworth.utility import DEFER

if TYPE_CHECKING:
    from labelworth.learner import Learner

_NAMES = {
    "f1": "F1",
    "r2": "R²",
    "utility": "Utility of a decision",
    "errors": "Wrong labels among unchecked items",
}
_EARLIER = (8, 4, 2)
"""The learning curve has a point at each of these divisions of the labels, and one at them all."""
_FEWEST_FOR_A_POINT = 5
_MATRIX_LABELS, _NAMED_COLUMNS, _PAIRS, _EXAMPLES, _EXAMPLE_LENGTH = 12, 6, 5, 2, 120
_METHODS = {
    "test file": "Quality is measured on a test file, whose labels the model was not given.",
    "audit": "Quality is measured by an audit: items drawn at random with known probabilities, and "
    "weighted by their inverse. The other labelled items were chosen for being hard, so each "
    "counts only for itself. Each is predicted by a model that was trained without it.",
}


class _Checked(NamedTuple):
    """An item whose label is known, and how many of the items it represents."""

    position: int
    truth: IntArray
    weight: float
    sampled: bool
    """Whether it is among those that the quality is said to be measured on."""


def _name(measure: str) -> str:
    return _NAMES.get(measure, measure.capitalize())


class PerformanceReport(Service):
    """The sections for a learner whose quality is `measured`, with the headline measure first."""

    def __init__(self, quality: QualityReport, learner: Learner, measured: list[Quality]) -> None:
        super().__init__(quality.config)
        self._quality, self._learner, self._measured = quality, learner, measured
        self._test = InputFiles(self.config).unseen_test_set(learner)[0]

    def sections(self, texts: bool) -> list[Section]:
        """With `texts`, examples are quoted. Otherwise they are only named."""
        found = [self._quality_section(), self._curve_section(), self._confusion_section(texts)]
        return [section for section in found if section is not None]

    @cached_property
    def _predictions(self) -> MetricTerms:
        """For the test items, or else out-of-fold ones for the pool."""
        learner, task = self._learner, self._learner.task
        if self._test is None:
            return self._quality.audit_estimator(learner).predictions
        offsets = offsets_of(task.sizes(task.check(self._test[0])))
        probabilities = unit_probabilities(learner, self._test[0])
        return MetricTerms(task, learner.utility, probabilities, offsets, learner.seed)

    @cached_property
    def _checked(self) -> list[_Checked]:
        task, sizes = self._learner.task, self._predictions.sizes
        if self._test is not None:
            labels, weights = dict(enumerate(self._test[1])), np.ones(len(sizes))
            sampled = set(labels)
        else:
            estimator = self._quality.audit_estimator(self._learner)
            labels = self._learner.copied_labels | self._learner.training_labels
            weights = np.ones(len(sizes)) if estimator.census else estimator.sample.weights
            sampled = set(labels if estimator.census else estimator.sample.items.tolist())
        return [
            _Checked(at, task.encode(label, int(sizes[at])), float(weights[at]), at in sampled)
            for at, label in labels.items()
            if task.label_type.is_complete(label)
        ]

    def _quality_section(self) -> Section:
        settings, first = self.settings, self._measured[0]
        currency = settings.currency if settings.value_is_money else None
        scores = {
            one.measure: score_with_range(one.measure, one.estimate, one.low, one.high, currency)
            for one in self._measured
        }
        figures = [(_name(measure), score) for measure, score in scores.items()]
        subject = _name(first.measure).replace("Accuracy", "accuracy")
        subject = f"the model's {subject} is"
        if first.measure == "errors":
            subject = "the number of wrong labels among the unchecked items is about"
        basis = f"{first.sample:,} items of the {first.basis}"
        summary = f"Measured on {basis}, {subject} {scores[first.measure]}."
        if total := self._over_all_uses():
            figures.append((f"{total[0].capitalize()} over {settings.uses:,.0f} uses", total[1]))
            summary += f" Over {settings.uses:,.0f} uses, its decisions should {' '.join(total)}."
        if (share := self._handed_over()) is not None:
            figures.append(("Handed over to a person", f"{share:.1%}"))
            summary += f" It hands {share.estimate:.0%} of them over to a person."
        return Section(
            "Quality",
            figures=[*figures, ("Measured on", basis)],
            tables=self._by_group(),
            warnings=[f"Note: {first.note}."] if first.note else [],
            summary=summary,
            method=_METHODS[first.basis],
        )

    def _by_group(self) -> list[TextTable]:
        """The usual measure for each value of `group_column` that the audit has enough of."""
        column, metric = self.settings.group_column, self.task.usual_metric
        if column is None or self._test is not None or self.settings.goal_type.draws_sample:
            return []
        estimator = self._quality.audit_estimator(self._learner).watched()
        rows: list[list[str]] = []
        ranges: list[Range | None] = []
        for name, size, own in self._quality.by_group(estimator, column):
            if own.answered >= FEWEST_AUDITED:
                found = own.estimate(metric)
                ends = found.value, found.low, found.high
                rows.append(
                    [str(name), f"{size:,}", f"{own.answered:,}", score_with_range(metric, *ends)]
                )
                ranges.append(ends if math.isfinite(found.low) else None)
        caption = f"Each {column} that has {FEWEST_AUDITED} or more audited items."
        header = [column, "Items", "Audited", _name(metric)]
        return [TextTable(header, rows, caption, ranges, percent=metric != "r2")] * bool(rows)

    def _over_all_uses(self) -> tuple[str, str] | None:
        """Whether the model's decisions cost or earn, and how much in all."""
        settings = self.settings
        utility = next((one for one in self._measured if one.measure == "utility"), None)
        if utility is None or not settings.uses or not settings.value_is_money:
            return None
        costs = self._learner.task.metric_range("utility", self._learner.utility)[1] <= 0
        scale = -settings.uses if costs else settings.uses
        low, high = sorted([scale * utility.low, scale * utility.high])
        shown = [money(x, settings.currency) for x in (scale * utility.estimate, low, high)]
        ends = f"{shown[1]} to {shown[2]}" if math.isfinite(high) else f"at least {shown[1]}"
        return "cost" if costs else "gain", f"{shown[0]} ({ends})"

    def _handed_over(self) -> Interval | None:
        """The share of decisions that are `defer`, which needs no labels."""
        decisions, predictions = self._learner.utility.decisions, self._predictions
        if DEFER not in decisions:
            return None
        deferred = (predictions.decisions[0] == decisions.index(DEFER)).astype(np.float64)
        by_item = np.add.reduceat(deferred, predictions.offsets[:-1])
        return ratio_interval(np.column_stack([by_item, predictions.sizes]))

    def _curve_section(self) -> Section | None:
        learner, metric = self._learner, self._learner.task.usual_metric
        labelled = learner.training_labels
        order = [at for at in self.store.states.labelling_order() if at in labelled]
        counts = [len(order) // n for n in _EARLIER if len(order) // n >= _FEWEST_FOR_A_POINT]
        if not counts:
            return None
        points, copy, held = {len(order): self._score(learner, metric)}, deepcopy(learner), None
        for count in reversed(counts):
            for index in order[count:held]:
                copy.withhold(index)
            points[count], held = self._score(copy, metric), count
        scores = {n: x for n, x in sorted(points.items()) if all(map(math.isfinite, x))}
        if len(scores) < 2:
            return None
        curve = Curve(
            "labelled items",
            _name(metric),
            list(map(float, scores)),
            [(float(value), float(low), float(high)) for value, low, high in scores.values()],
            percent=metric != "r2",
        )
        return Section(
            "Learning curve",
            curve=curve,
            method="For the learning curve, the model was trained again on its first labels, and "
            "measured on the same items as the final one. The band is the 95% interval.",
        )

    def _score(self, learner: Learner, metric: str) -> tuple[float, float, float]:
        if self._test is not None:
            return quality_on_test(learner, *self._test)[metric]
        estimator = self._quality.audit_estimator(self._learner)
        if learner is not self._learner:
            truths = {each.position: each.truth for each in self._checked}
            predictions = quality_on_audit(learner, estimator.sample).predictions
            estimator = Estimator(predictions, estimator.sample, truths, generalise=True)
        found = estimator.watched().estimate(metric)
        return found.value, found.low, found.high

    def _pairs(self, item: _Checked) -> list[tuple[str, str, int | None]]:
        """An item's true and predicted labels, each with the position of its word, if any."""
        task, predictions = self._learner.task, self._predictions
        start, stop = predictions.offsets[item.position : item.position + 2]
        true, predicted = (
            task.decode(codes, task.labels)
            for codes in (item.truth, predictions.classes[start:stop])
        )
        return task.label_type.confusions(true, predicted)

    def _confusion_section(self, texts: bool) -> Section | None:
        if not self._learner.task.labels:
            return None
        weights: defaultdict[tuple[str, str], float] = defaultdict(float)
        places: defaultdict[tuple[str, str], list[tuple[int, int | None]]] = defaultdict(list)
        sampled = Counter[str]()
        for item in (item for item in self._checked if item.weight > 0):
            for true, predicted, word in self._pairs(item):
                sampled[true] += item.sampled
                weights[true, predicted] += item.weight
                places[true, predicted].append((item.position, word))
        if not weights:
            return None
        total = sum(weights.values())
        wrong = sorted((pair for pair in weights if pair[0] != pair[1]), key=lambda x: -weights[x])
        rows = [
            [
                *pair,
                f"{weights[pair] / total:.1%}",
                "; ".join(self._example(*place, texts) for place in places[pair][:_EXAMPLES]),
            ]
            for pair in wrong[:_PAIRS]
        ]
        header = ["True label", "Predicted", "Share of all", "Examples"]
        confused = TextTable(header, rows, "The labels that are confused most often.")
        basis = self._measured[0].basis
        return Section(
            "Confusion matrix",
            tables=[_matrix(weights, sampled, wrong, f"In the {basis}"), *[confused] * bool(rows)],
            method="The confusion matrix compares the true label with the model's likeliest one. "
            "It weights the items as the quality does. A row with few cases is a rough guide.",
        )

    def _example(self, position: int, word: int | None, quoted: bool) -> str:
        if self._test is not None:
            name, item = f"test item {position + 1}", self._test[0][position]
        else:
            record = self.items.entry(position).record
            name, item = f"item {record.id}", record.words or record.text
        return f"“{_excerpt(item, word)}”" if quoted else name


def _excerpt(item: Any, word: int | None) -> str:
    if word is not None:
        item = " ".join([*item[:word][-5:], f"[{item[word]}]", *item[word + 1 :][:5]])
    elif isinstance(item, dict):
        item = ", ".join(f"{name}: {value}" for name, value in item.items())
    text = " ".join(str(item).split())
    return text if len(text) <= _EXAMPLE_LENGTH else f"{text[: _EXAMPLE_LENGTH - 1]}…"


def _matrix(
    weights: dict[tuple[str, str], float],
    counts: Counter[str],
    wrong: list[tuple[str, str]],
    counts_title: str,
) -> TextTable:
    """Each true label's shares. Of many labels, those that are confused most are shown."""
    every = list(dict.fromkeys(name for pair in [*wrong, *weights] for name in pair))
    names = sorted(every[:_MATRIX_LABELS])
    totals: defaultdict[str, float] = defaultdict(float)
    for pair, weight in weights.items():
        totals[pair[0]] += weight
    numbered = len(names) > _NAMED_COLUMNS or sum(map(len, names)) > 60
    header = [str(at) if numbered else name for at, name in enumerate(names, 1)]
    rows, shades = [], []
    for number, true in enumerate(names, 1):
        if totals[true]:
            shares = [weights.get((true, name), 0.0) / totals[true] for name in names]
            cells = [f"{share:.0%}" if share else "" for share in shares]
            rows.append([f"{number}. " * numbered + true, *cells, f"{counts[true]:,}"])
            shades.append([*shares, 0.0])
    caption = "For each true label, the share that the model gives to the label of each column."
    if len(names) < len(every):
        caption += f" These are the {len(names)} most confused of {len(every):,} labels."
    return TextTable(["True label", *header, counts_title], rows, caption, shades=shades)
